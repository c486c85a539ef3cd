"""Turning the cells of a column into labels."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, quoted

ERROR_CELL = re.compile(r"#(?:N/A|[A-Z][A-Z/0_]+[!?])")
UNSAVED_FORMULA = "=..."
_PRINTED = bytes(range(ord("!"), ord("~") + 1))
# Zero-width spaces, soft hyphens, and marks of direction or byte order, left by pasting.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\u00ad\u200e\u200f\ufeff"))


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

    @cached_property
    def lines(self) -> str:
        """The names, one a line, for checks that are quicker on one text than on each name."""
        return "\n".join(self.names.tolist())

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
        return unicodedata.normalize("NFC", " ".join(value.translate(_INVISIBLE).split()))
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def distinct_cells(cells: np.ndarray | pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the distinct cells, and those cells, with '' for a blank."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        # A list in a cell cannot be hashed, but its text can.
        codes, distinct = pd.factorize(np.array([as_text(cell) for cell in cells], object))
    distinct = np.asarray(distinct)
    if (blank := codes < 0).any():
        codes[blank] = len(distinct)
        distinct = np.append(distinct.astype(object), np.array([""], object))
    return codes, distinct


def read_labels(cells: np.ndarray | pd.Series) -> Labels:
    """A column as text, with '' for a blank."""
    codes, distinct = distinct_cells(cells)
    # A column of plain codes, as most are, needs no tidying.
    if pd.api.types.infer_dtype(distinct, skipna=False) == "string":
        found = Labels(codes, distinct)
        others = found.lines.encode(errors="backslashreplace").translate(None, _PRINTED)
        if others == b"\n" * (len(distinct) - 1):
            return found
    values = distinct.tolist()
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


def by_case(labels: Labels, match_case: bool | None, what: str) -> Labels:
    """Labels that differ only in letter case: refused, kept apart, or spelt the usual way."""
    text = labels.lines
    if match_case or text == text.upper() or text == text.lower():
        return labels
    kind, kinds = pd.factorize(np.array(text.casefold().split("\n"), object))
    if len(kinds) == len(labels.names):
        return labels
    if match_case is None:
        alike = labels.names[kind == np.argmax(np.bincount(kind))]
        raise RatingsError(
            f"Some {what} differ only in letter case, such as {quoted(alike)}. If they are the "
            "same, give match_case=False. If not, give match_case=True."
        )
    order = np.lexsort([labels.names.astype(str), -labels.counts, kind])
    usual = order[np.unique(kind[order], return_index=True)[1]]
    return Labels(kind[labels.codes], labels.names[usual])


def shape_of(label: str) -> str:
    """A label with each number as 0, so that P07 and P112 have one shape."""
    return re.sub(r"\d+", "0", label)


def joined(columns: Sequence[Labels]) -> Labels:
    """Columns one under another."""
    merged = read_labels(np.concatenate([column.names for column in columns]))
    starts = np.cumsum([0, *(len(column.names) for column in columns)])
    codes = [column.codes + start for column, start in zip(columns, starts, strict=False)]
    return Labels(merged.codes[np.concatenate(codes)], merged.names)


def side_by_side(columns: Sequence[Labels]) -> Labels:
    """One label from the parts of a key, such as 'S1 / A'. It is blank if any part is."""
    if len(columns) == 1:
        return columns[0]
    first, codes = distinct_rows(*(column.codes for column in columns))
    keys = zip(*(column.text()[first] for column in columns), strict=True)
    # A slash within a part is doubled, so that two keys cannot come to one label.
    names = [" / ".join(x.replace(" / ", " // ") for x in key) if all(key) else "" for key in keys]
    merged = read_labels(np.array(names, object))
    return Labels(merged.codes[codes], merged.names)
