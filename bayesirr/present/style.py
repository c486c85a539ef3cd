"""Colours and the marks that several plots share."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.models.coefficients import BAND_EDGES, BANDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct with colour-blindness.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#E69F00"
GREY = "#8c8c8c"
INK = "#222222"
RED = "#b3261e"
COLOURS = (BLUE, YELLOW, GREEN, PINK, SKY, INK, GREY)
DASHES = ("-", "--", "-.", ":")
MOST_LABELS = 40
# In inches: at 390 pixels, text is then drawn at about its own size.
NARROW = 3.8
# A subset of fewer items is left out of the range plots, where its noise would catch the eye.
FEWEST_DRAWN = 10
ONE_RATER = "Reliability of one rater"


@contextmanager
def labels_through(change: Callable[[str], str]) -> Iterator[None]:
    """Pass every user's label through `change`, before it is shortened or joined to our words."""
    before = _label_change.set(change)
    try:
        yield
    finally:
        _label_change.reset(before)


_label_change: ContextVar[Callable[[str], str]] = ContextVar("label_change", default=str)


def plain(label: Any, most: int = 32) -> str:
    """A user's label on one line, which matplotlib will not read as mathematics."""
    text = " ".join(_label_change.get()(str(label)).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def nth_line(n: int) -> dict[str, Any]:
    """A colour and dash pattern for the n-th of several curves."""
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": DASHES[n % len(DASHES)]}


def is_narrow(ax: "Axes") -> bool:
    """Whether the figure is for a phone."""
    return ax.figure.bbox.width / ax.figure.dpi <= NARROW + 0.01


def reword(figure: "Figure", prose: Callable[[str], str], label: Callable[[str], str]) -> None:
    """Put a figure's text in other words and, on a narrow figure, fold it to fit."""
    from matplotlib.ticker import FuncFormatter

    narrow = is_narrow(figure.axes[0])

    def fitted(text: str, width: int) -> str:
        lines = text.split("\n")
        return "\n".join(textwrap.fill(x, width) for x in lines) if narrow else text

    for ax in figure.axes:
        rows = isinstance(ax.yaxis.get_major_formatter(), FuncFormatter) and len(ax.get_yticks())
        ax.set_xlabel(fitted(prose(ax.get_xlabel()), 28 if rows else 42), loc=None)
        ax.set_ylabel(fitted(prose(ax.get_ylabel()), 40))
        for axis, width in ((ax.xaxis, 9), (ax.yaxis, 16)):
            # Ticks that were given labels have this formatter.
            if isinstance(axis.get_major_formatter(), FuncFormatter):
                upright = not any(x.get_rotation() for x in axis.get_ticklabels())
                many = len(axis.get_ticklabels()) > 6
                names = [label(x.get_text()) for x in axis.get_ticklabels()]
                if narrow and many and axis is ax.yaxis:
                    names = [plain(x.replace(r"\$", "$"), 20) for x in names]
                elif upright:
                    names = [fitted(x, width) for x in names]
                axis.set_ticks(axis.get_ticklocs(), names)
        for text in (ax.title, *ax.texts):
            text.set_text(prose(text.get_text()))
    for key in (*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))):
        for text in key.get_texts():
            text.set_text(fitted(prose(text.get_text()), 44))


def legend(ax: "Axes", columns: int = 3) -> None:
    """A legend above the plot, where it hides nothing."""
    if is_narrow(ax):
        longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
        options: Any = {"loc": "outside upper left", "ncols": 2 if longest <= 20 else 1}
        ax.figure.legend(
            *ax.get_legend_handles_labels(), frameon=False, fontsize="small", **options
        )
        return
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1.4,
    )


def whole_ticks(ax: "Axes", axis: str) -> None:
    """Ticks at whole numbers only."""
    ax.locator_params(axis=axis, integer=True)  # type: ignore[arg-type]


