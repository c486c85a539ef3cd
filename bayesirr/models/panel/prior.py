"""The panel model's priors. Johnson's were not available to us, so the defaults are ours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.joint_prior import (
    CONCENTRATION,
    in_print,
    named_priors,
    stan_priors,
    with_thresholds,
)
from bayesirr.models.panel.layout import PRE, Layout
from bayesirr.models.priors import (
    HalfCauchy,
    HalfNormal,
    HalfT,
    LogNormal,
    SdPrior,
    from_record,
    to_record,
)

# Merit has SD 1, which sets the units. A handful of items cannot rule out noise-free readers, so
# the prior on sd_residual does.
DEFAULTS: dict[str, SdPrior] = {
    "sd_rater": HalfT(1),
    "sd_residual": LogNormal(1.2, 0.8),
    "sd_part": HalfT(1),
    "sd_shift": HalfNormal(0.5),
    "sd_stretch": HalfNormal(0.25),
    "sd_gap": HalfNormal(0.25),
    "sd_post": LogNormal(0.2, 0.6),
    "sd_nonreader": LogNormal(0.2, 0.6),
    "post_own": LogNormal(0.5, 1.25),
    "post_discussion": LogNormal(0.5, 1.25),
    "post_other": LogNormal(0.5, 1.25),
    "nonreader_discussion": LogNormal(0.5, 1.25),
    "nonreader_reader": LogNormal(0.5, 1.25),
    "rater_mean": HalfNormal(0.5),
}


def point_counts(layout: Layout) -> np.ndarray:
    """The pre-scores at each scale point, plus a half so that none is empty."""
    return np.bincount(layout.category[layout.rows(PRE)], minlength=len(layout.points)) + 0.5


class Pooling(NamedTuple):
    """Whether panels vary the common thresholds, and the one about which they stretch them."""

    varying: bool
    anchor: int

    @classmethod
    def of(cls, layout: Layout) -> "Pooling":
        """The anchor is the threshold that comes nearest to halving the pre-scores."""
        counts = point_counts(layout)
        cuts = scipy.special.ndtri(np.cumsum(counts / counts.sum())[:-1])
        return cls(layout.n_panels > 1, int(np.abs(cuts).argmin()))


@dataclass(frozen=True)
class PanelPrior:
    """A prior for each name in `DEFAULTS`, and the Dirichlet parameter of the thresholds.

    `pooling` follows from the ratings being fitted, unless they are part of a larger round.
    """

    parts: dict[str, Any]
    concentration: float = CONCENTRATION
    pooling: Pooling | None = None

    @classmethod
    def of(cls, choice: Any) -> "PanelPrior":
        """Lay the user's choice over the defaults. A lone prior goes on both pre-score SDs."""
        choice, concentration = with_thresholds(choice)
        main = ["sd_rater", "sd_residual"]
        chosen = named_priors(choice, main, [*DEFAULTS, "irr_1", "thresholds"])
        if "irr_1" in chosen and set(main) & set(chosen):
            raise RatingsError("A prior on 'irr_1' replaces those on 'sd_rater' and 'sd_residual'.")
        parts = DEFAULTS | chosen
        if not isinstance(parts["rater_mean"], HalfNormal | HalfT | HalfCauchy):
            raise RatingsError(
                "The prior on 'rater_mean' is mirrored about zero, so it must be a HalfNormal, "
                "HalfT or HalfCauchy."
            )
        return cls(parts, concentration)

    def stan_data(self, layout: Layout) -> dict[str, Any]:
        """The prior as data."""
        beta = self.parts.get("irr_1")
        pooling = self.pooling or Pooling.of(layout)
        return stan_priors([self.parts[name] for name in DEFAULTS], 1.0) | {
            "n_irr_shape": 2 if beta else 0,
            "irr_shape": [beta.a, beta.b] if beta else [],
            "concentration": self.concentration,
            "n_varying": layout.n_panels if pooling.varying else 0,
            "anchor": pooling.anchor + 1,
            **{f"at_{name}": at for at, name in enumerate(DEFAULTS, start=1)},
        }

    def log_density(self, draws: dict[str, np.ndarray], used: list[str]) -> np.ndarray:
        """The log prior of the shared parameters that a design uses, up to a constant."""
        total = (self.concentration - 1) * draws["log_shares"].sum(axis=-1)
        if beta := self.parts.get("irr_1"):
            noise = draws["sd_rater"] ** 2 + draws["sd_residual"] ** 2
            total += (beta.b - 1) * np.log(noise) - (beta.a + beta.b) * np.log1p(noise)
            used = used[2:]
        return total + sum(self.parts[name].log_density(np.abs(draws[name])) for name in used)

    def in_print(self, used: list[str]) -> str:
        """The priors on the parameters that a design uses."""
        if "irr_1" in self.parts:
            used = ["irr_1", *used[2:]]
        shown = in_print({name: self.parts[name] for name in used})
        return f"{shown}; shares of the scale points ~ Dirichlet({self.concentration:g})"

    def record(self) -> dict[str, Any]:
        """The prior as plain values, for saving."""
        parts = {name: to_record(part) for name, part in self.parts.items()}
        return {"parts": parts, "concentration": self.concentration}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "PanelPrior":
        """The prior that `record` described."""
        parts = {name: from_record(part) for name, part in record["parts"].items()}
        # Format 1 had no parts, so its fits never use the default on sd_part.
        return cls(DEFAULTS | parts, record["concentration"])
