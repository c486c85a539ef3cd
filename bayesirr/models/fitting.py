"""`fit_irr`: the posterior of inter-rater reliability."""

from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models import normal as engines
from bayesirr.models.coefficients import MODELS
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.fit import IrrFit
from bayesirr.models.groups import GroupedFit, split_by
from bayesirr.models.joint_prior import JointPrior, Location, PriorChoice
from bayesirr.models.one_way.exact import ExactPosterior
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.selected import SELECTED_EFFORT, Selected, sample_selected
from bayesirr.stan.jobs import run_jobs

ENGINES = ("stan", "exact")


@overload
def fit_irr(
    ratings: Ratings,
    *,
    model: str = ...,
    engine: str = ...,
    prior: PriorChoice = ...,
    by: None = ...,
    selected: Selected | None = ...,
    n_draws: int | None = ...,
    seed: int | None = ...,
) -> IrrFit: ...


@overload
def fit_irr(
    ratings: Ratings,
    *,
    model: str = ...,
    engine: str = ...,
    prior: PriorChoice = ...,
    by: str,
    n_draws: int | None = ...,
    seed: int | None = ...,
) -> GroupedFit: ...


def fit_irr(
    ratings: Ratings,
    *,
    model: str = "one_way",
    engine: str = "stan",
    prior: PriorChoice = None,
    by: str | None = None,
    selected: Selected | None = None,
    n_draws: int | None = None,
    seed: int | None = None,
) -> IrrFit | GroupedFit:
    """The posterior of IRR = sd_item² / total variance (Erosheva, Martinková and Lee 2021).

    A Stan fit that fails its checks is run again, harder. If it still fails, it warns, and says
    so wherever it is shown.

    Parameters
    ----------
    model
        "one_way", or "crossed" to give raters effects of their own.
    engine
        "stan", or "exact" for the same one-way posterior by quadrature, with no compiler.
    prior
        One prior for every SD, a `BetaIRR`, or a mapping from names such as "sd_item" to priors.
        The default is half-t(3, 0, max(2.5, 1.4826 MAD)).
    by
        A column that puts items in groups, each of which is fitted separately.
    selected
        Says that only a top or bottom share was kept, and asks for the full-range answer.
    n_draws
        Draws over all four chains, before any retry.
    """
    ratings = require_ratings(ratings).pre_scores()
    request = Request.of(ratings, model, engine, prior, selected, n_draws, checks.seed(seed))
    if by is not None and selected is not None:
        raise RatingsError(
            "`by` and `selected` do not combine, because each group has its own selected share. "
            "Read each group's ratings separately, and give its share."
        )
    result = request.fit() if by is None else _fit_groups(request, by)
    result._warn()
    return result


@dataclass(frozen=True)
class Request:
    """A checked request for one fit, which can be sent to a worker."""

    ratings: Ratings
    model: str
    engine: str
    prior: JointPrior
    selected: Selected | None
    n_draws: int | None
    seed: int
    parallel: bool = True

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        model: str,
        engine: str,
        prior: PriorChoice,
        selected: Selected | None,
        n_draws: int | None,
        seed: int,
    ) -> "Request":
        """Check the options of `fit_irr`."""
        checks.choice("model", model, list(MODELS))
        checks.choice("engine", engine, ENGINES)
        if selected is not None and not isinstance(selected, Selected):
            raise RatingsError('`selected` must be like Selected("top", share=0.18).')
        if selected and selected.share == 1:
            selected = None
        if model == "crossed" and selected:
            raise RatingsError('`selected` is for the one-way model. Use model="one_way".')
        if model == "crossed":
            ratings.raters("The crossed model")
        if engine == "exact" and (selected or model == "crossed"):
            raise RatingsError(
                'The exact engine fits the plain one-way model only. Use engine="stan".'
            )
        engines.ONE_WAY_EFFORT.with_draws(n_draws)
        joint = JointPrior.of(prior, MODELS[model], Location.of(ratings.score))
        return cls(ratings, model, engine, joint, selected, n_draws, seed)

    def fit(self) -> IrrFit:
        """Do the fit."""
        data = OneWayData.of(self.ratings.items)
        data.require_disagreement()
        usual = engines.CROSSED_EFFORT if self.model == "crossed" else engines.ONE_WAY_EFFORT
        effort = (SELECTED_EFFORT if self.selected else usual).with_draws(self.n_draws)
        effort = replace(effort, parallel=self.parallel)
        fit = IrrFit(
            self.ratings,
            self.model,
            self.engine,
            self.prior,
            self.seed,
            effort.n_draws,
            self.selected,
        )
        if self.engine == "exact":
            return replace(fit, _exact=ExactPosterior(data, self.prior))
        if self.selected:
            run = sample_selected(self.ratings, data, self.selected, self.prior, effort, self.seed)
        elif self.model == "crossed":
            run = engines.sample_crossed(CrossedData(self.ratings), self.prior, effort, self.seed)
        else:
            run = engines.sample_one_way(data, self.prior, effort, self.seed)
        return replace(fit, _run=run)

    def fit_or_reason(self) -> IrrFit | str:
        """The fit, or why these ratings allow none."""
        try:
            return self.fit()
        except RatingsError as error:
            return str(error)


def _fit_groups(request: Request, by: str) -> GroupedFit:
    parts, skipped = split_by(request.ratings, by)
    jobs = [
        replace(request, ratings=part, seed=checks.child_seed(request.seed, at), parallel=False)
        for at, part in enumerate(parts.values())
    ]
    outcomes = dict(
        zip(
            parts, run_jobs(Request.fit_or_reason, jobs, label="Groups", progress=True), strict=True
        )
    )
    fits = {name: fit for name, fit in outcomes.items() if isinstance(fit, IrrFit)}
    skipped |= {name: reason for name, reason in outcomes.items() if isinstance(reason, str)}
    if not fits:
        name, reason = next(iter(skipped.items()))
        raise RatingsError(f"No group of '{by}' can be fitted. For '{name}': {reason}")
    sizes = np.concatenate([fit.ratings.item.counts for fit in fits.values()])
    return GroupedFit(by, fits, skipped, float(1 / np.mean(1 / sizes)), request.seed)
