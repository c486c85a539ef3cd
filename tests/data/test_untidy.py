"""Kinds of untidy table, beyond the files in cases/."""

import csv
import io
import os
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import from_rows

import bayesirr as bi
from bayesirr.data.numbers import Marks, read_numbers
from bayesirr.data.order import item_numbers
from bayesirr.present.cli import main

WIDE = {"rater_columns": ["R1", "R2", "R3"]}
SCORES = np.array([[8, 6, 8], [3, 5, 3], [6, 6, 5], [1, 3, 3], [10, 8, 6], [5, 3, 7], [6, 8, 8]])
NAMES = ["Oak", "Elm", "Max", "Ash", "Yew", "Fir", "Box"]
STATISTICS = {
    "sum": lambda x, axis: x.sum(axis),
    "mean": lambda x, axis: x.mean(axis).round(2),
    "sd": lambda x, axis: x.std(axis, ddof=1).round(2),
}


def wide(items, scores=SCORES):
    return pd.DataFrame(scores, pd.Index(items, name="item"), WIDE["rater_columns"]).reset_index()


@pytest.mark.parametrize("items", [NAMES, [f"P{n}" for n in range(7)]])
@pytest.mark.parametrize("label", ["Yhteensä", "Σ", "", "Row 99 of sheet"])
@pytest.mark.parametrize(
    ("statistic", "at"), [(x, at) for x in STATISTICS for at in (0, 7)] + [("sum", 3), ("mean", 3)]
)
def test_arithmetic_rows_are_skipped_in_any_place_and_language(items, label, statistic, at):
    rows = np.insert(SCORES.astype(float), at, STATISTICS[statistic](SCORES, 0), axis=0)
    found = bi.read_ratings(wide([*items[:at], label, *items[at:]], rows), **WIDE)
    assert found.item.names.tolist() == items and found.account.rows["summary"] == 1


def test_a_block_of_summaries_in_a_strange_language():
    block = [SCORES.sum(0), SCORES.mean(0), np.median(SCORES, 0), SCORES.max(0)]
    labels = ["Summa yht.", "Keskiarvo", "Mediaani", "Suurin"]
    found = bi.read_ratings(wide(NAMES + labels, np.vstack([SCORES, block])), **WIDE)
    assert found.account.summaries == labels and len(found) == 21


def test_summaries_in_a_long_table():
    long = wide(NAMES).melt("item", var_name="rater", value_name="score")
    means = long.groupby("item", as_index=False)["score"].mean().assign(rater="Keskiarvo")
    totals = long.groupby("rater", as_index=False)["score"].sum().assign(item="Kaikki")
    overall = pd.DataFrame({"item": ["Grand total"], "score": [long["score"].sum()]})
    for extra in (means, totals, overall):
        found = bi.read_ratings(pd.concat([long, extra]), rater="rater")
        assert (len(found), found.account.rows["summary"]) == (21, len(extra))


@pytest.mark.parametrize("named", [True, False])
def test_real_scores_are_never_taken_for_summaries(named):
    rng = np.random.default_rng(1)
    for _ in range(300):
        n, k = rng.integers(3, 8), rng.integers(2, 4)
        scores = rng.integers(0, rng.choice([2, 5, 40]), (n, k)) / rng.choice([1, 2, 10])
        items = NAMES[:n] if named else [f"P{x}" for x in range(n)]
        raters = ["Ann", "Bo", "Min"][:k]
        table = pd.DataFrame(scores, pd.Index(items, name="item"), raters)
        assert len(bi.read_ratings(table, rater_columns=raters)) == n * k, table


@pytest.mark.parametrize(
    ("cells", "marks", "expected"),
    [
        (["1,5", "2", "1.200,5"], Marks(), [1.5, 2, 1200.5]),
        (["1 200", "1'200.5", "12,34,567"], Marks(), [1200, 1200.5, 1234567]),
        (["€ 1.200", "300 €", "-€5"], Marks(usual=","), [1200, 300, -5]),
        (["232.000", 2.5], Marks(","), [232000, 2.5]),
        (["1e-3", "−2", "+3", ".5"], Marks(), [0.001, -2, 3, 0.5]),
        (["6: good", "5 - fair", "4 (weak)", "3 = poor", "2. bad"], Marks(), [6, 5, 4, 3, 2]),
        (["7/10", "8", "6 out of 10"], Marks(), [7, 8, 6]),
        (["70%", "65"], Marks(), [70, 65]),
        ([True, np.False_, "TRUE", "false"], Marks(), [1, 0, 1, 0]),
        (["3-4", "3 or 4", "3 (or 4)", "5k", "1.2.3", "2026-01-01", "inf"], Marks(), [np.nan] * 7),
        (["3/4", "2"], Marks(), [np.nan, 2]),
        (["7/10", "4/5"], Marks(), [np.nan, np.nan]),
        (["70%", "0.65"], Marks(), [np.nan, 0.65]),
    ],
)
def test_numbers_as_people_write_them(cells, marks, expected):
    np.testing.assert_array_equal(read_numbers(cells, marks)[0], expected)


