// The mean merits of parts that share few raters or none (ours). They are normal with SD `sd`,
// given that they average zero over each panel's items. A panel's parts begin at `start`.

// The means, placed as in coordinates.stan and then moved so that they do average zero. That
// leaves one direction of z a panel with nothing to do, so it is made standard normal.
vector part_means_jacobian(vector z, real sd, vector guess, vector precision, vector n_items,
                           array[] int start) {
  vector[rows(z)] spread = effect_spread(sd, precision);
  vector[rows(z)] means = placed(z, spread, guess, precision);
  for (g in 1:(size(start) - 1)) {
    int first = start[g];
    int last = start[g + 1] - 1;
    vector[last - first + 1] lever = n_items[first:last] .* spread[first:last];
    real total = dot_product(n_items[first:last], means[first:last]);
    means[first:last] -= total / dot_self(lever) * (lever .* spread[first:last]);
    jacobian += -0.5 * (log(dot_self(lever))
                        + square(dot_product(lever, z[first:last])) / dot_self(lever));
  }
  jacobian += sum(log(spread));
  return means;
}

real part_means_lpdf(vector means, real sd, int n_divided) {
  return -(rows(means) - n_divided) * log(sd) - 0.5 * dot_self(means) / square(sd);
}
