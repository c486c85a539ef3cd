"""Reliability across restricted ranges: the `restrict` and `demo` commands."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common.result import INTERVAL, NOT_CONVERGED, in_words, percent
from bayesirr.models.comparison import IrrComparison, compare_irr
from bayesirr.models.fitting import fit_irr
from bayesirr.models.simulate import simulate_ratings
from bayesirr.present import flags, style
from bayesirr.present.flags import Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, ORANGE, RED
from bayesirr.present.view import Story, drawing, story_of
from bayesirr.present.views.ratings import ordered_scores
from bayesirr.studies.restriction import RangeRestriction, range_restriction
from bayesirr.studies.sweep import OK

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(RangeRestriction, "curves", "keep", "predicted")
def curves(
    result: RangeRestriction, ax: "Axes", *, keep: str | None = None, predicted: bool = True
) -> None:
    """REML and the posterior against the share kept: Figures 2 and 3 of Erosheva et al. (2021)."""
    ends = style.each_end(result.table, ax, keep)
    coarse = result.table["share"].nunique() <= 12
    for each, rows in ends.values():
        if predicted and result.has_band:
            band = rows[rows["method"] == "reml"][["keep", "share", "x"]].merge(result.predicted)
            _expected(each, band, coarse)
        _estimates(result, each, rows, coarse)
    shown = pd.concat([rows for _, rows in ends.values()])
    top = np.nanmax([0.1, shown["upper"].max()])
    ax.set(ylim=(-0.02 * top, min(1.02, 1.08 * top)), ylabel=result.quantity)
    style.legend_over([each for each, _ in ends.values()], 2)


def _expected(ax: "Axes", band: pd.DataFrame, coarse: bool) -> None:
    label = "REML expected if review works equally well throughout"
    limits = band["x"], band["lower"], band["upper"]
    if coarse:
        ax.vlines(*limits, colors="#dcdcdc", linewidth=14, label=label)
    else:
        outline: Any = {"facecolor": "none", "edgecolor": "#777777", "linewidth": 0.6}
        ax.fill_between(*limits, hatch="//", alpha=0.55, label=label, **outline)


def _estimates(result: RangeRestriction, ax: "Axes", table: pd.DataFrame, coarse: bool) -> None:
    bayes = "Posterior, latent scale" if result.options.model.latent else "Posterior"
    for method, name, colour, nudge in (("bayes", bayes, BLUE, 1), ("reml", "REML", ORANGE, -1)):
        rows = table[table["method"] == method]
        label = f"{name}, with {percent(result.options.level)} interval"
        if coarse:
            x = rows["x"] + nudge
            ax.vlines(x, rows["lower"], rows["upper"], colors=colour)
            marks = "o-" if nudge > 0 else "s-"
            ax.plot(
                x, rows["estimate"], marks, color=colour, linewidth=0.7, markersize=5, label=label
            )
        else:
            dash = "-" if nudge > 0 else "--"
            # The posterior's fill lies over REML's, since a blend of the two is grey.
            fill: Any = (
                {"color": "#b4d4e8", "zorder": 0.6}
                if nudge > 0
                else {"color": "#f9e0cc", "zorder": 0.5}
            )
            ax.fill_between(rows["x"], rows["lower"], rows["upper"], linewidth=0, **fill)
            ax.plot(rows["x"], rows["estimate"], dash, color=colour, linewidth=1.8, label=label)
            if nudge < 0:
                ax.plot(rows["x"], rows[["lower", "upper"]], color=colour, linewidth=0.4, alpha=0.7)
    failed = table[table["status"] == NOT_CONVERGED]
    if len(failed):
        ax.plot(failed["x"], failed["estimate"], "x", color=RED, label="Not converged")


@drawing(RangeRestriction, "scores")
def scores(result: RangeRestriction, ax: "Axes") -> None:
    """Every score, with items in the sweep's order."""
    ordered_scores(result.ratings, ax, result.rank)


