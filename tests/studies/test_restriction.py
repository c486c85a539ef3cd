from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from references import answers
from scales import SCALES, as_ratings
from support import from_rows, irr_of, read, uneven

import bayesirr as bi

LIMITS = ["estimate", "lower", "upper"]


@pytest.mark.parametrize(
    ("origin", "name", "rank"),
    [
        ("simulated", "balanced", None),
        ("simulated", "unbalanced", None),
        ("simulated", "ties", None),
        ("public", "aibs", "ScoreRankAdj"),
        ("public", "nih", "ScoreRankAdj"),
    ],
)
def test_the_sweep_matches_lme4(data_set, origin, name, rank):
    ratings = data_set(name, best="low")
    expected = answers(origin, "restriction_reml").query("data == @name")
    shares = expected["n_items"].unique() / ratings.n_items
    table = bi.range_restriction(ratings, shares=shares, rank=rank, engine="exact", n_boot=0).table
    both = expected.merge(table.query("method == 'reml'"), on=["keep", "n_items"])
    assert len(both) == len(expected)
    np.testing.assert_allclose(both["estimate"], both["irr_1"], atol=1e-5)


def test_every_row_is_the_fit_of_its_own_subset():
    ratings = read(uneven(1, n_items=50), best="low")
    table = bi.range_restriction(ratings, shares=[0.3, 0.75, 1], engine="exact", n_raters=3).table
    assert len(table) == 12
    for row in table.itertuples():
        subset = bi.restrict(ratings, keep=row.keep, share=row.share)
        fit = (
            bi.estimate_irr(subset) if row.method == "reml" else bi.fit_irr(subset, engine="exact")
        )
        assert row.n_items == subset.n_items == round(50 * row.share)
        assert row.estimate == pytest.approx(
            fit.summary(n_raters=3).loc["irr_k", "estimate"], abs=1e-6
        )


@pytest.mark.stan
def test_the_engines_give_the_same_sweep():
    ratings = bi.simulate_ratings(n_items=80, seed=1)
    stan, exact = (
        bi.range_restriction(ratings, shares=[0.2, 0.6, 1], engine=x, seed=1).table
        for x in ("stan", "exact")
    )
    assert set(stan["status"]) == {"ok"}
    np.testing.assert_allclose(stan["estimate"], exact["estimate"], atol=0.01)


def test_row_order_cannot_change_a_sweep_with_ties():
    table = uneven(1, n_items=60).round()
    first, second = (
        bi.range_restriction(read(x, best="high"), engine="exact", seed=1).table
        for x in (
            table,
            table.sample(frac=1, random_state=1).assign(item=lambda t: t["item"].str[::-1]),
        )
    )
    assert len(first) == 400
    pd.testing.assert_frame_equal(first, second, atol=1e-6)


@pytest.mark.stan
def test_a_subset_that_cannot_be_fitted_gets_a_status():
    ratings = from_rows([[1, 1], [1, 1], [2, 2], [3, 5], [4, 7], [9, 6]], best="low")
    result = bi.range_restriction(ratings, shares=[1 / 3, 0.5, 1], keep="top", seed=1)
    status = result.table.query("method == 'bayes'")["status"].tolist()
    assert "equal" in status[0] and "agree exactly" in status[1] and status[2] == "ok"
    assert result.table.query("method == 'reml'")["estimate"].iloc[1] == 1


def test_an_unconverged_subset_says_so(impossible_checks):
    with pytest.warns(bi.ConvergenceWarning):
        result = bi.range_restriction(read(uneven(1), best="low"), shares=1, keep="top", n_draws=40)
    assert result.table["status"].tolist() == ["ok", "not converged"]


def test_the_predicted_band_holds_curves_from_the_model():
    inside = []
    for seed in range(10):
        ratings = bi.simulate_ratings(n_items=300, seed=seed)
        result = bi.range_restriction(
            ratings, shares=[0.2, 0.7, 0.9], engine="exact", n_boot=0, seed=seed
        )
        both = result.table.query("method == 'reml'").merge(result.predicted, on=["keep", "share"])
        inside += list(both["estimate_x"].between(both["lower_y"], both["upper_y"]))
        assert result.predicted.query("share == 0.2")["estimate"].max() == 0
        # A band that held everything would pass too, so it must rule out the truth in a thin slice.
        assert result.predicted.query("share == 0.2")["upper"].max() < 0.35
    assert np.mean(inside) > 0.9


