"""Several scores in each rating, and the weights that make one total of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, listed, quoted
from bayesirr.common.result import percent
from bayesirr.data.scores import Scale, scale_points

TOTAL = "total"
MOST_CRITERIA = 20
# The finest scale on which the panel model places a total.
MOST_TOTAL_POINTS = 41


def checked_weights(names: list[str], weights: Any) -> np.ndarray:
    """A list or a mapping of weights, scaled to add up to 1. By default they are equal."""
    if weights is None:
        weights = [1] * len(names)
    elif isinstance(weights, Mapping):
        by_name = {str(name): weight for name, weight in weights.items()}
        if set(by_name) != set(names):
            raise RatingsError(f"`weights` must name exactly {quoted(names, most=MOST_CRITERIA)}.")
        weights = [by_name[name] for name in names]
    values = np.array(
        [checks.at_least("weights", x, 0) for x in checks.several("weights", weights)]
    )
    if len(values) != len(names) or not values.any():
        raise RatingsError(
            f"`weights` needs one number for each of the {len(names)} columns in `score`, and at "
            "least one above 0."
        )
    return values / values.sum()


@dataclass(frozen=True, eq=False)
class Criteria:
    """`values` is shaped (rating, criterion), with NaN for a blank. `scale` is each criterion's."""

    names: list[str]
    weights: np.ndarray
    values: np.ndarray
    scale: Scale | None

    def take(self, rows: np.ndarray) -> "Criteria":
        """Some of the ratings."""
        return replace(self, values=self.values[rows])

    def weighted(self, weights: Any) -> "Criteria":
        """The same under other weights."""
        return replace(self, weights=checked_weights(self.names, weights))

    @property
    def total(self) -> np.ndarray:
        """Each rating's weighted mean of the criteria that it has."""
        given = ~np.isnan(self.values)
        with np.errstate(invalid="ignore"):
            means = np.where(given, self.values, 0) @ self.weights / (given @ self.weights)
        # Equal totals must be equal to the last digit, or rounding error would rank them.
        largest = np.max(np.abs(self.values), where=given, initial=1e-100)
        return means.round(12 - int(np.ceil(np.log10(largest))))

    @property
    def points(self) -> np.ndarray | None:
        """Even points across the scale: those that the totals can take, unless they are many."""
        if self.scale is None:
            return None
        own = scale_points(self.scale)
        moves = np.outer(self.weights, own - own[0]) / np.ptp(own)
        for n_steps in range(1, MOST_TOTAL_POINTS):
            if np.allclose(moves * n_steps, np.round(moves * n_steps), rtol=0, atol=1e-6):
                break
        return np.linspace(own[0], own[-1], n_steps + 1)

    def __str__(self) -> str:
        n_partial = np.isnan(self.values).any(axis=1).sum()
        return self._mean() + (f" ({n_partial:,} lack some, and use the rest)" if n_partial else "")

    def _mean(self) -> str:
        if np.ptp(self.weights) == 0:
            return f"the mean of {listed(self.names, most=MOST_CRITERIA)}"
        shares = [percent(round(weight, 3)) for weight in self.weights]
        parts = [f"{name} ({share})" for name, share in zip(self.names, shares, strict=True)]
        return f"the weighted mean of {listed(parts, most=MOST_CRITERIA)}"
