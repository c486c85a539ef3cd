"""Checks of the labels beside the scores: blanks, stages, letter case, panels and repeats."""

import re

import numpy as np

from bayesirr.common.errors import counted, quoted
from bayesirr.data.cells import ERROR_CELL, UNSAVED_FORMULA, Labels, folded, read_labels
from bayesirr.data.layouts import Long
from bayesirr.data.ratings import STAGES
from bayesirr.data.scores import Scale, score_faults
from bayesirr.data.table import Table

RATER_HEADER = re.compile(
    r"(?:rater|reviewer|referee|judge|assessor|evaluator|examiner|marker|coder|annotator|rev|"
    r"gutachter|évaluateur|evaluador|revisor|beoordelaar)[ _.]?(?:id|name|code)?"
)


def in_scores(
    table: Table,
    where: str,
    cells: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    scale: Scale | None,
) -> list[str]:
    """Each kind of fault among cells of scores that are not blank, with its rows."""
    return [
        f"{where} has {counted(bad.sum(), 'value')} {fault} "
        f"({table.places(read_labels(cells[bad]), rows[bad])}). {remedy}"
        for bad, fault, remedy in score_faults(cells, values, scale)
        if bad.any()
    ]


def label_faults(table: Table, long: Long, columns: dict[str, str]) -> list[str]:
    """Labels that are blank or are a spreadsheet's errors. `columns` names each role's column."""
    faults = []
    for role, column in columns.items():
        labels = long.labels[role]
        if labels.blank.any():
            where = table.place(long.origin[labels.blank])
            faults.append(f"Column {column} is blank beside a score in {where}. Fill it in.")
        if "#" in labels.lines:
            bad = [x == UNSAVED_FORMULA or bool(ERROR_CELL.fullmatch(x)) for x in labels.names]
            if (rows := np.array(bad)[labels.codes]).any():
                where = table.places(labels.take(rows), long.origin[rows])
                faults.append(
                    f"Column {column} has formulas that gave no label ({where}). Mend them."
                )
    if "panel" in long.labels:
        named = long.take(~long.labels["item"].blank & ~long.labels["panel"].blank).labels
        if len(split := named["panel"].per(named["item"])[1]):
            faults.append(
                f"An item belongs to one panel, but {quoted(split)} appear in several. If panels "
                "number their items separately, list the panel's column in `item` too."
            )
    return faults


def read_stages(table: Table, long: Long, faults: list[str]) -> Labels:
    """The stages in their usual spelling. Any that is unknown is added to `faults`."""
    stage = long.labels["stage"]
    plain = np.array([re.sub("[-_ ]", "", folded(name)) for name in stage.names], object)
    unknown = ~np.isin(plain, [*STAGES, ""])[stage.codes]
    if unknown.any():
        where = table.places(stage.take(unknown), long.origin[unknown])
        faults.append(f"There are unknown stages ({where}). Use {quoted(STAGES)}.")
    merged = read_labels(plain)
    return Labels(merged.codes[stage.codes], merged.names)


def likely_raters(table: Table, used: set[int]) -> str | None:
    """An unnamed column that by its header says who rated. It can show repeats."""
    names = [
        x for at, x in enumerate(table.header) if at not in used and table.header.count(x) == 1
    ]
    found = [name for name in names if RATER_HEADER.fullmatch(folded(name))]
    return min(found, key=lambda name: folded(name) != "rater", default=None)


def repeat_keys(labels: dict[str, Labels]) -> np.ndarray | None:
    """A number for each (item, rater, stage), or None if no two ratings share one."""
    item, rater = labels["item"], labels["rater"]
    key = item.codes.astype(np.int64) * len(rater.names) + rater.codes
    if "stage" in labels:
        key = key * len(labels["stage"].names) + labels["stage"].codes
    unnamed = np.flatnonzero(item.blank | rater.blank)
    key[unnamed] = -1 - unnamed
    ordered = np.sort(key)
    return key if np.any(ordered[1:] == ordered[:-1]) else None


def repeat_fault(table: Table, long: Long, key: np.ndarray, used: set[int]) -> str:
    """The repeats, with the remedy that the table's other columns suggest."""
    item, rater = long.labels["item"], long.labels["rater"]
    keys, often = np.unique(key, return_counts=True)
    repeated = keys[often > 1]
    examples = [
        f"item {quoted([item.names[item.codes[at[0]]]])} and rater "
        f"{quoted([rater.names[rater.codes[at[0]]]])} in {table.place(long.origin[at])}"
        for at in (np.flatnonzero(key == pair) for pair in repeated[:3])
    ]
    remedy = 'If later rows correct earlier ones, give repeats="last". To average, repeats="mean".'
    for at in sorted(set(range(len(table.header))) - used):
        column = read_labels(np.asarray(table.cells.iloc[:, at])).take(long.origin)
        parts_them = len(np.unique(key * len(column.names) + column.codes)) == len(key)
        # A timestamp parts them too, but its values do not recur.
        if parts_them and len(column.names) <= 2 * often.max() and column.counts.min() > 1:
            name = quoted([table.header[at]])
            remedy = (
                f"Column {name} tells them apart ({quoted(column.names)}). Choose one of its "
                "values in `where`, or name the column in `stage` if these are stages, or list it "
                f"in `item` if they are different items. {remedy}"
            )
            break
    return (
        f"The same item and rater appear more than once, in {counted(len(repeated), 'case')} "
        f"({'; '.join(examples)}). {remedy}"
    )
