import re

import numpy as np
import pandas as pd
import pytest
from references import answers
from scipy import optimize, stats
from support import assert_quantiles, covariance, irr_of, read, uneven

import bayesirr as bi


def described(seed=1, n_items=40):
    """Uneven ratings with a factor of items, a number for each rating and a factor of raters."""
    table = uneven(seed, n_items, sd_rater=0)
    rng = np.random.default_rng(seed)
    table["field"] = np.array(["arts", "law", "maths"])[table["item"].str[1:].astype(int) % 3]
    table["effort"] = rng.normal(10, 3, len(table)).round(1)
    table["senior"] = np.where(table["rater"] < "R3", "yes", "no")
    table["score"] += 0.2 * table["effort"] + (table["field"] == "law")
    return table


def design(table):
    fields = [table["field"] == name for name in ("law", "maths")]
    return np.column_stack([np.ones(len(table)), *fields, table["effort"]])


@pytest.mark.parametrize("method", ["reml", "ml"])
def test_estimates_maximise_the_dense_likelihood(method):
    table = described()
    x, y = design(table), table["score"].to_numpy()

    def solved(log_variances):
        matrix = covariance(table, np.exp(log_variances[0]), 0, np.exp(log_variances[1]))
        precision = x.T @ np.linalg.solve(matrix, x)
        beta = np.linalg.solve(precision, x.T @ np.linalg.solve(matrix, y))
        deviance = -2 * stats.multivariate_normal.logpdf(y, x @ beta, matrix)
        return deviance + (method == "reml") * np.linalg.slogdet(precision)[1], beta

    best = optimize.minimize(lambda v: solved(v)[0], [0, 0], method="Nelder-Mead", tol=1e-9).x
    found = bi.estimate_irr(read(table), mean=["field", "effort"], method=method, seed=1)
    assert found.effects()["term"].tolist() == ["Intercept", "field[law]", "field[maths]", "effort"]
    np.testing.assert_allclose(found.effects()["estimate"], solved(best)[1], atol=1e-5)
    np.testing.assert_allclose(list(found.variances.values()), np.exp(best), rtol=1e-4)


def test_the_bootstrap_matches_refits_of_simulated_ratings():
    table = described()
    found = bi.estimate_irr(read(table), mean=["field", "effort"], n_boot=4000, seed=1)
    matrix = covariance(table, found.variances["item"], 0, found.variances["residual"])
    rounds = np.random.default_rng(1).multivariate_normal(np.zeros(len(table)), matrix, 150)
    refits = [
        bi.estimate_irr(read(table.assign(score=y)), mean=["field", "effort"], n_boot=0).variances
        for y in rounds
    ]
    irr = [x["item"] / sum(x.values()) for x in refits]
    assert stats.ks_2samp(irr, found.replicates["irr_1"]).pvalue > 0.01


@pytest.mark.stan
@pytest.mark.parametrize("noise", [None, "senior", ["senior", "effort"]])
def test_the_stan_likelihood_is_the_dense_one(noise):
    table = described(n_items=150)
    fit = bi.fit_irr(read(table), mean=["field", "effort"], noise=noise, seed=1)
    assert fit.diagnostics.converged
    draws = fit.run.spaced(6)
    x = design(table)[:, 1:]
    z = np.column_stack([table["senior"] == "yes", table["effort"]])
    dense = []
    for at in range(6):
        sd = np.full(len(table), draws["sd_residual"][at])
        if noise:
            effect = draws["noise_effect"][at]
            sd = draws["typical_noise"][at] * np.exp(
                (z - z.mean(axis=0))[:, : len(effect)] @ effect
            )
            assert np.sqrt(np.mean(sd**2)) == pytest.approx(draws["sd_residual"][at])
        centre = draws["mean"][at] + (x - x.mean(axis=0)) @ draws["mean_effect"][at]
        matrix = covariance(table, draws["sd_item"][at] ** 2, 0, 0) + np.diag(sd**2)
        dense.append(stats.multivariate_normal.logpdf(table["score"], centre, matrix))
    assert np.ptp(dense - draws["log_likelihood"]) < 1e-3
    by_item = fit.model.item_log_likelihood(draws, np.random.default_rng(1))
    np.testing.assert_allclose(by_item.sum(axis=1), dense)


