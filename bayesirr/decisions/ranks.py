"""Ranks from draws of merit, and the raw ranks that they are compared with."""

from dataclasses import dataclass

import numpy as np

from bayesirr.data.order import best_first
from bayesirr.models.panel.layout import PRE, Layout


@dataclass(frozen=True, eq=False)
class Ranking:
    """Ranks, from 1 for the best, within each pool of items that compete with one another."""

    pools: dict[str, np.ndarray]
    draws: np.ndarray
    raw_mean: np.ndarray
    raw_rank: np.ndarray

    @classmethod
    def of(cls, layout: Layout, merit: np.ndarray, pooled: bool) -> "Ranking":
        """Rank draws shaped (draw, item) within panels, or over the whole round."""
        by_panel = dict(zip(layout.panel_names, layout.by_panel(), strict=True))
        pools = {"all": np.arange(layout.n_items)} if pooled else by_panel
        # As at NIH, a discussed item's score is the mean of its final scores, and it ranks
        # above every item that was not discussed.
        final = layout.ratings.subset((layout.stage > PRE) == layout.discussed[layout.item])
        order = best_first(final)
        standing = np.argsort(order[np.argsort(~layout.discussed[order], kind="stable")])
        draws, raw_rank = np.empty(merit.shape, np.int32), np.empty(layout.n_items, int)
        for items in pools.values():
            draws[:, items] = rank(-merit[:, items])
            raw_rank[items] = rank(standing[items])
        return cls(pools, draws, final.items.mean, raw_rank)


def rank(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, from 1 for the smallest."""
    ranks = np.empty(values.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(values), np.arange(1, values.shape[-1] + 1), axis=-1)
    return ranks
