"""Summaries of the scores by item, and of who rated what."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesirr.common.errors import counted
from bayesirr.data.cells import Labels


@dataclass(frozen=True)
class ItemScores:
    """Each item's number of ratings, mean, and sum of squares about that mean."""

    size: np.ndarray
    mean: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, item: np.ndarray, score: np.ndarray) -> "ItemScores":
        """Summarise scores by item code."""
        size = np.bincount(item)
        # Measuring from one of the item's own scores makes exact agreement exactly zero,
        # and keeps the digits of scores near 1e9.
        anchor = np.empty(len(size))
        anchor[item] = score
        gap = score - anchor[item]
        shift = np.bincount(item, gap) / size
        gap -= shift[item]
        return cls(size, anchor + shift, np.bincount(item, gap * gap))


@dataclass(frozen=True, eq=False)
class Design:
    """How ratings are spread over items, raters and panels."""

    item: Labels
    rater: Labels | None
    panel: Labels | None

    @cached_property
    def k(self) -> float:
        """The harmonic mean of the ratings per item."""
        return float(1 / np.mean(1 / self.item.counts))

    @cached_property
    def q(self) -> float:
        """The weight of the rater variance in ICC(Q, k): 0 if complete, 1/k if none overlap.

        From ten Hove, Jorgensen and van der Ark (2024).
        """
        if self.rater is None:
            return 1 / self.k
        inverse = 1 / self.item.counts
        load = np.bincount(self.rater.codes, inverse[self.item.codes])
        n_items = len(inverse)
        overlap = (load @ load - inverse.sum()) / (n_items * (n_items - 1))
        return max(0.0, float(1 / self.k - overlap))

    @property
    def overlap(self) -> float:
        """The share of their raters that two items have in common, on average."""
        return float(np.clip(1 - self.q * self.k, 0, 1))

    @cached_property
    def components(self) -> np.ndarray:
        """For each item, the number of the group of items linked to it by shared raters."""
        if self.rater is None:
            return np.arange(len(self.item.names))
        return components(self.item.codes, self.rater.codes)

    def per_item(self) -> str:
        """The ratings per item, in words."""
        return f"{_spread(self.item.counts, 'rated once')}; harmonic mean k = {self.k:.3g}"

    def facts(self) -> dict[str, str]:
        """The design summary, by heading."""
        facts = {"Per item": self.per_item()}
        if self.rater is not None:
            facts["Per rater"] = _spread(self.rater.counts, "seen once")
            sizes = np.bincount(self.components)
            facts["Links"] = (
                "all items are linked by shared raters"
                if len(sizes) == 1
                else f"{len(sizes):,} disconnected parts that share no rater; the largest has "
                f"{counted(sizes.max(), 'item')}"
            )
        return facts

    def cautions(self) -> list[str]:
        """What to know before raters are modelled."""
        if self.rater is None or self.panel is None or len(self.panel.names) == 1:
            return []
        spanning = self.panel.per(self.rater)[1]
        if not len(spanning):
            return ["The panels share no rater, so comparing merits across them is an assumption."]
        return [
            f"{len(spanning):,} of {len(self.rater.names):,} rater labels appear in more than one "
            "panel, and each is taken to be one person. If they are seats (R1, R2, ...), "
            "give each person a label of their own."
        ]


def components(item: np.ndarray, rater: np.ndarray) -> np.ndarray:
    """`Design.components`, from the codes of each rating's item and rater."""
    n_items = item.max() + 1
    nodes = n_items + rater.max() + 1
    links = scipy.sparse.coo_array(
        (np.ones(len(item), bool), (item, n_items + rater)), shape=(nodes, nodes)
    )
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][:n_items]


def _spread(counts: np.ndarray, once: str) -> str:
    if counts.min() == counts.max():
        return counted(counts[0], "rating")
    return (
        f"{counts.min():,} to {counts.max():,} ratings, median {np.median(counts):g}; "
        f"{np.sum(counts == 1):,} {once}"
    )
