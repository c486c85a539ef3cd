"""Screening real records for unusual disagreement (our method).

The paper's impartial referees never disagree; real ones do. Here ordinary referees' rates vary
about a common rate, and a small share of referees have a rate anywhere above it. The common
rate, the variation and that share are all learned from the records, on a grid.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.files import PathLike
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.cells import folded
from bayesirr.data.numbers import Marks, read_numbers
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.sources import open_table

LEAST_REFEREES = 5
# The correlation between two verdicts of one ordinary referee, and the share who are unusual.
# Each value is equally likely beforehand.
_VARIATION = np.geomspace(1e-4, 0.1, 10)
_UNUSUAL_SHARE = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])


def screen(ratings: Ratings, *, threshold: float | str, probability: float = 0.9) -> "Screening":
    """Flag referees who disagree with their co-referees unusually often.

    A score at least as good as `threshold` accepts. A review disagrees if its verdict differs
    from the majority of the item's other reviews; without such a majority it is not counted.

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
    grades = [folded(grade) for grade in ratings.grades]
    if grades:
        threshold = grades.index(checks.choice("threshold", folded(threshold), grades)) + 1
    accepts = direction * (ratings.score - checks.number("threshold", threshold)) >= 0
    if accepts.all() or not accepts.any():
        raise RatingsError(
            "Every score is on one side of `threshold`. Choose one within the scores given."
        )
    vote = np.where(accepts, 1, -1)
    others = np.bincount(ratings.item.codes, vote)[ratings.item.codes] - vote
    n, k = (np.bincount(rater.codes, x).astype(int) for x in (others != 0, others * vote < 0))
    return _screen(rater.names, n, k, probability)


def screen_counts(
    source: PathLike | pd.DataFrame,
    *,
    rater: str = "rater",
    n_reviews: str = "n_reviews",
    disagreements: str = "disagreements",
    sheet: str | None = None,
    probability: float = 0.9,
) -> "Screening":
    """`screen` for a table with a row a referee. The first three options name its columns.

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


def _screen(names: np.ndarray, n: np.ndarray, k: np.ndarray, probability: float) -> "Screening":
    checks.share("probability", probability)
    if np.sum(n > 0) < LEAST_REFEREES:
        raise RatingsError(
            f"The usual rate of disagreement is learned from the records, which takes at least "
            f"{LEAST_REFEREES} referees with a review to compare. There are {np.sum(n > 0)}."
        )
    records, record, often = np.unique(
        np.column_stack([n, k]), axis=0, return_inverse=True, return_counts=True
    )
    rates = np.linspace(0.005, 0.995, 67)
    mass, _ = _posterior(records, often, rates)
    likely = rates[mass > 1e-6 * mass.max()]
    rates = np.linspace(max(likely[0] - 0.015, 1e-4), min(likely[-1] + 0.015, 1 - 1e-4), 61)
    mass, unusual = _posterior(records, often, rates)
    table = pd.DataFrame({"n_reviews": n, "disagreements": k}, pd.Index(names, name="rater"))
    table = table.assign(rate=k / np.where(n > 0, n, np.nan), probability=unusual[record])
    table["flagged"] = table["probability"] >= probability
    table = table.sort_index().sort_values("probability", ascending=False, kind="stable")
    return Screening(table, float(mass @ rates), probability)


def _posterior(
    records: np.ndarray, often: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior over the common `rates`, and each record's probability of being unusual."""
    n, k = records.T
    betaln = scipy.special.betaln
    log_mass = []
    unusual = []
    size = (1 / _VARIATION - 1)[:, None]
    share = _UNUSUAL_SHARE[:, None, None]
    for rate in rates:
        a, b = rate * size, (1 - rate) * size
        ordinary = np.log1p(-share) + betaln(a + k, b + n - k) - betaln(a, b)
        above = np.log(scipy.special.betainc(n - k + 1, k + 1, 1 - rate) + 1e-300)
        high = np.log(share) + betaln(k + 1, n - k + 1) + above - np.log1p(-rate)
        either = np.logaddexp(ordinary, high)
        cells = either @ often
        log_mass.append(scipy.special.logsumexp(cells))
        unusual.append(np.tensordot(np.exp(cells - log_mass[-1]), np.exp(high - either)))
    mass = scipy.special.softmax(log_mass)
    return mass, np.minimum(mass @ np.array(unusual), 1)


@dataclass(frozen=True, repr=False, eq=False)
class Screening(Result):
    """Each referee's record, and the probability that their rate of disagreement is unusual."""

    table: pd.DataFrame
    usual_rate: float
    probability: float

    def printout(self) -> Printout:
        flagged = self.table.index[self.table["flagged"]]
        found = (
            f"Unusual disagreement: {quoted(flagged)}."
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
            {"The most unusual records": self.table.head(max(5, len(flagged)))},
            found,
            [
                "A flag says nothing of motive. Special expertise, a harsh or "
                "lenient standard, and "
                "being sent the hard cases all raise disagreement. Short records can show little."
            ],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"screening": self.table}
