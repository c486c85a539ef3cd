// Full-range reliability when only the items with the highest mean scores were kept, and scores
// move in whole steps. It is ordinal.stan with the unseen items censored. The model is ours; see
// docs/selection.md, and bayesirr/models/selected/likelihood.py for how the data are prepared.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
  #include functions/patterns.stan
}
data {
  int<lower=2> n_points;                   // points of the scale, seen or not
  vector[n_points] values;                 // what each is worth, standardised
  int<lower=1> n_patterns;                 // among the items above the cut
  matrix[n_patterns, n_points] counts;     // how often an item got each score
  vector[n_patterns] n_items;              // items with each pattern
  int<lower=1> n_sizes;                    // distinct numbers of ratings per item
  vector[n_sizes] sizes;
  vector[n_sizes] n_of_size;               // items above the cut with each
  real<lower=0> n_unseen;                  // items at the cut or below it
  // The Fourier transform that gives the chance of a sum of scores being above the cut.
  int<lower=1> n_waves;
  matrix[n_points, n_waves] powers_real;
  matrix[n_points, n_waves] powers_imaginary;
  array[n_sizes] vector[n_waves] wave_weight;
  array[n_sizes] row_vector[n_waves] wave_phase;
  #include functions/prior_data.stan
  int<lower=0, upper=1> on_scores;         // 1 if a Beta prior is on the scores' IRR, 0 if on rho
  vector[n_points - 1] spacing_centre;     // a normal prior on the highest threshold and log gaps
  matrix[n_points - 1, n_points - 1] spacing_whiten;
  real<lower=0> extrapolation_sd;          // on the logit of the latent IRR
  // From a normal approximation, to place the coordinates. None of these changes the posterior.
  vector[n_points] centre;
  matrix[n_points, n_points] basis;
  real<lower=0> ratio_width;
  real<lower=0> typical_size;
  vector[n_patterns] rough;                // each pattern's log likelihood, which averts underflow
}
transformed data {
  real n_above = sum(n_of_size);
  matrix[n_patterns, n_points + 1] table = append_col(counts, -rough);
}
parameters {
  vector[n_points] z;
  real z_error;
}
transformed parameters {
  real extrapolation = extrapolation_sd * z_error;  // the full range's logit less the slice's
  real latent_sd_item;                     // over the full range, in SDs of noise
  vector[n_points - 1] thresholds;         // on a standard normal latent score
  real log_likelihood;
  real log_prior;
  {
    vector[n_points] x = centre + basis * z;
    real unbounded = log(ratio_jacobian(x[1], 0, ratio_width, typical_size));
    latent_sd_item = positive_jacobian(unbounded + extrapolation / 2, prior_limit[1]);
    jacobian += -unbounded;
    real ratio = latent_sd_item * exp(-extrapolation / 2);
    // A wild early step must be turned back before it asks for a grid that cannot be laid.
    if (!(ratio > 0 && ratio < 1e7)) {
      reject("The ratio is out of reach: ", ratio);
    }
    thresholds = x[2] - reverse(cumulative_sum(append_row(0, exp(tail(x, n_points - 2)))));

    real step = merit_step(ratio, max(sizes));
    int n_nodes = rows(merit_nodes(step, ratio, thresholds));
    vector[n_nodes] nodes = merit_nodes(step, ratio, thresholds);
    vector[n_nodes] weights = merit_weights(nodes, step);
    matrix[n_points, n_nodes] p = at_nodes(nodes, ratio, thresholds);
    matrix[n_patterns, n_nodes] likelihood = exp(table
                                                 * append_row(log(p), ones_row_vector(n_nodes)));

    matrix[n_nodes, n_waves] across = p' * powers_real;
    matrix[n_nodes, n_waves] up = p' * powers_imaginary;
    matrix[n_nodes, n_waves] log_modulus = log(hypot(across, up));
    matrix[n_nodes, n_waves] angle = atan2(up, across);
    vector[n_sizes] above;
    for (s in 1:n_sizes) {
      above[s] = weights' * (exp(sizes[s] * log_modulus)
                             .* cos(sizes[s] * angle + rep_matrix(wave_phase[s], n_nodes)))
                 * wave_weight[s];
    }
    real share = n_above / sum(n_of_size ./ above);
    log_likelihood = dot_product(n_items, log(likelihood * weights) + rough)
                     - dot_product(n_of_size, log(above))
                     + n_above * log(share) + n_unseen * log1m(share);

    log_prior = -0.5 * (dot_self(spacing_whiten * (x[2:] - spacing_centre)) + square(z_error));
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
