"""`estimate_irr`: REML, ML and ANOVA estimates with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result, in_words, interval_table, percent
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.coefficients import band, coefficients, raters_or, reading, with_uses
from bayesirr.models.covariates import effects
from bayesirr.models.normal import NormalModel
from bayesirr.models.one_way.reml import Components
from bayesirr.models.registry import normal_model

MOST_BOOT = 100_000
REFITS = {
    "parametric": "parametric bootstrap refits",
    "items": "item bootstrap refits",
    "pivot": "parametric bootstrap refits with a pivot",
}


def estimate_irr(
    ratings: Ratings,
    *,
    method: str = "reml",
    model: str = "one_way",
    mean: Sequence[str] | str | None = None,
    n_boot: int = 1000,
    bootstrap: str | None = None,
    seed: int | None = None,
) -> "IrrEstimate":
    """Estimate IRR = sd_item² / total variance without a prior.

    Intervals are bootstrap percentiles. Every refit is kept, those at zero included.

    Parameters
    ----------
    method
        "reml", "ml" or, for the one-way model, "anova".
    model
        "one_way", or "crossed" to give raters effects of their own.
    mean
        Columns with effects on the score, as in `fit_irr`. The result then has `effects()`.
    n_boot
        Bootstrap refits. 0 gives estimates without intervals.
    bootstrap
        "parametric", the default type of lme4's `bootMer`, or "items" to reweight whole items.
        The default is "items" with five scale points or fewer, or when one score holds 40% of
        the ratings. Otherwise it is parametric, with a pivot for a crossed model's raters.

    Returns
    -------
    IrrEstimate
        With `summary()`, `variances`, `replicates` and `at_boundary`.

    Examples
    --------
    >>> bi.estimate_irr(ratings, seed=1).summary()

    References
    ----------
    Erosheva, Martinková and Lee (2021), J. R. Stat. Soc. A 184, 904–919.
    """
    checks.choice("method", method, ("reml", "ml", "anova"))
    n_boot = checks.whole("n_boot", n_boot, least=0, most=MOST_BOOT)
    if bootstrap is not None:
        checks.choice("bootstrap", bootstrap, ("parametric", "items"))
    chosen = normal_model(require_ratings(ratings), model, mean)
    return IrrEstimate.of(chosen, method, n_boot, checks.seed(seed), bootstrap)


def bootstrap_intervals(values: np.ndarray, level: float) -> np.ndarray:
    """(estimate, lower, upper) for rows that hold an estimate and then its refits.

    An interval always reaches its estimate. What is undefined is NaN.
    """
    estimate = values[..., :1]
    tails = checks.probabilities(level)[1:]
    refits = np.sort(values[..., 1:])
    if not refits.shape[-1]:
        return defined(estimate * np.array([1, np.nan, np.nan]))
    # The rule of R's boot.ci, without interpolation, which an infinite ANOVA refit would spoil.
    ranks = np.rint(tails * (refits.shape[-1] + 1)).astype(int).clip(1, refits.shape[-1])
    lower = np.minimum(refits[..., ranks[:1] - 1], estimate)
    upper = np.maximum(refits[..., ranks[1:] - 1], estimate)
    rows = defined(np.concatenate([estimate, lower, upper], axis=-1))
    return np.where(np.isnan(rows[..., :1]), np.nan, rows)


def unbounded(coefficient: np.ndarray) -> np.ndarray:
    """−inf in place of a negative coefficient whose denominator is zero but for rounding."""
    return np.where(coefficient < -1e12, -np.inf, coefficient)


def defined(values: np.ndarray) -> np.ndarray:
    """NaN in place of a ratio whose denominator, a variance, is not positive."""
    return np.where(np.isfinite(values), values, np.nan)


def in_print(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a word for each undefined value."""
    if not table.isna().any(axis=None):
        return table
    return table.map(lambda x: "undefined" if pd.isna(x) else x).astype(object)


def undefined_notes(table: pd.DataFrame) -> list[str]:
    """A note that names each undefined estimate or limit in a table of them, if there is one."""
    names = []
    for name, row in table.isna().iterrows():
        if row["estimate"]:
            names.append(str(name))
        else:
            names.extend(f"the {end} limit of {name}" for end in row.index[row])
    if not names:
        return []
    return [f"Undefined, as the variance to divide by is not above zero: {', '.join(names)}."]


