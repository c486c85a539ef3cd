"""How the variances of coarse scores change with the raters who happened to be drawn.

On a bounded scale, raters who score near an end show less item variance and less noise than the
population of raters would. Reweighting items cannot see that. This allowance for it is ours: it
cuts a latent normal score into the observed shares, and then moves and stretches that score.
"""

import numpy as np

from bayesirr.data.scale import Points
from bayesirr.models.one_way.reml import Components
from bayesirr.models.ordinal.likelihood import score_covariance, score_moments

# The cost grows with the square of the points, and the allowance hardly changes past this many.
_MOST_POINTS = 12
_SHARES = np.sin(np.linspace(0, np.pi / 2, 41)) ** 2


def in_population(
    score: np.ndarray, found: Components, in_mean: float, rng: np.random.Generator
) -> Components:
    """Carry refits from these raters to their population. Estimates, which come first, stay.

    `in_mean` is the rater variance's weight in the variance of the mean: about 1 / raters.
    """
    points = Points.of(score, _MOST_POINTS)
    cuts = points.cuts
    values = points.values
    curve = score_covariance(0.0, _SHARES, cuts, values)

    def moments(item: np.ndarray, rater: np.ndarray, at: np.ndarray) -> list[np.ndarray]:
        """The mean and the three variances of the scores, from latent shares and thresholds."""
        mean, total = score_moments(at, values)
        main = [score_covariance(0.0, share, at, values) for share in (item, rater)]
        return [mean, *main, np.maximum(total - sum(main), 0)]

    # Shares are kept off 0 and 1, where the ratios below would be 0 / 0.
    rater = np.clip(np.interp(found["rater"][0], curve, _SHARES), 1e-6, 0.98)
    seen = rater * (1 - in_mean)
    item = np.clip(np.interp(found["item"][0], curve, _SHARES), 1e-6, 0.99 - seen)
    raters = found["rater"][1:] * rater / score_covariance(0.0, rater, cuts, values)
    shift = np.sqrt(in_mean * raters) * rng.standard_normal(len(raters))
    total = 1 - seen + raters
    here = moments(item, seen, cuts)
    there = moments(item / total, raters / total, (cuts - shift[:, None]) / np.sqrt(total[:, None]))
    refits = {
        "mean": found["mean"][1:] + there[0] - here[0],
        "item": found["item"][1:] * there[1] / here[1],
        "rater": there[2],
        "residual": found["residual"][1:] * there[3] / here[3],
    }
    return {name: np.r_[found[name][0], refit] for name, refit in refits.items()}
