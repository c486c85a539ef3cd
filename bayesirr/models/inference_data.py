"""A fit as the DataTree that ArviZ reads. Each group is either right or absent."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.models.base import Model
from bayesirr.stan.sampling import Draws, Run
from bayesirr.stan.trees import draws_group, run_groups

if TYPE_CHECKING:
    import xarray as xr

MOST_CELLS = 50_000_000
_DENSITIES = ("log_prior", "log_likelihood")


@dataclass(frozen=True)
class Groups:
    """The makings of each group. `k` is the number of raters behind `irr_k`."""

    model: Model
    prior: Any
    run: Run
    k: float
    seed: int

    def tree(self, *, pointwise: bool, predictive: bool, prior: bool) -> "xr.DataTree":
        """See `Fit.to_idata`."""
        model = self.model
        cells = self.run.n_draws * len(model.ratings)
        if (predictive or prior) and cells > MOST_CELLS:
            raise RatingsError(
                f"Draws times ratings are over the limit of {MOST_CELLS:,}. Give `n_draws`."
            )
        tree = run_groups(replace(self.run, draws=self._named(self.run.draws)), *model.axes())
        tree["observed_data"] = self._observed()
        densities = model.log_densities(self.prior, self.run)
        if "log_prior" in densities:
            tree["log_prior"] = draws_group({"parameters": densities["log_prior"]})
        small = self.run.n_draws * model.ratings.n_items <= MOST_CELLS
        if pointwise and model.independent_items and small:
            tree["log_likelihood"] = self._by_item()
        elif not pointwise and "log_likelihood" in densities:
            tree["log_likelihood"] = draws_group({"score": densities["log_likelihood"]})
        rng = np.random.default_rng(self.seed)
        if predictive:
            tree["posterior_predictive"] = self._scores(model.replicates(self._flat(), rng))
        if prior:
            draws = model.draw_prior(self.prior, self.run.n_draws, rng)
            by_chain = {name: self._by_chain(x) for name, x in draws.items()}
            tree["prior"] = draws_group(self._named(by_chain), *model.axes())
            tree["prior_predictive"] = self._scores(model.prior_replicates(draws, rng))
        return tree

    def _named(self, draws: Draws) -> Draws:
        """The summary's quantities, and then the other parameters."""
        found = self.model.quantities(draws, self.k) | draws
        return {name: x for name, x in found.items() if name not in _DENSITIES}

    def _flat(self) -> Draws:
        return {name: self.run.flat(name) for name in self.run.draws}

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        n_chains = len(next(iter(self.run.draws.values())))
        return values.reshape(n_chains, -1, *values.shape[1:])

    def _observed(self) -> "xr.Dataset":
        import xarray as xr

        scores = self.model.scores
        return xr.Dataset({"score": ("rating", scores)}, {"rating": np.arange(len(scores))})

    def _scores(self, rounds: Any) -> "xr.Dataset":
        scores = self._by_chain(np.array(list(rounds)))
        labels = {"rating": np.arange(scores.shape[-1])}
        return draws_group({"score": scores}, {"score": ["rating"]}, labels)

    def _by_item(self) -> "xr.Dataset":
        values = self.model.item_log_likelihood(self._flat(), np.random.default_rng(self.seed))
        labels = {"item": self.model.ratings.item.names}
        return draws_group({"score": self._by_chain(values)}, {"score": ["item"]}, labels)
