// Changes of variable that make variance components look normal to the sampler. They are ours,
// and they alter the geometry alone: each adds its exact log Jacobian.

// The ratio of an effect's SD to the residual SD, for groups of about n ratings. The likelihood
// is nearly normal in fisher = log(1 + n ratio^2), and softplus keeps that above zero without
// the steep wall that sampling log(ratio) puts on the other side.
real ratio_jacobian(real z, real centre, real width, real n) {
  real x = centre + z;
  real fisher = width * log1p_exp(x);
  real ratio = sqrt(expm1(fisher) / n);
  jacobian += log_inv_logit(x) + fisher - log(ratio);
  return ratio;
}

// x, bent over a scale of `width` so that it stays below `most`.
real below_jacobian(real x, real most, real width) {
  real room = (most - x) / width;
  jacobian += log_inv_logit(room);
  return most - width * log1p_exp(room);
}

// The residual SD from its unbounded log, bent so that no SD passes a uniform prior's limit.
// `ratios` holds each SD over the residual SD, and `width` is the scale of the bend.
real capped_jacobian(real log_sd, array[] real ratios, array[] real limit, real width) {
  real bent = log_sd;
  if (max(limit) > 0) {
    real most = positive_infinity();
    for (i in 1:size(limit)) {
      if (limit[i] > 0) {
        real ratio = size(limit) == 1 ? sqrt(sum(square(ratios))) : ratios[i];
        most = fmin(most, log(limit[i] / ratio));
      }
    }
    bent = below_jacobian(log_sd, most, width);
  }
  // One factor for the exponential, and one for each SD that is a multiple of this one.
  jacobian += size(ratios) * bent;
  return exp(bent);
}

// A positive parameter from its unbounded log. `limit` is a uniform prior's, or 0 for none.
real positive_jacobian(real x, real limit) {
  real bent = x;
  if (limit > 0) {
    bent = below_jacobian(x, log(limit), 0.2);
  }
  jacobian += bent;
  return exp(bent);
}

// An SD that may well be near zero. Softplus is linear above 0.05 or so, and exponential below.
real small_sd_jacobian(real x, real limit) {
  real soft = log1p_exp(x);
  jacobian += log_inv_logit(x) - log(soft);
  return positive_jacobian(log(0.05 * soft), limit);
}
