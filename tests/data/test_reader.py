import numpy as np
import pandas as pd
import pytest
from support import from_rows, irr_of, read, uneven

import bayesirr as bi

ROWS = [
    ("007", "NA", "1.5"),
    ("007", "Zoë", "2"),
    ("7", "NA", "4.5"),
    ("7", "Zoë", "3"),
    ("8", "Zoë", "5"),
]
CLEAN = "item,rater,score\n" + "".join(",".join(row) + "\n" for row in ROWS)
EXPECTED = [[item, rater, float(score)] for item, rater, score in ROWS]

SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "title": f"Spring round, 2024\n\n{CLEAN}".encode(),
    "untidy header": CLEAN.replace("item,rater,score", " Item , RATER,Score ").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "Excel's separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "quotes and spaces": CLEAN.replace(",Zoë,", ', "Zoë", ').encode(),
}


def from_text(tmp_path, text, **options):
    (path := tmp_path / "scores.csv").write_text(text, encoding="utf-8")
    return read(path, **options)


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_users_save_it_reads_like_the_clean_one(tmp_path, how):
    (path := tmp_path / "scores.csv").write_bytes(SAVED[how])
    assert read(path).table.to_numpy().tolist() == EXPECTED


def test_a_workbook_with_a_title_and_a_cover_sheet(tmp_path):
    table = pd.DataFrame(EXPECTED, columns=["Item", "Rater", "Score"])
    with pd.ExcelWriter(path := tmp_path / "scores.xlsx") as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="Cover")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    assert read(path).table.to_numpy().tolist() == EXPECTED


def test_an_item_cell_merged_over_its_ratings(tmp_path):
    table = pd.DataFrame(EXPECTED, columns=["item", "rater", "score"])
    table.set_index(["item", "rater"]).to_excel(path := tmp_path / "scores.xlsx", merge_cells=True)
    assert read(path).table.to_numpy().tolist() == EXPECTED


def test_two_sheets_with_the_columns_are_ambiguous(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "scores.xlsx") as book:
        uneven(1).to_excel(book, sheet_name="2023")
        uneven(2).to_excel(book, sheet_name="2024")
    with pytest.raises(bi.RatingsError, match=r"'2023' and '2024'.*`sheet`"):
        read(path)
    np.testing.assert_allclose(read(path, sheet="2024").score, uneven(2)["score"])


def test_blanks_absent_rows_and_wide_gaps_give_one_result():
    table = uneven(1)
    wide = table.pivot(index="item", columns="rater", values="score")
    forms = [
        read(table),
        read(wide.reset_index().melt("item", value_name="score")),
        bi.read_ratings(wide, rater_columns=list(wide)),
    ]
    results = [irr_of(bi.estimate_irr(form, seed=1)) for form in forms]
    np.testing.assert_allclose(results, [results[0]] * 3, atol=1e-9)
    assert f"{wide.isna().sum().sum()} blank scores skipped" in repr(forms[2])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            "a,x,1\na,y,COI\nb,x,3-4\nb,y,COI",
            {},
            r"3 values.*'COI' in rows 3 and 5, '3-4' in row 4",
        ),
        ("a,x,1\na,y,inf", {}, "'inf' in row 3"),
        ("a,x,1\nb,x,2\na,x,3", {}, "item 'a' and rater 'x' in rows 2 and 4"),
        ("a,x,1\n,y,2", {}, "'item' is blank beside a score in row 3"),
        ("a,x,A\na,y,B", {}, "grades.*`scale`"),
        ("a,x,1\na,y,12", {"scale": range(1, 10)}, "off the scale.*'12' in row 3"),
        ("a,x,1", {"score": "merit"}, "no column 'merit'.*'item', 'rater' and 'score'"),
        ("", {}, "no ratings"),
        ("a,x,1,5\na,y,2", {}, "Row 2 has more cells"),
        ('a,x,"1,200"\na,y,900', {}, "decimal mark or a thousands separator"),
        ("a,x,1\na,y,2\nTotal,x,3", {}, "looks like a total"),
        ("a,x,1", {"best": "top"}, "'low' and 'high'"),
        ("a,x,1", {"scale": [3, 2, 1]}, "rising order"),
    ],
)
def test_faults_are_refused_with_their_place(tmp_path, rows, options, message):
    with pytest.raises(bi.RatingsError, match=message):
        from_text(tmp_path, f"item,rater,score\n{rows}\n", **options)


def test_all_faults_are_reported_together(tmp_path):
    with pytest.raises(bi.RatingsError, match=r"(?s)'ND'.*blank beside.*more than once"):
        from_text(tmp_path, "item,rater,score\na,x,ND\n,y,2\nb,x,1\nb,x,2\n")


def test_the_kind_of_space_in_a_label_makes_no_new_person(tmp_path):
    ratings = from_text(tmp_path, "item,rater,score\na,Jo Li,1\nb,Jo\u00a0Li,2\nc,Jo  Li ,2\n")
    assert ratings.rater.names.tolist() == ["Jo Li"]


def test_named_values_are_skipped(tmp_path):
    ratings = from_text(
        tmp_path, "item,rater,score\na,x,1\na,y,coi\nb,x,-99.0\nb,y,2\n", missing=["COI", -99]
    )
    assert (ratings.score.tolist(), ratings.n_blank) == ([1, 2], 2)


def test_grades_follow_the_scale_and_unused_points_keep_their_place():
    ratings = from_rows([["A", "d"], ["B", "A"]], scale=["D", "C", "B", "A"])
    assert ratings.score.tolist() == [4, 1, 3, 4]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1], [2], [3]], "rated once"),
        ([[1, 2, 3]], "only one item"),
        ([[2, 2], [2, 2]], "nothing varies"),
    ],
)
@pytest.mark.parametrize(
    "analysis", [bi.estimate_irr, bi.fit_irr, bi.range_restriction, bi.prior_sensitivity]
)
def test_designs_without_an_answer_are_refused(rows, message, analysis):
    with pytest.raises(bi.RatingsError, match=message):
        analysis(from_rows(rows, best="low"))


def test_limits_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("bayesirr.data.layouts.MOST_RATINGS", 3)
    with pytest.raises(bi.RatingsError, match="limit of 3 ratings"):
        from_text(tmp_path, CLEAN)
    monkeypatch.setattr("bayesirr.data.sources.MOST_BYTES", 10)
    with pytest.raises(bi.RatingsError, match=r"limit of .* GB"):
        from_text(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", bytes(range(256))), ("a.xlsx", b"text"), ("a.csv", b"")]
)
def test_files_that_are_not_tables(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(bi.RatingsError, match=name):
        read(path)


def test_the_users_table_is_left_alone():
    table = uneven(1)
    before = table.copy()
    bi.estimate_irr(read(table))
    pd.testing.assert_frame_equal(table, before)
