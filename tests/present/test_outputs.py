import base64
import html
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from support import from_rows, irr_of

import bayesirr as bi
from bayesirr.present.view import KINDS

pytestmark = pytest.mark.filterwarnings("ignore:Glyph", "ignore:No installed font")

LABELS = ["=1+1", "<b>x</b>", "$a_b$", r"$\oops{$", "007", "_under", "@SUM(A1)", "{=A1}", "名前"]


@pytest.fixture(scope="module")
def ratings():
    table = bi.simulate_panel(
        n_panels=2, n_items=12, n_raters=5, share_discussed=0, seed=1
    ).ratings.table
    for column in ("item", "rater", "panel"):
        table[column] = table[column].replace(
            dict(zip(table[column].unique(), LABELS, strict=False))
        )
    return bi.read_ratings(table, rater="rater", panel="panel", best="low", scale=range(1, 10))


def with_criteria(ratings):
    table = ratings.table
    table[LABELS[2]] = table["score"] + np.random.default_rng(1).normal(size=len(table))
    return bi.read_ratings(table, score=["score", LABELS[2]], panel="panel", best="low")


@pytest.fixture(scope="module")
def results(ratings):
    fit, panel = bi.fit_irr(ratings, seed=1), bi.fit_panel(ratings, seed=1)
    priors = dict.fromkeys(LABELS[:6], bi.HalfNormal(1))
    found = [
        ratings,
        fit,
        bi.compare_irr(fit),
        bi.estimate_irr(ratings),
        bi.fit_irr(ratings, by="panel", engine="exact"),
        bi.classical_icc(from_rows([[1, 2], [3, 3], [5, 4]])),
        bi.range_restriction(ratings, engine="exact"),
        bi.prior_sensitivity(ratings, priors=priors),
        bi.prior_sensitivity(ratings, priors=priors, shares=[0.5, 1]),
        bi.prior_sensitivity(panel, priors={LABELS[3]: bi.HalfNormal(1)}, seed=1),
        bi.implied_prior(),
        bi.zero_by_chance(ratings, irr=0.1),
        bi.plan_review(fit, true_score=3, cutoff=4),
        panel,
        panel.decide(n_awards=11),
        panel.predictive_check(),
        bi.prior_predictive(ratings, seed=1),
        bi.compare_models({LABELS[2]: fit, LABELS[3]: panel}),
        bi.evidence_for_zero(ratings, priors=priors),
        bi.agreement(ratings, seed=1),
        bi.fit_criteria(with_criteria(ratings), seed=1),
        bi.weight_sensitivity(with_criteria(ratings), n_awards=4, seed=1),
        bi.cross_validate(ratings, n_folds=1, seed=1),
        bi.referees.blacklist_thresholds(standard=114),
        bi.referees.compare_strategies(selfish_share=0.2, n_runs=1, n_cycles=20),
        bi.referees.screen(ratings, threshold=5),
    ]
    return {type(result): result for result in found}


@pytest.mark.stan
@pytest.mark.parametrize(
    ("of", "kind"),
    [(of, kind) for of in KINDS for kind in KINDS[of]],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_every_plot_draws_on_the_axes_given(results, of, kind):
    ax, before = Figure().subplots(), pyplot.get_fignums()
    result = results[of]
    if kind == "effects":
        adjusted = bi.compare_irr(bi.fit_irr(results[bi.Ratings], mean="panel", noise="panel"))
        result = next(x for x in (adjusted, adjusted.fit, adjusted.estimate) if type(x) is of)
    elif not KINDS[of][kind].when(result):
        result = bi.fit_irr(result.ratings, engine="exact")
    assert bi.plot(result, kind=kind, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert ax.has_data() and ax.get_xlabel() and pyplot.get_fignums() == before


@pytest.mark.stan
def test_the_restriction_plot_shows_the_table(results):
    result = next(x for x in results.values() if hasattr(x, "predicted"))
    ax = bi.plot(result, keep="top", ax=Figure().subplots())
    line = next(line for line in ax.lines if line.get_label().startswith("Posterior"))
    rows = result.table.query("keep == 'top' and method == 'bayes' and n_items >= 10")
    np.testing.assert_allclose(
        line.get_xydata(), np.column_stack([100 * rows["share"], rows["estimate"]])
    )


@pytest.mark.stan
def test_a_whole_funding_table_plots_and_reports_but_a_part_does_not(results, tmp_path):
    table = next(x for x in results.values() if hasattr(x, "fund")).fund(n_awards=3)
    assert "Funding line" in bi.plot(table, ax=Figure().subplots()).get_legend_handles_labels()[1]
    assert "6 funded" in bi.write_report(table, tmp_path / "r.html").read_text(encoding="utf-8")
    with pytest.raises(bi.RatingsError, match="whole table"):
        bi.plot(table.head(3))


@pytest.mark.stan
def test_every_result_prints_and_escapes(results):
    for result in results.values():
        assert repr(result).startswith(result.printout().title)
        assert "<b>x" not in result._repr_html_()


@pytest.mark.stan
def test_the_report_is_self_contained_and_labels_stay_text(results, tmp_path):
    page = bi.write_report(
        results.values(), tmp_path / "r.html", title="<script>x</script>"
    ).read_text(encoding="utf-8")
    assert "<script>x" not in page and "<b>x" not in page
    assert all(label in html.unescape(page) for label in LABELS)
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    pictures = "".join(base64.b64decode(x).decode() for x in re.findall(r'base64,([^"]*)"', page))
    assert all(f">{html.escape(label)}<" in pictures for label in LABELS)


@pytest.mark.stan
def test_a_report_from_ratings_has_findings_methods_and_the_seed(ratings, tmp_path):
    page = bi.write_report(ratings, tmp_path / "r.html", seed=123, n_awards=3).read_text(
        encoding="utf-8"
    )
    estimate, lower, upper = irr_of(bi.fit_irr(ratings, engine="exact"))
    assert f"{estimate:.2f} ({lower:.2f} to {upper:.2f})" in page
    for part in (
        "6 funded",
        "seed 123",
        "R-hat",
        "HalfT",
        "Erosheva, E. A.",
        "Johnson, V. E.",
        bi.__version__,
    ):
        assert part in page


@pytest.mark.stan
def test_a_report_says_what_it_left_out(tmp_path):
    ratings = from_rows([[1, 2], [3, 5], [4, 4]])
    page = bi.write_report(ratings, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Analyses left out" in page and "which end of the scale is best" in page


@pytest.mark.stan
def test_spreadsheets_keep_labels_as_text_and_numbers_unrounded(results, tmp_path):
    funding = next(x for x in results.values() if hasattr(x, "by_panel"))
    book = openpyxl.load_workbook(bi.write_tables(list(results.values()), tmp_path / "t.xlsx"))
    rows = list(book["funding"].iter_rows(min_row=2))
    assert [row[0].value for row in rows] == list(funding.table.index)
    assert {row[0].data_type for row in rows} == {"s"}
    assert [row[2].value for row in rows] == pytest.approx(
        list(funding.table["estimate"]), rel=1e-14
    )
    table = pd.read_csv(bi.write_tables(funding, tmp_path / "t.csv"), dtype={"item": str})
    assert {"'=1+1", "'@SUM(A1)", "007", "名前"} <= set(table["item"])
    np.testing.assert_allclose(table["estimate"], funding.table["estimate"], rtol=1e-14)
