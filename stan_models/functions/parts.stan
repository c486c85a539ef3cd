// The mean merits of parts that share few raters or none (ours). They are normal with SD `sd`,
// given that they average zero over each panel's items. A panel's parts begin at `start`.

// The means, placed as in effects.stan and then moved so that they do average zero. That
// leaves one direction of z a panel with nothing to do, so it is made standard normal.
vector part_means_jacobian(vector z, real sd, vector guess, vector precision, vector n_items,
                           array[] int start) {
  vector[rows(z)] spread = effect_spread(sd, precision);
  vector[rows(z)] means = placed(z, spread, guess, precision);
  array[rows(z)] int panel;
  for (g in 1:(size(start) - 1)) {
    panel[start[g]:(start[g + 1] - 1)] = rep_array(g, start[g + 1] - start[g]);
  }
  vector[rows(z)] lever = n_items .* spread;
  vector[rows(z)] squares = square(lever);
  vector[rows(z)] along = lever .* z;
  vector[rows(z)] totals = n_items .* means;
  vector[size(start) - 1] length = group_sums(squares, start);
  jacobian += sum(log(spread)) - 0.5 * sum(log(length) + square(group_sums(along, start)) ./ length);
  return means - (group_sums(totals, start) ./ length)[panel] .* lever .* spread;
}

real part_means_lpdf(vector means, real sd, int n_divided) {
  return -(rows(means) - n_divided) * log(sd) - 0.5 * dot_self(means) / square(sd);
}
