"""What became of each row of a file."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from bayesirr.common.errors import counted, listed, quoted
from bayesirr.data.numbers import Marks

USED = "ratings"
# Rows that any file may have, and that nobody need be told of in a one-line summary.
_ROUTINE = (USED, "header", "empty", "above the header", "no score")


@dataclass(frozen=True)
class Account:
    """How many rows there were of each kind, and what else the reading settled.

    `summaries` names the rows and columns that were skipped as totals, means and the like.
    `unscored` gives the panel, or '', of each item that is in the file but has no score.
    `declined` has each item and rater whose cell held a word from `missing`, such as 'COI'.
    """

    rows: dict[str, int] = field(default_factory=dict)
    summaries: list[str] = field(default_factory=list)
    unscored: dict[str, str] = field(default_factory=dict)
    declined: list[list[str]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    marks: Marks = field(default_factory=Marks)
    match_case: bool | None = None

    def for_part(self) -> "Account":
        """What still holds for some of the ratings: how the cells were read."""
        return Account(missing=self.missing, marks=self.marks, match_case=self.match_case)

    def table(self) -> pd.DataFrame:
        """The rows by what became of them. They add up to the rows of the file."""
        return pd.DataFrame(self.rows.items(), columns=["reason", "n_rows"])

    def in_full(self) -> str:
        """Every row, in words."""
        parts = [f"{n:,} {'with ratings' if x == USED else x}" for x, n in self.rows.items()]
        return f"{sum(self.rows.values()):,}: {', '.join(parts)}"

    def remarks(self) -> list[str]:
        """What was left out that could change a result."""
        others = {x: n for x, n in self.rows.items() if x not in (*_ROUTINE, "summary")}
        found = [f"{counted(n, 'row')} skipped ({reason})" for reason, n in others.items()]
        if self.summaries:
            names = listed(
                [repr(name) if name else "a row with no label" for name in self.summaries]
            )
            found.append(
                f"{names} skipped as {'a summary' if len(self.summaries) == 1 else 'summaries'}"
            )
        if self.unscored:
            found.append(f"no score for {quoted(list(self.unscored))}")
        return found

    def record(self) -> dict[str, Any]:
        """The account as plain values, for saving."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Account":
        """The account that `record` described."""
        return replace(cls(**record), marks=Marks(**record.get("marks", {})))
