"""The effects of covariates, and IRR at chosen values of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr.common.result import INTERVAL, Printout, Result, percent
from bayesirr.models.comparison import IrrComparison
from bayesirr.models.covariates.effects import INTERCEPT
from bayesirr.models.estimate import IrrEstimate
from bayesirr.models.fit import Fit
from bayesirr.present import style
from bayesirr.present.style import BLUE, GREEN, GREY, ORANGE
from bayesirr.present.view import Story, drawing, fit_cites, fit_methods

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def has_covariates(result: Fit | IrrEstimate) -> bool:
    """Whether its model uses other columns."""
    return not result.model.columns().empty


@drawing(Fit, "effects", "level", when=has_covariates)
@drawing(IrrEstimate, "effects", "level", when=has_covariates)
def effects(result: Fit | IrrEstimate, ax: "Axes", *, level: float = 0.95) -> None:
    """Each effect, with the raw gap under it."""
    table = result.effects(level=level)
    table = table[table["term"] != INTERCEPT]
    on_noise = (table["part"] == "noise").to_numpy()
    labels = table["term"].where(~on_noise, "noise: " + table["term"])
    style.forest(ax, labels, table, np.where(on_noise, GREEN, BLUE))
    if not on_noise.all():
        ax.plot([], [], "o", color=BLUE, label="On the score, in points")
    if on_noise.any():
        ax.plot([], [], "o", color=GREEN, label="On the log of the noise SD")
    if len(result.model.adjusted_for) > 1:
        rows = np.arange(len(table)) + 0.25
        ax.hlines(rows, table["raw_lower"], table["raw_upper"], colors=ORANGE, linewidth=1)
        ax.plot(table["raw"], rows, "s", color=ORANGE, markersize=4, label="Raw gap")
    # An effect for one dollar looks like none at all, so it is written out.
    width = table["upper"] - table["lower"]
    tiny = (table[["lower", "upper"]].abs().max(axis=1) < 0.01 * width.max()).to_numpy()
    for row in np.flatnonzero(tiny):
        said = "{:.2g} ({:.2g} to {:.2g})".format(*table[INTERVAL].iloc[row])
        ax.annotate(said, (0, row), (0, 6), textcoords="offset points", ha="center", size="small")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(f"Effect, with {percent(level)} interval")
    style.legend(ax)


@drawing(IrrComparison, "effects", "level", when=lambda pair: has_covariates(pair.fit))
def effects_of_pair(pair: IrrComparison, ax: "Axes", *, level: float = 0.95) -> None:
    """The posterior's effects."""
    effects(pair.fit, ax, level=level)


def effects_story(fit: Fit) -> Story:
    """What the report says of a fit with covariates."""
    return Story(
        "What else goes with the scores?",
        "Each effect is the difference that goes with one unit of a column, or with one level "
        "against the first, when the other columns are held equal. The raw gap holds nothing "
        "equal. Neither shows what causes the difference.",
        {"effects": "Each effect and its interval. One that crosses zero may be nothing."},
        fit_methods(fit),
        fit.model.details(fit.run, 0.95).reading,
        fit_cites(fit),
        part="fairness",
    )


@dataclass(frozen=True, repr=False, eq=False)
class AtValues(Result):
    """The table of `Fit.irr_at`, for printing."""

    table: pd.DataFrame

    def printout(self) -> Printout:
        return Printout(
            "IRR at the values chosen", {}, {"With the difference from the first": self.table}
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"irr_at_chosen": self.table}
