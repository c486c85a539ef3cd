"""Blacklisting and screening: the `referees` command."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr import referees as journal
from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Result, percent
from bayesirr.present import flags, style, values
from bayesirr.present.flags import Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, INK, ORANGE
from bayesirr.present.view import Story, anonymous, drawing, kinds_of, plain_story, story_of
from bayesirr.referees.blacklist import BlacklistThresholds, Record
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


@drawing(BlacklistThresholds, "thresholds")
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
            label=f"{percent(share)} selfish",
            **style.nth_line(n),
        )
    ax.set(
        xlabel="Reviews",
        ylabel=f"Disagreements for P(selfish) ≥ {result.probability:g}",
        ylim=(0, None),
    )
    style.whole_ticks(ax, "both")
    style.legend(ax, 4)


@drawing(StrategyComparison, "strategies", "quantity")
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


@drawing(Screening, "directions", when=lambda result: "direction" in result.table)
def directions(result: Screening, ax: "Axes") -> None:
    """How often each referee rejects what co-referees like, and accepts what they do not."""
    _records(
        result.table.dropna(subset=["accepts_poor", "rejects_good"]),
        "accepts_poor",
        "rejects_good",
        ax,
    )
    ax.set(
        xlabel="Share accepted, of items that co-referees would reject",
        ylabel="Share rejected, of items\nthat co-referees would accept",
        xlim=(-0.03, 1.03),
        ylim=(-0.03, 1.08),
    )
    style.legend(ax)


@drawing(Screening, "screening")
def screening(result: Screening, ax: "Axes") -> None:
    """Each referee's rate of disagreement against the length of their record."""
    table = result.table.dropna(subset="rate")
    _records(table, "n_reviews", "rate", ax)
    ax.axhline(
        result.usual_rate,
        color=INK,
        linewidth=0.8,
        linestyle="--",
        label=f"Usual rate {percent(result.usual_rate, 0)}",
    )
    ax.set(
        xlabel="Reviews compared", ylabel="Share that disagree", ylim=(-0.02, None), xlim=(0, None)
    )
    style.whole_ticks(ax, "x")
    style.legend(ax)


def _records(table: pd.DataFrame, x: str, y: str, ax: "Axes") -> None:
    """Two columns of the records, with the flagged referees marked and named."""
    usual = table[~table["flagged"]].drop_duplicates([x, y])
    flagged = table[table["flagged"]]
    ax.scatter(
        usual[x],
        usual[y],
        s=16,
        color=BLUE,
        alpha=0.5,
        linewidth=0,
        label="One or more referees",
    )
    if len(flagged):
        ax.scatter(
            flagged[x],
            flagged[y],
            s=30,
            color=ORANGE,
            marker="D",
            label="Unusual",
        )
    for name, row in flagged.head(10).iterrows():
        ax.annotate(
            style.plain(name, 18),
            (row[x], row[y]),
            (5, 3),
            textcoords="offset points",
            size="x-small",
        )


@story_of.register
def _screening(result: Screening) -> Story:
    captions = {
        "directions": "Ordinary referees run from harsh, at the top left, to lenient.",
        "screening": "Each referee's rate of disagreement. Short records scatter widely by chance.",
    }
    kind = next(iter(kinds_of(result)))
    return Story(
        "Does any referee disagree unusually often?",
        "Honest referees often disagree, so each record is compared with what is usual here.",
        {kind: captions[kind]},
        "Referees were screened by bayesirr's own mixture model, which adapts D'Andrea and O'Dwyer "
        "(2017) by estimating ordinary disagreement from the records.",
        cites=("dandrea",),
        part="fairness",
    )


@anonymous.register
def _numbered(result: Screening) -> Screening:
    names = pd.Index([f"No. {n + 1}" for n in range(len(result.table))], name="rater")
    return replace(result, table=result.table.set_axis(names))


@story_of.register
def _blacklisting(result: BlacklistThresholds | Record | StrategyComparison) -> Story:
    return replace(
        plain_story(result),
        methods=(
            "Blacklisting followed D'Andrea and O'Dwyer (2017), with three printed "
            "equations corrected."
        ),
        cites=("dandrea",),
    )


@command(
    "screen a file of records or, without one, explore the blacklisting model",
    (
        {
            "threshold": Flag("SCORE", "screen ratings: a score at least this good accepts"),
            "disagreements": Flag("N", "one referee's count or, with a file of counts, its column"),
            "n_reviews": Flag("N...", "reviews done or, with a file of counts, its column"),
            "selfish_share": flags.numbers("the share of referees who are selfish"),
            "probability": flags.number("at which to flag or blacklist (default: 0.9)"),
            "standard": flags.number(
                "the quality that impartial referees accept (default: simulated)"
            ),
            "rates": flags.numbers("your own q_ss and q_sd"),
            "simulate": Flag("", "compare editorial strategies"),
            "strategy": Flag("NAME...", "none, tiebreak or blacklist", values.words),
            "impartial": Flag("moving|fixed", "the impartial standard"),
            "n_runs": flags.number("simulations of each setting (default: 3)"),
            "n_cycles": flags.number("default: 500"),
            "n_scientists": flags.number("default: 1000"),
            "skill_mean": flags.number("default: 100"),
            "skill_sd": flags.number("default: 10"),
            "paper_sd": flags.number("default: 5"),
            "selfish_floor": flags.number("default: 90"),
        }
        | flags.SEED
    ),
)
def referees(given: Given) -> Outcome:
    """Screening if there is a file, and otherwise the paper's model."""
    return Outcome([_screen(given) if given.keys() & {"file", "dataset"} else _explore(given)])


def _screen(given: Given) -> Result:
    given.will_draw(Screening)
    options = given.take("probability")
    if (
        "threshold" in given
        or "dataset" in given
        or given.keys() & {"item", "score", "rater_columns", "best"}
    ):
        if "threshold" not in given:
            raise RatingsError(
                "Screening ratings needs --threshold: a score at least this good accepts."
            )
        ratings = given.ratings()
        threshold = given.pop("threshold")
        given.finish("when screening ratings")
        return journal.screen(
            ratings, threshold=threshold if ratings.grades else values.number(threshold), **options
        )
    path = given.pop("file")
    options |= given.take("rater", "disagreements", "sheet")
    if "n_reviews" in given:
        options["n_reviews"] = " ".join(given.pop("n_reviews"))
    given.finish("when screening a table of counts")
    return journal.screen_counts(path, **options)


def _explore(given: Given) -> Result:
    options = given.take("selfish_share", "probability", "standard", "rates", "seed")
    options["population"] = journal.Population(
        **given.take(*(x.name for x in fields(journal.Population)))
    )
    if given.pop("simulate", False):
        options |= given.take("strategy", "impartial", "n_runs", "n_cycles", "n_scientists")
        given.finish("with --simulate")
        given.will_draw(StrategyComparison)
        return journal.compare_strategies(**options)
    if "n_reviews" in given:
        options["n_reviews"] = values.numbers(given.pop("n_reviews"))
    record = given.take("disagreements")
    given.finish("without a file or --simulate")
    given.will_draw(Record if record else BlacklistThresholds)
    if not record:
        return journal.blacklist_thresholds(**options)
    for name in ("n_reviews", "selfish_share"):
        if len(options.get(name, [])) != 1:
            raise RatingsError(f"--disagreements needs one value of `{name}`.")
        (options[name],) = options[name]
    return journal.assess_record(values.number(record["disagreements"]), **options)
