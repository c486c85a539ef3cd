"""The ratings themselves."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr.data.inspection import Preview, inspect_file
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings
from bayesirr.data.remarks import unused_note
from bayesirr.data.scale import SHORT_SCALE
from bayesirr.decisions.explanation import as_given, scores_by_item
from bayesirr.present import style
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, INK
from bayesirr.present.view import Story, drawing, story_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN_ITEMS = 3000


@drawing(Ratings, "scores")
def ordered_scores(ratings: Ratings, ax: "Axes", rank: str | None = None) -> None:
    """Every score, with items in order of their mean: Figure 1 of Erosheva et al. (2021)."""
    ratings = ratings.pre_scores_or_all()
    means = ratings.items.mean
    order = best_first(ratings, rank=rank) if ratings.best else np.argsort(means, kind="stable")
    place = np.argsort(order)[ratings.item.codes]
    step = -(-len(order) // MOST_DRAWN_ITEMS)
    drawn = place % step == 0
    scores = ratings.score[drawn]
    points = np.unique(ratings.score)
    jittered = 1 < len(points) <= 15
    if jittered:
        scores = scores + np.diff(points).min() * np.random.default_rng(0).uniform(
            -0.14, 0.14, len(scores)
        )
    few = len(scores) <= 600
    ax.scatter(
        place[drawn] + 1,
        scores,
        s=13 if few else 4,
        color=BLUE,
        alpha=0.65 if few else 0.35,
        linewidth=0,
        rasterized=not few,
        label="One score (spread a little, to show ties)" if jittered else "One score",
    )
    ax.plot(
        np.arange(1, len(order) + 1)[::step],
        means[order][::step],
        color=INK,
        label="The item's mean",
    )
    sampled = f" (1 in {step:,} is drawn)" if step > 1 else ""
    by = f"the {'best' if ratings.best else 'lowest'} mean score"
    ax.set_xlabel(f"Items, from {f'the lowest {style.plain(rank)}' if rank else by}{sampled}")
    ax.set_xlim(0.5, len(order) + 0.5)
    ax.set_ylabel("Score" + (f" ({ratings.best} is best)" if ratings.best else ""))
    if len(points) <= SHORT_SCALE:
        ax.set_yticks(points)
    if ratings.grades:
        ax.set_yticks(ratings.points, [style.plain(grade) for grade in ratings.grades])
        ax.set_ylabel("Grade")
    style.whole_ticks(ax, "x")
    style.legend(ax)


@story_of.register
def _ratings(ratings: Ratings) -> Story:
    return Story(
        "What was scored?",
        "Each item was scored by one or more raters.",
        {"scores": "Every score. The closer the dots lie to the line, the more the raters agree."},
        f"The data were {ratings.headline()}.",
        " ".join(filter(None, [f"There are {ratings.headline()}.", unused_note(ratings)])),
        tables={"Every item, with its scores": scores_table(ratings)},
    )


def scores_table(ratings: Ratings) -> pd.DataFrame:
    """Each item's scores and their mean, in the natural order of the labels."""
    scores = scores_by_item(ratings)
    names = ratings.item.sorted().names
    rows = [(", ".join(as_given(scores[x], ratings.grades)), scores[x].mean()) for x in names]
    return pd.DataFrame(rows, pd.Index(names, name="Item"), ["Scores", "Mean score"])


@command("show how a file is read or, with no flags, its columns and a likely command", {})
def check(given: Given) -> Outcome:
    """The file as it was understood."""
    if "file" in given and given.keys() <= {"file", "sheet", "encoding"}:
        return Outcome([inspect_file(given.pop("file"), **given)])
    ratings = given.ratings()
    return Outcome([ratings, Preview(ratings)])
