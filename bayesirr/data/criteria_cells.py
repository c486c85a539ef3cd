"""Reading several columns of a table as the criteria of one rating."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data import faults
from bayesirr.data.criteria import MOST_CRITERIA, TOTAL, Criteria, checked_weights
from bayesirr.data.numbers import Marks
from bayesirr.data.scores import Scale, Scores, on_scale
from bayesirr.data.table import Table


@dataclass(frozen=True, eq=False)
class CriteriaCells:
    """Arrays are shaped (row of the table, criterion)."""

    criteria: Criteria
    cells: np.ndarray
    blank: np.ndarray
    marks: Marks

    @classmethod
    def read(
        cls,
        table: Table,
        columns: list[Any],
        rows: np.ndarray,
        weights: Any,
        scale: Scale | None,
        missing: list[Any],
        marks: Marks,
    ) -> "CriteriaCells":
        """Read some `rows`. All the columns are read together, so they share a decimal mark."""
        names = [str(name) for name in columns]
        if len(names) > MOST_CRITERIA or TOTAL in names:
            raise RatingsError(
                f"`score` takes up to {MOST_CRITERIA} criteria, and none called '{TOTAL}', which "
                "is worked out from them."
            )
        arrays = [table.column(name) for name in columns]
        numeric = all(array.dtype.kind in "iuf" for array in arrays)
        cells = np.column_stack([array.astype(float if numeric else object) for array in arrays])
        scores = Scores.read(cells[rows].ravel(), scale, missing, marks)
        values = np.full(cells.shape, np.nan)
        values[rows] = scores.values.reshape(-1, len(names))
        blank = np.ones(cells.shape, bool)
        blank[rows] = scores.blank.reshape(-1, len(names))
        criteria = Criteria(names, checked_weights(names, weights), values, scale)
        return cls(criteria, cells, blank, scores.marks)

    def totals(self, rows: np.ndarray) -> Scores:
        """The weighted means. One is blank if every criterion that counts is."""
        counts = self.criteria.weights > 0
        blank = self.blank[rows][:, counts].all(axis=1)
        return Scores(self.criteria.take(rows).total, blank, self.marks)

    def partly_blank(self, rows: np.ndarray) -> np.ndarray:
        """Which rows have some of the criteria, but not all."""
        return self.blank[rows].any(axis=1) & ~self.blank[rows].all(axis=1)

    def faults(self, table: Table, rows: np.ndarray) -> list[str]:
        """Every fault in these rows, column by column."""
        found = []
        for at, name in enumerate(self.criteria.names):
            filled = rows[~self.blank[rows, at]]
            found += faults.in_scores(
                table,
                f"Column {quoted([name])}",
                self.cells[filled, at],
                self.criteria.values[filled, at],
                filled,
                self.criteria.scale,
            )
        return found

    def average(self, rows: np.ndarray, key: np.ndarray) -> None:
        """Give each row the mean of those that share its key."""
        values = self.criteria.values
        values[rows] = pd.DataFrame(values[rows]).groupby(key).transform("mean")

    def of_rows(self, rows: np.ndarray) -> Criteria:
        """The criteria of the rows that became ratings."""
        values = self.criteria.values[rows]
        nearest = on_scale(values, self.criteria.scale)
        # This mends single precision, and leaves blanks and the means of repeats alone.
        return replace(self.criteria, values=np.where(np.isclose(values, nearest), nearest, values))
