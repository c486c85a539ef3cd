"""`prior_sensitivity`: the same analysis under several priors."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, INTERVAL_K
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.base import Model, Settings
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fit import Fit, Request
from bayesirr.models.fitting import choose_model
from bayesirr.models.priors import Prior
from bayesirr.stan.jobs import run_jobs
from bayesirr.studies.evidence import named_choices
from bayesirr.studies.sensitivity_results import (
    DecisionSensitivity,
    PriorSensitivity,
    RangeSensitivity,
)
from bayesirr.studies.subsets import from_end
from bayesirr.studies.sweep import OK, REML, SweepOptions, status, sweep

AS_FITTED = "as fitted"
SAME_PRIOR = "as fitted, new seed"


def prior_sensitivity(
    source: Ratings | Fit | CriteriaFit,
    *,
    priors: Mapping[str, Any] | Iterable[Prior] | None = None,
    model: str | None = None,
    family: str | None = None,
    engine: str | None = None,
    shares: Iterable[float] | float | None = None,
    keep: str | Iterable[str] | None = None,
    rank: str | None = None,
    n_draws: int | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
    **funding: Any,
) -> PriorSensitivity | RangeSensitivity | DecisionSensitivity:
    """Refit under several priors, and say whether the conclusion about `irr_1` or `irr_k` moves.

    Parameters
    ----------
    source
        Ratings, or a fit whose model and prior are the starting point.
    priors
        Priors by name. The default is a weak prior of every family, scaled to the data.
    family
        The default is the fit's. For ratings it is that of `fit_irr`, but normal with `shares`.
    engine
        The default is "exact" where it applies, so that no difference is sampling error.
    shares, keep, rank
        Repeat the comparison across restricted ranges, as in `range_restriction`. `keep` is
        "top" unless given.
    **funding
        The options of `Fit.decide`, to count the decisions that each prior changes. For a panel
        fit the default funds a share of 0.2.

    Returns
    -------
    PriorSensitivity, or RangeSensitivity with `shares`, or DecisionSensitivity with funding
        Each has a `table` and a `conclusion`.

    Examples
    --------
    >>> bi.prior_sensitivity(ratings).conclusion

    References
    ----------
    Kallioinen, Paananen, Bürkner and Vehtari (2024), Statistics and Computing 34, 57.
    """
    seed = checks.seed(seed)
    named = _named(priors)
    source = source.total if isinstance(source, CriteriaFit) else source
    checks.probabilities(level)
    if shares is None and (keep is not None or rank is not None):
        raise RatingsError(
            "`keep` and `rank` choose subsets. Give `shares` too, or leave them out."
        )
    if isinstance(source, Fit):
        chosen, first = _from_fit(source, model, family, whole=shares is None)
    else:
        if shares is not None:
            family = family or "normal"
        chosen = _for_priors(require_ratings(source), model or "one_way", family, engine, named)
        first = {} if named else {chosen.default_name: None}
    named = first | (named or chosen.other_priors())
    settings = Settings(seed, engine or chosen.engines[-1], n_draws, parallel=False)

    def fit_each(requests: dict[str, Request]) -> dict[str, Fit]:
        jobs = list(requests.values())
        done = run_jobs(Request.fit, jobs, label="Priors", progress=progress, executor=executor)
        return dict(zip(requests, done, strict=True))

    result: PriorSensitivity | RangeSensitivity | DecisionSensitivity
    if shares is not None:
        if funding:
            raise RatingsError("Give `shares` or a funding rule, not both.")
        options = SweepOptions(chosen, named, settings, 1.0, 1000, level)
        table = sweep(
            options,
            shares=shares,
            keep=keep or "top",
            rank=rank,
            executor=executor,
            progress=progress,
        )
        result = RangeSensitivity(chosen.ratings, _with_k(table, chosen.ratings, rank), options)
    elif funding or chosen.for_ranking:
        if not isinstance(source, Fit):
            raise RatingsError(f"`{next(iter(funding))}` needs a fit, and not the ratings alone.")
        if chosen is not source.model:
            raise RatingsError(
                "Decisions are compared under the fit's own model. Leave out `model` and "
                "`family`, or fit that model first."
            )
        if not {"n_awards", "share", "budget"} & set(funding):
            funding["share"] = 0.2
        FundingRule(**funding).check(chosen.ratings)
        named = {SAME_PRIOR: named.pop(AS_FITTED)} | named
        requests = {
            name: Request(chosen, prior, replace(settings, seed=checks.child_seed(seed, at)))
            for at, (name, prior) in enumerate(named.items())
        }
        fits = {AS_FITTED: source} | fit_each(requests)
        table = _decisions(fits, funding, level)
        result = DecisionSensitivity(table, fits, FundingRule(**funding), level, seed)
    else:
        fits = fit_each({name: Request(chosen, prior, settings) for name, prior in named.items()})
        at = checks.probabilities(level)
        rows = [
            (name, *fit.quantiles("irr_1", at), *fit.quantiles("irr_k", at), status(fit))
            for name, fit in fits.items()
        ]
        reml = estimate_irr(
            chosen.ratings, model=chosen.effects, mean=chosen.adjusted_for, seed=seed
        )
        rows.append((REML, *reml.limits("irr_1", level), *reml.limits("irr_k", level), OK))
        table = pd.DataFrame(rows, columns=["prior", *INTERVAL, *INTERVAL_K, "status"])
        result = PriorSensitivity(table, fits, level, seed)
    result._warn()
    return result


def _from_fit(
    fit: Fit, model: str | None, family: str | None, whole: bool
) -> tuple[Model, dict[str, Any]]:
    """The model to refit, and its first prior: the fit's own, where that means the same."""
    own = fit.model
    portable = own.portable_prior(fit.prior)
    asked = (model or own.effects, family or own.family)
    if asked == (own.effects, own.family):
        return own, {AS_FITTED: fit.prior if whole else portable}
    other = choose_model(fit.ratings, *asked)
    # A prior that was not taken apart belongs to its own model alone.
    if other.family == own.family and portable is not fit.prior:
        return other, {AS_FITTED: portable}
    return other, {other.default_name: None}


