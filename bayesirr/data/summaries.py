"""Telling totals, means and the like from real items and raters (our rules).

A label is a summary if each of its scores is the same statistic of the others in that column, and
that can be no coincidence: its label says so, or its values could not be scores. A label that says
so without the arithmetic is left for the user to decide.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bayesirr.data.cells import Labels, shape_of
from bayesirr.data.summary_words import hints, says_summary

_MOST_AT_AN_END = 8
_MOST_EXAMINED = 2000


@dataclass(frozen=True)
class Summaries:
    """Codes of the labels that are `sure` to be summaries, and of those that are `doubtful`."""

    sure: list[int] = field(default_factory=list)
    doubtful: list[int] = field(default_factory=list)


class _Search:
    """Scores by `unit`, the label that may be a summary, and by the `column` that it would sum."""

    def __init__(
        self, unit: Labels, column: np.ndarray, values: np.ndarray, real_names: bool
    ) -> None:
        self.unit = unit
        self.column = column
        self.values = values
        self.real_names = real_names
        self.unsigned: set[int] = set()
        self.on_scale = np.zeros(len(values), bool)
        n = len(unit.names)
        # In a huge table only the ends are examined for their wording.
        half = _MOST_EXAMINED // 2
        self.examined = np.arange(n) if n <= _MOST_EXAMINED else np.r_[:half, n - half : n]

    @cached_property
    def pattern(self) -> str:
        """The shape that most labels share, such as P0, if they are numbered."""
        shapes = Counter(
            map(shape_of, self.unit.names[self.examined[:: len(self.examined) // 50 + 1]])
        )
        shape, often = shapes.most_common(1)[0]
        numbered = "0" in shape and often >= 2 and often > shapes.total() / 3
        return shape if numbered and self.real_names else ""

    def is_odd(self, code: int) -> bool:
        """Whether a label is blank, lacks a rater, or has no number where the others have."""
        name = self.unit.names[code]
        return (
            not name or code in self.unsigned or (bool(self.pattern) and not re.search(r"\d", name))
        )

    @cached_property
    def has_titles(self) -> bool:
        """Whether more than a couple of labels are plain words, where the others are numbered."""
        return (
            sum(self.is_odd(code) and not self.is_worded(code) for code in self.examined.tolist())
            > 2
        )

    def is_worded(self, code: int) -> bool:
        """Whether a label is made of the words for summaries."""
        return says_summary(self.unit.names[code], self.is_odd(code))

    @cached_property
    def moments(self) -> np.ndarray:
        """Each column's count, sum and sum of squares."""
        values = self.values
        return np.array(
            [np.bincount(self.column, x) for x in (None, values, values * values)], float
        )

    def statistics(self, at: np.ndarray, left_out: np.ndarray) -> dict[str, np.ndarray]:
        """The sum, mean and spread of the other scores in the columns of the cells `at`."""
        columns, member = np.unique(self.column[left_out], return_inverse=True)
        own = np.array([np.bincount(member, self.values[left_out] ** power) for power in range(3)])
        rest = (self.moments[:, columns] - own)[:, np.searchsorted(columns, self.column[at])]
        # A summary under no rater's name is of all the scores.
        everything = self.moments.sum(axis=1) - own.sum(axis=1)
        n, total, squares = np.where(rest[0] > 0, rest, everything[:, None])
        with np.errstate(all="ignore"):
            spread = np.maximum(squares - total**2 / n, 0)
            variances = {"var": spread / (n - 1), "varp": spread / n}
            sds = {f"sd of {name}": np.sqrt(x) for name, x in variances.items()}
            return {"sum": total, "mean": total / n, **sds, **variances, "count": n}

    def order_statistics(self, at: np.ndarray, left_out: np.ndarray) -> list[np.ndarray]:
        """The median, least, greatest and range of the same."""
        others = np.isin(self.column, self.column[at])
        others[left_out] = False
        found = pd.Series(self.values[others]).groupby(self.column[others])
        median, least, most = (
            found.agg(["median", "min", "max"]).reindex(self.column[at]).to_numpy().T
        )
        return [median, least, most, most - least]

    def evidence(self, code: int, at: np.ndarray, left_out: np.ndarray, vouched: bool) -> str:
        """'sure', 'weak' or '', that the cells `at` are a statistic of those not `left_out`."""
        values = self.values[at]
        digits = _decimals(values)
        found = self.statistics(at, left_out)

        def matches(statistic: np.ndarray) -> bool:
            """Whether each value equals this statistic, or one of these."""
            near = np.abs(values - np.atleast_2d(statistic)) <= 0.5001 * 10.0 ** -(digits or 9)
            return bool(near.any(axis=0).all())

        worded = self.is_worded(code)
        if self.pattern and shape_of(self.unit.names[code]) == self.pattern:
            return ""
        names = [name for name, statistic in found.items() if matches(statistic)]
        # Two rows of different statistics may share one label, or both lack one.
        if not names and (worded or self.is_odd(code)) and matches(np.array(list(found.values()))):
            names = ["several"]
        if not (names or worded or vouched or self.is_odd(code)):
            return ""
        if not names:
            names = ["order"] if any(map(matches, self.order_statistics(at, left_out))) else []
        if not names or found["count"].max() < 2:
            return ""
        if worded or (vouched and len(at) > 1):
            return "sure"
        others = np.delete(self.values, left_out)
        usual = _decimals(others[:5000])
        enough = self.is_odd(code) or (len(at) > 1 and found["count"].sum() >= 8)
        # A few low scores may add up to a high one by chance, but not to one out of their reach.
        far = values.max() > 10 or (values.max() > 2 * others.max() and found["count"].min() >= 6)
        beyond = names[0] in ("sum", "several") and values.max() > others.max()
        beyond = beyond and (far or self.is_odd(code))
        enough = enough and not self.on_scale[at].all()
        finer = digits > usual and names != ["order"]
        unlikely = len(at) > 2 and names[0] == "mean" and 10.0**-usual < others.std() / 50
        if enough and (beyond or finer or unlikely):
            return "sure"
        # Among several titles, one will match the median or the best score by chance.
        titled = self.unit.names[code] and code not in self.unsigned and self.has_titles
        if titled and np.isin(values, others).all():
            return ""
        telling = len(at) > 2 or (digits > 0 and names != ["order"])
        return "weak" if self.is_odd(code) and telling and np.ptp(others) else ""

    def subtotals(self) -> list[int]:
        """Labels that hold the sum or mean of the block before them, one of several blocks."""
        n = len(self.unit.names)
        columns, column = np.unique(self.column, return_inverse=True)
        if n > 10 * _MOST_EXAMINED or n * len(columns) > 2_000_000:
            return []
        sums, counts = np.zeros((2, n + 1, len(columns)))
        np.add.at(sums, (self.unit.codes + 1, column), self.values)
        np.add.at(counts, (self.unit.codes + 1, column), 1)
        own = np.where(counts == 1, sums, np.nan)[1:]
        sums, counts = sums.cumsum(axis=0), counts.cumsum(axis=0)
        tall = max(10, np.quantile(self.values, 0.6))
        found: list[int] = []
        start = end = 0
        for code, name in enumerate(self.unit.names):
            numbered = self.pattern and shape_of(name) == self.pattern
            values = own[code][~np.isnan(own[code])]
            if numbered or not code or not len(values):
                continue
            # A second summary of one block follows the first.
            block = (
                (start, end)
                if found and found[-1] == code - 1
                else (found[-1] + 1 if found else 0, code)
            )
            total, count = (x[block[1]] - x[block[0]] for x in (sums, counts))
            if not count.any():
                continue
            total, count = (
                np.where(count > 0, x, x.sum())[~np.isnan(own[code])] for x in (total, count)
            )
            is_sum = np.allclose(values, total)
            is_mean = np.allclose(values, total / count, 0, 0.051)
            if not (is_sum or is_mean):
                continue
            named = hints(name) or code in self.unsigned
            above = own[slice(*block)]
            finer = _decimals(values) > _decimals(above[~np.isnan(above)])
            impossible = values.max() > tall if is_sum else finer
            impossible = impossible and not self.on_scale[self.unit.codes == code].all()
            if named or (impossible and count.min() > 1 and len(values) > 1):
                found.append(code)
                start, end = block
        # One block that holds everything has a grand total, which the main search is for.
        return found if start > 0 else []

    def outlandish(self, codes: list[int], known: set[int]) -> list[int]:
        """Labels unlike the rest whose values are too: stale totals, or full marks."""
        marked = [
            x for x in codes if x not in known and (self.is_odd(x) or hints(self.unit.names[x]))
        ]
        others = self.values[~np.isin(self.unit.codes, [*marked, *known])]
        found = []
        for code in marked[: 10 * _MOST_AT_AN_END] if len(others) > 5 else []:
            at = self.unit.codes == code
            values = self.values[at]
            if len(values) and not self.on_scale[at].all():
                full_marks = len(values) > 2 and not np.ptp(values) and values[0] >= others.max()
                if values.min() > others.max() + np.ptp(others) / 2 or (
                    full_marks and self.is_odd(code)
                ):
                    found.append(code)
        return found

    def suspects(self) -> list[int]:
        """Labels anywhere that hold a sum or a mean of the rest, were they the only summary."""
        count, total, _ = self.moments[:, self.column]
        is_sum = np.abs(2 * self.values - total) <= 1e-9 * np.abs(total)
        is_mean = np.abs(self.values - total / count) <= 0.05
        found = np.bincount(self.unit.codes, is_sum | is_mean, len(self.unit.names))
        return np.flatnonzero((found == self.unit.counts) & (found > 1))[:20].tolist()


