"""The report and the private pages: what they hold, and how they behave in a browser."""

import base64
import gzip
import html
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import matplotlib
import numpy as np
import pandas as pd
import pytest
import rounds
from matplotlib.figure import Figure

import bayesirr as bi
from bayesirr.common.result import in_words
from bayesirr.decisions.funding import Funding
from bayesirr.present.report.wording import Wording
from bayesirr.studies.restriction import RangeRestriction

ODD = ["=1+1", "</script><img src=x onerror=alert(1)>", 'say "no", twice', "名前", "Item one"]
WIDTHS = [1200, 390]


def whole_text(path):
    """The page, with its pictures and its script's data unpacked."""
    page = path.read_text("utf-8")
    parts = [base64.b64decode(x).decode() for x in re.findall(r'svg\+xml;base64,([^"]*)"', page)]
    packed = re.findall(r'id="data">([^<]*)<', page)
    parts += [gzip.decompress(base64.b64decode(x)).decode() for x in packed]
    text = html.unescape(" ".join([page, *parts]))
    return re.sub(r'base64,[^"]*"|id="data">[^<]*<', "", text)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    table = rounds.Round(1, n_items=150).table
    table["item"] = table["item"].replace({f"P{n}": label for n, label in enumerate(ODD)})
    costs = dict(zip(table["item"].unique(), 100_000 + 1000 * np.arange(150), strict=True))
    rule = {"budget": 4e6, "costs": costs, "lottery": True}
    results = bi.overview(rounds.read(table, summaries=[]), engine="exact", seed=1, **rule)
    path = tmp_path_factory.mktemp("report") / "report.html"
    bi.write_report(results, path, item_name="application", rater_name="judge")
    return path, {type(result): result for result in results}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as driver:
        found = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield found
        found.close()


@contextmanager
def opened(browser, path, width, script=True):
    """A page that must log no error and ask for nothing."""
    page = browser.new_page(viewport={"width": width, "height": 800}, java_script_enabled=script)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    own = (path.as_uri(), "data:", "blob:")
    page.on("request", lambda x: None if x.url.startswith(own) else faults.append(x.url))
    page.goto(path.as_uri())
    if script:
        page.wait_for_selector("body.live")
    yield page
    page.close()
    assert not faults


def first_cells(box):
    return box.locator("tbody > tr > td:first-child").all_text_contents()


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.parametrize("width", WIDTHS)
def test_the_slider_gives_pythons_numbers_and_marks_the_kept_items(browser, report, width):
    path, results = report
    sweep = results[RangeRestriction]
    with opened(browser, path, width) as page:
        for keep, percent in (("top", 20), ("bottom", 63), ("top", 100)):
            page.get_by_label(f"Keep the {keep}").check()
            page.get_by_label("The share to keep").fill(str(percent - 1))
            chosen = "keep == @keep and share == @percent / 100"
            for _, row in sweep.table.query(chosen).iterrows():
                expected = in_words(row[["estimate", "lower", "upper"]])
                assert page.inner_text(f"[data-show={row['method']}]") == expected
            band = sweep.predicted.query(chosen).iloc[0]
            assert (
                page.inner_text("[data-show=predicted]") == f"{band.lower:.2f} to {band.upper:.2f}"
            )
            kept, axes = (page.locator(name).bounding_box() for name in (".kept", ".axes"))
            share = band["n_items"] / 150
            assert kept["width"] / axes["width"] == pytest.approx(share, abs=0.01)
            start = (kept["x"] - axes["x"]) / axes["width"]
            assert start == pytest.approx(0 if keep == "top" else 1 - share, abs=0.01)


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.parametrize("width", WIDTHS)
def test_tables_search_sort_explain_and_save(browser, report, width):
    path, results = report
    decision = results[Funding]
    table = decision.table
    with opened(browser, path, width) as page:
        box = page.locator(".table").first
        box.get_by_role("button", name="Show all 150").click()
        assert sorted(first_cells(box)) == sorted(table.index)
        for expected in (table["cost"].sort_values(), table["cost"].sort_values(ascending=False)):
            box.get_by_role("button", name="Cost").click()
            assert first_cells(box) == expected.index[:100].tolist()
        with page.expect_download() as saving:
            box.get_by_role("button", name="Save as CSV").click()
        saved = pd.read_csv(saving.value.path(), index_col="Application")
        assert "'=1+1" in saved.index
        saved = saved.rename({"'=1+1": "=1+1"})
        assert saved.index.tolist() == expected.index.tolist()
        for heading, column in (("Adjusted score", "adjusted_score"), ("Mean score", "raw_mean")):
            np.testing.assert_allclose(saved[heading], table.loc[saved.index, column], rtol=1e-14)

        for label in ("P14", *ODD):
            box.get_by_role("searchbox").fill(label)
            assert first_cells(box)[0] == label and len(first_cells(box)) <= 11
            box.locator("tbody button").first.click()
            found = decision.explain(label)
            said = box.locator(".why p").inner_text()
            assert said.startswith(f"{label} is") and "every application is drawn" in said
            assert re.findall(r"[\d.]+", said) == re.findall(r"[\d.]+", found.paragraph)
        box.get_by_role("searchbox").fill("won the draw")
        assert set(first_cells(box)) == set(table.index[table["funded"] & table["in_lottery"]])


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.parametrize("script", [True, False])
def test_nothing_is_cut_off_on_a_phone_and_the_page_reads_without_a_script(browser, report, script):
    path, results = report
    table = results[Funding].table
    with opened(browser, path, 390, script) as page:
        for summary in page.locator("section > details > summary:has(h3)").all():
            summary.click()
        widths = page.evaluate(
            "[document.documentElement, ...document.querySelectorAll('.scroll')]"
            ".map(x => x.scrollWidth - x.clientWidth)"
        )
        assert max(widths) <= 1
        sizes = page.evaluate("[...document.images].map(x => x.clientWidth / x.naturalWidth)")
        assert min(sizes) > 0.9
        winners = [
            x.split(" won")[0].split(" not by")[0]
            for x in page.locator(".awards li").all_inner_texts()
        ]
        assert sorted(winners) == sorted(table.index[table["funded"]])
        assert page.locator(".awards li:has-text('not by raw mean')").count() == np.sum(
            table["funded"] & ~table["funded_by_raw_mean"]
        )
        assert len(first_cells(page.locator(".table").first)) == (100 if script else 150)
        if script:
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            assert len(first_cells(page.locator(".table").first)) == 150


