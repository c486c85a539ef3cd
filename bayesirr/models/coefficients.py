"""Reliability coefficients from variance components, and what they mean."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import in_words
from bayesirr.data.design import Design
from bayesirr.models.base import Model

WHEN_TO_USE = {
    "irr_1": "one rater's score, held against a fixed standard (agreement)",
    "irr_k": "the mean of k, held against a fixed standard (agreement)",
    "consistency_1": "ranking, when one and the same rater scores every item",
    "consistency_k": "ranking, when the same k raters score every item",
    "ranking_1": "ranking on one score, with raters shared as in this design",
    "ranking_k": "ranking on the mean of k in this design: ICC(Q, k)",
}
# Cicchetti (1994).
BANDS = ("poor", "fair", "good", "excellent")
BAND_EDGES = (0.4, 0.6, 0.75)
LOOKS_SELECTED = "But the items look selected, and if so that understates the review's reliability."


def irr(signal: np.ndarray, noise: np.ndarray | float, k: float = 1) -> np.ndarray:
    """signal / (signal + noise / k), for variances."""
    with np.errstate(divide="ignore"):
        return signal / np.maximum(signal + noise / k, 0)


def coefficients(
    variances: Mapping[str, np.ndarray], k: float, design: Design
) -> dict[str, np.ndarray]:
    """Every coefficient that the components allow.

    Ranking weights the rater variance by q × k̂ of ten Hove, Jorgensen and van der Ark (2024): 0
    if all items have the same raters and 1 if no two share one. `ranking_k` at k̂ is their
    ICC(Q, k̂); stepping it to other k by Spearman-Brown, as `ranking_1` does, is ours.
    """
    weights = {"irr": 1.0}
    if "rater" in variances:
        weights |= {"consistency": 0.0, "ranking": design.q * design.k}
    result = {}
    for name, weight in weights.items():
        noise = variances["residual"] + weight * variances.get("rater", 0.0)
        with np.errstate(invalid="ignore"):
            result[f"{name}_1"] = irr(variances["item"], noise)
            result[f"{name}_k"] = irr(variances["item"], noise, k)
    return result


def raters_or(n_raters: float | None, k: float) -> float:
    """The user's number of raters, or the design's."""
    return k if n_raters is None else checks.at_least("n_raters", n_raters, 1)


def band(row: pd.Series | np.ndarray) -> str:
    """Cicchetti's words for an interval, or for the estimate if it has none."""
    estimate, lower, upper = row
    if np.isnan(estimate):
        return "undefined"
    ends = [estimate] if np.isnan(lower + upper) else [lower, upper]
    return " to ".join(dict.fromkeys(BANDS[i] for i in np.searchsorted(BAND_EDGES, ends, "right")))


def reading(summary: pd.DataFrame, k: float, model: Model) -> str:
    """What the table says. The bands grade a review, so a slice is not given one."""
    single, average = (summary.loc[name].iloc[:3] for name in ("irr_1", "irr_k"))
    if model.local:
        return (
            f"Within {model.ratings.slice}, local reliability is {in_words(single)} for one rater "
            f"and {in_words(average)} for the mean of {k:.3g}. That is not the reliability of the "
            "review."
        )
    opening = "By Cicchetti's bands,"
    if model.adjusted_for:
        opening = "With the covariates allowed for, and by Cicchetti's bands,"
    text = (
        f"{opening} one rater's score has {band(single)} reliability, "
        f"{in_words(single)}, and the mean of {k:.3g} has {band(average)} reliability, "
        f"{in_words(average)}."
    )
    return f"{text} {LOOKS_SELECTED}" if model.looks_local else text


def with_uses(summary: pd.DataFrame) -> pd.DataFrame:
    """A crossed summary with a line on when each coefficient is the one to use."""
    if "sd_rater" not in summary.index:
        return summary
    return summary.assign(**{"use it for": [WHEN_TO_USE.get(name, "") for name in summary.index]})
