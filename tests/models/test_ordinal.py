from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from references import answers
from scales import SCALES, as_ratings, score_irr
from scipy import optimize, stats
from support import assert_quantiles, from_rows, irr_of, read

import bayesirr as bi
from bayesirr.data.scale import Patterns, Points
from bayesirr.models.fitting import choose_model
from bayesirr.models.ordinal.approximate import Approximation, Group, cuts_of
from bayesirr.models.ordinal.likelihood import Integral, score_covariance, score_moments
from bayesirr.models.ordinal.model import Ordinal

CUTS = np.array([-1.2, -0.1, 0.8])


def simulated(scale, irr=0.4, n_items=100, n_raters=3, seed=1):
    return as_ratings(SCALES[scale](irr).draw(n_items, n_raters, np.random.default_rng(seed)))


def fine_log_likelihood(counts, ratio, cuts):
    """One pattern's log likelihood on a grid of 400,000 merits."""
    merit = np.linspace(-8, 8, 400_001)
    edges = np.r_[-np.inf, cuts, np.inf] * np.hypot(1, ratio) - ratio * merit[:, None]
    upper = edges[:, :-1] > 0
    chances = np.where(upper, -np.diff(stats.norm.sf(edges)), np.diff(stats.norm.cdf(edges)))
    terms = np.log(chances + 1e-300) @ counts + stats.norm.logpdf(merit)
    return np.logaddexp.reduce(terms) + np.log(merit[1] - merit[0])


@pytest.mark.parametrize(
    ("ratio", "counts"),
    [
        (0.01, [1, 0, 2, 0]),
        (0.8, [0, 0, 0, 4]),
        (0.5, [300, 900, 500, 40]),
        (6, [1, 0, 0, 1]),
        (60, [0, 1, 1, 0]),
        (900, [0, 3, 0, 0]),
    ],
)
def test_the_integral_matches_a_fine_grid(ratio, counts):
    patterns = Patterns(np.array([counts], float), np.ones(1), np.zeros(1, int))
    found = Integral.of(patterns, ratio, CUTS).log_likelihood.item()
    assert found == pytest.approx(fine_log_likelihood(counts, ratio, CUTS), abs=1e-4)


def test_the_likelihoods_maximum_is_clmms(data_set):
    for row in answers("simulated", "ordinal_one_way").itertuples():
        patterns = Ordinal(data_set(row.data)).patterns

        def deviance(x, patterns=patterns):
            return -patterns.n_items @ Integral.of(patterns, x[0], cuts_of(x[1:])).log_likelihood

        best = optimize.minimize(deviance, np.r_[1, np.zeros(row.n_points - 1)])
        assert -best.fun == pytest.approx(row.log_likelihood, abs=1e-3)
        assert best.x[0] ** 2 == pytest.approx(row.var_item, rel=1e-3)


@pytest.mark.parametrize("rho", [0.001, 0.3, 0.9, 0.999])
def test_the_score_scale_irr_matches_a_fine_grid(rho):
    values = np.arange(4.0)
    found = score_covariance(0.0, rho, CUTS, values) / score_moments(CUTS, values)[1]
    assert found == pytest.approx(score_irr(rho, CUTS), rel=1e-5)


def test_the_approximation_has_the_right_gradient_and_finds_the_truth():
    patterns = Ordinal(simulated("5 skewed", n_items=3000)).patterns
    group, at = Group.of(patterns), np.array([-3, -2, -1, 0.3, 30, 0.2, -0.1])
    slopes = optimize.approx_fprime(at, lambda x: group.log_density(x, 4)[0], 1e-6)
    np.testing.assert_allclose(group.log_density(at, 4)[1], slopes, rtol=1e-3, atol=0.02)
    ratio = Approximation([patterns]).draw(2000, np.random.default_rng(1))["ratio"]
    rho = ratio**2 / (1 + ratio**2)
    assert abs(rho.mean() - SCALES["5 skewed"](0.4).rho) < 3 * rho.std() < 0.05