def test_doubtful_costs_are_refused_until_the_mark_is_named():
    table = pd.DataFrame(
        {"item": list("aabb"), "score": [1, 2, 3, 5], "cost": ["232.000", "", "61.500", "61.500"]}
    )
    with pytest.raises(bi.RatingsError, match=r"'cost'.*decimal=\",\""):
        item_numbers(bi.read_ratings(table), "cost", money=True)
    found = item_numbers(bi.read_ratings(table, decimal=","), "cost", money=True)
    assert found.tolist() == [232_000, 61_500]
    with pytest.raises(bi.RatingsError, match="one currency"):
        item_numbers(bi.read_ratings(table.assign(cost=["$5", "$5", "€6", "€6"])), "cost")


def test_truth_values_arrays_of_missing_codes_and_sets():
    assert from_rows([[True, False], [True, True]]).score.tolist() == [1, 0, 1, 1]
    assert from_rows([[1, -99], [2, 3]], missing=np.array([-99])).score.tolist() == [1, 2, 3]
    with pytest.raises(bi.RatingsError, match="set, which has no order"):
        from_rows([["A", "B"]], scale={"D", "C", "B", "A"})


def test_a_formula_with_no_stored_result_is_not_a_blank(tmp_path):
    book = openpyxl.Workbook()
    for row in [["item", "score"], ["a", 1], ["a", "=1+1"], ["b", 3], ["b", "=2+2"]]:
        book.active.append(row)
    book.save(path := tmp_path / "scores.xlsx")
    with pytest.raises(bi.RatingsError, match=r"no stored result.*rows 3 and 5"):
        bi.read_ratings(path)


def test_another_encoding_is_named(tmp_path):
    (path := tmp_path / "s.csv").write_bytes("item,rater,score\na,Šťastný,1\n".encode("cp1250"))
    assert bi.read_ratings(path, encoding="cp1250").rater.names.tolist() == ["Šťastný"]
    path.write_bytes("item,score\na,1\n".encode("utf-16-le"))
    with pytest.raises(bi.RatingsError, match='encoding="utf-16-le"'):
        bi.read_ratings(path)
    assert len(bi.read_ratings(path, encoding="utf-16-le")) == 1


def test_repeats_are_settled_only_as_asked():
    table = pd.DataFrame({"item": list("aaab"), "reviewer": list("xxyx"), "score": [2, 4, 5, 1]})
    with pytest.raises(bi.RatingsError, match='repeats="keep"'):
        bi.read_ratings(table)
    expected = {"last": [4, 5, 1], "first": [2, 5, 1], "mean": [3, 5, 1], "keep": [2, 4, 5, 1]}
    assert {x: bi.read_ratings(table, repeats=x).score.tolist() for x in expected} == expected


def test_panels_that_number_their_own_items():
    table = pd.DataFrame({"item": [1, 1, 1, 1], "panel": list("AABB"), "score": [1, 2, 3, 4]})
    with pytest.raises(bi.RatingsError, match="list the panel's column in `item`"):
        bi.read_ratings(table, panel="panel")
    assert bi.read_ratings(table, item=["panel", "item"], panel="panel").n_items == 2


def test_letter_case_in_a_group_column_is_settled_too():
    table = pd.DataFrame({"item": list("aabb"), "score": [1, 2, 3, 4], "sex": list("FFff")})
    with pytest.raises(bi.RatingsError, match="letter case"):
        bi.read_ratings(table).item_values("sex")
    assert bi.read_ratings(table, match_case=False).item_values("sex").nunique() == 1


def test_long_headers_give_a_short_message():
    table = pd.DataFrame(columns=[f"Question {n}: " + "how good was it " * 30 for n in range(200)])
    with pytest.raises(bi.RatingsError) as caught:
        bi.read_ratings(table.assign(item=[], overall_score=[]))
    assert len(str(caught.value)) < 1000 and "Did you mean 'overall_score'" in str(caught.value)


