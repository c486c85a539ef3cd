"""What each command calls. The work is done by the same functions that Python users call."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from bayesirr import referees as journal
from bayesirr.common import checks
from bayesirr.common.errors import RatingsError
from bayesirr.common.result import Result
from bayesirr.data import datasets
from bayesirr.data.ratings import Ratings
from bayesirr.data.reader import read_ratings
from bayesirr.decisions.funding import FundingRule
from bayesirr.models.classical import classical_icc
from bayesirr.models.comparison import compare_irr
from bayesirr.models.estimate import estimate_irr
from bayesirr.models.fitting import fit_irr
from bayesirr.models.panel.fit import fit_panel
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.result import PanelFit
from bayesirr.models.selected import Selected
from bayesirr.models.simulate import simulate_ratings
from bayesirr.present.cli import values
from bayesirr.present.cli.flags import FUNDING, READING, Given
from bayesirr.present.saved import load
from bayesirr.studies.overview import overview
from bayesirr.studies.planning import plan_review
from bayesirr.studies.restriction import range_restriction
from bayesirr.studies.sensitivity import prior_sensitivity
from bayesirr.studies.validation import cross_validate

FITTING = ("model", "engine", "prior", "n_draws", "seed")


@dataclass(frozen=True)
class Outcome:
    """Results in printing order, with any `options` for showing them, and the `fit` to save."""

    results: list[Result]
    options: dict[Result, dict[str, Any]] = field(default_factory=dict)
    fit: Any = None
    main_first: bool = False


def _ratings(given: Given) -> Ratings:
    if ("file" in given) == ("dataset" in given):
        raise RatingsError("Give a file of ratings, before the flags, or else --dataset.")
    if "dataset" in given:
        Given(given.take(*READING)).finish("with --dataset, which knows its own columns and scale")
        return datasets.load(checks.choice("dataset", given.pop("dataset"), list(datasets.SOURCES)))
    if _is_saved(given):
        raise RatingsError("This command takes ratings, not a saved fit.")
    return read_ratings(given.pop("file"), **given.take(*READING))


def _is_saved(given: Given) -> bool:
    return Path(given.get("file", "")).suffix.lower() == ".nc"


def _source(given: Given) -> Any:
    if not _is_saved(given):
        return _ratings(given)
    Given(given.take("dataset", *READING)).finish("with a saved fit, which holds its own ratings")
    return load(given.pop("file"))


def demo(given: Given) -> Outcome:
    """A simulated round whose true IRR is 0.35."""
    options: dict[str, Any] = {"seed": 1} | given
    ratings = simulate_ratings(n_items=150, n_raters=3, irr=0.35, seed=options["seed"])
    return Outcome(
        [compare_irr(fit_irr(ratings, **options)), range_restriction(ratings, **options)]
    )


def irr(given: Given) -> Outcome:
    """The posterior beside REML, or one of the alternatives."""
    ratings, shown = _ratings(given), given.take("level")
    checks.probabilities(shown.get("level", 0.95))
    result: Result
    if given.pop("classical", False):
        given.finish("with --classical")
        result = classical_icc(ratings)
        return Outcome([ratings, result], {result: shown})
    shown |= given.take("n_raters")
    checks.at_least("n_raters", shown.get("n_raters", 1), 1)
    if given.pop("no_posterior", False):
        options = given.take("model", "method", "n_boot", "seed")
        given.finish("with --no-posterior")
        result = estimate_irr(ratings, **options)
        return Outcome([ratings, result], {result: shown})
    if ("selected" in given) != ("share" in given):
        raise RatingsError("--selected and --share go together, as in --selected top --share 0.18.")
    options = given.take("by", *FITTING)
    if "selected" in given:
        options["selected"] = Selected(given.pop("selected"), share=given.pop("share"))
    if "by" in options:
        given.finish("with --by")
    fit = fit_irr(ratings, **options)
    result = fit if "by" in options else compare_irr(fit, **given)
    return Outcome([ratings, result], {result: shown}, fit)


def restrict(given: Given) -> Outcome:
    """The sweep."""
    ratings = _ratings(given)
    return Outcome([range_restriction(ratings, **given)])


def sensitivity(given: Given) -> Outcome:
    """Prior sensitivity. A funding rule asks for that of the panel model."""
    source = _source(given)
    if isinstance(source, Ratings) and (
        rule := {name: given[name] for name in FUNDING if name in given}
    ):
        FundingRule(**rule).check(Layout(source))
        source = fit_panel(source, n_draws=given.get("n_draws"), seed=given.get("seed"))
    return Outcome([prior_sensitivity(source, **given)])


def plan(given: Given) -> Outcome:
    """Planning, from data or from an assumed IRR."""
    if "irr" in given:
        if given.keys() & {"file", "dataset"}:
            raise RatingsError("Give ratings, a saved fit or --irr, and only one of them.")
        Given(given.take(*FITTING, *READING.keys() - {"best"})).finish("with --irr")
        return Outcome([plan_review(**given)])
    source, fitting = _source(given), Given(given.take(*FITTING))
    if isinstance(source, Ratings):
        source = fit_irr(source, **fitting)
    else:
        fitting.finish("with a saved fit")
    return Outcome([plan_review(source, **given)])


def panel(given: Given) -> Outcome:
    """The panel model and, with a rule, a funding decision."""
    source, rule, shown = _source(given), given.take(*FUNDING), given.take("n_raters", "level")
    checks.probabilities(level := shown.get("level", 0.95))
    checks.at_least("n_raters", shown.get("n_raters", 1), 1)
    pooled, validate = rule.get("pooled", False), given.pop("cross_validate", False)
    funds = bool(rule.keys() - {"pooled"})
    if isinstance(source, Ratings):
        if funds:
            FundingRule(**rule).check(Layout(source))
        fit = fit_panel(source, **given)
    elif isinstance(source, PanelFit):
        Given(given.take("method", "prior", "n_draws")).finish("with a saved fit")
        fit = source
    else:
        raise RatingsError("This saved fit is not of the panel model. Give the ratings.")
    results: list[Result] = []
    if validate:
        options: dict[str, Any] = {"seed": fit.seed} | given.take("prior", "n_draws", "seed")
        results.append(cross_validate(fit.ratings, **options))
    results.append(fit)
    if funds:
        results.append(fit.decide(level=level, seed=given.get("seed", fit.seed), **rule))
    return Outcome(results, {fit: shown | {"pooled": pooled}}, fit)


def referees(given: Given) -> Outcome:
    """Screening if there is a file, and otherwise the paper's model."""
    return Outcome([_screen(given) if given.keys() & {"file", "dataset"} else _explore(given)])


