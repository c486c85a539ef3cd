"""What a design can give: the chance of a zero, and the `plan` command."""

from typing import TYPE_CHECKING, Any

from bayesirr.common.errors import RatingsError
from bayesirr.common.result import percent
from bayesirr.data.ratings import Ratings
from bayesirr.models.fitting import fit_irr
from bayesirr.present import flags, style, values
from bayesirr.present.flags import FITTING, READING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREEN, GREY, INK, ONE_RATER, ORANGE, PINK
from bayesirr.present.view import Story, drawing, story_of
from bayesirr.studies.planning import ReviewPlan, plan_review
from bayesirr.studies.zero import ZeroByChance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(ZeroByChance, "likelihood")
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


@drawing(ReviewPlan, "plan")
def curves(result: ReviewPlan, ax: "Axes") -> None:
    """What each number of raters buys."""
    table = result.table.sort_values("n_raters")
    curves: dict[str, Any] = {
        "estimate": ("Reliability of the mean score", BLUE, "o"),
        "ranking_k": ("Reliability of the ranking", ORANGE, "D"),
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


@story_of.register
def _plan(plan: ReviewPlan) -> Story:
    explanation = (
        "More raters make the mean score more reliable, with less gained from each. An item is "
        "truly top if it would be funded were its merit known without error. The plan takes "
        f"{percent(plan.share_funded, 0)} of items to be funded."
    )
    methods = (
        "IRR was projected to other numbers of raters by the Spearman-Brown formula, and to the "
        "accuracy of funding following Bartoš and Martinková (2024)."
    )
    if plan.basis.next_round:
        explanation += " On a short scale many means tie, and lots are drawn among those."
        methods += " That accuracy was adapted to whole scores by bayesirr's own method."
    if plan.basis.ranking:
        methods += " Raters were taken to be shared between items as in the fitted round."
    return Story(
        "How many raters should the next round use?",
        explanation,
        {"plan": "What each number of raters would give."},
        methods,
        f"For the mean score to reach a reliability of {plan.target:g}, with "
        f"{percent(plan.probability, 0)} certainty, each item needs {plan.needs()}."
        if plan.raters_needed
        else "",
        ("bartos",),
        part="reliability",
    )


@command(
    "raters needed next round; takes ratings, a saved fit or --irr",
    (
        {
            "irr": Flag("N", "an assumed IRR of one rater, or 'BetaIRR(a, b)'", values.assumed_irr),
            "n_raters": flags.numbers("numbers of raters to compare (default: 1:8)"),
            "target": flags.number("the reliability to reach (default: 0.7)"),
            "probability": flags.number("how sure to be of reaching it (default: 0.8)"),
            "share_funded": flags.number("default: 0.2"),
            "true_score": flags.number("an item's true score, with --cutoff"),
            "cutoff": flags.number("the mean score that it must clear"),
            "sd_residual": flags.number("one rater's noise, when there is no fit"),
        }
        | flags.MODEL
        | flags.ENGINE
        | flags.PRIOR
        | flags.SAMPLING
    ),
)
def plan(given: Given) -> Outcome:
    """Planning, from data or from an assumed IRR."""
    given.will_draw(ReviewPlan)
    if "irr" in given:
        if given.keys() & {"file", "dataset"}:
            raise RatingsError("Give ratings, a saved fit or --irr, and only one of them.")
        given.refuse([*FITTING, *READING.keys() - {"best"}], "with --irr")
        return Outcome([plan_review(**given)])
    source = given.source()
    if isinstance(source, Ratings):
        source = fit_irr(source, **given.take(*FITTING))
    else:
        given.refuse(FITTING, "with a saved fit")
    return Outcome([plan_review(source, **given)])
