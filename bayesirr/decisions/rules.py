"""Funding rules for one pool of items. Each puts them in a queue, which is paid from the front."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import distinct_rows
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.ranks import shared_rank

# A gap under this many Monte Carlo standard errors is a tie. They come from batch means.
TIE_ERRORS = 2
_N_BATCHES = 40
_N_TRIAL_DRAWS = 2000
_KNAPSACK_SECONDS = 120
# Costs in cents may add up to a hair over the budget in floating point.
_ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class Pool:
    """Items that compete for `limit`, which is a budget if they have `costs`, and else a count.

    `ranks` is shaped (draw, item). `good` and `good_by_raw_mean` say who reaches the threshold.
    The lowest of the `lots` wins a tie.
    """

    ranks: np.ndarray
    raw_rank: np.ndarray
    likeness: Likeness
    limit: float
    costs: np.ndarray | None
    good: np.ndarray
    good_by_raw_mean: np.ndarray
    lots: np.ndarray

    @cached_property
    def expected(self) -> np.ndarray:
        """Each item's expected rank."""
        return self.likeness.evened(self.ranks.mean(axis=0), -1)

    @cached_property
    def price(self) -> np.ndarray:
        """What each item takes of the limit."""
        return np.ones(len(self.lots)) if self.costs is None else self.costs

    @cached_property
    def affordable(self) -> np.ndarray:
        """An item that costs more than the whole budget is passed over."""
        return np.ones(len(self.lots), bool) if self.costs is None else self.costs <= self.limit

    @cached_property
    def quartiles(self) -> list[np.ndarray]:
        """The better and the worse end of each item's central 50% rank interval."""
        ends = np.quantile(self.ranks, [0.25, 0.75], axis=0, method="inverted_cdf")
        return [self.likeness.evened(end, -1) for end in ends]

    def paid(self, queue: np.ndarray) -> np.ndarray:
        """Who is paid before the first item that what is left cannot pay for."""
        result = np.zeros(len(self.lots), bool)
        result[queue] = np.cumsum(self.price[queue]) <= self.limit * _ROUNDING
        return result


@dataclass(frozen=True)
class Awards:
    """What a rule decided. `queue` lists the items that could be funded, in the order of payment.

    `by_ranking` and `by_raw_mean` are the lists from the model and from raw means, with no lottery
    and no search for value. `chance_funded` averages `funded` over the lottery's draws.
    """

    queue: np.ndarray
    rank: np.ndarray
    probability_top: np.ndarray
    funded: np.ndarray
    tied: np.ndarray
    in_lottery: np.ndarray
    chance_funded: np.ndarray
    by_ranking: np.ndarray
    by_raw_mean: np.ndarray


def by_rank(pool: Pool) -> Awards:
    """Go down the ranking. An item is truly top if going down the true ranking would reach it.

    A count goes to those most likely to be truly top, which maximises the expected number that
    are. A budget follows expected rank, since that chance would favour cheap items.
    """
    likeness = pool.likeness
    if pool.costs is None:
        # With no limit but the threshold, there are as many awards as items that reach it.
        merit = pool.ranks <= (pool.limit if np.isfinite(pool.limit) else pool.good.sum())
        top = value = likeness.evened(merit.mean(axis=0))
    else:
        top = likeness.within(pool.costs).evened(_reached(pool).mean(axis=0))
        merit = -pool.ranks
        value = -pool.expected
    standing = distinct_rows(-value, pool.expected, -likeness.alike)[1]
    order = np.lexsort([pool.lots, standing])
    queue, tied = _ties_drawn(pool, order[(pool.good & pool.affordable)[order]], merit, value)
    funded = pool.paid(queue)
    # Equal raw means are put in the model's order, so it gets no credit for parting them.
    order = np.r_[queue, order[~np.isin(order, queue)]]
    raw = order[np.argsort(pool.raw_rank[order], kind="stable")]
    by_raw_mean = pool.paid(raw[(pool.good_by_raw_mean & pool.affordable)[raw]])
    nobody = np.zeros_like(funded)
    rank = shared_rank(np.where(tied, standing[tied].min(initial=len(order)), standing))
    return Awards(queue, rank, top, funded, tied, nobody, funded, funded, by_raw_mean)


