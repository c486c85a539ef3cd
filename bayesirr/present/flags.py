"""The flags that several commands share. Each is a Python keyword, with that function's default."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayesirr.present import values


@dataclass(frozen=True)
class Flag:
    """A flag with no `value` to name is a switch, and so is one whose value is in brackets.

    A value that ends in '...' takes many words.
    """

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
    "item": Flag(
        "COLUMN...",
        "what was rated (default: item); several columns make a key",
        values.one_or_many,
    ),
    "no_item": Flag("", "there is no such column, so number the rows"),
    "score": Flag(
        "COLUMN...", "the scores (default: score), or several criteria", values.one_or_many
    ),
    "weights": Flag(
        "N...", "of the criteria (default: equal), or COLUMN=N for each", values.weights
    ),
    "incomplete": Flag("skip|average", "what to do with a rating that lacks some criteria"),
    "rater": Flag("COLUMN...", "who rated; source is the file or sheet", values.one_or_many),
    "rater_columns": Flag(
        "COLUMN...", "a wide table's columns of scores, or SCORE=NAME for each seat", values.seats
    ),
    "item_columns": Flag(
        "COLUMN...", "the columns of scores, if each row is a rater", values.words
    ),
    "panel": Flag("COLUMN", "each item's panel"),
    "stage": Flag(
        "COLUMN...", "holds pre, post or nonreader; or pre=COLUMN post=COLUMN", values.stages
    ),
    "best": Flag("low|high", "the better end of the scale"),
    "scale": Flag("SCORE...", "possible scores, rising: 1:9, 1:5:0.1 or C,B,A", values.words),
    "missing": Flag("VALUE...", "values to skip as blanks", values.words),
    "where": Flag("COLUMN=VALUE...", "read only these rows", values.conditions),
    "repeats": Flag("last|first|mean|keep", "what to do where a rater scored an item twice"),
    "summaries": Flag("LABEL...", "totals and the like to skip, or none", values.labels),
    "match_case": Flag("true|false", "whether P01 and p01 are different", values.truth),
    "sheet": Flag("NAME...", "the worksheet, or several to stack", values.one_or_many),
    "encoding": Flag("NAME", "of a text file, such as cp1250"),
    "decimal": Flag(".|,", "the decimal mark, where it is in doubt"),
}
DATASET = {
    "dataset": Flag("aibs|nih|snsf", "public data, in place of a file"),
    "criteria": Flag("", "with --dataset: its criteria, in place of the overall score"),
}
FUNDING = {
    "n_awards": Flag(
        "N...", "awards in each panel: one number, or PANEL=N for each", values.by_panel
    ),
    "share": Flag("N...", "the share to fund, likewise", values.by_panel),
    "budget": Flag("N...", "the money to spend, likewise", values.by_panel),
    "costs": Flag(
        "COLUMN...", "each item's cost: a column, or a file and its column", values.one_or_many
    ),
    "rule": Flag("rank|value", "go down the ranking (default), or buy the most top items"),
    "threshold": Flag("SCORE", "the worst adjusted score that can be funded", values.score),
    "lottery": Flag("[all]", "draw lots on the funding line, or among all that reach --threshold"),
    "reserve": Flag("N...", "name this many of those next in line, likewise", values.by_panel),
    "exclude": Flag("ITEM...", "items that take no part", values.listed_labels),
    "pooled": Flag(
        "[scores]",
        "all panels compete, taken to be equally good; or with a score meaning the same in all",
    ),
}
FOLLOW_UP = {
    "explain": Flag("ITEM...", "explain these decisions to their applicants", values.listed_labels),
    "next_reviews": number("say where this many more reviews are best spent"),
    "conflicts": Flag("FILE", "with --next-reviews: item and rater pairs to avoid"),
    "max_load": number("with --next-reviews: the most extra reviews for one rater"),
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
COVARIATES = {
    "mean": Flag("COLUMN...", "covariates of the score; 'factor(year)' makes numbers levels"),
    "noise": Flag("COLUMN...", "covariates of the raters' noise"),
}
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
