"""REML and ML for the crossed model, with a bootstrap whose refits share their factorisations.

The costly part of the likelihood depends on the two variance ratios and not on the scores. So
every replicate is evaluated on one Chebyshev grid of ratios, and each is then maximised on its
own interpolant. The shortcut is ours; the tests compare it with separate refits.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.common.errors import RatingsError
from bayesirr.models.crossed.box import Box
from bayesirr.models.crossed.likelihood import CrossedData, Sums
from bayesirr.models.one_way.reml import Components

# A variance ratio this large stands for a residual variance of zero.
LARGEST_STEP = 18.0
_MOST_CELLS = 10_000_000


@dataclass(frozen=True)
class Optimum:
    """The best (explicit, collapsed) steps, their rough standard errors, and the fit there."""

    step: np.ndarray
    error: np.ndarray
    mean: float
    var_residual: float

    @property
    def noiseless(self) -> bool:
        """Whether item and rater effects explain every score."""
        return bool(self.step.max() > LARGEST_STEP - 3)


def maximise(data: CrossedData, method: str, sums: Sums | None = None) -> Optimum:
    """Maximise the likelihood of one data set."""
    restricted = int(method == "reml")

    def deviance(step: np.ndarray) -> float:
        return data.solve(data.relative(step), sums).deviance(data.n_ratings, restricted).item()

    start = moment_steps(data, sums or data.sums)
    if data.n_ratings < 1000:
        # Small designs can have several modes, and scanning them costs little.
        scan = [np.array([a, b], float) for a in (0, 1, 2.5, 5, 9) for b in (0, 1, 2.5, 5, 9)]
        start = min([start, *scan], key=deviance)
    error = step_errors(data, start)

    def with_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        value = deviance(scaled * error)
        # Rounding error grows with the ratios, and the difference must stay clear of it.
        gap = 1e-5 * np.exp(max((scaled * error).max() - 6, 0) / 2)
        ahead = np.array([deviance((scaled + gap * axis) * error) for axis in np.eye(2)])
        return value, (ahead - value) / gap

    found = scipy.optimize.minimize(
        with_gradient,
        start / error,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, LARGEST_STEP / e) for e in error],
        options={"ftol": 0, "gtol": 1e-4, "maxls": 8},
    )
    step = found.x * error
    solution = data.solve(data.relative(step), sums)
    var_residual = solution.residual.item() / (data.n_ratings - restricted)
    return Optimum(step, step_errors(data, step), solution.mean.item(), var_residual)


def require_noise(data: CrossedData, best: Optimum) -> None:
    """Refuse scores that have no posterior."""
    if best.noiseless and data.n_spare > 0:
        raise RatingsError(
            "Item and rater effects explain every score, exactly or very nearly, so the posterior "
            "is improper or too close to sd_residual = 0 to compute. Use REML (`estimate_irr`)."
        )


def moment_steps(data: CrossedData, sums: Sums) -> np.ndarray:
    """Henderson's first method, as a starting point."""
    n = data.n_ratings
    a, b = data.explicit_sizes, data.collapsed_sizes
    grand = sums.explicit.sum() ** 2 / n
    seen = [
        (sums.explicit[:, 0] ** 2 / a).sum(),
        (sums.collapsed[:, 0] ** 2 / b).sum(),
        sums.squares[0],
    ]
    expected = np.array([[n, len(a), len(a)], [len(b), n, len(b)], [n, n, n]], float)
    expected -= [a @ a / n, b @ b / n, 1]
    variances = np.linalg.lstsq(expected, np.array(seen) - grand)[0]
    variances = np.maximum(variances, 0.01 * np.abs(variances).sum())
    return np.log1p(data.largest * variances[:2] / variances[2])


def step_errors(data: CrossedData, step: np.ndarray) -> np.ndarray:
    """Standard errors of the steps, as if each factor were alone."""
    relative = data.relative(step)
    errors = []
    for sizes, ratio, largest in zip(
        (data.explicit_sizes, data.collapsed_sizes), relative, data.largest, strict=True
    ):
        weight = sizes / (1 + sizes * ratio)
        information = (weight @ weight - weight.sum() ** 2 / data.n_ratings) / 2
        errors.append(1 / (ratio + 1 / largest) / np.sqrt(information))
    return np.minimum(errors, 1.5)


