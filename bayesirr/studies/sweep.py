"""Fitting many subsets: the machinery behind range restriction and its prior sensitivity."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, NOT_CONVERGED, Result
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings
from bayesirr.models.base import Model, Settings
from bayesirr.models.estimate import IrrEstimate
from bayesirr.models.fit import Fit, Request
from bayesirr.models.one_way.likelihood import EXACT_AGREEMENT
from bayesirr.models.registry import normal_model
from bayesirr.stan.jobs import run_jobs
from bayesirr.studies.subsets import DIRECTIONS, from_end, leading_subsets, n_kept

OK = "ok"
REML = "REML"
MOST_SHARES = 10_000
_NOTHING = (np.nan, np.nan, np.nan)


def status(fit: Fit) -> str:
    """A fit's entry in a table of many."""
    return NOT_CONVERGED if fit.alert else OK


@dataclass(frozen=True)
class SweepOptions:
    """What to fit to each subset. `n_raters=None` stands for each subset's own k."""

    model: Model
    priors: Mapping[str, Any]
    settings: Settings
    n_raters: float | None
    n_boot: int
    level: float
    chosen_bootstrap: str | None = None

    @property
    def bootstrap(self) -> str:
        """The kind that suits the whole round. All subsets use it, so that their limits compare."""
        model = normal_model(self.model.ratings, self.model.effects)
        return self.chosen_bootstrap or model.default_bootstrap("reml")


def _rows(job: tuple[Ratings, int], options: SweepOptions, bootstrap: str) -> list[tuple[Any, ...]]:
    """(method, prior, estimate, lower, upper, status) for REML and then for each prior."""
    # The subset's statistics are cached on a copy, so that they do not outlast its fits.
    ratings = replace(job[0])
    settings = replace(options.settings, seed=job[1], parallel=False, brief=True)
    try:
        normal = normal_model(ratings, options.model.effects)
        estimate = IrrEstimate.of(normal, "reml", options.n_boot, settings.seed, bootstrap)
    except RatingsError as error:
        fits = [("reml", REML), *(("bayes", name) for name in options.priors)]
        return [(*fit, *_NOTHING, error.status) for fit in fits]
    state = EXACT_AGREEMENT if normal.statistics.exact_agreement else OK
    rows = [("reml", REML, *estimate.limits("irr_k", options.level, options.n_raters), state)]
    for name, prior in options.priors.items():
        try:
            fit = Request(options.model.on(ratings), prior, settings).fit()
        except RatingsError as error:
            rows.append(("bayes", name, *_NOTHING, error.status))
        else:
            limits = fit.quantiles("irr_k", checks.probabilities(options.level), options.n_raters)
            rows.append(("bayes", name, *limits, status(fit)))
    return rows


def sweep(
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
    # A fault in the options is an error, and not a status in every row.
    checks.probabilities(options.level)
    for prior in options.priors.values():
        Request(options.model, prior, options.settings)
    if not options.model.columns().empty:
        raise RatingsError("A fit with covariates cannot be restricted. Give the ratings.")
    if options.model.extrapolates:
        raise RatingsError("A fit with `selected` cannot be restricted further. Give the ratings.")
    ratings = options.model.ratings
    order = best_first(ratings, rank=rank)
    total = ratings.n_items

    def key(direction: str, n: int) -> tuple[int, int]:
        return (DIRECTIONS.index(direction) if n < total else 0), n

    sizes = [n_kept(share, total) for share in shares]
    jobs: dict[tuple[int, int], tuple[Ratings, int]] = {}
    ends = sorted(set(sizes))
    for direction in directions:
        subsets = leading_subsets(ratings, from_end(order, direction), ends)
        for n, subset in zip(ends, subsets, strict=True):
            seed = checks.child_seed(options.settings.seed, *key(direction, n))
            # The whole round gets the interval that `estimate_irr` gives it with this seed.
            whole = replace(ratings, columns=pd.DataFrame()), options.settings.seed
            jobs.setdefault(key(direction, n), (subset, seed) if n < total else whole)
    # Workers get the model without the table's other columns, which may be personal.
    bare = options.model.on(replace(ratings, columns=pd.DataFrame()))
    # The slowest fits start first. Quadrature takes a millisecond, so more threads only contend.
    queue = sorted(jobs, key=lambda at: -at[1])
    outcomes = run_jobs(
        partial(_rows, options=replace(options, model=bare), bootstrap=options.bootstrap),
        [jobs[at] for at in queue],
        label="Subsets",
        progress=progress,
        executor=executor,
        most_workers=1 if options.settings.engine == "exact" else None,
    )
    found = dict(zip(queue, outcomes, strict=True))
    rows = [
        (direction, share, n, *row)
        for direction in directions
        for share, n in zip(shares, sizes, strict=True)
        for row in found[key(direction, n)]
    ]
    columns = ["keep", "share", "n_items", "method", "prior", *INTERVAL, "status"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(at_boundary=(table["method"] == "reml") & table["estimate"].isin([0, 1]))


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
