import os
import shutil
import sys
from functools import cache

import matplotlib
import pytest
from hypothesis import settings
from references import FURTHER_VARIABLE, read_table

import bayesirr as bi

# The workers inherit this. Each has one core, so further BLAS threads would only wait and spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

STAN_FIXTURES = {"panel_fit", "impossible_checks"}


def _marks_that_cannot_run():
    marks = set()
    if not os.environ.get(FURTHER_VARIABLE):
        marks.add("further_data")
    if sys.version_info < (3, 12):
        marks.add("arviz")
    if not shutil.which("chromium") and not os.environ.get("BAYESIRR_FAIL_ON_SKIP"):
        marks.add("browser")
    if os.name != "posix":
        marks.add("posix")
    return marks


def pytest_report_header():
    return [f"deselected here: tests marked {mark}" for mark in sorted(_marks_that_cannot_run())]


# First, so that `-m` sees the marks that fixtures imply.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    unavailable = _marks_that_cannot_run()
    kept = []
    deselected = []
    for item in items:
        if STAN_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.stan)
        if any(item.get_closest_marker(mark) for mark in unavailable):
            deselected.append(item)
        else:
            kept.append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = kept


def _refuse_the_compiler():
    pytest.fail("This test needs a compiler. Mark it `stan`.")


# A hook, since an autouse fixture would start after the module's and the session's fixtures.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keep from each test whatever its marks do not ask for."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("stan"):
            patch.setattr("bayesirr.stan.compiler.find_toolchain", _refuse_the_compiler)
            # A child process does not see the patch, but stops at a CMDSTAN that is not one.
            patch.setenv("CMDSTAN", "this-test-needs-the-stan-mark")
        if not item.get_closest_marker("further_data"):
            patch.delenv(FURTHER_VARIABLE, raising=False)
        return (yield)


def _fail_if_skipped(report):
    if report.skipped and os.environ.get("BAYESIRR_FAIL_ON_SKIP"):
        report.outcome = "failed"
        report.longrepr = f"BAYESIRR_FAIL_ON_SKIP is set, and this was skipped: {report.longrepr}"
        # pytest counts no failure in a report that carries this attribute.
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@cache
def _load(name):
    try:
        return bi.datasets.load(name)
    except bi.RatingsError as error:
        if "Could not download" not in str(error):
            raise
        return str(error)


@pytest.fixture(scope="session")
def public():
    """`datasets.load`, which skips the test if the file cannot be downloaded."""

    def load(name):
        found = _load(name)
        if isinstance(found, str):
            pytest.skip(found)
        return found

    return load


@pytest.fixture(scope="session")
def data_set(public):
    """A public, simulated or further data set by name. A public one has its own reading options."""

    def load(name, **options):
        if name in bi.datasets.SOURCES:
            return public(name)
        return read_table(name, **options)

    return load


@pytest.fixture(scope="session")
def small_round():
    return bi.simulate_panel(n_panels=2, n_items=14, n_raters=8, seed=1)


@pytest.fixture(scope="session")
def panel_fit(small_round):
    return bi.fit_panel(small_round.ratings, progress=False, seed=1)


@pytest.fixture
def impossible_checks(monkeypatch):
    """Makes every Stan fit fail its checks."""
    monkeypatch.setattr("bayesirr.stan.diagnostics.LEAST_ESS", 10**9)
