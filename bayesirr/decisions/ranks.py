"""Who competes with whom, their ranks from draws of merit, and the raw ranks beside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesirr.data.cells import Labels, groups_of
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.likeness import Likeness


@dataclass(frozen=True, eq=False)
class Entries:
    """The items of a round, in pools that compete: one for each panel, or one in all."""

    ratings: Ratings
    pooled: bool

    @cached_property
    def panel(self) -> Labels:
        """Each item's panel."""
        return self.ratings.panels().per(self.ratings.item)[0]

    @property
    def pool(self) -> np.ndarray:
        """The number of each item's pool."""
        return np.zeros_like(self.panel.codes) if self.pooled else self.panel.codes

    @cached_property
    def pools(self) -> dict[str, np.ndarray]:
        """Each pool's items."""
        names = ["all"] if self.pooled else self.panel.names
        return dict(zip(names, groups_of(self.pool), strict=True))

    @cached_property
    def discussed(self) -> np.ndarray:
        """Whether each item has any score from after discussion."""
        return np.bincount(self.ratings.item.codes, ~self.ratings.in_stage("pre")) > 0

    @cached_property
    def final(self) -> Ratings:
        """As at NIH, a discussed item's raw score is the mean of its final scores."""
        ratings = self.ratings
        return ratings.subset(ratings.in_stage("pre") != self.discussed[ratings.item.codes])


@dataclass(frozen=True, eq=False)
class Ranking:
    """Ranks within pools, from 1 for the best. `draws` is shaped (draw, item)."""

    entries: Entries
    draws: np.ndarray
    raw_rank: np.ndarray
    likeness: Likeness

    @classmethod
    def of(cls, entries: Entries, merit: np.ndarray, likeness: Likeness) -> "Ranking":
        """Rank draws of merit. By raw mean, discussed items come before all others."""
        order = best_first(entries.final)
        standing = np.argsort(order[np.argsort(~entries.discussed[order], kind="stable")])
        draws = np.empty(merit.shape, np.int32)
        raw_rank = np.empty(len(standing), int)
        for items in entries.pools.values():
            draws[:, items] = rank(-merit[:, items])
            raw_rank[items] = rank(standing[items])
        return cls(entries, draws, raw_rank, likeness.within(entries.pool))


def rank(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, from 1 for the smallest."""
    ranks = np.empty(values.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(values), np.arange(1, values.shape[-1] + 1), axis=-1)
    return ranks
