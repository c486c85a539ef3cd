"""The crossed posterior by quadrature (our method).

The outer variables are the logs of sd_item and sd_rater over sd_residual, and of sd_part if the
design has parts. A grid of them is drawn in about the mass. A fixed, evenly spread set of points
is then laid through that grid, and each is weighted by the true density over the grid's.
`GivenRatios` supplies sd_residual and the mean.
"""

from collections.abc import Callable, Iterator

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.models.crossed import reml
from bayesirr.models.crossed.box import Box
from bayesirr.models.crossed.grid import Grid, even_points
from bayesirr.models.crossed.ratios import PART_NODES, InBox, RatioLikelihood
from bayesirr.models.given_ratios import GivenRatios, too_extreme
from bayesirr.models.joint_prior import JointPrior
from bayesirr.stan.sampling import Draws

N_POINTS = 16_384
# Beyond this step, rounding swamps the likelihood.
_LARGEST_STEP = 23.0
_SMALLEST_LOG_RATIO = -60.0
# The box grows until the log density at its sides is this far below the peak.
_CLEAR = 10.0
_CLEAR_AT_THE_LIMITS = 6.0
# The points must be worth this share of their number, or the grid is made finer.
_LEAST_EFFICIENCY = 0.5


class ExactCrossed:
    """Quantiles that depend on no seed, and independent draws.

    `over_parts` and `quantities` are the model's, and turn parameters into the summary's rows.
    """

    likelihood: InBox
    grid: Grid

    def __init__(
        self,
        likelihood: RatioLikelihood,
        prior: JointPrior,
        over_parts: Callable[[Draws], Draws],
        quantities: Callable[[Draws, float], Draws],
    ) -> None:
        self.prior = prior
        self.over_parts = over_parts
        self.quantities = quantities
        self._find_the_mass(likelihood)
        for _ in range(3):
            self.points, self.weights = self._weighted_points(N_POINTS)
            if 1 / (self.weights @ self.weights) >= _LEAST_EFFICIENCY * N_POINTS:
                break
            self.grid = self.grid.finer()
        else:
            raise RatingsError(
                "The exact engine cannot follow this posterior closely enough. The usual cause is "
                'a tight prior that the scores contradict. Widen it, or use engine="stan".',
                "too sharp for the exact engine",
            )
        self.names = tuple(quantities(self.points, 1.0))

    def _find_the_mass(self, likelihood: RatioLikelihood) -> None:
        data = likelihood.data
        step, error = likelihood.first_guess()
        step = step.clip(0, _LARGEST_STEP - 1)
        low = (step - 7 * error).clip(0)
        high = (step + 7 * error).clip(None, _LARGEST_STEP)
        while True:
            self.likelihood = InBox(likelihood, Box(low, high, data.n_ratings))
            self.grid = Grid.about_the_mass(self._log_density, self._first_edges())
            # Rows are the low and the high sides, and columns the explicit and collapsed factors.
            sides = data.by_role(self.grid.sides[:, :2])
            grows = (sides > -_CLEAR) & [low > 0, high < _LARGEST_STEP]
            if not grows.any():
                break
            more = (high - low) * grows * np.where(sides > -_CLEAR / 2, 1, 0.3)
            low = (low - more[0]).clip(0)
            high = (high + more[1]).clip(None, _LARGEST_STEP)
        if not self.grid.sides.max() < -_CLEAR_AT_THE_LIMITS:
            reml.require_noise(data, reml.maximise(data, "reml"))
            raise too_extreme()

    def _first_edges(self) -> list[np.ndarray]:
        """Log ratios that are even in the steps and, where a side is at zero, run down to it."""
        box = self.likelihood.box
        data = self.likelihood.whole.data
        relative = data.by_role(data.relative(np.linspace(box.low, box.high, 17)))
        down = np.array([_SMALLEST_LOG_RATIO, -30, -15, -8, -4, -2, -1])
        edges = []
        for column in relative.T:
            logs = 0.5 * np.log(column[column > 0])
            edges.append(logs if column[0] else np.r_[logs[0] + down, logs])
        edges.append(np.r_[down[:4], np.linspace(-6, 4, 11), 6, 9, PART_NODES[-1]])
        return edges[: len(self.likelihood.whole.names)]

    def _given(self, log_ratios: np.ndarray) -> Iterator[tuple[slice, GivenRatios]]:
        """The points, a batch at a time."""
        whole = self.likelihood.whole
        for start in range(0, len(log_ratios), self.likelihood.batch):
            rows = slice(start, start + self.likelihood.batch)
            named = dict(zip(whole.names, log_ratios[rows].T, strict=True))
            fitted = self.likelihood.least_squares(log_ratios[rows])
            yield rows, GivenRatios(whole.data, self.prior, named, fitted)

    def _log_density(self, log_ratios: np.ndarray) -> np.ndarray:
        return np.concatenate([given.log_mass() for _, given in self._given(log_ratios)])

    def _weighted_points(self, n: int) -> tuple[Draws, np.ndarray]:
        n_ratios = len(self.grid.edges)
        uniform = even_points(n, n_ratios + 3)
        log_ratios, log_weight = self.grid.place(uniform[:n_ratios])
        rng = np.random.default_rng(0)
        batches = []
        for rows, given in self._given(log_ratios):
            log_weight[rows] += given.log_mass()
            draws = given.draw(uniform[n_ratios:, rows])
            if "sd_part" in draws:
                draws["part_mean"] = self.likelihood.part_means(log_ratios[rows], draws, rng)
            batches.append(self.over_parts(draws))
        weights = np.exp(log_weight - log_weight.max())
        points = {name: np.concatenate([x[name] for x in batches]) for name in batches[0]}
        return points, weights / weights.sum()

    def quantiles(self, name: str, probability: np.ndarray, k: float) -> np.ndarray:
        """Quantiles of one row of the summary."""
        values = self.quantities(self.points, k)[name]
        order = np.argsort(values)
        weights = self.weights[order]
        return np.interp(probability, np.cumsum(weights) - weights / 2, values[order])

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        """Points taken in proportion to their weights, from so many that few are taken twice."""
        points, weights = self.points, self.weights
        if 2 * n > len(weights):
            points, weights = self._weighted_points(2 * n)
        order = rng.permutation(len(weights))
        levels = (rng.permutation(n) + rng.random()) / n
        at = np.searchsorted(np.cumsum(weights[order])[:-1], levels)
        return {name: values[order[at]] for name, values in points.items()}