def test_a_long_scale_is_merged_without_losing_variance():
    score = np.minimum(np.random.default_rng(1).normal(size=5000), 0)
    points = Points.of(score)
    assert len(points.values) <= 50
    assert points.values[points.codes].var() + points.lost == pytest.approx(score.var())


@pytest.mark.parametrize(
    ("scale", "options", "expected"),
    [
        ("binary 10%", {}, "ordinal"),
        ("5 even", {}, "ordinal"),
        ("9 ceiling", {}, "ordinal"),
        ("5 even", {"prior": bi.BetaIRR(2, 2)}, "ordinal"),
        ("9 even", {"family": "ordinal"}, "ordinal"),
        ("9 even", {}, "one_way"),
        ("continuous normal", {}, "one_way"),
        ("5 even", {"family": "normal"}, "one_way"),
        ("5 even", {"engine": "exact"}, "one_way"),
        ("5 even", {"prior": "brms"}, "one_way"),
        ("5 even", {"prior": bi.HalfT(1)}, "one_way"),
        ("5 even", {"prior": {"irr_1": bi.BetaIRR(2, 2), "sd_total": bi.HalfT(1)}}, "one_way"),
    ],
)
def test_the_default_family_suits_the_scale(scale, options, expected):
    assert choose_model(simulated(scale), "one_way", **options).name == expected


def test_public_data_and_large_crossed_designs_stay_normal(public):
    assert [choose_model(public(x), "one_way").name for x in ("aibs", "nih")] == ["one_way"] * 2
    for n_items, expected in ((100, "crossed_ordinal"), (5000, "crossed")):
        ratings = bi.simulate_ratings(n_items=n_items, seed=1)
        assert (
            choose_model(replace(ratings, score=1.0 * (ratings.score > 5)), "crossed").name
            == expected
        )


