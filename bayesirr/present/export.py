"""`write_tables`: results as a spreadsheet or a CSV file, with labels kept as text."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.files import PathLike, replacing
from bayesirr.common.result import Result, flat
from bayesirr.decisions.sheets import NUMBER_FORMATS

FORMATS = (".csv", ".xlsx")
MOST_SHEET_ROWS = 1_048_575
MOST_SHEET_COLUMNS = 16_384
MOST_CELL_TEXT = 32_767
# In characters.
WIDEST = 100


def named_tables(results: Any) -> dict[str, pd.DataFrame]:
    """The tables of a result, a table, or a list or mapping of either, under distinct names."""
    if isinstance(results, pd.DataFrame):
        return {"table": results}
    if isinstance(results, Result):
        return results.tables()
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise RatingsError(f"Expected results or tables, but got {type(results).__name__}.")
    found: dict[str, pd.DataFrame] = {}
    for key, part in (
        results.items() if isinstance(results, Mapping) else ((None, x) for x in results)
    ):
        for name, table in named_tables(part).items():
            if key is not None:
                name = str(key) if isinstance(part, pd.DataFrame) else f"{key} {name}"
            found[_unused(name, found)] = table
    return found


def _unused(name: str, taken: Iterable[str]) -> str:
    used = {text.casefold() for text in taken}
    options = (name, *(f"{name[:26]}_{n}" for n in range(2, len(used) + 2)))
    return next(option for option in options if option.casefold() not in used)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as plain values that JSON can hold: None stands for a blank or an infinity."""
    rows = flat(table).to_dict("records")
    return [
        {
            name: None if isinstance(x, float) and not math.isfinite(x) else x
            for name, x in row.items()
        }
        for row in rows
    ]


def write_tables(results: Any, path: PathLike) -> Path:
    """Write every table to a sheet of an .xlsx file, or the first table to a .csv file.

    A workbook with a funding decision opens on it, with plain headings.
    Numbers are not rounded. In a CSV file, a label that a spreadsheet would run as a formula gets
    a leading apostrophe.

    Returns
    -------
    Path

    Examples
    --------
    >>> bi.write_tables(bi.estimate_irr(ratings), "results.xlsx")
    """
    if isinstance(results, Iterator):
        results = list(results)
    return write_named(named_tables(results), path, front_sheets(results))


def front_sheets(results: Any) -> dict[str, pd.DataFrame]:
    """The sheets for readers that any of the results has."""
    if isinstance(results, Result):
        return results.front_sheets()
    if isinstance(results, pd.DataFrame):
        return {}
    return named_tables(
        map(front_sheets, results.values() if isinstance(results, Mapping) else results)
    )


def write_named(
    tables: dict[str, pd.DataFrame], path: PathLike, front: dict[str, pd.DataFrame]
) -> Path:
    """`write_tables`, with the `front` sheets first in a workbook."""
    target = Path(path)
    if target.suffix.lower() not in FORMATS:
        raise RatingsError(f"Cannot write tables to '{path}'. The name must end in .csv or .xlsx.")
    if not tables:
        raise RatingsError(
            "There are no tables to write. For the ratings themselves, pass their `table`."
        )
    content = (
        _csv(next(iter(tables.values())))
        if target.suffix.lower() == ".csv"
        else _workbook(named_tables([front, tables]), len(front))
    )
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return target


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def csv_lines(table: pd.DataFrame) -> list[str]:
    """The header and each row, with labels that no spreadsheet would run."""
    cells = flat(table).astype(object).map(_inert).rename(columns=_inert)
    # A label may hold a line break, so the rows are parted by a character that none holds.
    text = cells.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\x1e")
    return text.split("\x1e")[:-1]


def _csv(table: pd.DataFrame) -> bytes:
    # Excel needs the byte-order mark to read the file as UTF-8.
    return "".join(line + os.linesep for line in csv_lines(table)).encode("utf-8-sig")


def _require_room(name: str, cells: pd.DataFrame) -> None:
    """xlsxwriter would cut a table to Excel's limits without a word."""
    words = [*cells.columns, *cells.select_dtypes(exclude="number").to_numpy().ravel()]
    sizes = {
        f"{MOST_SHEET_ROWS:,} rows": len(cells) / MOST_SHEET_ROWS,
        f"{MOST_SHEET_COLUMNS:,} columns": cells.shape[1] / MOST_SHEET_COLUMNS,
        f"{MOST_CELL_TEXT:,} characters in a cell": max((len(str(x)) for x in words), default=0)
        / MOST_CELL_TEXT,
    }
    for limit, share in sizes.items():
        if share > 1:
            raise RatingsError(
                f"Table '{name}' is over Excel's limit of {limit}. Write it to .csv."
            )


def _workbook(tables: dict[str, pd.DataFrame], n_front: int) -> bytes:
    from xlsxwriter import Workbook

    for name, table in tables.items():
        _require_room(name, flat(table))
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"bold": True})
        shown = {title: book.add_format({"num_format": x}) for title, x in NUMBER_FORMATS.items()}
        wrapped = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        for at, (name, table) in enumerate(tables.items()):
            allowed = re.sub(r"[\[\]:*?/\\']", "_", name)[:31] or "table"
            sheet = book.add_worksheet(_unused(allowed, book.sheetnames))
            cells = flat(table)
            for column, (title, values) in enumerate(cells.items()):
                sheet.write_string(0, column, str(title), heading)
                for row, value in enumerate(values.tolist(), 1):
                    if pd.isna(value):
                        continue
                    if isinstance(value, int | float) and math.isfinite(value):
                        sheet.write(row, column, value, shown.get(title) if at < n_front else None)
                    else:
                        sheet.write_string(
                            row,
                            column,
                            str(value),
                            wrapped if at < n_front and len(str(value)) > WIDEST else text,
                        )
            sheet.freeze_panes(1, 0)
            sheet.autofit(7 * WIDEST)
    return content.getvalue()
