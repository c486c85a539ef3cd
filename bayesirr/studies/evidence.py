"""`evidence_for_zero`: the Bayes factor for IRR = 0."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Printout, Result, amount
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.priors import BetaIRR, Prior
from bayesirr.models.registry import NORMAL_MODELS, normal_model
from bayesirr.studies.zero_likelihood import IrrLikelihood

UNIFORM = BetaIRR(1, 1)
PRIORS = {
    "uniform": UNIFORM,
    "low IRR expected": BetaIRR(1, 9),
    "about a third expected": BetaIRR(2, 4),
    "high IRR expected": BetaIRR(4, 2),
}
# Lee and Wagenmakers (2013), after Jeffreys.
STRENGTHS = {3: "moderate", 10: "strong", 30: "very strong", 100: "extreme"}
# Above this share of raters in common, their severity can hide differences between items.
SHARED_RATERS = 0.05
METHODS = {
    "one_way": "one-way normal model, by quadrature",
    "crossed": "crossed normal model, by quadrature",
    "ordinal": "ordinal one-way model, by quadrature and importance sampling",
}


def evidence_for_zero(
    ratings: Ratings | Fit | CriteriaFit,
    *,
    priors: Mapping[str, Any] | Iterable[Prior] | Prior | None = None,
    model: str | None = None,
    family: str | None = None,
) -> "EvidenceForZero":
    """The Bayes factor for IRR = 0: L(0) / ∫ L(ρ) π(ρ) dρ. Above 1, it favours zero.

    The mean has a flat prior, and the total SD has 1/SD. It needs no compiler. The answer depends
    on π however many ratings there are, so it is given under several.

    Parameters
    ----------
    ratings
        Ratings, or a fit whose ratings and kind of model are used.
    priors
        What IRR might be if it is not zero, by name. The first gives `bayes_factor`, and by
        default that is uniform. A prior on the SDs counts for what it implies about IRR.
    model
        "one_way", or "crossed" to allow for harsh and lenient raters.
    family
        The default is "ordinal" where it is for `fit_irr`. The crossed model is normal.

    Returns
    -------
    EvidenceForZero
        With the `bayes_factor`, a `table` by prior, and a `reading`.

    Examples
    --------
    >>> bi.evidence_for_zero(ratings).bayes_factor

    References
    ----------
    Kass and Raftery (1995), Journal of the American Statistical Association 90, 773–795.
    """
    ratings = ratings.total if isinstance(ratings, CriteriaFit) else ratings
    if isinstance(ratings, Fit):
        own = ratings.model
        model = model or own.effects
        family = family or {"crossed": "normal"}.get(model, own.family)
        if own.adjusted_for:
            raise RatingsError("The Bayes factor takes no covariates. Give the fit's ratings.")
        if ratings.model.extrapolates and not ratings.ratings.selection_note:
            raise RatingsError(
                "These items were selected, so a Bayes factor among them says nothing of the "
                "review. Go by the interval of this fit, which is for the full range."
            )
        ratings = ratings.ratings
    ratings = require_ratings(ratings).pre_scores()
    effects = checks.choice("model", model or "one_way", list(NORMAL_MODELS))
    coarse = effects == "one_way" and why_coarse(ratings)
    kind = kind_for(effects, family or ("ordinal" if coarse else "normal"))
    likelihood = likelihood_of(ratings, kind)
    named = PRIORS if priors is None else named_choices(priors)
    found = {}
    for name, prior in named.items():
        if not isinstance(prior, BetaIRR):
            normal = normal_model(ratings, effects)
            prior = normal.implied_irr(normal.prior(prior))
        found[name] = likelihood.log_bayes_factor(prior)
    return EvidenceForZero(ratings, kind, named, found)


def kind_for(effects: str, family: str) -> str:
    """The key of `METHODS` for a model's effects and family."""
    if checks.choice("family", family, ("normal", "ordinal")) == "normal":
        return effects
    if effects == "crossed":
        raise RatingsError('With rater effects, the Bayes factor takes family="normal".')
    return "ordinal"


def likelihood_of(ratings: Ratings, kind: str) -> IrrLikelihood:
    """The likelihood of IRR under one of `METHODS`."""
    if kind == "one_way":
        return IrrLikelihood.one_way(OneWayData.of(ratings.items))
    return IrrLikelihood.crossed(ratings) if kind == "crossed" else IrrLikelihood.ordinal(ratings)


def named_choices(priors: Any) -> dict[str, Any]:
    """Priors by name, from a mapping or a list of them."""
    if not isinstance(priors, Mapping):
        priors = {str(prior): prior for prior in checks.several("priors", priors)}
    if not priors:
        raise RatingsError("`priors` needs at least one prior.")
    return {str(name): prior for name, prior in priors.items()}


def verdict(log_factor: float) -> str:
    """A Bayes factor for zero, in words."""
    reached = [word for least, word in STRENGTHS.items() if abs(log_factor) >= np.log(least)]
    side = "for" if log_factor > 0 else "against"
    return f"{reached[-1]} evidence {side} zero" if reached else "little evidence either way"


