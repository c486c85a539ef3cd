from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from references import answers
from rounds import journal
from scipy import stats

import bayesirr as bi
from bayesirr import referees

PAPER = {"selfish_share": 0.1, "standard": 114}


def test_the_check_values():
    assert referees.disagreement_rates(standard=114) == pytest.approx((0.288, 0.425), abs=5e-4)
    assert referees.printed_rates(standard=114) == pytest.approx((0.092, 0.811), abs=5e-4)
    assert referees.probability_selfish(3, n_reviews=10, **PAPER) == pytest.approx(
        0.76904, abs=5e-6
    )
    assert referees.disagreements_needed([5, 10, 20, 50], **PAPER).tolist() == [3, 4, 6, 11]


@pytest.mark.parametrize(("standard", "floor", "paper_sd"), [(114, 90, 5), (85, 95, 12)])
def test_the_rates_follow_from_the_referees_rules(standard, floor, paper_sd):
    rng = np.random.default_rng(1)
    author, first, second = rng.normal(100, 10, (3, 1_000_000))
    quality = rng.normal(author, paper_sd)
    one, other = ((floor <= quality) & (quality <= skill) for skill in (first, second))
    rates = referees.disagreement_rates(
        standard=standard, population=referees.Population(selfish_floor=floor, paper_sd=paper_sd)
    )
    assert rates == pytest.approx(
        (np.mean(one != other), np.mean(one != (quality >= standard))), abs=0.002
    )


def test_the_probability_is_bayes_rule_and_is_stable():
    k = np.arange(21)
    selfish, impartial = (
        0.3 * stats.binom.pmf(k, 20, 0.3 * 0.2 + 0.7 * 0.6),
        0.7 * stats.binom.pmf(k, 20, 0.3 * 0.6),
    )
    found = referees.probability_selfish(k, n_reviews=20, selfish_share=0.3, rates=(0.2, 0.6))
    np.testing.assert_allclose(found, selfish / (selfish + impartial))
    assert referees.probability_selfish([0, 10**9], n_reviews=10**9, **PAPER).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("k", "n", "share"), [(11, 10, 0.1), (-1, 10, 0.1), (1.5, 10, 0.1), (1, 10, 1.2)]
)
def test_impossible_input_is_refused(k, n, share):
    with pytest.raises(bi.RatingsError):
        referees.probability_selfish(k, n_reviews=n, selfish_share=share, standard=114)


@pytest.mark.slow
@pytest.mark.long
def test_the_simulation_matches_the_published_runs():
    for row in answers("public", "editor_strategies").itertuples():
        options = {
            "selfish_share": row.selfish_share,
            "strategy": row.strategy,
            "impartial": row.impartial,
        }
        if row.strategy == "blacklist":
            standard = referees.stationary_standard(selfish_share=row.selfish_share)
            options["rates"] = referees.printed_rates(standard=standard)
        quality = (
            referees.compare_strategies(n_runs=5, seed=1, **options)
            .table["accepted_quality"]
            .item()
        )
        assert quality == pytest.approx(
            row.accepted_quality, abs=max(0.6, 2 * row.sd_between_runs)
        ), row


def test_impartial_referees_alone_accept_what_clears_the_standard():
    run = referees.simulate_editor(
        selfish_share=0, impartial="fixed", standard=110, n_scientists=20_000, n_cycles=10, seed=1
    )
    papers = stats.norm(100, 125**0.5)
    assert run["share_rejected"] == pytest.approx(papers.cdf(110), abs=0.01)
    assert run["accepted_quality"] == pytest.approx(
        papers.expect(lb=110, conditional=True), abs=0.2
    )


@pytest.mark.parametrize(
    ("n_raters", "pool", "rater_share"), [(2, 1000, 0), (2, 60, 0), (3, 200, 0), (3, 200, 0.1)]
)
def test_honest_reviewers_are_rarely_flagged(n_raters, pool, rater_share):
    rounds = (
        bi.simulate_ratings(
            n_items=3000, n_raters=n_raters, pool=pool, irr=0.35, rater_share=rater_share, seed=seed
        )
        for seed in range(4)
    )
    assert (
        np.mean([referees.screen(x, threshold=5.8).table["flagged"].mean() for x in rounds]) <= 0.01
    )


def test_contrarians_with_long_records_are_found():
    table = bi.simulate_ratings(n_items=6000, n_raters=3, pool=60, irr=0.35, seed=1).table
    planted = {"R01", "R20", "R41"}
    table["score"] = table["score"].mask(table["rater"].isin(planted), 10 - table["score"])
    result = referees.screen(bi.read_ratings(table, rater="rater", best="high"), threshold=5)
    assert set(result.table.query("flagged").index) == planted
    assert "selfish" not in repr(result)
    counted = referees.screen_counts(result.table.reset_index())
    assert set(counted.table.query("flagged").index) == planted
    assert set(result.table["direction"][list(planted)]) == {
        "harsh on good items, lenient on poor items"
    }


@pytest.mark.parametrize(
    ("world", "kind"),
    [
        ("the paper's", "selfish"),
        ("noisy verdicts", "selfish"),
        ("noisy verdicts", "rejects everything"),
        ("varied referees", "rejects good papers"),
    ],
)
def test_referees_who_reject_good_papers_are_found_and_honest_ones_are_not(world, kind):
    ratings, odd = journal(world, kind, n_reviews=200, n_raters=2, seed=100)
    table = referees.screen(ratings, threshold=0).table
    assert table["flagged"][odd].mean() >= 0.8 and table["flagged"].drop(odd).mean() < 0.01
    assert table["rejects_good"][odd].mean() > table["rejects_good"].drop(odd).mean()
    if kind != "selfish":
        assert set(table.query("flagged")["direction"]) == {"harsh on good items"}


def test_screening_does_not_depend_on_the_unit_or_direction_of_the_scale():
    ratings, _ = journal("noisy scores", "contrarian", 100, 3, seed=1, n_referees=30)
    turned = replace(ratings, score=50 - 10 * ratings.score, best="low")
    pd.testing.assert_frame_equal(
        referees.screen(ratings, threshold=0).table, referees.screen(turned, threshold=50).table
    )


def test_a_table_of_counts_is_checked():
    table = pd.DataFrame({"rater": list("abcde"), "n_reviews": 5, "disagreements": [1, 6, 2, 0, 1]})
    with pytest.raises(bi.RatingsError, match="more disagreements than reviews in row 2"):
        referees.screen_counts(table)