@pytest.mark.stan
def test_the_posterior_matches_importance_sampling_from_the_prior():
    table = pd.DataFrame({"item": list("aabbccdde"), "score": [0, 1, 2, 0.5, -1, 0, 1, 3, 1.5]})
    table["late"] = np.array(["no", "yes"])[[0, 1, 1, 0, 0, 0, 1, 1, 0]]
    prior = dict.fromkeys(["sd_item", "mean_effects"], bi.HalfNormal(1))
    prior |= {"sd_residual": bi.LogNormal(1, 0.4), "mean": bi.StudentT(1, 0.7)}
    prior |= {"noise_effects": bi.HalfNormal(0.5)}
    fit = bi.fit_irr(bi.read_ratings(table), mean="late", noise="late", prior=prior, seed=1)
    rng, n = np.random.default_rng(1), 400_000
    sd_item, typical = np.abs(rng.standard_normal(n)), rng.lognormal(0, 0.4, n)
    mean, beta, gamma = (
        1 + 0.7 * rng.standard_t(3, n),
        rng.standard_normal(n),
        rng.normal(0, 0.5, n),
    )
    x = (table["late"] == "yes").to_numpy() - 4 / 9
    matrix = covariance(table.assign(rater=""), sd_item**2, 0, 0)
    matrix += np.eye(9) * (typical[:, None] * np.exp(np.outer(gamma, x)))[:, None] ** 2
    gap = table["score"].to_numpy() - mean[:, None] - np.outer(beta, x)
    distance = np.sum(gap * np.linalg.solve(matrix, gap[..., None])[..., 0], axis=1)
    weight = np.exp(-0.5 * (distance + np.linalg.slogdet(matrix)[1]))
    known = {
        "sd_item": sd_item,
        "typical_noise": typical,
        "mean_effect": beta,
        "noise_effect": gamma,
    }
    for name, values in known.items():
        limits = np.quantile(values, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(fit.run.draws[name], limits, fit.diagnostics.ess_bulk, (0.5, 0.1, 0.9))


@pytest.mark.stan
@pytest.mark.parametrize(
    ("key", "expected"), list(answers("public", "covariates").groupby(["data", "mean", "noise"]))
)
def test_effects_match_glmmtmb(public, key, expected):
    name, mean, noise = key
    fit = bi.fit_irr(
        public(name), mean=mean.split(" + "), noise=None if noise == "1" else noise, seed=1
    )
    assert fit.diagnostics.converged
    tables = [fit.effects()]
    if noise == "1":
        tables.append(bi.estimate_irr(public(name), mean=mean.split(" + "), n_boot=0).effects())
        assert list(tables[0]) == list(tables[1])
    for table in tables:
        terms = [re.sub(r"[\[\]]", "", term) for term in table["term"]]
        assert terms == [term.strip("()") for term in expected["term"]]
        gaps = (table["estimate"].to_numpy() - expected["estimate"]) / expected["se"]
        assert gaps.abs().max() < 0.2
    if "Approach" in mean:
        race = fit.effects().set_index("term").loc["PIRace[White]"]
        assert race["raw"] == pytest.approx(-0.6924, abs=1e-3)
        assert "The raw gap for PIRace[White] is -0.69" in fit.printout().reading


@pytest.mark.stan
def test_before_and_after_is_one_call_and_survives_saving(tmp_path):
    rng = np.random.default_rng(1)
    item = np.repeat(np.arange(800), 3)
    after = item >= 400
    score = rng.standard_normal(800)[item] + rng.normal(0.5 * after, np.where(after, 1, 2))
    table = pd.DataFrame({"item": item, "score": score, "year": 2020 + after, "secret": "x"})
    fit = bi.fit_irr(bi.read_ratings(table, best="high"), mean="factor(year)", noise="year", seed=1)
    found = fit.irr_at().set_index("at")
    assert found.index.tolist() == ["year = 2020", "year = 2021"]
    assert (found["lower"] < [0.2, 0.5]).all() and (found["upper"] > [0.2, 0.5]).all()
    assert 0.2 < found["difference_lower"].iloc[1] < 0.3 < found["difference_upper"].iloc[1]
    assert fit.irr_at({"year": 2021}, n_raters=3)["estimate"][0] == pytest.approx(0.75, abs=0.04)
    with pytest.raises(bi.RatingsError, match="Only the columns in `noise`"):
        fit.irr_at({"age": 3})
    fit.save(tmp_path / "fit.nc")
    loaded = bi.load(tmp_path / "fit.nc")
    assert str(loaded) == str(fit) and list(loaded.ratings.columns) == ["year"]
    pd.testing.assert_frame_equal(loaded.fund(n_awards=5), fit.fund(n_awards=5))
    steps = fit.decide(n_awards=5).explain("0").table["score"]
    assert steps["Allowance for the covariates"] == pytest.approx(0.25, abs=0.1)


def test_a_covariate_of_raters_is_not_credited_with_their_chance_differences():
    named = []
    for seed in range(150):
        table = uneven(seed, 100, pool=10, sd_rater=0.7)
        table["senior"] = np.where(table["rater"] < "R5", "yes", "no")
        row = bi.estimate_irr(read(table), mean="senior", n_boot=0).effects().iloc[1]
        named.append(row["lower"] > 0 or row["upper"] < 0)
    # With no allowance for severity it is about 40%.
    assert 0.01 < np.mean(named) < 0.1


def test_units_and_row_order_change_nothing():
    table = described()
    other = table.assign(effort=table["effort"].map("${:.1f}".format)).sample(
        frac=1, random_state=1
    )
    first, second = (
        bi.estimate_irr(read(x), mean=["field", "effort"], n_boot=0) for x in (table, other)
    )
    pd.testing.assert_frame_equal(first.effects(), second.effects(), atol=1e-6)
    scaled = read(table.assign(effort=1e6 * table["effort"] + 1e9))
    third = bi.estimate_irr(scaled, mean=["field", "effort"], n_boot=0)
    assert irr_of(third)[0] == pytest.approx(irr_of(first)[0])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda t: {"effort": t["effort"].mask(t.index < 2)},
            {},
            "no value for 2 ratings, of 'P0'",
        ),
        (lambda t: {"field": t["field"].mask(t.index == 0, "NA")}, {}, "no value for 1 rating"),
        (
            lambda t: {"effort": t["effort"].astype(str).mask(t.index < 2, "high")},
            {},
            "also 'high'",
        ),
        (
            lambda t: {"field": t["field"].mask(t["item"] == "P0", "zoo")},
            {},
            "'zoo' is seen for one",
        ),
        (lambda t: {"field": t["field"].mask(t.index == 0, "Arts")}, {}, "letter case"),
        (
            lambda t: {"effort": 2.0 * (t["field"] == "law")},
            {},
            "'field' and 'effort' are collinear",
        ),
        (lambda t: {"effort": 3}, {}, "one value throughout"),
        (lambda t: {"effort": 2 * t["score"]}, {}, "can be worked out from"),
        (lambda t: {"effort": "2024-01-0" + t["rater"].str[1:]}, {}, "holds dates"),
        (
            lambda t: {"field": np.where(t["rater"] == "R1", "chair", "member")},
            {},
            "one rater only",
        ),
        (
            lambda t: {"score": t["score"].mask(t["field"] == "law", 5)},
            {"noise": "field"},
            "agree exactly",
        ),
        (lambda t: {}, {"mean": "feild"}, "field"),
        (lambda t: {}, {"model": "crossed"}, "for the one-way model"),
        (lambda t: {}, {"family": "ordinal"}, "neither"),
        (lambda t: {}, {"engine": "exact"}, "no exact engine"),
        (lambda t: {}, {"by": "field"}, "does not combine"),
        (lambda t: {"score": t["score"] > 7}, {"noise": "field"}, "cannot be told"),
    ],
)
def test_what_cannot_be_estimated_is_refused(change, options, message):
    table = described()
    with pytest.raises(bi.RatingsError, match=message):
        bi.fit_irr(read(table.assign(**change(table))), **{"mean": ["field", "effort"]} | options)


def test_categories_and_codes_are_read_as_they_were_meant():
    table = described()
    bands = table["field"].map({"arts": "18-30", "law": "31-45", "maths": "46+"})
    for column, name, terms in (
        (bands, "x", ["x[31-45]", "x[46+]"]),
        (pd.Categorical(bands.str[0].astype(int)), "x", ["x[3]", "x[4]"]),
        (table["field"], "factor(x, first=law)", ["x[arts]", "x[maths]"]),
    ):
        found = bi.estimate_irr(read(table.assign(x=column)), mean=name, n_boot=0).effects()
        assert found["term"].tolist()[1:] == terms
    plain = bi.estimate_irr(read(table), mean="field", n_boot=0).effects()
    assert found["estimate"][1] == pytest.approx(-plain["estimate"][1])
    coded = read(table.assign(effort=table["effort"].mask(table.index == 0, -99)), missing=-99)
    with pytest.raises(bi.RatingsError, match="no value for 1 rating"):
        bi.estimate_irr(coded, mean="effort")
