from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scales import SCALES, as_ratings
from scipy import stats
from support import read, uneven

import bayesirr as bi


def two_groups(seed, noise, n_items=100):
    rng = np.random.default_rng(seed)
    item = np.repeat(np.arange(2 * n_items), 3)
    score = rng.normal(0, 0.7, 2 * n_items)[item] + rng.normal(
        0, np.where(item < n_items, 1, noise)
    )
    return bi.read_ratings(
        pd.DataFrame({"item": item, "score": score, "group": np.where(item < n_items, "a", "b")})
    )


@pytest.mark.stan
def test_a_difference_in_noise_is_found():
    gap = (
        bi.fit_irr(two_groups(1, 1.5, 200), by="group", seed=1)
        .differences()
        .set_index("quantity")
        .loc["sd_residual"]
    )
    assert (gap["group"], gap["reference"]) == ("b", "a")
    assert 0 < gap["lower"] < 0.5 < gap["upper"]


@pytest.mark.slow
def test_no_difference_is_claimed_at_the_nominal_rate():
    fits = (
        bi.fit_irr(two_groups(seed, 1), by="group", engine="exact", n_draws=1000, seed=seed)
        for seed in range(200)
    )
    gaps = pd.concat(fit.differences(level=0.8) for fit in fits)
    rates = ((gaps["lower"] > 0) | (gaps["upper"] < 0)).groupby(gaps["quantity"]).mean()
    np.testing.assert_allclose(rates, 0.2, atol=3 * np.sqrt(0.2 * 0.8 / 200))


def test_a_group_too_small_is_reported_and_the_rest_go_on():
    table = uneven(1, n_items=30)
    table["group"] = table["item"].map({"P0": "tiny", "P1": ""}).fillna("rest")
    fit = bi.fit_irr(read(table), by="group", engine="exact")
    assert list(fit.fits) == ["rest"] and set(fit.skipped) == {"tiny", "(blank)"}
    assert "Not fitted: tiny" in repr(fit)


def test_a_group_column_must_describe_the_item():
    table = uneven(1)
    with pytest.raises(bi.RatingsError, match="varies within"):
        bi.fit_irr(read(table.assign(group=table["rater"])), by="group")


def bounded_groups(scale, seed, n_items=150, **change):
    rng = np.random.default_rng(seed)
    process = SCALES[scale](0.4)
    scores = np.vstack([process.draw(n_items, 3, rng), process.draw(n_items, 3, rng, **change)])
    return as_ratings(scores, group=np.repeat(["a", "b"], n_items))


def gaps_over_rounds(n_rounds, scale, **change):
    fits = (
        bi.fit_irr(
            bounded_groups(scale, seed, **change),
            by="group",
            engine="exact",
            n_draws=600,
            seed=seed,
        )
        for seed in range(n_rounds)
    )
    gaps = pd.concat(fit.differences() for fit in fits)
    return gaps.assign(excludes=(gaps["lower"] > 0) | (gaps["upper"] < 0)).set_index("quantity")


@pytest.mark.parametrize("scale", ["5 skewed", "9 ceiling"])
def test_nearness_to_the_ceiling_is_a_gap_in_scores_and_not_in_noise(scale):
    gaps = gaps_over_rounds(20, scale, shift=0.6)
    assert gaps.loc["mean", "clear"].all() and set(gaps.loc["sd_residual", "scale"]) == {"latent"}
    assert gaps.loc["sd_residual", "excludes"].sum() <= 3


def test_more_noise_is_found_on_a_bounded_scale():
    noise = gaps_over_rounds(10, "5 skewed", times=1.5).loc["sd_residual"]
    assert (noise["lower"] > 0).sum() >= 9
    true = 0.5 * np.sqrt(1 - SCALES["5 skewed"](0.4).rho)
    assert noise["estimate"].mean() == pytest.approx(true, abs=0.06)


@pytest.mark.slow
@pytest.mark.long
def test_heavy_tails_are_not_taken_for_a_difference_in_noise():
    assert gaps_over_rounds(300, "continuous t(5)").loc["sd_residual", "excludes"].mean() <= 0.1


@pytest.mark.stan
def test_binary_groups_compare_reliability_and_the_share_alone(tmp_path):
    fit = bi.fit_irr(bounded_groups("binary 10%", 1, shift=1), by="group", seed=1)
    assert fit.differences()["quantity"].tolist() == ["irr_1", "mean"]
    text = " ".join(repr(fit).split())
    assert "the mean score is higher for b" in text and "cannot be told" in text
    assert fit.idata["posterior"]["latent_irr_1"].dims == ("chain", "draw", "group")
    assert "Rater noise in each" not in bi.write_report(fit, tmp_path / "r.html").read_text("utf-8")


def test_a_gap_in_scores_is_the_finding(public):
    aibs = public("aibs")
    raised = aibs.item_values("PIGender")[aibs.item.text()].to_numpy() == "1"
    moved = replace(aibs, score=aibs.score + raised, scale=None)
    fit = bi.fit_irr(moved, by="PIGender", engine="exact", seed=1)
    gaps = fit.differences(reference="2").set_index("quantity")
    assert gaps["clear"].to_dict() == {"irr_1": False, "sd_residual": False, "mean": True}
    raw = moved.score[raised].mean() - moved.score[~raised].mean()
    assert gaps.loc["mean", "estimate"] == pytest.approx(raw, abs=0.02)


@pytest.mark.stan
def test_raters_shared_by_the_groups_do_not_hide_a_gap_in_scores():
    table = bi.simulate_ratings(n_items=120, pool=3, rater_share=0.7, seed=1).table
    table["group"] = table["item"] > "P060"
    table["score"] += table["group"]
    gap = bi.fit_irr(read(table), model="crossed", by="group", seed=1).differences().iloc[-1]
    means = table.groupby(["group", "item"])["score"].mean()
    expected = stats.ttest_ind(means[True], means[False]).confidence_interval()
    np.testing.assert_allclose(gap[["lower", "upper"]].to_numpy(float), expected, atol=0.03)


def test_a_group_with_no_accepts_still_shows_its_gap(tmp_path):
    scores = np.vstack(
        [SCALES["binary 50%"](0.4).draw(60, 2, np.random.default_rng(1)), np.ones((30, 2))]
    )
    ratings = as_ratings(scores, group=np.repeat(["a", "b"], [60, 30]))
    bi.fit_irr(ratings, by="group", engine="exact", seed=1).save(tmp_path / "fit.nc")
    (gap,) = bi.load(tmp_path / "fit.nc").differences().itertuples()
    assert (gap.quantity, gap.group, gap.clear) == ("mean", "b", True)
    assert gap.estimate == pytest.approx(1 - scores[:60].mean(), abs=0.02)
