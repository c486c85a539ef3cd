"""The validated table of ratings that every analysis starts from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result
from bayesirr.data import remarks
from bayesirr.data.account import Account
from bayesirr.data.cells import Labels, by_case, folded, read_labels
from bayesirr.data.criteria import Criteria
from bayesirr.data.design import Design, ItemScores
from bayesirr.data.scores import scale_points
from bayesirr.data.slices import Slice
from bayesirr.data.table import column_position

STAGES = ("pre", "post", "nonreader")


@dataclass(frozen=True, repr=False, eq=False)
class Ratings(Result):
    """Scores with their item and, where known, their rater, panel and stage.

    Make one with `read_ratings`. Arrays have one entry for each rating. A letter grade's score
    is its position on `scale`, counted from 1. `slice` says how `restrict` cut them from a round.
    With `criteria`, the score is their weighted mean.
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
    account: Account = field(default_factory=Account)
    slice: Slice | None = None
    criteria: Criteria | None = None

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
        if self.criteria and (points := self.criteria.points) is not None:
            return points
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

    def on_scale(self, name: str, value: Any) -> float:
        """An option that is a score or, on a scale of grades, a grade."""
        if grades := [folded(grade) for grade in self.grades]:
            return grades.index(checks.choice(name, folded(value), grades)) + 1.0
        return checks.number(name, value)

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
        account = self.account.for_part()
        score = self.score[keep]
        cut = self.slice
        if cut is not None and len(score) != len(self):
            cut = replace(cut, partial=True)
        labels["criteria"] = self.criteria and self.criteria.take(keep)
        return replace(
            self, score=score, columns=columns, n_blank=0, slice=cut, account=account, **labels
        )

    def each_criterion(self, purpose: str) -> Criteria:
        """The criteria, for an analysis that cannot do without them."""
        if self.criteria is None:
            raise RatingsError(
                f"{purpose} needs several criteria. Give `score` a column for each or, for public "
                "data, give criteria=True."
            )
        return self.criteria

    def reweighted(self, weights: Any) -> "Ratings":
        """The same ratings, with other weights on their criteria."""
        criteria = self.each_criterion("Changing the weights").weighted(weights)
        if np.isnan(total := criteria.total).any():
            raise RatingsError("Under these weights, some rating has no criterion that counts.")
        return replace(self, score=total, criteria=criteria)

    def panels(self) -> Labels:
        """Each rating's panel. With no panel column, the round is one panel."""
        return self.panel or Labels(np.zeros(len(self), int), np.array(["all"], object))

    @property
    def has_panels(self) -> bool:
        """Whether there is more than one panel."""
        return self.panel is not None and len(self.panel.names) > 1

    def in_order(self) -> "Ratings":
        """The same by stage, item and rater, in the labels' natural order, whatever the file's."""
        labels: dict[str, Any] = {role: found.sorted() for role, found in self.labels().items()}
        stage = self.in_stage("post") + 2 * self.in_stage("nonreader")
        within_item = labels["rater"].codes if self.rater else self.score
        order = np.lexsort([within_item, labels["item"].codes, stage])
        return replace(
            replace(self, **labels).subset(order), n_blank=self.n_blank, account=self.account
        )

    def pre_scores(self) -> "Ratings":
        """The scores given before discussion, which alone are independent of one another."""
        pre = self.in_stage("pre")
        if not pre.any():
            raise RatingsError(
                "There are no pre-scores, and scores given after discussion are not independent. "
                "To treat one later stage as if it were, read its rows without `stage`."
            )
        if pre.all():
            return self
        lost = np.flatnonzero(np.bincount(self.item.codes, pre) == 0)
        panels = self.panel.per(self.item)[0].text()[lost] if self.panel else [""] * len(lost)
        unscored = self.account.unscored | dict(zip(self.item.names[lost], panels, strict=True))
        account = replace(self.account, unscored=unscored)
        return replace(self.subset(pre), n_blank=self.n_blank, account=account)

    def pre_scores_or_all(self) -> "Ratings":
        """What to describe or draw, which must work even without pre-scores."""
        return self.pre_scores() if self.in_stage("pre").any() else self

    def other_column(self, name: str) -> np.ndarray:
        """The cells of one of the table's other columns, one for each rating."""
        return self.columns.iloc[:, column_position(name, list(self.columns.columns))].to_numpy()

    def item_column(self, name: str) -> Labels:
        """A column that describes items, such as the applicant's gender, with one entry an item."""
        if name == "panel" and self.panel is not None:
            labels = self.panel
        else:
            labels = read_labels(self.other_column(name))
            labels = by_case(labels, self.account.match_case, f"values of '{name}'")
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

    def with_unscored(self, table: pd.DataFrame, **values: Any) -> pd.DataFrame:
        """A table of items, with a row of blanks or of `values` for each item that has no score."""
        if not (unscored := self.account.unscored):
            return table
        rows = pd.DataFrame(values, pd.Index(list(unscored), name="item"))
        if "panel" in table:
            rows["panel"] = [panel or ("" if self.panel else "all") for panel in unscored.values()]
        whole = dict.fromkeys(table.select_dtypes("integer"), "Int64")
        rows = rows.assign(**dict.fromkeys(table.select_dtypes("bool"), False))
        return pd.concat([table, rows]).astype(whole)

    def headline(self) -> str:
        """The design in one line."""
        kind = "pre-score" if self.stage and self.in_stage("pre").all() else "rating"
        text = f"{counted(len(self), kind)} of {counted(self.n_items, 'item')}"
        if self.rater:
            text += f" by {counted(len(self.rater.names), 'rater')}"
        if self.panel:
            text += f" in {counted(len(self.panel.names), 'panel')}"
        if self.criteria:
            text += f"; each is {self.criteria}"
        if self.slice:
            text += f", {self.slice}"
        if self.n_blank:
            text += f"; {counted(self.n_blank, 'blank score')} skipped"
        text = "; ".join([text, *self.account.remarks()])
        return text + (f" ({self.source})" if self.source else "")

    @cached_property
    def selection_note(self) -> str:
        """That these items were selected, or look it, and what to do about it. Otherwise ''."""
        return remarks.selection_note(self)

    @cached_property
    def agreement_note(self) -> str:
        """Why reliability is low although the raters mostly agree, if it is so. Otherwise ''."""
        return remarks.agreement_note(self)

    def remarks(self, *, selection: bool = True) -> list[str]:
        """What a reader of any analysis of these scores should know."""
        notes = [self.selection_note] if selection else []
        return [note for note in (*notes, self.agreement_note, remarks.unused_note(self)) if note]

    def printout(self) -> Printout:
        facts = {"Data": self.headline()}
        if self.account.rows:
            facts["Rows"] = self.account.in_full()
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

    def accounts(self) -> dict[str, pd.DataFrame]:
        """What became of the file's rows, and the labels that were skipped or have no score."""
        account = self.account
        skipped = [(name, "summary") for name in account.summaries]
        skipped += [(name, "no score") for name in account.unscored]
        return {
            "rows": account.table(),
            "left_out": pd.DataFrame(skipped, columns=["label", "reason"]),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}


def require_ratings(value: Any) -> Ratings:
    """Refuse a raw table or a path where ratings are expected."""
    if not isinstance(value, Ratings):
        remedy = "Pass the file or table through `read_ratings` first."
        if isinstance(value, Result):
            remedy = "Pass the ratings that it was made from."
        raise RatingsError(f"Expected ratings, but got {type(value).__name__}. {remedy}")
    return value
