"""Plots, the report, spreadsheet export and the command line. Nothing here computes a result."""

from bayesirr.present import views

__all__ = ["views"]
