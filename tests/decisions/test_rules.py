"""A funder's rules in any mix, and what follows a decision."""

import json
import pickle
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rounds

import bayesirr as bi
from bayesirr.present.cli import main

COSTS = {f"P{i}": 1000 * (5 + i % 7) for i in range(40)}


@pytest.fixture(scope="module")
def table():
    """Forty items with from one to three scores, and one more with none."""
    found = rounds.Round(1, 40).table.sample(frac=0.9, random_state=1).sort_index()
    found = found.assign(cost=found["item"].map(COSTS))
    return pd.concat([found, pd.DataFrame({"item": ["P99"], "rater": ["R1"]})])


@pytest.fixture(scope="module")
def fit(table):
    return bi.fit_irr(rounds.read(table), engine="exact", seed=1)


@pytest.mark.parametrize(
    ("limit", "threshold", "lottery"),
    [
        *product([{"n_awards": 8}, {"share": 0.2}, {"budget": 60_000}], [None, 5.1], [False, True]),
        *product([{"n_awards": 8}, {"budget": 60_000}], [5.0], ["all"]),
        ({"budget": 60_000, "rule": "value"}, 5.1, False),
        ({"n_awards": 30}, 5.3, True),
        ({}, 5.3, False),
    ],
    ids=str,
)
def test_every_mix_of_rules_is_obeyed(fit, limit, threshold, lottery):
    best = fit.merits().index[0]
    rule = limit | {"threshold": threshold, "lottery": lottery, "reserve": 3, "costs": "cost"}
    decision = fit.decide(**rule, exclude=[best])
    found = decision.table
    assert len(found) == 41 and found["reason"].str.endswith(".").all()
    assert found["decision"][[best, "P99"]].tolist() == ["excluded", "unscored"]
    funded = found[found["funded"]]
    good = found["rank"].notna() & (found["adjusted_score"] >= (threshold or 0))
    assert good[funded.index].all()
    if "budget" in limit:
        left = 60_000 - funded["cost"].sum()
        assert left >= 0 and (left < max(COSTS.values()) or len(funded) == good.sum())
    else:
        assert len(funded) == min(good.sum(), limit.get("n_awards", 8 if limit else 99))
    reserves = found[found["decision"] == "reserve"]
    assert len(reserves) == min(3, good.sum() - len(funded)) and good[reserves.index].all()
    queue = pd.concat([funded, reserves]).sort_values("place")
    assert queue["place"].tolist() == list(range(1, len(queue) + 1))
    assert queue["running_total"].tolist() == queue.index.map(COSTS).to_series().cumsum().tolist()
    if lottery == "all":
        assert found["in_lottery"].equals(good)
    assert decision.outcome in " ".join(str(decision).split())
    for item in found.index:
        text = decision.explain(item).paragraph
        assert found["reason"][item] in text and ("is funded" in text) == found["funded"][item]
    assert not {best, "P99"} & set(decision.next_reviews(50)["item"])
    assert bi.plot(found).get_legend_handles_labels()[1]


def test_an_excluded_item_takes_no_place_in_any_draw(fit):
    best = fit.merits().index[0]
    found = fit.fund(n_awards=5, exclude=best)
    assert found["probability_top"].sum() == pytest.approx(5)
    assert found["expected_rank"].sum() == pytest.approx(39 * 40 / 2)
    assert found["raw_rank"].min() == 1


def test_a_threshold_follows_the_direction_and_the_grades_of_the_scale(table, fit):
    turned = bi.read_ratings(table.assign(score=10 - table["score"]), best="low")
    grades = table.assign(score=table["score"].map(dict(enumerate("IHGFEDCBA", 1))))
    graded = bi.read_ratings(grades, best="high", scale=list("IHGFEDCBA"))
    expected = set(fit.fund(threshold=5).query("funded").index)
    assert 0 < len(expected) < 40
    for ratings, threshold in ((turned, 5), (graded, "e")):
        found = bi.fit_irr(ratings, engine="exact", seed=1).fund(threshold=threshold)
        assert set(found.query("funded").index) == expected


