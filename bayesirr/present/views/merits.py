"""Merits and raters from any fit, and checks of them: the `panel` command."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, Result, in_words, percent
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.feedback import standing
from bayesirr.decisions.merits import Pooled, checked_pooling
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_panel
from bayesirr.present import flags, style
from bayesirr.present.flags import FOLLOW_UP, FUNDING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREY, INK, ORANGE, YELLOW
from bayesirr.present.view import (
    Story,
    anonymous,
    drawing,
    fit_cites,
    fit_methods,
    plain_story,
    story_of,
)
from bayesirr.present.views.funding import Decision
from bayesirr.present.views.ranks import rank_intervals
from bayesirr.studies.validation import CrossValidation, cross_validate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(Fit, "ranks", "panel", "pooled", "level")
def ranks(
    fit: Fit,
    ax: "Axes",
    *,
    panel: str | None = None,
    pooled: Pooled = False,
    level: float = 0.95,
) -> None:
    """Each item's expected rank and its interval."""
    rank_intervals(fit.merit_draws.items(pooled, level), ax, panel, pooled, level)


@drawing(Fit, "raw_ranks", "pooled")
def raw_ranks(fit: Fit, ax: "Axes", *, pooled: Pooled = False) -> None:
    """The rank by raw mean against the model's."""
    table = fit.merit_draws.items(pooled, 0.95)
    # The table is in order of rank.
    adjusted = 1 + (np.arange(len(table)) if pooled else table.groupby("panel").cumcount())
    few = len(table) <= 500
    end = table["raw_rank"].max() + 1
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
    where = "" if pooled or table["panel"].nunique() == 1 else " in its panel"
    ax.set(
        xlabel=f"Rank by raw mean{where}",
        ylabel="Rank after adjustment",
        xlim=(0, end),
        ylim=(end, 0),
    )
    style.whole_ticks(ax, "both")
    style.legend(ax)


def _n_named(fit: Fit) -> int:
    n_raters = len(fit.merit_draws.readers)
    return n_raters if 9 < n_raters <= style.MOST_LABELS else 9


@drawing(Fit, "raters", "level", n_rows=_n_named)
def raters(fit: Fit, ax: "Axes", *, level: float = 0.95) -> None:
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
    ax.set_xlabel(f"Severity in {fit.merit_draws.unit}, with {percent(level)} interval")
    sampled = f" ({len(table)} spread over all {total:,})" if total > len(table) else ""
    ax.set_ylabel(f"Raters{sampled}")
    style.legend(ax)


@drawing(CrossValidation, "error")
def held_out(result: CrossValidation, ax: "Axes") -> None:
    """The error of each predictor."""
    table = result.table
    bars = ax.barh(
        ["Raw mean", "Shrinkage alone", "Full model"],
        table["mean_squared_error"],
        0.6,
        color=[GREY, YELLOW, BLUE],
    )
    ax.bar_label(
        bars,
        ["", *(("−" if x > 0 else "+") + percent(abs(x), 0) for x in table["reduction"].iloc[1:])],
        padding=4,
    )
    ax.invert_yaxis()
    ax.margins(x=0.1)
    ax.set_xlabel("Mean squared error of held-out pre-scores")


@anonymous.register
def _numbered(fit: Fit) -> Fit:
    """Raters are numbered from the harshest, which tells nothing of their labels."""
    names = pd.Series(range(1, len(fit.merit_draws.readers) + 1), fit.raters().index)
    hidden = replace(fit)
    vars(hidden)["merit_draws"] = merits = replace(fit.merit_draws)
    vars(merits)["readers"] = fit.merit_draws.readers.map(names.map("No. {}".format)).rename(
        "rater"
    )
    return hidden


def _rater_table(raters: pd.DataFrame) -> pd.DataFrame:
    """Those who stand out come first. One score says nothing of a rater, so those are left out."""
    flags = pd.DataFrame(standing(raters))
    said = [", ".join(flags.columns[row]).capitalize() for row in flags.to_numpy()]
    table = pd.DataFrame({"Stands out as": said, "n_ratings": raters["n_ratings"]}, raters.index)
    table = table.assign(Severity=raters["estimate"], lower=raters["lower"], upper=raters["upper"])
    table = table.join(raters[["noise", "scale_use", "tracking"]])
    table = table[flags.any(axis=1) | (table["n_ratings"] > 1) | (len(table) <= 200)]
    return table.sort_values("Stands out as", key=lambda x: x == "", kind="stable")


