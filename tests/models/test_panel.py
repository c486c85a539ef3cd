from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import further
from scipy import special
from support import assert_quantiles, from_rows, irr_of

import bayesirr as bi
from bayesirr.models.panel.two_step import SharedBelief


def reread(table, **options):
    defaults = {
        "rater": "rater",
        "panel": "panel",
        "stage": "stage",
        "best": "low",
        "scale": range(1, 10),
    }
    return bi.read_ratings(table, **defaults | options)


CELLS = ["aAx1", "aBx1", "bAx2", "bBx3", "cCy3", "cAy2", "dDy1", "dAy2"]


def weighted_prior_draws(rng, n=1_000_000):
    """Six quantities and their weights. Light draws are thinned at random, to save memory."""
    sd_rater, sd_residual = np.abs(rng.standard_t(3, n)), rng.lognormal(0, 0.4, n)
    merit, bias = rng.standard_normal((4, n)), rng.normal(0, sd_rater, (4, n))
    cuts = special.ndtri(rng.dirichlet([0.5] * 3, n).cumsum(axis=1)[:, :2].clip(1e-15, 1 - 1e-15)).T
    shift, stretch, gap = (
        rng.normal(0, np.abs(rng.normal(0, s, n)), (2, n)) for s in (0.5, 0.25, 0.25)
    )
    # A panel stretches about the first threshold here, which is the nearest to the median score.
    first = cuts[0] + shift
    edges = np.array(
        [first - np.inf, first, first + (cuts[1] - cuts[0]) * np.exp(stretch + gap), first + np.inf]
    )
    edges *= np.sqrt(1 + sd_rater**2 + sd_residual**2)
    weight = np.ones(n)
    for item, rater, panel, score in CELLS:
        centre = merit["abcd".index(item)] + bias["ABCD".index(rater)]
        low, high = special.ndtr(
            (edges[int(score) - 1 : int(score) + 1, "xy".index(panel)] - centre) / sd_residual
        )
        weight *= high - low

    values = np.array([sd_rater, sd_residual, merit[0], -bias[0], -bias[2], edges[2, 1]])
    kept = weight > 1e-3 * rng.random(n)
    return np.vstack([values[:, kept], np.maximum(weight[kept], 1e-3)])


