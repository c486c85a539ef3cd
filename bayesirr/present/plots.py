"""`plot`: the natural picture of any result. Matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Result
from bayesirr.decisions.funding import Funding
from bayesirr.models.groups import GroupedFit
from bayesirr.present.style import RED
from bayesirr.present.view import Drawing, kinds_of
from bayesirr.studies.comparing import ModelComparison
from bayesirr.studies.evidence import EvidenceForZero
from bayesirr.studies.sensitivity_results import PriorSensitivity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot(
    result: Result | pd.DataFrame,
    *,
    kind: str | None = None,
    ax: "Axes | None" = None,
    **options: Any,
) -> "Axes":
    """Draw a result on `ax`, or on a new figure.

    Parameters
    ----------
    kind
        For a fit: "posterior", "ranks", "raw_ranks", "raters", "effects", "check" or "trace".
        For a predictive check: "check", "item_means" or "disagreement". For groups: "groups",
        "noise" or "differences". For prior sensitivity: "overlay" or "intervals".
    **options
        `level` for a fit, `keep` for a sweep, `panel` for ranks, and `quantity` for groups and
        strategies.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> bi.plot(ratings).figure.savefig("scores.png")
    """
    result = Funding.of(result) if isinstance(result, pd.DataFrame) else result
    chosen = _drawing(result, kind)
    if unknown := sorted(options.keys() - set(chosen.options)):
        raise RatingsError(
            f"This plot takes no `{unknown[0]}`. Leave it out, or choose another `kind`."
        )
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=_size(result), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    chosen.draw(result, ax, **options)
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
    n_rows = len(result.fits) if isinstance(result, GroupedFit | PriorSensitivity) else 9
    if isinstance(result, ModelComparison | EvidenceForZero):
        n_rows = len(result.table)
    return 7.2, min(4.2, 1.2 + 0.45 * n_rows)


def _drawing(result: Result, kind: str | None) -> Drawing:
    if not (kinds := kinds_of(result)):
        raise RatingsError(f"There is no plot of a {type(result).__name__}.")
    return kinds[checks.choice("kind", kind or next(iter(kinds)), list(kinds))]


def figure_of(
    result: Result, kind: str | None = None, shown: dict[str, Any] | None = None
) -> "Figure":
    """The plot on a figure that needs no screen, with those of the printout's options it takes."""
    from matplotlib.figure import Figure

    taken = _drawing(result, kind).options
    options = {name: value for name, value in (shown or {}).items() if name in taken}
    figure = Figure(_size(result), layout="constrained")
    plot(result, kind=kind, ax=figure.subplots(), **options)
    return figure