@story_of.register
def _raters(fit: Fit) -> Story:
    raters = fit.raters()
    unit = fit.merit_draws.unit
    explanation = "An item can be unlucky in its raters. This model estimates each rater's severity"
    spread = in_words(fit.summary().loc["sd_rater", INTERVAL])
    size = f"Raters differ in severity by about {spread} points."
    if fit.model.for_ranking:
        size = (
            f"Differences in severity between raters are {spread} times as large as differences in "
            "merit between items."
        )
        explanation += (
            " and each panel's use of the scale, and allows for both. It works on a latent scale "
            "of merit, within panels, so its reliability can differ from that of the raw scores"
        )
    figures = {
        "raters": "Each rater's severity. An interval across zero could be an average rater's.",
        "raw_ranks": "How ranks change. Items above the line gain from the adjustment.",
    }
    table = _rater_table(raters)
    who = "Each rater" if len(table) == len(raters) else "Each rater with more than one score"
    caption = (
        f"{who}, with any who stand out first. Severity is in {unit}, and above 0 is harsh; for "
        "the last three columns, 1 is typical. "
        "About 1 in 40 stands out in each way by chance"
    )
    return Story(
        "Are some raters harsher than others?",
        f"{explanation}.",
        figures,
        fit_methods(fit),
        f"{size} Of {len(raters):,} raters, the scores single out "
        f"{(raters['lower'] > 0).sum() or 'none'} as harsh and "
        f"{(raters['upper'] < 0).sum() or 'none'} as lenient.",
        fit_cites(fit),
        part="fairness",
        tables={caption: table}
        | ({"The model, on its latent scale": fit.summary()} if fit.model.latent else {}),
    )


@story_of.register
def _validation(result: CrossValidation) -> Story:
    return replace(
        plain_story(result),
        question="Does the model predict scores that it has not seen?",
        methods=(
            f"Prediction was tested on {len(result.predictions):,} held-out pre-scores, as "
            "in Johnson (2008)."
        ),
        cites=("johnson",),
    )


@command(
    "merits adjusted for rater severity, and whom to fund; takes ratings or a saved fit",
    (
        FUNDING
        | FOLLOW_UP
        | {
            "method": Flag("auto|joint|two_step", "two_step fits panel by panel"),
            "cross_validate": Flag("", "also predict held-out scores"),
        }
        | flags.PRIOR
        | flags.K
        | flags.SAMPLING
        | flags.SAVE
    ),
)
def panel(given: Given) -> Outcome:
    """The panel model and, with a rule, a funding decision."""
    source = given.source()
    if not isinstance(source, Ratings) and not source.model.for_ranking:
        raise RatingsError("This saved fit is not of the panel model. Use `bayesirr fund`.")
    shown = given.take("n_raters", "level")
    shown["pooled"] = checked_pooling(given.get("pooled", False))
    asked = None
    if given.keys() & (FUNDING | FOLLOW_UP).keys() - {"pooled"}:
        asked = Decision.taken(given, source if isinstance(source, Ratings) else source.ratings)
    given.take("pooled")
    checks.probabilities(level := shown.get("level", 0.95))
    checks.at_least("n_raters", shown.get("n_raters", 1), 1)
    validate = given.pop("cross_validate", False)
    given.will_draw(Fit, *([CrossValidation] if validate else []), but=["posterior", "effects"])
    if isinstance(source, Ratings):
        fit = fit_panel(source, **given)
    else:
        given.refuse(["method", "prior", "n_draws"], "with a saved fit")
        fit = source
    seed = given.get("seed")
    results: list[Result] = [fit]
    if validate:
        own = fit.seed if seed is None else seed
        results.insert(0, cross_validate(fit, n_draws=given.get("n_draws"), seed=own))
    if asked is None:
        return Outcome(results, {fit: shown}, fit)
    decision, after = asked.results(fit, level, seed if fit is source else None)
    return Outcome([*results, decision], {fit: shown}, fit, after=after)
