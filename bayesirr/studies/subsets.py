"""The top or bottom share of a round, and the statistics of many such subsets at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.joint_prior import Location
from bayesirr.models.one_way.likelihood import OneWayData

DIRECTIONS = ("top", "bottom")


def n_kept(share: float, n_items: int) -> int:
    """round(share × items), and at least 2."""
    return min(n_items, max(2, round(round(share * n_items, 9))))


def from_end(order: np.ndarray, keep: str) -> np.ndarray:
    """Items listed from the end that is kept."""
    return order if keep == "top" else order[::-1]


def restrict(
    ratings: Ratings, *, keep: str = "top", share: float, rank: str | None = None
) -> Ratings:
    """The ratings of the top or bottom `share` of items, by mean pre-score or a `rank` column."""
    checks.choice("keep", keep, DIRECTIONS)
    pre = require_ratings(ratings).pre_scores()
    n = n_kept(checks.share("share", share, one=True), pre.n_items)
    return first_items(pre, from_end(best_first(pre, rank=rank), keep), n)


def first_items(ratings: Ratings, order: np.ndarray, n: int) -> Ratings:
    """The ratings of the first `n` items in an order."""
    kept = np.zeros(ratings.n_items, bool)
    kept[order[:n]] = True
    return replace(ratings.subset(kept[ratings.item.codes]), source=ratings.source)


def running_sums(
    group: np.ndarray, n_groups: int, values: np.ndarray | None, ends: np.ndarray
) -> np.ndarray:
    """Sums by group over the first `ends[i]` entries, shaped (end, group). `ends` must rise."""
    segment = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    cells = segment * n_groups + group[: ends[-1]]
    sums = np.bincount(cells, None if values is None else values[: ends[-1]], len(ends) * n_groups)
    return sums.reshape(len(ends), n_groups).cumsum(axis=0)


def running_groups(
    group: np.ndarray, n_groups: int, mean: np.ndarray, within: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The one-way counts, means, squares and within sum of the first `ends[i]` items."""
    counts, sums, squares = (
        running_sums(group, n_groups, x, ends) for x in (None, mean, mean * mean)
    )
    means = sums / np.maximum(counts, 1)
    return counts, means, np.maximum(squares - sums * means, 0), np.cumsum(within)[ends - 1]


def subset_statistics(
    ratings: Ratings, order: np.ndarray, ends: Sequence[int]
) -> Iterator[tuple[OneWayData | RatingsError, Location]]:
    """For each of `ends`, the statistics of that many items, or the reason that there are none."""
    items, stops = ratings.items, np.array(ends)
    sizes, group = np.unique(items.size[order], return_inverse=True)
    # Measuring from the first item keeps the digits of the smallest subsets.
    origin = items.mean[order[0]]
    parts = running_groups(
        group, len(sizes), items.mean[order] - origin, items.within[order], stops
    )

    values, code = np.unique(ratings.score, return_inverse=True)
    place = np.empty(len(order), int)
    place[order] = np.arange(len(order))
    code = code[np.argsort(place[ratings.item.codes], kind="stable")]
    tally = np.zeros(len(values), int)
    segments = np.split(code, np.cumsum(items.size[order])[stops - 1])
    for segment, counts, means, squares, within in zip(segments, *parts, strict=False):
        tally += np.bincount(segment, minlength=len(values))
        location = Location.of_counts(values, tally)
        try:
            yield OneWayData.standardised(sizes, counts, means, squares, within, origin), location
        except RatingsError as error:
            yield error, location
