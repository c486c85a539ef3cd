"""Reshaping: every layout becomes one long table, with a row for each cell of a score."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import Labels, as_text, folded, joined, read_labels, side_by_side
from bayesirr.data.table import Table, nearest, unnamed

MOST_RATINGS = 50_000_000
ROLES = ("item", "rater", "panel", "stage")


@dataclass(frozen=True)
class Part:
    """One column of scores. For each role, `named` gives its columns and `fixed` its one label."""

    score: Any
    named: dict[str, list[Any]]
    fixed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """The options of `read_ratings` that say where things are."""

    item: Any
    score: Any
    rater: Any
    panel: Any
    stage: Any
    rater_columns: Any
    item_columns: Any

    def __post_init__(self) -> None:
        given = {name for name, value in vars(self).items() if value is not None}
        if not isinstance(self.stage, Mapping):
            given -= {"stage"}
        spread = sorted(given & {"score", "rater_columns", "item_columns", "stage"})
        if len(spread) > 1:
            raise RatingsError(
                f"`{spread[0]}` and `{spread[1]}` both say where the scores are. Give one of them."
            )
        if {"rater", "rater_columns"} <= given:
            raise RatingsError("`rater_columns` names the raters itself. Leave out `rater`.")
        if "item_columns" in given and self.item not in (None, "item"):
            raise RatingsError("`item_columns` names the items itself. Leave out `item`.")

    @property
    def criteria(self) -> list[Any]:
        """The columns of `score`, if it names several. The first stands for them in `parts`."""
        columns = checks.several("score", self.score)
        return columns if len(columns) > 1 else []

    def parts(self) -> list[Part]:
        """The columns of scores, each with the sources of its labels."""
        named = {
            role: checks.several(role, name)
            for role in ROLES
            if (name := getattr(self, role)) is not None and not isinstance(name, Mapping)
        }
        if isinstance(self.rater_columns, Mapping):
            seats = checks.several("rater_columns", self.rater_columns.items())
            return [Part(score, named | {"rater": [name]}) for score, name in seats]
        if self.rater_columns is not None:
            columns = checks.several("rater_columns", self.rater_columns)
            return [Part(score, named, {"rater": score}) for score in columns]
        if self.item_columns is not None:
            named.pop("item", None)
            columns = checks.several("item_columns", self.item_columns)
            return [Part(score, named, {"item": score}) for score in columns]
        if isinstance(self.stage, Mapping):
            stages = checks.several("stage", self.stage.items())
            return [Part(score, named, {"stage": stage}) for stage, score in stages]
        return [
            Part("score" if self.score is None else checks.several("score", self.score)[0], named)
        ]

    def wanted(self) -> list[Any]:
        """Every column that is named, once."""
        parts = self.parts()
        labels = dict.fromkeys(x for part in parts for names in part.named.values() for x in names)
        return [*labels, *(part.score for part in parts), *self.criteria[1:]]

    def completed(self, table: Table) -> "Layout":
        """The same, with what the table's own header makes plain."""
        layout = self
        if self.rater is None and isinstance(self.score, str) and not table.has(self.score):
            # Under a header of two rows, one name may stand for a column of each rater's.
            names = zip(table.header, table.levels, strict=False)
            if columns := [name for name, pair in names if folded(self.score) in map(folded, pair)]:
                layout = replace(layout, score=None, rater_columns=columns)
        if self.item != "item" or self.item_columns is not None or table.has("item"):
            return layout
        if table.header[:1] == [unnamed(0)] and layout.rater_columns is not None:
            return replace(layout, item=unnamed(0))
        raise RatingsError(
            f"There is no column 'item'.{nearest('item', table.header)} Name the items' column "
            "in `item`, or give item=None if each row is one. "
            f"The columns are {quoted(table.header, most=12)}."
        )


@dataclass(frozen=True, eq=False)
class Long:
    """Cells of scores with their labels, their row of the table, and their column of scores."""

    cells: np.ndarray
    labels: dict[str, Labels]
    origin: np.ndarray
    part: np.ndarray

    def take(self, keep: np.ndarray) -> "Long":
        """Some of the cells, by a mask or by positions."""
        if keep.dtype == bool and keep.all():
            return self
        labels = {role: found.take(keep) for role, found in self.labels.items()}
        return Long(self.cells[keep], labels, self.origin[keep], self.part[keep])