def test_a_saved_fit_takes_its_costs_from_a_file(table, fit, tmp_path):
    expected = fit.fund(budget=60_000, costs="cost")
    fit.save(tmp_path / "fit.nc")
    saved = bi.load(tmp_path / "fit.nc")
    with pytest.raises(bi.RatingsError, match="a file"):
        saved.fund(budget=60_000, costs="cost")
    listed = pd.DataFrame({"Title": "x", "ID": list(COSTS), "Requested": list(COSTS.values())})
    listed.loc[len(listed)] = ["", "Total", 1]
    listed.to_excel(tmp_path / "costs.xlsx", index=False)
    euros = listed.assign(Requested=listed["Requested"].map("{:,} €".format).str.replace(",", "."))
    euros.to_csv(tmp_path / "euros.csv", sep=";", index=False)
    table.to_csv(tmp_path / "scores.csv", index=False)
    two = listed.assign(**{"Total cost": 1})
    files = [tmp_path / "costs.xlsx", str(tmp_path / "euros.csv"), tmp_path / "scores.csv"]
    for costs in (*files, listed, (two, "Requested")):
        pd.testing.assert_frame_equal(saved.fund(budget=60_000, costs=costs), expected)
    faults = {
        "not clear": two,
        "no value for 'P3'": listed.drop(3),
        "names the items": listed.drop(columns="ID"),
    }
    for message, costs in faults.items():
        with pytest.raises(bi.RatingsError, match=message):
            saved.fund(budget=60_000, costs=costs)
    assert saved.fund(budget=60_000, costs=listed.drop(3), exclude=["P3"])["funded"].any()


@pytest.fixture(scope="module")
def odd_round():
    """R0 scores at random, R1 gives everything a 6, and R2 takes 2 points off."""
    found = rounds.Round(2, 150, noise=0.8, sd_rater=0.2)
    table = found.table
    score = table["score"].mask(table["rater"] == "R0", found.rng.integers(1, 10, len(table)))
    score = score.mask(table["rater"] == "R1", 6).mask(table["rater"] == "R2", (score - 2).clip(1))
    return rounds.read(table.assign(score=score))


@pytest.mark.stan
@pytest.mark.parametrize("model", ["crossed", "panel"])
def test_explanations_add_up_and_feedback_finds_odd_raters(odd_round, model):
    if model == "panel":
        fit = bi.fit_panel(odd_round, progress=False, seed=1)
    else:
        fit = bi.fit_irr(odd_round, model="crossed", seed=1)
    decision = pickle.loads(pickle.dumps(fit.decide(n_awards=30)))
    table = odd_round.table
    for item in table.query("rater == 'R2'")["item"].head(5):
        found = decision.explain(item)
        steps = found.table["score"]
        given = table.query("item == @item")["score"]
        assert steps.iloc[:3].tolist() == sorted(given, reverse=True)
        assert steps.iloc[3:6].sum() == pytest.approx(decision.table["adjusted_score"][item])
        assert 0.2 < steps["Allowance for harsh or lenient reviewers"] < 1
        assert steps["Distance to the line"] == steps["Adjusted score"] - steps["Funding line"]
        words = set(str(found).replace(",", " ").replace(".", " ").split())
        assert words & {*table["rater"], *table["item"]} == {item}
    raters = fit.raters()
    assert raters.loc["R0", "noise_lower"] > 1.5 and raters.loc["R1", "scale_use_upper"] < 0.6
    # Random scores are too scattered for 30 of them to pin down a slope, so `noise` finds them.
    assert raters.loc["R1", "tracking_upper"] < 1 and raters.loc["R0", "tracking"] < 1
    ordinary = raters.drop(["R0", "R1"])
    for name in ("noise", "scale_use", "tracking"):
        assert ordinary[name].median() == pytest.approx(1, abs=0.15)
        assert ((ordinary[f"{name}_lower"] > 1) | (ordinary[f"{name}_upper"] < 1)).sum() <= 2


