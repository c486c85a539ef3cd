"""A model's whole prior: the user's choices laid over the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, listed, quoted
from bayesirr.common.result import in_words
from bayesirr.models.priors import (
    BetaIRR,
    HalfT,
    Prior,
    SdPrior,
    StudentT,
    Uniform,
    from_record,
    to_record,
)

PriorChoice = Prior | Mapping[str, Any] | str | None

MAD_TO_SD = 1.482602218505602
CONCENTRATION = 0.5
_THINGS = {
    "sd_item": "item SD",
    "sd_rater": "rater SD",
    "sd_residual": "residual SD",
    "sd_total": "total SD",
    "sd_part": "SD between parts",
    "irr_1": "IRR",
    "mean": "mean",
    "mean_effects": "size of each effect on the mean",
    "noise_effects": "size of each effect on the noise",
}
_WANTED: dict[str, tuple[type[Prior], str]] = {
    "irr_1": (BetaIRR, "BetaIRR(a, b)"),
    "latent_irr_1": (BetaIRR, "BetaIRR(a, b)"),
    "mean": (StudentT, "StudentT(centre, scale)"),
}


def default_parts(scores: np.ndarray, brms: bool) -> dict[str, Any]:
    """The prior on each parameter that the user leaves alone.

    Ours is scaled to the SD of the scores, so that their unit cannot matter. brms's scale is
    max(2.5, 1.4826 MAD).
    """
    median = float(np.median(scores))
    rater = float(np.std(scores - median, ddof=1))
    scale = 2.5 * rater
    if brms:
        scale = rater = max(2.5, MAD_TO_SD * float(np.median(np.abs(scores - median))))
    parts = dict.fromkeys(("sd_item", "sd_residual", "sd_total"), HalfT(scale))
    return {**parts, "sd_rater": HalfT(rater), "mean": StudentT(median, scale)}


@dataclass(frozen=True)
class JointPrior:
    """The prior on a model's SDs, whose `names` start with sd_item and end with sd_residual.

    `parts` holds a prior for each name, or else a Beta prior on irr_1 and a prior on sd_total.
    In the second form, the rest of the variance is split at a uniform angle. `others` holds the
    priors on a model's further parameters, such as `sd_part`.
    """

    names: tuple[str, ...]
    parts: dict[str, Any]
    mean: StudentT
    others: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, choice: PriorChoice, names: Sequence[str], scores: np.ndarray) -> "JointPrior":
        """Complete the user's choice with the defaults for these scores."""
        brms = isinstance(choice, str) and choice == "brms"
        known = [*names, "irr_1", "sd_total", "mean", *(["sd_part"] if "sd_rater" in names else [])]
        chosen = named_priors(None if brms else choice, names, known)
        filled = default_parts(scores, brms) | chosen
        others = {name: chosen[name] for name in chosen.keys() & {"sd_part"}}
        if "irr_1" not in chosen and "sd_total" not in chosen:
            parts = {name: filled[name] for name in names}
            return cls(tuple(names), parts, filled["mean"], others)
        if "irr_1" not in chosen or set(chosen) & set(names):
            raise RatingsError(
                "A prior goes either on the separate SDs, or on 'irr_1' and optionally 'sd_total'. "
                f"This one names {quoted(list(chosen))}."
            )
        parts = {name: filled[name] for name in ("irr_1", "sd_total")}
        return cls(tuple(names), parts, filled["mean"], others)

    @property
    def _on_sds(self) -> list[SdPrior]:
        return [part for part in self.parts.values() if isinstance(part, SdPrior)]

    def log_density(self, sds: Sequence[np.ndarray]) -> np.ndarray:
        """The joint log density of the SDs, up to a constant."""
        if "irr_1" not in self.parts:
            return np.add.reduce(
                [p.log_density(sd) for p, sd in zip(self._on_sds, sds, strict=True)]
            )
        beta = self.parts["irr_1"]
        others = (len(sds) - 1) / 2
        signal = sds[0] ** 2
        noise = sum(sd**2 for sd in sds[1:])
        total = signal + noise
        return (
            (beta.a - 0.5) * np.log(signal / total)
            + (beta.b - others) * np.log(noise / total)
            + self.parts["sd_total"].log_density(np.sqrt(total))
            - others * np.log(total)
        )

    def log_density_by_name(self, sds: Mapping[str, np.ndarray]) -> np.ndarray:
        """The same, with any SDs that have their priors in `others`."""
        further = (self.others[name].log_density(sds[name]) for name in sds.keys() - self.names)
        return sum(further, self.log_density([sds[name] for name in self.names]))

    def largest_residual(self, ratios: Mapping[str, np.ndarray]) -> np.ndarray:
        """The most that uniform priors let sd_residual be, given each other SD's ratio to it."""
        total = np.sqrt(1 + sum(ratios[name] ** 2 for name in self.names[:-1]))
        multiples = {**ratios, "sd_residual": 1.0, "sd_total": total}
        most = np.full_like(total, np.inf)
        for name, part in (self.parts | self.others).items():
            if isinstance(part, Uniform):
                most = np.minimum(most, part.upper / multiples[name])
        return most

    def draw_irr(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draws of the single-rater IRR that this prior implies."""
        if "irr_1" in self.parts:
            return self.parts["irr_1"].quantile(rng.random(n))
        variances = np.array([part.draw(rng, n) ** 2 for part in self._on_sds])
        return variances[0] / variances.sum(axis=0)

    def draw(self, rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
        """Draws of the mean and the SDs."""
        if "irr_1" in self.parts:
            shares = split_variance(self.draw_irr(rng, n), len(self.names) - 1, rng)
            sds = shares * self.parts["sd_total"].draw(rng, n)
        else:
            sds = np.array([part.draw(rng, n) for part in self._on_sds])
        mean = self.mean.centre + self.mean.scale * rng.standard_t(3, n)
        return {"mean": mean, **dict(zip(self.names, sds, strict=True))}

    def stan_data(self, centre: float, unit: float) -> dict[str, Any]:
        """The prior for scores that have had `centre` taken off and been divided by `unit`."""
        beta = self.parts.get("irr_1")
        return stan_priors(self._on_sds, unit) | {
            "n_irr_shape": 2 if beta else 0,
            "irr_shape": [beta.a, beta.b] if beta else [],
            "mean_centre": (self.mean.centre - centre) / unit,
            "mean_scale": self.mean.scale / unit,
        }

    def record(self) -> dict[str, Any]:
        """The prior as plain values, for saving."""
        parts = {name: to_record(part) for name, part in self.parts.items()}
        record = {"names": self.names, "parts": parts, "mean": [self.mean.centre, self.mean.scale]}
        return record | {"others": {name: to_record(part) for name, part in self.others.items()}}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "JointPrior":
        """The prior that `record` described."""
        parts = {name: from_record(part) for name, part in record["parts"].items()}
        others = {name: from_record(part) for name, part in record.get("others", {}).items()}
        return cls(tuple(record["names"]), parts, StudentT(*record["mean"]), others)

    def __str__(self) -> str:
        return in_print(self.parts | self.others | {"mean": self.mean})

    def in_words(self) -> str:
        """The prior as a paper would write it."""
        return in_prose(self.parts | self.others | {"mean": self.mean})


def in_prose(parts: Mapping[str, Prior], concentration: float | None = None) -> str:
    """Priors for a methods section, with any Dirichlet prior on the shares of the scale points."""
    said = []
    for part in dict.fromkeys(parts.values()):
        names = [name for name in parts if parts[name] == part]
        things = [
            f"the {_THINGS[x]}"
            if x in _THINGS
            else f"the latent {_THINGS[x.removeprefix('latent_')]}"
            for x in names
        ]
        said.append(f"{part.in_words()} for {listed(things)}")
    if concentration is not None:
        said.append(
            f"Dirichlet with parameter {concentration:.3g} for the shares of the scale points"
        )
    return "; ".join(said)


def split_variance(irr: np.ndarray, n_noises: int, rng: np.random.Generator) -> np.ndarray:
    """SDs whose squares add up to 1: the items', then the noises', at a uniform angle."""
    noises = rng.dirichlet([0.5] * n_noises, len(irr)).T
    return np.sqrt(np.vstack([irr, (1 - irr) * noises]))


def in_print(parts: Mapping[str, Prior]) -> str:
    """'sd_item and sd_residual ~ HalfT(...)', with quantities that share a prior together."""
    sharing = {part: [n for n in parts if parts[n] == part] for part in parts.values()}
    return "; ".join(f"{listed(names)} ~ {part}" for part, names in sharing.items())


def with_implied_irr(prior: Any, draws: np.ndarray) -> str:
    """A prior in print, with what its draws of IRR come to."""
    implied = in_words(np.quantile(draws, [0.5, 0.25, 0.75]))
    return f"{prior}. For IRR that implies a median and quartiles of {implied}"


def light_concentration(n_points: int) -> float:
    """Half a rating at each point, but no more than two and a half ratings in all.

    Otherwise a long scale's many rare scores would draw the estimates toward themselves.
    """
    return min(CONCENTRATION, 2.5 / n_points)


def draw_cuts(concentration: float, n_points: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Thresholds that cut a standard normal into Dirichlet shares, shaped (draw, cut)."""
    below = rng.dirichlet(np.full(n_points, concentration), n).cumsum(axis=1)[:, :-1]
    return scipy.special.ndtri(below.clip(1e-6, 1 - 1e-6))


def with_thresholds(choice: Any, default: float = CONCENTRATION) -> tuple[Any, float]:
    """An ordinal model's `prior`, parted from its Dirichlet parameter for the points' shares."""
    if not isinstance(choice, Mapping) or "thresholds" not in choice:
        return choice, default
    rest = dict(choice)
    return rest, checks.at_least("thresholds", rest.pop("thresholds"), 0.1)


def stan_priors(parts: Sequence[SdPrior], unit: float) -> dict[str, Any]:
    """Priors on SDs as the arrays of `prior_data.stan`."""
    first, second = zip(*(part.stan_parameters(unit) for part in parts), strict=True)
    return {
        "n_priors": len(parts),
        "prior_family": [part.family for part in parts],
        "prior_first": list(first),
        "prior_second": list(second),
        "prior_limit": [part.upper / unit if isinstance(part, Uniform) else 0.0 for part in parts],
    }


def named_priors(choice: Any, main: Sequence[str], known: Sequence[str]) -> dict[str, Any]:
    """The user's `prior` as a checked mapping. A lone prior on an SD goes to all of `main`."""
    if choice is None:
        return {}
    if isinstance(choice, BetaIRR):
        return {"irr_1": choice}
    if isinstance(choice, StudentT):
        choice = {"mean": choice}
    if isinstance(choice, SdPrior):
        return dict.fromkeys(main, choice)
    if not isinstance(choice, Mapping):
        raise RatingsError(
            f"`prior` is {choice!r}. Give a prior such as HalfNormal(1), or a mapping such as "
            "{'sd_item': HalfNormal(1)}."
        )
    for name, part in choice.items():
        if name not in known:
            raise RatingsError(
                f"This model has no '{name}'. Priors go on {quoted(known, most=20)}."
            )
        family, wanted = _WANTED.get(name, (SdPrior, "a prior on an SD, such as HalfT(2.5)"))
        if not isinstance(part, family):
            raise RatingsError(f"The prior on '{name}' is {part!r}. It needs {wanted}.")
    return dict(choice)
