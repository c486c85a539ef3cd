"""A table for the page: its cells as text, and what the script needs to sort and save it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.result import amount, cell_text, flat, percent
from bayesirr.data.cells import read_labels
from bayesirr.decisions.sheets import MONEY
from bayesirr.present.export import csv_lines
from bayesirr.present.report.vocabulary import COLUMNS, QUANTITIES
from bayesirr.present.report.wording import Wording

# Only the table of items is never cut short.
MOST_ROWS = 5000
_SHARES = re.compile(r"(probability|chance|share|rejects_|accepts_|rate$|weight$)", re.IGNORECASE)
_MONEY = ("cost", "running_total", *MONEY)
# Columns of our own words. Any other text is the user's.
_PROSE = {"quantity", "reading", "meaning", "use it for", "aspect", "figure", "reason", "direction"}
_SHORT_PROSE = {"decision", "stands out as", "raw means differ", "warning", "scores", "part"}


@dataclass(frozen=True)
class Column:
    """A heading, the class of its cells, and the fewest characters across that they need."""

    heading: str
    kind: str
    width: int


@dataclass(frozen=True)
class PageTable:
    """`order` has each row's place when sorted by each column, or None where the cell is blank."""

    caption: str
    columns: list[Column]
    rows: list[tuple[str, ...]]
    order: list[list[int | None]]
    csv: list[str]
    n_left_out: int

    @classmethod
    def of(cls, caption: str, table: pd.DataFrame, wording: Wording) -> "PageTable":
        """From a table of results."""
        whole = flat(table)
        cells = whole if whole.columns[0] == "Item" else whole.head(MOST_ROWS)
        columns = []
        values = []
        texts = []
        for at, name in enumerate(map(str, cells.columns)):
            column = cells.iloc[:, at]
            numeric = pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "b"
            if not numeric:
                column = column.astype(object).map(cell_text)
                if name == "quantity":
                    column = column.replace(QUANTITIES)
                say = wording.prose if name.lower() in _PROSE | _SHORT_PROSE else wording.label
                column = column.map({text: say(text) for text in column.unique()})
            heading = name if name in wording.labels and not name.islower() else _heading(name)
            long = not numeric and name.lower() in _PROSE and at > 0
            values.append(column)
            texts.append(_figures(name, column, "term" in cells) if numeric else column.tolist())
            width = min(max(map(len, texts[-1]), default=0), 22 if long or not at else 11)
            kind = "n" if numeric else "long" if long else ""
            columns.append(Column(wording.prose(heading), kind, width))
        named = pd.concat(values, axis=1, keys=[column.heading for column in columns])
        rows = list(zip(*texts, strict=True))
        order = list(map(_order, values))
        return cls(
            wording.prose(caption), columns, rows, order, csv_lines(named), len(whole) - len(cells)
        )

    @property
    def width(self) -> int:
        """About how many pixels it needs, in a wide font."""
        words = [max(map(len, column.heading.split()), default=0) for column in self.columns]
        return sum(9 * max(n, x.width) + 15 for n, x in zip(words, self.columns, strict=True))


def _heading(name: str) -> str:
    return COLUMNS.get(name, name[:1].upper() + name[1:].replace("_", " "))


def chance(value: float) -> str:
    """0.869 as '87%'. A sampled chance is never quite certain."""
    if 0.005 <= value < 0.995:
        return percent(value, 0)
    return "<1%" if value < 0.005 else ">99%"


def _figures(name: str, column: pd.Series, small: bool) -> list[str]:
    """Two decimals, unless the numbers may be `small`, as the effect of one dollar is."""

    def said(value: Any) -> str:
        if pd.isna(value):
            return ""
        if name in _MONEY:
            return amount(round(value, 2))
        if _SHARES.match(name):
            return (
                chance(value) if name.lower().startswith(("prob", "chance")) else percent(value, 0)
            )
        if isinstance(value, int | np.integer):
            return f"{value:,}"
        return (
            f"{value:.2g}"
            if 0 < abs(value) < 0.005 and small
            else f"{value:,.2f}".replace("-0.00", "0.00")
        )

    return list(map(said, column.tolist()))


def _order(column: pd.Series) -> list[int | None]:
    if pd.api.types.is_numeric_dtype(column):
        places = column.astype(float).rank(method="dense")
    else:
        labels = read_labels(column.str.casefold().to_numpy(object)).sorted()
        places = pd.Series(labels.codes).mask(labels.blank)
    return [None if pd.isna(place) else int(place) for place in places.tolist()]
