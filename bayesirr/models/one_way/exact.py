"""The one-way posterior by quadrature (our method).

The outer variable is the log of sd_item / sd_residual, which alone decides IRR. Its nodes are
placed where the mass is, in a few passes. `GivenRatios` integrates the rest at each node.
"""

from functools import cached_property

import numpy as np
import scipy

from bayesirr.models.coefficients import irr
from bayesirr.models.given_ratios import (
    DROP,
    GivenRatios,
    LeastSquares,
    cumulative,
    legendre,
    too_extreme,
)
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.one_way.likelihood import OneWayData

_FIRST_NODES = np.array(
    [-80, -50, -30, -18, -11, -7, -5, -3.5, -2.5, -1.5, -0.75, 0, 1, 2.5, 5, 10, 20, 40, 80]
)


def _given(data: OneWayData, prior: JointPrior, log_ratio: np.ndarray) -> GivenRatios:
    groups = data.groups
    weight, *solution = groups.least_squares(np.exp(2 * log_ratio))
    # Up to a constant.
    log_determinant = -(groups.counts * np.log(weight)).sum(axis=0)
    fitted = LeastSquares(groups.n_ratings.item(), log_determinant, *solution)
    return GivenRatios(data, prior, {"sd_item": log_ratio}, fitted)


class ExactPosterior:
    """Quantiles without Monte Carlo error, and independent draws."""

    def __init__(self, data: OneWayData, prior: JointPrior) -> None:
        self.data = data
        self.prior = prior
        self.names = ("irr_1", "irr_k", *prior.names, "mean")
        self.log_ratio, self.below = self._marginal()

    def _marginal(self) -> tuple[np.ndarray, np.ndarray]:
        """A fine grid of the log ratio, and its distribution function."""
        x = _FIRST_NODES
        y = _given(self.data, self.prior, x).log_mass()
        for _ in range(30):
            # An interval matters if it may hold mass; it is split until the curve is tame there.
            gaps = np.diff(x)
            level = np.maximum(y[1:], y[:-1]) - y.max()
            bend = np.abs(np.diff(np.diff(y) / gaps)) / (gaps[1:] + gaps[:-1])
            sag = np.maximum(np.r_[bend[0], bend], np.r_[bend, bend[-1]]) * gaps**2 / 4
            tolerance = 0.006 * np.exp(np.minimum(-level, 40) / 2.5)
            matters = (level > -DROP - 4) & (gaps > 1e-7)
            pieces = np.where(matters, np.ceil(np.sqrt(sag / tolerance)).clip(1, 8), 1).astype(int)
            if pieces.max() == 1:
                break
            new = np.concatenate(
                [
                    x[i] + gaps[i] * np.arange(1, n) / n
                    for i, n in enumerate(pieces.tolist())
                    if n > 1
                ]
            )
            order = np.argsort(np.r_[x, new])
            y = np.r_[y, _given(self.data, self.prior, new).log_mass()][order]
            x = np.r_[x, new][order]
        y = y - y.max()
        if not np.isfinite(y.max()) or max(y[0], y[-1]) > -7:
            raise too_extreme()
        near = np.flatnonzero(y > -DROP - 4)
        kept = slice(max(near[0] - 1, 0), near[-1] + 2)
        x = x[kept]
        y = np.maximum(y[kept], -3 * DROP)
        fine = np.interp(np.arange(24 * (len(x) - 1) + 1) / 24, np.arange(len(x)), x)
        below = cumulative(np.exp(_smooth(x, y, fine)), fine)
        return fine, below / below[-1]

    def relative_variance(self, probability: np.ndarray) -> np.ndarray:
        """Quantiles of sd_item² / sd_residual², of which every IRR is a rising function."""
        return np.exp(2 * np.interp(probability, self.below, self.log_ratio))

    def quantiles(self, name: str, probability: np.ndarray, k: float) -> np.ndarray:
        """Quantiles of one row of the summary."""
        if name == "mean":
            return self.mean_quantiles(probability)
        if name in self.prior.names:
            return self.sd_quantiles(name, probability)
        return irr(self.relative_variance(probability), 1.0, k if name == "irr_k" else 1)

    def _slices(self, probability: np.ndarray) -> GivenRatios:
        return _given(self.data, self.prior, np.interp(probability, self.below, self.log_ratio))

    def _even_slices(self, n: int) -> tuple[GivenRatios, np.ndarray]:
        z = np.linspace(-4.75, 4.75, n)
        weights = np.exp(-z * z / 2)
        return self._slices(scipy.special.ndtr(z)), weights / weights.sum()

    @cached_property
    def _sd_table(self) -> tuple[GivenRatios, np.ndarray, np.ndarray]:
        slices, weights = self._even_slices(1000)
        return slices, weights, slices.distribution(np.linspace(0, 1, 161))

    def sd_quantiles(self, name: str, probability: np.ndarray) -> np.ndarray:
        """Quantiles of sd_item or sd_residual."""
        slices, weights, table = self._sd_table
        low = slices.low + slices.log_ratios.get(name, 0)
        span = slices.high - slices.low
        rows = np.arange(len(low))
        last = table.shape[1] - 1

        def excess(log_sd: float, p: float) -> float:
            place = np.clip((log_sd - low) / span, 0, 1) * last
            cell = np.minimum(place.astype(int), last - 1)
            left, right = table[rows, cell], table[rows, cell + 1]
            return weights @ (left + (place - cell) * (right - left)) - p

        ends = low.min(), (low + span).max()
        return self.data.unit * np.exp(
            [scipy.optimize.brentq(excess, *ends, (p,)) for p in probability]
        )

    def mean_quantiles(self, probability: np.ndarray) -> np.ndarray:
        """Quantiles of the mean."""
        slices, rows = self._even_slices(25)
        fraction, columns = legendre(40)
        log_sd = slices.at(fraction)
        cells = slices.density(log_sd)[0] * columns
        weights, centres, sds = slices.mean_given(log_sd)
        weights = weights * cells * (rows / cells.sum(axis=1))[:, None]
        kept = weights > 1e-10
        weights = weights[kept] / weights[kept].sum()
        centres = centres[kept]
        sds = sds[kept]

        def excess(mean: float, p: float) -> float:
            return weights @ scipy.special.ndtr((mean - centres) / sds) - p

        ends = (centres - 9 * sds).min(), (centres + 9 * sds).max()
        found = [scipy.optimize.brentq(excess, *ends, (p,), 1e-10) for p in probability]
        return self.data.centre + self.data.unit * np.array(found)

    def draw(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Independent draws of the mean and both SDs."""
        batches = [
            self._slices(u[0]).draw(u[1:])
            for u in np.array_split(rng.random((4, n)), -(-n // 4000), axis=1)
        ]
        return {name: np.concatenate([x[name] for x in batches]) for name in batches[0]}


def _smooth(x: np.ndarray, y: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """A cubic spline through the log density, kept from overshooting beside a sharp edge."""
    straight = np.interp(fine, x, y)
    room = 0.02 * np.exp(-straight / 2.5)
    return straight + np.clip(
        scipy.interpolate.CubicSpline(x, y)(fine) - straight, -room, np.minimum(room, 3)
    )
