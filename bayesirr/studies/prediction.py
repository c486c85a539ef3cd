"""What a restriction curve looks like when the full-range model is true (our method)."""

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL
from bayesirr.data.ratings import Ratings
from bayesirr.models.coefficients import irr
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import Groups
from bayesirr.models.one_way.model import OneWay
from bayesirr.studies.subsets import from_end
from bayesirr.studies.sweep import SweepOptions


def running_groups(
    group: np.ndarray, n_groups: int, mean: np.ndarray, within: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The one-way counts, means, squares and within sum of the first `ends[i]` items."""
    cells = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0)) * n_groups + group[: ends[-1]]
    counts, sums, squares = (
        np.bincount(cells, mean[: ends[-1]] ** power, len(ends) * n_groups)
        .reshape(len(ends), -1)
        .cumsum(axis=0)
        for power in (0, 1, 2)
    )
    means = sums / np.maximum(counts, 1)
    return counts, means, np.maximum(squares - sums * means, 0), np.cumsum(within)[ends - 1]


def predicted_band(ratings: Ratings, subsets: pd.DataFrame, options: SweepOptions) -> pd.DataFrame:
    """Simulate whole rounds from the posterior, restrict each by mean score, and fit REML."""
    normal = OneWay(ratings)
    size = np.sort(ratings.items.size)
    if normal.statistics.exact_agreement:
        return subsets.assign(estimate=1.0, lower=1.0, upper=1.0)
    chosen = None if options.model.latent else options.priors["chosen"]
    posterior = normal.exact(normal.prior(chosen))
    rng = np.random.default_rng(options.settings.seed)
    # A huge round has a narrow band, which a few simulations outline well enough.
    n_rounds = int(np.clip(20_000_000 // len(size), 20, 400))
    sizes, group = np.unique(size, return_inverse=True)
    ends = np.unique(subsets["n_items"])
    directions = list(subsets["keep"].unique())
    curves = np.full((len(directions), len(ends), n_rounds), np.nan)
    for at, relative in enumerate(posterior.relative_variance(rng.random(n_rounds))):
        mean = rng.normal(0, np.sqrt(relative + 1 / size))
        within = 2 * rng.standard_gamma((size - 1) / 2)
        order = np.argsort(mean)
        listed = [from_end(order, keep) for keep in directions]
        parts = [running_groups(group[x], len(sizes), mean[x], within[x], ends) for x in listed]
        counts, means, squares, noise = (
            np.concatenate(part).T for part in zip(*parts, strict=True)
        )
        if (fit := noise > 0).any():
            groups = Groups(
                sizes[:, None] * 1.0, counts[:, fit], means[:, fit], squares[:, fit], noise[fit]
            )
            k = options.n_raters or groups.n_items / (groups.counts / groups.sizes).sum(axis=0)
            curves.reshape(-1, n_rounds)[fit, at] = irr(*reml.fit_groups(groups, "reml")[1:], k)
    rows = curves[
        [directions.index(keep) for keep in subsets["keep"]],
        np.searchsorted(ends, subsets["n_items"]),
    ]
    limits = pd.DataFrame(rows.T).quantile(checks.probabilities(options.level)).to_numpy()
    return subsets.assign(**dict(zip(INTERVAL, limits, strict=True))).reset_index(drop=True)
