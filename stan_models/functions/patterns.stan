// Integrating a standard normal merit out of ordinal scores, by the trapezoid rule (ours).
// bayesirr/models/ordinal/likelihood.py uses the same nodes.

// n ratings fix a merit to within an SD of 1 / sqrt(1 + n ratio^2) at best, where ratio is the SD
// of merit over that of noise. At 1.2 such SDs apart, the rule's relative error is about 2e-6.
real merit_step(real ratio, real n) {
  return 1.2 * inv_sqrt(1 + n * square(ratio));
}

// The multiple of `step` that follows j, passing over those further than `reach` from every cut.
real next_node(real j, real step, vector cuts, real reach) {
  for (cut in cuts) {
    if (j * step < cut + reach) {
      return fmax(j + 1, floor((cut - reach) / step));
    }
  }
  return positive_infinity();
}

// Nodes from -6.5 to 6.5. `cuts` are the thresholds on a standard normal latent score. Six SDs of
// noise from any threshold, every rater gives the same score, so a fine grid leaves gaps there.
// The cost then stays bounded as reliability nears 1.
vector merit_nodes(real step, real ratio, vector cuts) {
  vector[rows(cuts)] on_merit = cuts * sqrt(1 + inv_square(ratio));
  real reach = step < 0.03 ? 6 / ratio : 1e9;
  real first = -ceil(6.5 / step);
  int n = 0;
  real j = first;
  while (j <= -first) {
    n += 1;
    j = next_node(j, step, on_merit, reach);
  }
  vector[n] multiples;
  multiples[1] = first;
  for (q in 2:n) {
    multiples[q] = next_node(multiples[q - 1], step, on_merit, reach);
  }
  return step * multiples;
}

// Their weights. The node before a gap stands for the whole gap, and the last for all beyond it.
vector merit_weights(vector nodes, real step) {
  int n = rows(nodes);
  vector[n] weights = step * exp(-0.5 * square(nodes)) / sqrt(2 * pi());
  for (q in 1:(n - 1)) {
    if (nodes[q + 1] > nodes[q] + 1.5 * step) {
      weights[q] += Phi(nodes[q + 1] - step / 2) - Phi(nodes[q] + step / 2);
    }
  }
  weights[n] += Phi(-nodes[n] - step / 2);
  return weights / sum(weights);
}

// The log probability of each scale point at each node, with the point varying fastest. The latent
// score at a node is normal, with that node's entry of `centre` and of `sd`.
vector point_log_probability(vector cuts, vector centre, vector sd) {
  int n_points = rows(cuts) + 1;
  int n_nodes = rows(centre);
  return interval_log_probability(to_vector(rep_matrix(append_row(-1e3, cuts), n_nodes)),
                                  to_vector(rep_matrix(append_row(cuts, 1e3), n_nodes)),
                                  to_vector(rep_matrix(centre', n_points)),
                                  to_vector(rep_matrix(sd', n_points)));
}

// How fast the covariance of two scores grows with their latent correlation: the bivariate normal
// density summed over pairs of thresholds, weighted by the steps in score there (Plackett 1954).
real covariance_slope(real rho, vector cuts, vector steps) {
  real total = 0;
  for (c in 1:rows(cuts)) {
    vector[rows(cuts)] form = square(cuts) + square(cuts[c]) - 2 * rho * cuts[c] * cuts;
    total += steps[c] * dot_product(steps, exp(-0.5 * form / (1 - square(rho))));
  }
  return total / (2 * pi() * sqrt(1 - square(rho)));
}
