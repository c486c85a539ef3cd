from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import from_rows, irr_of, read, uneven, with_stan

import bayesirr as bi
from bayesirr.models.ordinal.next_round import WholeScores


def test_the_prior_matters_below_the_top_30_percent_of_aibs_and_not_on_nih(public):
    shares = np.arange(1, 11) / 10
    aibs, nih = (
        bi.prior_sensitivity(public(x), shares=shares).shifts.set_index("share")["shift"]
        for x in ("aibs", "nih")
    )
    assert aibs[:0.2].min() > 0.1 > aibs[0.4:].max()
    assert nih.max() < 0.05
    assert "does not move" in bi.prior_sensitivity(public("nih")).conclusion


def test_each_row_is_the_fit_under_that_prior():
    ratings, priors = read(uneven(1)), {"wide": bi.HalfT(5), "sure": bi.BetaIRR(90, 10)}
    result = bi.prior_sensitivity(ratings, priors=priors)
    table = result.table.set_index("prior")["estimate"]
    for name, prior in priors.items():
        assert table[name] == pytest.approx(
            irr_of(bi.fit_irr(ratings, prior=prior, engine="exact"))[0]
        )
    assert table["REML"] == irr_of(bi.estimate_irr(ratings))[0]
    assert "conclusion moves" in result.conclusion


def test_power_scaling_tells_a_conflicting_prior_from_a_weak_one():
    ratings = bi.simulate_ratings(n_items=60, seed=1)
    weak, strong = (
        bi.prior_sensitivity(ratings, priors=[x], seed=1).power_scaling
        for x in (bi.HalfT(2.5), bi.BetaIRR(80, 20))
    )
    assert set(weak["diagnosis"]) == {"ok"} and "conflict" in strong.loc["irr_1", "diagnosis"]


@pytest.mark.stan
def test_a_crossed_fit_goes_through_the_same_studies():
    fit = bi.fit_irr(
        bi.simulate_ratings(n_items=60, rater_share=0.3, seed=1), model="crossed", seed=1
    )
    result = bi.prior_sensitivity(fit, priors=[bi.HalfNormal(2), bi.BetaIRR(1, 1)], seed=1)
    np.testing.assert_allclose(result.table["estimate"], irr_of(fit)[0], atol=0.03)
    assert "sd_rater" in result.power_scaling.index
    assert bi.plan_review(fit, n_raters=1).table["estimate"].item() == pytest.approx(irr_of(fit)[0])


def test_a_panel_fit_counts_the_decisions_that_change(panel_fit):
    result = bi.prior_sensitivity(
        panel_fit, priors={"none": {"sd_rater": bi.HalfNormal(0.01)}}, n_awards=4, seed=1
    )
    table = result.table.set_index("prior")
    before, after = (
        set(fit.fund(n_awards=4).query("funded").index) for fit in (panel_fit, result.fits["none"])
    )
    assert table.loc["none", "n_changed"] == len(before ^ after)
    assert table.loc["none", "sd_rater"] < 0.03 < table.loc["as fitted", "sd_rater"]
    assert "decisions" in repr(result)


def test_funding_accuracy_matches_bartos_and_martinkova():
    plan = bi.plan_review(irr=0.34, n_raters=2.79, share_funded=0.18)
    assert plan.table["share_truly_top"].item() == pytest.approx(0.6027441, abs=1e-7)


def test_funding_accuracy_and_clearing_match_a_simulation():
    rng = np.random.default_rng(1)
    merit = rng.normal(0, 0.3**0.5, 400_000)
    noise = rng.normal(0, 0.7**0.5, (4, 400_000)).mean(axis=0)
    funded = merit + noise > np.quantile(merit + noise, 0.9)
    options = {"true_score": 2.0, "cutoff": 2.3, "best": "low", "sd_residual": 0.7**0.5}
    row = bi.plan_review(irr=0.3, n_raters=4, share_funded=0.1, **options).table.iloc[0]
    assert row["share_truly_top"] == pytest.approx(
        np.mean(merit[funded] > np.quantile(merit, 0.9)), abs=0.006
    )
    assert row["probability_clear"] == pytest.approx(np.mean(2 + noise < 2.3), abs=0.003)


