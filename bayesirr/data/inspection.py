"""Showing a user how a file is understood, and guessing how to read one."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, counted, listed, quoted
from bayesirr.common.result import MOST_PRINTED_ROWS, Printout, Result
from bayesirr.data.cells import as_text, folded, read_labels
from bayesirr.data.faults import RATER_HEADER, likely_raters
from bayesirr.data.numbers import Marks
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings
from bayesirr.data.scores import Scores
from bayesirr.data.sources import open_table
from bayesirr.data.summary_words import says_summary
from bayesirr.data.table import Table

FIRST_RATINGS = 8
_ITEM = re.compile(
    r"\b(item|proposal|application|paper|submission|essay|project|candidate|id|antrag|projet)\b"
)
_SCORE = re.compile(r"score|rating|grade|merit|mark|points|punkte|note")
_NO_SCORE = re.compile(
    r"^(no|nr|#|%)\W*$|amount|cost|budget|request|year|size|confiden|expertise|weighted"
)


@dataclass(frozen=True, repr=False, eq=False)
class Preview(Result):
    """The first ratings, as they were read."""

    ratings: Ratings

    def printout(self) -> Printout:
        return Printout("The first ratings", {}, {"": self.tables()["first_ratings"]})

    def tables(self) -> dict[str, pd.DataFrame]:
        first = np.argsort(self.ratings.item.codes, kind="stable")[:FIRST_RATINGS]
        return {"first_ratings": self.ratings.subset(first).table}


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    """A file's columns, and a `command` that is likely to read it, with what that gives."""

    columns: pd.DataFrame
    n_rows: int
    command: str
    outcome: str

    def printout(self) -> Printout:
        facts = {"Table": f"{counted(self.n_rows, 'row')} under the header"}
        if len(rest := self.columns["column"].tolist()[MOST_PRINTED_ROWS:]):
            facts["Last columns"] = quoted(rest, most=100)
        return Printout("The file's columns", facts, {"": self.columns}, self.outcome)

    def text(self, **options: Any) -> str:
        # The command stays on one line, so that it can be copied.
        return "\n\n".join(filter(None, [super().text(**options), self.command]))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"columns": self.columns, "likely": pd.DataFrame([{"command": self.command}])}


def inspect_file(source: Any, *, sheet: Any = None, encoding: str | None = None) -> Inspection:
    """List a file's columns, and try the layouts that they suggest until one reads."""
    table = open_table(source, [], sheet, encoding)
    columns = pd.DataFrame([_describe(table, at) for at in range(len(table.header))])
    given = {name: x for name, x in {"sheet": sheet, "encoding": encoding}.items() if x is not None}
    tried = []
    for options in _guesses(table, columns.set_index("column")):
        try:
            found = read_ratings(source, **options, **given).headline()
        except RatingsError as error:
            tried.append((options, f"It stops at this fault: {error}"))
        else:
            tried = [(options, f"It reads {found}. Add --best low or --best high to rank or fund.")]
            break
    if not tried:
        return Inspection(columns, len(table.rows), "", "No column looks like scores.")
    options, outcome = tried[0]
    words = ["bayesirr", "check", *map(str, source if isinstance(source, list) else [source])]
    for name, value in (options | given).items():
        values = [f"{a}={b}" for a, b in value.items()] if isinstance(value, dict) else value
        flag = f"--{name.replace('_', '-')}"
        words += ["--no-item"] if value is None else [flag, *np.atleast_1d(values).tolist()]
    reading = (
        f"The command below is a guess, so check what it takes for items and raters. {outcome}"
    )
    return Inspection(columns, len(table.rows), shlex.join(words), reading)


def _describe(table: Table, at: int) -> dict[str, Any]:
    cells = np.asarray(table.cells.iloc[:, at])
    labels = read_labels(cells)
    names = [name for name in labels.names[:4] if name]
    try:
        scores = Scores.read(cells, None, [], Marks(usual=table.decimal))
        numeric = 2 * np.sum(~np.isnan(scores.values)) > np.sum(~scores.blank)
    except RatingsError:
        numeric = True
    return {
        "column": as_text(table.header[at]),
        "holds": "numbers" if numeric else "text",
        "n_filled": int(np.sum(~labels.blank)),
        "n_distinct": int(np.sum(labels.names != "")),
        "examples": listed([name if len(name) <= 18 else f"{name[:15]}..." for name in names[:3]]),
    }


def _guesses(table: Table, columns: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Options for `read_ratings`, the likeliest first."""
    columns = columns[~columns.index.duplicated(keep=False) & (columns["n_filled"] > 0)]
    names = list(columns.index)
    rater = likely_raters(table, set())
    rest = [name for name in names if name != rater]
    texts = [name for name in rest if columns["holds"][name] == "text"]
    item = next((x for x in rest if _ITEM.search(folded(x).replace("_", " "))), None)
    item = item or min(texts, key=lambda x: columns["n_distinct"][x] < 2, default=None)
    numbers = [x for x in rest if x != item and columns["holds"][x] == "numbers"]
    people = [x for x in rest if RATER_HEADER.fullmatch(re.sub(r" ?\d+", "", folded(x)))]
    numbers = [x for x in numbers if not _NO_SCORE.search(folded(x))]
    scores = sorted(
        numbers,
        key=lambda x: (
            folded(x) != "score",
            not _SCORE.search(folded(x)),
            "overall" not in folded(x),
        ),
    )
    numbers = [x for x in numbers if not says_summary(x, odd=False)]
    scores = scores or [x for x in texts if x != item and _SCORE.search(folded(x))]
    one_row_each = item is None or columns["n_distinct"][item] > 0.8 * columns["n_filled"][item]
    panel = {"panel": "panel"} if table.has("panel") else {}
    if table.levels and item:
        yield {"item": item, "score": table.levels[-1][1]}
    if rater and len(numbers) > 1 and columns["n_distinct"][rater] == columns["n_filled"][rater]:
        yield {"rater": rater, "item_columns": numbers}
    if one_row_each and len(numbers) > 1:
        before = dict(zip(names[1:], names, strict=False))
        named = [x for x in numbers if x not in people and before.get(x) != item]
        seats = {x: before[x] for x in named if before.get(x) in [*texts, *people]}
        # Raters' columns are mostly named alike, which sets them apart from costs and the like.
        stems = [re.sub(r"\d+", "", folded(name)) for name in numbers]
        alike = [x for x, stem in zip(numbers, stems, strict=True) if stems.count(stem) > 1]
        yield {
            "item": item,
            "rater_columns": seats if len(seats) > 1 else alike or numbers,
            **panel,
        }
    if scores and item:
        others = [x for x in texts if x not in (item, scores[0])]
        rater = rater or ("source" if "source" in others else None)
        yield {"item": item, "score": scores[0], **({"rater": rater} if rater else {}), **panel}
