"""`cross_validate`: how well held-out pre-scores are predicted, as in Johnson (2008)."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.coefficients import irr
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.panel.fit import quiet_fit
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.process import expected_scores
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs

N_SPLITS = 10
ENOUGH_HELD_OUT = 1000
PREDICTORS = ("raw_mean", "shrinkage", "full_model")


def cross_validate(
    ratings: Ratings,
    *,
    n_folds: int | None = None,
    prior: Any = None,
    n_draws: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    seed: int | None = None,
) -> "CrossValidation":
    """Hold out a tenth of the pre-scores at a time, and predict them from the rest.

    The predictors are the item's raw mean, that mean shrunk by the one-way model, and the panel
    model, which also knows the reader. Every item keeps at least one score in each fit.

    Parameters
    ----------
    n_folds
        How many of the ten tenths to use. By default, enough for 1,000 held-out scores.
    """
    layout = Layout(replace(require_ratings(ratings).pre_scores(), columns=pd.DataFrame()))
    layout.check()
    chosen, seed = PanelPrior.of(prior), checks.seed(seed)
    rng = np.random.default_rng(seed)
    # Dealing the scores out item by item puts an item's scores in different folds.
    dealt = np.lexsort([rng.random(len(layout.item)), rng.permutation(layout.n_items)[layout.item]])
    dealt = dealt[layout.ratings.item.counts[layout.item[dealt]] > 1]
    if n_folds is None:
        n_folds = min(N_SPLITS, -(-ENOUGH_HELD_OUT * N_SPLITS // len(dealt)))
    n_folds = min(checks.whole("n_folds", n_folds, most=N_SPLITS), len(dealt))
    if np.sum(layout.ratings.items.within > 0) < 2:
        raise RatingsError("Cross-validation needs two or more items whose readers differ.")
    jobs = [
        _Fold(
            layout,
            dealt[fold::N_SPLITS],
            chosen,
            n_draws,
            checks.child_seed(seed, fold),
            n_folds == 1,
        )
        for fold in range(n_folds)
    ]
    folds = run_jobs(_Fold.run, jobs, label="Folds", progress=progress, executor=executor)
    predictions = pd.concat([table for table, _ in folds], ignore_index=True)
    result = CrossValidation(
        predictions, n_folds, seed, Diagnostics.worst([found for _, found in folds])
    )
    result._warn()
    return result


@dataclass(frozen=True)
class _Fold:
    layout: Layout
    held: np.ndarray
    prior: PanelPrior
    n_draws: int | None
    seed: int
    parallel: bool

    def run(self) -> tuple[pd.DataFrame, Diagnostics]:
        layout, item = self.layout, self.layout.item[self.held]
        kept = np.ones(len(layout.item), bool)
        kept[self.held] = False
        train = Layout(layout.ratings.subset(kept))
        fit = quiet_fit(train, self.prior, self.n_draws, self.seed, parallel=self.parallel)

        items = train.ratings.items
        parts = reml.estimate(OneWayData.of(items), "reml", 0, 0)
        weight = irr(parts["item"], parts["residual"] / items.size)
        shrunk = parts["mean"] + weight * (items.mean - parts["mean"])

        # A reader not seen in training has an unknown bias, which adds to the noise.
        reader = pd.Index(train.rater_names).get_indexer(
            layout.rater_names[layout.rater[self.held]]
        )
        known, draws = reader >= 0, fit.run.flat
        centre = draws("merit")[:, item] - known * draws("severity")[:, reader]
        sd = np.hypot(draws("sd_residual")[:, None], ~known * draws("sd_rater")[:, None])
        full = expected_scores(train, train.item_panel[item], centre, sd, draws("thresholds"))
        table = layout.ratings.subset(self.held).table[["item", "rater", "score"]]
        return table.assign(
            raw_mean=items.mean[item], shrinkage=shrunk[item], full_model=full
        ), fit.diagnostics


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Result):
    """Each held-out pre-score with its three predictions."""

    predictions: pd.DataFrame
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
            f"{abs(x):.0%} {'lower' if x >= 0 else 'higher'}" for x in table["reduction"].iloc[1:]
        )
        return Printout(
            "Cross-validation of pre-scores",
            {
                "Held out": (
                    f"{counted(len(self.predictions), 'score')} in {counted(self.n_folds, 'fold')}"
                ),
                "Method": f"Stan, seed {self.seed}: {self.diagnostics}",
            },
            {"Error of prediction": table},
            f"Against the raw mean, the panel model's error is {full}. With shrinkage alone, "
            f"which corrects for no reader's bias, it is {shrinkage}.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cross_validation": self.table}
