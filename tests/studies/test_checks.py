import numpy as np
import pandas as pd
import pytest
import rounds
from scipy import integrate, special, stats
from support import from_rows, read, uneven
from workbench import ceiling_round

import bayesirr as bi
from bayesirr.models.conditional import Conditional, WholeScores


def exact(ratings, **options):
    return bi.fit_irr(ratings, engine="exact", n_draws=400, seed=1, **options)


@pytest.mark.slow
def test_the_check_flags_a_ceiling_and_spares_a_right_model():
    wrong = [exact(ceiling_round(seed)).predictive_check() for seed in range(30)]
    assert np.mean([check.flagged for check in wrong]) >= 0.9
    assert 'Try family="ordinal"' in wrong[0].reading and "A score of" in wrong[0].reading
    right = [exact(read(uneven(seed, 100, sd_rater=0))).predictive_check() for seed in range(40)]
    assert np.mean([check.flagged for check in right]) <= 0.1


def test_the_check_names_the_model_to_try():
    harsh = read(uneven(1, 150, sd_rater=0.8))
    check = exact(harsh).predictive_check()
    assert check.misfits == ["raters"] and 'model="crossed"' in check.advice
    top = bi.restrict(bi.simulate_ratings(n_items=600, seed=1), share=0.3)
    assert "`selected`" in exact(top).predictive_check().advice
    rng = np.random.default_rng(1)
    merit = rng.normal(size=(300, 1))
    fanning = from_rows(merit + np.exp(merit / 2) * rng.normal(0, 0.5, (300, 3)))
    assert "disagreement" in exact(fanning).predictive_check().misfits


def test_the_prior_predictive_follows_the_prior():
    ratings = read(uneven(1, 200))
    prior = {"sd_item": bi.LogNormal(2, 0.01), "sd_residual": bi.LogNormal(5, 0.01)}
    found = bi.prior_predictive(ratings, prior=prior | {"mean": bi.StudentT(5, 0.1)}, seed=1)
    expected = [5, np.sqrt(4 + 25 / ratings.design.k), 5, 4 / 29]
    np.testing.assert_allclose(found.summary()["estimate"], expected, rtol=0.03)
    assert "SD within items are outside" in found.reading
    assert "has room" in bi.prior_predictive(ratings, seed=1).reading
    assert bi.prior_predictive(ceiling_round(1), seed=1).share_outside == 0


@pytest.mark.parametrize("sd_item", [0.3, 8.0])
def test_the_probability_of_whole_scores_is_that_of_their_rounding_intervals(sd_item):
    rows = [[1, 2, 2], [4], [2, 4]]
    ratings = from_rows(rows)
    given = Conditional(2.2, sd_item, np.array([1, 1, 0.5, 2, 1, 1]))
    found = WholeScores(ratings, np.array([1.0, 2, 4]), given).log_probability(given)
    edges = {1: (-np.inf, 1.5), 2: (1.5, 3), 4: (3, np.inf)}
    noises = np.split(given.noise, [3, 4])
    for row, noise, value in zip(rows, noises, found, strict=True):

        def chance(true, row=row, noise=noise):
            ends = special.ndtr((np.array([edges[x] for x in row]).T - true) / noise)
            return np.prod(ends[1] - ends[0]) * stats.norm.pdf(true, 2.2, sd_item)

        expected = integrate.quad(chance, -60, 60, points=[1, 2, 3], limit=200)[0]
        assert np.exp(value) == pytest.approx(expected, rel=1e-4)


