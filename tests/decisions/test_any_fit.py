"""Merits and decisions from the normal models."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import covariance, from_rows, read, uneven

import bayesirr as bi


def dense_effects(table, draws, column):
    """The posterior mean and covariance of one factor's effects, from the dense model."""
    member = pd.get_dummies(table[column]).astype(float)
    sds = draws.reindex(columns=["sd_item", "sd_rater", "sd_residual"], fill_value=0)
    variance = sds[f"sd_{column}"].to_numpy()[:, None, None] ** 2
    gain = variance * member.T.to_numpy() @ np.linalg.inv(covariance(table, *sds.T.to_numpy() ** 2))
    gaps = table["score"].to_numpy() - draws["mean"].to_numpy()[:, None]
    means = np.einsum("dij,dj->di", gain, gaps)
    within = variance * (np.eye(member.shape[1]) - gain @ member.to_numpy())
    total = pd.DataFrame(within.mean(axis=0) + np.cov(means.T), member.columns, member.columns)
    return pd.Series(means.mean(axis=0), member.columns), total


@pytest.mark.parametrize(
    ("options", "pool"),
    [
        ({"engine": "exact"}, 6),
        pytest.param({"model": "crossed"}, 6, marks=pytest.mark.stan),
        pytest.param({"model": "crossed"}, 20, marks=pytest.mark.stan),
    ],
)
def test_merits_and_severities_match_a_dense_calculation(options, pool):
    table = uneven(3, 12, pool, sd_rater=1.0)
    fit = bi.fit_irr(read(table, best="low"), n_draws=8000, seed=1, **options)
    found = fit.merit_draws
    parts = {"item": (-found.draws, found.ratings.item.names)}
    if "model" in options:
        parts["rater"] = (found.severity, found.ratings.rater.names)
        assert fit.raters()["estimate"].is_monotonic_decreasing
    for column, (draws, names) in parts.items():
        mean, total = dense_effects(table, fit.draws(), column)
        sd = np.sqrt(np.diag(total.loc[names, names]))
        np.testing.assert_allclose(draws.mean(axis=0) / sd, mean[names] / sd, atol=0.05)
        scale = np.outer(sd, sd)
        np.testing.assert_allclose(
            np.cov(draws.T) / scale, total.loc[names, names] / scale, atol=0.1
        )
    true = fit.draws()["mean"].mean() + dense_effects(table, fit.draws(), "item")[0]
    np.testing.assert_allclose(fit.merits()["adjusted_score"][true.index], true, atol=1e-6)


def test_the_chance_of_being_top_is_calibrated():
    rng = np.random.default_rng(1)
    claimed = real = 0
    for seed in range(10):
        merit = rng.standard_normal(150)
        rows = [rng.normal(x, 1.3, rng.integers(1, 6)) for x in merit]
        table = bi.fit_irr(from_rows(rows, best="high"), engine="exact", seed=seed).fund(share=0.2)
        top = [f"P{i}" for i in np.argsort(-merit)[:30]]
        claimed += table.attrs["expected_top"]
        real += table["funded"][top].sum()
    assert claimed == pytest.approx(real, rel=0.1)


@pytest.mark.parametrize(
    "options", [{"engine": "exact"}, pytest.param({"model": "crossed"}, marks=pytest.mark.stan)]
)
def test_items_alike_get_the_same_figures_and_draw_lots(options):
    rows = [[9, 9], [7, 8], [8, 7], [7, 8], [2, 3], [1, 3], [4, 3], [5, 3]]
    fits = [bi.fit_irr(from_rows(rows, best="high"), seed=seed, **options) for seed in (1, 2)]
    table = fits[0].fund(n_awards=2)
    tied = table.loc[["P1", "P2", "P3"]]
    assert tied["tied"].all() and tied["funded"].sum() == 1
    assert tied["reason"].str.startswith("Tied").all() and set(tied["raw_rank"]) == {2}
    assert (tied.select_dtypes("number").nunique() == 1).all()
    assert fits[1].fund(n_awards=2)["funded"].equals(table["funded"])
    assert table.attrs["n_changed"] == 0
    winners = set()
    for seed in range(20):
        first, second = (set(x.fund(n_awards=2, seed=seed).query("funded").index) for x in fits)
        assert first == second
        winners |= first
    assert winners == {"P0", "P1", "P2", "P3"}