def _for_priors(
    ratings: Ratings, model: str, family: str | None, engine: str | None, priors: dict[str, Any]
) -> Model:
    """The model that `fit_irr` would choose under every prior, or else the normal one."""
    choices = [
        choose_model(ratings, model, family, engine=engine, prior=prior)
        for prior in list(priors.values()) or [None]
    ]
    if len({choice.family for choice in choices}) > 1:
        return choose_model(ratings, model, "normal")
    return choices[0]


def _with_k(table: pd.DataFrame, ratings: Ratings, rank: str | None) -> pd.DataFrame:
    """A sweep's table, with each subset's harmonic mean of the ratings per item."""
    ratings = ratings.pre_scores_or_all()
    inverse = 1 / ratings.items.size[best_first(ratings, rank=rank)]
    subsets = zip(table["keep"], table["n_items"], strict=True)
    return table.assign(k=[1 / np.mean(from_end(inverse, keep)[:n]) for keep, n in subsets])


def _named(priors: Any) -> dict[str, Any]:
    if priors is None:
        return {}
    if REML in (named := named_choices(priors)):
        raise RatingsError(f"`priors` needs a name other than '{REML}'.")
    return named


def _decisions(fits: dict[str, Fit], funding: dict[str, Any], level: float) -> pd.DataFrame:
    """Each fit's IRR and spread of raters, and how many decisions differ from the first fit's."""
    first = fits[AS_FITTED].fund(**funding)
    rows = []
    for name, fit in fits.items():
        summary = fit.summary(level=level)
        row = {"prior": name, **summary.loc["irr_1", INTERVAL]}
        if "sd_rater" in summary.index:
            row["sd_rater"] = summary.loc["sd_rater", "estimate"]
        found = fit.fund(**funding).loc[first.index]
        # A draw among tied items is luck, and no effect of the prior.
        changed = first["decision"].ne(found["decision"]) & ~(first["tied"] & found["tied"])
        row["n_changed"] = int(changed.sum())
        rows.append(row | {"status": status(fit)})
    return pd.DataFrame(rows)
