"""The likelihood with covariates, on a few rows that stand for all the ratings (our method).

An item's ratings with the same noise are rotated into their mean and some contrasts, in which the
item's effect cancels. A `unit` is an item's means, or one contrast. Units of the same shape are
independent and alike, so a QR decomposition can replace them with a few that have the same
cross-products. Unless the noise depends on a continuous covariate, the rows stay few.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows, same_members


@dataclass(frozen=True)
class Solution:
    """Generalised least squares at one ratio of variances, in units of the residual."""

    coefficients: np.ndarray
    precision: np.ndarray
    squares: float
    log_determinant: float

    def deviance(self, n_ratings: float, restricted: bool) -> float:
        """−2 log likelihood, with the coefficients and the residual variance profiled out."""
        df = n_ratings - restricted * len(self.coefficients)
        fixed = restricted * np.linalg.slogdet(self.precision)[1]
        return df * np.log(self.squares) + self.log_determinant + fixed


@dataclass(frozen=True, eq=False)
class Rows:
    """`values` holds the terms of the mean and then the score. Rows are in order of `unit`.

    `pattern` numbers a row's noise, and `load` is its multiple of the item's effect. `count` says
    how many units each stands for.
    """

    values: np.ndarray
    unit: np.ndarray
    pattern: np.ndarray
    load: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, item: np.ndarray, pattern: np.ndarray, values: np.ndarray) -> "Rows":
        """From each rating's item, pattern of noise, terms and score."""
        first, cell = distinct_rows(item, pattern)
        order = np.argsort(cell, kind="stable")
        values = values[order]
        cell = cell[order]
        size = np.bincount(cell)
        start = np.cumsum(size) - size
        sums = np.add.reduceat(values, start)
        # Helmert's contrasts hold each rating against those before it.
        gaps = values - (sums / size[:, None])[cell]
        n_before = (np.arange(len(cell)) - start[cell])[:, None]
        later = n_before[:, 0] > 0
        contrasts = (np.cumsum(gaps, axis=0) - (n_before + 1) * gaps)[later]
        contrasts /= np.sqrt(n_before * (n_before + 1))[later]
        unit = np.r_[item[first], item.max() + 1 + np.arange(len(contrasts))]
        return cls(
            np.vstack([sums / np.sqrt(size)[:, None], contrasts]),
            unit,
            np.r_[pattern[first], pattern[order][later]],
            np.r_[np.sqrt(size), np.zeros(len(contrasts))],
            np.ones(unit.max() + 1),
        ).compressed()

    def compressed(self) -> "Rows":
        """The same likelihood, with no more units of a shape than it has numbers."""
        shape = same_members(self.unit, distinct_rows(self.pattern, self.load)[1])
        size = np.bincount(self.unit)
        start = np.cumsum(size) - size
        n_numbers = size * self.values.shape[1]
        values = self.values.copy()
        count = self.count.copy()
        for crowded in np.unique(shape[np.bincount(shape)[shape] > n_numbers]):
            units = np.flatnonzero(shape == crowded)
            n_kept = n_numbers[units[0]]
            rows = start[units, None] + np.arange(size[units[0]])
            root = np.asarray(np.linalg.qr(values[rows].reshape(len(units), -1), mode="r"))
            values[rows[:n_kept]] = root.reshape(n_kept, -1, values.shape[1])
            count[units[n_kept - 1]] += len(units) - n_kept
            count[units[n_kept:]] = 0
        kept = count[self.unit] > 0
        unit = (np.cumsum(count > 0) - 1)[self.unit[kept]]
        return Rows(values[kept], unit, self.pattern[kept], self.load[kept], count[count > 0])

    @property
    def n_ratings(self) -> float:
        """The ratings that the rows stand for."""
        return float(self.count[self.unit].sum())

    def cross_products(self, relative: float, log_sd: np.ndarray) -> tuple[np.ndarray, float]:
        """valuesᵀ V⁻¹ values and log |V|, at sd_item² / sd_residual² and each pattern's log SD."""
        weight = np.exp(-2 * log_sd[self.pattern])
        spread = 1 + relative * np.bincount(self.unit, weight * self.load**2)
        members = scipy.sparse.csr_array((weight * self.load, (self.unit, np.arange(len(weight)))))
        pull = members @ self.values
        cross = self.values.T * weight @ self.values - pull.T * (relative / spread) @ pull
        return cross, self.count @ np.log(spread) - self.count[self.unit] @ np.log(weight)

    def solve(self, relative: float, log_sd: np.ndarray) -> Solution:
        """Least squares at the same values."""
        cross, log_determinant = self.cross_products(relative, log_sd)
        coefficients = np.linalg.solve(cross[:-1, :-1], cross[:-1, -1])
        squares = max(cross[-1, -1] - coefficients @ cross[:-1, -1], 1e-300)
        return Solution(coefficients, cross[:-1, :-1], squares, log_determinant)
