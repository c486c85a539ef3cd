"""`prior_predictive`: the scores that a prior expects before it has seen any."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import listed
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.design import ItemScores
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.base import Model
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.discrepancies import Measures, beside
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import choose_model
from bayesirr.models.predictive import N_REPLICATES

FIGURES = ("mean score", "SD of item means", "SD within items")


def prior_predictive(
    ratings: Ratings | Fit | CriteriaFit,
    *,
    prior: Any = None,
    model: str = "one_way",
    family: str | None = None,
    mean: Sequence[str] | str | None = None,
    noise: Sequence[str] | str | None = None,
    level: float = 0.95,
    seed: int | None = None,
) -> "PriorPredictive":
    """Simulate rounds with this design from a prior. It needs no compiler.

    Parameters
    ----------
    ratings
        Ratings, with the options of `fit_irr`. Or a fit, whose model and prior are used.

    Returns
    -------
    PriorPredictive
        With the `table` of counts of each score, and a `summary()`.

    Examples
    --------
    >>> bi.prior_predictive(ratings, prior=bi.HalfNormal(1), seed=1)

    References
    ----------
    Gabry, Simpson, Vehtari, Betancourt and Gelman (2019), J. R. Stat. Soc. A 182, 389–402.
    """
    ratings = ratings.total if isinstance(ratings, CriteriaFit) else ratings
    if isinstance(ratings, Fit):
        chosen = ratings.model
        prior = ratings.prior if prior is None else prior
    else:
        options = {"prior": prior, "mean": mean, "noise": noise}
        chosen = choose_model(require_ratings(ratings), model, family, **options)
    chosen = chosen.on(chosen.ratings.in_order())
    prior = chosen.prior(prior)
    seed = checks.seed(seed)
    rng = np.random.default_rng(seed)
    measures = Measures(chosen.ratings, chosen.scores)
    counts = []
    figures = []
    draws = chosen.draw_prior(prior, N_REPLICATES, rng)
    for scores in chain([chosen.scores], chosen.prior_replicates(draws, rng)):
        counts.append(measures(scores.clip(*measures.histogram.points[[0, -1]]))["histogram"])
        pre = scores[measures.pre]
        items = ItemScores.of(measures.item, pre)
        within = np.sqrt(items.within.sum() / np.sum(items.size - 1))
        outside = measures.histogram.beyond(scores).mean()
        figures.append([pre.mean(), items.mean.std(ddof=1), within, outside])
    table = beside(measures.rows()["histogram"], np.array(counts), level)
    rows = pd.DataFrame(index=pd.Index(FIGURES, name="figure"))
    summary = beside(rows, np.array(figures)[:, :-1], level)
    single = np.quantile(chosen.implied_irr(prior, rng), checks.probabilities(level))
    summary.loc["latent irr_1" if chosen.latent else "irr_1"] = [np.nan, *single]
    outside = float(np.mean(np.array(figures)[1:, -1]))
    return PriorPredictive(chosen, prior, table, summary, outside, level, seed)


@dataclass(frozen=True, repr=False, eq=False)
class PriorPredictive(Result):
    """`table` counts each score. Its end rows include the `share_outside` the range of scores."""

    model: Model
    prior: Any
    table: pd.DataFrame
    _summary: pd.DataFrame
    share_outside: float
    level: float
    seed: int

    def summary(self) -> pd.DataFrame:
        """Some figures of the real scores, beside what the prior expects of them."""
        return self._summary

    @property
    def reading(self) -> str:
        """Whether the prior has room for the real scores, and how much it wastes."""
        table = self._summary.dropna()
        missed = table.index[~table["observed"].between(table["lower"], table["upper"])]
        text = "The prior has room for scores like these."
        if len(missed):
            rows = table.loc[missed]
            loose = (rows["observed"] < rows["lower"]) & (rows["upper"] > 10 * rows["lower"].abs())
            meaning = "Check that the prior suits the units of the scores."
            if loose.all() and "mean score" not in missed:
                meaning = "The prior allows far more spread than that, as a weak one may."
            text = (
                f"The real {listed(missed)} {'is' if len(missed) == 1 else 'are'} outside the "
                f"prior's {percent(self.level)} interval. {meaning}"
            )
        if self.share_outside >= 0.005:
            text += f" It puts {percent(self.share_outside, 0)} of scores beyond their range"
            text += "." if len(missed) else ", which is usual for a weak prior on a normal model."
        return text

    def printout(self) -> Printout:
        facts = {"Data": self.model.ratings.headline()}
        facts["Priors"] = self.model.describe_prior(self.prior)
        facts["Method"] = f"{N_REPLICATES} rounds simulated from the prior, seed {self.seed}"
        caption = f"The real scores, beside the prior's median and {percent(self.level)} interval"
        title = f"What the prior expects: {self.model.title}"
        return Printout(title, facts, {caption: self._summary}, self.reading)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"prior_predictive": self._summary, "prior_histogram": self.table}
