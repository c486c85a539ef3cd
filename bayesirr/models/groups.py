"""Reliability, noise and scores by group: the fairness check of Erosheva et al. (2021)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, listed, quoted
from bayesirr.common.files import PathLike
from bayesirr.common.result import INTERVAL, Printout, Result, in_words, percent
from bayesirr.data import archive
from bayesirr.data.cells import groups_of
from bayesirr.data.scale import is_bounded
from bayesirr.models import contrasts
from bayesirr.models.coefficients import raters_or
from bayesirr.models.fit import Fit, Request
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs
from bayesirr.stan.trees import draws_group

if TYPE_CHECKING:
    import xarray as xr

MOST_GROUPS = 2000
MOST_PAIRED_GROUPS = 8
COMPARED = {"irr_1": "reliability", "sd_residual": "rater noise", "mean": "the mean score"}
NO_NOISE = (
    "With two or three scale points, rater noise cannot be told from the level of the scores. "
    "Compare reliability and the mean score."
)


def fit_groups(request: Request, by: str) -> "GroupedFit":
    """Fit a request's model to each group of items in turn, under the one prior."""
    ratings = request.model.ratings
    group = ratings.item_column(by).take(np.arange(ratings.n_items)).sorted()
    if len(group.names) > MOST_GROUPS:
        raise RatingsError(
            f"Column '{by}' has {len(group.names):,} values, over the limit of "
            f"{MOST_GROUPS:,} groups."
        )
    bare = replace(ratings, columns=pd.DataFrame())
    seed = request.settings.seed
    jobs: dict[str, Request] = {}
    skipped = {}
    constant = {}
    for name, rows in zip(group.names, groups_of(group.codes[ratings.item.codes]), strict=True):
        part = bare.subset(rows)
        if not name:
            skipped["(blank)"] = f"No group is given for {counted(part.n_items, 'item')}."
            continue
        if np.ptp(part.score) == 0:
            constant[name] = (float(part.score[0]), part.n_items)
        settings = replace(
            request.settings, seed=checks.child_seed(seed, len(jobs)), parallel=False
        )
        try:
            jobs[name] = Request(request.model.on(part), request.prior, settings)
        except RatingsError as error:
            skipped[name] = str(error)
    done = run_jobs(Request.fit_or_fault, list(jobs.values()), label="Groups", progress=True)
    outcomes = dict(zip(jobs, done, strict=True))
    fits = {name: fit for name, fit in outcomes.items() if isinstance(fit, Fit)}
    skipped |= {name: str(fault) for name, fault in outcomes.items() if name not in fits}
    if not fits:
        name, reason = next(iter(skipped.items()))
        raise RatingsError(f"No group of '{by}' can be fitted. For '{name}': {reason}")
    sizes = np.concatenate([fit.ratings.item.counts for fit in fits.values()])
    return GroupedFit(by, fits, skipped, float(1 / np.mean(1 / sizes)), seed, constant)


