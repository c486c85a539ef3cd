"""Colours and the marks that several plots share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.models.coefficients import BAND_EDGES, BANDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
ONE_RATER = "Reliability of one rater"


def plain(label: Any, most: int = 32) -> str:
    """A user's label on one line, which matplotlib will not read as mathematics."""
    text = " ".join(str(label).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def nth_line(n: int) -> dict[str, Any]:
    """A colour and dash pattern for the n-th of several curves."""
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": DASHES[n % len(DASHES)]}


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


def placed(table: pd.DataFrame, ax: "Axes", keep: str | None) -> pd.DataFrame:
    """Rows with their `x`. Two directions meet at the full range, in the middle of the axis."""
    directions = list(table["keep"].unique())
    if keep is not None:
        directions = [checks.choice("keep", keep, directions)]
    table = table[table["keep"].isin(directions)]
    both = len(directions) == 2
    ticks = np.arange(0, 201 if both else 101, 25 if both else 20)
    ax.set_xticks(ticks, [percent(min(tick, 200 - tick) / 100) for tick in ticks])
    ax.set_xlim(0, ticks[-1] + (0 if both else 2))
    if both:
        ax.axvline(100, color=GREY, linewidth=0.6)
        gap = "\N{EM SPACE}" * 3
        ax.set_xlabel(
            f"← fewer of the top items{gap}Share of items kept{gap}fewer of the bottom items →"
        )
    else:
        ax.set_xlabel(f"Share of items kept, from the {directions[0]}")
    mirrored = both & (table["keep"] == "bottom")
    return table.assign(
        x=np.where(mirrored, 200 - 100 * table["share"], 100 * table["share"])
    ).sort_values("x")


def density(draws: np.ndarray, bandwidth: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A smooth density on 0 to 1, reflected at both ends."""
    heights, edges = np.histogram(draws, 2000, (0, 1), density=True)
    spread = np.ptp(np.quantile(draws, [0.25, 0.75]))
    width = bandwidth or 0.9 * spread * draws.size**-0.2
    return (edges[1:] + edges[:-1]) / 2, scipy.ndimage.gaussian_filter1d(
        heights, max(2000 * width, 0.5)
    )
