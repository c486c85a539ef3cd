"""What the report says about each kind of result, for a reader who is not a statistician."""

from dataclasses import dataclass, field, replace
from functools import singledispatch

from bayesirr.common.errors import counted
from bayesirr.common.result import INTERVAL, Result, in_words
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.funding import Funding
from bayesirr.models.classical import ClassicalIcc
from bayesirr.models.coefficients import band
from bayesirr.models.comparison import IrrComparison
from bayesirr.models.estimate import IrrEstimate
from bayesirr.models.fit import IrrFit
from bayesirr.models.groups import GroupedFit
from bayesirr.models.panel.result import PanelFit
from bayesirr.present.plots import KINDS
from bayesirr.referees.blacklist import BlacklistThresholds, Record
from bayesirr.referees.editor import StrategyComparison
from bayesirr.referees.screening import Screening
from bayesirr.studies.planning import ReviewPlan
from bayesirr.studies.restriction import RangeRestriction
from bayesirr.studies.sensitivity_results import MOVES, PriorSensitivity
from bayesirr.studies.validation import CrossValidation

RELIABILITY = (
    "Reliability is the share of the variation in scores that comes from real differences between "
    "items, and not from who happened to rate them. At 0 the scores are pure noise; at 1 raters "
    "always agree. By a common rule of thumb, below 0.40 is poor, 0.40 to 0.59 fair, 0.60 to 0.74 "
    "good and the rest excellent. Decisions rest on the mean of several scores, which is more "
    "reliable than any one of them."
)


@dataclass(frozen=True)
class Story:
    """`figures` maps kinds of plot to captions. An empty `finding` stands for the printout's."""

    question: str
    explanation: str = ""
    figures: dict[str, str] = field(default_factory=dict)
    methods: str = ""
    finding: str = ""


@singledispatch
def story_of(result: Result) -> Story:
    """The words that go with a result."""
    title = result.printout().title
    return Story(title, figures=dict.fromkeys(list(KINDS.get(type(result), []))[:1], f"{title}."))


@story_of.register
def _ratings(ratings: Ratings) -> Story:
    return Story(
        "What was scored?",
        "An item is one thing under review, such as a proposal. A rater is a person who scores it.",
        {"scores": "Every score. The closer the dots lie to the line, the more the raters agree."},
        f"The data were {ratings.headline()}.",
        f"There are {ratings.headline()}.",
    )


def _reliability(result: IrrFit | IrrEstimate) -> str:
    single, average = (result.summary().loc[name, INTERVAL] for name in ("irr_1", "irr_k"))
    return (
        f"One rater's score has {band(single)} reliability, {in_words(single)}. The mean of an "
        f"item's scores, typically {result.k:.2g} of them, has {band(average)} reliability, "
        f"{in_words(average)}."
    )


def _model(model: str) -> str:
    if model == "crossed":
        return (
            "Inter-rater reliability (IRR) was the items' share of the variance in a model with "
            "crossed random effects of items and raters (ten Hove et al. 2024)"
        )
    return (
        "Inter-rater reliability (IRR) was the items' share of the variance in a one-way "
        "random-effects model (Erosheva et al. 2021)"
    )


def _posterior(fit: IrrFit) -> str:
    how = (
        f"sampled with Stan (Carpenter et al. 2017): {fit.diagnostics}"
        if fit.engine == "stan"
        else "computed by quadrature"
    )
    text = (
        f"{_model(fit.model)}, described by the bands of Cicchetti (1994). The priors were "
        f"{fit.prior}. The posterior was {how}."
    )
    if fit.selected:
        text += (
            f" Only {fit.selected} of items was seen, and the rest were treated as censored, by "
            "bayesirr's own method."
        )
    return text


