import numpy as np
import pandas as pd
import pytest
from support import irr_of, read, uneven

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


@pytest.mark.stan
@pytest.mark.parametrize("share", [0.18, 0.3, 0.5])
def test_the_full_range_is_recovered_from_the_top_of_nih(public, share):
    kept = bi.restrict(public("nih"), share=share)
    assert irr_of(bi.estimate_irr(kept, n_boot=0))[0] == 0
    fit = bi.fit_irr(kept, selected=bi.Selected("top", share=share), seed=1)
    assert fit.diagnostics.converged and irr_of(fit)[0] == pytest.approx(0.34, abs=0.08)


@pytest.mark.stan
def test_selected_intervals_cover_a_simulated_truth():
    found = []
    for seed in range(12):
        keep = ("top", "bottom")[seed % 2]
        kept = bi.restrict(
            bi.simulate_ratings(n_items=600, irr=0.34, seed=seed), keep=keep, share=0.18
        )
        found.append(
            irr_of(
                bi.fit_irr(kept, selected=bi.Selected(keep, share=0.18), n_draws=1600, seed=seed)
            )
        )
    estimate, lower, upper = np.transpose(found)
    assert np.sum((lower < 0.34) & (upper > 0.34)) >= 10
    assert estimate.mean() == pytest.approx(0.34, abs=0.06)
