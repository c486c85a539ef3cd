// Long vectors of effects.
//
// Gradients are several times faster if stanc stores these as a "struct of arrays". It gives that
// up for append_row(), for a single index in a loop, in a statement with `? :`, and for data
// combined with a lone parameter. `stanc --O1 --debug-mem-patterns` shows what it chose. It also
// works out a function's argument anew wherever that is used, so pass variables.

// x * values, where the values are data.
vector times(real x, vector values) {
  return rep_vector(x, rows(values)) .* values;
}

// append_row(first, second).
vector joined(vector first, vector second) {
  int n = rows(first);
  vector[n + rows(second)] both = rep_vector(0, n + rows(second));
  both[1:n] = first;
  both[(n + 1):(n + rows(second))] = second;
  return both;
}

// Sums of consecutive groups. Group g runs from start[g] to just before start[g + 1].
vector group_sums(vector values, array[] int start) {
  int n = rows(values);
  vector[size(start) - 1] sums = rep_vector(0, size(start) - 1);
  if (n > 0) {
    sums = csr_matrix_times_vector(size(start) - 1, n, ones_vector(n),
                                   linspaced_int_array(n, 1, n), start, values);
  }
  return sums;
}

// Normal effects are placed about the posterior they would have if `guess` measured each with
// the given precision: non-centred where the data say little, and centred where they say much.
// The caller adds sum(log(spread)) as the log Jacobian.
vector effect_spread(real sd, vector precision) {
  return inv_sqrt(precision + rep_vector(inv_square(sd), rows(precision)));
}

vector placed(vector z, vector spread, vector guess, vector precision) {
  return spread .* (z + spread .* (precision .* guess));
}

// Both steps and the Jacobian, for effects that are transformed parameters.
vector effects_jacobian(vector z, real sd, vector guess, vector precision) {
  vector[rows(z)] spread = effect_spread(sd, precision);
  jacobian += sum(log(spread));
  return placed(z, spread, guess, precision);
}
