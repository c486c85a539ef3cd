"""The top or bottom share of a round, and many such subsets at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.data.cells import Labels
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.scale import Points, why_coarse
from bayesirr.data.slices import Round, Slice

DIRECTIONS = ("top", "bottom")
# Up to this many distinct scores, ties and the ends of the scale shape a slice.
FEW_POINTS = 12


def n_kept(share: float, n_items: int) -> int:
    """round(share × items), and at least 2."""
    return min(n_items, max(2, round(round(share * n_items, 9))))


def from_end(order: np.ndarray, keep: str) -> np.ndarray:
    """Items listed from the end that is kept."""
    return order if keep == "top" else order[::-1]


def restrict(
    ratings: Ratings, *, keep: str = "top", share: float, rank: str | None = None
) -> Ratings:
    """The ratings of the top or bottom `share` of items, by mean pre-score or a `rank` column.

    Returns
    -------
    Ratings
        They remember the cut, in `slice`, and results from them label their IRR as local.

    Examples
    --------
    >>> bi.restrict(ratings, keep="top", share=0.3)
    """
    checks.choice("keep", keep, DIRECTIONS)
    pre = require_ratings(ratings).pre_scores()
    n = n_kept(checks.share("share", share, one=True), pre.n_items)
    kept = np.zeros(pre.n_items, bool)
    kept[from_end(best_first(pre, rank=rank), keep)[:n]] = True
    part = pre.subset(kept[pre.item.codes])
    if n == pre.n_items:
        return part
    if pre.slice:
        return replace(part, slice=pre.slice.cut(keep, n / pre.n_items, rank))
    return replace(part, slice=Slice(keep, n / pre.n_items, rank, round_of(pre)))


def round_of(ratings: Ratings) -> Round:
    """The design of some pre-scores and, if they are coarse, how often each was given."""
    n_items = tuple(np.bincount(ratings.items.size).tolist())
    points = Points.of(ratings.score)
    few = len(points.values) <= min(FEW_POINTS, len(ratings) / 2)
    if len(points.values) == 1 or not (few or why_coarse(ratings)):
        return Round(n_items)
    return Round(n_items, tuple(points.values.tolist()), tuple(points.cuts.tolist()))


def leading_subsets(ratings: Ratings, order: np.ndarray, ends: Sequence[int]) -> list[Ratings]:
    """The first `ends[i]` items of an order, as views of one table, which cost little."""
    rows = np.argsort(np.argsort(order)[ratings.item.codes], kind="stable")
    score = ratings.score[rows]
    criteria = ratings.criteria and ratings.criteria.take(rows)
    stops = np.cumsum(ratings.item.counts[order])[np.array(ends) - 1]
    # With labels numbered as they first appear, the first rows use just the first names.
    columns = {}
    for role, labels in ratings.labels().items():
        codes, used = pd.factorize(labels.codes[rows])
        columns[role] = (codes, labels.names[used], np.maximum.accumulate(codes) + 1)
    subsets = []
    for stop in stops:
        found: dict[str, Any] = {
            role: Labels(codes[:stop], names[: n_used[stop - 1]])
            for role, (codes, names, n_used) in columns.items()
        }
        subsets.append(
            replace(
                ratings,
                score=score[:stop],
                columns=pd.DataFrame(),
                criteria=criteria and replace(criteria, values=criteria.values[:stop]),
                **found,
            )
        )
    return subsets
