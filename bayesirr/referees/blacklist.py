"""The probability that a referee is selfish, and the record that puts one on the blacklist."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result, percent
from bayesirr.referees.editor import editors_rates
from bayesirr.referees.rates import PAPERS_POPULATION, Population, log_odds_selfish

ASSUMPTION = (
    "This assumes, with the paper, that impartial referees never disagree. Real ones often do, "
    "so judge real records with `screen`."
)


def counts(name: str, values: Any) -> np.ndarray:
    """Whole numbers from zero, as an array."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or not np.all(
        (array >= 0) & (array <= 1e15) & (array == np.floor(array))
    ):
        raise RatingsError(f"`{name}` must hold whole numbers, from 0 to the limit of 1e15.")
    return array.astype(np.int64)


def probability_selfish(
    disagreements: Any,
    *,
    n_reviews: Any,
    selfish_share: float,
    standard: float | None = None,
    rates: tuple[float, float] | None = None,
    population: Population = PAPERS_POPULATION,
    seed: int = 0,
) -> Any:
    """P(selfish | k of n) = f B(k; n, q_s) / [f B(k; n, q_s) + (1 − f) B(k; n, q_d)].

    This corrects equation 1 of the paper's appendix. It takes numbers or arrays.

    Parameters
    ----------
    standard
        The quality that impartial referees accept. By default it is simulated, with `seed`.
    rates
        Your own (q_ss, q_sd), in place of those that follow from `standard` and `population`.

    Returns
    -------
    float or array

    Examples
    --------
    >>> bi.referees.probability_selfish(3, n_reviews=10, selfish_share=0.1, standard=114)

    References
    ----------
    D'Andrea and O'Dwyer (2017), PLoS ONE 12, e0186111.
    """
    k = counts("disagreements", disagreements)
    n = counts("n_reviews", n_reviews)
    try:
        k, n = np.broadcast_arrays(k, n)
    except ValueError:
        raise RatingsError("`disagreements` and `n_reviews` have different lengths.") from None
    if (over := k > n).any():
        raise RatingsError(f"There cannot be {k[over][0]} disagreements in {n[over][0]} reviews.")
    odds = log_odds_selfish(
        k, n, selfish_share, editors_rates(selfish_share, standard, rates, population, seed)
    )
    if np.isnan(odds).any():
        raise RatingsError("With these `rates`, no referee could have this record.")
    return scipy.special.expit(odds) if odds.ndim else float(scipy.special.expit(odds))


def disagreements_needed(
    n_reviews: Any,
    *,
    selfish_share: float,
    probability: float = 0.9,
    standard: float | None = None,
    rates: tuple[float, float] | None = None,
    population: Population = PAPERS_POPULATION,
    seed: int = 0,
) -> Any:
    """The fewest disagreements in `n_reviews` at which P(selfish) reaches `probability`.

    Where none does, the answer is None for a number and NaN in an array.

    Returns
    -------
    int, None or array

    Examples
    --------
    >>> bi.referees.disagreements_needed(10, selfish_share=0.1, standard=114)
    """
    n = counts("n_reviews", n_reviews)
    goal = scipy.special.logit(checks.share("probability", probability))
    known = editors_rates(selfish_share, standard, rates, population, seed)

    def reaches(k: np.ndarray) -> np.ndarray:
        return log_odds_selfish(np.minimum(k, n), n, selfish_share, known) >= goal

    # The log odds are linear in k, so bisection finds the first that reaches the goal.
    low, high = np.zeros_like(n), np.where(reaches(np.zeros_like(n)), 0, n + 1)
    while (unsettled := low < high).any():
        middle = (low + high) // 2
        enough = reaches(middle)
        low, high = np.where(unsettled & ~enough, middle + 1, low), np.where(enough, middle, high)
    if n.ndim:
        return np.where(low <= n, low, np.nan)
    return int(low) if low <= n else None


