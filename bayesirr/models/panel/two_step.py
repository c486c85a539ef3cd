"""The two-step fit for large rounds (our method).

Step one fits the joint model to a random sample of panels. Step two fits each other panel alone,
with a normal distribution in place of the prior on the shared parameters. That distribution starts
as step one's posterior, and is updated after each wave of panels, so it ends with what all showed.
"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from bayesirr.common.checks import child_seed
from bayesirr.data.cells import groups_of
from bayesirr.models.panel.engine import reported, sample_panel, usual_effort, with_unit_metric
from bayesirr.models.panel.layout import NONREADER, PRE, Layout
from bayesirr.models.panel.placement import Placement, used_parameters
from bayesirr.models.panel.prior import DEFAULTS, PanelPrior, Pooling
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs
from bayesirr.stan.sampling import Draws, Effort, Run

# Sizes are in readers' scores, which set the cost of sampling.
FIRST_STEP_SIZE = 4000
MOST_JOINT_SIZE = 12_000
LEAST_FIRST_STEP_PANELS = 3
SECOND_STEP_DRAWS = 1000
# How many times the scores seen so far may grow in one wave.
WAVE_GROWTH = 2
_LOCAL = ("merit", "thresholds", "severity", "between_parts")


def size_of(layout: Layout) -> np.ndarray:
    """Each panel's number of pre-scores and post-scores."""
    panel = layout.item_panel[layout.item[layout.stage < NONREADER]]
    return np.bincount(panel, minlength=layout.n_panels)


def first_step_panels(layout: Layout, seed: int) -> np.ndarray:
    """A random sample of panels that holds every stage and some parts, or all in a small round."""
    order = np.random.default_rng(child_seed(seed, 0)).permutation(layout.n_panels)
    enough = np.searchsorted(np.cumsum(size_of(layout)[order]), FIRST_STEP_SIZE) + 1
    chosen = list(order[: max(enough, LEAST_FIRST_STEP_PANELS)])
    for stage in np.unique(layout.stage):
        holds = np.isin(order, layout.item_panel[layout.item[layout.stage == stage]])
        chosen.extend(order[holds][:LEAST_FIRST_STEP_PANELS])
    divided = np.isin(order, layout.item_panel[layout.parts.of_item >= 0])
    chosen.extend(order[divided][:LEAST_FIRST_STEP_PANELS])
    return np.unique(chosen)


@dataclass(frozen=True)
class SharedBelief:
    """A normal distribution of the shared parameters, in the first step's coordinates.

    Its precision is the prior's, plus `per_score` for each of the `size` scores seen so far.
    """

    mean: np.ndarray
    prior_precision: np.ndarray
    per_score: np.ndarray
    size: int

    @classmethod
    def of(cls, draws: np.ndarray, prior_precision: np.ndarray, size: int) -> "SharedBelief":
        """From the first step's draws. More panels cannot add to what the prior alone gave."""
        precision = np.linalg.inv(np.cov(draws.T))
        from_prior, axes = scipy.linalg.eigh(prior_precision, precision)
        axes = precision @ axes
        from_data = axes * np.clip(1 - from_prior, 0, 1) @ axes.T
        return cls(draws.mean(axis=0), precision - from_data, from_data / size, size)

    def precision(self, more: int = 0) -> np.ndarray:
        """The precision now, or after `more` scores."""
        return self.prior_precision + (self.size + more) * self.per_score

    @property
    def root(self) -> np.ndarray:
        """The matrix that turns standard normals into this distribution."""
        return np.linalg.cholesky(np.linalg.inv(self.precision()))

    def updated(self, means: list[np.ndarray], sizes: np.ndarray) -> "SharedBelief":
        """After panels that each moved those standard normals to one of `means`."""
        moves = np.array(means) @ self.root.T
        pull = sum(self.precision(size) @ move for size, move in zip(sizes, moves, strict=True))
        step = np.linalg.solve(self.precision(sizes.sum()), pull)
        return replace(self, mean=self.mean + step, size=self.size + sizes.sum())


def _prior_precision(prior: PanelPrior, placement: Placement) -> np.ndarray:
    """Roughly, that of the later stages' priors. The scores far outweigh the others."""
    rng = np.random.default_rng(0)
    precision = np.zeros(len(placement.centre))
    for at, name in enumerate(DEFAULTS):
        if "post" in name or "nonreader" in name:
            precision[at] = 1 / np.var(np.log(prior.parts[name].draw(rng, 4000)))
    return placement.basis.T * precision @ placement.basis


