"""What a restriction curve looks like when the full-range model is true (our method)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL, percent
from bayesirr.data.design import ItemScores
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import is_bounded
from bayesirr.models.coefficients import irr
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import Groups
from bayesirr.models.one_way.model import OneWay
from bayesirr.models.ordinal.approximate import Approximation
from bayesirr.models.ordinal.model import Ordinal
from bayesirr.studies.subsets import from_end
from bayesirr.studies.sweep import SweepOptions

# Each item's mean and sum of squares, by number of ratings, and the items best first.
Round = tuple[np.ndarray, np.ndarray, np.ndarray]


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


def _normal_rounds(ratings: Ratings, n: int, rng: np.random.Generator) -> Iterator[Round]:
    """Rounds from the normal model's posterior, in units of its noise."""
    model = OneWay(ratings)
    size = np.sort(ratings.items.size)
    for relative in model.exact(model.prior(None)).relative_variance(rng.random(n)):
        mean = rng.normal(0, np.sqrt(relative + 1 / size))
        yield mean, 2 * rng.standard_gamma((size - 1) / 2), np.argsort(mean)


def _ordinal_rounds(ratings: Ratings, n: int, rng: np.random.Generator) -> Iterator[Round]:
    """Rounds of whole scores from the ordinal model, with ties broken as in `best_first`."""
    model = Ordinal(ratings)
    size = np.sort(ratings.items.size)
    item = np.repeat(np.arange(len(size)), size)
    values = model.points.values
    cost = -ratings.direction("Restriction") * (values - values[0]) / np.ptp(values)
    draws = Approximation([model.patterns]).draw(n, rng)
    for ratio, cuts in zip(draws["ratio"][:, 0], draws["cuts"], strict=True):
        latent = ratio * rng.standard_normal(len(size))[item] + rng.standard_normal(len(item))
        score = cost[np.searchsorted(cuts * np.hypot(1, ratio), latent)]
        items = ItemScores.of(item, score)
        worst = np.maximum.reduceat(score, np.cumsum(size) - size)
        keys = [items.within.round(9), -size, worst, items.mean.round(9)]
        yield items.mean, items.within, np.lexsort(keys)


def simulated_curves(
    ratings: Ratings, subsets: pd.DataFrame, n_raters: float | None, seed: int
) -> np.ndarray:
    """REML in each of the `subsets` of rounds simulated from the posterior: (subset, round)."""
    # A huge round has a narrow band, which a few simulations outline well enough.
    n_rounds = int(np.clip(20_000_000 // len(ratings), 40, 400))
    if OneWay(ratings).statistics.exact_agreement:
        return np.ones((len(subsets), n_rounds))
    simulate = _ordinal_rounds if is_bounded(ratings) else _normal_rounds
    sizes, group = np.unique(np.sort(ratings.items.size), return_inverse=True)
    ends = np.unique(subsets["n_items"])
    directions = list(subsets["keep"].unique())
    curves = np.full((len(directions), len(ends), n_rounds), np.nan)
    rounds = simulate(ratings, n_rounds, np.random.default_rng(seed))
    for at, (mean, within, order) in enumerate(rounds):
        listed = [from_end(order, keep) for keep in directions]
        parts = [running_groups(group[x], len(sizes), mean[x], within[x], ends) for x in listed]
        counts, means, squares, noise = (np.concatenate(x).T for x in zip(*parts, strict=True))
        if (fit := noise > 0).any():
            groups = Groups(
                sizes[:, None] * 1.0, counts[:, fit], means[:, fit], squares[:, fit], noise[fit]
            )
            k = n_raters or groups.n_items / (groups.counts / groups.sizes).sum(axis=0)
            curves.reshape(-1, n_rounds)[fit, at] = irr(*reml.fit_groups(groups, "reml")[1:], k)
        # Exact agreement on items that differ gives 1, as it does in the sweep.
        differ = np.concatenate(
            [np.maximum.accumulate(mean[x] != mean[x[0]])[ends - 1] for x in listed]
        )
        curves.reshape(-1, n_rounds)[~fit & differ, at] = 1
    rows = [directions.index(keep) for keep in subsets["keep"]]
    return curves[rows, np.searchsorted(ends, subsets["n_items"])]


@dataclass(frozen=True, eq=False)
class Band:
    """The band, with whether the real curve is `inside` it in each subset.

    `rarity` is the share of simulated curves that leave the band at least as often.
    """

    table: pd.DataFrame
    rarity: float

    @classmethod
    def of(cls, ratings: Ratings, reml_rows: pd.DataFrame, options: SweepOptions) -> "Band":
        """From a sweep's REML rows."""
        subsets = reml_rows[["keep", "share", "n_items"]].reset_index(drop=True)
        curves = simulated_curves(ratings, subsets, options.n_raters, options.settings.seed)
        limits = pd.DataFrame(curves.T).quantile(checks.probabilities(options.level)).to_numpy()
        every = np.column_stack([reml_rows["estimate"], curves])
        outside = (every < limits[1, :, None] - 1e-9) | (every > limits[2, :, None] + 1e-9)
        times = outside.sum(axis=0)
        # Where there is no estimate or no band, the curve is neither inside nor outside.
        inside = pd.Series(~outside[:, 0], dtype="boolean").mask(np.isnan(every[:, 0] + limits[0]))
        table = subsets.assign(**dict(zip(INTERVAL, limits, strict=True)), inside=inside)
        return cls(table, float(np.mean(times[1:] >= times[0])))

    def verdict(self, level: float) -> str:
        """Whether the real curve stays inside, in words."""
        outside = self.table[~self.table["inside"].fillna(True)]
        band = "the band that the full-range model predicts"
        if outside.empty:
            return f"REML stays inside {band}."
        places = []
        for keep, rows in outside.groupby("keep", sort=False):
            ends = dict.fromkeys(percent(x) for x in (rows["share"].min(), rows["share"].max()))
            places.append(f"the {keep} {' to '.join(ends)}")
        n_judged = self.table["inside"].count()
        meaning = "Chance can explain that."
        if self.rarity < 1 - level:
            meaning = "That is more than chance explains: review may work differently there."
        return (
            f"REML is outside {band} in {len(outside)} of {n_judged} subsets, "
            f"within {' and '.join(places)}. {meaning}"
        )
