"""The joint model of several criteria."""
