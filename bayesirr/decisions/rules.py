"""Funding rules for one pool of items. Each takes draws of the ranks, shaped (draw, item)."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError

_KNAPSACK_SECONDS = 120


@dataclass(frozen=True)
class Awards:
    """What a rule decided for each item, and what ranking by raw mean would have."""

    probability_top: np.ndarray
    funded: np.ndarray
    in_lottery: np.ndarray
    by_raw_mean: np.ndarray


def by_count(ranks: np.ndarray, raw_rank: np.ndarray, n_awards: int) -> Awards:
    """Fund those most likely to be in the top, which maximises the expected number that are."""
    top = (ranks <= n_awards).mean(axis=0)
    funded = np.zeros(len(top), bool)
    funded[np.lexsort([ranks.mean(axis=0), -top])[:n_awards]] = True
    return Awards(top, funded, np.zeros_like(funded), raw_rank <= n_awards)


def by_lottery(
    ranks: np.ndarray, raw_rank: np.ndarray, n_awards: int, rng: np.random.Generator
) -> Awards:
    """Fund, draw lots or reject, as at the SNSF (Heyard et al. 2022).

    The line is the expected rank in last funded place. A central 50% rank interval wholly better
    than the line is funded, wholly worse is rejected, and the rest draw lots. To make the count
    come out (our addition), nobody behind the line is funded outright, and nobody on or ahead
    of it is rejected outright.
    """
    plain = by_count(ranks, raw_rank, n_awards)
    if n_awards in (0, len(raw_rank)):
        return plain
    expected = ranks.mean(axis=0)
    place = np.argsort(np.argsort(expected, kind="stable")) + 1
    line = expected[place == n_awards].item()
    better, worse = np.quantile(ranks, [0.25, 0.75], axis=0, method="inverted_cdf")
    funded = (worse < line) & (place < n_awards)
    in_lottery = ~funded & ((better <= line) | (place <= n_awards))
    left = n_awards - funded.sum()
    funded[rng.permutation(np.flatnonzero(in_lottery))[:left]] = True
    return Awards(
        plain.probability_top, funded, in_lottery & (in_lottery.sum() > left), plain.by_raw_mean
    )


def by_budget(ranks: np.ndarray, raw_rank: np.ndarray, costs: np.ndarray, budget: float) -> Awards:
    """Maximise the expected number of truly top items within a budget, exactly (our rule).

    An item is truly top if going down the true ranking reaches it before the money runs out.
    Money left over is not spent on items that have no chance of that.
    """
    # Costs in cents may add up to a hair over the budget in floating point.
    budget *= 1 + 1e-12
    n, affordable = len(costs), costs <= budget
    spent = np.cumsum((costs * affordable)[np.argsort(ranks)], axis=1)
    wins = affordable * np.sum(np.take_along_axis(spent, ranks - 1, axis=1) <= budget, axis=0)
    # The second term breaks ties toward better ranks, and cannot outweigh half a draw.
    value = wins + (n + 1 - ranks.mean(axis=0)) / (2 * n * (n + 1))
    funded, by_raw_mean, left = np.zeros(n, bool), np.zeros(n, bool), budget
    funded[wins > 0] = _knapsack(value[wins > 0], costs[wins > 0], budget)
    for item in np.argsort(raw_rank):
        by_raw_mean[item] = costs[item] <= left
        left -= by_raw_mean[item] * costs[item]
    return Awards(wins / len(ranks), funded, np.zeros(n, bool), by_raw_mean)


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