def in_figures(factor: float) -> str:
    """A Bayes factor for printing."""
    if np.isnan(factor):
        return ""
    if factor < 1e-6:
        return "under 1/1,000,000"
    return amount(float(f"{factor:.3g}")) if factor >= 0.01 else f"1/{as_odds(np.log(factor))}"


def as_odds(log_factor: float) -> str:
    """How many times better the favoured side predicts the scores."""
    if abs(log_factor) > np.log(1e6):
        return "over a million"
    times = np.exp(abs(log_factor))
    return f"{times:.1f}" if times < 10 else f"{float(f'{times:.2g}'):,.0f}"


@dataclass(frozen=True, repr=False, eq=False)
class EvidenceForZero(Result):
    """Bayes factors for IRR = 0. `kind` is one of `METHODS`."""

    ratings: Ratings
    kind: str
    priors: dict[str, Any]
    log_factors: dict[str, float]

    @property
    def log_bayes_factor(self) -> float:
        """Under the first prior. It stays finite where the factor itself is too small to hold."""
        return next(iter(self.log_factors.values()))

    @property
    def bayes_factor(self) -> float:
        """Under the first prior. Above 1 favours IRR = 0."""
        return float(np.exp(self.log_bayes_factor))

    @cached_property
    def likelihood(self) -> IrrLikelihood:
        """The likelihood of IRR."""
        return likelihood_of(self.ratings, self.kind)

    @cached_property
    def with_raters(self) -> float | None:
        """The crossed model's log factor under a uniform prior, if severity could matter here."""
        ratings = self.ratings
        if self.kind == "crossed" or self.log_bayes_factor < -np.log(3):
            return None
        if ratings.design.overlap < SHARED_RATERS or not ratings.items.within.any():
            return None
        return likelihood_of(ratings, "crossed").log_bayes_factor(UNIFORM)

    def is_no_guide(self, log_factor: float) -> bool:
        """Whether selection, or the severity of raters, may be why a factor is not against zero."""
        return log_factor > -np.log(3) and bool(self.ratings.selection_note or self._masked)

    def _verdict(self, log_factor: float) -> str:
        if not self.is_no_guide(log_factor):
            return verdict(log_factor)
        if self.ratings.selection_note:
            return "no guide to the review, as the items are selected"
        return "no guide, as raters differ in severity"

    @property
    def _masked(self) -> bool:
        """Whether allowing for raters turns the evidence away from zero."""
        found = self.with_raters
        if found is None:
            return False
        plain = self.likelihood.log_bayes_factor(UNIFORM)
        return plain - found > np.log(3) and verdict(found) != verdict(plain)

    @property
    def table(self) -> pd.DataFrame:
        """The Bayes factor under each prior."""
        rows = [
            (name, np.exp(x), x, self._verdict(x), str(self.priors[name] or "the default"))
            for name, x in self.log_factors.items()
        ]
        columns = ["prior", "bayes_factor", "log_bayes_factor", "reading", "definition"]
        return pd.DataFrame(rows, columns=columns).set_index("prior")

    @property
    def reading(self) -> str:
        """What the factor does and does not show."""
        found = self.log_bayes_factor
        if self.ratings.selection_note and found > -np.log(3):
            return (
                f"The Bayes factor among these items is {self.bayes_factor:.3g}, and it is no "
                "guide to the review. Items selected on their scores look alike however well the "
                "raters told them from the rest, so selection alone can produce it."
            )
        if self._masked:
            assert self.with_raters is not None
            return (
                f"Once raters' severity is allowed for, there is {verdict(self.with_raters)}, with "
                f"a Bayes factor of {in_figures(np.exp(self.with_raters))}. The one-way factor of "
                f"{in_figures(self.bayes_factor)} is no guide: it takes severity for noise."
            )
        sides = ["if IRR is zero", "if items really differ"][:: 1 if found > 0 else -1]
        text = (
            f"There is {verdict(found)}: the scores are {as_odds(found)} times as likely "
            f"{sides[0]} as {sides[1]}."
        )
        leanings = {np.sign(x) * (abs(x) >= np.log(3)) for x in self.log_factors.values()}
        if len(leanings) > 1:
            text += " That depends on the prior, so say beforehand what IRR was expected."
        elif len(self.log_factors) > 1:
            text += " The other priors agree."
        if found >= np.log(3):
            text += (
                " It cannot rule out a small IRR, and it holds only if these are all the items, "
                "and not some that were picked for their scores."
            )
        return text

    def printout(self) -> Printout:
        facts = {"Data": self.ratings.headline(), "Method": METHODS[self.kind]}
        caption = "Bayes factors for IRR = 0, by what else IRR might be; above 1 favours zero"
        table = self.table.drop(columns="log_bayes_factor")
        table["bayes_factor"] = list(map(in_figures, table["bayes_factor"]))
        notes = [self.ratings.selection_note] if self.ratings.selection_note else []
        return Printout("Is reliability zero?", facts, {caption: table}, self.reading, notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"evidence_for_zero": self.table}
