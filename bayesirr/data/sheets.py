"""Finding the table in a CSV, TSV or Excel file."""

import csv
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.common.files import PathLike
from bayesirr.data.cells import as_text, column_position, folded

MOST_BYTES = 2_000_000_000
MOST_TITLE_ROWS = 50
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    """Cells under their header, with the row number that the user sees for the first of them."""

    cells: pd.DataFrame
    first_row: int = 1
    usual_decimal: str = "."

    def column(self, name: str) -> np.ndarray:
        """The cells of one column."""
        return np.asarray(self.cells.iloc[:, column_position(name, list(self.cells.columns))])


def open_sheet(source: PathLike | pd.DataFrame, wanted: Sequence[str], sheet: str | None) -> Sheet:
    """The table whose header holds the `wanted` columns."""
    if isinstance(source, pd.DataFrame):
        in_index = [n for n in source.index.names if n is not None and n not in source.columns]
        return Sheet((source.reset_index(in_index) if in_index else source).reset_index(drop=True))
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        raise RatingsError(f"Expected a path or a DataFrame, but got {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.exists() or path.is_dir():
        raise RatingsError(f"There is no file '{source}'. Check the name and the folder.")
    if path.stat().st_size > MOST_BYTES:
        raise RatingsError(
            f"'{path.name}' is over the limit of {MOST_BYTES / 1e9:g} GB. "
            "Save only the columns that the analysis needs."
        )
    if path.suffix.lower() in WORKBOOKS:
        return _from_workbook(path, wanted, sheet)
    return _from_text(path, wanted)


def _best_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, int, int]:
    """The row most like the header: its wanted names, its filled cells, and its position."""
    names = {folded(name) for name in wanted}
    found = [
        (len(names & set(map(folded, row))), sum(bool(as_text(cell)) for cell in row), at)
        for at, row in enumerate(rows)
    ]
    return max(found, key=lambda row: (row[0], row[1] > 1, -row[2]), default=(0, 0, 0))


def _from_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise RatingsError(f"There is no sheet '{sheet}'. The sheets are {quoted(names)}.")
            grids = {
                name: _grid(book, name, merges=path.suffix.lower() != ".ods")
                for name in (names if sheet is None else [sheet])
            }
    except CalamineError as error:
        raise RatingsError(
            f"'{path.name}' is not a readable workbook ({error}). Save it again as .xlsx or .csv."
        ) from error
    headers = {name: _best_header(grid[:MOST_TITLE_ROWS], wanted) for name, grid in grids.items()}
    complete = [name for name in grids if headers[name][0] == len(set(map(folded, wanted)))]
    if len(complete) > 1:
        raise RatingsError(
            f"Sheets {quoted(complete)} all have these columns. Name one in `sheet`."
        )
    name = max(headers, key=lambda name: headers[name][:2])
    grid = grids[name]
    at = headers[name][2]
    if not grid:
        raise RatingsError(f"'{path.name}' is empty.")
    return Sheet(pd.DataFrame(grid[at + 1 :], columns=grid[at], dtype=object), at + 2)


def _grid(book: Any, name: str, merges: bool) -> list[list[Any]]:
    """A worksheet's cells. One that is merged over several rows belongs to each of them."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in grid[top + 1 : bottom + 1]:
            row[column : column + 1] = grid[top][column : column + 1]
    return grid


def _from_text(path: Path, wanted: Sequence[str]) -> Sheet:
    from charset_normalizer import from_bytes

    match = from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=2
    ).best()
    text = str(match or "")
    if match is None or "\0" in text:
        raise RatingsError(
            f"'{path.name}' is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV (UTF-8) "
            "or as .xlsx."
        )
    if not text or text.isspace():
        raise RatingsError(f"'{path.name}' is empty.")
    opening = text[:120_000]
    tops = {
        mark: list(
            islice(
                csv.reader(io.StringIO(opening, newline=""), delimiter=mark, skipinitialspace=True),
                MOST_TITLE_ROWS,
            )
        )
        for mark in ",;\t|"
    }
    headers = {mark: _best_header(rows, wanted) for mark, rows in tops.items()}
    mark = max(headers, key=lambda mark: headers[mark][:2])
    at = headers[mark][2]
    header = tops[mark][at]
    for name in wanted:
        column_position(name, header)
    content = io.BytesIO(text.encode())
    del text, match
    cells = _parse(content, mark, at + 1, len(header), path.name)
    return Sheet(cells.set_axis(header, axis=1), at + 2, "," if mark == ";" else ".")


def _parse(content: io.BytesIO, mark: str, skip: int, width: int, name: str) -> pd.DataFrame:
    advice = "Look for a stray quote, or a separator inside a cell that is not in quotes."
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            # Reading the header as data stops pandas from guessing the width from the first row.
            # The spare column takes a trailing separator.
            cells = pd.read_csv(
                content,
                sep=mark,
                skiprows=skip - 1,
                names=range(width + 1),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            ).iloc[1:]
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            reason = str(error).split("C error: ")[-1].strip()
            if "out of memory" in reason:
                raise MemoryError from error
            raise RatingsError(f"'{name}' is not a regular table: {reason}. {advice}") from error
    spill = np.flatnonzero(cells[width].to_numpy() != "")
    if len(spill):
        raise RatingsError(f"Row {spill[0] + skip + 1} has more cells than the header. {advice}")
    return cells.drop(columns=width).reset_index(drop=True)
