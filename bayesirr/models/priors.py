"""Prior families, as small objects. All are proper, and all reach Stan as data."""

from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError

_WORDS = {
    "HalfT": "half-t with {df} degrees of freedom and scale {scale}",
    "HalfCauchy": "half-Cauchy with scale {scale}",
    "HalfNormal": "half-normal with scale {scale}",
    "Exponential": "exponential with mean {scale}",
    "Uniform": "uniform from 0 to {upper}",
    "InverseGamma": "inverse-gamma, on the variance, with shape {shape} and scale {scale}",
    "LogNormal": "log-normal with median {median} and log SD {spread}",
    "BetaIRR": "beta with shapes {a} and {b}",
    "StudentT": "t with 3 degrees of freedom, centre {centre} and scale {scale}",
}


@dataclass(frozen=True)
class Prior:
    """Base of all priors."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            try:
                object.__setattr__(self, name, checks.positive(name, value))
            except RatingsError as error:
                raise RatingsError(
                    f"{type(self).__name__}: {error} Otherwise the prior is not a proper "
                    "distribution."
                ) from None

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value:.4g}" for name, value in asdict(self).items())
        return f"{type(self).__name__}({values})"

    def in_words(self) -> str:
        """The prior as a paper would write it."""
        values = {name: f"{value:.3g}" for name, value in asdict(self).items()}
        return _WORDS[type(self).__name__].format(**values)


@dataclass(frozen=True)
class SdPrior(Prior):
    """A prior on a standard deviation, in the units of the scores."""

    family: ClassVar[int]

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        """The log density of the SD, up to a constant."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Random SDs."""
        raise NotImplementedError

    def stan_parameters(self, unit: float) -> tuple[float, float]:
        """The family's two parameters, for scores divided by `unit`."""
        first, *others = asdict(self).values()
        return first / unit, (others[0] if others else 1.0)


@dataclass(frozen=True)
class HalfT(SdPrior):
    """Half-t on an SD. With `df=3` this is the default."""

    scale: float
    _: KW_ONLY
    df: float = 3
    family = 1

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -0.5 * (self.df + 1) * np.log1p((sd / self.scale) ** 2 / self.df)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.scale * np.abs(rng.standard_t(self.df, n))


@dataclass(frozen=True)
class HalfCauchy(SdPrior):
    """Half-Cauchy on an SD: a half-t with one degree of freedom."""

    scale: float
    family = HalfT.family

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return HalfT(self.scale, df=1).log_density(sd)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return HalfT(self.scale, df=1).draw(rng, n)


@dataclass(frozen=True)
class HalfNormal(SdPrior):
    """Half-normal on an SD."""

    scale: float
    family = 2

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -0.5 * (sd / self.scale) ** 2

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.scale * np.abs(rng.standard_normal(n))


@dataclass(frozen=True)
class Exponential(SdPrior):
    """Exponential on an SD. `scale` is the mean, not the rate."""

    scale: float
    family = 3

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -sd / self.scale

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.exponential(self.scale, n)


@dataclass(frozen=True)
class Uniform(SdPrior):
    """Uniform on an SD, from 0 to `upper`."""

    upper: float
    family = 4

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        # The margin admits an SD that rounding has put just past the limit.
        return np.where(sd <= self.upper * (1 + 1e-6), 0.0, -np.inf)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.uniform(0, self.upper, n)


@dataclass(frozen=True)
class InverseGamma(SdPrior):
    """Inverse-gamma on the variance. `scale` is in squared units."""

    shape: float
    scale: float
    family = 5

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -(2 * self.shape + 1) * np.log(sd) - self.scale / sd**2

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        # A gamma draw with a tiny shape underflows, so it is built on the log scale.
        log_gamma = np.log(rng.gamma(self.shape + 1, size=n)) - rng.exponential(size=n) / self.shape
        return np.sqrt(self.scale) * np.exp(np.minimum(-0.5 * log_gamma, 300))

    def stan_parameters(self, unit: float) -> tuple[float, float]:
        return self.shape, self.scale / unit**2


@dataclass(frozen=True)
class LogNormal(SdPrior):
    """Log-normal on an SD, which keeps it away from zero. `spread` is the SD of its log."""

    median: float
    spread: float
    family = 6

    def log_density(self, sd: np.ndarray) -> np.ndarray:
        return -np.log(sd) - 0.5 * (np.log(sd / self.median) / self.spread) ** 2

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.lognormal(np.log(self.median), self.spread, n)


@dataclass(frozen=True)
class BetaIRR(Prior):
    """Beta(a, b) on single-rater IRR itself. The total SD keeps a prior of its own."""

    a: float
    b: float

    def quantile(self, probability: np.ndarray) -> np.ndarray:
        """The IRR below which the prior puts each probability."""
        return scipy.special.betaincinv(self.a, self.b, probability)


@dataclass(frozen=True)
class StudentT(Prior):
    """Student's t with 3 degrees of freedom, on the mean."""

    centre: float
    scale: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "centre", checks.number("centre", self.centre))
        object.__setattr__(self, "scale", checks.positive("scale", self.scale))

    def log_density(self, mean: np.ndarray) -> np.ndarray:
        """The log density, up to a constant."""
        return -2 * np.log1p(((mean - self.centre) / self.scale) ** 2 / 3)


FAMILIES: dict[str, type[Prior]] = {
    family.__name__: family
    for family in (
        HalfT,
        HalfNormal,
        HalfCauchy,
        Exponential,
        Uniform,
        InverseGamma,
        LogNormal,
        BetaIRR,
        StudentT,
    )
}


def to_record(prior: Prior) -> dict[str, Any]:
    """A prior as plain values, for saving."""
    return {"family": type(prior).__name__, **asdict(prior)}


def from_record(record: dict[str, Any]) -> Prior:
    """The prior that `to_record` described."""
    values = dict(record)
    return FAMILIES[values.pop("family")](**values)
