"""The model with crossed effects of items and raters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import same_members
from bayesirr.data.order import tied_ranks
from bayesirr.data.parts import Parts
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Settings
from bayesirr.models.conditional import Acquaintance, Conditional
from bayesirr.models.crossed import bootstrap, reml
from bayesirr.models.crossed.exact import ExactCrossed
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.crossed.ratios import RatioLikelihood
from bayesirr.models.crossed.stan_data import is_large, stan_data
from bayesirr.models.joint_prior import JointPrior, stan_priors
from bayesirr.models.normal import NormalModel, n_merit_draws, sample_sds
from bayesirr.models.priors import HalfT
from bayesirr.stan.sampling import Draws, Effort, Run, each_draw

EFFORT = Effort(n_draws=2000, n_warmup=300, adapt_delta=0.85)
# With many effects, a metric learned in a short warm-up is worse than the one they come with.
LARGE_EFFORT = Effort(n_draws=2400, n_warmup=60, options={"metric": "unit_e", "sig_figs": 6})


@dataclass(frozen=True, eq=False)
class Crossed(NormalModel):
    """score = mean + item effect + rater effect + residual.

    In a fit of `format_1`, parts had no means of their own.
    """

    format_1: bool = False

    name = "crossed"
    title = "crossed model (items and raters)"
    program = "crossed"
    cites = ("ten_hove",)
    engines = ("stan", "exact")
    effects = "crossed"
    sds = ("sd_item", "sd_rater", "sd_residual")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ratings.raters("The crossed model")

    @cached_property
    def data(self) -> CrossedData:
        """The design, prepared for the likelihood."""
        return CrossedData(self.ratings)

    @cached_property
    def parts(self) -> Parts:
        """The parts that have their own mean merits, with items in their natural order."""
        return Parts.none(self.ratings.n_items) if self.format_1 else _parts(self.ratings)

    def prior(self, choice: Any) -> JointPrior:
        prior = super().prior(choice)
        others = {"sd_part": HalfT(self.statistics.unit)} | prior.others
        return replace(prior, others=others if len(self.parts) else {})

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        scores = self.statistics
        scores.require_disagreement()
        ratings = self.ratings.in_order()
        design = CrossedData(ratings)
        data = stan_data(ratings, design, self.parts)
        between = stan_priors([prior.others.get("sd_part", HalfT(1))], scores.unit)
        data["part_prior"] = [between[f"prior_{x}"][0] for x in ("family", "first", "second")]
        data["part_limit"] = between["prior_limit"][0]
        well_placed = is_large(design) and not len(self.parts)
        effort = settings.effort(LARGE_EFFORT if well_placed else EFFORT)
        if not len(self.parts):
            return sample_sds(self.program, data, scores, prior, effort, settings.seed)
        extra = ("part_mean", "sd_part")
        run = sample_sds(self.program, data, scores, prior, effort, settings.seed, extra)
        found = {"part_mean": run.draws["part_mean"], "sd_part": run.draws["sd_part"][..., 0]}
        draws = run.draws | {name: scores.unit * x for name, x in found.items()}
        return replace(run, draws=self._over_parts(draws))

    def exact(self, prior: JointPrior) -> ExactCrossed:
        self.statistics.require_disagreement()
        ratings = self.ratings.in_order()
        part = self.parts.of_item[ratings.item.codes].clip(0)
        likelihood = RatioLikelihood(CrossedData(ratings), part, self.parts.sizes)
        return ExactCrossed(likelihood, prior, self._over_parts, self.quantities)

    def _over_parts(self, draws: Draws) -> Draws:
        """Reliability is over all of the round's items, so the gaps between parts count in it."""
        if not len(self.parts):
            return draws
        whole = np.sqrt(draws["sd_item"] ** 2 + self.parts.variance(draws["part_mean"]))
        return draws | {"sd_item": whole, "sd_within": draws["sd_item"]}

    def draw_prior(self, prior: JointPrior, n: int, rng: np.random.Generator) -> Draws:
        draws = prior.draw(rng, n)
        if not len(self.parts):
            return draws
        sd_part = prior.others["sd_part"].draw(rng, n)
        means = self.parts.draw_means(sd_part, rng)
        return self._over_parts(draws | {"sd_part": sd_part, "part_mean": means})

    def log_densities(self, prior: JointPrior, run: Run) -> Draws:
        if not len(self.parts):
            return super().log_densities(prior, run)
        draws = run.draws
        log_prior = prior.log_density([draws[name] for name in ("sd_within", *self.sds[1:])])
        log_prior += prior.others["sd_part"].log_density(draws["sd_part"])
        return {"log_prior": log_prior + prior.mean.log_density(draws["mean"])}

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator, *, new_raters: bool = False
    ) -> Iterator[Conditional]:
        fitted = self.ratings.in_order()
        data = CrossedData(fitted)
        known = Acquaintance(fitted, ratings)
        for draw in each_draw(draws):
            within = draw.get("sd_within", draw["sd_item"])
            sds = np.array([within, draw["sd_rater"], draw["sd_residual"]])
            part_mean = draw.get("part_mean", np.zeros(1))[self.parts.of_item]
            if new_raters:
                rater = rng.normal(0, sds[1], len(fitted.raters("The crossed model").names))
            else:
                rater = data.draw_effects(sds, 1, rng, draw["mean"], part_mean)[2][0]
            centre = draw["mean"] + part_mean[known.item] + known.effect(rater)
            yield Conditional(centre, within, known.noise(sds[2], sds[1]))

    def prior_replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        for given in self.conditionals(draws, self.ratings, rng, new_raters=True):
            yield given.simulate(self.ratings.item.codes, rng)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        return {"part_mean": ["part"]}, {}

    def default_bootstrap(self, method: str) -> str:
        return "items" if why_coarse(self.ratings) else "pivot"

    def components(
        self, method: str, n_boot: int, seed: int, kind: str = "parametric"
    ) -> reml.Components:
        if method == "anova":
            raise RatingsError(
                'The crossed model takes method="reml" or "ml". For the ANOVA forms of a complete '
                "table, use `classical_icc`."
            )
        # In a fixed order, a seed gives the same draws however the rows were sorted.
        data = self.data if kind == "parametric" else CrossedData(self.ratings.in_order())
        return bootstrap.estimate(data, method, n_boot, seed, kind)

    def log_likelihood(self, mean: np.ndarray, *sds: np.ndarray) -> np.ndarray:
        return reml.log_likelihood(self.data, mean, *sds)

    def merits(self, run: Run, seed: int) -> Merits:
        ratings = self.ratings.in_order()
        data = CrossedData(ratings)
        rng = np.random.default_rng(seed)
        n_draws = n_merit_draws(run, len(data.explicit_sizes) + len(data.collapsed_sizes))
        # Each set of SDs costs a factorisation, so in a large round several draws share one.
        n_sets = min(n_draws, max(50, 2_000_000 // len(ratings)))
        draws = run.spaced(n_sets)
        within = draws.get("sd_within", draws["sd_item"])
        sds = np.column_stack([within, draws["sd_rater"], draws["sd_residual"]])
        part_means = draws.get("part_mean", np.zeros((n_sets, 1)))[:, self.parts.of_item]
        sets = [
            data.draw_effects(x, n_draws // n_sets, rng, mean, centre)
            for x, mean, centre in zip(sds, draws["mean"], part_means, strict=True)
        ]
        true, item, rater = (np.vstack(found) for found in zip(*sets, strict=True))
        likeness = _likeness(ratings).within(self.parts.of_item)
        noise = float(draws["sd_residual"].mean())
        found = Merits.in_points(ratings, item, true.mean(axis=0), likeness, noise, rater)
        return replace(found, part=self.parts.of_item)

    def methods(self) -> str:
        text = (
            "Inter-rater reliability (IRR) was the items' share of the variance in a model with "
            "crossed random effects of items and raters (ten Hove et al. 2024)."
        )
        return " ".join([text, *self.parts.methods()])

    def notes(self) -> list[str]:
        return super().notes() + self.ratings.design.cautions()

    def ranking_notes(self) -> list[str]:
        return _parts(self.ratings).fault() if self.format_1 else self.parts.caution()


def _parts(ratings: Ratings) -> Parts:
    ratings = ratings.in_order()
    rater = ratings.raters("The crossed model")
    return Parts.of(ratings.item.codes, rater.codes, np.zeros(ratings.n_items, int))


def _likeness(ratings: Ratings) -> Likeness:
    """Totals order the items that have the same raters. Raters seen once stand for one another."""
    rater = ratings.raters("The crossed model")
    item = ratings.item.codes
    lone = rater.counts[rater.codes] == 1
    team = same_members(item, np.where(lone, -1, rater.codes))
    # A lone rater's score has a weight of its own, so it must match unless there is no other.
    mixed = np.bincount(item, ~lone) > 0
    apart = tied_ranks(mixed * np.bincount(item, ratings.score * lone))
    return Likeness.of(team, ratings.direction("Ranking") * ratings.items.mean).within(apart)
