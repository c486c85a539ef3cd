"""One item's decision, explained to its applicant. No reviewer and no other item is named."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common.errors import counted, listed
from bayesirr.common.result import Printout, Result, amount, percent
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.decisions.merits import Merits
from bayesirr.decisions.policy import FundingRule

SEVERITY = "Allowance for harsh or lenient reviewers"
SHRINKAGE = "Shrinkage toward the average"
WITH_DISCUSSION = "Discussion, and shrinkage toward the average"
PANEL = "Allowance for the panel's use of the scale"
COVARIATES = "Allowance for the covariates"
ADJUSTED = "Adjusted score"
LINE = "Funding line"
DISTANCE = "Distance to the line"


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """A `paragraph` for the applicant, and a `table` of the steps from the scores to the line."""

    item: str
    paragraph: str
    table: pd.DataFrame
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    def printout(self) -> Printout:
        tables = {"From the scores to the decision": self.table} if len(self.table) else {}
        return Printout(f"The decision on {self.item}", {}, tables, self.paragraph)

    def tables(self) -> dict[str, pd.DataFrame]:
        text = pd.DataFrame({"explanation": [self.paragraph]}, pd.Index([self.item], name="item"))
        return {"explanation": text, "explanation_steps": self.table.assign(item=self.item)}


def explain(
    merits: Merits, rule: FundingRule, pool: pd.DataFrame, item: str, alert: str
) -> Explanation:
    """From the decision's rows for the item's pool."""
    row = pool.loc[item]
    outcome = f"{item} is {'' if row['funded'] else 'not '}funded. {row['reason']}"
    if row["decision"] in ("excluded", "unscored"):
        return Explanation(item, outcome, _table({}), alert)
    ratings = merits.ratings
    own = ratings.subset(ratings.item.codes == pd.Index(ratings.item.names).get_loc(item))
    steps, scored = _scores(own)
    changes = _changes(merits, rule, own, row)
    steps |= changes | {ADJUSTED: row["adjusted_score"]}
    sentences = [outcome, scored, _adjustment(changes, row["adjusted_score"], ratings)]
    if (line := _line(merits, rule, pool, row)) is not None:
        score, meaning = line
        lead = ratings.direction("Funding") * (row["adjusted_score"] - score)
        steps |= {LINE: score, DISTANCE: lead}
        sentences.append(_distance(lead, score, meaning, row))
    if rule.lottery != "all":
        chance = percent(np.clip(row["probability_top"], 0.01, 0.99), 0)
        bound = {"1%": "at most ", "99%": "at least "}.get(chance, "")
        sentences.append(
            f"Scores are uncertain: the chance that error-free review would place it among the "
            f"awards is {bound}{chance}."
        )
    sentences.append(f"The rule was to fund: {rule.in_words(ratings)}.")
    return Explanation(item, " ".join(sentences), _table(steps), alert)


def _table(steps: dict[str, float]) -> pd.DataFrame:
    return pd.DataFrame(
        {"score": list(steps.values())}, pd.Index(list(steps), name="step"), dtype=float
    )


def _scores(own: Ratings) -> tuple[dict[str, float], str]:
    """The scores as rows and in words. They go from best to worst, which hides who gave which."""
    direction = own.direction("Funding")
    first = own.pre_scores_or_all()
    scores = np.sort(first.score)[::-direction]
    steps = {f"Reviewer {n}": x for n, x in enumerate(scores, 1)} | {"Mean score": scores.mean()}
    scale = f"{'higher' if direction > 0 else 'lower'} is better"
    shown = [amount(round(x, 4)) for x in scores]
    if grades := own.grades:
        shown = [grades[int(x) - 1] for x in scores]
        scale = f"counting {grades[0]} as 1 and {grades[-1]} as {len(grades)}"
    text = (
        f"It had {counted(len(scores), 'score')}, {listed(shown, most=12)}, with a mean of "
        f"{scores.mean():,.2f} ({scale})."
    )
    if first is not own:
        later = own.score[~own.in_stage("pre")]
        text += (
            f" After discussion, its {counted(len(later), 'score')} averaged {later.mean():,.2f}."
        )
    return steps, text


def _changes(merits: Merits, rule: FundingRule, own: Ratings, row: pd.Series) -> dict[str, float]:
    """The steps from the mean to the adjusted score. Shrinkage is what the others leave."""
    first = own.pre_scores_or_all()
    at = pd.Index(merits.ratings.item.names).get_indexer(first.item.text())
    plain = merits.scores(at, None, False).mean()
    changes = {}
    if merits.severity is not None and own.in_stage(STAGES[0]).any():
        theirs = merits.expected_scores(first.item.text(), first.raters("Severity").text())
        changes[SEVERITY] = plain - theirs.mean()
    if rule.pooled is True and merits.on_one_scale:
        changes[PANEL] = merits.scores(at, None, True).mean() - plain
    if merits.allowance is not None:
        changes[COVARIATES] = merits.allowance[at[0]]
    rest = row["adjusted_score"] - first.score.mean() - sum(changes.values())
    return changes | {WITH_DISCUSSION if row.get("discussed") else SHRINKAGE: rest}


def _adjustment(changes: dict[str, float], adjusted: float, ratings: Ratings) -> str:
    direction = ratings.direction("Funding")
    causes = {
        SEVERITY: "Allowing for how harshly or leniently its reviewers scored other items",
        PANEL: "Allowing for how its panel used the scale",
        COVARIATES: "Allowing for the covariates in the model",
        SHRINKAGE: "A few scores are only a rough guide, so every item is drawn toward the "
        "average. That shrinkage",
        WITH_DISCUSSION: "Taking in the discussion, and drawing every item toward the average,",
    }
    sentences = []
    for step, change in changes.items():
        way = "in its favour" if direction * change > 0 else "against it"
        effect = "next to no difference" if abs(change) < 0.005 else f"{abs(change):,.2f} {way}"
        sentences.append(f"{causes[step]} {'makes' if abs(change) < 0.005 else 'counts'} {effect}.")
    if SEVERITY not in changes:
        sentences.insert(0, "No allowance was made for harsh or lenient reviewers.")
    return " ".join([*sentences, f"Its adjusted score is {adjusted:,.2f}."])


def _line(
    merits: Merits, rule: FundingRule, pool: pd.DataFrame, row: pd.Series
) -> tuple[float, str] | None:
    """The score that the item had to reach, and what that is."""
    bar = rule.bar(merits.ratings)
    ranked = pool[pool.get("funded_by_ranking", pool["funded"])]
    if bar is not None:
        all_funded = pool["reaches_threshold"].sum() <= len(ranked)
        if rule.lottery == "all" or all_funded or not row["reaches_threshold"]:
            return bar, "the threshold"
    if ranked.empty:
        return None
    last = ranked["adjusted_score"][ranked["rank"] == ranked["rank"].max()].iloc[-1]
    return last, "the adjusted score in the last place that the ranking funds"


def _distance(lead: float, line: float, meaning: str, row: pd.Series) -> str:
    if abs(lead) < 0.005:
        return f"That is within 0.01 of the line, {line:,.2f}, which is {meaning}."
    side = "better" if lead > 0 else "worse"
    text = f"That is {abs(lead):,.2f} {side} than the line, {line:,.2f}, which is {meaning}."
    against_score = row.get("funded_by_ranking", row["funded"]) != (lead > 0)
    if against_score and "ranking" in meaning and not row["tied"] and pd.notna(row.get("place", 0)):
        text += " The ranking also weighs how certain each score is."
    return text
