import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import irr_of, with_stan

import bayesirr as bi
from bayesirr.present import values
from bayesirr.present.cli import main

FILE = (
    "scores.csv --item proposal --score merit --rater reviewer --panel panel --best low --scale 1:9"
)


@pytest.fixture
def ratings(small_round, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings = small_round.ratings.pre_scores()
    table = ratings.table.rename(
        columns={"item": "proposal", "score": "merit", "rater": "reviewer"}
    )
    table.assign(cost=10 + table["proposal"].str[-1].astype(int)).to_csv("scores.csv", index=False)
    return ratings


@pytest.fixture
def run(ratings, capsys):
    def command(line, status=0):
        assert main(shlex.split(line)) == status
        said = capsys.readouterr()
        return json.loads(said.out) if "--json" in line else said.err if status else said.out

    return command


@pytest.mark.stan
def test_the_demo_prints_stan_beside_reml_and_writes_its_figure(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "bayesirr", "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    for part in ("simulated", "Stan, seed 1", "beside REML", "restricted ranges"):
        assert part in done.stdout
    assert (tmp_path / "bayesirr_demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.stan
def test_irr_gives_the_numbers_of_python(run, ratings):
    found = run(
        f"irr {FILE} --prior 'sd_item=HalfT(1, df=4)' --level 0.9 --seed 3 --json --save fit.nc "
        "--plot p.svg --tables t.xlsx"
    )
    fit = bi.fit_irr(ratings, prior={"sd_item": bi.HalfT(1, df=4)}, seed=3)
    assert list(found["posterior"][0].values())[1:] == pytest.approx(irr_of(fit, level=0.9))
    assert found["reml"][0]["estimate"] == pytest.approx(irr_of(bi.estimate_irr(ratings))[0])
    assert found["converged"] and found["seed"] == 3
    assert "90% intervals" in Path("p.svg").read_text(encoding="utf-8")
    assert list(pd.read_excel("t.xlsx", sheet_name=None, engine="openpyxl")) == [
        "posterior",
        "reml",
    ]
    assert run("plan fit.nc --n-raters 1 --json")["plan"][0]["estimate"] == pytest.approx(
        irr_of(fit)[0]
    )
    assert "as fitted" in run("sensitivity fit.nc")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"irr {FILE} --engine exact", "Per rater"),
        with_stan(f"irr {FILE} --model crossed", "ICC(Q, k)"),
        with_stan(f"irr {FILE} --by panel --plot p.png --kind noise", "Group minus reference"),
        with_stan(f"irr {FILE} --selected top --share 0.5", "extrapolated from the top 50%"),
        (f"irr {FILE} --no-posterior --method anova --n-raters 5", "k = 5"),
        with_stan(f"restrict {FILE} --shares 0.5:1:0.25 --keep top --plot p.pdf", "75%"),
        (f"sensitivity {FILE} --priors 'mine=half-normal(1)' 'BetaIRR(2, 2)'", "mine"),
        (f"sensitivity {FILE} --shares 0.5,1", "across restricted ranges"),
        with_stan(f"plan {FILE} --true-score 3 --cutoff 4", "probability_clear"),
        ("plan --irr 0.5 --target 0.75", "takes 3 raters"),
        with_stan(f"panel {FILE} --budget 50 --costs cost", "Spent"),
        (f"referees {FILE} --threshold 4", "Usual rate"),
        ("referees --disagreements 3 --n-reviews 10 --selfish-share 0.1 --standard 114", "0.76904"),
        ("referees --standard 114 --plot p.png", "Disagreements needed"),
        ("referees --simulate --selfish-share 0.2 --n-cycles 50 --n-runs 1", "blacklist"),
        with_stan("setup", "CmdStan 2."),
    ],
)
def test_each_mode_prints_its_result(run, line, expected):
    assert expected in " ".join(run(line).split())


def test_a_wide_table_gives_the_classical_forms(run):
    Path("wide.csv").write_text("id;Ann;Bo\na;1;2\nb;3,5;3\nc;5;4\n")
    found = run("irr wide.csv --item id --rater-columns Ann Bo --classical --json")["classical"]
    assert found[2]["form"] == "ICC3" and found[2]["estimate"] == pytest.approx(
        2 * 2 / (49 / 12 + 1)
    )


