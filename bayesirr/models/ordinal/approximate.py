"""A normal approximation to the ordinal posterior, which needs no compiler (our method).

Groups of items share the thresholds. Each has its own ratio of merit to noise and, but for the
first, its own latent mean and total SD. The approximation is at the mode, in the coordinates of
`ordinal.stan`, under a uniform prior on each latent IRR and weak priors on the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.scale import Patterns
from bayesirr.models.joint_prior import light_concentration
from bayesirr.models.ordinal.likelihood import Integral, density

# The prior SDs of a group's latent mean, and of the log of its total SD.
_GROUP_PRIOR = np.array([2.0, 0.7])


def cuts_of(breaks: np.ndarray) -> np.ndarray:
    """Thresholds on a standard normal, from the logits of breaking a stick into the shares."""
    return -scipy.special.ndtri_exp(np.cumsum(scipy.special.log_expit(-breaks), axis=-1))


@dataclass(frozen=True, eq=False)
class Group:
    """One group's patterns, and the `width` and `size` of its coordinate for the ratio."""

    patterns: Patterns
    width: float
    size: float

    @classmethod
    def of(cls, patterns: Patterns) -> "Group":
        """The width is about the standard error of log(1 + size × ratio²)."""
        n_items = patterns.n_items.sum()
        n_ratings = patterns.n_items @ patterns.sizes
        return cls(patterns, np.sqrt(2 / n_items + 2 / (n_ratings - n_items)), n_ratings / n_items)

    def ratio(self, x: np.ndarray) -> np.ndarray:
        """The SD of merit over that of noise, as `ratio_jacobian` has it."""
        fisher = np.clip(self.width * np.logaddexp(0, x), 1e-12, 30)
        return np.sqrt(np.expm1(fisher) / self.size)

    def log_density(self, own: np.ndarray, n_cuts: int) -> tuple[float, np.ndarray]:
        """The group's term and its gradient, at (breaks, x, mean, log total SD)."""
        breaks = own[:n_cuts]
        x, mean, log_sd = own[n_cuts:]
        ratio = float(self.ratio(x))
        shared = cuts_of(breaks)
        cuts = (shared - mean) * np.exp(-log_sd)
        integral = Integral.of(self.patterns, ratio, cuts)
        by_distance, by_ratio = integral.gradient(self.patterns)
        total = 1 + ratio**2
        by_cut = by_distance * np.sqrt(total)
        by_ratio += ratio * (by_cut @ cuts - 4) / total
        spread = 1 + self.size * ratio**2
        by_fisher = by_ratio * spread / (2 * self.size * ratio) + 1
        by_shared = by_cut * np.exp(-log_sd)
        above = by_shared * scipy.special.ndtr(-shared) / (density(shared) + 1e-300)
        gradient = np.r_[
            scipy.special.expit(breaks) * np.cumsum(above[::-1])[::-1],
            by_fisher * self.width * scipy.special.expit(x) + scipy.special.expit(-x),
            [-by_shared.sum(), -by_cut @ cuts] - own[-2:] / _GROUP_PRIOR**2,
        ]
        prior = scipy.special.log_expit(x) + np.log(spread / total**2)
        prior -= 0.5 * np.sum((own[-2:] / _GROUP_PRIOR) ** 2)
        return self.patterns.n_items @ integral.log_likelihood + prior, gradient


class Approximation:
    """The `centre` and a `basis` of the normal: the breaks, then each group's own coordinates."""

    def __init__(self, parts: Sequence[Patterns]) -> None:
        self.groups = [Group.of(part) for part in parts]
        totals = np.sum([part.n_items @ part.counts for part in parts], axis=0)
        self.concentration = light_concentration(len(totals))
        totals = totals + self.concentration
        self.n_cuts = n = len(totals) - 1
        # Where each group's arguments are. Position −1 holds the first group's two zeros.
        self._places = [np.r_[:n, n + 3 * g - 2 + np.arange(3)] for g in range(len(parts))]
        self._places[0] = np.r_[: n + 1, -1, -1]
        start = np.zeros(n + 3 * len(parts) - 2)
        start[:n] = np.log(totals[:-1] / np.cumsum(totals[::-1])[::-1][1:])
        for group, at in zip(self.groups, self._places, strict=True):
            start[at[n]] = np.log1p(group.size / 2) / group.width
        self.centre = scipy.optimize.minimize(
            self._objective,
            start,
            jac=True,
            hess=self._hessian,
            method="trust-exact",
            options={"gtol": 0.02, "maxiter": 60, "initial_trust_radius": 5.0},
        ).x
        curvature, directions = np.linalg.eigh(self._hessian(self.centre))
        self.basis = directions / np.sqrt(np.maximum(np.abs(curvature), 1e-4))

    def _objective(self, at: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior, and its gradient."""
        padded = np.append(at, 0)
        breaks = at[: self.n_cuts]
        above = np.arange(self.n_cuts, 0, -1)
        log_shares = scipy.special.log_expit(breaks) + above * scipy.special.log_expit(-breaks)
        value = self.concentration * log_shares.sum()
        gradient = np.zeros_like(padded)
        gradient[: self.n_cuts] = self.concentration * (
            1 - (above + 1) * scipy.special.expit(breaks)
        )
        for group, place in zip(self.groups, self._places, strict=True):
            term, slope = group.log_density(padded[place], self.n_cuts)
            value += term
            gradient[place] += slope
        return -value, -gradient[:-1]

    def _hessian(self, at: np.ndarray) -> np.ndarray:
        """By differences of each group's gradient, so that the cost is linear in the groups."""
        padded = np.append(at, 0)
        n = self.n_cuts
        result = np.zeros((len(padded), len(padded)))
        share = scipy.special.expit(at[:n])
        result[:n, :n] = np.diag(self.concentration * np.arange(n + 1, 1, -1) * share * (1 - share))
        for group, place in zip(self.groups, self._places, strict=True):
            own = padded[place]
            here = group.log_density(own, n)[1]
            for moved in np.flatnonzero(place >= 0):
                ahead = group.log_density(own + 1e-4 * (np.arange(n + 3) == moved), n)[1]
                result[place[moved], place] -= (ahead - here) / 1e-4
        return (result + result.T)[:-1, :-1] / 2

    def draw(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draws of the `cuts`, and of each group's `ratio` and latent `sd_residual`, by column."""
        at = self.centre + rng.standard_normal((n, len(self.centre))) @ self.basis.T
        at = np.column_stack([at, np.zeros(n)])
        places = np.array(self._places)[:, self.n_cuts :]
        ratio = np.column_stack(
            [g.ratio(at[:, x]) for g, x in zip(self.groups, places[:, 0], strict=True)]
        )
        noise = np.exp(at[:, places[:, 2]]) / np.sqrt(1 + ratio**2)
        return {"cuts": cuts_of(at[:, : self.n_cuts]), "ratio": ratio, "sd_residual": noise}
