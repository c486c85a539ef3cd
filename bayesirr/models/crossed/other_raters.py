"""How the variances of coarse scores change with the raters who happened to be drawn.

On a bounded scale, raters who score near an end, or far apart, show less item variance than the
population of raters would. Reweighting items cannot see that. This allowance for it is ours. It
fits a latent score, with SD 1 for any one rater, to the estimates, and then redraws the raters.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.scale import Points
from bayesirr.models.one_way.reml import Components
from bayesirr.models.ordinal.likelihood import score_covariance, score_moments

# The cost grows with the square of the points and of the raters, so both are capped.
_MOST_POINTS = 10
_MOST_RATERS = 10
# These stay off 0, where the ratios of variances would be 0 / 0.
_SPREADS = np.geomspace(1e-3, 4, 60)
_CORRELATIONS = np.sin(np.linspace(1e-3, 1.5, 16))


@dataclass(frozen=True)
class Latent:
    """Thresholds, the items' share and the raters' SD, with the score-scale moments they imply."""

    cuts: np.ndarray
    rho: float
    spread: float
    mean: float
    item: float
    rater: float
    residual: float

    @classmethod
    def matching(cls, points: Points, item: float, rater: float, n_raters: int) -> "Latent":
        """For raters at even normal quantiles, match the points' shares and both variances."""
        values = points.values
        shares = scipy.special.ndtr(points.cuts)
        places = scipy.special.ndtri((np.arange(n_raters) + 0.5) / n_raters)
        places /= places.std(ddof=1)

        def thresholds(spread: float) -> np.ndarray:
            """As each rater meets them, shaped (rater, threshold)."""
            grid = np.linspace(-6, 6, 121) * (1 + spread)
            below = scipy.special.ndtr(grid[:, None] - spread * places).mean(axis=1)
            return np.interp(shares, below, grid) - spread * places[:, None]

        curve = score_moments(np.array([thresholds(x) for x in _SPREADS]), values)[0]
        curve = np.maximum.accumulate(curve.var(axis=1, ddof=1))
        spread = float(np.interp(rater, curve, _SPREADS))
        cuts = thresholds(spread)
        means, variances = score_moments(cuts, values)

        # The item variance is the covariance of two raters: that of all the raters' total score,
        # less each rater's with themselves.
        totals = np.r_[0, np.cumsum(np.tile(np.diff(values), n_raters))]
        curve = score_covariance(0.0, _CORRELATIONS, cuts.ravel(), totals)
        curve -= score_covariance(0.0, _CORRELATIONS[:, None], cuts, values).sum(axis=1)
        curve = np.maximum.accumulate(np.maximum(curve / (n_raters * (n_raters - 1)), 1e-12))
        item = float(np.clip(item, curve[0], curve[-1]))
        rho = float(np.interp(item, curve, _CORRELATIONS))
        residual = max(variances.mean() - item, 1e-12)
        return cls(cuts.mean(axis=0), rho, spread, means.mean(), item, means.var(ddof=1), residual)


def in_population(
    score: np.ndarray, found: Components, in_mean: float, rng: np.random.Generator
) -> Components:
    """Carry refits from these raters to their population. Estimates, which come first, stay.

    `in_mean` is the rater variance's weight in the variance of the mean: about 1 / raters.
    """
    points = Points.of(score, _MOST_POINTS)
    n_raters = max(round(1 / max(in_mean, 1 / _MOST_RATERS)), 2)
    here = Latent.matching(points, found["item"][0], found["rater"][0], n_raters)
    raters = found["rater"][1:] * here.spread**2 / here.rater
    total = 1 + raters
    shift = np.sqrt(in_mean * raters) * rng.standard_normal(len(raters))

    def population(shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores' mean, and their item, rater and residual variances, after a latent shift."""
        cuts = (here.cuts - shift[:, None]) / np.sqrt(total[:, None])
        mean, var_score = score_moments(cuts, points.values)
        main = [score_covariance(0.0, x / total, cuts, points.values) for x in (here.rho, raters)]
        return mean, np.maximum([*main, var_score - sum(main)], 1e-300)

    means, up = population(shift)
    down = population(-shift)[1]
    # A shift either way lowers the variances in mid-scale, as the raters' own shift already has.
    # Only the difference between the two ways is applied, so that the loss is not taken twice.
    item, rater, residual = population(np.zeros_like(shift))[1] * (2 * up / (up + down))
    # Raters far apart hide much of the item variance, but no more than the scores could hold.
    most = np.ptp(score) ** 2 / 4
    refits = {
        "mean": found["mean"][1:] + means - here.mean,
        "item": np.minimum(found["item"][1:] * item / here.item, most),
        "rater": np.where(raters > 0, rater, 0),
        "residual": np.minimum(found["residual"][1:] * residual / here.residual, most),
    }
    return {name: np.r_[found[name][0], refit] for name, refit in refits.items()}
