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
from bayesirr.common.result import Printout, Result, marked, percent
from bayesirr.data.scale import why_coarse
from bayesirr.models import coefficients
from bayesirr.models.base import NextRound
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr
from bayesirr.models.priors import BetaIRR
from bayesirr.models.selected import Selected

# Past this, the exact number says only that the lower limit of IRR is near zero.
MOST_STATED_RATERS = 50

Quantile = Callable[[np.ndarray], np.ndarray]


def share_truly_top(reliability: np.ndarray, share: float) -> np.ndarray:
    """P(truly top | funded), when the top `share` by a score of this reliability is funded.

    From Bartoš and Martinková (2024). The bivariate normal orthant is by Owen's T function.
    """
    correlation = np.sqrt(reliability)
    z = scipy.special.ndtri(share)
    return 1 - 2 * scipy.special.owens_t(z, np.sqrt((1 - correlation) / (1 + correlation))) / share


def full_range_fit(local: Fit, **options: Any) -> Fit:
    """The `selected` fit of the slice behind a local fit. The options are those of `fit_irr`."""
    cut = local.ratings.slice
    assert cut is not None
    fault = f"These items are {cut}, and reliability among them says little of a whole round."
    if not cut.call:
        raise RatingsError(f"{fault} {cut.advice}")
    if local.settings.engine == "exact" and not local.settings.no_stan:
        raise RatingsError(
            f"{fault} Allowing for that needs Stan, and the exact engine was chosen. {cut.advice}"
        )
    selected = Selected(cut.keep, share=cut.share)
    n_draws = local.settings.n_draws
    return fit_irr(local.ratings, selected=selected, n_draws=n_draws, seed=local.seed, **options)


def plan_review(
    fit: Fit | CriteriaFit | float | BetaIRR | None = None,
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
        A Stan fit of a slice is refitted with `selected`, since the next round will be whole.
    target, probability
        `raters_needed` is the fewest raters whose IRR reaches `target` with this probability.
    share_funded
        For the share of funded items that are truly in the top. A crossed fit takes raters to be
        shared between items as in its own round.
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
    fit = fit.total if isinstance(fit, CriteriaFit) else fit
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
    clearing = _Clearing.of(source, true_score, cutoff, best, sd_residual)
    basis = _basis(source, best)
    limits = basis.agreement(at)
    spread = basis.agreement((np.arange(4000) + 0.5) / 4000)
    ranking = basis.ranking(at) if basis.ranking else limits
    whole = basis.next_round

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
        ranked = coefficients.irr(ranking, 1 - ranking, k)
        if basis.ranking:
            row |= _named("ranking_k", ranked)
        if whole:
            ends = [whole.share_truly_top(k, share_funded, sign) for sign in basis.signs]
            row |= _named("share_truly_top", np.quantile(np.min(ends, axis=0), at))
        else:
            row |= _named("share_truly_top", share_truly_top(ranked, share_funded))
        if clearing:
            row |= _named("probability_clear", np.quantile(clearing.chance(basis, k), at))
        rows.append(row)
    facts = basis.facts | {"Funded": f"the top {percent(share_funded)} by mean score"}
    if whole:
        facts["Funded"] += ", with lots drawn among equal means"
    if clearing:
        facts["Clearing"] = (
            f"a mean of {cutoff:g} or better, for an item whose true score is {true_score:g}"
        )
    alert = basis.fit.alert if basis.fit else ""
    return ReviewPlan(
        marked(pd.DataFrame(rows), alert),
        _needed(basis.agreement, target, probability),
        _needed(basis.ranking or basis.agreement, target, probability),
        target,
        probability,
        share_funded,
        level,
        basis,
        facts,
    )


def _named(name: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), values, strict=True))


def _needed(quantile: Quantile, target: float, probability: float) -> int | None:
    cautious = quantile(np.array([1 - probability])).item()
    if cautious == 0:
        return None
    return max(1, int(np.ceil(target / (1 - target) * (1 / cautious - 1) - 1e-9)))


@dataclass(frozen=True, eq=False)
class Basis:
    """What a plan rests on: one rater's IRR for `agreement` and, where it differs, `ranking`.

    `signs` has the ends of the scale that may be best.
    """

    agreement: Quantile
    facts: dict[str, str]
    ranking: Quantile | None = None
    fit: Fit | None = None
    next_round: NextRound | None = None
    signs: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()


def _basis(source: Any, best: str | None) -> Basis:
    if isinstance(source, Fit) and not source.model.latent:
        return _fitted_basis(source, best or source.ratings.best)
    if isinstance(source, BetaIRR):
        return Basis(source.quantile, {"Based on": f"an assumed IRR of one rater, {source}"})
    if isinstance(source, Result):
        raise RatingsError(
            "Planning takes a result of `fit_irr` without `by`, or an assumed `irr`."
        )
    assumed = checks.share("irr", source, zero=True, one=True)
    facts = {"Based on": f"an assumed IRR of one rater, {assumed:g}"}
    return Basis(partial(np.full_like, fill_value=assumed), facts)


