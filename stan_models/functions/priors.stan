// Priors are data, so that changing one needs no compiler. The family numbers and the
// densities match bayesirr/models/priors.py. Constants are dropped.

real sd_log_prior(real sd, int family, real first, real second) {
  if (family == 1) {  // half-t: scale, degrees of freedom
    return -0.5 * (second + 1) * log1p(square(sd / first) / second);
  } else if (family == 2) {  // half-normal: scale
    return -0.5 * square(sd / first);
  } else if (family == 3) {  // exponential: scale
    return -sd / first;
  } else if (family == 4) {  // uniform: capped_jacobian() keeps the SD below the limit
    return 0;
  } else if (family == 5) {  // inverse-gamma on the variance: shape, scale
    return -(2 * first + 1) * log(sd) - second / square(sd);
  }
  return -log(sd) - 0.5 * square(log(sd / first) / second);  // log-normal: median, log SD
}

// The joint density of the SDs, with sd_item first. Either each has its own prior, or irr_shape
// holds a Beta prior on IRR and the one listed prior is on the total SD.
real sds_log_prior(array[] real sds, array[] int family, array[] real first, array[] real second,
                   array[] real irr_shape) {
  int n = size(sds);
  if (size(irr_shape) == 0) {
    real total = 0;
    for (i in 1:n) {
      total += sd_log_prior(sds[i], family[i], first[i], second[i]);
    }
    return total;
  }
  real signal = square(sds[1]);
  real noise = sum(square(sds[2:n]));
  real variance_all = signal + noise;
  return (irr_shape[1] - 0.5) * log(signal / variance_all)
         + (irr_shape[2] - 0.5 * (n - 1)) * log(noise / variance_all)
         + sd_log_prior(sqrt(variance_all), family[1], first[1], second[1])
         - 0.5 * (n - 1) * log(variance_all);
}