def assess_record(
    disagreements: int,
    *,
    n_reviews: int,
    selfish_share: float,
    probability: float = 0.9,
    **options: Any,
) -> "Record":
    """One referee's `probability_selfish`, which takes the other options, and the threshold.

    Returns
    -------
    Record

    Examples
    --------
    >>> bi.referees.assess_record(3, n_reviews=10, selfish_share=0.1, standard=114)
    """
    k = checks.whole("disagreements", disagreements, least=0)
    n = checks.whole("n_reviews", n_reviews, least=0)
    chance = probability_selfish(k, n_reviews=n, selfish_share=selfish_share, **options)
    needed = disagreements_needed(
        n, selfish_share=selfish_share, probability=probability, **options
    )
    return Record(k, n, selfish_share, chance, needed, probability)


@dataclass(frozen=True, repr=False, eq=False)
class Record(Result):
    """What the paper's model makes of one referee's record."""

    disagreements: int
    n_reviews: int
    selfish_share: float
    probability_selfish: float
    disagreements_needed: int | None
    probability: float

    def printout(self) -> Printout:
        needed = self.disagreements_needed
        return Printout(
            "One referee's record (D'Andrea and O'Dwyer 2017, corrected)",
            {
                "Record": (
                    f"{counted(self.disagreements, 'disagreement')} in "
                    f"{counted(self.n_reviews, 'review')}"
                ),
                "Assumed": f"{percent(self.selfish_share)} of referees are selfish",
            },
            reading=(
                f"The probability that this referee is selfish is {self.probability_selfish:.5f}. "
            )
            + (
                f"No record this short reaches {self.probability:g}."
                if needed is None
                else f"Reaching {self.probability:g} takes {counted(needed, 'disagreement')}."
            ),
            notes=[ASSUMPTION],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"record": pd.DataFrame([asdict(self)])}


def blacklist_thresholds(
    *,
    n_reviews: Iterable[int] = range(1, 71),
    selfish_share: Iterable[float] | float = (0.1, 0.2, 0.3, 0.4),
    probability: float = 0.9,
    **options: Any,
) -> "BlacklistThresholds":
    """`disagreements_needed`, which takes the other options, over a grid (their Figure 1).

    Returns
    -------
    BlacklistThresholds

    Examples
    --------
    >>> bi.referees.blacklist_thresholds(standard=114).table
    """
    n = counts("n_reviews", checks.several("n_reviews", n_reviews))
    parts = [
        pd.DataFrame({"selfish_share": share, "n_reviews": n}).assign(
            disagreements_needed=disagreements_needed(
                n, selfish_share=share, probability=probability, **options
            )
        )
        for share in checks.several("selfish_share", selfish_share)
    ]
    table = pd.concat(parts, ignore_index=True).astype({"disagreements_needed": "Int64"})
    return BlacklistThresholds(table, probability)


@dataclass(frozen=True, repr=False, eq=False)
class BlacklistThresholds(Result):
    """The disagreements that put a referee on the blacklist, by length of record."""

    table: pd.DataFrame
    probability: float

    def printout(self) -> Printout:
        wide = self.table.drop_duplicates().pivot(
            index="n_reviews", columns="selfish_share", values="disagreements_needed"
        )
        if len(wide) > 8:
            wide = wide.iloc[np.unique(np.linspace(0, len(wide) - 1, 8).round().astype(int))]
        wide = (
            wide.astype(object)
            .fillna("never")
            .rename(columns=lambda share: f"{percent(share)} selfish")
        )
        return Printout(
            "Blacklisting thresholds (D'Andrea and O'Dwyer 2017, corrected)",
            {
                "Rule": (
                    "blacklist a referee who is selfish with probability "
                    f"{self.probability:g} or more"
                )
            },
            {"Disagreements needed": wide.rename_axis(columns=None)},
            notes=[ASSUMPTION],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"thresholds": self.table}
