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
from bayesirr.models.fitting import fit_irr
from bayesirr.models.joint_prior import PriorChoice
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.panel.fit import fit_panel
from bayesirr.models.panel.layout import Layout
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
        The options of `PanelFit.decide`. Without them, nothing is funded.
    """
    pre, seed = require_ratings(ratings).pre_scores(), checks.seed(seed)
    if funding:
        if engine == "exact":
            raise RatingsError('A funding decision needs the panel model. Use engine="stan".')
        FundingRule(**funding).check(Layout(ratings))
    results: list[Result] = [ratings]
    omitted = {}
    try:
        OneWayData.of(pre.items).require_disagreement()
    except RatingsError as error:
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
        panel = fit_panel(ratings, n_draws=n_draws, progress=progress, seed=seed)
    except RatingsError as error:
        if funding:
            raise
        omitted["Harsh and lenient raters"] = str(error)
    else:
        results += [panel, panel.decide(**funding)] if funding else [panel]
    return [*results, Omitted(omitted)] if omitted else results


def _share_funded(funding: dict[str, Any]) -> float:
    share = funding.get("share")
    return share if isinstance(share, float) and 0 < share < 1 else 0.2