@story_of.register
def _comparison(pair: IrrComparison) -> Story:
    method = pair.estimate.method.upper()
    return Story(
        "How reliable are the scores?",
        RELIABILITY,
        {
            "posterior": "The curve shows which values are plausible, given the "
            "scores. Under it are the "
            f"Bayesian interval and that of {method}, a standard method that uses no prior."
        },
        f"{_posterior(pair.fit)} It was compared with {method}, with {pair.estimate.n_boot:,} "
        "parametric bootstrap refits.",
        _reliability(pair.fit),
    )


@story_of.register
def _estimate(result: IrrEstimate) -> Story:
    return Story(
        f"How reliable are the scores, by {result.method.upper()}?",
        RELIABILITY,
        {"bootstrap": "The estimate, and how it would vary from one round like this to another."},
        f"{_model(result.model)}, estimated by {result.method.upper()} with {result.n_boot:,} "
        "parametric bootstrap refits.",
        _reliability(result),
    )


@story_of.register
def _groups(fit: GroupedFit) -> Story:
    return Story(
        f"Does review work equally well by {fit.by}?",
        "If raters disagree more about one group's items, luck plays a larger part for that group. "
        "Reliability can also differ only because one group's items are more alike, so rater noise "
        "is the more direct check.",
        {"groups": "Reliability in each group.", "noise": "Rater noise in each group."},
        f"The same model and priors were fitted to each level of {fit.by}, and the "
        "posteriors were compared.",
    )


@story_of.register
def _classical(result: ClassicalIcc) -> Story:
    return replace(
        story_of.dispatch(Result)(result),
        methods="The six classical intraclass correlations followed Shrout and Fleiss (1979).",
    )


def _at_the_top(result: RangeRestriction) -> str:
    rows = result.table.query("method == 'bayes' and keep == 'top' and status == 'ok'")
    if len(rows) < 2 or rows["share"].max() < 1:
        return ""
    top, whole = rows.loc[(rows["share"] - 0.2).abs().idxmin()], rows.iloc[-1]
    return (
        f"Among the best {top['share']:.0%} of items alone, reliability is "
        f"{in_words(top[INTERVAL])}, "
        f"against {whole['estimate']:.2f} over all items. A lower figure is expected there even "
        "when review works well."
    )


@story_of.register
def _restriction(result: RangeRestriction) -> Story:
    hatched = (
        " The grey area is where the orange line should run if review works equally well at "
        "every level of merit."
    )
    return Story(
        "What if only the best or the worst items are counted?",
        "Items chosen for having similar scores differ little, so reliability among them looks low "
        "even when review works well. The standard method, REML, often reports exactly zero. A "
        "figure from funded items alone therefore says little about the review as a whole.",
        {"curves": "Reliability as fewer items are kept." + hatched * (result.rank is None)},
        f"IRR was estimated again in {len(result.table) // 2} subsets of the top or bottom "
        "items, ordered by "
        f"{result.rank or 'mean score'} (Erosheva et al. 2021).",
        _at_the_top(result),
    )


@story_of.register
def _sensitivity(result: PriorSensitivity) -> Story:
    verdict = "Yes" if result.shift > MOVES else "No"
    return Story(
        "Does the answer depend on the starting assumptions?",
        "A Bayesian analysis starts from a prior: an assumption about which values are plausible "
        "before the scores are seen. Here the analysis is repeated under several. If the answers "
        "agree, it is the scores that drive them. Power-scaling is a second check, in which a "
        "value under 0.05 for the prior means that it has little influence.",
        {
            "intervals": (
                "The estimate and its interval under each prior, and by REML, which uses none."
            )
        },
        f"The fit was repeated under {len(result.fits)} priors, and checked by power-scaling "
        "(Kallioinen et al. 2024).",
        f"{verdict}. Under {len(result.fits)} different assumptions, the estimate "
        "of reliability and "
        f"its interval differ by at most {result.shift:.3f}."
        if len(result.fits) > 1
        else "",
    )