@pytest.mark.slow
def test_placed_reviews_change_decisions_as_often_as_claimed_and_more_than_random_ones():
    def decided(table):
        fit = bi.fit_irr(rounds.read(table), engine="exact", n_draws=1000, seed=1)
        return fit.decide(n_awards=20)

    def changed(pairs):
        after = decided(pd.concat([found.table, found.reviews(pairs)])).table
        items = [item for item, _ in pairs]
        return np.mean(after["funded"][items] != before["funded"][items])

    claimed, placed, at_random = [], [], []
    for seed in range(1000, 1040):
        found = rounds.Round(seed)

        decision = decided(found.table)
        before = decision.table
        plan = decision.next_reviews(15)
        claimed.append(plan["probability_change"].mean())
        placed.append(changed(list(zip(plan["item"], plan["rater"], strict=True))))
        at_random.append(changed(found.at_random(15)))
    assert np.mean(placed) == pytest.approx(np.mean(claimed), abs=0.1)
    assert np.mean(placed) > 2 * np.mean(at_random)


def test_next_reviews_respect_conflicts_load_and_who_has_read(table, fit):
    decision = fit.decide(n_awards=8)
    plan = decision.next_reviews(12)
    assert plan["item"].is_unique and plan["rater"].is_unique
    assert plan["probability_change"].is_monotonic_decreasing
    assert plan.merge(table, on=["item", "rater"]).empty
    pairs = plan[["item", "rater"]]
    for conflicts in (pairs, list(pairs.itertuples(index=False))):
        again = decision.next_reviews(12, conflicts=conflicts, max_load={"R3": 0})
        assert again.merge(pairs).empty and "R3" not in set(again["rater"])
    full = decision.next_reviews(20, max_load=1)
    assert full["rater"].dropna().is_unique and full["rater"].isna().sum() >= 5
    with pytest.raises(bi.RatingsError, match="no such rater"):
        decision.next_reviews(3, conflicts=[("P1", "r33")])


