"""The item bootstrap, for scores too coarse for normal theory.

Each refit gives every item a gamma weight (Rubin 1981). Items of one kind share a draw, so the
cost does not grow with their number. The added pseudo-items are ours: without them, an event
that the round happens to lack would be taken to be impossible.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows
from bayesirr.data.design import ItemScores
from bayesirr.models.one_way.likelihood import Groups, OneWayData

PSEUDO_WEIGHT = 0.5
_MOST_KINDS = 3000
_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Kinds:
    """Each kind of item: its size, its count, and its items' average standardised statistics."""

    size: np.ndarray
    count: np.ndarray
    mean: np.ndarray
    square: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, items: ItemScores, data: OneWayData, ends: tuple[float, float]) -> "Kinds":
        """The items, with three pseudo-items: all at one end, all at the other, and split."""
        low, high = (np.array(ends) - data.centre) / data.unit
        typical = int(np.median(items.size[items.size > 1]))
        half = typical // 2
        split = half * (typical - half) / typical * (high - low) ** 2
        size = np.r_[items.size, np.full(3, typical)]
        count = np.r_[np.ones(len(items.size)), np.full(3, PSEUDO_WEIGHT)]
        mean = np.r_[(items.mean - data.centre) / data.unit, low, high, (low + high) / 2]
        within = np.r_[items.within / data.unit**2, 0, 0, split]
        # Distance from the centre comes before its sign, so that reversing the scale keeps order.
        keys = [np.sqrt(within / size), np.abs(mean), mean]
        first, kind = distinct_rows(size, *map(_ranks, keys))
        if len(first) > _MOST_KINDS:
            first, kind = distinct_rows(size, *(np.rint(8 * key) for key in keys))
        total = np.bincount(kind, count)
        averages = (np.bincount(kind, count * x) / total for x in (mean, mean**2, within))
        return cls(size[first], total, *averages)

    def resampled(self, n_items: float, n: int, rng: np.random.Generator) -> Iterator[Groups]:
        """The statistics of `n` reweighted rounds, in batches."""
        sizes, group = np.unique(self.size, return_inverse=True)
        member = scipy.sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        typical = np.quantile(self.size, 0.5, weights=self.count, method="inverted_cdf")
        heavy = self.size > 5 * max(typical, 2)
        batch = max(1, _MOST_CELLS // len(group))
        for done in range(0, n, batch):
            weight = rng.standard_gamma(self.count[:, None], (len(group), min(batch, n - done)))
            # A gamma weight is never small enough to take away the say of a heavily rated item.
            weight[heavy] = rng.poisson(self.count[heavy, None], weight[heavy].shape) + 1e-9
            weight *= n_items / weight.sum(axis=0)
            counts = member @ weight
            means = (member * self.mean) @ weight / counts
            squares = np.maximum((member * self.square) @ weight - counts * means**2, 0)
            yield Groups(sizes[:, None].astype(float), counts, means, squares, self.within @ weight)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks of standardised values, tied where they differ by no more than rounding could."""
    distinct, at = np.unique(values, return_inverse=True)
    return np.r_[0, np.cumsum(np.diff(distinct) > 1e-5)][at]


def spread_out(groups: Groups, variance: float, rng: np.random.Generator) -> Groups:
    """The same rounds with further normal variance among the item means."""
    shape = groups.means.shape
    means = groups.means + np.sqrt(variance / groups.counts) * rng.standard_normal(shape)
    squares = groups.squares + 2 * variance * rng.standard_gamma(
        np.maximum(groups.counts - 1, 0) / 2
    )
    return Groups(groups.sizes, groups.counts, means, squares, groups.within)