def estimate(
    data: CrossedData, best: Optimum, method: str, n_boot: int, rng: np.random.Generator
) -> Components:
    """Each standardised component at `best`, followed by its `n_boot` parametric refits."""
    steps = best.step[None]
    means = np.array([best.mean])
    noise = np.array([best.var_residual])
    truth = np.r_[data.relative(best.step), 1] * best.var_residual
    batch = max(1, _MOST_CELLS // len(data.collapsed_sizes))
    for done in range(0, n_boot, batch):
        refits = refit(data, data.simulate(truth, min(batch, n_boot - done), rng), method, best)
        steps = np.vstack([steps, refits[0]])
        means = np.r_[means, best.mean + refits[1]]
        noise = np.r_[noise, refits[2]]
    item, rater = (data.by_role(data.relative(steps)) * noise[:, None]).T
    return {"mean": means, "item": item, "rater": rater, "residual": noise}


class Surface(Box):
    """Interpolants of the least-squares solution, over a box of steps."""

    def __init__(self, data: CrossedData, sums: Sums, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__(low, high, data.n_ratings)
        solutions = [data.solve(data.relative(step), sums) for step in self.nodes]
        self.log_determinant = self.coefficients([s.log_determinant for s in solutions])
        self.log_weight = self.coefficients([np.log(s.total_weight) for s in solutions])
        self.log_residual = self.coefficients([np.log(s.residual) for s in solutions])
        self.mean = self.coefficients([s.mean for s in solutions])


def refit(
    data: CrossedData, sums: Sums, method: str, near: Optimum
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps, mean and residual variance of many data sets whose optima lie about `near`."""
    restricted = int(method == "reml")
    df = data.n_ratings - restricted
    low = np.maximum(near.step - 5 * near.error, 0)
    high = np.minimum(near.step + 5 * near.error, LARGEST_STEP)
    surface = Surface(data, sums, low, high)
    deviance = df * surface.log_residual + surface.log_determinant + restricted * surface.log_weight
    steps = surface.lowest(deviance)
    steps[steps < 1e-12] = 0
    mean = surface.at(surface.mean, steps)
    noise = np.exp(surface.at(surface.log_residual, steps)) / df
    escaped = ((steps < low + 1e-9) & (low > 0)) | ((steps > high - 1e-9) & (high < LARGEST_STEP))
    if len(stray := np.flatnonzero(escaped.any(axis=1))):
        few = Sums(sums.explicit[:, stray], sums.collapsed[:, stray], sums.squares[stray])
        wider = Optimum(near.step, 2 * near.error, near.mean, near.var_residual)
        steps[stray], mean[stray], noise[stray] = refit(data, few, method, wider)
    return steps, mean, noise


def log_likelihood(
    data: CrossedData,
    mean: np.ndarray,
    sd_item: np.ndarray,
    sd_rater: np.ndarray,
    sd_residual: np.ndarray,
) -> np.ndarray:
    """The log likelihood, all effects integrated out, at flat arrays of posterior draws."""
    relative = data.by_role(np.column_stack([sd_item, sd_rater]) ** 2) / sd_residual[:, None] ** 2
    steps = np.log1p(data.largest * relative)
    surface = Surface(data, data.sums, steps.min(axis=0), steps.max(axis=0) + 1e-6)
    gap = (mean - data.centre) / data.unit - surface.at(surface.mean, steps)
    squares = np.exp(surface.at(surface.log_residual, steps))
    squares += np.exp(surface.at(surface.log_weight, steps)) * gap**2
    return -0.5 * (
        surface.at(surface.log_determinant, steps)
        + data.n_ratings * np.log(2 * np.pi * sd_residual**2)
        + squares * (data.unit / sd_residual) ** 2
    )
