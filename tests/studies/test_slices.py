import pickle
from dataclasses import replace

import numpy as np
import pytest
from support import from_rows

import bayesirr as bi

CALL = 'fit_irr(ratings, selected=Selected("top", share=0.2))'


def words(result):
    return " ".join(repr(result).split())


def on_points(ratings, cuts):
    return replace(ratings, score=1.0 * np.searchsorted(cuts, (ratings.score - 5) / 1.5))


@pytest.fixture(scope="module")
def whole():
    return bi.simulate_ratings(n_items=300, irr=0.35, seed=1)


@pytest.fixture(scope="module")
def top(whole):
    return bi.restrict(whole, share=0.2)


def test_a_slice_survives_pickling_and_saving(whole, tmp_path):
    nested = bi.restrict(
        bi.restrict(on_points(whole, [-1, 0, 1]), share=0.8), keep="bottom", share=0.5
    )
    bi.fit_irr(nested, engine="exact").save(tmp_path / "fit.nc")
    assert bi.load(tmp_path / "fit.nc").ratings.slice == nested.slice
    assert pickle.loads(pickle.dumps(nested)).slice == nested.in_order().slice == nested.slice
    assert str(nested.slice) == "the bottom 50% by mean score of the top 80% by mean score"
    assert "Selected(" not in words(nested)


def test_only_one_whole_cut_by_mean_score_is_pointed_to_selected(whole, top):
    twice = bi.restrict(bi.restrict(whole, share=0.5), share=0.4)
    assert set(twice.item.names) == set(top.item.names)
    assert CALL in words(twice)
    assert bi.restrict(whole, share=1).slice is None
    part = top.subset(top.item.codes < 30)
    table = whole.table.assign(order=whole.item.codes)
    ranked = bi.restrict(bi.read_ratings(table, best="high"), share=0.2, rank="order")
    assert "part of the top 20%" in words(part)
    assert "top 20% by 'order'" in words(ranked)
    for ratings in (part, ranked):
        assert "Selected(" not in words(ratings)
        assert "no allowance" in words(bi.zero_by_chance(ratings, irr=0.3))


def test_a_slice_is_called_local_and_is_not_graded(top, tmp_path):
    fit = bi.fit_irr(top, engine="exact")
    for result in (top, fit, bi.estimate_irr(top), bi.compare_irr(fit), bi.prior_sensitivity(top)):
        assert "local" in words(result)
        assert CALL in words(result)
        assert "poor" not in words(result)
    page = bi.write_report(top, tmp_path / "page.html", engine="exact").read_text(encoding="utf-8")
    assert "local reliability" in page
    assert "poor" not in page
    assert "each item needs" not in page
    with pytest.raises(bi.RatingsError, match="needs Stan"):
        bi.plan_review(fit)


@pytest.mark.stan
def test_a_plan_from_a_slice_is_for_the_full_range(top):
    full = bi.fit_irr(top, selected=bi.Selected("top", share=0.2), seed=1)
    plan = bi.plan_review(bi.fit_irr(top, seed=1))
    assert "local" not in words(full)
    assert top.selection_note not in bi.compare_irr(full).printout().notes
    assert plan.table.equals(bi.plan_review(full).table)
    assert plan.table["lower"][0] < 0.35 < plan.table["upper"][0]


def test_a_zero_in_the_top_fifth_of_aibs_is_to_be_expected(public):
    chance = bi.zero_by_chance(bi.restrict(public("aibs"), share=0.2), irr=0.37, seed=1)
    assert chance.probability == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("cuts", "share"), [(None, 0.6), ([-1.5, -0.8, 0.0, 0.6], 0.7), ([1.28], 1)]
)
def test_the_chance_of_a_zero_matches_cutting_and_fitting_many_rounds(cuts, share):
    def drawn(seed, n_items=40):
        ratings = bi.simulate_ratings(n_items=n_items, irr=0.3, seed=seed)
        return on_points(ratings, cuts) if cuts else ratings

    irr = bi.estimate_irr(drawn(0, 100_000), n_boot=0).summary().loc["irr_1", "estimate"]
    rounds = [drawn(seed) for seed in range(600)]
    kept = [bi.restrict(ratings, share=share) for ratings in rounds]
    seen = np.mean([bi.estimate_irr(x, n_boot=0).variances["item"] < 1e-12 for x in kept])
    # Each round has its own shares of the points, so several are averaged.
    chances = [bi.zero_by_chance(x, irr=irr, n_boot=500, seed=1).probability for x in kept[:40]]
    assert np.mean(chances) == pytest.approx(seen, abs=3 * np.sqrt(seen * (1 - seen) / 600))


@pytest.mark.parametrize(("keep", "share"), [("top", 0.2), ("top", 0.5), ("bottom", 0.5)])
def test_ratings_that_look_selected_are_pointed_to_selected(public, keep, share):
    bare = replace(bi.restrict(public("nih"), keep=keep, share=share), slice=None)
    assert f'selected=Selected("{keep}", share=...)' in words(bi.estimate_irr(bare, n_boot=0))
    assert "selected" not in words(public("nih"))


@pytest.mark.parametrize("cuts", [None, [1.28], [-1.8, -1.2, -0.6, 0.0]])
def test_pure_noise_seldom_looks_selected_even_with_the_same_harsh_raters(cuts):
    rounds = [
        bi.simulate_ratings(n_items=40, irr=0, pool=3 + seed % 2 * 20, rater_share=0.5, seed=seed)
        for seed in range(100)
    ]
    alarms = [bool((on_points(x, cuts) if cuts else x).selection_note) for x in rounds]
    assert sum(alarms) <= 3


@pytest.mark.parametrize(
    ("rows", "options", "remark"),
    [
        ([[4, 4, 4]] * 18 + [[4, 4, 3], [4, 5, 4]], {}, "agree exactly on 18 of 20 items"),
        ([[4, 4, 2], [2, 1, 4], [5, 5, 4]], {"scale": range(1, 7)}, "Nobody gave 3 or 6"),
        ([["A", "A"], ["A", "C"], ["C", "C"]], {"scale": ["C", "B", "A"]}, "Nobody gave B"),
    ],
)
def test_remarks_on_the_scores_reach_every_printout(rows, options, remark, tmp_path):
    ratings = from_rows(rows, **options)
    fit = bi.fit_irr(ratings, engine="exact")
    for result in (ratings, fit, bi.estimate_irr(ratings)):
        assert remark in words(result)
    assert remark in bi.write_report(fit, tmp_path / "page.html").read_text(encoding="utf-8")


def test_agreement_needs_no_remark_when_reliability_is_high():
    assert from_rows([[1, 1], [2, 2], [3, 3], [4, 4], [5, 4]]).remarks() == []
