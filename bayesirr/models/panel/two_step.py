"""The two-step fit for large rounds (our method).

Step one fits the joint model to a random sample of panels, which settles the shared parameters.
Step two holds them at their posterior means and fits every panel on its own.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesirr.common.checks import child_seed
from bayesirr.data.cells import groups_of
from bayesirr.data.ratings import Ratings
from bayesirr.models.panel.engine import sample_panel, usual_effort
from bayesirr.models.panel.layout import NONREADER, PRE, Layout
from bayesirr.models.panel.placement import Placement
from bayesirr.models.panel.prior import PanelPrior, Pooling
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs
from bayesirr.stan.sampling import Draws, Effort, Run

# Sizes are in readers' scores, which set the cost of sampling.
FIRST_STEP_SIZE = 4000
MOST_JOINT_SIZE = 12_000
LEAST_FIRST_STEP_PANELS = 3
SECOND_STEP_DRAWS = 1000
_LOCAL = ("merit", "thresholds", "severity")


def size_of(layout: Layout) -> np.ndarray:
    """Each panel's number of pre-scores and post-scores."""
    panel = layout.item_panel[layout.item[layout.stage < NONREADER]]
    return np.bincount(panel, minlength=layout.n_panels)


def first_step_panels(layout: Layout, seed: int) -> np.ndarray:
    """A random sample of panels that holds every stage, or all of them if the round is small."""
    order = np.random.default_rng(child_seed(seed, 0)).permutation(layout.n_panels)
    enough = np.searchsorted(np.cumsum(size_of(layout)[order]), FIRST_STEP_SIZE) + 1
    chosen = list(order[: max(enough, LEAST_FIRST_STEP_PANELS)])
    for stage in np.unique(layout.stage):
        holds = np.isin(order, layout.item_panel[layout.item[layout.stage == stage]])
        chosen.extend(order[holds][:LEAST_FIRST_STEP_PANELS])
    return np.unique(chosen)


@dataclass(frozen=True)
class _PanelJob:
    ratings: Ratings
    prior: PanelPrior
    placement: Placement
    effort: Effort
    seed: int

    def run(self) -> Run:
        run = sample_panel(Layout(self.ratings), self.prior, self.effort, self.seed, self.placement)
        local = {name: run.draws[name] for name in _LOCAL}
        return Run(_thinned(local, self.effort.each), {}, run.diagnostics)


def _thinned(draws: Draws, each: int) -> Draws:
    """Evenly spaced draws, so that runs which needed more still line up."""
    return {
        name: x[:, np.linspace(0, x.shape[1] - 1, each).astype(int)] for name, x in draws.items()
    }


def sample_two_step(
    layout: Layout,
    prior: PanelPrior,
    n_draws: int | None,
    seed: int,
    executor: Executor | None,
    progress: bool,
) -> Run:
    """Draws in the same form as the joint fit's."""
    ratings = replace(layout.ratings, columns=pd.DataFrame())
    panel = layout.item_panel[layout.item]
    sampled = Layout(ratings.subset(np.isin(panel, first_step_panels(layout, seed))))
    sampled.check()
    usual = usual_effort(sampled)
    effort = replace(usual, n_draws=SECOND_STEP_DRAWS, n_warmup=150, parallel=False)
    effort = effort.with_draws(n_draws)
    # A panel fitted alone must vary the thresholds in the way that the first step assumed.
    prior = replace(prior, pooling=Pooling.of(sampled))
    placement = Placement.of(sampled)
    longer = replace(usual, n_draws=max(usual.n_draws, effort.n_draws), progress=progress)
    first = sample_panel(sampled, prior, longer, child_seed(seed, 1), placement)

    fixed = placement.fixed_at(first.flat("shared").mean(axis=0))
    rows = groups_of(panel)
    jobs = [
        _PanelJob(ratings.subset(at), prior, fixed, effort, child_seed(seed, 2, number))
        for number, at in enumerate(rows)
    ]
    runs = run_jobs(_PanelJob.run, jobs, label="Panels", progress=progress, executor=executor)

    draws = _thinned({n: x for n, x in first.draws.items() if n not in _LOCAL}, effort.each)
    order = np.argsort(np.concatenate(layout.by_panel()))
    draws["merit"] = np.concatenate([run.draws["merit"] for run in runs], axis=2)[..., order]
    draws["thresholds"] = np.concatenate([run.draws["thresholds"] for run in runs], axis=2)
    readers = [np.unique(layout.rater[at[layout.stage[at] == PRE]]) for at in rows]
    draws["severity"] = _joined_severity(
        np.concatenate([run.draws["severity"] for run in runs], axis=2),
        np.concatenate(readers),
        float(first.draws["sd_rater"].mean()),
    )
    checks = Diagnostics.worst([first.diagnostics, *(run.diagnostics for run in runs)])
    checks = replace(checks, n_draws=first.diagnostics.n_draws)
    return Run(draws, _thinned(first.statistics, effort.each), checks)


def _joined_severity(by_seat: np.ndarray, rater: np.ndarray, sd_rater: float) -> np.ndarray:
    """One set of draws a rater: the product of their panels' normal evidence, with one prior."""
    _, first, rater, seats = np.unique_all(rater)
    mean = by_seat.mean(axis=(0, 1))
    variance = by_seat.var(axis=(0, 1))
    gained = np.maximum(np.bincount(rater, 1 / variance - sd_rater**-2), 0)
    precision = gained + sd_rater**-2
    centre = np.where(seats > 1, np.bincount(rater, mean / variance) / precision, mean[first])
    stretch = np.where(seats > 1, (precision * variance[first]) ** -0.5, 1)
    return (centre + stretch * (by_seat[..., first] - mean[first])).astype(np.float32)
