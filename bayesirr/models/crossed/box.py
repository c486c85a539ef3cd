"""Chebyshev interpolation over a box of the two steps, in which the likelihood is smooth."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander


class Box:
    """`nodes` lists the steps at which a function must be evaluated to be known throughout."""

    def __init__(self, low: np.ndarray, high: np.ndarray, n_ratings: int) -> None:
        self.low = low
        self.high = high
        self.middle = (low + high) / 2
        self.half = (high - low) / 2
        # The nearest singularity is π off the real axis, which sets how fast the error falls.
        rate = np.arcsinh(np.pi / self.half)
        self.degree = np.ceil(np.log(2e3 * n_ratings) / rate).astype(int).clip(3, 40)
        first, second = (chebpts2(degree + 1) for degree in self.degree)
        self.nodes = [self.middle + self.half * (a, b) for a in first for b in second]
        self._inverses = [np.linalg.inv(chebvander(x, len(x) - 1)) for x in (first, second)]

    def coefficients(self, values: list[np.ndarray] | list[float] | np.ndarray) -> np.ndarray:
        """The interpolants, shaped (set, degree, degree), of values shaped (node, set)."""
        left, right = self._inverses
        return left @ np.array(values).T.reshape(-1, len(left), len(right)) @ right.T

    def terms(self, steps: np.ndarray) -> np.ndarray:
        """What flattened coefficients are multiplied by at each pair of steps."""
        points = (steps - self.middle) / self.half
        left, right = (chebvander(points[:, axis], self.degree[axis]) for axis in (0, 1))
        return (left[:, :, None] * right[:, None]).reshape(len(steps), -1)

    def on_grid(self, coefficients: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Values on each data set's own grid. `points` is (set, axis, node), within −1 to 1."""
        left, right = (chebvander(points[:, axis], self.degree[axis]) for axis in (0, 1))
        return left @ coefficients @ right.swapaxes(1, 2)

    def at(self, coefficients: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Values at one pair of steps for each data set."""
        return self.on_grid(coefficients, ((steps - self.middle) / self.half)[..., None]).ravel()

    def lowest(self, coefficients: np.ndarray) -> np.ndarray:
        """The steps that minimise each interpolant, by scanning and zooming."""
        sets = np.arange(len(coefficients))
        centre = np.zeros((len(sets), 2))
        reach = 1.0
        nodes = 41
        while reach > 2e-6:
            points = np.clip(centre[..., None] + reach * np.linspace(-1, 1, nodes), -1, 1)
            best = self.on_grid(coefficients, points).reshape(len(sets), -1).argmin(axis=1)
            centre = np.column_stack(
                [points[sets, 0, best // nodes], points[sets, 1, best % nodes]]
            )
            reach = reach * 4 / (nodes - 1)
            nodes = 17
        return self.middle + self.half * centre
