"""The mean of k whole scores under an ordinal model, and what it does to funding (our method)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.ordinal.likelihood import point_probabilities

N_DRAWS = 400
_MOST_STEPS = 100
_MOST_SEATS = 8
_NODES = 24


@dataclass(frozen=True, eq=False)
class WholeScores:
    """Posterior draws of how scores arise. A standard normal is divided at `cuts` into `values`.

    `item` is merit's share of its variance, and `common` the share that is the severity of raters
    whom the items have in common. The rest is noise.
    """

    values: np.ndarray
    cuts: np.ndarray
    item: np.ndarray
    common: np.ndarray

    def share_truly_top(self, k: float, share: float, sign: int) -> np.ndarray:
        """P(truly top | funded) at each draw. Lots are drawn among means that tie on the line."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        nodes = (nodes + 1) / 2
        merit = -sign * scipy.special.ndtri(np.r_[share * nodes, share + (1 - share) * nodes])
        weights = np.r_[share * weights, (1 - share) * weights] / 2
        centre = np.sqrt(self.item)[:, None] * merit
        sd = np.sqrt(1 - self.item - self.common)

        def of_whole(k: int) -> np.ndarray:
            seats = np.bincount(np.arange(k) % (_MOST_SEATS if self.common.any() else 1))
            severity = np.random.default_rng(0).standard_normal((len(seats), len(sd), 1))
            shifts = np.sqrt(self.common)[:, None] * severity
            chances = [self._chances(centre + shift, sd) for shift in shifts]
            best_first = self._means(chances, seats, 200)[1][..., ::-sign]
            everyone = weights @ best_first
            top = weights[:_NODES] @ best_first[:, :_NODES]
            left = share - (np.cumsum(everyone, axis=1) - everyone)
            funded = np.clip(left / np.maximum(everyone, 1e-300), 0, 1)
            return (funded * top).sum(axis=1) / share

        return _between(of_whole, k)

    def probability_clear(
        self, k: float, true_score: float, cutoff: float, sign: int
    ) -> np.ndarray:
        """P(the mean is at least as good as `cutoff`) at each draw, given the expected score."""
        lowest, highest = self.values[[0, -1]]
        if not lowest <= true_score <= highest:
            raise RatingsError(
                f"`true_score` is {true_score:g}, but an item's expected score lies between the "
                f"scores that were given, {lowest:g} and {highest:g}. Choose one in that range."
            )
        # Against a fixed cut-off, every rater's severity is luck.
        sd = np.sqrt(1 - self.item)
        centre = np.zeros((len(sd), 1))
        for step in 8 * 0.5 ** np.arange(36):
            centre += np.where(self._chances(centre, sd) @ self.values < true_score, step, -step)
        chances = self._chances(centre, sd)

        def of_whole(k: int) -> np.ndarray:
            means, found = self._means([chances], np.array([k]), 4000)
            clears = sign * (means - cutoff) >= -1e-9 * (highest - lowest)
            return np.clip(found[:, 0] @ clears, 0, 1)

        return _between(of_whole, k)

    def _chances(self, centre: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """The chance of each point, shaped (draw, node, point), from latent centres."""
        distance = self.cuts[:, None] - centre[..., None]
        return point_probabilities(distance / np.maximum(sd, 1e-9)[:, None, None])

    @cached_property
    def _steps(self) -> np.ndarray:
        """The points as whole numbers of the largest step that divides them, or of a fine one."""
        place = (self.values - self.values[0]) / np.ptp(self.values)
        for n in range(1, _MOST_STEPS + 1):
            if np.allclose(place * n, np.rint(place * n), rtol=0, atol=1e-6):
                break
        return np.rint(place * n).astype(int)

    def _means(
        self, chances: list[np.ndarray], seats: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The possible means and their chances, when `seats[i]` scores have `chances[i]`.

        It is their convolution, unless there would be over `most` means. Then it is nearly normal.
        """
        k = seats.sum()
        n = k * self._steps[-1] + 1
        means = np.linspace(self.values[0], self.values[-1], min(n, most))
        if n <= most:
            waves = np.exp(-2j * np.pi * np.outer(self._steps, np.arange(n // 2 + 1)) / n)
            spectrum = np.ones((), complex)
            for x, count in zip(chances, seats, strict=True):
                spectrum = spectrum * (x @ waves) ** count
            return means, np.maximum(np.fft.irfft(spectrum, n), 0)
        place = self._steps / self._steps[-1]
        each = np.array([x @ place for x in chances])
        spread = np.array([x @ place**2 for x in chances]) - each**2
        centre = np.tensordot(seats, each, 1)[..., None] / k
        sd = np.sqrt(np.maximum(np.tensordot(seats, spread, 1), 1e-18))[..., None] / k
        edges = (np.arange(most - 1) + 0.5) / (most - 1)
        return means, np.diff(scipy.special.ndtr((edges - centre) / sd), prepend=0, append=1)


def _between(of_whole: Callable[[int], np.ndarray], k: float) -> np.ndarray:
    """For a number of raters that is not whole, interpolate between its neighbours."""
    fewer = int(k)
    if k == fewer:
        return of_whole(fewer)
    return (fewer + 1 - k) * of_whole(fewer) + (k - fewer) * of_whole(fewer + 1)
