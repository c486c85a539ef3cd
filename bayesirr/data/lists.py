"""Lists that come beside the ratings: labels, costs and conflicts of interest."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import Labels, as_text, folded
from bayesirr.data.numbers import Marks
from bayesirr.data.order import item_numbers, number_each
from bayesirr.data.ratings import Ratings
from bayesirr.data.sources import open_table
from bayesirr.data.table import Table, nearest

_FILE = re.compile(r".+\.(csv|tsv|txt|xls[xmb]?|ods|parquet|dta|sav|rd[as])", re.IGNORECASE)
_COST = re.compile("(total |amount )?(costs?|amount|budget|requested|price)")


def known_labels(name: str, given: Any, labels: Any, kind: str) -> list[str]:
    """The option `name` as some of `labels`. A slip could change an award, so none is ignored."""
    found = [as_text(label) for label in ([given] if np.isscalar(given) else given)]
    if unknown := sorted(set(found) - set(labels)):
        raise RatingsError(
            f"`{name}` names {quoted(unknown)}, but the ratings have no such {kind}."
            f"{nearest(unknown[0], list(labels))} Correct it, or leave it out."
        )
    return found


def by_label(name: str, given: Any, labels: Any) -> list[Any]:
    """The values of a mapping for `labels`, in order."""
    values = {as_text(label): value for label, value in given.items()}
    if len(values) < len(given):
        raise RatingsError(f"`{name}` gives some label more than once. Give each once.")
    if absent := [label for label in labels if label not in values]:
        raise RatingsError(f"`{name}` has no value for {quoted(absent)}. Give one for each.")
    return [values[label] for label in labels]


def item_costs(ratings: Ratings, costs: Any, needed: np.ndarray) -> np.ndarray:
    """Each `needed` item's cost, from a column of the ratings, a mapping, or a table or file."""
    names = ratings.item.names[needed]
    if isinstance(costs, str) and not _FILE.fullmatch(costs):
        if ratings.columns.empty:
            raise RatingsError(
                f"These ratings have no column '{costs}'. A saved fit keeps no other columns, so "
                "give `costs` a file that lists each item and its cost, such as the ratings' own."
            )
        values = item_numbers(ratings, costs, money=True, needed=needed)[needed].tolist()
    elif isinstance(costs, Mapping | pd.Series):
        values = by_label("costs", costs, names)
    elif isinstance(costs, tuple | list) and len(costs) == 2:
        values = by_label("costs", _listed_costs(ratings, names, *costs), names)
    elif isinstance(costs, str | os.PathLike | pd.DataFrame):
        values = by_label("costs", _listed_costs(ratings, names, costs), names)
    else:
        raise RatingsError("`costs` must be a column, a file, or a mapping from item to cost.")
    result = np.full(ratings.n_items, np.nan)
    pairs = zip(names, values, strict=True)
    result[needed] = [checks.at_least(f"costs['{item}']", cost, 0) for item, cost in pairs]
    return result


def _listed_costs(
    ratings: Ratings, names: np.ndarray, source: Any, column: Any = None
) -> pd.Series:
    table = open_table(source, [] if column is None else [column])
    key = _column_of(table, names, "items", but=column)
    if column is None:
        others = [name for name in table.header if name != key]
        likely = others if len(others) == 1 else [x for x in others if _COST.fullmatch(folded(x))]
        if len(likely) != 1:
            raise RatingsError(
                f"It is not clear which of {quoted(others)} holds the costs. Give `costs` the file "
                "and then the column."
            )
        column = likely[0]
    item = _as_in(ratings, table.labels(key), names)
    rows = pd.Index(item.text()).isin(names)
    if not rows.any():
        return pd.Series([], dtype=float)
    item = item.take(rows)
    marks = Marks(usual=table.decimal)
    try:
        values = number_each(item, table.column(column)[rows], column, marks, True, True)
    except RatingsError:
        # Where the list leaves the decimal mark in doubt, that of the ratings decides.
        marks = Marks(ratings.account.marks.decimal, table.decimal)
        try:
            values = number_each(item, table.column(column)[rows], column, marks, True, True)
        except RatingsError as error:
            raise RatingsError(f"{error} In a list of costs, plain numbers always work.") from None
    return pd.Series(values, item.names)


def _as_in(ratings: Ratings, labels: Labels, names: np.ndarray) -> Labels:
    """Labels spelt as in the ratings, unless letter case tells some of those apart."""
    spelling = {folded(name): name for name in names}
    if ratings.account.match_case or len(spelling) < len(names):
        return labels
    codes, spelt = pd.factorize(
        np.array([spelling.get(folded(x), x) for x in labels.names], object)
    )
    return Labels(codes[labels.codes], spelt)


def _column_of(table: Table, labels: Any, what: str, but: Any = None) -> Any:
    """The column that holds most of `labels`. It must stand out, as numbers can match by chance."""
    wanted = set(map(folded, labels))
    held = {
        name: len(wanted.intersection(map(folded, table.labels(name).names)))
        for name in table.header
        if name != but
    }
    most = max(held.values(), default=0)
    best = [name for name, n in held.items() if n == most]
    if not most:
        raise RatingsError(f"No column of the list names the {what}, such as {quoted(labels[:3])}.")
    if len(best) > 1:
        raise RatingsError(f"Each of {quoted(best)} could name the {what}. Keep only one of them.")
    return best[0]


def conflict_pairs(conflicts: Any, items: Any, raters: Any) -> set[tuple[str, str]]:
    """(item, rater) pairs, from a list of them, or from a table or file with those two columns."""
    if isinstance(conflicts, str | os.PathLike | pd.DataFrame):
        table = open_table(conflicts, [])
        if len(table.header) < 2:
            raise RatingsError("`conflicts` needs two columns: the item, and then the rater.")
        columns = [table.labels(name).text() for name in table.header[:2]]
        header = table.header[:2]
        if not set(columns[0]) & set(items) and set(columns[1]) & set(items):
            columns, header = columns[::-1], header[::-1]
        conflicts = [pair for pair in zip(*columns, strict=True) if any(pair)]
        # A list with no headings has a pair where they would be.
        if as_text(header[0]) in set(items):
            conflicts.append(tuple(header))
    pairs = list(conflicts)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise RatingsError("`conflicts` must list (item, rater) pairs, or be a file of them.")
    found = known_labels("conflicts", [item for item, _ in pairs], items, "item")
    named = known_labels("conflicts", [rater for _, rater in pairs], raters, "rater")
    return set(zip(found, named, strict=True))
