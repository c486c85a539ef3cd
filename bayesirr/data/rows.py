"""The rows of a table that are not ratings, and why."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import ERROR_CELL, as_text, folded, read_labels, shape_of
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
        column = read_labels(table.column(name))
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
    # Prose alone in its row is a note, unless the items have such titles too.
    items = long.labels["item"].take(scored[long.origin]).names[:1000]
    wordy = any(map(_is_prose, items))
    kinds = {
        "empty": n_filled == 0,
        "comment": np.array([_is_comment(text) for text in first], bool),
        "header": (like_header >= np.minimum(2, n_filled)) & (2 * like_header > n_filled),
        "note": (n_filled == 1) & np.array([_is_prose(text) and not wordy for text in first], bool),
    }
    kinds["header"] |= np.isin(quiet, _extra_headers(table, long, scores, scored))
    reason = np.select(list(kinds.values()), range(len(kinds)), -1)
    return {name: quiet[reason == at] for at, name in enumerate(kinds)}


def _is_comment(text: str) -> bool:
    return bool(re.match(r"#(?!\d)|//", text)) and not ERROR_CELL.fullmatch(text)


def _is_prose(text: str) -> bool:
    return len(text.split()) > 3 or ": " in text


def _extra_headers(table: Table, long: Long, scores: Scores, scored: np.ndarray) -> list[int]:
    """Rows just under a header that describe the columns, as survey tools write them."""
    found: list[int] = []
    item = long.labels["item"]
    real = item.take(scored[long.origin]).names
    numbered = all("0" in shape_of(name) for name in real[:200])
    starts = np.flatnonzero(np.diff(table.source.codes, prepend=-1)).tolist()
    for start in starts if len(real) else []:
        extra = []
        for row in range(start, min(start + MOST_EXTRA_HEADERS, len(scored))):
            cells = long.origin == row
            if scored[row] or scores.blank[cells].any():
                break
            texts = [as_text(cell) for cell in long.cells[cells]]
            name = item.names[item.codes[cells][0]]
            # A real first rating with a bad score has labels like those of the other rows.
            strange = not name or (name not in real and numbered and "0" not in shape_of(name))
            extra.append(row)
            if strange or any("ImportId" in text for text in texts):
                found += extra
                extra = []
    return found
