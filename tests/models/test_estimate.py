import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import answers, further
from scales import SCALES
from scipy import optimize, stats
from support import dense_deviance, from_rows, irr_of, read, uneven

import bayesirr as bi
from bayesirr.models.crossed import likelihood
from bayesirr.models.crossed import reml as crossed_reml
from bayesirr.models.crossed.likelihood import CrossedData, Sums

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize(
    ("origin", "n_data_sets"), [("simulated", 12), ("public", 3), further("further", 9)]
)
def test_variance_components_match_lme4_on_every_data_set(data_set, origin, n_data_sets):
    table = answers(origin, "variance_components").fillna(0)
    assert table["data"].nunique() == n_data_sets
    for row in table.itertuples():
        found = bi.estimate_irr(data_set(row.data), method=row.method, model=row.model, n_boot=0)
        total = row.var_item + row.var_rater + row.var_residual
        assert irr_of(found)[0] == pytest.approx(row.var_item / total, abs=1e-5), row
        assert found.variances.get("rater", 0) / total == pytest.approx(
            row.var_rater / total, abs=1e-4
        ), row
        assert found.summary().loc["mean", "estimate"] == pytest.approx(row.mean, rel=1e-5), row


def test_reml_is_at_the_boundary_where_lme4_gives_zero(data_set):
    zeros = answers("simulated", "variance_components").query("data == 'zero'")
    assert len(zeros) == 4
    for row in zeros.itertuples():
        found = bi.estimate_irr(data_set("zero"), method=row.method, model=row.model, n_boot=0)
        assert row.var_item < 1e-12
        assert found.variances["item"] == 0 and found.at_boundary


@pytest.mark.parametrize(
    ("name", "single", "three"),
    [
        ("aibs", (0.37, 0.22, 0.52), (0.64, 0.46, 0.76)),
        ("nih", (0.34, 0.31, 0.37), (0.61, 0.58, 0.64)),
    ],
)
def test_the_figures_of_erosheva_et_al(public, name, single, three):
    posterior = bi.fit_irr(public(name), engine="exact").summary(n_raters=3)
    np.testing.assert_allclose(posterior.iloc[:2], [single, three], atol=0.005)
    # The paper's bootstrap limits themselves move by about 0.02 on AIBS with the seed.
    reml = bi.estimate_irr(public(name), n_boot=20_000, seed=1).summary(n_raters=3)
    np.testing.assert_allclose(
        reml.iloc[:2], [single, three], atol=0.02 if name == "aibs" else 0.006
    )


def test_aibs_has_no_rater_variance(public):
    found = bi.estimate_irr(public("aibs"), model="crossed", seed=1)
    assert found.variances["rater"] == 0 and found.at_boundary


@given(
    seeds,
    st.sampled_from(["reml", "ml"]),
    st.sampled_from(["one_way", "crossed"]),
    st.sampled_from([0, 1, 5]),
)
def test_no_search_of_the_dense_likelihood_does_better(seed, method, model, sd_item):
    table = uneven(seed, sd_item=sd_item)
    found = bi.estimate_irr(read(table), method=method, model=model, n_boot=0).variances

    def deviance(sds):
        return dense_deviance(
            table, (sds**2 + [0, 0, 1e-9]) * [1, model == "crossed", 1], method == "reml"
        )

    best = min(
        optimize.minimize(deviance, start).fun for start in ([1, 1, 1], [0.1, 0.1, 2], [4, 1, 0.3])
    )
    ours = deviance(np.sqrt([found["item"], found.get("rater", 0), found["residual"]]))
    assert ours < best + 1e-5


@given(seeds, st.sampled_from([(1, 1e9), (1e-6, 0), (-12.5, 100)]))
def test_order_names_and_units_change_nothing(seed, change):
    table = uneven(seed)
    other = table.sample(frac=1, random_state=seed)
    other = other.assign(item=other["item"].str[::-1], score=other["score"] * change[0] + change[1])
    first, second = (irr_of(bi.estimate_irr(read(x), n_boot=0))[0] for x in (table, other))
    assert first == pytest.approx(second, abs=1e-5)


