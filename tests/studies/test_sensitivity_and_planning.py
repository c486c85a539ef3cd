import numpy as np
import pytest
from scipy import stats
from support import irr_of, read, uneven

import bayesirr as bi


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
