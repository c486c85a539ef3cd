"""`simulate_panel`: a review round drawn from Johnson's model, with the truth behind it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.data.cells import Labels, numbered
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.models.panel.layout import MOST_POINTS, NONREADER, POST, PRE, Layout
from bayesirr.models.panel.process import categories, later_scores

TRUE_VALUES = {
    "sd_rater": 0.5,
    "sd_residual": 0.9,
    "rater_mean": 0.0,
    "sd_shift": 0.2,
    "sd_stretch": 0.1,
    "sd_gap": 0.1,
    "sd_post": 0.1,
    "sd_nonreader": 0.1,
    "post_own": 1.0,
    "post_discussion": 0.5,
    "post_other": 0.3,
    "nonreader_discussion": 0.3,
    "nonreader_reader": 0.4,
}
MOST_SEATS = 20_000_000


@dataclass(frozen=True, eq=False)
class PanelTruth:
    """What produced a simulated round. Higher merit is better; higher severity is harsher."""

    merit: pd.Series
    severity: pd.Series
    thresholds: pd.DataFrame
    parameters: dict[str, float]
    seed: int


class SimulatedPanel(NamedTuple):
    """Simulated ratings and the truth behind them."""

    ratings: Ratings
    truth: PanelTruth


def simulate_panel(
    *,
    n_panels: int = 6,
    n_items: int = 50,
    n_raters: int = 30,
    n_readers: int | tuple[int, int] = 3,
    n_points: int = 9,
    share_discussed: float = 0.55,
    share_absent: float = 0.0,
    share_shared: float = 0.0,
    shared_weight: bool = False,
    best: str = "low",
    seed: int | None = None,
    **parameters: float,
) -> SimulatedPanel:
    """Draw all three stages of a round, with real Dirichlet weights.

    Parameters
    ----------
    n_items, n_raters
        Items and members in each panel.
    n_readers
        Readers of each item: a number, or the least and the most.
    n_points
        The scale runs from 1 to this.
    share_discussed
        The best share by mean pre-score goes on to discussion. 0 gives pre-scores alone.
    share_absent
        The chance that a member misses the discussion of an item.
    share_shared
        The share of each panel's members who also sit on the panel before it.
    shared_weight
        Draw the discussion's weight once for each item. `fit_panel` assumes a draw for each score.
    **parameters
        True values in place of those in `TRUE_VALUES`, such as `sd_rater=0`.

    Returns
    -------
    SimulatedPanel
        The `ratings`, and the `truth`: merits, severities, thresholds and parameters.

    Examples
    --------
    >>> ratings, truth = bi.simulate_panel(n_panels=2, n_items=20, sd_rater=0.8, seed=1)
    >>> len(truth.merit)
    40

    References
    ----------
    Johnson (2008). Statistical analysis of the National Institutes of Health peer review system.
    PNAS 105, 11076–11080.
    """
    n_panels = checks.whole("n_panels", n_panels)
    n_items = checks.whole("n_items", n_items)
    n_raters = checks.whole("n_raters", n_raters)
    seed = checks.seed(seed)
    checks.whole("n_panels × n_items × n_raters", n_panels * n_items * n_raters, most=MOST_SEATS)
    limits = [
        checks.whole("n_readers", n, most=n_raters) for n in checks.several("n_readers", n_readers)
    ]
    n_points = checks.whole("n_points", n_points, least=2, most=MOST_POINTS)
    checks.share("share_discussed", share_discussed, zero=True, one=True)
    checks.share("share_absent", share_absent, zero=True)
    checks.share("share_shared", share_shared, zero=True, one=True)
    checks.choice("best", best, ("low", "high"))
    true = _true_values(parameters)
    rng = np.random.default_rng(seed)

    panel = np.repeat(np.arange(n_panels), n_items)
    seats = np.argsort(rng.random((len(panel), n_raters)), axis=1)
    seats += panel[:, None] * (n_raters - round(share_shared * n_raters))
    reads = np.arange(n_raters) < rng.integers(min(limits), max(limits) + 1, (len(panel), 1))
    merit = rng.standard_normal(len(panel))
    bias = rng.normal(true["rater_mean"], true["sd_rater"], seats.max() + 1)
    thresholds = _thresholds(n_panels, n_points, true, rng)
    latent = rng.normal(merit[:, None] + bias[seats], true["sd_residual"])

    item = np.nonzero(reads)[0]
    pre = categories(latent[reads], thresholds, panel[item])
    standing = np.bincount(item, pre) / reads.sum(axis=1) + 1e-6 * rng.random(len(panel))
    place = np.argsort(np.argsort(-standing.reshape(n_panels, n_items))).ravel()
    discussed = place < round(share_discussed * n_items)
    present = discussed[:, None] & (rng.random(seats.shape) >= share_absent)
    masks = {PRE: reads, POST: reads & present, NONREADER: ~reads & present}
    item = np.concatenate([np.nonzero(mask)[0] for mask in masks.values()])
    stage = np.repeat(list(masks), [mask.sum() for mask in masks.values()])
    rater = np.concatenate([seats[mask] for mask in masks.values()])
    items = pd.Index(numbered("P", len(panel)), name="item")
    raters = pd.Index(numbered("R", len(bias)), name="rater")
    panels = pd.Index(numbered("S", n_panels), name="panel")
    # Taking every row drops the labels that no rating uses.
    everything = np.arange(len(item))
    unscored = Ratings(
        np.ones(len(item)),
        Labels(item, items.to_numpy(object)),
        Labels(rater, raters.to_numpy(object)).take(everything),
        Labels(panel[item], panels.to_numpy(object)),
        Labels(stage, np.array(STAGES, object)).take(everything),
        best=best,
        scale=tuple(map(float, range(1, n_points + 1))),
        source="simulated",
    )
    layout = Layout(unscored)
    by_rater = np.argsort(seats, axis=1)
    latent = np.take_along_axis(latent, by_rater, axis=1)
    reads = np.take_along_axis(reads, by_rater, axis=1)
    heard = latent[reads & layout.discussed[:, None]]
    later = later_scores(layout, heard, merit, true, rng, shared_weight)
    category = categories(np.r_[latent[reads], later], thresholds, panel[layout.item])
    truth = PanelTruth(
        pd.Series(merit, items, name="merit"),
        pd.Series(true["rater_mean"] - bias, raters, name="severity"),
        pd.DataFrame(thresholds, panels),
        true,
        seed,
    )
    return SimulatedPanel(replace(layout.ratings, score=layout.points[category]), truth)


def _true_values(chosen: dict[str, float]) -> dict[str, float]:
    if unknown := [name for name in chosen if name not in TRUE_VALUES]:
        raise RatingsError(
            f"The model has no parameter {quoted(unknown)}. It has "
            f"{quoted(list(TRUE_VALUES), most=20)}."
        )
    for name, value in chosen.items():
        if name.startswith("sd_"):
            checks.at_least(name, value, 0)
        elif name == "rater_mean":
            checks.number(name, value)
        else:
            checks.positive(name, value)
    return TRUE_VALUES | chosen


def _thresholds(
    n_panels: int, n_points: int, true: dict[str, float], rng: np.random.Generator
) -> np.ndarray:
    """Even steps over ±2.5 SDs of a pre-score, moved and stretched for each panel."""
    log_gaps = rng.normal(0, true["sd_stretch"], (n_panels, 1))
    log_gaps = log_gaps + rng.normal(0, true["sd_gap"], (n_panels, n_points - 2))
    cuts = np.cumsum(np.column_stack([np.zeros(n_panels), 5 / n_points * np.exp(log_gaps)]), axis=1)
    cuts += rng.normal(0, true["sd_shift"], (n_panels, 1)) - np.median(cuts, axis=1, keepdims=True)
    return true["rater_mean"] + np.sqrt(1 + true["sd_rater"] ** 2 + true["sd_residual"] ** 2) * cuts
