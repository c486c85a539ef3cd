"""A funding decision from any fit: the `fund` command."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result
from bayesirr.data.lists import conflict_pairs, known_labels
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.explanation import Explanation
from bayesirr.decisions.feedback import Feedback
from bayesirr.decisions.funding import Funding
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr
from bayesirr.present import flags
from bayesirr.present.flags import FITTING, FOLLOW_UP, FUNDING
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.view import Story, story_of
from bayesirr.present.views.ratings import scores_table


@story_of.register
def _funding(result: Funding) -> Story:
    on_the_line = result.lottery is True
    source = " (Heyard et al. 2022)" if on_the_line else ""
    caption = "The items nearest the funding line. Those that cross it could be on either side."
    if on_the_line:
        caption = (
            "The items nearest the funding line. The lottery is among those whose thick bar, which "
            "holds the likelier half of their possible ranks, reaches the line."
        )
    elif result.lottery:
        caption = "The items ranked nearest the last award. The lottery takes no notice of rank."
    elif "funded_by_ranking" in result.table:
        caption = "The items whose costs changed their decision, and those near the last award."
    table = _every_item(result)
    explanations = {x.item: x for x in result.explanations()}
    others = list(result.printout().tables.items())[1:]
    return Story(
        "Which items should be funded?",
        "Ranks are uncertain, so each item has a chance of being truly top: of belonging among "
        "those funded, were its merit known without error. Nothing but the ratings went into it.",
        {"line": caption},
        f"The funding rule was {result.rule}{source}.",
        f"{result.outcome}. {result.reading}",
        ("heyard",) if on_the_line else (),
        part="decision",
        tables={"Every item, with its decision and the reason": table, **dict(others)},
        awards=_awards(result),
        explanations=[explanations[item] for item in table.index] if explanations else [],
    )


def _every_item(result: Funding) -> pd.DataFrame:
    """The workbook's first sheet, with the scores, and with marks where raw means differ."""
    sheet = result.front_sheets()["Decision"]
    table = result.table.loc[sheet.index]
    if result.ratings is not None:
        scores = scores_table(result.ratings)["Scores"]
        sheet.insert(list(sheet).index("Mean score"), "Scores", scores)
    drawn = table.get("in_lottery", False) | table["tied"]
    luck = np.where(table["funded"], " (won the draw)", " (lost the draw)")
    sheet["Decision"] += np.where(drawn, luck, "")
    differs = table["funded"] != table["funded_by_raw_mean"]
    other_way = np.where(table["funded"], "would not fund", "would fund")
    sheet["Funded by mean score"] = np.where(differs, other_way, "")
    sheet = sheet.drop(columns=["In the lottery", "Rank by mean score"], errors="ignore")
    return sheet.rename(columns={"Funded by mean score": "Raw means differ"}).rename_axis("Item")


def _awards(result: Funding) -> dict[str, list[tuple[str, str]]]:
    """The winners of each panel, best first, and what sets any of them apart."""
    table = result.scored
    one_list = result.pooled or table["panel"].nunique() == 1
    found: dict[str, list[tuple[str, str]]] = {}
    for item, row in table.sort_values("rank", kind="stable").to_dict("index").items():
        awards = found.setdefault("" if one_list else row["panel"], [])
        marks = {
            "won the draw": row.get("in_lottery") or row["tied"],
            "not by raw mean": not row["funded_by_raw_mean"],
        }
        if row["funded"]:
            awards.append((str(item), "; ".join(mark for mark, holds in marks.items() if holds)))
    return found if one_list else {panel: found[panel] for panel in table["panel"].unique()}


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
