"""Reliability across restricted ranges: the `restrict` and `demo` commands."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirr.common.result import INTERVAL, NOT_CONVERGED, in_words, percent
from bayesirr.models.comparison import IrrComparison, compare_irr
from bayesirr.models.fitting import fit_irr
from bayesirr.models.simulate import simulate_ratings
from bayesirr.present import flags, style
from bayesirr.present.flags import Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, ORANGE, RED
from bayesirr.present.view import Story, drawing, story_of
from bayesirr.studies.restriction import RangeRestriction, range_restriction

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(RangeRestriction, "curves", "keep", "predicted")
def curves(
    result: RangeRestriction, ax: "Axes", *, keep: str | None = None, predicted: bool = True
) -> None:
    """REML and the posterior against the share kept: Figures 2 and 3 of Erosheva et al. (2021)."""
    table = style.placed(result.table, ax, keep)
    level = percent(result.options.level)
    coarse = table["share"].nunique() <= 12
    if predicted and result.has_band:
        band = style.placed(result.predicted, ax, keep)
        label = f"REML expected if the full-range model is true ({level})"
        if coarse:
            ax.vlines(
                band["x"], band["lower"], band["upper"], colors="#e2e2e2", linewidth=14, label=label
            )
        else:
            ax.fill_between(
                band["x"], band["lower"], band["upper"], color="#e2e2e2", linewidth=0, label=label
            )
    bayes = "Posterior, latent scale" if result.options.model.latent else "Posterior"
    for method, name, colour, nudge in (("bayes", bayes, BLUE, 1), ("reml", "REML", ORANGE, -1)):
        rows = table[table["method"] == method]
        label = f"{name}, with {level} interval"
        if coarse:
            x = rows["x"] + nudge * ax.get_xlim()[1] / 140
            ax.vlines(x, rows["lower"], rows["upper"], colors=colour)
            ax.plot(
                x,
                rows["estimate"],
                "o-" if nudge > 0 else "s-",
                color=colour,
                linewidth=0.7,
                markersize=5,
                label=label,
            )
        else:
            dash, width = ("-", 2.2) if nudge > 0 else ("--", 1.4)
            ax.plot(rows["x"], rows["estimate"], dash, color=colour, linewidth=width, label=label)
            ax.plot(rows["x"], rows[["lower", "upper"]], dash, color=colour, linewidth=0.6)
    failed = table[table["status"] == NOT_CONVERGED]
    if len(failed):
        ax.plot(failed["x"], failed["estimate"], "x", color=RED, label="Not converged")
    # The tiniest subsets have intervals that reach 1, and would flatten the rest.
    informative = table[table["share"] >= min(0.08, table["share"].max())]
    top = np.nanmax([0.1, informative["upper"].max(), table["estimate"].max()])
    ax.set(ylim=(-0.02 * top, min(1.02, 1.15 * top)), ylabel=result.quantity)
    style.legend(ax, 2)


def _at_the_top(result: RangeRestriction) -> str:
    rows = result.table.query("method == 'bayes' and keep == 'top' and status == 'ok'")
    if len(rows) < 2 or rows["share"].max() < 1:
        return ""
    top = rows.loc[(rows["share"] - 0.2).abs().idxmin()]
    whole = rows.iloc[-1]
    return (
        f"Among the best {percent(top['share'], 0)} of items alone, reliability is "
        f"{in_words(top[INTERVAL])}, "
        f"against {whole['estimate']:.2f} over all items. A lower figure is expected there even "
        "when review works well."
    )


@story_of.register
def _restriction(result: RangeRestriction) -> Story:
    hatched = (
        " The grey area is where the orange line should run if review works equally well at "
        f"every level of merit. {result.verdict}"
    )
    return Story(
        "What if only the best or the worst items are counted?",
        "Items chosen for having similar scores differ little, so reliability among them looks low "
        "even when review works well. The standard method, REML, often reports exactly zero. A "
        "figure from funded items alone therefore says little about the review as a whole.",
        {"curves": "Reliability as fewer items are kept." + (hatched if result.has_band else "")},
        f"IRR was estimated again in {len(result.table) // 2} subsets of the top or bottom "
        "items, ordered by "
        f"{result.rank or 'mean score'} (Erosheva et al. 2021).",
        _at_the_top(result),
        ("erosheva",),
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
