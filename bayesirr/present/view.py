"""How a view registers a result's plots and its words for the report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import pandas as pd

from bayesirr.common.result import Result
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.explanation import Explanation
from bayesirr.models.fit import Fit

PARTS = {
    "decision": "The decision",
    "reliability": "Reliability",
    "fairness": "Fairness and raters",
    "technical": "The data, and technical checks",
}
Painter = Callable[..., None]


@dataclass(frozen=True)
class Drawing:
    """One kind of plot: what draws it, the options that it takes, and the results that it suits.

    If it has a row for each of some things, `n_rows` counts them.
    """

    draw: Painter
    options: tuple[str, ...]
    when: Callable[[Any], bool]
    n_rows: Callable[[Any], int] | None


KINDS: dict[type[Result], dict[str, Drawing]] = {}


def drawing(
    of: type[Result],
    kind: str,
    *options: str,
    when: Callable[[Any], bool] = lambda _: True,
    n_rows: Callable[[Any], int] | None = None,
) -> Callable[[Painter], Painter]:
    """Register a function of a result and axes as one kind of plot."""

    def register(draw: Painter) -> Painter:
        KINDS.setdefault(of, {})[kind] = Drawing(draw, options, when, n_rows)
        return draw

    return register


def kinds_of(result: Result) -> dict[str, Drawing]:
    """A result's kinds of plot, with the default first."""
    return {kind: x for kind, x in KINDS.get(type(result), {}).items() if x.when(result)}


@dataclass(frozen=True)
class Story:
    """What the report says of a result, for a reader who is not a statistician.

    `figures` maps kinds of plot to captions. An empty `finding` stands for the printout's.
    `cites` has the keys of the references that `methods` names. `part` is one of `PARTS`, and
    `headline` puts the finding on the first screen too. `tables` replaces the printout's.

    A decision has `awards`, as (item, remark) pairs by panel, and `explanations` in the order of
    its first table. A sweep has `ranges`: for each end, what the explorer says of each subset.
    """

    question: str
    explanation: str = ""
    figures: dict[str, str] = field(default_factory=dict)
    methods: str = ""
    finding: str = ""
    cites: tuple[str, ...] = ()
    part: str = "technical"
    headline: bool = True
    tables: dict[str, pd.DataFrame] | None = None
    awards: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    explanations: list[Explanation] = field(default_factory=list)
    ranges: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def plain_story(result: Result) -> Story:
    """The printout's title, over the default plot."""
    title = result.printout().title
    return Story(title, figures=dict.fromkeys(list(kinds_of(result))[:1], f"{title}."))


story_of = singledispatch(plain_story)


@singledispatch
def anonymous(result: Result) -> Result:
    """The result with numbers in place of its raters' labels. Most results show none."""
    return result


def ratings_of(result: Result) -> Ratings | None:
    """The ratings behind a result, if it keeps them."""
    holders = (result, getattr(result, "fit", None), getattr(result, "model", None))
    found = (x if isinstance(x, Ratings) else getattr(x, "ratings", None) for x in holders)
    return next((x for x in found if x is not None), None)


def raters_of(result: Result) -> list[str]:
    """The labels of every rater behind a result."""
    behind = [ratings_of(x) for x in (result, *getattr(result, "fits", {}).values())]
    return [name for x in behind if x is not None and x.rater for name in x.rater.names]


def fit_methods(fit: Fit) -> str:
    """A fit's model, prior and engine, for the methods paragraph."""
    how = f"sampled with Stan (Carpenter et al. 2017): {fit.diagnostics}"
    if fit.settings.engine == "exact":
        how = "computed by quadrature"
    priors = "" if fit.model.for_ranking else f" The priors were {fit.prior.in_words()}."
    return f"{fit.model.methods()}{priors} The posterior was {how}."


def fit_cites(fit: Fit) -> tuple[str, ...]:
    """The references of `fit_methods`."""
    return (*fit.model.cites, "stan") if fit.settings.engine == "stan" else fit.model.cites