def _fitted_basis(fit: Fit, best: str | None) -> Basis:
    notes = []
    if (cut := fit.ratings.slice) and fit.model.local:
        fit = full_range_fit(fit)
        notes.append(
            f"The fit that was given is local to a slice. The plan is from {cut.call} instead, "
            "with that model's default prior."
        )
    ratings = fit.ratings
    if fit.model.looks_local:
        notes.append(ratings.selection_note)
    scope = " for the full range, extrapolated" if fit.model.extrapolates else ""
    facts = {"Based on": f"the posterior{scope} from {ratings.headline()}"}
    ranking = None
    if "ranking_1" in fit.summary().index:
        ranking = partial(fit.quantiles, "ranking_1")
        facts["Raters"] = (
            f"shared as in this round, where two items have {percent(ratings.design.overlap, 0)} "
            "of their raters in common. The severity of those cancels in a ranking, but not "
            "against a fixed standard"
        )
    next_round = fit.model.next_round(fit.run)
    # A slice's scores are crowded even where the round's are not.
    if not (next_round or fit.model.extrapolates) and (reason := why_coarse(ratings)):
        notes.append(
            f"This plan treats the scores as continuous, but {reason}. It makes no allowance for "
            "tied means, so the chances are rough."
        )
    if next_round and best is None:
        notes.append(
            "It was not stated which end of the scale is best, so the share that is truly top is "
            "the lower of the two. Give `best` to settle it."
        )
    signs = (1, -1) if best is None else (_sign(best),)
    agreement = partial(fit.quantiles, "irr_1")
    return Basis(agreement, facts, ranking, fit, next_round, signs, tuple(notes))


def _sign(best: str) -> int:
    return 1 if checks.choice("best", best, ("low", "high")) == "high" else -1


@dataclass(frozen=True)
class _Clearing:
    """An item's true score and a cut-off. `sd` is the noise of one score, if it is assumed."""

    true_score: float
    cutoff: float
    sign: int
    sd: float | None

    @classmethod
    def of(
        cls, source: Any, true_score: Any, cutoff: Any, best: str | None, sd: float | None
    ) -> "_Clearing | None":
        if true_score is None and cutoff is None:
            return None
        scores = checks.number("true_score", true_score), checks.number("cutoff", cutoff)
        fitted = isinstance(source, Fit)
        best = best or (source.ratings.best if fitted else None)
        if best is None or (sd is None and not fitted):
            raise RatingsError(
                "The chance of clearing a cut-off needs `best` and, without a fit, `sd_residual`: "
                "the SD of one rater's noise on the scale."
            )
        return cls(*scores, _sign(best), None if sd is None else checks.positive("sd_residual", sd))

    def chance(self, basis: Basis, k: float) -> np.ndarray:
        """Draws of the chance that the mean of k scores clears the cut-off."""
        gap = self.sign * (self.true_score - self.cutoff) * np.sqrt(k)
        if self.sd is not None:
            return scipy.special.ndtr([gap / self.sd])
        if basis.next_round:
            return basis.next_round.probability_clear(k, self.true_score, self.cutoff, self.sign)
        assert basis.fit is not None
        draws = basis.fit.quantities()
        return scipy.special.ndtr(gap / np.hypot(draws["sd_residual"], draws.get("sd_rater", 0)))


@dataclass(frozen=True, repr=False, eq=False)
class ReviewPlan(Result):
    """A row for each number of raters. `estimate`, `lower` and `upper` are the IRR of their mean.

    `raters_needed` is None if no number of raters would do. `raters_needed_to_rank` is the same
    for a ranking, in which the severity of shared raters cancels.
    """

    table: pd.DataFrame
    raters_needed: int | None
    raters_needed_to_rank: int | None
    target: float
    probability: float
    share_funded: float
    level: float
    basis: Basis
    _facts: dict[str, str]

    @property
    def alert(self) -> str:
        return self.basis.fit.alert if self.basis.fit else ""

    def needs(self, each: str = "") -> str:
        """The raters that the target takes, in words."""
        text = _raters(self.raters_needed) + each
        if self.raters_needed_to_rank == self.raters_needed:
            return text
        return (
            f"{text} if means are held against a fixed standard, or "
            f"{_raters(self.raters_needed_to_rank)} to rank items with raters shared as now"
        )

    def printout(self) -> Printout:
        table = self.table
        uncertain = bool((table["lower"] < table["upper"]).any())

        def words(*columns: str) -> list[str]:
            said = "{:.0%}" if columns[0] in ("share_truly_top", "probability_clear") else "{:.2f}"
            form = f"{said} ({said} to {said})" if uncertain else said
            return [form.format(*row) for row in table[list(columns)].to_numpy()]

        shown = table[["n_raters"]].assign(irr_k=words("estimate", "lower", "upper"))
        if uncertain:
            shown["probability_target"] = table["probability_target"]
        for name in ("ranking_k", "share_truly_top", "probability_clear"):
            if name in table:
                shown[name] = words(name, f"{name}_lower", f"{name}_upper")
        goal = f"a reliability of {self.target:g}"
        if uncertain:
            goal += f" with probability {self.probability:g}"
        return Printout(
            "Planning the next round",
            self._facts,
            {
                f"Median, with {percent(self.level)} interval"
                if uncertain
                else "At the assumed IRR": shown
            },
            f"Reaching {goal} takes {self.needs(' an item')}."
            if self.raters_needed
            else f"No number of raters reaches {goal}.",
            list(self.basis.notes),
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        needed = {
            "target": self.target,
            "probability": self.probability,
            "raters_needed": self.raters_needed,
        }
        if self.basis.ranking:
            needed["raters_needed_to_rank"] = self.raters_needed_to_rank
        return {"plan": self.table, "raters_needed": pd.DataFrame([needed])}


def _raters(needed: int | None) -> str:
    if needed is None or needed > MOST_STATED_RATERS:
        return f"more than {MOST_STATED_RATERS} raters"
    return counted(needed, "rater")
