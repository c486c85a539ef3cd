"""The notebooks, and the examples in the README and the manual, run as they are written."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

import bayesirr as bi
from bayesirr.present.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOTEBOOKS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.long] if at else [])
    for at, path in enumerate(sorted(ROOT.glob("notebooks/*.ipynb")))
]


def need_data(text, public):
    for name in re.findall(r'(?:datasets\.load\("|--dataset )(\w+)', text):
        public(name)


@pytest.mark.stan
@pytest.mark.parametrize("path", NOTEBOOKS)
def test_a_notebook_runs_from_top_to_bottom(path, public, tmp_path):
    book = nbformat.read(path, 4)
    code = [cell for cell in book.cells if cell.cell_type == "code"]
    need_data(" ".join(cell.source for cell in code), public)
    assert all(cell.execution_count for cell in code), "commit notebooks with their outputs"
    NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in code for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert "NOT CONVERGED" not in str(outputs)


@pytest.mark.stan
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLES.search(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.stem,
)
def test_a_pages_examples_run(page, public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = bi.simulate_panel(
        n_panels=2, n_items=25, n_raters=8, share_discussed=0, seed=1
    ).ratings.table
    number = table["item"].str[1:].astype(int)
    table = table.assign(gender=number.mod(2).map({0: "F", 1: "M"}), cost=100 + 5 * number)
    table.rename(columns={"item": "proposal", "rater": "reviewer", "score": "merit"}).to_csv(
        "scores.csv", index=False
    )
    scope = {}
    for language, text in EXAMPLES.findall(page.read_text(encoding="utf-8")):
        need_data(text, public)
        if language == "python":
            exec(text, scope)
            pyplot.close("all")
        else:
            for line in re.findall(r"^\$ bayesirr (.*)", text.replace("\\\n", ""), re.MULTILINE):
                assert main(shlex.split(line, comments=True)) == 0, line


FUNCTIONS = {
    f"{module.__name__}.{name}": function
    for module in (bi, bi.referees)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
}


@pytest.mark.stan
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_says_what_it_returns_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ratings = bi.simulate_panel(n_panels=1, n_items=30, n_raters=8, share_discussed=0, seed=1)[0]
    ratings.table.rename(columns={"item": "proposal", "score": "merit"}).to_csv("scores.csv")
    counts = {"rater": list("ABCDE"), "n_reviews": 10, "disagreements": range(5)}
    pd.DataFrame(counts).to_csv("counts.csv")
    text = inspect.getdoc(FUNCTIONS[name])
    examples = doctest.DocTestParser().get_examples(text)
    assert "Returns\n-------" in text and examples
    scope = {"bi": bi, "ratings": ratings}
    for example in examples:
        exec(example.source, scope)
    pyplot.close("all")


def test_each_layout_in_the_manual_reads_with_the_call_beside_it(tmp_path):
    text = (ROOT / "docs/data.md").read_text(encoding="utf-8")
    layouts = re.findall(r"`(read_ratings\(path, .*?)`\n[^|]*((?:\|.*\n)+)", text)
    assert len(layouts) == 12
    for call, table in layouts:
        rows = [line[2:-2].replace(" | ", ",") for line in table.splitlines() if "---" not in line]
        (path := tmp_path / "scores.csv").write_text("\n".join(rows))
        found = eval(f"bi.{call}", {"bi": bi, "path": path}).pre_scores()
        assert found.items.mean.tolist() == [7, 4] and len(found) == 4, call


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert not [name for name in [*bi.__all__, *bi.referees.__all__] if name not in text]
