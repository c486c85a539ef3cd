"""Reading a CSV or TSV file. pandas' parser both finds the header and reads the rows."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, counted
from bayesirr.data.cells import shape_of
from bayesirr.data.header import MOST_TITLE_ROWS, best_header, under_header
from bayesirr.data.table import Table

_OPENING = 500_000
_IRREGULAR = "Look for a stray quote mark, or a separator inside a cell that is not in quotes."


def read_text(path: Path, wanted: Sequence[Any], encoding: str | None) -> Table:
    """The table under the header that holds the `wanted` columns."""
    text = _decoded(path, encoding).replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise RatingsError(f"'{path.name}' is empty.")
    opening = text[:_OPENING]
    headers = {}
    for mark in ",;\t|":
        try:
            top = _parse(opening.encode(), mark, max(_widths(opening, mark)), MOST_TITLE_ROWS)
        except pd.errors.ParserError:
            # A quote that never closes must not hide the header. The full read reports it.
            top = _parse(opening.replace('"', "").encode(), mark, opening.count(mark) % 5000 + 1, 1)
        headers[mark] = best_header(top.to_numpy().tolist(), wanted)
    mark = max(headers, key=lambda mark: headers[mark][:2])
    at = headers[mark].at
    widths = _widths(opening, mark)
    n_lines = text.count("\n") + (not text.endswith("\n"))
    content = text.encode()
    del text
    try:
        # The spare column takes a trailing separator.
        grid = _parse(content, mark, max(widths) + 1)
    except pd.errors.ParserError as error:
        raise _irregular(path, str(error)) from error
    if len(grid) < n_lines:
        _refuse_swallowed_rows(grid, at, mark, widths[at])
    spill = np.flatnonzero((grid.iloc[at:, widths[at] :] != "").any(axis=1)) + at
    spill = spill[~grid.iloc[spill, 0].str.startswith("#").to_numpy(bool)]
    if len(spill) and headers[mark].n_wanted:
        raise RatingsError(f"Row {spill[0] + 1} has more cells than the header. {_IRREGULAR}")
    table = under_header(grid.iloc[:, : widths[at]], at, wanted, path.name)
    return replace(table, decimal="," if mark == ";" else ".")


def _decoded(path: Path, encoding: str | None) -> str:
    from bs4 import UnicodeDammit

    content = path.read_bytes()
    try:
        text = (
            content.decode(encoding)
            if encoding
            else UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
        )
    except (LookupError, UnicodeError) as error:
        raise RatingsError(
            f"'{path.name}' cannot be read as {encoding!r}. Correct `encoding`, or leave it out."
        ) from error
    if "\0" in text:
        raise RatingsError(
            f"'{path.name}' is not text in UTF-8 or Windows-1252, nor marked as UTF-16. If it is a "
            'workbook, give it the ending .xlsx. If it is text, try encoding="utf-16-le".'
        )
    return text.removeprefix("\ufeff")


def _widths(opening: str, mark: str) -> list[int]:
    """The number of cells in each of the first rows."""
    escaped = re.escape(mark)
    bare = re.sub(rf'(^|{escaped}) *"[^"]*(?:""[^"]*)*"', r"\1", opening, flags=re.MULTILINE)
    return [line.count(mark) + 1 for line in bare.split("\n", MOST_TITLE_ROWS)[:MOST_TITLE_ROWS]]


def _parse(content: bytes, mark: str, width: int, n_rows: int | None = None) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        return pd.read_csv(
            io.BytesIO(content),
            sep=mark,
            names=range(width),
            nrows=n_rows,
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )


def _irregular(path: Path, reason: str) -> Exception:
    if "out of memory" in reason:
        return MemoryError()
    if found := re.search(r"EOF inside string starting at row (\d+)", reason):
        return RatingsError(
            f"A quote mark opens a cell in row {int(found[1]) + 1} and is never closed. Remove it."
        )
    reason = reason.split("C error: ")[-1].strip()
    return RatingsError(f"'{path.name}' is not a regular table: {reason}. {_IRREGULAR}")


def _refuse_swallowed_rows(grid: pd.DataFrame, at: int, mark: str, width: int) -> None:
    """A cell may hold several lines of prose, but not lines that are plainly rows of the table."""
    body = grid.iloc[at + 1 :]
    values = {column: set(cells) - {""} for column, cells in body.items()}
    shapes = {shape_of(cell) for cell in values[0] if re.search(r"\d", cell) and "\n" not in cell}
    for column, cells in body.items():
        for row, cell in cells[cells.str.contains("\n", regex=False)].items():
            lines = [line.split(mark) for line in cell.split("\n")[1:] if mark in line]
            alike = [line for line in lines if _is_a_row(line, column, values, shapes)]
            if cell.count(mark) >= max(width - 1, 1) and len(alike) > len(lines) / 2:
                raise RatingsError(
                    f"A stray quote mark opens a cell in row {row + 1}, and so swallows the next "
                    f"{counted(cell.count(chr(10)), 'row')}. Remove that quote mark."
                )


def _is_a_row(line: list[str], column: int, values: dict[int, set[str]], shapes: set[str]) -> bool:
    """Whether two of a line's cells, or all that can be compared, are like their columns'."""
    first = line[0] in values[0] or shape_of(line[0]) in shapes
    # Prose has a space after each comma, so that counts against a line that starts like no row.
    cells = [cell.strip() if first else cell for cell in line]
    others = [x in values.get(at, ()) for at, x in enumerate(cells) if at not in (0, column)]
    numbered = first and not line[0].isdigit()
    return numbered or first + sum(others) >= min(2, 1 + len(others))
