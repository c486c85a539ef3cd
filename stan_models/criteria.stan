// Several criteria at once: a rating's scores = means + the item's merits + noise, where the merits
// and the noise each have a covariance across criteria. Merits are integrated out, and items with
// the same number of ratings form a group, so the cost does not grow with the data. Each criterion
// arrives standardised.
functions {
  #include functions/priors.stan
  #include functions/coordinates.stan

  // The log likelihood of `count` normal vectors whose scatter matrix is root * root', under the
  // covariance factor * factor'.
  real scatter_log_likelihood(matrix root, real count, matrix factor) {
    return -count * sum(log(diagonal(factor)))
           - 0.5 * dot_self(to_vector(mdivide_left_tri_low(factor, root)));
  }

  // The prior on a correlation matrix (ours), from its Cholesky factor. With equal chances it is
  // uniform, or else a uniform share of it is one general factor and the rest is uniform. A uniform
  // prior alone all but rules out that every correlation is high, and so understates the total's IRR.
  real correlation_log_prior(matrix factor) {
    int n_pairs = choose(rows(factor), 2);
    // The general factor's share is integrated out, up to the most that this matrix allows.
    real most = inv(dot_self(mdivide_left_tri_low(factor, ones_vector(rows(factor)))));
    real reach = -log1m(most);
    if (n_pairs == 1) {
      return log1p(reach);
    }
    return log_sum_exp((n_pairs - 1) * reach, log(n_pairs - 2));
  }
}
data {
  int<lower=2> n_criteria;
  int<lower=1> n_groups;                     // distinct numbers of ratings per item
  vector<lower=1>[n_groups] sizes;           // ratings per item in each group
  vector<lower=1>[n_groups] counts;          // items in each group
  array[n_groups] vector[n_criteria] means;  // average of the group's item means
  array[n_groups] matrix[n_criteria, n_criteria] between;  // root of their scatter about it
  matrix[n_criteria, n_criteria] within;     // root of the scatter within items

  // Each criterion's prior, as in functions/prior_data.stan.
  int<lower=1> n_priors;
  array[n_priors] int<lower=1, upper=6> prior_family;
  array[n_criteria, n_priors] real prior_first;
  array[n_criteria, n_priors] real prior_second;
  array[n_criteria, n_priors] real<lower=0> prior_limit;
  int<lower=0, upper=2> n_irr_shape;
  array[n_irr_shape] real<lower=0> irr_shape;
  vector[n_criteria] mean_centre;
  vector<lower=0>[n_criteria] mean_scale;

  // Rough estimates that place the coordinates. None of these changes the posterior.
  vector[n_criteria * (n_criteria + 2)] centre;
  matrix[rows(centre), rows(centre)] basis;
  vector<lower=0>[n_criteria] ratio_width;
  real<lower=0> typical_size;
}
transformed data {
  int n_pairs = choose(n_criteria, 2);
  real n_within = dot_product(sizes - 1, counts);
}
parameters {
  vector[rows(centre)] z;
}
transformed parameters {
  vector[n_criteria] mean_score;
  vector[n_criteria] sd_item;
  vector[n_criteria] sd_residual;
  matrix[n_criteria, n_criteria] merit_factor;  // Cholesky factors of the correlations
  matrix[n_criteria, n_criteria] noise_factor;
  real log_prior;
  real log_likelihood;
  {
    vector[rows(centre)] x = centre + basis * z;
    mean_score = head(x, n_criteria);
    merit_factor = cholesky_factor_corr_jacobian(segment(x, 3 * n_criteria + 1, n_pairs),
                                                 n_criteria);
    noise_factor = cholesky_factor_corr_jacobian(tail(x, n_pairs), n_criteria);
    log_prior = student_t_lpdf(mean_score | 3, mean_centre, mean_scale)
                + correlation_log_prior(merit_factor) + correlation_log_prior(noise_factor);
    // From a factor to its correlation matrix, which is what that prior is on.
    jacobian += dot_product(reverse(linspaced_vector(n_criteria, 0, n_criteria - 1)),
                            log(diagonal(merit_factor) .* diagonal(noise_factor)));
    for (c in 1:n_criteria) {
      real ratio = ratio_jacobian(x[n_criteria + c], 0, ratio_width[c], typical_size);
      sd_residual[c] = capped_jacobian(x[2 * n_criteria + c], {ratio, 1.0}, prior_limit[c], 0.05);
      sd_item[c] = ratio * sd_residual[c];
      log_prior += sds_log_prior({sd_item[c], sd_residual[c]}, prior_family, prior_first[c],
                                 prior_second[c], irr_shape);
    }

    matrix[n_criteria, n_criteria] noise_root = diag_pre_multiply(sd_residual, noise_factor);
    matrix[n_criteria, n_criteria] noise = tcrossprod(noise_root);
    matrix[n_criteria, n_criteria] merit = tcrossprod(diag_pre_multiply(sd_item, merit_factor));
    log_likelihood = scatter_log_likelihood(within, n_within, noise_root);
    for (g in 1:n_groups) {
      log_likelihood += scatter_log_likelihood(
          append_col(between[g], sqrt(counts[g]) * (means[g] - mean_score)), counts[g],
          cholesky_decompose(merit + noise / sizes[g]));
    }
  }
}
model {
  target += log_likelihood + log_prior;
}
