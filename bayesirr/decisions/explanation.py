"""One item's decision, explained to its applicant. No reviewer and no other item is named."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import counted, listed
from bayesirr.common.result import Printout, Result, amount, percent
from bayesirr.data.cells import groups_of
from bayesirr.data.ratings import Ratings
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
_CAUSES = {
    SEVERITY: "Allowing for how harshly or leniently its reviewers scored other items",
    PANEL: "Allowing for how its panel used the scale",
    COVARIATES: "Allowing for the covariates in the model",
    SHRINKAGE: "A few scores are only a rough guide, so every item is drawn toward the average. "
    "That shrinkage",
    WITH_DISCUSSION: "Taking in the discussion, and drawing every item toward the average,",
}


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """A `paragraph` for the applicant, and a `table` of the `steps` from the scores to the line."""

    item: str
    paragraph: str
    steps: dict[str, float]
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    @property
    def table(self) -> pd.DataFrame:
        """The steps, in score points."""
        index = pd.Index(list(self.steps), name="step")
        return pd.DataFrame({"score": list(self.steps.values())}, index, dtype=float)

    def printout(self) -> Printout:
        tables = {"From the scores to the decision": self.table} if self.steps else {}
        return Printout(f"The decision on {self.item}", {}, tables, self.paragraph)

    def tables(self) -> dict[str, pd.DataFrame]:
        text = pd.DataFrame({"explanation": [self.paragraph]}, pd.Index([self.item], name="item"))
        return {"explanation": text, "explanation_steps": self.table.assign(item=self.item)}


def scores_by_item(ratings: Ratings) -> dict[str, np.ndarray]:
    """Each item's pre-scores, if it has any. They go from best to worst, to hide who gave which."""
    pre = ratings.in_stage("pre")
    turn = 1 if ratings.best == "low" else -1
    return {
        name: np.sort(ratings.score[rows[pre[rows]] if pre[rows].any() else rows])[::turn]
        for name, rows in zip(ratings.item.names, groups_of(ratings.item.codes), strict=True)
    }


def as_given(scores: np.ndarray, grades: list[str]) -> list[str]:
    """Scores as they were written."""
    return [grades[int(x) - 1] if grades else amount(round(x, 4)) for x in scores]