def test_anova_is_the_textbook_estimate_and_may_be_negative():
    table = uneven(3)
    by_item = table.groupby("item")["score"]
    sizes, n, j = by_item.size(), len(table), by_item.ngroups
    within = (by_item.var(ddof=0) * sizes).sum() / (n - j)
    between = (sizes * (by_item.mean() - table["score"].mean()) ** 2).sum() / (j - 1)
    item = (between - within) * (j - 1) / (n - (sizes**2).sum() / n)
    assert bi.estimate_irr(read(table), method="anova").variances == pytest.approx(
        {"item": item, "residual": within}
    )
    negative = bi.estimate_irr(from_rows([[1, 5], [2, 5], [1, 4]]), method="anova")
    assert irr_of(negative)[0] < 0 and "negative" in repr(negative)


def test_a_zero_is_exact_flagged_and_keeps_every_refit():
    found = bi.estimate_irr(from_rows([[1, 5, 3], [2, 5], [1, 4], [6, 1]]), seed=1)
    estimate, _, upper = irr_of(found)
    assert estimate == 0 < upper and found.at_boundary and "boundary" in repr(found)
    assert found.summary().loc["mean", "estimate"] == pytest.approx(28 / 9)
    assert len(found.replicates) == 1000 and found.replicates["at_boundary"].mean() > 0.4


def test_exact_agreement_is_one_by_reml_and_has_no_posterior():
    ratings = from_rows([[0.1, 0.1, 0.1], [0.7, 0.7], [0.3, 0.3]])
    found = bi.estimate_irr(ratings)
    assert irr_of(found)[0] == 1 and found.at_boundary
    with pytest.raises(bi.RatingsError, match="improper"):
        bi.fit_irr(ratings, family="normal")


def test_the_bootstrap_matches_refits_of_whole_simulated_tables():
    table, rng = uneven(5, n_items=30), np.random.default_rng(1)
    found = bi.estimate_irr(read(table), n_boot=20_000, seed=1)
    sd_item, sd_residual = np.sqrt(list(found.variances.values()))
    item = table["item"].factorize()[0]
    scores = rng.normal(0, sd_item, (500, 30))[:, item] + rng.normal(
        0, sd_residual, (500, len(table))
    )
    slow = [irr_of(bi.estimate_irr(read(table.assign(score=x)), n_boot=0))[0] for x in scores]
    for p in (0.1, 0.5, 0.9):
        assert np.mean(slow < found.replicates["irr_1"].quantile(p)) == pytest.approx(p, abs=0.06)


@pytest.mark.parametrize(("n_items", "pool"), [(15, 6), (60, 90), (500, 400)])
def test_the_shared_crossed_bootstrap_matches_separate_refits(n_items, pool):
    data = CrossedData(read(uneven(2, n_items, pool)))
    best = crossed_reml.maximise(data, "reml")
    sums = data.simulate(np.r_[data.relative(best.step), 1], 20, np.random.default_rng(1))
    for at, step in enumerate(crossed_reml.refit(data, sums, "reml", best)[0]):
        one = Sums(sums.explicit[:, [at]], sums.collapsed[:, [at]], sums.squares[[at]])
        alone = crossed_reml.maximise(data, "reml", one).step
        ratios = [np.r_[data.relative(x), 1] for x in (step, alone)]
        np.testing.assert_allclose(*(x / x.sum() for x in ratios), atol=1e-3)


def test_a_huge_tangled_design_is_refused_before_it_is_factorised():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"item": np.arange(150_000) // 3, "rater": rng.integers(20_000, size=150_000)}
    )
    table = table.drop_duplicates().assign(score=lambda t: rng.standard_normal(len(t)))
    with pytest.raises(bi.RatingsError, match="crossed model's limit"):
        bi.estimate_irr(read(table), model="crossed")


