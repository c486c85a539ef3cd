// Johnson's (2008) ordinal model of a review panel. Scores arrive oriented so that higher is
// better. Latent scores are measured from the raters' mean bias, so discussion pulls toward
// merit - rater_mean. Pooled thresholds, the priors, and the normal approximation to the
// Dirichlet-weighted averages are ours; see docs/panel.md.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
  #include functions/ordinal.stan
}
data {
  int<lower=1> n_items;
  int<lower=0> n_raters;                     // raters with two or more pre-scores
  int<lower=1> n_panels;
  int<lower=0, upper=n_panels> n_varying;    // 0 if there is one set of thresholds
  int<lower=1> n_cuts;                       // thresholds a panel: scale points less one
  int<lower=1, upper=n_cuts> anchor;         // the threshold about which a panel stretches

  // A score is the positions of its two thresholds in `edges` below.
  int<lower=0> n_plain;                      // pre-scores of items that were not discussed
  int<lower=0> n_latent;                     // then the readers of those that were
  array[n_plain + n_latent] int pre_item;
  array[n_plain + n_latent] int pre_rater;   // n_raters + 1 for a rater seen once
  array[n_plain + n_latent] int pre_low;
  array[n_plain + n_latent] int pre_high;

  int<lower=0> n_discussed;                  // items with any later score
  array[n_discussed] int discussed_item;
  array[n_latent] int reader_discussed;      // each reader's item, among the discussed
  array[n_discussed + 1] int reader_start;   // where each item's readers start
  int<lower=0> n_post;
  array[n_post] int post_reader;             // whose post-score this is, among the readers
  array[n_post] int post_low;
  array[n_post] int post_high;
  int<lower=0> n_sources;                    // the scores that non-readers average
  array[n_sources] int source;               // among the readers' pre-scores, then post-scores
  array[n_discussed + 1] int source_start;   // where each item's sources start
  int<lower=0> n_cells;                      // distinct (item, score) pairs among non-readers
  array[n_cells] int cell_discussed;
  array[n_cells] int cell_low;
  array[n_cells] int cell_high;
  vector[n_cells] cell_count;                // non-readers who gave that score

  // Priors, in order, on: sd_rater, sd_residual, sd_shift, sd_stretch, sd_gap, sd_post,
  // sd_nonreader, the three and then two Dirichlet parameters, and the size of rater_mean.
  #include functions/prior_data.stan
  real<lower=0> concentration;               // Dirichlet prior on the shares of the scale points

  // The shared parameters are shared_centre + shared_basis * z_shared, before their transforms.
  // A parameter whose row of the basis is zero is held fixed.
  int<lower=0> n_free;
  vector[13 + n_cuts] shared_centre;
  matrix[13 + n_cuts, n_free] shared_basis;

  // Rough estimates that place the coordinates. None of these changes the posterior.
  real<lower=0> ratio_width;
  real<lower=0> ratio_size;
  vector[n_raters] rater_guess;              // in units of a pre-score's total SD
  vector<lower=0>[n_raters] rater_precision;
  vector[n_varying] shift_guess;
  vector<lower=0>[n_varying] shift_precision;
  vector[n_varying] stretch_guess;
  vector<lower=0>[n_varying] stretch_precision;
  vector<lower=0>[n_varying * (n_cuts - 1)] gap_precision;
  int<lower=1> n_guess;                      // a sparse matrix that turns the thresholds and
  vector[n_guess] guess_weight;              // rater effects into a guess at each merit
  array[n_guess] int guess_column;
  array[n_items + 1] int guess_start;
  vector<lower=0>[n_items] merit_readers;    // pre-scores of each item
  vector<lower=0>[n_items] merit_later;      // precision that its later scores add
  real<lower=0> rounding;                    // variance of rounding, over the total variance
  real<lower=0, upper=1> lone_share;         // pre-scores whose rater was seen once
}
transformed data {
  int n_pre = n_plain + n_latent;
  int n_edges = n_panels * n_cuts + 2;
  array[n_pre] int pre_kind;
  for (n in 1:n_pre) {
    pre_kind[n] = 1 + (pre_rater[n] > n_raters);
  }
  // Row g adds gap g to the thresholds above the anchor, or takes it from those below.
  matrix[n_cuts - 1, n_cuts] reach;
  for (g in 1:(n_cuts - 1)) {
    for (c in 1:n_cuts) {
      reach[g, c] = (anchor <= g && g < c) - (c <= g && g < anchor);
    }
  }
  vector[n_cuts] points_above = reverse(linspaced_vector(n_cuts, 1, n_cuts));
  array[n_latent] int readers = linspaced_int_array(n_latent, 1, max(n_latent, 1));
  array[n_post] int post_discussed = reader_discussed[post_reader];
  vector[n_discussed] n_heard;
  vector[n_post] n_others;
  for (d in 1:n_discussed) {
    n_heard[d] = source_start[d + 1] - source_start[d];
  }
  for (p in 1:n_post) {
    n_others[p] = reader_start[post_discussed[p] + 1] - reader_start[post_discussed[p]] - 1;
  }
}
parameters {
  vector[n_free] z_shared;
  vector[n_varying] z_shift;
  vector[n_varying] z_stretch;
  vector[n_varying * (n_cuts - 1)] z_gap;
  vector[n_raters] z_rater;
  vector[n_items] z_merit;
  vector[n_latent] z_pre;
  vector[n_post] z_post;
}
transformed parameters {
  vector[13 + n_cuts] shared = shared_centre;
  array[12] real positive;                   // in the order of the priors
  real rater_mean;
  vector[n_panels * n_cuts] thresholds;      // panel varies fastest
  vector[n_raters] rater_effect;
  vector[n_items] merit;
  if (n_free > 0) {
    shared += shared_basis * z_shared;
  }
  rater_mean = shared[13];
  {
    // The data fix the sum of the two noise variances far better than its split.
    real ratio = ratio_jacobian(shared[1], 0, ratio_width, ratio_size);
    positive[2] = capped_jacobian(shared[2] - 0.5 * log1p(square(ratio)), {ratio, 1.0},
                                  prior_limit[1:2], 0.05);
    positive[1] = ratio * positive[2];
    for (i in 3:5) {
      real soft = log1p_exp(shared[i]);
      jacobian += log_inv_logit(shared[i]) - log(soft);
      positive[i] = capped_jacobian(log(0.05 * soft), {1.0}, prior_limit[i:i], 0.2);
    }
    for (i in 6:12) {
      positive[i] = capped_jacobian(shared[i], {1.0}, prior_limit[i:i], 0.2);
    }
    real total_sd = sqrt(1 + square(positive[1]) + square(positive[2]));

    // The shared thresholds cut a standard normal into shares, made by breaking a stick.
    vector[n_cuts] cuts = -inv_Phi((1 - 1e-15)
                                   * exp(cumulative_sum(log1m_inv_logit(shared[14:]))));
    if (n_varying == 0) {
      thresholds = total_sd * cuts;
    } else {
      vector[n_varying] shift_spread = effect_spread(positive[3], shift_precision);
      vector[n_varying] shift = placed(z_shift, shift_spread, shift_guess, shift_precision);
      jacobian += sum(log(shift_spread)) + effects_log_density(shift, positive[3]);
      if (n_cuts == 1) {
        thresholds = total_sd * (cuts[1] + shift);
        jacobian += -0.5 * dot_self(z_stretch);
      } else {
        vector[n_varying] stretch_spread = effect_spread(positive[4], stretch_precision);
        vector[n_varying] stretch = placed(z_stretch, stretch_spread, stretch_guess,
                                           stretch_precision);
        vector[rows(z_gap)] gap_spread = effect_spread(positive[5], gap_precision);
        vector[rows(z_gap)] gap = gap_spread .* z_gap;
        jacobian += sum(log(stretch_spread)) + effects_log_density(stretch, positive[4])
                    + sum(log(gap_spread)) + effects_log_density(gap, positive[5]);
        matrix[n_varying, n_cuts - 1] gaps = (exp(stretch) * (cuts[2:] - cuts[:(n_cuts - 1)])')
                                             .* exp(to_matrix(gap, n_varying, n_cuts - 1));
        thresholds = total_sd * to_vector(gaps * reach + rep_matrix(cuts[anchor] + shift, n_cuts));
      }
    }

    vector[n_raters] rater_spread = effect_spread(positive[1] / total_sd, rater_precision);
    rater_effect = total_sd * placed(z_rater, rater_spread, rater_guess, rater_precision);
    jacobian += sum(log(rater_spread)) + n_raters * log(total_sd);

    real noise = square(positive[2]) + lone_share * square(positive[1])
                 + rounding * square(total_sd);
    vector[n_items] precision = merit_readers / noise + merit_later;
    vector[n_items] merit_spread = effect_spread(1.0, precision);
    vector[n_items] guess = csr_matrix_times_vector(
        n_items, n_edges + n_raters, guess_weight, guess_column, guess_start,
        append_row(append_row(thresholds, [total_sd, rater_mean]'), rater_effect));
    merit = placed(z_merit, merit_spread, guess, precision);
    jacobian += sum(log(merit_spread));
  }
}
model {
  if (n_irr_shape == 0) {
    for (i in 1:2) {
      target += sd_log_prior(positive[i], prior_family[i], prior_first[i], prior_second[i]);
    }
  } else {
    real irr = inv(1 + square(positive[1]) + square(positive[2]));
    target += (irr_shape[1] + 1) * log(irr) + (irr_shape[2] - 1) * log1m(irr);
  }
  for (i in 3:12) {
    target += sd_log_prior(positive[i], prior_family[i], prior_first[i], prior_second[i]);
  }
  target += sd_log_prior(abs(rater_mean), prior_family[13], prior_first[13], prior_second[13]);
  target += concentration * (sum(log_inv_logit(shared[14:]))
                             + dot_product(points_above, log1m_inv_logit(shared[14:])));
  target += effects_log_density(rater_effect, positive[1]) - 0.5 * dot_self(merit);

  // Stage 1. A rater seen once is integrated out, which widens the noise of that one score.
  vector[n_edges] edges = append_row(thresholds, [-1e3, 1e3]');
  vector[n_raters + 1] bias = append_row(rater_effect, 0);
  vector[2] noise_sd = [positive[2], hypot(positive[1], positive[2])]';
  if (n_plain > 0) {
    target += sum(interval_log_probability(
        edges[pre_low[:n_plain]], edges[pre_high[:n_plain]],
        merit[pre_item[:n_plain]] + bias[pre_rater[:n_plain]], noise_sd[pre_kind[:n_plain]]));
  }
  if (n_discussed > 0) {
    // From here on, latent scores are held as their distance from where discussion points.
    vector[n_discussed] discussion = merit[discussed_item] - rater_mean;
    int first = n_plain + 1;
    vector[n_latent] own_bias = bias[pre_rater[first:]];
    vector[n_latent] pre = own_bias + rater_mean
        + latent_lp(z_pre, edges[pre_low[first:]], edges[pre_high[first:]],
                    merit[pre_item[first:]] + own_bias, noise_sd[pre_kind[first:]]);

    // Stage 2: weights on own score (8), discussion (9) and each other reader (10).
    vector[n_post] post;
    if (n_post > 0) {
      vector[n_discussed] sums = csr_matrix_times_vector(
          n_discussed, n_latent, rep_vector(1, n_latent), readers, reader_start, pre);
      vector[n_discussed] squares = csr_matrix_times_vector(
          n_discussed, n_latent, rep_vector(1, n_latent), readers, reader_start, square(pre));
      vector[n_post] own = pre[post_reader];
      vector[n_post] total = (positive[8] + positive[9]) + positive[10] * n_others;
      real extra = positive[8] - positive[10];
      vector[n_post] average = (extra * own + positive[10] * sums[post_discussed]) ./ total;
      vector[n_post] second = (extra * square(own) + positive[10] * squares[post_discussed])
                              ./ total;
      post = average + latent_lp(z_post, edges[post_low], edges[post_high],
                                 discussion[post_discussed] + average,
                                 average_sd(average, second, total, positive[6]));
    }

    // Stage 3: weights on discussion (11) and each reader (12).
    if (n_cells > 0) {
      vector[n_latent + n_post] heard = append_row(pre, post);
      vector[n_discussed] total = positive[11] + positive[12] * n_heard;
      vector[n_discussed] weight = positive[12] ./ total;
      vector[n_discussed] average = weight .* csr_matrix_times_vector(
          n_discussed, n_latent + n_post, rep_vector(1, n_sources), source, source_start, heard);
      vector[n_discussed] second = weight .* csr_matrix_times_vector(
          n_discussed, n_latent + n_post, rep_vector(1, n_sources), source, source_start,
          square(heard));
      vector[n_discussed] centre = discussion + average;
      vector[n_discussed] spread = average_sd(average, second, total, positive[7]);
      target += dot_product(cell_count, interval_log_probability(
          edges[cell_low], edges[cell_high], centre[cell_discussed], spread[cell_discussed]));
    }
  }
}
