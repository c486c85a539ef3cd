"""`compare_models`: how well each fit predicts items that it has not seen."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import is_bounded
from bayesirr.models.conditional import WholeScores
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit, Request
from bayesirr.stan.jobs import run_jobs

N_DRAWS = 2000
# Above this Pareto k, importance sampling is unreliable (Vehtari et al. 2024).
HIGH_K = 0.7
MOST_REFITS = 10
# A gap under 4 is too small for its standard error to be trusted (Sivula et al. 2025).
LEAST_GAP = 4
_MOST_CELLS = 20_000_000


def compare_models(
    fits: Mapping[str, Fit], *, progress: bool = True, seed: int | None = None
) -> "ModelComparison":
    """Compare fits of the same ratings, leaving out one whole item at a time.

    The measure is the log probability of an item's scores. On a scale of whole scores, a normal
    model's probability of a score is that of all that rounds to it, so both families are on one
    measure. It is estimated by Pareto-smoothed importance sampling. Items for which that is
    unreliable are left out of up to ten real refits.

    Parameters
    ----------
    fits
        Fits by name.
    seed
        The default is the first fit's.

    Returns
    -------
    ModelComparison
        With a `table`, best first, and each item's share in `pointwise`.

    Examples
    --------
    >>> normal = bi.fit_irr(ratings, family="normal")
    >>> bi.compare_models({"normal": normal, "ordinal": bi.fit_irr(ratings, family="ordinal")})

    References
    ----------
    Vehtari, Gelman and Gabry (2017), Statistics and Computing 27, 1413–1432.
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise RatingsError("`compare_models` takes two or more fits, in a mapping by name.")
    fits = {str(name): fit for name, fit in fits.items()}
    for name, fit in fits.items():
        _require_comparable(name, fit, next(iter(fits.values())))
    first = next(iter(fits.values()))
    seed = first.seed if seed is None else checks.seed(seed)
    ordinal = any(fit.model.family == "ordinal" for fit in fits.values())
    values = np.unique(first.ratings.score) if ordinal or is_bounded(first.ratings) else None
    found = {name: _LeftOut.of(fit, values, progress, seed) for name, fit in fits.items()}
    pointwise = pd.DataFrame({name: x.elpd for name, x in found.items()})
    result = ModelComparison(fits, pointwise, found, values is not None, seed)
    result._warn()
    return result


def _require_comparable(name: str, fit: Fit, first: Fit) -> None:
    if isinstance(fit, CriteriaFit):
        raise RatingsError(f"'{name}' predicts every criterion. Fit their total with `fit_irr`.")
    if not isinstance(fit, Fit):
        raise RatingsError(
            f"'{name}' is not a result of `fit_panel`, or of `fit_irr` without `by`."
        )
    model = fit.model
    if not model.comparable:
        raise RatingsError(
            f"'{name}' cannot leave out one item at a time. It is a fit of the {model.title}, and "
            "that takes one of a single score to pre-scores alone, with no `selected` or two steps."
        )
    if not np.allclose(model.scores, fit.ratings.score, rtol=1e-9):
        raise RatingsError(
            f"'{name}' merges neighbouring scores, so it predicts something coarser than the "
            "others. Round the scores to fewer points, and fit each model to those."
        )
    pairs = [
        x.ratings.table[["item", "score"]].sort_values(["item", "score"]) for x in (fit, first)
    ]
    if not np.array_equal(*pairs):
        raise RatingsError(
            f"'{name}' is a fit of other ratings than the first. Fit all to the same."
        )


