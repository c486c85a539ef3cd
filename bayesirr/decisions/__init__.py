"""Ranks and funding, from draws of merit. Nothing here knows a model."""
