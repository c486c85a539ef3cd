"""Convergence checks: rank-normalised split R-hat and effective sample sizes.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). They are
computed here for all quantities at once, because ArviZ takes longer to import than a fit takes
to run. The tests compare them with ArviZ's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from bayesirr.common.errors import counted

MOST_RHAT = 1.01
LEAST_ESS = 400
# The largest of thousands of R-hats passes 1.01 by chance, so single effects get a wider limit.
MOST_EFFECT_RHAT = 1.05


@dataclass(frozen=True)
class Diagnostics:
    """The worst values over a fit's reported quantities. Quadrature has none of them."""

    rhat: float | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None
    rhat_effects: float | None = None
    divergences: int = 0
    n_draws: int = 0
    attempts: int = 0

    @classmethod
    def worst(cls, parts: Sequence["Diagnostics"]) -> "Diagnostics":
        """The worst values over several runs."""

        def over(pick: Callable[[Any], Any], name: str) -> Any:
            values = [value for part in parts if (value := getattr(part, name)) is not None]
            return pick(values).item() if values else None

        return cls(
            over(np.max, "rhat"),
            over(np.min, "ess_bulk"),
            over(np.min, "ess_tail"),
            over(np.max, "rhat_effects"),
            over(np.sum, "divergences"),
            over(np.min, "n_draws"),
            over(np.max, "attempts"),
        )

    @property
    def problems(self) -> list[str]:
        """The checks that failed."""
        rhat = self.rhat or 1.0
        ess = np.min([LEAST_ESS, *filter(None, [self.ess_bulk, self.ess_tail])])
        effects = self.rhat_effects or 1.0
        checks = {
            counted(self.divergences, "divergent transition"): self.divergences == 0,
            f"R-hat {rhat:.3f} is above {MOST_RHAT}": rhat <= MOST_RHAT,
            f"{ess:.0f} effective draws are fewer than {LEAST_ESS}": ess >= LEAST_ESS,
            f"an item's R-hat {effects:.3f} is above {MOST_EFFECT_RHAT}": effects
            <= MOST_EFFECT_RHAT,
        }
        return [problem for problem, passed in checks.items() if not passed]

    @property
    def converged(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def alert(self) -> str:
        """The failure in words, or '' if there is none."""
        if self.converged:
            return ""
        return (
            f"NOT CONVERGED after {counted(self.attempts, 'attempt')}: {'; '.join(self.problems)}. "
            "Do not rely on these numbers. Try more draws (`n_draws`) or a more informative prior."
        )

    def __str__(self) -> str:
        if self.rhat is None:
            return "quadrature, so there is no sampling error"
        return (
            f"{self.n_draws:,} draws, R-hat at most {self.rhat:.3f}, at least {self.ess_bulk:,.0f} "
            f"effective draws, {counted(self.divergences, 'divergence')}"
            + (f" (attempt {self.attempts})" if self.attempts > 1 else "")
        )


def mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """R-hat, bulk ESS and tail ESS of draws shaped (quantity, chain, draw)."""
    halves = _split(draws)
    ordered = np.sort(halves.reshape(len(halves), -1))
    total = ordered.shape[1]
    low, middle, high = (ordered[:, int(p * (total - 1)), None, None] for p in (0.05, 0.5, 0.95))
    scores = _normal_scores(halves)
    rhat = np.maximum(_rhat(scores), _rhat(_normal_scores(np.abs(halves - middle))))
    bulk, *tails = _ess(np.concatenate([scores, halves <= low, halves <= high])).reshape(3, -1)
    return rhat, bulk, np.minimum(*tails)


def split_rhat(draws: np.ndarray) -> np.ndarray:
    """Plain split R-hat, cheap enough for thousands of effects."""
    return _rhat(_split(draws))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


@cache
def _blom(total: int) -> np.ndarray:
    """Normal scores of the whole and half ranks 1, 1.5, ..., total."""
    return scipy.special.ndtri((np.arange(2, 2 * total + 1) / 2 - 3 / 8) / (total + 1 / 4))


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    scores = np.empty((len(draws), draws[0].size))
    for row, values in zip(scores, draws, strict=True):
        _, group, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
        row[:] = _blom(values.size)[2 * np.cumsum(counts) - counts - 1][group]
    return scores.reshape(draws.shape)


def _rhat(draws: np.ndarray) -> np.ndarray:
    n = draws.shape[-1]
    within = draws.var(axis=-1, ddof=1).mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((n - 1) / n + draws.mean(axis=-1).var(axis=-1, ddof=1) / within)


def _ess(draws: np.ndarray) -> np.ndarray:
    _, chains, n = draws.shape
    means = draws.mean(axis=-1, keepdims=True)
    spectrum = np.fft.rfft(draws - means, 2 * n)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, :n] / n
    within = covariance[:, :1] * n / (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    # Geyer's rule: sum adjacent lags, keep the sums falling, and stop at the first negative one.
    pairs = correlation[:, 0 : n - 1 : 2] + correlation[:, 1:n:2]
    time = 2 * np.maximum(np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1
    return chains * n / np.maximum(time, 1 / np.log10(chains * n))
