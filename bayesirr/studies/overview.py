"""`overview`: the standard set of analyses of one round, as the report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import NoStanError, RatingsError
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.comparison import compare_irr
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import choose_model, fit_criteria, fit_irr, fit_panel
from bayesirr.models.joint_prior import PriorChoice
from bayesirr.models.one_way.likelihood import EXACT_AGREEMENT, OneWayData
from bayesirr.studies.agreement import agreement
from bayesirr.studies.evidence import evidence_for_zero
from bayesirr.studies.planning import full_range_fit, plan_review
from bayesirr.studies.restriction import range_restriction
from bayesirr.studies.sensitivity import prior_sensitivity
from bayesirr.studies.weighting import weight_sensitivity

TOP_SHARE = 0.2
NEEDS_STAN = "It needs Stan, and the exact engine was chosen."
NO_STAN = "It needs Stan, which could not be had."


@dataclass(frozen=True, repr=False, eq=False)
class Omitted(Result):
    """The analyses that the ratings did not allow, each with its reason."""

    reasons: dict[str, str]

    def printout(self) -> Printout:
        return Printout("Analyses left out", self.reasons)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}


def overview(
    ratings: Ratings,
    *,
    family: str | None = None,
    engine: str | None = None,
    prior: PriorChoice = None,
    by: str | None = None,
    mean: Sequence[str] | str | None = None,
    noise: Sequence[str] | str | None = None,
    n_draws: int | None = None,
    progress: bool = True,
    seed: int | None = None,
    **funding: Any,
) -> list[Result]:
    """Reliability and its checks, range restriction, sensitivity, planning and the panel model.

    For a slice from `restrict`, sensitivity and planning use a `selected` fit of the full range.

    Parameters
    ----------
    family
        Of the reliability model, as in `fit_irr`.
    engine
        "exact" needs no Stan, and the crossed model then replaces the panel model. By default a
        normal one-way fit is exact, so that every section gives the same figure for it, and the
        rest use Stan. Where that cannot be had, they are replaced or left out in the same way.
    prior
        For the reliability model. The panel model keeps its defaults.
    by
        A column by which to compare groups of items as well.
    mean, noise
        Covariates, for a further fit with their effects.
    **funding
        The options of `Fit.decide`. Without them, nothing is funded. The decision comes from the
        model of harsh and lenient raters or, if none can be fitted, from the reliability model.

    Returns
    -------
    list of results

    Examples
    --------
    >>> bi.overview(ratings, engine="exact", n_awards=5)
    """
    pre = require_ratings(ratings).pre_scores()
    seed = checks.seed(seed)
    if funding:
        FundingRule(**funding).check(ratings)
    results: list[Result] = [ratings]
    omitted = {}
    agree = OneWayData.of(pre.items).exact_agreement
    options: dict[str, Any] = {"family": family, "prior": prior, "n_draws": n_draws, "seed": seed}
    try:
        engines = choose_model(pre, "one_way", family, engine=engine, prior=prior).engines
        usual = engine or ("exact" if "exact" in engines else None)
        fit = fit_irr(pre, engine=usual, **options)
    except RatingsError as error:
        if funding or error.status != EXACT_AGREEMENT:
            raise
        return [ratings, estimate_irr(pre, seed=seed), Omitted({"Bayesian analyses": str(error)})]

    main = fit
    if fit.model.local:
        try:
            main = full_range_fit(fit if engine else _with_stan(fit), family=family, prior=prior)
            results.append(compare_irr(main))
        except (RatingsError, NoStanError) as error:
            omitted["The full range, and planning"] = _reason(error)
    results.append(compare_irr(fit))
    results += [evidence_for_zero(fit), main.predictive_check(), agreement(pre, seed=seed)]
    if by is not None:
        results.append(fit_irr(pre, by=by, engine=usual, **options))
    if mean or noise:
        options["family"] = "normal"
        try:
            adjusted = fit_irr(pre, mean=mean, noise=noise, engine=engine, **options)
            results.append(compare_irr(adjusted))
        except NoStanError:
            omitted["Covariates"] = NO_STAN
    if ratings.criteria:
        try:
            if engine == "exact":
                raise RatingsError(NEEDS_STAN)
            results.append(fit_criteria(pre, n_draws=n_draws, seed=seed))
        except (RatingsError, NoStanError) as error:
            omitted["Each criterion"] = _reason(error)
    in_slice: list[Any] = []
    if ratings.best is None:
        omitted["Restricted ranges"] = "It was not stated which end of the scale is best."
    elif ratings.slice:
        omitted["Restricted ranges"] = "These items are already a restricted range."
    elif agree:
        omitted["Restricted ranges"] = "The raters agree exactly, and so they do in every range."
    else:
        # The sweep is by quadrature, where a prior for a model without it would be misread.
        shared = prior if "exact" in fit.model.engines else None
        results.append(
            range_restriction(pre, engine="exact", prior=shared, progress=progress, seed=seed)
        )
        in_slice = [prior_sensitivity(pre, shares=TOP_SHARE, progress=False, seed=seed)]
    source = pre if prior is None and main is fit else main
    results.append(
        prior_sensitivity(
            source, family=main.model.family, n_draws=n_draws, progress=progress, seed=seed
        )
    )
    for found in in_slice:
        if len(found.shifts):
            results.append(found)
        else:
            omitted["The prior in the top 20%"] = f"There, {found.table['status'].iloc[-1]}."

    try:
        ranking = _with_rater_effects(ratings, engine, progress, n_draws=n_draws, seed=seed)
        last: list[Result] = [ranking]
        if not ranking.model.for_ranking:
            omitted["The panel model"] = (
                f"{NEEDS_STAN if engine else NO_STAN} The crossed model takes its place, for any "
                "decision too. It allows for harsh and lenient raters, but not for discussion or "
                "for each panel's use of the scale."
            )
    except RatingsError as error:
        ranking = fit
        last = []
        omitted["Harsh and lenient raters"] = str(error)
    share_funded = TOP_SHARE
    if funding:
        decision = ranking.decide(**funding)
        share_funded = decision.scored["funded"].mean()
        last.append(decision)
        if ratings.criteria:
            last.append(weight_sensitivity(ratings, seed=seed, **funding))
    if not main.model.looks_local:
        results.append(
            plan_review(main, share_funded=share_funded if 0 < share_funded < 1 else TOP_SHARE)
        )
    elif not main.model.local:
        omitted["Planning"] = pre.selection_note
    return [*results, *last, Omitted(omitted)] if omitted else [*results, *last]


def _reason(error: Exception) -> str:
    """A committee has no use for advice on installing."""
    return NO_STAN if isinstance(error, NoStanError) else str(error)


def _with_rater_effects(
    ratings: Ratings, engine: str | None, progress: bool, **options: Any
) -> Fit:
    """The panel model or, without Stan, the crossed model."""
    if engine != "exact":
        try:
            return fit_panel(ratings, progress=progress, **options)
        except NoStanError:
            options["family"] = "normal"
    return fit_irr(ratings, model="crossed", engine=engine, **options)


def _with_stan(fit: Fit) -> Fit:
    """The same fit, as a starting point for models that need Stan."""
    return replace(fit, settings=replace(fit.settings, engine="stan"))
