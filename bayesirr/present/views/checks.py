"""Checks of a fit and comparisons of several: the `diagnose` and `compare` commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Printout, Result, percent
from bayesirr.data.ratings import Ratings
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr, fit_panel
from bayesirr.models.predictive import PredictiveCheck
from bayesirr.present import flags, style, values
from bayesirr.present.flags import FITTING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREY, INK
from bayesirr.present.view import Story, drawing, story_of
from bayesirr.studies.comparing import ModelComparison, compare_models
from bayesirr.studies.expectation import PriorPredictive, prior_predictive

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STAGE_NAMES = {"pre": "Pre-scores", "post": "Post-scores", "nonreader": "Non-readers"}
NAMED_MODELS: dict[str, dict[str, Any]] = {
    "normal": {"family": "normal"},
    "ordinal": {"family": "ordinal"},
    "crossed": {"model": "crossed", "family": "normal"},
    "crossed_ordinal": {"model": "crossed", "family": "ordinal"},
}


@drawing(Fit, "check", "level")
def check_fit(fit: Fit, ax: "Axes", *, level: float = 0.95) -> None:
    """The predictive check of a fit."""
    histogram(fit.predictive_check(level=level), ax)


@drawing(Fit, "trace", "quantity")
def trace(fit: Fit, ax: "Axes", *, quantity: str = "irr_1") -> None:
    """One quantity's draws, chain by chain. They should look like one even band."""
    found = fit.quantities()
    for at, chain in enumerate(found[checks.choice("quantity", quantity, list(found))]):
        ax.plot(chain, color=style.COLOURS[at], linewidth=0.5, alpha=0.75, label=f"Chain {at + 1}")
    exact = " (independent, from the exact engine)" if fit.settings.engine == "exact" else ""
    ax.set(xlabel=f"Draw{exact}", ylabel=quantity)
    ax.margins(x=0)
    style.legend(ax, 4)


