"""Small data sets, and slow but plain calculations that share no code with the package."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesirr as bi


def with_stan(*values):
    """A parameter set that needs a compiler."""
    return pytest.param(*values, marks=pytest.mark.stan)


def from_rows(rows, **options):
    """Ratings from one list of scores an item."""
    cells = [(f"P{i}", f"R{j}", x) for i, row in enumerate(rows) for j, x in enumerate(row)]
    return bi.read_ratings(
        pd.DataFrame(cells, columns=["item", "rater", "score"]), rater="rater", **options
    )


def uneven(seed, n_items=12, pool=6, sd_item=1.0, sd_rater=0.5):
    """A table in which items have from one to four ratings."""
    rng = np.random.default_rng(seed)
    bias, cells = rng.normal(0, sd_rater, pool), []
    for item in range(n_items):
        merit = rng.normal(5, sd_item)
        for rater in rng.choice(pool, 3 if item < 2 else rng.integers(1, 5), replace=False):
            cells.append((f"P{item}", f"R{rater}", merit + bias[rater] + rng.normal()))
    return pd.DataFrame(cells, columns=["item", "rater", "score"])


def read(table, **options):
    return bi.read_ratings(table, rater="rater", **options)


def irr_of(result, **options):
    return result.summary(**options).loc["irr_1", ["estimate", "lower", "upper"]].to_numpy(float)


def covariance(table, var_item, var_rater, var_residual):
    """The dense covariance of all scores. The variances may be arrays."""
    same = [
        (x[:, None] == x) * 1.0 for x in (table[name].to_numpy(str) for name in ("item", "rater"))
    ]
    parts = zip((var_item, var_rater, var_residual), (*same, np.eye(len(table))), strict=True)
    return sum(np.asarray(variance)[..., None, None] * matrix for variance, matrix in parts)


def dense_deviance(table, variances, restricted):
    """-2 log likelihood, with the mean at its best value."""
    y, matrix = table["score"].to_numpy(), covariance(table, *variances)
    precision = np.linalg.inv(matrix)
    gap = y - precision.sum(axis=0) @ y / precision.sum()
    return (
        np.linalg.slogdet(matrix)[1] + gap @ precision @ gap + restricted * np.log(precision.sum())
    )


def dense_posterior(table, crossed=False, n=60_000):
    """Weighted draws of each SD and the mean under the default prior, by importance sampling."""
    y, rng = table["score"].to_numpy(), np.random.default_rng(0)
    scale = 2.5 * y.std(ddof=1)
    proposal = stats.halfcauchy(scale=y.std() * 0.7)
    uniform = stats.qmc.Halton(4, seed=rng).random(n).T
    sds = np.minimum(proposal.ppf(uniform[:3]), 1e3) + 1e-3
    log_weight = (
        stats.t.logpdf(sds, 3, scale=[[scale], [scale / 2.5], [scale]]) - proposal.logpdf(sds)
    )[[0, 1, 2] if crossed else [0, 2]].sum(axis=0)
    sds[1] *= crossed
    matrix = covariance(table, *sds**2)
    solved = np.linalg.solve(matrix, np.column_stack([np.ones(len(y)), y])[None])
    total, centre = (
        solved[..., 0].sum(axis=1),
        solved[..., 1].sum(axis=1) / solved[..., 0].sum(axis=1),
    )
    mean = stats.norm.ppf(uniform[3], centre, total**-0.5)
    log_weight -= 0.5 * (
        np.linalg.slogdet(matrix)[1] + solved[..., 1] @ y - total * centre**2 + np.log(total)
    )
    log_weight += stats.t.logpdf(mean, 3, np.median(y), scale)
    draws = {
        "irr_1": sds[0] ** 2 / (sds**2).sum(axis=0),
        "sd_item": sds[0],
        "sd_residual": sds[2],
        "mean": mean,
    }
    return draws | ({"sd_rater": sds[1]} if crossed else {}), np.exp(log_weight - log_weight.max())


def assert_quantiles(draws, limits, ess, probabilities=(0.5, 0.025, 0.975)):
    """The share of draws below each true quantile is right, within four Monte Carlo errors."""
    for limit, p in zip(limits, probabilities, strict=True):
        assert abs(np.mean(np.asarray(draws) < limit) - p) < 4 * np.sqrt(p * (1 - p) / ess)