@pytest.mark.slow
def test_the_page_is_in_the_readers_order_and_words(report):
    path, results = report
    page = path.read_text("utf-8")
    headings = re.findall(r"<h2[^>]*>(.*?)</h2>", page)
    assert headings[:4] == ["The awards", "Main findings", "The decision", "Reliability"]
    methods = re.search(r'id="methods">(.*?)</p>', page)[1]
    assert "half-t with 3 degrees" in methods and not re.search(r"\w_\w|=|~", methods)
    text = re.sub(r"<style>.*?</style>|<script.*?</script>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert not re.search(r"(?<![-\w])(item|rater)s?\b(?! one)", text, re.IGNORECASE)
    assert "an application" in text and "101,000" in text and "101,000.0" not in text
    assert f"takes {results[Funding].table['funded'].mean():.0%} of applications" in text
    assert "for the top 20% depend" in text and "for the round as a whole" in text


@pytest.mark.slow
def test_one_thing_has_one_figure(report):
    _, results = report
    by_name = {kind.__name__: result for kind, result in results.items()}
    pair = by_name["IrrComparison"]
    whole = by_name["RangeRestriction"].table.query("share == 1").set_index("method")
    by_prior = by_name["PriorSensitivity"].table
    for result, method, at in ((pair.fit, "bayes", 0), (pair.estimate, "reml", -1)):
        expected = result.summary().loc["irr_1"]
        np.testing.assert_allclose(whole.loc[method, expected.index], [expected] * 2)
        np.testing.assert_allclose(by_prior[expected.index].iloc[at], expected)


@pytest.mark.stan
@pytest.mark.parametrize("prefix", ["Dr Quill ", "9071"])
def test_hidden_names_and_private_pages(prefix, tmp_path):
    table = rounds.Round(2, n_items=40, pool=6, sd_rater=1).table
    table["rater"] = prefix + table["rater"].str[1:]
    table["item"] = table["item"].replace({"P0": "a/b", "P1": "A?B", "P2": "../up"})
    ratings = rounds.read(table, summaries=[])
    fit = bi.fit_irr(ratings, model="crossed", seed=1)
    decision = fit.decide(n_awards=8)
    results = [fit, decision, bi.referees.screen(ratings, threshold=5)]
    results.append(bi.fit_irr(ratings, mean="rater", seed=1))
    assert prefix in whole_text(bi.write_report(results, tmp_path / "a.html"))
    hidden = whole_text(bi.write_report(results, tmp_path / "b.html", hide_names=True))
    assert not re.search(rf"(?<![\d.]){prefix}\d(?!\d)", hidden) and "No. 6" in hidden

    labels = {*table["item"], *table["rater"]}
    for source, n_pages in ((decision, 40), (fit, 6)):
        files = bi.write_pages(source, tmp_path / "pages")
        assert len({path.name.casefold() for path in files.values()}) == n_pages
        for label, path in files.items():
            words = f" {re.sub('<[^>]*>|[,.] ', ' ', whole_text(path))} "
            assert path.parent == tmp_path / "pages"
            assert {x for x in labels if f" {x} " in words} == {label}
    for label, row in fit.raters().iterrows():
        page = files[label].read_text("utf-8")
        assert in_words(row[["estimate", "lower", "upper"]]) in page
        assert ("harsher than average" in page) == (row["lower"] > 0)


def test_our_words_change_and_the_users_do_not():
    wording = Wording("entry", "expert", frozenset(["Main item list"]))
    text = "An item's rater, a rater of items, inter-rater, 'an item', Item 3, Main item list."
    expected = (
        "An entry's expert, an expert of entries, inter-rater, 'an item', Item 3, Main item list."
    )
    assert wording.prose(text) == expected
    assert Wording("thesis/theses").prose("Items of an item") == "Theses of a thesis"


@pytest.mark.slow
def test_threads_leave_matplotlibs_settings_alone(tmp_path):
    estimate = bi.estimate_irr(bi.simulate_ratings(n_items=20, seed=1), seed=1)
    names = ["svg.fonttype", "svg.hashsalt"]
    before = [matplotlib.rcParams[name] for name in names]
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(bi.write_report, estimate, tmp_path / f"{n}.html") for n in range(3)]
        while not all(job.done() for job in jobs):
            assert [matplotlib.rcParams[name] for name in names] == before
    assert all("Reliability of one rater" in whole_text(job.result()) for job in jobs)


