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
from bayesirr.data.numbers import Marks, read_numbers
from bayesirr.data.ratings import Ratings
from bayesirr.data.scores import BLANKS

MOST_TERMS = 300
_FACTOR = re.compile(r"factor\((.+?)(?:, *first *= *(.+))?\)")
# Bands such as '18-30' and '46+', and text such as '1st year', are labels.
_PLAIN_NUMBER = re.compile(r"[-−+$€£¥ .]*\d[\d\s.,']*(e[+-]?\d+)?[%€ ]*", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?|\d\d?[./]\d\d?[./]\d{4}")


def column_name(given: str) -> str:
    """The column behind a covariate such as 'factor(year)'."""
    return found[1] if (found := _FACTOR.fullmatch(given)) else given


def spelt_out(ratings: Ratings, given: str) -> str:
    """A covariate's name, with 'factor' about it if pandas holds its column as categories."""
    categorical = given in ratings.columns.select_dtypes("category")
    return f"factor({given})" if categorical else given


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
            _refuse_codes(ratings, name, cells)
            return cls(name, cells.astype(float))
        labels = read_labels(cells)
        _refuse_gaps(ratings, name, labels)
        if not as_factor and all(map(_DATE.fullmatch, labels.names)):
            raise RatingsError(
                f"Column '{name}' holds dates. Give a column of periods, or of days or years from "
                f"the start. If each date is a period, give it as 'factor({name})'."
            )
        numeric = np.array([bool(_PLAIN_NUMBER.fullmatch(text)) for text in labels.names])
        if as_factor or not numeric.any():
            labels = by_case(labels, ratings.account.match_case, f"values of '{name}'").sorted()
            found = _FACTOR.fullmatch(given)
            return cls(name, labels.codes, tuple(labels.names)).led_by(found and found[2])
        first = np.unique(labels.codes, return_index=True)[1]
        numbers = np.full(len(numeric), np.nan)
        try:
            numbers[numeric] = read_numbers(cells[first][numeric], ratings.account.marks)[0]
        except RatingsError as error:
            raise RatingsError(f"Column '{name}': {error}") from None
        if np.isnan(numbers).any():
            raise RatingsError(
                f"Column '{name}' has numbers, and also {quoted(labels.names[np.isnan(numbers)])}. "
                f"Correct those or, if the values are categories, give it as 'factor({name})'."
            )
        _refuse_codes(ratings, name, numbers[labels.codes])
        return cls(name, numbers[labels.codes])

    def led_by(self, level: str | None) -> "Covariate":
        """The same factor, with a chosen level as the reference."""
        if level is None:
            return self
        first = self.chosen(level)[0]
        order = [first, *(at for at in range(len(self.levels)) if at != first)]
        levels = tuple(self.levels[at] for at in order)
        return replace(self, values=np.argsort(order)[self.values], levels=levels)

    def of(self, ratings: Ratings) -> np.ndarray:
        """The same column of other ratings, in the form of `values`."""
        other = Covariate.read(ratings, f"factor({self.name})" if self.levels else self.name)
        if not self.levels:
            return other.values
        return self.chosen(other.levels)[other.values]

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
            numbers = np.array([checks.number(self.name, value) for value in given])
            low, high = self.values.min(), self.values.max()
            if np.any(np.abs(numbers - (low + high) / 2) > high - low):
                raise RatingsError(
                    f"'{self.name}' runs from {low:g} to {high:g}, so the ratings say nothing of "
                    "values far outside that."
                )
            return numbers
        spelt = {folded(level): level for level in self.levels}
        names = [x if x in self.levels else spelt.get(folded(x), x) for x in map(as_text, given)]
        return np.array(
            [self.levels.index(checks.choice(self.name, x, self.levels)) for x in names]
        )

    def typical(self) -> np.ndarray:
        """Every level, or else the 10th, 50th and 90th percentiles."""
        distinct = np.unique(self.values)
        if self.levels or len(distinct) <= 3:
            return distinct
        return np.unique(np.quantile(self.values, [0.1, 0.5, 0.9], method="inverted_cdf"))

    def check(self, ratings: Ratings) -> None:
        """Refuse a column whose effect the ratings cannot show."""
        if np.ptp(self.values) == 0:
            raise RatingsError(f"Column '{self.name}' has one value throughout. Leave it out.")
        distinct, level = np.unique(self.values, return_inverse=True)
        if not self.levels and len(distinct) > 2:
            return
        for role, labels in (("item", ratings.item), ("rater", ratings.rater)):
            if labels is None:
                continue
            pairs = np.unique(level * len(labels.names) + labels.codes)
            lone = np.bincount(pairs // len(labels.names)) == 1
            # A level for every rater is a way to ask for those raters' own effects.
            if lone.any() and not (role == "rater" and lone.all()):
                names = np.array(self.levels or [as_text(x) for x in distinct], object)[lone]
                raise RatingsError(
                    f"In column '{self.name}', {quoted(names)} {'are' if lone.sum() > 1 else 'is'} "
                    f"seen for one {role} only, so its effect cannot be told from that {role}'s. "
                    "Correct it, merge it with another level, or leave those rows out with `where`."
                )


def _refuse_codes(ratings: Ratings, name: str, values: np.ndarray) -> None:
    """A number in `missing` is a gap here if it looks like a code, as −99 does and 0 does not."""
    for code in read_numbers(ratings.account.missing, Marks("."))[0]:
        others = values[values != code]
        if (code < 0 or code >= 99) and len(others) and not others.min() < code < others.max():
            _refuse(ratings, name, values == code)


def _refuse_gaps(ratings: Ratings, name: str, labels: Labels) -> None:
    words = [*BLANKS, *(folded(x) for x in ratings.account.missing if x[:1].isalpha())]
    gaps = [folded(text) in words or bool(ERROR_CELL.fullmatch(text)) for text in labels.names]
    _refuse(ratings, name, np.array(gaps)[labels.codes])


def _refuse(ratings: Ratings, name: str, blank: np.ndarray) -> None:
    if blank.any():
        items = ratings.item.take(blank).names
        raise RatingsError(
            f"Column '{name}' has no value for {counted(int(blank.sum()), 'rating')}, of "
            f"{quoted(items)}. No rating is dropped. Fill each gap, with a level of its own "
            "if need be, or remove those rows."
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
            covariate.check(ratings)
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
