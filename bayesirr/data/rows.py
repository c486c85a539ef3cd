"""The rows of a table that are not ratings, and why."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import ERROR_CELL, as_text, folded, shape_of
from bayesirr.data.layouts import Long
from bayesirr.data.scores import Scores
from bayesirr.data.table import Table, nearest

MOST_EXTRA_HEADERS = 3


def not_chosen(table: Table, where: Any) -> np.ndarray:
    """The rows that `where` leaves out. A column may be given one value or several."""
    if not isinstance(where, Mapping):
        raise RatingsError("`where` must map columns to values, as in {'criterion': 'merit'}.")
    chosen = np.ones(len(table.rows), bool)
    for name, values in where.items():
        column = table.labels(name)
        present = [folded(text) for text in column.names]
        wanted = [folded(value) for value in checks.several("where", values)]
        if absent := [value for value in wanted if value not in present]:
            raise RatingsError(
                f"`where` finds no {quoted(absent)} in column {quoted([name])}."
                f"{nearest(absent[0], column.names)} Its values are {quoted(column.names)}."
            )
        chosen &= np.isin(present, wanted)[column.codes]
    return ~chosen


def other_rows(table: Table, long: Long, scores: Scores) -> dict[str, np.ndarray]:
    """The positions of rows that are no part of the data, by reason."""
    n_rows = len(table.rows)
    scored = np.bincount(long.origin, ~np.isnan(scores.values), n_rows) > 0
    extra = _extra_headers(table, long, scores)
    scored[extra] = False
    quiet = np.flatnonzero(~scored)
    if not len(quiet):
        return {}
    texts = (
        table.cells.iloc[quiet].drop(columns="source", errors="ignore").astype(object).map(as_text)
    )
    n_filled = (texts != "").sum(axis=1).to_numpy()
    first = np.array([next(filter(None, row), "") for row in texts.to_numpy()], object)
    header = np.array([folded(name) for name in texts.columns], object)
    like_header = (texts.map(folded).to_numpy() == header).sum(axis=1)
    # Prose alone in its row is a note, unless it could be one of the items' titles.
    items = long.labels["item"].take(scored[long.origin]).names[:1000]
    numbered = all("0" in shape_of(name) and not _is_prose(name) for name in items)
    wordy = any(": " in name for name in items)
    prose = [
        _is_prose(x) if numbered else (": " in x and not wordy) or x.endswith(".") for x in first
    ]
    kinds = {
        "empty": n_filled == 0,
        "comment": np.array([_is_comment(text) for text in first], bool),
        "header": (like_header >= np.minimum(2, n_filled)) & (2 * like_header > n_filled),
        "note": (n_filled == 1) & np.array(prose, bool),
    }
    kinds["header"] |= np.isin(quiet, extra)
    reason = np.select(list(kinds.values()), range(len(kinds)), -1)
    return {name: quiet[reason == at] for at, name in enumerate(kinds)}


def _is_comment(text: str) -> bool:
    return bool(re.match(r"#(?!\d)|//", text)) and not ERROR_CELL.fullmatch(text)


def _is_prose(text: str) -> bool:
    return len(text.split()) > 3 or ": " in text


def _extra_headers(table: Table, long: Long, scores: Scores) -> list[int]:
    """Rows just under a header that describe the columns, as survey tools write them."""
    found: list[int] = []
    ends = np.flatnonzero(np.diff(table.source.codes, prepend=-1, append=-1)).tolist()
    for start, end in pairwise(ends):
        rows = []
        for row in range(start, min(start + MOST_EXTRA_HEADERS, end - 1)):
            cells = np.flatnonzero(long.origin == row)
            texts = [as_text(cell) for cell in long.cells[cells]]
            worded = all(re.search(r"[^\W\d]{2}|\d-\d", text) for text in texts)
            if not len(cells) or not worded or scores.blank[cells].any():
                break
            rows.append(row)
            if any("ImportId" in text for text in texts) or _has_strange_labels(
                long, cells, scores
            ):
                found += rows
                rows = []
    return found


def _has_strange_labels(long: Long, cells: np.ndarray, scores: Scores) -> bool:
    """Whether a row's labels are unlike other rows', as those of a bad first rating are not."""
    item = long.labels["item"]
    name = item.names[item.codes[cells[0]]]
    numeric = not np.isnan(scores.values[cells]).all()
    if not name:
        return not numeric
    shapes = [shape_of(other) for other in item.names[MOST_EXTRA_HEADERS:200] if other != name]
    unlike = bool(shapes) and all("0" in x for x in shapes) and shape_of(name) not in shapes
    # In a long table, other rows' items and raters come again, and this row's do not.
    alone = [
        labels.counts[labels.codes[cells[0]]] == 1
        and np.mean(labels.counts[labels.codes] > 1) > 0.7
        for role, labels in long.labels.items()
        if role in ("item", "rater")
    ]
    sentence = len(as_text(long.cells[cells[0]]).split()) > 1
    if numeric:
        return all(alone) and sentence and (unlike or len(alone) == 2)
    return (unlike and item.counts[item.codes[cells[0]]] == len(cells)) or (all(alone) and sentence)
