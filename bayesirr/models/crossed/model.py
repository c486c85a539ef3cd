"""The model with crossed effects of items and raters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.data.cells import same_members
from bayesirr.data.order import tied_ranks
from bayesirr.data.ratings import Ratings
from bayesirr.data.scale import why_coarse
from bayesirr.decisions.likeness import Likeness
from bayesirr.decisions.merits import Merits
from bayesirr.models.base import Settings
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.crossed import bootstrap, reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.normal import NormalModel, n_merit_draws, sample_sds
from bayesirr.stan.sampling import Effort, Run

EFFORT = Effort(n_draws=2000, n_warmup=300, adapt_delta=0.85)


@dataclass(frozen=True, eq=False)
class Crossed(NormalModel):
    """score = mean + item effect + rater effect + residual."""

    name = "crossed"
    title = "crossed model (items and raters)"
    cites = ("ten_hove",)
    effects = "crossed"
    sds = ("sd_item", "sd_rater", "sd_residual")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ratings.raters("The crossed model")

    @cached_property
    def data(self) -> CrossedData:
        """The design, prepared for the likelihood."""
        return CrossedData(self.ratings)

    def sample(self, prior: JointPrior, settings: Settings) -> Run:
        self.statistics.require_disagreement()
        data = _stan_data(self.data)
        effort = settings.effort(EFFORT)
        return sample_sds("crossed", data, self.statistics, prior, effort, settings.seed)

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
        sds = np.column_stack([draws[name] for name in self.sds])
        parts = [
            data.draw_effects(x, n_draws // n_sets, rng, mean)
            for x, mean in zip(sds, draws["mean"], strict=True)
        ]
        true, item, rater = (np.vstack(part) for part in zip(*parts, strict=True))
        return Merits.in_points(ratings, item, true.mean(axis=0), _likeness(ratings), rater)

    def methods(self) -> str:
        return (
            "Inter-rater reliability (IRR) was the items' share of the variance in a model with "
            "crossed random effects of items and raters (ten Hove et al. 2024)."
        )

    def notes(self) -> list[str]:
        return super().notes() + self.ratings.design.cautions()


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


def _stan_data(data: CrossedData) -> dict[str, Any]:
    """The data block of `crossed.stan`, less the prior."""
    best = reml.maximise(data, "reml")
    spare = data.n_ratings - len(data.explicit_sizes) - len(data.collapsed_sizes) + data.n_parts
    if best.noiseless and spare > 0:
        raise RatingsError(
            "Item and rater effects explain every score exactly, so the posterior is improper: it "
            "piles up without limit at sd_residual = 0. Use REML (`estimate_irr`)."
        )
    step = np.minimum(best.step, 4) if best.noiseless else best.step
    relative = data.relative(step)
    solution = data.solve(relative)
    noise = solution.residual.item() / data.n_ratings
    guess, precision = data.explicit_evidence(relative, best.mean)
    coordinates = [ratio_coordinates(*pair) for pair in zip(step, best.error, strict=True)]
    collapsed_weight = np.sum(data.collapsed_sizes / (1 + data.collapsed_sizes * relative[1]))

    n_explicit = len(data.explicit_sizes)
    lone = data.collapsed_sizes[data.collapsed] == 1
    order = np.argsort(data.collapsed_sizes, kind="stable")[lone.sum() :]
    links = data.links[order]
    sizes, counts = np.unique(data.collapsed_sizes[order], return_counts=True)
    return {
        "items_explicit": int(data.items_explicit),
        "n_explicit": n_explicit,
        "explicit_sizes": data.explicit_sizes,
        "explicit_sums": data.sums.explicit[:, 0],
        "sum_squares": data.sums.squares[0],
        "lone_sizes": np.bincount(data.explicit, lone),
        "lone_sums": np.bincount(data.explicit, lone * data.score),
        "lone_squares": data.score[lone] @ data.score[lone],
        "n_collapsed": len(order),
        "n_links": links.nnz,
        "link_explicit": links.indices + 1,
        "link_start": links.indptr + 1,
        "collapsed_sums": data.sums.collapsed[order, 0],
        "n_groups": len(sizes),
        "sizes": sizes,
        "counts": counts,
        "ratio_centre": [centre for centre, _ in coordinates],
        "ratio_width": [width for _, width in coordinates],
        "typical_size": data.largest,
        "log_sd_centre": 0.5 * np.log(noise),
        "log_sd_width": (2 * max(spare, data.n_ratings / 4)) ** -0.5,
        "level_centre": best.mean,
        "level_width": np.sqrt(noise / collapsed_weight),
        "effect_guess": guess,
        "effect_precision": precision / noise,
    }
