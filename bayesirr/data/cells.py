"""Turning the cells of a column into labels or numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, quoted


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of text, held as its distinct `names` and each row's position among them."""

    codes: np.ndarray
    names: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows have each name."""
        return np.bincount(self.codes, minlength=len(self.names))

    @cached_property
    def blank(self) -> np.ndarray:
        """Which rows have no label."""
        return ~self.names.astype(bool)[self.codes]

    def text(self) -> np.ndarray:
        """Each row's label."""
        return self.names[self.codes]

    def take(self, rows: np.ndarray) -> "Labels":
        """Some of the rows, without the names that they do not use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        return Labels((np.cumsum(used) - 1)[codes], self.names[used])

    def sorted(self) -> "Labels":
        """The same column with its names in natural order, so that P2 comes before P10."""
        order = np.array(sorted(range(len(self.names)), key=lambda i: _natural(self.names[i])))
        return Labels(np.argsort(order)[self.codes], self.names[order])

    def per(self, unit: "Labels") -> tuple["Labels", np.ndarray]:
        """One label for each name of `unit`, and the names within which the label varies."""
        one = np.empty(len(unit.names), dtype=int)
        one[unit.codes] = self.codes
        varying = np.unique(unit.codes[one[unit.codes] != self.codes])
        return Labels(one, self.names), unit.names[varying]


def groups_of(codes: np.ndarray) -> list[np.ndarray]:
    """The positions that hold each code."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each distinct set of values, and the number of each row's set."""
    kind = np.zeros(len(columns[0]), int)
    for column in columns:
        values, code = np.unique(column, return_inverse=True)
        _, first, kind = np.unique(kind * len(values) + code, True, True)
    return first, kind


def same_members(group: np.ndarray, member: np.ndarray) -> np.ndarray:
    """For each group, a number shared by the groups that hold each member as often as it does."""
    # A sum of random 64-bit marks names a group without a table of groups by members.
    values, code = np.unique(member, return_inverse=True)
    marks = np.random.default_rng(0).integers(2**64, size=len(values), dtype=np.uint64)
    keys = np.zeros(group.max() + 1, np.uint64)
    np.add.at(keys, group, marks[code])
    return np.unique(keys, return_inverse=True)[1]


def numbered(prefix: str, n: int) -> np.ndarray:
    """Labels such as P01 to P50, for simulated data."""
    digits = len(str(n))
    return np.array([f"{prefix}{i:0{digits}}" for i in range(1, n + 1)], object)


def _natural(label: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label), label


def as_text(value: Any) -> str:
    """A cell as its owner would read it: evenly spaced, and 7 where a spreadsheet stores 7.0."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(value.split()))
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def read_labels(cells: np.ndarray) -> Labels:
    """A column as text, with '' for a blank."""
    codes, distinct = pd.factorize(cells)
    if (blank := codes < 0).any():
        codes[blank] = len(distinct)
        distinct = np.append(distinct.astype(object), np.array([""], object))
    values = distinct.tolist()
    # A column of plain codes, as most are, needs no tidying.
    if set(map(type, values)) == {str} and re.fullmatch("[!-~]*", "".join(values)):
        return Labels(codes, distinct)
    names = np.fromiter(
        map(str if distinct.dtype.kind in "iu" else as_text, values), object, len(values)
    )
    if distinct.dtype == object:
        merged, names = pd.factorize(names)
        codes = merged[codes]
    return Labels(codes, names)


def folded(value: Any) -> str:
    """Text without differences of letter case, spacing or character width."""
    return unicodedata.normalize("NFKC", as_text(value)).casefold()


def column_position(name: Any, header: Sequence[Any]) -> int:
    """Where a column is, by its exact name or else regardless of case and spacing."""
    for clean in (as_text, folded):
        found = [at for at, cell in enumerate(header) if clean(cell) == clean(name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise RatingsError(
                f"There are {len(found)} columns called '{name}'. Rename all but one."
            )
    names = [text for text in map(as_text, header) if text]
    known = f"The columns are {quoted(names, most=60)}." if names else "There are no other columns."
    raise RatingsError(f"There is no column '{name}'. {known}")


def read_numbers(texts: Sequence[str], *, decimal: str | None, usual: str = ".") -> np.ndarray:
    """Texts as numbers, with NaN for any that is not a finite number.

    `decimal` is the user's decimal mark. Without it the texts decide, unless they could as well
    hold thousands separators and the mark is not the `usual` one for the file.
    """
    cells = pd.Series(texts, dtype=object).str.normalize("NFKC").str.replace("−", "-")
    if decimal is None:
        decimal = _decimal_mark(cells, usual)
    group = "," if decimal == "." else "."
    grouped = cells.str.fullmatch(_grouped(group + " ") + rf"(?:[{decimal}]\d*)?")
    cells = cells.mask(grouped, cells[grouped].str.replace(rf"[{group} ]", "", regex=True))
    cells = cells.mask(cells.str.contains(group, regex=False), "").str.replace(decimal, ".")
    valid = cells.str.fullmatch(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
    numbers = cells.where(valid, "nan").to_numpy(dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _grouped(marks: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+"


def _decimal_mark(cells: pd.Series, usual: str) -> str:
    commas = cells[cells.str.contains(r"\d,\d")]
    points = cells[cells.str.contains(r"\d\.\d")]
    if len(commas) and len(points):
        raise RatingsError(
            f"The numbers use both commas ('{commas.iloc[0]}') and points ('{points.iloc[0]}'). "
            'Use one decimal mark, or name it with decimal="." or decimal=",".'
        )
    mark, marked = (",", commas) if len(commas) else (".", points)
    # A point is taken at face value unless it stands among unmarked numbers in the hundreds.
    doubtful = mark != usual and (mark == "," or cells.str.fullmatch(r"\d{3}").any())
    if len(marked) and doubtful and marked.str.fullmatch(_grouped(mark)).all():
        raise RatingsError(
            f"'{marked.iloc[0]}' could have a decimal mark or a thousands separator. "
            'Name the decimal mark with decimal="." or decimal=",".'
        )
    return mark
