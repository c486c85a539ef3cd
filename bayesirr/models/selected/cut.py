"""Where a slice was cut, which of its items can be used, and how far it must be extrapolated."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import percent
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import MOST_STEPS

SMALLEST_SHARE = 0.001
# Chosen on real data by benchmarks/selection_validation.py.
EXTRAPOLATION_SD = 0.35


@dataclass(frozen=True)
class Selected:
    """These ratings are of the `keep` ("top" or "bottom") `share` of items, by mean score."""

    keep: str
    _: KW_ONLY
    share: float

    def __post_init__(self) -> None:
        checks.choice("keep", self.keep, ("top", "bottom"))
        checks.at_least("share", checks.share("share", self.share, one=True), SMALLEST_SHARE)
        object.__setattr__(self, "share", float(self.share))

    def __str__(self) -> str:
        return f"the {self.keep} {percent(self.share)}"


def common_step(values: np.ndarray) -> float | None:
    """The longest step that divides every gap between sorted values, unless it is very short."""
    span = values[-1] - values[0]
    if len(values) > MOST_STEPS:
        return None
    for n_steps in range(len(values) - 1, MOST_STEPS):
        places = (values - values[0]) * n_steps / span
        if np.abs(places - places.round()).max() < 1e-4:
            return float(span / n_steps)
    return None


@dataclass(frozen=True, eq=False)
class Cut:
    """A slice, with its scores multiplied by `sign` so that the kept end is the high one.

    `mean` is the lowest kept mean. Which of the items with that mean were kept depends on a rule
    that we are not told. So only the items `above` it are used, and the others are `n_unseen`.
    """

    sign: int
    mean: float
    above: np.ndarray
    n_unseen: float

    @classmethod
    def of(cls, ratings: Ratings, keep: str, share: float) -> "Cut":
        """Refuses a slice that has nothing above its cut."""
        sign = ratings.direction("`selected`") * (1 if keep == "top" else -1)
        means = sign * ratings.items.mean
        above = means > means.min() + 1e-9 * np.ptp(ratings.score)
        if not above.any():
            raise RatingsError(
                "Every kept item has the same mean score, so the slice cannot show how reliable "
                "the full range is. It needs items with at least two different means.",
                "every kept item has the same mean",
            )
        return cls(sign, float(means.min()), above, len(means) / share - above.sum())

    @property
    def share_above(self) -> float:
        """The share of the whole round that is used."""
        return float(self.above.sum() / (self.above.sum() + self.n_unseen))

    @property
    def extrapolation_sd(self) -> float:
        """The SD of the error in the logit of IRR that comes from real scores fitting no model."""
        return float(EXTRAPOLATION_SD * np.sqrt(1 - self.share_above))

    def last_sums(self, sizes: np.ndarray, origin: float, step: float) -> np.ndarray:
        """For each number of ratings, the highest sum of steps from `origin` that is unseen."""
        return np.floor(sizes * (self.mean - origin) / step + 1e-3)

    def describe_ties(self) -> str:
        """What became of the items at the cut, or '' if there is only one."""
        if (n_tied := int(np.sum(~self.above))) == 1:
            return ""
        return (
            f"The {counted(n_tied, 'item')} tied at the cut are counted with the unseen ones, so "
            "it does not matter how ties were broken."
        )


def simulate_slice(
    ratings: Ratings,
    share: float,
    simulate: Callable[[np.ndarray], np.ndarray],
    sign: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Scores in place of a slice's. `simulate` gives those of a whole round from its item codes."""
    sizes = ratings.item.counts
    # Many more items than the round had, so that enough of each size are kept.
    pool = np.tile(sizes, int(np.ceil(3 / share)))
    item = np.repeat(np.arange(len(pool)), pool)
    score = simulate(item)
    means = sign * np.bincount(item, score) / pool
    order = np.lexsort([rng.random(len(pool)), -means.round(9)])
    kept = np.arange(len(pool)) < share * len(pool)
    first_row = np.cumsum(pool) - pool
    own_rows = np.argsort(ratings.item.codes, kind="stable")
    result = np.empty(len(ratings))
    for size in np.unique(sizes):
        wanted = np.sum(sizes == size)
        of_size = pool[order] == size
        best = order[of_size][: max(wanted, kept[of_size].sum())]
        rows = first_row[rng.choice(best, wanted, replace=False), None] + np.arange(size)
        result[own_rows[np.repeat(sizes == size, sizes)]] = score[rows.ravel()]
    return result


def slice_methods(selected: Selected) -> str:
    """What a methods section says of the selection."""
    return (
        f"Only {selected} of items was seen. The rest, and those tied at the cut, were treated as "
        "censored, and an error of extrapolation was allowed for, by bayesirr's own method."
    )


def slice_note(selected: Selected) -> str:
    """What a reader of any full-range estimate should know."""
    return (
        f"These are estimates for the full range, extrapolated from {selected}. They hold only if "
        "the items were selected on the mean of these same scores."
    )
