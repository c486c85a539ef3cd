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
  real first = -ceil(6.5 / step);
  if (step >= 0.03) {
    int last = 0;
    real most = -first;
    while (last < most) {
      last += 1;
    }
    return step * linspaced_vector(2 * last + 1, -last, last);
  }
  vector[rows(cuts)] on_merit = cuts * sqrt(1 + inv_square(ratio));
  real reach = 6 / ratio;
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
  vector[rows(nodes)] weights = exp(-0.5 * square(nodes)) * (step / sqrt(2 * pi()));
  if (step < 0.03) {
    weights += Phi(append_row(tail(nodes, rows(nodes) - 1) - step / 2, 10)) - Phi(nodes + step / 2);
  }
  return weights / sum(weights);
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

// The probability of each point (row) for a latent score with SD 1 about each centre (column).
// Each threshold's smaller tail is taken, since only that keeps its relative precision.
matrix point_probabilities(vector cuts, vector centre) {
  int n_cuts = rows(cuts);
  int n_nodes = rows(centre);
  matrix[n_cuts + 1, n_nodes] result;
  vector[n_cuts] scaled = cuts / sqrt2();
  for (q in 1:n_nodes) {
    real middle = centre[q] / sqrt2();
    real below = 0;
    int c = 1;
    while (c <= n_cuts && scaled[c] < middle) {
      real next = 0.5 * erfc(middle - scaled[c]);
      result[c, q] = next - below;
      below = next;
      c += 1;
    }
    real above = 0;
    for (back in 0:(n_cuts - c)) {
      real next = 0.5 * erfc(scaled[n_cuts - back] - middle);
      result[n_cuts - back + 1, q] = next - above;
      above = next;
    }
    result[c, q] = 1 - below - above;
  }
  return result + 1e-300;
}

// The probability of each point (row) at each node (column).
matrix at_nodes(vector nodes, real ratio, vector cuts) {
  return point_probabilities(cuts * sqrt(1 + square(ratio)), ratio * nodes);
}

// A Beta prior on the IRR of the scores, as a density of the ratio given the thresholds.
real beta_on_scores(real ratio, vector cuts, vector values, array[] real shape) {
  real step = merit_step(ratio, 2);
  int n_nodes = rows(merit_nodes(step, ratio, cuts));
  vector[n_nodes] nodes = merit_nodes(step, ratio, cuts);
  vector[n_nodes] weights = merit_weights(nodes, step);
  matrix[rows(values), n_nodes] p = at_nodes(nodes, ratio, cuts);
  vector[n_nodes] true_score = p' * values;
  real average = dot_product(weights, true_score);
  real signal = dot_product(weights, square(true_score - average));
  real total = dot_product(p * weights, square(values - average));
  real noise_ratio = sqrt(total / signal - 1);
  real noise = inv(1 + square(ratio));
  real slope = covariance_slope(1 - noise, cuts, values[2:] - values[:rows(cuts)]);
  return beta_irr_lpdf({noise_ratio} | shape)
         + log(total / (square(signal) * noise_ratio) * ratio * square(noise) * slope);
}
