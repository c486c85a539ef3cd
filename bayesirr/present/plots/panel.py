"""Plots of the panel model and of funding decisions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.decisions.funding import Funding
from bayesirr.models.panel.predictive import PredictiveCheck
from bayesirr.models.panel.result import PanelFit
from bayesirr.present.plots import style
from bayesirr.present.plots.style import BLUE, GREEN, GREY, INK, ORANGE, YELLOW
from bayesirr.studies.validation import CrossValidation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 8
DECISIONS = {
    "fund": ("Fund", GREEN, "o"),
    "lottery": ("Lottery", YELLOW, "D"),
    "reject": ("Reject", GREY, "v"),
}
STAGE_NAMES = {"pre": "Pre-scores", "post": "Post-scores", "nonreader": "Non-readers"}


def ranks(
    fit: PanelFit,
    ax: "Axes",
    *,
    panel: str | None = None,
    pooled: bool = False,
    level: float = 0.95,
) -> None:
    """Each item's expected rank and its interval."""
    _rank_intervals(fit.merits(pooled=pooled, level=level), ax, panel, pooled, level)


def funding(result: Funding, ax: "Axes", *, panel: str | None = None) -> None:
    """Rank intervals with the decisions and the funding line."""
    _rank_intervals(result.table, ax, panel, result.pooled, result.level)


