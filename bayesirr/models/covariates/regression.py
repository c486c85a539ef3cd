"""REML and ML with covariates, which also give Stan its starting place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows
from bayesirr.data.covariates import Terms
from bayesirr.data.ratings import Ratings
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.covariates.rows import Rows, Solution

# In log(1 + k sd_item² / sd_residual²), where the likelihood is nearly normal.
_MOST_FISHER = 20.0
_BOOTSTRAP_GRID = np.linspace(-8, 8, 201)


@dataclass(frozen=True)
class Optimum:
    """sd_item² / sd_residual², the effects on the noise, and least squares there."""

    relative: float
    noise_effects: np.ndarray
    solution: Solution
    var_residual: float

    @property
    def errors(self) -> np.ndarray:
        """The covariance of the coefficients."""
        return self.var_residual * np.linalg.inv(self.solution.precision)


class Regression:
    """Scores less `centre` and divided by `unit`, with standardised terms."""

    def __init__(self, ratings: Ratings, mean: Terms, noise: Terms) -> None:
        self.ratings = ratings
        self.centre = float(ratings.score.mean())
        self.unit = float(ratings.score.std(ddof=1))
        first, pattern = distinct_rows(np.zeros(len(ratings)), *noise.matrix.T)
        self.noise = noise.matrix[first]
        self.pattern_count = np.bincount(pattern)
        self.terms = np.column_stack([np.ones(len(ratings)), mean.matrix])
        self.score = (ratings.score - self.centre) / self.unit
        self.rows = Rows.of(ratings.item.codes, pattern, np.column_stack([self.terms, self.score]))
        self.size = len(ratings) / ratings.n_items
        self.fisher_error = np.sqrt(2 / ratings.n_items + 2 / (len(ratings) - ratings.n_items))

    def _solve(self, fisher: float, noise_effects: np.ndarray) -> Solution:
        return self.rows.solve(np.expm1(fisher) / self.size, self.noise @ noise_effects)

    def optimum(self, restricted: bool) -> Optimum:
        """The maximum. Effects on the noise get a standard normal penalty, to keep them finite."""
        n = len(self.ratings)
        effects = np.zeros(self.noise.shape[1])

        def deviance(fisher: float, effects: np.ndarray) -> float:
            return self._solve(fisher, effects).deviance(n, restricted) + effects @ effects

        # There can be two modes, so scan and then refine.
        scan = np.r_[0, np.geomspace(0.02, _MOST_FISHER, 30)]
        best = int(np.argmin([deviance(x, effects) for x in scan]))
        bounds = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
        found = scipy.optimize.minimize_scalar(
            deviance, bounds=bounds, args=(effects,), options={"xatol": 1e-9}
        )
        fisher = float(found.x) if found.fun < deviance(0, effects) - 1e-9 else 0.0
        if len(effects):
            joint = scipy.optimize.minimize(
                lambda x: deviance(x[0], x[1:]) / n,
                np.r_[fisher, effects],
                bounds=[(0, _MOST_FISHER), *[(-5, 5)] * len(effects)],
            )
            fisher, effects = joint.x[0], joint.x[1:]
        solution = self._solve(fisher, effects)
        var_residual = solution.squares / (n - restricted * self.terms.shape[1])
        return Optimum(np.expm1(fisher) / self.size, effects, solution, var_residual)

    @cached_property
    def reml(self) -> Optimum:
        """The restricted maximum."""
        return self.optimum(True)

    def refits(
        self, truth: Optimum, restricted: bool, n_boot: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Parametric bootstrap refits with constant noise: the mean and both variances.

        The rows are simulated directly, and all refits share one fine grid of the ratio.
        """
        rows = self.rows
        shape = (len(rows.count), n_boot)
        # A row that stands for many has no terms, so only its square matters.
        pooled = np.sqrt(rng.chisquare(rows.count[:, None], shape))
        score = np.where(rows.count[:, None] > 1, pooled, rng.standard_normal(shape))
        score *= np.sqrt(truth.var_residual * (1 + truth.relative * rows.load**2))[:, None]
        df = rows.n_ratings - restricted * self.terms.shape[1]
        fisher = np.log1p(self.size * truth.relative) + self.fisher_error * _BOOTSTRAP_GRID
        best = np.full(n_boot, np.inf)
        result = np.empty((3, n_boot))
        for relative in np.expm1(np.unique(fisher.clip(0))) / self.size:
            sd = np.sqrt(1 + relative * rows.load**2)[:, None]
            axes, root = np.linalg.qr(rows.values[:, :-1] / sd)
            fitted = (axes / sd).T @ score
            squares = sd[:, 0] ** -2 @ score**2 - np.sum(fitted**2, axis=0)
            deviance = df * np.log(squares) + 2 * rows.count @ np.log(sd[:, 0])
            deviance += restricted * 2 * np.log(np.abs(root.diagonal())).sum()
            mean = truth.solution.coefficients[0] + np.linalg.inv(root)[0] @ fitted
            result = np.where(
                deviance < best, [mean, relative * squares / df, squares / df], result
            )
            best = np.minimum(best, deviance)
        return result

    @cached_property
    def widening(self) -> np.ndarray:
        """How much wider each coefficient's interval must be, because raters differ in severity.

        The model takes a rater's scores to be independent. A term that describes raters is then
        far too certain. So the covariance of residuals that share a rater is added (our method).
        """
        rater = self.ratings.rater
        if rater is None or rater.counts.max() < 2:
            return np.ones(self.terms.shape[1])
        fit = self.reml
        item = self.ratings.item

        def summed(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
            members = (np.ones(len(codes)), (codes, np.arange(len(codes))))
            return scipy.sparse.csr_array(members) @ values

        def over_pairs(values: np.ndarray) -> np.ndarray:
            return np.sum(summed(rater.codes, values) ** 2, axis=0) - np.sum(values**2, axis=0)

        shrink = (fit.relative / (1 + fit.relative * item.counts))[:, None]
        whitened = self.terms - (shrink * summed(item.codes, self.terms))[item.codes]
        influence = whitened @ np.linalg.inv(whitened.T @ self.terms)
        pairs = rater.counts * (rater.counts - 1.0)
        n_raters = pairs.sum() ** 2 / np.sum(pairs**2)
        # Terms that describe raters use up some of what their differences could show.
        used = np.sum(summed(rater.codes, self.terms) * summed(rater.codes, influence), axis=1)
        df = max(n_raters * (1 - np.sum(used / rater.counts * pairs) / pairs.sum()), 1)
        residual = self.score - self.terms @ fit.solution.coefficients
        var_rater = max(float(over_pairs(residual)), 0) / pairs.sum() * n_raters / df
        added = var_rater * np.maximum(over_pairs(influence), 0)
        few = scipy.special.stdtrit(df, 0.975) / scipy.special.ndtri(0.975)
        return np.sqrt(1 + few**2 * added / fit.errors.diagonal())

    def stan_data(self) -> dict[str, Any]:
        """The data block of `covariates.stan`, less the priors."""
        rows = self.rows
        fit = self.reml
        solution = fit.solution
        log_sd = self.noise @ fit.noise_effects
        # At a vast ratio, only what lies within items is left.
        within = rows.cross_products(1e9 * (1 + fit.relative), log_sd)[0]
        share_within, basis = scipy.linalg.eigh(within[:-1, :-1], solution.precision)
        residual = np.r_[-solution.coefficients, 1]
        centre, width = ratio_coordinates(np.log1p(self.size * fit.relative), self.fisher_error)
        information = 1.5 * self.noise.T * self.pattern_count @ self.noise
        information += np.eye(len(information))
        return {
            "n_rows": len(rows.values),
            "n_units": len(rows.count),
            "n_mean": self.terms.shape[1],
            "n_noise": self.noise.shape[1],
            "n_patterns": len(self.noise),
            "x": rows.values[:, :-1],
            "y": rows.values[:, -1],
            "z": self.noise,
            "pattern": rows.pattern + 1,
            "load": rows.load,
            "unit_start": np.r_[0, np.cumsum(np.bincount(rows.unit))] + 1,
            "unit_count": rows.count,
            "pattern_count": self.pattern_count,
            "ratio_centre": centre,
            "ratio_width": width,
            "typical_size": self.size,
            "relative_guess": fit.relative,
            "squares": solution.squares,
            "squares_between": np.clip(1 - residual @ within @ residual / solution.squares, 0, 1),
            "mean_guess": solution.coefficients,
            "mean_basis": basis,
            "mean_between": np.clip(1 - share_within, 0, 1),
            "noise_guess": fit.noise_effects,
            "noise_basis": np.linalg.cholesky(np.linalg.inv(information)),
        }
