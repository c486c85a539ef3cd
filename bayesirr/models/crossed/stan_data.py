"""The data block of `crossed.stan`."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from bayesirr.data.parts import Parts
from bayesirr.data.ratings import Ratings
from bayesirr.models.coordinates import ratio_coordinates
from bayesirr.models.crossed import reml
from bayesirr.models.crossed.likelihood import CrossedData


def is_large(data: CrossedData) -> bool:
    """Whether both ratios are known well enough for the coordinates to be placed closely."""
    return len(data.explicit_sizes) >= 100


def stan_data(ratings: Ratings, data: CrossedData, parts: Parts) -> dict[str, Any]:
    """All but the prior. `data` and `parts` are those of `ratings`."""
    part = parts.of_item[ratings.item.codes]
    if not len(parts):
        return _scores(data, part) | parts.stan_data() | _placement(data, data.unit)
    # The coordinates are placed from the scores less their part's mean.
    gaps = np.bincount(part, data.score) / np.bincount(part)
    within = CrossedData(replace(ratings, score=ratings.score - data.unit * gaps[part]))
    return _scores(data, part) | parts.stan_data() | _placement(within, data.unit)


def _scores(data: CrossedData, part: np.ndarray) -> dict[str, Any]:
    """The design and its sums of scores. `part` is each rating's part, or −1."""
    n_parts = part.max() + 1
    divided = part >= 0

    def by_part(codes: np.ndarray) -> "scipy.sparse.csr_array":
        """The number of ratings that each part has at each level of a factor."""
        at = (part[divided], codes[divided])
        return scipy.sparse.csr_array((np.ones(divided.sum()), at), (n_parts, codes.max() + 1))

    seats = by_part(data.explicit)
    collapsed = by_part(data.collapsed)
    part_ratings = seats.sum(axis=1)
    lone = (data.collapsed_sizes[data.collapsed] == 1) & ~divided
    order = np.argsort(data.collapsed_sizes, kind="stable")[lone.sum() :]
    links = scipy.sparse.hstack([data.links, collapsed.T], format="csr")[order]
    sizes, counts = np.unique(data.collapsed_sizes[order], return_counts=True)
    return {
        "items_explicit": int(data.items_explicit),
        "n_explicit": len(data.explicit_sizes),
        "explicit_sizes": data.explicit_sizes,
        "explicit_sums": data.sums.explicit[:, 0],
        "sum_squares": data.sums.squares[0],
        "lone_sizes": np.bincount(data.explicit, lone),
        "lone_sums": np.bincount(data.explicit, lone * data.score),
        "lone_squares": data.score[lone] @ data.score[lone],
        "n_collapsed": len(order),
        "n_links": links.nnz,
        "link_explicit": links.indices + 1,
        "link_count": links.data,
        "link_start": links.indptr + 1,
        "collapsed_sums": data.sums.collapsed[order, 0],
        "n_groups": len(sizes),
        "sizes": sizes,
        "counts": counts,
        "part_ratings": part_ratings,
        "part_sums": np.bincount(part[divided], data.score[divided]),
        "n_seats": seats.nnz,
        "seat_explicit": seats.indices + 1,
        "seat_count": seats.data,
        "seat_start": seats.indptr + 1,
        "part_overlap": collapsed.power(2).sum(axis=1) / part_ratings**2,
    }


def _placement(data: CrossedData, unit: float) -> dict[str, Any]:
    """The coordinates, from REML, for scores that reach Stan divided by `unit`."""
    best = reml.maximise(data, "reml")
    reml.require_noise(data, best)
    step = np.minimum(best.step, 4) if best.noiseless else best.step
    relative = data.relative(step)
    scale = data.unit / unit
    noise = scale**2 * data.solve(relative).residual.item() / data.n_ratings
    guess, precision = data.explicit_evidence(relative, best.mean)
    coordinates = [ratio_coordinates(*pair) for pair in zip(step, best.error, strict=True)]
    collapsed_weight = np.sum(data.collapsed_sizes / (1 + data.collapsed_sizes * relative[1]))
    slope = np.zeros(2)
    spare = max(data.n_spare, data.n_ratings / 4)
    if is_large(data):
        # Given the ratios, every rating informs sd_residual.
        spare = data.n_ratings
        ahead = [data.solve(data.relative(step + 1e-3 * axis)).residual for axis in np.eye(2)]
        slope = 0.5 * np.log(scale**2 * np.ravel(ahead) / data.n_ratings / noise) / 1e-3
    return {
        "ratio_centre": [centre for centre, _ in coordinates],
        "ratio_width": [width for _, width in coordinates],
        "typical_size": data.largest,
        "log_sd_centre": 0.5 * np.log(noise) - slope @ step,
        "log_sd_slope": slope,
        "log_sd_width": (2 * spare) ** -0.5,
        "level_centre": scale * best.mean,
        "level_width": np.sqrt(noise / collapsed_weight),
        "effect_guess": scale * guess,
        "effect_precision": precision / noise,
    }
