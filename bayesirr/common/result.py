"""What every result can do: print itself, show in a notebook and hand over its tables."""

import textwrap
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import ConvergenceWarning

INTERVAL = ["estimate", "lower", "upper"]
INTERVAL_K = ["irr_k", "irr_k_lower", "irr_k_upper"]
NOT_CONVERGED = "not converged"
MOST_PRINTED_ROWS = 24


def interval_table(rows: Mapping[str, Any]) -> pd.DataFrame:
    """A summary table from an (estimate, lower, upper) triple for each quantity."""
    values = np.array(list(rows.values()), dtype=float)
    return pd.DataFrame(values, index=pd.Index(list(rows), name="quantity"), columns=INTERVAL)


def marked(table: pd.DataFrame, alert: str) -> pd.DataFrame:
    """A table travels without its result, so it carries a failure to converge itself."""
    return table.assign(status=NOT_CONVERGED) if alert else table


def in_words(row: Any) -> str:
    """'0.34 (0.31 to 0.37)', from an (estimate, lower, upper) triple."""
    estimate, lower, upper = row
    return f"{estimate:.2f}" + ("" if np.isnan(lower) else f" ({lower:.2f} to {upper:.2f})")


def percent(share: float, digits: int | None = None) -> str:
    """0.975 as '97.5%', or as '98%' with `digits=0`."""
    if digits is not None:
        return f"{share:.{digits}%}"
    return f"{share * 100:g}%" if share > 0.99 else f"{share * 100:.3g}%"


def amount(value: float) -> str:
    """A sum of money or a score as a person writes it: 557,000 or 2.5."""
    return f"{value:,.12g}"


def cell_text(value: Any) -> str:
    """A cell of a table, for reading."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if not isinstance(value, float | np.floating):
        return "" if value is None or value is pd.NA else str(value)
    if np.isnan(value):
        return ""
    return f"{value:.1e}" if 0 < abs(float(value)) < 5e-4 else f"{value:,.3f}"


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text for reading, with its labels as ordinary columns."""
    return flat(table).astype(object).map(cell_text)


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index moved into its columns."""
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


@dataclass(frozen=True)
class Printout:
    """A result laid out once, for the terminal, the notebook and the report."""

    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    reading: str = ""
    notes: list[str] = field(default_factory=list)


class Result:
    """Base of all results."""

    def printout(self) -> Printout:
        """The design, method, estimates and reading."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of the result, unrounded, by name."""
        raise NotImplementedError

    def front_sheets(self) -> dict[str, pd.DataFrame]:
        """The sheets that a workbook opens on, with plain headings."""
        return {}

    @property
    def alert(self) -> str:
        """Why the numbers should not be trusted; empty when they can be."""
        return ""

    def _warn(self) -> None:
        if self.alert:
            warnings.warn(self.alert, ConvergenceWarning, stacklevel=3)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        return marked(table, self.alert)

    def __repr__(self) -> str:
        return self.text()

    def text(self, **options: Any) -> str:
        """The printout as plain text. The options are those of `printout`."""
        page = self.printout(**options)
        width = max(map(len, page.facts), default=0) + 2
        facts = [
            textwrap.fill(f"{name:<{width}}{text}", 100, subsequent_indent=" " * width)
            for name, text in page.facts.items()
        ]
        blocks = [page.title, textwrap.fill(self.alert, 100), "\n".join(facts)]
        for caption, table in page.tables.items():
            head, more = _head(table)
            blocks.append("\n".join(filter(None, [caption, _aligned(head), more])))
        blocks += [textwrap.fill(text, 100) for text in [page.reading, *page.notes]]
        return "\n\n".join(filter(None, blocks))

    def _repr_html_(self) -> str:
        page = self.printout()
        parts = [f"<h4>{escape(page.title)}</h4>"]
        if self.alert:
            parts.append(f'<p style="color:#b3261e"><b>{escape(self.alert)}</b></p>')
        facts = (f"<b>{escape(name)}</b> {escape(text)}" for name, text in page.facts.items())
        parts.append(f"<p>{'<br>'.join(facts)}</p>")
        for caption, table in page.tables.items():
            head, more = _head(table)
            parts += [f"<p>{escape(caption)}</p>", rounded(head).to_html(index=False), more]
        parts += [f"<p>{escape(text)}</p>" for text in [page.reading, *page.notes] if text]
        # The classes stop Jupyter from reading dollar signs in labels as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _head(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    hidden = len(table) - MOST_PRINTED_ROWS
    return table.head(MOST_PRINTED_ROWS), f"... and {hidden:,} more rows" if hidden > 0 else ""


def _aligned(table: pd.DataFrame) -> str:
    """Words to the left and numbers to the right."""
    numeric = flat(table).select_dtypes("number").columns
    columns = []
    for name, cells in rounded(table).items():
        texts = [str(name), *cells]
        width = max(map(len, texts))
        columns.append([t.rjust(width) if name in numeric else t.ljust(width) for t in texts])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))
