"""Plots of range restriction, prior sensitivity and planning."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import INTERVAL, NOT_CONVERGED, in_words
from bayesirr.present.plots import style
from bayesirr.present.plots.reliability import ONE_RATER, even_draws, reliability_axis
from bayesirr.present.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED
from bayesirr.studies.implied import ImpliedPrior
from bayesirr.studies.planning import ReviewPlan
from bayesirr.studies.restriction import RangeRestriction
from bayesirr.studies.sensitivity_results import (
    PanelSensitivity,
    PriorSensitivity,
    RangeSensitivity,
)
from bayesirr.studies.sweep import REML
from bayesirr.studies.zero import ZeroByChance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _placed(table: pd.DataFrame, ax: "Axes", keep: str | None) -> pd.DataFrame:
    """Rows with their `x`. Two directions meet at the full range, in the middle of the axis."""
    directions = list(table["keep"].unique())
    if keep is not None:
        directions = [checks.choice("keep", keep, directions)]
    table = table[table["keep"].isin(directions)]
    both = len(directions) == 2
    ticks = np.arange(0, 201 if both else 101, 25 if both else 20)
    ax.set_xticks(ticks, [f"{min(tick, 200 - tick)}%" for tick in ticks])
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


def restriction(
    result: RangeRestriction, ax: "Axes", *, keep: str | None = None, predicted: bool = True
) -> None:
    """REML and the posterior against the share kept: Figures 2 and 3 of Erosheva et al. (2021)."""
    table, level = _placed(result.table, ax, keep), style.percent(result.options.level)
    coarse = table["share"].nunique() <= 12
    if predicted and result.rank is None:
        band = _placed(result.predicted, ax, keep)
        label = f"REML expected if the full-range model is true ({level})"
        if coarse:
            ax.vlines(
                band["x"], band["lower"], band["upper"], colors="#e2e2e2", linewidth=14, label=label
            )
        else:
            ax.fill_between(
                band["x"], band["lower"], band["upper"], color="#e2e2e2", linewidth=0, label=label
            )
    bayes = "Posterior, latent scale" if result.options.model == "ordinal" else "Posterior"
    for method, name, colour, nudge in (("bayes", bayes, BLUE, 1), ("reml", "REML", ORANGE, -1)):
        rows, label = table[table["method"] == method], f"{name}, with {level} interval"
        if coarse:
            x = rows["x"] + nudge * ax.get_xlim()[1] / 140
            ax.vlines(x, rows["lower"], rows["upper"], colors=colour)
            ax.plot(
                x,
                rows["estimate"],
                "o-" if nudge > 0 else "s-",
                color=colour,
                linewidth=0.7,
                markersize=5,
                label=label,
            )
        else:
            dash, width = ("-", 2.2) if nudge > 0 else ("--", 1.4)
            ax.plot(rows["x"], rows["estimate"], dash, color=colour, linewidth=width, label=label)
            ax.plot(rows["x"], rows[["lower", "upper"]], dash, color=colour, linewidth=0.6)
    failed = table[table["status"] == NOT_CONVERGED]
    if len(failed):
        ax.plot(failed["x"], failed["estimate"], "x", color=RED, label="Not converged")
    # The tiniest subsets have intervals that reach 1, and would flatten the rest.
    informative = table[table["share"] >= min(0.08, table["share"].max())]
    top = np.nanmax([0.1, informative["upper"].max(), table["estimate"].max()])
    ax.set(ylim=(-0.02 * top, min(1.02, 1.15 * top)), ylabel=result.quantity)
    style.legend(ax, 2)


def overlay(result: PriorSensitivity, ax: "Axes") -> None:
    """The posterior under each prior."""
    reach = []
    for n, (name, fit) in enumerate(result.fits.items()):
        draws = even_draws(fit)
        reach += list(np.quantile(draws, [0.0005, 0.9995]))
        # A leading space keeps a name that starts with an underscore in the legend.
        ax.plot(
            *style.density(draws), linewidth=1.3, label=f" {style.plain(name)}", **style.nth_line(n)
        )
    ax.axvline(
        result.table["estimate"].iloc[-1], color=ORANGE, linewidth=1.2, clip_on=False, label=" REML"
    )
    reach.append(result.table["estimate"].iloc[-1])
    margin = 0.1 * np.ptp(reach)
    ax.set(
        xlim=(max(min(reach) - margin, 0), min(max(reach) + margin, 1)), yticks=[], ylim=(0, None)
    )
    ax.set(xlabel=ONE_RATER, ylabel="Posterior density")
    style.legend(ax, 4)


def by_prior(result: PriorSensitivity, ax: "Axes") -> None:
    """The interval under each prior, and by REML."""
    table = result.table
    style.forest(ax, table["prior"], table, np.where(table["prior"] == REML, ORANGE, BLUE))
    ax.set(
        xlim=(0, min(1, 1.3 * table["upper"].max() + 0.01)),
        xlabel=f"{ONE_RATER}, with {style.percent(result.level)} interval",
    )


def across_ranges(result: RangeSensitivity, ax: "Axes", *, keep: str | None = None) -> None:
    """The posterior median and upper limit under each prior, against the share kept."""
    table = _placed(result.table, ax, keep)
    marker = "o" if table["share"].nunique() <= 12 else ""
    for n, name in enumerate(result.options.priors):
        rows, line = table[table["prior"] == name], style.nth_line(n)
        ax.plot(
            rows["x"],
            rows["estimate"],
            linewidth=1.5,
            marker=marker,
            markersize=3,
            label=f" {style.plain(name)}",
            **line,
        )
        ax.plot(
            rows["x"],
            rows["upper"],
            linewidth=0.7,
            alpha=0.7,
            marker=marker,
            markersize=1.5,
            **line,
        )
    reml = table[table["method"] == "reml"]
    ax.plot(reml["x"], reml["estimate"], color=ORANGE, linewidth=1.4, label=REML)
    ax.set_ylabel("IRR: median (thick), upper limit (thin)")
    style.legend(ax, 4)


def decisions_changed(result: PanelSensitivity, ax: "Axes") -> None:
    """How many funding decisions each prior changes."""
    rows = result.table.iloc[1:]
    bars = ax.barh(
        range(len(rows)), rows["n_changed"], 0.6, color=[GREY] + [BLUE] * (len(rows) - 1)
    )
    ax.bar_label(bars, padding=3)
    ax.set_yticks(range(len(rows)), [style.plain(name) for name in rows["prior"]])
    ax.invert_yaxis()
    ax.set(xlim=(0, 1.1 * max(rows["n_changed"].max(), 1)))
    ax.set_xlabel(f"Decisions changed, of {result.fits['as fitted'].layout.n_items:,}")
    style.whole_ticks(ax, "x")


def implied(result: ImpliedPrior, ax: "Axes") -> None:
    """The prior density of IRR."""
    x, height = style.density(result.draws, 0.008)
    label = f"Prior median and 95% interval: {in_words(result.summary().loc['irr_1', INTERVAL])}"
    ax.fill_between(x, height, color=GREY, alpha=0.45, linewidth=0, label=label)
    reliability_axis(ax)
    ax.set_ylim(0, 1.14 * height.max())
    style.legend(ax)


def likelihoods(result: ZeroByChance, ax: "Axes") -> None:
    """A likelihood that peaks at zero by chance: Figure 4 of Erosheva et al. (2021)."""
    table = result.likelihoods()
    curves = {
        "expected": ("Items spread as expected", BLUE, "-"),
        "unlucky": ("Spread one SD lower, by chance", ORANGE, "--"),
    }
    for name, (label, colour, dash) in curves.items():
        ax.plot(table["irr_1"], table[name], dash, color=colour, label=label)
        ax.plot(table["irr_1"][table[name].idxmax()], 1, "o", color=colour, clip_on=False)
    ax.axvline(result.irr, color=GREY, linestyle=":", label=f"True IRR {result.irr:.3g}")
    ax.text(
        0.98,
        0.95,
        f"P(REML = 0) = {result.probability:.3f}",
        transform=ax.transAxes,
        ha="right",
        va="top",
    )
    end = table["irr_1"][table["expected"] > 0.005].max()
    ax.set(
        xlim=(0, max(end, 0.01)),
        ylim=(0, 1.05),
        xlabel=ONE_RATER,
        ylabel="REML likelihood, over its peak",
    )
    style.legend(ax)


def plan(result: ReviewPlan, ax: "Axes") -> None:
    """What each number of raters buys."""
    table = result.table.sort_values("n_raters")
    curves: dict[str, Any] = {
        "estimate": ("Reliability of the mean score", BLUE, "o"),
        "share_truly_top": ("Share of funded items that are truly top", GREEN, "s"),
        "probability_clear": ("Chance of clearing the cut-off", PINK, "^"),
    }
    for name, (label, colour, marker) in curves.items():
        if name in table:
            style.band(
                ax, table["n_raters"], table, colour, label, name, marker=marker, markersize=4
            )
    ax.axhline(
        result.target,
        color=INK,
        linewidth=0.8,
        linestyle=":",
        label=f"Target reliability {result.target:g}",
    )
    ax.set(ylim=(0, 1.02), xlabel="Raters for each item")
    style.whole_ticks(ax, "x")
    style.legend(ax, 2)
