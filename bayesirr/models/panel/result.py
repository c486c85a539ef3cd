"""The result of `fit_panel`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import listed
from bayesirr.common.files import PathLike
from bayesirr.common.result import INTERVAL, Printout, Result, in_words, interval_table
from bayesirr.data import archive
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.decisions.funding import Funding, FundingRule, award, comparison
from bayesirr.decisions.ranks import Ranking
from bayesirr.models.coefficients import band, irr, raters_or
from bayesirr.models.panel.engine import reported
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.placement import used_parameters
from bayesirr.models.panel.predictive import PredictiveCheck, check_scores
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.process import expected_scores
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.sampling import Run
from bayesirr.stan.trees import run_from, run_groups

if TYPE_CHECKING:
    import xarray as xr

_DIMS = {"merit": ["item"], "severity": ["rater"], "thresholds": ["panel", "cut"]}


@dataclass(frozen=True, repr=False, eq=False)
class PanelFit(Result):
    """The posterior of Johnson's model. Merit has SD 1, and higher is better whatever `best` is."""

    layout: Layout
    prior: PanelPrior
    method: str
    seed: int
    run: Run
    _rankings: dict[bool, Ranking] = field(default_factory=dict, init=False)

    @property
    def ratings(self) -> Ratings:
        """The ratings that were fitted."""
        return self.layout.ratings

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective draws and divergences, and whether they pass."""
        return self.run.diagnostics

    @property
    def alert(self) -> str:
        return self.diagnostics.alert

    @cached_property
    def k(self) -> float:
        """The harmonic mean of the pre-scores per item."""
        return self.ratings.pre_scores().design.k

    def draws(self, *, n_raters: float | None = None) -> pd.DataFrame:
        """Posterior draws of each quantity in the summary, one a row."""
        found = {name: x.ravel() for name, x in reported(self.run.draws, self.layout).items()}
        single = found.pop("irr_1")
        average = irr(single, 1 - single, raters_or(n_raters, self.k))
        return self._marked(pd.DataFrame({"irr_1": single, "irr_k": average, **found}))

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Latent-scale IRR = 1 / (1 + sd_rater² + sd_residual²), the SDs and the weights."""
        draws, at = (
            self.draws(n_raters=n_raters).select_dtypes("number"),
            checks.probabilities(level),
        )
        return self._marked(interval_table({name: np.quantile(draws[name], at) for name in draws}))

    def _ranking(self, pooled: bool) -> Ranking:
        if pooled not in self._rankings:
            self._rankings[pooled] = Ranking.of(self.layout, self.run.flat("merit"), pooled)
        return self._rankings[pooled]

    def merits(self, *, pooled: bool = False, level: float = 0.95) -> pd.DataFrame:
        """Each item's merit and rank, best first within each panel unless `pooled`.

        `adjusted_score` is the pre-score expected from a reader of average severity, on the
        panel's own use of the scale or, if `pooled`, on the panels' average use.
        """
        layout, ranking, at = self.layout, self._ranking(pooled), checks.probabilities(level)
        merit = self.run.flat("merit")
        some = slice(None, None, max(1, len(merit) * layout.n_items // 4_000_000))
        thresholds = self.run.flat("thresholds")[some]
        if pooled:
            thresholds = np.broadcast_to(thresholds.mean(axis=1, keepdims=True), thresholds.shape)
        noise = self.run.flat("sd_residual")[some, None]
        lowest, highest = np.quantile(ranking.draws, at[1:], axis=0, method="inverted_cdf")
        table = pd.DataFrame(
            {
                "panel": layout.panel_names[layout.item_panel],
                **dict(zip(INTERVAL, np.quantile(merit, at, axis=0).astype(float), strict=True)),
                "expected_rank": ranking.draws.mean(axis=0),
                "rank_lower": lowest,
                "rank_upper": highest,
                "adjusted_score": expected_scores(
                    layout, layout.item_panel, merit[some], noise, thresholds
                ),
                "raw_mean": ranking.raw_mean,
                "raw_rank": ranking.raw_rank,
            },
            pd.Index(layout.item_names, name="item"),
        )
        if layout.discussed.any():
            table["discussed"] = layout.discussed
        order = np.lexsort([table["expected_rank"], layout.item_panel * (not pooled)])
        return self._marked(table.iloc[order])

    def raters(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each reader's severity against the average reader, in SDs of merit, harshest first."""
        reads = self.layout.rater_load > 0
        limits = np.quantile(self.run.flat("severity"), checks.probabilities(level), axis=0)
        index = pd.Index(self.layout.rater_names[reads], name="rater")
        table = pd.DataFrame(limits.T.astype(float), index, INTERVAL)
        table["n_ratings"] = self.layout.rater_load[reads]
        return self._marked(table.sort_values("estimate", ascending=False, kind="stable"))

    def decide(
        self,
        *,
        n_awards: Any = None,
        share: Any = None,
        budget: Any = None,
        costs: Any = None,
        lottery: bool = False,
        pooled: bool = False,
        level: float = 0.95,
        seed: int | None = None,
    ) -> Funding:
        """Choose what to fund, as a result that prints, plots and goes in a report.

        Parameters
        ----------
        n_awards, share, budget
            Give one: a number for every panel, or a mapping by panel.
        costs
            With `budget`: a column of the ratings, or a mapping from item to cost.
        lottery
            Use the SNSF's rule, which draws lots among items on the funding line.
        pooled
            Let all items compete together, with one number for the round.
        seed
            For the lottery. The default is the fit's, so asking again cannot change the draw.
        """
        rule = FundingRule(n_awards, share, budget, costs, lottery, pooled)
        seed = self.seed if seed is None else checks.seed(seed)
        awards = award(self.layout, self._ranking(pooled), rule, seed)
        table = self.merits(pooled=pooled, level=level).join(awards)
        table.attrs = comparison(table) | {
            "n_items": len(table),
            "rule": str(rule),
            "alert": self.alert,
        }
        table.attrs |= {"pooled": pooled, "lottery": lottery, "level": level, "seed": seed}
        return Funding.of(table)

    def fund(self, **rule: Any) -> pd.DataFrame:
        """The table of `decide`, which takes the same options. `attrs` holds the comparison."""
        return self.decide(**rule).table

    def predictive_check(self, *, level: float = 0.95, seed: int | None = None) -> PredictiveCheck:
        """The histogram of scores beside those of rounds simulated from the fit."""
        seed = self.seed if seed is None else checks.seed(seed)
        return PredictiveCheck(
            self._marked(check_scores(self.layout, self.run, level, seed)), level, self.alert
        )

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ. Thresholds run from the worst end of the scale."""
        layout = self.layout
        labels = {
            "item": layout.item_names,
            "rater": layout.rater_names[layout.rater_load > 0],
            "panel": layout.panel_names,
        }
        draws = reported(self.run.draws, layout) | self.run.draws
        draws.pop("shared", None)
        return run_groups(replace(self.run, draws=draws), _DIMS, labels)

    def save(self, path: PathLike) -> None:
        """Write the fit and its ratings to a netCDF file that `load` reads."""
        tree = self.idata.copy()
        tree["ratings"] = archive.ratings_group(self.ratings)
        archive.describe(tree, prior=self.prior.record(), method=self.method, seed=self.seed)
        archive.write_tree(tree, "panel", path)

    @classmethod
    def from_tree(cls, tree: "xr.DataTree") -> "PanelFit":
        """The fit that `save` stored."""
        settings = archive.settings_of(tree)
        layout, prior = (
            Layout(archive.ratings_from(tree)),
            PanelPrior.from_record(settings["prior"]),
        )
        return cls(layout, prior, settings["method"], settings["seed"], run_from(tree))

    def printout(
        self, *, n_raters: float | None = None, pooled: bool = False, level: float = 0.95
    ) -> Printout:
        layout, summary = self.layout, self.summary(n_raters=n_raters, level=level)
        stages = [
            f"{n:,} {name}" for name, n in zip(STAGES, np.bincount(layout.stage), strict=False) if n
        ]
        readers = self.raters(level=level)
        single, bias = (summary.loc[name, INTERVAL] for name in ("irr_1", "sd_rater"))
        merits = self.merits(pooled=pooled, level=level)
        leading = (
            merits
            if pooled
            else merits.groupby("panel", sort=False).head(max(2, 8 // layout.n_panels))
        )
        best = leading.head(8)[
            [
                "panel",
                "raw_mean",
                "adjusted_score",
                "raw_rank",
                "expected_rank",
                "rank_lower",
                "rank_upper",
            ]
        ]
        steps = "one joint fit" if self.method == "joint" else "two steps, panel by panel"
        return Printout(
            "Panel model: merit adjusted for harsh and lenient readers (Johnson 2008)",
            {
                "Data": self.ratings.headline(),
                "Stages": (
                    f"{listed(stages)}; {len(layout.points)} scale points, "
                    f"{self.ratings.best} is best"
                ),
                "Method": f"Stan, {steps}, seed {self.seed}: {self.diagnostics}",
                "Priors": self.prior.in_print(used_parameters(layout)),
            },
            {
                f"Posterior median on the latent scale, with {level * 100:g}% credible interval; "
                f"k = {raters_or(n_raters, self.k):.3g}": summary,
                f"The best items {'over all panels' if pooled else 'within panels'}": best,
            },
            f"One pre-score has {band(single)} reliability, {in_words(single)}. Readers differ in "
            f"severity by {in_words(bias)} SDs of merit. Among {len(readers):,} readers, the "
            f"intervals show {(readers['lower'] > 0).sum():,} to be harsh and "
            f"{(readers['upper'] < 0).sum():,} to be lenient.",
            self.ratings.design.cautions(),
        )

    def tables(
        self, *, n_raters: float | None = None, pooled: bool = False, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        return {
            "merits": self.merits(pooled=pooled, level=level),
            "panel": self.summary(n_raters=n_raters, level=level),
            "raters": self.raters(level=level),
        }
