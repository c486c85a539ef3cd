"""What a reader should know of some scores: selection, chance agreement and unused points."""

from typing import TYPE_CHECKING

import numpy as np

from bayesirr.common.result import percent
from bayesirr.data.slices import sign_of_selection

if TYPE_CHECKING:
    from bayesirr.data.ratings import Ratings

# On a longer scale it is usual for some points to go unused.
MOST_LISTED_POINTS = 20


def selection_note(ratings: "Ratings") -> str:
    """That these items were selected, or look it, and what to do about it. Otherwise ''."""
    if ratings.slice:
        return (
            f"These items are a slice of a round: {ratings.slice}. Reliability among them is "
            "local. Items chosen for being alike differ little, so no estimate, upper limit "
            f"or posterior of it describes the review as a whole. {ratings.slice.advice}"
        )
    pre = ratings.pre_scores_or_all()
    sign = sign_of_selection(pre.item, pre.rater, pre.score)
    if sign is None:
        return ""
    keep = "bottom" if ratings.best and sign.kept == -ratings.direction("") else "top"
    return (
        f"These ratings look selected: {sign.reason}. If only some items were kept, such as "
        "the funded ones, reliability among them understates that of the review. For the full "
        f'range, use fit_irr(ratings, selected=Selected("{keep}", share=...)) with the share '
        "that was kept."
    )


def agreement_note(ratings: "Ratings") -> str:
    """Why reliability is low although the raters mostly agree, if it is so. Otherwise ''."""
    pre = ratings.pre_scores_or_all()
    items = pre.items
    sizes = items.size[items.size > 1]
    agreed = int(np.sum(items.within[items.size > 1] == 0))
    if not 2 / 3 * len(sizes) <= agreed < len(sizes):
        return ""
    # With noise under this share of the variance, reliability is good and there is no puzzle.
    if items.within.sum() / np.sum(sizes - 1) < 0.4 * pre.score.var(ddof=1):
        return ""
    values, counts = np.unique(pre.score, return_counts=True)
    shares = counts / len(pre)
    by_chance = sum(n * np.sum(shares**size) for size, n in enumerate(np.bincount(sizes)) if n)
    rated = "items" if len(sizes) == pre.n_items else "items rated more than once"
    return (
        f"Raters agree exactly on {agreed:,} of {len(sizes):,} {rated}, and yet reliability is "
        f"not high. Both hold because {percent(shares.max(), 0)} of the scores are "
        f"{_named(ratings, values[counts.argmax()])}, so chance alone would give agreement on "
        f"about {by_chance:,.0f}. Reliability asks how well the scores tell items apart."
    )


def unused_note(ratings: "Ratings") -> str:
    """The points of a short declared scale that nobody gave, or ''."""
    if ratings.scale is None or len(ratings.scale) > MOST_LISTED_POINTS or ratings.slice:
        return ""
    given = np.unique(ratings.score)
    apart = np.abs(ratings.points[:, None] - given).min(axis=1)
    unused = [_named(ratings, x) for x in ratings.points[apart > 1e-9 * np.ptp(ratings.points)]]
    if not unused:
        return ""
    points = " or ".join(filter(None, [", ".join(unused[:-1]), unused[-1]]))
    stage = " as a pre-score" if ratings.stage and ratings.in_stage("pre").all() else ""
    used = len(ratings.scale) - len(unused)
    return f"Nobody gave {points}{stage}: the scores use {used} of {len(ratings.scale)} points."


def _named(ratings: "Ratings", score: float) -> str:
    return ratings.grades[round(score) - 1] if ratings.grades else f"{score:g}"
