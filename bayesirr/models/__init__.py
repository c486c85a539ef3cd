"""The `Model` interface, each model, their priors, and the `Fit` that they all share."""
