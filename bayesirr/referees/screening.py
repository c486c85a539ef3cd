"""Screening real records for unusual disagreement (our method).

The paper's impartial referees never disagree; real ones do. So what is ordinary is learned from the
records: in `directions.py` from scores, and here from counts alone. For counts, ordinary referees'
rates vary about a common rate, and a small share of referees have a rate anywhere above it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.files import PathLike
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.numbers import Marks, read_numbers
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.sources import open_table
from bayesirr.referees.directions import UNUSUAL_SHARE, Reviews, unusual

LEAST_REFEREES = 5
# The correlation between two verdicts of one ordinary referee. Each is equally likely beforehand.
_VARIATION = np.geomspace(1e-4, 0.1, 10)
_CLEAR_SHIFT = 0.4
HARSH = "harsh on good items"
LENIENT = "lenient on poor items"


def screen(ratings: Ratings, *, threshold: float | str, probability: float = 0.9) -> "Screening":
    """Flag referees whose scores are unusual, given what their co-referees gave.

    A score at least as good as `threshold` accepts, and an item is good if its co-referees' mean
    would. A referee may be unusually harsh on good items, lenient on poor ones, or both. A review
    disagrees if its verdict differs from the majority of the others, where they have one.

    Returns
    -------
    Screening
        With a `table` of referees.

    Examples
    --------
    >>> bi.referees.screen(ratings, threshold=4).table
    """
    ratings = require_ratings(ratings).pre_scores()
    rater = ratings.raters("Screening")
    direction = ratings.direction("An accept threshold")
    checks.share("probability", probability)
    score = direction * (ratings.score - ratings.on_scale("threshold", threshold))
    accepts = score >= 0
    if accepts.all() or not accepts.any():
        raise RatingsError(
            "Every score is on one side of `threshold`. Choose one within the scores given."
        )
    vote = np.where(accepts, 1, -1)
    others = np.bincount(ratings.item.codes, vote)[ratings.item.codes] - vote
    n, k = (np.bincount(rater.codes, x).astype(int) for x in (others != 0, others * vote < 0))
    reviews = Reviews(ratings.item.codes, rater.codes, score)
    n_others, view = reviews.others(np.ones(len(n), bool))
    _require_enough(np.bincount(rater.codes, n_others > 0))
    table = _records(rater.names, n, k)
    sides = {"good": (n_others > 0) & (view >= 0), "poor": (n_others > 0) & (view < 0)}
    for side, name, against in (
        ("good", "rejects_good", ~accepts),
        ("poor", "accepts_poor", accepts),
    ):
        table[f"n_{side}"] = np.bincount(rater.codes, sides[side]).astype(int)
        seen = table[f"n_{side}"].where(lambda n: n > 0)
        table[name] = np.bincount(rater.codes, sides[side] & against) / seen
    chance, shifts = unusual(reviews)
    harsh = (shifts[:, 0] < -_CLEAR_SHIFT) & (table["n_good"] > 0)
    lenient = (shifts[:, 1] > _CLEAR_SHIFT) & (table["n_poor"] > 0)
    larger = np.where(shifts.sum(axis=1) < 0, "harsh", "lenient")
    ways = np.select(
        [harsh & lenient, harsh, lenient], [f"{HARSH}, {LENIENT}", HARSH, LENIENT], larger
    )
    table["direction"] = np.where(chance >= probability, ways, "")
    ordinary = chance < probability
    return Screening.of(table, chance, k[ordinary].sum() / max(n[ordinary].sum(), 1), probability)


def screen_counts(
    source: PathLike | pd.DataFrame,
    *,
    rater: str = "rater",
    n_reviews: str = "n_reviews",
    disagreements: str = "disagreements",
    sheet: str | None = None,
    probability: float = 0.9,
) -> "Screening":
    """Flag referees who disagree unusually often, from a table with a row a referee.

    The first three options name its columns. Counts hide a referee who rejects everything.

    Returns
    -------
    Screening

    Examples
    --------
    >>> bi.referees.screen_counts("counts.csv").table
    """
    table = open_table(source, [rater, n_reviews, disagreements], sheet)
    cells = np.array([table.labels(name).text() for name in (rater, n_reviews, disagreements)])
    used = (cells != "").any(axis=0)
    names = cells[0, used]
    rows = np.flatnonzero(used)
    n, k = (read_numbers(x[used], Marks(usual=table.decimal), money=True)[0] for x in cells[1:])
    whole = (n >= 0) & (k >= 0) & (n == np.floor(n)) & (k == np.floor(k)) & (n <= 1e9)
    faults = {
        f"Column '{rater}' is blank": names == "",
        f"Column '{rater}' repeats a referee": pd.Index(names).duplicated(keep=False)
        & (names != ""),
        "The counts are not whole numbers from 0 to 1e9": ~whole,
        "There are more disagreements than reviews": whole & (k > n),
    }
    if found := [
        f"{fault} in {table.place(rows[bad])}. Correct them."
        for fault, bad in faults.items()
        if bad.any()
    ]:
        raise RatingsError("\n".join(found))
    return _screen(names, n.astype(int), k.astype(int), probability)


def _require_enough(n_compared: np.ndarray) -> None:
    if np.sum(n_compared > 0) < LEAST_REFEREES:
        raise RatingsError(
            f"What is usual is learned from the records, which takes at least {LEAST_REFEREES} "
            f"referees with a review to compare. There are {np.sum(n_compared > 0)}."
        )


def _records(names: np.ndarray, n: np.ndarray, k: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame({"n_reviews": n, "disagreements": k}, pd.Index(names, name="rater"))
    return table.assign(rate=k / np.where(n > 0, n, np.nan))


def _screen(names: np.ndarray, n: np.ndarray, k: np.ndarray, probability: float) -> "Screening":
    checks.share("probability", probability)
    _require_enough(n)
    records, record, often = np.unique(
        np.column_stack([n, k]), axis=0, return_inverse=True, return_counts=True
    )
    rates = np.linspace(0.005, 0.995, 67)
    mass, _ = _posterior(records, often, rates)
    likely = rates[mass > 1e-6 * mass.max()]
    rates = np.linspace(max(likely[0] - 0.015, 1e-4), min(likely[-1] + 0.015, 1 - 1e-4), 61)
    mass, chance = _posterior(records, often, rates)
    return Screening.of(_records(names, n, k), chance[record], float(mass @ rates), probability)


def _posterior(
    records: np.ndarray, often: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior over the common `rates`, and each record's probability of being unusual."""
    n, k = records.T
    betaln = scipy.special.betaln
    log_mass = []
    chances = []
    size = (1 / _VARIATION - 1)[:, None]
    share = UNUSUAL_SHARE[:, None, None]
    for rate in rates:
        a, b = rate * size, (1 - rate) * size
        ordinary = np.log1p(-share) + betaln(a + k, b + n - k) - betaln(a, b)
        above = np.log(scipy.special.betainc(n - k + 1, k + 1, 1 - rate) + 1e-300)
        high = np.log(share) + betaln(k + 1, n - k + 1) + above - np.log1p(-rate)
        either = np.logaddexp(ordinary, high)
        cells = either @ often
        log_mass.append(scipy.special.logsumexp(cells))
        chances.append(np.tensordot(np.exp(cells - log_mass[-1]), np.exp(high - either)))
    mass = scipy.special.softmax(log_mass)
    return mass, np.minimum(mass @ np.array(chances), 1)


