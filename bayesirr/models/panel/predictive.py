"""Simulating from the panel model's posterior or its prior."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesirr.data.ratings import Ratings
from bayesirr.models.conditional import Acquaintance, Conditional
from bayesirr.models.joint_prior import draw_cuts, split_variance
from bayesirr.models.panel.layout import PRE, Layout
from bayesirr.models.panel.placement import used_parameters
from bayesirr.models.panel.prior import PanelPrior, Pooling
from bayesirr.models.panel.process import categories, latent_pre_scores, later_scores
from bayesirr.stan.sampling import Draws, each_draw


def replicates(
    layout: Layout, draws: Draws, rng: np.random.Generator, *, given_pre_scores: bool
) -> Iterator[np.ndarray]:
    """Every score again, for the same items and raters, with real Dirichlet weights.

    With `given_pre_scores`, later stages follow the pre-scores that were seen, since those decided
    what was discussed.
    """
    pre = layout.rows(PRE)
    readers = layout.readers
    panel = layout.item_panel[layout.item]
    for draw in each_draw(draws):
        merit = draw["merit"]
        thresholds = draw["thresholds"]
        noise = draw["sd_residual"]
        bias = rng.normal(0, draw["sd_rater"], len(layout.rater_names))
        bias[layout.rater_load > 0] = -draw["severity"]
        fresh = rng.normal(merit[layout.item[pre]] + bias[layout.rater[pre]], noise)
        centre = merit[readers.item] + bias[readers.rater]
        if given_pre_scores:
            heard = latent_pre_scores(layout, readers.pre_row, centre, noise, thresholds, rng)
        else:
            heard = np.where(readers.pre_row < 0, rng.normal(centre, noise), fresh[readers.pre_row])
        later = later_scores(layout, heard, merit - draw.get("rater_mean", 0), draw, rng)
        yield layout.points[categories(np.r_[fresh, later], thresholds, panel)]


def conditionals(layout: Layout, draws: Draws, ratings: Ratings) -> Iterator[Conditional]:
    """The first stage, turned so that the latent score rises with the score."""
    known = Acquaintance(layout.ratings, ratings)
    panel = pd.Index(layout.panel_names).get_indexer(ratings.panels().text())
    part = layout.parts.of_item[known.item]
    turn = layout.direction
    for draw in each_draw(draws):
        centre = np.append(draw.get("part_mean", []), 0)[part] - known.effect(draw["severity"])
        noise = known.noise(draw["sd_residual"], draw["sd_rater"])
        cuts = turn * draw["thresholds"][:, ::turn].astype(float)
        yield Conditional(turn * centre, 1.0, noise, cuts, layout.points[::turn], panel)


def draw_prior(layout: Layout, prior: PanelPrior, n: int, rng: np.random.Generator) -> Draws:
    """The shared parameters, and then the thresholds and the effects."""
    draws = {name: prior.parts[name].draw(rng, n) for name in used_parameters(layout)}
    if beta := prior.parts.get("irr_1"):
        sds = split_variance(beta.quantile(rng.random(n)), 2, rng)
        draws["sd_rater"], draws["sd_residual"] = sds[1:] / sds[0]
    if "rater_mean" in draws:
        draws["rater_mean"] *= rng.choice([-1, 1], n)

    def effects(sd: str, *shape: int) -> np.ndarray:
        spread = draws.get(sd, np.zeros(n))
        return spread.reshape(n, *[1] * len(shape)) * rng.standard_normal((n, *shape))

    cuts = draw_cuts(prior.concentration, len(layout.points), n, rng)[:, None]
    anchor = Pooling.of(layout).anchor
    stretch = effects("sd_stretch", layout.n_panels, 1)
    widths = np.diff(cuts) * np.exp(stretch + effects("sd_gap", layout.n_panels, cuts.shape[2] - 1))
    own = np.cumsum(np.pad(widths, [(0, 0), (0, 0), (1, 0)]), axis=2)
    own += cuts[..., [anchor]] + effects("sd_shift", layout.n_panels, 1) - own[..., [anchor]]
    total = np.sqrt(1 + draws["sd_rater"] ** 2 + draws["sd_residual"] ** 2)
    draws["thresholds"] = total[:, None, None] * own
    draws["severity"] = effects("sd_rater", int(np.sum(layout.rater_load > 0)))
    draws["merit"] = rng.standard_normal((n, layout.n_items))
    if len(layout.parts):
        draws["part_mean"] = layout.parts.draw_means(draws["sd_part"], rng)
        draws["between_parts"] = layout.parts.variance(draws["part_mean"])
        draws["merit"] += np.pad(draws["part_mean"], [(0, 0), (0, 1)])[:, layout.parts.of_item]
    return draws
