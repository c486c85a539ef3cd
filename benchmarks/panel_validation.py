"""Checks of the panel model: python benchmarks/panel_validation.py [JOB ...]"""

from itertools import product

import numpy as np
import pandas as pd
from shared import other_data, run_chosen, show, timed

import bayesirr as bi
from bayesirr.models.panel.simulate import TRUE_VALUES

WEIGHTS = [name for name in TRUE_VALUES if name.startswith(("post_", "nonreader_"))]


def recovery():
    """24 simulated rounds of three panels, with real Dirichlet weights."""
    rows = []
    settings = product((9, 41), ("spread", "near 0 or 1"), (2, 3, 5), (0.5, 0.0))
    for seed, (n_points, weights, n_readers, sd_rater) in enumerate(settings):
        alphas = {name: TRUE_VALUES[name] / (1 if weights == "spread" else 10) for name in WEIGHTS}
        ratings, truth = bi.simulate_panel(
            n_panels=3,
            n_points=n_points,
            n_readers=n_readers,
            sd_rater=sd_rater,
            seed=seed,
            **alphas,
        )
        fit = bi.fit_panel(ratings, progress=False, seed=seed)
        table, summary = fit.fund(n_awards=10, level=0.9), fit.summary(level=0.9)
        true = truth.merit[table.index]
        top = true.groupby(table["panel"]).rank(ascending=False) <= 10
        rows.append(
            {
                "points": n_points,
                "weights": weights,
                "readers": n_readers,
                "true_sd_rater": sd_rater,
                "coverage": true.between(table["lower"], table["upper"]).mean(),
                "top_model": top[table["funded"]].mean(),
                "top_raw": top[table["funded_by_raw_mean"]].mean(),
                "sd_rater": summary.loc["sd_rater", "estimate"],
                "sd_rater_held": summary.loc["sd_rater", "lower"]
                < sd_rater
                < summary.loc["sd_rater", "upper"],
                "sd_residual": summary.loc["sd_residual", "estimate"],
                "sd_residual_held": summary.loc["sd_residual", "lower"]
                < 0.9
                < summary.loc["sd_residual", "upper"],
                "attempts": fit.diagnostics.attempts,
                "converged": fit.diagnostics.converged,
            }
        )
    table = pd.DataFrame(rows)
    show("Every round", table)
    for by in (["points", "weights"], ["readers"], ["true_sd_rater"]):
        show(f"By {by}", table.groupby(by).mean(numeric_only=True).reset_index())
    show("All rounds", [table.mean(numeric_only=True)])


def two_step():
    """The two-step fit beside the joint fit."""
    ratings, _ = bi.simulate_panel(n_panels=24, share_shared=0.2, seed=1)
    fits = {
        name: timed(
            lambda m=method, s=seed: bi.fit_panel(ratings, method=m, progress=False, seed=s)
        )
        for name, method, seed in (("joint", "joint", 1), ("two_step", "two_step", 2))
    }
    joint, steps = (fit.fund(n_awards=10).sort_index() for _, fit in fits.values())
    width = joint["upper"] - joint["lower"]
    gap = (steps["estimate"] - joint["estimate"]) / (width / 3.92)
    found = {
        "merit_correlation": joint["estimate"].corr(steps["estimate"]),
        "rms_gap_in_posterior_sds": np.sqrt(np.mean(gap**2)),
        "width_ratio": ((steps["upper"] - steps["lower"]) / width).mean(),
        "awards_changed": int((joint["funded"] & ~steps["funded"]).sum()),
        "awards": int(joint["funded"].sum()),
    }
    show("Two steps against one", [found | {f"{name}_seconds": s for name, (s, _) in fits.items()}])


def real_sets():
    found = {name: bi.datasets.load(name) for name in ("aibs", "snsf", "nih")}
    essays = other_data("essays", rater="rater", best="high", scale=range(4))
    return found | ({"essays": essays} if essays else {})


def real():
    rows = []
    for name, ratings in real_sets().items():
        seconds, fit = timed(lambda r=ratings: bi.fit_panel(r, progress=False, seed=1))
        irr, checks = fit.summary().loc["irr_1"], fit.diagnostics
        rows.append(
            {
                "data": name,
                "seconds": seconds,
                **irr,
                "rhat": checks.rhat,
                "divergences": checks.divergences,
                "attempts": checks.attempts,
            }
        )
        if name == "snsf":
            actual = ratings.item_values("funded") == "1"
            awards = actual.groupby(ratings.item_values("panel")).sum().to_dict()
            print(awards)
            for lottery in (False, True):
                table = fit.fund(n_awards=awards, lottery=lottery)
                print(
                    pd.crosstab(table["decision"], actual.rename("funded by the SNSF")), table.attrs
                )
    show("Default fits to real data", rows)


def held_out():
    for name, ratings in real_sets().items():
        result = bi.cross_validate(ratings, progress=False, seed=1)
        show(f"{name}: {len(result.predictions)} scores held out", result.table.reset_index())


def sweep():
    for name, options in (("aibs", {}), ("nih", {"shares": [0.3, 0.7, 1], "keep": "top"})):
        ratings = bi.datasets.load(name)
        seconds, result = timed(
            lambda r=ratings, o=options: bi.range_restriction(
                r, model="ordinal", progress=False, seed=1, **o
            )
        )
        show(f"Ordinal sweep on {name}, {seconds:.0f} s", result.table)


if __name__ == "__main__":
    run_chosen(recovery, two_step, real, held_out, sweep)
