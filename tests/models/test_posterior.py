import numpy as np
import pytest
from references import answers, further
from scipy import stats
from support import assert_quantiles, covariance, dense_posterior, irr_of, read, uneven, with_stan

import bayesirr as bi

PRIORS = {
    "default": None,
    "half-normal": bi.HalfNormal(1),
    "tight": bi.HalfNormal(0.05),
    "half-Cauchy": bi.HalfCauchy(1),
    "exponential": bi.Exponential(0.5),
    "uniform": bi.Uniform(10),
    "binding uniform": bi.Uniform(0.8),
    "inverse-gamma": bi.InverseGamma(1, 0.5),
    "vague inverse-gamma": bi.InverseGamma(0.001, 0.001),
    "log-normal": bi.LogNormal(1, 0.5),
    "beta": bi.BetaIRR(2, 5),
    "mixed": {"sd_item": bi.Uniform(1), "sd_residual": bi.HalfT(1, df=7)},
}


def least_ess(fit):
    return min(fit.diagnostics.ess_bulk, fit.diagnostics.ess_tail)


def integrated_posteriors(origin, data_set):
    """Ratings, with the median and 95% limits of their IRR by brute-force integration."""
    for row in answers(origin, "posterior_one_way").itertuples():
        ratings = data_set(row.data)
        if row.top_items < ratings.n_items:
            ratings = bi.restrict(
                ratings, share=row.top_items / ratings.n_items, rank="ScoreRankAdj"
            )
        yield ratings, (row.median, row.lower, row.upper)


@pytest.mark.parametrize("origin", ["public", further("further")])
def test_the_exact_engine_matches_brute_force_integration(data_set, origin):
    for ratings, limits in integrated_posteriors(origin, data_set):
        fit = bi.fit_irr(ratings, engine="exact", prior="brms")
        np.testing.assert_allclose(irr_of(fit), limits, atol=5e-4)


@pytest.mark.stan
@pytest.mark.parametrize("origin", ["public", further("further")])
def test_stan_matches_brute_force_integration(data_set, origin):
    for ratings, limits in integrated_posteriors(origin, data_set):
        fit = bi.fit_irr(ratings, prior="brms", seed=1)
        assert fit.diagnostics.converged and fit.diagnostics.divergences == 0
        # The reference is rounded too coarsely to place a lower limit near zero.
        assert_quantiles(fit.draws()["irr_1"], limits[::2], least_ess(fit), (0.5, 0.975))


@pytest.mark.stan
@pytest.mark.parametrize("n_items", [2, 4, 60])
@pytest.mark.parametrize("name", PRIORS)
def test_the_engines_agree_under_every_prior(name, n_items):
    ratings = read(uneven(n_items, n_items))
    fit, exact = (
        bi.fit_irr(ratings, prior=PRIORS[name], engine=x, seed=1) for x in ("stan", "exact")
    )
    assert fit.diagnostics.converged
    for quantity, limits in exact.summary().iterrows():
        assert_quantiles(fit.draws()[quantity], limits, least_ess(fit))
        assert_quantiles(exact.draws()[quantity], limits, 4000)


def test_the_exact_engine_matches_a_dense_likelihood():
    table = uneven(1, n_items=7)
    draws, weight = dense_posterior(table)
    summary = bi.fit_irr(read(table), engine="exact").summary(level=0.8)
    for name, values in draws.items():
        below = [np.average(values < limit, weights=weight) for limit in summary.loc[name]]
        np.testing.assert_allclose(below, [0.5, 0.1, 0.9], atol=0.005)


