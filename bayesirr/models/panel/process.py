"""How Johnson's model produces scores, with real Dirichlet weights and no approximation."""

from collections.abc import Mapping

import numpy as np
import scipy

from bayesirr.models.panel.layout import NONREADER, POST, Layout


def categories(latent: np.ndarray, thresholds: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """Each latent score's category under its panel's row of thresholds."""
    return np.sum([latent >= cut[panel] for cut in thresholds.T], axis=0)


def latent_pre_scores(
    layout: Layout,
    rows: np.ndarray,
    centre: np.ndarray,
    sd: np.ndarray | float,
    thresholds: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Normal draws confined to the categories seen in `rows`. Row −1 is not confined."""
    padding = [(0, 0)] * (thresholds.ndim - 1) + [(1, 1)]
    edges = np.pad(thresholds, padding, constant_values=(-1e3, 1e3))
    panel = layout.item_panel[layout.item[rows]]
    category = layout.category[rows]
    low = (edges[..., panel, np.where(rows < 0, 0, category)] - centre) / sd
    high = (edges[..., panel, np.where(rows < 0, -1, category + 1)] - centre) / sd
    # The lower tail keeps its precision, so intervals in the upper one are reflected.
    flip = np.where(low + high > 0, -1, 1)
    ends = scipy.special.ndtr(flip * low), scipy.special.ndtr(flip * high)
    inside = ends[0] + rng.random(low.shape) * (ends[1] - ends[0])
    return centre + sd * np.clip(flip * scipy.special.ndtri(inside), low, high)


def later_scores(
    layout: Layout,
    pre: np.ndarray,
    merit: np.ndarray,
    parameters: Mapping[str, float],
    rng: np.random.Generator,
    shared_weight: bool = False,
) -> np.ndarray:
    """Latent post-scores and then non-readers' scores, from the readers' latent pre-scores.

    With `shared_weight`, the discussion's weight is at one quantile for all of an item's scores.
    """
    readers = layout.readers
    post = others = np.empty(0)
    sway = rng.random(len(merit)) if shared_weight else None

    def average(
        item: np.ndarray, values: np.ndarray, alpha: np.ndarray, present: np.ndarray, pull: float
    ) -> np.ndarray:
        if sway is None:
            values = np.column_stack([values, merit[item]])
            alpha = np.column_stack([alpha, np.full(len(item), pull)])
            return _average(values, alpha, np.column_stack([present, item >= 0]), rng)
        weight = scipy.special.betaincinv(pull, (alpha * present).sum(axis=1), sway[item])
        return weight * merit[item] + (1 - weight) * _average(values, alpha, present, rng)

    if layout.has(POST):
        item = layout.item[layout.rows(POST)]
        at, present = _spans(readers.start, readers.position(item))
        own = at == readers.of_post[:, None]
        alpha = np.where(own, parameters["post_own"], parameters["post_other"])
        centre = average(item, pre[at], alpha, present, parameters["post_discussion"])
        post = rng.normal(centre, parameters["sd_post"])
    if layout.has(NONREADER):
        item = layout.item[layout.rows(NONREADER)]
        at, present = _spans(readers.source_start, readers.position(item))
        alpha = np.full(at.shape, parameters["nonreader_reader"])
        pull = parameters["nonreader_discussion"]
        heard = np.r_[pre, post][readers.source[at]]
        others = rng.normal(average(item, heard, alpha, present, pull), parameters["sd_nonreader"])
    return np.r_[post, others]


def _spans(start: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in each group as padded rows, and which of them are real."""
    at = start[group, None] + np.arange(np.diff(start).max())
    present = at < start[group + 1, None]
    return np.where(present, at, 0), present


def _average(
    values: np.ndarray, alpha: np.ndarray, present: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A Dirichlet-weighted average of the values that are present in each row."""
    # Gamma draws with small shapes underflow, so the weights are built on the log scale.
    log_gamma = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    log_gamma[~present] = -np.inf
    return (scipy.special.softmax(log_gamma, axis=1) * values).sum(axis=1)
