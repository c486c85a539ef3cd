"""Coverage of `estimate_irr`'s default 95% intervals, on simulated scores. It needs no Stan.

python benchmarks/bootstrap_validation.py one_way|crossed [rounds in each cell]
"""

import itertools
import sys
from functools import cache

import numpy as np
import pandas as pd
from scales import SCALES, as_ratings
from scipy import stats
from shared import show

import bayesirr as bi

IRRS = (0.15, 0.5)
# Items, raters in the pool, and raters of each item.
DESIGNS = [
    (30, 2, 2),
    (150, 2, 2),
    (30, 3, 3),
    (150, 3, 2),
    (30, 5, 5),
    (150, 5, 3),
    (60, 40, 3),
    (500, 20, 2),
]
CROSSED_SCALES = ("continuous normal", "binary 10%", "binary 50%", "3 skewed", "5 ceiling")
ROWS = ["irr_1", "irr_k", "consistency_1", "sd_item", "sd_rater", "sd_residual", "mean"]


def one_way(n_rounds):
    rng = np.random.default_rng(1)
    calls = {method: {"method": method} for method in ("reml", "ml", "anova")}
    calls["parametric"] = {"bootstrap": "parametric"}
    rows = []
    for scale, n_items, k, irr in itertools.product(SCALES, (30, 150, 1000), (2, 4), IRRS):
        for seed in range(n_rounds):
            scores = SCALES[scale](irr).draw(n_items, k, rng)
            if np.ptp(scores) == 0:
                continue
            ratings = as_ratings(scores)
            row = {"scale": scale, "items": n_items, "raters": k, "irr": irr}
            for name, options in calls.items():
                found = bi.estimate_irr(ratings, seed=seed, **options)
                _, lower, upper = found.limits("irr_1", 0.95)
                row[name] = lower <= irr <= upper
                if name in ("reml", "parametric"):
                    row[f"{name} width"] = upper - lower
            rows.append(row)
    table = pd.DataFrame(rows)
    cells = table.groupby(["scale", "items", "raters", "irr"], sort=False).mean()
    show("One-way coverage of irr_1", cells.groupby("scale", sort=False).mean().reset_index())
    coarse = cells[~cells.index.get_level_values("scale").str.startswith("continuous")]
    show("Whole points, by design", coarse.groupby(["items", "raters", "irr"]).mean().reset_index())
    show("The lowest cells", cells.nsmallest(8, "reml").reset_index())


@cache
def crossed_truth(sds, cuts):
    """The score-scale mean and (item, rater, residual) variances, by quadrature."""
    if not cuts:
        return 0.0, np.square(sds)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    weights /= weights.sum()
    main = []
    for sd in sds[:2]:
        true = stats.norm.cdf((sd * nodes[:, None] - cuts) / np.sqrt(1 - sd**2)).sum(axis=1)
        main.append(np.cov(true, aweights=weights, ddof=0))
    shares = np.diff(np.r_[0, stats.norm.cdf(cuts), 1])
    points = np.arange(len(shares))
    total = np.cov(points, aweights=shares, ddof=0)
    return shares @ points, np.array([*main, total - sum(main)])


def crossed_round(scale, irr, rater_share, design, rng):
    """Ratings, and the truth of each row. The raters have `rater_share` of the latent noise."""
    n_items, pool, k = design
    process = SCALES[scale](irr)
    noise = 1 - process.rho
    sds = tuple(np.sqrt([process.rho, noise * rater_share, noise * (1 - rater_share)]))
    item = np.arange(n_items).repeat(k)
    rater = rng.random((n_items, pool)).argsort(axis=1)[:, :k].ravel()
    score = rng.normal(0, sds[0], n_items)[item] + rng.normal(0, sds[1], pool)[rater]
    score += rng.normal(0, sds[2], len(item))
    if process.cuts:
        score = np.searchsorted(process.cuts, score)
    mean, (a, b, e) = crossed_truth(sds, process.cuts)
    truth = [a / (a + b + e), a / (a + (b + e) / k), a / (a + e), *np.sqrt([a, b, e]), mean]
    return pd.DataFrame({"item": item, "rater": rater, "score": score}), np.array(truth)


def crossed(n_rounds):
    rng = np.random.default_rng(2)
    rows = []
    for scale, design, irr, share in itertools.product(CROSSED_SCALES, DESIGNS, IRRS, (0.1, 0.4)):
        for seed in range(n_rounds):
            table, truth = crossed_round(scale, irr, share, design, rng)
            if table["score"].nunique() == 1:
                continue
            ratings = bi.read_ratings(table, rater="rater")
            found = bi.estimate_irr(ratings, model="crossed", n_boot=400, seed=seed)
            _, lower, upper = found.summary().loc[ROWS].to_numpy().T
            covered = dict(zip(ROWS, (lower <= truth) & (truth <= upper), strict=True))
            scores = "whole points" if SCALES[scale](irr).cuts else "continuous"
            where = {"scale": scale, "scores": scores, "design": str(design)}
            rows.append(where | covered | {"irr_1 width": upper[0] - lower[0]})
    for by in (["scale"], ["scores", "design"]):
        means = pd.DataFrame(rows).groupby(by, sort=False).mean(numeric_only=True)
        show(f"Crossed coverage, by {' and '.join(by)}", means.reset_index())


if __name__ == "__main__":
    job = {"one_way": one_way, "crossed": crossed}[sys.argv[1]]
    job(int(sys.argv[2]) if len(sys.argv) > 2 else 50)
