"""The standard set of analyses: the `report` command."""

from bayesirr.data.ratings import Ratings
from bayesirr.models.fit import Fit
from bayesirr.present import flags
from bayesirr.present.flags import FUNDING, Flag
from bayesirr.present.given import Given, Outcome, command
from bayesirr.studies.overview import overview


@command(
    "one HTML page for a committee; takes ratings or a saved fit",
    (
        {
            "output": Flag("FILE", "default: bayesirr_report.html"),
            "title": Flag("TEXT", "the page's heading"),
            "item_name": Flag("WORD", "what the page calls an item, such as proposal"),
            "rater_name": Flag("WORD", "and a rater; give an odd plural after a slash"),
            "hide_names": Flag("", "leave every rater's label out of the page"),
            "pages": Flag("FOLDER", "also write a private page for each applicant and reviewer"),
        }
        | flags.FAMILY
        | flags.ENGINE
        | flags.PRIOR
        | flags.BY
        | flags.COVARIATES
        | flags.FUNDING
        | flags.DRAWS
        | flags.SEED
    ),
)
def report(given: Given) -> Outcome:
    """The results that go in the report."""
    source = given.source(whole=True)
    if isinstance(source, Ratings):
        return Outcome(overview(source, **given), main_first=True)
    rule = given.take(*FUNDING, "seed") if isinstance(source, Fit) else {}
    given.finish("with this saved fit")
    return Outcome([source, source.decide(**rule)] if rule else [source])