@pytest.mark.stan
def test_the_ordinal_sweep_runs_on_aibs(public):
    result = bi.range_restriction(
        public("aibs"), model="ordinal", shares=[0.5, 1], keep="top", seed=1
    )
    half, whole = result.table.query("method == 'bayes'")["estimate"]
    assert set(result.table["status"]) == {"ok"} and half < 0.15 and 0.25 < whole < 0.5


@pytest.mark.stan
def test_other_executors_give_the_same_numbers(small_round):
    from distributed import Client, LocalCluster

    def work(executor):
        sweep = bi.range_restriction(
            small_round.ratings, shares=[0.5, 1], executor=executor, seed=1
        )
        panel = bi.fit_panel(
            small_round.ratings.pre_scores(), method="two_step", executor=executor, seed=1
        )
        return np.r_[sweep.table[LIMITS], panel.merits()[LIMITS]]

    expected = work(None)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        np.testing.assert_array_equal(work(pool), expected)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        np.testing.assert_array_equal(work(client.get_executor()), expected)


def test_the_chance_of_zero_in_the_papers_figure_4():
    chance = bi.zero_by_chance(irr=0.015 / 0.401, n_items=55, n_raters=3)
    assert chance.probability == pytest.approx(0.3307, abs=5e-5)
    curves = chance.likelihoods().set_index("irr_1").idxmax()
    assert curves.to_dict() == pytest.approx({"expected": 0.0374, "unlucky": 0}, abs=3e-4)


def test_the_chance_of_zero_in_an_unbalanced_design():
    table, rng = uneven(1, n_items=20), np.random.default_rng(1)
    item = table["item"].factorize()[0]
    scores = rng.normal(0, 0.1**0.5, (600, 20))[:, item] + rng.normal(
        0, 0.9**0.5, (600, len(table))
    )
    zeros = np.mean(
        [irr_of(bi.estimate_irr(read(table.assign(score=x)), n_boot=0))[0] == 0 for x in scores]
    )
    assert bi.zero_by_chance(read(table), irr=0.1, seed=1).probability == pytest.approx(
        zeros, abs=0.06
    )


def test_on_whole_scores_the_band_holds_the_curve_and_says_so():
    inside = []
    for seed in range(6):
        scores = SCALES["5 ceiling"](0.4).draw(600, 3, np.random.default_rng(seed))
        result = bi.range_restriction(
            as_ratings(scores), shares=np.arange(4, 11) / 10, engine="exact", n_boot=0, seed=seed
        )
        inside += list(result.predicted["inside"])
        assert ("stays inside" in repr(result).replace("\n", " ")) == result.predicted[
            "inside"
        ].all()
    assert np.mean(inside) > 0.9


def test_a_curve_that_the_model_cannot_give_is_called_out():
    rng = np.random.default_rng(1)
    merit = np.r_[rng.normal(0, 0.1, 300), rng.normal(3, 2, 100)]
    result = bi.range_restriction(
        as_ratings(rng.normal(merit[:, None], 1, (400, 3))), engine="exact", n_boot=0, seed=1
    )
    assert "more than chance explains" in result.verdict


def test_nih_keeps_mostly_inside_the_ordinal_band(public):
    result = bi.range_restriction(public("nih"), engine="exact", n_boot=0, seed=1)
    assert result.predicted["inside"].mean() > 0.9
    assert result.predicted.query("keep == 'top' and share >= 0.75")["inside"].all()


@pytest.mark.stan
def test_the_sweep_is_normal_unless_the_ordinal_family_is_asked_for():
    ratings = as_ratings(SCALES["5 even"](0.5).draw(150, 3, np.random.default_rng(1)))
    usual, ordinal = (
        bi.range_restriction(ratings, shares=[0.5, 1], keep="top", seed=1, **options)
        for options in ({}, {"family": "ordinal"})
    )
    assert "ordinal" in repr(ordinal) and "ordinal" not in repr(usual)
    np.testing.assert_allclose(ordinal.table["estimate"], usual.table["estimate"], atol=0.05)


def test_a_zero_in_the_whole_round_is_not_blamed_on_selection():
    ratings = from_rows([[1, 5, 3], [2, 5], [1, 4], [6, 1]], best="low")
    text = " ".join(repr(bi.range_restriction(ratings, engine="exact", seed=1)).split())
    assert "restriction did not cause" in text and "chosen for similar" not in text
