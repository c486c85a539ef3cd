"""Parts that share few raters or none."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rounds
from scipy import linalg, special, stats
from support import assert_quantiles, covariance, read, with_stan

import bayesirr as bi
from bayesirr.data.parts import Parts

CROSSED = {"model": "crossed", "family": "normal"}
FITS = {
    "crossed": lambda r: bi.fit_irr(r, **CROSSED, seed=1),
    "ordinal": lambda r: bi.fit_irr(r, model="crossed", family="ordinal", seed=1),
    "panel": lambda r: bi.fit_panel(r, progress=False, seed=1),
}


def parts_of(ratings):
    panel = ratings.panels().per(ratings.item)[0].codes
    found = Parts.of(ratings.item.codes, ratings.rater.codes, panel)
    return pd.Series(found.of_item, ratings.item.names)


@pytest.mark.parametrize("crossing", [0, 0.02, 0.05])
def test_sites_are_found_from_who_read_what(crossing):
    table, _ = rounds.sites(1, crossing)
    site = table.groupby("item")["site"].first()
    for rows in (table, table.sample(frac=1, random_state=1)):
        counts = pd.crosstab(site, parts_of(rounds.read(rows)))
        assert counts.shape == (4, 4) and counts.max(axis=1).min() >= 29
    assert set(parts_of(rounds.read(table, panel="site"))) == {-1} or crossing


@pytest.mark.parametrize(("n_raters", "pool"), [(2, 2), (2, 12), (3, 12), (2, 40), (3, 300)])
def test_random_assignment_has_no_parts(n_raters, pool):
    ratings = bi.simulate_ratings(n_items=120, n_raters=n_raters, pool=pool, seed=1)
    assert set(parts_of(ratings)) == {-1}


def two_teams(n_each, n_raters, seed):
    """Teams A and B, in which every rater reads every item. A's items are better."""
    rng = np.random.default_rng(seed)
    rows = []
    for team, n_items, mean in zip("AB", n_each, (1.0, -1.0), strict=True):
        bias = rng.normal(0, 0.5, n_raters)
        for item in range(n_items):
            scores = rng.normal(rng.normal(mean) + bias)
            rows += [(f"{team}{item}", f"{team}R{j}", x) for j, x in enumerate(scores)]
    return pd.DataFrame(rows, columns=["item", "rater", "score"])


