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

// The same, for writing `sd ~ chosen(prior)`. `prior` holds the family and its two parameters.
real chosen_lpdf(real sd, data array[] real prior) {
  int family = to_int(prior[1]);
  real first = prior[2];
  real second = prior[3];
  return sd_log_prior(sd, family, first, second);
}

// A Beta prior on IRR = 1 / (1 + the sum of the squared ratios), as a density of the ratios. Each
// is a noise SD over sd_item. Given IRR, every direction of the vector of ratios is as likely.
real beta_irr_lpdf(array[] real ratios, array[] real shape) {
  real noise = sum(square(ratios));
  return (shape[2] - 0.5 * size(ratios)) * log(noise) - (shape[1] + shape[2]) * log1p(noise);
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
  real sd_total = sqrt(sum(square(sds)));
  // The last line is the log Jacobian from the SDs to the ratios and the total.
  return beta_irr_lpdf(to_array_1d(to_vector(sds[2:n]) / sds[1]) | irr_shape)
         + sd_log_prior(sd_total, family[1], first[1], second[1])
         + log(sd_total) - n * log(sds[1]);
}
