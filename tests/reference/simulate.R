# Simulates the rating tables in simulated/data/, and writes what lme4, psych and ordinal make of
# them into simulated/. Run from this folder: Rscript simulate.R
options(warn = 2) # A fit that warns is no reference.
suppressMessages({
  library(lme4)
  library(ordinal)
})

# Tables ----------------------------------------------------------------------------------------

# Item i gets sizes[i] different raters from the pool. With no pool, nobody rates twice.
simulate_table <- function(seed, sizes, sd_item, sd_rater = 0, pool = NULL) {
  set.seed(seed, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
  item <- rep(seq_along(sizes), sizes)
  if (is.null(pool)) {
    rater <- seq_along(item)
  } else {
    rater <- unlist(lapply(sizes, function(size) sort(sample(pool, size))))
  }
  merit <- rnorm(length(sizes), sd = sd_item)
  bias <- rnorm(max(rater), sd = sd_rater)
  score <- 5 + merit[item] + bias[rater] + rnorm(length(item))
  table <- data.frame(item = paste0("P", item), rater = paste0("R", rater), score = round(score, 3))
  if (is.null(pool)) table[c("item", "score")] else table
}

# Scores 1, 2, ... by the interval between cuts in which the latent score falls.
graded <- function(table, cuts) {
  table$score <- findInterval(table$score, cuts) + 1
  table
}

tables <- list(
  balanced = simulate_table(1, rep(3, 40), sd_item = 0.8),
  unbalanced = simulate_table(2, rep(c(1, 2, 2, 3, 4, 9), 8), sd_item = 0.7),
  crossed = simulate_table(3, rep(2:5, 12), sd_item = 0.9, sd_rater = 0.6, pool = 12),
  many_raters = simulate_table(4, rep(4:7, 5), sd_item = 1.2, sd_rater = 0.8, pool = 45),
  complete = simulate_table(5, rep(5, 20), sd_item = 1.5, sd_rater = 0.7, pool = 5),
  complete_pairs = simulate_table(6, rep(2, 12), sd_item = 0.8, sd_rater = 1, pool = 2),
  # The seed is one that leaves the items more alike than chance would, so that REML is zero.
  zero = simulate_table(4, rep(3, 15), sd_item = 0, sd_rater = 0.5, pool = 3),
  ties = graded(simulate_table(8, rep(2:4, 20), sd_item = 0.8), cuts = 3:7),
  binary = graded(simulate_table(11, rep(4, 80), sd_item = 0.9), cuts = 5),
  binary_rare = graded(simulate_table(12, rep(2:5, 30), sd_item = 0.8), cuts = 6.5),
  three_points = graded(simulate_table(13, rep(3, 60), sd_item = 1.2), cuts = c(4.3, 5.9)),
  five_skewed = graded(simulate_table(14, rep(1:5, 16), sd_item = 0.7), cuts = c(3, 3.6, 4.2, 5))
)
SWEPT <- c("balanced", "unbalanced", "ties")
COMPLETE <- c("complete", "complete_pairs", "zero")
ORDINAL <- c("binary", "binary_rare", "three_points", "five_skewed", "ties")

# lme4 ------------------------------------------------------------------------------------------

FORMULAS <- list(one_way = score ~ (1 | item), crossed = score ~ (1 | item) + (1 | rater))

lme4_fit <- function(table, model, method) {
  # The default stopping rule is looser than the tests' tolerance.
  control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-8), check.conv.singular = "ignore")
  fit <- lmer(FORMULAS[[model]], table, REML = method == "reml", control = control)
  variances <- VarCorr(fit)
  data.frame(
    mean = unname(fixef(fit)),
    var_item = variances$item[1],
    var_rater = if (model == "crossed") variances$rater[1] else NA,
    var_residual = sigma(fit)^2
  )
}

stack_rows <- function(values, rows_of) do.call(rbind, lapply(values, rows_of))

variance_components <- function(table) {
  models <- if ("rater" %in% names(table)) names(FORMULAS) else "one_way"
  stack_rows(models, function(model) {
    stack_rows(c("reml", "ml"), function(method) {
      data.frame(model, method, lme4_fit(table, model, method))
    })
  })
}

# Low is best. Equal means go by the worst score, then more ratings, then less spread.
best_first <- function(table) {
  scores <- split(table$score, table$item)
  means <- round(sapply(scores, mean), 9)
  worst <- sapply(scores, max)
  squares <- sapply(scores, function(x) sum((x - mean(x))^2))
  names(scores)[order(means, worst, -lengths(scores), squares)]
}

restriction_reml <- function(table) {
  ranked <- best_first(table)
  stack_rows(c("top", "bottom"), function(keep) {
    from_end <- if (keep == "top") head else tail
    stack_rows(5:length(ranked), function(n_items) {
      kept <- table[table$item %in% from_end(ranked, n_items), ]
      fit <- lme4_fit(kept, "one_way", "reml")
      irr_1 <- fit$var_item / (fit$var_item + fit$var_residual)
      data.frame(keep, n_items, fit[c("var_item", "var_residual")], irr_1)
    })
  })
}

# psych -----------------------------------------------------------------------------------------

classical_icc <- function(table) {
  wide <- unclass(xtabs(score ~ item + rater, table))
  found <- psych::ICC(wide, lmer = FALSE)$results
  found <- found[c("type", "ICC", "F", "df1", "df2", "lower bound", "upper bound")]
  setNames(found, c("form", "icc", "f", "df1", "df2", "lower", "upper"))
}

# ordinal ---------------------------------------------------------------------------------------

# P(score <= c) = pnorm(threshold[c] - merit), by adaptive quadrature with 25 points.
clmm_fit <- function(table) {
  table$score <- ordered(table$score)
  table$item <- factor(table$item)
  fit <- clmm(score ~ 1 + (1 | item), data = table, link = "probit", nAGQ = 25)
  stopifnot(fit$optRes$convergence == 0)
  fit
}

ordinal_one_way <- function(table) {
  fit <- clmm_fit(table)
  var_item <- VarCorr(fit)$item[1]
  data.frame(
    n_points = length(fit$alpha) + 1,
    var_item,
    latent_irr_1 = var_item / (var_item + 1),
    log_likelihood = as.numeric(logLik(fit))
  )
}

ordinal_thresholds <- function(table) {
  threshold <- unname(clmm_fit(table)$alpha)
  data.frame(at_most = seq_along(threshold), threshold)
}

# Files -----------------------------------------------------------------------------------------

write_table <- function(table, name) {
  path <- file.path("simulated", paste0(name, ".csv"))
  write.csv(table, path, row.names = FALSE, quote = FALSE, na = "")
}

write_answers <- function(name, answer, sets) {
  rows <- stack_rows(sets, function(data) data.frame(data, answer(tables[[data]])))
  write_table(rows, name)
}

dir.create("simulated/data", recursive = TRUE, showWarnings = FALSE)
for (name in names(tables)) write_table(tables[[name]], file.path("data", name))

write_answers("variance_components", variance_components, names(tables))
write_answers("restriction_reml", restriction_reml, SWEPT)
write_answers("classical_icc", classical_icc, COMPLETE)
write_answers("ordinal_one_way", ordinal_one_way, ORDINAL)
write_answers("ordinal_thresholds", ordinal_thresholds, ORDINAL)
