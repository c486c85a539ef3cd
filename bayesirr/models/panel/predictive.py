"""The posterior predictive check of the score histogram."""

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL
from bayesirr.data.ratings import STAGES
from bayesirr.models.panel.layout import PRE, Layout
from bayesirr.models.panel.process import categories, latent_pre_scores, later_scores
from bayesirr.models.predictive import N_REPLICATES
from bayesirr.stan.sampling import Run


def check_scores(layout: Layout, run: Run, level: float, seed: int) -> pd.DataFrame:
    """Counts of each score by stage, seen and replicated with real Dirichlet weights.

    Later stages are replicated given the pre-scores, which decided what was discussed.
    """
    rng = np.random.default_rng(seed)
    at = checks.probabilities(level)
    draws = {name: run.flat(name) for name in run.draws}
    pre = layout.rows(PRE)
    readers = layout.readers
    n_points = len(layout.points)
    panel = layout.item_panel[layout.item]
    first_bin = layout.stage * n_points
    counts = []
    for draw in rng.choice(len(draws["merit"]), N_REPLICATES):
        merit = draws["merit"][draw]
        thresholds = draws["thresholds"][draw]
        shared = {name: float(x[draw]) for name, x in draws.items() if x.ndim == 1}
        bias = rng.normal(0, shared["sd_rater"], len(layout.rater_names))
        bias[layout.rater_load > 0] = -draws["severity"][draw]
        noise = shared["sd_residual"]
        fresh = rng.normal(merit[layout.item[pre]] + bias[layout.rater[pre]], noise)
        centre = merit[readers.item] + bias[readers.rater]
        given = latent_pre_scores(layout, readers.pre_row, centre, noise, thresholds, rng)
        later = later_scores(layout, given, merit - shared.get("rater_mean", 0), shared, rng)
        bins = first_bin + categories(np.r_[fresh, later], thresholds, panel)
        counts.append(np.bincount(bins, minlength=3 * n_points))
    assert layout.ratings.scale is not None
    table = pd.DataFrame(
        {
            "stage": np.repeat(STAGES, n_points),
            "score": list(layout.ratings.scale[:: layout.direction]) * 3,
            "observed": np.bincount(first_bin + layout.category, minlength=3 * n_points),
            **dict(
                zip(INTERVAL, np.quantile(counts, at, axis=0, method="inverted_cdf"), strict=True)
            ),
        }
    )
    rows = np.arange(3 * n_points).reshape(3, -1)[np.unique(layout.stage), :: layout.direction]
    return table.iloc[rows.ravel()].reset_index(drop=True)