def reshaped(table: Table, layout: Layout, decimal: str | None) -> Long:
    """The table in long form, one column of scores after another."""
    parts = layout.parts()
    scores = [table.position(part.score) for part in parts]
    read_as_scores = [*scores, *map(table.position, layout.criteria[1:])]
    for role in ROLES:
        labelled = {table.position(name) for part in parts for name in part.named.get(role, [])}
        # A column may be part of an item's key and its panel too, but nothing else twice.
        if twice := [at for at in read_as_scores if at in labelled or read_as_scores.count(at) > 1]:
            raise RatingsError(
                f"Column {quoted([table.header[twice[0]]])} is named twice. Name it once."
            )
    for role in ("rater", "stage"):
        names = [parts[0].named.get(x, []) for x in ("item", role)]
        if names[1] and [*map(table.position, names[0])] == [*map(table.position, names[1])]:
            raise RatingsError(f"Column {quoted(names[1])} is named twice. Name it once.")
    n_rows = len(table.rows)
    if n_rows * len(parts) > MOST_RATINGS:
        raise RatingsError(f"The table is over the limit of {MOST_RATINGS:,} ratings.")
    origin = np.tile(np.arange(n_rows), len(parts))
    part = np.repeat(np.arange(len(parts)), n_rows)

    def read(names: list[Any]) -> Labels:
        return side_by_side([table.labels(name) for name in names])

    labels = {}
    for role, names in parts[0].named.items():
        if all(x.named[role] == names for x in parts):
            column = read(names)
            repeated = Labels(np.tile(column.codes, len(parts)), column.names)
            labels[role] = repeated if len(parts) > 1 else column
        else:
            labels[role] = joined([read(x.named[role]) for x in parts])
    for role in parts[0].fixed:
        column = read_labels(
            np.array([_own_name(x.fixed[role], parts, table) for x in parts], object)
        )
        labels[role] = Labels(column.codes[part], column.names)
    if "item" not in labels:
        labels["item"] = Labels(origin, np.arange(1, n_rows + 1).astype(str).astype(object))
    columns = [np.asarray(table.cells.iloc[:, at]) for at in scores]
    if len({column.dtype.kind in "iuf" for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    long = Long(np.concatenate(columns), labels, origin, part)
    return long if "rater" in labels or layout.criteria else _exploded(long, decimal)


def _own_name(name: Any, parts: list[Part], table: Table) -> Any:
    """A column's name, less the half of a two-row header that all the columns of scores share."""
    if table.levels and table.has(name):
        pairs = [table.levels[table.position(part.score)] for part in parts]
        for shared, own in ((0, 1), (1, 0)):
            if len(parts) > 1 and len({pair[shared] for pair in pairs}) == 1:
                return table.levels[table.position(name)][own]
    return name


_BRACKETS = re.compile(r"c?[\[({](.*)[\])}]", re.DOTALL)
# In order of precedence, so that decimal commas stay within their numbers.
_SEPARATORS = {
    ";": re.compile(r";\s*\d"),
    "|": re.compile(r"\|\s*\d"),
    ", ": re.compile(r"\d, +\d"),
    ",": re.compile(r"^\d\d?(?:,\d\d?){2,}$|^c?[\[({].*\d,\d"),
}
_PAIR = re.compile(r"^\d\d?,\d\d?$")


def _exploded(long: Long, decimal: str | None) -> Long:
    """A cell for each score, where most cells list several. A lone '3; 4' stays a fault."""
    if long.cells.dtype != object:
        return long
    sample = [cell for cell in long.cells[:200] if as_text(cell)]
    texts = [cell.strip() for cell in sample if isinstance(cell, str)]
    signs = dict(_SEPARATORS)
    if decimal == ".":
        signs[","] = re.compile(f"{signs[','].pattern}|{_PAIR.pattern}")
    elif decimal == ",":
        del signs[","]
    separator = next((mark for mark, sign in signs.items() if any(map(sign.search, texts))), None)
    n_lists = sum(isinstance(cell, list | tuple | np.ndarray) for cell in sample)
    n_lists += sum(bool(_BRACKETS.fullmatch(x) or (separator and separator in x)) for x in texts)
    if 2 * n_lists <= len(sample):
        return long
    lists = [_members(cell, separator) or [""] for cell in long.cells]
    rows = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
    cells = np.fromiter((cell for members in lists for cell in members), object, len(rows))
    return replace(long.take(rows), cells=cells)


def _members(cell: Any, separator: str | None) -> list[Any]:
    if not isinstance(cell, str):
        return list(cell) if isinstance(cell, list | tuple | np.ndarray) else [cell]
    inside = found[1] if (found := _BRACKETS.fullmatch(cell.strip())) else cell
    members = [member.strip(" '\"") for member in inside.split(separator or ";")]
    return ["" if member == "None" else member for member in members]
