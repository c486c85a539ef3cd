"""Reliability by posterior, by REML and by the classical forms: the `irr` command."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import INTERVAL, Result, in_words, percent
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.base import Model
from bayesirr.models.classical import ClassicalIcc, classical_icc
from bayesirr.models.coefficients import LOOKS_SELECTED, band, reading
from bayesirr.models.comparison import IrrComparison, compare_irr
from bayesirr.models.estimate import IrrEstimate, estimate_irr
from bayesirr.models.fit import Fit
from bayesirr.models.fitting import fit_irr
from bayesirr.models.groups import GroupedFit
from bayesirr.models.selected import Selected
from bayesirr.present import flags, style, values
from bayesirr.present.flags import FITTING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.present.style import BLUE, GREY, ORANGE
from bayesirr.present.view import Story, drawing, fit_cites, fit_methods, plain_story, story_of
from bayesirr.present.views.covariates import AtValues, effects_story, has_covariates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RELIABILITY = (
    "Reliability is the share of the variation in scores that comes from real differences between "
    "items, and not from who happened to rate them. At 0 the scores are pure noise; at 1 raters "
    "always agree. By a common rule of thumb, below 0.40 is poor, 0.40 to 0.59 fair, 0.60 to 0.74 "
    "good and the rest excellent. Decisions rest on the mean of several scores, which is more "
    "reliable than any one of them."
)
LOCAL = (
    "Reliability is the share of the variation in scores that comes from real differences between "
    "items. These items were picked from a larger round for being alike, so that share can be near "
    "0 among them however well the raters told them from the rest. It is not graded."
)
EXTRAPOLATED = (
    "Only some of the round's items are in these data. The figures are an extrapolation to the "
    "whole round, which allows for the selection."
)
ORDINAL = (
    "The model treats each score as a finer judgement that was rounded to a point of the scale. "
    "The headline figures are for the scores as given, on which decisions rest. The rows marked "
    "'before rounding' are for the judgements, which are estimated and not observed."
)


def _axis(ax: "Axes", model: Model) -> None:
    """The axis of reliability. Its bands grade a review, so a slice has none."""
    if model.local:
        ax.set(xlim=(0, 1), yticks=[], xlabel="Local reliability of one rater")
        ax.spines["left"].set_visible(False)
    else:
        style.reliability_axis(ax)


@drawing(Fit, "posterior", "level", when=lambda fit: not fit.model.latent)
def posterior(fit: Fit, ax: "Axes", *, level: float = 0.95) -> None:
    """The posterior of IRR, beside its prior and REML."""
    beside(compare_irr(fit), ax, level=level)


@drawing(IrrComparison, "posterior", "level")
def beside(pair: IrrComparison, ax: "Axes", *, level: float = 0.95) -> None:
    """The posterior density, with both intervals under it."""
    x, height = style.density(pair.fit.even_draws())
    ax.fill_between(x, height, color=BLUE, alpha=0.3, linewidth=0)
    ax.plot(x, height, color=BLUE, linewidth=1)
    method = pair.estimate.method.upper()
    if pair.fit.model.extrapolates:
        method += " in the kept items"
    top = height.max()
    marks: Any = (("Posterior", pair.fit, BLUE, "o"), (method, pair.estimate, ORANGE, "s"))
    for row, (name, result, colour, marker) in enumerate(marks, 1):
        limits = result.summary(level=level).loc["irr_1"].iloc[:3]
        estimate, lower, upper = np.clip(limits.to_numpy(float), 0, 1)
        ax.hlines(-0.07 * top * row, lower, upper, colors=colour, linewidth=2)
        ax.plot(
            estimate,
            -0.07 * top * row,
            marker,
            color=colour,
            clip_on=False,
            label=f"{name}: {in_words(limits)}",
        )
    prior = style.density(pair.fit.model.implied_irr(pair.fit.prior), 0.012)
    ax.plot(*prior, color=GREY, linestyle="--", linewidth=1, label="Prior")
    _axis(ax, pair.fit.model)
    ax.set_ylim(-0.21 * top, 1.14 * top)
    ax.set_xlabel(f"{ax.get_xlabel()}, with {percent(level)} intervals")
    style.legend(ax)


@drawing(IrrEstimate, "bootstrap", "level")
def bootstrap(result: IrrEstimate, ax: "Axes", *, level: float = 0.95) -> None:
    """The bootstrap refits about the estimate."""
    values = result.summary(level=level).loc["irr_1"]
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
    _axis(ax, result.model)
    if result.n_boot:
        ax.set_xlabel(f"{ax.get_xlabel()}, with {percent(level)} interval")
    style.legend(ax)


@drawing(ClassicalIcc, "forms", "level")
def classical(result: ClassicalIcc, ax: "Axes", *, level: float = 0.95) -> None:
    """The six forms."""
    table = result.summary(level=level)[["estimate", "lower", "upper"]].clip(lower=-1)
    style.forest(ax, table.index, table, ORANGE)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(right=1)
    ax.set_xlabel(f"Intraclass correlation, with {percent(level)} confidence interval")


def _reliability(result: Fit | IrrEstimate) -> str:
    model = result.model
    summary = result.summary()
    if model.local:
        return reading(summary, result.k, model)
    single, average = (summary.loc[name, INTERVAL] for name in ("irr_1", "irr_k"))
    sentences = [
        f"One rater's score has {band(single)} reliability, {in_words(single)}. The mean of an "
        f"item's scores, typically {result.k:.2g} of them, has {band(average)} reliability, "
        f"{in_words(average)}."
    ]
    if model.looks_local:
        sentences.append(LOOKS_SELECTED)
    if model.ratings.agreement_note and not model.extrapolates:
        sentences.append(
            "The raters agree exactly on most items, but on such scores they often would by chance."
        )
    return " ".join(sentences)


def _question(model: Model) -> str:
    if model.local:
        return "What is the local reliability within this slice"
    scope = " over the full range" if model.extrapolates else ""
    if model.effects == "crossed":
        scope += " in the crossed model"
    return f"How reliable are the scores{scope}"


def _explanation(fit: Fit) -> str:
    parts = [LOCAL if fit.model.local else RELIABILITY]
    latent_rows = "latent_irr_1" in fit.summary().index
    if latent_rows:
        parts.append(ORDINAL)
    if fit.model.extrapolates:
        parts.append(EXTRAPOLATED)
    elif not latent_rows and (reason := why_coarse(fit.ratings)):
        parts.append(
            f"This model treats the scores as continuous, but {reason}, so its intervals may be "
            "too narrow. The ordinal family, which needs Stan, allows for that."
        )
    return " ".join(parts)


@story_of.register
def _comparison(pair: IrrComparison) -> Story:
    if has_covariates(pair.fit):
        return effects_story(pair.fit)
    method = pair.estimate.method.upper()
    model = pair.fit.model
    methods = (
        f"{fit_methods(pair.fit)} It was compared with {method}, with {pair.estimate.n_boot:,} "
        "bootstrap refits"
    )
    cites = fit_cites(pair.fit)
    if model.local:
        methods += f". This IRR is local to {model.ratings.slice}."
    else:
        methods += ", and described by the bands of Cicchetti (1994)."
        cites = (*cites, "cicchetti")
    return Story(
        f"{_question(model)}?",
        _explanation(pair.fit),
        {
            "posterior": "The curve shows which values are plausible, given the "
            "scores. Under it are the "
            f"Bayesian interval and that of {method}, a standard method that uses no prior."
        },
        methods,
        _reliability(pair.fit),
        cites,
        part="reliability",
    )


@story_of.register
def _estimate(result: IrrEstimate) -> Story:
    return Story(
        f"{_question(result.model)}, by {result.method.upper()}?",
        LOCAL if result.model.local else RELIABILITY,
        {"bootstrap": "The estimate, and how it would vary from one round like this to another."},
        f"{result.model.methods()} It was estimated by {result.method.upper()}, with "
        f"{result.n_boot:,} bootstrap refits.",
        _reliability(result),
        result.model.cites,
        part="reliability",
    )


@story_of.register
def _classical(result: ClassicalIcc) -> Story:
    return replace(
        plain_story(result),
        methods="The six classical intraclass correlations followed Shrout and Fleiss (1979).",
        cites=("shrout",),
        part="reliability",
    )


@command(
    "inter-rater reliability: the posterior beside REML",
    (
        flags.MODEL
        | flags.ENGINE
        | flags.PRIOR
        | flags.BY
        | flags.COVARIATES
        | flags.K
        | {
            "at": Flag(
                "COLUMN=VALUES...", "with --noise: IRR at these, as in age=30,50", values.chosen
            ),
            "selected": Flag("top|bottom", "only this end was kept; estimate the full range"),
            "share": flags.number("the share that was kept, with --selected"),
            "method": Flag("reml|ml|anova", "the estimate beside the posterior"),
            "no_posterior": Flag("", "give that estimate alone"),
            "classical": Flag("", "give the six Shrout and Fleiss forms alone"),
        }
        | flags.BOOT
        | flags.SAMPLING
        | flags.SAVE
    ),
)
def irr(given: Given) -> Outcome:
    """The posterior beside REML, or one of the alternatives."""
    ratings = given.ratings()
    shown = given.take("level")
    checks.probabilities(shown.get("level", 0.95))
    result: Result
    if given.pop("classical", False):
        given.finish("with --classical")
        given.will_draw(Ratings, ClassicalIcc)
        result = classical_icc(ratings)
        return Outcome([ratings, result], {result: shown})
    shown |= given.take("n_raters")
    checks.at_least("n_raters", shown.get("n_raters", 1), 1)
    if given.pop("no_posterior", False):
        options = given.take("model", "mean", "method", "n_boot", "bootstrap", "seed")
        given.finish("with --no-posterior")
        given.will_draw(Ratings, IrrEstimate)
        result = estimate_irr(ratings, **options)
        return Outcome([ratings, result], {result: shown})
    if ("selected" in given) != ("share" in given):
        raise RatingsError("--selected and --share go together, as in --selected top --share 0.18.")
    if "noise" not in given:
        given.refuse(["at"], "without --noise")
    at = given.pop("at", None)
    options = given.take("by", *flags.COVARIATES, *FITTING)
    if "selected" in given:
        options["selected"] = Selected(given.pop("selected"), share=given.pop("share"))
    if "by" in options:
        given.finish("with --by")
    lacking = [] if options.get("model") == "crossed" else ["raters"]
    lacking += [] if options.keys() & flags.COVARIATES else ["effects"]
    given.will_draw(Ratings, GroupedFit if "by" in options else Fit, but=lacking)
    fit = fit_irr(ratings, **options)
    result = fit if "by" in options else compare_irr(fit, **given)
    after: list[Result] = [] if at is None else [AtValues(fit.irr_at(at, **shown))]
    return Outcome([ratings, result], {result: shown}, fit, after=after)