@story_of.register
def _plan(plan: ReviewPlan) -> Story:
    return Story(
        "How many raters should the next round use?",
        "More raters make the mean score more reliable, with less gained from each. An item is "
        "truly top if it would be funded were its merit known without error.",
        {"plan": "What each number of raters would give."},
        "IRR was projected to other numbers of raters by the Spearman-Brown formula, and to the "
        "accuracy of funding following Bartoš and Martinková (2024).",
        f"For the mean score to reach a reliability of {plan.target:g}, with "
        f"{plan.probability:.0%} "
        f"certainty, each item needs {counted(plan.raters_needed, 'rater')}."
        if plan.raters_needed
        else "",
    )


@story_of.register
def _panel(fit: PanelFit) -> Story:
    summary, raters = fit.summary(), fit.raters()
    later = (
        " Dirichlet-weighted averages in the later stages were approximated by their "
        "first two moments."
    )
    steps = (
        " Shared parameters were estimated on a sample of panels, and then held "
        "fixed for each panel."
    )
    return Story(
        "Are some raters harsher than others?",
        "An item can be unlucky in its raters. This model estimates each rater's severity and each "
        "panel's use of the scale, and allows for both. It works on an underlying scale of merit, "
        "within panels, so its reliability can differ from that of the raw scores.",
        {
            "raters": (
                "Each rater's severity. An interval that crosses zero is consistent "
                "with an average rater."
            ),
            "raw_ranks": (
                "How ranks change. Items above the line gain from the adjustment, and "
                "those below it lose."
            ),
            "check": "A check of the model: it should reproduce how often each score was given.",
        },
        "Merits were adjusted for rater severity by the ordinal model of Johnson (2008), with "
        "bayesirr's pooled thresholds and priors, sampled with Stan (Carpenter et al. 2017): "
        f"{fit.diagnostics}."
        + later * bool(fit.layout.discussed.any())
        + steps * (fit.method == "two_step"),
        f"Differences in severity between raters are {in_words(summary.loc['sd_rater', INTERVAL])} "
        f"times as large as differences in merit between items. Of {len(raters):,} "
        "raters, the scores "
        f"single out {(raters['lower'] > 0).sum() or 'none'} as harsh and "
        f"{(raters['upper'] < 0).sum() or 'none'} as lenient.",
    )


@story_of.register
def _funding(result: Funding) -> Story:
    page = result.printout()
    return Story(
        "Which items should be funded?",
        "Ranks are uncertain, so each item has a chance of being truly top: of belonging among "
        "those funded, were its merit known without error. This list uses the scores alone.",
        {
            "ranks": (
                "Each item's rank and its interval. An interval that crosses the line could "
                "belong on either side."
            )
        },
        f"The funding rule was {result.rule}" + " (Heyard et al. 2022)" * result.lottery + ".",
        f"{page.facts['Outcome']}. {page.reading}",
    )


@story_of.register
def _validation(result: CrossValidation) -> Story:
    return replace(
        story_of.dispatch(Result)(result),
        question="Does the model predict scores that it has not seen?",
        methods=(
            f"Prediction was tested on {len(result.predictions):,} held-out pre-scores, as "
            "in Johnson (2008)."
        ),
    )


@story_of.register
def _screening(result: Screening) -> Story:
    return Story(
        "Does any referee disagree unusually often?",
        "Honest referees often disagree, so each record is compared with the usual rate here.",
        {
            "screening": (
                "Each referee's rate of disagreement. Short records scatter widely by chance."
            )
        },
        "Referees were screened by bayesirr's own mixture model, which adapts D'Andrea and O'Dwyer "
        "(2017) by estimating the ordinary rate of disagreement from the records.",
    )


@story_of.register
def _blacklisting(result: BlacklistThresholds | Record | StrategyComparison) -> Story:
    return replace(
        story_of.dispatch(Result)(result),
        methods=(
            "Blacklisting followed D'Andrea and O'Dwyer (2017), with three printed "
            "equations corrected."
        ),
    )
