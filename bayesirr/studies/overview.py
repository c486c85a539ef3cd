"""`overview`: the standard set of analyses of one round, as the report shows them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.decisions.funding import FundingRule
from bayesirr.models.comparison import compare_irr
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fitting import fit_irr, fit_panel
from bayesirr.models.joint_prior import PriorChoice
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.studies.planning import plan_review
from bayesirr.studies.restriction import range_restriction
from bayesirr.studies.sensitivity import prior_sensitivity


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
    engine: str = "stan",
    prior: PriorChoice = None,
    by: str | None = None,
    n_draws: int | None = None,
    progress: bool = True,
    seed: int | None = None,
    **funding: Any,
) -> list[Result]:
    """Reliability, range restriction, prior sensitivity, planning and the panel model.

    Parameters
    ----------
    engine
        "exact" needs no Stan, and leaves out the panel model.
    prior
        For the reliability model. The panel model keeps its defaults.
    by
        A column by which to compare groups of items as well.
    **funding
        The options of `Fit.decide`. Without them, nothing is funded. The decision comes from the
        panel model or, where that cannot be fitted, from the reliability model.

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
    try:
        OneWayData.of(pre.items).require_disagreement()
    except RatingsError as error:
        if funding:
            raise
        return [ratings, estimate_irr(pre, seed=seed), Omitted({"Bayesian analyses": str(error)})]

    fit = fit_irr(pre, engine=engine, prior=prior, n_draws=n_draws, seed=seed)
    results.append(compare_irr(fit))
    if by is not None:
        results.append(fit_irr(pre, engine=engine, prior=prior, by=by, n_draws=n_draws, seed=seed))
    if ratings.best is None:
        omitted["Restricted ranges"] = "It was not stated which end of the scale is best."
    else:
        results.append(
            range_restriction(pre, engine="exact", prior=prior, progress=progress, seed=seed)
        )
    results.append(prior_sensitivity(pre if prior is None else fit, progress=progress, seed=seed))
    results.append(plan_review(fit, share_funded=_share_funded(funding)))

    try:
        if engine == "exact":
            raise RatingsError("It needs Stan, and the exact engine was chosen.")
        fit = fit_panel(ratings, n_draws=n_draws, progress=progress, seed=seed)
        results.append(fit)
    except RatingsError as error:
        omitted["Harsh and lenient raters"] = str(error)
    if funding:
        results.append(fit.decide(**funding))
    return [*results, Omitted(omitted)] if omitted else results


def _share_funded(funding: dict[str, Any]) -> float:
    share = funding.get("share")
    return share if isinstance(share, float) and 0 < share < 1 else 0.2
