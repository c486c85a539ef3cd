"""The three results of `prior_sensitivity`: for one fit, across ranges, and for decisions."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesirr.common.errors import counted
from bayesirr.common.result import INTERVAL, Printout, percent
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.funding import FundingRule
from bayesirr.models.coefficients import band
from bayesirr.models.fit import Fit
from bayesirr.models.joint_prior import in_print
from bayesirr.studies.restriction import printed_shares
from bayesirr.studies.sweep import OK, ManyFits, SweepOptions

# Our rule: the prior matters when it moves the median or a limit of IRR by more than this.
MOVES = 0.1
# The threshold of Kallioinen, Paananen, Bürkner and Vehtari (2024).
POWER_THRESHOLD = 0.05


def _shift(rows: pd.DataFrame) -> float:
    """How far apart the priors put the median or either limit."""
    return float((rows[INTERVAL].max() - rows[INTERVAL].min()).max())


def _definition(fit: Fit) -> str:
    """A fit's prior, in as few words as say it all."""
    parts = list(fit.prior.parts.values())
    return str(parts[0]) if len(set(parts)) == 1 else in_print(fit.prior.parts)


@dataclass(frozen=True, repr=False, eq=False)
class PriorSensitivity(ManyFits):
    """Single-rater IRR under each prior, and by REML. `fits` holds each fit by name."""

    table: pd.DataFrame
    fits: dict[str, Fit]
    level: float
    seed: int

    @property
    def shift(self) -> float:
        """The largest gap between priors in the median or in either limit."""
        return _shift(self.table.iloc[:-1])

    @property
    def conclusion(self) -> str:
        """One sentence on whether the prior matters."""
        rows = self.table.iloc[:-1][INTERVAL]
        if len(rows) == 1:
            return "Only one prior was fitted, so there is nothing to compare it with."
        bands = {band(row) for row in rows.to_numpy()}
        medians = (
            f"the median runs from {rows['estimate'].min():.2f} to {rows['estimate'].max():.2f}"
        )
        verdict = (
            f"is {bands.pop()} under all of them" if len(bands) == 1 else "falls in different bands"
        )
        moves = "moves" if self.shift > MOVES else "does not move"
        return (
            f"The conclusion {moves} with the prior: {medians}, estimates and limits differ by up "
            f"to {self.shift:.3f}, and one rater's reliability {verdict}."
        )

    @cached_property
    def power_scaling(self) -> pd.DataFrame:
        """How far the first fit's posterior moves when its prior or likelihood is scaled."""
        from arviz_stats import psense

        fit = next(iter(self.fits.values()))
        tree = fit.whole_idata()
        names = ["irr_1", *(name for name in fit.quantities() if name.startswith("sd_"))]
        with warnings.catch_warnings():
            # A flat prior gives equal weights, whose tail arviz-stats cannot fit and need not.
            warnings.simplefilter("ignore")
            found = {
                part: psense(tree, var_names=names, group=part) for part in ("prior", "likelihood")
            }
        table = pd.DataFrame({part: {n: float(x[n]) for n in names} for part, x in found.items()})
        prior, likelihood = (table >= POWER_THRESHOLD).to_numpy().T
        words = ["possible conflict of prior and data", "strong prior or weak data"]
        return self._marked(
            table.assign(diagnosis=np.select([prior & likelihood, prior], words, OK)).rename_axis(
                "quantity"
            )
        )

    def printout(self) -> Printout:
        name, first = next(iter(self.fits.items()))
        definitions = [_definition(fit) for fit in self.fits.values()]
        shown = self.table.assign(definition=[*definitions, "no prior; bootstrap interval"])
        return Printout(
            "Sensitivity to the prior",
            {"Data": first.ratings.headline(), "Method": first.method()},
            {
                f"IRR of one rater, with {percent(self.level)} interval": shown
                if self.alert
                else shown.drop(columns="status"),
                f"Power-scaling sensitivity of the fit under '{name}'": self.power_scaling,
            },
            self.conclusion,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"sensitivity": self.table, "power_scaling": self.power_scaling}


@dataclass(frozen=True, repr=False, eq=False)
class RangeSensitivity(ManyFits):
    """Single-rater IRR under each prior, and by REML, in each restricted range."""

    ratings: Ratings
    table: pd.DataFrame
    options: SweepOptions

    @property
    def shifts(self) -> pd.DataFrame:
        """For each subset, the range of the priors' medians, and their largest gap of any kind."""
        usable = self.table[(self.table["method"] == "bayes") & (self.table["status"] == OK)]
        rows = [
            (*key, part["estimate"].min(), part["estimate"].max(), _shift(part))
            for key, part in usable.groupby(["keep", "share", "n_items"], sort=False)
        ]
        return pd.DataFrame(
            rows, columns=["keep", "share", "n_items", "lowest_median", "highest_median", "shift"]
        )

    @property
    def conclusion(self) -> str:
        """One sentence on where the prior matters."""
        shifts = self.shifts
        moved = shifts[shifts["shift"] > MOVES]
        if moved.empty:
            return f"In no subset does the prior move the estimate or a limit by more than {MOVES}."
        places = [
            f"the {keep} {percent(rows['share'].max())} ({counted(rows['n_items'].max(), 'item')})"
            for keep, rows in moved.groupby("keep", sort=False)
        ]
        return (
            f"The prior moves the estimate or a limit by more than {MOVES} in {len(moved)} of "
            f"{len(shifts)} subsets, and in none larger than {' and '.join(places)}."
        )

    def printout(self) -> Printout:
        settings = self.options.settings
        return Printout(
            "Sensitivity to the prior across restricted ranges",
            {
                "Data": self.ratings.headline(),
                "Method": f"{settings.engine} engine, seed {settings.seed}",
                "Priors": "; ".join(
                    f"{n}: {p}" if p else n for n, p in self.options.priors.items()
                ),
            },
            {"IRR of one rater over the priors": printed_shares(self.shifts)},
            self.conclusion,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"sensitivity": self.table, "shifts": self.shifts}


@dataclass(frozen=True, repr=False, eq=False)
class DecisionSensitivity(ManyFits):
    """IRR under each prior, and how many items' decisions differ from the first fit's."""

    table: pd.DataFrame
    fits: dict[str, Fit]
    rule: FundingRule
    level: float
    seed: int

    @property
    def conclusion(self) -> str:
        """One sentence on whether the prior changes who is funded."""
        changed = self.table["n_changed"]
        most = changed.iloc[2:].max()
        total = self.fits["as fitted"].ratings.n_items
        return (
            f"Another prior changes {f'up to {most}' if most else 'none'} of {total:,} decisions; "
            f"a new seed alone changes {changed.iloc[1] or 'none'}."
        )

    def printout(self) -> Printout:
        first = self.fits["as fitted"]
        scale = " on the latent scale" if first.model.latent else ""
        return Printout(
            "Sensitivity of funding decisions to the prior",
            {
                "Data": first.ratings.headline(),
                "Rule": str(self.rule),
                "Method": f"the {first.model.title}, seed {self.seed}",
            },
            {f"IRR of one rater{scale}, with {percent(self.level)} interval": self.table},
            self.conclusion,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"sensitivity": self.table}
