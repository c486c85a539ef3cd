"""The crossed model's estimates, with each kind of bootstrap.

A variance seen in two or three raters is mostly underestimated, and percentiles of refits repeat
the error. So by default the rater variance is drawn from a chi-square pivot (Weerahandi 1993).
Its degrees of freedom for an incomplete design, and its use beside refits, are ours.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.design import ItemScores
from bayesirr.models.crossed import reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.crossed.noiseless import Additive
from bayesirr.models.crossed.other_raters import in_population
from bayesirr.models.one_way.bootstrap import by_items, even_shares
from bayesirr.models.one_way.reml import Components


@dataclass(frozen=True)
class RaterSquare:
    """The raters' mean square, `variance` + `noise` × the residual variance, by REML.

    The mean has variance `var_mean`, in which the rater variance has the weight `in_mean`.
    """

    variance: float
    residual: float
    noise: float
    df: float
    var_mean: float
    in_mean: float

    @classmethod
    def at(cls, data: CrossedData, best: reml.Optimum) -> "RaterSquare":
        """Match a scaled chi-square to the REML information.

        With A the precision matrix of the rater contrasts, the log determinant has derivatives
        tr A and −tr A². A complete table gives the usual mean square, on raters − 1 df.
        """
        relative = data.relative(best.step)
        axis = data.by_role(np.array([0.0, 1.0]))
        ratio = relative @ axis
        gap = 0.005 * (ratio + 1 / (data.largest @ axis))
        near = [data.solve(relative + i * gap * axis) for i in range(3)]
        logs = [x.log_determinant + np.log(x.total_weight) for x in near]
        slope = (logs[2] - logs[0]) / (2 * gap)
        bend = max((2 * logs[1] - logs[0] - logs[2]) / gap**2, 1e-300)
        noise = float(np.clip(slope / bend - ratio - gap, 0, 1e6))
        return cls(
            ratio * best.var_residual,
            best.var_residual,
            noise,
            max(slope**2 / bend, 1),
            best.var_residual / near[0].total_weight,
            (1 / near[1].total_weight - 1 / near[0].total_weight) / gap,
        )

    def draws(self, shares: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Rater variances at these quantiles of the pivot, beside draws of the residual's."""
        square = self.variance + self.noise * self.residual
        square = square * self.df / scipy.special.chdtri(self.df, shares)
        return np.maximum(square - self.noise * residual, 0)

    def var_means(self, rater: np.ndarray) -> np.ndarray:
        """The variance of the mean at other rater variances."""
        return np.maximum(self.var_mean + self.in_mean * (rater - self.variance), 0)


def estimate(data: CrossedData, method: str, n_boot: int, seed: int, kind: str) -> Components:
    """Each component's estimate followed by `n_boot` refits of the given kind."""
    rng = np.random.default_rng(seed)
    additive = Additive.of(data)
    best = None if additive.exact else reml.maximise(data, method)
    n_refits = 0 if kind == "items" else n_boot
    if best is None or best.noiseless:
        found = _without_noise(data, additive, method, n_refits, rng, pivot=kind == "pivot")
        if kind == "items" and n_boot:
            limit = additive.limit("reml")
            rater, df, in_mean = (
                data.by_role(x)[1] for x in (limit.variances, limit.df, limit.in_mean)
            )
            square = RaterSquare(rater, 0, 0, df, limit.variances @ limit.in_mean, in_mean)
            found = _by_items(data, found, square, n_boot, rng)
    else:
        found = reml.estimate(data, best, method, n_refits, rng)
        if kind != "parametric" and n_boot:
            # The pivot is that of REML whatever the method, as ML's rater variance is too small.
            square = RaterSquare.at(data, best if method == "reml" else reml.maximise(data, "reml"))
            if kind == "items":
                found = _by_items(data, found, square, n_boot, rng)
            else:
                found = _with_pivot(found, square)
    variances = {name: data.unit**2 * found[name] for name in ("item", "rater", "residual")}
    return {"mean": data.centre + data.unit * found["mean"]} | variances


def _with_pivot(found: Components, square: RaterSquare) -> Components:
    """Move each refit's rater variance to the pivot's value of the same rank."""
    residual = found["residual"][1:]
    rater = square.draws(even_shares(found["rater"][1:] + square.noise * residual), residual)
    stretch = np.sqrt(square.var_means(rater) / square.var_means(found["rater"][:1]))
    mean = found["mean"][0]
    return found | {
        "rater": np.r_[found["rater"][0], rater],
        "mean": np.r_[mean, mean + stretch * (found["mean"][1:] - mean)],
    }


def _by_items(
    data: CrossedData, point: Components, square: RaterSquare, n_boot: int, rng: np.random.Generator
) -> Components:
    """Reweight items with the raters' effects taken out, and centre the refits on `point`."""
    mean, var_item, var_rater, var_residual = (
        point[name].item() for name in ("mean", "item", "rater", "residual")
    )
    relative = data.by_role(np.array([var_item, var_rater])) / max(var_residual, 1e-8)
    effects = data.effects(relative, data.score[:, None] - mean)
    item, rater = data.by_role(np.column_stack([data.explicit, data.collapsed])).T
    adjusted = data.score - effects[int(data.items_explicit)][rater, 0]
    ends = data.score.min(), data.score.max()
    if np.ptp(adjusted) < 1e-6:
        raters_alone = np.zeros(n_boot + 1)
        refits = {"mean": raters_alone, "item": raters_alone, "residual": raters_alone}
    else:
        items = ItemScores.of(item, adjusted)
        refits = by_items(items, ends, "anova", n_boot, int(rng.integers(2**32)))
    moves = {name: values[1:] - values[0] for name, values in refits.items()}
    # The raters' effects took some of the noise with them, and so some of the refits' spread.
    left = refits["residual"][0]
    stretch = max(var_residual / left, 1) if var_residual and left else 1.0
    residuals = np.maximum(var_residual + stretch * moves["residual"], 0)
    raters = square.draws(even_shares(rng.random(n_boot)), residuals)
    found = {
        "mean": np.r_[mean, mean + np.sqrt(stretch) * moves["mean"]],
        "item": np.r_[var_item, np.maximum(var_item + stretch * moves["item"], 0)],
        "rater": np.r_[var_rater, raters],
        "residual": np.r_[var_residual, residuals],
    }
    return in_population(data.score, found, square.in_mean, rng)


def _without_noise(
    data: CrossedData,
    additive: Additive,
    method: str,
    n_boot: int,
    rng: np.random.Generator,
    pivot: bool,
) -> Components:
    """With no noise, each variance is a scaled chi-square, and needs no refitting."""
    limit = additive.limit(method)
    chance = rng.chisquare(limit.df, (n_boot, 2)) / limit.df
    draws = additive.limit("reml").variances / chance if pivot else limit.variances * chance
    var_mean = (draws if pivot else limit.variances) @ limit.in_mean
    means = limit.mean + np.sqrt(var_mean) * rng.standard_normal(n_boot)
    item, rater = data.by_role(np.vstack([limit.variances, draws])).T
    return {
        "mean": np.r_[limit.mean, means],
        "item": item,
        "rater": rater,
        "residual": np.zeros(n_boot + 1),
    }
