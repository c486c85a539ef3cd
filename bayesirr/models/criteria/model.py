"""Several criteria in one normal model. As a `Model`, it describes their weighted total."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesirr.common.errors import counted
from bayesirr.data.criteria import Criteria
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.base import Model, Settings
from bayesirr.models.coefficients import irr
from bayesirr.models.criteria.scatter import Scatter, item_means
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.one_way.model import OneWay
from bayesirr.stan.sampling import Draws, Effort, Run, each_draw, sample

EFFORT = Effort(n_draws=4000, n_warmup=150, adapt_delta=0.85)
KINDS = {"merit": "sd_item", "noise": "sd_residual"}


@dataclass(frozen=True)
class CriteriaPrior:
    """Each criterion's prior. That on the correlations is fixed, in `criteria.stan`."""

    each: list[JointPrior]

    def record(self) -> dict[str, Any]:
        """The prior as plain values, for saving."""
        return {"each": [x.record() for x in self.each]}

    def in_words(self) -> str:
        """The prior as a paper would write it."""
        return (
            f"{self.each[0].in_words()}, for the first criterion and likewise for the others; each "
            "correlation matrix was uniform, with or without a general factor"
        )

    def __str__(self) -> str:
        return (
            f"for the first criterion, and likewise for the others, {self.each[0]}; both "
            "correlation matrices are uniform, with or without a general factor"
        )


def covariance(draws: Mapping[str, np.ndarray], kind: str) -> np.ndarray:
    """The covariance of merit, or of noise, across the criteria."""
    sd = draws[f"criterion_{KINDS[kind]}"]
    return sd[..., None] * draws[f"{kind}_correlation"] * sd[..., None, :]


