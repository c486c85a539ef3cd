"""The ordinal one-way likelihood, with merit integrated out, and what it implies for the scores.

A latent score is (ratio × merit + noise) / √(1 + ratio²), with merit and noise standard normal.
`cuts` divide it into the points of the scale. Its IRR is ρ = ratio² / (1 + ratio²).
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.scale import Patterns


def density(x: np.ndarray) -> np.ndarray:
    """The standard normal density."""
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def merit_grid(ratio: float, cuts: np.ndarray, n: float) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and weights of `functions/patterns.stan`, for items with up to `n` ratings."""
    step = 1.2 / np.sqrt(1 + n * ratio**2)
    last = np.ceil(6.5 / step)
    if step >= 0.03:
        multiples = np.arange(-last, last + 1)
    else:
        ends = (cuts[:, None] * np.sqrt(1 + ratio**2) + [-6, 6]) / (ratio * step)
        ends = np.clip(ends, -last, last)
        windows = [np.arange(np.floor(low), np.ceil(high) + 1) for low, high in ends]
        multiples = np.unique(np.concatenate([[-last], *windows]))
    nodes = step * multiples
    following = np.append(nodes[1:], np.inf)
    gaps = scipy.special.ndtr(following - step / 2) - scipy.special.ndtr(nodes + step / 2)
    weights = step * density(nodes) + gaps
    return nodes, weights / weights.sum()


def point_probabilities(distance: np.ndarray) -> np.ndarray:
    """The chance of each point, from the distance up to each threshold in SDs of noise."""
    beyond = np.full((*distance.shape[:-1], 1), np.inf)
    low = np.concatenate([-beyond, distance], axis=-1)
    high = np.concatenate([distance, beyond], axis=-1)
    # The lower tail keeps its precision, so intervals in the upper one are reflected.
    flip = np.where(low > 0, -1, 1)
    return flip * (scipy.special.ndtr(flip * high) - scipy.special.ndtr(flip * low)) + 1e-300


@dataclass(frozen=True, eq=False)
class Integral:
    """The likelihood at one value of the parameters, and the posterior of merit on its nodes.

    `distance` and `chances` are shaped (node, ...), and `posterior` (pattern, node).
    """

    nodes: np.ndarray
    distance: np.ndarray
    chances: np.ndarray
    log_likelihood: np.ndarray
    posterior: np.ndarray

    @classmethod
    def of(cls, patterns: Patterns, ratio: float, cuts: np.ndarray, finer: int = 1) -> "Integral":
        """Integrate each pattern, on nodes that are `finer` times as close as that needs."""
        n = finer**2 * (patterns.sizes.max() + ratio**-2) - ratio**-2
        nodes, weights = merit_grid(ratio, cuts, n)
        distance = cuts * np.sqrt(1 + ratio**2) - ratio * nodes[:, None]
        chances = point_probabilities(distance)
        terms = patterns.counts @ np.log(chances).T + np.log(weights + 1e-300)
        peak = terms.max(axis=1)
        terms = np.exp(terms - peak[:, None])
        total = terms.sum(axis=1)
        return cls(nodes, distance, chances, peak + np.log(total), terms / total[:, None])

    def gradient(self, patterns: Patterns) -> tuple[np.ndarray, float]:
        """The whole log likelihood's slope in the thresholds (in SDs of noise) and in the ratio."""
        expected = (patterns.n_items[:, None] * self.posterior).T @ patterns.counts
        slope = -density(self.distance) * np.diff(expected / self.chances)
        return slope.sum(axis=0), -float(self.nodes @ slope.sum(axis=1))


def score_covariance(
    low: np.ndarray | float, high: np.ndarray | float, cuts: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """How much two scores' covariance grows as their latent correlation goes from `low` to `high`.

    By Plackett's (1954) identity, its slope is the bivariate normal density summed over pairs of
    thresholds. That is integrated here over the arcsine of the correlation, in which it is smooth.
    """
    first, second = np.triu_indices(cuts.shape[-1])
    steps = np.diff(values)
    pairs = steps[first] * steps[second] * np.where(first == second, 1, 2)
    apart = (cuts[..., first] - cuts[..., second]) ** 2 / 2
    product = cuts[..., first] * cuts[..., second]
    start = np.arcsin(low)
    length = np.arcsin(high) - start
    total = np.zeros(())
    for node, weight in zip(*np.polynomial.legendre.leggauss(12), strict=True):
        rho = np.sin(start + length * (node + 1) / 2)[..., None]
        heights = np.exp(-(apart / np.maximum(1 - rho, 1e-300) + product) / (1 + rho))
        total = total + weight * (heights @ pairs)
    return total * length / (4 * np.pi)


def score_moments(cuts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of one score."""
    shares = point_probabilities(cuts)
    offsets = values - values[0]
    mean = shares @ offsets
    return values[0] + mean, shares @ offsets**2 - mean**2
