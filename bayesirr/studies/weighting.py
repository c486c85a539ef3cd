"""`weight_sensitivity`: which awards depend on how the criteria are weighted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result
from bayesirr.data.criteria import Criteria
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.decisions.funding import seed_of_round
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit, Request
from bayesirr.models.fitting import fit_irr
from bayesirr.stan.jobs import run_jobs

AS_GIVEN = "as given"
_SUMMARY = ["funded", "share_funded", "depends_on_weights"]


def weight_sensitivity(
    source: Ratings | Fit | CriteriaFit,
    *,
    alternatives: Mapping[str, Any] | None = None,
    progress: bool = True,
    seed: int | None = None,
    **funding: Any,
) -> "WeightSensitivity":
    """Decide again under other weights, and name the awards that change.

    Parameters
    ----------
    source
        A fit of ratings with criteria, whose model is refitted. For ratings or a joint fit, the
        one-way model of the total is used, with the exact engine.
    alternatives
        Weights by name. The default is equal weights, and each criterion's doubled and halved.
    **funding
        The options of `Fit.decide`. A lottery is left undrawn, so the ranking decides.

    Returns
    -------
    WeightSensitivity
        With a `table` of the items that any weights fund, and `depends_on_weights`.

    Examples
    --------
    >>> criteria = bi.datasets.load("aibs", criteria=True)
    >>> bi.weight_sensitivity(criteria, n_awards=12, seed=1).depends_on_weights
    """
    if isinstance(source, CriteriaFit):
        source = source.ratings
    ratings = source.ratings if isinstance(source, Fit) else require_ratings(source)
    criteria = ratings.each_criterion("`weight_sensitivity`")
    rule = FundingRule(**funding)
    rule.check(ratings)
    fit = source if isinstance(source, Fit) else fit_irr(ratings, engine="exact", seed=seed)
    if alternatives is None:
        alternatives = _usual(criteria)
    if not isinstance(alternatives, Mapping) or {AS_GIVEN, *_SUMMARY} & set(alternatives):
        taken = quoted([AS_GIVEN, *_SUMMARY])
        raise RatingsError(f"`alternatives` must map names other than {taken} to weights.")
    settings = replace(fit.settings, parallel=False)
    models = {str(name): fit.model.on(ratings.reweighted(x)) for name, x in alternatives.items()}
    refits = run_jobs(
        Request.fit,
        [Request(x, fit.prior, settings) for x in models.values()],
        label="Weights",
        progress=progress and settings.engine != "exact",
    )
    # Every decision draws the same lots, so that a tie is not taken for an effect of the weights.
    lots = seed_of_round(ratings) if seed is None else checks.seed(seed)
    funding |= {"lottery": False, "seed": lots}
    fits = {AS_GIVEN: fit} | dict(zip(models, refits, strict=True))
    lists = pd.DataFrame({name: replace(x).fund(**funding)["funded"] for name, x in fits.items()})
    weights = {name: x.ratings.each_criterion("This").weights for name, x in fits.items()}
    result = WeightSensitivity(
        fit,
        lists.loc[fit.fund(**funding).index],
        pd.DataFrame(weights, criteria.names).T.rename_axis("weights"),
        replace(rule, lottery=False),
        next((x.alert for x in fits.values() if x.alert), ""),
    )
    result._warn()
    return result


def _usual(criteria: Criteria) -> dict[str, np.ndarray]:
    weights = criteria.weights
    found = {"equal": np.ones(len(weights))} if np.ptp(weights) else {}
    for at in np.flatnonzero(weights):
        for word, factor in (("doubled", 2), ("halved", 0.5)):
            changed = np.where(np.arange(len(weights)) == at, factor, 1) * weights
            found[f"{criteria.names[at]} {word}"] = changed
    return found


@dataclass(frozen=True, repr=False, eq=False)
class WeightSensitivity(Result):
    """`lists` says whether each set of `weights` funds each item. The first set is the fit's."""

    fit: Fit
    lists: pd.DataFrame
    weights: pd.DataFrame
    rule: FundingRule
    _alert: str

    @property
    def alert(self) -> str:
        return self._alert

    @property
    def table(self) -> pd.DataFrame:
        """The items that any weights fund, best first."""
        lists = self.lists[self.lists.any(axis=1)]
        columns = [lists[AS_GIVEN], lists.mean(axis=1), ~lists.all(axis=1)]
        summary = pd.DataFrame(dict(zip(_SUMMARY, columns, strict=True)))
        return self._marked(summary.join(lists.drop(columns=AS_GIVEN)))

    @property
    def depends_on_weights(self) -> pd.Index:
        """The items that some weights fund and others do not."""
        return self.lists.index[self.lists.any(axis=1) & ~self.lists.all(axis=1)]

    @property
    def reading(self) -> str:
        """How many awards are safe, and which are not."""
        funded = self.lists[AS_GIVEN]
        doubtful = funded[self.depends_on_weights]
        text = (
            f"{self.lists.all(axis=1).sum():,} of {counted(int(funded.sum()), 'award')} stand "
            f"under all {self.lists.shape[1]} sets of weights."
        )
        for verb, items in (("drop", doubtful[doubtful]), ("add", doubtful[~doubtful])):
            if len(items):
                text += f" Some would {verb} {quoted(items.index, most=12)}."
        return text

    def printout(self) -> Printout:
        ratings = self.fit.ratings
        facts = {"Data": ratings.headline(), "Model": self.fit.model.title}
        facts["Rule"] = self.rule.in_words(ratings.has_panels)
        lost = self.lists[self.lists[AS_GIVEN]].eq(False).sum()
        tables = {
            "The weights, and the awards that each takes away": self.weights.assign(n_changed=lost)
        }
        if len(doubtful := self.depends_on_weights):
            tables["Items that depend on the weights"] = self.table.loc[doubtful, _SUMMARY[:2]]
        return Printout("Sensitivity of the awards to the weights", facts, tables, self.reading)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"awards_by_weights": self.table, "weights": self.weights}
