"""Reading a column of scores against the declared scale."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import ERROR_CELL, UNSAVED_FORMULA, as_text, distinct_cells, folded
from bayesirr.data.numbers import Marks, read_numbers

Scale = tuple[float, ...] | tuple[str, ...]

# What R, pandas and databases write for an empty cell.
BLANKS = ("", "na", "n/a", "nan", "null")
MOST_POINTS = 1001
LARGEST_SCORE = 1e100
_DATE = re.compile(r"\d\d?[-. ]+[^\W\d]{3,4}[-. \d]*")
_CORRECT = "Correct them, or name them in `missing`."


def read_scale(scale: Iterable[Any] | None) -> Scale | None:
    """The user's scale, as numbers in rising order or as distinct grades."""
    if scale is None:
        return None
    texts = [as_text(point) for point in checks.several("scale", scale)]
    if not 2 <= len(texts) <= MOST_POINTS:
        raise RatingsError(
            f"`scale` must list every possible score, from 2 to the limit of {MOST_POINTS:,}, "
            f"such as range(1, 10) or ['C', 'B', 'A']. It has {len(texts):,}."
        )
    numbers = read_numbers(texts, Marks("."))[0]
    if np.isnan(numbers).any() or any(" " in text or ":" in text for text in texts):
        if isinstance(scale, Set):
            raise RatingsError(
                "`scale` is a set, which has no order. List the grades, lowest first."
            )
        if len(set(map(folded, texts))) < len(texts) or "" in texts:
            raise RatingsError("`scale` has a blank or repeated grade. List each grade once.")
        return tuple(texts)
    if isinstance(scale, Set):
        numbers = np.sort(numbers)
    if np.any(np.diff(numbers) <= 0):
        raise RatingsError(
            "`scale` must list each number once, in rising order. Say which end is best in `best`."
        )
    return tuple(float(f"{number:.15g}") for number in numbers)


def scale_points(scale: Scale) -> np.ndarray:
    """A numeric scale's own values, or 1, 2, ... for grades."""
    return np.arange(1.0, len(scale) + 1) if isinstance(scale[0], str) else np.array(scale)


@dataclass(frozen=True, eq=False)
class Scores:
    """Each cell's number, NaN if it has none, and whether it is blank or named in `missing`."""

    values: np.ndarray
    blank: np.ndarray
    marks: Marks

    @classmethod
    def read(
        cls, cells: np.ndarray, scale: Scale | None, missing: list[Any], marks: Marks
    ) -> "Scores":
        """Read cells, with a grade as its position on the scale."""
        skipped = [folded(value) for value in missing]
        grades = {folded(g): at + 1.0 for at, g in enumerate(scale or ()) if isinstance(g, str)}
        codes: np.ndarray | slice = slice(None)
        if cells.dtype.kind in "biuf" and not grades:
            values = np.where(np.isfinite(cells), cells, np.nan).astype(float)
            infinite = [float(text) for text in skipped if text in ("inf", "-inf")]
            blank = np.isnan(cells) | np.isin(cells, infinite)
        else:
            codes, distinct = distinct_cells(cells)
            texts = [folded(cell) for cell in distinct]
            blank = pd.Index(texts, dtype=object).isin([*skipped, *(set(BLANKS) - set(grades))])
            values = np.full(len(texts), np.nan)
            if grades:
                values[:] = [grades.get(text, np.nan) for text in texts]
            else:
                values[~blank], marks = read_numbers(distinct[~blank], marks)
        if skipped and not grades:
            blank |= np.isin(values, [read_numbers([x], Marks("."))[0][0] for x in missing])
        return cls(np.where(blank, np.nan, values)[codes], blank[codes], marks)


def on_scale(values: np.ndarray, scale: Scale | None) -> np.ndarray:
    """Each value's nearest point, if the scale is one of numbers."""
    if scale is None or isinstance(scale[0], str):
        return values
    points = np.array(scale)
    return points[np.searchsorted((points[1:] + points[:-1]) / 2, values)]


def score_faults(
    cells: np.ndarray, values: np.ndarray, scale: Scale | None
) -> list[tuple[np.ndarray, str, str]]:
    """Each kind of fault among cells that are not blank: where, what, and the remedy."""
    unread = np.isnan(values)
    unsaved = np.zeros(len(values), bool)
    broken = unsaved.copy()
    texts = [as_text(cell) for cell in cells[unread]]
    unsaved[unread] = [text == UNSAVED_FORMULA for text in texts]
    broken[unread] = [bool(ERROR_CELL.fullmatch(text)) for text in texts]
    unread &= ~unsaved & ~broken
    off_scale = "off the scale", "Correct them, extend `scale`, or name them in `missing`."
    faults = [
        (unsaved, "from a formula with no stored result", "Open the workbook, and save it again."),
        (broken, "where a formula failed", "Mend the formula, or name them in `missing`."),
    ]
    if scale is not None and isinstance(scale[0], str):
        return [*faults, (unread, *off_scale)]
    remedy = _CORRECT
    if any("/" in text or "%" in text for text in texts):
        remedy = "Write every score in one way, out of one total, or name them in `missing`."
    elif any(isinstance(cell, date) or _DATE.fullmatch(str(cell)) for cell in cells[unread]):
        remedy = "A spreadsheet may have made dates of scores such as 7/10. Type them as 7."
    elif unread.all():
        remedy = "If they are grades, list them in rising order in `scale`."
    faults.append((unread, "that cannot be read as a number", remedy))
    faults.append(
        (np.abs(values) > LARGEST_SCORE, f"over the limit of {LARGEST_SCORE:g}", _CORRECT)
    )
    if scale is not None:
        # The tolerance admits 2.3 stored in single precision.
        apart = np.abs(values - on_scale(values, scale))
        faults.append((apart > 1e-4 * np.diff(scale).min(), *off_scale))
    return faults
