"""Draws of merit, and the tables of items and raters that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.ranks import Entries, Ranking

SAME_SCORES = "Pooling assumes that a score means the same in every panel."


@dataclass(frozen=True, eq=False)
class Merits:
    """What a model hands to a decision. Higher merit is better, and higher severity is harsher.

    `draws` is shaped (draw, item) and `severity` (draw, reader), in the order of `ratings`.
    `adjusted` gives each item's expected score from an average rater, given whether panels are
    pooled. `pooling` says what a ranking over all panels assumes.
    """

    ratings: Ratings
    draws: np.ndarray
    adjusted: Callable[[bool], np.ndarray]
    likeness: Likeness
    severity: np.ndarray | None
    unit: str
    pooling: str
    _rankings: dict[bool, Ranking] = field(default_factory=dict, init=False)

    @classmethod
    def in_points(
        cls,
        ratings: Ratings,
        item: np.ndarray,
        adjusted: np.ndarray,
        likeness: Likeness,
        rater: np.ndarray | None = None,
    ) -> "Merits":
        """From draws of item and rater effects that add to the score."""
        direction = ratings.direction("Ranking items or raters")
        severity = None if rater is None else -direction * rater
        return cls(
            ratings,
            direction * item,
            lambda _: adjusted,
            likeness,
            severity,
            "score points",
            SAME_SCORES,
        )

    def ranking(self, pooled: bool) -> Ranking:
        """Draws of the ranks, within panels or over the whole round."""
        if pooled not in self._rankings:
            entries = Entries(self.ratings, pooled)
            self._rankings[pooled] = Ranking.of(entries, self.draws, self.likeness)
        return self._rankings[pooled]

    def items(self, pooled: bool, level: float) -> pd.DataFrame:
        """The table of `Fit.merits`."""
        ranking = self.ranking(pooled)
        entries = ranking.entries
        at = checks.probabilities(level)
        limits = np.quantile(self.draws, at, axis=0).astype(float)
        ranks = np.quantile(ranking.draws, at[1:], axis=0, method="inverted_cdf")
        evened = ranking.likeness.evened
        figures = {name: evened(x) for name, x in zip(INTERVAL, limits, strict=True)} | {
            "expected_rank": evened(ranking.draws.mean(axis=0), -1),
            "rank_lower": evened(ranks[0], -1),
            "rank_upper": evened(ranks[1], -1),
            "adjusted_score": evened(self.adjusted(pooled), self.ratings.direction("Ranking")),
        }
        table = pd.DataFrame(figures, pd.Index(self.ratings.item.names, name="item"))
        table.insert(0, "panel", entries.panel.text())
        table["raw_mean"] = entries.final.items.mean
        table["raw_rank"] = ranking.raw_rank
        if entries.discussed.any():
            table["discussed"] = entries.discussed
        return table.iloc[np.lexsort([table["expected_rank"], entries.pool])]

    def raters(self, level: float) -> pd.DataFrame:
        """The table of `Fit.raters`."""
        assert self.severity is not None
        readers = self.ratings.pre_scores().raters("Severity")
        limits = np.quantile(self.severity, checks.probabilities(level), axis=0)
        index = pd.Index(readers.names, name="rater")
        table = pd.DataFrame(limits.T.astype(float), index, INTERVAL)
        table["n_ratings"] = readers.counts
        return table.sort_values("estimate", ascending=False, kind="stable")

    def expected_scores(self, item: pd.Series, rater: pd.Series) -> np.ndarray:
        """Scores for effects that add. A rater who has not been seen is taken to be average."""
        expected = pd.Series(self.adjusted(False), self.ratings.item.names)[item].to_numpy()
        if self.severity is None:
            return expected
        severity = pd.Series(self.severity.mean(axis=0), self.ratings.raters("Severity").names)
        harshness = severity.reindex(rater, fill_value=0).to_numpy()
        return expected - self.ratings.direction("Severity") * harshness
