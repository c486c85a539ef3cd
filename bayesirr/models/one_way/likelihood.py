"""The one-way likelihood with the item effects integrated out, and its sufficient statistics.

Items with the same number of ratings n form a group. With v = sd_item² + sd_residual²/n, and
each group's count J, average item mean m and sum of squares S about it,

    log L = −½ Σ [J log v + (S + J (m − mean)²) / v] − (N − ΣJ) log sd_residual
            − within / (2 sd_residual²) + constant.
"""

from dataclasses import dataclass

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.design import ItemScores

EXACT_AGREEMENT = "the raters agree exactly on every item"


@dataclass(frozen=True)
class Groups:
    """Sufficient statistics. Arrays are shaped (group, data set), so that many fit at once.

    `counts` may have one column that all the data sets share.
    """

    sizes: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    within: np.ndarray

    @property
    def n_items(self) -> np.ndarray:
        """Items in each data set."""
        return self.counts.sum(axis=0)

    @property
    def n_ratings(self) -> np.ndarray:
        """Ratings in each data set."""
        return (self.sizes * self.counts).sum(axis=0)

    def least_squares(self, relative: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each group's weight, their total, the weighted mean and the residual sum of squares.

        `relative` is sd_item² / sd_residual²: one value a data set, or many for a lone data set.
        """
        weight = 1 / (relative + 1 / self.sizes)
        mass = weight * self.counts
        total = mass.sum(axis=0)
        mean = (mass * self.means).sum(axis=0) / total
        between = weight * self.squares + mass * (self.means - mean) ** 2
        return weight, total, mean, self.within + between.sum(axis=0)

    def simulate(
        self, var_item: float, var_residual: float, n: int, rng: np.random.Generator
    ) -> "Groups":
        """The statistics of `n` data sets with this design and mean 0, drawn directly."""
        variance = var_item + var_residual / self.sizes
        shape = (len(self.sizes), n)
        return Groups(
            self.sizes,
            self.counts,
            np.sqrt(variance / self.counts) * rng.standard_normal(shape),
            2 * variance * rng.standard_gamma((self.counts - 1) / 2, shape),
            2 * var_residual * rng.standard_gamma((self.n_ratings - self.n_items).item() / 2, n),
        )


@dataclass(frozen=True)
class OneWayData:
    """One data set's statistics, for scores less `centre` and divided by `unit`."""

    groups: Groups
    centre: float
    unit: float

    @classmethod
    def of(cls, items: ItemScores) -> "OneWayData":
        """From each item's summary."""
        counts = np.bincount(items.size)
        offsets = items.mean - items.mean[0]
        means = np.bincount(items.size, offsets) / np.maximum(counts, 1)
        squares = np.bincount(items.size, (offsets - means[items.size]) ** 2)
        sizes = np.arange(len(counts))
        return cls.standardised(sizes, counts, means, squares, items.within.sum(), items.mean[0])

    @classmethod
    def standardised(
        cls,
        sizes: np.ndarray,
        counts: np.ndarray,
        means: np.ndarray,
        squares: np.ndarray,
        within: float,
        origin: float,
    ) -> "OneWayData":
        """From flat arrays, with means measured from `origin`. Refuses what cannot be fitted."""
        used = counts > 0
        sizes, counts, means, squares = (
            array[used, None].astype(float) for array in (sizes, counts, means, squares)
        )
        if counts.sum() < 2:
            raise RatingsError(
                "There is only one item, so differences between items cannot be separated from "
                "rater noise. Reliability needs at least two.",
                "there is only one item",
            )
        if sizes.max() < 2:
            raise RatingsError(
                "Every item is rated once, so differences between items cannot be separated from "
                "rater noise. Some items need two or more ratings.",
                "every item is rated once",
            )
        n_ratings = (sizes * counts).sum()
        mean = (sizes * counts * means).sum() / n_ratings
        total = within + (sizes * (squares + counts * (means - mean) ** 2)).sum()
        if total == 0:
            raise RatingsError(
                "All scores are equal. Reliability is undefined when nothing varies.",
                "all scores are equal",
            )
        variance = total / (n_ratings - 1)
        unit = np.sqrt(variance)
        # Scores that differ only in their last binary digit agree.
        noise = np.array([within / variance if within > 1e-24 * total else 0.0])
        groups = Groups(sizes, counts, (means - mean) / unit, squares / variance, noise)
        return cls(groups, float(origin + mean), float(unit))

    @property
    def k(self) -> float:
        """The harmonic mean of the ratings per item."""
        return float(self.groups.counts.sum() / (self.groups.counts / self.groups.sizes).sum())

    @property
    def exact_agreement(self) -> bool:
        """Whether no two ratings of any item differ."""
        return not self.groups.within.item()

    def require_disagreement(self) -> None:
        """Refuse data for which the posterior does not exist."""
        if self.exact_agreement:
            raise RatingsError(
                "The raters agree exactly on every item, so the posterior is improper: it piles "
                "up without limit at sd_residual = 0. REML (`estimate_irr`) reports IRR 1.",
                EXACT_AGREEMENT,
            )


def item_log_likelihood(
    items: ItemScores, mean: np.ndarray, sd_item: np.ndarray, sd_residual: np.ndarray
) -> np.ndarray:
    """The log density of each item's ratings, its effect integrated out, on the last axis."""
    noise = sd_residual[..., None] ** 2
    spread = noise + items.size * sd_item[..., None] ** 2
    result = (items.mean - mean[..., None]) ** 2
    result *= items.size / spread
    result += np.log(spread) + (items.size - 1) * np.log(noise) + items.within / noise
    return -0.5 * (result + items.size * np.log(2 * np.pi))


def log_likelihood(
    data: OneWayData, mean: np.ndarray, sd_item: np.ndarray, sd_residual: np.ndarray
) -> np.ndarray:
    """The whole log likelihood, up to a constant, at flat arrays of values in the scores' units."""
    groups = data.groups
    noise = (sd_residual / data.unit) ** 2
    weight, total, fitted, residual = groups.least_squares((sd_item / sd_residual) ** 2)
    residual = residual + total * ((mean - data.centre) / data.unit - fitted) ** 2
    log_weights = (groups.counts * np.log(weight)).sum(axis=0)
    return 0.5 * (log_weights - groups.n_ratings * np.log(noise) - residual / noise)
