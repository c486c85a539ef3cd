"""Checks of decisions on simulated rounds: python benchmarks/funding_validation.py [JOB ...]"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from rounds import DESIGNS, Round, read, sites, truly_top
from shared import run_chosen, show

import bayesirr as bi

FITS = {
    "crossed": lambda r, seed: bi.fit_irr(r, model="crossed", seed=seed),
    "panel": lambda r, seed: bi.fit_panel(r, progress=False, seed=seed),
    "one-way": lambda r, seed: bi.fit_irr(r, engine="exact", seed=seed),
}


def designs():
    """Four sites of unequal merit, with 24 awards."""
    rows = []
    for design, sd_rater, model, seed in product(
        DESIGNS, (0, 0.5), ("crossed", "panel"), range(10)
    ):
        table, merit = sites(seed, DESIGNS[design], sd_rater)
        fit = FITS[model](read(table), seed)
        found = fit.fund(n_awards=24)
        raters = fit.raters()
        # Ties in the raw mean are settled at random, with no help from the model.
        raw = found["raw_mean"] + np.random.default_rng(seed).random(len(found)) * 1e-6
        found["raw"] = raw.rank(ascending=False) <= 24
        rows.append(
            {"design": design, "sd_rater": sd_rater, "model": model}
            | {"top": truly_top(found, merit), "top_raw": truly_top(found, merit, "raw")}
            | {"claimed": found.attrs["expected_top"], "converged": fit.diagnostics.converged}
            | {"named": ((raters["lower"] > 0) | (raters["upper"] < 0)).mean()}
        )
    means = pd.DataFrame(rows).groupby(["sd_rater", "design", "model"], sort=False).mean()
    show("Means over 10 rounds", means.sort_index(level=0, sort_remaining=False).reset_index())


def more_reviews(n_rounds=300, n_repeats=3):
    """Wrong decisions removed by 20 more reviews of 100 items, of which 20 are funded."""
    rows = []
    for seed in range(n_rounds):
        found = Round(seed)

        def wrong(pairs, found=found, seed=seed):
            table = pd.concat([found.table, found.reviews(pairs)])
            after = FITS["one-way"](read(table), seed).fund(n_awards=20)
            return 2 * (20 - truly_top(after, found.merit)), after["funded"]

        decision = FITS["one-way"](read(found.table), seed).decide(n_awards=20)
        before = 2 * (20 - truly_top(decision.table, found.merit))
        plan = decision.next_reviews(20)
        for _ in range(n_repeats):
            n_wrong, funded = wrong(zip(plan["item"], plan["rater"], strict=True))
            changed = funded[plan["item"]] != decision.table["funded"][plan["item"]]
            rows.append(
                {"round": seed, "wrong_before": before, "removed": before - n_wrong}
                | {"removed_at_random": before - wrong(found.at_random(20))[0]}
                | {"claimed_change": plan["probability_change"].mean(), "changed": changed.mean()}
            )
    rounds = pd.DataFrame(rows).groupby("round").mean()
    show(f"One-way fit, {n_rounds} rounds", rounds.agg(["mean", "sem"]).reset_index())


def small():
    """Rounds of 8 to 20 items with two readers each."""
    rows = []
    rng = np.random.default_rng(1)
    for seed in range(100):
        found = Round(seed, rng.integers(8, 21), 2, rng.integers(3, 9), rng.uniform(0.3, 1.5))
        n_points = rng.choice([5, 9])
        table = found.table.assign(score=np.ceil(found.table["score"] * n_points / 9))
        ratings = bi.read_ratings(table, rater="rater", best="high", scale=range(1, n_points + 1))
        for model in ("panel", "crossed"):
            with warnings.catch_warnings(action="ignore"):
                try:
                    checks = FITS[model](ratings, seed).diagnostics
                except bi.RatingsError as error:
                    print(seed, model, error)
                    continue
            rows.append(
                {"model": model, "converged": checks.converged, "first": checks.attempts == 1}
            )
    show("Of 100 rounds", pd.DataFrame(rows).groupby("model").sum().reset_index())


def shared_weight():
    """Coverage when the discussion's weight is drawn for each score, or once for each item."""
    rows = []
    for shared, seed in product((False, True), range(6)):
        ratings, truth = bi.simulate_panel(n_panels=2, shared_weight=shared, seed=seed)
        table = FITS["panel"](ratings, seed).merits(level=0.9)
        held = truth.merit[table.index].between(table["lower"], table["upper"])
        rows.append(
            {"shared": shared, "all": held.mean(), "discussed": held[table["discussed"]].mean()}
        )
    show("90% intervals", pd.DataFrame(rows).groupby("shared").agg(["mean", "sem"]).reset_index())


def feedback():
    """Rounds of 150 items and 15 raters, in which one scores at random and one gives only 6."""
    rows = []
    for seed in range(40):
        found = Round(seed, 150, noise=0.9)
        table = found.table
        score = table["score"].mask(table["rater"] == "R0", found.rng.integers(1, 10, len(table)))
        table = table.assign(score=score.mask(table["rater"] == "R1", 6))
        raters = FITS["crossed"](read(table), seed).raters()
        named = pd.DataFrame(
            {
                "noisy": raters["noise_lower"] > 1,
                "narrow": raters["scale_use_upper"] < 1,
                "out_of_step": raters["tracking_upper"] < 1,
            }
        )
        rows.append(named.rename(lambda x: {"R0": "random", "R1": "constant"}.get(x, "ordinary")))
    show("Shares named", pd.concat(rows).groupby(level=0).mean().reset_index())


if __name__ == "__main__":
    run_chosen(designs, more_reviews, small, shared_weight, feedback)
