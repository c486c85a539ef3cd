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
) -> np.ndarray:
    """Latent post-scores and then non-readers' scores, from the readers' latent pre-scores."""
    readers = layout.readers
    post = others = np.empty(0)
    if layout.has(POST):
        item = layout.item[layout.rows(POST)]
        at, present = _spans(readers.start, readers.position(item))
        own = at == readers.of_post[:, None]
        alpha = np.where(own, parameters["post_own"], parameters["post_other"])
        average = _average(pre[at], alpha, present, merit[item], parameters["post_discussion"], rng)
        post = rng.normal(average, parameters["sd_post"])
    if layout.has(NONREADER):
        item = layout.item[layout.rows(NONREADER)]
        at, present = _spans(readers.source_start, readers.position(item))
        alpha = np.full(at.shape, parameters["nonreader_reader"])
        pull = parameters["nonreader_discussion"]
        heard = np.r_[pre, post][readers.source[at]]
        average = _average(heard, alpha, present, merit[item], pull, rng)
        others = rng.normal(average, parameters["sd_nonreader"])
    return np.r_[post, others]


def _spans(start: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in each group as padded rows, and which of them are real."""
    at = start[group, None] + np.arange(np.diff(start).max())
    present = at < start[group + 1, None]
    return np.where(present, at, 0), present


def _average(
    values: np.ndarray,
    alpha: np.ndarray,
    present: np.ndarray,
    merit: np.ndarray,
    pull: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """A Dirichlet-weighted average of each row's values and its merit."""
    alpha = np.column_stack([alpha, np.full(len(merit), pull)])
    # Gamma draws with small shapes underflow, so the weights are built on the log scale.
    log_gamma = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    log_gamma[:, :-1][~present] = -np.inf
    return (scipy.special.softmax(log_gamma, axis=1) * np.column_stack([values, merit])).sum(axis=1)


def expected_scores(
    layout: Layout, panel: np.ndarray, centre: np.ndarray, sd: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """The expected score on the user's scale, averaged over draws (the first axis)."""
    total = np.full(len(panel), layout.points[0])
    for cut, step in enumerate(np.diff(layout.points)):
        total += step * scipy.special.ndtr((centre - thresholds[:, panel, cut]) / sd).mean(axis=0)
    return total
