import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import answers, further
from scipy import optimize
from support import dense_deviance, from_rows, irr_of, read, uneven

import bayesirr as bi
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
        bi.fit_irr(ratings)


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