@drawing(PredictiveCheck, "check")
@drawing(PriorPredictive, "check")
def histogram(result: PredictiveCheck | PriorPredictive, ax: "Axes") -> None:
    """The histogram of scores under the model's intervals, stage by stage."""
    table = result.table
    stage, stages = pd.factorize(table["stage"])
    n_points = len(table) // len(stages)
    x = np.arange(len(table)) + stage * max(1, n_points // 6)
    ax.bar(x, table["observed"], color="#c9c9c9", label="Scores given")
    source = "Prior" if isinstance(result, PriorPredictive) else "Model"
    _expected(ax, x, table, f"{source}, with {percent(result.level)} interval")
    every = 1 if len(table) <= 15 * len(stages) else 5 * -(-len(table) // 75)
    named = np.arange(len(table)) % n_points % every == 0
    scores = table["score"][named]
    ax.set_xticks(
        x[named], [style.plain(s if isinstance(s, str) else f"{s:.3g}", 10) for s in scores]
    )
    ax.margins(y=0.12)
    for at, name in enumerate(stages if len(stages) > 1 else []):
        ax.text(
            x[stage == at].mean(),
            0.98,
            STAGE_NAMES[name],
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
        )
    ax.set(xlabel="Score", ylabel="Number of scores")
    style.legend(ax)


def _expected(ax: "Axes", x: Any, table: pd.DataFrame, label: str) -> None:
    ax.vlines(x, table["lower"], table["upper"], colors=BLUE, linewidth=1.3)
    ax.plot(x, table["estimate"], "o", color=BLUE, markersize=3, label=label)


def _against(result: PredictiveCheck, ax: "Axes", aspect: str, ticks: list[str]) -> None:
    table = result.parts[aspect]
    x = np.arange(len(table))
    ax.plot(x, table["observed"], "x--", color=INK, linewidth=0.7, label="Scores given")
    _expected(ax, x, table, f"Model, with {percent(result.level)} interval")
    ax.set_xticks(x, ticks)
    style.legend(ax)


@drawing(PredictiveCheck, "item_means")
def item_means(result: PredictiveCheck, ax: "Axes") -> None:
    """Percentiles of the items' mean scores."""
    _against(result, ax, "item_means", [f"{x}th" for x in result.parts["item_means"]["percentile"]])
    ax.set(xlabel="Percentile of the items", ylabel="Item's mean score")


@drawing(PredictiveCheck, "disagreement")
def disagreement(result: PredictiveCheck, ax: "Axes") -> None:
    """The SD within items, from the lowest means to the highest."""
    n = len(result.parts["disagreement"])
    ticks = [f"{at / n:.0%} to {(at + 1) / n:.0%}" for at in range(n)]
    _against(result, ax, "disagreement", ticks)
    ax.set(
        xlabel="Items, from the lowest mean score to the highest",
        ylabel="SD among an item's raters",
    )
    ax.set_ylim(bottom=0)


@drawing(ModelComparison, "differences", n_rows=lambda result: len(result.fits))
def differences(result: ModelComparison, ax: "Axes") -> None:
    """Each model's loss against the best."""
    table = result.table
    gap = table["difference"]
    reach = 2 * table["se"]
    limits = pd.DataFrame({"estimate": gap, "lower": gap - reach, "upper": gap + reach})
    style.forest(ax, table.index, limits)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel("Prediction of left-out items against the best model (elpd), ± 2 standard errors")


@story_of.register
def _check(result: PredictiveCheck) -> Story:
    figures = {"check": "How often each score was given, beside what the model expects."}
    if "disagreement" in result.misfits:
        figures["disagreement"] = "How far raters differ, among low- and high-scoring items."
    return Story(
        f"Does the {result.model.title} describe these scores?",
        f"The {result.model.title} was used to simulate many rounds like this one. If the real "
        "scores look unlike them, its figures deserve less trust. This says nothing of the "
        "report's other models.",
        figures,
        "The model was checked against rounds simulated from its posterior (Gabry et al. 2019).",
        f"Not wholly. {result.findings}" if result.flagged else result.findings,
        cites=("gabry",),
    )


@story_of.register
def _prior(result: PriorPredictive) -> Story:
    return Story(
        "What did the model expect before it saw the scores?",
        "A prior states what is plausible beforehand. It should leave room for the real scores.",
        {"check": "How often each score was given, beside what the prior alone expects."},
        "The prior was checked against rounds simulated from it (Gabry et al. 2019).",
        cites=("gabry",),
    )


@story_of.register
def _comparison(result: ModelComparison) -> Story:
    return Story(
        "Which model predicts best?",
        "Each item was left out in turn, and each model was scored on how well it predicted that "
        "item's scores from the rest.",
        {"differences": "How far each model falls short of the best."},
        "Models were compared by leaving out one item at a time, with Pareto-smoothed importance "
        "sampling (Vehtari et al. 2017).",
        cites=("vehtari",),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Program(Result):
    """A Stan program, for printing."""

    code: str

    def text(self, **options: Any) -> str:
        return self.code

    def printout(self) -> Printout:
        return Printout("The Stan program", {}, reading=self.code)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"stan_code": pd.DataFrame({"code": [self.code]})}


@command(
    "check a model against its scores; takes ratings or a saved fit",
    flags.MODEL
    | flags.ENGINE
    | flags.PRIOR
    | flags.COVARIATES
    | {
        "prior_predictive": Flag("", "show what the prior expects, and fit nothing"),
        "stan_code": Flag("", "print the model's Stan program in place of the check"),
    }
    | flags.SAMPLING
    | flags.SAVE,
)
def diagnose(given: Given) -> Outcome:
    """The posterior or prior predictive check."""
    source = given.source()
    wants_code = given.pop("stan_code", False)
    shown: dict[str, Any] = given.take("level") | {"seed": given.get("seed")}
    checks.probabilities(shown.get("level", 0.95))
    if not isinstance(source, Ratings):
        given.refuse({*FITTING, *flags.COVARIATES} - {"seed"}, "with a saved fit")
    if given.pop("prior_predictive", False):
        given.refuse(["engine", "n_draws"], "with --prior-predictive")
        given.will_draw(PriorPredictive)
        return Outcome([prior_predictive(source, **given | shown)])
    given.will_draw(PredictiveCheck, Fit)
    fit = fit_irr(source, **given) if isinstance(source, Ratings) else source
    result = Program(fit.stan_code()) if wants_code else fit.predictive_check(**shown)
    return Outcome([result], fit=fit)


@command(
    "compare models by how well they predict left-out items; takes ratings or saved fits",
    {
        "models": Flag(
            "NAME...",
            "of normal, ordinal, crossed, crossed_ordinal and panel (default: the first two)",
            values.words,
        )
    }
    | flags.DRAWS
    | flags.SEED,
)
def compare(given: Given) -> Outcome:
    """The comparison of saved fits, or of new ones."""
    given.will_draw(ModelComparison)
    files = checks.several("file", given.get("file", ""))
    seed = given.take("seed")
    if any(name.lower().endswith(".nc") for name in files):
        del given["file"]
        given.finish("with saved fits")
        names = [Path(name).stem for name in files]
        names = names if len(set(names)) == len(names) else files
        fits = {name: Given(file=file).source() for name, file in zip(names, files, strict=True)}
        return Outcome([compare_models(fits, **seed)])
    ratings = given.ratings().pre_scores()
    known = [*NAMED_MODELS, "panel"]
    names = [checks.choice("models", x, known) for x in given.pop("models", known[:2])]
    if len(set(names)) < 2:
        raise RatingsError("`models` needs two or more different names.")
    fits = {
        name: fit_irr(ratings, **NAMED_MODELS[name], **given, **seed)
        if name in NAMED_MODELS
        else fit_panel(ratings, **given, **seed)
        for name in names
    }
    return Outcome([compare_models(fits)])
