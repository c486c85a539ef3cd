"""`plot`: the natural picture of any result. Matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Result
from bayesirr.decisions.funding import Funding
from bayesirr.present.fonts import find_fonts
from bayesirr.present.style import NARROW, RED, labels_through, reword
from bayesirr.present.view import Drawing, kinds_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bayesirr.present.report.wording import Wording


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

        ax = pyplot.subplots(figsize=_size(result, chosen), layout="constrained")[1]
    _draw(result, chosen, ax, options)
    find_fonts(_texts(ax))
    return ax


def _draw(result: Result, chosen: Drawing, ax: "Axes", options: dict[str, Any]) -> None:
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


def _texts(owner: "Axes | Figure") -> list[Any]:
    from matplotlib.text import Text

    for ax in owner.figure.axes:
        # Tick labels are filled in only when they are asked for.
        ax.get_xticklabels()
        ax.get_yticklabels()
    return [text for text in owner.findobj(Text) if text.get_text()]


def _size(result: Result, chosen: Drawing) -> tuple[float, float]:
    """In inches. A few rows need little height, and many need more."""
    n_rows = chosen.n_rows(result) if chosen.n_rows else 9
    return 7.2, min(1.2 + 0.45 * n_rows, max(4.2, 1.3 + 0.19 * n_rows))


def _drawing(result: Result, kind: str | None) -> Drawing:
    if not (kinds := kinds_of(result)):
        raise RatingsError(f"There is no plot of a {type(result).__name__}.")
    return kinds[checks.choice("kind", kind or next(iter(kinds)), list(kinds))]


def figure_of(
    result: Result,
    kind: str | None = None,
    shown: dict[str, Any] | None = None,
    *,
    narrow: bool = False,
    words: "Wording | None" = None,
) -> "Figure":
    """The plot on a figure that needs no screen, with those of the printout's options it takes.

    For a page, it may be `narrow` enough for a phone, and in the page's `words`.
    """
    from matplotlib.figure import Figure

    chosen = _drawing(result, kind)
    options = {name: value for name, value in (shown or {}).items() if name in chosen.options}
    width, height = _size(result, chosen)
    figure = Figure((NARROW, height + 0.4) if narrow else (width, height), layout="constrained")
    with labels_through(words.label if words else str):
        _draw(result, chosen, figure.subplots(), options)
    if words is None:
        find_fonts(_texts(figure))
    else:
        reword(figure, words.prose, words.label)
    return figure
