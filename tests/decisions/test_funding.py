from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesirr as bi
from bayesirr.decisions import rules
from bayesirr.decisions.likeness import Likeness

seeds = st.integers(0, 10_000)


def pool_of(ranks, raw_rank, limit, costs=None, lots=None):
    n = len(raw_rank)
    everyone = np.ones(n, bool)
    lots = np.arange(n) if lots is None else lots
    likeness = Likeness.of(np.arange(n))
    return rules.Pool(ranks, raw_rank, likeness, limit, costs, everyone, everyone, lots)


def draws_of_ranks(rng, n, noise, limit, costs=None):
    merit = rng.normal(rng.standard_normal(n), noise * rng.random(n), (200, n))
    return pool_of(np.argsort(np.argsort(-merit)) + 1, rng.permutation(n) + 1, limit, costs)


@given(seeds, st.floats(0, 40))
def test_no_affordable_list_beats_the_knapsack(seed, budget):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(1, 10, 9).round(2)
    found = rules.by_value(draws_of_ranks(rng, 9, 2, budget, costs))
    lists = np.array(list(product([0, 1], repeat=9)))
    best = (lists[lists @ costs <= budget] @ found.probability_top).max()
    assert (
        costs[found.funded].sum() <= budget + 1e-9
        and costs[found.by_raw_mean].sum() <= budget + 1e-9
    )
    assert found.probability_top[found.funded].sum() == pytest.approx(best)


@given(seeds, st.floats(0, 40))
def test_a_budget_goes_down_the_ranking_and_raw_means_get_the_same_rule(seed, budget):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(1, 10, 9)
    pool = draws_of_ranks(rng, 9, 2, budget, costs)
    found = rules.by_rank(pool)
    ranked = np.argsort(pool.expected, kind="stable")
    ranked[found.tied[ranked]] = np.flatnonzero(found.tied)
    for order, funded in [(ranked, found.funded), (np.argsort(pool.raw_rank), found.by_raw_mean)]:
        paid = []
        for item in order:
            if costs[item] > budget:
                continue
            if costs[[*paid, item]].sum() > budget + 1e-9:
                break
            paid.append(item)
        assert set(np.flatnonzero(funded)) == set(paid)


@given(seeds, st.integers(0, 12), st.sampled_from([0.01, 1, 10]))
def test_the_lottery_always_fills_the_places_exactly(seed, n_awards, noise):
    rng = np.random.default_rng(seed)
    pool = draws_of_ranks(rng, 12, noise, n_awards)
    ranks = pool.ranks
    found = rules.by_lottery(pool, False, rng)
    assert found.funded.sum() == n_awards
    sure, out = found.funded & ~found.in_lottery, ~found.funded & ~found.in_lottery
    assert ranks.mean(axis=0)[sure].max(initial=0) <= ranks.mean(axis=0)[out].min(initial=99)


def test_the_lottery_is_among_those_on_the_line_and_is_fair():
    ranks = np.array([[1, 2, 3, 4, 5], [1, 3, 4, 2, 5], [1, 4, 2, 3, 5]] * 20)
    draws = [
        rules.by_lottery(pool_of(ranks, np.arange(1, 6), 2), False, np.random.default_rng(seed))
        for seed in range(900)
    ]
    assert draws[0].in_lottery.tolist() == [False, True, True, True, False]
    np.testing.assert_allclose(
        np.mean([x.funded for x in draws], axis=0), [1, 1 / 3, 1 / 3, 1 / 3, 0], atol=0.05
    )


@given(seeds, st.floats(5, 40), st.booleans())
def test_a_lottery_keeps_within_a_budget_and_stops_only_when_it_must(seed, budget, among_all):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(1, 5, 12)
    found = rules.by_lottery(draws_of_ranks(rng, 12, 3, budget, costs), among_all, rng)
    unpaid = found.queue[~found.funded[found.queue]]
    left = budget - costs[found.funded].sum()
    assert left >= -1e-9 and (len(unpaid) == 0 or costs[unpaid[0]] > left)
    assert found.funded[found.queue[: found.funded.sum()]].all()


