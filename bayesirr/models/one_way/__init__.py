"""The one-way model: score = mean + item effect + residual."""
