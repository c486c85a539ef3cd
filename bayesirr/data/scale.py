"""What kind of scale the scores are on, and the patterns of scores that items got."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.common.result import percent
from bayesirr.data.cells import same_members
from bayesirr.data.ratings import Ratings

SHORT_SCALE = 5
CROWDED_SHARE = 0.4
MOST_STEPS = 101
MOST_POINTS = 50


def why_coarse(ratings: Ratings) -> str:
    """Why a normal model would misjudge its uncertainty on these scores, or '' if it would not."""
    _, counts = np.unique(ratings.score, return_counts=True)
    if ratings.scale is not None and len(ratings.scale) <= SHORT_SCALE:
        return f"the scale has {len(ratings.scale)} points"
    if counts.max() == 1:
        return ""
    if ratings.scale is None and len(counts) <= SHORT_SCALE:
        return f"the scores take {len(counts)} values"
    if (share := counts.max() / len(ratings)) >= CROWDED_SHARE:
        return f"one score holds {percent(share, 0)} of the ratings"
    return ""


def is_bounded(ratings: Ratings) -> bool:
    """Whether the scores are the points of a scale with ends, as declared or as their ties show."""
    if ratings.scale is not None or why_coarse(ratings):
        return True
    return len(np.unique(ratings.score)) <= min(MOST_STEPS, len(ratings) / 2)


def midpoints(values: np.ndarray) -> np.ndarray:
    """The boundaries at which numbers round to one of some rising values."""
    return (values[1:] + values[:-1]) / 2


@dataclass(frozen=True, eq=False)
class Points:
    """The scores that were given, in rising order, and each rating's position among them.

    Where there are very many, neighbours are merged into points of about equal share. `values`
    then holds each point's mean, and `lost` the variance of the scores about those.
    """

    codes: np.ndarray
    values: np.ndarray
    lost: float

    @classmethod
    def of(cls, score: np.ndarray, most: int = MOST_POINTS) -> "Points":
        """At most `most` points."""
        values, codes, counts = np.unique(score, return_inverse=True, return_counts=True)
        if len(values) <= most:
            return cls(codes, values, 0.0)
        middle = (np.cumsum(counts) - counts / 2) / len(score)
        codes = np.unique((middle * most).astype(int), return_inverse=True)[1][codes]
        values = np.bincount(codes, score) / np.bincount(codes)
        return cls(codes, values, float(np.mean((score - values[codes]) ** 2)))

    @property
    def cuts(self) -> np.ndarray:
        """The thresholds that cut a standard normal into the points' shares of the ratings."""
        return scipy.special.ndtri(np.cumsum(np.bincount(self.codes))[:-1] / len(self.codes))


@dataclass(frozen=True, eq=False)
class Patterns:
    """Each distinct count of the points that an item got, shaped (pattern, point).

    `n_items` says how many items have each pattern, and `of_item` which one each item has.
    """

    counts: np.ndarray
    n_items: np.ndarray
    of_item: np.ndarray

    @classmethod
    def of(cls, item: np.ndarray, point: np.ndarray, n_points: int) -> "Patterns":
        """From each rating's item and point. The order of the rows changes nothing."""
        _, first, of_item, n_items = np.unique(same_members(item, point), True, True, True)
        shown = first[of_item][item] == item
        counts = np.zeros((len(first), n_points))
        np.add.at(counts, (of_item[item[shown]], point[shown]), 1)
        return cls(counts, n_items, of_item)

    @property
    def sizes(self) -> np.ndarray:
        """The number of ratings in each pattern."""
        return self.counts.sum(axis=1)
