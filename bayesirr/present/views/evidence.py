"""The Bayes factor for zero, and coefficients of agreement: `evidence` and `agreement`."""

from typing import TYPE_CHECKING

import numpy as np

from bayesirr.common import checks
from bayesirr.common.result import percent
from bayesirr.present import flags, style, values
from bayesirr.present.flags import Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREY, ORANGE
from bayesirr.present.view import Story, drawing, story_of
from bayesirr.studies import agreement as coefficients
from bayesirr.studies.agreement import Agreement
from bayesirr.studies.evidence import EvidenceForZero, evidence_for_zero, in_figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FURTHEST = 1000
COEFFICIENTS = {
    "exact": "Same score",
    "within_one": "Within one step",
    "alpha_nominal": "Alpha, nominal",
    "alpha_ordinal": "Alpha, ordinal",
    "alpha_interval": "Alpha, interval",
    "kappa": "Kappa",
    "ac1": "AC1",
}


@drawing(EvidenceForZero, "factors", n_rows=lambda result: len(result.priors))
def factors(result: EvidenceForZero, ax: "Axes") -> None:
    """The Bayes factor under each prior. Those off the scale point outward."""
    table = result.table
    for row, factor in enumerate(table["bayes_factor"]):
        shown = float(np.clip(factor, 1 / _FURTHEST, _FURTHEST))
        marker = "o" if shown == factor else "<" if factor < 1 else ">"
        colour = GREY if result.is_no_guide(np.log(shown)) else BLUE
        ax.plot([1, shown], [row, row], color=colour, linewidth=1)
        ax.plot(shown, row, marker, color=colour)
        ax.annotate(
            in_figures(factor),
            (shown, row),
            (0, 6),
            textcoords="offset points",
            ha="left" if shown < 0.01 else "right" if shown > 100 else "center",
            size="small",
        )
    ax.axvspan(1 / 3, 3, color="#ececec", zorder=0)
    ax.set_xscale("log")
    ax.set_xticks([0.01, 1, 100], ["1/100", "1", "100"])
    ax.minorticks_off()
    ax.set_yticks(range(len(table)), [style.plain(name) for name in table.index])
    ax.set(xlim=(0.3 / _FURTHEST, _FURTHEST / 0.3), ylim=(len(table) - 0.5, -0.7), ylabel="Prior")
    label = "Bayes factor: above 1 favours an IRR of zero"
    if result.is_no_guide(result.log_bayes_factor):
        label += f"\n{table['reading'].iloc[0].capitalize()}"
    ax.set_xlabel(label)


@drawing(Agreement, "coefficients", "level")
def each_coefficient(result: Agreement, ax: "Axes", *, level: float = 0.95) -> None:
    """Raw agreement, and then the coefficients that allow for chance."""
    table = result.summary(level=level).dropna(subset="estimate")
    colours = np.where(table.index.isin(["exact", "within_one"]), ORANGE, BLUE)
    style.forest(ax, table.index.map(COEFFICIENTS), table, colours)
    ax.axvline(0, color=GREY, linewidth=0.8)
    for label, colour in (("Share of pairs", ORANGE), ("Beyond chance", BLUE)):
        ax.plot([], [], "o", color=colour, label=label)
    ax.set_xlim(right=1)
    ax.set_xlabel(f"Agreement, with {percent(level)} interval")
    style.legend(ax)


@story_of.register
def _evidence(result: EvidenceForZero) -> Story:
    return Story(
        "Could the scores be pure noise?",
        "If reliability were zero, the order of the items would be arbitrary. A Bayes factor says "
        "how much better that explains the scores than real differences between items do. It "
        "depends on how large those were expected to be, so several expectations are shown.",
        {"factors": "The evidence under each expectation. The grey band is inconclusive."},
        "The evidence for an IRR of zero was a Bayes factor (Kass and Raftery 1995), with a flat "
        "prior on the mean and several priors on IRR.",
        cites=("kass",),
        tables={text: x.drop(columns="definition") for text, x in result.printout().tables.items()},
        part="reliability",
    )


@story_of.register
def _agreement(result: Agreement) -> Story:
    return Story(
        "How often do raters agree?",
        "Raters would often agree by chance, most of all on a short scale. Alpha, kappa and AC1 "
        "each allow for that in their own way: 0 is no better than chance, and 1 is perfect.",
        {"coefficients": "Each measure of agreement, and its interval."},
        "Agreement was measured by Krippendorff's (2019) alpha, Fleiss's kappa and AC1 (Gwet "
        "2008), with a Bayesian bootstrap of items.",
        result.reading(),
        ("krippendorff", "gwet"),
        headline=False,
    )


@command(
    "the Bayes factor for an IRR of zero; takes ratings or a saved fit",
    {"priors": Flag("PRIOR...", "such as 'low=BetaIRR(1, 9)'", values.priors)} | flags.MODEL,
)
def evidence(given: Given) -> Outcome:
    """The Bayes factor under each prior."""
    source = given.source()
    given.will_draw(EvidenceForZero)
    return Outcome([evidence_for_zero(source, **given)])


@command(
    "raw agreement, Krippendorff's alpha, kappa and AC1",
    {"n_boot": flags.number("bootstrap draws (default: 2000)")} | flags.LEVEL | flags.SEED,
)
def agreement(given: Given) -> Outcome:
    """The coefficients."""
    ratings = given.ratings()
    shown = given.take("level")
    checks.probabilities(shown.get("level", 0.95))
    given.will_draw(Agreement)
    result = coefficients.agreement(ratings, **given)
    return Outcome([result], {result: shown})
