"""What the models of normal scores share: their priors, their rows and their way to Stan."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.models import priors
from bayesirr.models.base import Model
from bayesirr.models.coefficients import coefficients, irr
from bayesirr.models.joint_prior import JointPrior, in_print, with_implied_irr
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.one_way.reml import Components
from bayesirr.stan.sampling import Draws, Effort, Run, sample

_MERIT_CELLS = 40_000_000


@dataclass(frozen=True, eq=False)
class NormalModel(Model):
    """A model whose parameters are a mean and the SDs in `sds`, in the units of the scores."""

    sds: ClassVar[tuple[str, ...]] = ("sd_item", "sd_residual")
    family = "normal"
    default_name = "default half-t"

    def __post_init__(self) -> None:
        object.__setattr__(self, "ratings", self.ratings.pre_scores())
        _ = self.statistics

    @cached_property
    def statistics(self) -> OneWayData:
        """The one-way statistics, which also standardise the scores."""
        return OneWayData.of(self.ratings.items)

    def prior(self, choice: Any) -> JointPrior:
        if isinstance(choice, JointPrior):
            return choice
        return JointPrior.of(choice, self.sds, self.ratings.score)

    def saved_prior(self, record: dict[str, Any]) -> JointPrior:
        return JointPrior.from_record(record)

    def other_priors(self) -> dict[str, Any]:
        sd = self.statistics.unit
        return {
            "half-normal": priors.HalfNormal(sd),
            "half-Cauchy": priors.HalfCauchy(sd),
            "exponential": priors.Exponential(sd),
            "uniform": priors.Uniform(10 * sd),
            "inverse-gamma": priors.InverseGamma(0.5, 0.01 * sd**2),
            "flat on IRR": priors.BetaIRR(1, 1),
        }

    def describe_prior(self, prior: JointPrior) -> str:
        return with_implied_irr(prior, self.implied_irr(prior))

    def portable_prior(self, prior: JointPrior) -> dict[str, Any]:
        return prior.parts

    def brief_prior(self, prior: JointPrior) -> str:
        parts = list(prior.parts.values())
        return str(parts[0]) if len(set(parts)) == 1 else in_print(prior.parts)

    def draw_prior(self, prior: JointPrior, n: int, rng: np.random.Generator) -> Draws:
        return prior.draw(rng, n)

    def estimated_effects(self, method: str, level: float) -> pd.DataFrame:
        """The effects of its covariates, with no prior."""
        raise RatingsError("This estimate has no covariates. Give `mean` to `estimate_irr`.")

    def default_bootstrap(self, method: str) -> str:
        """The kind of bootstrap that suits the ratings: "parametric", "items" or "pivot"."""
        raise NotImplementedError

    def components(
        self, method: str, n_boot: int, seed: int, kind: str = "parametric"
    ) -> Components:
        """The mean and variances with no prior, each followed by its bootstrap refits."""
        raise NotImplementedError

    def quantities(self, draws: Draws, k: float) -> Draws:
        variances = {name.removeprefix("sd_"): draws[name] ** 2 for name in self.sds}
        parameters = {name: draws[name] for name in (*self.sds, "mean")}
        return coefficients(variances, k, self.ratings.design) | parameters

    def log_likelihood(self, mean: np.ndarray, *sds: np.ndarray) -> np.ndarray:
        """The whole log likelihood at flat arrays of draws, up to a constant."""
        raise NotImplementedError

    def log_densities(self, prior: JointPrior, run: Run) -> Draws:
        mean = run.flat("mean")
        sds = [run.flat(name) for name in self.sds]
        shape = run.draws["mean"].shape
        return {
            "log_prior": (prior.log_density(sds) + prior.mean.log_density(mean)).reshape(shape),
            "log_likelihood": self.log_likelihood(mean, *sds).reshape(shape),
        }


def n_merit_draws(run: Run, n_effects: int) -> int:
    """As many draws as the fit has, or fewer where they would fill the memory."""
    return min(run.n_draws, max(200, _MERIT_CELLS // n_effects))


def sample_sds(
    program: str,
    stan_data: dict[str, Any],
    scores: OneWayData,
    prior: JointPrior,
    effort: Effort,
    seed: int,
    extra: tuple[str, ...] = (),
    watched: tuple[str, ...] = (),
) -> Run:
    """Sample a program that has `mean_score` and the prior's SDs, on standardised scores.

    It also keeps the variables in `extra`, of which the vectors in `watched` must pass the checks.
    """

    def monitor(draws: Draws) -> list[np.ndarray]:
        sds = [draws[name] for name in prior.names]
        others = [x for name in watched for x in np.moveaxis(draws[name], -1, 0)]
        single = irr(sds[0] ** 2, sum(sd**2 for sd in sds[1:]))
        return [single, *sds, draws["mean_score"], *others]

    scores.require_disagreement()
    data = stan_data | prior.stan_data(scores.centre, scores.unit)
    keep = ["mean_score", *prior.names, *extra]
    run = sample(program, data, keep=keep, monitor=monitor, effort=effort, seed=seed)
    draws = {"mean": scores.centre + scores.unit * run.draws["mean_score"]}
    draws |= {name: scores.unit * run.draws[name] for name in prior.names}
    return replace(run, draws=draws | {name: run.draws[name] for name in extra})
