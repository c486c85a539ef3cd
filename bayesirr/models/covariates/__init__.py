"""The normal one-way model with covariates on the mean and on the noise."""
