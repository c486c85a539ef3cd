"""Passing a panel design to Stan, and naming what comes back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesirr.common.checks import child_seed
from bayesirr.data.cells import distinct_rows
from bayesirr.models.panel.layout import NONREADER, POST, PRE, Layout
from bayesirr.models.panel.placement import Placement, used_parameters
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.process import latent_pre_scores
from bayesirr.stan.sampling import Draws, Effort, Run, sample

FEW_ITEMS = 24
FEW_RATERS = 4
MANY_ITEMS = 1000
# With up to this many scores an item, the placement gets the coordinates' scales about right.
LIGHT_LOAD = 5


def usual_effort(layout: Layout) -> Effort:
    """The first attempt. Later stages mix more slowly, so they get more draws."""
    n_draws = 3200 if layout.discussed.any() else 2000
    effort = Effort(n_draws, n_warmup=200, adapt_delta=0.85, options={"sig_figs": 6, "inits": 0.5})
    if layout.n_items <= FEW_ITEMS or len(layout.rater_names) <= FEW_RATERS:
        # The SDs are then barely known, and their long tails need short steps.
        return replace(effort, adapt_delta=0.97, n_warmup=300)
    if not layout.discussed.any() and len(layout.item) <= LIGHT_LOAD * layout.n_items:
        # Among thousands of near-normal coordinates, long steps halve the work of each draw.
        delta = 0.65 if layout.n_items >= MANY_ITEMS else 0.8
        return with_unit_metric(replace(effort, adapt_delta=delta))
    return effort


def with_unit_metric(effort: Effort) -> Effort:
    """For coordinates that are close to standard normal, so that only the step need be learned."""
    return replace(effort, n_warmup=60, options={**effort.options, "metric": "unit_e"})


def design_data(layout: Layout) -> dict[str, Any]:
    """The part of the data block that holds the scores."""
    n_cuts = len(layout.points) - 1
    n_panels = layout.n_panels
    readers = layout.readers
    parts = layout.parts
    # Positions in Stan's `edges`, whose last two entries stand for minus and plus infinity.
    bottom = n_panels * n_cuts + 1
    top = bottom + 1
    upper = layout.category * n_panels + layout.item_panel[layout.item] + 1
    low = np.r_[np.where(layout.category == 0, bottom, upper - n_panels), bottom]
    high = np.r_[np.where(layout.category == n_cuts, top, upper), top]

    repeated = layout.rater_load > 1
    slot = np.where(repeated, np.cumsum(repeated), repeated.sum() + 1)
    plain = np.flatnonzero(~layout.discussed[layout.item])
    first, kind = distinct_rows(layout.item[plain], slot[layout.rater[plain]], low[plain])
    plain_count = np.bincount(kind)
    plain = plain[first]
    # An unseen pre-score has row −1, which picks the unbounded interval.
    pre_rows = np.r_[plain, readers.pre_row]
    post = layout.rows(POST)
    others = layout.rows(NONREADER)
    _, first, count = np.unique(
        layout.item[others] * (n_cuts + 1) + layout.category[others],
        return_index=True,
        return_counts=True,
    )
    cells = others.start + first
    return {
        "n_items": layout.n_items,
        "n_raters": int(repeated.sum()),
        "n_panels": n_panels,
        "n_cuts": n_cuts,
        "n_plain": len(plain),
        "plain_count": plain_count,
        "n_latent": len(readers.item),
        "pre_item": np.r_[layout.item[plain], readers.item] + 1,
        "pre_rater": slot[np.r_[layout.rater[plain], readers.rater]],
        "pre_low": low[pre_rows],
        "pre_high": high[pre_rows],
        "n_discussed": len(readers.items),
        "discussed_item": readers.items + 1,
        "reader_discussed": readers.position(readers.item) + 1,
        "reader_start": readers.start + 1,
        "n_post": len(readers.of_post),
        "post_reader": readers.of_post + 1,
        "post_low": low[post],
        "post_high": high[post],
        "n_sources": len(readers.source),
        "source": readers.source + 1,
        "source_start": readers.source_start + 1,
        "n_cells": len(cells),
        "cell_discussed": readers.position(layout.item[cells]) + 1,
        "cell_low": low[cells],
        "cell_high": high[cells],
        "cell_count": count,
        "item_part": np.where(parts.of_item < 0, len(parts), parts.of_item) + 1,
        **parts.stan_data(),
    }


def merit_variance(draws: Draws) -> np.ndarray | float:
    """1 within a part, plus the variance of the parts' means over the items."""
    return 1 + draws.get("between_parts", 0.0)


