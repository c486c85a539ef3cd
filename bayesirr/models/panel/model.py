"""Johnson's (2008) ordinal model of a review panel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, listed
from bayesirr.data.ratings import STAGES, Ratings
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Model, Settings
from bayesirr.models.coefficients import irr
from bayesirr.models.conditional import Conditional
from bayesirr.models.panel import predictive
from bayesirr.models.panel.engine import reported, sample_panel, usual_effort, with_lone_raters
from bayesirr.models.panel.layout import Layout
from bayesirr.models.panel.merits import panel_merits
from bayesirr.models.panel.placement import used_parameters
from bayesirr.models.panel.prior import PanelPrior
from bayesirr.models.panel.two_step import MOST_JOINT_SIZE, sample_two_step, size_of
from bayesirr.models.priors import BetaIRR, HalfNormal, LogNormal
from bayesirr.stan.sampling import Draws, Run

MOST_READERS_SCORES = 1_000_000
MOST_IN_ONE_RUN = 60_000
MOST_MERIT_DRAWS = 300_000_000


@dataclass(frozen=True, eq=False)
class Panel(Model):
    """Latent score = merit + the reader's bias + noise, cut by thresholds. Merit has SD 1.

    In a fit of `format_1`, parts had no means of their own, and a two-step fit held the shared
    parameters fixed.
    """

    method: str = "auto"
    format_1: bool = False

    name = "panel"
    title = "panel model (Johnson 2008)"
    program = "panel"
    cites = ("johnson",)
    latent = True
    for_ranking = True

    def __post_init__(self) -> None:
        checks.choice("method", self.method, ("auto", "joint", "two_step"))
        self.layout.check()
        object.__setattr__(self, "ratings", self.layout.ratings)

    @cached_property
    def layout(self) -> Layout:
        """The ratings as the Stan program takes them."""
        return Layout(self.ratings, with_parts=not self.format_1)

    @property
    def two_step(self) -> bool:
        """Whether the panels are fitted one by one."""
        sizes = size_of(self.layout)
        large = sizes.sum() > MOST_JOINT_SIZE and len(sizes) > 3
        return self.method == "two_step" or (self.method == "auto" and large)

    def prior(self, choice: Any) -> PanelPrior:
        return choice if isinstance(choice, PanelPrior) else PanelPrior.of(choice)

    def saved_prior(self, record: dict[str, Any]) -> PanelPrior:
        return PanelPrior.from_record(record)

    def other_priors(self) -> dict[str, Any]:
        loose = dict.fromkeys(("sd_shift", "sd_stretch", "sd_gap"), HalfNormal(1))
        return {
            "little rater bias": {"sd_rater": HalfNormal(0.25)},
            "much rater bias": {"sd_rater": LogNormal(0.7, 0.4)},
            "flat on IRR": BetaIRR(1, 1),
            "looser thresholds": {**loose, "thresholds": 1},
        }

    def sample(self, prior: PanelPrior, settings: Settings) -> Run:
        layout = self.layout
        effort = replace(settings.effort(usual_effort(layout)), progress=settings.progress)
        sizes = size_of(layout)
        in_one_run = sizes.max() if self.two_step else sizes.sum()
        if sizes.sum() > MOST_READERS_SCORES or in_one_run > MOST_IN_ONE_RUN:
            raise RatingsError(
                f"There are {sizes.sum():,} readers' scores. The limits are {MOST_IN_ONE_RUN:,} in "
                f'one panel or one joint fit, and {MOST_READERS_SCORES:,} with method="two_step".'
            )
        if (settings.n_draws or 0) * layout.n_items > MOST_MERIT_DRAWS:
            raise RatingsError(
                f"`n_draws` times the items is over the limit of {MOST_MERIT_DRAWS:,}."
            )
        if self.two_step:
            run = sample_two_step(
                layout, prior, settings.n_draws, settings.seed, settings.executor, settings.progress
            )
        else:
            run = sample_panel(layout, prior, effort, settings.seed)
        # These are the sampler's own coordinates, which mean nothing to a user.
        run.draws.pop("z_shared", None)
        return run

    def to_store(self, draws: Draws) -> Draws:
        """Raters seen once were drawn from the rest, so they are left blank."""
        if self.two_step or self.format_1:
            return draws
        load = self.layout.rater_load[self.layout.rater_load > 0]
        return draws | {"severity": np.where(load > 1, draws["severity"], np.float32("nan"))}

    def from_store(self, draws: Draws, seed: int) -> Draws:
        blank = np.isnan(draws["severity"][0, 0]).any()
        return with_lone_raters(draws, self.layout, seed) if blank else draws

    def quantities(self, draws: Draws, k: float) -> Draws:
        found = reported(draws, self.layout)
        single = found["irr_1"]
        return {"irr_1": single, "irr_k": irr(single, 1 - single, k)} | found

    def merits(self, run: Run, seed: int) -> Merits:
        return panel_merits(self.layout, run)

    def draw_prior(self, prior: PanelPrior, n: int, rng: np.random.Generator) -> Draws:
        return predictive.draw_prior(self.layout, prior, n, rng)

    def log_densities(self, prior: PanelPrior, run: Run) -> Draws:
        # Format 1 did not keep the shares of the scale points.
        if "log_shares" not in run.draws:
            return {}
        return {"log_prior": prior.log_density(run.draws, used_parameters(self.layout))}

    @property
    def independent_items(self) -> bool:
        """Later scores depend on earlier ones, and a two-step fit's draws are not joint."""
        return not (self.layout.discussed.any() or self.two_step)

    @property
    def scores(self) -> np.ndarray:
        return self.layout.points[self.layout.category]

    def conditionals(
        self, draws: Draws, ratings: Ratings, rng: np.random.Generator
    ) -> Iterator[Conditional]:
        return predictive.conditionals(self.layout, draws, ratings)

    def replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return predictive.replicates(self.layout, draws, rng, given_pre_scores=True)

    def prior_replicates(self, draws: Draws, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return predictive.replicates(self.layout, draws, rng, given_pre_scores=False)

    def axes(self) -> tuple[dict[str, list[str]], dict[str, Any]]:
        layout = self.layout
        dims = {"merit": ["item"], "severity": ["rater"], "thresholds": ["panel", "cut"]}
        dims |= {"part_mean": ["part"], "log_shares": ["point"]}
        readers = layout.rater_names[layout.rater_load > 0]
        return dims, {"item": layout.item_names, "rater": readers, "panel": layout.panel_names}

    def facts(self) -> dict[str, str]:
        counts = zip(STAGES, np.bincount(self.layout.stage), strict=False)
        stages = listed([f"{n:,} {name}" for name, n in counts if n])
        points = len(self.layout.points)
        how = "in one joint fit"
        if self.two_step and self.format_1:
            how = "in two steps, with the shared parameters, IRR included, from a sample of panels"
        elif self.two_step:
            how = (
                "in two steps: a sample of panels jointly, then each other panel. IRR uses them all"
            )
        return {
            "Stages": f"{stages}; {points} scale points, {self.ratings.best} is best",
            "Fitted": how,
        }

    def describe_prior(self, prior: PanelPrior) -> str:
        return prior.in_print(used_parameters(self.layout))

    def methods(self) -> str:
        text = (
            "Merits were adjusted for rater severity by the ordinal model of Johnson (2008), with "
            "bayesirr's pooled thresholds and priors."
        )
        if self.layout.discussed.any():
            text += " Dirichlet-weighted averages were approximated by their first two moments."
        if self.two_step and self.format_1:
            text += " Shared parameters were estimated on a sample of panels, and then held fixed."
        elif self.two_step:
            text += (
                " A sample of panels was fitted jointly and the others one by one, carrying "
                "forward a normal approximation to the posterior of the shared parameters."
            )
        return " ".join([text, *self.layout.parts.methods()])

    def notes(self) -> list[str]:
        return super().notes() + self.ratings.design.cautions()

    def ranking_notes(self) -> list[str]:
        return Layout(self.ratings).parts.fault() if self.format_1 else self.layout.parts.caution()
