"""Feedback for raters: severity from the model, and three checks of their scores (ours).

Each score is held against what the item's other readers predict, once severity is allowed for.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import quoted
from bayesirr.common.result import INTERVAL, Printout, Result, percent
from bayesirr.data.cells import distinct_rows
from bayesirr.data.design import ItemScores
from bayesirr.decisions.merits import Merits

# Every record starts with this many typical scores, so that a short one says little.
PRIOR_SCORES = 3
_CLEARLY_ODD = np.array([0.5, 0.0005, 0.9995])


def raters(merits: Merits, level: float) -> pd.DataFrame:
    """The table of `Fit.raters`."""
    assert merits.severity is not None
    at = checks.probabilities(level)
    limits = np.quantile(merits.severity, at, axis=0)
    table = pd.DataFrame(limits.T.astype(float), merits.readers, INTERVAL)
    records = _Records(merits)
    table["n_ratings"] = np.bincount(records.rater)
    # A few very odd raters would otherwise set the standard, and make their colleagues look noisy.
    everyone = np.ones(len(table), bool)
    first = records.against(everyone, _CLEARLY_ODD)
    odd = (first["noise"][1] > 1) | ((first["scale_use"][2] < 1) & (first["tracking"][2] < 1))
    usual = ~odd if records.can_compare(~odd) and odd.mean() < 0.5 else everyone
    for name, (estimate, lower, upper) in records.against(usual, at).items():
        table[name] = estimate
        table[f"{name}_lower"] = lower
        table[f"{name}_upper"] = upper
    return table.sort_values("estimate", ascending=False, kind="stable")


class _Records:
    """The pre-scores, as given and with each reader's severity taken out."""

    def __init__(self, merits: Merits) -> None:
        pre = merits.ratings.pre_scores()
        self.item = pre.item.codes
        self.rater = pre.raters("Feedback").codes
        items = pd.Index(merits.ratings.item.names).get_indexer(pre.item.names)[self.item]
        bias = merits.scores(items, self.rater, False) - merits.scores(items, None, False)
        group = pre.panels().codes
        if merits.part is not None:
            group = distinct_rows(group, merits.part[items])[1]
        self.fair = _centred(pre.score - bias, group)
        self.given = pre.score
        # A reader is compared with themselves only within one panel or part.
        self.seat = distinct_rows(self.rater, group)[1]

    def can_compare(self, usual: np.ndarray) -> bool:
        """Whether these raters overlap enough to set a standard."""
        kept = usual[self.rater]
        return bool(kept.sum() - len(np.unique(self.item[kept])) >= 10)

    def against(self, usual: np.ndarray, at: np.ndarray) -> dict[str, np.ndarray]:
        """Quantiles of each check for each rater, with the `usual` raters as the standard."""
        kept = usual[self.rater]
        items = ItemScores.of(np.unique(self.item[kept], return_inverse=True)[1], self.fair[kept])
        df = np.bincount(self.rater, 1 - 1 / np.bincount(self.seat)[self.seat])
        given = _centred(self.given, self.seat)
        total = np.sum(given[kept] ** 2) / max(df[usual].sum(), 1) or np.var(self.given)
        noise = max(items.within.sum() / np.sum(items.size - 1), 1e-6 * total)
        signal = max(np.var(self.fair[kept]) - noise, 0.02 * noise)
        n_others = np.bincount(self.item, kept)[self.item] - kept
        others = np.bincount(self.item, self.fair * kept)[self.item] - self.fair * kept
        doubt = 1 / (1 / signal + n_others / noise)
        predicted = _centred(doubt * others / noise, self.seat)
        miss = given - predicted

        # A miss is the rater's noise plus the doubt about the item, which is taken off again.
        own_doubt = np.bincount(self.rater, doubt) / np.bincount(self.rater)
        expected = (noise + own_doubt)[self.rater]
        expected = expected * np.sum((miss**2 / expected)[kept]) / max(df[usual].sum(), 1)
        expected = np.maximum(expected, 1e-6 * total)
        missed = self._variance_ratio(miss**2 / expected, df, kept, at)
        spread = self._variance_ratio(given**2 / total, df, kept, at)
        scatter = missed[0] * (noise + own_doubt)
        precision = np.bincount(self.rater, predicted**2) / scatter + 1
        slope = (np.bincount(self.rater, predicted * given) / scatter + 1) / precision
        reach = scipy.special.stdtrit(df + PRIOR_SCORES, at[:, None])
        return {
            "noise": np.sqrt(np.maximum(missed + (missed - 1) * own_doubt / noise, 0)),
            "scale_use": np.sqrt(spread),
            "tracking": slope + reach / np.sqrt(precision),
        }

    def _variance_ratio(
        self, squares: np.ndarray, df: np.ndarray, kept: np.ndarray, at: np.ndarray
    ) -> np.ndarray:
        """An estimate and chi-square limits for each rater's variance, where 1 is typical."""
        seen = squares[kept & (np.bincount(self.seat)[self.seat] > 2)]
        # Heavy tails make a variance less certain than the chi-square says.
        worth = min(1, 2 * seen.mean() ** 2 / seen.var()) if len(seen) and seen.var() else 1
        size = PRIOR_SCORES + worth * df
        total = PRIOR_SCORES + worth * np.bincount(self.rater, squares)
        return total / np.vstack([size, scipy.special.chdtri(size, at[1:, None])])


def _centred(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return values - (np.bincount(group, values) / np.maximum(np.bincount(group), 1))[group]


def standing(table: pd.DataFrame) -> dict[str, pd.Series]:
    """For each way of standing out, the raters in the table of `raters` whose intervals do."""
    return {
        "Harsh": table["lower"] > 0,
        "Lenient": table["upper"] < 0,
        "Noisy": table["noise_lower"] > 1,
        "Narrow": table["scale_use_upper"] < 1,
        "Out of step": table["tracking_upper"] < 1,
    }


@dataclass(frozen=True, repr=False, eq=False)
class Feedback(Result):
    """The table of `Fit.raters`, with the raters whose intervals set them apart."""

    table: pd.DataFrame
    level: float
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    def printout(self) -> Printout:
        table = self.table
        found = standing(table)
        return Printout(
            "Feedback for raters",
            {name: quoted(table.index[rows]) or "nobody" for name, rows in found.items()},
            notes=[
                f"Each list is from {percent(self.level)} intervals, so up to "
                f"{percent(round((1 - self.level) / 2, 4))} of ordinary raters are on it by "
                "chance. Narrow raters use little of the scale, and those out of step follow the "
                "other readers less than is usual."
            ],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"raters": self.table}