@pytest.mark.parametrize("engine", [with_stan("stan"), "exact"])
@pytest.mark.parametrize("n_raters", [2, 6])
def test_the_crossed_posterior_matches_a_dense_calculation(n_raters, engine):
    """With two raters a team the items are integrated out, and with six the raters are."""
    table = two_teams((4, 5), n_raters, 1)
    medians = {"sd_item": 1.0, "sd_rater": 0.5, "sd_residual": 1.0, "sd_part": 0.8}
    prior = {name: bi.LogNormal(x, 0.5) for name, x in medians.items()}
    prior["mean"] = bi.StudentT(0, 0.5)
    ratings = read(table, best="high")
    fit = bi.fit_irr(ratings, **CROSSED, engine=engine, prior=prior, n_draws=8000, seed=1)

    rng = np.random.default_rng(1)
    n = 30_000
    sds = rng.lognormal(np.log(list(medians.values())), 0.5, (n, 4)).T
    means = (sds[3] * rng.standard_normal(n))[:, None] * linalg.null_space([[4, 5]]).T
    mean = 0.5 * rng.standard_t(3, n)
    gaps = table["score"].to_numpy() - mean[:, None] - means[:, table["item"].str[0].eq("B") * 1]
    matrix = covariance(table, *sds[:3] ** 2)
    solved = np.linalg.solve(matrix, gaps[..., None])[..., 0]
    weight = special.softmax(-0.5 * (np.linalg.slogdet(matrix)[1] + np.sum(gaps * solved, axis=1)))
    size = 1 / (1 / (fit.diagnostics.ess_bulk or 8000) + weight @ weight)
    whole = sds[0] ** 2 + means**2 @ [4 / 9, 5 / 9]
    expected = {
        "irr_1": whole / (whole + sds[1] ** 2 + sds[2] ** 2),
        "sd_rater": sds[1],
        "mean": mean,
    }
    for name, theirs in expected.items():
        limits = np.quantile(theirs, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(fit.draws()[name], limits, size, (0.5, 0.1, 0.9))
    true = mean + means[:, 0] + sds[0] ** 2 * solved[:, table["item"] == "A0"].sum(axis=1)
    assert fit.merits().loc["A0", "adjusted_score"] == pytest.approx(weight @ true, abs=0.04)


@pytest.mark.stan
def test_the_panel_posterior_matches_importance_sampling():
    table = two_teams((4, 5), 2, 1)
    table["score"] = (table["score"] > 0) * 1
    prior = {"sd_rater": bi.LogNormal(0.5, 0.4), "sd_residual": bi.LogNormal(1, 0.4)}
    ratings = read(table, best="high", scale=[0, 1])
    fit = bi.fit_panel(ratings, prior=prior, n_draws=8000, progress=False, seed=1)

    rng = np.random.default_rng(1)
    n = 200_000
    sd_rater, sd_residual = rng.lognormal(np.log([[0.5], [1]]), 0.4, (2, n))
    gap = rng.normal(0, np.abs(rng.standard_t(3, n)))
    means = dict(zip("AB", linalg.null_space([[4, 5]]) * gap, strict=True))
    bias = {rater: rng.normal(0, sd_rater) for rater in table["rater"].unique()}
    cut = np.sqrt(1 + sd_rater**2 + sd_residual**2) * special.ndtri(rng.beta(0.5, 0.5, n))
    nodes, masses = special.roots_hermitenorm(15)
    weight = np.ones(n)
    for item, rows in table.groupby("item"):
        merit = means[item[0]] + nodes[:, None]
        chances = [
            stats.norm.cdf((2 * score - 1) * (merit + bias[rater] - cut) / sd_residual)
            for rater, score in zip(rows["rater"], rows["score"], strict=True)
        ]
        weight *= masses @ np.prod(chances, axis=0)
    size = 1 / (1 / fit.diagnostics.ess_bulk + weight @ weight / weight.sum() ** 2)
    whole = 1 + (4 * means["A"] ** 2 + 5 * means["B"] ** 2) / 9
    posterior = fit.idata["posterior"]
    pairs = [
        (posterior["irr_1"], whole / (whole + sd_rater**2 + sd_residual**2)),
        (posterior["severity"].sel(rater="AR0"), -bias["AR0"]),
        (np.abs(posterior["part_mean"]).max("part"), np.abs(means["A"])),
    ]
    for ours, theirs in pairs:
        limits = np.quantile(theirs, [0.5, 0.1, 0.9], weights=weight, method="inverted_cdf")
        assert_quantiles(ours, limits, size, (0.5, 0.1, 0.9))


@pytest.mark.stan
@pytest.mark.parametrize("model", FITS)
def test_unbiased_raters_are_not_blamed_for_real_gaps_between_sites(model, tmp_path):
    named = top = top_by_raw_mean = 0
    for seed, crossing in enumerate([0, 0.05], 100):
        table, merit = rounds.sites(seed, crossing)
        fit = FITS[model](rounds.read(table))
        decision = fit.decide(n_awards=24)
        raters = fit.raters()
        named += ((raters["lower"] > 0) | (raters["upper"] < 0)).sum()
        top += rounds.truly_top(decision.table, merit)
        top_by_raw_mean += rounds.truly_top(decision.table, merit, "funded_by_raw_mean")
        assert fit.diagnostics.converged and "4 parts" in str(fit) and "4 parts" in str(decision)
    assert named <= 1 and top >= top_by_raw_mean - 2
    fit.save(tmp_path / "fit.nc")
    assert str(bi.load(tmp_path / "fit.nc").decide(n_awards=24)) == str(decision)


@pytest.mark.stan
def test_a_fit_of_format_1_says_that_its_parts_had_no_means(panel_fit):
    old = replace(panel_fit.model.on(rounds.read(rounds.sites(1)[0])), format_1=True)
    assert len(old.layout.parts) == 0 and "Refit it" in old.ranking_notes()[0]