def _ties_drawn(
    pool: Pool, queue: np.ndarray, draws: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The queue after items that the fit cannot part at the line have drawn lots, and who they are.

    The queue falls in `value`, which is the mean of `draws`.
    """
    likeness = pool.likeness
    tied = np.zeros(len(value), bool)
    line = pool.paid(queue).sum()
    if line == len(queue):
        return queue, tied
    batches = np.array([part.mean(axis=0) for part in np.array_split(draws, _N_BATCHES)])
    batches = likeness.averaged(batches)

    def level_with(item: int) -> np.ndarray:
        error = np.std(batches[:, queue] - batches[:, [item]], axis=0, ddof=1) / _N_BATCHES**0.5
        close = np.abs(value[queue] - value[item]) < TIE_ERRORS * error
        same_kind = likeness.kind[queue] == likeness.kind[item]
        return np.where(same_kind, likeness.alike[queue] == likeness.alike[item], close)

    # Those level with the first to miss out matter if they are paid, or could be in its place.
    price = pool.price[queue]
    left = pool.limit * _ROUNDING - np.r_[0, np.cumsum(price)]
    near = level_with(queue[line]) & ((np.arange(len(queue)) <= line) | (price <= left[line]))
    if line:
        near[line:] |= level_with(queue[line - 1])[line:]
    places = np.flatnonzero(np.isin(likeness.alike[queue], likeness.alike[queue[near]]))
    span = slice(places[0], places[-1] + 1)
    if price[span].min() > left[span.start]:
        return queue, tied
    tied[queue[span]] = True
    drawn = queue.copy()
    drawn[span] = likeness.respected(queue[span][np.argsort(pool.lots[queue[span]])])
    return drawn, tied


def by_lottery(pool: Pool, among_all: bool, rng: np.random.Generator) -> Awards:
    """Fund, draw lots or reject, as at the SNSF (Heyard et al. 2022), or let all draw lots.

    The line is the expected rank in last funded place. A central 50% rank interval wholly better
    than the line is funded, wholly worse is rejected, and the rest draw lots. To make the count
    come out (our addition), nobody behind the line is funded outright, and nobody on or ahead
    of it is rejected outright.
    """
    plain = by_rank(pool)
    ranked = plain.queue
    n_paid = plain.funded.sum()
    if n_paid in (0, len(ranked)):
        return plain
    outright = np.zeros_like(plain.funded)
    entered = np.isin(np.arange(len(outright)), ranked)
    if not among_all:
        expected = pool.expected
        line = np.sort(expected[ranked])[n_paid - 1]
        better, worse = pool.quartiles
        outright = entered & (worse < line) & (expected < line)
        entered &= ~outright & ((better <= line) | (expected <= line))
    drawn = rng.permutation(np.flatnonzero(entered))
    queue = np.r_[ranked[outright[ranked]], drawn, ranked[~(outright | entered)[ranked]]]
    funded = pool.paid(queue)
    chance = funded.astype(float)
    if funded[drawn].all():
        return replace(
            plain, queue=queue, funded=funded, tied=entered & ~funded, chance_funded=chance
        )
    left = pool.limit * _ROUNDING - pool.price[outright].sum()
    chance[entered] = _chances(pool.price[entered], left)
    nobody = np.zeros_like(funded)
    return replace(
        plain, queue=queue, funded=funded, tied=nobody, in_lottery=entered, chance_funded=chance
    )


def _chances(price: np.ndarray, left: float) -> np.ndarray:
    """The chance of being paid when the order is random. Unequal prices need trial draws."""
    if np.ptp(price) == 0:
        return np.full(len(price), left // price[0] / len(price))
    orders = np.argsort(np.random.default_rng(0).random((_N_TRIAL_DRAWS, len(price))))
    paid = np.cumsum(price[orders], axis=1) <= left
    return np.bincount(orders[paid], minlength=len(price)) / _N_TRIAL_DRAWS


def by_value(pool: Pool) -> Awards:
    """Maximise the expected number of truly top items within a budget, exactly (our rule).

    Money left over is not spent on items that have no chance of being truly top.
    """
    plain = by_rank(pool)
    top = plain.probability_top
    n = len(top)
    # The second term breaks ties toward better ranks, and cannot outweigh half a draw.
    value = top * len(pool.ranks) + (n + 1 - pool.expected) / (2 * n * (n + 1))
    worth = pool.good & (top > 0)
    chosen = np.zeros(n, bool)
    chosen[worth] = _knapsack(value[worth], pool.price[worth], pool.limit * _ROUNDING)
    # Tied items of one cost keep their order from the ranking's draw, so luck is not called value.
    level = Likeness.of(np.where(plain.tied, -1, pool.likeness.alike)).within(pool.price)
    place = np.full(n, n)
    place[plain.queue] = np.arange(len(plain.queue))
    funded = level.dealt(chosen, place)
    queue = plain.queue[np.argsort(~funded[plain.queue], kind="stable")]
    tied = level.split_by(funded)
    return replace(plain, queue=queue, funded=funded, tied=tied, chance_funded=funded)


def _reached(pool: Pool) -> np.ndarray:
    """Who is paid in each draw of the ranks."""
    spent = np.cumsum((pool.price * pool.affordable)[np.argsort(pool.ranks)], axis=-1)
    within = np.take_along_axis(spent, pool.ranks - 1, axis=-1) <= pool.limit * _ROUNDING
    return pool.affordable & within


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
