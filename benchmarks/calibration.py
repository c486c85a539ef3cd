"""Calibration of the one-way model, by simulation: python benchmarks/calibration.py [JOB ...]"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from rounds import ODD_REFEREES, WORLDS, journal
from scales import SCALES, as_ratings
from scipy import stats
from shared import run_chosen, show

import bayesirr as bi

N_SBC, N_ROUNDS = 1000, 400


def sbc():
    """Simulation-based calibration: the truth's rank among the draws must be uniform."""
    # The default prior is set from the data, so here it is pinned at its usual value.
    prior = {"sd_item": bi.HalfT(2.5), "sd_residual": bi.HalfT(2.5), "mean": bi.StudentT(0, 2.5)}
    rng, ranks, unconverged = np.random.default_rng(1), [], 0
    for seed in range(N_SBC):
        mean, sd_item, sd_residual = 2.5 * rng.standard_t(3, 3)
        true = {"mean": mean, "sd_item": abs(sd_item), "sd_residual": abs(sd_residual)}
        sizes = np.r_[2, rng.integers(1, 6, rng.integers(3, 100))]
        item = np.repeat(np.arange(len(sizes)), sizes)
        score = rng.normal(rng.normal(mean, true["sd_item"], len(sizes))[item], true["sd_residual"])
        ratings = bi.read_ratings(pd.DataFrame({"item": item, "score": score}))
        run = bi.fit_irr(ratings, prior=prior, seed=seed).run
        unconverged += not run.diagnostics.converged
        draws = {name: run.flat(name) for name in true}
        for values in (true, draws):
            values["irr_1"] = 1 / (1 + (values["sd_residual"] / values["sd_item"]) ** 2)
        ranks.append({name: np.mean(draws[name] < true[name]) for name in true})
    rows = [
        {
            "quantity": name,
            "uniform_p": stats.kstest(x, "uniform").pvalue,
            "coverage_95": x.between(0.025, 0.975).mean(),
        }
        for name, x in pd.DataFrame(ranks).items()
    ]
    show(f"{N_SBC} Stan fits to rounds drawn from the prior; {unconverged} unconverged", rows)


def accuracy():
    """Bias, error, coverage and zeros, for REML and for the posterior median."""
    rows, at = [], np.array([0.5, 0.025, 0.975])
    cells = product((25, 100, 500, 2000), (2, 3, 5), (0, 0.1, 0.35, 0.6))
    for cell, (n_items, n_raters, irr) in enumerate(cells):
        found = []
        for seed in range(cell * N_ROUNDS, (cell + 1) * N_ROUNDS):
            ratings = bi.simulate_ratings(n_items=n_items, n_raters=n_raters, irr=irr, seed=seed)
            reml = bi.estimate_irr(ratings, seed=seed).summary().to_numpy()[0]
            found.append([reml, bi.fit_irr(ratings, engine="exact").quantiles("irr_1", at)])
        row = {"n_items": n_items, "n_raters": n_raters, "irr": irr}
        for name, (estimate, lower, upper) in zip(
            ("reml", "bayes"), np.transpose(found, (1, 2, 0)), strict=True
        ):
            row[f"{name}_bias"] = estimate.mean() - irr
            row[f"{name}_rmse"] = np.sqrt(np.mean((estimate - irr) ** 2))
            row[f"{name}_coverage"] = np.mean((lower <= irr) & (irr <= upper))
            row[f"{name}_zeros"] = np.mean(estimate == 0)
        rows.append(row)
    table = pd.DataFrame(rows)
    show(f"{N_ROUNDS} rounds a cell", table)
    show(
        "Means over 2, 3 and 5 raters",
        table.groupby(["irr", "n_items"]).mean().drop(columns="n_raters").round(3).reset_index(),
    )


def groups():
    """How often `by=` claims a difference in noise, between two groups of 100 items."""
    rows, rng, item = [], np.random.default_rng(1), np.repeat(np.arange(200), 3)
    for ratio in (1, 1.25, 1.5):
        claimed = []
        for seed in range(1000 if ratio == 1 else 200):
            score = rng.normal(rng.normal(0, 0.73, 200)[item], np.where(item < 100, 1, ratio))
            ratings = bi.read_ratings(
                pd.DataFrame({"item": item, "score": score, "group": item < 100})
            )
            gap = (
                bi.fit_irr(ratings, by="group", engine="exact", n_draws=2000, seed=seed)
                .differences()
                .iloc[1]
            )
            claimed.append(not gap["lower"] < 0 < gap["upper"])
        rows.append({"noise_ratio": ratio, "rounds": len(claimed), "claimed": np.mean(claimed)})
    show("95% intervals that exclude zero", rows)


def slices():
    """How often ratings get the note that they look selected."""
    rows, rng = [], np.random.default_rng(1)
    names = ("continuous normal", "9 skewed", "5 even", "binary 50%")
    for n_items, irr, name, _ in product((30, 150, 1000), (0, 0.15, 0.5), names, range(50)):
        process = SCALES[name](irr) if irr else replace(SCALES[name](0.15), rho=0)
        whole = as_ratings(process.draw(n_items, 3, rng))
        rows.append({"kept": "all", "of": n_items, "irr": irr, "noted": bool(whole.selection_note)})
        if n_items > 30 and irr:
            top = replace(bi.restrict(whole, share=0.2), slice=None)
            rows.append(rows[-1] | {"kept": "top fifth", "noted": bool(top.selection_note)})
    noted = pd.DataFrame(rows).groupby(["kept", "of", "irr"])["noted"]
    show("Rounds that look selected", noted.agg(["sum", "size"]).reset_index())


def screening():
    """False flags among honest referees, and each kind of odd one found."""
    rows = []
    for world, kind, n_reviews in product(WORLDS, ODD_REFEREES, (50, 200)):
        honest, found = [], []
        for seed, n_raters in product(range(5), (2, 3)):
            ratings, odd = journal(world, kind, n_reviews, n_raters, seed)
            flagged = bi.referees.screen(ratings, threshold=0).table["flagged"]
            honest.append(flagged.drop(odd).mean())
            found.append(flagged[odd].mean())
        design = {"world": world, "odd": kind, "n_reviews": n_reviews}
        rows.append(design | {"honest_flagged": np.mean(honest), "found": np.mean(found)})
    show("Means over 10 journals of 200 referees, a tenth of them odd", rows)


if __name__ == "__main__":
    run_chosen(sbc, accuracy, groups, slices, screening)
