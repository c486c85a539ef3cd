"""Who competes with whom, their ranks from draws of merit, and the raw ranks beside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesirr.data.cells import Labels, groups_of
from bayesirr.data.order import tied_ranks
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.likeness import Likeness


@dataclass(frozen=True, eq=False)
class Entries:
    """The items of a round, in pools that compete: one for each panel, or one in all."""

    ratings: Ratings
    pooled: bool
    excluded: tuple[str, ...] = ()

    @cached_property
    def panel(self) -> Labels:
        """Each item's panel."""
        return self.ratings.panels().per(self.ratings.item)[0]

    @cached_property
    def competing(self) -> np.ndarray:
        """Whether each item takes part."""
        return ~pd.Index(self.ratings.item.names).isin(self.excluded)

    @property
    def pool(self) -> np.ndarray:
        """The number of each item's pool."""
        return np.zeros_like(self.panel.codes) if self.pooled else self.panel.codes

    @cached_property
    def pools(self) -> dict[str, np.ndarray]:
        """The items that take part in each pool."""
        names = ["all"] if self.pooled else self.panel.names
        members = (items[self.competing[items]] for items in groups_of(self.pool))
        return dict(zip(names, members, strict=True))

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
    """Ranks within pools, from 1 for the best, or 0 if excluded. `draws` is shaped (draw, item)."""

    entries: Entries
    draws: np.ndarray
    raw_rank: np.ndarray
    likeness: Likeness

    @classmethod
    def of(cls, entries: Entries, merit: np.ndarray, likeness: Likeness) -> "Ranking":
        """Rank draws of merit. By raw mean, discussed items come before all others."""
        final = entries.final
        standing = tied_ranks(-final.direction("Ranking") * final.items.mean)
        standing = standing + len(standing) * ~entries.discussed
        draws = np.zeros(merit.shape, np.int32)
        raw_rank = np.zeros(len(standing), int)
        for items in entries.pools.values():
            draws[:, items] = rank(-merit[:, items])
            raw_rank[items] = shared_rank(standing[items])
        return cls(
            entries, draws, raw_rank, likeness.within(entries.pool).within(entries.competing)
        )


def rank(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, from 1 for the smallest."""
    ranks = np.empty(values.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(values), np.arange(1, values.shape[-1] + 1), axis=-1)
    return ranks


def shared_rank(values: np.ndarray) -> np.ndarray:
    """Ranks in which equal values share the better place: 1, 2, 2, 4."""
    return np.searchsorted(np.sort(values), values) + 1
