"""The one-way model of Erosheva, Martinková and Lee (2021)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesirr.data.cells import distinct_rows
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Settings
from bayesirr.models.coefficients import irr
from bayesirr.models.conditional import Conditional
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.normal import NormalModel, n_merit_draws, sample_sds
from bayesirr.models.one_way import bootstrap, likelihood, reml
from bayesirr.models.one_way.exact import ExactPosterior
from bayesirr.stan.sampling import Draws, Effort, Run, each_draw

EFFORT = Effort(n_draws=4000, n_warmup=150, adapt_delta=0.85)
BRIEF_EFFORT = Effort(n_draws=1600, n_warmup=100, adapt_delta=0.85)


@dataclass(frozen=True, eq=False)
class OneWay(NormalModel):
    """score = mean + item effect + residual."""

    name = "one_way"
    title = "one-way model"
    program = "one_way"
    cites = ("erosheva",)
    engines: ClassVar[tuple[str, ...]] = ("stan", "exact")

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        self.statistics.require_disagreement()
        effort = settings.effort(BRIEF_EFFORT if settings.brief else EFFORT)
        data = _stan_data(self.statistics.groups)
        return sample_sds(self.program, data, self.statistics, prior, effort, settings.seed)

    def exact(self, prior: JointPrior) -> ExactPosterior:
        self.statistics.require_disagreement()
        return ExactPosterior(self.statistics, prior)

    def default_bootstrap(self, method: str) -> str:
        if method == "anova" and bootstrap.far_below_zero(self.statistics):
            return "pivot"
        return "items" if why_coarse(self.ratings) else "parametric"

    def components(
        self, method: str, n_boot: int, seed: int, kind: str = "parametric"
    ) -> reml.Components:
        if kind == "pivot":
            return bootstrap.by_pivot(self.statistics, n_boot, seed)
        if kind == "items" and n_boot:
            ends = self.ratings.score.min(), self.ratings.score.max()
            return bootstrap.by_items(self.ratings.items, ends, method, n_boot, seed)
        return reml.estimate(self.statistics, method, n_boot, seed)

    def log_likelihood(self, mean: np.ndarray, *sds: np.ndarray) -> np.ndarray:
        return likelihood.log_likelihood(self.statistics, mean, *sds)

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        for draw in each_draw(draws):
            yield Conditional(draw["mean"], draw["sd_item"], draw["sd_residual"])

    def item_log_likelihood(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        values = (draws[name] for name in ("mean", *self.sds))
        return likelihood.item_log_likelihood(self.ratings.items, *values)

    def merits(self, run: Run, seed: int) -> Merits:
        ratings = self.ratings.in_order()
        items = ratings.items
        draws = run.spaced(n_merit_draws(run, ratings.n_items))
        centre, sd = _conditional(draws, items.size, items.mean)
        effects = np.random.default_rng(seed).normal(centre, sd)
        likeness = Likeness.of(items.size, ratings.direction("Ranking") * items.mean)
        adjusted = draws["mean"].mean() + centre.mean(axis=0)
        return Merits.in_points(ratings, effects, adjusted, likeness, draws["sd_residual"].mean())

    def true_scores(self, run: Run, probability: np.ndarray, seed: int) -> np.ndarray:
        items = self.ratings.items
        draws = run.spaced(run.n_draws)
        noise = np.random.default_rng(seed).standard_normal((run.n_draws, 1))
        first, kind = distinct_rows(items.size, items.mean)
        limits = []
        for part in np.array_split(first, -(-len(first) // 500)):
            centre, sd = _conditional(draws, items.size[part], items.mean[part])
            true = draws["mean"][:, None] + centre + sd * noise
            limits.append(np.quantile(true, probability, axis=0).T)
        return np.vstack(limits)[kind]

    def methods(self) -> str:
        return (
            "Inter-rater reliability (IRR) was the items' share of the variance in a one-way "
            "random-effects model (Erosheva et al. 2021)."
        )


def _conditional(draws: Draws, size: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and SD of each item's effect given each draw, shaped (draw, item)."""
    sd_item = draws["sd_item"][:, None]
    weight = irr(sd_item**2, draws["sd_residual"][:, None] ** 2 / size)
    return weight * (mean - draws["mean"][:, None]), sd_item * np.sqrt(1 - weight)


def _stan_data(groups: likelihood.Groups) -> dict[str, Any]:
    """The data block of `one_way.stan`, less the prior."""
    n_ratings = groups.n_ratings.item()
    n_items = groups.n_items.item()
    _, var_item, var_residual = reml.fit_groups(groups, "anova")
    fisher = np.log(max(1 + n_ratings / n_items * (var_item / var_residual).item(), 0.05))
    centre, width = ratio_coordinates(fisher, np.sqrt(2 / n_items + 2 / (n_ratings - n_items)))
    values = {name: getattr(groups, name)[:, 0] for name in ("sizes", "counts", "means", "squares")}
    values |= {"ratio_centre": centre, "ratio_width": width}
    # Row order moves the last digits of these sums, and NUTS would turn that into other draws.
    steady = np.vectorize(lambda x: float(f"{round(x, 13):.10g}") if abs(x) > 1e-13 else 0.0)
    result = {name: steady(value).tolist() for name, value in values.items()}
    return result | {"n_groups": len(groups.sizes), "within": float(f"{groups.within[0]:.10g}")}
