// The three stages of Johnson (2008). Each score is seen as the interval from `low` to `high`.
//
// `pre`, `post` and `heard` are latent scores less their item's `discussion`, the value toward
// which discussion pulls. So discussion adds weight to an average, and nothing to its sum.

// Each panel's version of `cuts`, with panel varying fastest. A panel shifts the anchor, and
// multiplies each gap between thresholds by exp(stretch + gap). Each `gap` has a panel and a lower
// cut, which varies fastest. Each threshold has a panel, and a place among the gaps laid end to end.
vector panel_cuts(vector cuts, int anchor, vector shift, vector stretch, vector gap,
                  array[] int gap_panel, array[] int gap_cut,
                  array[] int cut_panel, array[] int cut_place) {
  int n_panels = rows(shift);
  int n_gaps = rows(cuts) - 1;
  vector[n_gaps] common = tail(cuts, n_gaps) - head(cuts, n_gaps);
  vector[rows(gap)] ends = cumulative_sum(exp(stretch[gap_panel] + gap) .* common[gap_cut]);
  vector[size(cut_place)] laid_out = joined(zeros_vector(1), ends)[cut_place];
  vector[n_panels] at_anchor = laid_out[((anchor - 1) * n_panels + 1):(anchor * n_panels)];
  return laid_out + (cuts[anchor] + shift - at_anchor)[cut_panel];
}

// The SD of a Dirichlet-weighted average plus normal noise. `first` and `second` are the averages
// of the values and of their squares under the expected weights, which sum from `total`.
vector average_sd(vector first, vector second, vector total, real sd) {
  return sqrt((second - square(first)) ./ (total + 1) + rep_vector(square(sd), rows(total)));
}

// Stage 1: a pre-score is merit + the reader's bias + noise. Later stages need the latent values
// of the last rows(z) scores, which are returned less merit. The others are integrated out, and
// each stands for `count` scores.
vector pre_scores_lp(vector z, vector low, vector high, vector merit, vector bias, vector sd,
                     vector count) {
  int n = rows(z);
  int n_plain = rows(low) - n;
  vector[rows(low)] centre = merit + bias;
  target += dot_product(count, interval_log_probability(head(low, n_plain), head(high, n_plain),
                                                        head(centre, n_plain), head(sd, n_plain)));
  return tail(bias, n) + latent_lp(z, tail(low, n), tail(high, n), tail(centre, n), tail(sd, n));
}

// Stage 2: a post-score is a Dirichlet(a, b, c, ..., c) average of the reader's own pre-score,
// the discussion and the other readers' pre-scores, plus noise. Returns `post`.
// `pre` is grouped by item at `start`. Each post-score has an `item`, a `reader` in `pre`, and
// `n_others` fellow readers.
vector post_scores_lp(vector z, vector low, vector high, array[] int item, array[] int reader,
                      vector n_others, vector discussion, vector pre, array[] int start,
                      real a, real b, real c, real sd) {
  int n = rows(z);
  vector[rows(pre)] squares = square(pre);
  vector[n] total = rep_vector(a + b, n) + times(c, n_others);
  // Every reader of the item gets c, and the score's own reader the rest of a.
  vector[n] average = ((a - c) * pre[reader] + c * group_sums(pre, start)[item]) ./ total;
  vector[n] second = ((a - c) * squares[reader] + c * group_sums(squares, start)[item]) ./ total;
  vector[n] centre = discussion[item] + average;
  vector[n] spread = average_sd(average, second, total, sd);
  return average + latent_lp(z, low, high, centre, spread);
}

// Stage 3: a non-reader's score is a Dirichlet(b, c, ..., c) average of the discussion and the
// readers' scores, plus noise. Returns the log probability of one score in each interval.
// `heard` is grouped by item at `start`, in groups of `n_heard`.
vector nonreader_log_probability(vector low, vector high, array[] int item, vector discussion,
                                 vector heard, array[] int start, vector n_heard,
                                 real b, real c, real sd) {
  int n = rows(discussion);
  vector[rows(heard)] squares = square(heard);
  vector[n] total = rep_vector(b, n) + times(c, n_heard);
  vector[n] weight = c ./ total;
  vector[n] average = weight .* group_sums(heard, start);
  vector[n] second = weight .* group_sums(squares, start);
  vector[n] centre = discussion + average;
  vector[n] spread = average_sd(average, second, total, sd);
  return interval_log_probability(low, high, centre[item], spread[item]);
}