@pytest.mark.stan
def test_a_saved_panel_fit_funds_and_reports_without_a_refit(run):
    first = run(
        f"panel {FILE} --n-awards S1=2 S2=5 --lottery --save panel.nc --tables fund.csv --plot "
        "p.png --kind raters --json"
    )
    assert (
        sum(row["funded"] for row in first["funding"])
        == pd.read_csv("fund.csv")["funded"].sum()
        == 7
    )
    assert run("panel panel.nc --n-awards S1=2,S2=5 --lottery --json") == first
    run("report panel.nc --n-awards 3 --title Spring")
    assert "6 funded" in Path("bayesirr_report.html").read_text(encoding="utf-8")


@pytest.mark.stan
def test_the_snsf_file_reaches_a_funding_table_close_to_the_real_one(run, public):
    actual = public("snsf").item_values("funded") == "1"
    run("panel --dataset snsf --n-awards one=30 two=31 three=28 four=25 --seed 1 --tables fund.csv")
    table = pd.read_csv("fund.csv", index_col="item")
    assert (
        table["funded"].sum() == actual.sum() and actual[table.index[table["funded"]]].mean() > 0.95
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("irr", "Give a file"),
        ("irr absent.csv", "no file"),
        ("irr scores.csv", "The columns are"),
        ("restrict scores.csv --item proposal --score merit", "--best low or --best high"),
        (f"irr {FILE} --level 95", "--level must be"),
        (f"irr {FILE} --seed x", "not a number"),
        (f"irr {FILE} --prior 'print(1)'", "not a prior"),
        (f"irr {FILE} --prior 'HalfT(-1)'", "proper"),
        (f"irr {FILE} --share 0.2", "go together"),
        (f"irr {FILE} --classical --by panel", "--by cannot be used"),
        (f"irr {FILE} --tables scores.csv", "same file as the input"),
        (f"irr {FILE} --plot absent/p.png", "folder does not exist"),
        with_stan(f"irr {FILE} --plot p.png --kind other", "--kind"),
        (f"panel {FILE} --plot p.png --kind posterior", "--kind"),
        (f"restrict {FILE} --plot p.png --kind noise", "--kind"),
        (f"sensitivity {FILE} --keep bottom", "Give --shares too"),
        (f"sensitivity {FILE} --rank cost", "Give --shares too"),
        (f"irr {FILE} --nonsense", "unrecognized"),
        (f"panel {FILE} --n-awards 500", "more than the items"),
        (f"panel {FILE} --lottery", "exactly one of --n-awards"),
        ("irr --dataset nih --best high", "--best cannot be used"),
        ("referees --disagreements 11 --n-reviews 10 --selfish-share 0.1", "cannot be 11"),
        ("referees --selfish-share 1.5", "--selfish-share must be"),
    ],
)
def test_a_mistake_exits_2_with_one_message(run, line, message):
    before = Path("scores.csv").read_bytes()
    said = run(line, 2)
    assert message in said and said.count("\n") == 1
    assert Path("scores.csv").read_bytes() == before


def test_an_unconverged_fit_exits_3(run, impossible_checks):
    found = run(f"irr {FILE} --n-draws 40 --json", 3)
    assert not found["converged"] and found["posterior"][0]["status"] == "not converged"


def test_the_estimate_is_drawn_at_the_level_printed(run):
    found = run(f"irr {FILE} --no-posterior --level 0.5 --plot p.svg --json")["reml"][0]
    drawn = Path("p.svg").read_text(encoding="utf-8")
    assert f"({found['lower']:.2f} to {found['upper']:.2f})" in drawn and "50% interval" in drawn


