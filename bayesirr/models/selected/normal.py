"""The normal one-way model of a slice, for continuous scores and long scales."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.models.base import Model, Settings
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.normal import sample_sds
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.one_way.model import OneWay
from bayesirr.models.priors import StudentT
from bayesirr.models.selected.cut import (
    Cut,
    Selected,
    common_step,
    simulate_slice,
    slice_methods,
    slice_note,
)
from bayesirr.stan.sampling import Draws, Effort, Run, each_draw

SELECTED_EFFORT = Effort(n_draws=4000, n_warmup=300, adapt_delta=0.9)
SKEW_SCALE = 0.4
DRIFT_SCALE = 0.1
_MOST_CELLS = 2000
# In SDs of the kept scores, turned so that the kept end is the high one.
_LATENT = ("middle", "spread", "latent_sd_item", "latent_sd_residual")


def _cuts(ratings: Ratings, cut: Cut, sizes: np.ndarray) -> np.ndarray:
    """For each size, the mean that parts the used items from the unseen.

    Where scores move in steps, it is halfway between the two means that are possible there.
    """
    values = np.unique(cut.sign * ratings.score)
    if (step := common_step(values)) is None:
        return np.full(len(sizes), cut.mean)
    return values[0] + step * (cut.last_sums(sizes, values[0], step) + 0.5) / sizes


def selected_data(ratings: Ratings, data: OneWayData, cut: Cut) -> dict[str, Any]:
    """The data block of `selected.stan`, less the priors."""
    items = ratings.items
    size = items.size[cut.above]
    means = cut.sign * (items.mean[cut.above] - data.centre) / data.unit
    within = items.within[cut.above] / data.unit**2
    if within.sum() < 1e-12:
        raise RatingsError(
            "No item past the cut has two different scores, so the normal model sees no noise. "
            'Use family="ordinal", with no prior in the units of the scores.',
            "no item past the cut has two different scores",
        )
    # Items with the same size and mean enter the likelihood as one.
    for digits in (9, 2):
        cells, cell = np.unique(
            np.column_stack([size, means.round(digits)]), axis=0, return_inverse=True
        )
        if len(cells) <= _MOST_CELLS:
            break
    n_kept = len(means)
    sizes, n_of_size = np.unique(size, return_counts=True)
    cuts = (_cuts(ratings, cut, sizes) - cut.sign * data.centre) / data.unit
    latent_cut = -scipy.special.ndtri(cut.share_above)
    beyond = np.exp(-(latent_cut**2) / 2) / np.sqrt(2 * np.pi) / cut.share_above - latent_cut
    spread = max(means.mean() - cuts @ n_of_size / n_kept, 0.02) / beyond
    spare = size.sum() - n_kept
    fisher = np.log(data.k * spread**2 * spare / within.sum())
    centre, width = ratio_coordinates(fisher, np.sqrt(4 / n_kept + 2 / spare + 0.01))
    nodes = np.linspace(-5, 5, 41)
    weights = np.exp(-nodes * nodes / 2)
    return {
        "n_cells": len(cells),
        "cell_size": cells[:, 0],
        "cell_mean": cells[:, 1],
        "cell_count": np.bincount(cell),
        "cell_within": np.bincount(cell, within).round(10),
        "n_groups": len(sizes),
        "sizes": sizes,
        "size_shares": n_of_size / n_kept,
        "cuts": cuts.round(9),
        "n_unseen": cut.n_unseen,
        "skew_scale": SKEW_SCALE,
        "drift_scale": DRIFT_SCALE,
        "extrapolation_sd": cut.extrapolation_sd,
        "n_nodes": len(nodes),
        "nodes": nodes,
        "node_weights": weights / weights.sum(),
        "ratio_centre": round(centre, 3),
        "ratio_width": round(width, 5),
        "log_spread_centre": round(np.log(spread), 3),
        "cut_centre": latent_cut,
    }


def _simulate(draw: dict[str, Any], rng: np.random.Generator, item: np.ndarray) -> np.ndarray:
    """Standardised scores over the full range, as `selected.stan` describes them."""
    size = np.bincount(item)
    tilt = np.exp(draw["extrapolation"] / 4)
    noise = draw["latent_sd_residual"] * tilt
    skew = draw["skew"]
    sd = np.sqrt((draw["latent_sd_item"] / tilt) ** 2 + noise**2 / size) / draw["spread"]
    moved = rng.normal(0, sd) - 3 * skew
    mean = (moved + skew * np.sqrt(moved**2 + 9 * (1 - skew**2))) / (1 - skew**2)
    slope = 1 - skew * mean / np.sqrt(mean**2 + 9)
    gaps = rng.normal(0, (noise / slope)[item])
    gaps -= (np.bincount(item, gaps) / size)[item]
    return draw["middle"] + draw["spread"] * mean[item] + gaps


@dataclass(frozen=True, eq=False)
class SelectedOneWay(OneWay):
    """The one-way model over the full range, of which only the `keep` `share` was seen."""

    keep: str
    share: float

    name = "selected"
    title = "one-way model of a selected slice"
    program = "selected"
    engines = ("stan",)
    extrapolates = True

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        data = self.statistics
        cut = Cut.of(self.ratings, self.keep, self.share)
        sign = cut.sign
        run = sample_sds(
            self.program,
            selected_data(self.ratings, data, cut),
            replace(data, centre=sign * data.centre),
            replace(prior, mean=StudentT(sign * prior.mean.centre, prior.mean.scale)),
            settings.effort(SELECTED_EFFORT),
            settings.seed,
            extra=("skew", "drift", "extrapolation", "log_likelihood", "log_prior", *_LATENT),
        )
        return replace(run, draws=run.draws | {"mean": sign * run.draws["mean"]})

    def log_densities(self, prior: JointPrior, run: Run) -> Draws:
        return Model.log_densities(self, prior, run)

    def draw_prior(self, prior: JointPrior, n: int, rng: np.random.Generator) -> Draws:
        return Model.draw_prior(self, prior, n, rng)

    def replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        if "middle" not in draws:
            raise RatingsError("This saved fit lacks the draws that a check needs. Fit it again.")
        data = self.statistics
        sign = Cut.of(self.ratings, self.keep, self.share).sign
        for draw in each_draw(draws):
            turned = simulate_slice(self.ratings, self.share, partial(_simulate, draw, rng), 1, rng)
            yield data.centre + sign * data.unit * turned

    def methods(self) -> str:
        return f"{super().methods()} {slice_methods(Selected(self.keep, share=self.share))}"

    def notes(self) -> list[str]:
        return [slice_note(Selected(self.keep, share=self.share)), *super().notes()]
