// Full-range reliability when only the items with the highest mean scores were kept. The model
// is ours; see docs/selection.md. The unseen items are censored at the cut. A bounded scale
// squeezes merit and noise together toward its ends, so the normal one-way model holds on a
// latent axis, and a smooth skew maps that axis to the scores. Scores arrive standardised.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan

  // A sinh-arcsinh curve through 0 with slope 1 there, in units of the SD of item means.
  vector to_latent(vector u, real skew) {
    return u - skew * (sqrt(square(u) + 9) - 3);
  }

  vector latent_slope(vector u, real skew) {
    return 1 - skew * u ./ sqrt(square(u) + 9);
  }

  // The inverse of to_latent().
  vector to_scores(vector x, real skew) {
    vector[rows(x)] moved = x - 3 * skew;
    real flat = 1 - square(skew);
    return (moved + skew * sqrt(square(moved) + 9 * flat)) / flat;
  }
}
data {
  int<lower=1> n_cells;                    // distinct pairs of size and mean above the cut
  vector[n_cells] cell_size;               // ratings per item
  vector[n_cells] cell_mean;               // the items' mean score
  vector[n_cells] cell_count;              // how many items
  vector[n_cells] cell_within;             // their summed squares within items
  int<lower=1> n_groups;                   // distinct numbers of ratings per item
  vector[n_groups] sizes;
  vector[n_groups] size_shares;            // the share of those items with each
  vector[n_groups] cuts;                   // for each, the mean that parts them from the unseen
  real<lower=0> n_unseen;                  // items at the cut or below it
  #include functions/prior_data.stan
  real mean_centre;                        // centre of the t(3) prior on the median score
  real<lower=0> mean_scale;                // and its scale
  real<lower=0> skew_scale;                // SD of the normal prior on atanh(skew)
  real<lower=0> drift_scale;               // SD of the prior on the drift in unseen noise
  real<lower=0> extrapolation_sd;          // on the logit of IRR
  int<lower=1> n_nodes;                    // a quadrature rule for a standard normal
  vector[n_nodes] nodes;
  vector[n_nodes] node_weights;
  real ratio_centre;                       // where the coordinates are placed
  real<lower=0> ratio_width;
  real log_spread_centre;
  real cut_centre;
}
transformed data {
  real n_kept = sum(cell_count);
  real cut = dot_product(size_shares, cuts);
  real typical_size = inv(sum(size_shares ./ sizes));
  real width = inv_sqrt(n_kept);
  vector[n_cells] cell_df = cell_count .* (cell_size - 1);
  vector[n_cells] cell_noise = inv(cell_size);
}
parameters {
  real z_ratio;
  real z_spread;
  real z_cut;
  real z_skew;
  real z_error;
}
transformed parameters {
  real skew = tanh(skew_scale * z_skew);
  real extrapolation = extrapolation_sd * z_error;  // the full range's logit less the slice's
  real latent_cut = cut_centre + width * z_cut;
  real middle;                             // the median item mean over the full range
  real spread;                             // the SD of item means, at slope 1
  real latent_sd_item;
  real latent_sd_residual;
  real log_likelihood;
  real log_prior;
  {
    real ratio = ratio_jacobian(z_ratio, ratio_centre, ratio_width, typical_size);
    real stretch = sqrt(square(ratio) + inv(typical_size));
    // The data fix the scale within the slice, so that is what is sampled.
    vector[2] at = to_scores([latent_cut, 0.5 * cut_centre + 0.9]', skew);
    vector[2] slope = latent_slope(at, skew);
    // The error multiplies one SD and divides the other, so it adds nothing to the Jacobian.
    real tilt = exp(extrapolation / 4);
    real noise = capped_jacobian(log_spread_centre + width * z_spread + log(slope[2] / stretch),
                                 {ratio * tilt, inv(tilt)}, prior_limit, width);
    latent_sd_item = ratio * noise * tilt;
    latent_sd_residual = noise / tilt;
    spread = stretch * noise;
    middle = cut - spread * at[1];
    jacobian += log(spread / slope[1]);

    vector[n_cells] u = (cell_mean - middle) / spread;
    vector[n_cells] x = to_latent(u, skew);
    vector[n_cells] log_slope = log(latent_slope(u, skew));
    vector[n_cells] relative = (square(ratio) + cell_noise) / square(stretch);
    vector[n_cells] log_noise = log(noise) - log_slope;
    // Items with few ratings are likelier to be kept, so each size is weighted by its chance.
    vector[n_groups] above = 0.5 * erfc(to_latent((cuts - middle) / spread, skew) * stretch
                                        .* inv_sqrt(2 * (square(ratio) + inv(sizes))));
    real share = inv(sum(size_shares ./ above));
    log_likelihood = dot_product(cell_count, log_slope - 0.5 * (log(relative) + square(x) ./ relative))
                     - n_kept * log(spread) - dot_product(cell_df, log_noise)
                     - 0.5 * dot_product(cell_within, exp(-2 * log_noise))
                     + n_kept * (log(share) - dot_product(size_shares, log(above)))
                     + n_unseen * log1m(share);
    log_prior = sds_log_prior({latent_sd_item, latent_sd_residual}, prior_family, prior_first,
                              prior_second, irr_shape)
                + student_t_lpdf(middle | 3, mean_centre, mean_scale)
                - 0.5 * (square(z_skew) + square(z_error));
  }
}
model {
  target += log_likelihood + log_prior;
}
generated quantities {
  // The same three quantities as the one-way model, on the score scale over the full range.
  real mean_score;
  real sd_item;
  real sd_residual;
  // Below the cut, log noise may drift with merit. No kept item can tell, so this is its prior.
  real drift = normal_rng(0, drift_scale);
  {
    vector[n_nodes] u = to_scores(nodes, skew);
    real average = dot_product(node_weights, u);
    mean_score = middle + spread * average;
    sd_item = latent_sd_item * sqrt(dot_product(node_weights, square(u - average)));
    vector[n_nodes] noise = exp(drift * fmax(latent_cut - nodes, 0)) ./ latent_slope(u, skew);
    sd_residual = latent_sd_residual * sqrt(dot_product(node_weights, square(noise)));
  }
}
