"""Convergence checks: rank-normalised split R-hat and effective sample sizes.

They are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), from arviz-stats.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
            return "quadrature, so the summary has no sampling error"
        return (
            f"{self.n_draws:,} draws, R-hat at most {self.rhat:.3f}, at least {self.ess_bulk:,.0f} "
            f"effective draws, {counted(self.divergences, 'divergence')}"
            + (f" (attempt {self.attempts})" if self.attempts > 1 else "")
        )


def mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """R-hat, bulk ESS and tail ESS of draws shaped (quantity, chain, draw)."""
    from arviz_stats.base import array_stats

    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = array_stats.rhat(draws)
        bulk = array_stats.ess(draws, method="bulk")
        tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    return rhat, bulk, tail


def split_rhat(draws: np.ndarray) -> np.ndarray:
    """Plain split R-hat, cheap enough for thousands of effects."""
    from arviz_stats.base import array_stats

    with np.errstate(divide="ignore", invalid="ignore"):
        return array_stats.rhat(draws, method="split")
