"""The one-way posterior by quadrature (our method).

The outer variable is the log of sd_item / sd_residual, which alone decides IRR. Its nodes are
placed where the mass is, in a few passes. For each node, log sd_residual is integrated by
Gauss-Legendre over a window found for that node. The mean is integrated in closed form, by
writing its t prior as a mixture of normals.
"""

from functools import cache, cached_property

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.coefficients import irr
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.one_way.likelihood import OneWayData

# Log density this far below the peak is treated as nothing.
_DROP = 16.0
_REACH = 80.0
_FIRST_NODES = np.array(
    [-80, -50, -30, -18, -11, -7, -5, -3.5, -2.5, -1.5, -0.75, 0, 1, 2.5, 5, 10, 20, 40, 80]
)


@cache
def _legendre(n: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    return (nodes + 1) / 2, weights / 2


def _cumulative(density: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The trapezoid integral along the last axis, from 0."""
    areas = (density[..., 1:] + density[..., :-1]) * np.diff(x) / 2
    return np.concatenate([np.zeros_like(areas[..., :1]), np.cumsum(areas, axis=-1)], axis=-1)


class _Slices:
    """The posterior of log sd_residual and the mean, at each of several log ratios."""

    def __init__(self, data: OneWayData, prior: JointPrior, log_ratio: np.ndarray) -> None:
        groups = data.groups
        self.prior = prior
        self.unit = data.unit
        self.log_ratio = log_ratio
        self.ratio = np.exp(log_ratio)
        weight, self.total, self.mean, self.residual = groups.least_squares(self.ratio**2)
        self.n_ratings = groups.n_ratings.item()
        self.base = log_ratio + 0.5 * (groups.counts * np.log(weight)).sum(axis=0)
        self.base -= 0.5 * np.log(self.total)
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
        likelihood = (3 - self.n_ratings) * log_sd - self.residual[:, None] / (2 * sd * sd)
        return likelihood + self.prior.log_density([self.ratio[:, None] * real, real])

    def _windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The density is log-concave in log sd_residual, so a window can widen and then zoom."""
        wall = np.log(self.prior.largest_residual(self.ratio) / self.unit)
        centre = np.minimum(0.5 * np.log(self.residual / max(self.n_ratings - 3, 1)), wall)
        width = 7.5 / np.sqrt(2 * self.n_ratings)
        self.low, self.high = centre - width, np.minimum(centre + width * (1 + 2 * width), wall)
        fraction = np.linspace(0, 1, 17)
        rows = np.arange(len(centre))
        for _ in range(40):
            log_sd = self.at(fraction)
            values = self._without_mean(log_sd)
            peak = values.max(axis=1, keepdims=True)
            inside = values >= peak - _DROP - 1e-12 * np.abs(peak)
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
        fraction, weights = _legendre(20 if self.n_ratings > 40 else 64)
        density, peak = self.density(self.at(fraction))
        return peak + np.log(density @ weights * (self.high - self.low) + 1e-300)

    def distribution(self, fraction: np.ndarray) -> np.ndarray:
        """Each row's distribution function of log sd_residual, at fractions of its window."""
        below = _cumulative(self.density(self.at(fraction))[0], fraction)
        return below / below[:, -1:]

    def mean_given(self, log_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean's normal mixture: weights, centres and SDs, with components first."""
        weights = self.mixture(log_sd) + 1e-300
        from_data = self.total[:, None] * np.exp(-2 * log_sd)
        from_prior = 1 / self.mix_variance[:, None, None]
        precision = from_data + from_prior
        centres = (from_data * self.mean[:, None] + from_prior * self.mean_centre) / precision
        return weights / weights.sum(axis=0), centres, precision**-0.5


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
        y = _Slices(self.data, self.prior, x).log_mass()
        for _ in range(30):
            # An interval matters if it may hold mass; it is split until the curve is tame there.
            gaps = np.diff(x)
            level = np.maximum(y[1:], y[:-1]) - y.max()
            bend = np.abs(np.diff(np.diff(y) / gaps)) / (gaps[1:] + gaps[:-1])
            sag = np.maximum(np.r_[bend[0], bend], np.r_[bend, bend[-1]]) * gaps**2 / 4
            tolerance = 0.006 * np.exp(np.minimum(-level, 40) / 2.5)
            matters = (level > -_DROP - 4) & (gaps > 1e-7)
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
            y = np.r_[y, _Slices(self.data, self.prior, new).log_mass()][order]
            x = np.r_[x, new][order]
        y = y - y.max()
        if not np.isfinite(y.max()) or max(y[0], y[-1]) > -7:
            raise RatingsError(
                "This prior puts the posterior so close to IRR 0 or 1 that it cannot be computed. "
                "Choose a less extreme prior, in the units of the scores.",
                "the prior is too extreme",
            )
        near = np.flatnonzero(y > -_DROP - 4)
        kept = slice(max(near[0] - 1, 0), near[-1] + 2)
        x = x[kept]
        y = np.maximum(y[kept], -3 * _DROP)
        fine = np.interp(np.arange(24 * (len(x) - 1) + 1) / 24, np.arange(len(x)), x)
        below = _cumulative(np.exp(_smooth(x, y, fine)), fine)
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

    def _slices(self, probability: np.ndarray) -> _Slices:
        return _Slices(self.data, self.prior, np.interp(probability, self.below, self.log_ratio))

    def _even_slices(self, n: int) -> tuple[_Slices, np.ndarray]:
        z = np.linspace(-4.75, 4.75, n)
        weights = np.exp(-z * z / 2)
        return self._slices(scipy.special.ndtr(z)), weights / weights.sum()

    @cached_property
    def _sd_table(self) -> tuple[_Slices, np.ndarray, np.ndarray]:
        slices, weights = self._even_slices(1000)
        return slices, weights, slices.distribution(np.linspace(0, 1, 161))

    def sd_quantiles(self, name: str, probability: np.ndarray) -> np.ndarray:
        """Quantiles of sd_item or sd_residual."""
        slices, weights, table = self._sd_table
        low = slices.low + (slices.log_ratio if name == "sd_item" else 0)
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
        fraction, columns = _legendre(40)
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
        batches = [self._draw(min(4000, n - done), rng) for done in range(0, n, 4000)]
        return dict(zip(("mean", "sd_item", "sd_residual"), np.hstack(batches), strict=True))

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        slices = self._slices(rng.random(n))
        rows = np.arange(n)
        last = 64 if slices.n_ratings > 40 else 160
        table = slices.distribution(np.linspace(0, 1, last + 1))
        u = rng.random(n)
        cell = (table[:, 1:-1] <= u[:, None]).sum(axis=1)
        left, right = table[rows, cell], table[rows, cell + 1]
        log_sd = slices.at(((cell + (u - left) / (right - left)) / last)[:, None])
        weights, centres, sds = (array[..., 0] for array in slices.mean_given(log_sd))
        part = (np.cumsum(weights, axis=0)[:-1] <= rng.random(n)).sum(axis=0)
        mean = rng.normal(centres[part, rows], sds[part, rows])
        sd = self.data.unit * np.exp(log_sd[:, 0])
        return np.array([self.data.centre + self.data.unit * mean, slices.ratio * sd, sd])


def _smooth(x: np.ndarray, y: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """A cubic spline through the log density, kept from overshooting beside a sharp edge."""
    straight = np.interp(fine, x, y)
    room = 0.02 * np.exp(-straight / 2.5)
    return straight + np.clip(
        scipy.interpolate.CubicSpline(x, y)(fine) - straight, -room, np.minimum(room, 3)
    )
