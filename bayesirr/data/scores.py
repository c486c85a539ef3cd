"""Reading a column of scores against the declared scale."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, listed
from bayesirr.data.cells import Labels, as_text, folded, read_labels, read_numbers

Scale = tuple[float, ...] | tuple[str, ...]

# What R, pandas and databases write for an empty cell.
BLANKS = ("", "na", "n/a", "nan", "null")
MOST_POINTS = 1001
LARGEST_SCORE = 1e100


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
    numbers = read_numbers(texts, decimal=".")
    if np.isnan(numbers).any():
        if len(set(map(folded, texts))) < len(texts) or "" in texts:
            raise RatingsError("`scale` has a blank or repeated grade. List each grade once.")
        return tuple(texts)
    if np.any(np.diff(numbers) <= 0):
        raise RatingsError(
            "`scale` must list each number once, in rising order. Say which end is best in `best`."
        )
    return tuple(float(f"{number:.15g}") for number in numbers)


def read_scores(
    cells: np.ndarray,
    rows: np.ndarray,
    *,
    where: str,
    scale: Scale | None,
    missing: Iterable[Any],
    decimal: str | None,
    usual_decimal: str,
) -> tuple[np.ndarray, list[str]]:
    """The scores, with NaN for blanks, and a message for each kind of fault among them."""
    skipped = [folded(value) for value in missing]
    grades = {folded(g): at + 1.0 for at, g in enumerate(scale or ()) if isinstance(g, str)}
    codes: np.ndarray | slice
    if cells.dtype.kind in "iuf" and not grades:
        codes = slice(None)
        numbers = cells.astype(float)
        values = np.where(np.isfinite(numbers), numbers, np.nan)
        infinite = [float(text) for text in skipped if text in ("inf", "-inf")]
        blank = np.isnan(numbers) | np.isin(numbers, infinite)
    else:
        column = read_labels(cells)
        codes = column.codes
        texts = np.array([folded(name) for name in column.names], dtype=object)
        blank = pd.Index(texts).isin([*skipped, *(set(BLANKS) - set(grades))])
        values = np.full(len(texts), np.nan)
        values[~blank] = (
            [grades.get(text, np.nan) for text in texts[~blank]]
            if grades
            else read_numbers(list(texts[~blank]), decimal=decimal, usual=usual_decimal)
        )
    if skipped and not grades:
        blank |= np.isin(values, read_numbers(skipped, decimal="."))

    faults = []

    def report(bad: np.ndarray, fault: str, remedy: str) -> None:
        if (bad := bad & ~blank).any():
            found = read_labels(cells[bad[codes]])
            at = rows[bad[codes]]
            examples = places(found, np.ones(len(found.names), bool), at)
            faults.append(f"{where} has {counted(len(at), 'value')} {fault} ({examples}). {remedy}")

    off_scale = "off the scale", "Correct them, extend `scale`, or name them in `missing`."
    if grades:
        report(np.isnan(values), *off_scale)
    else:
        remedy = "Correct them, or name them in `missing`."
        if scale is None and np.isnan(values).all():
            remedy = "If they are grades, list them in rising order in `scale`."
        report(np.isnan(values), "that cannot be read as a number", remedy)
        report(np.abs(values) > LARGEST_SCORE, f"over the limit of {LARGEST_SCORE:g}", remedy)
        if scale is not None:
            points = np.array(scale)
            nearest = points[np.searchsorted((points[1:] + points[:-1]) / 2, values)]
            # The tolerance admits 2.3 stored in single precision.
            report(np.abs(values - nearest) > 1e-4 * np.diff(points).min(), *off_scale)
            values = nearest
    # A faulty cell stands as 0, not as a blank, so that the rest of its row is still checked.
    return np.where(blank, np.nan, np.where(np.isnan(values), 0, values))[codes], faults


def places(column: Labels, bad: np.ndarray, rows: np.ndarray) -> str:
    """ "'COI' in rows 4 and 19, 'tbd' in row 52", for the names marked `bad`."""
    codes = np.flatnonzero(bad)
    found = [
        f"'{as_text(column.names[code])[:40]}' in {in_rows(rows[column.codes == code])}"
        for code in codes[:6]
    ]
    return ", ".join(found) + (", and others" if len(codes) > 6 else "")


def in_rows(rows: np.ndarray) -> str:
    """'row 4' or 'rows 4 and 19'."""
    rows = np.unique(rows)
    return f"row{'' if len(rows) == 1 else 's'} {listed(rows)}"
