"""The one-way model with covariates, after Martinková, Bartoš and Brabec (2023)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError, listed, quoted
from bayesirr.data.cells import same_members
from bayesirr.data.covariates import Terms, column_name, saved_columns, spelt_out
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Details, Model, Settings
from bayesirr.models.conditional import Conditional
from bayesirr.models.covariates import effects
from bayesirr.models.covariates.regression import Regression
from bayesirr.models.joint_prior import JointPrior, named_priors
from bayesirr.models.normal import NormalModel, n_merit_draws, sample_sds
from bayesirr.models.one_way.reml import Components, in_units
from bayesirr.models.priors import HalfCauchy, HalfNormal, HalfT
from bayesirr.stan.sampling import Draws, Effort, Run, each_draw

EFFORT = Effort(n_draws=4000, n_warmup=100, adapt_delta=0.85, options={"metric": "unit_e"})
MOST_ROWS = 200_000
# The most that one rating's noise SD may be of another's.
_MOST_CONTRAST = 100


@dataclass(frozen=True, eq=False)
class Covariates(NormalModel):
    """score = mean + x β + item effect + residual, whose log SD moves by z γ."""

    mean: tuple[str, ...] = ()
    noise: tuple[str, ...] = ()

    name = "covariates"
    title = "one-way model with covariates"
    program = "covariates"
    cites = ("erosheva", "martinkova")

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in ("mean", "noise"):
            object.__setattr__(
                self, part, tuple(spelt_out(self.ratings, str(x)) for x in getattr(self, part))
            )
        if self.noise and len(np.unique(self.ratings.score)) <= 3:
            raise RatingsError(
                "With two or three different scores, a change in noise cannot be told from a "
                "change in the mean. Leave out `noise`."
            )
        _ = self.terms

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """The covariates of the mean and of the noise."""
        return {part: Terms.read(self.ratings, getattr(self, part)) for part in ("mean", "noise")}

    @cached_property
    def regression(self) -> Regression:
        """The ratings, ready for the likelihood. Refuses terms that leave nothing to estimate."""
        self.statistics.require_disagreement()
        found = Regression(self.ratings, self.terms["mean"], self.terms["noise"])
        sizes = self.ratings.item.counts
        within = found.rows.values[found.rows.load == 0]
        if not self.noise:
            varying = np.linalg.matrix_rank(within[:, :-1], 1e-6)
            between = found.terms.shape[1] - varying
            if between + 2 > len(sizes) or varying + 2 > np.sum(sizes - 1):
                raise RatingsError(
                    f"`mean` has {found.terms.shape[1] - 1} terms, which are too many for "
                    f"{len(sizes)} items with {sizes.sum()} ratings. Leave some out."
                )
        if found.reml.var_residual < 1e-6:
            raise RatingsError(
                f"The scores can be worked out from {quoted(self.mean)}, so no noise is left. "
                "Leave out the column that repeats them."
            )
        if self.noise and np.ptp(found.noise @ found.reml.noise_effects) > np.log(_MOST_CONTRAST):
            column = self.terms["noise"].owners[np.abs(found.reml.noise_effects).argmax()]
            raise RatingsError(
                f"For some values of {quoted([column])}, the raters agree exactly or nearly so, as "
                "consensus scores do. Their noise cannot be estimated. Leave those rows out with "
                "`where`, or that column out of `noise`."
            )
        return found

    @property
    def adjusted_for(self) -> tuple[str, ...]:
        return self.mean

    def columns(self) -> pd.DataFrame:
        return saved_columns([x for terms in self.terms.values() for x in terms.covariates])

    def without(self, items: np.ndarray) -> Self:
        """It keeps the levels and the scaling, so that it can still predict those items."""
        kept = ~np.isin(self.ratings.item.codes, items)
        model = replace(self, ratings=self.ratings.subset(kept), mean=(), noise=())
        terms = {part: found.take(kept) for part, found in self.terms.items()}
        vars(model).update(mean=self.mean, noise=self.noise, terms=terms)
        return model

    def prior(self, choice: Any) -> JointPrior:
        if isinstance(choice, JointPrior):
            return choice
        defaults = {"mean_effects": HalfT(2.5 * self.statistics.unit)} if self.mean else {}
        defaults |= {"noise_effects": HalfNormal(1)} if self.noise else {}  # type: ignore[dict-item]
        chosen = {}
        if isinstance(choice, Mapping):
            named_priors(choice, self.sds, [*self.sds, "irr_1", "sd_total", "mean", *defaults])
            chosen = {name: part for name, part in choice.items() if name in defaults}
            choice = {name: part for name, part in choice.items() if name not in defaults}
        if not all(isinstance(x, HalfNormal | HalfT | HalfCauchy) for x in chosen.values()):
            raise RatingsError(
                "A prior on effects is mirrored about zero, so it must be a HalfNormal, HalfT or "
                "HalfCauchy."
            )
        return replace(super().prior(choice), others=defaults | chosen)

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        regression = self.regression
        if len(regression.rows.values) > MOST_ROWS:
            raise RatingsError(
                f"`noise` parts the ratings into more than the limit of {MOST_ROWS:,} kinds. Round "
                "its numbers more coarsely."
            )
        data = regression.stan_data()
        for part, unit in (("mean", regression.unit), ("noise", 1.0)):
            chosen = prior.others.get(f"{part}_effects", HalfNormal(1))
            data[f"{part}_effect_prior"] = [chosen.family, *chosen.stan_parameters(unit)]
        vectors = ("coefficients", "noise_effect") if self.noise else ("coefficients",)
        run = sample_sds(
            self.program,
            data,
            self.statistics,
            prior,
            settings.effort(EFFORT),
            settings.seed,
            extra=("log_prior", "log_likelihood", *vectors),
            watched=vectors,
        )
        draws = dict(run.draws)
        draws["mean_effect"] = regression.unit * draws.pop("coefficients")[..., 1:]
        return replace(run, draws=self._in_own_units(draws))

    def _in_own_units(self, draws: Draws) -> Draws:
        """Effects for one unit of each covariate, and `sd_residual` over all the ratings."""
        result = {name: x for name, x in draws.items() if not name.endswith("_effect")}
        for part, terms in self.terms.items():
            if terms.names:
                result[f"{part}_effect"] = draws[f"{part}_effect"] / terms.spread
        if self.noise:
            result["typical_noise"] = draws["sd_residual"]
            result["sd_residual"] = effects.noise_at(self.terms["noise"], result, {})
        return result

    def draw_prior(self, prior: JointPrior, n: int, rng: np.random.Generator) -> Draws:
        draws = prior.draw(rng, n)
        for part, terms in self.terms.items():
            if size := len(terms.names):
                sizes = prior.others[f"{part}_effects"].draw(rng, n * size).reshape(n, size)
                draws[f"{part}_effect"] = sizes * rng.choice([-1, 1], sizes.shape)
        return self._in_own_units(draws)

    def log_densities(self, prior: JointPrior, run: Run) -> Draws:
        return Model.log_densities(self, prior, run)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        used = {part: terms.names for part, terms in self.terms.items() if terms.names}
        dims = {f"{part}_effect": [f"{part}_term"] for part in used}
        return dims, {f"{part}_term": names for part, names in used.items()}

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        x, z = (terms.centred(ratings) for terms in self.terms.values())
        for draw in each_draw(draws):
            centre = draw["mean"] + x @ draw.get("mean_effect", [])
            typical = draw.get("typical_noise", draw["sd_residual"])
            noise = typical * np.exp(z @ draw.get("noise_effect", []))
            yield Conditional(centre, draw["sd_item"], noise)

    def _item_effects(
        self, run: Run, ratings: Ratings, seed: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draws of the mean, and the centre and a draw of each item's effect given each."""
        rng = np.random.default_rng(seed)
        draws = run.spaced(n_merit_draws(run, len(ratings)))
        item = ratings.item.codes
        centres = []
        precisions = []
        for given in self.conditionals(draws, ratings, rng):
            weight = given.noise**-2
            precisions.append(given.sd_item**-2 + np.bincount(item, weight))
            pull = np.bincount(item, weight * (ratings.score - given.centre))
            centres.append(pull / precisions[-1])
        return draws["mean"], np.array(centres), rng.normal(centres, np.array(precisions) ** -0.5)

    def merits(self, run: Run, seed: int) -> Merits:
        ratings = self.ratings.in_order()
        mean, centre, effect = self._item_effects(run, ratings, seed)
        adjusted = mean.mean() + centre.mean(axis=0)
        x, z = (terms.centred(ratings) for terms in self.terms.values())
        mix = np.random.default_rng(0).standard_normal(x.shape[1] + z.shape[1])
        item = ratings.item.codes
        # Totals order the items whose ratings have the same covariates and the same noise.
        keys = np.hstack([x, z]) @ mix + bool(self.noise) * ratings.score
        direction = ratings.direction("Ranking")
        likeness = Likeness.of(same_members(item, keys.round(9)), direction * ratings.items.mean)
        found = Merits.in_points(
            ratings, effect, adjusted, likeness, run.flat("sd_residual").mean()
        )
        if not self.mean:
            return found
        shift = np.bincount(item, x @ run.flat("mean_effect").mean(axis=0)) / ratings.item.counts
        return replace(found, allowance=-shift)

    def true_scores(self, run: Run, probability: np.ndarray, seed: int) -> np.ndarray:
        mean, _, effect = self._item_effects(run, self.ratings, seed)
        return np.quantile(mean[:, None] + effect, probability, axis=0).T

    def default_bootstrap(self, method: str) -> str:
        return "parametric"

    def components(
        self, method: str, n_boot: int, seed: int, kind: str = "parametric"
    ) -> Components:
        if method == "anova" or kind != "parametric":
            raise RatingsError(
                'With `mean`, use method="reml" or "ml", and the parametric bootstrap.'
            )
        fit = self.regression.optimum(method == "reml")
        first = [fit.solution.coefficients[0], fit.relative * fit.var_residual, fit.var_residual]
        refits = self.regression.refits(fit, method == "reml", n_boot, np.random.default_rng(seed))
        return in_units(self.statistics, *np.column_stack([first, refits]))

    def estimated_effects(self, method: str, level: float) -> pd.DataFrame:
        return effects.estimated(self.regression, self.terms["mean"], method == "reml", level)

    def posterior_effects(self, run: Run, level: float) -> pd.DataFrame:
        return effects.posterior(self.regression, self.terms, run, level)

    def irr_at(self, run: Run, values: Any, k: float, level: float) -> pd.DataFrame:
        if not self.noise:
            return super().irr_at(run, values, k, level)
        return effects.irr_at(self.terms["noise"], run, values, k, level)

    def details(self, run: Run, level: float) -> Details:
        return effects.details(self.regression, self.terms, run, level)

    def facts(self) -> dict[str, str]:
        parts = {"the mean": self.mean, "the noise": self.noise}
        said = [f"{_named(names)} on {part}" for part, names in parts.items() if names]
        return super().facts() | {"Covariates": "; ".join(said)}

    def methods(self) -> str:
        parts = {"the mean": self.mean, "the log of the residual SD": self.noise}
        said = [f"{_named(names)} on {part}" for part, names in parts.items() if names]
        return (
            "Inter-rater reliability (IRR) was the items' share of the variance that was left in a "
            f"one-way random-effects model (Erosheva et al. 2021) with effects of "
            f"{', and of '.join(said)} (Martinková et al. 2023)."
        )

    def notes(self) -> list[str]:
        notes = []
        if reason := why_coarse(self.ratings):
            notes.append(
                f"This model treats the scores as continuous, but {reason}, so the interval of "
                "IRR may be too narrow."
            )
        if self.mean:
            notes.append(
                "IRR is adjusted: it is that of what the covariates leave unexplained. An effect "
                "is an association. Allowing for a column that bias could itself have shaped, "
                "such as another score, can hide that bias."
            )
        return notes + self.ratings.remarks()

    def ranking_notes(self) -> list[str]:
        text = (
            f"Merits and ranks from this fit are net of {_named(self.mean)}: each item is compared "
            "with others like it in those respects."
        )
        return [text] if self.mean else []


def _named(names: tuple[str, ...]) -> str:
    return listed([column_name(name) for name in names], most=12)
