"""The result of `fit_criteria`."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.files import PathLike
from bayesirr.common.result import INTERVAL, INTERVAL_K, Printout, Result, in_words, percent
from bayesirr.data import archive
from bayesirr.data.criteria import TOTAL, Criteria
from bayesirr.data.ratings import Ratings
from bayesirr.models.coefficients import irr, raters_or
from bayesirr.models.criteria.model import KINDS
from bayesirr.models.fit import Fit
from bayesirr.stan.diagnostics import Diagnostics

if TYPE_CHECKING:
    import xarray as xr

# Our rules of thumb, for the words: criteria that are nearly one thing, and a halo worth naming.
NEARLY_THE_SAME = 0.8
HALO = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class CriteriaFit(Result):
    """The joint posterior. `total` is the same as a `Fit` of the weighted mean, for other calls."""

    total: Fit

    @property
    def ratings(self) -> Ratings:
        """The ratings that were fitted."""
        return self.total.ratings

    @property
    def criteria(self) -> Criteria:
        """Their names, weights and scores."""
        return self.ratings.each_criterion("`fit_criteria`")

    @property
    def seed(self) -> int:
        """The seed that reproduces the fit."""
        return self.total.seed

    @property
    def diagnostics(self) -> Diagnostics:
        """The checks of every IRR and correlation."""
        return self.total.diagnostics

    @property
    def alert(self) -> str:
        return self.total.alert

    @property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ."""
        return self.total.idata

    def to_idata(self, **options: Any) -> "xr.DataTree":
        """The same, with the options of `Fit.to_idata`. Simulated scores are of the total."""
        return self.total.to_idata(**options)

    def stan_code(self) -> str:
        """The Stan program."""
        return self.total.stan_code()

    def predictive_check(self, **options: Any) -> Result:
        """The check of the weighted mean."""
        return self.total.predictive_check(**options)

    def save(self, path: PathLike) -> None:
        """Write the fit and its ratings to a netCDF file that `load` reads."""
        archive.write_tree(self.total.to_tree(), "criteria", path)

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """`irr_1` of each criterion and of the total, then `irr_k` and the weight."""
        run = self.total.run
        signal, noise = (
            np.column_stack([run.flat(f"criterion_{name}"), run.flat(name)]) ** 2
            for name in KINDS.values()
        )
        at = checks.probabilities(level)
        table = pd.DataFrame(index=pd.Index([*self.criteria.names, TOTAL], name="criterion"))
        table[INTERVAL] = np.quantile(irr(signal, noise), at, axis=0).T
        k = raters_or(n_raters, self.total.k)
        table[INTERVAL_K] = np.quantile(irr(signal, noise, k), at, axis=0).T
        return self._marked(table.assign(weight=[*self.criteria.weights, 1]))

    def correlations(self, *, level: float = 0.95) -> pd.DataFrame:
        """For each pair of criteria, the correlations of items' merits and of raters' noise."""
        names = self.criteria.names
        at = checks.probabilities(level)
        limits = {
            x: np.quantile(self.total.run.flat(f"{x}_correlation"), at, axis=0) for x in KINDS
        }
        rows = [
            (kind, names[a], names[b], *limits[kind][:, a, b])
            for kind in KINDS
            for a, b in combinations(range(len(names)), 2)
        ]
        return self._marked(pd.DataFrame(rows, columns=["part", "first", "second", *INTERVAL]))

    def reading(self, level: float = 0.95) -> str:
        """What the tables say."""
        total = in_words(self.summary(level=level).loc[TOTAL, INTERVAL])
        return f"One rater's total has reliability {total}. {self.by_criterion(level)}"

    def by_criterion(self, level: float = 0.95) -> str:
        """What they say of the separate criteria."""
        each = self.summary().drop(TOTAL)["estimate"]
        pairs = self.correlations(level=level)
        merit, noise = (pairs[pairs["part"] == kind] for kind in KINDS)

        def span(part: pd.DataFrame) -> str:
            ends = dict.fromkeys(
                f"{x:.2f}" for x in (part["estimate"].min(), part["estimate"].max())
            )
            return " to ".join(ends)

        text = (
            "The criteria's reliabilities run "
            f"from {each.min():.2f} ({each.idxmin()}) to {each.max():.2f} ({each.idxmax()}). "
            f"Items' merits on different criteria correlate {span(merit)}."
        )
        if n_same := int((merit["lower"] > NEARLY_THE_SAME).sum()):
            text += f" For {n_same} of {len(merit)} pairs, the two measure nearly the same thing."
        text += f" A rater's errors correlate {span(noise)}."
        if noise["lower"].median() > HALO:
            text += (
                " That is a halo: a rater who overrates an item on one criterion tends to on the "
                "others, so adding criteria does less than adding raters."
            )
        return text

    def printout(self, *, n_raters: float | None = None, level: float = 0.95) -> Printout:
        fit = self.total
        facts = {"Data": self.ratings.headline(), **fit.model.facts(), "Method": fit.method()}
        facts["Priors"] = str(fit.prior)
        pairs = self.correlations(level=level)
        shown = pairs[pairs["part"] == "merit"][["first", "second"]]
        for kind in KINDS:
            shown[kind] = list(map(in_words, pairs[pairs["part"] == kind][INTERVAL].to_numpy()))
        k = raters_or(n_raters, fit.k)
        caption = f"IRR of one rater, and of the mean of {k:.3g}, with {percent(level)} intervals"
        tables = {caption: self.summary(n_raters=n_raters, level=level), "Correlations": shown}
        title = "Reliability of each criterion, and of their total"
        return Printout(title, facts, tables, self.reading(level), fit.model.notes())

    def tables(
        self, *, n_raters: float | None = None, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        return {
            "criteria": self.summary(n_raters=n_raters, level=level),
            "correlations": self.correlations(level=level),
        }
