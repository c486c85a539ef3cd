"""The ordinal model with crossed effects: the panel program's first stage, with one panel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.ratings import Ratings
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Settings
from bayesirr.models.conditional import Conditional
from bayesirr.models.crossed.likelihood import require_repeated_raters
from bayesirr.models.joint_prior import (
    in_print,
    in_prose,
    light_concentration,
    named_priors,
    with_thresholds,
)
from bayesirr.models.normal import NormalModel
from bayesirr.models.ordinal.model import OrdinalModel
from bayesirr.models.ordinal.next_round import N_DRAWS, WholeScores
from bayesirr.models.panel.engine import merit_variance, sample_panel, usual_effort
from bayesirr.models.panel.model import MOST_IN_ONE_RUN, Panel
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.two_step import MOST_JOINT_SIZE
from bayesirr.models.priors import BetaIRR, HalfNormal, LogNormal
from bayesirr.stan.sampling import Draws, Run

MAIN = ["latent_sd_rater", "latent_sd_residual"]
_LATENT = ("sd_rater", "sd_residual", "sd_part")
_KEPT = ("merit", "severity", "thresholds", "part_mean", "log_shares")


def _on_scores(prior: Any) -> bool:
    return isinstance(prior, BetaIRR) or (isinstance(prior, Mapping) and "irr_1" in prior)


class CrossedOrdinalPrior(PanelPrior):
    """The panel model's prior, under this model's names."""

    def named(self) -> dict[str, Any]:
        """The parts that this model uses."""
        used = ["irr_1"] if "irr_1" in self.parts else ["sd_rater", "sd_residual"]
        return {f"latent_{name}": self.parts[name] for name in used}

    def draw_irr(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draws of the latent IRR."""
        if "irr_1" in self.parts:
            return self.parts["irr_1"].quantile(rng.random(n))
        sds = np.array([part.draw(rng, n) for part in self.named().values()])
        return 1 / (1 + np.sum(sds**2, axis=0))

    def in_words(self) -> str:
        """The prior as a paper would write it."""
        return in_prose(self.named(), self.concentration)

    def __str__(self) -> str:
        shares = f"shares of the scale points ~ Dirichlet({self.concentration:.3g})"
        return f"{in_print(self.named())}; {shares}"


