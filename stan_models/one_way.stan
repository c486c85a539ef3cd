// score = mean + item effect + residual (Erosheva, Martinkova and Lee 2021), with the item
// effects integrated out. Items with the same number of ratings form a group, so the cost does
// not grow with the data. Scores arrive standardised.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
}
data {
  int<lower=1> n_groups;                   // distinct numbers of ratings per item
  array[n_groups] real<lower=1> sizes;     // ratings per item in each group
  array[n_groups] real<lower=1> counts;    // items in each group
  array[n_groups] real means;              // average of the group's item means
  array[n_groups] real<lower=0> squares;   // sum of squares of its item means about that average
  real<lower=0> within;                    // sum of squares within items
  #include functions/prior_data.stan
  real mean_centre;                        // centre of the t(3) prior on the mean
  real<lower=0> mean_scale;                // and its scale
  real ratio_centre;                       // where ratio_jacobian() is centred
  real<lower=0> ratio_width;               // and how wide it is
}
transformed data {
  real n_ratings = dot_product(sizes, counts);
  real typical_size = n_ratings / sum(counts);
  real log_sd_width = inv_sqrt(2 * n_ratings);
}
parameters {
  real z_ratio;
  real z_residual;
  real z_mean;
}
transformed parameters {
  real mean_score;
  real sd_item;
  real sd_residual;
  real log_likelihood;
  {
    real ratio = ratio_jacobian(z_ratio, ratio_centre, ratio_width, typical_size);
    real relative_variance = square(ratio);
    real total_weight = 0;
    real weighted_sum = 0;
    real residual = within;
    real log_weights = 0;
    for (g in 1:n_groups) {
      real weight = inv(relative_variance + inv(sizes[g]));
      total_weight += counts[g] * weight;
      weighted_sum += (counts[g] * means[g]) * weight;
      residual += (squares[g] + counts[g] * square(means[g])) * weight;
      log_weights += counts[g] * log(weight);
    }
    real weighted_mean = weighted_sum / total_weight;
    residual -= weighted_sum * weighted_mean;

    // Given the ratio, the other two are placed about their least-squares values.
    sd_residual = capped_jacobian(0.5 * log(residual / n_ratings) + log_sd_width * z_residual,
                                  {ratio, 1.0}, prior_limit, log_sd_width);
    sd_item = ratio * sd_residual;
    real mean_error = sd_residual * inv_sqrt(total_weight);
    // A mean that the data barely locate is held by its prior instead.
    real mean_width = inv_sqrt(inv_square(mean_error) + inv_square(3 * mean_scale));
    mean_score = weighted_mean + mean_width * z_mean;
    jacobian += log(mean_width);

    log_likelihood = 0.5 * log_weights - n_ratings * log(sd_residual)
                     - 0.5 * (residual / square(sd_residual)
                              + square(mean_width * z_mean / mean_error));
  }
}
model {
  target += log_likelihood;
  target += sds_log_prior({sd_item, sd_residual}, prior_family, prior_first, prior_second,
                          irr_shape);
  mean_score ~ student_t(3, mean_centre, mean_scale);
}
