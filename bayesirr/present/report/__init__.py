"""`write_report`: results as one HTML page that needs nothing else to open."""

import base64
import io
import platform
import warnings
from collections.abc import Iterable, Mapping
from datetime import date
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.files import PathLike, replacing, writable
from bayesirr.common.result import Result, flat, rounded
from bayesirr.common.version import __version__
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.funding import Funding
from bayesirr.models.comparison import compare_irr
from bayesirr.models.fit import Fit
from bayesirr.present.plots import figure_of
from bayesirr.present.report.vocabulary import COLUMNS, QUANTITIES, REFERENCES
from bayesirr.present.view import story_of
from bayesirr.studies.overview import overview

MOST_ROWS = 5000
LIBRARIES = ("cmdstanpy", "numpy", "scipy", "pandas", "matplotlib")


def write_report(
    results: Ratings | Result | Iterable[Result] | Mapping[str, Result],
    path: PathLike,
    *,
    title: str = "Review scores: reliability report",
    **options: Any,
) -> Path:
    """Write the design, findings, figures, checks and a methods paragraph to an HTML file.

    Parameters
    ----------
    results
        A result, a list of them, or a mapping from headings to them. Ratings alone are first
        analysed by `overview`, which takes the other options.

    Returns
    -------
    Path

    Examples
    --------
    >>> bi.write_report(ratings, "report.html", engine="exact", n_awards=5)
    """
    import jinja2

    writable(path)
    if isinstance(results, Ratings):
        results = overview(results, **options)
    elif options:
        raise RatingsError(
            f"`{next(iter(options))}` applies only when the report is made from ratings."
        )
    sections = [_section(heading, result) for heading, result in _headed(results)]
    methods = list(dict.fromkeys(s["story"].methods for s in sections if s["story"].methods))
    cited = {key for section in sections for key in section["story"].cites}
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page = engine.from_string(template).render(
        title=title,
        today=date.today(),
        sections=sections,
        methods=methods,
        references=[text for key, text in REFERENCES.items() if key in cited],
        version=__version__,
        versions={"Python": platform.python_version()}
        | {name: metadata.version(name) for name in LIBRARIES},
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return Path(path)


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
    behind = [x for _, result in pairs if (x := getattr(result, "ratings", None)) is not None]
    if len({x.headline() for x in behind}) == 1 and not any(
        isinstance(x, Ratings) for _, x in pairs
    ):
        pairs.insert(0, (None, behind[0]))
    return [
        (heading, compare_irr(x) if isinstance(x, Fit) and not x.model.latent else x)
        for heading, x in pairs
    ]


def _section(heading: str | None, result: Result) -> dict[str, Any]:
    story = story_of(result)
    printout = result.printout()
    return {
        "heading": heading or story.question,
        "story": story,
        "finding": story.finding or printout.reading,
        "alert": result.alert,
        "printout": printout,
        "figures": [(_picture(result, kind), caption) for kind, caption in story.figures.items()],
        "tables": [_table(caption, table) for caption, table in printout.tables.items()],
    }


def _picture(result: Result, kind: str) -> str:
    import matplotlib

    content = io.BytesIO()
    # Text stays text, so the browser draws any script that matplotlib's own font lacks.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayesirr"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure_of(result, kind).savefig(content, format="svg", dpi=160, metadata={"Date": None})
    return base64.b64encode(content.getvalue()).decode()


def _table(caption: str, table: pd.DataFrame) -> dict[str, Any]:
    cells = rounded(table.head(MOST_ROWS))
    if "quantity" in cells:
        cells["quantity"] = [QUANTITIES.get(name, name) for name in cells["quantity"]]
    numeric = flat(table).select_dtypes("number").columns
    return {
        "caption": caption,
        "columns": [
            (COLUMNS.get(name, name[:1].upper() + name[1:].replace("_", " ")), name in numeric)
            for name in cells
        ],
        "rows": cells.to_numpy().tolist(),
        "n_hidden": len(table) - len(cells),
    }
