"""Priors, likelihoods, REML, the posterior engines and their results."""