def _screen(given: Given) -> Result:
    options = given.take("probability")
    if (
        "threshold" in given
        or "dataset" in given
        or given.keys() & {"item", "score", "rater_columns", "best"}
    ):
        if "threshold" not in given:
            raise RatingsError(
                "Screening ratings needs --threshold: a score at least this good accepts."
            )
        ratings, threshold = _ratings(given), given.pop("threshold")
        given.finish("when screening ratings")
        return journal.screen(
            ratings, threshold=threshold if ratings.grades else values.number(threshold), **options
        )
    path, options = given.pop("file"), options | given.take("rater", "disagreements", "sheet")
    if "n_reviews" in given:
        options["n_reviews"] = " ".join(given.pop("n_reviews"))
    given.finish("when screening a table of counts")
    return journal.screen_counts(path, **options)


def _explore(given: Given) -> Result:
    options = given.take("selfish_share", "probability", "standard", "rates", "seed")
    options["population"] = journal.Population(
        **given.take(*(x.name for x in fields(journal.Population)))
    )
    if given.pop("simulate", False):
        options |= given.take("strategy", "impartial", "n_runs", "n_cycles", "n_scientists")
        given.finish("with --simulate")
        return journal.compare_strategies(**options)
    if "n_reviews" in given:
        options["n_reviews"] = values.numbers(given.pop("n_reviews"))
    record = given.take("disagreements")
    given.finish("without a file or --simulate")
    if not record:
        return journal.blacklist_thresholds(**options)
    for name in ("n_reviews", "selfish_share"):
        if len(options.get(name, [])) != 1:
            raise RatingsError(f"--disagreements needs one value of `{name}`.")
        (options[name],) = options[name]
    return journal.assess_record(values.number(record["disagreements"]), **options)


def report(given: Given) -> Outcome:
    """The results that go in the report."""
    source = _source(given)
    if isinstance(source, Ratings):
        return Outcome(overview(source, **given), main_first=True)
    rule = given.take(*FUNDING, "seed") if isinstance(source, PanelFit) else {}
    given.finish("with this saved fit")
    return Outcome([source, source.decide(**rule)] if rule else [source])


RUN: dict[str, Callable[[Given], Outcome]] = {
    command.__name__: command
    for command in (demo, irr, restrict, sensitivity, plan, panel, referees, report)
}
