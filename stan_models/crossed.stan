// score = mean + item effect + rater effect + residual, for any incomplete design.
// The factor with more levels is integrated out ("collapsed"), and the other is sampled
// ("explicit"), so time and memory grow with the ratings. Scores arrive standardised.
// If the design has parts, an item's effect is its part's mean plus a normal with SD sd_item.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
  #include functions/effects.stan
  #include functions/parts.stan
}
data {
  int<lower=0, upper=1> items_explicit;    // 1 if the items are sampled, 0 if the raters are
  int<lower=1> n_explicit;                 // levels of the sampled factor
  vector[n_explicit] explicit_sizes;       // ratings at each of them
  vector[n_explicit] explicit_sums;        // and the sum of their scores
  real<lower=0> sum_squares;               // sum of all squared scores
  // Collapsed levels with one rating are folded into their explicit level.
  vector[n_explicit] lone_sizes;           // such ratings at each explicit level
  vector[n_explicit] lone_sums;            // the sum of their scores
  real<lower=0> lone_squares;              // the sum of all their squared scores
  int<lower=1> n_collapsed;                // collapsed levels with several ratings
  int<lower=1> n_links;                    // their links to explicit levels, and then to parts
  array[n_links] int link_explicit;        // what each links to, by collapsed level
  vector[n_links] link_count;              // and through how many ratings
  array[n_collapsed + 1] int link_start;   // where each collapsed level's links start
  vector[n_collapsed] collapsed_sums;      // the sum of each collapsed level's scores
  int<lower=1> n_groups;                   // distinct sizes of those levels
  vector[n_groups] sizes;                  // the sizes, rising
  array[n_groups] int counts;              // levels of each size; levels are in this order
  #include functions/part_data.stan
  vector[n_parts] part_ratings;            // ratings in each part
  vector[n_parts] part_sums;               // and the sum of their scores
  int<lower=0> n_seats;                    // the parts' links to explicit levels, as above
  array[n_seats] int seat_explicit;
  vector[n_seats] seat_count;
  array[n_parts + 1] int seat_start;
  array[3] real part_prior;                // on sd_part: its family and two parameters
  real<lower=0> part_limit;                // a uniform prior's limit; 0 for no limit
  #include functions/prior_data.stan
  real mean_centre;                        // centre of the t(3) prior on the mean
  real<lower=0> mean_scale;                // and its scale
  // From REML, to place the coordinates. None of these changes the posterior.
  array[2] real ratio_centre;              // for the explicit factor, then the collapsed
  array[2] real<lower=0> ratio_width;
  array[2] real<lower=0> typical_size;
  real log_sd_centre;                      // log sd_residual is about this plus the slopes
  array[2] real log_sd_slope;              // times each log(1 + typical_size * ratio^2)
  real<lower=0> log_sd_width;
  real level_centre;
  real<lower=0> level_width;
  vector[n_explicit] effect_guess;
  vector<lower=0>[n_explicit] effect_precision;
  vector<lower=0>[n_parts] part_overlap;   // the collapsed variance's share in a part's mean
}
transformed data {
  real n_ratings = sum(explicit_sizes);
}
parameters {
  array[2] real z_ratio;
  real z_residual;
  real z_level;
  real z_average;
  vector[n_explicit] z_effect;
  array[n_divided] real z_sd_part;
  vector[n_parts] z_part;
}
transformed parameters {
  real mean_score;
  real sd_item;
  real sd_rater;
  real sd_residual;
  // The data fix the mean plus the average explicit effect, so that sum is what is sampled.
  real level = level_centre + level_width * z_level;
  {
    array[2] real ratio;
    real log_sd = log_sd_centre + log_sd_width * z_residual;
    for (f in 1:2) {
      // Each width is for a factor on its own. Together they are less well known.
      ratio[f] = ratio_jacobian(1.6 * z_ratio[f], ratio_centre[f], ratio_width[f], typical_size[f]);
      log_sd += log_sd_slope[f] * log1p(typical_size[f] * square(ratio[f]));
    }
    array[3] real ratios = {ratio[2 - items_explicit], ratio[1 + items_explicit], 1.0};
    sd_residual = capped_jacobian(log_sd, ratios, prior_limit, log_sd_width);
    sd_item = ratios[1] * sd_residual;
    sd_rater = ratios[2] * sd_residual;
    mean_score = level - ratio[1] * sd_residual / sqrt(n_explicit) * z_average;
  }
  array[n_divided] real sd_part;
  vector[n_parts] part_mean;
  if (n_parts > 0) {
    sd_part[1] = small_sd_jacobian(6 + 5 * z_sd_part[1], part_limit);
    real sd_explicit = items_explicit ? sd_item : sd_rater;
    real sd_collapsed = items_explicit ? sd_rater : sd_item;
    vector[n_explicit] spread = effect_spread(sd_explicit, effect_precision);
    vector[n_explicit] raw = placed(z_effect, spread, effect_guess, effect_precision);
    vector[n_parts] left = part_sums - csr_matrix_times_vector(
        n_parts, n_explicit, seat_count, seat_explicit, seat_start, raw + (level - sum(raw) / n_explicit));
    vector[n_parts] guess = left ./ part_ratings;
    vector[n_parts] precision = inv(times(square(sd_residual), inv(part_ratings))
                                    + times(square(sd_collapsed), part_overlap));
    part_mean = part_means_jacobian(z_part, sd_part[1], guess, precision, part_size, part_start);
  }
}
model {
  real sd_explicit = items_explicit ? sd_item : sd_rater;
  real relative_variance = square((items_explicit ? sd_rater : sd_item) / sd_residual);

  vector[n_explicit] spread = effect_spread(sd_explicit, effect_precision);
  vector[n_explicit] raw = placed(z_effect, spread, effect_guess, effect_precision);
  target += sum(log(spread));
  real raw_average = sum(raw) / n_explicit;
  // Only deviations from the average reach the data. The spare average gets any proper density.
  raw_average ~ normal(0, sqrt(dot_self(spread)) / n_explicit);
  target += -(n_explicit - 1) * log(sd_explicit)
            - 0.5 * (dot_self(raw) - n_explicit * square(raw_average)) / square(sd_explicit);
  z_average ~ std_normal();

  vector[n_explicit] fitted = raw + rep_vector(level - raw_average, n_explicit);
  vector[n_collapsed] left = collapsed_sums - csr_matrix_times_vector(
      n_collapsed, n_explicit + n_parts, link_count, link_explicit, link_start,
      joined(fitted, part_mean));
  real lone_share = relative_variance / (1 + relative_variance);
  vector[n_explicit] fitted_squared = square(fitted);
  real residual = sum_squares - 2 * dot_product(explicit_sums, fitted)
                  + dot_product(explicit_sizes, fitted_squared)
                  - lone_share * (lone_squares - 2 * dot_product(lone_sums, fitted)
                                  + dot_product(lone_sizes, fitted_squared));
  if (n_parts > 0) {
    // No level is folded in a design with parts, so the lone terms above need no change.
    vector[n_parts] part_left = part_sums - csr_matrix_times_vector(
        n_parts, n_explicit, seat_count, seat_explicit, seat_start, fitted);
    residual += dot_product(part_mean, part_ratings .* part_mean - 2 * part_left);
    part_mean ~ part_means(sd_part[1], 1);
    sd_part[1] ~ chosen(part_prior);
  }
  real log_determinant = sum(lone_sizes) * log1p(relative_variance);
  int start = 1;
  for (g in 1:n_groups) {
    residual -= relative_variance / (1 + sizes[g] * relative_variance)
                * dot_self(left[start:(start + counts[g] - 1)]);
    log_determinant += counts[g] * log1p(sizes[g] * relative_variance);
    start += counts[g];
  }
  target += -n_ratings * log(sd_residual) - 0.5 * (log_determinant + residual / square(sd_residual));

  target += sds_log_prior({sd_item, sd_rater, sd_residual}, prior_family, prior_first,
                          prior_second, irr_shape);
  mean_score ~ student_t(3, mean_centre, mean_scale);
}
