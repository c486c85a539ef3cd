"""A normal model's posterior once the ratios of its SDs to sd_residual are given (our method).

What is left is log sd_residual and the mean. The first is integrated by Gauss-Legendre over a
window found for each set of ratios. The second is integrated in closed form, by writing its t
prior as a mixture of normals. Both exact engines are built on this.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.joint_prior import JointPrior

# Log density this far below the peak is treated as nothing.
DROP = 16.0
_REACH = 80.0


class Standardised(Protocol):
    """Scores that have had `centre` taken off and been divided by `unit`."""

    @property
    def centre(self) -> float: ...

    @property
    def unit(self) -> float: ...


@dataclass(frozen=True)
class LeastSquares:
    """Generalised least squares at each set of ratios, in units of the residual variance."""

    n_ratings: int
    log_determinant: np.ndarray
    total_weight: np.ndarray
    mean: np.ndarray
    residual: np.ndarray


def too_extreme() -> RatingsError:
    """The error for a posterior that lies beyond the reach of the quadrature."""
    return RatingsError(
        "This prior puts the posterior so close to IRR 0 or 1 that it cannot be computed. "
        "Choose a less extreme prior, in the units of the scores.",
        "the prior is too extreme",
    )


@cache
def legendre(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes + 1) / 2, weights / 2


def cumulative(density: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The trapezoid integral along the last axis, from 0."""
    areas = (density[..., 1:] + density[..., :-1]) * np.diff(x) / 2
    return np.concatenate([np.zeros_like(areas[..., :1]), np.cumsum(areas, axis=-1)], axis=-1)