def test_chances_under_a_budget_are_those_of_the_draw():
    rng = np.random.default_rng(1)
    pool = draws_of_ranks(rng, 8, 3, 12, np.arange(1.0, 9))
    draws = [rules.by_lottery(pool, True, rng) for _ in range(600)]
    np.testing.assert_allclose(
        np.mean([x.funded for x in draws], axis=0), draws[0].chance_funded, atol=0.07
    )


@pytest.mark.parametrize(("gap", "least", "most"), [(0, 0.9, 1), (0.3, 0, 0)])
def test_a_gap_within_monte_carlo_error_is_a_tie_and_a_real_one_is_not(gap, least, most):
    rng = np.random.default_rng(1)
    tied = []
    for _ in range(100):
        merit = rng.normal([9, gap, 0, -9], 1, (2000, 4))
        ranks = np.argsort(np.argsort(-merit)) + 1
        found = rules.by_rank(pool_of(ranks, np.arange(1, 5), 2, lots=np.array([3, 2, 1, 0])))
        tied.append(found.tied.any())
        if gap or tied[-1]:
            assert found.funded.tolist() == [True, not tied[-1], tied[-1], False]
    assert least <= np.mean(tied) <= most


def test_probabilities_and_ranks_follow_from_the_draws(panel_fit):
    table = panel_fit.fund(n_awards=4)
    merit = panel_fit.idata["posterior"]["merit"].to_series().unstack("item")
    for _, rows in table.groupby("panel"):
        ranks = merit[rows.index].rank(axis=1, ascending=False, method="first")
        np.testing.assert_allclose(rows["probability_top"], (ranks <= 4).mean(), atol=1e-3)
        np.testing.assert_allclose(rows["expected_rank"], ranks.mean(), atol=1e-3)
        likeliest = rows["probability_top"].rank(ascending=False, method="first") <= 4
        assert (rows["funded"] == likeliest)[~rows["tied"]].all()
    assert (
        table["estimate"].corr(table["raw_mean"]) < -0.8
        and table["estimate"].corr(table["adjusted_score"]) < -0.9
    )


def test_amounts_are_per_panel_unless_pooled(panel_fit):
    def funded(**rule):
        return panel_fit.fund(**rule).groupby("panel")["funded"].sum().tolist()

    assert funded(n_awards=3) == [3, 3] and funded(share=0.5) == [7, 7]
    assert funded(n_awards={"S1": 0, "S2": 5}, lottery=True) == [0, 5]
    assert sum(funded(n_awards=5, pooled=True)) == 5
    equal = pd.Series(10.0, panel_fit.merits().index)
    value, count = panel_fit.fund(budget=35, costs=equal, rule="value"), panel_fit.fund(n_awards=3)
    # The two rules may settle a tie differently.
    clear = ~(value["tied"] | count["tied"])
    assert value["decision"][clear].equals(count["decision"][clear]) and clear.sum() > 20


def test_asking_again_cannot_change_the_draw(panel_fit):
    assert panel_fit.fund(n_awards=6, lottery=True).equals(panel_fit.fund(n_awards=6, lottery=True))
    assert (
        len(
            {
                tuple(panel_fit.fund(n_awards=6, lottery=True, seed=seed)["funded"])
                for seed in range(9)
            }
        )
        > 1
    )


@pytest.mark.parametrize(
    "rule",
    [
        {},
        {"n_awards": 2, "share": 0.1},
        {"n_awards": -1},
        {"n_awards": 99},
        {"share": 20},
        {"budget": 5},
        {"n_awards": 2, "rule": "value"},
        {"n_awards": 2, "rule": "cheapest"},
        {"n_awards": {"S1": 1}},
        {"n_awards": 2, "threshold": 70},
        {"n_awards": 2, "lottery": "all"},
        {"n_awards": 2, "lottery": "yes"},
        {"n_awards": 2, "pooled": "panels"},
        {"n_awards": 2, "reserve": -1},
        {"n_awards": 2, "exclude": ["P1"]},
        {"threshold": 3, "lottery": True},
        {"budget": 5, "costs": {"P01": 1}},
    ],
)
def test_unclear_rules_are_refused(panel_fit, rule):
    with pytest.raises(bi.RatingsError):
        panel_fit.fund(**rule)