@pytest.mark.stan
def test_the_posterior_matches_importance_sampling_from_the_prior():
    table = pd.DataFrame(map(list, CELLS), columns=["item", "rater", "panel", "score"])
    ratings = reread(table, stage=None, best="high", scale=[1, 2, 3])
    fit = bi.fit_panel(ratings, prior={"sd_residual": bi.LogNormal(1, 0.4)}, n_draws=8000, seed=1)
    rng = np.random.default_rng(1)
    *values, weight = np.hstack([weighted_prior_draws(rng) for _ in range(10)])

    posterior = fit.idata["posterior"]
    sampled = [
        posterior["sd_rater"],
        posterior["sd_residual"],
        posterior["merit"].sel(item="a"),
        posterior["severity"].sel(rater="A"),
        posterior["severity"].sel(rater="C"),
        posterior["thresholds"].sel(panel="y")[..., 1],
    ]
    for ours, theirs in zip(sampled, values, strict=True):
        limits = np.quantile(theirs, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(ours, limits, fit.diagnostics.ess_bulk, (0.5, 0.1, 0.9))


@pytest.mark.stan
@pytest.mark.long
def test_simulated_truth_is_recovered_and_beats_raw_means():
    held, model, raw = [], [], []
    spiky = dict.fromkeys(
        ["post_own", "post_discussion", "post_other", "nonreader_reader", "nonreader_discussion"],
        0.06,
    )
    settings = [{"n_points": 9, "n_readers": (2, 5)}, {"n_points": 41}, {"n_readers": 2, **spiky}]
    for seed, setting in enumerate(settings):
        ratings, truth = bi.simulate_panel(
            n_panels=2, n_items=50, n_raters=16, sd_rater=0.8, seed=seed, **setting
        )
        fit = bi.fit_panel(ratings, seed=seed)
        table, summary = fit.fund(n_awards=10, level=0.9), fit.summary(level=0.99)
        true = truth.merit[table.index]
        top = true.groupby(table["panel"]).rank(ascending=False) <= 10
        held.append(true.between(table["lower"], table["upper"]).mean())
        model.append(top[table["funded"]].sum())
        raw.append(top[table["funded_by_raw_mean"]].sum())
        for name in ("sd_rater", "sd_residual"):
            assert summary.loc[name, "lower"] < truth.parameters[name] < summary.loc[name, "upper"]
        assert fit.raters()["estimate"].corr(truth.severity) > 0.7
    assert 0.86 <= np.mean(held) <= 0.94 and sum(model) > sum(raw)


@pytest.mark.stan
def test_no_rater_bias_is_found_where_there_is_none():
    ratings, _ = bi.simulate_panel(n_panels=4, n_raters=10, sd_rater=0, share_discussed=0, seed=1)
    found = bi.fit_panel(ratings, seed=1).summary().loc["sd_rater"]
    assert found["lower"] < 0.03 and found["upper"] < 0.3


def test_reversing_the_scale_and_shuffling_change_no_decision(small_round, panel_fit):
    table = small_round.ratings.table.sample(frac=1, random_state=1)
    turned = bi.fit_panel(reread(table.assign(score=10 - table["score"]), best="high"), seed=1)
    first, second = panel_fit.fund(n_awards=4), turned.fund(n_awards=4)
    pd.testing.assert_frame_equal(
        first[["decision", "estimate", "raw_rank"]], second[["decision", "estimate", "raw_rank"]]
    )
    np.testing.assert_allclose(first["adjusted_score"], 10 - second["adjusted_score"], atol=1e-5)


@pytest.mark.stan
@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ({"n_points": 2, "share_discussed": 0}, None),
        ({"n_readers": (1, 6), "share_absent": 0.3, "share_shared": 0.5}, None),
        ({}, "post"),
        ({}, "nonreader"),
    ],
)
def test_awkward_designs_are_fitted(options, dropped):
    ratings, truth = bi.simulate_panel(n_panels=2, n_items=25, n_raters=8, seed=2, **options)
    fit = bi.fit_panel(ratings.subset(~ratings.in_stage(dropped)), seed=1)
    assert fit.diagnostics.converged and fit.merits()["estimate"].corr(truth.merit) > 0.6
    assert ("weight_own" in fit.summary().index) == (
        dropped != "post" and "n_points" not in options
    )


@pytest.mark.stan
def test_letter_grades_with_unused_points():
    rows = ["AAB", "BBA", "DDB", "DBD", "ABA", "DDD", "BDB", "AAA"]
    fit = bi.fit_panel(from_rows(map(list, rows), scale=list("EDCBA"), best="high"), seed=1)
    assert fit.merits().index[[0, -1]].tolist() == ["P7", "P5"]
    assert fit.predictive_check().table["observed"].tolist() == [0, 8, 0, 8, 8]


@pytest.mark.stan
@pytest.mark.parametrize(
    "name", ["aibs", pytest.param("snsf", marks=pytest.mark.long), further("essays")]
)
def test_real_data_converge_by_default(data_set, name):
    checks = bi.fit_panel(data_set(name, best="high", scale=range(4)), seed=1).diagnostics
    assert checks.rhat <= 1.01 and checks.divergences == 0 and checks.converged


@pytest.mark.stan
def test_two_steps_come_close_to_the_joint_fit(monkeypatch):
    """The first step has a quarter of the panels, so its IRR alone would be twice as uncertain."""
    monkeypatch.setattr("bayesirr.models.panel.two_step.FIRST_STEP_SIZE", 300)
    ratings, _ = bi.simulate_panel(
        n_panels=16, n_items=30, n_raters=10, share_discussed=0, share_shared=0.2, seed=1
    )
    joint, steps = (bi.fit_panel(ratings, method=x, seed=1) for x in ("joint", "two_step"))
    assert joint.merits()["estimate"].corr(steps.merits()["estimate"]) > 0.99
    assert joint.raters()["estimate"].corr(steps.raters()["estimate"]) > 0.97
    np.testing.assert_allclose(irr_of(joint), irr_of(steps), atol=0.02)
    widths = [(x["upper"] - x["lower"]).mean() for x in (joint.merits(), steps.merits())]
    assert 1 <= widths[1] / widths[0] < 1.05