@pytest.mark.parametrize("best", ["low", "high"])
def test_with_equal_numbers_of_ratings_the_order_is_that_of_the_means(best):
    ratings = replace(bi.simulate_ratings(n_items=200, seed=1), best=best)
    fit = bi.fit_irr(ratings, engine="exact", n_draws=400, seed=1)
    assert fit.merits()["raw_rank"].tolist() == list(range(1, 201))
    assert all(fit.fund(n_awards=n).attrs["n_changed"] == 0 for n in range(10, 60, 5))


@pytest.mark.parametrize("spending", ["rank", "value"])
def test_items_alike_draw_lots_under_a_budget_too(spending):
    fit = bi.fit_irr(
        from_rows([[9, 9], [7, 8], [8, 7], [2, 3], [1, 3]], best="high"), engine="exact"
    )
    rule = {"budget": 20, "costs": dict.fromkeys(fit.ratings.item.names, 10)}
    tables = [fit.fund(**rule, rule=spending, seed=seed) for seed in range(12)]
    assert all(x["tied"][["P1", "P2"]].all() for x in tables)
    assert {x["funded"]["P1"] for x in tables} == {True, False}
    assert all(x.attrs["n_changed"] == x.attrs["n_moved"] == 0 for x in tables)


def test_items_alike_with_different_costs_draw_lots_for_the_last_money():
    rows = [[9, 9], [7, 8], [8, 7], [2, 3], [1, 3]]
    fit = bi.fit_irr(from_rows(rows, best="high"), engine="exact", seed=1)
    costs = {"P0": 10, "P1": 12, "P2": 8, "P3": 1, "P4": 1}
    tables = [fit.fund(budget=25, costs=costs, seed=seed) for seed in range(12)]
    assert all(x["tied"][["P1", "P2"]].all() for x in tables)
    assert {tuple(x.index[x["funded"]]) for x in tables} == {("P0", "P1"), ("P0", "P2")}
    assert all(x.attrs["n_changed"] == 0 for x in tables)


@pytest.fixture(scope="module")
def balanced_fit():
    """With equal numbers of ratings, the model's order is that of the raw means."""
    ratings = replace(bi.simulate_ratings(n_items=70, seed=1), best="high")
    return bi.fit_irr(ratings, engine="exact", seed=1)


def test_the_model_gets_no_credit_for_cheap_items(balanced_fit):
    ranked = balanced_fit.merits().index
    costs = dict.fromkeys(ranked, 10) | {ranked[3]: 60}
    plain = balanced_fit.decide(budget=120, costs=costs)
    assert plain.table["funded"].tolist() == [True] * 7 + [False] * 63
    assert "Passed over" not in str(plain)
    value = balanced_fit.decide(budget=120, costs=costs, rule="value")
    assert value.passed_over.tolist() == [ranked[3]]
    assert f"'{ranked[3]}', for cheaper items" in str(value)
    assert value.comparison["expected_top"] > plain.comparison["expected_top"]
    for found in (plain.comparison, value.comparison):
        assert found["n_changed"] == 0
        assert found["expected_top_by_ranking"] == found["expected_top_by_raw_mean"]


