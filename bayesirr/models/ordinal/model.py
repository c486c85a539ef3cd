"""The ordinal one-way model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import MOST_POINTS, Patterns, Points
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models import priors
from bayesirr.models.base import Model, Settings
from bayesirr.models.coefficients import coefficients, irr
from bayesirr.models.conditional import Conditional
from bayesirr.models.joint_prior import draw_cuts, with_implied_irr
from bayesirr.models.normal import NormalModel, n_merit_draws
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.ordinal.approximate import Approximation, cuts_of
from bayesirr.models.ordinal.likelihood import Integral, score_covariance, score_moments
from bayesirr.models.ordinal.next_round import N_DRAWS, WholeScores
from bayesirr.models.ordinal.prior import OrdinalPrior
from bayesirr.stan.sampling import Draws, Effort, Run, sample

EFFORT = Effort(n_draws=2000, n_warmup=75, adapt_delta=0.8, options={"metric": "unit_e"})
# Above this many patterns, a long scale is merged into fewer points.
MANY_PATTERNS = 4000
MOST_PATTERNS = 50_000
_SDS = ("sd_item", "sd_rater", "sd_residual")


@dataclass(frozen=True, eq=False)
class OrdinalModel(Model):
    """What ordinal models share. `reason` says why the family was chosen, if the user did not."""

    reason: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "ratings", self.ratings.pre_scores())
        OneWayData.of(self.ratings.items)

    @classmethod
    def is_default_for(cls, normal: NormalModel, prior: Any) -> bool:
        """Whether this may replace a normal model: not if the prior is in the scores' units."""
        if isinstance(prior, Mapping):
            return not any(name == "mean" or name.startswith("sd_") for name in map(str, prior))
        return prior is None or isinstance(prior, priors.BetaIRR)

    @cached_property
    def points(self) -> Points:
        """The points of the scale that were used."""
        return Points.of(self.ratings.score)

    @property
    def scores(self) -> np.ndarray:
        return self.points.values[self.points.codes]

    def without(self, items: np.ndarray) -> Self:
        """It keeps every point of the scale, so that it can still predict those items."""
        model = super().without(items)
        codes = self.points.codes[~np.isin(self.ratings.item.codes, items)]
        vars(model)["points"] = replace(self.points, codes=codes)
        return model

    def on_scores(self, shares: Draws, cuts: np.ndarray) -> Draws:
        """The scores' mean and SDs and the latent IRR, from each effect's latent share.

        An effect's variance is the covariance of two scores that share it, and the rest is noise.
        """
        values = self.points.values
        mean, total = score_moments(cuts, values)
        parts = {name: score_covariance(0.0, x, cuts, values) for name, x in shares.items()}
        noise = total - sum(parts.values()) + self.points.lost
        variances = parts | {"residual": np.maximum(noise, 1e-9 * total)}
        return {f"sd_{name}": np.sqrt(x) for name, x in variances.items()} | {
            "mean": mean,
            "latent_irr_1": shares["item"],
        }

    def quantities(self, draws: Draws, k: float) -> Draws:
        sds = {name: draws[name] for name in _SDS if name in draws}
        variances = {name.removeprefix("sd_"): sd**2 for name, sd in sds.items()}
        latent = draws["latent_irr_1"]
        rest = {
            "mean": draws["mean"],
            "latent_irr_1": latent,
            "latent_irr_k": irr(latent, 1 - latent, k),
        }
        return coefficients(variances, k, self.ratings.design) | sds | rest

    def watched(self, draws: Draws) -> list[np.ndarray]:
        """The draws that must pass the checks. Stepping up to k raters changes none of them."""
        return [x for name, x in self.quantities(draws, 1).items() if not name.endswith("_k")]

    def implied_irr(self, prior: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """The prior's latent IRR on the score scale, at the shares of the points that were seen."""
        latent = np.sin(np.linspace(0, np.pi / 2, 200))
        covariance = score_covariance(0.0, latent, self.points.cuts, self.points.values)
        return np.interp(super().implied_irr(prior, rng), latent, covariance / covariance[-1])

    def describe_prior(self, prior: Any) -> str:
        return with_implied_irr(prior, self.implied_irr(prior))

    def facts(self) -> dict[str, str]:
        family = f"ordinal, because {self.reason}" if self.reason else "ordinal"
        return super().facts() | {"Family": family}

    def notes(self) -> list[str]:
        notes = [
            "The latent rows are for the raters' judgements before rounding to the points of the "
            "scale. The other rows describe the scores as given."
        ]
        if self.ratings.grades:
            notes.append("Those take the grades to be evenly spaced; the latent rows do not.")
        if self.points.lost:
            notes.append(f"Neighbouring scores were merged into {len(self.points.values)} points.")
        return [*super().notes(), " ".join(notes)]


@dataclass(frozen=True, eq=False)
class Ordinal(OrdinalModel):
    """Latent score = merit + noise, cut by thresholds."""

    name = "ordinal"
    title = "ordinal one-way model"
    program = "ordinal"

    @cached_property
    def points(self) -> Points:
        for most in (MOST_POINTS, 25, 12):
            points = Points.of(self.ratings.score, most)
            if len(points.values) <= 12 or len(self._patterns(points).counts) <= MANY_PATTERNS:
                break
        return points

    def _patterns(self, points: Points) -> Patterns:
        return Patterns.of(self.ratings.item.codes, points.codes, len(points.values))

    @cached_property
    def patterns(self) -> Patterns:
        """The distinct counts of the points that items got."""
        return self._patterns(self.points)

    def prior(self, choice: Any) -> OrdinalPrior:
        if isinstance(choice, OrdinalPrior):
            return choice
        return OrdinalPrior.of(choice, len(self.points.values))

    def saved_prior(self, record: dict[str, Any]) -> OrdinalPrior:
        return OrdinalPrior.from_record(record)

    def other_priors(self) -> dict[str, Any]:
        return {
            "half-normal": priors.HalfNormal(2),
            "half-Cauchy": priors.HalfCauchy(1),
            "exponential": priors.Exponential(1.5),
            "flat on latent IRR": {"latent_irr_1": priors.BetaIRR(1, 1)},
            "flat on IRR": priors.BetaIRR(1, 1),
        }

    def implied_irr(
        self, prior: OrdinalPrior, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        if "irr_1" in prior.parts:
            return Model.implied_irr(self, prior, rng)
        return super().implied_irr(prior, rng)

    def sample(self, prior: OrdinalPrior, settings: Settings) -> Run:
        patterns = self.patterns
        if len(patterns.counts) > MOST_PATTERNS:
            raise RatingsError(
                f"Items have {len(patterns.counts):,} different patterns of scores, over the "
                f'ordinal model\'s limit of {MOST_PATTERNS:,}. Use family="normal".'
            )
        return sample(
            self.program,
            self._stan_data() | prior.stan_data(),
            keep=["latent_sd_item", "thresholds", "log_likelihood", "log_prior"],
            derive=self._derived,
            monitor=self.watched,
            effort=settings.effort(EFFORT),
            seed=settings.seed,
        )

    def _derived(self, draws: Draws) -> Draws:
        return self.on_scores({"item": irr(draws["latent_sd_item"] ** 2, 1.0)}, draws["thresholds"])

    def draw_prior(self, prior: OrdinalPrior, n: int, rng: np.random.Generator) -> Draws:
        values = self.points.values
        cuts = draw_cuts(prior.concentration, len(values), n, rng)
        latent = prior.draw_irr(rng, n)
        if "irr_1" in prior.parts:
            grid = np.sin(np.linspace(0, np.pi / 2, 40))
            curves = (score_covariance(0.0, grid, x, values) + 1e-300 * grid for x in cuts)
            latent = np.array(
                [np.interp(x * y[-1], y, grid) for x, y in zip(latent, curves, strict=True)]
            )
        draws = {"latent_sd_item": np.sqrt(latent / (1 + 1e-12 - latent)), "thresholds": cuts}
        return draws | self._derived(draws)

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        for ratio, cuts in zip(draws["latent_sd_item"], draws["thresholds"], strict=True):
            yield Conditional(0.0, ratio, 1.0, np.hypot(1, ratio) * cuts[None], self.points.values)

    def _stan_data(self) -> dict[str, Any]:
        patterns = self.patterns
        values = self.points.values
        rough = Approximation([patterns])
        (group,) = rough.groups
        at_mode = Integral.of(
            patterns, float(group.ratio(rough.centre[-1])), cuts_of(rough.centre[:-1])
        )
        return {
            "n_points": len(values),
            "values": np.round((values - values[0]) / np.ptp(values), 9),
            "n_patterns": len(patterns.counts),
            "counts": patterns.counts,
            "n_items": patterns.n_items,
            # The program takes the ratio's coordinate first.
            "centre": np.roll(rough.centre, 1),
            "basis": np.roll(rough.basis, 1, axis=0),
            "ratio_width": group.width,
            "typical_size": group.size,
            "rough": at_mode.log_likelihood,
        }

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        return {"thresholds": ["cut"]}, {}

    def item_log_likelihood(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        ratio = draws["latent_sd_item"]
        result = np.empty((*ratio.shape, len(self.patterns.counts)))
        for at in np.ndindex(ratio.shape):
            result[at] = Integral.of(
                self.patterns, float(ratio[at]), draws["thresholds"][at]
            ).log_likelihood
        return result[..., self.patterns.of_item]

    def _draw_true_scores(self, run: Run, pattern: np.ndarray, seed: int) -> np.ndarray:
        """Joint draws, shaped (draw, item), of expected scores above the lowest point."""
        rng = np.random.default_rng(seed)
        n_draws = n_merit_draws(run, len(pattern))
        n_sets = min(n_draws, 200)
        draws = run.spaced(n_sets)
        rows = np.arange(len(self.patterns.counts))[:, None]
        parts = []
        for ratio, cuts in zip(draws["latent_sd_item"], draws["thresholds"], strict=True):
            found = Integral.of(self.patterns, ratio, cuts, finer=4)
            # Each pattern's distribution function is laid after the last, so one search serves all.
            below = rows + np.cumsum(found.posterior, axis=1) - found.posterior / 2
            chance = pattern + rng.uniform(1e-6, 1 - 1e-6, (n_draws // n_sets, len(pattern)))
            merit = np.interp(chance, below.ravel(), np.tile(found.nodes, len(rows)))
            values = self.points.values
            # Where the expected score is flat, the second term keeps merits in their order.
            true = np.interp(merit, found.nodes, found.chances @ (values - values[0]))
            parts.append(true + 1e-9 * np.ptp(values) * merit)
        return np.vstack(parts)

    def merits(self, run: Run, seed: int) -> Merits:
        ordered = self.on(self.ratings.in_order())
        pattern = ordered.patterns.of_item
        true = ordered._draw_true_scores(run, pattern, seed)
        adjusted = self.points.values[0] + true.mean(axis=0)
        effects = true - true.mean(axis=1, keepdims=True)
        likeness = Likeness.of(pattern)
        if len(self.points.values) == 2:
            items = ordered.ratings.items
            likeness = Likeness.of(items.size, self.ratings.direction("Ranking") * items.mean)
        noise = run.flat("sd_residual").mean()
        return Merits.in_points(ordered.ratings, effects, adjusted, likeness, noise)

    def true_scores(self, run: Run, probability: np.ndarray, seed: int) -> np.ndarray:
        true = self._draw_true_scores(run, np.arange(len(self.patterns.counts)), seed)
        limits = self.points.values[0] + np.quantile(true, probability, axis=0).T
        return limits[self.patterns.of_item]

    def next_round(self, run: Run) -> WholeScores:
        draws = run.spaced(min(run.n_draws, N_DRAWS))
        item = draws["latent_irr_1"]
        return WholeScores(self.points.values, draws["thresholds"], item, np.zeros_like(item))

    def methods(self) -> str:
        return (
            "Scores were modelled as a latent normal cut by thresholds, with a random effect of "
            "the item. Inter-rater reliability (IRR) was the correlation that this implies "
            "between two scores of one item."
        )
