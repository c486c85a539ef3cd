"""`agreement`: raw agreement, Krippendorff's alpha, kappa and AC1, for any incomplete table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result, amount, in_words, interval_table, percent
from bayesirr.data.cells import same_members
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.estimate import MOST_BOOT, bootstrap_intervals
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.selected.cut import common_step

MEANINGS = {
    "exact": "two raters of an item give the same score",
    "within_one": "their scores are at most one step apart",
    "alpha_nominal": "Krippendorff's alpha: every disagreement counts the same",
    "alpha_ordinal": "the same, by how many scores lie between",
    "alpha_interval": "the same, by squared distance; close to IRR",
    "kappa": "Fleiss's kappa: exact agreement beyond chance",
    "ac1": "Gwet's AC1: the same, with less put down to chance if one score is common",
}
_MOST_CELLS = 4_000_000


def agreement(ratings: Ratings, *, n_boot: int = 2000, seed: int | None = None) -> "Agreement":
    """Coefficients of agreement among pre-scores. Items may have any raters, and any number.

    Kappa and AC1 take Gwet's forms for incomplete tables. Intervals come from a Bayesian bootstrap
    of whole items (ours), so they are for other items with raters like these.

    Returns
    -------
    Agreement
        With `summary()`.

    Examples
    --------
    >>> bi.agreement(ratings, seed=1).summary()

    References
    ----------
    Krippendorff (2019), Content Analysis, 4th edition. Gwet (2008), British Journal of
    Mathematical and Statistical Psychology 61, 29–48.
    """
    ratings = require_ratings(ratings).pre_scores()
    OneWayData.of(ratings.items)
    n_boot = checks.whole("n_boot", n_boot, least=0, most=MOST_BOOT)
    seed = checks.seed(seed)
    rng = np.random.default_rng(seed)
    table = _Table.of(ratings)
    found = [table.coefficients(table.n_items[:, None])]
    batch = max(1, _MOST_CELLS // max(table.counts.shape))
    for done in range(0, n_boot, batch):
        shapes = (table.n_items + table.prior)[:, None]
        found.append(
            table.coefficients(rng.gamma(shapes, size=(len(shapes), min(batch, n_boot - done))))
        )
    return Agreement(ratings, np.hstack(found).round(12) + 0.0, table.step, seed)


def _step(ratings: Ratings) -> float | None:
    """One step of the scale that raters used, which for criteria is that of each."""
    if ratings.scale is not None:
        return float(np.diff(ratings.points).max())
    given = ratings.criteria.values if ratings.criteria else ratings.score
    values = np.unique(given[~np.isnan(given)])
    whole = np.array_equal(values, values.round())
    return common_step(values) if whole or len(values) <= given.size / 2 else None


@dataclass(frozen=True, eq=False)
class _Table:
    """Each pattern's count of each of the `values`, and how many items have it.

    Some patterns are imagined pairs of scores, which have only a `prior` weight in the bootstrap.
    Otherwise a kind of agreement that happens not to occur would be taken to be impossible.
    """

    counts: "scipy.sparse.csr_array"
    n_items: np.ndarray
    prior: np.ndarray
    values: np.ndarray
    n_categories: int
    step: float | None
    near: np.ndarray

    @classmethod
    def of(cls, ratings: Ratings) -> "_Table":
        values, point = np.unique(ratings.score, return_inverse=True)
        item = ratings.item.codes
        _, first, n_items = np.unique(same_members(item, point), True, False, True)
        real = scipy.sparse.csr_array((np.ones(len(item)), (item, point)))[first]
        at = np.arange(len(values))
        one = scipy.sparse.eye_array(len(values), format="csr")
        imagined = scipy.sparse.vstack([2 * one, one[at[1:]] + one[at[:-1]]])
        prior = np.r_[
            0 * n_items, np.full(len(at), 1 / len(at)), np.full(len(at) - 1, 0.5 / len(at[1:]))
        ]
        counts = scipy.sparse.csr_array(scipy.sparse.vstack([real, imagined]))

        step = _step(ratings)
        near = np.zeros(counts.shape[0])
        if step:
            place = np.searchsorted(ratings.points, values) * step if ratings.scale else values
            reach = np.searchsorted(place, place + step * (1 + 1e-6)) - at
            # Each score, against those above it by at most a step.
            for gap in range(1, reach.max()):
                above = scipy.sparse.diags_array(1.0 * (reach[:-gap] > gap), offsets=gap)
                near += 2 * (counts @ above).multiply(counts).sum(axis=1)
        standard = (values - values.mean()) / np.ptp(values)
        n_items = np.r_[n_items, np.zeros(imagined.shape[0])]
        return cls(counts, n_items, prior, standard, len(ratings.scale or values), step, near)

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """The rows of `MEANINGS`, for each column of weights on the patterns."""
        counts = self.counts
        size = counts.sum(axis=1)
        paired = weights * (size > 1)[:, None]
        n_pairs = np.maximum(size * (size - 1), 1)
        same = counts.power(2).sum(axis=1) - size
        exact = same / n_pairs @ paired / paired.sum(axis=0)
        within_one = (same + self.near) / n_pairs @ paired / paired.sum(axis=0)

        # Alpha weighs each score that can be paired, where the others weigh each item.
        totals = counts.T @ paired
        n = totals.sum(axis=0)
        each = paired / np.maximum(size - 1, 1)[:, None]
        nominal = 1 - (n - 1) * ((size * (size - 1) - same) @ each) / (
            n**2 - (totals**2).sum(axis=0)
        )

        def by_distance(at: np.ndarray) -> np.ndarray:
            at = at - (totals * at).sum(axis=0) / n
            apart = size[:, None] * (counts @ at**2) - (counts @ at) ** 2
            return 1 - (n - 1) * (apart * each).sum(axis=0) / (n * (totals * at**2).sum(axis=0))

        shares = counts.T @ (weights / size[:, None]) / weights.sum(axis=0)
        alike = (shares**2).sum(axis=0)
        by_chance = np.array([alike, (1 - alike) / (self.n_categories - 1)])
        return np.array(
            [
                exact,
                within_one if self.step else np.nan * exact,
                nominal,
                by_distance(np.cumsum(totals, axis=0) - totals / 2),
                by_distance(self.values[:, None]),
                *(exact - by_chance) / (1 - by_chance),
            ]
        )


@dataclass(frozen=True, repr=False, eq=False)
class Agreement(Result):
    """Coefficients of agreement. `step` is the gap between scores that `within_one` allows."""

    ratings: Ratings
    _values: np.ndarray
    step: float | None
    seed: int

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient, with its interval."""
        rows = dict(zip(MEANINGS, bootstrap_intervals(self._values, level), strict=True))
        return interval_table(rows).rename_axis("coefficient")

    def reading(self, level: float = 0.95) -> str:
        """Raw agreement, and the alpha that suits ordered scores."""
        table = self.summary(level=level)
        exact, near, kappa, ac1 = table.loc[["exact", "within_one", "kappa", "ac1"], "estimate"]
        text = f"Two raters of an item give the same score {percent(exact, 0)} of the time"
        if self.step and len(np.unique(self.ratings.score)) > 2:
            gap = "grade" if self.ratings.grades else f"step ({amount(round(self.step, 9))})"
            text += f", and are within one {gap} {percent(near, 0)} of the time"
        text += (
            f". Krippendorff's alpha for ordered scores is {in_words(table.loc['alpha_ordinal'])}."
        )
        if ac1 - kappa > 0.2:
            text += (
                " AC1 is well above kappa because one score is common. It does not show that the "
                "raters tell items apart."
            )
        return text

    def printout(self, *, level: float = 0.95) -> Printout:
        n_boot = self._values.shape[1] - 1
        facts = {"Data": self.ratings.headline(), "Per item": self.ratings.design.per_item()}
        facts["Method"] = f"{n_boot:,} Bayesian bootstrap draws of whole items, seed {self.seed}"
        table = self.summary(level=level).assign(meaning=list(MEANINGS.values()))
        notes = [self.ratings.selection_note] if self.ratings.selection_note else []
        if not self.step:
            notes.append("These scores move in no steps, so only the last two alphas mean much.")
        tables = {f"Agreement, with {percent(level)} intervals": table}
        return Printout("Agreement between raters", facts, tables, self.reading(level), notes)

    def tables(self, *, level: float = 0.95) -> dict[str, pd.DataFrame]:
        return {"agreement": self.summary(level=level)}
