"""Fitting many subsets: the machinery behind range restriction and its prior sensitivity."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, brief
from bayesirr.common.result import NOT_CONVERGED, Result
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings
from bayesirr.models.coefficients import MODELS, irr
from bayesirr.models.estimate import bootstrap_intervals
from bayesirr.models.joint_prior import JointPrior, Location
from bayesirr.models.normal import ONE_WAY_EFFORT, sample_one_way
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.exact import ExactPosterior
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.panel.fit import quiet_fit
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.stan.jobs import run_jobs
from bayesirr.studies.subsets import DIRECTIONS, first_items, from_end, n_kept, subset_statistics

OK, REML = "ok", "REML"
MOST_SHARES = 10_000
SWEEP_EFFORT = replace(ONE_WAY_EFFORT, n_draws=1600, n_warmup=100, parallel=False)
_NOTHING = (np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class SweepOptions:
    """What to fit to each subset. `n_raters=None` stands for each subset's own k."""

    priors: Mapping[str, Any]
    model: str
    engine: str
    n_raters: float | None
    n_boot: int
    n_draws: int | None
    level: float
    seed: int


@dataclass(frozen=True)
class _Subset:
    options: SweepOptions
    data: OneWayData | RatingsError
    location: Location
    ratings: Ratings | None
    seed: int

    def rows(self) -> list[tuple[Any, ...]]:
        """(method, prior, estimate, lower, upper, status) for REML and then for each prior."""
        data, options = self.data, self.options
        if isinstance(data, RatingsError):
            fits = [("reml", REML), *(("bayes", name) for name in options.priors)]
            return [(*fit, *_NOTHING, brief(data)) for fit in fits]
        k = options.n_raters or data.k
        parts = reml.estimate(data, "reml", options.n_boot, self.seed)
        limits = bootstrap_intervals(irr(parts["item"], parts["residual"], k), options.level)
        rows = [
            (
                "reml",
                REML,
                *limits,
                "the raters agree exactly on every item" if data.exact_agreement else OK,
            )
        ]
        for name, prior in options.priors.items():
            try:
                data.require_disagreement()
                limits, converged = self._posterior(data, prior, k)
                rows.append(("bayes", name, *limits, OK if converged else NOT_CONVERGED))
            except RatingsError as error:
                rows.append(("bayes", name, *_NOTHING, brief(error)))
        return rows

    def _posterior(self, data: OneWayData, prior: Any, k: float) -> tuple[np.ndarray, bool]:
        options, at = self.options, checks.probabilities(self.options.level)
        if self.ratings is not None:
            fit = quiet_fit(
                Layout(self.ratings),
                PanelPrior.of(prior),
                options.n_draws,
                self.seed,
                parallel=False,
            )
            return np.quantile(fit.draws(n_raters=k)["irr_k"], at), fit.diagnostics.converged
        joint = JointPrior.of(prior, MODELS["one_way"], self.location)
        if options.engine == "exact":
            return irr(ExactPosterior(data, joint).relative_variance(at), 1.0, k), True
        run = sample_one_way(data, joint, SWEEP_EFFORT.with_draws(options.n_draws), self.seed)
        draws = irr(run.draws["sd_item"] ** 2, run.draws["sd_residual"] ** 2, k)
        return np.quantile(draws, at), run.diagnostics.converged


def sweep(
    ratings: Ratings,
    options: SweepOptions,
    *,
    shares: Any,
    keep: Any,
    rank: str | None,
    executor: Executor | None,
    progress: bool,
) -> pd.DataFrame:
    """One row for each direction, share and fit. Subsets of the same size are fitted once."""
    shares = sorted({checks.share("shares", x, one=True) for x in checks.several("shares", shares)})
    checks.whole("the number of shares", len(shares), most=MOST_SHARES)
    chosen = {checks.choice("keep", x, (*DIRECTIONS, "both")) for x in checks.several("keep", keep)}
    directions = [x for x in DIRECTIONS if chosen & {x, "both"}]
    _check(ratings, options)
    order, total = best_first(ratings, rank=rank), ratings.n_items
    bare = replace(ratings, columns=pd.DataFrame())

    def key(direction: str, n: int) -> tuple[int, int]:
        return (DIRECTIONS.index(direction) if n < total else 0), n

    sizes = [n_kept(share, total) for share in shares]
    jobs: dict[tuple[int, int], _Subset] = {}
    ends = sorted(set(sizes))
    for direction in directions:
        listed = from_end(order, direction)
        for n, (data, location) in zip(ends, subset_statistics(ratings, listed, ends), strict=True):
            subset = first_items(bare, listed, n) if options.model == "ordinal" else None
            seed = checks.child_seed(options.seed, *key(direction, n))
            jobs.setdefault(key(direction, n), _Subset(options, data, location, subset, seed))
    # The slowest fits start first. Quadrature takes a millisecond, so more threads only contend.
    queue = sorted(jobs, key=lambda at: -at[1])
    outcomes = run_jobs(
        _Subset.rows,
        [jobs[at] for at in queue],
        label="Subsets",
        progress=progress,
        executor=executor,
        most_workers=1 if options.engine == "exact" else None,
    )
    found = dict(zip(queue, outcomes, strict=True))
    rows = [
        (direction, share, n, *row)
        for direction in directions
        for share, n in zip(shares, sizes, strict=True)
        for row in found[key(direction, n)]
    ]
    columns = [
        "keep",
        "share",
        "n_items",
        "method",
        "prior",
        "estimate",
        "lower",
        "upper",
        "status",
    ]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(at_boundary=(table["method"] == "reml") & table["estimate"].isin([0, 1]))


def _check(ratings: Ratings, options: SweepOptions) -> None:
    """A fault in the options or in the whole round is an error, and not a status in every row."""
    OneWayData.of(ratings.items)
    checks.probabilities(options.level)
    SWEEP_EFFORT.with_draws(options.n_draws)
    for prior in options.priors.values():
        if options.model == "ordinal":
            PanelPrior.of(prior)
        else:
            JointPrior.of(prior, MODELS["one_way"], Location(0, 1))
    if options.model == "ordinal":
        Layout(ratings).check()
        if options.engine == "exact":
            raise RatingsError('The ordinal model has no exact engine. Use engine="stan".')


class ManyFits(Result):
    """A result whose `table` has a `status` for each of its fits."""

    table: pd.DataFrame

    @property
    def alert(self) -> str:
        if not (n := int((self.table["status"] == NOT_CONVERGED).sum())):
            return ""
        return (
            f"NOT CONVERGED: {n} of the fits failed their checks even after trying harder. Do not "
            "rely on the rows with that status. Try more draws (`n_draws`)."
        )
