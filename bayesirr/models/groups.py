"""Reliability and reviewer noise by group: the fairness check of Erosheva et al. (2021)."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted, listed, quoted
from bayesirr.common.files import PathLike
from bayesirr.common.result import INTERVAL, Printout, Result, percent
from bayesirr.data import archive
from bayesirr.data.cells import groups_of
from bayesirr.models.coefficients import raters_or
from bayesirr.models.fit import Fit, Request
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.jobs import run_jobs

if TYPE_CHECKING:
    import xarray as xr

MOST_GROUPS = 2000
MOST_PAIRED_GROUPS = 8
COMPARED = {"irr_1": "reliability", "sd_residual": "rater noise"}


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
    for name, rows in zip(group.names, groups_of(group.codes[ratings.item.codes]), strict=True):
        part = bare.subset(rows)
        if not name:
            skipped["(blank)"] = f"No group is given for {counted(part.n_items, 'item')}."
            continue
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
    return GroupedFit(by, fits, skipped, float(1 / np.mean(1 / sizes)), seed)


@dataclass(frozen=True, repr=False, eq=False)
class GroupedFit(Result):
    """One fit for each group, all under the same prior. `skipped` says why a group has none."""

    by: str
    fits: dict[str, Fit]
    skipped: dict[str, str]
    k: float
    seed: int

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

    def differences(self, *, reference: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """The posterior of `group` minus `reference`, for IRR and for the noise SD.

        Without a reference, every pair is compared. Past eight groups, each is compared with the
        average of the others instead.
        """
        if reference is not None:
            reference = checks.choice("reference", str(reference), list(self.fits))
        at = checks.probabilities(level)
        rows = []
        draws = {name: fit.quantities() for name, fit in self.fits.items()}
        n = min(group["irr_1"].size for group in draws.values())
        for quantity in COMPARED:
            values = {name: group[quantity].ravel()[:n] for name, group in draws.items()}
            if reference is not None:
                gaps = {
                    (a, reference): x - values[reference]
                    for a, x in values.items()
                    if a != reference
                }
            elif len(values) <= MOST_PAIRED_GROUPS:
                gaps = {(b, a): values[b] - values[a] for a, b in combinations(values, 2)}
            else:
                total = np.sum(list(values.values()), axis=0)
                gaps = {
                    (a, "the others"): x - (total - x) / (len(values) - 1)
                    for a, x in values.items()
                }
            rows += [
                (quantity, *pair, *np.quantile(x, at), np.mean(x > 0)) for pair, x in gaps.items()
            ]
        columns = ["quantity", "group", "reference", *INTERVAL, "probability_above"]
        return self._marked(pd.DataFrame(rows, columns=columns))

    @property
    def idata(self) -> "xr.DataTree":
        """The posteriors for ArviZ, along a `group` dimension. Each of `fits` has more."""
        import xarray as xr

        parts = [fit.to_tree()["posterior"].to_dataset() for fit in self.fits.values()]
        joined = xr.concat(
            parts, pd.Index(list(self.fits), name="group", dtype=object), join="inner"
        )
        return xr.DataTree.from_dict(
            {"posterior": joined.transpose("chain", "draw", ...).drop_attrs()}
        )

    def save(self, path: PathLike) -> None:
        """Write every group's fit to a netCDF file that `load` reads."""
        import xarray as xr

        tree = xr.DataTree(
            children={f"group_{i}": f.to_tree() for i, f in enumerate(self.fits.values())}
        )
        archive.describe(
            tree, by=self.by, names=list(self.fits), skipped=self.skipped, k=self.k, seed=self.seed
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

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        first = next(iter(self.fits.values()))
        gaps = self.differences(level=level)
        summary = self.summary(n_raters=n_raters, level=level)
        shown = summary[summary.index.get_level_values("quantity").isin(["irr_k", *COMPARED])]
        clear = gaps[(gaps["lower"] > 0) | (gaps["upper"] < 0)]
        found = [
            f"{COMPARED[row.quantity]} is {'higher' if row.estimate > 0 else 'lower'} "
            f"for {row.group} than "
            f"for {row.reference}"
            for row in clear.itertuples()
        ]
        if gaps.empty:
            sentence = "Only one group could be fitted, so there is nothing to compare."
        elif found:
            sentence = (
                f"The data show that {listed(found, most=4)}. That is {len(found)} of {len(gaps)} "
                f"comparisons, where chance alone would give about {len(gaps) * (1 - level):.1f}."
            )
        else:
            sentence = (
                "The data show no clear difference between the groups: every "
                "interval includes zero."
            )
        sizes = [
            f"{name} ({counted(fit.ratings.n_items, 'item')})" for name, fit in self.fits.items()
        ]
        interval = f"{percent(level)} credible interval"
        tables = {
            f"Posterior median, with {interval}; k = {raters_or(n_raters, self.k):.3g}": shown
        }
        notes = [f"Not fitted: {name}. {reason}" for name, reason in self.skipped.items()]
        if len(notes) > 8:
            notes[8:] = [f"{len(notes) - 8} more groups were not fitted; see `skipped`."]
        return Printout(
            f"Reliability by {self.by}: {first.model.title}",
            {
                "Groups": listed(sizes),
                "Method": f"each group separately, seed {self.seed}: {self.diagnostics}",
                "Priors": str(first.prior),
            },
            tables | ({} if gaps.empty else {f"Group minus reference, with {interval}": gaps}),
            sentence,
            notes,
        )

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        return {
            "groups": self.summary(n_raters=n_raters, level=level),
            "differences": self.differences(level=level),
            "skipped": pd.DataFrame(self.skipped.items(), columns=["group", "reason"]),
        }
