"""Other programs' answers, and the tables behind them. reference/README.md gives the sources."""

import os
from pathlib import Path

import pandas as pd
import pytest

import bayesirr as bi

FOLDER = Path(__file__).parent / "reference"
FURTHER_VARIABLE = "BAYESIRR_REFERENCE"


def further(*values):
    """A parameter set that needs data which are not public."""
    return pytest.param(*values, marks=pytest.mark.further_data)


def further_folder():
    if not os.environ.get(FURTHER_VARIABLE):
        pytest.fail("This test reads data that are not public. Mark it `further_data`.")
    return Path(os.environ[FURTHER_VARIABLE])


def answers(origin, name):
    """The table of answers for the "simulated", "public" or "further" data sets."""
    if origin == "further":
        table = pd.read_csv(further_folder() / "reference" / f"{name}.csv")
        table = table[~table["data"].isin(list(bi.datasets.SOURCES))]
    else:
        table = pd.read_csv(FOLDER / origin / f"{name}.csv")
    assert len(table) > 0
    return table


def read_table(name, **options):
    """The ratings of a simulated or a further data set."""
    path = FOLDER / "simulated" / "data" / f"{name}.csv"
    if not path.exists():
        path = further_folder() / "data" / f"{name}.csv"
    table = pd.read_csv(path)
    has_raters = "rater" in table and table["rater"].notna().all()
    return bi.read_ratings(table, rater="rater" if has_raters else None, **options)
