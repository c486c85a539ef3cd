"""Full-range reliability from a slice that was selected on its own mean scores (our method)."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import scipy

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.data.ratings import Ratings
from bayesirr.models.base import Model, Settings
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.normal import sample_sds
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.one_way.model import OneWay
from bayesirr.models.priors import StudentT
from bayesirr.stan.sampling import Draws, Effort, Run

SELECTED_EFFORT = Effort(n_draws=4000, n_warmup=300, adapt_delta=0.9)
SKEW_SCALE = 0.4
DRIFT_SCALE = 0.1
SMALLEST_SHARE = 0.001
_MOST_CELLS = 2000


@dataclass(frozen=True)
class Selected:
    """These ratings are of the `keep` ("top" or "bottom") `share` of items, by mean score."""

    keep: str
    _: KW_ONLY
    share: float

    def __post_init__(self) -> None:
        checks.choice("keep", self.keep, ("top", "bottom"))
        checks.at_least("share", checks.share("share", self.share, one=True), SMALLEST_SHARE)
        object.__setattr__(self, "share", float(self.share))

    def __str__(self) -> str:
        return f"the {self.keep} {percent(self.share)}"


def selected_data(ratings: Ratings, data: OneWayData, share: float, sign: int) -> dict[str, Any]:
    """The data block of `selected.stan`, less the prior. `sign` turns the kept end upward."""
    items = ratings.items
    means = sign * (items.mean - data.centre) / data.unit
    # Items with the same size and mean enter the likelihood as one.
    for digits in (9, 2):
        cells, cell = np.unique(
            np.column_stack([items.size, means.round(digits)]), axis=0, return_inverse=True
        )
        if len(cells) <= _MOST_CELLS:
            break
    n_kept = len(means)
    groups = data.groups
    cut = -scipy.special.ndtri(share)
    beyond = np.exp(-cut * cut / 2) / np.sqrt(2 * np.pi) / share - cut
    spread = max(means.mean() - means.min(), 0.02) / beyond
    spare = (groups.n_ratings - n_kept).item()
    fisher = np.log(data.k * spread**2 * spare / groups.within.item())
    centre, width = ratio_coordinates(fisher, np.sqrt(4 / n_kept + 2 / spare + 0.01))
    nodes = np.linspace(-5, 5, 41)
    weights = np.exp(-nodes * nodes / 2)
    return {
        "n_cells": len(cells),
        "cell_size": cells[:, 0],
        "cell_mean": cells[:, 1],
        "cell_count": np.bincount(cell),
        "cell_within": np.bincount(cell, items.within / data.unit**2).round(10),
        "n_groups": len(groups.sizes),
        "sizes": groups.sizes[:, 0],
        "size_shares": groups.counts[:, 0] / n_kept,
        "cut": cells[:, 1].min(),
        "n_unseen": n_kept * (1 / share - 1),
        "skew_scale": SKEW_SCALE,
        "drift_scale": DRIFT_SCALE,
        "n_nodes": len(nodes),
        "nodes": nodes,
        "node_weights": weights / weights.sum(),
        "ratio_centre": round(centre, 3),
        "ratio_width": round(width, 5),
        "log_spread_centre": round(np.log(spread), 3),
        "cut_centre": cut,
    }


@dataclass(frozen=True, eq=False)
class SelectedOneWay(OneWay):
    """The one-way model over the full range, of which only the `keep` `share` was seen."""

    keep: str
    share: float

    name = "selected"
    title = "one-way model of a selected slice"
    engines = ("stan",)
    extrapolates = True

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        data = self.statistics
        data.require_disagreement()
        sign = self.ratings.direction("`selected`") * (1 if self.keep == "top" else -1)
        run = sample_sds(
            "selected",
            selected_data(self.ratings, data, self.share, sign),
            replace(data, centre=sign * data.centre),
            replace(prior, mean=StudentT(sign * prior.mean.centre, prior.mean.scale)),
            settings.effort(SELECTED_EFFORT),
            settings.seed,
            extra=("skew", "drift", "log_likelihood", "log_prior"),
        )
        return replace(run, draws=run.draws | {"mean": sign * run.draws["mean"]})

    def log_densities(self, prior: JointPrior, run: Run) -> Draws:
        return Model.log_densities(self, prior, run)

    def item_log_likelihood(self, draws: Draws) -> None:
        return None

    def methods(self) -> str:
        return (
            f"{super().methods()} Only the {self.keep} {percent(self.share)} of items was seen, "
            "and the rest were treated as censored, by bayesirr's own method."
        )

    def notes(self) -> list[str]:
        return [
            f"These are estimates for the full range, extrapolated from the {self.keep} "
            f"{percent(self.share)}. They hold only if the items were selected on the mean of "
            "these same scores."
        ]
