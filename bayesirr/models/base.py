"""What a model must provide, so that fits, studies and views need not know which it is."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.merits import Merits
from bayesirr.models.conditional import Conditional, WholeScores
from bayesirr.stan.sampling import Draws, Effort, Run


@dataclass(frozen=True)
class Settings:
    """How a posterior is computed. `brief` asks for the shorter chains of one fit among many.

    An `engine` of None asks for Stan, or else the exact engine, which then has `no_stan`.
    """

    seed: int
    engine: str | None = "stan"
    n_draws: int | None = None
    parallel: bool = True
    progress: bool = False
    brief: bool = False
    executor: Executor | None = None
    no_stan: bool = False

    @property
    def engine_in_words(self) -> str:
        """The engine that was used, for a method line."""
        if self.engine != "exact":
            return "Stan"
        return "exact engine, since Stan could not be had" if self.no_stan else "exact engine"

    def effort(self, usual: Effort) -> Effort:
        """A model's usual effort, with these settings laid over it."""
        return replace(usual.with_draws(self.n_draws), parallel=self.parallel)


class Exact(Protocol):
    """A posterior computed by quadrature. `names` lists the rows of its summary."""

    names: tuple[str, ...]

    def quantiles(self, name: str, probability: np.ndarray, k: float) -> np.ndarray:
        """Quantiles of one row of the summary."""

    def draw(self, n: int, rng: np.random.Generator) -> Draws:
        """Independent draws of the parameters."""


class NextRound(Protocol):
    """Draws of what a mean of k scores would do. `sign` is +1 if high is best, and else −1."""

    def share_truly_top(self, k: float, share: float, sign: int) -> np.ndarray:
        """P(truly top | funded), when the top `share` by mean score is funded."""

    def probability_clear(
        self, k: float, true_score: float, cutoff: float, sign: int
    ) -> np.ndarray:
        """The chance that an item's mean is at least as good as `cutoff`."""


@dataclass(frozen=True)
class Details:
    """What a model adds to its fit's printout: (caption, table) pairs by name, and some words."""

    tables: dict[str, tuple[str, pd.DataFrame]] = field(default_factory=dict)
    reading: str = ""


