"""Errors, option checks, printouts and safe file writing, shared by every other part."""
