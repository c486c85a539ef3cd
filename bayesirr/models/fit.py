"""`Fit`: ratings, a model, a prior and a posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.errors import NoStanError, RatingsError
from bayesirr.common.files import PathLike
from bayesirr.common.result import INTERVAL, Printout, Result, in_words, interval_table, percent
from bayesirr.data import archive
from bayesirr.data.ratings import Ratings
from bayesirr.decisions import feedback
from bayesirr.decisions.funding import Funding, seed_of_round
from bayesirr.decisions.merits import Merits, Pooled
from bayesirr.decisions.policy import FundingRule
from bayesirr.models.base import Details, Exact, Model, Settings
from bayesirr.models.coefficients import band, raters_or, reading, with_uses
from bayesirr.models.inference_data import Groups
from bayesirr.models.predictive import PredictiveCheck
from bayesirr.models.registry import MODELS
from bayesirr.stan.compiler import source_of
from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.sampling import N_CHAINS, Draws, Effort, Run
from bayesirr.stan.trees import run_from, run_groups

if TYPE_CHECKING:
    import xarray as xr

Done = TypeVar("Done")

ENGINES = ("stan", "exact")
_EXACT_DRAWS = Effort(n_draws=4000, n_warmup=0)


def with_an_engine(work: Callable[[Settings], Done], model: Model, settings: Settings) -> Done:
    """Do the work with the engine named or, if none is, with Stan where it can be had."""
    if settings.engine is not None:
        return work(settings)
    try:
        return work(replace(settings, engine="stan"))
    except NoStanError as error:
        if "exact" not in model.engines:
            raise NoStanError(f"The {model.title} needs Stan. {error}") from error
    return work(replace(settings, engine="exact", no_stan=True))


@dataclass(frozen=True)
class Request:
    """A checked request for one fit, which can be sent to a worker."""

    model: Model
    prior: Any
    settings: Settings

    def __post_init__(self) -> None:
        engine = self.settings.engine
        if (
            engine is not None
            and checks.choice("engine", engine, ENGINES) not in self.model.engines
        ):
            raise RatingsError(f"The {self.model.title} has no exact engine. It needs Stan.")
        self.settings.effort(_EXACT_DRAWS)
        object.__setattr__(self, "prior", self.model.prior(self.prior))

    def fit(self) -> "Fit":
        """Do the fit. Whoever asked for it reports a failure to converge."""
        return with_an_engine(self._fit, self.model, self.settings)

    def _fit(self, settings: Settings) -> "Fit":
        kept = Settings(settings.seed, settings.engine, settings.n_draws, no_stan=settings.no_stan)
        if settings.engine == "exact":
            return Fit(self.model, self.prior, kept, None, self.model.exact(self.prior))
        return Fit(self.model, self.prior, kept, self.model.sample(self.prior, settings))

    def fit_or_fault(self) -> "Fit | RatingsError":
        """The fit, or why these ratings allow none."""
        try:
            return self.fit()
        except RatingsError as error:
            return error


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """The posterior of any model, with the reliability, merits and decisions that follow."""

    model: Model
    prior: Any
    settings: Settings
    _run: Run | None
    _exact: Exact | None = None

    @property
    def ratings(self) -> Ratings:
        """The ratings that were fitted."""
        return self.model.ratings

    @property
    def seed(self) -> int:
        """The seed that reproduces the fit."""
        return self.settings.seed

    @cached_property
    def k(self) -> float:
        """The number of raters behind `irr_k` unless `n_raters` is given."""
        return self.ratings.pre_scores().design.k

    @cached_property
    def run(self) -> Run:
        """The draws, shaped (chain, draw). The exact engine makes them on first use."""
        if self._run is not None:
            return self._run
        assert self._exact is not None
        n = N_CHAINS * self.settings.effort(_EXACT_DRAWS).each
        draws = self._exact.draw(n, np.random.default_rng(self.seed))
        chains = {name: x.reshape(N_CHAINS, -1, *x.shape[1:]) for name, x in draws.items()}
        return Run(chains, {}, Diagnostics())

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective draws and divergences, and whether they pass."""
        return self._run.diagnostics if self._run else Diagnostics()

    @property
    def alert(self) -> str:
        return self.diagnostics.alert

    def quantities(self, n_raters: float | None = None) -> Draws:
        """Draws of each quantity in the summary, shaped (chain, draw)."""
        return self.model.quantities(self.run.draws, raters_or(n_raters, self.k))

    def draws(self, *, n_raters: float | None = None) -> pd.DataFrame:
        """Posterior draws of each quantity in the summary, one a row."""
        columns = {name: x.ravel() for name, x in self.quantities(n_raters).items()}
        return self._marked(pd.DataFrame(columns))

    def quantiles(
        self, name: str, probability: np.ndarray, n_raters: float | None = None
    ) -> np.ndarray:
        """Posterior quantiles of one quantity in the summary."""
        if self._exact:
            return self._exact.quantiles(name, probability, raters_or(n_raters, self.k))
        return np.quantile(self.quantities(n_raters)[name], probability)

    def even_draws(self) -> np.ndarray:
        """Evenly spaced quantiles of `irr_1`, as many as the posterior can give to a curve."""
        n = 200_000 if self._exact else self.run.n_draws
        return self.quantiles("irr_1", (np.arange(n) + 0.5) / n)

    def summary(self, *, n_raters: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """Posterior medians with equal-tailed intervals, for one rater and for `n_raters`."""
        at = checks.probabilities(level)
        if self._exact:
            rows = {name: self.quantiles(name, at, n_raters) for name in self._exact.names}
        else:
            rows = {name: np.quantile(x, at) for name, x in self.quantities(n_raters).items()}
        return self._marked(interval_table(rows))

    def item_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each item's true score on the scale, from its conditional given each draw."""
        limits = self.model.true_scores(self.run, checks.probabilities(level), self.seed)
        table = pd.DataFrame(limits, pd.Index(self.ratings.item.names, name="item"), INTERVAL)
        items = self.ratings.items
        table = table.assign(raw_mean=items.mean, n_ratings=items.size)
        return self._marked(self.ratings.with_unscored(table, n_ratings=0))

    @cached_property
    def merit_draws(self) -> Merits:
        """Joint draws of merit and severity, made when first needed."""
        return self.model.merits(self.run, self.seed)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "merit_draws"}

    def merits(self, *, pooled: Pooled = False, level: float = 0.95) -> pd.DataFrame:
        """Each item's merit and rank, best first within each panel unless `pooled`.

        Merit is measured from the average item, and higher is better whatever `best` is.
        `adjusted_score` is the score expected from a rater of average severity.
        """
        return self._marked(self.ratings.with_unscored(self.merit_draws.items(pooled, level)))

    def raters(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each rater's severity against the average rater, in merit's units, harshest first.

        `noise` is how far their scores stray from the item's merit, `scale_use` how widely they
        spread, and `tracking` how closely they follow the other readers'. For each, 1 is typical.
        """
        if self.merit_draws.severity is None:
            raise RatingsError(
                f'The {self.model.title} has no rater effects. Fit it with model="crossed".'
            )
        return self._marked(feedback.raters(self.merit_draws, level))

    def decide(self, *, level: float = 0.95, seed: int | None = None, **rule: Any) -> Funding:
        """Choose what to fund.

        Parameters
        ----------
        n_awards, share, budget
            Give one: a number for every panel, or a mapping by panel.
        costs
            A column of the ratings, a mapping from item to cost, a table or file that lists them,
            or a (file, column) pair. A budget needs them.
        rule
            With `budget`: "rank" goes down the ranking, and "value" buys the most truly top items.
        threshold
            The worst `adjusted_score` that can be funded. Alone, it funds all that reach it.
        lottery
            True draws lots among items on the funding line, by the SNSF's rule. "all" draws them
            among all that reach the threshold.
        reserve
            How many of those next in line to name, in each panel.
        exclude
            Items that take no part, such as those withdrawn.
        pooled
            Let all items compete together, with one number for the round. For the panel model,
            True takes panels to be equally good, and "scores" takes all scores at face value.
        seed
            For any draw of lots. By default a lottery takes the fit's, and ties take one that the
            ratings fix. So asking again cannot change a draw.

        Returns
        -------
        Funding
            A result that prints, plots and goes in a report.

        Examples
        --------
        >>> bi.fit_irr(ratings, engine="exact").decide(n_awards=5)

        References
        ----------
        Heyard, Ott, Salanti and Egger (2022), Statistics and Public Policy 9, 110–121.
        """
        checked = FundingRule(**rule)
        if seed is None:
            seed = self.seed if checked.lottery else seed_of_round(self.ratings)
        basis = self.model.title
        if self.merit_draws.severity is None:
            basis += ", which makes no allowance for harsh or lenient raters"
        if self.ratings.stage is not None and not self.model.for_ranking:
            basis += ". It uses pre-scores alone, and leaves out any item that has none"
        return Funding.decided(
            partial(getattr, self, "merit_draws"),
            checked,
            level=level,
            seed=checks.seed(seed),
            basis=basis,
            alert=self.alert,
            notes=self.model.ranking_notes(),
        )

    def fund(self, **rule: Any) -> pd.DataFrame:
        """The table of `decide`, which takes the same options. `attrs` holds the comparison."""
        return self.decide(**rule).table

    def effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each covariate's effect on the score, or on the log of the noise SD.

        `raw` is the effect on the score when no other column is allowed for, by REML.
        """
        return self._marked(self.model.posterior_effects(self.run, level))

    def irr_at(
        self, values: Any = None, *, n_raters: float = 1, level: float = 0.95
    ) -> pd.DataFrame:
        """IRR at chosen values of the covariates in `noise`, such as {"expertise": [1, 3]}.

        Other covariates stay as they were. Each row has its `difference` from the first. The
        default is every level of a factor, and three percentiles of a number.
        """
        k = checks.at_least("n_raters", n_raters, 1)
        return self._marked(self.model.irr_at(self.run, values, k, level))

    def predictive_check(self, *, level: float = 0.95, seed: int | None = None) -> PredictiveCheck:
        """Hold the scores against rounds simulated from the fit, and say what misfits.

        It covers the histogram, the spread of item means, disagreement along the range and, where
        raters are known, differences between them.
        """
        seed = self.seed if seed is None else checks.seed(seed)
        return PredictiveCheck.of(self.model, self.run, level, seed, self.alert)

    def stan_code(self) -> str:
        """The model's Stan program, with its shared functions in place."""
        return source_of(self.model.program)

    def to_idata(
        self,
        *,
        predictive: bool = False,
        prior: bool = False,
        pointwise: bool = True,
        n_draws: int | None = None,
        seed: int | None = None,
    ) -> "xr.DataTree":
        """The fit for ArviZ.

        Parameters
        ----------
        predictive
            Add `posterior_predictive`.
        prior
            Add `prior` and `prior_predictive`.
        pointwise
            `log_likelihood` is by item, as LOO needs, or else absent. False gives one value a
            draw, which serves power-scaling and must not be used for LOO.
        n_draws
            Keep only about this many draws, to save memory.
        """
        run = self.run
        if n_draws is not None:
            run = run.thinned(_EXACT_DRAWS.with_draws(n_draws).each)
        seed = self.seed if seed is None else checks.seed(seed)
        groups = Groups(self.model, self.prior, run, self.k, seed)
        return groups.tree(pointwise=pointwise, predictive=predictive, prior=prior)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """`to_idata` with its defaults."""
        return self.to_idata()

    def to_tree(self) -> "xr.DataTree":
        """Everything needed to restore the fit."""
        draws = self.quantities() | self.model.to_store(self.run.draws)
        tree = run_groups(replace(self.run, draws=draws), *self.model.axes())
        tree["ratings"] = archive.ratings_group(self.ratings, self.model.columns())
        archive.describe(
            tree,
            model=self.model.name,
            options=self.model.options(),
            prior=self.prior.record(),
            engine=self.settings.engine,
            seed=self.seed,
            n_draws=self.settings.n_draws,
            no_stan=self.settings.no_stan,
        )
        return tree

    @classmethod
    def from_tree(cls, tree: "xr.DataTree") -> "Fit":
        """The fit that `to_tree` stored."""
        saved = archive.settings_of(tree)
        model = MODELS[saved["model"]](archive.ratings_from(tree), **saved["options"])
        prior = model.saved_prior(saved["prior"])
        settings = Settings(
            saved["seed"], saved["engine"], saved["n_draws"], no_stan=saved["no_stan"]
        )
        exact = model.exact(prior) if settings.engine == "exact" else None
        run = run_from(tree)
        run = replace(run, draws=model.from_store(run.draws, settings.seed))
        return cls(model, prior, settings, run, exact)

    def save(self, path: PathLike) -> None:
        """Write the fit and its ratings to a netCDF file that `load` reads."""
        archive.write_tree(self.to_tree(), "fit", path)

    def method(self) -> str:
        """The engine and its checks, in words."""
        seed = "" if self._exact else f", seed {self.seed}"
        return f"{self.settings.engine_in_words}{seed}: {self.diagnostics}"

    def _details(self, level: float) -> Details:
        # The exact engine would have to make draws, and none of its models has details.
        return Details() if self._exact else self.model.details(self.run, level)

    def printout(
        self, *, n_raters: float | None = None, pooled: Pooled = False, level: float = 0.95
    ) -> Printout:
        model = self.model
        summary = self.summary(n_raters=n_raters, level=level)
        k = raters_or(n_raters, self.k)
        facts = {"Data": self.ratings.headline(), **model.facts()}
        facts |= {"Method": self.method(), "Priors": model.describe_prior(self.prior)}
        scale = " on the latent scale" if model.latent else ""
        caption = f"Posterior median{scale}, with {percent(level)} credible interval; k = {k:.3g}"
        if not model.for_ranking:
            scope = "local " if model.local else ""
            title = f"Posterior {scope}inter-rater reliability: {model.title}"
            details = self._details(level)
            tables = {caption: with_uses(summary)}
            tables |= {text: self._marked(table) for text, table in details.tables.values()}
            words = f"{reading(summary, k, model)} {details.reading}".strip()
            return Printout(title, facts, tables, words, model.notes())
        merits = self.merit_draws.items(pooled, level)
        each = 8 if pooled else max(2, 8 // merits["panel"].nunique())
        best = merits.groupby("panel", sort=False).head(each).head(8)
        shown = ["panel", "raw_mean", "adjusted_score", "raw_rank", "expected_rank"]
        where = "over all panels" if pooled else "within panels"
        readers = self.raters(level=level)
        single, bias = (summary.loc[name, INTERVAL] for name in ("irr_1", "sd_rater"))
        grade = "local" if model.local else band(single)
        return Printout(
            f"Merit adjusted for harsh and lenient readers: {model.title}",
            facts,
            {
                caption: summary,
                f"The best items {where}": best[[*shown, "rank_lower", "rank_upper"]],
            },
            f"One pre-score has {grade} reliability, {in_words(single)}. Readers differ in "
            f"severity by {in_words(bias)} {self.merit_draws.unit}. Among {len(readers):,} "
            f"readers, the intervals show {(readers['lower'] > 0).sum():,} to be harsh and "
            f"{(readers['upper'] < 0).sum():,} to be lenient.",
            model.notes(),
        )

    def tables(
        self, *, n_raters: float | None = None, pooled: Pooled = False, level: float = 0.95
    ) -> dict[str, pd.DataFrame]:
        summary = self.summary(n_raters=n_raters, level=level)
        if not self.model.for_ranking:
            details = self._details(level).tables
            return {"posterior": summary} | {
                name: self._marked(x) for name, (_, x) in details.items()
            }
        merits = self.merits(pooled=pooled, level=level)
        return {"merits": merits, self.model.name: summary, "raters": self.raters(level=level)}
