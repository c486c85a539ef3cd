"""What the panel model hands to a decision."""

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows, same_members
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models.panel.layout import Layout
from bayesirr.stan.sampling import Run

_MOST_CELLS = 4_000_000


def panel_merits(layout: Layout, run: Run) -> Merits:
    """The draws of merit and severity, and the scores that follow from them."""
    merit = run.flat("merit")
    severity = run.flat("severity")
    thresholds = run.flat("thresholds")

    def scores(item: np.ndarray, rater: np.ndarray | None, levelled: bool) -> np.ndarray:
        some = slice(None, None, max(1, len(merit) * len(item) // _MOST_CELLS))
        centre = merit[some][:, item]
        sd = run.flat("sd_residual")[some, None]
        if rater is not None:
            # A reader who has not been seen has an unknown bias, which adds to the noise.
            centre = centre - (rater >= 0) * severity[some][:, rater]
            sd = np.hypot(sd, (rater < 0) * run.flat("sd_rater")[some, None])
        cuts = thresholds[some]
        if levelled:
            cuts = np.broadcast_to(cuts.mean(axis=1, keepdims=True), cuts.shape)
        panel = layout.item_panel[item]
        total = np.full(len(item), layout.points[0])
        for cut, step in enumerate(np.diff(layout.points)):
            total += step * scipy.special.ndtr((centre - cuts[:, panel, cut]) / sd).mean(axis=0)
        return total

    return Merits(
        layout.ratings,
        merit,
        scores,
        _likeness(layout),
        noise=_noise(run),
        unit="SDs of merit",
        severity=severity,
        part=layout.parts.of_item,
        on_one_scale=(
            (lambda: _on_one_scale(merit, thresholds, layout.item_panel))
            if layout.n_panels > 1
            else None
        ),
    )


def _likeness(layout: Layout) -> Likeness:
    """Readers seen once stand for one another, unless their pre-scores feed later scores."""
    lone = (layout.rater_load[layout.rater] == 1) & ~layout.discussed[layout.item]
    scores = distinct_rows(np.where(lone, -1, layout.rater), layout.stage, layout.category)[1]
    alike = Likeness.of(same_members(layout.item, scores))
    return alike.within(layout.item_panel).within(layout.parts.of_item)


def _noise(run: Run) -> float:
    """The noise of one pre-score, with its rounding to a point of the scale."""
    noise = float(run.flat("sd_residual").mean())
    cuts = run.flat("thresholds").mean(axis=(0, 1))
    # With one threshold, a score keeps at most 2/π of the information.
    rounding = np.median(np.diff(cuts)) ** 2 / 12 if len(cuts) > 1 else (np.pi / 2 - 1) * noise**2
    return float(np.sqrt(noise**2 + rounding))


def _on_one_scale(merit: np.ndarray, thresholds: np.ndarray, panel: np.ndarray) -> np.ndarray:
    """Each merit, moved to the same place among the average thresholds as it has among its own."""
    common = thresholds.mean(axis=1)
    result = merit + (common[:, None, 0] - thresholds[..., 0])[:, panel]
    for cut in range(thresholds.shape[2] - 1):
        width = np.maximum(thresholds[..., cut + 1] - thresholds[..., cut], 1e-6)
        gain = (common[:, None, cut + 1] - common[:, None, cut]) / width - 1
        result += gain[:, panel] * np.clip(merit - thresholds[:, panel, cut], 0, width[:, panel])
    return result
