"""Plots of blacklisting and screening."""

from typing import TYPE_CHECKING

import numpy as np

from bayesirr.common import checks
from bayesirr.present.plots import style
from bayesirr.present.plots.style import BLUE, INK, ORANGE
from bayesirr.referees.blacklist import BlacklistThresholds
from bayesirr.referees.editor import StrategyComparison
from bayesirr.referees.screening import Screening

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OUTCOMES = {
    "accepted_quality": "Mean quality of accepted papers",
    "share_rejected": "Share of papers rejected",
    "impartial_blacklisted": "Impartial referees wrongly blacklisted",
    "selfish_blacklisted": "Selfish referees blacklisted",
}


def thresholds(result: BlacklistThresholds, ax: "Axes") -> None:
    """The record that puts a referee on the blacklist: the appendix's Figure 1."""
    for n, (share, rows) in enumerate(
        result.table.sort_values("n_reviews").groupby("selfish_share")
    ):
        needed = rows["disagreements_needed"].to_numpy(float, na_value=np.nan)
        marker = "o" if len(rows) <= 12 else ""
        ax.step(
            rows["n_reviews"],
            needed,
            where="mid",
            marker=marker,
            label=f"{style.percent(share)} selfish",
            **style.nth_line(n),
        )
    ax.set(
        xlabel="Reviews",
        ylabel=f"Disagreements for P(selfish) ≥ {result.probability:g}",
        ylim=(0, None),
    )
    style.whole_ticks(ax, "both")
    style.legend(ax, 4)


def strategies(
    result: StrategyComparison, ax: "Axes", *, quantity: str = "accepted_quality"
) -> None:
    """One outcome of each strategy, against the selfish share."""
    label = OUTCOMES[checks.choice("quantity", quantity, list(OUTCOMES))]
    for n, (name, rows) in enumerate(result.table.groupby("strategy", sort=False)):
        rows = rows.sort_values("selfish_share")
        ax.plot(
            rows["selfish_share"],
            rows[quantity],
            marker="o",
            markersize=4,
            label=name,
            **style.nth_line(n),
        )
    ax.set(xlabel="Share of referees who are selfish (simulated)", ylabel=label)
    style.legend(ax)


def screening(result: Screening, ax: "Axes") -> None:
    """Each referee's rate of disagreement against the length of their record."""
    table = result.table.dropna(subset="rate")
    usual, flagged = (
        table[~table["flagged"]].drop_duplicates(["n_reviews", "rate"]),
        table[table["flagged"]],
    )
    ax.scatter(
        usual["n_reviews"],
        usual["rate"],
        s=16,
        color=BLUE,
        alpha=0.5,
        linewidth=0,
        label="One or more referees",
    )
    if len(flagged):
        ax.scatter(
            flagged["n_reviews"],
            flagged["rate"],
            s=30,
            color=ORANGE,
            marker="D",
            label="Unusual disagreement",
        )
    for name, row in flagged.head(10).iterrows():
        ax.annotate(
            style.plain(name, 18),
            (row["n_reviews"], row["rate"]),
            (5, 3),
            textcoords="offset points",
            size="x-small",
        )
    ax.axhline(
        result.usual_rate,
        color=INK,
        linewidth=0.8,
        linestyle="--",
        label=f"Usual rate {result.usual_rate:.0%}",
    )
    ax.set(
        xlabel="Reviews compared", ylabel="Share that disagree", ylim=(-0.02, None), xlim=(0, None)
    )
    style.whole_ticks(ax, "x")
    style.legend(ax)
