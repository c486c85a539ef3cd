"""Scores given one draw of the parameters and of the raters' effects.

Items are then independent, and every model has one form: score = centre + sd_item × merit + noise,
with a standard normal merit. Predictive checks and model comparison need no more than that.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.data.cells import distinct_rows, same_members
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import midpoints

_REACH = 6.5
_MOST_NODES = 801


@dataclass(frozen=True, eq=False)
class Conditional:
    """`centre` and `noise` are single numbers, or have one entry for each rating.

    In an ordinal model the sum is latent, and `cuts`, shaped (panel, cut), turn it into one of the
    rising `values`. `panel` gives each rating's row of them.
    """

    centre: np.ndarray | float
    sd_item: float
    noise: np.ndarray | float
    cuts: np.ndarray | None = None
    values: np.ndarray | None = None
    panel: np.ndarray | int = 0

    def simulate(self, item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Scores of new items, for ratings with these item codes."""
        merit = rng.standard_normal(item.max() + 1)[item]
        latent = self.centre + self.sd_item * merit + self.noise * rng.standard_normal(len(item))
        if self.cuts is None or self.values is None:
            return latent
        return self.values[np.sum([latent >= cut[self.panel] for cut in self.cuts.T], axis=0)]

    def log_density(self, ratings: Ratings) -> np.ndarray:
        """The log density of each item's scores, taken as continuous."""
        item = ratings.item.codes
        weight = np.broadcast_to(self.noise, item.shape) ** -2.0
        gap = ratings.score - self.centre
        spread = 1 + self.sd_item**2 * np.bincount(item, weight)
        explained = (self.sd_item * np.bincount(item, weight * gap)) ** 2 / spread
        each = np.bincount(item, weight * gap**2 + np.log(2 * np.pi / weight))
        return -0.5 * (each - explained + np.log(spread))

    def standardised(self, score: np.ndarray) -> np.ndarray:
        """A boundary between scores, in SDs of noise above each rating's centre."""
        if self.cuts is not None and self.values is not None:
            edges = np.pad(self.cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
            score = edges[self.panel, np.searchsorted(self.values, score)]
        return (score - self.centre) / self.noise


class WholeScores:
    """The probability of each item's scores, where a score stands for all that rounds to it."""

    def __init__(self, ratings: Ratings, values: np.ndarray, example: Conditional) -> None:
        """`values` are the possible scores. What is equal in the `example` is so in every draw."""
        edges = np.r_[-np.inf, midpoints(values), np.inf]
        point = np.searchsorted(edges[1:-1], ratings.score)
        self.limits = edges[point], edges[point + 1]
        keys = np.broadcast_arrays(point, example.centre, example.noise, example.panel)
        self.rows, row = distinct_rows(*keys)
        item = ratings.item.codes
        first, self.kind = distinct_rows(same_members(item, row))
        self.counts = scipy.sparse.csr_array((np.ones(len(item)), (item, row)))[first]
        self.most = ratings.item.counts.max()

    def log_probability(self, given: Conditional) -> np.ndarray:
        """For each item, with its merit integrated out on an even grid."""
        low, high = (given.standardised(limit)[self.rows, None] for limit in self.limits)
        ratio = np.broadcast_to(given.sd_item / given.noise, self.limits[0].shape)[self.rows, None]
        n_nodes = 2 * _REACH / 1.1 * np.sqrt(1 + self.most * ratio.max() ** 2)
        nodes = np.linspace(-_REACH, _REACH, int(min(n_nodes + 2, _MOST_NODES)))
        # The lower tail keeps its precision, so intervals in the upper one are reflected.
        flip = np.where(low > ratio * nodes, -1, 1)
        ends = [scipy.special.ndtr(flip * (limit - ratio * nodes)) for limit in (low, high)]
        terms = self.counts @ np.log(np.abs(ends[1] - ends[0]) + 1e-300) - nodes**2 / 2
        peak = terms.max(axis=1)
        total = np.exp(terms - peak[:, None]).sum(axis=1) / np.exp(-(nodes**2) / 2).sum()
        return (peak + np.log(total))[self.kind]


class Acquaintance:
    """What the `fitted` ratings tell of the raters and items in some ratings, theirs or not."""

    def __init__(self, fitted: Ratings, ratings: Ratings) -> None:
        theirs, ours = (x.raters("A rater's effect") for x in (fitted, ratings))
        self.rater = pd.Index(theirs.names).get_indexer(ours.names)[ours.codes]
        item = pd.Index(fitted.item.names).get_indexer(ratings.item.names)
        own = item[ratings.item.codes] >= 0
        # A rater who scored no other item is a stranger, whose effect is part of the noise.
        self.known = (self.rater >= 0) & (theirs.counts[self.rater] > own)
        # An item that was not fitted is taken to be in the same part as one that shares a rater.
        also_rated = np.zeros(len(theirs.names), int)
        also_rated[theirs.codes] = fitted.item.codes
        neighbour = np.zeros(ratings.n_items, int)
        neighbour[ratings.item.codes[self.known]] = also_rated[self.rater[self.known]]
        self.item = np.where(item >= 0, item, neighbour)[ratings.item.codes]

    def effect(self, effects: np.ndarray) -> np.ndarray:
        """Each rating's rater effect, or 0 for a stranger."""
        return np.where(self.known, effects[self.rater], 0)

    def noise(self, sd_residual: float, sd_rater: float) -> np.ndarray:
        """Each rating's noise SD."""
        return np.where(self.known, sd_residual, np.hypot(sd_residual, sd_rater))
