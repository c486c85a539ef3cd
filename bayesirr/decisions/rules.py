"""Funding rules for one pool of items."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.decisions.likeness import Likeness

_KNAPSACK_SECONDS = 120
# Costs in cents may add up to a hair over the budget in floating point.
_ROUNDING = 1 + 1e-12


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
    """What a rule decided for each item.

    `by_ranking` and `by_raw_mean` are the lists from the model and from raw means, with no lottery
    and no search for value. `chance_funded` averages `funded` over the lottery's draws.
    """

    probability_top: np.ndarray
    funded: np.ndarray
    in_lottery: np.ndarray
    chance_funded: np.ndarray
    by_ranking: np.ndarray
    by_raw_mean: np.ndarray


def by_count(pool: Pool, n_awards: int, rng: np.random.Generator) -> Awards:
    """Fund those most likely to be in the top, which maximises the expected number that are."""
    top = pool.chance(pool.ranks <= n_awards)
    order = np.lexsort([pool.likeness.alike, pool.expected, -top])
    funded = np.zeros(len(top), bool)
    funded[order[:n_awards]] = True
    lots = rng.random(len(top))
    drawn = pool.likeness.dealt(funded, lots)
    # Raw means cannot part items alike either, so the same draw serves both lists.
    by_raw_mean = pool.likeness.dealt(pool.raw_rank <= n_awards, lots)
    return Awards(top, drawn, pool.likeness.split_by(funded), drawn, drawn, by_raw_mean)


def by_lottery(pool: Pool, n_awards: int, rng: np.random.Generator) -> Awards:
    """Fund, draw lots or reject, as at the SNSF (Heyard et al. 2022).

    The line is the expected rank in last funded place. A central 50% rank interval wholly better
    than the line is funded, wholly worse is rejected, and the rest draw lots. To make the count
    come out (our addition), nobody behind the line is funded outright, and nobody on or ahead
    of it is rejected outright.
    """
    # This list is for comparison, so it must not use up the lottery's random numbers.
    plain = by_count(pool, n_awards, np.random.default_rng(0))
    if n_awards in (0, len(pool.raw_rank)):
        return plain
    expected = pool.expected
    line = np.sort(expected)[n_awards - 1]
    quartiles = np.quantile(pool.ranks, [0.25, 0.75], axis=0, method="inverted_cdf")
    better, worse = (pool.likeness.evened(limit, -1) for limit in quartiles)
    funded = (worse < line) & (expected < line)
    in_lottery = ~funded & ((better <= line) | (expected <= line))
    left = n_awards - funded.sum()
    chance = np.where(in_lottery, left / in_lottery.sum(), funded)
    funded[rng.permutation(np.flatnonzero(in_lottery))[:left]] = True
    in_lottery &= in_lottery.sum() > left
    by_ranking = pool.likeness.dealt(plain.by_ranking, ~funded)
    by_raw_mean = pool.likeness.dealt(plain.by_raw_mean, ~funded)
    return Awards(plain.probability_top, funded, in_lottery, chance, by_ranking, by_raw_mean)


def by_rank(pool: Pool, costs: np.ndarray, budget: float, rng: np.random.Generator) -> Awards:
    """Go down the expected ranks, and stop at the first item that the money left cannot pay for.

    An item is truly top if going down the true ranking in the same way reaches it.
    """
    top = pool.likeness.within(costs).evened(_reached(pool.ranks, costs, budget).mean(axis=0))
    lots = rng.random(len(costs))
    alike = pool.likeness.alike

    def going_down(standing: np.ndarray, among_alike: np.ndarray) -> np.ndarray:
        order = np.lexsort([among_alike, alike, standing])
        return _reached(np.argsort(order) + 1, costs, budget)

    funded = going_down(pool.expected, lots)
    by_raw_mean = going_down(pool.likeness.evened(pool.raw_rank.astype(float), -1), lots)
    # Lots matter where the money covers the cheapest of some items alike, but not all of them.
    cheapest_first = going_down(pool.expected, costs)
    affordable = costs <= budget
    in_lottery = pool.likeness.within(affordable).split_by(cheapest_first)
    return Awards(top, funded, in_lottery, funded, funded, by_raw_mean)


def by_value(pool: Pool, costs: np.ndarray, budget: float, rng: np.random.Generator) -> Awards:
    """Maximise the expected number of truly top items within a budget, exactly (our rule).

    Money left over is not spent on items that have no chance of being truly top.
    """
    plain = by_rank(pool, costs, budget, rng)
    top = plain.probability_top
    n = len(costs)
    # The second term breaks ties toward better ranks, and cannot outweigh half a draw.
    value = top * len(pool.ranks) + (n + 1 - pool.expected) / (2 * n * (n + 1))
    chosen = np.zeros(n, bool)
    chosen[top > 0] = _knapsack(value[top > 0], costs[top > 0], budget * _ROUNDING)
    likeness = pool.likeness.within(costs)
    # Items alike that won the ranking's draw keep their place, so that luck is not called value.
    funded = likeness.dealt(chosen, rng.random(n) - plain.funded)
    return replace(plain, funded=funded, in_lottery=likeness.split_by(chosen), chance_funded=funded)


def _reached(ranks: np.ndarray, costs: np.ndarray, budget: float) -> np.ndarray:
    """Who is paid before the money runs out. Items dearer than the whole budget are passed over."""
    affordable = costs <= budget
    spent = np.cumsum((costs * affordable)[np.argsort(ranks)], axis=-1)
    return affordable & (np.take_along_axis(spent, ranks - 1, axis=-1) <= budget * _ROUNDING)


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
