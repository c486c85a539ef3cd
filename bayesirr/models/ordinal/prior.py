"""The ordinal one-way model's prior, which has no unit. The defaults are ours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError, quoted
from bayesirr.models.joint_prior import (
    in_print,
    in_prose,
    light_concentration,
    named_priors,
    stan_priors,
    with_thresholds,
)
from bayesirr.models.priors import BetaIRR, HalfT, from_record, to_record

NAMES = ("latent_sd_item", "latent_irr_1", "irr_1")
DEFAULT = HalfT(1.5)


@dataclass(frozen=True)
class OrdinalPrior:
    """A prior on one of `NAMES`, and the Dirichlet parameter for the shares of the scale points.

    `latent_sd_item` is the SD of merit in SDs of noise.
    """

    parts: dict[str, Any]
    concentration: float

    @classmethod
    def of(cls, choice: Any, n_points: int) -> "OrdinalPrior":
        """From the user's choice. brms puts its usual half-t on `latent_sd_item`."""
        choice = HalfT(2.5) if choice == "brms" else choice
        choice, concentration = with_thresholds(choice, light_concentration(n_points))
        parts = named_priors(choice, NAMES[:1], [*NAMES, "thresholds"])
        if len(parts) > 1:
            raise RatingsError(f"Priors on {quoted(list(parts))} say the same thing. Give one.")
        return cls(parts or {NAMES[0]: DEFAULT}, concentration)

    def stan_data(self) -> dict[str, Any]:
        """The prior as data."""
        ((name, part),) = self.parts.items()
        shapes = [part.a, part.b] if isinstance(part, BetaIRR) else []
        return stan_priors([DEFAULT if shapes else part], 1.0) | {
            "n_irr_shape": len(shapes),
            "irr_shape": shapes,
            "on_scores": int(name == "irr_1"),
            "concentration": self.concentration,
        }

    def draw_irr(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draws of the IRR that the prior is on: the latent one, unless it names `irr_1`."""
        (part,) = self.parts.values()
        if isinstance(part, BetaIRR):
            return part.quantile(rng.random(n))
        return 1 - 1 / (1 + part.draw(rng, n) ** 2)

    def record(self) -> dict[str, Any]:
        """The prior as plain values, for saving."""
        parts = {name: to_record(part) for name, part in self.parts.items()}
        return {"parts": parts, "concentration": self.concentration}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "OrdinalPrior":
        """The prior that `record` described."""
        parts = {name: from_record(part) for name, part in record["parts"].items()}
        return cls(parts, record["concentration"])

    def in_words(self) -> str:
        """The prior as a paper would write it."""
        return in_prose(self.parts, self.concentration)

    def __str__(self) -> str:
        shares = f"shares of the scale points ~ Dirichlet({self.concentration:.3g})"
        return f"{in_print(self.parts)}; {shares}"
