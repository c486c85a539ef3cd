import numpy as np
import pandas as pd
import pytest
from references import answers
from scipy import integrate, stats
from support import covariance, irr_of
from workbench import criteria_round

import bayesirr as bi

NAMES = ["c0", "c1", "c2"]


def read(table, **options):
    return bi.read_ratings(table, **{"score": NAMES, "best": "high"} | options)


@pytest.fixture
def table():
    found = criteria_round(1, n_items=30, n_criteria=3)
    found[NAMES] = (3 + found[NAMES]).round().clip(1, 5)
    return found


def test_the_score_is_the_weighted_mean_however_the_file_is_written(table, tmp_path):
    expected = table[NAMES] @ [0.5, 0.25, 0.25]
    np.testing.assert_allclose(read(table, weights=[50, 25, 25]).score, expected)
    footer = pd.DataFrame([{"item": "Mean", **table[NAMES].mean()}])
    pd.concat([table, footer]).to_csv(path := tmp_path / "a.csv", sep=";", decimal=",", index=False)
    found = read(path, weights={"c2": 1, "c1": 1, "c0": 2}, scale=range(1, 6))
    np.testing.assert_allclose(found.score, expected)
    assert "weighted mean of c0 (50%), c1 (25%) and c2 (25%)" in found.headline()
    grades = table.assign(**{x: table[x].map(dict(enumerate(" EDCBA"))) for x in NAMES})
    np.testing.assert_allclose(read(grades, weights=[2, 1, 1], scale=list("EDCBA")).score, expected)
    np.testing.assert_array_equal(read(table, score=["c0"]).score, table["c0"])


def test_blanks_repeats_and_faults_in_criteria(table):
    gappy = table.assign(c1=table["c1"].mask(table.index == 0))
    with pytest.raises(bi.RatingsError, match="criteria are blank in row"):
        read(gappy)
    assert len(read(gappy, incomplete="skip")) == len(table) - 1
    assert read(gappy, incomplete="average").score[0] == table.loc[0, ["c0", "c2"]].mean()
    twice = pd.concat([table, table.iloc[[0]].assign(c0=table["c0"][0] + 1)])
    assert read(twice, repeats="mean").criteria.values[0, 0] == table["c0"][0] + 0.5
    with pytest.raises(bi.RatingsError, match="Column 'c2' has 1 value off the scale"):
        read(table.assign(c2=table["c2"].mask(table.index == 3, 7)), scale=range(1, 6))
    for weights in ([1, 2], [0, 0, 0], [1, -1, 1], {"c0": 1}):
        with pytest.raises(bi.RatingsError, match="`weights`"):
            read(table, weights=weights)
    with pytest.raises(bi.RatingsError, match="'c0' and 'c1' can be worked out from one another"):
        bi.fit_criteria(read(table.assign(c1=2 * table["c0"])))
    with pytest.raises(bi.RatingsError, match="needs several criteria"):
        bi.fit_criteria(read(table, score="c0"))


@pytest.mark.stan
def test_the_stan_densities_are_the_dense_ones(tmp_path):
    table = criteria_round(2, n_items=25, n_criteria=3).drop([0, 1, 3])
    prior = {
        "sd_item": bi.HalfNormal(1),
        "sd_residual": bi.HalfNormal(2),
        "mean": bi.StudentT(0, 2),
    }
    fit = bi.fit_criteria(read(table, weights=[2, 1, 1]), prior=prior, seed=1)
    assert fit.diagnostics.converged
    draws = fit.total.run.spaced(6)
    dense, priors = [], []
    for at in range(6):
        draw = {name: x[at] for name, x in draws.items()}
        sds = draw["criterion_sd_item"], draw["criterion_sd_residual"]
        both = draw["merit_correlation"], draw["noise_correlation"]
        merit, noise = (np.outer(sd, sd) * x for sd, x in zip(sds, both, strict=True))
        matrix = np.kron(covariance(table, 1, 0, 0), merit) + np.kron(np.eye(len(table)), noise)
        gaps = (table[NAMES] - draw["criterion_mean"]).to_numpy().ravel()
        dense.append(stats.multivariate_normal.logpdf(gaps, cov=matrix))
        assert draw["sd_item"] ** 2 == pytest.approx(merit @ [2, 1, 1] @ [2, 1, 1] / 16)
        total = stats.norm.logpdf(sds, 0, [[1], [2]]).sum()
        total += stats.t.logpdf(draw["criterion_mean"], 3, 0, 2).sum()
        for x in both:
            share = np.linspace(0, 0.999, 20_000)
            valid = np.linalg.eigvalsh(x - share[:, None, None])[:, 0] > 0
            total += np.log1p(integrate.trapezoid(valid / (1 - share) ** 3, share))
        priors.append(total)
    assert np.ptp(dense - draws["log_likelihood"]) < 1e-3
    assert np.ptp(priors - draws["log_prior"]) < 5e-3
    by_item = fit.total.model.item_log_likelihood(draws, None)
    np.testing.assert_allclose(by_item.sum(axis=1), dense)
    fit.save(tmp_path / "fit.nc")
    assert str(bi.load(tmp_path / "fit.nc")) == str(fit)


