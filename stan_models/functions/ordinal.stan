// A latent normal score observed only as the interval between two thresholds.
//
// Each interval is reflected to the lower half of the normal, where erfc keeps full relative
// precision. The floor takes over beyond 37 SDs, so that one wild score cannot stop the sampler.

vector interval_log_probability(vector low, vector high, vector centre, vector sd) {
  vector[rows(low)] unit = inv(sd * (2 * sqrt2()));
  vector[rows(low)] distance = abs(low + high - 2 * centre);
  vector[rows(low)] width = high - low;
  return log(erfc((distance - width) .* unit) - erfc((distance + width) .* unit) + 1e-300) - log2();
}

// The latent scores themselves, less `centre`. A standard normal z is pushed through the inverse
// distribution function of the truncated normal, and each interval's probability joins the target.
vector latent_lp(vector z, vector low, vector high, vector centre, vector sd) {
  int n = rows(z);
  vector[n] unit = inv(sd * (2 * sqrt2()));
  vector[n] lean = low + high - 2 * centre + 1e-200;
  vector[n] distance = abs(lean);
  vector[n] flip = -lean ./ distance;
  vector[n] width = high - low;
  vector[n] below = erfc((distance + width) .* unit);
  vector[n] inside = erfc((distance - width) .* unit) - below + 1e-300;
  target += sum(log(inside)) - n * log2() - 0.5 * dot_self(z);
  // The shrinking factor keeps the argument below 1.
  return flip .* sd .* inv_Phi((0.5 - 1e-16) * below
                               + (0.25 - 1e-16) * (inside .* erfc(flip .* z * -inv(sqrt2()))));
}

// The shares of the scale points come from breaking a stick: each point takes inv_logit(x) of what
// the points below it left. This gives their logs, whose sum is also the log Jacobian.
vector log_shares_jacobian(vector x) {
  vector[rows(x) + 1] log_shares = append_row(log_inv_logit(x), 0)
                                   + append_row(0, cumulative_sum(log1m_inv_logit(x)));
  jacobian += sum(log_shares);
  return log_shares;
}

// The thresholds that cut a standard normal into those shares. The factor keeps them finite.
vector normal_cuts(vector x) {
  return -inv_Phi((1 - 1e-15) * exp(cumulative_sum(log1m_inv_logit(x))));
}