@dataclass(frozen=True)
class _PanelJob:
    """One panel. The last is given the first step's layout, and reports the shared parameters."""

    layout: Layout
    prior: PanelPrior
    placement: Placement
    effort: Effort
    seed: int
    reports_for: Layout | None = None

    def run(self) -> tuple[Run, np.ndarray]:
        """Its draws, and where it moves the standard normals of the shared parameters."""
        whole = self.reports_for

        def monitor(draws: Draws) -> list[np.ndarray]:
            return list(reported(draws, whole).values()) if whole else []

        shared = used_parameters(whole) if whole else None
        run = sample_panel(
            self.layout, self.prior, self.effort, self.seed, self.placement, monitor, shared
        )
        move = run.flat("z_shared").mean(axis=0)
        if not whole:
            run = Run({n: x for n, x in run.draws.items() if n in _LOCAL}, {}, run.diagnostics)
        return run, move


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
    in_sample = np.isin(panel, first_step_panels(layout, seed))
    sampled = Layout(ratings.subset(in_sample), layout.with_parts)
    sampled.check()
    usual = usual_effort(sampled)
    delta = max(usual.adapt_delta, 0.8)
    effort = replace(
        with_unit_metric(usual), n_draws=SECOND_STEP_DRAWS, parallel=False, adapt_delta=delta
    )
    effort = effort.with_draws(n_draws)
    # A panel fitted alone must vary the thresholds in the way that the first step assumed.
    prior = replace(prior, pooling=Pooling.of(sampled))
    placement = Placement.of(sampled)
    longer = replace(usual, n_draws=max(usual.n_draws, effort.n_draws), progress=progress)
    first = sample_panel(sampled, prior, longer, child_seed(seed, 1), placement)
    if in_sample.all():
        return first

    sizes = size_of(layout)
    rows = groups_of(panel)
    belief = SharedBelief.of(
        first.flat("z_shared"), _prior_precision(prior, placement), size_of(sampled).sum()
    )
    others = np.random.default_rng(child_seed(seed, 3)).permutation(np.unique(panel[~in_sample]))
    runs = [first]
    for wave in _waves(others, sizes, belief.size):
        centre = placement.centre + placement.basis @ belief.mean
        carried = placement.carrying(centre, placement.basis @ belief.root)
        jobs = [
            _PanelJob(
                Layout(ratings.subset(rows[at]), layout.with_parts),
                prior,
                carried,
                effort,
                child_seed(seed, 2, at),
            )
            for at in wave
        ]
        if wave[-1] == others[-1]:
            jobs = [replace(jobs[0], effort=replace(longer, progress=False), reports_for=sampled)]
        label = f"Panels from {sampled.n_panels + len(runs):,} of {layout.n_panels:,}"
        done = run_jobs(_PanelJob.run, jobs, label=label, progress=progress, executor=executor)
        runs += [run for run, _ in done]
        belief = belief.updated([move for _, move in done], sizes[wave])
    return _joined(layout, runs, [np.flatnonzero(in_sample), *(rows[at] for at in others)], effort)


def _waves(panels: np.ndarray, sizes: np.ndarray, seen: int) -> list[np.ndarray]:
    """The panels in growing batches. The last stands alone, so that its fit follows all others."""
    growth = 1 + np.cumsum(sizes[panels[:-1]]) / seen
    wave = np.append(np.floor(np.log(growth) / np.log(WAVE_GROWTH)), -1)
    return np.split(panels, np.flatnonzero(np.diff(wave)) + 1)


def _joined(layout: Layout, runs: list[Run], rows: list[np.ndarray], effort: Effort) -> Run:
    """The runs for these rows of the layout as one, with the last run's shared parameters."""
    # Runs that needed more draws are thinned, so that they still line up.
    runs = [run.thinned(effort.each) for run in runs]
    parts = [run.draws for run in runs]
    draws = {name: x for name, x in parts[-1].items() if name not in (*_LOCAL, "part_mean")}
    items = [np.unique(layout.item[at]) for at in rows]
    panels = [np.unique(layout.item_panel[found]) for found in items]
    for name, members in (("merit", items), ("thresholds", panels)):
        order = np.argsort(np.concatenate(members))
        draws[name] = np.concatenate([part[name] for part in parts], axis=2)[:, :, order]
    if len(layout.parts):
        draws["between_parts"] = np.zeros_like(draws["sd_rater"])
        for found, part in zip(items, parts, strict=True):
            draws["between_parts"] += len(found) / layout.n_items * part.get("between_parts", 0.0)
    readers = [np.unique(layout.rater[at[layout.stage[at] == PRE]]) for at in rows]
    draws["severity"] = _joined_severity(
        np.concatenate([part["severity"] for part in parts], axis=2),
        np.concatenate(readers),
        float(draws["sd_rater"].mean()),
    )
    checks = Diagnostics.worst([run.diagnostics for run in runs])
    checks = replace(checks, n_draws=runs[-1].diagnostics.n_draws)
    return Run(draws, runs[-1].statistics, checks)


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
