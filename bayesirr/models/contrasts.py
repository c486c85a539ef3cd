"""Draws of what is compared between groups: reliability, noise and the mean score (our methods)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from bayesirr.data.cells import Labels, read_labels
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import Patterns, Points
from bayesirr.models.crossed import reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.ordinal.approximate import Approximation

# With fewer points, a change of noise cannot be told from a change of mean and of merit's spread.
LEAST_POINTS_FOR_NOISE = 4
_MOST_POINTS = 12
_MOST_CELLS = 20_000_000


def joined(parts: Sequence[Ratings]) -> tuple[Ratings, np.ndarray]:
    """The groups' ratings as one table, and each rating's group."""
    starts = np.cumsum([0, *(part.n_items for part in parts)])
    item = np.concatenate([part.item.codes + at for part, at in zip(parts, starts, strict=False)])
    raters = [part.rater.text() for part in parts if part.rater]
    whole = Ratings(
        np.concatenate([part.score for part in parts]),
        Labels(item, np.arange(starts[-1])),
        read_labels(np.concatenate(raters)) if raters else None,
        scale=parts[0].scale,
    )
    return whole, np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def latent_noise(parts: Sequence[Ratings], n: int, rng: np.random.Generator) -> np.ndarray | None:
    """Each group's noise before the scale cuts it, shaped (draw, group), if the scale can show it.

    The groups share the thresholds. The unit is the total latent SD of the largest group.
    """
    whole, group = joined(parts)
    points = Points.of(whole.score, _MOST_POINTS)
    if len(points.values) < LEAST_POINTS_FOR_NOISE:
        return None
    order = np.argsort([-len(part) for part in parts], kind="stable")
    patterns = [
        Patterns.of(parts[at].item.codes, points.codes[group == at], len(points.values))
        for at in order
    ]
    return Approximation(patterns).draw(n, rng)["sd_residual"][:, np.argsort(order)]


def heavy_tail_error(parts: Sequence[Ratings]) -> np.ndarray:
    """The SD of each group's log noise variance that a normal model leaves out.

    Items' sums of squares vary more than chi-squares when noise has heavy tails or is uneven. The
    excess is pooled over the groups.
    """
    spare = np.array([len(part) - part.n_items for part in parts])
    squares = 0.0
    for part, df in zip(parts, spare, strict=True):
        items = part.items
        squares += np.sum((items.within * df / items.within.sum() - (items.size - 1)) ** 2)
    excess = max(squares / (2 * spare.sum()) - 1, 0)
    return np.sqrt(2 * excess / spare)


def means_given_raters(
    parts: Sequence[Ratings], n: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Each group's mean, shaped (draw, group), by least squares in one crossed model.

    Separate fits would each doubt the raters' average severity, which cancels where they share
    raters. Too many groups for one model give None.
    """
    whole, group = joined(parts)
    if len(whole) * len(parts) > _MOST_CELLS:
        return None
    raw = np.array([part.score.mean() for part in parts])
    data = CrossedData(replace(whole, score=whole.score - raw[group]))
    best = reml.maximise(data, "reml")
    member = np.eye(len(parts))[group]
    weighted = data.inverse_times(data.relative(best.step), member)
    covariance = np.linalg.inv(member.T @ weighted)
    centre = covariance @ weighted.T @ data.score
    errors = rng.standard_normal((n, len(parts))) @ scipy.linalg.cholesky(covariance)
    # The variances are estimated too, which makes the errors t.
    df = max(whole.n_items - len(parts), 1)
    errors *= np.sqrt(best.var_residual * df / rng.chisquare(df, (n, 1)))
    return raw + data.centre + data.unit * (centre + errors)
