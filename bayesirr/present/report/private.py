"""`write_pages`: one private page for each applicant or reviewer."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.files import PathLike, replacing
from bayesirr.common.result import in_words
from bayesirr.decisions.feedback import standing
from bayesirr.decisions.funding import Funding
from bayesirr.models.fit import Fit
from bayesirr.present.report.render import render
from bayesirr.present.report.wording import Wording

Page = tuple[str, dict[str, Any]]

MEASURES = {
    "estimate": "Severity: how much harsher than the average rater (0 is typical)",
    "noise": "Noise: how far your scores stray from the item's merit (1 is typical)",
    "scale_use": "Use of the scale: how widely your scores spread (1 is typical)",
    "tracking": "Tracking: how closely you follow the other raters (1 is typical)",
}
FINDINGS = {
    "Harsh": "harsher than average",
    "Lenient": "more lenient than average",
    "Noisy": "further from the other raters' than is usual",
    "Narrow": "less spread out than is usual",
    "Out of step": "less in step with the other raters' than is usual",
}


def write_pages(
    source: Funding | Fit,
    folder: PathLike,
    *,
    item_name: str | None = None,
    rater_name: str | None = None,
) -> dict[str, Path]:
    """Write one HTML page for each applicant, or each reviewer, with nobody else's data in it.

    Parameters
    ----------
    source
        A decision, for its applicants. Or a crossed or panel fit, for its reviewers.
    item_name, rater_name
        As in `write_report`.

    Returns
    -------
    dict
        Each label's file.

    Examples
    --------
    >>> bi.write_pages(bi.fit_irr(ratings, engine="exact").decide(n_awards=5), "applicants")
    """
    if not isinstance(source, Funding | Fit) or source.ratings is None:
        raise RatingsError("Give the result of `decide` for applicants, or a fit for reviewers.")
    wording = Wording(item_name, rater_name, frozenset(source.ratings.item.names))
    pages = list(_applicants(source) if isinstance(source, Funding) else _reviewers(source))
    target = Path(folder).expanduser()
    if target.exists() and not target.is_dir():
        raise RatingsError(f"'{folder}' is a file. Name a folder.")
    target.mkdir(parents=True, exist_ok=True)
    files = {}
    taken: set[str] = set()
    for label, page in pages:
        # The prefix keeps a label such as 'CON' from being a name that Windows reserves.
        stem = name = "for_" + re.sub(r"[^\w-]+", "_", label)[:60]
        while name.casefold() in taken:
            name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
        taken.add(name.casefold())
        files[label] = target / f"{name}.html"
        rows = [(wording.prose(heading), value) for heading, value in page["rows"]]
        text = wording.each(page["text"])
        with replacing(files[label]) as scratch:
            filled = render(
                "private.html", title=page["title"], alert=source.alert, text=text, rows=rows
            )
            scratch.write_text(filled, encoding="utf-8")
    return files


def _applicants(decision: Funding) -> Iterator[Page]:
    for found in decision.explanations():
        rows = [(step, f"{value:,.2f}") for step, value in found.steps.items()]
        title = f"The decision on {found.item}"
        yield found.item, {"title": title, "text": [found.paragraph], "rows": rows}


def _reviewers(fit: Fit) -> Iterator[Page]:
    table = fit.raters()
    named = standing(table)
    when = "" if fit.ratings.stage is None else " before discussion"
    for label, row in table.iterrows():
        found = [words for name, words in FINDINGS.items() if named[name][label]]
        verdict = f"They were {', and '.join(found)}." if found else "Nothing sets them apart."
        text = [
            f"You gave {counted(int(row['n_ratings']), 'score')}{when}. {verdict}",
            f"Severity is in {fit.merit_draws.unit}. The numbers in brackets are 95% intervals, "
            "which are wide after a few reviews. Differing from other raters need not mean being "
            "wrong, and about 1 rater in 40 stands out on each measure by chance.",
        ]
        rows = []
        for name, heading in MEASURES.items():
            prefix = "" if name == "estimate" else f"{name}_"
            rows.append((heading, in_words(row[[name, f"{prefix}lower", f"{prefix}upper"]])))
        yield str(label), {"title": f"Feedback for {label}", "text": text, "rows": rows}
