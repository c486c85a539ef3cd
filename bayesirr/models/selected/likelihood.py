"""The ordinal likelihood of a slice, and a normal approximation that places Stan's coordinates.

The kept end is the high one throughout. The coordinates are those of `selected_ordinal.stan`: that
of the ratio, the highest threshold, and the log gaps between thresholds from there down.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.scale import Patterns
from bayesirr.models.ordinal.approximate import Group
from bayesirr.models.ordinal.likelihood import Integral, density, merit_grid

# The prior on thresholds, which are on a standard normal. Each pair is a mean and an SD.
HIGHEST_CUT = (1.0, 1.5)
FIRST_GAP_SD = 0.8
GAP_CHANGE_SD = 0.3
# The change in log gap at the lowest score seen, where the scale may go on or may end.
OPEN_END = (0.4, 0.8)
_ALIASING = 1e-7


@dataclass(frozen=True, eq=False)
class Tail:
    """The chance that a sum of n scores falls short of the best possible by at most `most[n]`.

    The scores' generating function is raised to the power n and inverted by a discrete Fourier
    transform. It is taken on a small circle, where larger shortfalls hardly wrap around (Abate and
    Whitt's device), so few frequencies do. `powers` is shaped (point, frequency), and `weights`
    (size, frequency).
    """

    sizes: np.ndarray
    powers: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, shortfall: np.ndarray, sizes: np.ndarray, most: np.ndarray) -> "Tail":
        """`shortfall` is each point's number of steps below the highest."""
        half = (int(most.max()) + 1) // 2
        length = 2 * half + 1
        circle = np.exp((np.log(_ALIASING) + 2j * np.pi * np.arange(half + 1)) / length)
        sums = np.cumsum(circle ** -np.arange(length)[:, None], axis=0)[most.astype(int)]
        # Every frequency but the first stands for its conjugate too.
        sums[:, 1:] *= 2
        return cls(sizes, circle ** shortfall[:, None], sums / length)

    def chances(self, points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each size's chance, and its slope in the `points`' chances at each weighted node."""
        transform = points @ self.powers
        sizes = self.sizes[:, None, None]
        but_one = weights[:, None] * transform ** (sizes - 1) * self.weights[:, None]
        chance = np.sum(but_one * transform, axis=(1, 2)).real
        return np.maximum(chance, 1e-12), (sizes * but_one @ self.powers.T).real


@dataclass(frozen=True, eq=False)
class Spacing:
    """The prior on thresholds: `whiten` @ (their coordinates − `centre`) is standard normal."""

    centre: np.ndarray
    whiten: np.ndarray

    @classmethod
    def of(cls, shortfall: np.ndarray, n_guessed: int) -> "Spacing":
        """Log gaps, for each step of score, walk at random. The lowest points may be guesses."""
        widths = (shortfall[:-2] - shortfall[2:])[::-1] / 2
        gaps = np.log(widths * min(0.9, 5 / shortfall[0]))
        changes = np.full(len(gaps), GAP_CHANGE_SD)
        changes[:1] = FIRST_GAP_SD
        if n_guessed:
            gaps[-n_guessed:] += OPEN_END[0]
            changes[-n_guessed] = OPEN_END[1]
        walk = (np.eye(len(gaps)) - np.eye(len(gaps), k=-1)) / changes[:, None]
        whiten = scipy.linalg.block_diag(1 / HIGHEST_CUT[1], *([walk] if len(gaps) else []))
        return cls(np.r_[HIGHEST_CUT[0], gaps], whiten)


def cuts_of(at: np.ndarray) -> np.ndarray:
    """Rising thresholds from their coordinates."""
    return at[0] - np.r_[0, np.cumsum(np.exp(np.minimum(at[1:], 10)))][::-1]


@dataclass(frozen=True, eq=False)
class SliceLikelihood:
    """The patterns above the cut, with `n_of_size` items of each of the `tail`'s sizes.

    Items with few ratings are likelier to be extreme, so the round's mix of sizes is not the
    slice's. Each pattern is therefore conditioned on being above the cut, and the share that is
    above follows from weighting each kept item by the inverse of that chance.
    """

    patterns: Patterns
    tail: Tail
    n_of_size: np.ndarray
    n_unseen: float
    spacing: Spacing

    @property
    def group(self) -> Group:
        """The coordinate of the ratio. A slice says less of it than as many items at random."""
        n_items = self.n_of_size.sum()
        width = min(1.0, np.sqrt(8 / n_items + 0.01))
        return Group(self.patterns, width, self.n_of_size @ self.tail.sizes / n_items)

    def log_likelihood(self, ratio: float, cuts: np.ndarray) -> tuple[float, np.ndarray, float]:
        """With its slope in the thresholds (in SDs of noise) and in the ratio."""
        integral = Integral.of(self.patterns, ratio, cuts)
        by_distance, by_ratio = integral.gradient(self.patterns)
        _, weights = merit_grid(ratio, cuts, self.tail.sizes.max())
        chance, by_points = self.tail.chances(integral.chances, weights)
        n_above = self.n_of_size.sum()
        implied = self.n_of_size / chance
        share = min(n_above / implied.sum(), 1 - 1e-12)
        value = self.patterns.n_items @ integral.log_likelihood - self.n_of_size @ np.log(chance)
        value += n_above * np.log(share) + self.n_unseen * np.log1p(-share)
        by_log_share = n_above - self.n_unseen * share / (1 - share)
        by_chance = by_log_share * implied / (chance * implied.sum()) - implied
        slope = -density(integral.distance) * np.diff(np.tensordot(by_chance, by_points, 1))
        return value, by_distance + slope.sum(axis=0), by_ratio - integral.nodes @ slope.sum(axis=1)

    def _objective(self, at: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log posterior under a uniform prior on the latent IRR, and its gradient."""
        group = self.group
        x = at[0]
        ratio = float(group.ratio(np.array(min(x, 12 / group.width))))
        cuts = cuts_of(at[1:])
        value, by_distance, by_ratio = self.log_likelihood(ratio, cuts)
        total = 1 + ratio**2
        spread = 1 + group.size * ratio**2
        by_cut = by_distance * np.sqrt(total)
        by_ratio += ratio * (by_cut @ cuts - 4) / total
        by_fisher = by_ratio * spread / (2 * group.size * ratio) + 1
        by_gap = -(np.cumsum(by_cut)[:-1] * np.diff(cuts))[::-1]
        white = self.spacing.whiten @ (at[1:] - self.spacing.centre)
        gradient = np.r_[
            by_fisher * group.width * scipy.special.expit(x) + scipy.special.expit(-x),
            np.r_[by_cut.sum(), by_gap] - white @ self.spacing.whiten,
        ]
        value += scipy.special.log_expit(x) + np.log(spread / total**2) - white @ white / 2
        return -value, -gradient

    def approximate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mode, and a basis in which the posterior is about standard normal."""

        def hessian(at: np.ndarray) -> np.ndarray:
            slopes = scipy.optimize.approx_fprime(at, lambda x: self._objective(x)[1], 1e-4)
            return (slopes + slopes.T) / 2

        group = self.group
        start = np.r_[np.log1p(group.size / 2) / group.width, self.spacing.centre]
        centre = scipy.optimize.minimize(
            self._objective,
            start,
            jac=True,
            hess=hessian,
            method="trust-exact",
            options={"gtol": 0.02, "maxiter": 60},
        ).x
        curvature, directions = np.linalg.eigh(hessian(centre))
        # The symmetric root does not depend on the signs that the eigenvectors happen to have.
        return centre, directions / np.sqrt(np.maximum(np.abs(curvature), 0.01)) @ directions.T
