import os
from functools import cache
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import settings

import bayesirr as bi

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
def reference():
    """A table from the folder of other packages' answers and further data sets."""

    def read(name):
        folder = os.environ.get("BAYESIRR_REFERENCE")
        if not folder:
            pytest.skip(f"{name} is not public; BAYESIRR_REFERENCE names its folder")
        return pd.read_csv(Path(folder, name))

    return read


@pytest.fixture(scope="session")
def real(public, reference):
    """Any real data set by name."""

    def load(name, **options):
        if name in bi.datasets.SOURCES:
            return public(name)
        table = reference(f"data/{name}.csv")
        has_raters = "rater" in table and table["rater"].notna().all()
        return bi.read_ratings(table, rater="rater" if has_raters else None, **options)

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
