"""The three results of `prior_sensitivity`: for one fit, across ranges, and for decisions."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesirr.common.errors import counted
from bayesirr.common.result import INTERVAL, INTERVAL_K, Printout, in_words, percent
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.coefficients import band, irr
from bayesirr.models.fit import Fit
from bayesirr.studies.evidence import EvidenceForZero, kind_for, likelihood_of
from bayesirr.studies.restriction import printed_shares
from bayesirr.studies.sweep import OK, ManyFits, SweepOptions

# Our rule: the prior matters when it moves the median or a limit of IRR by more than this.
MOVES = 0.1
# The threshold of Kallioinen, Paananen, Bürkner and Vehtari (2024).
POWER_THRESHOLD = 0.05


def _shift(limits: np.ndarray) -> float:
    """How far apart the priors, one a row, put the median or either limit."""
    return float(np.ptp(limits, axis=0).max())


@dataclass(frozen=True, repr=False, eq=False)
class PriorSensitivity(ManyFits):
    """`irr_1` and `irr_k` under each prior, and by REML. `fits` holds each fit by name."""

    table: pd.DataFrame
    fits: dict[str, Fit]
    level: float
    seed: int

    @property
    def first(self) -> Fit:
        """The fit under the first prior."""
        return next(iter(self.fits.values()))

    def _limits(self, columns: list[str]) -> np.ndarray:
        return self.table.iloc[:-1][columns].to_numpy()

    @property
    def shift(self) -> float:
        """The largest gap between priors in the median or either limit, of `irr_1` or `irr_k`."""
        return _shift(self._limits([*INTERVAL, *INTERVAL_K]))

    @property
    def moves(self) -> bool:
        """Whether the prior matters."""
        return self.shift > MOVES

    @property
    def gaps(self) -> str:
        """How far each quantity moves, in words."""
        return (
            f"estimates and limits differ by up to {_shift(self._limits(INTERVAL)):.3f} for one "
            f"rater and {_shift(self._limits(INTERVAL_K)):.3f} for the mean of {self.first.k:.3g}"
        )

    @property
    def conclusion(self) -> str:
        """Whether the prior matters, and what holds whichever is chosen."""
        if len(self.fits) == 1:
            return "Only one prior was fitted, so there is nothing to compare it with."
        verdict = "moves" if self.moves else "does not move"
        opening = f"The conclusion {verdict} with the prior: {self.gaps}."
        single, average = self._limits(INTERVAL), self._limits(INTERVAL_K)
        medians = (
            f"One rater's median runs from {single[:, 0].min():.2f} to {single[:, 0].max():.2f}"
        )
        if self.first.model.local:
            return f"{opening} {medians}, which is local to {self.first.ratings.slice}."
        # The bands of all the intervals together, since a tiny shift can cross the edge of one.
        one, mean = (band(np.array([x[0, 0], x.min(), x.max()])) for x in (single, average))
        return (
            f"{opening} {medians}. Taking the priors together, reliability is {one} for one rater "
            f"and {mean} for the mean."
        )

    @cached_property
    def evidence(self) -> EvidenceForZero | None:
        """The Bayes factor for IRR = 0 under what each prior implies, where the model has one."""
        model = self.first.model
        if model.extrapolates or model.latent or not model.columns().empty:
            return None
        kind = kind_for(model.effects, "normal" if model.effects == "crossed" else model.family)
        likelihood = likelihood_of(model.ratings, kind)
        found = {
            name: likelihood.log_bayes_factor(model.implied_irr(fit.prior))
            for name, fit in self.fits.items()
        }
        priors = {name: model.brief_prior(fit.prior) for name, fit in self.fits.items()}
        return EvidenceForZero(model.ratings, kind, priors, found)

    @cached_property
    def power_scaling(self) -> pd.DataFrame:
        """How far the first fit's posterior moves when its prior or likelihood is scaled.

        It has no rows if the model does not give its log densities.
        """
        from arviz_stats import psense

        fit = self.first
        tree = fit.to_idata(pointwise=False)
        if "log_likelihood" not in tree:
            return pd.DataFrame(columns=["prior", "likelihood", "diagnosis"]).rename_axis(
                "quantity"
            )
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
        definitions = [fit.model.brief_prior(fit.prior) for fit in self.fits.values()]
        shown = self.table[["prior", *INTERVAL]].assign(
            irr_k=[in_words(row) for row in self.table[INTERVAL_K].to_numpy()]
        )
        if self.alert:
            shown["status"] = self.table["status"]
        shown["definition"] = [*definitions, "no prior; bootstrap interval"]
        scope = "Local IRR" if first.model.local else "IRR"
        caption = f"{scope} of one rater, and of the mean of {first.k:.3g}"
        tables = {f"{caption}, with {percent(self.level)} intervals": shown}
        notes = [first.ratings.selection_note] if first.model.looks_local else []
        if first.model.extrapolates:
            notes.append("REML describes the kept items alone, not the full range.")
        if self.evidence is not None:
            shown_factors = self.evidence.printout().tables
            tables |= {text: x.drop(columns="definition") for text, x in shown_factors.items()}
        if self.power_scaling.empty:
            notes.append(f"Power-scaling is not available for the {first.model.title}.")
        else:
            tables[f"Power-scaling sensitivity of the fit under '{name}'"] = self.power_scaling
        facts = {"Data": first.ratings.headline(), "Model": first.model.title}
        facts["Method"] = first.method()
        return Printout("Sensitivity to the prior", facts, tables, self.conclusion, notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"sensitivity": self.table}
        if not self.power_scaling.empty:
            tables["power_scaling"] = self.power_scaling
        return tables | (self.evidence.tables() if self.evidence else {})


@dataclass(frozen=True, repr=False, eq=False)
class RangeSensitivity(ManyFits):
    """Single-rater IRR under each prior, and by REML, in each restricted range."""

    ratings: Ratings
    table: pd.DataFrame
    options: SweepOptions

    @property
    def shifts(self) -> pd.DataFrame:
        """For each subset, the range of the priors' medians, and their largest gap of any kind.

        `shift` is for one rater, and `shift_k` for the mean of the subset's own k.
        """
        usable = self.table[(self.table["method"] == "bayes") & (self.table["status"] == OK)]
        rows = []
        for key, part in usable.groupby(["keep", "share", "n_items"], sort=False):
            single = part[INTERVAL].to_numpy()
            average = irr(single, 1 - single, part["k"].iloc[0])
            medians = part["estimate"]
            rows.append((*key, medians.min(), medians.max(), _shift(single), _shift(average)))
        columns = ["keep", "share", "n_items", "lowest_median", "highest_median"]
        return pd.DataFrame(rows, columns=[*columns, "shift", "shift_k"])

    @property
    def conclusion(self) -> str:
        """One sentence on where the prior matters."""
        shifts = self.shifts
        moved = shifts[(shifts["shift"] > MOVES) | (shifts["shift_k"] > MOVES)]
        if moved.empty:
            return f"In no subset does the prior move the estimate or a limit by more than {MOVES}."
        places = [
            f"the {keep} {percent(rows['share'].max())} ({counted(rows['n_items'].max(), 'item')})"
            for keep, rows in moved.groupby("keep", sort=False)
        ]
        return (
            f"The prior moves the estimate or a limit, for one rater or for the mean, by more "
            f"than {MOVES} in {len(moved)} of {len(shifts)} subsets, and in none larger than "
            f"{' and '.join(places)}."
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
            {
                "IRR of one rater over the priors; shift_k is for the mean": printed_shares(
                    self.shifts
                )
            },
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
                "Rule": self.rule.in_words(first.ratings.has_panels),
                "Method": f"the {first.model.title}, seed {self.seed}",
            },
            {f"IRR of one rater{scale}, with {percent(self.level)} interval": self.table},
            self.conclusion,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"sensitivity": self.table}