@dataclass(frozen=True, eq=False)
class Model:
    """A likelihood for some ratings. Making one checks that the ratings suit it.

    A subclass's further fields are its options, which are saved with a fit.
    """

    ratings: Ratings

    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    # Keys of the report's references, for the works that `methods` names.
    cites: ClassVar[tuple[str, ...]] = ()
    engines: ClassVar[tuple[str, ...]] = ("stan",)
    # The normal model with the same effects, whose REML estimate stands beside the posterior.
    effects: ClassVar[str] = "one_way"
    # The `family` of `fit_irr` that it belongs to, and what a table of priors calls its default.
    family: ClassVar[str] = "ordinal"
    default_name: ClassVar[str] = "default"
    # Its IRR is of latent scores, so it cannot stand beside REML or go into a plan.
    latent: ClassVar[bool] = False
    # It describes a wider range of items than the ratings hold.
    extrapolates: ClassVar[bool] = False
    # Its purpose is to rank, so printouts and plots lead with items and raters.
    for_ranking: ClassVar[bool] = False

    @property
    def local(self) -> bool:
        """Whether its IRR is that within a slice, and so says little of the review."""
        return self.ratings.slice is not None and not self.extrapolates

    @property
    def looks_local(self) -> bool:
        """Whether it is local, or the ratings look selected and it makes no allowance for that."""
        return not self.extrapolates and bool(self.ratings.selection_note)

    def on(self, ratings: Ratings) -> Self:
        """The same model for other ratings."""
        return replace(self, ratings=ratings)

    def without(self, items: np.ndarray) -> Self:
        """The same model with some items left out, to see how well it predicts them."""
        return self.on(self.ratings.subset(~np.isin(self.ratings.item.codes, items)))

    @property
    def adjusted_for(self) -> tuple[str, ...]:
        """The covariates whose effects on the mean are left out of its IRR."""
        return ()

    def columns(self) -> pd.DataFrame:
        """The other columns of the ratings that it uses, which are saved with a fit."""
        return pd.DataFrame()

    def options(self) -> dict[str, Any]:
        """The options, as plain values."""
        return {option.name: getattr(self, option.name) for option in fields(self)[1:]}

    def prior(self, choice: Any) -> Any:
        """The whole prior: the user's choice laid over the defaults. A whole one passes through."""
        raise NotImplementedError

    def saved_prior(self, record: dict[str, Any]) -> Any:
        """The prior whose `record()` this is."""
        raise NotImplementedError

    def other_priors(self) -> dict[str, Any]:
        """Reasonable choices other than the default, for a sensitivity analysis."""
        raise NotImplementedError

    def portable_prior(self, prior: Any) -> Any:
        """A whole prior, less what must be set anew for other ratings."""
        return prior

    def brief_prior(self, prior: Any) -> str:
        """A whole prior, in as few words as tell it from the others."""
        return str(prior)

    def implied_irr(self, prior: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """Prior draws of `irr_1`."""
        return prior.draw_irr(rng or np.random.default_rng(0), 200_000)

    def sample(self, prior: Any, settings: Settings) -> Run:
        """The posterior by Stan."""
        raise NotImplementedError

    def exact(self, prior: Any) -> Exact:
        """The posterior by quadrature, if `engines` lists it."""
        raise NotImplementedError

    def to_store(self, draws: Draws) -> Draws:
        """The draws, less any bulky ones that `from_store` can make again."""
        return draws

    def from_store(self, draws: Draws, seed: int) -> Draws:
        """The whole draws of a fit with this seed."""
        return draws

    def quantities(self, draws: Draws, k: float) -> Draws:
        """The rows of the summary from draws of the parameters, `irr_1` and `irr_k` first."""
        raise NotImplementedError

    def merits(self, run: Run, seed: int) -> Merits:
        """Joint draws of each item's merit and, if the model has them, each rater's severity."""
        raise NotImplementedError

    def true_scores(self, run: Run, probability: np.ndarray, seed: int) -> np.ndarray:
        """Quantiles of each item's true score, shaped (item, probability)."""
        raise RatingsError(f"The {self.title} has no `item_effects`. Use `merits`.")

    def next_round(self, run: Run) -> NextRound | None:
        """The distribution of a mean of k scores, for planning, unless it is normal."""
        return None

    def draw_prior(self, prior: Any, n: int, rng: np.random.Generator) -> Draws:
        """Draws from the prior, under the posterior's names."""
        raise RatingsError(f"There are no draws from the prior of the {self.title}.")

    @property
    def independent_items(self) -> bool:
        """Whether `conditionals` describes all of its ratings."""
        return not self.extrapolates

    @property
    def comparable(self) -> bool:
        """Whether it can be held against other models of the same scores, item by item."""
        return self.independent_items

    @property
    def scores(self) -> np.ndarray:
        """The scores as it takes them, which is after any merging of neighbours."""
        return self.ratings.score

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        """How some ratings, its own or those of other items, would arise given each draw."""
        raise NotImplementedError

    def replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Simulated scores in place of its own, for each posterior draw."""
        for given in self.conditionals(draws, self.ratings, rng):
            yield given.simulate(self.ratings.item.codes, rng)

    def prior_replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The same for draws from the prior."""
        return self.replicates(draws, rng)

    def posterior_effects(self, run: Run, level: float) -> pd.DataFrame:
        """The effects of its covariates."""
        raise RatingsError("This fit has no covariates. Give `mean` or `noise` to `fit_irr`.")

    def irr_at(self, run: Run, values: Any, k: float, level: float) -> pd.DataFrame:
        """IRR at chosen values of its covariates."""
        raise RatingsError("In this fit, IRR is the same throughout. Give `noise` to `fit_irr`.")

    def details(self, run: Run, level: float) -> Details:
        """What it adds to the printout."""
        return Details()

    def log_densities(self, prior: Any, run: Run) -> Draws:
        """`log_prior` and `log_likelihood` at each draw, up to constants, if they are known."""
        return {n: run.draws[n] for n in ("log_prior", "log_likelihood") if n in run.draws}

    def item_log_likelihood(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Each item's log likelihood given each draw, shaped (draw, item), merit integrated out."""
        rows = []
        whole = None
        for given in self.conditionals(draws, self.ratings, rng):
            if given.values is None:
                rows.append(given.log_density(self.ratings))
            else:
                whole = whole or WholeScores(self.ratings, given.values, given)
                rows.append(whole.log_probability(given))
        return np.array(rows)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        """The names of each vector parameter's axes, and the labels along them."""
        return {}, {}

    def facts(self) -> dict[str, str]:
        """What a printout says of the design."""
        return {"Per item": self.ratings.design.per_item()}

    def describe_prior(self, prior: Any) -> str:
        """The prior in words."""
        return str(prior)

    def methods(self) -> str:
        """The model in the words of a paper's methods section."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What a reader of the results should know."""
        return self.ratings.remarks(selection=not self.extrapolates) + self.ranking_notes()

    def ranking_notes(self) -> list[str]:
        """The notes that bear on a decision too: what the design cannot tell."""
        return []
