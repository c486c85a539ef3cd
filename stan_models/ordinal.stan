// The ordinal one-way model: latent score = sqrt(rho) merit + sqrt(1 - rho) noise, cut by
// thresholds. Merit is integrated out. Items with the same count of each score share a pattern, so
// the cost does not grow with the items. The priors are ours; see docs/scales.md.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
  #include functions/ordinal.stan
  #include functions/patterns.stan
}
data {
  int<lower=2> n_points;                   // scores that were given
  vector[n_points] values;                 // what each is worth, standardised
  int<lower=1> n_patterns;
  matrix[n_patterns, n_points] counts;     // how often an item got each score
  vector[n_patterns] n_items;              // items with each pattern
  #include functions/prior_data.stan
  int<lower=0, upper=1> on_scores;         // 1 if a Beta prior is on the scores' IRR, 0 if on rho
  real<lower=0> concentration;             // Dirichlet prior on the shares of the scale points
  // From a normal approximation, to place the coordinates. None of these changes the posterior.
  vector[n_points] centre;
  matrix[n_points, n_points] basis;
  real<lower=0> ratio_width;
  real<lower=0> typical_size;
  vector[n_patterns] rough;                // each pattern's log likelihood, which averts underflow
}
transformed data {
  real most_ratings = max(counts * ones_vector(n_points));
  matrix[n_patterns, n_points + 1] table = append_col(counts, -rough);
}
parameters {
  vector[n_points] z;
}
transformed parameters {
  real latent_sd_item;                     // in SDs of noise
  vector[n_points - 1] thresholds;         // on a standard normal latent score
  real log_likelihood;
  real log_prior;
  {
    vector[n_points] x = centre + basis * z;
    real ratio = ratio_jacobian(x[1], 0, ratio_width, typical_size);
    latent_sd_item = prior_limit[1] > 0 ? positive_jacobian(log(ratio), prior_limit[1]) : ratio;
    if (prior_limit[1] > 0) {
      jacobian += -log(ratio);
    }
    // A wild early step must be turned back before it asks for a grid that cannot be laid.
    if (!(latent_sd_item > 0 && latent_sd_item < 1e7)) {
      reject("latent_sd_item is out of reach: ", latent_sd_item);
    }
    vector[n_points] log_shares = log_shares_jacobian(x[2:]);
    thresholds = normal_cuts(x[2:]);

    real step = merit_step(latent_sd_item, most_ratings);
    int n_nodes = rows(merit_nodes(step, latent_sd_item, thresholds));
    vector[n_nodes] nodes = merit_nodes(step, latent_sd_item, thresholds);
    vector[n_nodes] weights = merit_weights(nodes, step);
    vector[n_points - 1] cuts = thresholds * sqrt(1 + square(latent_sd_item));
    vector[n_nodes] signal_at = latent_sd_item * nodes;
    matrix[n_points, n_nodes] log_p = log(point_probabilities(cuts, signal_at));
    // The last column of `table` takes `rough` off each row, within the one product.
    matrix[n_points + 1, n_nodes] terms = append_row(log_p, ones_row_vector(n_nodes));
    matrix[n_patterns, n_nodes] likelihood = exp(table * terms);
    log_likelihood = dot_product(n_items, log(likelihood * weights) + rough);

    log_prior = (concentration - 1) * sum(log_shares);
    if (n_irr_shape == 0) {
      log_prior += sd_log_prior(latent_sd_item, prior_family[1], prior_first[1], prior_second[1]);
    } else if (on_scores == 0) {
      log_prior += beta_irr_lpdf({inv(latent_sd_item)} | irr_shape) - 2 * log(latent_sd_item);
    } else {
      log_prior += beta_on_scores(latent_sd_item, thresholds, values, irr_shape);
    }
  }
}
model {
  target += log_likelihood + log_prior;
}