def reported(draws: Draws, layout: Layout) -> Draws:
    """The summary's quantities, from the shared parameters that the design uses."""
    noise = draws["sd_rater"] ** 2 + draws["sd_residual"] ** 2
    signal = merit_variance(draws)
    result = {"irr_1": signal / (signal + noise)}
    shown = ("sd_rater", "sd_residual", "rater_mean", "sd_post", "sd_nonreader")
    result |= {name: draws[name] for name in shown if name in draws}
    readers = layout.readers
    if "post_own" in draws:
        others = np.diff(readers.start)[readers.position(readers.item[readers.of_post])] - 1
        pulls = {"own": draws["post_own"], "discussion": draws["post_discussion"]}
        result |= _weights("weight", pulls, "others", draws["post_other"], others)
    if "nonreader_reader" in draws:
        heard = np.diff(readers.source_start)[readers.position(layout.item[layout.rows(NONREADER)])]
        pulls = {"discussion": draws["nonreader_discussion"]}
        result |= _weights("nonreader_weight", pulls, "readers", draws["nonreader_reader"], heard)
    return result


def _weights(prefix: str, pulls: Draws, rest: str, each: np.ndarray, counts: np.ndarray) -> Draws:
    """Expected Dirichlet weights, averaged over the design's numbers of readers."""
    sizes, often = np.unique(counts, return_counts=True)
    totals = np.add.reduce(list(pulls.values()))[..., None] + each[..., None] * sizes
    result = {
        f"{prefix}_{name}": pull * ((1 / totals) @ often) / len(counts)
        for name, pull in pulls.items()
    }
    if sizes.max() > 0:
        result[f"{prefix}_{rest}"] = each * ((sizes / totals) @ often) / len(counts)
    return result if len(result) > 1 else {}


def sample_panel(
    layout: Layout,
    prior: PanelPrior,
    effort: Effort,
    seed: int,
    placement: Placement | None = None,
    monitor: Callable[[Draws], list[np.ndarray]] | None = None,
    shared: list[str] | None = None,
) -> Run:
    """The posterior of the shared parameters, merits, readers' severities and thresholds.

    Thresholds are shaped (chain, draw, panel, cut), and are measured from the raters' mean bias.
    `shared` names the parameters to keep, if the layout is one panel of a larger round.
    """
    placement = placement or Placement.of(layout)
    data = design_data(layout) | placement.stan_data(layout) | prior.stan_data(layout)
    keep = [*(shared or used_parameters(layout)), "z_shared", "merit", "thresholds", "log_shares"]
    keep += [
        name for name, n in (("rater_effect", "n_raters"), ("part_mean", "n_parts")) if data[n]
    ]

    def between_parts(draws: Draws) -> Draws:
        return {"between_parts": layout.parts.variance(draws["part_mean"])}

    run = sample(
        "panel",
        data,
        keep=keep,
        monitor=monitor or (lambda draws: list(reported(draws, layout).values())),
        effort=effort,
        seed=seed,
        effects="merit",
        derive=between_parts if data["n_parts"] else None,
    )
    draws = dict(run.draws)
    shape = draws["merit"].shape[:2]
    draws["thresholds"] = draws["thresholds"].reshape(*shape, -1, layout.n_panels).swapaxes(2, 3)
    load = layout.rater_load[layout.rater_load > 0]
    draws["severity"] = np.full((*shape, len(load)), np.nan)
    draws["severity"][..., load > 1] = -draws.pop("rater_effect", 0)
    draws |= {name: shortened(draws[name]) for name in ("merit", "thresholds", "severity")}
    return replace(run, draws=with_lone_raters(draws, layout, seed))


def shortened(values: np.ndarray) -> np.ndarray:
    """Rounded to the five or so figures that fill three bytes, so that saved fits are small."""
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x80) & 0xFFFFFF00).view(np.float32)


def with_lone_raters(draws: Draws, layout: Layout, seed: int) -> Draws:
    """Fill in the raters that Stan integrated out, from their one pre-score."""
    rng = np.random.default_rng(child_seed(seed, 0))
    rows = np.flatnonzero(layout.rater_load[layout.rater[layout.rows(PRE)]] == 1)
    columns = np.cumsum(layout.rater_load > 0)[layout.rater[rows]] - 1
    severity = draws["severity"].copy()
    for chain, into in enumerate(severity):
        sd_rater = draws["sd_rater"][chain, :, None]
        sd_residual = draws["sd_residual"][chain, :, None]
        total = np.hypot(sd_rater, sd_residual)
        merit = draws["merit"][chain][:, layout.item[rows]].astype(float)
        thresholds = draws["thresholds"][chain].astype(float)
        latent = latent_pre_scores(layout, rows, merit, total, thresholds, rng)
        centre = (latent - merit) * (sd_rater / total) ** 2
        into[:, columns] = -rng.normal(centre, sd_rater * sd_residual / total)
    return draws | {"severity": severity}
