"""A grid that follows a density of two or three variables, and even points laid through it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import scipy

from bayesirr.models.given_ratios import invert

LogDensity = Callable[[np.ndarray], np.ndarray]

_N_CELLS = {2: 40, 3: 22}
# This share of the points ignores how the variables go together, in case the grid missed a ridge.
_SPARE = 0.02


@dataclass(frozen=True, eq=False)
class Grid:
    """`edges` bound the cells on each axis. `log_density` takes points shaped (point, axis)."""

    log_density: LogDensity
    edges: list[np.ndarray]

    @classmethod
    def about_the_mass(cls, log_density: LogDensity, edges: list[np.ndarray]) -> "Grid":
        """Move the edges until no slab of cells holds much of the mass. The sides stay put."""
        n = _N_CELLS[len(edges)]
        grid = cls(log_density, edges)._moved(n)
        for _ in range(12):
            if max(mass.max() for mass in grid._slabs) < 3 / n:
                break
            grid = grid._moved(n)
        return grid

    def finer(self) -> "Grid":
        """With half as many cells again on each axis."""
        return self._moved(len(self.edges[0]) * 3 // 2)

    @cached_property
    def _at_corners(self) -> np.ndarray:
        corners = np.stack(np.meshgrid(*self.edges, indexing="ij"), axis=-1)
        values = self.log_density(corners.reshape(-1, len(self.edges)))
        return np.exp(values - values.max()).reshape(corners.shape[:-1])

    @cached_property
    def _mass(self) -> np.ndarray:
        """Each cell's probability, by the trapezoid rule."""
        mass = self._at_corners
        for edges in self.edges:
            # The first axis is summed into cells and goes last, so all end where they began.
            mass = np.moveaxis(mass[1:] + mass[:-1], 0, -1) * np.diff(edges)
        return mass / mass.sum()

    @cached_property
    def _slabs(self) -> list[np.ndarray]:
        axes = set(range(len(self.edges)))
        return [self._mass.sum(axis=tuple(axes - {axis})) for axis in sorted(axes)]

    @property
    def sides(self) -> np.ndarray:
        """The greatest log density on the low and the high side of each axis. The peak is 0."""
        tops = [
            [np.take(self._at_corners, end, axis).max() for axis in range(len(self.edges))]
            for end in (0, -1)
        ]
        return np.log(np.add(tops, 1e-300))

    def _moved(self, n: int) -> "Grid":
        """Edges even in the cube root of the density, which suits cells of constant density."""
        moved = []
        for edges, mass in zip(self.edges, self._slabs, strict=True):
            need = np.cbrt(mass * np.diff(edges) ** 2) + 1e-12
            below = np.r_[0, np.cumsum(need)]
            moved.append(np.interp(np.linspace(0, below[-1], n + 1), below, edges))
        return Grid(self.log_density, moved)

    def place(self, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points from uniform numbers shaped (axis, point), and minus the grid's log density."""
        mass = (1 - _SPARE) * self._mass + _SPARE * reduce(np.multiply.outer, self._slabs) + 1e-200
        cells: tuple[np.ndarray, ...] = ()
        points = []
        log_volume = 0
        for axis, (edges, u) in enumerate(zip(self.edges, uniform, strict=True)):
            margin = mass.sum(axis=tuple(range(axis + 1, mass.ndim)))
            below = np.insert(np.cumsum(margin, axis=-1), 0, 0, axis=-1)
            below = np.broadcast_to((below / below[..., -1:])[cells], (len(u), len(edges)))
            cell, within = invert(below, u)
            width = np.diff(edges)[cell]
            cells += (cell,)
            points.append(edges[cell] + within * width)
            log_volume += np.log(width)
        return np.column_stack(points), log_volume - np.log(mass[cells])


def even_points(n: int, n_axes: int) -> np.ndarray:
    """Points spread evenly through the unit cube, shaped (axis, point).

    The first axis is in equal steps, and the others are the multiples of the powers of a
    generalised golden ratio. They serve as well as Sobol's, whose import takes longer than a fit.
    """
    golden = scipy.optimize.brentq(lambda x: x**n_axes - x - 1, 1, 2)
    multiples = np.outer(golden ** -np.arange(1.0, n_axes), np.arange(1, n + 1))
    return np.vstack([(np.arange(n) + 0.5) / n, (multiples + 0.5) % 1])
