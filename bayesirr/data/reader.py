"""`read_ratings`: from a user's table to validated ratings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.files import PathLike
from bayesirr.data.cells import Labels, column_position, folded, read_labels
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.data.scores import in_rows, places, read_scale, read_scores
from bayesirr.data.sheets import open_sheet

MOST_RATINGS = 50_000_000
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def read_ratings(
    source: PathLike | pd.DataFrame,
    *,
    item: str = "item",
    score: str | None = None,
    rater: str | None = None,
    rater_columns: Sequence[str] | None = None,
    panel: str | None = None,
    stage: str | None = None,
    best: str | None = None,
    scale: Iterable[Any] | None = None,
    missing: Iterable[Any] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Ratings:
    """Read and check a table of ratings.

    Parameters
    ----------
    source
        A DataFrame, or the path of a CSV, TSV or Excel file.
    item, score, rater, panel, stage
        Column names. `item` and `score` default to "item" and "score"; the others are optional.
        Stages are "pre", "post" and "nonreader".
    rater_columns
        For a wide table: the columns of scores, one a rater, in place of `score` and `rater`.
    best
        "low" or "high". Anything that ranks, restricts or funds needs it.
    scale
        Every possible score in rising order, as numbers or grades.
    missing
        Values to skip as blanks, such as "COI" or -99.
    sheet
        The worksheet, where several have the columns.
    decimal
        "." or ",", where the numbers leave it in doubt.

    Raises
    ------
    RatingsError
        With every fault found in the table, and its rows.

    Returns
    -------
    Ratings

    Examples
    --------
    >>> bi.read_ratings("scores.csv", item="proposal", score="merit", best="low")
    """
    if best is not None:
        checks.choice("best", best, ("low", "high"))
    if decimal is not None:
        checks.choice("decimal", decimal, (".", ","))
    if rater_columns is not None and (score is not None or rater is not None):
        raise RatingsError(
            "Give `rater_columns` for a wide table, or `score` and `rater`, not both."
        )
    points = read_scale(scale)
    named = {"item": item, "rater": rater, "panel": panel, "stage": stage}
    roles = {role: name for role, name in named.items() if name is not None}
    score_columns = (
        [score or "score"]
        if rater_columns is None
        else checks.several("rater_columns", rater_columns)
    )
    wanted = [*roles.values(), *score_columns]
    table = open_sheet(source, wanted, sheet)
    positions = [column_position(name, list(table.cells.columns)) for name in wanted]
    if len(set(positions)) < len(positions):
        raise RatingsError(f"One column is named twice among {quoted(wanted, most=60)}.")
    n_rows, n_columns = len(table.cells), len(score_columns)
    if n_rows * n_columns > MOST_RATINGS:
        raise RatingsError(f"The table is over the limit of {MOST_RATINGS:,} ratings.")

    origin = np.tile(np.arange(n_rows), n_columns)
    rows = origin + table.first_row
    scores, faults = read_scores(
        np.concatenate([table.column(name) for name in score_columns]),
        rows,
        where=f"Column '{score_columns[0]}'" if n_columns == 1 else "The table",
        scale=points,
        missing=[missing] if isinstance(missing, str | int | float) else missing or [],
        decimal=decimal,
        usual_decimal=table.usual_decimal,
    )
    given = ~np.isnan(scores)
    if not given.any():
        raise RatingsError("There are no ratings: the table has no rows with a score.")
    columns = {role: read_labels(table.column(name)) for role, name in roles.items()}
    n_blank = int(np.sum(~columns["item"].blank[origin[~given]]))
    labels: dict[str, Any] = columns
    if n_columns > 1 or not given.all():
        origin = origin[given]
        rows = rows[given]
        labels = {role: column.take(origin) for role, column in columns.items()}
    if rater_columns is not None:
        names = read_labels(np.array(score_columns, dtype=object)).text()
        labels["rater"] = Labels(np.repeat(np.arange(n_columns), n_rows), names).take(given)

    for role, name in roles.items():
        if labels[role].blank.any():
            where = in_rows(rows[labels[role].blank])
            faults.append(f"Column '{name}' is blank beside a score in {where}. Fill it in.")
    if stage is not None:
        labels["stage"] = _stages(labels["stage"], rows, stage, faults)
    faults += _total_row(labels["item"], rows) + _repeats(labels, rows) + _split_items(labels)
    if faults:
        raise RatingsError("\n".join(faults))

    # The panel column stays among the others, so that `by` finds it under the user's name.
    spent = set(positions) - {positions[wanted.index(panel)] if panel else None}
    others = table.cells.iloc[:, [at for at in range(table.cells.shape[1]) if at not in spent]]
    return Ratings(
        scores[given],
        best=best,
        scale=points,
        n_blank=n_blank,
        source="",
        columns=others.iloc[origin] if others.shape[1] else pd.DataFrame(),
        **labels,
    )


def _stages(stage: Labels, rows: np.ndarray, column: str, faults: list[str]) -> Labels:
    plain = np.array([folded(name).replace("-", "").replace(" ", "") for name in stage.names])
    unknown = ~np.isin(plain, [*STAGES, ""])
    if unknown.any():
        faults.append(
            f"Column '{column}' has unknown stages ({places(stage, unknown, rows)}). "
            f"Use {quoted(STAGES)}."
        )
    merged = read_labels(plain.astype(object))
    return Labels(merged.codes[stage.codes], merged.names)


def _total_row(item: Labels, rows: np.ndarray) -> list[str]:
    last = item.codes[np.argmax(rows)]
    if folded(item.names[last]).rstrip(":") in TOTALS and np.ptp(rows[item.codes == last]) == 0:
        return [f"Row {rows.max()} ('{item.names[last]}') looks like a total. Remove or rename it."]
    return []


def _repeats(labels: dict[str, Labels], rows: np.ndarray) -> list[str]:
    if "rater" not in labels:
        return []
    item, rater = labels["item"], labels["rater"]
    key = item.codes * len(rater.names) + rater.codes
    if "stage" in labels:
        key = key * len(labels["stage"].names) + labels["stage"].codes
    ordered = np.sort(key[~(item.blank | rater.blank)])
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(repeated):
        return []
    examples = [
        f"item '{item.names[item.codes[at[0]]]}' and rater '{rater.names[rater.codes[at[0]]]}' "
        f"in {in_rows(rows[at])}"
        for at in (np.flatnonzero(key == pair) for pair in repeated[:6])
    ]
    return [
        f"The same item and rater appear more than once, in {counted(len(repeated), 'case')} "
        f"({'; '.join(examples)}). Keep one score for each, or name a `stage` column that "
        "tells them apart."
    ]


def _split_items(labels: dict[str, Labels]) -> list[str]:
    if "panel" not in labels or not len(split := labels["panel"].per(labels["item"])[1]):
        return []
    return [
        f"An item belongs to one panel, but {quoted(split)} appear in several. If panels number "
        "their items separately, put the panel in the item label."
    ]
