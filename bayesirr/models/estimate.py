"""`estimate_irr`: REML, ML and ANOVA estimates with bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Printout, Result, interval_table
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.coefficients import (
    MODEL_NAMES,
    MODELS,
    coefficients,
    raters_or,
    reading,
    with_uses,
)
from bayesirr.models.crossed import reml as crossed_reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import OneWayData

MOST_BOOT = 100_000


def estimate_irr(
    ratings: Ratings,
    *,
    method: str = "reml",
    model: str = "one_way",
    n_boot: int = 1000,
    seed: int | None = None,
) -> "IrrEstimate":
    """Estimate IRR = sd_item² / total variance without a prior.

    Intervals are percentiles of a parametric bootstrap, the default type of lme4's `bootMer`.
    Every refit is kept, those at zero included.

    Parameters
    ----------
    method
        "reml", "ml" or, for the one-way model, "anova".
    model
        "one_way", or "crossed" to give raters effects of their own.
    n_boot
        Bootstrap refits. 0 gives estimates without intervals.
    """
    ratings = require_ratings(ratings).pre_scores()
    checks.choice("method", method, ("reml", "ml", "anova"))
    checks.choice("model", model, list(MODELS))
    n_boot, seed = checks.whole("n_boot", n_boot, least=0, most=MOST_BOOT), checks.seed(seed)
    if model == "one_way":
        components = reml.estimate(OneWayData.of(ratings.items), method, n_boot, seed)
    elif method == "anova":
        raise RatingsError(
            'The crossed model takes method="reml" or "ml". For the ANOVA forms of a complete '
            "table, use `classical_icc`."
        )
    else:
        components = crossed_reml.estimate(CrossedData(ratings), method, n_boot, seed)
    return IrrEstimate(ratings, model, method, seed, components)


def bootstrap_intervals(values: np.ndarray, level: float) -> np.ndarray:
    """(estimate, lower, upper) for rows that hold an estimate and then its refits."""
    tails = checks.probabilities(level)[1:]
    refits = np.sort(values[..., 1:])
    if not refits.shape[-1]:
        return values[..., :1] * np.array([1, np.nan, np.nan])
    # The rule of R's boot.ci, without interpolation, which an infinite ANOVA refit would spoil.
    ranks = np.rint(tails * (refits.shape[-1] + 1)).astype(int).clip(1, refits.shape[-1])
    return np.concatenate([values[..., :1], refits[..., ranks - 1]], axis=-1)


@dataclass(frozen=True, repr=False, eq=False)
class IrrEstimate(Result):
    """Variance components by REML, ML or ANOVA, with their bootstrap refits."""

    ratings: Ratings
    model: str
    method: str
    seed: int
    _components: reml.Components

    @property
    def n_boot(self) -> int:
        """The number of bootstrap refits."""
        return len(self._components["mean"]) - 1

    @property
    def k(self) -> float:
        """The number of raters behind `irr_k` unless `n_raters` is given."""
        return self.ratings.design.k

    @property
    def variances(self) -> dict[str, float]:
        """The estimated variance of each of item, rater and residual."""
        return {name: float(v[0]) for name, v in self._components.items() if name != "mean"}

    @property
    def at_boundary(self) -> bool:
        """Whether a variance is estimated at zero, or below it by ANOVA."""
        return min(self.variances.values()) <= 0

    @property
    def replicates(self) -> pd.DataFrame:
        """Each bootstrap refit, with a flag for those at the boundary."""
        lowest = np.min([self._components[name] for name in self.variances], axis=0)
        return pd.DataFrame({**self._quantities(None), "at_boundary": lowest <= 0}).iloc[1:]

    def _quantities(self, n_raters: float | None) -> dict[str, np.ndarray]:
        unshared = self.ratings.design.q * self.k if self.model == "crossed" else 1.0
        sds = {
            f"sd_{name}": np.sqrt(np.maximum(self._components[name], 0)) for name in self.variances
        }
        found = coefficients(self._components, raters_or(n_raters, self.k), unshared)
        return found | sds | {"mean": self._components["mean"]}

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Estimates with percentile bootstrap intervals."""
        quantities = self._quantities(n_raters)
        rows = bootstrap_intervals(np.array(list(quantities.values())), level)
        return interval_table(dict(zip(quantities, rows, strict=True)))

    def _notes(self) -> list[str]:
        item, notes = self.variances["item"], []
        if item < 0:
            notes.append(
                "The ANOVA estimate of the item variance is negative: item means differ less than "
                "noise alone would make them. Read it as zero, as sd_item does."
            )
        elif item == 0:
            notes.append(
                "IRR is at the boundary, exactly 0. Chance or a restricted range can cause that, "
                "so go by the upper limit, or by the posterior."
            )
        if self.variances.get("rater") == 0:
            notes.append("The rater variance is at the boundary, exactly 0.")
        if self.variances["residual"] == 0:
            notes.append("The residual variance is at the boundary, exactly 0: there is no noise.")
        return notes + (self.ratings.design.cautions() if self.model == "crossed" else [])

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        summary, k = self.summary(n_raters=n_raters, level=level), raters_or(n_raters, self.k)
        method = self.method.upper()
        if self.n_boot:
            zeros = np.mean(self._components["item"][1:] <= 0)
            method += f", {self.n_boot:,} parametric bootstrap refits ({zeros:.0%} at zero)"
            method += f", seed {self.seed}"
        facts = {"Data": self.ratings.headline(), "Per item": self.ratings.design.per_item()}
        interval = f", with {level * 100:g}% bootstrap interval" if self.n_boot else ""
        return Printout(
            f"Inter-rater reliability by {self.method.upper()}: {MODEL_NAMES[self.model]}",
            facts | {"Method": method},
            {f"Estimate{interval}; k = {k:.3g}": with_uses(summary)},
            reading(summary, k),
            self._notes(),
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        summary = self.summary(n_raters=n_raters, level=level)
        zero = [f"sd_{name}" for name, value in self.variances.items() if value <= 0]
        return {self.method: summary.assign(at_boundary=summary.index.isin(zero))}
