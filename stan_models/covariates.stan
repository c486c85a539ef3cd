// The one-way model with covariates: score = mean + x * mean_effect + item effect + residual, where
// the log of the residual's SD moves by z * noise_effect. Item effects are integrated out.
// The ratings arrive standardised, and rotated into a few rows that have the same likelihood: see
// bayesirr/models/covariates/rows.py. Rows of one unit share an item effect.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
}
data {
  int<lower=1> n_rows;
  int<lower=1> n_units;
  int<lower=1> n_mean;                       // terms of the mean, with the constant first
  int<lower=0> n_noise;                      // terms of the noise
  int<lower=1> n_patterns;                   // distinct rows of those
  matrix[n_rows, n_mean] x;
  vector[n_rows] y;
  matrix[n_patterns, n_noise] z;
  array[n_rows] int pattern;
  vector<lower=0>[n_rows] load;              // the row's multiple of the item effect
  array[n_units + 1] int unit_start;
  vector<lower=1>[n_units] unit_count;       // how many units like it each stands for
  vector<lower=0>[n_patterns] pattern_count; // ratings with each pattern
  #include functions/prior_data.stan
  real mean_centre;                          // centre of the t(3) prior on the mean
  real<lower=0> mean_scale;                  // and its scale
  array[3] real mean_effect_prior;           // a family and its parameters, mirrored about zero
  array[3] real noise_effect_prior;

  // Rough estimates that place the coordinates. None of these changes the posterior.
  real ratio_centre;
  real<lower=0> ratio_width;
  real<lower=0> typical_size;
  real<lower=0> relative_guess;              // sd_item^2 / sd_residual^2
  real<lower=0> squares;                     // the residual sum of squares there,
  real<lower=0, upper=1> squares_between;    // and the share of it that lies between items
  vector[n_mean] mean_guess;
  matrix[n_mean, n_mean] mean_basis;
  vector<lower=0, upper=1>[n_mean] mean_between;  // likewise, of each direction's precision
  vector[n_noise] noise_guess;
  matrix[n_noise, n_noise] noise_basis;
}
transformed data {
  real n_ratings = sum(pattern_count);
  real log_sd_width = inv_sqrt(2 * n_ratings);
  array[n_rows] int each_row = linspaced_int_array(n_rows, 1, n_rows);
}
parameters {
  real z_ratio;
  real z_residual;
  vector[n_mean] z_mean;
  vector[n_noise] z_noise;
}
transformed parameters {
  real sd_item;
  real sd_residual;                          // at the average of the noise's covariates
  vector[n_mean] coefficients;
  vector[n_noise] noise_effect;
  {
    real ratio = ratio_jacobian(z_ratio, ratio_centre, ratio_width, typical_size);
    // What item means tell falls as the ratio rises.
    real change = (1 + typical_size * relative_guess) / (1 + typical_size * square(ratio));
    real expected = squares * (1 + squares_between * (change - 1)) / n_ratings;
    sd_residual = capped_jacobian(0.5 * log(expected) + log_sd_width * z_residual, {ratio, 1.0},
                                  prior_limit, log_sd_width);
    sd_item = ratio * sd_residual;
    vector[n_mean] width = sd_residual * inv_sqrt(1 + mean_between * (change - 1));
    coefficients = mean_guess + mean_basis * (width .* z_mean);
    jacobian += sum(log(width));
  }
  if (n_noise > 0) {
    noise_effect = noise_guess + noise_basis * z_noise;
  }
  real mean_score = coefficients[1];

  real log_prior = sds_log_prior({sd_item, sd_residual}, prior_family, prior_first, prior_second,
                                 irr_shape)
                   + student_t_lpdf(mean_score | 3, mean_centre, mean_scale);
  for (j in 2:n_mean) {
    log_prior += chosen_lpdf(abs(coefficients[j]) | mean_effect_prior);
  }
  for (j in 1:n_noise) {
    log_prior += chosen_lpdf(abs(noise_effect[j]) | noise_effect_prior);
  }

  // A unit's covariance is diagonal plus rank one, so its inverse and determinant are sums.
  real log_likelihood;
  {
    vector[n_patterns] log_sd = rep_vector(log(sd_residual), n_patterns);
    if (n_noise > 0) {
      log_sd += z * noise_effect;
    }
    vector[n_rows] weight = exp(-2 * log_sd)[pattern];
    vector[n_rows] gap = y - x * coefficients;
    vector[n_rows] weighted = weight .* gap;
    vector[n_units] pull = csr_matrix_times_vector(n_units, n_rows, load, each_row, unit_start,
                                                   weighted);
    vector[n_units] spread = 1 + square(sd_item) * csr_matrix_times_vector(
        n_units, n_rows, square(load), each_row, unit_start, weight);
    log_likelihood = -dot_product(pattern_count, log_sd)
                     - 0.5 * (dot_product(unit_count, log(spread)) + dot_product(weighted, gap)
                              - square(sd_item) * dot_product(pull, pull ./ spread));
  }
}
model {
  target += log_likelihood + log_prior;
}