def by_refits(ratings, options, seed=1):
    """Each item's log probability from a fit without it, by simulating its raters' scores."""
    table = ratings.table
    values = np.unique(table["score"])
    edges = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
    rng = np.random.default_rng(seed)
    result = {}
    for item, own in table.groupby("item"):
        rest = read(table[table["item"] != item], best="high")
        fit = bi.fit_irr(rest, seed=seed, **options)
        draws = fit.run.spaced(fit.run.n_draws)
        merit = rng.standard_normal((50, fit.run.n_draws))
        chance = 1
        for rater, score in zip(own["rater"], own["score"], strict=True):
            at = np.searchsorted(values, score)
            if "thresholds" in draws:
                ratio = draws["latent_sd_item"]
                cuts = np.pad(draws["thresholds"], [(0, 0), (1, 1)], constant_values=(-99, 99))
                limits = [cuts[:, n] * np.hypot(1, ratio) - ratio * merit for n in (at, at + 1)]
            else:
                centre = draws["mean"] + draws["sd_item"] * merit
                if "sd_rater" in draws:
                    found = fit.merit_draws
                    centre = centre - found.severity[:, found.readers.get_loc(rater)]
                limits = [(edges[n] - centre) / draws["sd_residual"] for n in (at, at + 1)]
            chance = chance * (special.ndtr(limits[1]) - special.ndtr(limits[0]))
        result[item] = np.log(chance.mean())
    return pd.Series(result)


@pytest.mark.stan
def test_the_comparison_agrees_with_exact_refits(monkeypatch):
    table = rounds.Round(4, n_items=14, pool=5, sd_rater=1).table
    ratings = read(table.assign(score=table["score"].clip(4, 7)), best="high")
    options = {x: {"family": x} for x in ("normal", "ordinal")}
    options["crossed"] = {"model": "crossed", "family": "normal"}
    fits = {name: bi.fit_irr(ratings, seed=1, **x) for name, x in options.items()}
    expected = pd.DataFrame({name: by_refits(ratings, x) for name, x in options.items()})
    found = bi.compare_models(fits)
    np.testing.assert_allclose(found.pointwise.loc[expected.index], expected, atol=0.15)
    np.testing.assert_allclose(found.table["elpd"], expected.sum()[found.table.index], atol=0.4)
    assert found.table["elpd"].is_monotonic_decreasing and found.table["difference"].iloc[0] == 0

    monkeypatch.setattr("bayesirr.studies.comparing.HIGH_K", -9)
    monkeypatch.setattr("bayesirr.studies.comparing.MOST_REFITS", 14)
    refitted = bi.compare_models(fits)
    assert (refitted.table["n_refitted"] == 14).all()
    np.testing.assert_allclose(refitted.pointwise.loc[expected.index], expected, atol=0.15)


@pytest.mark.stan
def test_an_item_with_the_only_score_of_its_kind_is_refitted(monkeypatch):
    monkeypatch.setattr("bayesirr.studies.comparing.HIGH_K", 0.55)
    rows = [*np.random.default_rng(1).integers(3, 6, (20, 3)), [9, 9, 1]]
    table = from_rows(rows).table.assign(late=np.arange(63) % 2)
    ratings = read(table, best="high", scale=range(1, 10))
    fits = {x: bi.fit_irr(ratings, family=x, seed=1) for x in ("normal", "ordinal")}
    fits["covariates"] = bi.fit_irr(ratings, mean="late", noise="late", seed=1)
    fits["both"] = bi.fit_irr(ratings, model="crossed", family="ordinal", seed=1)
    fits["panel"] = bi.fit_panel(ratings, seed=1)
    found = bi.compare_models(fits)
    assert (found.pareto_k.loc["P20"] > 0.55).all() and not found.alert
    assert found.pointwise.loc["P20"].between(-60, -8).all()


@pytest.mark.stan
def test_the_comparison_prefers_the_model_that_made_the_scores():
    ratings = ceiling_round(1, n_items=300)
    fits = {x: bi.fit_irr(ratings, family=x, seed=1) for x in ("normal", "ordinal")}
    assert "'ordinal' predicts the scores of new items clearly" in bi.compare_models(fits).reading
    assert not fits["ordinal"].predictive_check().flagged
    with pytest.raises(bi.RatingsError, match="other ratings"):
        bi.compare_models(fits | {"other": exact(ceiling_round(2))})
