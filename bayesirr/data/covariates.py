"""Columns that describe items, raters or single ratings, as the terms of a regression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.data.cells import ERROR_CELL, Labels, as_text, by_case, folded, read_labels
from bayesirr.data.numbers import read_numbers
from bayesirr.data.ratings import Ratings
from bayesirr.data.scores import BLANKS

MOST_TERMS = 300
_FACTOR = re.compile(r"factor\((.+)\)")
_PLAIN_NUMBER = re.compile(r"[^\w]*\d[\d\s.,']*(e[+-]?\d+)?[^\w]*", re.IGNORECASE)


def column_name(given: str) -> str:
    """The column behind a covariate such as 'factor(year)'."""
    return found[1] if (found := _FACTOR.fullmatch(given)) else given


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column: a number for each rating or, for a factor, its position among the `levels`."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()

    @classmethod
    def read(cls, ratings: Ratings, given: str) -> "Covariate":
        """A column of numbers is taken as such, unless it is given as 'factor(column)'."""
        name = column_name(given)
        own = name in ratings.labels() and name not in ratings.columns
        cells = ratings.labels()[name].text() if own else ratings.other_column(name)
        as_factor = own or name != given
        if cells.dtype.kind in "iuf" and not as_factor and np.isfinite(cells).all():
            return cls(name, cells.astype(float))
        labels = read_labels(cells)
        _refuse_gaps(ratings, name, labels)
        # Text such as '1st year' begins with a number, and is still a label.
        numeric = np.array([bool(_PLAIN_NUMBER.fullmatch(text)) for text in labels.names])
        if as_factor or not numeric.any():
            labels = by_case(labels, ratings.account.match_case, f"values of '{name}'").sorted()
            return cls(name, labels.codes, tuple(labels.names))
        first = np.unique(labels.codes, return_index=True)[1]
        numbers = np.full(len(numeric), np.nan)
        try:
            found = read_numbers(cells[first][numeric], ratings.account.marks)[0]
        except RatingsError as error:
            raise RatingsError(f"Column '{name}': {error}") from None
        numbers[numeric] = found
        if np.isnan(numbers).any():
            raise RatingsError(
                f"Column '{name}' has numbers, and also {quoted(labels.names[np.isnan(numbers)])}. "
                f"Correct those or, if the values are categories, give it as 'factor({name})'."
            )
        return cls(name, numbers[labels.codes])

    def of(self, ratings: Ratings) -> np.ndarray:
        """The same column of other ratings, in the form of `values`."""
        other = Covariate.read(ratings, f"factor({self.name})" if self.levels else self.name)
        if not self.levels:
            return other.values
        spelt = {folded(level): at for at, level in enumerate(self.levels)}
        exact = {level: at for at, level in enumerate(self.levels)}
        return np.array([exact.get(x, spelt[folded(x)]) for x in other.levels])[other.values]

    @property
    def terms(self) -> list[str]:
        """Its name or, for a factor, one for each level but the first."""
        return [f"{self.name}[{level}]" for level in self.levels[1:]] or [self.name]

    def coded(self, values: np.ndarray) -> np.ndarray:
        """Some values as a column for each term."""
        return values[:, None] == np.arange(1, len(self.levels)) if self.levels else values[:, None]

    def chosen(self, given: Any) -> np.ndarray:
        """A user's values, in the form of `values`."""
        given = checks.several(self.name, given)
        if not self.levels:
            return np.array([checks.number(self.name, value) for value in given])
        names = [checks.choice(self.name, as_text(value), self.levels) for value in given]
        return np.array([self.levels.index(name) for name in names])

    def typical(self) -> np.ndarray:
        """Every level, or else the 10th, 50th and 90th percentiles."""
        distinct = np.unique(self.values)
        if self.levels or len(distinct) <= 3:
            return distinct
        return np.unique(np.quantile(self.values, [0.1, 0.5, 0.9], method="inverted_cdf"))

    def check(self, item: Labels) -> None:
        """Refuse a column whose effect the ratings cannot show."""
        if np.ptp(self.values) == 0:
            raise RatingsError(f"Column '{self.name}' has one value throughout. Leave it out.")
        distinct, level = np.unique(self.values, return_inverse=True)
        if not self.levels and len(distinct) > 2:
            return
        pairs = np.unique(level * len(item.names) + item.codes)
        lone = np.bincount(pairs // len(item.names)) == 1
        if lone.any():
            names = np.array(self.levels or [as_text(x) for x in distinct], object)[lone]
            raise RatingsError(
                f"In column '{self.name}', {quoted(names)} {'is' if len(names) == 1 else 'are'} "
                "seen for one item only, so its effect cannot be told from that item's. Correct "
                "it, merge it with another level, or leave those rows out with `where`."
            )


def _refuse_gaps(ratings: Ratings, name: str, labels: Labels) -> None:
    gaps = [folded(text) in BLANKS or bool(ERROR_CELL.fullmatch(text)) for text in labels.names]
    if (blank := np.array(gaps)[labels.codes]).any():
        items = ratings.item.take(blank).names
        raise RatingsError(
            f"Column '{name}' has no value for {counted(int(blank.sum()), 'rating')}, of "
            f"{quoted(items)}. No rating is dropped unasked. Fill each gap, with a level such as "
            "'unknown' if need be, or remove those rows."
        )


@dataclass(frozen=True, eq=False)
class Terms:
    """Some covariates as a `matrix`, centred on their means. Numbers are scaled to SD 1."""

    covariates: list[Covariate]
    n_ratings: int
    whole: "Terms | None" = None

    @classmethod
    def read(cls, ratings: Ratings, names: Sequence[str]) -> "Terms":
        """From the columns of the ratings, refusing any set that cannot be estimated."""
        terms = cls([Covariate.read(ratings, name) for name in names], len(ratings))
        for covariate in terms.covariates:
            covariate.check(ratings.item)
        if len(terms.names) > MOST_TERMS:
            raise RatingsError(
                f"The covariates have {len(terms.names):,} terms, over the limit of {MOST_TERMS}."
            )
        terms._refuse_collinear()
        return terms

    @property
    def names(self) -> list[str]:
        """The name of each term."""
        return [term for covariate in self.covariates for term in covariate.terms]

    @property
    def owners(self) -> np.ndarray:
        """The name of each term's column."""
        return np.array([x.name for x in self.covariates for _ in x.terms], object)

    def coded(self, values: Sequence[np.ndarray], n: int) -> np.ndarray:
        """`n` values of each covariate, as columns in their own units."""
        columns = [x.coded(given) for x, given in zip(self.covariates, values, strict=True)]
        return np.hstack([np.empty((n, 0)), *columns])

    def _raw(self) -> np.ndarray:
        return self.coded([x.values for x in self.covariates], self.n_ratings)

    @cached_property
    def centre(self) -> np.ndarray:
        """Each term's mean."""
        return self.whole.centre if self.whole else self._raw().mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """Each term's unit: a number's SD, and 1 for a level."""
        covariates = (self.whole or self).covariates
        return np.array([1 if x.levels else x.values.std() for x in covariates for _ in x.terms])

    @cached_property
    def matrix(self) -> np.ndarray:
        """Shaped (rating, term)."""
        return (self._raw() - self.centre) / self.spread

    def take(self, rows: np.ndarray) -> "Terms":
        """The terms of some of the ratings, centred and scaled as before."""
        covariates = [replace(x, values=x.values[rows]) for x in self.covariates]
        return Terms(covariates, len(np.arange(self.n_ratings)[rows]), self)

    def centred(self, ratings: Ratings) -> np.ndarray:
        """The terms of any ratings with these columns, less `centre` and in their own units."""
        return self.coded([x.of(ratings) for x in self.covariates], len(ratings)) - self.centre

    def _refuse_collinear(self) -> None:
        if not self.names:
            return
        values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(self.matrix.T)))
        if values[0] < 1e-7:
            columns = list(dict.fromkeys(self.owners[np.abs(vectors[:, 0]) > 1e-3]))
            raise RatingsError(
                f"The columns {quoted(columns)} are collinear: one can be worked out from the "
                "rest, so their effects cannot be told apart. Leave one out."
            )


def saved_columns(covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Covariates as columns that read back the same."""
    # A column that is used both ways is saved as its numbers.
    ordered = sorted(covariates, key=lambda x: not x.levels)
    return pd.DataFrame(
        {x.name: np.array(x.levels, object)[x.values] if x.levels else x.values for x in ordered}
    )
