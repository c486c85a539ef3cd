"""A funding decision from any fit: the `fund` command."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.lists import conflict_pairs, known_labels
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.explanation import Explanation
from bayesirr.decisions.feedback import Feedback
from bayesirr.decisions.funding import Funding
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr
from bayesirr.present import flags, style
from bayesirr.present.flags import FITTING, FOLLOW_UP, FUNDING
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREEN, GREY, INK, YELLOW
from bayesirr.present.view import Story, drawing, story_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 8
DECISIONS = {
    "fund": ("Fund", GREEN, "o"),
    "lottery": ("Lottery", YELLOW, "D"),
    "reserve": ("Reserve", BLUE, "s"),
    "reject": ("Reject", GREY, "v"),
}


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
    table = table.astype({"rank_lower": float, "rank_upper": float})
    pools = dict(list(table.groupby("panel", sort=False)))
    if panel is not None:
        pools = {str(panel): pools[checks.choice("panel", str(panel), list(pools))]}
    elif pooled:
        pools = {"all": table}
    shown = dict(list(pools.items())[:MOST_PANELS])
    rows = pd.concat(shown.values())
    sizes = np.array([len(pool) for pool in shown.values()])
    gap = max(1, len(rows) // 50)
    starts = 1 + np.r_[0, np.cumsum(sizes + gap)[:-1]]
    x = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
    few = len(rows) <= 120
    decided = "decision" in rows
    for name, (label, colour, marker) in (
        DECISIONS if decided else {"": ("Expected rank", BLUE, "o")}
    ).items():
        chosen = (rows["decision"] == name).to_numpy() if decided else np.ones(len(rows), bool)
        if chosen.any():
            part = rows[chosen]
            ax.vlines(
                x[chosen],
                part["rank_lower"],
                part["rank_upper"],
                colors=colour,
                alpha=0.55,
                linewidth=1.4 if few else 0.7,
            )
            ax.plot(
                x[chosen],
                part["expected_rank"],
                marker,
                color=colour,
                markersize=4 if few else 2.2,
                label=label,
            )
    if lines is not None and lines.notna().any():
        funded = [lines[pool["panel"].iloc[0]] for pool in shown.values()]
        ax.hlines(
            funded,
            starts - 0.5,
            starts + sizes - 0.5,
            colors=INK,
            linewidth=1,
            linestyles="--",
            label="Funding line",
        )
    where = "Items, by expected rank"
    if len(shown) > 1:
        ax.set_xticks(
            starts + (sizes - 1) / 2, [style.plain(name, 64 // len(shown)) for name in shown]
        )
        where += (
            ", in each panel"
            if len(pools) == len(shown)
            else f", in the first {len(shown)} of {len(pools):,} panels"
        )
    elif len(rows) <= style.MOST_LABELS:
        ax.set_xticks(
            x, [style.plain(name, 18) for name in rows.index], rotation=90, size="x-small"
        )
    ax.set(xlabel=where, ylabel=f"Rank (1 is best), with {percent(level)} interval")
    ax.set_ylim(1.03 * rows["rank_upper"].max() + 0.5, 0.5 - 0.02 * rows["rank_upper"].max())
    style.whole_ticks(ax, "y")
    style.legend(ax, 4)


@story_of.register
def _funding(result: Funding) -> Story:
    on_the_line = result.lottery is True
    source = " (Heyard et al. 2022)" if on_the_line else ""
    return Story(
        "Which items should be funded?",
        "Ranks are uncertain, so each item has a chance of being truly top: of belonging among "
        "those funded, were its merit known without error. This list uses the scores alone.",
        {
            "ranks": (
                "Each item's rank and its interval. An interval that crosses the line could "
                "belong on either side."
            )
        },
        f"The funding rule was {result.rule}{source}.",
        f"{result.outcome}. {result.reading}",
        ("heyard",) if on_the_line else (),
    )


@dataclass(frozen=True, repr=False, eq=False)
class NextReviews(Result):
    """The table of `Funding.next_reviews`, for printing."""

    table: pd.DataFrame

    def printout(self) -> Printout:
        table = self.table.fillna({"rater": "(someone new)"})
        caption = "The chance that one more review moves each item across the funding line"
        return Printout("Where to spend more reviews", {}, {caption: table})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"next_reviews": self.table}


@dataclass(frozen=True, repr=False, eq=False)
class Explanations(Result):
    """Several results of `Funding.explain`, in one pair of tables."""

    each: list[Explanation]

    def text(self, **options: Any) -> str:
        return "\n\n\n".join(x.text() for x in self.each)

    def tables(self) -> dict[str, pd.DataFrame]:
        found = [x.tables() for x in self.each]
        return {name: pd.concat([x[name] for x in found]) for name in found[0]}


@dataclass(frozen=True)
class Decision:
    """What a command was asked to decide, and to say about it."""

    rule: dict[str, Any]
    follow_up: dict[str, Any]

    @classmethod
    def taken(cls, given: Given, ratings: Ratings) -> "Decision":
        """From the flags, checked before minutes are spent on a fit."""
        rule = given.take(*FUNDING)
        FundingRule(**rule).check(ratings)
        if "next_reviews" in given:
            checks.whole("next_reviews", given["next_reviews"])
        else:
            given.refuse(["conflicts", "max_load"], "without --next-reviews")
        follow_up = given.take(*FOLLOW_UP)
        items = [*ratings.item.names, *ratings.account.unscored]
        known_labels("explain", follow_up.get("explain", []), items, "item")
        if "conflicts" in follow_up:
            raters = ratings.raters("`conflicts`").names
            follow_up["conflicts"] = conflict_pairs(follow_up["conflicts"], items, raters)
        return cls(rule, follow_up)

    def results(self, fit: Fit, level: float, seed: int | None) -> tuple[Funding, list[Result]]:
        """The decision, and the results that follow it up."""
        decision = fit.decide(level=level, seed=seed, **self.rule)
        options = dict(self.follow_up)
        after: list[Result] = []
        if items := options.pop("explain", []):
            after.append(Explanations([decision.explain(item) for item in items]))
        if "next_reviews" in options:
            after.append(NextReviews(decision.next_reviews(options.pop("next_reviews"), **options)))
        return decision, after


@command(
    "whom to fund, from the reliability model; takes ratings or any saved fit",
    FUNDING | FOLLOW_UP | flags.MODEL | flags.ENGINE | flags.PRIOR | flags.SAMPLING | flags.SAVE,
)
def fund(given: Given) -> Outcome:
    """A decision, with no need of raters or of a compiler."""
    source = given.source()
    given.will_draw(Funding)
    asked = Decision.taken(given, source if isinstance(source, Ratings) else source.ratings)
    checks.probabilities(level := given.pop("level", 0.95))
    # With ratings, --seed is the fit's, so that the saved fit gives the same decision again.
    seed = None if isinstance(source, Ratings) else given.get("seed")
    if isinstance(source, Ratings):
        source = fit_irr(source, **given)
    else:
        given.refuse(set(FITTING) - {"seed"}, "with a saved fit")
    decision, after = asked.results(source, level, seed)
    before: list[Result] = []
    if source.merit_draws.severity is not None:
        before.append(Feedback(source.raters(level=level), level, source.alert))
    return Outcome([*before, decision], fit=source, after=after)
