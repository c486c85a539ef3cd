"""A funder's rules, checked against the round."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, listed, quoted
from bayesirr.common.result import amount, percent
from bayesirr.data.cells import as_text
from bayesirr.data.lists import by_label, item_costs, known_labels
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.merits import Pooled, checked_pooling
from bayesirr.decisions.ranks import Entries

_SPENDING = {
    "rank": "spent going down the ranking until the next item costs more than is left",
    "value": "spent to maximise the expected number of truly top items, which favours cheap ones",
}
_LIMITS = ("n_awards", "share", "budget")


@dataclass(frozen=True)
class FundingRule:
    """How much there is to give, and how. See `Fit.decide`."""

    n_awards: int | Mapping[str, int] | None = None
    share: float | Mapping[str, float] | None = None
    budget: float | Mapping[str, float] | None = None
    costs: Any = None
    rule: str = "rank"
    threshold: float | str | None = None
    lottery: bool | str = False
    reserve: int | Mapping[str, int] = 0
    exclude: Any = None
    pooled: Pooled = False

    def __post_init__(self) -> None:
        n_limits = sum(getattr(self, name) is not None for name in _LIMITS)
        if n_limits > 1 or (n_limits == 0 and self.threshold is None):
            raise RatingsError(
                "Give exactly one of `n_awards`, `share` and `budget`, or a `threshold` alone."
            )
        if self.budget is not None and self.costs is None:
            raise RatingsError("A `budget` needs `costs`. Give both.")
        checks.choice("rule", self.rule, list(_SPENDING))
        object.__setattr__(self, "pooled", checked_pooling(self.pooled))
        if self.lottery not in (False, True, "all"):
            raise RatingsError(f'`lottery` is {self.lottery!r}. It must be true, false or "all".')
        if self.rule == "value" and self.budget is None:
            raise RatingsError("The value rule weighs costs. Give `budget` and `costs`.")
        if self.rule == "value" and self.lottery:
            raise RatingsError(
                "The value rule has no funding line to draw lots at. Leave out `rule` or `lottery`."
            )
        if self.lottery and n_limits == 0:
            raise RatingsError("A lottery needs a limit. Give `n_awards`, `share` or `budget`.")
        if self.lottery == "all" and self.threshold is None:
            raise RatingsError('lottery="all" is among all that reach a `threshold`. Give one.')

    def check(self, ratings: Ratings) -> None:
        """Refuse a rule that does not suit the round, before minutes are spent on a fit."""
        ratings.direction("Funding")
        entries = Entries(ratings, bool(self.pooled), self.excluded(ratings))
        self.limits(entries)
        self.reserves(entries)
        self.item_costs(entries)
        self.bar(ratings)

    def excluded(self, ratings: Ratings) -> tuple[str, ...]:
        """The labels of the items that take no part."""
        if self.exclude is None:
            return ()
        labels = [*ratings.item.names, *ratings.account.unscored]
        found = set(known_labels("exclude", self.exclude, labels, "item"))
        if found.issuperset(ratings.item.names):
            raise RatingsError("`exclude` names every item, so there is nothing to decide.")
        return tuple(sorted(found))

    def bar(self, ratings: Ratings) -> float | None:
        """The threshold as a score."""
        if self.threshold is None:
            return None
        bar = ratings.on_scale("threshold", self.threshold)
        scores = ratings.score if ratings.scale is None else ratings.points
        # Without a declared scale, allow for scores that nobody gave.
        margin = np.ptp(scores) if ratings.scale is None else 0
        if not scores.min() - margin <= bar <= scores.max() + margin:
            raise RatingsError(
                f"`threshold` is {amount(bar)}, but the scores run from {amount(scores.min())} to "
                f"{amount(scores.max())}. Give it as a score."
            )
        return bar

    def _each_pool(self, name: str, entries: Entries) -> list[Any]:
        given = getattr(self, name)
        if not isinstance(given, Mapping | pd.Series):
            return [given] * len(entries.pools)
        if self.pooled:
            raise RatingsError(f"With `pooled`, `{name}` is one number for the whole round.")
        known_labels(name, given.keys(), entries.pools, "panel")
        return by_label(name, given, entries.pools)

    def limits(self, entries: Entries) -> list[float]:
        """Each pool's number of awards, or its budget."""
        sizes = [len(items) for items in entries.pools.values()]
        if self.budget is not None:
            return [checks.at_least("budget", x, 0) for x in self._each_pool("budget", entries)]
        if self.share is not None:
            given = self._each_pool("share", entries)
            shares = [checks.share("share", x, zero=True, one=True) for x in given]
            return [int(x * size + 0.5 + 1e-9) for x, size in zip(shares, sizes, strict=True)]
        if self.n_awards is None:
            return [np.inf] * len(sizes)
        awards = [
            checks.whole("n_awards", x, least=0) for x in self._each_pool("n_awards", entries)
        ]
        if (np.array(awards) > sizes).all():
            raise RatingsError(
                f"`n_awards` is more than the items in "
                f"{'the round' if len(sizes) == 1 else 'any panel'} (at most {max(sizes):,}). It "
                "counts awards in each panel, unless `pooled`."
            )
        return np.minimum(awards, sizes).tolist()

    def reserves(self, entries: Entries) -> list[int]:
        """The length of each pool's reserve list."""
        return [checks.whole("reserve", x, least=0) for x in self._each_pool("reserve", entries)]

    def item_costs(self, entries: Entries) -> np.ndarray | None:
        """Each item's cost, if costs were given. An excluded item needs none."""
        if self.costs is None:
            return None
        return item_costs(entries.ratings, self.costs, entries.competing)

    def threshold_in_words(self) -> str:
        """The threshold as it was given."""
        return self.threshold if isinstance(self.threshold, str) else amount(self.threshold or 0)

    def in_words(self, several_panels: bool, panel: str | None = None) -> str:
        """The whole rule as a phrase, for the round or for one `panel`."""
        good = f"an adjusted score of {self.threshold_in_words()} or better"
        if all(getattr(self, name) is None for name in _LIMITS):
            return f"an award for every item with {good}"
        how = "for those most likely to be truly top"
        if self.lottery == "all":
            how = "given by a lottery"
        elif self.lottery:
            how = "with a lottery among those on the funding line"
        elif self.budget is not None:
            how = _SPENDING[self.rule]
        text = f"{self._limit_in_words(several_panels, panel)}, {how}"
        return text if self.threshold is None else f"{text}, among items with {good}"

    def _limit_in_words(self, several_panels: bool, panel: str | None) -> str:
        kind = next(name for name in _LIMITS if getattr(self, name) is not None)
        given = getattr(self, kind)

        def said(value: Any) -> str:
            if kind == "n_awards":
                return counted(int(value), "award")
            return (
                f"a budget of {amount(value)}" if kind == "budget" else f"the top {percent(value)}"
            )

        if not isinstance(given, Mapping | pd.Series):
            where = " over all panels together" if self.pooled else " in each panel"
            return said(given) + (where if several_panels else "")
        each = {as_text(name): x for name, x in given.items()}
        if panel is not None:
            return f"{said(each[panel])} in its panel"
        return listed([f"{said(x)} in {quoted([name])}" for name, x in each.items()], most=20)