def test_a_list_to_fund_needs_no_raters_and_no_compiler(run, ratings):
    line = "fund scores.csv --item proposal --score merit --best low --n-awards 4 --seed 1 --json"
    first = run(f"{line} --engine exact --save fit.nc --plot p.png")
    expected = bi.fit_irr(ratings, engine="exact", seed=1).fund(n_awards=4, pooled=True)
    funded = {row["item"] for row in first["funding"] if row["funded"]}
    assert funded == set(expected.index[expected["funded"]])
    assert run("fund fit.nc --n-awards 4 --json") == first
    run("report fit.nc --n-awards 4")
    assert bi.load("fit.nc").decide(n_awards=4).outcome in Path("bayesirr_report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.stan
def test_cross_validation_of_a_saved_fit_keeps_its_prior(run, monkeypatch):
    monkeypatch.setattr("bayesirr.studies.validation.ENOUGH_HELD_OUT", 1)
    fresh = run(f"panel {FILE} --prior 'sd_rater=LogNormal(3, 0.1)' --save p.nc --seed 1 --json")
    saved = run("panel p.nc --cross-validate --json")
    fit = bi.load("p.nc")
    chosen, default = (
        bi.cross_validate(fit.ratings, prior=x, seed=1).table["mean_squared_error"].iloc[-1]
        for x in ({"sd_rater": bi.LogNormal(3, 0.1)}, None)
    )
    assert saved["cross_validation"][-1]["mean_squared_error"] == pytest.approx(chosen)
    assert chosen != pytest.approx(default) and saved["panel"] == fresh["panel"]


def test_ranges_have_no_rounding_error():
    assert values.numbers(["1:5:0.1"]) == [x / 10 for x in range(10, 51)]


def test_the_checks_that_need_no_compiler_give_pythons_numbers(run, ratings):
    found = run(f"evidence {FILE} --priors 'low=BetaIRR(1, 9)' --plot p.png --json")
    expected = bi.evidence_for_zero(ratings, priors=bi.BetaIRR(1, 9)).bayes_factor
    assert found["evidence_for_zero"][0]["bayes_factor"] == pytest.approx(expected)
    found = pd.DataFrame(run(f"agreement {FILE} --seed 1 --plot p.png --json")["agreement"])
    assert found["estimate"].tolist() == pytest.approx(
        bi.agreement(ratings).summary()["estimate"].tolist()
    )
    line = f"diagnose {FILE} --engine exact --seed 1"
    found = run(f"{line} --save a.nc --plot p.png --kind trace --json")
    expected = bi.fit_irr(ratings, engine="exact", seed=1).predictive_check().tests["p_value"]
    assert [row["p_value"] for row in found["check_tests"]] == expected.tolist()
    assert "What the prior expects" in run("diagnose a.nc --prior-predictive --plot p.png")
    assert "sd_residual" in run("diagnose a.nc --stan-code")
    run(f"{line} --prior 'HalfNormal(0.1)' --save b.nc")
    assert run("compare b.nc a.nc --plot p.png --json")["comparison"][0]["name"] == "a"
    assert "reml_effects" in run(f"irr {FILE} --mean cost --no-posterior --json")


@pytest.mark.stan
def test_covariates_and_criteria_through_the_command_line(run, ratings):
    found = run(f"irr {FILE} --mean cost --noise cost --at cost=10,19 --save a.nc --seed 1 --json")
    assert [row["at"] for row in found["irr_at_chosen"]] == ["cost = 10", "cost = 19"]
    assert [row["estimate"] for row in found["effects"]] == bi.load("a.nc").effects()[
        "estimate"
    ].tolist()
    run("report a.nc")
    assert "What else goes with the scores?" in Path("bayesirr_report.html").read_text("utf-8")
    assert len(run(f"compare {FILE} --models normal crossed --json")["comparison"]) == 2
    table = pd.read_csv("scores.csv")
    table.assign(second=(table["merit"] + table.index % 3) % 9 + 1).to_csv("two.csv", index=False)
    line = "two.csv --item proposal --score merit second --weights 2 1 --best low --seed 1"
    found = run(f"criteria {line} --n-awards 4 --save b.nc --plot p.png --json")
    assert [row["criterion"] for row in found["criteria"]] == ["merit", "second", "total"]
    assert run("criteria b.nc --json")["criteria"] == found["criteria"]
    assert sum(row["funded"] for row in run("fund b.nc --n-awards 4 --json")["funding"]) == 4
    run(f"report {line} --n-awards 4")
    page = Path("bayesirr_report.html").read_text("utf-8")
    for heading in ("each criterion?", "depend on the weights?", "pure noise?", "raters agree?"):
        assert heading in page


def test_nothing_but_json_reaches_standard_output():
    """The solver prints on this file. A library that prints is added, in case it stops."""
    script = (
        "import os, sys, scipy.optimize as o; from bayesirr.present.cli import main; "
        "milp = o.milp; "
        "o.milp = lambda *a, **k: (os.write(1, b'noise'), print('noise'), milp(*a, **k))[-1]; "
        "sys.exit(main())"
    )
    path = Path(__file__).parents[1] / "models" / "cases" / "solver_prints.csv"
    options = "--budget 2600000 --costs cost --rule value --best low --engine exact --seed 1 --json"
    command = [sys.executable, "-c", script, "fund", path, *options.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["funding"] and "noise" in done.stderr
