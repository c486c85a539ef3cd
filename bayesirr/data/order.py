"""Ordering items from best to worst."""

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import Labels, as_text, distinct_cells
from bayesirr.data.numbers import Marks, read_numbers
from bayesirr.data.ratings import Ratings


def tied_ranks(values: np.ndarray) -> np.ndarray:
    """Dense ranks from 0, in which values that differ only by rounding error are equal."""
    order = np.argsort(values, kind="stable")
    tolerance = 1e-10 * np.ptp(values) + 4 * np.spacing(np.abs(values).max())
    ranks = np.empty(len(values), dtype=int)
    ranks[order] = np.r_[0, np.cumsum(np.diff(values[order]) > tolerance)]
    return ranks


def best_first(ratings: Ratings, *, rank: str | None = None) -> np.ndarray:
    """Item codes from best to worst: by the `rank` column if named, then by mean score.

    Among equal means the item with the worse worst score ranks lower, as in Erosheva et al.
    (2021). Our further rules are more ratings first, less spread first, then the label. Items
    that reach the label are alike to the one-way model, so renaming cannot change its results.
    """
    cost = -ratings.direction("Ordering items from top to bottom")
    items = ratings.items
    worst = np.full(ratings.n_items, -np.inf)
    np.maximum.at(worst, ratings.item.codes, cost * ratings.score)
    keys = [tied_ranks(cost * items.mean), worst, -items.size, tied_ranks(items.within)]
    if rank is not None:
        keys.insert(0, item_numbers(ratings, rank))
    by_label = np.argsort(ratings.item.names.astype(np.dtypes.StringDType()), kind="stable")
    return by_label[np.lexsort([key[by_label] for key in reversed(keys)])]


def item_numbers(
    ratings: Ratings, name: str, *, money: bool = False, needed: np.ndarray | bool = True
) -> np.ndarray:
    """A column with one number for each item that is `needed`, such as a rank or a cost."""
    cells = ratings.other_column(name)
    return number_each(ratings.item, cells, name, ratings.account.marks, money, needed)


def number_each(
    item: Labels,
    column: np.ndarray,
    name: str,
    marks: Marks,
    money: bool,
    needed: np.ndarray | bool,
) -> np.ndarray:
    """`item_numbers`, from the cells of a column and the item of each."""
    codes, cells = distinct_cells(column)
    try:
        numbers = read_numbers(cells, marks, money=money)[0][codes]
    except RatingsError as error:
        raise RatingsError(f"Column '{name}': {error}") from None
    # A number may be given once, beside just one of the item's ratings.
    found = pd.Series(numbers).groupby(item.codes).agg(["min", "max"])
    unread = np.isnan(numbers) & np.array([bool(as_text(cell)) for cell in cells])[codes]
    faults = {
        "is not a number": np.bincount(item.codes, unread) > 0,
        "is blank": found["min"].isna().to_numpy(),
        "varies within the item": (found["min"] < found["max"]).to_numpy(),
    }
    for fault, bad in faults.items():
        if (bad & needed).any():
            raise RatingsError(
                f"Column '{name}' needs one number for every item, but {fault} for "
                f"{quoted(item.names[bad & needed])}. Correct them."
            )
    return found["min"].to_numpy()
