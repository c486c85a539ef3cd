"""Rounds simulated score by score, and cut as a slice was."""

from collections.abc import Sequence

import numpy as np
import scipy

from bayesirr.data.slices import Round, Slice
from bayesirr.models.one_way.likelihood import Groups
from bayesirr.models.ordinal.likelihood import score_covariance
from bayesirr.studies.subsets import n_kept

_SCORES_AT_ONCE = 1_000_000


def latent_irr(whole: Round, irr: float) -> float:
    """The latent correlation that gives the round's scores this IRR."""
    if not whole.values or irr == 0:
        return irr
    cuts = np.array(whole.cuts)
    values = np.array(whole.values)
    total = score_covariance(0.0, 1.0, cuts, values)
    return scipy.optimize.brentq(
        lambda latent: score_covariance(0.0, latent, cuts, values) / total - irr, 0, 1
    )


def simulate_rounds(
    whole: Round, steps: Sequence[Slice], sign: int, irr: float, n: int, rng: np.random.Generator
) -> Groups:
    """The statistics of what `steps` keep of each of `n` rounds. `sign` is +1 if high is best."""
    size = np.repeat(np.arange(len(whole.n_items)), whole.n_items)
    sizes = np.unique(size)
    latent = latent_irr(whole, irr)
    n_batches = min(n, -(-n * size.sum() // _SCORES_AT_ONCE))
    batches = []
    for batch in np.array_split(np.arange(n), n_batches):
        merit = rng.normal(0, np.sqrt(latent), (len(batch), len(size)))
        score = np.repeat(merit, size, axis=1)
        score += rng.normal(0, np.sqrt(1 - latent), score.shape)
        if whole.values:
            values = (np.array(whole.values) - whole.values[0]) / np.ptp(whole.values)
            score = values[np.searchsorted(whole.cuts, score)]
        batches.append(_statistics(-sign * score, size, sizes, steps))
    counts, means, squares, within = (
        np.concatenate(x, axis=-1) for x in zip(*batches, strict=True)
    )
    return Groups(sizes[:, None] * 1.0, counts, means, squares, within)


def _statistics(
    cost: np.ndarray, size: np.ndarray, sizes: np.ndarray, steps: Sequence[Slice]
) -> tuple[np.ndarray, ...]:
    """The fields of `Groups`, from scores shaped (round, rating) on which low is best."""
    starts = np.cumsum(size) - size
    mean = np.add.reduceat(cost, starts, axis=1) / size
    gaps = cost - np.repeat(mean, size, axis=1)
    within = np.add.reduceat(gaps * gaps, starts, axis=1).round(12)
    every_size = np.broadcast_to(size, mean.shape)
    kept = np.ones(mean.shape, bool)
    if steps:
        worst = np.maximum.reduceat(cost, starts, axis=1)
        # The rules of `best_first`, for many rounds at once.
        order = np.lexsort([within, -every_size, worst, mean.round(10)])
        for step in steps:
            n = n_kept(step.share, order.shape[1])
            order = order[:, :n] if step.keep == "top" else order[:, -n:]
        kept[:] = False
        np.put_along_axis(kept, order, True, axis=1)
    # Items are in order of size, so each size is one run of columns.
    runs = np.searchsorted(size, sizes)
    counts, sums, squares = (
        np.add.reduceat(kept * mean**power, runs, axis=1).T for power in (0, 1, 2)
    )
    means = sums / np.maximum(counts, 1)
    return counts, means, np.maximum(squares - sums * means, 0), (kept * within).sum(axis=1)


def average_round(rounds: Groups) -> Groups:
    """One set of statistics that is the average of many, each measured from its own mean."""
    offsets = rounds.means - (rounds.counts * rounds.means).sum(axis=0) / rounds.n_items
    counts = rounds.counts.mean(axis=1, keepdims=True)
    means = (rounds.counts * offsets).mean(axis=1, keepdims=True) / np.maximum(counts, 1e-12)
    squares = (rounds.squares + rounds.counts * (offsets - means) ** 2).mean(axis=1, keepdims=True)
    return Groups(rounds.sizes, counts, means, squares, rounds.within.mean(keepdims=True))