def forest(ax: "Axes", labels: Iterable[Any], table: pd.DataFrame, colour: Any = BLUE) -> None:
    """An estimate and its interval on each row, from the top down."""
    rows = np.arange(len(table))
    few = len(rows) <= MOST_LABELS
    ax.hlines(rows, table["lower"], table["upper"], colors=colour, linewidth=1.6 if few else 0.5)
    ax.scatter(table["estimate"], rows, s=26 if few else 4, color=colour, zorder=3, clip_on=False)
    ax.set_yticks(rows if few else [], [plain(label, 44) for label in labels] if few else [])
    ax.tick_params(axis="y", length=0, labelsize="medium" if len(rows) <= 16 else "x-small")
    ax.set_ylim(len(rows) - 0.4, -0.6)


def band(
    ax: "Axes",
    x: Any,
    table: pd.DataFrame,
    colour: str,
    label: str | None,
    name: str = "estimate",
    **line: Any,
) -> None:
    """A curve with its interval shaded. `name` is the estimate's column."""
    prefix = "" if name == "estimate" else f"{name}_"
    ax.fill_between(
        x, table[f"{prefix}lower"], table[f"{prefix}upper"], color=colour, alpha=0.18, linewidth=0
    )
    ax.plot(x, table[name], color=colour, label=label, **line)


def reliability_axis(ax: "Axes") -> None:
    """IRR from 0 to 1 under a density, with Cicchetti's bands named."""
    edges = np.array([0, *BAND_EDGES, 1])
    for edge in BAND_EDGES:
        ax.axvline(edge, color=GREY, linewidth=0.5, linestyle=":", zorder=0)
    for name, middle in zip(BANDS, (edges[1:] + edges[:-1]) / 2, strict=True):
        ax.text(
            middle,
            0.98,
            name,
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
            color="#666666",
            size="small",
        )
    ax.set(xlim=(0, 1), xlabel=ONE_RATER, yticks=[])
    ax.spines["left"].set_visible(False)


def each_end(
    table: pd.DataFrame, ax: "Axes", keep: str | None
) -> dict[str, tuple["Axes", pd.DataFrame]]:
    """Axes and rows for each end of a sweep. For both ends, the second takes half of `ax`'s place.

    Rows gain their `x`, and those of tiny subsets are dropped if there are others.
    """
    ends = list(table["keep"].unique())
    if keep is not None:
        ends = [checks.choice("keep", keep, ends)]
    axes = [ax]
    if len(ends) == 2:
        place = ax.get_subplotspec()
        if place is None:
            left, bottom, width, height = ax.get_position().bounds
            ax.set_position((left, bottom, 0.48 * width, height))
            second = (left + 0.52 * width, bottom, 0.48 * width, height)
            axes.append(ax.figure.add_axes(second, sharey=ax))
        else:
            halves = place.subgridspec(*((2, 1) if is_narrow(ax) else (1, 2)))
            ax.set_subplotspec(halves[0])
            axes.append(ax.figure.add_subplot(halves[1], sharey=ax))
        axes[1].spines[["top", "right"]].set_visible(False)
    large = table["n_items"] >= FEWEST_DRAWN
    if table["share"].nunique() > 20:
        large &= table["share"] >= 0.05 * table["share"].max()
    rows = (table[large] if large.any() else table).assign(x=lambda x: 100 * x["share"])
    for end, each in zip(ends, axes, strict=True):
        each.set_xticks(range(0, 101, 20), [percent(tick / 100) for tick in range(0, 101, 20)])
        each.set(xlim=(0, 103), xlabel=f"Share of items kept, from the {end}")
    return {end: (each, rows[rows["keep"] == end]) for end, each in zip(ends, axes, strict=True)}


def legend_over(axes: list["Axes"], columns: int) -> None:
    """One legend for the panels of `each_end`, which must not widen the first."""
    legend(axes[0], columns)
    if (key := axes[0].get_legend()) and len(axes) > 1:
        key.set_in_layout(False)
        n_lines = -(-len(key.get_texts()) // columns)
        for each in axes:
            each.set_title("\n".join([" "] * n_lines), size="medium")


def density(draws: np.ndarray, bandwidth: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A smooth density on 0 to 1, reflected at both ends."""
    heights, edges = np.histogram(draws, 2000, (0, 1), density=True)
    spread = np.ptp(np.quantile(draws, [0.25, 0.75]))
    width = bandwidth or 0.9 * spread * draws.size**-0.2
    return (edges[1:] + edges[:-1]) / 2, scipy.ndimage.gaussian_filter1d(
        heights, max(2000 * width, 0.5)
    )