@dataclass(frozen=True, repr=False, eq=False)
class IrrEstimate(Result):
    """Variance components by REML, ML or ANOVA, with their bootstrap refits."""

    model: NormalModel
    method: str
    seed: int
    bootstrap: str
    _components: Components

    @classmethod
    def of(
        cls, model: NormalModel, method: str, n_boot: int, seed: int, bootstrap: str | None = None
    ) -> "IrrEstimate":
        """Estimate a model's components. The default bootstrap suits its ratings."""
        kind = bootstrap or model.default_bootstrap(method)
        return cls(model, method, seed, kind, model.components(method, n_boot, seed, kind))

    @property
    def ratings(self) -> Ratings:
        """The ratings that were fitted."""
        return self.model.ratings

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
        quantities = {name: defined(x) for name, x in self._quantities(None).items()}
        return pd.DataFrame({**quantities, "at_boundary": lowest <= 0}).iloc[1:]

    def _quantities(self, n_raters: float | None) -> dict[str, np.ndarray]:
        sds = {
            f"sd_{name}": np.sqrt(np.maximum(self._components[name], 0)) for name in self.variances
        }
        found = coefficients(self._components, raters_or(n_raters, self.k), self.ratings.design)
        found = {name: unbounded(values) for name, values in found.items()}
        return found | sds | {"mean": self._components["mean"]}

    def limits(self, name: str, level: float, n_raters: float | None = None) -> np.ndarray:
        """One row of the summary."""
        return bootstrap_intervals(self._quantities(n_raters)[name], level)

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Estimates with percentile bootstrap intervals."""
        quantities = self._quantities(n_raters)
        rows = bootstrap_intervals(np.array(list(quantities.values())), level)
        return interval_table(dict(zip(quantities, rows, strict=True)))

    def effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each covariate's effect on the score, with a t interval, as in `Fit.effects`."""
        return self.model.estimated_effects(self.method, level)

    def _notes(self) -> list[str]:
        item = self.variances["item"]
        notes = []
        if item < 0:
            notes.append(
                "The ANOVA estimate of the item variance is negative: item means differ less than "
                "noise alone would make them. Read it as zero, as sd_item does."
            )
        elif item == 0 and self.ratings.slice is None:
            notes.append(
                "IRR is at the boundary, exactly 0. Chance or a restricted range can cause that, "
                "so go by the upper limit, or by the posterior."
            )
        if item <= 0 and self.ratings.slice is not None:
            notes.append(
                "This zero, at the boundary, is local: it and its interval describe only the items "
                "that were kept, and selection alone can cause it. To estimate IRR over the full "
                "range, give `selected=` to `fit_irr`."
            )
        if self.variances.get("rater") == 0:
            notes.append("The rater variance is at the boundary, exactly 0.")
        if self.variances["residual"] == 0:
            notes.append("The residual variance is at the boundary, exactly 0: there is no noise.")
        if self.n_boot and self.bootstrap == "items" and (why := why_coarse(self.ratings)):
            notes.append(f"The bootstrap reweights whole items, because {why}.")
            if "rater" in self.variances and len(self.ratings.raters("This").names) <= 3:
                notes.append(
                    "The intervals are for other raters like these, who might use this short scale "
                    "quite differently, and so they are wide. For the consistency of these very "
                    "raters in a complete table, see ICC3 of `classical_icc`."
                )
        if self.n_boot and self.bootstrap == "pivot" and self.method == "anova":
            notes.append(
                "The estimate is too far below zero to resample, so IRR has an F interval."
            )
        return notes + self.model.notes()

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        summary = self.summary(n_raters=n_raters, level=level)
        k = raters_or(n_raters, self.k)
        method = self.method.upper()
        if self.n_boot:
            zeros = float(np.mean(self._components["item"][1:] <= 0))
            method += f", {self.n_boot:,} {REFITS[self.bootstrap]} ({percent(zeros, 0)} at zero)"
            method += f", seed {self.seed}"
        facts = {"Data": self.ratings.headline(), "Per item": self.ratings.design.per_item()}
        interval = f", with {percent(level)} bootstrap interval" if self.n_boot else ""
        asked = summary if self.n_boot else summary[["estimate"]]
        shown = summary.assign(**in_print(asked))
        if asked.loc["irr_k"].isna().any():
            single = summary.loc["irr_1"]
            sentence = (
                f"By Cicchetti's bands, one rater's score has {band(single)} reliability, "
                f"{in_words(single)}."
            )
        else:
            sentence = reading(summary, k, self.model)
        tables = {f"Estimate{interval}; k = {k:.3g}": with_uses(shown)}
        if self.model.adjusted_for:
            tables[effects.caption(level)] = table = self.effects(level=level)
            sentence += f" {effects.reading(table, level)}"
        return Printout(
            f"Inter-rater reliability by {self.method.upper()}: {self.model.title}",
            facts | {"Method": method},
            tables,
            sentence,
            self._notes() + undefined_notes(asked),
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        summary = self.summary(n_raters=n_raters, level=level)
        zero = [f"sd_{name}" for name, value in self.variances.items() if value <= 0]
        tables = {self.method: summary.assign(at_boundary=summary.index.isin(zero))}
        if self.model.adjusted_for:
            tables[f"{self.method}_effects"] = self.effects(level=level)
        return tables
