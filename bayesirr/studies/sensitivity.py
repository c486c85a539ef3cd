"""`prior_sensitivity`: the same analysis under several priors."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, NOT_CONVERGED
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.decisions.funding import FundingRule
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fit import IrrFit
from bayesirr.models.fitting import ENGINES, Request
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.panel.fit import quiet_fit
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.result import PanelFit
from bayesirr.models.priors import (
    BetaIRR,
    Exponential,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
    Prior,
    Uniform,
)
from bayesirr.stan.jobs import run_jobs
from bayesirr.studies.sensitivity_results import (
    PanelSensitivity,
    PriorSensitivity,
    RangeSensitivity,
)
from bayesirr.studies.sweep import OK, REML, SweepOptions, sweep

SAME_PRIOR = "as fitted, new seed"
# Merit has SD 1 in the panel model, so these need no scaling.
PANEL_PRIORS: dict[str, Any] = {
    "little rater bias": {"sd_rater": HalfNormal(0.25)},
    "much rater bias": {"sd_rater": LogNormal(0.7, 0.4)},
    "flat on IRR": BetaIRR(1, 1),
    "looser thresholds": dict.fromkeys(("sd_shift", "sd_stretch", "sd_gap"), HalfNormal(1))
    | {"thresholds": 1},
}


def default_priors(sd: float) -> dict[str, Prior]:
    """Weak priors of every family, for scores with this standard deviation (our choice)."""
    return {
        "half-normal": HalfNormal(sd),
        "half-Cauchy": HalfCauchy(sd),
        "exponential": Exponential(sd),
        "uniform": Uniform(10 * sd),
        "inverse-gamma": InverseGamma(0.5, 0.01 * sd**2),
        "flat on IRR": BetaIRR(1, 1),
    }


def prior_sensitivity(
    source: Ratings | IrrFit | PanelFit,
    *,
    priors: Mapping[str, Any] | Iterable[Prior] | None = None,
    model: str | None = None,
    engine: str | None = None,
    shares: Iterable[float] | float | None = None,
    keep: str | Iterable[str] = "top",
    rank: str | None = None,
    n_draws: int | None = None,
    level: float = 0.95,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
    **funding: Any,
) -> PriorSensitivity | RangeSensitivity | PanelSensitivity:
    """Refit under several priors, and say whether the conclusion about IRR moves.

    Parameters
    ----------
    source
        Ratings, or a fit whose model and prior are the starting point.
    priors
        Priors by name. The default is a weak prior of every family, scaled to the data.
    engine
        The default is "exact" where it applies, so that no difference is sampling error.
    shares, keep, rank
        Repeat the comparison across restricted ranges, as in `range_restriction`.
    **funding
        For a panel fit, the options of `decide`. The default funds a share of 0.2.
    """
    seed, named = checks.seed(seed), _named(priors)
    checks.probabilities(level)
    if isinstance(source, PanelFit):
        if shares is not None or model is not None or engine not in (None, "stan"):
            raise RatingsError("A panel fit takes no `shares`, `model` or `engine`.")
        result: Any = _of_panel(
            source, named or PANEL_PRIORS, funding, n_draws, level, executor, progress, seed
        )
        result._warn()
        return result
    if funding:
        raise RatingsError(
            f"`{next(iter(funding))}` is not an option here. Funding rules need a panel fit."
        )

    fitted = source if isinstance(source, IrrFit) else None
    ratings = fitted.ratings if fitted else require_ratings(source).pre_scores()
    model, selected = (
        model or (fitted.model if fitted else "one_way"),
        fitted.selected if fitted else None,
    )
    plain = model == "one_way" and not selected
    engine = checks.choice("engine", engine or ("exact" if plain else "stan"), ENGINES)
    first = (
        {"as fitted": fitted.prior.parts} if fitted else {} if named else {"default half-t": None}
    )
    named = first | (named or default_priors(OneWayData.of(ratings.items).unit))
    if shares is not None:
        if not plain:
            raise RatingsError("`shares` is for the plain one-way model.")
        options = SweepOptions(named, model, engine, 1.0, 1000, n_draws, level, seed)
        table = sweep(
            ratings,
            options,
            shares=shares,
            keep=keep,
            rank=rank,
            executor=executor,
            progress=progress,
        )
        result = RangeSensitivity(ratings, table, options)
    else:
        requests = [
            replace(
                Request.of(ratings, model, engine, prior, selected, n_draws, seed), parallel=False
            )
            for prior in named.values()
        ]
        done = run_jobs(Request.fit, requests, label="Priors", progress=progress, executor=executor)
        fits, at = dict(zip(named, done, strict=True)), checks.probabilities(level)
        rows = [(name, *fit.irr_quantiles(at), _status(fit)) for name, fit in fits.items()]
        reml = estimate_irr(ratings, model=model, seed=seed).summary(level=level).loc["irr_1"]
        table = pd.DataFrame([*rows, (REML, *reml, OK)], columns=["prior", *INTERVAL, "status"])
        result = PriorSensitivity(table, fits, level, seed)
    result._warn()
    return result


def _named(priors: Any) -> dict[str, Any]:
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        priors = {str(prior): prior for prior in checks.several("priors", priors)}
    if not priors or REML in priors:
        raise RatingsError(f"`priors` needs at least one prior, under a name other than '{REML}'.")
    return {str(name): prior for name, prior in priors.items()}


def _status(fit: IrrFit | PanelFit) -> str:
    return NOT_CONVERGED if fit.alert else OK


def _refit(job: tuple[Any, ...]) -> PanelFit:
    *arguments, method = job
    return quiet_fit(*arguments, method=method, parallel=False)


def _of_panel(
    fit: PanelFit,
    named: Mapping[str, Any],
    funding: dict[str, Any],
    n_draws: int | None,
    level: float,
    executor: Executor | None,
    progress: bool,
    seed: int,
) -> PanelSensitivity:
    if not {"n_awards", "share", "budget"} & set(funding):
        funding = funding | {"share": 0.2}
    rule, first = FundingRule(**funding), fit.fund(**funding).sort_index()
    priors = {SAME_PRIOR: fit.prior} | {name: PanelPrior.of(prior) for name, prior in named.items()}
    jobs = [
        (fit.layout, prior, n_draws, checks.child_seed(seed, at), fit.method)
        for at, prior in enumerate(priors.values())
    ]
    done = run_jobs(_refit, jobs, label="Priors", progress=progress, executor=executor)
    fits, rows = {"as fitted": fit} | dict(zip(priors, done, strict=True)), []
    for name, refit in fits.items():
        summary = refit.summary(level=level)
        changed = np.sum(refit.fund(**funding).sort_index()["decision"] != first["decision"])
        values = *summary.loc["irr_1", INTERVAL], summary.loc["sd_rater", "estimate"]
        rows.append((name, *values, int(changed), _status(refit)))
    table = pd.DataFrame(rows, columns=["prior", *INTERVAL, "sd_rater", "n_changed", "status"])
    return PanelSensitivity(table, fits, rule, level, seed)
