"""What a predictive check measures in real and simulated scores, and how it compares them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL
from bayesirr.data.design import ItemScores
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.data.scale import MOST_STEPS, midpoints, why_coarse

PERCENTILES = np.array([5, 25, 50, 75, 95])
N_BINS = 12
MOST_BANDS = 5
_LEAST_IN_BAND = 8


@dataclass(frozen=True, eq=False)
class Histogram:
    """The `points` at which scores are counted. If they are `whole`, simulated ones are rounded."""

    points: np.ndarray
    labels: list[float] | list[str]
    whole: bool

    @classmethod
    def of(cls, ratings: Ratings, scores: np.ndarray) -> "Histogram":
        """The declared scale, or else the scores given, or else even bins."""
        values = np.unique(scores)
        if ratings.scale is not None and np.isin(values, ratings.points).all():
            return cls(ratings.points, ratings.grades or ratings.points.tolist(), True)
        if len(values) <= MOST_STEPS and (len(values) <= len(scores) / 2 or why_coarse(ratings)):
            return cls(values, values.tolist(), True)
        middles = values[0] + np.ptp(values) * (np.arange(N_BINS) + 0.5) / N_BINS
        return cls(middles, middles.tolist(), False)

    def beyond(self, scores: np.ndarray) -> np.ndarray:
        """Which scores are more than half a step past either end."""
        low, high = self.points[[0, -1]] + np.diff(self.points)[[0, -1]] * [-0.5001, 0.5001]
        return (scores < low) | (scores > high)

    def point(self, scores: np.ndarray) -> np.ndarray:
        """The nearest point to each score. The two end points take all that lies beyond them."""
        return np.searchsorted(midpoints(self.points), scores)


class Measures:
    """Figures that describe a set of scores for one design. All but the counts use pre-scores."""

    def __init__(self, ratings: Ratings, scores: np.ndarray) -> None:
        self.histogram = Histogram.of(ratings, scores)
        stage = ratings.in_stage("post") + 2 * ratings.in_stage("nonreader")
        self.stages, self.stage = np.unique(stage, return_inverse=True)
        self.pre = stage == 0
        pre = ratings.pre_scores()
        self.item = pre.item.codes
        self.repeated = np.flatnonzero(pre.item.counts > 1)
        # Items with equal means are put in one arbitrary order, the same for every set of scores.
        self.repeated = np.random.default_rng(0).permutation(self.repeated)
        n_bands = int(np.clip(len(self.repeated) // _LEAST_IN_BAND, 1, MOST_BANDS))
        self.band = np.arange(len(self.repeated)) * n_bands // len(self.repeated)
        self.rater = pre.rater if pre.rater and pre.rater.counts.max() > 2 else None

    def __call__(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        points = self.histogram.points
        point = self.histogram.point(scores)
        cells = self.stage * len(points) + point
        if self.histogram.whole:
            # A score that no rater could give is a fault of the model, and counts for no point.
            cells = cells[~self.histogram.beyond(scores)]
        counts = np.bincount(cells, minlength=len(self.stages) * len(points))
        scores = (points[point] if self.histogram.whole else scores)[self.pre]
        items = ItemScores.of(self.item, scores)
        means = items.mean[self.repeated]
        order = self.repeated[np.argsort((means / np.ptp(points)).round(9), kind="stable")]
        df = np.bincount(self.band, items.size[order] - 1)
        found = {
            "histogram": counts,
            "item_means": np.percentile(items.mean, PERCENTILES),
            "disagreement": np.sqrt(np.bincount(self.band, items.within[order]) / df),
        }
        if self.rater:
            gaps = scores - items.mean[self.item]
            explained = np.bincount(self.rater.codes, gaps) ** 2 / self.rater.counts
            found["raters"] = np.array([explained.sum() / max(gaps @ gaps, 1e-300)])
        return found

    def rows(self) -> dict[str, pd.DataFrame]:
        """What each of the figures is."""
        labels = self.histogram.labels
        stages = np.repeat([STAGES[at] for at in self.stages], len(labels))
        found = {
            "histogram": pd.DataFrame({"stage": stages, "score": labels * len(self.stages)}),
            "item_means": pd.DataFrame({"percentile": PERCENTILES}),
            "disagreement": pd.DataFrame({"band": np.arange(self.band.max() + 1) + 1}),
        }
        if self.rater:
            found["raters"] = pd.DataFrame({"figure": ["share of disagreement due to raters"]})
        return found

    def merged(self, counts: np.ndarray) -> np.ndarray:
        """Counts shaped (set, cell), with a long scale's points merged into fewer bins."""
        by_stage = counts.reshape(len(counts), len(self.stages), -1)
        starts = np.unique(np.arange(N_BINS) * by_stage.shape[2] // N_BINS)
        return np.add.reduceat(by_stage, starts, axis=2).reshape(len(counts), -1)


def beside(rows: pd.DataFrame, figures: np.ndarray, level: float) -> pd.DataFrame:
    """The first row of `figures`, which is the real one, beside quantiles of the rest."""
    limits = np.quantile(figures[1:], checks.probabilities(level), axis=0, method="inverted_cdf")
    return rows.assign(observed=figures[0], **dict(zip(INTERVAL, limits, strict=True)))


def p_value(figures: np.ndarray) -> float:
    """The share of rows at least as far from the rest as the first, by Mahalanobis distance."""
    gaps = figures - figures.mean(axis=0)
    spread = gaps.std(axis=0)
    gaps = gaps[:, spread > 1e-9 * spread.max()] / spread[spread > 1e-9 * spread.max()]
    # The ridge keeps figures that add up to a constant, as counts do, from making it singular.
    correlation = gaps.T @ gaps / len(gaps) + 0.02 * np.eye(gaps.shape[1])
    distance = np.sum(gaps.T * np.linalg.solve(correlation, gaps.T), axis=0)
    return float(np.mean(distance >= distance[0] - 1e-9))