def test_next_reviews_link_parts_but_stay_within_a_panel():
    table, _ = rounds.sites(1, crossing=0.03)
    site = table.groupby("item")["site"].first()
    plan = bi.fit_irr(rounds.read(table), engine="exact").decide(n_awards=24).next_reviews(6)
    home = "S" + (plan["rater"].str[1:].astype(int) // 3).astype(str)
    assert plan["links_parts"].all() and (home != plan["item"].map(site)).all()
    apart = rounds.read(rounds.sites(1)[0], panel="site")
    plan = bi.fit_irr(apart, engine="exact").decide(n_awards=6).next_reviews(6)
    assert plan["rater"].isna().all() and len(plan) == 6


@pytest.mark.stan
def test_pooling_by_scores_keeps_a_real_gap_between_panels_and_says_what_depends_on_it():
    table, merit = rounds.sites(3)
    fit = bi.fit_panel(rounds.read(table, panel="site"), progress=False, seed=1)
    equal, scores = (fit.decide(n_awards=24, pooled=x) for x in (True, "scores"))
    assert rounds.truly_top(scores.table, merit) > rounds.truly_top(equal.table, merit)
    differ = set(
        scores.table.index[scores.table["funded"].ne(equal.table["funded"])[scores.table.index]]
    )
    assert set(scores.depends_on_pooling) == set(equal.depends_on_pooling) == differ
    assert all(f"'{item}'" in str(equal) for item in differ)
    shifts = scores.panel_shifts()
    assert shifts["shift_upper"]["S0"] < 0 < shifts["shift_lower"]["S3"]
    gaps = shifts["raw_mean"] - shifts["raw_mean"].mean()
    np.testing.assert_allclose(shifts["shift_in_points"], gaps, atol=0.3)
    ranked = fit.merits(pooled="scores")
    assert ranked["estimate"].corr(ranked["adjusted_score"], method="spearman") > 0.995


def test_the_command_line_does_it_all_and_its_workbook_opens_on_the_decision(
    table, fit, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    table.to_csv("scores.csv", index=False)
    fit.save("fit.nc")
    (tmp_path / "conflicts.csv").write_text("P1,R2\nP2,R3\n")
    line = (
        "fund fit.nc --budget 60000 --costs scores.csv cost --threshold 5 --lottery all "
        "--reserve 2 --exclude P3 P4 --explain P5 --next-reviews 3 --conflicts conflicts.csv "
        "--max-load 1 --seed 7 --json --tables out.xlsx"
    )
    assert main(line.split()) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = fit.decide(
        budget=60_000,
        costs="cost",
        threshold=5,
        lottery="all",
        reserve=2,
        exclude=["P3", "P4"],
        seed=7,
    )
    assert [row["reason"] for row in printed["funding"]] == expected.table["reason"].tolist()
    assert printed["explanation"][0]["explanation"] == expected.explain("P5").paragraph
    assert len(printed["next_reviews"]) == 3
    book = openpyxl.load_workbook("out.xlsx")
    assert book.active.title == book.sheetnames[0] == "Decision" and "funding" in book.sheetnames
    sheet = pd.read_excel("out.xlsx", index_col="Item", engine="openpyxl")
    n_funded = expected.table["funded"].sum()
    assert len(sheet) == 41 and not any("_" in heading for heading in sheet.columns)
    assert set(sheet.index[:n_funded]) == set(expected.table.query("funded").index)
    assert sheet["Decision"].iloc[: n_funded + 2].tolist() == ["Fund"] * n_funded + ["Reserve"] * 2
    assert sheet["Running total"].iloc[:n_funded].equals(sheet["Cost"].cumsum().iloc[:n_funded])
    overwrite = "fund fit.nc --budget 9 --costs scores.csv --tables scores.csv"
    assert main(overwrite.split()) == 2 and "same file" in capsys.readouterr().err


@pytest.fixture(scope="module")
def sheet_fit():
    cells = {"item": [f"P{n}" for n in range(8)], "Ann": [9, 8, 7, 6, 5, 4, 3, 2]}
    cells |= {"Bob": [8, 9, 6, 6, 4, 5, 2, 3], "Cy": [9, 7, "COI", "", 5, 3, 3, 1]}
    options = {"rater_columns": ["Ann", "Bob", "Cy"], "missing": "COI", "best": "high"}
    return bi.fit_irr(bi.read_ratings(pd.DataFrame(cells), **options), engine="exact", seed=1)


def test_a_conflict_marked_in_the_sheet_is_respected(sheet_fit, tmp_path):
    sheet_fit.save(tmp_path / "fit.nc")
    for fit in (sheet_fit, bi.load(tmp_path / "fit.nc")):
        plan = fit.decide(n_awards=3).next_reviews(2).set_index("item")["rater"]
        assert pd.isna(plan["P2"]) and plan["P3"] == "Cy"


def test_an_explanation_quotes_no_chance_where_rank_did_not_decide(sheet_fit):
    costs = dict.fromkeys(sheet_fit.ratings.item.names, 10) | {"P0": 500}
    for rule, item, cause in (
        ({"n_awards": 8, "threshold": 5}, "P7", "threshold"),
        ({"budget": 30, "costs": costs}, "P0", "more than the whole budget"),
        ({"n_awards": 0}, "P0", "no awards"),
    ):
        paragraph = sheet_fit.decide(**rule).explain(item).paragraph
        assert cause in paragraph and "chance" not in paragraph
    assert "holds the last place" in sheet_fit.decide(n_awards=2).explain("P1").paragraph
    assert "same unit" in sheet_fit.decide(budget=5, costs=costs).reading


def test_a_list_of_costs_may_differ_in_case_but_its_column_is_not_guessed(sheet_fit):
    listed = pd.DataFrame({"proposal": [f"p{n}" for n in range(8)], "EUR": 40})
    assert sheet_fit.fund(budget=100, costs=listed)["funded"].sum() == 2
    with pytest.raises(bi.RatingsError, match="not clear which"):
        sheet_fit.fund(budget=100, costs=listed.assign(**{"cost per year": 10}))
