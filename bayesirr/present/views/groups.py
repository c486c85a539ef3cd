"""Reliability by group."""

from typing import TYPE_CHECKING

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.models.groups import GroupedFit
from bayesirr.present import style
from bayesirr.present.style import GREY, ONE_RATER
from bayesirr.present.view import Story, drawing, story_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(GroupedFit, "groups", "level", "quantity")
def groups(fit: GroupedFit, ax: "Axes", *, level: float = 0.95, quantity: str = "irr_1") -> None:
    """One quantity in each group."""
    summary = fit.summary(level=level)
    checks.choice("quantity", quantity, list(summary.index.unique("quantity")))
    table = summary.xs(quantity, level="quantity")
    style.forest(ax, table.index, table)
    if quantity != "mean":
        ax.set_xlim(0, 1.1 * table["upper"].max())
    ax.set(
        xlabel=f"{_named(quantity)}, with {percent(level)} interval",
        ylabel=style.plain(fit.by),
    )


@drawing(GroupedFit, "noise", "level")
def noise(fit: GroupedFit, ax: "Axes", *, level: float = 0.95) -> None:
    """Reviewer noise in each group."""
    groups(fit, ax, level=level, quantity="sd_residual")


@drawing(GroupedFit, "differences", "level", "quantity")
def differences(
    fit: GroupedFit, ax: "Axes", *, level: float = 0.95, quantity: str = "sd_residual"
) -> None:
    """The posterior of each difference between groups."""
    gaps = fit.differences(level=level)
    gaps = gaps[gaps["quantity"] == checks.choice("quantity", quantity, ("irr_1", "sd_residual"))]
    style.forest(
        ax, [f"{a} − {b}" for a, b in zip(gaps["group"], gaps["reference"], strict=True)], gaps
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(f"{_named(quantity)}: difference, with {percent(level)} interval")


def _named(quantity: str) -> str:
    return {"irr_1": ONE_RATER, "sd_residual": "Rater noise (SD)"}.get(quantity, quantity)


@story_of.register
def _groups(fit: GroupedFit) -> Story:
    return Story(
        f"Does review work equally well by {fit.by}?",
        "If raters disagree more about one group's items, luck plays a larger part for that group. "
        "Reliability can also differ only because one group's items are more alike, so rater noise "
        "is the more direct check.",
        {"groups": "Reliability in each group.", "noise": "Rater noise in each group."},
        f"The same model and priors were fitted to each level of {fit.by}, and the "
        "posteriors were compared.",
    )
