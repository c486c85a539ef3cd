  // The prior, as bayesirr/models/priors.py writes it.
  int<lower=1> n_priors;                        // one for each SD, or one for the total SD
  array[n_priors] int<lower=1, upper=6> prior_family;  // numbered in priors.stan
  array[n_priors] real prior_first;             // each family's first parameter
  array[n_priors] real prior_second;            // and its second, if it has one
  int<lower=0, upper=2> n_irr_shape;            // 2 if there is a Beta prior on IRR
  array[n_irr_shape] real<lower=0> irr_shape;   // its two shapes
  array[n_priors] real<lower=0> prior_limit;    // a uniform prior's limit; 0 for no limit
