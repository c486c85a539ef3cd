"""A table as it was found: its cells under their names, and where the user sees each row."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, listed, quoted
from bayesirr.data.cells import Labels, as_text, folded, read_labels

SOURCE = "source"


def column_position(name: Any, header: Sequence[Any]) -> int:
    """Where a column is, by its exact name or else regardless of case and spacing."""
    for clean in (as_text, folded):
        wanted = clean(name)
        found = [at for at, cell in enumerate(header) if clean(cell) == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            raise RatingsError(
                f"There are {len(found)} columns called {quoted([name])}, at positions "
                f"{listed([at + 1 for at in found])}. Give each a name of its own."
            )
    names = [as_text(cell) for cell in header]
    if as_text(name) in ("", "Unnamed: 0") and unnamed(0) in names:
        return names.index(unnamed(0))
    raise RatingsError(
        f"There is no column {quoted([name])}.{nearest(name, names)} {_known(names)}"
    )


def nearest(name: Any, names: Sequence[Any] | np.ndarray) -> str:
    """' Did you mean ...?', if one of the names holds this one or is spelt much like it."""
    plain = {folded(text): text for text in names}
    close = [text for text in plain if folded(name) in text]
    close = close or difflib.get_close_matches(folded(name), plain, 1, 0.7)
    return f" Did you mean {quoted([plain[close[0]]])}?" if len(close) == 1 else ""


def _known(names: Sequence[str]) -> str:
    return f"The columns are {quoted(names, most=12)}." if names else "There are no other columns."


def unnamed(at: int) -> str:
    """What a column with a blank header is called."""
    return f"column {at + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    """Cells, with the row number that the user sees for each, and its file or sheet.

    `above` counts the rows that come before the cells, by reason. `levels` has each column's upper
    and lower name if the header takes two rows. `decimal` is the mark usual in this kind of file.
    """

    cells: pd.DataFrame
    rows: np.ndarray
    source: Labels
    above: dict[str, int]
    levels: tuple[tuple[str, str], ...] = ()
    decimal: str = "."

    @classmethod
    def of(cls, cells: pd.DataFrame, name: str, n_title: int = 0, n_header: int = 0) -> "Table":
        """Cells that follow some rows of title and of header in one file or sheet."""
        rows = np.arange(len(cells)) + n_title + n_header + 1
        source = Labels(np.zeros(len(cells), np.int8), np.array([name], object))
        above = {"above the header": n_title, "header": n_header}
        return cls(cells.reset_index(drop=True), rows, source, above)

    @property
    def header(self) -> list[Any]:
        """The columns' names."""
        return list(self.cells.columns)

    def has(self, name: Any) -> bool:
        """Whether any column has this name."""
        return folded(name) in map(folded, self.header)

    def position(self, name: Any) -> int:
        """Where a column is."""
        try:
            return column_position(name, self.header)
        except RatingsError:
            if not any(folded(name) in map(folded, pair) for pair in self.levels):
                raise
        lower = list(
            dict.fromkeys(pair[1] for pair in self.levels if all(pair) and pair[0] != pair[1])
        )
        raise RatingsError(
            f"The header has two rows, and {quoted([name])} stands over or under several columns. "
            f"To read all the columns of one kind, name it in `score` ({quoted(lower)}), with no "
            f"`rater` or `rater_columns`. {_known(self.header)}"
        )

    def column(self, name: Any) -> np.ndarray:
        """The cells of one column."""
        return np.asarray(self.cells.iloc[:, self.position(name)])

    def labels(self, name: Any) -> Labels:
        """One column as text."""
        column = self.cells.iloc[:, self.position(name)]
        # pandas finds the distinct values of its own text type faster than those of objects.
        return read_labels(
            column if isinstance(column.dtype, pd.StringDtype) else np.asarray(column)
        )

    def with_source(self) -> "Table":
        """The same, with a column that names each row's file or sheet."""
        if self.has(SOURCE) and len(self.source.names) == 1:
            return self
        cells = self.cells.rename(columns=lambda x: f"own {x}" if folded(x) == SOURCE else x)
        return replace(self, cells=cells.assign(**{SOURCE: self.source.text()}))

    def place(self, at: np.ndarray) -> str:
        """'row 4' or 'rows 4 and 19', with the file or sheet if there are several."""
        at = np.unique(at)
        rows: Any = self.rows[at]
        if len(self.source.names) > 1:
            rows = [
                f"{self.rows[x]} of '{self.source.names[self.source.codes[x]]}'" for x in at[:8]
            ]
            rows += [""] * (len(at) - len(rows))
        return f"row{'' if len(at) == 1 else 's'} {listed(rows)}"

    def places(self, found: Labels, at: np.ndarray) -> str:
        """ "'COI' in rows 4 and 19, 'tbd' in row 52", for labels found at these positions."""
        shown = [
            f"{quoted([name])} in {self.place(at[found.codes == code])}"
            for code, name in enumerate(found.names[:6])
        ]
        return ", ".join(shown) + (", and others" if len(found.names) > 6 else "")


def stacked(tables: Sequence[Table]) -> Table:
    """Tables one under another, with columns matched by name whatever their order."""
    if len(tables) == 1:
        return tables[0]
    spelling: dict[str, Any] = {}
    frames = []
    for table in tables:
        names = [spelling.setdefault(folded(name), name) for name in table.header]
        frame = table.cells.astype(object).set_axis(names, axis=1)
        frames.append(frame.loc[:, ~frame.columns.duplicated()])
    codes = np.repeat(np.arange(len(tables)), [len(table.rows) for table in tables])
    first = tables[0]
    return Table(
        pd.concat(frames, ignore_index=True),
        np.concatenate([table.rows for table in tables]),
        Labels(codes, np.concatenate([table.source.names for table in tables])),
        {reason: sum(table.above[reason] for table in tables) for reason in first.above},
        first.levels,
        first.decimal,
    )
