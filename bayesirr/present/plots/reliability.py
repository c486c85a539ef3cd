"""Plots of ratings and of their reliability."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.result import in_words
from bayesirr.data.order import best_first
from bayesirr.data.ratings import Ratings
from bayesirr.models.classical import ClassicalIcc
from bayesirr.models.coefficients import BAND_EDGES, BANDS
from bayesirr.models.comparison import IrrComparison, compare_irr
from bayesirr.models.estimate import IrrEstimate
from bayesirr.models.fit import IrrFit
from bayesirr.models.groups import GroupedFit
from bayesirr.present.plots import style
from bayesirr.present.plots.style import BLUE, GREY, INK, ORANGE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN_ITEMS = 3000
ONE_RATER = "Reliability of one rater"


def ordered_scores(ratings: Ratings, ax: "Axes") -> None:
    """Every score, with items in order of their mean: Figure 1 of Erosheva et al. (2021)."""
    ratings = ratings.pre_scores_or_all()
    means = ratings.items.mean
    order = best_first(ratings) if ratings.best else np.argsort(means, kind="stable")
    place, step = np.argsort(order)[ratings.item.codes], -(-len(order) // MOST_DRAWN_ITEMS)
    drawn = place % step == 0
    scores, values = ratings.score[drawn], np.unique(ratings.score)
    jittered = 1 < len(values) <= 15
    if jittered:
        scores = scores + np.diff(values).min() * np.random.default_rng(0).uniform(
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
        label="One score" + " (spread a little, to show ties)" * jittered,
    )
    ax.plot(
        np.arange(1, len(order) + 1)[::step],
        means[order][::step],
        color=INK,
        label="The item's mean",
    )
    sampled = f" (1 in {step:,} is drawn)" * (step > 1)
    ax.set_xlabel(f"Items, from the {'best' if ratings.best else 'lowest'} mean score{sampled}")
    ax.set_ylabel("Score" + (f" ({ratings.best} is best)" if ratings.best else ""))
    if ratings.grades:
        ax.set_yticks(ratings.points, [style.plain(grade) for grade in ratings.grades])
        ax.set_ylabel("Grade")
    style.whole_ticks(ax, "x")
    style.legend(ax)


def reliability_axis(ax: "Axes") -> None:
    """IRR from 0 to 1 under a density, with Cicchetti's bands named."""
    edges = np.array([0, *BAND_EDGES, 1])
    for edge in BAND_EDGES:
        ax.axvline(edge, color=GREY, linewidth=0.5, linestyle=":", zorder=0)
    for name, middle in zip(BANDS, (edges[1:] + edges[:-1]) / 2, strict=True):
        ax.text(
            middle,
            0.98,
            name,
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
            color="#666666",
            size="small",
        )
    ax.set(xlim=(0, 1), xlabel=ONE_RATER, yticks=[])
    ax.spines["left"].set_visible(False)


def even_draws(fit: IrrFit) -> np.ndarray:
    """Evenly spaced quantiles of IRR, of which the exact engine has as many as a curve needs."""
    n = 200_000 if fit.engine == "exact" else fit.n_draws
    return fit.irr_quantiles((np.arange(n) + 0.5) / n)


def posterior(fit: IrrFit, ax: "Axes", *, level: float = 0.95) -> None:
    """The posterior of IRR, beside its prior and REML."""
    beside(compare_irr(fit), ax, level=level)


def beside(pair: IrrComparison, ax: "Axes", *, level: float = 0.95) -> None:
    """The posterior density, with both intervals under it."""
    x, height = style.density(even_draws(pair.fit))
    ax.fill_between(x, height, color=BLUE, alpha=0.3, linewidth=0)
    ax.plot(x, height, color=BLUE, linewidth=1)
    method = pair.estimate.method.upper() + " in the kept items" * bool(pair.fit.selected)
    top = height.max()
    marks: Any = (("Posterior", pair.fit, BLUE, "o"), (method, pair.estimate, ORANGE, "s"))
    for row, (name, result, colour, marker) in enumerate(marks, 1):
        values = result.summary(level=level).loc["irr_1"].iloc[:3]
        estimate, lower, upper = np.clip(values.to_numpy(float), 0, 1)
        ax.hlines(-0.07 * top * row, lower, upper, colors=colour, linewidth=2)
        ax.plot(
            estimate,
            -0.07 * top * row,
            marker,
            color=colour,
            clip_on=False,
            label=f"{name}: {in_words(values)}",
        )
    prior = style.density(pair.fit.prior.draw_irr(np.random.default_rng(0), 200_000), 0.012)
    ax.plot(*prior, color=GREY, linestyle="--", linewidth=1, label="Prior")
    reliability_axis(ax)
    ax.set(
        ylim=(-0.21 * top, 1.14 * top), xlabel=f"{ONE_RATER}, with {style.percent(level)} intervals"
    )
    style.legend(ax)


def bootstrap(result: IrrEstimate, ax: "Axes") -> None:
    """The bootstrap refits about the estimate."""
    values = result.summary().loc["irr_1"]
    if result.n_boot:
        refits = result.replicates["irr_1"].clip(0, 1)
        bins = int(np.clip(4 / max(refits.std(ddof=0), 1e-3), 40, 400))
        ax.hist(
            refits,
            bins,
            range=(0, 1),
            color=ORANGE,
            alpha=0.4,
            label=f"{result.n_boot:,} bootstrap refits",
        )
        ax.margins(y=0.14)
    label = f"{result.method.upper()}: {in_words(values)}"
    ax.axvline(max(values["estimate"], 0), ymax=0.9, color=ORANGE, clip_on=False, label=label)
    reliability_axis(ax)
    style.legend(ax)


def groups(fit: GroupedFit, ax: "Axes", *, level: float = 0.95, quantity: str = "irr_1") -> None:
    """One quantity in each group."""
    summary = fit.summary(level=level)
    checks.choice("quantity", quantity, list(summary.index.unique("quantity")))
    table = summary.xs(quantity, level="quantity")
    style.forest(ax, table.index, table)
    if quantity != "mean":
        ax.set_xlim(0, 1.1 * table["upper"].max())
    ax.set(
        xlabel=f"{_named(quantity)}, with {style.percent(level)} interval",
        ylabel=style.plain(fit.by),
    )


def noise(fit: GroupedFit, ax: "Axes", *, level: float = 0.95) -> None:
    """Reviewer noise in each group."""
    groups(fit, ax, level=level, quantity="sd_residual")


def differences(
    fit: GroupedFit, ax: "Axes", *, level: float = 0.95, quantity: str = "sd_residual"
) -> None:
    """The posterior of each difference between groups."""
    gaps = fit.differences(level=level)
    gaps = gaps[gaps["quantity"] == checks.choice("quantity", quantity, ("irr_1", "sd_residual"))]
    style.forest(
        ax, [f"{a} − {b}" for a, b in zip(gaps["group"], gaps["reference"], strict=True)], gaps
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(f"{_named(quantity)}: difference, with {style.percent(level)} interval")


def _named(quantity: str) -> str:
    return {"irr_1": ONE_RATER, "sd_residual": "Rater noise (SD)"}.get(quantity, quantity)


def classical(result: ClassicalIcc, ax: "Axes", *, level: float = 0.95) -> None:
    """The six forms."""
    table = result.summary(level=level)[["estimate", "lower", "upper"]].clip(lower=-1)
    style.forest(ax, table.index, table, ORANGE)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(right=1)
    ax.set_xlabel(f"Intraclass correlation, with {style.percent(level)} confidence interval")
