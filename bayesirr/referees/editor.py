"""A simulated journal whose editor copes with selfish referees (D'Andrea and O'Dwyer 2017)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import counted
from bayesirr.common.result import Printout, Result
from bayesirr.referees.rates import (
    PAPERS_POPULATION,
    Population,
    Rates,
    checked_rates,
    disagreement_rates,
    log_odds_selfish,
)

STRATEGIES = ("none", "tiebreak", "blacklist")
CAREER = 70
# The paper's fixed standard, 114.33, in SDs of skill above the mean.
FIXED_STANDARD = 1.433


def simulate_editor(
    *,
    selfish_share: float,
    strategy: str = "none",
    impartial: str = "moving",
    standard: float | None = None,
    rates: tuple[float, float] | None = None,
    probability: float = 0.9,
    population: Population = PAPERS_POPULATION,
    n_scientists: int = 1000,
    n_cycles: int = 500,
    seed: int | None = None,
) -> pd.Series:
    """One run: accepted quality, the share rejected, and who was blacklisted.

    The first fifth of the cycles is not recorded.

    Parameters
    ----------
    strategy
        When two referees split: "none" tosses a coin, "tiebreak" asks a third, and "blacklist"
        tosses a coin but stops asking referees who are selfish with this `probability`.
    impartial
        Whether the impartial standard is "fixed", or is "moving" with what was last accepted.
    standard, rates
        What the blacklist assumes, as in `probability_selfish`. A fixed standard is `standard`.

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> bi.referees.simulate_editor(selfish_share=0.2, strategy="tiebreak")

    References
    ----------
    D'Andrea and O'Dwyer (2017), PLoS ONE 12, e0186111.
    """
    checks.share("selfish_share", selfish_share, zero=True, one=True)
    checks.choice("strategy", strategy, STRATEGIES)
    moving = checks.choice("impartial", impartial, ("moving", "fixed")) == "moving"
    n = checks.whole("n_scientists", n_scientists, least=10, most=1_000_000)
    checks.whole("n_cycles", n_cycles, least=5, most=1_000_000)
    goal = scipy.special.logit(checks.share("probability", probability))
    rng = np.random.default_rng(checks.seed(seed))
    bar = population.skill_mean + FIXED_STANDARD * population.skill_sd
    bar = bar if standard is None else checks.number("standard", standard)
    blacklist = strategy == "blacklist"
    if blacklist:
        known = editors_rates(selfish_share, standard if moving else bar, rates, population, 0)

    skill = rng.normal(population.skill_mean, population.skill_sd, n)
    selfish = rng.permutation(n) < round(selfish_share * n)
    retires = rng.integers(CAREER, size=n)
    reviews = np.zeros(n, int)
    splits = np.zeros(n, int)
    barred = np.zeros(n, bool)
    totals = np.zeros(5)
    for cycle in range(n_cycles):
        authors = np.arange(cycle % 2, n, 2)
        quality = rng.normal(skill[authors], population.paper_sd)
        # Papers must be reviewed, so a blacklist that leaves almost nobody is set aside.
        pool = np.flatnonzero(~barred) if n - barred.sum() > 3 else np.arange(n)
        referees = _referees(pool, authors, 3 if strategy == "tiebreak" else 2, rng)
        to_taste = (quality >= population.selfish_floor) & (quality <= skill[referees])
        votes = np.where(selfish[referees], to_taste, quality >= bar)
        split = votes[0] != votes[1]
        decider = votes[2] if strategy == "tiebreak" else rng.random(len(authors)) < 0.5
        accepted = quality[np.where(split, decider, votes[0])]
        if moving and len(accepted):
            bar = 0.1 * bar + 0.9 * accepted.mean()
        if blacklist:
            reviews += np.bincount(referees.ravel(), minlength=n)
            splits += np.bincount(referees[:, split].ravel(), minlength=n)
            barred |= log_odds_selfish(splits, reviews, selfish_share, known) >= goal
            new = np.flatnonzero(retires == cycle % CAREER)
            skill[new] = rng.normal(population.skill_mean, population.skill_sd, len(new))
            reviews[new] = 0
            splits[new] = 0
            barred[new] = False
        if cycle >= n_cycles // 5:
            totals += (
                accepted.sum(),
                len(accepted),
                len(authors),
                (barred & ~selfish).sum(),
                (barred & selfish).sum(),
            )
    recorded = n_cycles - n_cycles // 5
    return pd.Series(
        {
            "accepted_quality": totals[0] / totals[1] if totals[1] else np.nan,
            "share_rejected": 1 - totals[1] / totals[2],
            "impartial_blacklisted": totals[3] / recorded,
            "selfish_blacklisted": totals[4] / recorded,
        }
    )


def _referees(
    pool: np.ndarray, authors: np.ndarray, each: int, rng: np.random.Generator
) -> np.ndarray:
    """Different referees for each paper, none of them its author, shaped (referee, paper)."""
    chosen = np.empty((each, len(authors)), int)
    papers = np.arange(len(authors))
    while len(papers):
        chosen[:, papers] = drawn = pool[rng.integers(len(pool), size=(each, len(papers)))]
        clash = (drawn == authors[papers]) | (drawn == drawn[np.arange(each) - 1])
        papers = papers[clash.any(axis=0)]
    return chosen


@cache
def stationary_standard(
    *, selfish_share: float, population: Population = PAPERS_POPULATION, seed: int = 0
) -> float:
    """Q: the mean accepted quality that a moving standard settles at, with no blacklist.

    Returns
    -------
    float

    Examples
    --------
    >>> bi.referees.stationary_standard(selfish_share=0.1)
    """
    # One large community stands in for the average of several of the usual size.
    run = simulate_editor(
        selfish_share=selfish_share,
        population=population,
        n_scientists=10_000,
        n_cycles=150,
        seed=seed,
    )
    return float(run["accepted_quality"])


def editors_rates(
    selfish_share: float, standard: float | None, rates: Any, population: Population, seed: int
) -> Rates:
    """The caller's rates, or those of their standard, or those of the simulated standard."""
    checks.share("selfish_share", selfish_share, zero=True, one=True)
    if rates is not None:
        return checked_rates(rates)
    if standard is None:
        standard = stationary_standard(
            selfish_share=selfish_share, population=population, seed=seed
        )

    return disagreement_rates(standard=standard, population=population)


