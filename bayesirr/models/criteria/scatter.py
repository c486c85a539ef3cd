"""The sufficient statistics of several criteria, and where to start sampling from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.models.coordinates import ratio_coordinates

_N_TRIALS = 1000


def item_means(item: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Shaped (item, criterion)."""
    return np.column_stack([np.bincount(item, x) for x in values.T]) / np.bincount(item)[:, None]


@dataclass(frozen=True, eq=False)
class Scatter:
    """For criteria less `centre` and divided by `unit`: each item's size and means, and the
    cross-products within items."""

    size: np.ndarray
    means: np.ndarray
    within: np.ndarray
    centre: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, item: np.ndarray, values: np.ndarray, names: list[str]) -> "Scatter":
        """Refuses criteria whose noise cannot be estimated."""
        size = np.bincount(item)
        if min(len(size), len(item) - len(size)) < len(names) + 3:
            raise RatingsError(
                f"{len(names)} criteria need at least {len(names) + 3} items, and as many second "
                "ratings. Use fewer criteria, or fit their total with `fit_irr`."
            )
        centre = values.mean(axis=0)
        unit = values.std(axis=0, ddof=1)
        values = (values - centre) / np.where(np.ptp(values, axis=0) > 0, unit, np.inf)
        means = item_means(item, values)
        gaps = values - means[item]
        spread, directions = np.linalg.eigh(gaps.T @ gaps / len(item))
        if spread[0] < 1e-7:
            faulty = [
                x for x, part in zip(names, directions[:, 0], strict=True) if abs(part) > 1e-3
            ]
            fault = "can be worked out from one another" if faulty[1:] else "never differs"
            raise RatingsError(
                f"Among an item's raters, {quoted(faulty)} {fault}, so the criteria cannot be "
                "fitted together. Leave one out of `score`."
            )
        return cls(size, means, gaps.T @ gaps, centre, unit)

    def stan_data(self) -> dict[str, Any]:
        """The data block of `criteria.stan`, less the priors."""
        sizes, counts = np.unique(self.size, return_counts=True)
        groups = [self.means[self.size == size] for size in sizes]
        gaps = [group - group.mean(axis=0) for group in groups]
        return {
            "n_criteria": len(self.within),
            "n_groups": len(sizes),
            "sizes": sizes,
            "counts": counts,
            "means": np.array([group.mean(axis=0) for group in groups]),
            "between": np.array([_root(x.T @ x) for x in gaps]),
            "within": _root(self.within),
        } | self._placement()

    def _placement(self) -> dict[str, Any]:
        """The mean and covariance of moment estimates over simulated rounds like this one."""
        rng = np.random.default_rng(0)
        n_items = len(self.size)
        df = self.size.sum() - n_items
        k = 1 / np.mean(1 / self.size)
        error = np.sqrt(2 / n_items + 2 / df)
        between = np.cov(self.means.T)
        noise = _wishart(self.within / df, df, rng)
        merit = _wishart(between, n_items - 1, rng) - noise / k
        # Where the data show no merit, the posterior still has some, of about this much.
        root = np.linalg.cholesky(noise)
        inverse = np.linalg.inv(root)
        spread, axes = np.linalg.eigh(inverse @ merit @ inverse.swapaxes(1, 2))
        spread = np.hypot(spread.clip(0), error / k * rng.gamma(2, 0.4, spread.shape))
        half = root @ axes * np.sqrt(spread)[:, None]
        merit = half @ half.swapaxes(1, 2)

        fisher = np.log1p(k * _diagonal(merit) / _diagonal(noise))
        width = np.array([ratio_coordinates(x, error)[1] for x in fisher.mean(axis=0)])
        means = rng.standard_normal(fisher.shape) @ _root(between / n_items).T
        trials = np.hstack(
            [
                self.means.mean(axis=0) + means,
                fisher / width + np.log(-np.expm1(-fisher / width)),
                np.log(_diagonal(noise)) / 2,
                _partial_correlations(merit),
                _partial_correlations(noise),
            ]
        )
        return {
            "centre": trials.mean(axis=0),
            "basis": _root(np.cov(trials.T)),
            "ratio_width": width,
            "typical_size": k,
        }


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _root(matrix: np.ndarray) -> np.ndarray:
    """The symmetric square root, which a singular matrix has too."""
    spread, axes = np.linalg.eigh(matrix)
    return axes * np.sqrt(spread.clip(0)) @ axes.T


def _wishart(covariance: np.ndarray, df: int, rng: np.random.Generator) -> np.ndarray:
    """Sample covariance matrices, by Bartlett's decomposition."""
    n = len(covariance)
    lower = np.tril(rng.standard_normal((_N_TRIALS, n, n)), -1)
    lower += np.sqrt(rng.chisquare(df - np.arange(n), (_N_TRIALS, n)))[:, None] * np.eye(n)
    half = _root(covariance) @ lower
    return half @ half.swapaxes(1, 2) / df


def _partial_correlations(covariance: np.ndarray) -> np.ndarray:
    """The unbounded coordinates that Stan uses for the Cholesky factor of a correlation matrix."""
    factor = np.linalg.cholesky(covariance) / np.sqrt(_diagonal(covariance))[..., None]
    left = 1 - np.cumsum(factor**2, axis=-1) + factor**2
    row, column = np.tril_indices(covariance.shape[-1], -1)
    return np.arctanh(factor[:, row, column] / np.sqrt(left[:, row, column]))