class GivenRatios:
    """The posterior of log sd_residual and the mean, with one row for each set of ratios.

    `log_ratios` holds the log of each other SD over sd_residual, by name.
    """

    def __init__(
        self,
        data: Standardised,
        prior: JointPrior,
        log_ratios: Mapping[str, np.ndarray],
        fitted: LeastSquares,
    ) -> None:
        self.prior = prior
        self.centre = data.centre
        self.unit = data.unit
        self.log_ratios = log_ratios
        self.ratios = {name: np.exp(x) for name, x in log_ratios.items()}
        self.n_ratings = fitted.n_ratings
        self.total = fitted.total_weight
        self.mean = fitted.mean
        self.residual = fitted.residual
        # The Jacobian has a factor for each SD, and integrating the mean gives one more.
        self.power = self.n_ratings - len(log_ratios) - 2
        self.base = sum(log_ratios.values()) - 0.5 * (fitted.log_determinant + np.log(self.total))
        self.mean_centre = (prior.mean.centre - data.centre) / data.unit
        scale = prior.mean.scale / data.unit
        # t(3) is a normal whose precision is Gamma(3/2, 3/2); the nodes are even in its log.
        far = np.log1p(((self.mean - self.mean_centre) ** 2).max() / scale**2)
        log_precision = np.arange(2.0, -6 - far, -0.8)
        self.mix_variance = scale**2 * np.exp(-log_precision)
        self.mix_weight = np.exp(1.5 * log_precision - 1.5 * np.exp(log_precision))
        self.low, self.high = self._windows()

    def at(self, fraction: np.ndarray) -> np.ndarray:
        """log sd_residual at fractions of the way across each window."""
        return self.low[:, None] + (self.high - self.low)[:, None] * fraction

    def _without_mean(self, log_sd: np.ndarray) -> np.ndarray:
        sd = np.exp(log_sd)
        real = sd * self.unit
        sds = {name: ratio[:, None] * real for name, ratio in self.ratios.items()}
        likelihood = -self.power * log_sd - self.residual[:, None] / (2 * sd * sd)
        return likelihood + self.prior.log_density_by_name(sds | {"sd_residual": real})

    def _windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The density is log-concave in log sd_residual, so a window can widen and then zoom."""
        wall = np.log(self.prior.largest_residual(self.ratios) / self.unit)
        centre = np.minimum(0.5 * np.log(self.residual / max(self.power, 1)), wall)
        width = 7.5 / np.sqrt(2 * self.n_ratings)
        self.low, self.high = centre - width, np.minimum(centre + width * (1 + 2 * width), wall)
        fraction = np.linspace(0, 1, 17)
        rows = np.arange(len(centre))
        for _ in range(40):
            log_sd = self.at(fraction)
            values = self._without_mean(log_sd)
            peak = values.max(axis=1, keepdims=True)
            inside = values >= peak - DROP - 1e-12 * np.abs(peak)
            first, last = inside.argmax(axis=1), 16 - inside[:, ::-1].argmax(axis=1)
            span = self.high - self.low
            open_low = (first == 0) & (self.low > -3 * _REACH)
            open_high = (last == 16) & (self.high < np.minimum(wall, 3 * _REACH))
            unsettled = open_low | open_high | ((last - first < 7) & (span > 1e-9))
            self.low = np.where(
                open_low, self.low - 2 * span, log_sd[rows, np.maximum(first - 1, 0)]
            )
            top = log_sd[rows, np.minimum(last + 1, 16)]
            self.high = np.minimum(np.where(open_high, self.high + 2 * span, top), wall)
            self.low = np.maximum(self.low, -3 * _REACH)
            self.high = np.minimum(self.high, 3 * _REACH)
            if not unsettled.any():
                break
        return self.low, self.high

    def mixture(self, log_sd: np.ndarray) -> np.ndarray:
        """The prior of the mean, averaged over its likelihood, by mixture component."""
        error = np.exp(2 * log_sd) / self.total[:, None]
        precision = 1 / (error + self.mix_variance[:, None, None])
        gap = (self.mean - self.mean_centre)[:, None]
        return (
            self.mix_weight[:, None, None] * np.sqrt(precision) * np.exp(-0.5 * gap**2 * precision)
        )

    def density(self, log_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The joint density over each row's peak, and the log of that peak."""
        values = self._without_mean(log_sd)
        peak = values.max(axis=1)
        return np.exp(values - peak[:, None]) * self.mixture(log_sd).sum(axis=0), peak + self.base

    def log_mass(self) -> np.ndarray:
        """The marginal log density of each log ratio."""
        fraction, weights = legendre(20 if self.n_ratings > 40 else 64)
        density, peak = self.density(self.at(fraction))
        return peak + np.log(density @ weights * (self.high - self.low) + 1e-300)

    def distribution(self, fraction: np.ndarray) -> np.ndarray:
        """Each row's distribution function of log sd_residual, at fractions of its window."""
        below = cumulative(self.density(self.at(fraction))[0], fraction)
        return below / below[:, -1:]

    def mean_given(self, log_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean's normal mixture: weights, centres and SDs, with components first."""
        weights = self.mixture(log_sd) + 1e-300
        from_data = self.total[:, None] * np.exp(-2 * log_sd)
        from_prior = 1 / self.mix_variance[:, None, None]
        precision = from_data + from_prior
        centres = (from_data * self.mean[:, None] + from_prior * self.mean_centre) / precision
        return weights / weights.sum(axis=0), centres, precision**-0.5

    def draw(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        """The mean and the SDs for each row, from uniform numbers shaped (3, row)."""
        for_sd, for_mean, for_component = uniform
        rows = np.arange(len(for_sd))
        last = 64 if self.n_ratings > 40 else 160
        table = self.distribution(np.linspace(0, 1, last + 1))
        cell, within = invert(table, for_sd)
        log_sd = self.at(((cell + within) / last)[:, None])
        weights, centres, sds = (array[..., 0] for array in self.mean_given(log_sd))
        part = (np.cumsum(weights, axis=0)[:-1] <= for_component).sum(axis=0)
        mean = centres[part, rows] + sds[part, rows] * scipy.special.ndtri(for_mean)
        sd = self.unit * np.exp(log_sd[:, 0])
        others = {name: ratio * sd for name, ratio in self.ratios.items()}
        return {"mean": self.centre + self.unit * mean, **others, "sd_residual": sd}


def invert(below: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cell, and the fraction across it, where each row's distribution function gets there."""
    rows = np.arange(len(probability))
    cell = (below[:, 1:-1] <= probability[:, None]).sum(axis=1)
    left = below[rows, cell]
    return cell, (probability - left) / (below[rows, cell + 1] - left)