def test_crossed_coefficients_follow_their_definitions():
    ratings = read(uneven(4, n_items=40))
    found = bi.estimate_irr(ratings, model="crossed", n_boot=0)
    (item, rater, noise), k, q = found.variances.values(), ratings.design.k, ratings.design.q
    expected = {
        "irr_k": item / (item + (rater + noise) / k),
        "consistency_1": item / (item + noise),
        "consistency_k": item / (item + noise / k),
        "ranking_k": item / (item + q * rater + noise / k),
    }
    assert found.summary()["estimate"][list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("origin", ["simulated", further("further")])
def test_the_classical_forms_match_psych(data_set, origin):
    for name, expected in answers(origin, "classical_icc").groupby("data"):
        found = bi.classical_icc(data_set(name)).summary().loc[expected["form"]]
        columns = ["f", "df1", "df2", "lower", "upper"]
        np.testing.assert_allclose(
            found[["estimate", *columns]], expected[["icc", *columns]], rtol=1e-6
        )


def test_the_classical_forms_agree_with_reml_on_a_complete_table():
    ratings = bi.simulate_ratings(n_items=40, n_raters=4, pool=4, rater_share=0.4, seed=1)
    classical = bi.classical_icc(ratings).summary()["estimate"]
    crossed = bi.estimate_irr(ratings, model="crossed", n_boot=0).summary()["estimate"]
    names = ["irr_1", "irr_k", "consistency_1", "consistency_k"]
    np.testing.assert_allclose(
        classical[["ICC2", "ICC2k", "ICC3", "ICC3k"]], crossed[names], atol=1e-5
    )
    with pytest.raises(bi.RatingsError, match=r"every rater.*crossed"):
        bi.classical_icc(read(uneven(1)))


def rare_accepts(rng, n_items=60, rho=0.7):
    """Simulated binary scores by 4 raters, with 10% accepts."""
    latent = np.sqrt(rho) * rng.standard_normal((n_items, 1))
    latent = latent + np.sqrt(1 - rho) * rng.standard_normal((n_items, 4))
    return (latent > stats.norm.isf(0.1)).astype(float)


def test_the_default_covers_on_rare_binary_scores_where_the_parametric_one_fails():
    both = stats.multivariate_normal(cov=[[1, 0.7], [0.7, 1]]).cdf([stats.norm.ppf(0.1)] * 2)
    truth = (both - 0.01) / 0.09
    rng = np.random.default_rng(1)
    rounds = [from_rows(rare_accepts(rng)) for _ in range(200)]

    def coverage(**options):
        limits = [bi.estimate_irr(x, seed=1, **options).limits("irr_1", 0.95) for x in rounds]
        return np.mean([lower <= truth <= upper for _, lower, upper in limits])

    assert coverage() >= 0.91
    assert coverage(bootstrap="parametric") < 0.8


def test_the_item_bootstrap_matches_resampled_tables():
    rng = np.random.default_rng(2)
    scores = rare_accepts(rng, 1500)
    rounds = scores[rng.integers(1500, size=(1000, 1500))]
    within = rounds.var(axis=2, ddof=1).mean(axis=1)
    item = rounds.mean(axis=2).var(axis=1, ddof=1) - within / 4
    expected = np.quantile(item / (item + within), [0.025, 0.975])
    found = bi.estimate_irr(from_rows(scores), n_boot=5000, seed=1)
    np.testing.assert_allclose(irr_of(found)[1:], expected, atol=0.008)


@pytest.mark.parametrize(
    "options", [{}, {"method": "ml"}, {"method": "anova"}, {"model": "crossed"}]
)
def test_the_item_bootstrap_keeps_the_estimate_and_ignores_order_and_unit(options):
    table = uneven(3, n_items=40)
    table["score"] = table["score"].round().clip(4, 7)
    found = bi.estimate_irr(read(table), seed=1, **options)
    assert "item bootstrap" in repr(found)
    assert len(found.replicates) == 1000 and found.replicates["irr_1"].notna().all()
    plain = bi.estimate_irr(read(table), bootstrap="parametric", **options)
    assert "parametric bootstrap" in repr(plain)
    assert irr_of(found)[0] == pytest.approx(irr_of(plain)[0], abs=1e-5)
    other = table.sample(frac=1, random_state=1).assign(score=lambda t: 0.01 * t["score"] + 1000)
    again = bi.estimate_irr(read(other), seed=1, **options)
    np.testing.assert_allclose(irr_of(again), irr_of(found), atol=1e-4)


@pytest.mark.parametrize("rows", [[[0, 0], [1, 1]] * 5, [[0, 1], [1, 0], [0, 0]] * 20])
def test_coarse_scores_at_a_boundary_keep_an_interval(rows):
    estimate, lower, upper = irr_of(bi.estimate_irr(from_rows(rows), seed=1))
    assert estimate in (0, 1) and lower <= estimate <= upper and upper - lower > 0.1


def test_a_sweep_uses_the_bootstrap_of_the_whole_round():
    scores = np.round(
        np.random.default_rng(1).normal(0, 1, (200, 3)) + np.arange(200)[:, None] / 20
    )
    ratings = from_rows(scores, best="high")
    top = bi.restrict(ratings, share=0.05)
    assert bi.estimate_irr(top).bootstrap == "items"
    found = bi.range_restriction(ratings, shares=0.05, keep="top", engine="exact", n_boot=20_000)
    assert "parametric bootstrap" in " ".join(repr(found).split())
    plain = irr_of(bi.estimate_irr(top, bootstrap="parametric", n_boot=20_000))
    assert found.table["upper"].iloc[0] == pytest.approx(plain[2], abs=0.02)


def test_the_zero_of_a_slice_is_called_local():
    top = bi.restrict(bi.simulate_ratings(n_items=200, seed=1), share=0.1)
    text = " ".join(repr(bi.estimate_irr(top, seed=1)).split())
    assert "is local" in text and "selected=" in text and "go by the upper limit" not in text


@pytest.mark.parametrize("n_raters", [2, 3, 5])
def test_the_raters_interval_is_the_chi_square_one_when_noise_is_small(n_raters):
    rng = np.random.default_rng(n_raters)
    scores = rng.normal(0, 1, (100, 1)) + np.arange(n_raters) + rng.normal(0, 0.3, (100, n_raters))
    df = n_raters - 1
    expected = scores.mean(axis=0).std(ddof=1) * np.sqrt(df / stats.chi2.ppf([0.975, 0.025], df))
    found = bi.estimate_irr(from_rows(scores), model="crossed", seed=1).summary()
    np.testing.assert_allclose(found.loc["sd_rater", ["lower", "upper"]], expected, rtol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("cuts", [None, [-1, 0, 1]])
@pytest.mark.long
def test_the_crossed_default_covers_with_two_raters(cuts):
    def scores(item, rater, noise):
        latent = item + 0.7 * rater + noise
        return latent if cuts is None else np.searchsorted(cuts, latent)

    rng = np.random.default_rng(3)
    merit = rng.standard_normal(500_000)
    pairs = [scores(merit, *rng.standard_normal((2, len(merit)))) for _ in range(2)]
    truth = np.corrcoef(pairs)[0, 1]
    covered = []
    for seed in range(150):
        rows = scores(*(rng.standard_normal(shape) for shape in ((100, 1), 2, (100, 2))))
        found = bi.estimate_irr(from_rows(rows), model="crossed", n_boot=400, seed=seed)
        _, lower, upper = found.limits("irr_1", 0.95)
        covered.append(lower <= truth <= upper)
    assert np.mean(covered) >= 0.91


def test_an_additive_table_gives_the_variances_of_its_effects():
    ratings = from_rows(np.arange(1, 6)[:, None] + [0, 2, 4])
    found = bi.estimate_irr(ratings, model="crossed", seed=1)
    assert found.variances == pytest.approx({"item": 2.5, "rater": 4, "residual": 0})
    assert irr_of(found)[1] < 0.3 < 0.6 < irr_of(found)[2]


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("n_parts", [1, 3])
def test_an_incomplete_table_without_noise_is_the_limit_of_the_dense_likelihood(method, n_parts):
    rng = np.random.default_rng(n_parts)
    table = pd.concat(
        uneven(part, n_items=8, pool=4).assign(part=str(part)) for part in range(n_parts)
    )
    table["score"] = 0.0
    for role in ("item", "rater"):
        table[role] = table[role] + "/" + table["part"]
        table["score"] += rng.standard_normal(len(table))[table[role].factorize()[0]]
    best = optimize.minimize(
        lambda logs: dense_deviance(table, [*np.exp(logs), 1e-6], method == "reml"),
        [0.1, 0.1],
        method="Nelder-Mead",
    )
    found = bi.estimate_irr(read(table), model="crossed", method=method)
    np.testing.assert_allclose(list(found.variances.values()), [*np.exp(best.x), 0], rtol=2e-3)


def test_a_far_negative_anova_estimate_has_the_f_interval():
    ratings = from_rows([[1, 5], [5, 1], [2, 4], [4, 3], [3, 3]])
    f = 0.1 / 3.7 / np.array([1, stats.f.isf(0.025, 4, 5), stats.f.ppf(0.025, 4, 5)])
    found = bi.estimate_irr(ratings, method="anova")
    np.testing.assert_allclose(irr_of(found), (f - 1) / (f + 1), atol=5e-4)
    assert "Undefined" in repr(bi.classical_icc(ratings))
    assert bi.classical_icc(ratings).summary().loc["ICC2k", "estimate":"upper"].isna().all()
    text = found.printout(n_raters=3)
    assert "irr_k" in text.notes[-1] and "mean of" not in text.reading


def test_no_small_table_gives_an_infinite_form_or_an_interval_without_its_estimate():
    for cells in itertools.islice(itertools.product([0.1, 0.2, 0.7], repeat=6), 1, 364, 7):
        ratings = from_rows(np.reshape(cells, (3, 2)))
        for found in (bi.classical_icc(ratings), bi.estimate_irr(ratings, method="anova", seed=1)):
            table = found.summary().loc[:, "estimate":"upper"]
            assert not (table.abs() > 1e9).any(axis=None), cells
            assert not (table["lower"] > table["estimate"]).any(), cells
            assert not (table["upper"] < table["estimate"]).any(), cells


def test_one_heavily_rated_item_does_not_shrink_the_interval():
    rng = np.random.default_rng(1)
    process = SCALES["binary 10%"](0.3)
    item = np.repeat(np.arange(101), [400] + [2] * 100)
    covered = []
    for seed in range(100):
        score = np.r_[process.draw(1, 400, rng).ravel(), process.draw(100, 2, rng).ravel()]
        ratings = bi.read_ratings(pd.DataFrame({"item": item, "score": score}))
        _, lower, upper = irr_of(bi.estimate_irr(ratings, n_boot=400, seed=seed))
        covered.append(lower <= 0.3 <= upper)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(("reach", "dense"), [(2100, True), (30, False)])
def test_a_large_design_gives_one_likelihood_by_dense_and_sparse_algebra(reach, dense, monkeypatch):
    """Each item's raters come from among `reach` neighbours, out of 2,100."""
    rng = np.random.default_rng(3)
    seats = np.sort(rng.integers(reach - 2, size=(7000, 3))) + np.arange(3)
    rater = (seats + rng.integers(2100, size=(7000, 1))).ravel() % 2100
    table = {"item": np.repeat(np.arange(7000), 3), "rater": rater, "score": rng.normal(size=21000)}
    ratings = bi.read_ratings(pd.DataFrame(table))
    ratios = np.array([0.3, 0.5])
    data = CrossedData(ratings)
    chosen = data.solve(ratios).deviance(21000, 1)
    assert (data._overlap[2] is None) == dense

    monkeypatch.setattr(likelihood, "_dense_is_quicker", lambda *_: not dense)
    other = CrossedData(ratings).solve(ratios).deviance(21000, 1)
    assert chosen == pytest.approx(other, rel=1e-10)