@dataclass(frozen=True, repr=False, eq=False)
class Screening(Result):
    """Each referee's record, and the probability that it is unusual."""

    table: pd.DataFrame
    usual_rate: float
    probability: float

    @classmethod
    def of(
        cls, records: pd.DataFrame, chance: np.ndarray, usual_rate: float, probability: float
    ) -> "Screening":
        """From each referee's record and their `chance` of being unusual."""
        table = records.assign(probability=chance, flagged=chance >= probability).sort_index()
        table = table.sort_values("probability", ascending=False, kind="stable")
        return cls(table, float(usual_rate), probability)

    def printout(self) -> Printout:
        flagged = self.table.index[self.table["flagged"]]
        compared = self.table[(self.table["n_reviews"] > 0) | self.table["flagged"]]
        found = (
            f"Unusual records: {quoted(flagged)}."
            if len(flagged)
            else "No referee's record is unusual."
        )
        return Printout(
            "Screening referees for unusual disagreement",
            {
                "Records": (
                    f"{counted(len(self.table), 'referee')}, "
                    f"{counted(self.table['n_reviews'].sum(), 'review')} compared"
                ),
                "Usual rate": (
                    f"{percent(self.usual_rate, 1)} of reviews disagree, going by these records"
                ),
                "Rule": f"flag at a probability of {self.probability:g} or more",
            },
            {"The most unusual records": compared.head(max(5, len(flagged)))},
            found,
            [
                "A flag says nothing of motive. Special expertise, a harsh or "
                "lenient standard, and "
                "being sent the hard cases all raise disagreement. Short records can show little."
            ],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"screening": self.table}
