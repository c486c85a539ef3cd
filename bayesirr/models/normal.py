"""Passing the reliability models to Stan, and bringing the draws back in the scores' units."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesirr.common.errors import RatingsError
from bayesirr.models.coefficients import irr
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.crossed import reml as crossed_reml
from bayesirr.models.crossed.likelihood import CrossedData
from bayesirr.models.joint_prior import JointPrior
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.stan.sampling import Draws, Effort, Run, sample

ONE_WAY_EFFORT = Effort(n_draws=4000, n_warmup=150, adapt_delta=0.85)
CROSSED_EFFORT = Effort(n_draws=2000, n_warmup=300, adapt_delta=0.85)


def sample_sds(
    program: str,
    stan_data: dict[str, Any],
    scores: OneWayData | CrossedData,
    prior: JointPrior,
    effort: Effort,
    seed: int,
    extra: tuple[str, ...] = (),
) -> Run:
    """Sample a program that has `mean_score` and the prior's SDs, on standardised scores."""

    def monitor(draws: Draws) -> list[np.ndarray]:
        sds = [draws[name] for name in prior.names]
        return [irr(sds[0] ** 2, sum(sd**2 for sd in sds[1:])), *sds, draws["mean_score"]]

    run = sample(
        program,
        stan_data | prior.stan_data(scores.centre, scores.unit),
        keep=["mean_score", *prior.names, *extra],
        monitor=monitor,
        effort=effort,
        seed=seed,
    )
    draws = {"mean": scores.centre + scores.unit * run.draws["mean_score"]}
    draws |= {name: scores.unit * run.draws[name] for name in prior.names}
    return replace(run, draws=draws | {name: run.draws[name] for name in extra})


def one_way_data(data: OneWayData) -> dict[str, Any]:
    """The data block of `one_way.stan`, less the prior."""
    groups = data.groups
    n_ratings, n_items = groups.n_ratings.item(), groups.n_items.item()
    _, var_item, var_residual = reml.fit_groups(groups, "anova")
    fisher = np.log(max(1 + n_ratings / n_items * (var_item / var_residual).item(), 0.05))
    centre, width = ratio_coordinates(fisher, np.sqrt(2 / n_items + 2 / (n_ratings - n_items)))
    values = {name: getattr(groups, name)[:, 0] for name in ("sizes", "counts", "means", "squares")}
    values |= {"within": groups.within[0], "ratio_centre": centre, "ratio_width": width}
    # Row order moves the last digits of these sums, and NUTS would turn that into other draws.
    steady = np.vectorize(lambda x: float(f"{round(x, 13):.10g}") if abs(x) > 1e-13 else 0.0)
    result = {name: steady(value).tolist() for name, value in values.items()}
    return result | {"n_groups": len(groups.sizes), "within": float(f"{groups.within[0]:.10g}")}


def sample_one_way(data: OneWayData, prior: JointPrior, effort: Effort, seed: int) -> Run:
    """The one-way posterior."""
    return sample_sds("one_way", one_way_data(data), data, prior, effort, seed)


def crossed_data(data: CrossedData) -> dict[str, Any]:
    """The data block of `crossed.stan`, less the prior."""
    best = crossed_reml.maximise(data, "reml")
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


def sample_crossed(data: CrossedData, prior: JointPrior, effort: Effort, seed: int) -> Run:
    """The crossed posterior."""
    return sample_sds("crossed", crossed_data(data), data, prior, effort, seed)
