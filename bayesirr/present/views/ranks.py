"""Plots of ranks: the whole of a round, and the items near its funding line."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.decisions.funding import Funding
from bayesirr.present import style
from bayesirr.present.style import BLUE, GREEN, GREY, INK, YELLOW
from bayesirr.present.view import drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 8
MOST_NEAR = 16
_MOST_CALLED_OUT = 10
# The legend's words, the colour, the marker and whether it is filled.
OUTCOMES = {
    "fund": ("Fund", GREEN, "o", True),
    "won": ("Won the draw", YELLOW, "D", True),
    "lost": ("Lost the draw", YELLOW, "D", False),
    "reserve": ("Reserve", BLUE, "s", False),
    "reject": ("Reject", GREY, "v", False),
}
_UNDECIDED = {"": ("Expected rank", BLUE, "o", True)}


def _pools(table: pd.DataFrame, panel: str | None, pooled: bool | str) -> dict[str, pd.DataFrame]:
    """The items that compete together, each with its `outcome`."""
    table = table.astype(dict.fromkeys(table.filter(regex="^rank_"), float)).assign(outcome="")
    if "decision" in table:
        drawn = table["tied"] | table.get("in_lottery", False)
        table["outcome"] = table["decision"].mask(drawn, np.where(table["funded"], "won", "lost"))
    pools = {str(name): pool for name, pool in table.groupby("panel", sort=False)}
    if panel is not None:
        return {str(panel): pools[checks.choice("panel", str(panel), list(pools))]}
    return {"all": table} if pooled else pools


def _marks(ax: "Axes", rows: pd.DataFrame, place: np.ndarray, upright: bool) -> None:
    """Each item's expected rank, its interval and, for a lottery, the rule's own thick one."""
    few = len(rows) <= 120
    bars = ax.vlines if upright else ax.hlines
    for name, (label, colour, marker, filled) in (OUTCOMES | _UNDECIDED).items():
        chosen = (rows["outcome"] == name).to_numpy()
        if not chosen.any():
            continue
        part = rows[chosen]
        at = place[chosen]
        bars(
            at,
            part["rank_lower"],
            part["rank_upper"],
            colors=colour,
            alpha=0.55,
            linewidth=1.2 if few else 0.7,
        )
        if "rank_lower_50" in part and few:
            bars(at, part["rank_lower_50"], part["rank_upper_50"], colors=colour, linewidth=3.5)
        xy = (at, part["expected_rank"]) if upright else (part["expected_rank"], at)
        face = colour if filled else "white"
        size = (4.5 if upright else 6.5) if few else 2.4
        ax.plot(*xy, marker, color=colour, markerfacecolor=face, markersize=size, label=label)


def _rank_label(rows: pd.DataFrame, level: float) -> str:
    thick = " and thick 50%" if "rank_lower_50" in rows and len(rows) <= 120 else ""
    return f"Rank (1 is best), with {percent(level)}{thick} interval"


def _nearest(pool: pd.DataFrame, n: int) -> np.ndarray:
    """The positions of `n` neighbours about the last award, or about those who drew lots."""
    drawn = np.flatnonzero(pool["outcome"].isin(["won", "lost"]))
    middle = (drawn[0] + drawn[-1] + 1) / 2 if len(drawn) else pool["funded"].sum()
    first = int(np.clip(round(middle - n / 2), 0, max(len(pool) - n, 0)))
    return np.arange(first, min(first + n, len(pool)))


@drawing(Funding, "ranks", "panel")
def funding(result: Funding, ax: "Axes", *, panel: str | None = None) -> None:
    """Rank intervals with the decisions and the funding line."""
    rank_intervals(result.scored, ax, panel, result.pooled, result.level, result.lines())


def rank_intervals(
    table: pd.DataFrame,
    ax: "Axes",
    panel: str | None,
    pooled: bool | str,
    level: float,
    lines: pd.Series | None = None,
) -> None:
    """Each item's rank interval, panel by panel, with any decisions and funding lines."""
    pools = _pools(table, panel, pooled)
    shown = dict(list(pools.items())[:MOST_PANELS])
    rows = pd.concat(shown.values())
    sizes = np.array([len(pool) for pool in shown.values()])
    gap = max(1, len(rows) // 50)
    starts = 1 + np.r_[0, np.cumsum(sizes + gap)[:-1]]
    x = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
    _marks(ax, rows, x, upright=True)
    if lines is not None and lines.notna().any():
        funded = [lines[pool["panel"].iloc[0]] for pool in shown.values()]
        ax.hlines(funded, starts - 0.5, starts + sizes - 0.5, **_LINE)
    where = "Items, by expected rank"
    if len(shown) > 1:
        some = f"the first {len(shown)} of {len(pools):,} panels"
        where += f", in {'each panel' if len(pools) == len(shown) else some}"
        names = [style.plain(name, 64 // len(shown)) for name in shown]
        for middle, name in zip(starts + (sizes - 1) / 2, names, strict=True):
            ax.text(middle, 1, name, transform=ax.get_xaxis_transform(), ha="center", va="top")
        ax.set_xticks([])
    if len(rows) <= style.MOST_LABELS:
        ax.set_xticks(
            x, [style.plain(name, 18) for name in rows.index], rotation=90, size="x-small"
        )
    elif lines is not None and len(shown) == 1:
        _call_out(ax, rows)
    worst = rows["rank_upper"].max()
    ax.set(xlabel=where, ylabel=_rank_label(rows, level).replace(", ", ",\n"))
    ax.set_ylim(1.03 * worst + 0.5, 0.5 - (0.09 if len(shown) > 1 else 0.02) * worst)
    style.whole_ticks(ax, "y")
    ax.set_yticks([max(tick, 1) for tick in ax.get_yticks() if 0 <= tick <= worst])
    style.legend(ax, 4)


_LINE: dict[str, Any] = {"colors": INK, "linewidth": 1, "linestyles": "--", "label": "Funding line"}


def _call_out(ax: "Axes", rows: pd.DataFrame) -> None:
    """Name the items nearest the line, in the empty corner beyond them."""
    near = _nearest(rows, _MOST_CALLED_OUT)
    right = near.mean() < len(rows) / 2
    for step, at in enumerate(near):
        ax.annotate(
            style.plain(rows.index[at], 18),
            (at + 1, rows["expected_rank"].iloc[at]),
            (0.8 if right else 0.2, (0.97 if right else 0.48) - 0.045 * step),
            textcoords="axes fraction",
            ha="left" if right else "right",
            va="center",
            size="small",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            arrowprops={
                "arrowstyle": "-",
                "color": GREY,
                "linewidth": 0.4,
                "relpos": (int(not right), 0.5),
            },
        )


def _near_line(result: Funding, panel: str | None = None) -> tuple[dict[str, pd.DataFrame], int]:
    """The rows to draw for each of the first panels, and how many panels there are."""
    pools = _pools(result.scored, panel, result.pooled)
    shown = dict(list(pools.items())[: MOST_PANELS // 2])
    near = {}
    for name, pool in shown.items():
        # All who drew lots are shown, with two on either side, if there is room.
        drawn = np.flatnonzero(pool["outcome"].isin(["won", "lost"]))
        wanted = np.ptp(drawn) + 5 if len(drawn) else 0
        n = np.clip(wanted, max(MOST_NEAR // len(shown), 6), style.MOST_LABELS // len(shown))
        at = _nearest(pool, int(n))
        if not result.lottery and "funded_by_ranking" in pool:
            moved = np.flatnonzero(pool["funded"] != pool["funded_by_ranking"])
            at = np.union1d(at, moved[: style.MOST_LABELS // 2 // len(shown)])
        near[name] = pool.iloc[at]
    return near, len(pools)


@drawing(Funding, "line", "panel", n_rows=lambda x: sum(map(len, _near_line(x)[0].values())))
def near_line(result: Funding, ax: "Axes", *, panel: str | None = None) -> None:
    """The items nearest the funding line, by name."""
    shown, n_pools = _near_line(result, panel)
    rows = pd.concat(shown.values())
    sizes = np.array([len(pool) for pool in shown.values()])
    # Each panel has a row for its name.
    gap = int(len(shown) > 1)
    starts = np.r_[0, np.cumsum(sizes + gap)[:-1]] + gap
    y = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
    _marks(ax, rows, y, upright=False)
    lines = result.lines()[[pool["panel"].iloc[0] for pool in shown.values()]]
    if lines.notna().any():
        ax.vlines(lines, starts - 0.5, starts + sizes - 0.5, **_LINE)
    for start, name in zip(starts, shown, strict=True) if gap else []:
        where = ax.get_yaxis_transform()
        ax.text(
            0.01,
            start - 1,
            f"Panel {style.plain(name, 24)}",
            transform=where,
            va="center",
            weight="bold",
            size="small",
        )
    ax.set_yticks(y, [style.plain(name) for name in rows.index], size="small")
    ax.tick_params(axis="y", length=0)
    some = f"\n(the first {len(shown)} of {n_pools:,} panels)" if n_pools > len(shown) else ""
    ax.set(ylim=(y[-1] + 0.7, -0.7), xlabel=_rank_label(rows, result.level) + some)
    style.whole_ticks(ax, "x")
    style.legend(ax, 4)
