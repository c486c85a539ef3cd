"""`plot`: the natural picture of any result. Matplotlib is imported only when one is drawn."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Result
from bayesirr.present.plots import panel, referees, reliability, studies
from bayesirr.present.plots.style import RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# Each result's kinds of plot, with the default first.
KINDS: dict[type[Result], dict[str, Callable[..., None]]] = {
    reliability.Ratings: {"scores": reliability.ordered_scores},
    reliability.IrrFit: {"posterior": reliability.posterior},
    reliability.IrrComparison: {"posterior": reliability.beside},
    reliability.IrrEstimate: {"bootstrap": reliability.bootstrap},
    reliability.GroupedFit: {
        "groups": reliability.groups,
        "noise": reliability.noise,
        "differences": reliability.differences,
    },
    reliability.ClassicalIcc: {"forms": reliability.classical},
    studies.RangeRestriction: {"curves": studies.restriction},
    studies.PriorSensitivity: {"overlay": studies.overlay, "intervals": studies.by_prior},
    studies.RangeSensitivity: {"curves": studies.across_ranges},
    studies.PanelSensitivity: {"decisions": studies.decisions_changed},
    studies.ImpliedPrior: {"prior": studies.implied},
    studies.ZeroByChance: {"likelihood": studies.likelihoods},
    studies.ReviewPlan: {"plan": studies.plan},
    panel.PanelFit: {
        "ranks": panel.ranks,
        "raw_ranks": panel.raw_ranks,
        "raters": panel.raters,
        "check": panel.check_fit,
    },
    panel.Funding: {"ranks": panel.funding},
    panel.PredictiveCheck: {"check": panel.check},
    panel.CrossValidation: {"error": panel.held_out},
    referees.BlacklistThresholds: {"thresholds": referees.thresholds},
    referees.StrategyComparison: {"strategies": referees.strategies},
    referees.Screening: {"screening": referees.screening},
}


def plot(
    result: Result | pd.DataFrame,
    *,
    kind: str | None = None,
    ax: "Axes | None" = None,
    **options: Any,
) -> "Axes":
    """Draw a result on `ax`, or on a new figure, and return the axes.

    Parameters
    ----------
    kind
        For a panel fit: "ranks", "raw_ranks", "raters" or "check". For groups: "groups", "noise"
        or "differences". For prior sensitivity: "overlay" or "intervals".
    **options
        `level` for a fit, `keep` for a sweep, `panel` for ranks, and `quantity` for groups and
        strategies.
    """
    result = panel.Funding.of(result) if isinstance(result, pd.DataFrame) else result
    draw = painter(type(result), kind)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=_size(result), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    draw(result, ax, **options)
    if result.alert:
        box = {"facecolor": "white", "edgecolor": RED, "alpha": 0.85}
        ax.text(
            0.5,
            0.5,
            "NOT CONVERGED",
            transform=ax.transAxes,
            ha="center",
            size=18,
            color=RED,
            bbox=box,
            zorder=9,
        )
    return ax


def _size(result: Result) -> tuple[float, float]:
    """In inches. A few rows need little height."""
    n_rows = (
        len(result.fits)
        if isinstance(result, reliability.GroupedFit | studies.PriorSensitivity)
        else 9
    )
    return 7.2, min(4.2, 1.2 + 0.45 * n_rows)


def painter(of: type, kind: str | None) -> Callable[..., None]:
    """The function that draws one kind of plot of one class of result."""
    if of not in KINDS:
        raise RatingsError(f"There is no plot of a {of.__name__}.")
    kinds = KINDS[of]
    return kinds[checks.choice("kind", kind or next(iter(kinds)), list(kinds))]


def figure_of(result: Result, kind: str | None = None, **options: Any) -> "Figure":
    """The plot on a figure that needs no screen and that pyplot does not track."""
    from matplotlib.figure import Figure

    figure = Figure(_size(result), layout="constrained")
    plot(result, kind=kind, ax=figure.subplots(), **options)
    return figure
