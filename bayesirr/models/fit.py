"""The result of `fit_irr`."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.files import PathLike
from bayesirr.common.result import Printout, Result, in_words, interval_table
from bayesirr.data import archive
from bayesirr.data.ratings import Ratings
from bayesirr.models.coefficients import (
    MODEL_NAMES,
    coefficients,
    irr,
    raters_or,
    reading,
    with_uses,
)
from bayesirr.models.crossed import reml as crossed_reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.one_way import likelihood as one_way
from bayesirr.models.one_way.exact import ExactPosterior
from bayesirr.models.selected import Selected
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.sampling import N_CHAINS, Draws, Run
from bayesirr.stan.trees import draws_group, run_from, run_groups

if TYPE_CHECKING:
    import xarray as xr

MOST_POINTWISE_CELLS = 50_000_000
_DENSITIES = ("log_prior", "log_likelihood")


@dataclass(frozen=True, repr=False, eq=False)
class IrrFit(Result):
    """The posterior of inter-rater reliability and its variance components."""

    ratings: Ratings
    model: str
    engine: str
    prior: JointPrior
    seed: int
    n_draws: int
    selected: Selected | None = None
    _run: Run | None = None
    _exact: ExactPosterior | None = None

    @cached_property
    def run(self) -> Run:
        """The draws, shaped (chain, draw). The exact engine makes them on first use."""
        if self._run is not None:
            return self._run
        assert self._exact is not None
        each = -(-self.n_draws // N_CHAINS)
        draws = self._exact.draw(N_CHAINS * each, np.random.default_rng(self.seed))
        return Run(
            {name: x.reshape(N_CHAINS, each) for name, x in draws.items()}, {}, Diagnostics()
        )

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective draws and divergences, and whether they pass."""
        return self._run.diagnostics if self._run else Diagnostics()

    @property
    def alert(self) -> str:
        return self.diagnostics.alert

    @property
    def k(self) -> float:
        """The number of raters behind `irr_k` unless `n_raters` is given."""
        return self.ratings.design.k

    def quantities(self, n_raters: float | None = None) -> Draws:
        """Draws of each quantity in the summary, shaped (chain, draw)."""
        sds = {name: self.run.draws[name] for name in self.prior.names}
        variances = {name.removeprefix("sd_"): sd**2 for name, sd in sds.items()}
        unshared = self.ratings.design.q * self.k if self.model == "crossed" else 1.0
        found = coefficients(variances, raters_or(n_raters, self.k), unshared)
        return found | sds | {"mean": self.run.draws["mean"]}

    def draws(self, *, n_raters: float | None = None) -> pd.DataFrame:
        """Posterior draws of each quantity in the summary, one a row."""
        return self._marked(
            pd.DataFrame({n: x.ravel() for n, x in self.quantities(n_raters).items()})
        )

    def irr_quantiles(self, probability: np.ndarray, n_raters: float = 1) -> np.ndarray:
        """Posterior quantiles of the reliability of the mean of `n_raters`."""
        if self._exact:
            return irr(self._exact.relative_variance(probability), 1.0, n_raters)
        return np.quantile(self.quantities(n_raters)["irr_k"], probability)

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Posterior medians with equal-tailed intervals."""
        at, k = checks.probabilities(level), raters_or(n_raters, self.k)
        if self._exact:
            rows = {"irr_1": self.irr_quantiles(at), "irr_k": self.irr_quantiles(at, k)}
            rows |= {name: self._exact.sd_quantiles(name, at) for name in self.prior.names}
            return interval_table(rows | {"mean": self._exact.mean_quantiles(at)})
        draws = self.quantities(k)
        limits = np.quantile(list(draws.values()), at, axis=(1, 2)).T
        return self._marked(interval_table(dict(zip(draws, limits, strict=True))))

    def item_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each item's true score on the scale, from its normal conditional given each draw."""
        if self.model != "one_way" or self.selected:
            raise RatingsError(
                "Item effects are for the one-way model on the full range. For merits adjusted "
                "for raters, use `fit_panel`."
            )
        items, at = self.ratings.items, checks.probabilities(level)
        mean, sd_item, sd_residual = (self.run.flat(n) for n in ("mean", *self.prior.names))
        noise = np.random.default_rng(self.seed).standard_normal(len(mean))
        kinds, kind = np.unique(
            np.column_stack([items.size, items.mean]), axis=0, return_inverse=True
        )
        limits = []
        for part in np.array_split(kinds, -(-len(kinds) // 500)):
            weight = irr(sd_item**2, sd_residual**2 / part[:, :1])
            true = mean + weight * (part[:, 1:] - mean) + sd_item * np.sqrt(1 - weight) * noise
            limits.append(np.quantile(true, at, axis=1).T)
        index = pd.Index(self.ratings.item.names, name="item")
        table = pd.DataFrame(np.vstack(limits)[kind], index, ["estimate", "lower", "upper"])
        return self._marked(table.assign(raw_mean=items.mean, n_ratings=items.size))

    def log_densities(self) -> Draws:
        """The log prior and the whole log likelihood at each draw, up to constants."""
        if self.selected:
            return {name: self.run.draws[name] for name in _DENSITIES}
        mean, *sds = (self.run.flat(name) for name in ("mean", *self.prior.names))
        gap = (mean - self.prior.mean.median) / self.prior.mean.scale
        likelihood = (
            crossed_reml.log_likelihood(CrossedData(self.ratings), mean, *sds)
            if self.model == "crossed"
            else one_way.log_likelihood(one_way.OneWayData.of(self.ratings.items), mean, *sds)
        )
        values = self.prior.log_density(sds) - 2 * np.log1p(gap**2 / 3), likelihood
        return {name: x.reshape(N_CHAINS, -1) for name, x in zip(_DENSITIES, values, strict=True)}

    def whole_idata(self) -> "xr.DataTree":
        """`idata` with one log likelihood a draw, which is all that power-scaling needs."""
        tree = run_groups(replace(self.run, draws=self._posterior()))
        densities = self.log_densities()
        tree["log_prior"] = draws_group({"parameters": densities["log_prior"]})
        tree["log_likelihood"] = draws_group({"score": densities["log_likelihood"]})
        return tree

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ, with `log_prior` and `log_likelihood`.

        The one-way likelihood is by item, up to `MOST_POINTWISE_CELLS` values. Items are not
        independent in the crossed and selected models, so those have one value a draw.
        """
        tree = self.whole_idata()
        cells = self.run.draws["mean"].size * self.ratings.n_items
        if self.model == "one_way" and not self.selected and cells <= MOST_POINTWISE_CELLS:
            values = (self.run.draws[name] for name in ("mean", *self.prior.names))
            by_item = one_way.item_log_likelihood(self.ratings.items, *values)
            names = {"item": self.ratings.item.names}
            tree["log_likelihood"] = draws_group({"score": by_item}, {"score": ["item"]}, names)
        return tree

    def _posterior(self) -> Draws:
        return self.quantities() | {n: x for n, x in self.run.draws.items() if n not in _DENSITIES}

    def to_tree(self) -> "xr.DataTree":
        """Everything needed to restore the fit."""
        tree = run_groups(replace(self.run, draws=self.quantities() | self.run.draws))
        tree["ratings"] = archive.ratings_group(self.ratings)
        archive.describe(
            tree,
            model=self.model,
            engine=self.engine,
            prior=self.prior.record(),
            seed=self.seed,
            n_draws=self.n_draws,
            selected=self.selected and asdict(self.selected),
        )
        return tree

    @classmethod
    def from_tree(cls, tree: "xr.DataTree") -> "IrrFit":
        """The fit that `to_tree` stored."""
        settings: dict[str, Any] = archive.settings_of(tree)
        ratings, prior = (
            archive.ratings_from(tree),
            JointPrior.from_record(settings["prior"]),
        )
        settings |= {
            "prior": prior,
            "selected": settings["selected"] and Selected(**settings["selected"]),
        }
        if settings["engine"] == "exact":
            settings["_exact"] = ExactPosterior(one_way.OneWayData.of(ratings.items), prior)
        return cls(ratings, _run=run_from(tree), **settings)

    def save(self, path: PathLike) -> None:
        """Write the fit and its ratings to a netCDF file that `load` reads."""
        archive.write_tree(self.to_tree(), "irr", path)

    def method(self) -> str:
        """The engine and its checks, in words."""
        if self.engine == "exact":
            return f"exact engine: {self.diagnostics}"
        return f"Stan, seed {self.seed}: {self.diagnostics}"

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        summary, k = self.summary(n_raters=n_raters, level=level), raters_or(n_raters, self.k)
        implied = np.quantile(
            self.prior.draw_irr(np.random.default_rng(0), 40_000), [0.5, 0.25, 0.75]
        )
        facts = {
            "Data": self.ratings.headline(),
            "Per item": self.ratings.design.per_item(),
            "Method": self.method(),
            "Priors": (
                f"{self.prior}. For IRR that implies a median and quartiles of {in_words(implied)}"
            ),
        }
        caption = f"Posterior median, with {level * 100:g}% credible interval; k = {k:.3g}"
        notes = self.ratings.design.cautions() if self.model == "crossed" else []
        if self.selected:
            notes.append(
                f"These are estimates for the full range, extrapolated from {self.selected}. "
                "They hold only if the items were selected on the mean of these same scores."
            )
        return Printout(
            f"Posterior inter-rater reliability: {MODEL_NAMES[self.model]}",
            facts,
            {caption: with_uses(summary)},
            reading(summary, k),
            notes,
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        return {"posterior": self.summary(n_raters=n_raters, level=level)}
