"""A panel's ratings in the order and orientation that the model uses."""

from functools import cached_property

import numpy as np

from bayesirr.common.errors import RatingsError, counted, quoted
from bayesirr.data.cells import groups_of
from bayesirr.data.parts import Parts
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.data.scale import midpoints

MOST_POINTS = 101
PRE, POST, NONREADER = range(3)


class Layout:
    """Ratings sorted by stage, item and rater, with categories from 0 (worst) upward.

    Labels are in natural order, so neither row order nor the direction of the scale reaches Stan.
    """

    def __init__(self, ratings: Ratings, with_parts: bool = True) -> None:
        self.with_parts = with_parts
        ratings.raters("The panel model")
        self.direction = ratings.direction("The panel model")
        points = ratings.points
        self.ratings = ratings = ratings.in_order()
        rater = ratings.raters("The panel model")
        panel = ratings.panels()
        self.item = ratings.item.codes
        self.rater = rater.codes
        self.stage = POST * ratings.in_stage("post") + NONREADER * ratings.in_stage("nonreader")
        self.item_names = ratings.item.names
        self.rater_names = rater.names
        self.panel_names = panel.names
        self.item_panel = panel.per(ratings.item)[0].codes
        self.points = points[:: self.direction]
        # The nearest point, since a weighted mean of criteria may lie between two.
        self.category = np.searchsorted(midpoints(points), ratings.score)
        if self.direction < 0:
            self.category = len(points) - 1 - self.category
        self.n_items = ratings.n_items
        self.n_panels = len(panel.names)

    def rows(self, stage: int) -> slice:
        """Where one stage's ratings are."""
        return slice(*np.searchsorted(self.stage, [stage, stage + 1]))

    def has(self, stage: int) -> bool:
        """Whether any rating is from this stage."""
        return self.rows(stage).stop > self.rows(stage).start

    @cached_property
    def pair(self) -> np.ndarray:
        """A number for each rating's (item, rater), in that order of precedence."""
        return self.item * len(self.rater_names) + self.rater

    @cached_property
    def rater_load(self) -> np.ndarray:
        """Each rater's number of pre-scores."""
        return np.bincount(self.rater[self.rows(PRE)], minlength=len(self.rater_names))

    @cached_property
    def discussed(self) -> np.ndarray:
        """Whether each item has a post-score or a non-reader's score."""
        return np.bincount(self.item[self.stage > PRE], minlength=self.n_items) > 0

    @cached_property
    def readers(self) -> "Readers":
        """The readers of the discussed items."""
        return Readers(self)

    @cached_property
    def parts(self) -> Parts:
        """The parts of each panel that have their own mean merits."""
        if not self.with_parts:
            return Parts.none(self.n_items)
        pre = self.rows(PRE)
        return Parts.of(self.item[pre], self.rater[pre], self.item_panel)

    def by_panel(self) -> list[np.ndarray]:
        """Each panel's items."""
        return groups_of(self.item_panel)

    def check(self) -> None:
        """Refuse a design that the model cannot be fitted to."""
        if len(self.points) > MOST_POINTS:
            raise RatingsError(
                f"The scale has {len(self.points)} points, over the panel model's limit of "
                f"{MOST_POINTS}. Round the scores to a coarser scale."
            )
        items = self.ratings.pre_scores().items
        if len(items.size) < 2:
            raise RatingsError("The panel model needs pre-scores of at least two items.")
        if items.size.max() < 2:
            raise RatingsError(
                "No item has two pre-scores, so merit cannot be separated from rater noise. "
                "Some items need two or more readers.",
                "no item has two pre-scores",
            )
        if not items.within.any():
            raise RatingsError(
                "The readers agree exactly on every item, so their noise cannot be estimated and "
                "there is nothing to adjust. Rank the items by their scores.",
                "the readers agree exactly on every item",
            )
        if self.n_items == self.n_panels:
            raise RatingsError(
                "Every panel has one item, so merit cannot be separated from each panel's use of "
                "the scale. Read the ratings without `panel`.",
                "every panel has one item",
            )
        others = self.rows(NONREADER)
        both = np.isin(self.pair[others], self.pair[: others.start])
        if both.any():
            raise RatingsError(
                f"In {counted(int(both.sum()), 'case')} a rater is both a reader and a non-reader "
                f"of one item ({quoted(self.item_names[np.unique(self.item[others][both])])}). "
                f"A reader's second score has the stage '{STAGES[POST]}'."
            )


class Readers:
    """Who read each discussed item, and whose scores its non-readers heard.

    A reader with a post-score and no pre-score has a latent pre-score that was never seen.
    Non-readers hear the post-scores or, for an item that has none, the pre-scores.
    """

    def __init__(self, layout: Layout) -> None:
        pre, post = layout.rows(PRE), layout.rows(POST)
        self.items = np.flatnonzero(layout.discussed)
        seen = np.flatnonzero(layout.discussed[layout.item[pre]])
        pairs = np.union1d(layout.pair[seen], layout.pair[post])
        self.item, self.rater = np.divmod(pairs, len(layout.rater_names))
        self.pre_row = np.full(len(pairs), -1)
        self.pre_row[np.searchsorted(pairs, layout.pair[seen])] = seen
        self.of_post = np.searchsorted(pairs, layout.pair[post])
        bounds = np.append(self.items, layout.n_items)
        self.start = np.searchsorted(self.item, bounds)
        stand_ins = np.flatnonzero(~np.isin(self.item, layout.item[post]))
        sources = np.r_[stand_ins, len(pairs) + np.arange(len(self.of_post))]
        source_item = np.r_[self.item[stand_ins], layout.item[post]]
        order = np.argsort(source_item, kind="stable")
        self.source = sources[order]
        self.source_start = np.searchsorted(source_item[order], bounds)

    def position(self, item: np.ndarray) -> np.ndarray:
        """Items' positions among the discussed."""
        return np.searchsorted(self.items, item)
