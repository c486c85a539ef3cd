"""Draws of merit, and the table of items that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.ranks import Entries, Ranking

Pooled = bool | str
Scores = Callable[[np.ndarray, np.ndarray | None, bool], np.ndarray]


def checked_pooling(pooled: Any) -> Pooled:
    """False, True or "scores"."""
    if isinstance(pooled, bool | np.bool_):
        return bool(pooled)
    if isinstance(pooled, str) and pooled == "scores":
        return pooled
    raise RatingsError(f'`pooled` is {pooled!r}. It must be true, false or "scores".')


@dataclass(frozen=True, eq=False)
class Merits:
    """What a model hands to a decision. Higher merit is better, and higher severity is harsher.

    `draws` is shaped (draw, item) and `severity` (draw, reader), in the order of `ratings`. They
    and `noise`, the SD of one more score, are in `unit`. `part` is as in `Parts.of_item`.

    `scores(items, readers, levelled)` gives expected scores. Reader −1 is a stranger, and None
    stands for average readers. `levelled` asks for the average panel's use of the scale.
    `on_one_scale` is given where panels may use the scale differently. It gives the draws
    as they would be if a score meant the same everywhere. `allowance` is what covariates add to
    each item's mean score, on the way to its adjusted one.
    """

    ratings: Ratings
    draws: np.ndarray
    scores: Scores
    likeness: Likeness
    noise: float
    unit: str
    severity: np.ndarray | None = None
    part: np.ndarray | None = None
    on_one_scale: Callable[[], np.ndarray] | None = None
    allowance: np.ndarray | None = None
    _rankings: dict[Any, Ranking] = field(default_factory=dict, init=False)

    @classmethod
    def in_points(
        cls,
        ratings: Ratings,
        item: np.ndarray,
        adjusted: np.ndarray,
        likeness: Likeness,
        noise: float,
        rater: np.ndarray | None = None,
    ) -> "Merits":
        """From draws of item and rater effects that add to the score."""
        direction = ratings.direction("Ranking items or raters")

        def scores(items: np.ndarray, readers: np.ndarray | None, levelled: bool) -> np.ndarray:
            if rater is None or readers is None:
                return adjusted[items]
            return adjusted[items] + np.append(rater.mean(axis=0), 0)[readers]

        severity = None if rater is None else -direction * rater
        return cls(ratings, direction * item, scores, likeness, noise, "score points", severity)

    @cached_property
    def _one_scale(self) -> np.ndarray:
        return self.on_one_scale() if self.on_one_scale else self.draws

    def compared(self, pooled: Pooled) -> np.ndarray:
        """The draws by which items are compared."""
        return self._one_scale if pooled == "scores" else self.draws

    def pooling(self, pooled: Pooled) -> str:
        """What a ranking over all panels assumes."""
        if self.on_one_scale and pooled is True:
            return "Pooling assumes that every panel's items are equally good on average."
        return "Pooling assumes that a score means the same in every panel."

    def adjusted(self, pooled: Pooled) -> np.ndarray:
        """Each item's expected score from an average rater."""
        return self.scores(np.arange(self.ratings.n_items), None, pooled is True)

    def ranking(self, pooled: Pooled, excluded: tuple[str, ...] = ()) -> Ranking:
        """Draws of the ranks, within panels or over the whole round."""
        if (key := (pooled, excluded)) not in self._rankings:
            entries = Entries(self.ratings, bool(pooled), excluded)
            self._rankings[key] = Ranking.of(entries, self.compared(pooled), self.likeness)
        return self._rankings[key]

    def items(self, pooled: Pooled, level: float, excluded: tuple[str, ...] = ()) -> pd.DataFrame:
        """The table of `Fit.merits`. An excluded item has no ranks."""
        pooled = checked_pooling(pooled)
        ranking = self.ranking(pooled, excluded)
        entries = ranking.entries
        at = checks.probabilities(level)
        limits = np.quantile(self.compared(pooled), at, axis=0).astype(float)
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
        if not entries.competing.all():
            table = table.astype(dict.fromkeys(table.select_dtypes("integer"), "Int64"))
            table.loc[~entries.competing, table.filter(like="rank").columns] = np.nan
        return table.iloc[np.lexsort([table["expected_rank"], entries.pool])]

    def panel_shifts(self, level: float) -> pd.DataFrame:
        """How much higher each panel's items stand if a score means the same everywhere."""
        entries = Entries(self.ratings, False)
        gains = self._one_scale - self.draws
        points = self.adjusted(False) - self.adjusted(True)
        rows = {
            name: [
                len(items),
                entries.final.items.mean[items].mean(),
                *np.quantile(gains[:, items].mean(axis=1), checks.probabilities(level)),
                points[items].mean(),
            ]
            for name, items in entries.pools.items()
        }
        columns = ["n_items", "raw_mean", "shift", "shift_lower", "shift_upper", "shift_in_points"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("panel")

    @cached_property
    def readers(self) -> pd.Index:
        """The labels of the raters who gave pre-scores, in the order of `severity`."""
        rater = self.ratings.pre_scores().rater
        return pd.Index([] if rater is None else rater.names, name="rater")

    def expected_scores(self, item: Any, rater: Any) -> np.ndarray:
        """What these raters are expected to give these items, both named by label."""
        items = pd.Index(self.ratings.item.names).get_indexer(item)
        return self.scores(items, None if rater is None else self.readers.get_indexer(rater), False)
