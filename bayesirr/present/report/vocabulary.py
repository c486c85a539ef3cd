"""Plain names for the report's quantities and columns, and the works that it cites."""

QUANTITIES = {
    "irr_1": "Reliability of one rater",
    "irr_k": "Reliability of the mean of k",
    "latent_irr_1": "Reliability of one rater, before rounding to the scale",
    "latent_irr_k": "Reliability of the mean of k, before rounding",
    "consistency_1": "Consistency of one rater",
    "consistency_k": "Consistency of the mean of k",
    "ranking_1": "Ranking by one rater",
    "ranking_k": "Ranking by the mean of k",
    "sd_item": "Spread between items (SD)",
    "sd_rater": "Spread of rater severity (SD)",
    "sd_residual": "Rater noise (SD)",
    "mean": "Average score",
    "rater_mean": "Average leniency before discussion",
    "sd_post": "Noise in post-scores (SD)",
    "sd_nonreader": "Noise in non-readers' scores (SD)",
    "weight_own": "Reader's weight on own pre-score",
    "weight_discussion": "Reader's weight on discussion",
    "weight_others": "Reader's weight on other readers",
    "nonreader_weight_discussion": "Non-reader's weight on discussion",
    "nonreader_weight_readers": "Non-reader's weight on readers",
}

_PAIRED = {"raw": "Raw gap", "difference": "Difference", "irr_k": "Mean"}
COLUMNS = {
    "lower": "From",
    "upper": "To",
    **{method: method.upper() for method in ("reml", "ml", "anova")},
    **{f"{method}_lower": f"{method.upper()} from" for method in ("reml", "ml", "anova")},
    **{f"{method}_upper": f"{method.upper()} to" for method in ("reml", "ml", "anova")},
    **{f"{name}_lower": f"{word} from" for name, word in _PAIRED.items()},
    **{f"{name}_upper": f"{word} to" for name, word in _PAIRED.items()},
    "raw": "Raw gap",
    "n_ratings": "Scores given",
    "local factor for zero": "Local Bayes factor for zero (normal model)",
    "p_value": "P-value",
    "shift_k": "Shift for the mean",
    "use it for": "Use it for",
    "keep": "Kept from the",
    "n_items": "Items",
    "n_raters": "Raters",
    "n_reviews": "Reviews",
    "n_changed": "Decisions changed",
    "posterior": "Bayesian estimate",
    "irr_k": "Reliability of the mean",
    "ranking_k": "Reliability of the ranking",
    "probability_target": "Chance of reaching the target",
    "probability_top": "Chance of being truly top",
    "probability_clear": "Chance of clearing the cut-off",
    "probability_above": "Chance that it is above 0",
    "share_truly_top": "Funded items that are truly top",
}

KEY = (
    "Reliability, or IRR, is the share of the variation in scores that comes from real differences "
    "between items. A pair of numbers in brackets is an interval: the range in which the true "
    "value very probably lies. Intervals are 95% unless a table says otherwise."
)

TERMS = {
    "IRR": "Inter-rater reliability. At 0 the scores are pure noise, and at 1 raters always agree.",
    "Adjusted score": "The score that an item would be expected to get from an average rater.",
    "Truly top": "Among the awards, if every item's merit were known without error.",
    "Expected rank": "An item's rank, averaged over all the orders that the scores leave "
    "plausible. 1 is best.",
    "Latent": "Of the raters' judgements before they are rounded to a point of the scale. These "
    "are estimated, and not observed.",
    "Prior and posterior": "What a Bayesian analysis takes to be plausible before it has seen the "
    "scores, and after.",
    "REML": "Restricted maximum likelihood: the standard estimate of reliability, which uses no "
    "prior. Its interval comes from a bootstrap, which repeats it on simulated rounds.",
    "SD": "Standard deviation: the typical distance from the average.",
    "k": "The typical number of scores for each item.",
    "R-hat, effective draws and divergences": "Checks that the computation settled. R-hat should "
    "be at most 1.01, with 400 or more effective draws and no divergences. The page says so "
    "plainly if one fails.",
}

REFERENCES = {
    "bartos": "Bartoš, F. and Martinková, P. (2024). Assessing quality of selection procedures: "
    "lower bound of false positive rate as a function of inter-rater reliability. British Journal "
    "of Mathematical and Statistical Psychology. doi:10.1111/bmsp.12343.",
    "stan": "Carpenter, B. et al. (2017). Stan: a probabilistic programming language. Journal of "
    "Statistical Software 76(1).",
    "cicchetti": "Cicchetti, D. V. (1994). Guidelines, criteria, and rules of thumb for evaluating "
    "normed and standardized assessment instruments in psychology. Psychological Assessment 6, "
    "284–290.",
    "dandrea": "D'Andrea, R. and O'Dwyer, J. P. (2017). Can editors save peer review from peer "
    "reviewers? PLoS ONE 12, e0186111.",
    "erosheva": "Erosheva, E. A., Martinková, P. and Lee, C. J. (2021). When zero may not be zero: "
    "a cautionary note on the use of inter-rater reliability in evaluating grant peer review. "
    "Journal of the Royal Statistical Society A 184, 904–919.",
    "gabry": "Gabry, J., Simpson, D., Vehtari, A., Betancourt, M. and Gelman, A. (2019). "
    "Visualization in Bayesian workflow. Journal of the Royal Statistical Society A 182, 389–402.",
    "gwet": "Gwet, K. L. (2008). Computing inter-rater reliability and its variance in the "
    "presence of high agreement. British Journal of Mathematical and Statistical Psychology 61, "
    "29–48.",
    "heyard": "Heyard, R., Ott, M., Salanti, G. and Egger, M. (2022). Rethinking the funding line "
    "at the Swiss National Science Foundation: Bayesian ranking and lottery. Statistics and Public "
    "Policy 9, 110–121.",
    "johnson": "Johnson, V. E. (2008). Statistical analysis of the National Institutes of Health "
    "peer review system. Proceedings of the National Academy of Sciences 105, 11076–11080.",
    "kallioinen": "Kallioinen, N., Paananen, T., Bürkner, P.-C. and Vehtari, A. (2024). Detecting "
    "and diagnosing prior and likelihood sensitivity with power-scaling. Statistics and Computing "
    "34, 57.",
    "kass": "Kass, R. E. and Raftery, A. E. (1995). Bayes factors. Journal of the American "
    "Statistical Association 90, 773–795.",
    "krippendorff": "Krippendorff, K. (2019). Content Analysis: An Introduction to Its "
    "Methodology, 4th edition. Sage.",
    "martinkova": "Martinková, P., Bartoš, F. and Brabec, M. (2023). Assessing inter-rater "
    "reliability with heterogeneous variance components models: flexible approach accounting for "
    "contextual variables. Journal of Educational and Behavioral Statistics 48, 349–383.",
    "shrout": "Shrout, P. E. and Fleiss, J. L. (1979). Intraclass correlations: uses in assessing "
    "rater reliability. Psychological Bulletin 86, 420–428.",
    "ten_hove": "ten Hove, D., Jorgensen, T. D. and van der Ark, L. A. (2024). Updated guidelines "
    "on selecting an intraclass correlation coefficient for interrater reliability, with "
    "applications to incomplete observational designs. Psychological Methods 29, 967–979.",
    "vehtari": "Vehtari, A., Gelman, A. and Gabry, J. (2017). Practical Bayesian model evaluation "
    "using leave-one-out cross-validation and WAIC. Statistics and Computing 27, 1413–1432.",
}
