"""Every kind of fit, as ArviZ sees it."""

import warnings
from functools import cache

import numpy as np
import pytest
import rounds
from matplotlib import pyplot
from workbench import criteria_round

import bayesirr as bi

pytestmark = pytest.mark.stan

ROUND = rounds.Round(1, n_items=30, pool=8, sd_rater=0).table
RATINGS = rounds.read(ROUND.assign(late=np.arange(len(ROUND)) % 2))
TOP = bi.Selected("top", share=0.6)
KINDS = {
    "normal": lambda: bi.fit_irr(RATINGS, seed=1),
    "exact": lambda: bi.fit_irr(RATINGS, engine="exact", seed=1),
    "ordinal": lambda: bi.fit_irr(RATINGS, family="ordinal", prior=bi.BetaIRR(2, 2), seed=1),
    "crossed": lambda: bi.fit_irr(RATINGS, model="crossed", seed=1),
    "parts": lambda: bi.fit_irr(
        rounds.read(rounds.sites(1, n_items=9)[0]), model="crossed", seed=1
    ),
    "crossed ordinal": lambda: bi.fit_irr(RATINGS, model="crossed", family="ordinal", seed=1),
    "covariates": lambda: bi.fit_irr(RATINGS, mean="late", noise="late", seed=1),
    "criteria": lambda: (
        bi.fit_criteria(bi.read_ratings(criteria_round(1, 40, 2), score=["c0", "c1"]), seed=1).total
    ),
    "panel": lambda: bi.fit_panel(
        bi.simulate_panel(n_panels=2, n_items=15, share_discussed=0, seed=1).ratings, seed=1
    ),
    "stages": lambda: bi.fit_panel(
        bi.simulate_panel(n_panels=1, n_items=10, n_raters=5, seed=1).ratings, seed=1
    ),
    "selected": lambda: bi.fit_irr(
        bi.restrict(RATINGS, share=0.6), family="normal", selected=TOP, seed=1
    ),
    "selected ordinal": lambda: bi.fit_irr(bi.restrict(RATINGS, share=0.6), selected=TOP, seed=1),
}
NO_LOO = {"stages", "selected", "selected ordinal"}


@cache
def fitted(kind):
    fit = KINDS[kind]()
    return fit, fit.to_idata(predictive=True, prior="selected" not in kind, n_draws=1000)


def check_statistics(az, kind):
    fit, tree = fitted(kind)
    assert az.summary(tree, var_names=["irr_1"], round_to="none").loc[
        "irr_1", "mean"
    ] == pytest.approx(fit.draws()["irr_1"].mean(), abs=0.03)
    with warnings.catch_warnings(action="ignore"):
        assert 0 < az.psense(tree, var_names=["irr_1"], group="prior")["irr_1"] < 0.5
        if kind in NO_LOO:
            assert "log_likelihood" not in tree
        else:
            found = az.loo(tree)
            assert found.n_data_points == fit.ratings.n_items and 1 < found.p < 25
        if kind != "stages":
            whole = fit.to_idata(pointwise=False) if kind in NO_LOO else tree
            assert az.psense_summary(whole, var_names=["irr_1"]).loc["irr_1", "likelihood"] > 0


@pytest.mark.parametrize("kind", KINDS)
def test_each_group_is_right_or_absent(kind):
    import arviz_stats

    check_statistics(arviz_stats, kind)
    fit, tree = fitted(kind)
    seen = tree["observed_data"]["score"].to_numpy()
    simulated = tree["posterior_predictive"]["score"].to_numpy()
    np.testing.assert_allclose(seen, fit.ratings.score)
    assert simulated.mean() == pytest.approx(seen.mean(), abs=0.2 * seen.std())
    assert np.median(simulated.std(axis=-1)) == pytest.approx(seen.std(), rel=0.15)
    assert not fit.predictive_check().flagged
    assert "parameters {" in fit.stan_code() and "#include" not in fit.stan_code()
    if kind != "exact":
        wanted = {"diverging", "energy", "lp", "tree_depth", "step_size", "acceptance_rate"}
        assert wanted <= set(tree["sample_stats"].data_vars)
    if "prior" in tree:
        assert tree["prior_predictive"]["score"].shape == simulated.shape
        assert tree["prior"]["irr_1"].std() > tree["posterior"]["irr_1"].std()


@pytest.mark.parametrize("kind", ["ordinal", "crossed ordinal"])
def test_arvizs_loo_is_the_comparisons_own(kind):
    import arviz_stats

    fit, _ = fitted(kind)
    ours = bi.compare_models({"this": fit, "other": fitted("exact")[0]}).table.loc["this", "elpd"]
    with warnings.catch_warnings(action="ignore"):
        assert arviz_stats.loo(fit.idata).elpd == pytest.approx(ours, abs=0.5)


@pytest.mark.arviz
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_arviz_itself_takes_the_fit(kind):
    import arviz

    check_statistics(arviz, kind)
    _, tree = fitted(kind)
    groups = ["posterior_predictive", *(["prior_predictive"] if "prior" in tree else [])]
    drawn = [arviz.plot_trace(tree, var_names=["irr_1"], backend="matplotlib")]
    drawn += [
        arviz.plot_ppc_dist(tree, group=group, kind="ecdf", num_samples=5, backend="matplotlib")
        for group in groups
    ]
    assert all(x.viz["figure"].item().axes[0].has_data() for x in drawn)
    pyplot.close("all")