def test_an_item_with_no_score_is_named_in_every_table(tmp_path):
    table = wide(NAMES).astype(object).assign(panel="S1")
    table.loc[1, WIDE["rater_columns"]] = "COI"
    ratings = bi.read_ratings(table, missing="COI", panel="panel", best="high", **WIDE)
    bi.fit_irr(ratings, engine="exact", seed=1).save(tmp_path / "fit.nc")
    fit = bi.load(tmp_path / "fit.nc")
    decision = fit.decide(n_awards=2)
    row = decision.table.loc["Elm"]
    assert (row["decision"], row["funded"], row["panel"]) == ("unscored", False, "S1")
    assert all(np.isnan(x.loc["Elm", "estimate"]) for x in (fit.merits(), fit.item_effects()))
    assert all("'Elm'" in repr(x) for x in (ratings, fit, decision, bi.estimate_irr(ratings)))
    assert decision.table["funded"].sum() == 2
    bi.plot(fit, kind="ranks", ax=Figure().subplots())
    assert "Elm" in bi.write_report(decision.table, tmp_path / "r.html").read_text("utf-8")
    assert (
        len(pd.read_excel(bi.write_tables(decision, tmp_path / "t.xlsx"), engine="openpyxl")) == 7
    )


def test_outputs_are_tried_before_the_fit_and_named_as_the_user_gave_them(
    tmp_path, monkeypatch, capsys
):
    def refuse(**_):
        raise PermissionError(13, "Permission denied", os.fspath(tmp_path / "tmp1234"))

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    monkeypatch.chdir(tmp_path)
    wide(NAMES).to_csv("scores.csv")
    # This test may not reach Stan, so the refusal comes first.
    assert main(["irr", "scores.csv", "--rater-columns", "R1,R2,R3", "--save", "fit.nc"]) == 2
    assert "Cannot write 'fit.nc' (Permission denied)" in capsys.readouterr().err


@pytest.mark.parametrize(
    "table", [pd.DataFrame({"a": ["x" * 40_000]}), pd.DataFrame([range(17_000)])]
)
def test_what_a_workbook_would_cut_short_is_refused(table, tmp_path):
    with pytest.raises(bi.RatingsError, match=r"Excel's limit.*\.csv"):
        bi.write_tables(table, tmp_path / "t.xlsx")
    assert pd.read_csv(bi.write_tables(table, tmp_path / "t.csv")).shape == table.shape


def from_text(tmp_path, text, **options):
    (path := tmp_path / "t.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
    return bi.read_ratings(path, **options)


@pytest.mark.parametrize("label", ["{} Total", "{} Ergebnis", "{} yhteensä", "Panel {}"])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("grand", [False, True])
def test_subtotals_are_skipped(label, statistic, grand):
    blocks = [slice(0, 3), slice(3, 7)]
    rows = [x for at in blocks for x in (*SCORES[at], STATISTICS[statistic](SCORES[at], 0))]
    items = [x for n, at in enumerate(blocks) for x in (*NAMES[at], label.format("XY"[n]))]
    if grand:
        rows.append(STATISTICS[statistic](SCORES, 0))
        items.append("Grand Total")
    assert bi.read_ratings(wide(items, np.array(rows)), **WIDE).item.names.tolist() == NAMES


@pytest.mark.parametrize(
    ("label", "row"),
    [
        ("Total points given", [33, 31, 32]),
        ("Stale total here", [33, 31, 32]),
        ("Out of", [10] * 3),
        ("Cut-off", [4, np.nan, np.nan]),
    ],
)
def test_other_summaries_are_refused_until_settled(label, row):
    table = wide([*NAMES, label], np.vstack([SCORES, row]))
    with pytest.raises(bi.RatingsError, match="looks like a total"):
        bi.read_ratings(table, **WIDE)
    assert bi.read_ratings(table, summaries=[label], **WIDE).n_items == 7
    assert bi.read_ratings(table, summaries=[], **WIDE).n_items == 8


@pytest.mark.parametrize("scale", [None, range(1, 6)])
def test_a_best_item_that_happens_to_be_the_sum_is_kept(scale):
    table = wide(
        ["Ash", "Total Recall", "SD", "Dill"], [[1, 2, 1], [2, 1, 1], [1, 1, 2], [4, 4, 4]]
    )
    assert bi.read_ratings(table, scale=scale, **WIDE).n_items == 4


@pytest.mark.parametrize("question", ["3. Overall score", '"1 = poor, 9 = excellent"'])
@pytest.mark.parametrize("third", ["", '{"ImportId":"a"},{"ImportId":"b"},{"ImportId":"c"} / '])
def test_a_numbered_question_is_no_rating(tmp_path, question, third):
    body = " / ".join(f"{r},{i},{n}" for n, i in enumerate(NAMES) for r in ("Ann", "Bo"))
    text = f"Q1,Q2,Q3 / 1. Your name,2. Proposal,{question} / {third}{body}"
    assert len(from_text(tmp_path, text, item="Q2", rater="Q1", score="Q3")) == 14


def test_scores_that_became_dates_are_refused(tmp_path):
    with pytest.raises(bi.RatingsError, match="made dates"):
        from_text(tmp_path, "item,score / A,10-Jul / A,10-Aug / B,10-Mar / B,10-May")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('item;score / A;"7,5; 6,5" / B;"3,5; 4" / C;6,5', {}, [7.5, 6.5, 3.5, 4, 6.5]),
        ("item,score / A,8: accept; 6: weak accept / B,3 (poor); 5 (fair)", {}, [8, 6, 3, 5]),
        ('item,score / A,"7,5" / B,"3,5"', {"decimal": "."}, [7, 5, 3, 5]),
        (
            'item,rater,score,note / A,R1,8,"Good. / See tables 1, 2, 3, and 4." / A,R2,3,ok',
            {},
            [8, 3],
        ),
    ],
)
def test_lists_and_quoted_prose(tmp_path, text, options, expected):
    assert from_text(tmp_path, text, **options).score.tolist() == expected


