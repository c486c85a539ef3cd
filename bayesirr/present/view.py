"""How a view registers a result's plots and its words for the report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from bayesirr.common.result import Result
from bayesirr.models.fit import Fit

Painter = Callable[..., None]


@dataclass(frozen=True)
class Drawing:
    """One kind of plot: what draws it, the options that it takes, and the results that it suits."""

    draw: Painter
    options: tuple[str, ...]
    when: Callable[[Any], bool]


KINDS: dict[type[Result], dict[str, Drawing]] = {}


def drawing(
    of: type[Result], kind: str, *options: str, when: Callable[[Any], bool] = lambda _: True
) -> Callable[[Painter], Painter]:
    """Register a function of a result and axes as one kind of plot."""

    def register(draw: Painter) -> Painter:
        KINDS.setdefault(of, {})[kind] = Drawing(draw, options, when)
        return draw

    return register


def kinds_of(result: Result) -> dict[str, Drawing]:
    """A result's kinds of plot, with the default first."""
    return {kind: x for kind, x in KINDS.get(type(result), {}).items() if x.when(result)}


@dataclass(frozen=True)
class Story:
    """What the report says of a result, for a reader who is not a statistician.

    `figures` maps kinds of plot to captions. An empty `finding` stands for the printout's.
    `cites` has the keys of the references that `methods` names.
    """

    question: str
    explanation: str = ""
    figures: dict[str, str] = field(default_factory=dict)
    methods: str = ""
    finding: str = ""
    cites: tuple[str, ...] = ()


def plain_story(result: Result) -> Story:
    """The printout's title, over the default plot."""
    title = result.printout().title
    return Story(title, figures=dict.fromkeys(list(kinds_of(result))[:1], f"{title}."))


story_of = singledispatch(plain_story)


def fit_methods(fit: Fit) -> str:
    """A fit's model, prior and engine, for the methods paragraph."""
    how = f"sampled with Stan (Carpenter et al. 2017): {fit.diagnostics}"
    if fit.settings.engine == "exact":
        how = "computed by quadrature"
    priors = "" if fit.model.for_ranking else f" The priors were {fit.prior}."
    return f"{fit.model.methods()}{priors} The posterior was {how}."


def fit_cites(fit: Fit) -> tuple[str, ...]:
    """The references of `fit_methods`."""
    return (*fit.model.cites, "stan") if fit.settings.engine == "stan" else fit.model.cites
