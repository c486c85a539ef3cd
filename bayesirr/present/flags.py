"""The flags that several commands share. Each is a Python keyword, with that function's default."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayesirr.present import values


@dataclass(frozen=True)
class Flag:
    """A flag with no `value` to name is a switch. A value that ends in '...' takes many words."""

    value: str
    help: str
    convert: Callable[[Any], Any] = lambda given: given


def number(text: str) -> Flag:
    """A flag that takes a number."""
    return Flag("N", text, values.number)


def numbers(text: str) -> Flag:
    """A flag that takes a list or a range of numbers."""
    return Flag("N...", text, values.numbers)


READING = {
    "item": Flag("COLUMN", "what was rated (default: item)"),
    "score": Flag("COLUMN", "the scores (default: score)"),
    "rater": Flag("COLUMN", "who rated"),
    "rater_columns": Flag("COLUMN...", "a wide table's columns of scores", values.words),
    "panel": Flag("COLUMN", "each item's panel"),
    "stage": Flag("COLUMN", "pre, post or nonreader"),
    "best": Flag("low|high", "the better end of the scale"),
    "scale": Flag("SCORE...", "possible scores, rising: 1:9, 1:5:0.1 or C,B,A", values.words),
    "missing": Flag("VALUE...", "values to skip as blanks", values.words),
    "sheet": Flag("NAME", "the worksheet"),
    "decimal": Flag(".|,", "the decimal mark, where it is in doubt"),
}
DATASET = {"dataset": Flag("aibs|nih|snsf", "public data, in place of a file")}
FUNDING = {
    "n_awards": Flag(
        "N...", "awards in each panel: one number, or PANEL=N for each", values.by_panel
    ),
    "share": Flag("N...", "the share to fund, likewise", values.by_panel),
    "budget": Flag("N...", "the money to spend, likewise", values.by_panel),
    "costs": Flag("COLUMN", "each item's cost, with --budget"),
    "lottery": Flag("", "draw lots among items on the funding line"),
    "pooled": Flag("", "let all panels' items compete together"),
}
OUTPUT = {
    "json": Flag("", "print the numbers alone, as JSON"),
    "tables": Flag("FILE", "write all tables to .xlsx, or the main one to .csv"),
    "plot": Flag("FILE", "write the figure to .png, .pdf or .svg"),
    "kind": Flag("NAME", "which figure, where there are several"),
}
SEED = {"seed": number("makes the run repeatable")}
ENGINE = {"engine": Flag("stan|exact", "exact needs no compiler")}
PRIOR = {
    "prior": Flag(
        "PRIOR...", "such as 'HalfNormal(1)', 'sd_item=HalfT(1, df=4)' or brms", values.prior
    )
}
DRAWS = {"n_draws": number("posterior draws over all chains")}
LEVEL = {"level": number("of intervals (default: 0.95)")}
SAMPLING = DRAWS | LEVEL | SEED
FAMILY = {"family": Flag("normal|ordinal", "the default suits the scale")}
MODEL = {"model": Flag("one_way|crossed", "crossed gives raters effects of their own")}
MODEL |= FAMILY
SAVE = {"save": Flag("FILE", "write the fit to a netCDF file (.nc)")}
BY = {"by": Flag("COLUMN", "compare groups of items")}
BOOT = {
    "n_boot": number("bootstrap refits (default: 1000)"),
    "bootstrap": Flag("parametric|items", "the default suits the scale"),
}
K = {"n_raters": number("the k of irr_k")}
SUBSETS = {
    "shares": numbers("shares of items to keep, such as 0.2,0.5,1 or 0.1:1:0.1"),
    "keep": Flag("top|bottom|both", "the end to keep"),
    "rank": Flag("COLUMN", "orders the items, lowest first, in place of their mean score"),
}

FITTING = ("model", "family", "engine", "prior", "n_draws", "seed")


def dashed(name: str) -> str:
    """A keyword as a flag."""
    return "--" + name.replace("_", "-")
