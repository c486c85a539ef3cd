"""What the prior implies, and whether it matters: the `sensitivity` command."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesirr.common.result import INTERVAL, in_words, percent
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr, fit_panel
from bayesirr.present import flags, style, values
from bayesirr.present.flags import FITTING, FUNDING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREY, ONE_RATER, ORANGE
from bayesirr.present.view import Story, drawing, plain_story, story_of
from bayesirr.studies.implied import ImpliedPrior
from bayesirr.studies.sensitivity import prior_sensitivity
from bayesirr.studies.sensitivity_results import (
    MOVES,
    DecisionSensitivity,
    PriorSensitivity,
    RangeSensitivity,
)
from bayesirr.studies.sweep import REML

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(PriorSensitivity, "overlay")
def overlay(result: PriorSensitivity, ax: "Axes") -> None:
    """The posterior under each prior."""
    reach = []
    for n, (name, fit) in enumerate(result.fits.items()):
        draws = fit.even_draws()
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


@drawing(PriorSensitivity, "intervals", n_rows=lambda result: min(len(result.fits), 9))
def by_prior(result: PriorSensitivity, ax: "Axes") -> None:
    """The interval under each prior, and by REML."""
    table = result.table
    style.forest(ax, table["prior"], table, np.where(table["prior"] == REML, ORANGE, BLUE))
    ax.set(
        xlim=(0, min(1, 1.3 * table["upper"].max() + 0.01)),
        xlabel=f"{ONE_RATER}, with {percent(result.level)} interval",
    )


@drawing(RangeSensitivity, "curves", "keep")
def across_ranges(result: RangeSensitivity, ax: "Axes", *, keep: str | None = None) -> None:
    """The posterior median and upper limit under each prior, against the share kept."""
    ends = style.each_end(result.table, ax, keep)
    marker = "o" if result.table["share"].nunique() <= 12 else ""
    for each, table in ends.values():
        for n, name in enumerate(result.options.priors):
            rows = table[table["prior"] == name]
            line = style.nth_line(n)
            line["marker"] = marker
            label = f" {style.plain(name)}"
            each.plot(rows["x"], rows["estimate"], linewidth=1.5, markersize=3, label=label, **line)
            each.plot(rows["x"], rows["upper"], linewidth=0.7, alpha=0.7, markersize=1.5, **line)
        reml = table[table["method"] == "reml"]
        each.plot(
            reml["x"],
            reml["estimate"],
            color=ORANGE,
            linewidth=1.4,
            marker=marker,
            markersize=3,
            label=REML,
        )
    ax.set_ylabel("IRR: median (thick), upper limit (thin)")
    style.legend_over([each for each, _ in ends.values()], 4)


@drawing(DecisionSensitivity, "decisions")
def decisions_changed(result: DecisionSensitivity, ax: "Axes") -> None:
    """How many funding decisions each prior changes."""
    rows = result.table.iloc[1:]
    bars = ax.barh(
        range(len(rows)), rows["n_changed"], 0.6, color=[GREY] + [BLUE] * (len(rows) - 1)
    )
    ax.bar_label(bars, padding=3)
    ax.set_yticks(range(len(rows)), [style.plain(name) for name in rows["prior"]])
    ax.invert_yaxis()
    ax.set(xlim=(0, 1.1 * max(rows["n_changed"].max(), 1)))
    ax.set_xlabel(f"Decisions changed, of {result.fits['as fitted'].ratings.n_items:,}")
    style.whole_ticks(ax, "x")


@drawing(ImpliedPrior, "prior")
def implied(result: ImpliedPrior, ax: "Axes") -> None:
    """The prior density of IRR."""
    x, height = style.density(result.draws, 0.008)
    label = f"Prior median and 95% interval: {in_words(result.summary().loc['irr_1', INTERVAL])}"
    ax.fill_between(x, height, color=GREY, alpha=0.45, linewidth=0, label=label)
    style.reliability_axis(ax)
    ax.set_ylim(0, 1.14 * height.max())
    style.legend(ax)


@story_of.register
def _sensitivity(result: PriorSensitivity) -> Story:
    explanation = (
        "A Bayesian analysis starts from a prior: an assumption about which values are plausible "
        "before the scores are seen. Here the analysis is repeated under several. If the answers "
        f"agree to within {MOVES}, it is the scores that drive them."
    )
    methods = f"The fit was repeated under {len(result.fits)} priors"
    scaled = not result.power_scaling.empty
    if scaled:
        explanation += (
            " Power-scaling is a second check, in which a value under 0.05 for the prior means "
            "that it has little influence."
        )
        methods += ", and checked by power-scaling (Kallioinen et al. 2024)"
    verdict = "Yes" if result.moves else "No"
    finding = f"{verdict}. Under {len(result.fits)} different assumptions, {result.gaps}."
    if not result.first.model.local:
        finding += " That is for the round as a whole."
    if result.first.model.local:
        finding += " That is for the local reliability of this slice, and not that of the review."
    caption = "One rater's reliability under each prior, and by REML, which uses none."
    return Story(
        "Does the overall figure depend on the starting assumptions?",
        explanation,
        {"intervals": caption},
        f"{methods}.",
        finding if len(result.fits) > 1 else "",
        ("kallioinen",) if scaled else (),
    )


@story_of.register
def _in_ranges(result: RangeSensitivity) -> Story:
    shifts = result.shifts
    if len(shifts) != 1:
        return replace(plain_story(result), question="Do the assumptions matter in some ranges?")
    row = shifts.iloc[0]
    moves = max(row["shift"], row["shift_k"]) > MOVES
    return Story(
        f"Does the figure for the {row['keep']} {percent(row['share'])} depend on the assumptions?",
        "A few items that are much alike say little about reliability, so the prior counts for "
        "more among them than in the whole round.",
        methods="It was also repeated under each prior within a restricted range.",
        finding=f"{'Yes' if moves else 'No'}. Among those {row['n_items']:,} items, estimates and "
        f"limits differ by up to {row['shift']:.3f} for one rater and {row['shift_k']:.3f} for the "
        f"mean. We count a gap of over {MOVES} as mattering.",
        tables={"Reliability of one rater under each prior": result.table[["prior", *INTERVAL]]},
    )


@command(
    "whether the prior matters; takes ratings or a saved fit",
    (
        {
            "priors": Flag(
                "PRIOR...", "priors to compare, each with an optional LABEL=", values.priors
            )
        }
        | flags.MODEL
        | flags.ENGINE
        | flags.SUBSETS
        | flags.SAMPLING
        | flags.FUNDING
    ),
)
def sensitivity(given: Given) -> Outcome:
    """Prior sensitivity. With ratings, a funding rule asks for that of the panel model."""
    source = given.source()
    rule = {name: given[name] for name in FUNDING if name in given}
    if "shares" in given:
        given.will_draw(RangeSensitivity)
    elif rule or (isinstance(source, Fit) and source.model.for_ranking):
        given.will_draw(DecisionSensitivity)
    else:
        given.will_draw(PriorSensitivity)
    if isinstance(source, Ratings) and rule:
        FundingRule(**rule).check(source)
        fitting = {name: given[name] for name in FITTING if name in given}
        fit = fit_irr if fitting.keys() & {"model", "family", "engine"} else fit_panel
        source = fit(source, **fitting)
    return Outcome([prior_sensitivity(source, **given)])
