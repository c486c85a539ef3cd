"""`cross_validate`: how well held-out pre-scores are predicted, as in Johnson (2008)."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.base import Settings
from bayesirr.models.coefficients import irr
from bayesirr.models.fit import Fit, Request
from bayesirr.models.one_way.model import OneWay
from bayesirr.models.panel.model import Panel
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs

N_SPLITS = 10
ENOUGH_HELD_OUT = 1000
PREDICTORS = ("raw_mean", "shrinkage", "full_model")


def cross_validate(
    ratings: Ratings | Fit,
    *,
    n_folds: int | None = None,
    prior: Any = None,
    n_draws: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> "CrossValidation":
    """Hold out a tenth of the pre-scores at a time, and predict them from the rest.

    The predictors are the item's raw mean, that mean shrunk by the one-way model, and the full
    model, which may also know the reader. Every item keeps at least one score in each fit.

    Parameters
    ----------
    ratings
        Ratings, for the panel model, or a fit whose model and prior are to be used.
    n_folds
        How many of the ten tenths to use. By default, enough for 1,000 held-out scores.

    Returns
    -------
    CrossValidation
        With the `table` of errors, and the `predictions`.

    Examples
    --------
    >>> bi.cross_validate(ratings, n_folds=1, seed=1).table

    References
    ----------
    Johnson (2008), PNAS 105, 11076–11080.
    """
    settings = Settings(checks.seed(seed), n_draws=n_draws)
    if isinstance(ratings, Fit):
        model = ratings.model
        prior = ratings.prior if prior is None else prior
        settings = replace(settings, engine=ratings.settings.engine)
    else:
        model = Panel(require_ratings(ratings))
    pre = replace(model.ratings.pre_scores(), columns=pd.DataFrame()).in_order()
    item = pre.item.codes
    rng = np.random.default_rng(settings.seed)
    # Dealing the scores out item by item puts an item's scores in different folds.
    dealt = np.lexsort([rng.random(len(item)), rng.permutation(pre.n_items)[item]])
    dealt = dealt[pre.item.counts[item[dealt]] > 1]
    if n_folds is None:
        n_folds = min(N_SPLITS, -(-ENOUGH_HELD_OUT * N_SPLITS // len(dealt)))
    n_folds = min(checks.whole("n_folds", n_folds, most=N_SPLITS), len(dealt))
    if np.sum(pre.items.within > 0) < 2:
        raise RatingsError("Cross-validation needs two or more items whose readers differ.")
    jobs = []
    for fold in range(n_folds):
        held = dealt[fold::N_SPLITS]
        train = model.on(pre.subset(np.delete(np.arange(len(pre)), held)))
        own = replace(settings, seed=checks.child_seed(settings.seed, fold), parallel=n_folds == 1)
        jobs.append((Request(train, prior, own), pre.subset(held).table))
    folds = run_jobs(_predict, jobs, label="Folds", progress=progress, executor=executor)
    predictions = pd.concat([table for table, _ in folds], ignore_index=True)
    diagnostics = Diagnostics.worst([found for _, found in folds])
    result = CrossValidation(predictions, model.title, n_folds, settings.seed, diagnostics)
    result._warn()
    return result


def _predict(job: tuple[Request, pd.DataFrame]) -> tuple[pd.DataFrame, Diagnostics]:
    """One fold's held-out scores beside their predictions, and the checks of its fit."""
    request, held = job
    fit = request.fit()
    items = fit.ratings.items
    at = pd.Index(fit.ratings.item.names).get_indexer(held["item"])
    parts = OneWay(fit.ratings).components("reml", 0, 0)
    weight = irr(parts["item"], parts["residual"] / items.size)
    table = held.filter(["item", "rater", "score"]).assign(
        raw_mean=items.mean[at],
        shrinkage=(parts["mean"] + weight * (items.mean - parts["mean"]))[at],
        full_model=fit.merit_draws.expected_scores(held["item"], held.get("rater")),
    )
    return table, fit.diagnostics


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """Each held-out pre-score with its three predictions."""

    predictions: pd.DataFrame
    model: str
    n_folds: int
    seed: int
    diagnostics: Diagnostics

    @property
    def alert(self) -> str:
        return self.diagnostics.alert

    @property
    def table(self) -> pd.DataFrame:
        """Mean squared error, its reduction against the raw mean, and the error of that."""
        errors = self.predictions[list(PREDICTORS)].sub(self.predictions["score"], axis=0) ** 2
        mse = errors.mean()
        ratio = mse / mse["raw_mean"]
        # The delta method for a ratio, with the scores of one item as a cluster.
        influence = (
            (errors - np.outer(errors["raw_mean"], ratio)).groupby(self.predictions["item"]).sum()
        )
        error = np.sqrt((influence**2).sum()) / errors["raw_mean"].sum()
        table = pd.DataFrame(
            {"mean_squared_error": mse, "reduction": 1 - ratio, "standard_error": error}
        )
        return self._marked(table.rename_axis("predictor"))

    def printout(self) -> Printout:
        table = self.table
        shrinkage, full = (
            f"{percent(abs(x), 0)} {'lower' if x >= 0 else 'higher'}"
            for x in table["reduction"].iloc[1:]
        )
        return Printout(
            "Cross-validation of pre-scores",
            {
                "Held out": (
                    f"{counted(len(self.predictions), 'score')} in {counted(self.n_folds, 'fold')}"
                ),
                "Method": f"the {self.model}, seed {self.seed}: {self.diagnostics}",
            },
            {"Error of prediction": table},
            f"Against the raw mean, the full model's error is {full}. With shrinkage alone, "
            f"which corrects for no reader's bias, it is {shrinkage}.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cross_validation": self.table}
