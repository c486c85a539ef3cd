"""Reading the sheets of an Excel or OpenDocument file."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import UNSAVED_FORMULA, folded
from bayesirr.data.header import MOST_TITLE_ROWS, best_header, under_header
from bayesirr.data.table import Table, nearest

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
Grid = list[list[Any]]


def read_workbook(
    path: Path, wanted: Sequence[Any], sheets: Sequence[str] | None, scores: Sequence[Any]
) -> list[Table]:
    """The named sheets, or else the one visible sheet that has the `wanted` columns."""
    grids, hidden = _grids(path, sheets, set(map(folded, scores)))
    headers = {name: best_header(grid, wanted) for name, grid in grids.items()}
    if sheets is None:
        n_wanted = len(set(map(folded, wanted)))
        complete = [name for name in grids if n_wanted and headers[name].n_wanted == n_wanted]
        if len(complete) > 1:
            raise RatingsError(
                f"Sheets {quoted(complete)} all have these columns. Name one in `sheet`, or list "
                'them all there. If each is one rater\'s, add rater="source".'
            )
        sheets = [max(headers, key=lambda name: (headers[name].n_wanted, len(grids[name])))]
    if empty := [name for name in sheets if not grids[name]]:
        others = f" Hidden sheets ({quoted(hidden)}) are read only if named." if hidden else ""
        raise RatingsError(f"Sheet {quoted(empty)} of '{path.name}' is empty.{others}")
    return [
        under_header(pd.DataFrame(grids[name], dtype=object), headers[name].at, wanted, name)
        for name in sheets
    ]


def _grids(
    path: Path, sheets: Sequence[str] | None, scores: set[str]
) -> tuple[dict[str, Grid], list[str]]:
    """The cells of the named sheets, or of every visible one, and the names of the hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            found = [x for x in book.sheets_metadata if x.typ == SheetTypeEnum.WorkSheet]
            names = [x.name for x in found]
            hidden = [x.name for x in found if x.visible != SheetVisibleEnum.Visible]
            if unknown := [name for name in sheets or [] if name not in names]:
                raise RatingsError(
                    f"There is no sheet '{unknown[0]}'.{nearest(unknown[0], names)} The sheets are "
                    f"{quoted(names)}."
                )
            chosen = sheets or [name for name in names if name not in hidden]
            grids = {
                name: _grid(book, name, path.suffix.lower() != ".ods", scores) for name in chosen
            }
    except CalamineError as error:
        raise _unreadable(path, error) from error
    if not grids:
        raise RatingsError(f"'{path.name}' has no visible sheet. Name one in `sheet`.")
    if path.suffix.lower() in (".xlsx", ".xlsm") and _may_lack_values(path):
        _mark_unsaved_formulas(path, grids)
    return grids, hidden


def _unreadable(path: Path, error: Exception) -> RatingsError:
    with path.open("rb") as file:
        opening = file.read(400).lower()
    cause = f"is not a readable workbook ({error})"
    if b"<?xml" in opening or b"<workbook" in opening:
        cause = "is in Excel's 2003 XML format, whatever its name says"
    elif b"<html" in opening or b"<table" in opening:
        cause = "is a web page, whatever its name says"
    return RatingsError(f"'{path.name}' {cause}. Open it, and save it as .xlsx or .csv.")


def _grid(book: Any, name: str, merges: bool, scores: set[str]) -> Grid:
    """A worksheet's cells. One merged over several rows is in each, unless it is a score."""
    from python_calamine import CellError

    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    grid = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        above = [row[column] for row in grid[: min(top, MOST_TITLE_ROWS)] if column < len(row)]
        if scores.intersection(map(folded, above)):
            continue
        for row in grid[top + 1 : bottom + 1]:
            row[column : column + 1] = grid[top][column : column + 1]
    return grid


def _may_lack_values(path: Path) -> bool:
    """Whether any formula is followed by no value. This spares most files a second, slow read."""
    bare = re.compile(rb"(?:</(?:\w+:)?f>|<f [^>]*/>)\s*(?!\s*<(?:\w+:)?v>[^<])")
    with zipfile.ZipFile(path) as archive:
        return any(bare.search(archive.read(x)) for x in archive.namelist() if "worksheets/" in x)


def _mark_unsaved_formulas(path: Path, grids: dict[str, Grid]) -> None:
    """Calamine gives a blank for a formula that was never worked out. openpyxl can tell."""
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True)) as formulas,
        closing(load_workbook(path, read_only=True, data_only=True)) as values,
    ):
        for name, grid in grids.items():
            for written, stored in zip(formulas[name].rows, values[name].rows, strict=True):
                for cell, result in zip(written, stored, strict=True):
                    # A formula that came to empty text has the type "str", and is a true blank.
                    if cell.data_type == "f" and result.value is None and result.data_type == "n":
                        grid.extend([] for _ in range(cell.row - len(grid)))
                        row = grid[cell.row - 1]
                        row.extend([""] * (cell.column - len(row)))
                        row[cell.column - 1] = UNSAVED_FORMULA
