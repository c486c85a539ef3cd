"""Finding the header among the first rows of a file or sheet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import as_text, folded
from bayesirr.data.table import Table, unnamed

MOST_TITLE_ROWS = 50
_NUMBER = re.compile(r"[+-]?[\d.,]+")


class Header(NamedTuple):
    """How many of the wanted names a row has, how many cells, and its position."""

    n_wanted: int
    n_filled: int
    at: int


def best_header(rows: Sequence[Sequence[Any]], wanted: Sequence[Any]) -> Header:
    """The row with most of the wanted names, or else the first that is nearly full."""
    names = {folded(name) for name in wanted} - {""}
    found = [
        Header(len(names & set(map(folded, row))), sum(bool(as_text(cell)) for cell in row), at)
        for at, row in enumerate(rows[:MOST_TITLE_ROWS])
    ]
    most = max((row.n_filled for row in found), default=0)
    full = max(most / 2, most - 2)
    return max(found, key=lambda x: (x.n_wanted, x.n_filled > full, -x.at), default=Header(0, 0, 0))


def under_header(grid: pd.DataFrame, at: int, wanted: Sequence[Any], name: str) -> Table:
    """The cells below row `at`, named by it and by any second row of the header."""
    top = [[as_text(cell) for cell in row] for row in grid.iloc[: at + 2].to_numpy()]
    filled = [cell for cell in top[at] if cell]
    if not filled:
        raise RatingsError(f"'{name}' is empty.")
    numeric = sum(bool(_NUMBER.fullmatch(cell)) for cell in filled)
    if not set(map(folded, wanted)) & set(map(folded, filled)) and numeric == len(filled):
        raise RatingsError(
            f"'{name}' has no header: its first row holds numbers. Add a row of column names."
        )
    for first in (at - 1, at):
        if first >= 0 and first + 1 < len(top) and (levels := _levels(*top[first : first + 2])):
            names = [" ".join(dict.fromkeys(filter(None, pair))) for pair in levels]
            # Names that the one row alone can give are read from it.
            if first == at or not wanted or not all(top[at].count(as_text(x)) == 1 for x in wanted):
                return replace(_named(grid, names, first, 2, name), levels=levels)
    return _named(grid, top[at], at, 1, name)


def _named(grid: pd.DataFrame, names: list[str], at: int, n_header: int, name: str) -> Table:
    cells = grid.iloc[at + n_header :]
    used = [x for x, text in enumerate(names) if text or cells.iloc[:, x].ne("").any()]
    header = [names[x] or unnamed(x) for x in used]
    return Table.of(cells.iloc[:, used].set_axis(header, axis=1), name, at, n_header)


def _levels(upper: list[str], lower: list[str]) -> tuple[tuple[str, str], ...]:
    """Each column's two names, if the upper ones span the same lower ones again and again."""
    spans = []
    above = ""
    for high, low in zip(upper, lower, strict=True):
        above = high or (above if low else "")
        spans.append((above, low))
    groups: dict[str, list[str]] = {}
    for high, low in spans:
        if high and low and high != low:
            groups.setdefault(high, []).append(low)
    wide = [lows for lows in groups.values() if len(lows) > 1]
    repeated = len(wide) > 1 and all(len(set(x)) == len(x) and set(x) & set(wide[0]) for x in wide)
    if repeated and not any(_NUMBER.fullmatch(low) for lows in wide for low in lows):
        return tuple(spans)
    return ()
