"""The ordinal one-way model of a slice, for scores that move in whole steps."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import Patterns, Points
from bayesirr.models.base import Model, Settings
from bayesirr.models.coefficients import irr
from bayesirr.models.joint_prior import in_print, in_prose
from bayesirr.models.ordinal.likelihood import Integral
from bayesirr.models.ordinal.model import MANY_PATTERNS, Ordinal
from bayesirr.models.ordinal.prior import OrdinalPrior
from bayesirr.models.selected.cut import (
    Cut,
    Selected,
    common_step,
    simulate_slice,
    slice_methods,
    slice_note,
)
from bayesirr.models.selected.likelihood import SliceLikelihood, Spacing, Tail, cuts_of
from bayesirr.stan.sampling import Draws, Effort, Run, sample

EFFORT = Effort(n_draws=2400, n_warmup=100, adapt_delta=0.9, options={"metric": "unit_e"})
# Longer scales, and items with more ratings, are slow here and suit the normal model.
USUAL_STEPS = 20
USUAL_SUM = 150
MOST_SUM = 1000
_GUESSED_POINTS = 4


def known_points(ratings: Ratings, sign: int) -> np.ndarray:
    """The scores given, and any of a declared scale past the cut end. They rise to the kept end."""
    seen = np.unique(sign * ratings.score)
    if ratings.scale is None:
        return seen
    declared = np.arange(1.0, len(ratings.scale) + 1) if ratings.grades else ratings.scale
    turned = np.sort(sign * np.array(declared, float))
    return np.r_[turned[turned < seen[0] - 1e-9 * np.ptp(turned)], seen]


class SlicePrior(OrdinalPrior):
    """The ordinal prior on reliability. The thresholds have a smooth prior, not a Dirichlet."""

    def in_words(self) -> str:
        return f"{in_prose(self.parts)}, with smoothly changing gaps between thresholds"

    def __str__(self) -> str:
        return f"{in_print(self.parts)}; gaps between thresholds change smoothly"


@dataclass(frozen=True, eq=False)
class SelectedOrdinal(Ordinal):
    """The ordinal model over the full range, of which only the `keep` `share` was seen."""

    _: KW_ONLY
    keep: str
    share: float

    name = "selected_ordinal"
    title = "ordinal one-way model of a selected slice"
    program = "selected_ordinal"
    extrapolates = True

    @staticmethod
    def suits(ratings: Ratings, cut: Cut) -> bool:
        """Whether the scores move in few enough steps for this to be the default."""
        values = known_points(ratings, cut.sign)
        if (step := common_step(values)) is None:
            return False
        n_steps = round(np.ptp(values) / step)
        return n_steps <= USUAL_STEPS and n_steps * ratings.items.size.max() <= USUAL_SUM

    @cached_property
    def cut(self) -> Cut:
        """Where the slice ends."""
        return Cut.of(self.ratings, self.keep, self.share)

    @cached_property
    def _known(self) -> np.ndarray:
        return known_points(self.ratings, self.cut.sign)

    @cached_property
    def _step(self) -> float:
        if (step := common_step(self._known)) is None:
            raise RatingsError(
                "The ordinal model of a slice needs scores that move in whole steps, and these do "
                'not. Use family="normal".'
            )
        return step

    @property
    def _n_guessed(self) -> int:
        """Points added past the slice's last score. Two scores alone are taken to be binary."""
        return _GUESSED_POINTS if self.ratings.scale is None and len(self._known) > 2 else 0

    @cached_property
    def _turned(self) -> np.ndarray:
        """Every point of the scale, rising toward the kept end."""
        stride = np.quantile(np.diff(self._known), 0.5, method="lower")
        return np.r_[self._known[0] - stride * np.arange(self._n_guessed, 0, -1), self._known]

    @cached_property
    def points(self) -> Points:
        values = np.sort(self.cut.sign * self._turned)
        return Points(np.searchsorted(values, self.ratings.score), values, 0.0)

    @cached_property
    def likelihood(self) -> SliceLikelihood:
        """The likelihood of the items above the cut, and of how many are not."""
        cut = self.cut
        in_use = cut.above[self.ratings.item.codes]
        item = np.unique(self.ratings.item.codes[in_use], return_inverse=True)[1]
        point = np.searchsorted(self._turned, cut.sign * self.ratings.score[in_use])
        patterns = Patterns.of(item, point, len(self._turned))
        sizes, n_of_size = np.unique(self.ratings.items.size[cut.above], return_counts=True)
        highest = self._turned[-1]
        shortfall = np.round((highest - self._turned) / self._step)
        most = np.maximum(-cut.last_sums(sizes, highest, self._step) - 1, 0)
        if most.max() > MOST_SUM or len(patterns.counts) > MANY_PATTERNS:
            raise RatingsError(
                "These items have too many ratings, or too long a scale, for the ordinal model of "
                'a slice. Use family="normal".'
            )
        tail = Tail.of(shortfall, sizes, most)
        spacing = Spacing.of(shortfall, self._n_guessed)
        return SliceLikelihood(patterns, tail, n_of_size, cut.n_unseen, spacing)

    @cached_property
    def _rough(self) -> tuple[np.ndarray, np.ndarray]:
        return self.likelihood.approximate()

    def prior(self, choice: Any) -> SlicePrior:
        if isinstance(choice, Mapping) and "thresholds" in choice:
            raise RatingsError(
                "With `selected` the thresholds have a smooth prior of their own, which reaches "
                "the scores that were not seen. Leave 'thresholds' out of `prior`."
            )
        whole = super().prior(choice)
        return SlicePrior(whole.parts, whole.concentration)

    def saved_prior(self, record: dict[str, Any]) -> OrdinalPrior:
        return SlicePrior.from_record(record)

    def implied_irr(
        self, prior: OrdinalPrior, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """The slice's shares of the points are not the round's, so the fitted ones are used."""
        drawn = prior.draw_irr(rng or np.random.default_rng(0), 200_000)
        if "irr_1" in prior.parts:
            return drawn
        latent = np.sin(np.linspace(0, np.pi / 2, 200))
        cuts = self._upright(cuts_of(self._rough[0][1:]))
        signal = self.on_scores({"item": latent}, cuts)["sd_item"] ** 2
        return np.interp(drawn, latent, signal / signal[-1])

    def _upright(self, cuts: np.ndarray) -> np.ndarray:
        """Thresholds for the scores as given, from those that rise toward the kept end."""
        return self.cut.sign * cuts[..., :: self.cut.sign]

    def sample(self, prior: OrdinalPrior, settings: Settings) -> Run:
        def derive(draws: Draws) -> Draws:
            cuts = self._upright(draws["thresholds"])
            shares = {"item": irr(draws["latent_sd_item"] ** 2, 1.0)}
            return self.on_scores(shares, cuts) | {"thresholds": cuts}

        return sample(
            self.program,
            self._stan_data() | prior.stan_data(),
            keep=["latent_sd_item", "thresholds", "extrapolation", "log_likelihood", "log_prior"],
            derive=derive,
            monitor=self.watched,
            effort=settings.effort(EFFORT),
            seed=settings.seed,
        )

    def _stan_data(self) -> dict[str, Any]:
        found = self.likelihood
        patterns = found.patterns
        tail = found.tail
        group = found.group
        centre, basis = self._rough
        at_mode = Integral.of(patterns, float(group.ratio(centre[0])), cuts_of(centre[1:]))
        return {
            "n_points": len(self._turned),
            "values": np.round((self._turned - self._turned[0]) / np.ptp(self._turned), 9),
            "n_patterns": len(patterns.counts),
            "counts": patterns.counts,
            "n_items": patterns.n_items,
            "n_sizes": len(tail.sizes),
            "sizes": tail.sizes,
            "n_of_size": found.n_of_size,
            "n_unseen": found.n_unseen,
            "n_waves": tail.powers.shape[1],
            "powers_real": tail.powers.real,
            "powers_imaginary": tail.powers.imag,
            "wave_weight": np.abs(tail.weights),
            "wave_phase": np.angle(tail.weights),
            "spacing_centre": found.spacing.centre,
            "spacing_whiten": found.spacing.whiten,
            "extrapolation_sd": self.cut.extrapolation_sd,
            "centre": centre,
            "basis": basis,
            "ratio_width": group.width,
            "typical_size": group.size,
            "rough": at_mode.log_likelihood,
        }

    def draw_prior(self, prior: OrdinalPrior, n: int, rng: np.random.Generator) -> Draws:
        return Model.draw_prior(self, prior, n, rng)

    def replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        # The slice itself has no error of extrapolation.
        own = {"latent_sd_item": draws["latent_sd_item"] * np.exp(-draws["extrapolation"] / 2)}
        for given in self.conditionals(draws | own, self.ratings, rng):
            whole_round = partial(given.simulate, rng=rng)
            yield simulate_slice(self.ratings, self.share, whole_round, self.cut.sign, rng)

    def methods(self) -> str:
        return f"{super().methods()} {slice_methods(Selected(self.keep, share=self.share))}"

    def notes(self) -> list[str]:
        notes = [slice_note(Selected(self.keep, share=self.share)), self.cut.describe_ties()]
        if self._n_guessed:
            notes.append("The scale may go on past the scores seen. Declare `scale` to settle it.")
        elif self.ratings.scale is None:
            notes.append("The scale is taken to be binary. If it is longer, declare `scale`.")
        return [" ".join(filter(None, notes)), *super().notes()]
