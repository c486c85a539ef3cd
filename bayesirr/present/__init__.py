"""Plots, the report, table export and the command line."""