@dataclass(frozen=True, eq=False)
class JointCriteria(OneWay):
    """A rating's criteria = their means + the item's merits + noise."""

    name = "criteria"
    title = "joint model of the criteria"
    program = "criteria"
    engines = ("stan",)

    def __post_init__(self) -> None:
        self.ratings.each_criterion("`fit_criteria`")
        super().__post_init__()

    @property
    def criteria(self) -> Criteria:
        """The names, weights and scores."""
        return self.ratings.each_criterion("`fit_criteria`")

    @cached_property
    def complete(self) -> Ratings:
        """The ratings that have every criterion, which alone are fitted."""
        return self.ratings.subset(~np.isnan(self.criteria.values).any(axis=1)).in_order()

    @cached_property
    def _values(self) -> np.ndarray:
        return self.complete.each_criterion("`fit_criteria`").values

    @cached_property
    def scatter(self) -> Scatter:
        """The sufficient statistics."""
        return Scatter.of(self.complete.item.codes, self._values, self.criteria.names)

    def prior(self, choice: Any) -> CriteriaPrior:  # type: ignore[override]
        if isinstance(choice, CriteriaPrior):
            return choice
        _ = self.scatter
        return CriteriaPrior([JointPrior.of(choice, self.sds, x) for x in self._values.T])

    def saved_prior(self, record: dict[str, Any]) -> CriteriaPrior:  # type: ignore[override]
        return CriteriaPrior([JointPrior.from_record(x) for x in record["each"]])

    def portable_prior(self, prior: Any) -> Any:
        return prior

    def brief_prior(self, prior: Any) -> str:
        return super().brief_prior(prior.each[0])

    def implied_irr(self, prior: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        draws = self.draw_prior(prior, 20_000, rng or np.random.default_rng(0))
        return irr(draws["sd_item"] ** 2, draws["sd_residual"] ** 2)

    def sample(self, prior: Any, settings: Settings) -> Run:
        scatter = self.scatter
        own = zip(prior.each, scatter.centre, scatter.unit, strict=True)
        each = [part.stan_data(centre, unit) for part, centre, unit in own]
        varying = ("prior_first", "prior_second", "prior_limit", "mean_centre", "mean_scale")
        data = each[0] | {name: [x[name] for x in each] for name in varying}
        kept = ["mean_score", *self.sds, "merit_factor", "noise_factor"]

        def derive(draws: Draws) -> Draws:
            found = {f"criterion_{name}": scatter.unit * draws[name] for name in self.sds}
            found["criterion_mean"] = scatter.centre + scatter.unit * draws["mean_score"]
            for kind in KINDS:
                factor = draws[f"{kind}_factor"]
                found[f"{kind}_correlation"] = factor @ factor.swapaxes(-1, -2)
            return self._with_total(found)

        run = sample(
            self.program,
            data | scatter.stan_data(),
            keep=[*kept, "log_prior", "log_likelihood"],
            derive=derive,
            monitor=self._watched,
            effort=settings.effort(EFFORT),
            seed=settings.seed,
        )
        return replace(
            run, draws={n: x for n, x in run.draws.items() if n not in set(kept) - {*self.sds}}
        )

    def _with_total(self, draws: Draws) -> Draws:
        weights = self.criteria.weights
        total = {
            sd: np.sqrt(covariance(draws, kind) @ weights @ weights) for kind, sd in KINDS.items()
        }
        return draws | total | {"mean": draws["criterion_mean"] @ weights}

    def _watched(self, draws: Draws) -> list[np.ndarray]:
        """Every IRR and correlation that is reported."""
        row, column = np.tril_indices(len(self.criteria.names), -1)
        found = [irr(draws["criterion_sd_item"] ** 2, draws["criterion_sd_residual"] ** 2)]
        found += [draws[f"{kind}_correlation"][..., row, column] for kind in KINDS]
        total = irr(draws["sd_item"] ** 2, draws["sd_residual"] ** 2)
        return [total, *np.moveaxis(np.concatenate(found, axis=-1), -1, 0)]

    def draw_prior(self, prior: Any, n: int, rng: np.random.Generator) -> Draws:
        each = [part.draw(rng, n) for part in prior.each]
        draws = {f"criterion_{name}": np.column_stack([x[name] for x in each]) for name in each[0]}
        size = len(each)
        for kind in KINDS:
            # The correlations of a Wishart matrix with size + 1 degrees of freedom are uniform.
            half = rng.standard_normal((n, size, size + 1))
            half /= np.linalg.norm(half, axis=2, keepdims=True)
            general = (rng.random(n) * rng.integers(2, size=n))[:, None, None]
            draws[f"{kind}_correlation"] = general + (1 - general) * half @ half.swapaxes(1, 2)
        return self._with_total(draws)

    def log_densities(self, prior: Any, run: Run) -> Draws:
        return Model.log_densities(self, prior, run)

    @property
    def independent_items(self) -> bool:
        return len(self.complete) == len(self.ratings)

    @property
    def comparable(self) -> bool:
        return False

    def item_log_likelihood(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Of all the criteria."""
        item = self.ratings.item.codes
        size = self.ratings.item.counts
        means = item_means(item, self.criteria.values)
        gaps = self.criteria.values - means[item]
        products = (gaps[:, :, None] * gaps[:, None]).reshape(len(gaps), -1)
        within = item_means(item, products) * size[:, None]
        rows = []
        for draw in each_draw(draws):
            noise = covariance(draw, "noise")
            total = (size - 1) * np.linalg.slogdet(noise)[1] + within @ np.linalg.inv(noise).ravel()
            for n in np.unique(size):
                spread = noise + n * covariance(draw, "merit")
                off = means[size == n] - draw["criterion_mean"]
                distance = n * np.sum(off @ np.linalg.inv(spread) * off, axis=1)
                total[size == n] += np.linalg.slogdet(spread)[1] + distance
            rows.append(-0.5 * (total + size * len(noise) * np.log(2 * np.pi)))
        return np.array(rows)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        dims = {f"criterion_{name}": ["criterion"] for name in ("mean", *self.sds)}
        dims |= {f"{kind}_correlation": ["criterion", "other_criterion"] for kind in KINDS}
        return dims, dict.fromkeys(("criterion", "other_criterion"), self.criteria.names)

    def facts(self) -> dict[str, str]:
        facts = {"Per item": self.complete.design.per_item()}
        if len(self.complete) < len(self.ratings):
            n_items = counted(self.complete.n_items, "item")
            facts["Fitted"] = (
                f"the {len(self.complete):,} ratings with every criterion, of {n_items}"
            )
        return facts

    def methods(self) -> str:
        return (
            "The criteria were fitted jointly, in a multivariate one-way random-effects model. "
            "Inter-rater reliability (IRR) was the items' share of the variance in each, and in "
            "their weighted mean (Erosheva et al. 2021)."
        )

    def notes(self) -> list[str]:
        notes = []
        alone = replace(self.complete, criteria=None, scale=self.criteria.scale)
        if any(why_coarse(replace(alone, score=scores)) for scores in self._values.T):
            notes.append(
                "This model treats scores as continuous, and some criteria are short or crowded, "
                "so their intervals may be too narrow. An ordinal fit of one criterion allows "
                "for that."
            )
        return notes + super().notes()
