// Johnson's (2008) ordinal model of a review panel. Scores arrive oriented so that higher is
// better. Latent scores are measured from the raters' mean bias, so discussion pulls toward
// merit - rater_mean. Pooled thresholds, the priors, and the normal approximation to the
// Dirichlet-weighted averages are ours; see docs/panel.md.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan
  #include functions/effects.stan
  #include functions/ordinal.stan
  #include functions/stages.stan
  #include functions/parts.stan
}
data {
  int<lower=1> n_items;
  int<lower=0> n_raters;                     // raters with two or more pre-scores
  int<lower=1> n_panels;
  int<lower=1> n_cuts;                       // thresholds a panel: scale points less one

  // A score is the positions of its two thresholds in `edges` below.
  int<lower=0> n_plain;                      // pre-scores of items that were not discussed
  vector[n_plain] plain_count;               // like scores by raters seen once are listed once
  int<lower=0> n_latent;                     // then the readers of the discussed items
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

  #include functions/part_data.stan
  array[n_items] int item_part;              // n_parts + 1 if the item's panel has no parts

  #include functions/prior_data.stan
  real<lower=0> concentration;               // Dirichlet prior on the shares of the scale points
  int<lower=0, upper=n_panels> n_varying;    // 0 if there is one set of thresholds
  int<lower=1, upper=n_cuts> anchor;         // the threshold about which a panel stretches

  // Each parameter's position among the priors and in `shared`.
  int at_sd_rater, at_sd_residual, at_rater_mean;
  int at_sd_shift, at_sd_stretch, at_sd_gap, at_sd_part;
  int at_post_own, at_post_discussion, at_post_other, at_sd_post;
  int at_nonreader_discussion, at_nonreader_reader, at_sd_nonreader;

  // `shared` holds those parameters and then the shares, on unbounded scales. It is
  // shared_centre + shared_basis * z_shared, so a row of zeros holds a parameter fixed.
  int<lower=0> n_free;
  vector[n_priors + n_cuts] shared_centre;
  matrix[n_priors + n_cuts, n_free] shared_basis;
  // 1 if that is what other panels showed, with z_shared standard normal. It replaces the priors.
  int<lower=0, upper=1> carried;

  // Rough estimates that place the coordinates. None of these changes the posterior.
  real<lower=0> ratio_width;
  real<lower=0> ratio_size;
  vector[n_raters] rater_guess;              // in units of a pre-score's total SD
  vector<lower=0>[n_raters] rater_precision;
  vector[n_panels] shift_guess;
  vector<lower=0>[n_panels] shift_precision;
  vector[n_panels] stretch_guess;
  vector<lower=0>[n_panels] stretch_precision;
  vector<lower=0>[n_panels * (n_cuts - 1)] gap_precision;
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
  int n_gaps = n_varying * (n_cuts - 1);
  int n_edges = n_panels * n_cuts + 2;
  array[n_priors, 3] real prior;
  for (i in 1:n_priors) {
    prior[i] = {prior_family[i], prior_first[i], prior_second[i]};
  }
  array[n_pre] int pre_kind;                 // 2 for a rater seen once, and otherwise 1
  for (n in 1:n_pre) {
    pre_kind[n] = pre_rater[n] > n_raters ? 2 : 1;
  }
  array[n_gaps] int gap_panel, gap_cut;      // see panel_cuts()
  array[n_varying * n_cuts] int cut_panel, cut_place;
  for (p in 1:n_varying) {
    for (c in 1:n_cuts) {
      int place = (p - 1) * (n_cuts - 1) + c;
      cut_panel[(c - 1) * n_varying + p] = p;
      cut_place[(c - 1) * n_varying + p] = place;
      if (c < n_cuts) {
        gap_panel[place] = p;
        gap_cut[place] = c;
      }
    }
  }
  vector[2] infinities = [-1e3, 1e3]';
  array[n_post] int post_discussed = reader_discussed[post_reader];
  vector[n_discussed] n_heard;
  vector[n_post] n_others;
  int n_members = to_int(sum(part_size));    // the items that are in parts, part by part
  array[n_members] int members = head(sort_indices_asc(item_part), n_members);
  array[n_parts + 1] int member_start = rep_array(1, n_parts + 1);
  for (p in 1:n_parts) {
    member_start[p + 1] = member_start[p] + to_int(part_size[p]);
  }
  for (d in 1:n_discussed) {
    n_heard[d] = source_start[d + 1] - source_start[d];
  }
  for (p in 1:n_post) {
    n_others[p] = reader_start[post_discussed[p] + 1] - reader_start[post_discussed[p]] - 1;
  }
}
parameters {
  // The sampler's coordinates, each roughly standard normal. The next block names the parameters.
  vector[n_free] z_shared;
  vector[n_varying] z_shift;
  vector[n_varying] z_stretch;
  vector[n_gaps] z_gap;
  vector[n_raters] z_rater;
  vector[n_parts] z_part;
  vector[n_items] z_merit;
  vector[n_latent] z_pre;
  vector[n_post] z_post;
}
transformed parameters {
  vector[n_priors + n_cuts] shared = shared_centre;
  if (n_free > 0) {
    shared += shared_basis * z_shared;
  }

  // Stage 1: Johnson's zeta, tau and sigma_0. The data fix the sum of the two variances far
  // better than its split, so the coordinates are the ratio of the SDs and the log of their norm.
  real rater_mean = shared[at_rater_mean];
  real sd_rater;
  real sd_residual;
  {
    real ratio = ratio_jacobian(shared[at_sd_rater], 0, ratio_width, ratio_size);
    sd_residual = capped_jacobian(shared[at_sd_residual] - 0.5 * log1p(square(ratio)), {ratio, 1.0},
                                  prior_limit[{at_sd_rater, at_sd_residual}], 0.05);
    sd_rater = ratio * sd_residual;
  }
  real sd_total = sqrt(1 + square(sd_rater) + square(sd_residual));

  // Stage 2: his a, b, c and sigma_1.
  real post_own = positive_jacobian(shared[at_post_own], prior_limit[at_post_own]);
  real post_discussion = positive_jacobian(shared[at_post_discussion],
                                           prior_limit[at_post_discussion]);
  real post_other = positive_jacobian(shared[at_post_other], prior_limit[at_post_other]);
  real sd_post = positive_jacobian(shared[at_sd_post], prior_limit[at_sd_post]);

  // Stage 3: the non-readers' own b and c, and his sigma_2.
  real nonreader_discussion = positive_jacobian(shared[at_nonreader_discussion],
                                                prior_limit[at_nonreader_discussion]);
  real nonreader_reader = positive_jacobian(shared[at_nonreader_reader],
                                            prior_limit[at_nonreader_reader]);
  real sd_nonreader = positive_jacobian(shared[at_sd_nonreader], prior_limit[at_sd_nonreader]);

  // Thresholds: his gamma, with panel varying fastest. Panels shift and stretch one common set.
  vector[n_cuts + 1] log_shares = log_shares_jacobian(tail(shared, n_cuts));
  real sd_shift = small_sd_jacobian(shared[at_sd_shift], prior_limit[at_sd_shift]);
  real sd_stretch = small_sd_jacobian(shared[at_sd_stretch], prior_limit[at_sd_stretch]);
  real sd_gap = small_sd_jacobian(shared[at_sd_gap], prior_limit[at_sd_gap]);
  real sd_part = small_sd_jacobian(shared[at_sd_part], prior_limit[at_sd_part]);
  if (carried) {
    jacobian += -target();  // That density is of z_shared, so it needs no Jacobian.
  }
  vector[n_varying] shift;
  vector[n_varying] stretch;
  vector[n_gaps] gap;
  vector[n_panels * n_cuts] thresholds;
  {
    vector[n_cuts] cuts = normal_cuts(tail(shared, n_cuts));
    if (n_varying == 0) {
      vector[n_cuts] unit = rep_vector(sd_total, n_cuts);  // keeps it a struct of arrays
      thresholds = unit .* cuts;
    } else {
      shift = effects_jacobian(z_shift, sd_shift, shift_guess, shift_precision);
      stretch = effects_jacobian(z_stretch, sd_stretch, stretch_guess, stretch_precision);
      gap = effects_jacobian(z_gap, sd_gap, zeros_vector(n_gaps), gap_precision);
      thresholds = sd_total * panel_cuts(cuts, anchor, shift, stretch, gap, gap_panel, gap_cut,
                                         cut_panel, cut_place);
    }
  }

  // Biases: his r, less zeta. They are placed in units of sd_total.
  vector[n_raters] rater_effect
      = sd_total * effects_jacobian(z_rater, sd_rater / sd_total, rater_guess, rater_precision);
  jacobian += n_raters * log(sd_total);

  // Merits: his mu, about the mean of their part.
  vector[n_parts] part_mean;
  vector[n_items] merit;
  {
    real noise = square(sd_residual) + lone_share * square(sd_rater) + rounding * square(sd_total);
    vector[n_edges + n_raters] known = rep_vector(sd_total, n_edges + n_raters);
    known[1:(n_edges - 2)] = thresholds;
    known[n_edges] = rater_mean;
    known[(n_edges + 1):(n_edges + n_raters)] = rater_effect;
    vector[n_items] guess = csr_matrix_times_vector(n_items, n_edges + n_raters, guess_weight,
                                                    guess_column, guess_start, known);
    vector[n_items] precision = times(inv(noise), merit_readers) + merit_later;
    if (n_parts == 0) {
      merit = effects_jacobian(z_merit, 1.0, guess, precision);
    } else {
      vector[n_members] weight = (precision ./ (1 + precision))[members];
      vector[n_members] weighted = weight .* guess[members];
      vector[n_parts] total = group_sums(weight, member_start);
      vector[n_parts] part_guess = group_sums(weighted, member_start) ./ total;
      part_mean = part_means_jacobian(z_part, sd_part, part_guess, total, part_size, part_start);
      vector[n_items] centre = joined(part_mean, zeros_vector(1))[item_part];
      merit = centre + effects_jacobian(z_merit, 1.0, guess - centre, precision);
    }
  }
}
model {
  if (carried) {
    z_shared ~ std_normal();
  } else {
    // Priors. Merit has SD 1 within a part, so the pre-score SDs are ratios to it.
    if (n_irr_shape == 0) {
      sd_rater ~ chosen(prior[at_sd_rater]);
      sd_residual ~ chosen(prior[at_sd_residual]);
    } else {
      {sd_rater, sd_residual} ~ beta_irr(irr_shape);
    }
    target += chosen_lpdf(abs(rater_mean) | prior[at_rater_mean]);  // mirrored about zero
    post_own ~ chosen(prior[at_post_own]);
    post_discussion ~ chosen(prior[at_post_discussion]);
    post_other ~ chosen(prior[at_post_other]);
    sd_post ~ chosen(prior[at_sd_post]);
    nonreader_discussion ~ chosen(prior[at_nonreader_discussion]);
    nonreader_reader ~ chosen(prior[at_nonreader_reader]);
    sd_nonreader ~ chosen(prior[at_sd_nonreader]);
    sd_shift ~ chosen(prior[at_sd_shift]);
    sd_stretch ~ chosen(prior[at_sd_stretch]);
    sd_gap ~ chosen(prior[at_sd_gap]);
    sd_part ~ chosen(prior[at_sd_part]);
    target += (concentration - 1) * sum(log_shares);  // Dirichlet, in logs since shares underflow
  }

  // Effects.
  if (n_parts == 0) {
    merit ~ std_normal();
  } else {
    merit ~ normal(joined(part_mean, zeros_vector(1))[item_part], 1);
    part_mean ~ part_means(sd_part, n_divided);
  }
  rater_effect ~ normal(0, sd_rater);
  shift ~ normal(0, sd_shift);
  stretch ~ normal(0, sd_stretch);
  gap ~ normal(0, sd_gap);

  // Stage 1. A rater seen once is integrated out, which widens the noise of that one score.
  vector[n_edges] edges = joined(thresholds, infinities);
  vector[n_pre] low = edges[pre_low];
  vector[n_pre] high = edges[pre_high];
  vector[n_pre] bias = joined(rater_effect, zeros_vector(1))[pre_rater];
  vector[2] by_kind = rep_vector(sd_residual, 2);
  by_kind[2] = hypot(sd_rater, sd_residual);
  vector[n_pre] sd_noise = by_kind[pre_kind];
  vector[n_latent] pre
      = rater_mean + pre_scores_lp(z_pre, low, high, merit[pre_item], bias, sd_noise, plain_count);

  if (n_discussed > 0) {
    // Stage 2.
    vector[n_discussed] discussion = merit[discussed_item] - rater_mean;
    vector[n_post] low_2 = edges[post_low];
    vector[n_post] high_2 = edges[post_high];
    vector[n_post] post = post_scores_lp(
        z_post, low_2, high_2, post_discussed, post_reader, n_others,
        discussion, pre, reader_start, post_own, post_discussion, post_other, sd_post);

    // Stage 3.
    vector[n_sources] heard = joined(pre, post)[source];
    vector[n_cells] low_3 = edges[cell_low];
    vector[n_cells] high_3 = edges[cell_high];
    target += dot_product(cell_count, nonreader_log_probability(
        low_3, high_3, cell_discussed, discussion, heard, source_start,
        n_heard, nonreader_discussion, nonreader_reader, sd_nonreader));
  }
}
