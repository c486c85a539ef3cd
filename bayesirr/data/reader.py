"""`read_ratings`: from a user's table to validated ratings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data import faults
from bayesirr.data.account import USED, Account
from bayesirr.data.cells import Labels, as_text, by_case, folded, read_labels
from bayesirr.data.criteria_cells import CriteriaCells
from bayesirr.data.layouts import Layout, reshaped
from bayesirr.data.numbers import Marks
from bayesirr.data.ratings import Ratings
from bayesirr.data.rows import not_chosen, other_rows
from bayesirr.data.scores import BLANKS, Scale, Scores, on_scale, read_scale
from bayesirr.data.sources import open_table
from bayesirr.data.summaries import find_summaries
from bayesirr.data.table import Table

REPEATS = ("last", "first", "mean", "keep")


def read_ratings(
    source: Any,
    *,
    item: str | Sequence[str] | None = "item",
    score: str | Sequence[str] | None = None,
    weights: Sequence[float] | Mapping[str, float] | None = None,
    incomplete: str | None = None,
    rater: str | Sequence[str] | None = None,
    rater_columns: Sequence[str] | Mapping[str, str] | None = None,
    item_columns: Sequence[str] | None = None,
    panel: str | None = None,
    stage: str | Mapping[str, str] | None = None,
    best: str | None = None,
    scale: Iterable[Any] | None = None,
    missing: Any = None,
    where: Mapping[str, Any] | None = None,
    repeats: str | None = None,
    summaries: Sequence[str] | None = None,
    match_case: bool | None = None,
    sheet: str | Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """Read and check a table of ratings. Every row becomes a rating, or is counted under a reason.

    Parameters
    ----------
    source
        A pandas or Polars frame, or a CSV, TSV, Excel, Stata, SPSS, R or Parquet file. A list of
        them is stacked, and a column called "source" then names each row's file.
    item, score, rater, panel, stage
        Column names. `item` and `score` default to "item" and "score", and a column called "rater"
        is used. `item` and `rater` may be keys of several columns. `item=None` numbers the rows.
        Stages are "pre", "post" and "nonreader"; `stage` may map them to columns of scores.
    weights
        If `score` lists several criteria, a rating's score is their weighted mean. The default
        weights are equal, and `scale` is that of each criterion.
    incomplete
        For a rating that has only some of the criteria: "skip" it, or "average" those it has.
    rater_columns
        For a wide table: the columns of scores, one a rater. Or a mapping from each seat's column
        of scores to the column that says who sat there.
    item_columns
        For a table with a row for each rater: the columns of scores, one an item.
    best
        "low" or "high". Anything that ranks, restricts or funds needs it.
    scale
        Every possible score in rising order, as numbers or grades.
    missing
        Values to skip as blanks, such as "COI" or -99.
    where
        Read only the rows with these values, as in {"criterion": "merit"}.
    repeats
        Where a rater scored an item twice: the "last" or "first" in the file, or their "mean".
        "keep" takes them for different raters' scores, if `rater` is not given.
    summaries
        Labels of rows or columns to skip as summaries. Any other that only looks like one is real.
    match_case
        Whether labels that differ only in letter case are different. They are refused until told.
    sheet
        The worksheet, or a list of them to stack.
    decimal
        "." or ",", where the numbers leave it in doubt.
    encoding
        For a text file that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    Ratings

    Raises
    ------
    RatingsError
        With every fault found in the table, and its rows.

    Examples
    --------
    >>> bi.read_ratings("scores.csv", item="proposal", score="merit", best="low")
    """
    for name, value, choices in (
        ("best", best, ("low", "high")),
        ("decimal", decimal, (".", ",")),
        ("repeats", repeats, REPEATS),
        ("incomplete", incomplete, ("skip", "average")),
    ):
        if value is not None:
            checks.choice(name, value, choices)
    if match_case not in (None, True, False):
        raise RatingsError(f"`match_case` must be True or False, not {match_case!r}.")
    points = read_scale(scale)
    codes = (
        list(missing)
        if isinstance(missing, Iterable) and not isinstance(missing, str)
        else [missing]
    )
    layout = Layout(item, score, rater, panel, stage, rater_columns, item_columns)
    wanted = [*layout.wanted(), *(where if isinstance(where, Mapping) else [])]
    scores = layout.criteria or [part.score for part in layout.parts()]
    if not layout.criteria and (weights is not None or incomplete is not None):
        raise RatingsError("`weights` and `incomplete` are for criteria. Give `score` several.")
    table = open_table(source, wanted, sheet, encoding, scores)

    reading = _Reading(table, layout.completed(table), match_case, decimal)
    reading.account.missing.extend(filter(None, map(as_text, codes)))
    if where is not None:
        reading.skip_rows("not chosen by `where`", np.flatnonzero(not_chosen(table, where)))
    if layout.criteria:
        reading.read_criteria(weights, points, codes, Marks(decimal, table.decimal))
        # Their weighted mean is on no scale.
        points = None
    else:
        reading.read_scores(points, codes, Marks(decimal, table.decimal))
    reading.tidy_labels()
    reading.skip_summaries(summaries, points)
    reading.settle_incomplete(incomplete)
    reading.skip_blanks()
    reading.check(points)
    reading.settle_repeats(repeats, points)
    if reading.faults:
        raise RatingsError("\n".join(reading.faults))
    return reading.ratings(best, points)


class _Reading:
    """A table on its way to being ratings. Each step drops cells, and gives their rows a reason."""

    def __init__(
        self, table: Table, layout: Layout, match_case: bool | None, decimal: str | None
    ) -> None:
        self.table = table
        self.layout = layout
        self.parts = layout.parts()
        self.long = reshaped(table, layout, decimal)
        self.used = {table.position(name) for name in layout.wanted()}
        self.values = np.zeros(len(self.long.origin))
        self.blank = np.zeros(len(self.values), bool)
        self.reasons: dict[str, np.ndarray] = {}
        self.faults: list[str] = []
        self.account = Account(match_case=match_case)
        self.n_blank = 0
        self.unnamed_raters: str | None = None
        self.criteria: CriteriaCells | None = None

    def drop(self, reason: str, cells: np.ndarray) -> None:
        """Drop cells. A row that is left with none is counted under the first reason given."""
        if cells.any():
            self.reasons[reason] = np.r_[
                self.reasons.get(reason, []), self.long.origin[cells]
            ].astype(int)
            self.long = self.long.take(~cells)
            self.values = self.values[~cells]
            self.blank = self.blank[~cells]

    def skip_rows(self, reason: str, rows: np.ndarray) -> None:
        """Drop every cell of some rows."""
        if len(rows):
            self.drop(reason, np.isin(self.long.origin, rows))

    def read_scores(self, scale: Scale | None, missing: list[Any], marks: Marks) -> None:
        """Turn cells into numbers, and set aside the rows that are no part of the data."""
        self._take(Scores.read(self.long.cells, scale, missing, marks))

    def read_criteria(
        self, weights: Any, scale: Scale | None, missing: list[Any], marks: Marks
    ) -> None:
        """The same for several columns, whose weighted mean is the score."""
        self.criteria = CriteriaCells.read(
            self.table, self.layout.criteria, self.long.origin, weights, scale, missing, marks
        )
        self._take(self.criteria.totals(self.long.origin))

    def settle_incomplete(self, incomplete: str | None) -> None:
        """Refuse, skip or keep the ratings that have only some of the criteria."""
        if self.criteria is None:
            return
        partial = self.criteria.partly_blank(self.long.origin)
        if incomplete == "skip":
            self.blank |= partial
        elif incomplete is None and partial.any():
            self.faults.append(
                f"Some of the criteria are blank in {self.table.place(self.long.origin[partial])}. "
                'Fill them in, or give incomplete="skip" to leave those ratings out, or '
                'incomplete="average" to use the criteria that they have.'
            )

    def _take(self, scores: Scores) -> None:
        self.values = scores.values
        self.blank = scores.blank
        self.account = replace(self.account, marks=scores.marks)
        for reason, rows in other_rows(self.table, self.long, scores).items():
            self.skip_rows(reason, rows)

    def tidy_labels(self) -> None:
        """Take up a column of raters that was not named, and settle differences of letter case."""
        labels = dict(self.long.labels)
        self.unnamed_raters = (
            None if "rater" in labels else faults.likely_raters(self.table, self.used)
        )
        if self.unnamed_raters is not None:
            labels["rater"] = self.table.labels(self.unnamed_raters).take(self.long.origin)
        for role in ("item", "rater", "panel"):
            if role in labels:
                try:
                    labels[role] = by_case(labels[role], self.account.match_case, f"{role}s")
                except RatingsError as error:
                    if (
                        role != "rater"
                        or self.unnamed_raters is None
                        or self._adopts_raters(labels)
                    ):
                        self.faults.append(str(error))
        self.long = replace(self.long, labels=labels)

    def _adopts_raters(self, labels: dict[str, Labels]) -> bool:
        plain = str(self.unnamed_raters).casefold() == "rater"
        return plain and not (labels["rater"].blank & ~self.blank).any()

    def skip_summaries(self, listed: Sequence[str] | None, scale: Scale | None) -> None:
        """Drop the items and raters that are arithmetic on the others, and refuse their like."""
        named = [folded(x) for x in ([listed] if isinstance(listed, str) else listed or [])]
        for role in ("item", "rater") if named else ():
            if unit := self.long.labels.get(role):
                chosen = np.isin([folded(name) for name in unit.names], named)
                self.account.summaries.extend(unit.names[chosen])
                self.drop("summary", chosen[unit.codes])
        if unknown := sorted(set(named) - set(map(folded, self.account.summaries))):
            raise RatingsError(f"`summaries` names {quoted(unknown)}, but no item or rater does.")
        in_seats = isinstance(self.layout.rater_columns, Mapping)
        for role, across in (("item", "rater"), ("rater", "item")):
            labels = self.long.labels
            if role not in labels:
                continue
            column = labels[across].codes if across in labels else self.long.part
            column = self.long.part if in_seats and role == "item" else column
            if "stage" in labels:
                column = column * len(labels["stage"].names) + labels["stage"].codes
            numbered = (
                role == "item" and self.layout.item is None and self.layout.item_columns is None
            )
            unit = labels[role]
            possible = np.zeros(len(column), bool)
            if scale is not None:
                possible = np.isclose(self.values, on_scale(self.values, scale))
            signed = ~labels[across].blank if across in labels else np.ones(len(column), bool)
            found = find_summaries(
                unit, column, self.values, signed=signed, on_scale=possible, real_names=not numbered
            )
            self.account.summaries.extend(unit.names[found.sure])
            skipped = list(found.sure)
            # A blank label is a fault of its own kind, and a row with no scores can do no harm.
            for code in (code for code in found.doubtful if unit.names[code]):
                cells = unit.codes == code
                if np.isnan(self.values[cells]).all():
                    self.account.summaries.append(unit.names[code])
                elif listed is None:
                    self.faults.append(self._doubt(role, unit.names[code], cells))
                else:
                    continue
                skipped.append(code)
            if skipped:
                self.drop("summary", np.isin(unit.codes, skipped))

    def _doubt(self, role: str, name: str, cells: np.ndarray) -> str:
        place = (
            "a column" if role in self.parts[0].fixed else self.table.place(self.long.origin[cells])
        )
        return (
            f"{quoted([name])} ({place}) looks like a total or some other summary, and not like "
            f"one of the {role}s. To skip it, list it in `summaries`. If it is real, give "
            "summaries=[]."
        )

    def skip_blanks(self) -> None:
        """Drop blank scores, and remember the items that are left with none."""
        if self.blank.all() and not self.faults:
            raise RatingsError("There are no ratings: the table has no rows with a score.")
        labels = self.long.labels
        item = labels["item"]
        self.n_blank = int(np.sum(self.blank & ~item.blank))
        if self.n_blank:
            unscored = np.bincount(item.codes, ~self.blank, len(item.names)) == 0
            for at in np.flatnonzero(unscored[item.codes] & ~item.blank):
                panel = (
                    labels["panel"].names[labels["panel"].codes[at]] if "panel" in labels else ""
                )
                name = item.names[item.codes[at]]
                self.account.unscored[name] = self.account.unscored.get(name) or panel
        if self.n_blank and "rater" in labels and self.long.cells.dtype == object:
            marks = read_labels(self.long.cells[self.blank])
            words = [x[:1].isalpha() and folded(x) not in BLANKS for x in marks.names]
            at = np.flatnonzero(self.blank)[np.array(words)[marks.codes]]
            pairs = zip(item.take(at).text(), labels["rater"].take(at).text(), strict=True)
            self.account.declined.extend(map(list, pairs))
        self.drop("no score", self.blank)

    def check(self, scale: Scale | None) -> None:
        """Note every fault in the scores and labels that are left."""
        long = self.long
        where = f"Column {quoted([self.parts[0].score])}" if len(self.parts) == 1 else "The table"
        if self.criteria is None:
            self.faults += faults.in_scores(
                self.table, where, long.cells, self.values, long.origin, scale
            )
        else:
            self.faults += self.criteria.faults(self.table, long.origin)
        self.values = on_scale(self.values, scale)
        columns = {
            role: quoted(list(dict.fromkeys(x for part in self.parts for x in part.named[role])))
            for role in self.parts[0].named
        }
        self.faults += faults.label_faults(self.table, long, columns)
        if "stage" in long.labels:
            stages = faults.read_stages(self.table, long, self.faults)
            self.long = replace(long, labels=long.labels | {"stage": stages})

    def settle_repeats(self, repeats: str | None, scale: Scale | None) -> None:
        """Leave one score for each item, rater and stage, as the user asks."""
        labels = self.long.labels
        unnamed = self.unnamed_raters is not None
        if repeats == "keep" and "rater" in labels and not unnamed:
            raise RatingsError(
                'One rater cannot count twice. Leave out `rater`, or repeats="keep".'
            )
        if repeats not in (None, "keep") and "rater" not in labels:
            raise RatingsError("`repeats` needs to know who gave each score. Give `rater`.")
        key = faults.repeat_keys(labels) if "rater" in labels and repeats != "keep" else None
        if key is not None and repeats is None:
            fault = faults.repeat_fault(self.table, self.long, key, self.used)
            if unnamed:
                fault += (
                    f' If {quoted([self.unnamed_raters])} does not name people, repeats="keep".'
                )
            self.faults.append(fault)
        elif key is not None:
            in_file = np.argsort(self.long.origin, kind="stable")
            extra = np.empty(len(key), bool)
            extra[in_file] = pd.Index(key[in_file]).duplicated(
                "last" if repeats == "last" else "first"
            )
            if repeats == "mean":
                self._average(key, scale)
            self.drop(
                "averaged with a repeat" if repeats == "mean" else "replaced by a repeat", extra
            )
        if unnamed and (repeats == "keep" or not self._adopts_raters(self.long.labels)):
            del self.long.labels["rater"]

    def _average(self, key: np.ndarray, scale: Scale | None) -> None:
        means = pd.Series(self.values).groupby(key).transform("mean").to_numpy()
        nearest = means.round() if scale and isinstance(scale[0], str) else on_scale(means, scale)
        if not self.faults and not np.allclose(means, nearest):
            self.faults.append('The mean of some repeats is off the `scale`. Give repeats="last".')
        self.values = nearest
        if self.criteria is not None:
            self.criteria.average(self.long.origin, key)

    def ratings(self, best: str | None, scale: Scale | None) -> Ratings:
        """The result, with its account of the rows."""
        table = self.table
        origin = self.long.origin
        counted_already = np.zeros(len(table.rows), bool)
        rows = dict(table.above)
        for reason, at in {USED: origin, **self.reasons}.items():
            before = counted_already.sum()
            counted_already[at] = True
            rows[reason] = rows.get(reason, 0) + int(counted_already.sum() - before)
        rows = {USED: rows[USED]} | {reason: n for reason, n in rows.items() if n}
        # The columns of the panel and of a key stay, so that `by` finds them by the user's names.
        spent = set() if self.criteria else {table.position(part.score) for part in self.parts}
        for role in ("item", "rater", "stage"):
            if len(names := self.parts[0].named.get(role, [])) == 1:
                spent.add(table.position(names[0]))
        spent -= {table.position(name) for name in self.parts[0].named.get("panel", [])}
        others = table.cells.iloc[:, [at for at in range(len(table.header)) if at not in spent]]
        labels: dict[str, Any] = self.long.labels
        criteria = self.criteria.of_rows(origin) if self.criteria else None
        return Ratings(
            criteria.total if criteria else self.values,
            criteria=criteria,
            best=best,
            scale=scale,
            n_blank=self.n_blank,
            columns=others.iloc[origin] if others.shape[1] else pd.DataFrame(),
            account=replace(self.account, rows=rows),
            **labels,
        )
