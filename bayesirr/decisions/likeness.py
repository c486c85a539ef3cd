"""What is known of the items' order without sampling, so that sampling error cannot upset it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesirr.data.cells import distinct_rows
from bayesirr.data.order import tied_ranks


@dataclass(frozen=True, eq=False)
class Likeness:
    """Among items of one `kind`, higher `standing` is surely better, and equal is alike."""

    kind: np.ndarray
    standing: np.ndarray

    @classmethod
    def of(cls, kind: np.ndarray, merit: np.ndarray | None = None) -> "Likeness":
        """From a figure that orders the items of each kind. Without one, they are all alike."""
        return cls(kind, np.zeros(len(kind), int) if merit is None else tied_ranks(merit))

    @cached_property
    def alike(self) -> np.ndarray:
        """A number shared by the items that the model cannot tell apart. It rises with standing."""
        return distinct_rows(self.kind, self.standing)[1]

    def within(self, key: np.ndarray) -> "Likeness":
        """The same, with kinds split by a further key such as the panel."""
        return Likeness(distinct_rows(self.kind, key)[1], self.standing)

    def take(self, items: np.ndarray) -> "Likeness":
        """Some of the items."""
        return Likeness(self.kind[items], self.standing[items])

    def evened(self, values: np.ndarray, sign: int = 1) -> np.ndarray:
        """A sampled figure, put in the known order and then averaged over items that are alike.

        `sign` is 1 if the figure rises with merit, and −1 if it falls.
        """
        ordered = np.empty(len(values))
        ordered[np.argsort(self.alike)] = values[np.lexsort([sign * values, self.kind])]
        means = self.averaged(ordered)
        return means if values.dtype.kind == "f" else np.rint(means).astype(values.dtype)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        """Values shaped (..., item), averaged over the items that are alike."""
        counts = np.bincount(self.alike)
        sums = np.add.reduceat(values[..., np.argsort(self.alike)], np.cumsum(counts) - counts, -1)
        return (sums / counts)[..., self.alike]

    def respected(self, order: np.ndarray) -> np.ndarray:
        """Items in this order, except that each kind fills its places from best to worst."""
        kind = self.kind[order]
        result = np.empty_like(order)
        result[np.argsort(kind, kind="stable")] = order[np.lexsort([-self.standing[order], kind])]
        return result

    def split_by(self, chosen: np.ndarray) -> np.ndarray:
        """The items alike of which some were chosen and some not."""
        return np.isin(self.alike, np.intersect1d(self.alike[chosen], self.alike[~chosen]))

    def dealt(self, chosen: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """As many chosen among each set of items alike, but those lowest in `priority`."""
        result = np.empty_like(chosen)
        result[np.lexsort([priority, self.alike])] = chosen[np.lexsort([~chosen, self.alike])]
        return result