@dataclass(frozen=True, repr=False, eq=False)
class GroupedFit(Result):
    """One fit for each group, all under the same prior. `skipped` says why a group has none.

    `constant` has the score and the number of items of each group whose scores are all the same.
    Such a group has no reliability, but it has a mean.
    """

    by: str
    fits: dict[str, Fit]
    skipped: dict[str, str]
    k: float
    seed: int
    constant: dict[str, tuple[float, int]] = field(default_factory=dict)

    @property
    def diagnostics(self) -> Diagnostics:
        """The worst values over the groups."""
        return Diagnostics.worst([fit.diagnostics for fit in self.fits.values()])

    @property
    def alert(self) -> str:
        failed = [name for name, fit in self.fits.items() if fit.alert]
        return f"In {quoted(failed)}: {self.diagnostics.alert}" if failed else ""

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Each group's summary, indexed by group and quantity, with one k for all groups."""
        k = raters_or(n_raters, self.k)
        tables = {name: fit.summary(n_raters=k, level=level) for name, fit in self.fits.items()}
        return pd.concat(tables, names=["group"])

    @cached_property
    def bounded(self) -> bool:
        """Whether the scale has ends, near which the same noise spreads the scores less."""
        return is_bounded(contrasts.joined([fit.ratings for fit in self.fits.values()])[0])

    @cached_property
    def compared(self) -> dict[str, np.ndarray]:
        """Draws of each quantity that these scores let us compare, shaped (draw, group)."""
        parts = [fit.ratings for fit in self.fits.values()]
        draws = [fit.quantities() for fit in self.fits.values()]
        n = min(group["irr_1"].size for group in draws)
        rng = np.random.default_rng(self.seed)
        found = {name: np.column_stack([x[name].ravel()[:n] for x in draws]) for name in COMPARED}
        if "latent_irr_1" not in draws[0]:
            error = contrasts.heavy_tail_error(parts) * rng.standard_normal((n, len(parts)))
            found["irr_1"] = scipy.special.expit(scipy.special.logit(found["irr_1"]) - error)
            found["sd_residual"] *= np.exp(error / 2)
        if "sd_rater" in draws[0]:
            means = contrasts.means_given_raters(parts, n, rng)
            found["mean"] = found["mean"] if means is None else means
        if self.bounded:
            if (noise := contrasts.latent_noise(parts, n, rng)) is None:
                del found["sd_residual"]
            else:
                found["sd_residual"] = noise
        return found

    def _constant_means(self, n: int) -> dict[str, np.ndarray]:
        """A share of such a group's items, unseen by chance, may score as other groups' do."""
        scores = np.concatenate([fit.ratings.score for fit in self.fits.values()])
        rng = np.random.default_rng(self.seed)
        return {
            name: score + rng.beta(0.5, n_items + 0.5, n) * (scores[scores != score].mean() - score)
            for name, (score, n_items) in self.constant.items()
        }

    def noise(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each group's rater noise as `differences` compares it: latent, on a bounded scale."""
        if "sd_residual" not in self.compared:
            raise RatingsError(NO_NOISE)
        limits = np.quantile(self.compared["sd_residual"], checks.probabilities(level), axis=0)
        return self._marked(
            pd.DataFrame(limits.T, pd.Index(list(self.fits), name="group"), INTERVAL)
        )

    def differences(self, *, reference: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """The posterior of `group` minus `reference`, for IRR, the noise SD and the mean score.

        Without a reference, every pair is compared. Past eight groups, each is compared with the
        average of the others instead. `scale` says whether a row is in scores or latent. Each
        interval stands alone, and `clear` marks the gaps that remain once the number of
        comparisons is allowed for, by Bonferroni's rule.
        """
        if reference is not None:
            reference = checks.choice("reference", str(reference), list(self.fits))
        at = checks.probabilities(level)
        rows = []
        tails = []
        sizes = {name: fit.ratings.n_items for name, fit in self.fits.items()}
        sizes |= {name: n_items for name, (_, n_items) in self.constant.items()}
        for quantity, draws in self.compared.items():
            scale = "latent" if quantity == "sd_residual" and self.bounded else "score"
            values = dict(zip(self.fits, draws.T, strict=True))
            if quantity == "mean":
                values |= self._constant_means(len(draws))
            for pair, gap in _gaps(values, reference).items():
                above = np.mean(gap > 0)
                rows.append((quantity, *pair, *np.quantile(gap, at), above, scale))
                # Draws cannot measure a very small tail, so that of a t stands in for it.
                df = max(min(sizes[x] for x in pair if x in sizes) - 1, 1)
                tails.append(
                    max(
                        min(above, 1 - above), scipy.special.stdtr(df, -abs(gap.mean()) / gap.std())
                    )
                )
        columns = ["quantity", "group", "reference", *INTERVAL, "probability_above", "scale"]
        table = pd.DataFrame(rows, columns=columns)
        return self._marked(table.assign(clear=np.array(tails) * len(tails) < at[1]))

    @property
    def idata(self) -> "xr.DataTree":
        """The posteriors for ArviZ, along a `group` dimension. Each of `fits` has more."""
        import xarray as xr

        parts = [draws_group(fit.quantities()) for fit in self.fits.values()]
        joined = xr.concat(
            parts, pd.Index(list(self.fits), name="group", dtype=object), join="inner"
        )
        return xr.DataTree.from_dict({"posterior": joined.transpose("chain", "draw", ...)})

    def save(self, path: PathLike) -> None:
        """Write every group's fit to a netCDF file that `load` reads."""
        import xarray as xr

        tree = xr.DataTree(
            children={f"group_{i}": f.to_tree() for i, f in enumerate(self.fits.values())}
        )
        archive.describe(
            tree,
            by=self.by,
            names=list(self.fits),
            skipped=self.skipped,
            k=self.k,
            seed=self.seed,
            constant=self.constant,
        )
        archive.write_tree(tree, "groups", path)

    @classmethod
    def from_tree(cls, tree: "xr.DataTree") -> "GroupedFit":
        """The fit that `save` stored."""
        settings = archive.settings_of(tree)
        fits = {
            n: Fit.from_tree(tree.children[f"group_{i}"])
            for i, n in enumerate(settings.pop("names"))
        }
        return cls(fits=fits, **settings)

    def _notes(self) -> list[str]:
        notes = [f"Not fitted: {name}. {reason}" for name, reason in self.skipped.items()]
        if len(notes) > 8:
            notes[8:] = [f"{len(notes) - 8} more groups were not fitted; see `skipped`."]
        if cut := next(iter(self.fits.values())).ratings.slice:
            notes.append(
                f"Each group is {cut}, so its reliability is local, and selection may have "
                "narrowed the gaps. Neither describes the review as a whole."
            )
        if len(self.fits) == 1 and not self.constant:
            return notes
        if "sd_residual" not in self.compared:
            notes.append(NO_NOISE)
        elif self.bounded:
            notes.append(
                "Scores spread less near the end of a scale, so noise is compared on the latent "
                "scale behind them. It counts all disagreement between raters, severity included."
            )
        if best := next(iter(self.fits.values())).ratings.best:
            notes.append(f"On this scale {best} is best.")
        return [
            *notes,
            "A gap in scores may come from merit or from bias. Scores cannot tell which.",
        ]

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        first = next(iter(self.fits.values()))
        gaps = self.differences(level=level)
        summary = self.summary(n_raters=n_raters, level=level)
        names = ["irr_1", "irr_k", "mean"] if self.bounded else ["irr_k", *COMPARED]
        shown = summary[summary.index.get_level_values("quantity").isin(names)]
        sizes = [f"{name} ({counted(x.ratings.n_items, 'item')})" for name, x in self.fits.items()]
        interval = f"{percent(level)} credible interval"
        k = raters_or(n_raters, self.k)
        tables = {f"Posterior median, with {interval}; k = {k:.3g}": shown}
        if not gaps.empty:
            tables[f"Group minus reference, with {interval}"] = gaps
        facts = {"Groups": listed(sizes)}
        facts |= {name: text for name, text in first.model.facts().items() if name == "Family"}
        facts["Method"] = (
            f"each group separately, seed {self.seed}; {first.settings.engine_in_words}: "
            f"{self.diagnostics}"
        )
        facts["Priors"] = str(first.prior)
        title = f"Reliability by {self.by}: {first.model.title}"
        return Printout(title, facts, tables, _reading(gaps), self._notes())

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        return {
            "groups": self.summary(n_raters=n_raters, level=level),
            "differences": self.differences(level=level),
            "skipped": pd.DataFrame(self.skipped.items(), columns=["group", "reason"]),
        }


def _gaps(
    values: dict[str, np.ndarray], reference: str | None
) -> dict[tuple[str, str], np.ndarray]:
    """Draws of each (group, reference) difference."""
    if reference is not None:
        return {(a, reference): x - values[reference] for a, x in values.items() if a != reference}
    if len(values) <= MOST_PAIRED_GROUPS:
        return {(b, a): values[b] - values[a] for a, b in combinations(values, 2)}
    total = np.sum(list(values.values()), axis=0)
    return {(a, "the others"): x - (total - x) / (len(values) - 1) for a, x in values.items()}


def _reading(gaps: pd.DataFrame) -> str:
    """The clear differences in words, with gaps in scores first."""
    if gaps.empty:
        return "Only one group could be fitted, so there is nothing to compare."
    found = []
    for row in gaps[gaps["clear"]].iloc[::-1].itertuples():
        way = "higher" if row.estimate > 0 else "lower"
        text = f"{COMPARED[row.quantity]} is {way} for {row.group} than for {row.reference}"
        if row.quantity == "mean":
            limits = sorted([abs(row.lower), abs(row.upper)])
            text += f", by {in_words([abs(row.estimate), *limits])}"
        found.append(text)
    sentence = "The data show no clear difference between the groups."
    if found:
        sentence = f"The data show that {listed(found, most=4)}."
    if doubtful := int((((gaps["lower"] > 0) | (gaps["upper"] < 0)) & ~gaps["clear"]).sum()):
        sentence += (
            f" {doubtful:,} of the {len(gaps):,} intervals leave{'s' if doubtful == 1 else ''} out "
            "zero, but by a margin that chance could give among so many comparisons."
        )
    return sentence
