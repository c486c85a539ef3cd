"""The parts of a round that share few raters or none (our method).

Within such a part, better items and kinder raters give the same scores. So the models with rater
effects give each part a mean merit of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows, groups_of
from bayesirr.data.design import components

# The fewest items in a part, and the fewest that make a rater known.
LEAST_ITEMS = 4
# Raters can be mistaken for their part only if they work as a team, with about two known raters
# an item, or carry a heavy load. Chance clusters in a thin design are therefore not parts.
TEAM = 1.9
HEAVY_LOAD = 8
# Two sides are weakly linked below this share of the links that random assignment would give.
WEAK = 0.4
_MOST_DENSE = 400


@dataclass(frozen=True, eq=False)
class Parts:
    """Each item's part, numbered panel by panel. It is −1 if unrated, or if the panel is whole."""

    of_item: np.ndarray
    item_panel: np.ndarray

    @classmethod
    def none(cls, n_items: int) -> "Parts":
        """For a model that has no parts."""
        return cls(np.full(n_items, -1), np.zeros(n_items, int))

    @classmethod
    def of(cls, item: np.ndarray, rater: np.ndarray, item_panel: np.ndarray) -> "Parts":
        """From the codes of each rating's item and rater, and of each item's panel."""
        found = np.full(len(item_panel), -1)
        for rows in groups_of(item_panel[item]):
            items, within = np.unique(item[rows], return_inverse=True)
            if len(items) >= 2 * LEAST_ITEMS and (part := _divide(within, rater[rows])).any():
                found[items] = found.max() + 1 + part
        return cls(found, item_panel)

    def __len__(self) -> int:
        return int(self.of_item.max()) + 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of items in each part."""
        return np.bincount(self.of_item + 1)[1:]

    @cached_property
    def group(self) -> np.ndarray:
        """Each part's panel, numbered among the panels that have parts."""
        first = distinct_rows(self.of_item)[0]
        first = first[self.of_item[first] >= 0]
        return np.unique(self.item_panel[first], return_inverse=True)[1]

    def variance(self, means: np.ndarray) -> np.ndarray:
        """What draws of the parts' means, shaped (..., part), add to the variance of merit."""
        return means**2 @ self.sizes / len(self.of_item)

    def draw_means(self, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Normal means with each `sd`, given that they average zero over each panel's items."""
        means = sd[:, None] * rng.standard_normal((len(sd), len(self)))
        for at in groups_of(self.group):
            sizes = self.sizes[at]
            means[:, at] -= np.outer(means[:, at] @ sizes, sizes / (sizes @ sizes))
        return means

    def stan_data(self) -> dict[str, np.ndarray | int]:
        """The data of `functions/part_data.stan`."""
        counts = np.bincount(self.group)
        return {
            "n_parts": len(self),
            "n_divided": len(counts),
            "part_start": np.r_[0, np.cumsum(counts)] + 1,
            "part_size": self.sizes,
        }

    def methods(self) -> list[str]:
        """A sentence for a methods section, if there are parts."""
        text = f"Each of {len(self):,} weakly linked parts had a partially pooled mean merit."
        return [text] if len(self) else []

    def fault(self) -> list[str]:
        """What to say of an old fit that had these parts but gave them no means."""
        text = (
            f"The items fall into {len(self):,} parts that share few raters or none. This saved "
            "fit takes the parts to be equally good, and may blame raters for real gaps. Refit it."
        )
        return [text] if len(self) else []

    def caution(self) -> list[str]:
        """What the design cannot tell, if it has parts."""
        if not len(self):
            return []
        return [
            f"The items fall into {len(self):,} parts that share few raters or none. The scores "
            "cannot show whether one part has better items or kinder raters. Each part has its own "
            "mean merit, and its raters are taken to differ from other parts' only as much as "
            "colleagues differ. If one part's raters may all be kinder, rank each part on its own, "
            "as a panel."
        ]


def _divide(item: np.ndarray, rater: np.ndarray) -> np.ndarray:
    """The part of each item of one panel, from 0."""
    pieces = sorted(_pieces(item, rater), key=len)
    part = np.full(item.max() + 1, -1)
    if not pieces:
        return part + 1
    # An item that is in no piece joins the largest that it is linked to. The rest form one more.
    component = components(item, rater)
    largest = np.full(component.max() + 1, -1)
    for number, piece in enumerate(pieces):
        part[piece] = largest[component[piece]] = number
    part = np.where(part < 0, largest[component], part)
    if np.sum(part < 0) < LEAST_ITEMS:
        part[part < 0] = len(pieces) - 1
    return part - part.min()


def _pieces(item: np.ndarray, rater: np.ndarray) -> list[np.ndarray]:
    """The items of each well-linked piece, found by cutting at weak links until none is left."""
    _, rater, load = np.unique(rater, return_inverse=True, return_counts=True)
    known = load[rater] >= LEAST_ITEMS
    items, row = np.unique(item[known], return_inverse=True)
    if len(items) < LEAST_ITEMS:
        return []
    column = np.unique(rater[known], return_inverse=True)[1]
    sides = _sides(scipy.sparse.csr_array((np.ones(len(row)), (row, column))))
    if sides is None:
        is_team = len(row) >= TEAM * len(items)
        return [items] if is_team or np.median(load[rater]) >= HEAVY_LOAD else []
    rows = groups_of(sides[row])
    return [piece for at in rows for piece in _pieces(item[known][at], rater[known][at])]


def _sides(seats: "scipy.sparse.csr_array") -> np.ndarray | None:
    """Each item's side of a cut that few links cross, from an (item, rater) table of ones."""
    size = seats.sum(axis=1)
    load = seats.sum(axis=0)
    item, rater = seats.nonzero()
    component = components(item, rater)
    if component.any():
        return component
    if len(load) == 1:
        return None

    # Each pair of an item's raters is a link, of weight 1 / size. The second eigenvector of those
    # links orders the raters so that the weakest cut is among the running ones.
    weights = scipy.sparse.csr_array(((size[item] * load[rater]) ** -0.5, (item, rater)))
    position = _second_eigenvector(weights) / np.sqrt(load)
    order = np.argsort(position, kind="stable")
    place = np.argsort(order)[rater]
    # As the cut passes a rater, their links to those ahead begin to cross it, and the rest cease.
    n_behind = np.arange(len(item)) - seats.indptr[item]
    change = (size[item] - 1 - 2 * n_behind) / size[item]
    crossing = np.cumsum(np.bincount(place[np.lexsort([place, item])], change))[:-1]
    behind = np.cumsum(load[order])[:-1] / load.sum()
    at_random = behind * (1 - behind) * (load.sum() - len(size))
    cut = np.argmin(crossing / at_random)
    if crossing[cut] >= WEAK * at_random[cut]:
        return None
    # An item goes with most of its raters or, if they are even, with those who lie further out.
    beyond = position - position[order[cut : cut + 2]].mean()
    sides = seats @ (np.sign(beyond) + beyond / (size.max() * np.ptp(position))) > 0
    return sides.astype(int) if LEAST_ITEMS <= sides.sum() <= len(size) - LEAST_ITEMS else None


def _second_eigenvector(weights: "scipy.sparse.csr_array") -> np.ndarray:
    """Of weightsᵀ weights, which one item with thousands of raters would make too large to form."""
    n = weights.shape[1]
    if n <= _MOST_DENSE:
        return np.linalg.eigh((weights.T @ weights).toarray())[1][:, -2]
    half = scipy.sparse.linalg.aslinearoperator(weights)
    start = np.random.default_rng(0).standard_normal(n)
    return scipy.sparse.linalg.eigsh(half.T @ half, 2, which="LA", v0=start, tol=1e-4)[1][:, 0]