def test_a_merged_score_counts_once(tmp_path):
    table = pd.DataFrame({"item": list("aabb"), "score": [1, 1, 2, 2], "note": list("wxyz")})
    table.set_index(["item", "score", "note"]).to_excel(path := tmp_path / "t.xlsx")
    assert bi.read_ratings(path).score.tolist() == [1, 2]


def test_an_unscored_item_with_a_long_title_is_not_a_note():
    table = wide([*NAMES, "Coral reefs under heat stress"], np.vstack([SCORES, [np.nan] * 3]))
    assert list(bi.read_ratings(table, **WIDE).account.unscored) == [
        "Coral reefs under heat stress"
    ]


def test_stacked_files_are_their_own_source(tmp_path):
    files = [tmp_path / "Ann.csv", tmp_path / "Bo.csv"]
    for file in files:
        file.write_text("item,score,source\na,1,web\nb,2,web\n")
    assert bi.read_ratings(files, rater="source").rater.names.tolist() == ["Ann", "Bo"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (
            "No.,Project,Ann,Bo,Total,Rank,Amount / 1,Oak,8,6,14,1,900 / 2,Elm,3,4,7,2,650",
            "--rater-columns Ann Bo",
        ),
        (
            "Paper ID,Reviewer ID,Confidence score,Overall rating"
            " / 1,7,3,8 / 1,9,4,6 / 2,7,4,3 / 2,9,2,5",
            "--score 'Overall rating'",
        ),
        (
            "Proposal,Reviewer 1,Score 1,Reviewer 2,Score 2 / a,11,8,12,6 / b,12,3,13,5",
            "'Score 1=Reviewer 1'",
        ),
        ("Gutachter;Antrag;Punkte / X;a;8 / Y;a;6 / X;b;3 / Y;b;5", "--item Antrag"),
        ("item,Ann (1=poor),Bo (1=poor) / a,8,6 / b,3,5", "'Ann (1=poor)'"),
    ],
)
def test_check_sees_past_the_other_columns(tmp_path, capsys, text, flags):
    (path := tmp_path / "t.csv").write_text(text.replace(" / ", "\n"))
    assert main(["check", str(path)]) == 0
    line = capsys.readouterr().out.splitlines()[-1]
    assert flags in line and main(shlex.split(line)[1:]) == 0
    assert "4 ratings of 2 items" in capsys.readouterr().out


def laid_out(scores, items, raters, rng):
    """One table's rows in a random layout, with the options that read it."""
    layout = rng.choice(["long", "wide", "turned", "seats", "lists"])
    if layout == "long":
        cells = [[i, r, scores[a][b]] for a, i in enumerate(items) for b, r in enumerate(raters)]
        return [["item", "rater", "score"], *cells], {}
    if layout == "wide":
        return [["item", *raters], *([i, *x] for i, x in zip(items, scores, strict=True))], {
            "rater_columns": raters
        }
    if layout == "turned":
        rows = [[r, *x] for r, x in zip(raters, zip(*scores, strict=True), strict=True)]
        return [["judge", *items], *rows], {"rater": "judge", "item_columns": items}
    if layout == "seats":
        seats = {f"score {n}": f"name {n}" for n in range(len(raters))}
        rows = [
            [i, *(cell for b in rng.permutation(len(raters)) for cell in (x[b], raters[b]))]
            for i, x in zip(items, scores, strict=True)
        ]
        return [["item", *(x for pair in seats.items() for x in pair)], *rows], {
            "rater_columns": seats
        }
    return [["item", "score"], *([i, list(x)] for i, x in zip(items, scores, strict=True))], {}


