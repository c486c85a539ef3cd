"""The posterior predictive check: what misfits, and which model to try. The tests are ours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common.errors import counted, listed
from bayesirr.common.result import Printout, Result, amount, percent
from bayesirr.models.base import Model
from bayesirr.models.discrepancies import Measures, beside, p_value
from bayesirr.stan.sampling import Run

N_REPLICATES = 300
# The chance, over all aspects together, of faulting a model that is right.
FALSE_ALARM = 0.05
ASPECTS = {
    "histogram": "how often each score is given",
    "item_means": "the spread of item means",
    "disagreement": "disagreement along the range",
    "raters": "differences between raters",
}


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck(Result):
    """Real scores beside those simulated from a fit.

    `parts` has a table for each aspect, `tests` says which misfit, and `table` is the histogram.
    """

    model: Model
    parts: dict[str, pd.DataFrame]
    p_values: dict[str, float]
    whole_scores: bool
    level: float
    seed: int
    _alert: str

    @classmethod
    def of(cls, model: Model, run: Run, level: float, seed: int, alert: str) -> "PredictiveCheck":
        """Simulate rounds with the design of the model's ratings."""
        model = model.on(model.ratings.in_order())
        measures = Measures(model.ratings, model.scores)
        rounds = model.replicates(run.spaced(N_REPLICATES), np.random.default_rng(seed))
        found = [measures(model.scores), *map(measures, rounds)]
        figures = {name: np.array([x[name] for x in found]) for name in found[0]}
        parts = {name: beside(rows, figures[name], level) for name, rows in measures.rows().items()}
        figures["histogram"] = measures.merged(figures["histogram"])
        p_values = {name: p_value(x) for name, x in figures.items()}
        return cls(model, parts, p_values, measures.histogram.whole, level, seed, alert)

    @property
    def alert(self) -> str:
        return self._alert

    @property
    def table(self) -> pd.DataFrame:
        """How often each score was given, beside what the model expects."""
        return self._marked(self.parts["histogram"])

    @property
    def misfits(self) -> list[str]:
        """The aspects that the model fails to reproduce."""
        return [name for name, p in self.p_values.items() if p < FALSE_ALARM / len(self.p_values)]

    @property
    def flagged(self) -> bool:
        """Whether anything misfits."""
        return bool(self.misfits)

    @property
    def tests(self) -> pd.DataFrame:
        """For each aspect, the share of simulated rounds that are as unusual as the real one."""
        table = pd.Series(self.p_values).rename_axis("aspect").to_frame("p_value")
        return self._marked(table.assign(misfit=table.index.isin(self.misfits)))

    def _fault(self, aspect: str) -> str:
        """The figure that is furthest from what the model expects."""
        table = self.parts[aspect]
        width = table["upper"] - table["lower"]
        gaps = (table["observed"] - table["estimate"]).abs() / (width + 0.2 * width.mean() + 1e-12)
        row = table.loc[gaps.idxmax()]
        seen, lower, upper = (_figure(row[name]) for name in ("observed", "lower", "upper"))
        expected = f"where the model expects {lower if lower == upper else f'{lower} to {upper}'}"
        if aspect == "histogram":
            score = row["score"] if isinstance(row["score"], str) else _figure(row["score"])
            stage = f" at the {row['stage']} stage" if table["stage"].nunique() > 1 else ""
            times = counted(int(row["observed"]), "time")
            if not self.whole_scores:
                half = (table["score"].iloc[1] - table["score"].iloc[0]) / 2
                score = f"{_figure(row['score'] - half)} to {_figure(row['score'] + half)}"
            return f"A score of {score} was given {times}{stage}, {expected}."
        if aspect == "item_means":
            return f"The {row['percentile']:.0f}th percentile of item means is {seen}, {expected}."
        if aspect == "disagreement":
            where = {1: "lowest", len(table): "highest"}.get(int(row["band"]), "middling")
            return (
                f"Among items with the {where} means, raters differ by an SD of {seen}, {expected}."
            )
        shares = [percent(row[name], 0) for name in ("observed", "lower", "upper")]
        return (
            f"Who gave a score accounts for {shares[0]} of the disagreement, where the model "
            f"expects {shares[1]} to {shares[2]}."
        )

    @property
    def advice(self) -> str:
        """Which model to try, or '' if there is no reason to."""
        model = self.model
        shape = set(self.misfits) - {"raters"}
        steps = []
        if "histogram" in shape and not self.whole_scores:
            steps.append("a look at the most extreme scores, for slips")
        if model.looks_local:
            steps.append("`selected`, since the items were selected or look it")
        elif shape and model.family == "normal":
            why = "allows for the ends of the scale and for favourite scores"
            if not self.whole_scores:
                why = "allows for skewed or long-tailed scores"
            if model.columns().empty:
                steps.append(f'family="ordinal", which {why}')
            else:
                steps.append(f'family="ordinal" with `by` in place of the covariates, as it {why}')
        elif shape:
            steps.append("`by`, in case groups of items differ in their merit or their noise")
        if "raters" in self.misfits and model.effects == "one_way" and not model.for_ranking:
            steps.append('model="crossed", which allows for harsh and lenient raters')
        elif "raters" in self.misfits:
            steps.append("a look at `raters()`, for some who score unlike the rest")
        return f"Try {', and '.join(steps)}." if steps else ""

    @property
    def reading(self) -> str:
        """The findings, and the advice."""
        return f"{self.findings} {self.advice}".strip()

    @property
    def findings(self) -> str:
        """What fits and what does not, in words."""
        fitting = listed([ASPECTS[name] for name in self.p_values if name not in self.misfits])
        if not self.flagged:
            return f"No misfit was found in {fitting}. That does not prove the model right."
        failing = listed([ASPECTS[name] for name in self.misfits])
        faults = [self._fault(name) for name in self.misfits]
        return " ".join([f"The model does not reproduce {failing}.", *faults])

    def printout(self) -> Printout:
        facts = {"Data": self.model.ratings.headline()}
        facts["Method"] = f"{N_REPLICATES} rounds simulated from the fit, seed {self.seed}"
        caption = "The share of simulated rounds that are as unusual as the real one"
        notes = ["The test does not say how much a misfit matters. `compare_models` does."]
        return Printout(
            f"Predictive check of the {self.model.title}",
            facts,
            {caption: self.tests.rename(ASPECTS)},
            self.reading,
            notes if self.flagged and self.whole_scores else [],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        others = {f"check_{name}": self._marked(x) for name, x in list(self.parts.items())[1:]}
        return {"predictive_check": self.table, "check_tests": self.tests} | others


def _figure(value: float) -> str:
    return amount(value if value == round(value) else float(f"{value:.3g}"))
