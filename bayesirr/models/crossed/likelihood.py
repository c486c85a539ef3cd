"""The likelihood of score = mean + item + rater + residual, for any incomplete design.

The factor with more levels is "collapsed": integrated out in closed form. The other, "explicit"
one leaves a single positive definite system, which is sparse unless the design is dense.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import Labels
from bayesirr.data.ratings import Ratings
from bayesirr.models.one_way.likelihood import OneWayData

MOST_DENSE_LEVELS = 10_000
MOST_PAIRS = 200_000_000
MOST_OPERATIONS = 2e11
_SMALL_SYSTEM = 2000


@dataclass(frozen=True)
class Sums:
    """Scores summed by explicit and by collapsed level, and squared. Columns are data sets."""

    explicit: np.ndarray
    collapsed: np.ndarray
    squares: np.ndarray


@dataclass(frozen=True)
class Solution:
    """Generalised least squares at one pair of variance ratios, in units of the residual."""

    log_determinant: float
    total_weight: float
    mean: np.ndarray
    residual: np.ndarray

    def deviance(self, n_ratings: int, restricted: int) -> np.ndarray:
        """−2 log likelihood, with the mean and the residual variance profiled out."""
        fixed = self.log_determinant + restricted * np.log(self.total_weight)
        return (n_ratings - restricted) * np.log(self.residual) + fixed


def _sparse_operations(rows: np.ndarray, columns: np.ndarray) -> float:
    """A bound on the work of factorising a system with these entries."""
    graph = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)))
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(graph, True))
    # In this order the factor stays within each row's reach.
    reach = place - np.minimum.reduceat(place[graph.indices], graph.indptr[:-1])
    return np.square(reach, dtype=float).sum()


def _dense_is_quicker(pairs: np.ndarray, n: int, n_components: int) -> bool:
    """Whether the factor fills in. Refuses a system whose dozens of factors could take hours."""
    if n <= 200:
        return True
    well_linked = len(pairs) > 12 * n and n_components <= max(1, n // 300)
    if n <= _SMALL_SYSTEM:
        return well_linked
    operations = _sparse_operations(*np.divmod(pairs, n))
    if operations > MOST_OPERATIONS:
        raise RatingsError(
            "The design is over the crossed model's limit, which is about 10,000 items and as many "
            "raters all linked to one another. Fit each year or field with `by`, or "
            'use model="one_way".'
        )
    return well_linked and n <= MOST_DENSE_LEVELS and operations > n**3 / 30


def require_repeated_raters(ratings: Ratings) -> Labels:
    """The rater column, refused if it cannot show rater effects."""
    rater = ratings.raters("The crossed model")
    if rater.counts.max() < 2:
        raise RatingsError(
            "Every rater gave one score, so rater effects cannot be separated from noise. "
            'Use model="one_way".',
            "every rater gave one score",
        )
    return rater


class CrossedData:
    """A design prepared once, with its standardised scores."""

    def __init__(self, ratings: Ratings) -> None:
        item = ratings.item
        rater = require_repeated_raters(ratings)
        one_way = OneWayData.of(ratings.items)
        self.centre = one_way.centre
        self.unit = one_way.unit
        self.n_components = int(ratings.design.components.max()) + 1
        self.component = ratings.design.components[item.codes]
        self.n_spare = len(ratings) - len(item.names) - len(rater.names) + self.n_components
        self.items_explicit = len(item.names) < len(rater.names)
        explicit, collapsed = (item, rater) if self.items_explicit else (rater, item)
        self.explicit, self.collapsed = explicit.codes, collapsed.codes
        self.explicit_sizes = explicit.counts.astype(float)
        self.collapsed_sizes = collapsed.counts.astype(float)
        if self.collapsed_sizes @ self.collapsed_sizes > MOST_PAIRS:
            raise RatingsError(
                f"The design is over the crossed model's limit of {MOST_PAIRS:,} pairs of linked "
                "ratings. Fit its parts separately, or use `classical_icc` on a complete table."
            )
        self.n_ratings = len(ratings)
        self.score = (ratings.score - self.centre) / self.unit
        self.links = scipy.sparse.csr_array(
            (np.ones(self.n_ratings), (self.collapsed, self.explicit))
        )
        self.links_back = self.links.T.tocsr()
        self.largest = np.array([self.explicit_sizes.max(), self.collapsed_sizes.max()])
        self.sums = Sums(
            np.bincount(self.explicit, self.score)[:, None],
            np.bincount(self.collapsed, self.score)[:, None],
            np.array([self.score @ self.score]),
        )

    def relative(self, step: np.ndarray) -> np.ndarray:
        """Both variances over the residual's, from steps in which the likelihood is smooth."""
        return np.expm1(step) / self.largest

    def by_role(self, pair: np.ndarray) -> np.ndarray:
        """Swap (explicit, collapsed) on the last axis for (item, rater), or back."""
        return pair if self.items_explicit else pair[..., ::-1]

    @cached_property
    def _overlap(self) -> tuple[np.ndarray, "scipy.sparse.csc_array", np.ndarray | None]:
        """For each size of collapsed level, how often it links each pair of explicit levels.

        Returns the sizes, a (pair, size) matrix, and the pairs, or None if all are stored.
        """
        n = len(self.explicit_sizes)
        sizes = np.unique(self.collapsed_sizes)
        order = np.argsort(self.collapsed_sizes, kind="stable")
        ends = np.searchsorted(self.collapsed_sizes[order], sizes, side="right")
        ordered = self.links[order]
        products = [
            (ordered[start:end].T @ ordered[start:end]).tocoo()
            for start, end in zip(np.r_[0, ends[:-1]], ends, strict=True)
        ]
        pairs = np.concatenate([p.row.astype(np.int64) * n + p.col for p in products])
        counts = np.concatenate([p.data for p in products])
        starts = np.r_[0, np.cumsum([p.nnz for p in products])]
        if _dense_is_quicker(pairs, n, self.n_components):
            return sizes, scipy.sparse.csc_array((counts, pairs, starts), (n * n, len(sizes))), None
        distinct, at = np.unique(pairs, return_inverse=True)
        return sizes, scipy.sparse.csc_array((counts, at, starts)), distinct

    def _factor(self, relative: np.ndarray) -> tuple[float, Callable[[np.ndarray], np.ndarray]]:
        """The log determinant of the explicit system, and a function that solves it."""
        n = len(self.explicit_sizes)
        sizes, overlap, pairs = self._overlap
        values = overlap @ (-relative[0] * relative[1] / (1 + sizes * relative[1]))
        diagonal = 1 + relative[0] * self.explicit_sizes
        if pairs is None:
            values[:: n + 1] += diagonal
            dense = scipy.linalg.cho_factor(values.reshape(n, n).T, True, True, False)
            log_determinant = 2 * np.log(dense[0].diagonal()).sum()
            return log_determinant, lambda b: scipy.linalg.cho_solve(dense, b, check_finite=False)
        values[np.searchsorted(pairs, np.arange(n) * (n + 1))] += diagonal
        starts = np.searchsorted(pairs, np.arange(n + 1) * n)
        sparse = scipy.sparse.linalg.splu(
            scipy.sparse.csc_array((values, pairs % n, starts)),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

        def solve(b: np.ndarray) -> np.ndarray:
            # SuperLU is many times slower on columns that do not fit in the cache together.
            if b.ndim == 1:
                return sparse.solve(b)
            return np.hstack([sparse.solve(b[:, at : at + 16]) for at in range(0, b.shape[1], 16)])

        return np.log(sparse.U.diagonal()).sum(), solve

    def solve(self, relative: np.ndarray, sums: Sums | None = None) -> Solution:
        """Least squares at the (explicit, collapsed) variance ratios, for each data set."""
        sums = sums or self.sums
        log_determinant, solve = self._factor(relative)
        shrink = (relative[1] / (1 + self.collapsed_sizes * relative[1]))[:, None]
        # The first column stands for the constant.
        collapsed = np.hstack([self.collapsed_sizes[:, None], sums.collapsed])
        shrunk = shrink * collapsed
        left = np.hstack([self.explicit_sizes[:, None], sums.explicit]) - self.links_back @ shrunk
        effects = relative[0] * solve(left)
        with_constant = collapsed.sum(axis=0) - shrunk[:, 0] @ collapsed - effects[:, 0] @ left
        explained = np.einsum("ij,ij->j", shrunk, collapsed) + np.einsum("ij,ij->j", effects, left)
        total = with_constant[0]
        mean = with_constant[1:] / with_constant[0]
        return Solution(
            log_determinant + np.log1p(self.collapsed_sizes * relative[1]).sum(),
            total,
            mean,
            np.maximum(sums.squares - explained[1:] - total * mean**2, 1e-300),
        )

    def explained(
        self,
        relative: np.ndarray,
        explicit: np.ndarray,
        collapsed: "scipy.sparse.csr_array",
    ) -> tuple[float, np.ndarray]:
        """The log determinant of the covariance V, and C'C − C'V⁻¹C, in units of the residual.

        The columns C are given by their sums at each explicit and each collapsed level.
        """
        log_determinant, solve = self._factor(relative)
        growth = self.collapsed_sizes * relative[1]
        shrunk = scipy.sparse.diags_array(relative[1] / (1 + growth)) @ collapsed
        left = explicit - (self.links_back @ shrunk).toarray()
        explained = (collapsed.T @ shrunk).toarray() + relative[0] * left.T @ solve(left)
        return log_determinant + np.log1p(growth).sum(), explained

    def effects(self, relative: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best predictions of the explicit and collapsed effects, from centred scores."""
        explicit, collapsed = (
            np.column_stack([np.bincount(codes, column) for column in columns.T])
            for codes in (self.explicit, self.collapsed)
        )
        shrink = (relative[1] / (1 + self.collapsed_sizes * relative[1]))[:, None]
        left = explicit - self.links_back @ (shrink * collapsed)
        first = relative[0] * self._factor(relative)[1](left)
        return first, shrink * (collapsed - self.links @ first)

    def inverse_times(self, relative: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The inverse of the scores' covariance, in units of the residual, times some columns."""
        first, second = self.effects(relative, columns)
        return columns - first[self.explicit] - second[self.collapsed]

    def explicit_evidence(self, relative: np.ndarray, mean: float) -> tuple[np.ndarray, np.ndarray]:
        """What the data say of each explicit effect: a value, and its precision times the noise."""
        shrink = relative[1] / (1 + self.collapsed_sizes * relative[1])
        collapsed = self.sums.collapsed[:, 0] - mean * self.collapsed_sizes
        left = self.sums.explicit[:, 0] - mean * self.explicit_sizes
        left = left - self.links_back @ (shrink * collapsed)
        effects = relative[0] * self._factor(relative)[1](left)
        precision = self.explicit_sizes - self.links_back @ shrink
        fitted = self.explicit_sizes * effects - self.links_back @ (shrink * (self.links @ effects))
        return effects + (left - fitted) / precision, precision

    def draw_effects(
        self, sds: np.ndarray, n: int, rng: np.random.Generator, mean: float, centre: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The items' expected true scores, and `n` joint draws of the item and rater effects.

        All are given the mean, the `centre` of each item's effect and the (item, rater, residual)
        SDs, in the scores' units. A draw is the best prediction from scores and prior means that
        have had their own noise added.
        """
        ratio = self.by_role(sds[:2]) / sds[2]
        # The first column has no noise, and so gives the conditional mean.
        spread = np.r_[0, np.full(n, sds[2] / self.unit)]
        expected = mean + centre[self.explicit if self.items_explicit else self.collapsed]
        gaps = (self.score - (expected - self.centre) / self.unit)[:, None]
        gaps = gaps + spread * rng.standard_normal((self.n_ratings, n + 1))
        sums = []
        for codes, sd in zip((self.explicit, self.collapsed), ratio, strict=True):
            total = np.column_stack([np.bincount(codes, column) for column in gaps.T])
            sums.append(total + spread / sd * rng.standard_normal(total.shape))
        shrink = 1 / (ratio[1] ** -2 + self.collapsed_sizes[:, None])
        left = sums[0] - self.links_back @ (shrink * sums[1])
        explicit = ratio[0] ** 2 * self._factor(ratio**2)[1](left)
        collapsed = shrink * (sums[1] - self.links @ explicit)
        item, rater = (explicit, collapsed) if self.items_explicit else (collapsed, explicit)
        item = centre + self.unit * item.T
        return mean + item[0], item[1:], self.unit * rater.T[1:]

    def simulate(self, variances: np.ndarray, n: int, rng: np.random.Generator) -> Sums:
        """`n` data sets with mean 0, from the explicit, collapsed and residual variances."""
        explicit = len(self.explicit_sizes)
        collapsed = len(self.collapsed_sizes)
        sds = np.sqrt(variances)
        result = Sums(np.empty((explicit, n)), np.empty((collapsed, n)), np.empty(n))
        for at in range(n):
            score = rng.normal(0, sds[2], self.n_ratings)
            score += rng.normal(0, sds[0], explicit)[self.explicit]
            score += rng.normal(0, sds[1], collapsed)[self.collapsed]
            result.explicit[:, at] = np.bincount(self.explicit, score)
            result.collapsed[:, at] = np.bincount(self.collapsed, score)
            result.squares[at] = score @ score
        return result