def _predictions(
    fit: Fit, ratings: Ratings, values: np.ndarray | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each draw and item, the model's own log likelihood, and that on the common measure."""
    n_draws = min(fit.run.n_draws, N_DRAWS, max(500, _MOST_CELLS // len(ratings)))
    rng = np.random.default_rng(seed)
    own = []
    common = []
    whole = None
    on_own_points = None
    for given in fit.model.conditionals(fit.run.spaced(n_draws), ratings, rng):
        if values is not None:
            whole = whole or WholeScores(ratings, values, given)
            common.append(whole.log_probability(given))
        if given.values is None:
            own.append(given.log_density(ratings))
        elif len(given.values) == len(np.asarray(values)):
            own.append(common[-1])
        else:
            on_own_points = on_own_points or WholeScores(ratings, given.values, given)
            own.append(on_own_points.log_probability(given))
    return np.array(own), np.array(common or own)


@dataclass(frozen=True)
class _LeftOut:
    """Each item's log predictive probability and Pareto k, and any failure of a refit."""

    elpd: pd.Series
    pareto_k: pd.Series
    n_refits: int
    alert: str

    @classmethod
    def of(cls, fit: Fit, values: np.ndarray | None, progress: bool, seed: int) -> "_LeftOut":
        from arviz_stats.base import array_stats

        ratings = fit.ratings
        own, common = _predictions(fit, ratings, values, seed)
        # Items with the same scores often have the same weights.
        _, first, kind = np.unique(own[:8].T.round(10), True, True, axis=0)
        with warnings.catch_warnings(action="ignore"):
            log_weights, k = array_stats.psislw(own.T[first], axis=-1)
        elpd = scipy.special.logsumexp(log_weights[kind] + common.T, axis=1)
        k = np.where(np.ptp(own, axis=0) < 1e-9, 0, k[kind])
        high = np.random.default_rng(seed).permutation(np.flatnonzero(~(k <= HIGH_K)))
        folds = np.array_split(high, min(len(high), MOST_REFITS)) if len(high) else []
        settings = replace(fit.settings, parallel=False)

        def without(items: np.ndarray) -> Fit:
            try:
                return Request(fit.model.without(items), fit.prior, settings).fit()
            except RatingsError as error:
                raise RatingsError(
                    f"The fit rests on {quoted(ratings.item.names[items])} so heavily that it "
                    f"cannot be compared by leaving items out. Without it: {error}"
                ) from None

        refits = run_jobs(without, folds, label="Refits", progress=progress and bool(folds))
        for items, refit in zip(folds, refits, strict=True):
            unseen = ratings.subset(np.isin(ratings.item.codes, items))
            predicted = _predictions(refit, unseen, values, seed)[1]
            elpd[np.sort(items)] = scipy.special.logsumexp(predicted, axis=0, b=1 / len(predicted))
        index = pd.Index(ratings.item.names, name="item")
        alert = next((x.alert for x in (fit, *refits) if x.alert), "")
        return cls(pd.Series(elpd, index), pd.Series(k, index), len(folds), alert)


@dataclass(frozen=True, repr=False, eq=False)
class ModelComparison(Result):
    """`pointwise` has each item's log predictive probability under each of the `fits`."""

    fits: dict[str, Fit]
    pointwise: pd.DataFrame
    _left_out: dict[str, _LeftOut]
    whole_scores: bool
    seed: int

    @property
    def alert(self) -> str:
        return next(
            (f"For '{name}': {x.alert}" for name, x in self._left_out.items() if x.alert), ""
        )

    @property
    def pareto_k(self) -> pd.DataFrame:
        """Each item's Pareto k under each fit. Those above 0.7 were refitted."""
        return pd.DataFrame({name: x.pareto_k for name, x in self._left_out.items()})

    @property
    def table(self) -> pd.DataFrame:
        """`difference` is a model's `elpd` less the best, and `se` is the difference's error."""
        totals = self.pointwise.sum().sort_values(ascending=False, kind="stable")
        gaps = self.pointwise.sub(self.pointwise[totals.index[0]], axis=0)
        root = len(gaps) ** 0.5
        columns = {"elpd": totals, "difference": gaps.sum(), "se": root * gaps.std()}
        columns |= {"elpd_se": root * self.pointwise.std()}
        columns |= {"n_refitted": (~(self.pareto_k <= HIGH_K)).sum()}
        return self._marked(pd.DataFrame(columns).loc[totals.index].rename_axis("name"))

    @property
    def reading(self) -> str:
        """Which models predict clearly worse than the best."""
        table = self.table
        others = table.iloc[1:]
        worse = -others["difference"] > np.maximum(2 * others["se"], LEAST_GAP)
        best = quoted(table.index[:1])
        sentences = []
        if worse.any():
            names = quoted(others.index[worse])
            sentences.append(
                f"{best} predicts the scores of new items clearly better than {names}."
            )
        if not worse.all():
            sentences.append(f"The scores cannot tell {best} from {quoted(others.index[~worse])}.")
        return " ".join(sentences)

    def printout(self) -> Printout:
        measure = "probability" if self.whole_scores else "density"
        facts = {
            "Data": next(iter(self.fits.values())).ratings.headline(),
            "Models": "; ".join(f"{name}: {fit.model.title}" for name, fit in self.fits.items()),
            "Method": f"each item left out in turn, by importance sampling; seed {self.seed}",
        }
        if n_refits := sum(x.n_refits for x in self._left_out.values()):
            facts["Method"] += f"; {counted(n_refits, 'refit')} for items with a high Pareto k"
        caption = f"Log {measure} of left-out items' scores (elpd); higher is better"
        note = (
            f"A clear gap is over {LEAST_GAP}, and over two standard errors. The best of these "
            "models may still misfit, which `predictive_check` shows."
        )
        return Printout("Comparison of models", facts, {caption: self.table}, self.reading, [note])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"comparison": self.table, "comparison_by_item": self._marked(self.pointwise)}
