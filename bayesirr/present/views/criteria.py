"""Several criteria, and the awards that depend on their weights: the `criteria` command."""

from typing import TYPE_CHECKING

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, quoted
from bayesirr.common.result import Result, percent
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fitting import fit_criteria
from bayesirr.present import flags, style
from bayesirr.present.flags import FUNDING
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREEN, GREY, INK
from bayesirr.present.view import Story, drawing, fit_cites, fit_methods, story_of
from bayesirr.present.views.checks import trace
from bayesirr.studies.weighting import WeightSensitivity, weight_sensitivity

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@drawing(CriteriaFit, "criteria", "level")
def each_criterion(fit: CriteriaFit, ax: "Axes", *, level: float = 0.95) -> None:
    """Each criterion's IRR and the total's, with a table of the correlations to the right."""
    table = fit.summary(level=level)
    names = fit.criteria.names
    n = len(names)
    labels = [f"{at + 1}. {style.plain(name, 22)}" for at, name in enumerate(names)]
    style.forest(ax, [*labels, "Total"], table, [BLUE] * n + [INK])
    matrix = np.full((n, n), np.nan)
    for row in fit.correlations(level=level).itertuples():
        cell = names.index(row.first), names.index(row.second)
        matrix[cell if row.part == "merit" else cell[::-1]] = row.estimate
    edges = np.linspace(1.1, 2.1, n + 1)
    ax.pcolormesh(
        edges, np.arange(n + 1) - 0.5, matrix, cmap="PuOr", vmin=-1.8, vmax=1.8, edgecolors="white"
    )
    middles = (edges[1:] + edges[:-1]) / 2
    for at, x in enumerate(middles):
        ax.text(x, at, f"{at + 1}", ha="center", va="center", weight="bold", size="small")
        for other in sorted(set(range(n)) - {at}) if n <= 10 else []:
            size = "small" if n <= 6 else "xx-small"
            ax.text(x, other, f"{matrix[other, at]:.2f}", ha="center", va="center", size=size)
    key = "Correlations of merit (upper right)\nand of raters' errors (lower left)"
    ax.text(1.6, n - 0.35, key, ha="center", va="top", size="small")
    ax.set(xlim=(0, 2.1), xticks=np.linspace(0, 1, 3 if style.is_narrow(ax) else 6))
    ax.spines["bottom"].set_bounds(0, 1)
    ax.set_xlabel(f"{style.ONE_RATER}, with {percent(level)} interval", loc="left")


@drawing(CriteriaFit, "trace", "quantity")
def trace_of_total(fit: CriteriaFit, ax: "Axes", *, quantity: str = "irr_1") -> None:
    """The draws of the weighted mean's figures."""
    trace(fit.total, ax, quantity=quantity)


@drawing(WeightSensitivity, "awards")
def awards(result: WeightSensitivity, ax: "Axes") -> None:
    """Which weights fund each of the items that depend on them."""
    lists = result.lists.loc[result.depends_on_weights]
    shown = lists.head(style.MOST_LABELS)
    for funded, label, face in ((True, "Funded", GREEN), (False, "Not funded", "white")):
        x, y = np.nonzero(shown.to_numpy() == funded)
        ax.plot(x, y, "o", color=GREEN if funded else GREY, markerfacecolor=face, label=label)
    ax.set_xticks(
        range(len(shown)), [style.plain(x, 18) for x in shown.index], rotation=90, size="small"
    )
    ax.set_yticks(range(lists.shape[1]), [style.plain(x) for x in lists], size="small")
    ax.set(
        ylim=(lists.shape[1] - 0.5, -0.5), xlim=(-0.6, max(len(shown), 1) - 0.4), ylabel="Weights"
    )
    some = f" (the best {len(shown)} of {len(lists):,})" if len(shown) < len(lists) else ""
    ax.set_xlabel(
        f"Items that depend on the weights{some}"
        if len(lists)
        else "No award depends on the weights"
    )
    style.legend(ax)


@story_of.register
def _criteria(fit: CriteriaFit) -> Story:
    return Story(
        "How reliable is each criterion?",
        "Criteria whose merits correlate highly measure much the same thing. When a rater's errors "
        "correlate, one overall impression colours all of their scores. The total here is from "
        "this joint model, so it can differ a little from a fit of the total alone.",
        {"criteria": "The reliability of each criterion and of the total, and how they correlate."},
        fit_methods(fit.total),
        fit.by_criterion(),
        cites=fit_cites(fit.total),
        part="reliability",
    )


@story_of.register
def _weights(result: WeightSensitivity) -> Story:
    doubtful = result.depends_on_weights
    finding = f"None: the same items are funded under all {len(result.weights)} sets of weights."
    if len(doubtful):
        finding = (
            f"Under {len(result.weights)} sets of weights, {result.lists.all(axis=1).sum():,} "
            f"awards never change. These items are funded under some and not others: "
            f"{quoted(doubtful, most=12)}."
        )
    return Story(
        "Which awards depend on the weights?",
        "The ranking was made again with other weights on the criteria, with no lottery, by the "
        f"{result.fit.model.title}. A decision from another model can differ near the line.",
        {"awards": "The items that some weights fund and others do not."},
        f"The funding rule was also applied under {len(result.weights) - 1} other sets of weights.",
        finding,
        part="decision",
        tables=dict(list(result.printout().tables.items())[:1]),
    )


@command(
    "each criterion's IRR and, with a funding rule, which awards depend on the weights",
    FUNDING | flags.PRIOR | flags.K | flags.SAMPLING | flags.SAVE,
)
def criteria(given: Given) -> Outcome:
    """The joint fit."""
    if "dataset" in given:
        given.setdefault("criteria", True)
    source = given.source(whole=True)
    if not isinstance(source, Ratings | CriteriaFit):
        raise RatingsError("This saved fit is not of several criteria. Give the ratings.")
    shown = given.take("n_raters", "level")
    checks.probabilities(shown.get("level", 0.95))
    if rule := given.take(*FUNDING):
        FundingRule(**rule).check(source if isinstance(source, Ratings) else source.ratings)
    given.will_draw(CriteriaFit, *([WeightSensitivity] if rule else []))
    if isinstance(source, Ratings):
        source = fit_criteria(source, **given)
    else:
        given.refuse(["prior", "n_draws"], "with a saved fit")
    results: list[Result] = [source]
    if rule:
        results.append(weight_sensitivity(source, seed=given.get("seed"), **rule))
    return Outcome(results, {source: shown}, source)