@dataclass(frozen=True, eq=False)
class CrossedOrdinal(OrdinalModel):
    """Latent score = merit + the rater's bias + noise, cut by one set of thresholds."""

    name = "crossed_ordinal"
    title = "ordinal crossed model (items and raters)"
    program = "panel"
    cites = ("johnson", "ten_hove")
    effects = "crossed"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_repeated_raters(self.ratings)

    @classmethod
    def is_default_for(cls, normal: NormalModel, prior: Any) -> bool:
        small = len(normal.ratings) <= MOST_JOINT_SIZE
        suits = small and not normal.statistics.exact_agreement and not _on_scores(prior)
        return suits and super().is_default_for(normal, prior)

    @cached_property
    def first_stage(self) -> Panel:
        """The panel model of the same ratings. Its scores are the values of `points`."""
        values = self.points.values
        return Panel(
            replace(
                self.ratings,
                score=values[self.points.codes],
                scale=tuple(values),
                criteria=None,
                panel=None,
                best="high",
            ),
            "joint",
        )

    def prior(self, choice: Any) -> CrossedOrdinalPrior:
        if isinstance(choice, CrossedOrdinalPrior):
            return choice
        if _on_scores(choice):
            raise RatingsError(
                "The ordinal crossed model takes a Beta prior on the latent IRR only. Put it on "
                "'latent_irr_1', or use family=\"normal\"."
            )
        choice, concentration = with_thresholds(
            choice, light_concentration(len(self.points.values))
        )
        chosen = named_priors(choice, MAIN, [*MAIN, "latent_sd_part", "latent_irr_1", "thresholds"])
        panel = PanelPrior.of({name.removeprefix("latent_"): x for name, x in chosen.items()})
        return CrossedOrdinalPrior(panel.parts, concentration)

    def saved_prior(self, record: dict[str, Any]) -> PanelPrior:
        return CrossedOrdinalPrior.from_record(record)

    def other_priors(self) -> dict[str, Any]:
        return {
            "little rater bias": {"latent_sd_rater": HalfNormal(0.25)},
            "much rater bias": {"latent_sd_rater": LogNormal(0.7, 0.4)},
            "flat on latent IRR": {"latent_irr_1": BetaIRR(1, 1)},
        }

    def sample(self, prior: PanelPrior, settings: Settings) -> Run:
        layout = self.first_stage.layout
        if len(self.ratings) > MOST_IN_ONE_RUN:
            raise RatingsError(
                f"There are {len(self.ratings):,} ratings, over the ordinal crossed model's limit "
                f'of {MOST_IN_ONE_RUN:,}. Use family="normal".'
            )

        def monitor(draws: Draws) -> list[np.ndarray]:
            return self.watched(draws | self._derived(draws))

        effort = settings.effort(usual_effort(layout))
        run = sample_panel(layout, prior, effort, settings.seed, monitor=monitor)
        return replace(run, draws=self._own(run.draws))

    def _own(self, draws: Draws) -> Draws:
        """The panel model's draws under this model's names."""
        latent = {f"latent_{name}": draws[name] for name in _LATENT if name in draws}
        return (
            self._derived(draws) | latent | {name: draws[name] for name in _KEPT if name in draws}
        )

    def _derived(self, draws: Draws) -> Draws:
        """The scores' mean and SDs and the latent IRR, from the panel program's draws."""
        signal = merit_variance(draws)
        total = signal + draws["sd_rater"] ** 2 + draws["sd_residual"] ** 2
        cuts = draws["thresholds"].reshape(*total.shape, -1) / np.sqrt(total)[..., None]
        shares = {"item": signal / total, "rater": draws["sd_rater"] ** 2 / total}
        return self.on_scores(shares, cuts)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        return self.first_stage.axes()

    def _latent(self, draws: Draws) -> Draws:
        """The reverse of `_own`."""
        return draws | {x: draws[f"latent_{x}"] for x in _LATENT if f"latent_{x}" in draws}

    def draw_prior(self, prior: PanelPrior, n: int, rng: np.random.Generator) -> Draws:
        return self._own(self.first_stage.draw_prior(prior, n, rng))

    def log_densities(self, prior: PanelPrior, run: Run) -> Draws:
        return self.first_stage.log_densities(prior, replace(run, draws=self._latent(run.draws)))

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        return self.first_stage.conditionals(self._latent(draws), replace(ratings, panel=None), rng)

    def merits(self, run: Run, seed: int) -> Merits:
        direction = self.ratings.direction("Ranking items or raters")
        found = self.first_stage.merits(replace(run, draws=self._latent(run.draws)), seed)
        assert found.severity is not None
        return replace(
            found,
            ratings=self.ratings.in_order(),
            draws=direction * found.draws,
            severity=direction * found.severity,
        )

    def next_round(self, run: Run) -> WholeScores:
        draws = run.spaced(min(run.n_draws, N_DRAWS))
        item = draws["latent_irr_1"]
        total = (draws["latent_sd_rater"] ** 2 + draws["latent_sd_residual"] ** 2) / (1 - item)
        cuts = draws["thresholds"].reshape(len(item), -1) / np.sqrt(total)[:, None]
        common = self.ratings.design.overlap * draws["latent_sd_rater"] ** 2 / total
        return WholeScores(self.points.values, cuts, item, common)

    def methods(self) -> str:
        text = (
            "Scores were modelled as a latent normal cut by thresholds, with crossed random "
            "effects of items and raters, as in the first stage of Johnson (2008). Inter-rater "
            "reliability (IRR) was the items' share of the variance in the scores that this "
            "implies (ten Hove et al. 2024)."
        )
        return " ".join([text, *self.first_stage.layout.parts.methods()])

    def notes(self) -> list[str]:
        return super().notes() + self.ratings.design.cautions()

    def ranking_notes(self) -> list[str]:
        return self.first_stage.ranking_notes()
