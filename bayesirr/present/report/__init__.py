"""`write_report`: results as one HTML page that needs nothing else to open."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.files import PathLike, replacing, writable
from bayesirr.common.result import Result
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.funding import Funding
from bayesirr.models.comparison import IrrComparison, compare_irr
from bayesirr.models.fit import Fit
from bayesirr.present.report.render import packed, render
from bayesirr.present.report.sections import Section
from bayesirr.present.report.vocabulary import KEY, REFERENCES, TERMS
from bayesirr.present.report.wording import Wording
from bayesirr.present.view import PARTS, raters_of, ratings_of
from bayesirr.studies.overview import overview

LIBRARIES = ("cmdstanpy", "numpy", "scipy", "pandas", "matplotlib")


def write_report(
    results: Ratings | Result | Iterable[Result] | Mapping[str, Result],
    path: PathLike,
    *,
    title: str = "Review scores: reliability report",
    item_name: str | None = None,
    rater_name: str | None = None,
    hide_names: bool = False,
    **options: Any,
) -> Path:
    """Write one HTML page: the decision, then reliability, fairness and the technical checks.

    Parameters
    ----------
    results
        A result, a list of them, or a mapping from headings to them. Ratings alone are first
        analysed by `overview`, which takes the other options.
    item_name, rater_name
        What the page calls them, such as "proposal", or "thesis/theses" with its plural.
    hide_names
        Leave every rater's label out of the file.

    Returns
    -------
    Path

    Examples
    --------
    >>> bi.write_report(ratings, "report.html", engine="exact", n_awards=5)
    """
    writable(path)
    Wording(item_name, rater_name)
    if isinstance(results, Ratings):
        results = overview(results, **options)
    elif options:
        raise RatingsError(
            f"`{next(iter(options))}` applies only when the report is made from ratings."
        )
    headed = _headed(results)
    wording = Wording(
        item_name, rater_name, *_labels([x for _, x in headed], hide_names), hide_names
    )
    sections = [Section.of(at, *pair, wording) for at, pair in enumerate(headed)]
    sections = _without_repeats(sections, [result for _, result in headed])
    cited = {key for section in sections for key in section.story.cites}
    order = list(PARTS)
    page = render(
        "page.html",
        title=wording.label(title),
        sections=sorted(sections, key=lambda section: order.index(section.story.part)),
        parts={part: wording.prose(heading) for part, heading in PARTS.items()},
        unfolded=all(section.story.part == "technical" for section in sections),
        key=wording.prose(KEY),
        terms=dict(zip(TERMS, wording.each(TERMS.values()), strict=True)),
        methods=_methods(sections),
        references=[text for key, text in REFERENCES.items() if key in cited],
        versions={"Python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES},
        data=packed([section.for_script(wording) for section in sections]),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", newline="\n")
    return Path(path)


def _methods(sections: list[Section]) -> list[str]:
    """Each section's methods, unless another's say the same and more."""
    texts = list(dict.fromkeys(x.story.methods for x in sections if x.story.methods))
    return [text for text in texts if sum(text in other for other in texts) == 1]


def _without_repeats(sections: list[Section], results: list[Result]) -> list[Section]:
    """A decision lists every item, and an explorer draws every score, so the ratings need not."""
    dropped: dict[str, Any] = {}
    if any(section.story.explanations for section in sections):
        dropped["tables"] = []
    if any(section.story.ranges for section in sections):
        dropped["figures"] = []
    return [
        replace(x, **dropped) if isinstance(results[x.number], Ratings) else x for x in sections
    ]


def _labels(results: list[Result], hide_names: bool) -> tuple[frozenset[str], frozenset[str]]:
    """The user's own text, and the raters' labels if they are to be hidden."""
    labels: set[str] = set()
    shown: set[str] = set()
    for ratings in filter(None, map(ratings_of, results)):
        shown.update(ratings.item.names, ratings.panels().names)
        labels.update(map(str, ratings.columns), ratings.criteria.names if ratings.criteria else [])
    raters = {name for result in results for name in raters_of(result)}
    # Where raters and items are both numbered, a number in quotes is an item's.
    secrets = (
        {x for x in raters if x not in shown or any(map(str.isalpha, x))} if hide_names else ()
    )
    return frozenset(labels | shown | raters), frozenset(secrets)


def _headed(results: Any) -> list[tuple[str | None, Result]]:
    many = isinstance(results, Iterable) and not isinstance(results, str | pd.DataFrame)
    pairs = (
        list(results.items())
        if isinstance(results, Mapping)
        else [(None, x) for x in (results if many else [results])]
    )
    pairs = [(name, Funding.of(x) if isinstance(x, pd.DataFrame) else x) for name, x in pairs]
    if not pairs or not all(isinstance(result, Result) for _, result in pairs):
        raise RatingsError(
            "A report is made from results, or from ratings that `read_ratings` has read."
        )
    # A report of results opens with the ratings behind them, if they all share the same.
    behind = [x for _, result in pairs if (x := ratings_of(result)) is not None]
    if len({x.headline() for x in behind}) == 1 and not any(
        isinstance(x, Ratings) for _, x in pairs
    ):
        pairs.insert(0, (None, behind[0]))
    compared = any(isinstance(result, IrrComparison) for _, result in pairs)
    headed: list[tuple[str | None, Result]] = []
    for heading, result in pairs:
        if isinstance(result, Fit) and not result.model.latent:
            of_raters = "sd_rater" in result.quantities() and result.ratings.best
            # After a comparison has given the reliability, a bare fit is there for its raters.
            if heading or not (of_raters and compared):
                headed.append((heading, compare_irr(result)))
            if of_raters:
                headed.append((None, result))
        else:
            headed.append((heading, result))
    return headed
