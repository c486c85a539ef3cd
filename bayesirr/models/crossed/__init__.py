"""The crossed model: score = mean + item effect + rater effect + residual."""
