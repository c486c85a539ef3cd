"""What a slice remembers of how it was cut, and the signs of a cut that nobody declared."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from bayesirr.data.cells import Labels
from bayesirr.data.design import ItemScores

# Each sign is raised when chance alone would show it less often than this, even at IRR 0.
FALSE_ALARM = 0.01
FEWEST_ITEMS = 10


@dataclass(frozen=True)
class Round:
    """Enough of a whole round to simulate others like it.

    `n_items[n]` items had n ratings. Whole scores have their `values` and `cuts`, as in `Points`.
    """

    n_items: tuple[int, ...]
    values: tuple[float, ...] = ()
    cuts: tuple[float, ...] = ()


@dataclass(frozen=True)
class Slice:
    """The `keep` `share` of some items, by mean score or else by a `rank` column.

    Those items were the `whole` round, or else the slice that this one is `within`. `partial`
    says that ratings have been dropped since the cut.
    """

    keep: str
    share: float
    rank: str | None
    whole: Round
    within: "Slice | None" = None
    partial: bool = False

    def cut(self, keep: str, share: float, rank: str | None) -> "Slice":
        """A slice of this one. The top half of the top half is the top quarter."""
        if (keep, rank) == (self.keep, self.rank) and not self.partial:
            return replace(self, share=self.share * share)
        return Slice(keep, share, rank, self.whole, self)

    @property
    def steps(self) -> list["Slice"]:
        """Each cut, from the first."""
        return [*self.within.steps, self] if self.within else [self]

    @property
    def repeatable(self) -> bool:
        """Whether the scores alone decided what was kept, so that a simulation can do the same."""
        return all(step.rank is None and not step.partial for step in self.steps)

    @property
    def call(self) -> str:
        """The call that estimates the full range, or '' if this is not one cut by mean score."""
        if self.within or not self.repeatable:
            return ""
        return f'fit_irr(ratings, selected=Selected("{self.keep}", share={self.share:.4g}))'

    @property
    def advice(self) -> str:
        """How to get the reliability of the whole round."""
        if self.call:
            return f"For the full range, use {self.call}."
        return (
            "For the full range, analyse the whole round: `selected` corrects only for one cut by "
            "mean score, with all of the kept items."
        )

    @classmethod
    def from_record(cls, record: dict[str, Any] | None) -> "Slice | None":
        """The slice that `dataclasses.asdict` described."""
        if record is None:
            return None
        whole = Round(**{name: tuple(values) for name, values in record["whole"].items()})
        within = cls.from_record(record["within"])
        return replace(cls(**record), whole=whole, within=within)

    def __str__(self) -> str:
        order = "mean score" if self.rank is None else f"'{self.rank}'"
        text = f"the {self.keep} {100 * self.share:.3g}% by {order}"
        if self.partial:
            text = f"part of {text}"
        return f"{text} of {self.within}" if self.within else text


@dataclass(frozen=True)
class Sign:
    """Why ratings look selected. `kept` is +1 if it was high scores, −1 if low, 0 if unclear."""

    reason: str
    kept: int


def sign_of_selection(item: Labels, rater: Labels | None, score: np.ndarray) -> Sign | None:
    """Compare the item means with those of the same scores shuffled among items (our method).

    Shuffling gives IRR 0 on the round's own scale, and real differences only spread the means
    further. So means that vary less than the shuffled ones, or stop short of them, were cut.
    """
    seen = ItemScores.of(item.codes, score)
    n_items = len(seen.size)
    if n_items < FEWEST_ITEMS or not seen.within.any():
        return None
    shuffles = _shuffles(item, rater, score, seen)
    margin = 1e-9 * np.ptp(score)
    below = np.mean([np.sum(x.mean < seen.mean.min() - margin) for x in shuffles])
    above = np.mean([np.sum(x.mean > seen.mean.max() + margin) for x in shuffles])
    # The number of means past an edge is nearly Poisson, and none were seen.
    cut_off = np.exp(-max(below, above)) < FALSE_ALARM
    if cut_off and np.exp(-min(below, above)) >= FALSE_ALARM:
        return Sign("item means are cut off sharply at one end", 1 if below > above else -1)

    def squares(items: ItemScores) -> np.ndarray:
        return np.array([items.size @ (items.mean - score.mean()) ** 2, items.within.sum()])

    with np.errstate(invalid="ignore", divide="ignore"):
        between, within = squares(seen) / np.mean([squares(x) for x in shuffles], axis=0)
        chance = scipy.special.fdtr(n_items - 1, len(score) - n_items, between / within)
    if cut_off or chance < FALSE_ALARM:
        return Sign("item means vary far less than noise alone would make them", 0)
    return None


def _shuffles(
    item: Labels, rater: Labels | None, score: np.ndarray, seen: ItemScores
) -> list[ItemScores]:
    # A fixed order and seed, so that the order of the file's rows does not decide the advice.
    rows = np.lexsort([score, seen.mean[item.codes]])
    rng = np.random.default_rng(0)
    # The severity of a rater who scores many of the items cancels between them. It is not noise,
    # so such a rater's scores are shuffled only among themselves.
    pile = np.zeros(len(score), int)
    if rater is not None:
        busy = rater.counts >= max(len(seen.size) / 10, FEWEST_ITEMS / 2)
        pile = np.where(busy[rater.codes], rater.codes + 1, 0)[rows]
    places = item.codes[rows][np.argsort(pile, kind="stable")]
    ordered = score[rows]
    return [
        ItemScores.of(places, ordered[np.argsort(pile + rng.random(len(score)))])
        for _ in range(np.clip(200_000 // len(score), 1, 100))
    ]
