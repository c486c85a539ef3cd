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


def _n_groups(fit: GroupedFit) -> int:
    return min(len(fit.fits), style.MOST_LABELS)


@drawing(GroupedFit, "groups", "level", "quantity", n_rows=_n_groups)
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


@drawing(GroupedFit, "noise", "level", n_rows=_n_groups)
def noise(fit: GroupedFit, ax: "Axes", *, level: float = 0.95) -> None:
    """Rater noise in each group, on the scale on which it is compared."""
    table = fit.noise(level=level)
    style.forest(ax, table.index, table)
    ax.set_xlim(0, 1.1 * table["upper"].max())
    label = f"{_compared(fit, 'sd_residual')}, with {percent(level)} interval"
    ax.set(xlabel=label, ylabel=style.plain(fit.by))


@drawing(GroupedFit, "differences", "level", "quantity", n_rows=_n_groups)
def differences(
    fit: GroupedFit, ax: "Axes", *, level: float = 0.95, quantity: str | None = None
) -> None:
    """The posterior of each difference between groups."""
    gaps = fit.differences(level=level)
    usual = "sd_residual" if "sd_residual" in fit.compared else "mean"
    quantity = checks.choice("quantity", quantity or usual, list(fit.compared))
    gaps = gaps[gaps["quantity"] == quantity]
    style.forest(
        ax, [f"{a} − {b}" for a, b in zip(gaps["group"], gaps["reference"], strict=True)], gaps
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(f"{_compared(fit, quantity)}: difference, with {percent(level)} interval")


def _named(quantity: str) -> str:
    names = {"irr_1": ONE_RATER, "sd_residual": "Rater noise (SD)", "mean": "Mean score"}
    return names.get(quantity, quantity)


def _compared(fit: GroupedFit, quantity: str) -> str:
    latent = quantity == "sd_residual" and fit.bounded
    return "Rater noise (SD on the latent scale)" if latent else _named(quantity)


@story_of.register
def _groups(fit: GroupedFit) -> Story:
    figures = {"groups": "Reliability in each group."}
    methods = f"The same model and priors were fitted to each level of {fit.by}, and compared."
    if "sd_residual" in fit.compared:
        figures["noise"] = "Rater noise in each group."
        if fit.bounded:
            methods += (
                " Noise was compared in an ordinal model with shared thresholds, by a normal "
                "approximation to its posterior."
            )
    return Story(
        f"Does review work equally well by {fit.by}?",
        "If raters disagree more about one group's items, luck plays a larger part for that group. "
        "Reliability can also differ only because one group's items are more alike, so rater noise "
        "is the more direct check.",
        figures,
        f"{methods} Findings were adjusted for their number by Bonferroni's rule.",
        part="fairness",
    )