@dataclass(frozen=True, eq=False)
class Explainer:
    """Explains any row of a decision's `table`. What the rows share is worked out once."""

    merits: Merits
    rule: FundingRule
    table: pd.DataFrame
    alert: str

    @cached_property
    def _rows(self) -> dict[str, dict[str, Any]]:
        ratings = self.merits.ratings
        item = ratings.item.codes
        later = ~ratings.in_stage("pre")
        has_both = np.bincount(item, ~later) > 0
        n_later = np.bincount(item, later) * has_both
        found = {"n_later": n_later, **self._allowances()}
        found["later"] = np.bincount(item, later * ratings.score) / np.maximum(n_later, 1)
        table = self.table.join(pd.DataFrame(found, ratings.item.names))
        table["by_ranking"] = table.get("funded_by_ranking", table["funded"])
        pool = np.zeros(len(table)) if self.rule.pooled else table["panel"]
        ranked = table[table["by_ranking"]].sort_values("rank", kind="stable")
        last = ranked["adjusted_score"].reindex(table.index)
        place = pd.Series(np.arange(len(ranked)), ranked.index).reindex(table.index)
        table["is_last"] = place == place.groupby(pool).transform("max")
        table["last_score"] = last.where(table["is_last"]).groupby(pool).transform("max")
        good = table.get("reaches_threshold", table["rank"].notna())
        table["has_room"] = ~(good & ~table["by_ranking"]).groupby(pool).transform("any")
        return table.to_dict("index")

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        return scores_by_item(self.merits.ratings)

    def _allowances(self) -> dict[str, np.ndarray]:
        """For each item, the steps from its mean score that the model can tell apart."""
        merits = self.merits
        ratings = merits.ratings
        found = {}
        if merits.severity is not None:
            pre = ratings.in_stage("pre")
            item = ratings.item.codes[pre]
            reader = merits.readers.get_indexer(ratings.raters("Severity").text()[pre])
            gains = merits.scores(item, None, False) - merits.scores(item, reader, False)
            found[SEVERITY] = pd.Series(gains).groupby(item).mean().reindex(range(ratings.n_items))
        if self.rule.pooled is True and merits.on_one_scale:
            found[PANEL] = merits.adjusted(True) - merits.adjusted(False)
        if merits.allowance is not None:
            found[COVARIATES] = merits.allowance
        return {step: np.asarray(values) for step, values in found.items()}

    @cached_property
    def _bar(self) -> float | None:
        return self.rule.bar(self.merits.ratings)

    @cached_property
    def _rules(self) -> dict[str, str]:
        """The rule as it applies to each panel."""
        several = self.table["panel"].nunique() > 1
        panels = self.table["panel"][self.table["rank"].notna()].unique()
        return {name: self.rule.in_words(several, name) for name in panels}

    def explain(self, item: str) -> Explanation:
        """From the scores to the decision."""
        row = self._rows[item]
        if row["decision"] == "unscored":
            return Explanation(item, f"{item}: {row['reason']}", {}, self.alert)
        outcome = f"{item} is {'' if row['funded'] else 'not '}funded. {row['reason']}"
        if row["decision"] == "excluded":
            return Explanation(item, outcome, {}, self.alert)
        direction = self.merits.ratings.direction("Funding")
        scores = self._scores[item]
        adjusted = row["adjusted_score"]
        changes = {x: row[x] for x in (SEVERITY, PANEL, COVARIATES) if pd.notna(row.get(x))}
        # Shrinkage is what the other steps leave.
        rest = adjusted - scores.mean() - sum(changes.values())
        changes[WITH_DISCUSSION if row.get("discussed") else SHRINKAGE] = rest
        steps = {f"Score {n} of {len(scores)}": x for n, x in enumerate(scores, 1)}
        steps |= {"Mean score": scores.mean(), **changes, ADJUSTED: adjusted}
        sentences = [outcome, self._scored(scores, row), _adjustment(changes, adjusted, direction)]
        good = row.get("reaches_threshold", True)
        # An item that could never be paid has no place in the queue, and no line to reach.
        in_queue = pd.notna(row.get("place", 0))
        by_threshold = self._bar is not None and (
            self.rule.lottery == "all" or row["has_room"] or not good
        )
        line: Any = self._bar if by_threshold else row["last_score"] if in_queue else None
        if pd.notna(line):
            lead = direction * (adjusted - line)
            steps |= {LINE: line, DISTANCE: adjusted - line}
            sentences.append(_distance(lead, line, by_threshold, row))
            if not by_threshold:
                sentences.append(_chance(row["probability_top"]))
        if "cost" in row:
            sentences.append(f"It costs {amount(round(row['cost'], 2))}.")
        sentences.append(f"The rule was: {self._rules[row['panel']]}.")
        return Explanation(item, " ".join(sentences), steps, self.alert)

    def _scored(self, scores: np.ndarray, row: dict[str, Any]) -> str:
        ratings = self.merits.ratings
        scale = f"{'higher' if ratings.best == 'high' else 'lower'} is better"
        if grades := ratings.grades:
            scale = f"counting {grades[0]} as 1 and {grades[-1]} as {len(grades)}"
        shown = listed(as_given(scores, grades), most=12)
        text = f"Its one score was {shown} ({scale})."
        if len(scores) > 1:
            text = f"Its scores were {shown}, with a mean of {scores.mean():,.2f} ({scale})."
        if n_later := int(row["n_later"]):
            text += (
                f" After discussion, its {counted(n_later, 'score')} averaged {row['later']:,.2f}."
            )
        return text


def _adjustment(changes: dict[str, float], adjusted: float, direction: int) -> str:
    sentences = []
    for step, change in changes.items():
        way = "in its favour" if direction * change > 0 else "against it"
        effect = f"counts {abs(change):,.2f} {way}"
        sentences.append(
            f"{_CAUSES[step]} {'makes next to no difference' if abs(change) < 0.005 else effect}."
        )
    if SEVERITY not in changes:
        sentences.insert(0, "No allowance was made for harsh or lenient reviewers.")
    return " ".join([*sentences, f"Its adjusted score is {adjusted:,.2f}."])


def _distance(lead: float, line: float, is_threshold: bool, row: dict[str, Any]) -> str:
    meaning = "the adjusted score in the last place that the ranking funds"
    if is_threshold:
        meaning = "the threshold"
    elif row["is_last"]:
        return "It holds the last place that the ranking funds, so that is the line."
    if abs(lead) < 0.005:
        return f"That is level with the line, {line:,.2f}, which is {meaning}."
    side = "better" if lead > 0 else "worse"
    text = f"That is {abs(lead):,.2f} {side} than the line, {line:,.2f}, which is {meaning}."
    if row["by_ranking"] != (lead > 0) and not is_threshold and not row["tied"]:
        text += " The ranking also weighs how certain each score is."
    return text


def _chance(probability: float) -> str:
    chance = percent(min(max(probability, 0.01), 0.99), 0)
    bound = {"1%": "at most ", "99%": "at least "}.get(chance, "")
    return (
        "Scores are uncertain: the chance that error-free review would rank it high enough for an "
        f"award is {bound}{chance}."
    )
