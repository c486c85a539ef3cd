"""The validated table of ratings that every analysis starts from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.cells import Labels, column_position, read_labels
from bayesirr.data.design import Design, ItemScores
from bayesirr.data.slices import Slice, sign_of_selection

STAGES = ("pre", "post", "nonreader")
# On a longer scale it is usual for some points to go unused.
MOST_LISTED_POINTS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Ratings(Result):
    """Scores with their item and, where known, their rater, panel and stage.

    Make one with `read_ratings`. Arrays have one entry for each rating. A letter grade's score
    is its position on `scale`, counted from 1. `slice` says how `restrict` cut them from a round.
    """

    score: np.ndarray
    item: Labels
    rater: Labels | None = None
    panel: Labels | None = None
    stage: Labels | None = None
    best: str | None = None
    scale: tuple[float, ...] | tuple[str, ...] | None = None
    n_blank: int = 0
    source: str = ""
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    slice: Slice | None = None

    def __len__(self) -> int:
        return len(self.score)

    @property
    def n_items(self) -> int:
        """The number of items with at least one score."""
        return len(self.item.names)

    @property
    def table(self) -> pd.DataFrame:
        """The ratings in long form, one a row."""
        labels = {name: labels.text() for name, labels in self.labels().items()}
        return pd.DataFrame({**labels, "score": self.score})

    def labels(self) -> dict[str, Labels]:
        """The item, rater, panel and stage columns that are present."""
        found = {"item": self.item, "rater": self.rater, "panel": self.panel, "stage": self.stage}
        return {name: labels for name, labels in found.items() if labels is not None}

    @cached_property
    def items(self) -> ItemScores:
        """Each item's count, mean and spread."""
        return ItemScores.of(self.item.codes, self.score)

    @cached_property
    def design(self) -> Design:
        """Who rated what."""
        return Design(self.item, self.rater, self.panel)

    @property
    def points(self) -> np.ndarray:
        """The score that stands for each point of the scale."""
        if self.scale is None:
            raise RatingsError(
                "This needs the list of possible scores. Read the ratings with `scale`, "
                "such as scale=range(1, 10)."
            )
        return scale_points(self.scale)

    @property
    def grades(self) -> list[str]:
        """The scale's grades in rising order, or none if the scores are numbers."""
        return [point for point in self.scale or () if isinstance(point, str)]

    def direction(self, purpose: str) -> int:
        """+1 if high scores are best and -1 if low scores are. Never guessed."""
        if self.best is None:
            raise RatingsError(
                f"{purpose} needs to know which end of the scale is best. "
                'Read the ratings with best="low" or best="high".'
            )
        return 1 if self.best == "high" else -1

    def raters(self, purpose: str) -> Labels:
        """The rater column, for an analysis that cannot do without it."""
        if self.rater is None:
            raise RatingsError(
                f"{purpose} needs to know who gave each score. Read the ratings with `rater`."
            )
        return self.rater

    def in_stage(self, stage: str) -> np.ndarray:
        """Which ratings belong to a stage. With no stage column, all are pre-scores."""
        if self.stage is None:
            return np.full(len(self), stage == "pre")
        return (self.stage.names == stage)[self.stage.codes]

    def subset(self, keep: np.ndarray) -> "Ratings":
        """The ratings picked by a mask or by positions."""
        labels: dict[str, Any] = {name: found.take(keep) for name, found in self.labels().items()}
        columns = self.columns.iloc[keep] if len(self.columns) else self.columns
        score = self.score[keep]
        cut = self.slice
        if cut is not None and len(score) != len(self):
            cut = replace(cut, partial=True)
        return replace(self, score=score, columns=columns, n_blank=0, slice=cut, **labels)

    def panels(self) -> Labels:
        """Each rating's panel. With no panel column, the round is one panel."""
        return self.panel or Labels(np.zeros(len(self), int), np.array(["all"], object))

    def in_order(self) -> "Ratings":
        """The same by stage, item and rater, in the labels' natural order, whatever the file's."""
        labels: dict[str, Any] = {role: found.sorted() for role, found in self.labels().items()}
        stage = self.in_stage("post") + 2 * self.in_stage("nonreader")
        within_item = labels["rater"].codes if self.rater else self.score
        order = np.lexsort([within_item, labels["item"].codes, stage])
        return replace(replace(self, **labels).subset(order), n_blank=self.n_blank)

    def pre_scores(self) -> "Ratings":
        """The scores given before discussion, which alone are independent of one another."""
        pre = self.in_stage("pre")
        if not pre.any():
            raise RatingsError(
                "There are no pre-scores, and scores given after discussion are not independent. "
                "To treat one later stage as if it were, read its rows without `stage`."
            )
        return self if pre.all() else replace(self.subset(pre), n_blank=self.n_blank)

    def pre_scores_or_all(self) -> "Ratings":
        """What to describe or draw, which must work even without pre-scores."""
        return self.pre_scores() if self.in_stage("pre").any() else self

    def item_column(self, name: str) -> Labels:
        """A column that describes items, such as the applicant's gender, with one entry an item."""
        if name == "panel" and self.panel is not None:
            labels = self.panel
        else:
            at = column_position(name, list(self.columns.columns))
            labels = read_labels(self.columns.iloc[:, at].to_numpy())
        per_item, varying = labels.per(self.item)
        if len(varying):
            raise RatingsError(
                f"Column '{name}' must have one value for each item, but it varies within "
                f"{counted(len(varying), 'item')} ({quoted(varying)}). Correct them, or choose "
                "a column that describes the item."
            )
        return per_item

    def item_values(self, name: str) -> pd.Series:
        """One of the table's other columns as text, by item label."""
        index = pd.Index(self.item.names, name="item")
        return pd.Series(self.item_column(name).text(), index, name=name)

    def headline(self) -> str:
        """The design in one line."""
        kind = "pre-score" if self.stage and self.in_stage("pre").all() else "rating"
        text = f"{counted(len(self), kind)} of {counted(self.n_items, 'item')}"
        if self.rater:
            text += f" by {counted(len(self.rater.names), 'rater')}"
        if self.panel:
            text += f" in {counted(len(self.panel.names), 'panel')}"
        if self.slice:
            text += f", {self.slice}"
        if self.n_blank:
            text += f"; {counted(self.n_blank, 'blank score')} skipped"
        return text + (f" ({self.source})" if self.source else "")

    @cached_property
    def selection_note(self) -> str:
        """That these items were selected, or look it, and what to do about it. Otherwise ''."""
        if self.slice:
            return (
                f"These items are a slice of a round: {self.slice}. Reliability among them is "
                "local. Items chosen for being alike differ little, so no estimate, upper limit "
                f"or posterior of it describes the review as a whole. {self.slice.advice}"
            )
        pre = self.pre_scores_or_all()
        sign = sign_of_selection(pre.item, pre.rater, pre.score)
        if sign is None:
            return ""
        keep = "bottom" if self.best and sign.kept == -self.direction("") else "top"
        return (
            f"These ratings look selected: {sign.reason}. If only some items were kept, such as "
            "the funded ones, reliability among them understates that of the review. For the full "
            f'range, use fit_irr(ratings, selected=Selected("{keep}", share=...)) with the share '
            "that was kept."
        )

    @cached_property
    def agreement_note(self) -> str:
        """Why reliability is low although the raters mostly agree, if it is so. Otherwise ''."""
        pre = self.pre_scores_or_all()
        items = pre.items
        sizes = items.size[items.size > 1]
        agreed = int(np.sum(items.within[items.size > 1] == 0))
        if not 2 / 3 * len(sizes) <= agreed < len(sizes):
            return ""
        # With noise under this share of the variance, reliability is good and there is no puzzle.
        if items.within.sum() / np.sum(sizes - 1) < 0.4 * pre.score.var(ddof=1):
            return ""
        values, counts = np.unique(pre.score, return_counts=True)
        shares = counts / len(pre)
        by_chance = sum(n * np.sum(shares**size) for size, n in enumerate(np.bincount(sizes)) if n)
        rated = "items" if len(sizes) == pre.n_items else "items rated more than once"
        return (
            f"Raters agree exactly on {agreed:,} of {len(sizes):,} {rated}, and yet reliability is "
            f"not high. Both hold because {percent(shares.max(), 0)} of the scores are "
            f"{self._named(values[counts.argmax()])}, so chance alone would give agreement on "
            f"about {by_chance:,.0f}. Reliability asks how well the scores tell items apart."
        )

    @cached_property
    def unused_note(self) -> str:
        """The points of a short declared scale that nobody gave, or ''."""
        if self.scale is None or len(self.scale) > MOST_LISTED_POINTS or self.slice:
            return ""
        given = np.unique(self.score)
        apart = np.abs(self.points[:, None] - given).min(axis=1)
        unused = [self._named(x) for x in self.points[apart > 1e-9 * np.ptp(self.points)]]
        if not unused:
            return ""
        points = " or ".join(filter(None, [", ".join(unused[:-1]), unused[-1]]))
        stage = " as a pre-score" if self.stage and self.in_stage("pre").all() else ""
        used = len(self.scale) - len(unused)
        return f"Nobody gave {points}{stage}: the scores use {used} of {len(self.scale)} points."

    def _named(self, score: float) -> str:
        return self.grades[round(score) - 1] if self.grades else f"{score:g}"

    def remarks(self, *, selection: bool = True) -> list[str]:
        """What a reader of any analysis of these scores should know."""
        notes = [self.selection_note] if selection else []
        return [note for note in (*notes, self.agreement_note, self.unused_note) if note]

    def printout(self) -> Printout:
        facts = {"Data": self.headline()}
        scores = f"{self.score.min():g} to {self.score.max():g}"
        if self.scale is not None:
            ends = [
                f"{x:g}" if isinstance(x, float) else x for x in (self.scale[0], self.scale[-1])
            ]
            scores += f", on a scale of {len(self.scale)} points from {ends[0]} to {ends[1]}"
        facts["Scores"] = scores + (f"; {self.best} is best" if self.best else "")
        if self.stage is not None:
            facts["Stages"] = ", ".join(f"{self.in_stage(s).sum():,} {s}" for s in STAGES)
        readers = self.pre_scores_or_all()
        notes = self.remarks() + readers.design.cautions()
        return Printout("Ratings", facts | readers.design.facts(), notes=notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}


def scale_points(scale: tuple[float, ...] | tuple[str, ...]) -> np.ndarray:
    """A numeric scale's own values, or 1, 2, ... for grades."""
    return np.arange(1.0, len(scale) + 1) if isinstance(scale[0], str) else np.array(scale)


def require_ratings(value: Any) -> Ratings:
    """Refuse a raw table or a path where ratings are expected."""
    if not isinstance(value, Ratings):
        remedy = "Pass the file or table through `read_ratings` first."
        if isinstance(value, Result):
            remedy = "Pass the ratings that it was made from."
        raise RatingsError(f"Expected ratings, but got {type(value).__name__}. {remedy}")
    return value