@pytest.mark.stan
@pytest.mark.parametrize(("n_items", "pool"), [(8, 4), (6, 12)])
def test_the_crossed_posterior_matches_a_dense_likelihood(n_items, pool):
    table = uneven(2, n_items, pool)
    draws, weight = dense_posterior(table, crossed=True)
    fit = bi.fit_irr(read(table), model="crossed", n_draws=8000, seed=1)
    for name, values in draws.items():
        limits = np.quantile(values, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(fit.draws()[name], limits, least_ess(fit), (0.5, 0.1, 0.9))


@pytest.mark.parametrize(("n_items", "pool"), [(8, 4), (6, 12)])
def test_the_exact_crossed_engine_matches_a_dense_likelihood(n_items, pool):
    table = uneven(2, n_items, pool)
    draws, weight = dense_posterior(table, crossed=True)
    summary = bi.fit_irr(read(table), model="crossed", engine="exact").summary(level=0.8)
    for name, values in draws.items():
        below = [np.average(values < limit, weights=weight) for limit in summary.loc[name]]
        np.testing.assert_allclose(below, [0.5, 0.1, 0.9], atol=0.005)


def assert_the_crossed_engines_agree(ratings, **options):
    fit, exact = (
        bi.fit_irr(ratings, model="crossed", family="normal", engine=x, seed=1, **options)
        for x in ("stan", "exact")
    )
    assert fit.diagnostics.converged
    assert list(exact.summary().index) == list(fit.summary().index)
    for quantity, limits in exact.summary().iterrows():
        assert_quantiles(fit.draws()[quantity], limits, least_ess(fit))
        assert_quantiles(exact.draws()[quantity], limits, 4000)


@pytest.mark.stan
@pytest.mark.parametrize("name", PRIORS)
def test_the_crossed_engines_agree_under_every_prior(name):
    assert_the_crossed_engines_agree(read(uneven(3, 30, 8)), prior=PRIORS[name])


def test_the_exact_crossed_engine_ignores_seed_row_order_and_units(tmp_path):
    table = uneven(4, 40, 9)
    moved = table.assign(score=table["score"] * 1e3 + 1e7).sample(frac=1, random_state=1)
    fit, other = (
        bi.fit_irr(read(x, best="high"), model="crossed", engine="exact") for x in (table, moved)
    )
    np.testing.assert_allclose(irr_of(other), irr_of(fit), atol=1e-5)
    fit.save(tmp_path / "fit.nc")
    again = bi.load(tmp_path / "fit.nc")
    assert again.summary().equals(fit.summary()) and again.raters().equals(fit.raters())


def test_exact_crossed_draws_are_distinct_and_independent():
    fit = bi.fit_irr(
        read(uneven(4, 40, 9)), model="crossed", engine="exact", n_draws=12_000, seed=1
    )
    draws = fit.draws()["irr_1"]
    assert draws.nunique() > 0.99 * len(draws) and abs(draws.autocorr()) < 0.04


def test_the_exact_crossed_engine_refuses_scores_with_no_noise():
    table = uneven(1).assign(score=lambda t: t["item"].str[1:].astype(int) * 1.5)
    table["score"] += table["rater"].str[1:].astype(int) ** 2
    with pytest.raises(bi.RatingsError, match="improper"):
        bi.fit_irr(read(table), model="crossed", engine="exact")


@pytest.mark.parametrize("engine", [with_stan("stan"), "exact"])
def test_the_crossed_posterior_matches_brms_on_nih(public, engine):
    fit = bi.fit_irr(public("nih"), model="crossed", engine=engine, seed=1)
    assert fit.diagnostics.converged
    np.testing.assert_allclose(irr_of(fit), [0.341, 0.313, 0.369], atol=0.004)


@pytest.mark.stan
@pytest.mark.parametrize(
    "name",
    [
        "aibs",
        "nih",
        "snsf",
        further("aibs_whole_panel"),
        further("conference"),
        further("essays"),
        further("shrout_fleiss"),
        further("penicillin"),
        pytest.param("insteval", marks=[pytest.mark.further_data, pytest.mark.long]),
    ],
)
def test_the_crossed_engines_agree_on_real_data(data_set, name):
    assert_the_crossed_engines_agree(data_set(name))


@pytest.mark.stan
@pytest.mark.parametrize(("times", "plus"), [(1, 1e9), (1e-6, 0), (0.01, 0), (1000, 0)])
@pytest.mark.parametrize("model", ["one_way", "crossed"])
def test_the_default_posterior_is_the_same_in_any_units(times, plus, model):
    table = uneven(1, n_items=80)
    moved = read(table.assign(score=table["score"] * times + plus))
    fit = bi.fit_irr(moved, model=model, seed=1)
    assert fit.diagnostics.converged
    usual = bi.fit_irr(read(table), model=model, n_draws=20_000, seed=2)
    assert_quantiles(fit.draws()["irr_1"], irr_of(usual), least_ess(fit))


@pytest.mark.stan
def test_a_seed_fixes_the_draws_and_exact_needs_none():
    ratings = read(uneven(1))
    first, again, other = (bi.fit_irr(ratings, seed=seed).summary() for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert (
        bi.fit_irr(ratings, engine="exact")
        .summary()
        .equals(bi.fit_irr(ratings, engine="exact").summary())
    )


@pytest.mark.stan
def test_idata_has_the_dense_log_likelihood_of_each_item():
    from arviz_stats import summary

    table = uneven(1)
    idata = bi.fit_irr(read(table), seed=1).idata
    draw = idata["posterior"].isel(chain=1, draw=7)
    for item, rows in table.groupby("item"):
        matrix = covariance(rows, draw["sd_item"].item() ** 2, 0, draw["sd_residual"].item() ** 2)
        expected = stats.multivariate_normal.logpdf(rows["score"] - draw["mean"].item(), cov=matrix)
        assert idata["log_likelihood"]["score"].sel(chain=1, draw=7, item=item) == pytest.approx(
            expected
        )
    assert "log_prior" in idata and "irr_1" in summary(idata).index


@pytest.mark.stan
@pytest.mark.parametrize("model", ["one_way", "crossed"])
def test_the_densities_for_power_scaling_are_the_dense_ones(model):
    table = uneven(3)
    fit = bi.fit_irr(read(table), model=model, prior=bi.HalfNormal(2), seed=1)
    draws, found = fit.draws().head(20), fit.model.log_densities(fit.prior, fit.run)
    sds = draws.reindex(columns=["sd_item", "sd_rater", "sd_residual"], fill_value=0).to_numpy()
    likelihood = [
        stats.multivariate_normal.logpdf(table["score"] - mean, cov=covariance(table, *sd**2))
        for mean, sd in zip(draws["mean"], sds, strict=True)
    ]
    prior = stats.norm.logpdf(sds, scale=2).sum(axis=1) + stats.t.logpdf(
        draws["mean"], 3, table["score"].median(), 2.5 * table["score"].std()
    )
    assert np.ptp(found["log_likelihood"][0, :20] - likelihood) < 1e-2
    assert np.ptp(found["log_prior"][0, :20] - prior) < 1e-9


def test_item_effects_cover_the_true_scores():
    rng = np.random.default_rng(1)
    true = rng.normal(5, 1, 1000)
    table = bi.simulate_ratings(n_items=1000, seed=1).table.assign(
        score=rng.normal(np.repeat(true, 3), 1.3)
    )
    effects = bi.fit_irr(read(table), engine="exact", seed=1).item_effects(level=0.9)
    assert np.mean((effects["lower"] < true) & (true < effects["upper"])) == pytest.approx(
        0.9, abs=0.03
    )


@pytest.mark.parametrize(
    "bad",
    [
        lambda r: bi.HalfT(0),
        lambda r: bi.Uniform(np.inf),
        lambda r: bi.InverseGamma(0, 0),
        lambda r: bi.BetaIRR(-1, 1),
        lambda r: bi.fit_irr(r, prior="flat"),
        lambda r: bi.fit_irr(r, prior={"sd_rater": bi.HalfT(1)}),
        lambda r: bi.fit_irr(r, prior={"sd_item": bi.BetaIRR(1, 1)}),
        lambda r: bi.fit_irr(r, prior={"irr_1": bi.BetaIRR(1, 1), "sd_item": bi.HalfT(1)}),
        lambda r: bi.fit_irr(r, engine="exact", model="crossed", family="ordinal"),
        lambda r: bi.fit_irr(r.table),
        lambda r: bi.fit_irr(r, engine="exact").summary(level=95),
        lambda r: bi.fit_irr(r, selected=bi.Selected("top", share=0.2)),
        lambda r: bi.Selected("top", share=18),
    ],
)
def test_bad_options_are_refused(bad):
    with pytest.raises(bi.RatingsError):
        bad(read(uneven(1)))


def test_the_implied_prior_has_its_known_form():
    # Two half-normals of one scale make IRR a Beta(1/2, 1/2).
    for prior, shape in ((bi.HalfNormal(3), (0.5, 0.5)), (bi.BetaIRR(2, 5), (2, 5))):
        assert (
            stats.kstest(bi.implied_prior(prior, seed=1).draws, stats.beta(*shape).cdf).statistic
            < 0.005
        )


def test_the_mean_takes_a_prior_of_its_own():
    ratings = read(uneven(1))
    fit = bi.fit_irr(ratings, prior={"mean": bi.StudentT(5.5, 0.001)}, engine="exact")
    assert fit.summary().loc["mean", "estimate"] == pytest.approx(5.5, abs=0.002)


def test_a_beta_prior_is_the_posterior_where_the_data_say_little():
    fit = bi.fit_irr(read(uneven(1, n_items=3)), prior=bi.BetaIRR(300, 700), engine="exact")
    np.testing.assert_allclose(
        irr_of(fit), stats.beta.ppf([0.5, 0.025, 0.975], 300, 700), atol=0.002
    )