def spoiled(rows, rng):
    """The rows with a random choice of comments, summaries, empty rows and titles."""
    header, *body = rows
    if rng.random() < 0.4:
        for statistic in rng.choice(list(STATISTICS), rng.integers(1, 3), replace=False):
            columns = [
                [x for x in column if isinstance(x, float)]
                for column in zip(*body[: len(rows) - 1], strict=True)
            ]
            row = [float(STATISTICS[statistic](np.array(x), 0)) if x else "" for x in columns]
            body.append([rng.choice(["Total", "Moyenne", "Résumé"]) + " " * len(body), *row[1:]])
    if rng.random() < 0.5:
        remarks = [
            "fine",
            "good, clear; novel",
            'a 5" screen',
            "two\nlines, or\tthree",
            '"Bold" plan',
            "",
        ]
        header = [*header, "comment"]
        body = [[*row, rng.choice(remarks)] for row in body]
    for extra in ([], [""] * len(header), ["# checked, twice"], header, ["Source: the office"]):
        if rng.random() < 0.25:
            body.insert(rng.integers(len(body) + 1), extra)
    titles = [["Spring round, 2026"], [], ["Café scores", "final"]][: rng.integers(4)]
    return [*titles, header, *body]


def saved(rows, folder, rng):
    mark = rng.choice([",", ";", "\t", "|", "xlsx"])
    decimal = "," if mark == ";" else "."

    def text(cell):
        if isinstance(cell, list):
            return f"[{'; '.join(map(text, cell))}]"
        return f"{cell:g}".replace(".", decimal) if isinstance(cell, float) else str(cell)

    if mark == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([x if isinstance(x, float) else text(x) for x in row])
        book.save(folder / "t.xlsx")
        return folder / "t.xlsx"
    content = io.StringIO()
    ending = rng.choice(["\n", "\r\n", "\r"])
    if rng.random() < 0.15:
        # A careless writer quotes nothing.
        content.write(ending.join(mark.join(map(text, row)) for row in rows))
    else:
        lines = [[text(cell) for cell in row] for row in rows]
        quoting = csv.QUOTE_MINIMAL if ending != "\r" and rng.random() < 0.7 else csv.QUOTE_ALL
        csv.writer(content, delimiter=mark, lineterminator=ending, quoting=quoting).writerows(lines)
    (folder / "t.csv").write_bytes(
        content.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    return folder / "t.csv"


def test_a_table_saved_in_any_way_gives_the_clean_result_or_a_refusal(tmp_path):
    n_read = 0
    for seed in range(N_TABLES := 400):
        rng = np.random.default_rng(seed)
        items = NAMES if rng.random() < 0.3 else [f"P{n:02}" for n in range(7)]
        raters = ["Zoë", "NA", "Åsa", "Bo"] if rng.random() < 0.5 else ["R1", "R2", "R3", "R4"]
        scores = (rng.integers(2, 21, (7, 4)) / rng.choice([1, 2])).tolist()
        rows, options = laid_out(scores, items, raters, rng)
        try:
            found = bi.read_ratings(saved(spoiled(rows, rng), tmp_path, rng), **options).table
        except bi.RatingsError:
            continue
        n_read += 1
        expected = [
            (i, r, x)
            for i, row in zip(items, scores, strict=True)
            for r, x in zip(raters, row, strict=True)
        ]
        expected = pd.DataFrame(expected, columns=["item", "rater", "score"])[found.columns]
        assert sorted(found.to_numpy().tolist()) == sorted(expected.to_numpy().tolist()), seed
    # Refusing everything would pass the rest.
    assert n_read > 0.75 * N_TABLES


@pytest.mark.parametrize("scale", [["no", "yes"], list("EDCBA")])
def test_titles_among_numbered_items_are_not_taken_for_summaries(scale):
    titles = ["Arctic char", "Coral reefs", "Dark matter", "Urban heat", "Roman coins"]
    items = np.repeat([*titles, *(f"GR-{n}" for n in range(22))], 3)
    for seed in range(20):
        scores = np.random.default_rng(seed).choice(scale, len(items))
        table = pd.DataFrame({"item": items, "rater": list("ABC") * 27, "score": scores})
        assert bi.read_ratings(table, scale=scale).n_items == 27