def _ranges(result: RangeRestriction) -> dict[str, list[dict[str, Any]]]:
    """What the explorer says of each subset."""
    table = result.table
    total = result.ratings.n_items
    reml, bayes = (table[table["method"] == x].to_dict("records") for x in ("reml", "bayes"))
    bands: list[Any] = (
        result.predicted.to_dict("records") if result.has_band else [None] * len(reml)
    )
    found: dict[str, list[dict[str, Any]]] = {}
    for first, second, band in zip(reml, bayes, bands, strict=True):
        n = first["n_items"]
        # A subset has at least two items, which in a small round is more than the smallest shares.
        if first["share"] * total < 1.5 and first["share"] < table["share"].max():
            continue
        which = f"the {first['keep']} {percent(first['share'])}"
        text = f"Reliability among {which}: {n:,} of {total:,} items."
        if n < style.FEWEST_DRAWN:
            text += " That is too few to say much."
        said = {
            name: in_words([row[x] for x in INTERVAL]) if row["status"] == OK else row["status"]
            for name, row in (("reml", first), ("bayes", second))
        }
        known = band is not None and not np.isnan(band["lower"])
        said["predicted"] = f"{band['lower']:.2f} to {band['upper']:.2f}" if known else ""
        subset = {"share": first["share"], "part": n / total, "text": text}
        subset["fitted"] = first["status"] == OK
        found.setdefault(first["keep"], []).append(subset | said)
    return found


def _at_the_top(result: RangeRestriction) -> str:
    rows = result.table.query("method == 'bayes' and keep == 'top' and status == 'ok'")
    if len(rows) < 2 or rows["share"].max() < 1:
        return ""
    top = rows.loc[(rows["share"] - 0.2).abs().idxmin()]
    if top["share"] == 1:
        return ""
    return (
        f"Among the best {percent(top['share'], 0)} of items alone, reliability is "
        f"{in_words(top[INTERVAL])}. A lower figure than over all items is expected there, even "
        "when review works well."
    )


@story_of.register
def _restriction(result: RangeRestriction) -> Story:
    hatched = (
        " The grey or hatched area is where the orange line should run if review works equally "
        f"well at every level of merit. {result.verdict}"
    )
    return Story(
        "What if only the best or the worst items are counted?",
        "Items chosen for having similar scores differ little, so reliability among them looks low "
        "even when review works well. The standard method, REML, often reports exactly zero. A "
        "figure from funded items alone therefore says little about the review as a whole.",
        {
            "scores": "Every score. The closer the dots lie to the line, the more raters agree.",
            "curves": f"Reliability as fewer items are kept, by the {result.options.model.title}. "
            "The tiniest subsets are not drawn." + (hatched if result.has_band else ""),
        },
        f"IRR was estimated again in {len(result.table) // 2} subsets of the top or bottom "
        "items, ordered by "
        f"{result.rank or 'mean score'} (Erosheva et al. 2021).",
        _at_the_top(result),
        ("erosheva",),
        part="reliability",
        ranges=_ranges(result),
    )


@command(
    "reliability among the top or bottom share of items",
    (
        flags.SUBSETS
        | {
            "quantity": Flag("irr_1|irr_k", "one rater, or the mean"),
            "model": Flag("one_way|ordinal", "the Bayesian model"),
        }
        | flags.FAMILY
        | flags.K
        | flags.ENGINE
        | flags.PRIOR
        | flags.BOOT
        | flags.SAMPLING
    ),
)
def restrict(given: Given) -> Outcome:
    """The sweep."""
    ratings = given.ratings()
    given.will_draw(RangeRestriction)
    return Outcome([range_restriction(ratings, **given)])


@command(
    "analyse a simulated grant round, and draw its restriction figure", (flags.ENGINE | flags.SEED)
)
def demo(given: Given) -> Outcome:
    """A simulated round whose true IRR is 0.35."""
    given.will_draw(IrrComparison, RangeRestriction)
    options: dict[str, Any] = {"seed": 1} | given
    ratings = simulate_ratings(n_items=150, n_raters=3, irr=0.35, seed=options["seed"])
    return Outcome(
        [compare_irr(fit_irr(ratings, **options)), range_restriction(ratings, **options)]
    )