def test_waves_of_normal_evidence_give_the_exact_posterior():
    rng = np.random.default_rng(1)
    per_score = np.array([[2.0, 0.5], [0.5, 0.4]]) / 50
    prior = np.diag([0.0, 3.0])
    start = np.linalg.inv(prior + 50 * per_score)
    white = rng.standard_normal((100_000, 2))
    belief = SharedBelief.of(white @ np.linalg.cholesky(start).T, prior, 50)
    sizes = np.array([10, 40, 25])
    seen = rng.standard_normal((3, 2))
    means = [
        np.linalg.solve(
            belief.root, np.linalg.solve(prior + (50 + n) * per_score, n * per_score @ x)
        )
        for n, x in zip(sizes, seen, strict=True)
    ]
    after = belief.updated(means, sizes)
    precision = prior + 125 * per_score
    np.testing.assert_allclose(after.precision(), precision, rtol=0.03)
    np.testing.assert_allclose(
        after.mean, np.linalg.solve(precision, per_score @ (sizes @ seen)), atol=0.01
    )


@pytest.mark.stan
@pytest.mark.parametrize("name", ["panel_10x2", "panel_8x2", "nearperfect"])
def test_small_rounds_converge_by_default(name):
    path = Path(__file__).with_name("cases") / f"{name}.csv"
    scale = range(1, 10 if name == "nearperfect" else 6)
    ratings = bi.read_ratings(
        path, item="proposal", rater="reviewer", score="merit", best="low", scale=scale
    )
    assert bi.fit_panel(ratings, progress=False, seed=1).diagnostics.converged


def test_with_one_reader_and_no_noise_a_shared_weight_makes_non_readers_agree():
    for shared in (True, False):
        options = {"n_readers": 1, "sd_nonreader": 0, "shared_weight": shared}
        table = bi.simulate_panel(**options, seed=1).ratings.table.query("stage == 'nonreader'")
        assert (table.groupby("item")["score"].nunique() == 1).all() == shared


def test_the_predictive_check_passes_on_data_from_the_model(panel_fit, small_round):
    table = panel_fit.predictive_check().table
    assert table["observed"].sum() == len(small_round.ratings)
    assert table["observed"].between(table["lower"], table["upper"]).mean() > 0.85


@pytest.mark.further_data
@pytest.mark.stan
@pytest.mark.long
def test_cross_validation_gains_a_quarter_on_the_essays(data_set):
    result = bi.cross_validate(data_set("essays", best="high", scale=range(4)), seed=1)
    assert (
        result.table.loc["full_model", "reduction"]
        > 0.25
        > result.table.loc["shrinkage", "reduction"]
    )


@pytest.mark.stan
def test_cross_validation_never_sees_the_held_out_score():
    ratings = from_rows([[1, 3], [2, 5], [4, 3], [5, 4], [1, 2]], best="low", scale=range(1, 6))
    found, totals = (
        bi.cross_validate(ratings, n_folds=2, seed=1).predictions,
        ratings.table.groupby("item")["score"].sum(),
    )
    np.testing.assert_allclose(found["raw_mean"] + found["score"], totals[found["item"]])


def test_designs_that_cannot_be_fitted_are_refused(small_round):
    ratings, options = small_round.ratings, {"best": "low", "scale": range(1, 4)}
    cases = {
        "best": replace(ratings, best=None),
        "`scale`": replace(ratings, scale=None),
        "`rater`": replace(ratings, rater=None),
        "no pre-scores": ratings.subset(ratings.in_stage("post")),
        "two pre-scores": from_rows([[1], [2]], **options),
        "agree exactly": from_rows([[1, 1], [2, 2]], **options),
        "limit of 101": from_rows([[1, 2], [2, 3]], best="low", scale=range(500)),
    }
    for message, case in cases.items():
        with pytest.raises(bi.RatingsError, match=message):
            bi.fit_panel(case)


@pytest.mark.stan
@pytest.mark.long
def test_one_item_with_thousands_of_ratings_converges():
    table = bi.simulate_panel(n_panels=1, n_items=40, share_discussed=0, seed=2).ratings.table
    scores = np.random.default_rng(1).normal(4, 1.5, 5000).round().clip(1, 9)
    crowd = pd.DataFrame({"item": "crowd", "rater": np.arange(5000), "score": scores})
    both = pd.concat([table[list(crowd)], crowd])
    ratings = bi.read_ratings(both, rater="rater", best="low", scale=range(1, 10))
    fit = bi.fit_panel(ratings, progress=False, seed=1)
    assert fit.diagnostics.converged
    assert fit.merits().loc["crowd", "adjusted_score"] == pytest.approx(scores.mean(), abs=0.1)