def test_raters_needed_is_the_first_number_that_is_sure_enough():
    plan = bi.plan_review(irr=bi.BetaIRR(7, 13), n_raters=range(1, 30), target=0.8, probability=0.9)
    k = np.arange(1, 30)
    chance = stats.beta.sf(0.8 / (k * 0.2 + 0.8), 7, 13)
    np.testing.assert_allclose(plan.table["probability_target"], chance, atol=5e-4)
    assert plan.raters_needed == k[chance >= 0.9][0]
    assert [bi.plan_review(irr=x, target=0.75).raters_needed for x in (0.5, 1, 0)] == [3, 1, None]


def simulated_funding(rng, shares, cuts, k, same_raters, n_items=2000, n_rounds=100):
    """The share of the funded fifth that is truly top, from latent shares of item and rater."""
    item, rater = shares
    merit = rng.normal(0, item**0.5, (n_rounds, n_items, 1))
    score = merit + rng.normal(0, rater**0.5, (n_rounds, 1 if same_raters else n_items, k))
    score += rng.normal(0, (1 - item - rater) ** 0.5, (n_rounds, n_items, k))
    if cuts is not None:
        score = np.searchsorted(cuts, score)
    funded = np.argsort(-score.sum(axis=2), kind="stable")[:, : n_items // 5]
    top = merit[..., 0] > np.quantile(merit, 0.8, axis=1)
    return np.take_along_axis(top, funded, axis=1).mean()


def on_points(ratings, cuts):
    return replace(ratings, score=1.0 * np.searchsorted(cuts, (ratings.score - 5) / 1.5))


def certain(values, cuts, item, common=0.0, n_draws=1):
    return WholeScores(
        np.array(values, float),
        np.tile(cuts, (n_draws, 1)),
        np.full(n_draws, item),
        np.full(n_draws, common),
    )


@pytest.mark.parametrize("cuts", [[1.28], [-1.28], [-1.8, -1.2, -0.6, 0.0], [-1.5, -0.5, 0.5, 1.5]])
@pytest.mark.parametrize("k", [1, 3, 60])
def test_funding_on_whole_scores_matches_a_simulation(cuts, k):
    seen = simulated_funding(np.random.default_rng(1), (0.4, 0), cuts, k, False, n_rounds=30)
    points = range(len(cuts) + 1)
    mirrored = certain(points, -np.array(cuts[::-1]), 0.4)
    assert certain(points, cuts, 0.4).share_truly_top(k, 0.2, 1) == pytest.approx(seen, abs=0.015)
    assert mirrored.share_truly_top(k, 0.2, -1) == pytest.approx(seen, abs=0.015)


def test_funding_on_whole_scores_allows_for_raters_in_common():
    cuts = [-1.5, -0.5, 0.5, 1.5]
    seen = simulated_funding(np.random.default_rng(1), (0.3, 0.4), cuts, 3, True, n_rounds=300)
    found = certain(range(5), cuts, 0.3, 0.4, n_draws=400).share_truly_top(3, 0.2, 1)
    assert found.mean() == pytest.approx(seen, abs=0.015)


def test_clearing_on_whole_scores_is_binomial_or_matches_a_simulation():
    binary = certain([0, 1], [1.0], 0.4)
    assert binary.probability_clear(3, 0.3, 2 / 3, 1) == pytest.approx(stats.binom.sf(1, 3, 0.3))
    assert binary.probability_clear(4, 0.3, 0.25, -1) == pytest.approx(stats.binom.cdf(1, 4, 0.3))
    values = np.array([1, 3, 6, 10])
    latent = np.random.default_rng(1).normal(0.4, 0.6**0.5, (400_000, 3))
    scores = values[np.searchsorted([-1, 0, 1], latent)]
    found = certain(values, [-1, 0, 1], 0.4).probability_clear(3, scores.mean(), 6, 1)
    assert found == pytest.approx(np.mean(scores.mean(axis=1) >= 6), abs=0.003)
    with pytest.raises(bi.RatingsError, match="true_score"):
        binary.probability_clear(3, 1.5, 0.5, 1)


@pytest.mark.stan
@pytest.mark.parametrize("pool", [3, 60])
def test_a_crossed_plan_ranks_with_raters_shared_as_in_the_design(pool):
    ratings = bi.simulate_ratings(n_items=200, irr=0.3, rater_share=0.6, pool=pool, seed=2)
    fit = bi.fit_irr(ratings, model="crossed", seed=1)
    variances = fit.summary().loc[["sd_item", "sd_rater", "sd_residual"], "estimate"] ** 2
    shares = (variances / variances.sum()).iloc[:2]
    seen = simulated_funding(np.random.default_rng(1), shares, None, 3, pool == 3)
    plan = bi.plan_review(fit, n_raters=3)
    assert plan.table["share_truly_top"].item() == pytest.approx(seen, abs=0.015)
    assert "of their raters in common" in " ".join(repr(plan).split())


@pytest.mark.stan
@pytest.mark.parametrize("model", ["one_way", "crossed"])
def test_an_ordinal_fit_goes_through_planning_and_sensitivity(model):
    ratings = on_points(bi.simulate_ratings(n_items=60, irr=0.5, seed=1), [0.5])
    fit = bi.fit_irr(ratings, model=model, seed=1)
    row = bi.plan_review(fit, n_raters=3, true_score=0.6, cutoff=0.5).table.iloc[0]
    latent = fit.summary().loc["latent_irr_1", "estimate"]
    cuts = [stats.norm.isf(ratings.score.mean())]
    seen = simulated_funding(np.random.default_rng(1), (latent, 0), cuts, 3, False)
    assert row["share_truly_top"] == pytest.approx(seen, abs=0.02)
    assert row["probability_clear"] == pytest.approx(stats.binom.sf(1, 3, 0.6))
    result = bi.prior_sensitivity(fit, priors=[bi.HalfNormal(2)], seed=1)
    assert result.fits["as fitted"].prior == fit.prior
    assert result.power_scaling.empty == (model == "crossed")
    assert "ordinal" in repr(result)


def test_sensitivity_is_normal_where_fit_irr_would_be():
    ratings = on_points(bi.simulate_ratings(n_items=60, seed=1), [-1, 0, 1])
    in_units = {"a": bi.BetaIRR(1, 1), "b": bi.HalfNormal(1)}
    for options in ({"engine": "exact"}, {"family": "normal"}, {"priors": in_units}):
        assert bi.prior_sensitivity(ratings, **options).first.model.name == "one_way"
    assert bi.prior_sensitivity(ratings, shares=[0.5, 1]).options.model.name == "one_way"


def test_a_prior_that_moves_only_the_mean_of_k_moves_the_conclusion(tmp_path):
    ratings = bi.simulate_ratings(n_items=12, n_raters=10, irr=0.03, seed=1)
    priors = [bi.BetaIRR(1, 30), bi.BetaIRR(3, 40)]
    result = bi.prior_sensitivity(ratings, priors=priors)
    first, second = (bi.fit_irr(ratings, prior=x, engine="exact").summary() for x in priors)
    gaps = (first - second).abs().max(axis=1)
    assert gaps["irr_1"] < 0.1 < gaps["irr_k"] == pytest.approx(result.shift)
    assert "conclusion moves" in result.conclusion
    assert "Yes. Under" in bi.write_report(result, tmp_path / "a.html").read_text(encoding="utf-8")
    ranges = bi.prior_sensitivity(ratings, priors=priors, shares=1)
    assert ranges.shifts["shift_k"].item() == pytest.approx(gaps["irr_k"])


def test_a_small_shift_across_the_edge_of_a_band_is_no_contradiction():
    priors = [bi.BetaIRR(38_000, 62_000), bi.BetaIRR(42_000, 58_000)]
    conclusion = bi.prior_sensitivity(bi.simulate_ratings(seed=1), priors=priors).conclusion
    assert "does not move" in conclusion
    assert "poor to fair for one rater" in conclusion


@pytest.mark.parametrize("engine", ["exact", with_stan("stan")])
@pytest.mark.parametrize("agree", [False, True])
def test_the_report_works_on_binary_scores(engine, agree, tmp_path):
    rows = [[0, 0, 0]] * 12 + [[1, 1, 1]] * 6 + ([] if agree else [[0, 1, 1], [1, 0, 0]] * 4)
    path = bi.write_report(from_rows(rows, best="high"), tmp_path / "a.html", engine=engine, seed=1)
    page = path.read_text(encoding="utf-8")
    assert ("before rounding" in page) == (engine == "stan")
    assert ("each item needs" in page) == (engine == "stan" or not agree)
