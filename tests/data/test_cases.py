"""Small made-up files, one for each kind of untidy table, through Python and the command line."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import irr_of

import bayesirr as bi
from bayesirr.data.order import item_numbers
from bayesirr.present.cli import main

CASES = Path(__file__).with_name("cases")
WIDE = {"rater_columns": ["R1", "R2", "R3"]}
NAMED = {"item": "proposal", "rater": "reviewer", "score": "merit"}
SEATS = {f"Reviewer {n} score": f"Reviewer {n} name" for n in (1, 2, 3)}
TWIN = pd.read_csv(CASES / "twin.csv")

LIKE_THE_TWIN = [
    ("footer_total_score.csv", WIDE),
    ("footer_mean_sd.csv", WIDE),
    ("footer_mean_sd.csv", {**WIDE, "scale": range(1, 11)}),
    ("mean_column.csv", {"rater_columns": ["R1", "R2", "R3", "Mean"]}),
    ("cr_blank_line.csv", {}),
    ("utf8_header.csv", {"rater": "Évaluateur"}),
    ("hidden_sheet.xlsx", {"score": "Final score"}),
    ("duplicate_no_rater_named.csv", {"repeats": "last"}),
    ("criteria_long.csv", {"where": {"criterion": "merit"}}),
    ("typed_names.csv", {"match_case": False}),
    ("number_colon_label.csv", {}),
    ("out_of_ten.csv", {}),
    ("list_in_cell.csv", {"score": "scores"}),
    ("raters_in_rows.csv", {"rater": "judge", "item_columns": list(TWIN["item"].unique())}),
    ("no_item_column.csv", {"item": None, **WIDE}),
    ("unnamed_item_column.csv", WIDE),
    ("unnamed_item_column.csv", {"item": None, **WIDE}),
    ("unnamed_item_column.csv", {"item": "column 1", **WIDE}),
    ("two_column_item.csv", {"item": ["person", "task"]}),
    ("name_score_pairs.csv", {"rater_columns": SEATS}),
    ("pre_post_columns.csv", {"stage": {"pre": "pre", "post": "post"}}),
    ("sheet_per_rater.xlsx", {"sheet": ["R1", "R2", "R3"], "rater": "source"}),
    ("resubmitted_form.csv", {"repeats": "last"}),
    ("survey_three_headers.csv", {"item": "Q2", "rater": "Q1", "score": "Q3"}),
    ("two_row_header.xlsx", {"score": "merit"}),
    ("stata.dta", {}),
    ("r_data.rda", {}),
    ("spss.sav", {}),
]


def as_flags(options):
    words = []
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{a}={b}" for a, b in value.items()]
        values = map(str, value) if isinstance(value, list | range) else [str(value)]
        words += ["--no-item"] if value is None else [f"--{name.replace('_', '-')}", *values]
    return words


def command(capsys, *words, status=0):
    assert main([str(word) for word in words]) == status
    said = capsys.readouterr()
    return said.err if status else said.out


def by_item(table):
    return sorted(sorted(scores) for _, scores in table.groupby("item")["score"])


def assert_is_the_twin(ratings):
    assert by_item(ratings.pre_scores().table) == by_item(TWIN)
    assert irr_of(bi.estimate_irr(ratings, n_boot=0))[0] == pytest.approx(0.6680, abs=5e-5)


@pytest.mark.parametrize(("name", "options"), LIKE_THE_TWIN)
def test_a_file_gives_the_twins_result(name, options, capsys):
    ratings = bi.read_ratings(CASES / name, **options)
    assert_is_the_twin(ratings)
    assert (ratings.rater is None) == (name == "list_in_cell.csv")
    flags = ["--no-posterior", "--json", *as_flags(options)]
    found = json.loads(command(capsys, "irr", CASES / name, *flags))
    assert found["reml"][0]["estimate"] == pytest.approx(0.6680, abs=5e-5)
    if name.endswith(".csv"):
        n_lines = len((CASES / name).read_bytes().splitlines())
        assert sum(row["n_rows"] for row in found["rows"]) == n_lines


# The message of each refusal, and the options that its advice leads to.
REFUSED = [
    ("hidden_sheet.xlsx", {}, "Did you mean 'Final score'", {"score": "Final score"}),
    ("duplicate_no_rater_named.csv", {}, 'repeats="last"', {"repeats": "last"}),
    ("resubmitted_form.csv", {}, r'\)\. If later .* repeats="last"', {"repeats": "last"}),
    (
        "criteria_long.csv",
        {},
        "'criterion' tells.*'merit'.*`where`",
        {"where": {"criterion": "merit"}},
    ),
    (
        "criteria_long.csv",
        {"where": {"criterion": "merrit"}},
        "mean 'merit'",
        {"where": {"criterion": "merit"}},
    ),
    ("typed_names.csv", {}, "'P02' and 'p02'.*match_case=False", {"match_case": False}),
    ("top_max_points.csv", WIDE, "list it in `summaries`", {"summaries": ["Max points"], **WIDE}),
    ("list_in_cell.csv", {}, "Did you mean 'scores'", {"score": "scores"}),
    ("no_item_column.csv", WIDE, "item=None", {"item": None, **WIDE}),
    (
        "sheet_per_rater.xlsx",
        {},
        'list them all.*rater="source"',
        {"sheet": ["R1", "R2", "R3"], "rater": "source"},
    ),
    ("two_row_header.xlsx", WIDE, "two rows.*`score` \\('budget' and 'merit'", {"score": "merit"}),
]


@pytest.mark.parametrize(("name", "options", "message", "advised"), REFUSED)
def test_following_the_advice_gives_the_twin(name, options, message, advised, capsys):
    with pytest.raises(bi.RatingsError, match=message):
        bi.read_ratings(CASES / name, **options)
    said = command(capsys, "check", CASES / name, "--best", "low", *as_flags(options), status=2)
    assert len(said) < 900 and '="' not in said
    assert_is_the_twin(bi.read_ratings(CASES / name, **advised))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("top_max_points.csv", WIDE, r"'Max points' \(row 2\) looks like a total.*`summaries`"),
        ("stray_quote.tsv", NAMED, "stray quote mark opens a cell in row 5.* 17 rows"),
        (
            "error_cells.xlsx",
            NAMED,
            "3 values where a formula failed.*'#REF!' in row 2, '#DIV/0!' in row 3",
        ),
        ("no_header.tsv", {}, "has no header"),
        ("xml_2003.xls", {}, "2003 XML"),
    ],
)
def test_a_file_that_needs_mending_is_refused_by_name(name, options, message, capsys):
    with pytest.raises(bi.RatingsError, match=message):
        bi.read_ratings(CASES / name, **options)
    assert command(capsys, "irr", CASES / name, *as_flags(options), status=2).count("\n") == 1


def test_mending_as_advised_gives_the_clean_result(tmp_path):
    def mended(name, old, new, **options):
        (tmp_path / name).write_text((CASES / name).read_text().replace(old, new, 1))
        return bi.read_ratings(tmp_path / name, **options)

    assert_is_the_twin(mended("top_max_points.csv", "Max points,10,10,10\n", "", **WIDE))
    whole = mended("stray_quote.tsv", '"Novel', "Novel", **NAMED)
    assert (len(whole), whole.n_items) == (36, 12)
    headed = mended("no_header.tsv", "", "R1\ta\tR2\tb\tR3\tc\n", item=None, **WIDE)
    assert_is_the_twin(headed)
    skipped = bi.read_ratings(
        CASES / "error_cells.xlsx", missing=["#REF!", "#DIV/0!", "#VALUE!"], **NAMED
    )
    assert "no score for 'P000'" in skipped.headline()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euro_costs.csv", {"decimal": ","}),
        ("euro_costs.csv", {}),
        ("us_costs.csv", {"decimal": "."}),
        ("us_costs.csv", {}),
        ("dollar_costs.csv", {}),
    ],
)
def test_costs_are_read_as_their_owner_meant(name, options, capsys):
    ratings = bi.read_ratings(CASES / name, **NAMED, **options)
    assert item_numbers(ratings, "cost", money=True).sum() == 2_677_000
    flags = ["--best", "low", "--engine", "exact", "--budget", "1e6", "--costs", "cost", "--json"]
    found = json.loads(command(capsys, "fund", CASES / name, *flags, *as_flags(NAMED | options)))
    assert sum(row["cost"] for row in found["funding"]) == 2_677_000
    assert not all(row["funded"] for row in found["funding"])


@pytest.mark.parametrize(
    ("name", "options", "twin"),
    [
        ("name_score_pairs", {"rater_columns": SEATS}, {}),
        ("pre_post_columns", {"stage": {"pre": "pre", "post": "post"}}, {"stage": "stage"}),
    ],
)
def test_seats_and_stages_match_their_long_twins(name, options, twin):
    found = bi.read_ratings(CASES / f"{name}.csv", **options)
    expected = bi.read_ratings(CASES / f"{name}_twin.csv", **twin)
    pd.testing.assert_frame_equal(found.in_order().table, expected.in_order().table)
    if "rater_columns" in options:
        variances = bi.estimate_irr(found, model="crossed", n_boot=0).variances
        np.testing.assert_allclose(list(variances.values()), [5.088, 1.094, 0.824], atol=1e-3)


def test_frames_parquet_lists_percentages_and_a_file_for_each_rater(tmp_path, capsys):
    import polars

    TWIN.to_parquet(tmp_path / "twin.parquet")
    lists = TWIN.groupby("item")["score"].agg(list).reset_index()
    files = [tmp_path / f"{rater}.csv" for rater in ("R1", "R2", "R3")]
    for file in files:
        TWIN.query("rater == @file.stem")[["score", "item"]].to_csv(file, index=False)
    for source in (tmp_path / "twin.parquet", polars.read_csv(CASES / "twin.csv"), lists):
        assert_is_the_twin(bi.read_ratings(source))
    pd.testing.assert_frame_equal(
        bi.read_ratings(files, rater="source").in_order().table, TWIN, check_dtype=False
    )
    assert "by 3 raters" in command(capsys, "check", *files, "--rater", "source")
    percent = bi.read_ratings(TWIN.assign(score=[f"{10 * x}%" for x in TWIN["score"]]))
    assert percent.score.tolist() == (10 * TWIN["score"]).tolist()


@pytest.mark.parametrize(
    "name",
    [
        "twin.csv",
        "footer_mean_sd.csv",
        "mean_column.csv",
        "cr_blank_line.csv",
        "raters_in_rows.csv",
        "no_item_column.csv",
        "unnamed_item_column.csv",
        "name_score_pairs.csv",
        "list_in_cell.csv",
        "two_row_header.xlsx",
        "stata.dta",
    ],
)
def test_check_with_no_flags_suggests_a_command_that_reads_the_file(name, capsys):
    said = command(capsys, "check", CASES / name)
    assert "The file's columns" in said
    shown = command(capsys, *shlex.split(said.splitlines()[-1])[1:])
    assert "24 ratings of 8 items" in shown and "The first ratings" in shown
