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