def _all_numbered_alike(unit: Labels) -> bool:
    """Whether the labels differ only in their digits. That is usual, and spares the search."""
    lines = f"\n{unit.lines}\n".encode(errors="replace")
    stem = unit.names[0].encode(errors="replace").translate(None, b"0123456789") + b"\n"
    alike = lines.translate(None, b"0123456789") == b"\n" + stem * len(unit.names)
    return alike and b"\n" + stem not in lines


def _decimals(values: np.ndarray) -> int:
    """The decimal places that these values use."""
    return next((d for d in range(9) if np.allclose(values, values.round(d), 1e-13, 1e-11)), 9)


def find_summaries(
    unit: Labels,
    column: np.ndarray,
    values: np.ndarray,
    *,
    signed: np.ndarray,
    on_scale: np.ndarray,
    real_names: bool,
) -> Summaries:
    """Which of `unit`'s labels sum up the others.

    `values` is NaN where there is no number, and `signed` is false where the column has no label.
    `on_scale` is true of values on a scale that was declared.
    """
    given = ~np.isnan(values)
    n = len(unit.names)
    if n < 2 or not given.any():
        return Summaries()
    if real_names and _all_numbered_alike(unit):
        return Summaries()
    unsigned = np.flatnonzero(np.bincount(unit.codes, signed, n) == 0)
    if not given.all():
        unit = Labels(unit.codes[given], unit.names)
        column = column[given]
        values = values[given]
        on_scale = on_scale[given]
    search = _Search(unit, column, values, real_names)
    search.on_scale = on_scale
    if len(unsigned) <= n / 3:
        search.unsigned = set(unsigned.tolist())
    if subtotals := search.subtotals():
        rest = ~np.isin(unit.codes, subtotals)
        kept = np.flatnonzero(np.bincount(unit.codes[rest], minlength=n))
        signed = ~np.isin(unit.codes[rest], unsigned)
        more = find_summaries(
            unit.take(rest),
            column[rest],
            values[rest],
            signed=signed,
            on_scale=on_scale[rest],
            real_names=real_names,
        )
        # A label with no numbers was left out of that search, and is judged by its words.
        bare = [x for x in np.flatnonzero(unit.counts == 0).tolist() if search.is_worded(x)]
        return Summaries(
            sorted(subtotals + kept[more.sure].tolist()), kept[more.doubtful].tolist() + bare
        )
    plain = [x for x in search.examined.tolist() if not re.match(r"\D{0,3}\d", unit.names[x])]
    worded = {code for code in plain if search.is_worded(code)}
    odd = {code for code in plain if search.is_odd(code)}
    odd = odd if len(odd) <= 2 * _MOST_AT_AN_END else set()
    reach = range(1, min(_MOST_AT_AN_END, n - 2) + 1)
    # Each run at an end is listed from its innermost label, which must stand on its own evidence.
    runs = [list(range(n - size, n)) for size in reach] + [
        list(range(size))[::-1] for size in reach
    ]
    singles = [[code] for code in {*search.suspects(), *odd}]
    trials = [([], False), (sorted(odd), False)] + [(x, True) for x in runs + singles]
    looked_at = np.zeros(n, bool)
    looked_at[[*worded, *(code for codes, _ in trials for code in codes)]] = True
    rows = np.flatnonzero(looked_at[unit.codes])
    cells = {
        int(code): rows[at]
        for code, at in pd.Series(rows).groupby(unit.codes[rows]).indices.items()
    }
    sure: set[int] = set()
    weak: set[int] = set()
    for codes, in_a_run in trials:
        codes = [code for code in codes if code in cells and code not in worded]
        members = [*codes, *(worded & cells.keys())]
        if not members or n - len(members) < 2 or (not codes and in_a_run):
            continue
        left_out = np.concatenate([cells[code] for code in members])
        found: dict[int, str] = {}
        for code in members:
            vouched = "sure" in found.values() and (in_a_run or code in odd)
            found[code] = search.evidence(code, cells[code], left_out, vouched)
            if code in codes and not found[code]:
                break
        else:
            passed = {code for code in members if found[code] == "sure"}
            weak |= {code for code in members if found[code] == "weak"}
            sure = max(sure, passed, key=len) if passed >= set(codes) else sure
    weak |= set(search.outlandish(plain, sure | worded))
    return Summaries(sorted(sure), sorted((worded | weak) - sure))
