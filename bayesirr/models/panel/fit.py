"""`fit_panel`: Johnson's ordinal model of a review panel."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.panel.engine import sample_panel, usual_effort
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.result import PanelFit
from bayesirr.models.panel.two_step import MOST_JOINT_SIZE, sample_two_step, size_of

MOST_READERS_SCORES = 1_000_000
MOST_IN_ONE_RUN = 60_000
MOST_MERIT_DRAWS = 300_000_000


def fit_panel(
    ratings: Ratings,
    *,
    prior: Any = None,
    method: str = "auto",
    n_draws: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> PanelFit:
    """Estimate merits adjusted for harsh and lenient readers (Johnson 2008).

    A pre-score is merit + the reader's bias + noise, cut by the panel's thresholds. Post-scores
    and non-readers' scores are weighted averages of what came before. Whichever of these stages
    the data hold are fitted. The ratings need `rater`, `best` and `scale`.

    Parameters
    ----------
    prior
        One prior for sd_rater and sd_residual, a `BetaIRR`, or a mapping from names to priors.
        Merit has SD 1, which sets the units.
    method
        "joint", "two_step" (shared parameters first, then panel by panel), or "auto", which
        takes two steps above 12,000 readers' scores.
    n_draws
        Draws over all four chains, before any retry.
    executor
        Where the second step runs. The default is this machine's cores.
    """
    layout = Layout(require_ratings(ratings))
    checks.choice("method", method, ("auto", "joint", "two_step"))
    fit = quiet_fit(
        layout,
        PanelPrior.of(prior),
        n_draws,
        checks.seed(seed),
        method=method,
        executor=executor,
        progress=progress,
    )
    fit._warn()
    return fit


def quiet_fit(
    layout: Layout,
    prior: PanelPrior,
    n_draws: int | None,
    seed: int,
    *,
    method: str = "auto",
    executor: Executor | None = None,
    progress: bool = False,
    parallel: bool = True,
) -> PanelFit:
    """`fit_panel` for callers that report a failure to converge themselves."""
    layout.check()
    effort = replace(usual_effort(layout).with_draws(n_draws), progress=progress, parallel=parallel)
    sizes = size_of(layout)
    if method == "auto":
        method = "two_step" if sizes.sum() > MOST_JOINT_SIZE and len(sizes) > 3 else "joint"
    in_one_run = sizes.sum() if method == "joint" else sizes.max()
    if sizes.sum() > MOST_READERS_SCORES or in_one_run > MOST_IN_ONE_RUN:
        raise RatingsError(
            f"There are {sizes.sum():,} readers' scores. The limits are {MOST_IN_ONE_RUN:,} in one "
            f'panel or one joint fit, and {MOST_READERS_SCORES:,} with method="two_step".'
        )
    if (n_draws or 0) * layout.n_items > MOST_MERIT_DRAWS:
        raise RatingsError(f"`n_draws` times the items is over the limit of {MOST_MERIT_DRAWS:,}.")
    if method == "joint":
        run = sample_panel(layout, prior, effort, seed)
    else:
        run = sample_two_step(layout, prior, n_draws, seed, executor, progress)
    return PanelFit(layout, prior, method, seed, run)