def _rank_intervals(
    table: pd.DataFrame, ax: "Axes", panel: str | None, pooled: bool, level: float
) -> None:
    pools = dict(list(table.groupby("panel", sort=False)))
    if panel is not None:
        pools = {str(panel): pools[checks.choice("panel", str(panel), list(pools))]}
    elif pooled:
        pools = {"all": table}
    shown = dict(list(pools.items())[:MOST_PANELS])
    rows = pd.concat(shown.values())
    sizes = np.array([len(pool) for pool in shown.values()])
    gap = max(1, len(rows) // 50)
    starts = 1 + np.r_[0, np.cumsum(sizes + gap)[:-1]]
    x = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
    few = len(rows) <= 120
    decided = "decision" in rows
    for name, (label, colour, marker) in (
        DECISIONS if decided else {"": ("Expected rank", BLUE, "o")}
    ).items():
        chosen = (rows["decision"] == name).to_numpy() if decided else np.ones(len(rows), bool)
        if chosen.any():
            part = rows[chosen]
            ax.vlines(
                x[chosen],
                part["rank_lower"],
                part["rank_upper"],
                colors=colour,
                alpha=0.55,
                linewidth=1.4 if few else 0.7,
            )
            ax.plot(
                x[chosen],
                part["expected_rank"],
                marker,
                color=colour,
                markersize=4 if few else 2.2,
                label=label,
            )
    if decided:
        funded = [_funding_line(table if pooled else pool) for pool in shown.values()]
        ax.hlines(
            funded,
            starts - 0.5,
            starts + sizes - 0.5,
            colors=INK,
            linewidth=1,
            linestyles="--",
            label="Funding line",
        )
    where = "Items, by expected rank"
    if len(shown) > 1:
        ax.set_xticks(
            starts + (sizes - 1) / 2, [style.plain(name, 64 // len(shown)) for name in shown]
        )
        where += (
            ", in each panel"
            if len(pools) == len(shown)
            else f", in the first {len(shown)} of {len(pools):,} panels"
        )
    elif len(rows) <= style.MOST_LABELS:
        ax.set_xticks(
            x, [style.plain(name, 18) for name in rows.index], rotation=90, size="x-small"
        )
    ax.set(xlabel=where, ylabel=f"Rank (1 is best), with {style.percent(level)} interval")
    ax.set_ylim(1.03 * rows["rank_upper"].max() + 0.5, 0.5 - 0.02 * rows["rank_upper"].max())
    style.whole_ticks(ax, "y")
    style.legend(ax, 4)


def _funding_line(pool: pd.DataFrame) -> float:
    """Between the expected ranks in the last funded place and in the next."""
    places = np.r_[0, np.sort(pool["expected_rank"]), len(pool) + 1]
    n_funded = pool["funded"].sum()
    return places[n_funded : n_funded + 2].mean()


def raw_ranks(fit: PanelFit, ax: "Axes", *, pooled: bool = False) -> None:
    """The rank by raw mean against the model's."""
    table = fit.merits(pooled=pooled)
    adjusted = (table if pooled else table.groupby("panel"))["expected_rank"].rank(method="first")
    few, end = len(table) <= 500, table["raw_rank"].max() + 1
    ax.plot([1, end - 1], [1, end - 1], color=GREY, linewidth=0.8, label="No change")
    ax.scatter(
        table["raw_rank"],
        adjusted,
        s=14 if few else 5,
        color=BLUE,
        alpha=0.6 if few else 0.3,
        linewidth=0,
        rasterized=not few,
        label="One item",
    )
    where = "" if pooled or fit.layout.n_panels == 1 else " in its panel"
    ax.set(
        xlabel=f"Rank by raw mean{where}",
        ylabel="Rank after adjustment",
        xlim=(0, end),
        ylim=(end, 0),
    )
    style.whole_ticks(ax, "both")
    style.legend(ax)


def raters(fit: PanelFit, ax: "Axes", *, level: float = 0.95) -> None:
    """Each reader's severity."""
    table = fit.raters(level=level)
    total = len(table)
    if total > 400:
        table = table.iloc[np.linspace(0, total - 1, 400).round().astype(int)]
    colours = np.select([table["lower"] > 0, table["upper"] < 0], [ORANGE, BLUE], GREY)
    style.forest(ax, table.index, table, colours)
    ax.axvline(0, color=INK, linewidth=0.6)
    for label, colour in (("Harsh", ORANGE), ("Not clearly either", GREY), ("Lenient", BLUE)):
        ax.plot([], [], "o", color=colour, markersize=5, label=label)
    ax.set_xlabel(f"Severity in SDs of merit, with {style.percent(level)} interval")
    ax.set_ylabel("Raters" + f" ({len(table)} spread over all {total:,})" * (total > len(table)))
    style.legend(ax)


def check_fit(fit: PanelFit, ax: "Axes", *, level: float = 0.95) -> None:
    """The predictive check of a fit."""
    check(fit.predictive_check(level=level), ax)


def check(result: PredictiveCheck, ax: "Axes") -> None:
    """The histogram of scores under the model's intervals, stage by stage."""
    table = result.table
    stage, stages = pd.factorize(table["stage"])
    n_points = len(table) // len(stages)
    x = np.arange(len(table)) + stage * max(1, n_points // 6)
    ax.bar(x, table["observed"], color="#c9c9c9", label="Scores given")
    ax.vlines(x, table["lower"], table["upper"], colors=BLUE, linewidth=1.3)
    ax.plot(
        x,
        table["estimate"],
        "o",
        color=BLUE,
        markersize=3,
        label=f"Model, with {style.percent(result.level)} interval",
    )
    named = (
        np.arange(len(table)) % n_points % (1 if len(table) <= 30 else 5 * -(-len(table) // 75))
        == 0
    )
    ax.set_xticks(
        x[named],
        [f"{s:g}" if isinstance(s, float) else style.plain(s, 10) for s in table["score"][named]],
    )
    ax.margins(y=0.12)
    for at, name in enumerate(stages if len(stages) > 1 else []):
        ax.text(
            x[stage == at].mean(),
            0.98,
            STAGE_NAMES[name],
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
        )
    ax.set(xlabel="Score", ylabel="Number of scores")
    style.legend(ax)


def held_out(result: CrossValidation, ax: "Axes") -> None:
    """The error of each predictor."""
    table = result.table
    bars = ax.barh(
        ["Raw mean", "Shrinkage alone", "Panel model"],
        table["mean_squared_error"],
        0.6,
        color=[GREY, YELLOW, BLUE],
    )
    ax.bar_label(
        bars,
        ["", *(f"{-x:+.0%}".replace("-", "−") for x in table["reduction"].iloc[1:])],
        padding=4,
    )
    ax.invert_yaxis()
    ax.margins(x=0.1)
    ax.set_xlabel("Mean squared error of held-out pre-scores")