@pytest.mark.slow
def test_a_large_round_lists_every_item(tmp_path):
    ratings = bi.simulate_ratings(n_items=6000, n_raters=2, seed=1)
    decision = bi.fit_irr(ratings, engine="exact", n_draws=200, seed=1).decide(share=0.1)
    page = bi.write_report(decision, tmp_path / "r.html").read_text("utf-8")
    assert set(re.findall(r"<tr><td>(P\d+)</td>", page)) == set(ratings.item.names)


@pytest.mark.slow
def test_the_plots_name_the_items_at_the_line_and_part_the_two_ends(report):
    _, results = report
    fit = bi.fit_irr(results[Funding].ratings, engine="exact", seed=1)
    decision = fit.decide(n_awards=8, lottery=True)
    table = decision.table
    with pytest.warns(UserWarning) as caught:
        ax = Figure().subplots()
        bi.plot(
            bi.evidence_for_zero(decision.ratings, priors={"\U0001e4d0": bi.BetaIRR(1, 1)}), ax=ax
        )
    assert "No installed font can draw" in str(caught[0].message)
    ax = Figure().subplots()
    bi.plot(decision.table.rename(dict(zip(ODD, "abcde", strict=True))), kind="line", ax=ax)
    named = [text.get_text() for text in ax.get_yticklabels()]
    drawn = table[table["in_lottery"] & ~table.index.isin(ODD)]
    assert set(drawn.index) <= set(named)
    line = decision.lines().iloc[0]
    assert ((drawn["rank_lower_50"] <= line) & (line <= drawn["rank_upper_50"])).all()
    ax = bi.plot(results[RangeRestriction], ax=Figure().subplots())
    assert [x.get_xlabel().split()[-1] for x in ax.figure.axes] == ["top", "bottom"]
    assert min(curve.get_xdata().min() for curve in ax.lines) >= 100 * 9.5 / 150


def test_a_name_is_hidden_however_it_is_spelt_and_our_words_are_not():
    secrets = frozenset(["Zoë O'Brien", "Fund", "Ann Lee", "7"])
    wording = Wording(labels=secrets | {"Ann_Lee_2027"}, secrets=secrets, hide_names=True)
    for text in ("Zoe O’Brien", "ZOË  O'BRIEN", "Ann_Lee_2027", "rater[7]", "x[Ann L…ee]"):
        assert not re.search("zo|brien|ann|lee|\\[7", wording.label(text), re.IGNORECASE)
    assert wording.label("Fund") != wording.label("Ann Lee")
    assert wording.prose("Fund 7 items") == "Fund 7 items"
    assert "Lee" not in wording.prose("Ann_Lee_2027 is funded, in 'Ann Lee'.")


@pytest.mark.slow
def test_panels_named_after_their_chairs_stay_apart_and_private(tmp_path):
    table = rounds.Round(3, n_items=20, pool=4).table
    table["rater"] = table["rater"].map(
        {f"R{n}": x for n, x in enumerate(["Abe", "Bo", "Cy", "Di"])}
    )
    table["chair"] = np.where(table["item"].str.len() == 2, "Abe", "Bo")
    fit = bi.fit_irr(rounds.read(table, panel="chair"), engine="exact", seed=1)
    decision = fit.decide(n_awards={"Abe": 2, "Bo": 3})
    page = whole_text(bi.write_report(decision, tmp_path / "r.html", hide_names=True))
    assert page.count("<li>") == 5 and not re.search(r"\b(Abe|Bo)\b", page)
    assert "3 awards in its panel" in decision.explain("P11").paragraph