@pytest.mark.stan
def test_nih_matches_lme4_for_each_criterion(public):
    public("nih")
    ratings = bi.datasets.load("nih", criteria=True)
    fit = bi.fit_criteria(ratings, seed=1)
    expected = answers("public", "criteria").query("data == 'nih'").set_index("criterion")["irr_1"]
    expected["total"] = irr_of(bi.estimate_irr(ratings, n_boot=0))[0]
    assert fit.diagnostics.converged and "halo" in fit.reading()
    np.testing.assert_allclose(fit.summary()["estimate"][expected.index], expected, atol=0.01)


@pytest.mark.stan
def test_a_small_rounds_total_agrees_with_a_fit_of_the_total_alone(public):
    public("aibs")
    ratings = bi.datasets.load("aibs", criteria=True)
    joint = bi.fit_criteria(ratings, seed=1).summary().loc["total", "estimate"]
    # Uniform priors on the correlations would put it 0.07 lower.
    assert joint == pytest.approx(irr_of(bi.fit_irr(ratings, engine="exact"))[0], abs=0.03)


@pytest.mark.stan
def test_correlations_of_merit_and_of_noise_are_told_apart():
    table = criteria_round(3, n_items=1500, n_criteria=3, merit=0.7, halo=-0.2)
    found = bi.fit_criteria(read(table), seed=1).correlations().groupby("part")["estimate"].mean()
    np.testing.assert_allclose(found[["merit", "noise"]], [0.7, -0.2], atol=0.04)


@pytest.mark.stan
def test_the_panel_model_takes_a_weighted_mean(table, tmp_path):
    ratings = read(table, weights=[0.37, 0.33, 0.3], scale=range(1, 6))
    fit = bi.fit_panel(ratings, seed=1)
    merits = fit.merits()
    assert fit.diagnostics.converged and merits["estimate"].corr(merits["raw_mean"]) > 0.9
    means = ratings.table.groupby("item")["score"].mean()
    np.testing.assert_allclose(merits["raw_mean"], means[merits.index])
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bi.load(tmp_path / "fit.nc").merits(), merits)


def test_awards_that_depend_on_the_weights_are_named():
    profiles = {"sure": [9, 9], "bold": [8, 3], "safe": [3, 8.5]} | {
        f"x{n}": [2, 2] for n in range(9)
    }
    rows = [(name, a + d, b - d / 5) for name, (a, b) in profiles.items() for d in (-0.1, 0.1)]
    ratings = read(pd.DataFrame(rows, columns=["item", "c0", "c1"]), score=NAMES[:2], summaries=[])
    found = bi.weight_sensitivity(ratings, n_awards=2, lottery=True, seed=1)
    assert found.depends_on_weights.tolist() == ["safe", "bold"]
    assert found.table["c0 doubled"].tolist() == [True, False, True]
    assert "1 of 2 awards stand" in found.reading
    own = bi.weight_sensitivity(ratings, alternatives={"mild": [1, 1.1]}, n_awards=2, seed=1)
    assert own.depends_on_weights.empty
