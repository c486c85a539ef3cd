"""The six intraclass correlations of Shrout and Fleiss (1979), for complete tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import INTERVAL, Printout, Result, in_words, percent
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.coefficients import band
from bayesirr.models.estimate import defined, in_print, unbounded, undefined_notes
from bayesirr.models.one_way.likelihood import OneWayData

FORMS = {
    "ICC1": "one score; each item has its own raters",
    "ICC2": "one score; the same raters, absolute agreement",
    "ICC3": "one score; the same raters, consistency",
    "ICC1k": "the mean of k; each item has its own raters",
    "ICC2k": "the mean of k; the same raters, absolute agreement",
    "ICC3k": "the mean of k; the same raters, consistency",
}


def classical_icc(ratings: Ratings) -> "ClassicalIcc":
    """The six ANOVA forms, with F tests and intervals. Every rater must score every item.

    Returns
    -------
    ClassicalIcc
        With `summary()`.

    Examples
    --------
    >>> bi.classical_icc(bi.simulate_ratings(n_raters=4, pool=4)).summary()

    References
    ----------
    Shrout and Fleiss (1979), Psychological Bulletin 86, 420–428.
    """
    ratings = require_ratings(ratings).pre_scores()
    rater = ratings.raters("`classical_icc`")
    data = OneWayData.of(ratings.items)
    n = ratings.n_items
    k = len(rater.names)
    if len(ratings) < n * k:
        raise RatingsError(
            f"The classical forms need every rater to score every item, and this table lacks "
            f"{counted(n * k - len(ratings), 'score')} of {n * k:,}. To use every rating, give "
            'model="crossed" to `fit_irr` or `estimate_irr`.'
        )
    gaps = ratings.score - ratings.items.mean[ratings.item.codes]
    offsets = np.bincount(rater.codes, gaps) / n
    gaps -= offsets[rater.codes]
    between = k * data.groups.squares.item() / (n - 1)
    raters = n * (offsets @ offsets) / (k - 1)
    residual = np.square(gaps).sum() / ((n - 1) * (k - 1))
    squares = np.array([between, raters / data.unit**2, residual / data.unit**2])
    # A ratio of two rounding errors would pass for an estimate.
    return ClassicalIcc(ratings, *np.where(squares > 1e-20, squares, 0).tolist())


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalIcc(Result):
    """The mean squares of a complete table, from which the six forms follow."""

    ratings: Ratings
    _items: float
    _raters: float
    _residual: float

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each form with its confidence interval, and the F test that it is zero.

        What is undefined is NaN.
        """
        n = self.ratings.n_items
        k = len(self.ratings) // n
        tail = checks.probabilities(level)[2]
        items, raters, residual = map(np.float64, (self._items, self._raters, self._residual))
        within = (raters + (n - 1) * residual) / n
        df_within, df_residual = n * (k - 1), (n - 1) * (k - 1)

        def shifted(df: float) -> np.ndarray:
            """The item mean square at the estimate and at both limits."""
            down = max(scipy.special.fdtri(n - 1, df, tail), 1)
            up = max(scipy.special.fdtri(df, n - 1, tail), 1)
            return items * np.array([1, 1 / down, up])

        def single(noise: float, df: float, bias: float = 0.0) -> np.ndarray:
            return (shifted(df) - noise) / (shifted(df) + (k - 1) * noise + k * bias)

        with np.errstate(divide="ignore", invalid="ignore"):
            bias = (raters - residual) / n
            icc = single(residual, df_residual, bias)[0]
            # Satterthwaite's degrees of freedom for the agreement form. A negative estimate can
            # take them towards 0, and both limits to one side of it. Those at ICC = 0 then serve.
            a, b = k * icc * raters, (n * (1 + (k - 1) * icc) - k * icc) * residual
            df = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / df_residual)
            if np.isnan(df) or (icc < 0 and df < 1):
                df = df_residual
            singles = np.array(
                [
                    single(within, df_within),
                    single(residual, df, bias),
                    single(residual, df_residual),
                ]
            )
            averages = k * singles / np.maximum(1 + (k - 1) * singles, 0)
            f = np.tile(items / np.array([within, residual, residual]), 2)
        df2 = np.tile([df_within, df_residual, df_residual], 2)
        forms = defined(unbounded(np.vstack([singles, averages])))
        forms[np.isnan(forms[:, 0])] = np.nan
        table = pd.DataFrame(forms, pd.Index(list(FORMS), name="form"), INTERVAL)
        return table.assign(f=f, df1=n - 1, df2=df2, p_value=scipy.special.fdtrc(n - 1, df2, f))

    def printout(self, *, level: float = 0.95) -> Printout:
        summary = self.summary(level=level)
        agreement = summary.loc["ICC2", INTERVAL]
        negative = (
            "A negative ANOVA estimate means that items differ less than noise would make them."
        )
        notes = [negative] if (summary["estimate"] < 0).any() else []
        sentence = "One rater's agreement (ICC2) is undefined."
        if self.ratings.slice:
            sentence = self.ratings.selection_note
        elif not np.isnan(agreement["estimate"]):
            sentence = (
                f"By Cicchetti's bands, one rater's agreement (ICC2) is {band(agreement)}, "
                f"{in_words(agreement)}."
            )
        return Printout(
            "Classical intraclass correlations (Shrout and Fleiss)",
            {"Data": self.ratings.headline(), "Method": "ANOVA mean squares; each F tests ICC = 0"},
            {
                f"Estimate, with {percent(level)} confidence interval": in_print(summary).assign(
                    **{"use it for": FORMS}
                )
            },
            sentence,
            notes + undefined_notes(summary[INTERVAL]),
        )

    def tables(self, *, level: float = 0.95) -> dict[str, pd.DataFrame]:
        return {"classical": self.summary(level=level)}
