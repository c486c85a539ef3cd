"""Scores as a latent normal cut by thresholds, for short, skewed and binary scales."""
