"""Colours and the marks that several plots share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct with colour-blindness.
BLUE, ORANGE, GREEN, PINK, SKY, YELLOW = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
)
GREY, INK, RED = "#8c8c8c", "#222222", "#b3261e"
COLOURS = (BLUE, YELLOW, GREEN, PINK, SKY, INK, GREY)
DASHES = ("-", "--", "-.", ":")
MOST_LABELS = 40


def plain(label: Any, most: int = 32) -> str:
    """A user's label on one line, which matplotlib will not read as mathematics."""
    text = " ".join(str(label).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def nth_line(n: int) -> dict[str, Any]:
    """A colour and dash pattern for the n-th of several curves."""
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": DASHES[n % len(DASHES)]}


def percent(level: float) -> str:
    """0.95 as '95%'."""
    return f"{level * 100:g}%"


def legend(ax: "Axes", columns: int = 3) -> None:
    """A legend above the plot, where it hides nothing."""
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


def density(draws: np.ndarray, bandwidth: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A smooth density on 0 to 1, reflected at both ends."""
    heights, edges = np.histogram(draws, 2000, (0, 1), density=True)
    spread = np.ptp(np.quantile(draws, [0.25, 0.75]))
    width = bandwidth or 0.9 * spread * draws.size**-0.2
    return (edges[1:] + edges[:-1]) / 2, scipy.ndimage.gaussian_filter1d(
        heights, max(2000 * width, 0.5)
    )