@pytest.mark.stan
@pytest.mark.parametrize("on", ["latent_sd_item", "uniform", "latent_irr_1", "irr_1"])
def test_the_posterior_matches_importance_sampling(on):
    rows = [[1, 1], [1, 2, 2], [4, 4], [2, 4], [1], [4, 4, 4], [1, 1, 2], [2, 2]]
    rng, n = np.random.default_rng(1), 40_000
    rho = rng.uniform(0, 0.995, n)
    shares = rng.dirichlet([3, 3, 3], n)
    merit = np.linspace(-5, 5, 121)
    weights = stats.norm.pdf(merit) / stats.norm.pdf(merit).sum()
    cuts = stats.norm.ppf(np.column_stack([np.zeros(n), shares.cumsum(axis=1)[:, :2], np.ones(n)]))
    centre = np.sqrt(rho)[:, None, None] * merit[:, None]
    chances = np.diff(stats.norm.cdf((cuts[:, None] - centre) / np.sqrt(1 - rho)[:, None, None]))
    values = np.array([1, 2, 4])
    mean = shares @ values
    irr = ((chances @ values) ** 2 @ weights - mean**2) / (shares @ values**2 - mean**2)
    weight = np.prod(shares ** (0.5 - 3), axis=1)
    for row in rows:
        weight *= chances[..., np.searchsorted(values, row)].prod(axis=2) @ weights
    ratio = np.sqrt(rho / (1 - rho))
    slope = 1 / (ratio * (1 - rho) ** 2)
    # By Price's theorem, the covariance grows with rho as the true score's mean squared slope.
    steep = np.gradient(chances @ values, merit, axis=1) ** 2 @ weights / rho
    prior, density = {
        "latent_sd_item": (bi.HalfNormal(2), stats.norm.pdf(ratio, scale=2) * slope),
        "uniform": (bi.Uniform(1.5), (ratio < 1.5) * slope),
        "latent_irr_1": ({on: bi.BetaIRR(2, 4)}, stats.beta.pdf(rho, 2, 4)),
        "irr_1": (
            bi.BetaIRR(2, 4),
            stats.beta.pdf(irr, 2, 4) * steep / (shares @ values**2 - mean**2),
        ),
    }[on]
    weight *= density
    fit = bi.fit_irr(from_rows(rows), family="ordinal", prior=prior, n_draws=8000, seed=1)
    ess = 1 / (1 / fit.diagnostics.ess_bulk + (weight @ weight) / weight.sum() ** 2)
    for name, draws in {"latent_irr_1": rho, "irr_1": irr, "mean": mean}.items():
        limits = np.quantile(draws, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(fit.draws()[name], limits, ess, (0.5, 0.1, 0.9))


@pytest.mark.stan
@pytest.mark.parametrize(
    "origin", ["public", pytest.param("further", marks=pytest.mark.further_data)]
)
def test_latent_irr_agrees_with_clmm_on_real_data(data_set, origin):
    for row in answers(origin, "ordinal_one_way").itertuples():
        ratings = data_set(row.data)
        if not np.isnan(row.binary_at_most):
            ratings = replace(
                ratings, score=1.0 * (ratings.score <= row.binary_at_most), scale=None
            )
        found = bi.fit_irr(ratings, family="ordinal", seed=1).summary().loc["latent_irr_1"]
        # In a small data set, the posterior median and the maximum differ by more.
        room = 0.01 if ratings.n_items > 1000 else (found["upper"] - found["lower"]) / 10
        assert found["estimate"] == pytest.approx(row.latent_irr_1, abs=room), row


@pytest.mark.stan
@pytest.mark.long
def test_intervals_cover_on_rare_accepts():
    limits = np.array(
        [
            irr_of(bi.fit_irr(simulated("binary 10%", 0.5, 150, 4, seed), seed=seed))
            for seed in range(30)
        ]
    )
    assert np.sum((limits[:, 1] < 0.5) & (limits[:, 2] > 0.5)) >= 26


@pytest.mark.stan
def test_the_coding_of_a_binary_score_changes_nothing(public):
    aibs = public("aibs")
    found = [
        irr_of(
            bi.fit_irr(
                replace(aibs, score=top * (aibs.score <= 1.8), scale=None), engine=engine, seed=1
            )
        )
        for engine in ("stan", "exact")
        for top in (1.0, 100.0, 1000.0)
    ]
    np.testing.assert_allclose(found[:3], [found[0]] * 3, atol=1e-6)
    np.testing.assert_allclose(found[3:], [found[3]] * 3, atol=1e-6)
    np.testing.assert_allclose(np.array(found)[:, 0], 0.135, atol=0.03)


@pytest.mark.stan
def test_the_spacing_of_grades_does_not_reach_the_latent_rows():
    ratings = simulated("5 skewed")
    even, uneven = (
        bi.fit_irr(replace(ratings, score=ratings.score**x), seed=1).summary() for x in (1, 4)
    )
    np.testing.assert_allclose(even.loc["latent_irr_1"], uneven.loc["latent_irr_1"], atol=1e-6)
    assert even.loc["mean", "estimate"] == pytest.approx(ratings.score.mean(), abs=0.05)


@pytest.mark.stan
@pytest.mark.parametrize("n_items", [8, 2000])
def test_exact_agreement_has_an_ordinal_posterior(n_items):
    fit = bi.fit_irr(from_rows([[x % 3] * 2 for x in range(n_items)]), seed=1)
    assert irr_of(fit)[1] > (0.99 if n_items > 8 else 0.4) and "because" in repr(fit)


@pytest.mark.stan
def test_merits_true_scores_and_the_likelihood_match_a_fine_grid(tmp_path):
    fit = bi.fit_irr(simulated("5 skewed", n_items=400), seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = bi.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.fund(n_awards=40), fit.fund(n_awards=40))
    scores = fit.ratings.table.query("item == '7'")["score"].to_numpy(int) - 1
    draws = fit.run.spaced(100)
    merit = np.linspace(-6, 6, 1201)
    true, weights = [], []
    for ratio, cuts in zip(draws["latent_sd_item"], draws["thresholds"], strict=True):
        edges = np.r_[-np.inf, cuts, np.inf] * np.hypot(1, ratio) - ratio * merit[:, None]
        chances = np.diff(stats.norm.cdf(edges))
        weight = stats.norm.pdf(merit) * chances[:, scores].prod(axis=1)
        true.append(chances @ np.arange(1, 6))
        weights.append(weight / weight.sum())
    expected = np.quantile(true, [0.5, 0.1, 0.9], weights=weights, method="inverted_cdf")
    np.testing.assert_allclose(fit.item_effects(level=0.8).loc["7"].iloc[:3], expected, atol=0.05)
    adjusted = fit.merits().loc["7", "adjusted_score"]
    assert adjusted == pytest.approx(np.average(true, weights=weights), abs=0.02)
    by_item = fit.idata["log_likelihood"]["score"]
    np.testing.assert_allclose(by_item.sum("item"), fit.run.draws["log_likelihood"], rtol=1e-6)
    first = fine_log_likelihood(
        np.bincount(scores, minlength=5), draws["latent_sd_item"][0], draws["thresholds"][0]
    )
    assert by_item.sel(item="7")[0, 0] == pytest.approx(first, abs=1e-4)


@pytest.mark.stan
@pytest.mark.parametrize("best", ["high", "low"])
def test_the_crossed_ordinal_model_recovers_the_truth(best, tmp_path):
    rng = np.random.default_rng(1)
    cuts, sds = np.array([-1.5, -0.7, 0.2]), np.sqrt([0.45, 0.2, 0.35])
    table = bi.simulate_ratings(n_items=150, pool=40, seed=1).table
    effects = {
        name: pd.Series(rng.normal(0, sd, table[name].nunique()), table[name].unique())
        for name, sd in zip(("item", "rater"), sds, strict=False)
    }
    latent = sum(table[name].map(x) for name, x in effects.items()) + rng.normal(0, sds[2], 450)
    fit = bi.fit_irr(
        read(table.assign(score=np.searchsorted(cuts, latent)), best=best), model="crossed", seed=1
    )
    summary = fit.summary(level=0.99)
    item, rater = (score_irr(x, cuts) for x in (0.45, 0.2))
    for name, true in {
        "latent_irr_1": 0.45,
        "irr_1": item,
        "consistency_1": item / (1 - rater),
    }.items():
        assert summary.loc[name, "lower"] < true < summary.loc[name, "upper"]
    sign = 1 if best == "high" else -1
    assert sign * fit.merits()["estimate"].corr(effects["item"]) > 0.75
    assert -sign * fit.raters()["estimate"].corr(effects["rater"]) > 0.7
    assert fit.merits()["adjusted_score"].corr(effects["item"]) > 0.75
    fit.save(tmp_path / "fit.nc")
    assert repr(bi.load(tmp_path / "fit.nc")) == repr(fit)


@pytest.mark.stan
def test_a_lump_on_a_long_scale_does_not_bias_the_mean():
    latent = SCALES["continuous normal"](0.5).draw(60, 3, np.random.default_rng(4))
    scores = np.where(latent < 0.9, 0, np.clip(np.round(10 + 35 * latent), 1, 100))
    found = bi.fit_irr(as_ratings(scores), seed=1).summary().loc["mean"]
    assert found["estimate"] == pytest.approx(
        scores.mean(), abs=(found["upper"] - found["lower"]) / 8
    )


@pytest.mark.stan
@pytest.mark.long
def test_two_raters_accepting_a_few_items_converge():
    scores = SCALES["binary 10%"](0.3).draw(40, 2, np.random.default_rng(5))
    assert bi.fit_irr(from_rows(scores), model="crossed", seed=1).diagnostics.converged
