"""Funding rules for one pool of items."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.decisions.likeness import Likeness

_KNAPSACK_SECONDS = 120


@dataclass(frozen=True)
class Pool:
    """Draws of the ranks, shaped (draw, item), the raw ranks, and any known order."""

    ranks: np.ndarray
    raw_rank: np.ndarray
    likeness: Likeness

    @property
    def expected(self) -> np.ndarray:
        """Each item's expected rank."""
        return self.likeness.evened(self.ranks.mean(axis=0), -1)

    def chance(self, happened: np.ndarray) -> np.ndarray:
        """Each item's share of the draws in which something good happened."""
        return self.likeness.evened(happened.mean(axis=0))


@dataclass(frozen=True)
class Awards:
    """What a rule decided for each item, and what ranking by raw mean would have."""

    probability_top: np.ndarray
    funded: np.ndarray
    in_lottery: np.ndarray
    by_raw_mean: np.ndarray


def by_count(pool: Pool, n_awards: int, rng: np.random.Generator) -> Awards:
    """Fund those most likely to be in the top, which maximises the expected number that are."""
    top = pool.chance(pool.ranks <= n_awards)
    order = np.lexsort([pool.likeness.alike, pool.expected, -top])
    funded = np.zeros(len(top), bool)
    funded[order[:n_awards]] = True
    return _with_ties(pool.likeness, top, funded, pool.raw_rank <= n_awards, rng)


def by_lottery(pool: Pool, n_awards: int, rng: np.random.Generator) -> Awards:
    """Fund, draw lots or reject, as at the SNSF (Heyard et al. 2022).

    The line is the expected rank in last funded place. A central 50% rank interval wholly better
    than the line is funded, wholly worse is rejected, and the rest draw lots. To make the count
    come out (our addition), nobody behind the line is funded outright, and nobody on or ahead
    of it is rejected outright.
    """
    if n_awards in (0, len(pool.raw_rank)):
        # Nothing is drawn here, so later panels' draws must not move.
        return by_count(pool, n_awards, np.random.default_rng(0))
    expected = pool.expected
    line = np.sort(expected)[n_awards - 1]
    quartiles = np.quantile(pool.ranks, [0.25, 0.75], axis=0, method="inverted_cdf")
    better, worse = (pool.likeness.evened(limit, -1) for limit in quartiles)
    funded = (worse < line) & (expected < line)
    in_lottery = ~funded & ((better <= line) | (expected <= line))
    left = n_awards - funded.sum()
    funded[rng.permutation(np.flatnonzero(in_lottery))[:left]] = True
    in_lottery &= in_lottery.sum() > left
    by_raw_mean = pool.likeness.dealt(pool.raw_rank <= n_awards, ~funded)
    return Awards(pool.chance(pool.ranks <= n_awards), funded, in_lottery, by_raw_mean)


def by_budget(pool: Pool, costs: np.ndarray, budget: float, rng: np.random.Generator) -> Awards:
    """Maximise the expected number of truly top items within a budget, exactly (our rule).

    An item is truly top if going down the true ranking reaches it before the money runs out.
    Money left over is not spent on items that have no chance of that.
    """
    # Costs in cents may add up to a hair over the budget in floating point.
    budget *= 1 + 1e-12
    n = len(costs)
    affordable = costs <= budget
    spent = np.cumsum((costs * affordable)[np.argsort(pool.ranks)], axis=1)
    reached = affordable & (np.take_along_axis(spent, pool.ranks - 1, axis=1) <= budget)
    likeness = pool.likeness.within(costs)
    top = likeness.evened(reached.mean(axis=0))
    # The second term breaks ties toward better ranks, and cannot outweigh half a draw.
    value = top * len(pool.ranks) + (n + 1 - pool.expected) / (2 * n * (n + 1))
    funded = np.zeros(n, bool)
    funded[top > 0] = _knapsack(value[top > 0], costs[top > 0], budget)
    by_raw_mean = np.zeros(n, bool)
    left = budget
    for item in np.argsort(pool.raw_rank):
        by_raw_mean[item] = costs[item] <= left
        left -= by_raw_mean[item] * costs[item]
    return _with_ties(likeness, top, funded, by_raw_mean, rng)


def _with_ties(
    likeness: Likeness,
    top: np.ndarray,
    funded: np.ndarray,
    by_raw_mean: np.ndarray,
    rng: np.random.Generator,
) -> Awards:
    """Where a list takes only some of several items alike, they draw lots for those places."""
    lots = rng.random(len(funded))
    # Raw means cannot part them either, so the same draw serves both lists.
    drawn, raw = (likeness.dealt(chosen, lots) for chosen in (funded, by_raw_mean))
    return Awards(top, drawn, likeness.split_by(funded), raw)


def _knapsack(value: np.ndarray, costs: np.ndarray, budget: float) -> np.ndarray:
    if costs.sum() <= budget:
        return np.ones(len(costs), bool)
    limits = [scipy.optimize.LinearConstraint(costs * (1e6 / budget), ub=1e6)]
    while True:
        solved = scipy.optimize.milp(
            -value,
            integrality=1,
            bounds=(0, 1),
            constraints=limits,
            # With the tie-break this is under one draw, so the sum of probabilities is optimal.
            options={"mip_rel_gap": 0.25 / value.sum(), "time_limit": _KNAPSACK_SECONDS},
        )
        if not solved.success:
            raise RatingsError(
                f"No list could be proved best within the limit of {_KNAPSACK_SECONDS} seconds. "
                "Give a budget for each panel, or round the costs."
            )
        chosen = solved.x > 0.5
        if costs[chosen].sum() <= budget:
            return chosen
        # The solver's tolerance let this list overspend slightly, so rule it out.
        limits.append(scipy.optimize.LinearConstraint(chosen.astype(float), ub=chosen.sum() - 1))
