"""`plan_review`: what more or fewer raters would buy in the next round."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result, in_words, marked, percent
from bayesirr.models import coefficients
from bayesirr.models.fit import Fit
from bayesirr.models.priors import BetaIRR


def share_truly_top(reliability: np.ndarray, share: float) -> np.ndarray:
    """P(truly top | funded), when the top `share` by a score of this reliability is funded.

    From Bartoš and Martinková (2024). The bivariate normal orthant is by Owen's T function.
    """
    correlation = np.sqrt(reliability)
    z = scipy.special.ndtri(share)
    return 1 - 2 * scipy.special.owens_t(z, np.sqrt((1 - correlation) / (1 + correlation))) / share


def plan_review(
    fit: Fit | float | BetaIRR | None = None,
    *,
    irr: float | BetaIRR | None = None,
    n_raters: Iterable[float] | float = range(1, 9),
    target: float = 0.7,
    probability: float = 0.8,
    share_funded: float = 0.2,
    true_score: float | None = None,
    cutoff: float | None = None,
    best: str | None = None,
    sd_residual: float | None = None,
    level: float = 0.95,
) -> "ReviewPlan":
    """Reliability and funding accuracy for each number of raters, with their uncertainty.

    Parameters
    ----------
    fit, irr
        A result of `fit_irr`, or an assumed single-rater IRR: a number, or a `BetaIRR` if unsure.
    target, probability
        `raters_needed` is the fewest raters whose IRR reaches `target` with this probability.
    share_funded
        For the share of funded items that are truly in the top.
    true_score, cutoff
        For the chance that an item of this true score gets a mean that clears the cut-off
        (Erosheva et al. 2021). An assumed IRR also needs `best` and `sd_residual`.

    Returns
    -------
    ReviewPlan
        With a `table` by number of raters, and `raters_needed`.

    Examples
    --------
    >>> bi.plan_review(irr=0.35, target=0.7).raters_needed

    References
    ----------
    Bartoš and Martinková (2024), doi:10.1111/bmsp.12343.
    """
    if (fit is None) == (irr is None):
        raise RatingsError("Give a result of `fit_irr`, or an assumed `irr`, and not both.")
    source: Any = irr if fit is None else fit
    ks = [checks.at_least("n_raters", k, 1) for k in checks.several("n_raters", n_raters)]
    checks.whole("the number of values in `n_raters`", len(ks), most=1000)
    for name, value in (
        ("target", target),
        ("probability", probability),
        ("share_funded", share_funded),
    ):
        checks.share(name, value)
    at = checks.probabilities(level)
    quantile: Callable[[np.ndarray], np.ndarray]
    if isinstance(source, Fit) and not source.model.latent:
        quantile = partial(source.quantiles, "irr_1")
        basis = f"the posterior from {source.ratings.headline()}"
    elif isinstance(source, BetaIRR):
        quantile = source.quantile
        basis = f"an assumed IRR of one rater, {source}"
    elif isinstance(source, Result):
        raise RatingsError(
            "Planning takes a result of `fit_irr` without `by`, or an assumed `irr`."
        )
    else:
        assumed = checks.share("irr", source, zero=True, one=True)
        quantile = partial(np.full_like, fill_value=assumed)
        basis = f"an assumed IRR of one rater, {assumed:g}"
    limits = quantile(at)
    spread = quantile((np.arange(4000) + 0.5) / 4000)
    margin = _margin(source, true_score, cutoff, best, sd_residual)

    rows = []
    for k in ks:
        average = coefficients.irr(limits, 1 - limits, k)
        row = {
            "n_raters": int(k) if k.is_integer() else k,
            **dict(zip(("estimate", "lower", "upper"), average, strict=True)),
        }
        row["probability_target"] = np.mean(
            coefficients.irr(spread, 1 - spread, k) >= target - 1e-12
        )
        row |= _named("share_truly_top", share_truly_top(average, share_funded))
        if margin is not None:
            row |= _named(
                "probability_clear", np.quantile(scipy.special.ndtr(margin * np.sqrt(k)), at)
            )
        rows.append(row)
    cautious = quantile(np.array([1 - probability])).item()
    needed = (
        None
        if cautious == 0
        else max(1, int(np.ceil(target / (1 - target) * (1 / cautious - 1) - 1e-9)))
    )
    facts = {"Based on": basis, "Funded": f"the top {percent(share_funded)} by mean score"}
    if margin is not None:
        facts["Clearing"] = (
            f"a cut-off of {cutoff:g}, for an item whose true score is {true_score:g}"
        )
    alert = source.alert if isinstance(source, Fit) else ""
    table = marked(pd.DataFrame(rows), alert)
    return ReviewPlan(table, needed, target, probability, level, facts, alert)


def _named(name: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), values, strict=True))


def _margin(
    source: Any, true_score: Any, cutoff: Any, best: str | None, sd: float | None
) -> np.ndarray | None:
    """How far the true score is on the good side of the cut-off, in SDs of one score's noise."""
    if true_score is None and cutoff is None:
        return None
    gap = checks.number("true_score", true_score) - checks.number("cutoff", cutoff)
    fitted = isinstance(source, Fit)
    best = best or (source.ratings.best if fitted else None)
    if best is None or (sd is None and not fitted):
        raise RatingsError(
            "The chance of clearing a cut-off needs `best` and, without a fit, `sd_residual`: the "
            "SD of one rater's noise on the scale."
        )
    gap *= 1 if checks.choice("best", best, ("low", "high")) == "high" else -1
    if sd is not None:
        return np.array([gap / checks.positive("sd_residual", sd)])
    draws = source.quantities()
    return gap / np.hypot(draws["sd_residual"], draws.get("sd_rater", 0)).ravel()


@dataclass(frozen=True, repr=False, eq=False)
class ReviewPlan(Result):
    """A row for each number of raters. `estimate`, `lower` and `upper` are the IRR of their mean.

    `raters_needed` is None if no number of raters would do.
    """

    table: pd.DataFrame
    raters_needed: int | None
    target: float
    probability: float
    level: float
    _facts: dict[str, str]
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    def printout(self) -> Printout:
        table = self.table
        uncertain = bool((table["lower"] < table["upper"]).any())

        def words(*columns: str) -> list[str]:
            return [
                in_words(row) if uncertain else f"{row[0]:.2f}"
                for row in table[list(columns)].to_numpy()
            ]

        shown = table[["n_raters"]].assign(irr_k=words("estimate", "lower", "upper"))
        if uncertain:
            shown["probability_target"] = table["probability_target"]
        for name in ("share_truly_top", "probability_clear"):
            if name in table:
                shown[name] = words(name, f"{name}_lower", f"{name}_upper")
        goal = f"a reliability of {self.target:g}"
        if uncertain:
            goal += f" with probability {self.probability:g}"
        needed = self.raters_needed
        return Printout(
            "Planning the next round",
            self._facts,
            {
                f"Median, with {percent(self.level)} interval"
                if uncertain
                else "At the assumed IRR": shown
            },
            f"Reaching {goal} takes {counted(needed, 'rater')} an item."
            if needed
            else f"No number of raters reaches {goal}.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        needed = {
            "target": self.target,
            "probability": self.probability,
            "raters_needed": self.raters_needed,
        }
        return {"plan": self.table, "raters_needed": pd.DataFrame([needed])}