def test_lists_of_different_lengths_are_said_to_differ_by_cost():
    rows = [[9], [9], [8, 9, 9, 9, 9, 9, 9, 9], [2, 6], [1, 5], [7, 3], [4, 1]]
    fit = bi.fit_irr(from_rows(rows, best="high"), engine="exact", seed=1)
    costs = dict.fromkeys(fit.ratings.item.names, 10) | {"P2": 20}
    decision = fit.decide(budget=20, costs=costs)
    assert decision.table.query("funded").index.tolist() == ["P2"]
    assert "the same rule funds 2 items" in decision.reading
    assert "same rule funds" not in fit.decide(budget=40, costs=costs).reading


def test_the_lottery_is_reported_apart_from_the_model_and_in_expectation(balanced_fit):
    plain = balanced_fit.fund(n_awards=12)
    draws = [balanced_fit.decide(n_awards=12, lottery=True, seed=seed) for seed in range(60)]
    assert len({draw.reading for draw in draws}) == 1
    found = draws[0].comparison
    assert found["n_changed"] == 0
    assert found["expected_top_by_ranking"] == pytest.approx(plain.attrs["expected_top"])
    won = np.array([draw.table["funded"] for draw in draws])
    assert found["n_moved"] == pytest.approx(won[:, ~plain["funded"]].sum(axis=1).mean(), rel=0.1)
    assert found["expected_top"] == pytest.approx((won @ plain["probability_top"]).mean(), rel=0.02)


@pytest.mark.stan
def test_the_panel_model_declares_a_tie_between_identical_items():
    rows = [[4, 4, 3]] * 3 + [[1, 2, 1], [2, 3, 1], [3, 2, 2], [1, 1, 3], [2, 2, 3], [3, 1, 2]]
    fit = bi.fit_panel(from_rows(rows, best="high", scale=range(1, 6)), seed=1)
    tied = fit.fund(n_awards=1).head(3)
    assert tied["tied"].all() and tied["probability_top"].nunique() == 1


def test_row_order_direction_and_saving_change_no_decision(tmp_path):
    table = uneven(1, n_items=40)
    fit = bi.fit_irr(read(table, best="high"), engine="exact", seed=1)
    expected = fit.fund(n_awards=8, lottery=True)
    fit.save(tmp_path / "fit.nc")
    shuffled = bi.fit_irr(read(table.sample(frac=1), best="high"), engine="exact", seed=1)
    for other in (shuffled, bi.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(other.fund(n_awards=8, lottery=True), expected)
    turned = bi.fit_irr(read(table.assign(score=-table["score"]), best="low"), engine="exact")
    assert turned.merits()["estimate"].corr(expected["estimate"]) > 0.999


def test_a_sorted_table_is_still_drawn_by_rank():
    table = bi.fit_irr(read(uneven(1), best="high"), engine="exact", seed=1).fund(n_awards=3)
    ax = bi.plot(table.sort_index(), ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == list(table.index)


def test_what_a_fit_lacks_is_named():
    fit = bi.fit_irr(read(uneven(1)), engine="exact")
    with pytest.raises(bi.RatingsError, match="which end"):
        fit.fund(n_awards=2)
    with pytest.raises(bi.RatingsError, match='model="crossed"'):
        bi.fit_irr(read(uneven(1), best="low"), engine="exact").raters()


def test_the_studies_of_decisions_take_a_one_way_fit():
    fit = bi.fit_irr(read(uneven(1, n_items=60), best="high"), engine="exact", seed=1)
    changed = bi.prior_sensitivity(fit, n_awards=10, seed=1).table["n_changed"]
    assert changed.iloc[0] == 0 and changed.max() <= 4
    errors = bi.cross_validate(fit, n_folds=3, seed=1).table["mean_squared_error"]
    assert errors["full_model"] == pytest.approx(errors["shrinkage"], rel=0.03)


@pytest.mark.further_data
def test_iclr_reaches_a_funding_list_with_no_raters_and_no_compiler(data_set):
    table = bi.fit_irr(data_set("iclr2021", best="high"), engine="exact", seed=1).fund(n_awards=10)
    assert len(table) == 2965 and table["funded"].sum() == 10
    assert table["raw_rank"][table["funded"]].max() <= 20