def compare_strategies(
    *,
    selfish_share: Iterable[float] | float = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    strategy: Iterable[str] | str = STRATEGIES,
    n_runs: int = 3,
    seed: int | None = None,
    **options: Any,
) -> "StrategyComparison":
    """Means of `n_runs` of `simulate_editor`, which takes the other options, over a grid.

    Returns
    -------
    StrategyComparison

    Examples
    --------
    >>> bi.referees.compare_strategies(selfish_share=0.2, n_runs=1).table
    """
    seed = checks.seed(seed)
    rows = []
    seeds = [
        checks.child_seed(seed, run) for run in range(checks.whole("n_runs", n_runs, most=1000))
    ]
    for name in checks.several("strategy", strategy):
        for share in checks.several("selfish_share", selfish_share):
            runs = [
                simulate_editor(selfish_share=share, strategy=name, seed=x, **options)
                for x in seeds
            ]
            rows.append({"strategy": name, "selfish_share": share, **pd.DataFrame(runs).mean()})
    return StrategyComparison(pd.DataFrame(rows), n_runs, seed)


@dataclass(frozen=True, repr=False, eq=False)
class StrategyComparison(Result):
    """Simulated outcomes by strategy. The blacklist columns count those barred at a time."""

    table: pd.DataFrame
    n_runs: int
    seed: int

    def printout(self) -> Printout:
        shares = self.table["selfish_share"].unique()
        return Printout(
            "Editorial strategies, simulated (D'Andrea and O'Dwyer 2017)",
            {"Method": f"means of {counted(self.n_runs, 'run')}, seed {self.seed}"},
            {
                "Outcomes": self.table[
                    self.table["selfish_share"].isin(shares[:: -(-len(shares) // 5)])
                ]
            },
            f"At worst, {self.table['impartial_blacklisted'].max():.0f} impartial referees are "
            "wrongly on the blacklist at a time.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"strategies": self.table}
