"""Checks of `fit_irr(selected=...)`: python benchmarks/selection_validation.py [JOB ...]"""

import numpy as np
import pandas as pd
from shared import other_data, run_chosen, show

import bayesirr as bi

N_ROUNDS, N_ITEMS, N_RATERS = 200, 1000, 3


def normal(merit, noise):
    return np.sqrt(0.34) * merit + np.sqrt(0.66) * noise


def bounded(merit, noise):
    """Whole scores from 1 to 9, squeezed toward the best end as NIH's are."""
    return np.round(1 + 8 / (1 + np.exp(-0.7 - 1.05 * normal(merit, noise))))


def growing(merit, noise):
    """Whole scores from 1 to 9 whose noise grows toward the worst end, while merit stays normal."""
    return np.clip(np.round(6 + merit + 1.35 * np.exp(-0.2 * merit) * noise), 1, 9)


def draw(process, n_items, rng):
    scores = process(rng.standard_normal((n_items, 1)), rng.standard_normal((n_items, N_RATERS)))
    table = pd.DataFrame({"item": np.repeat(np.arange(n_items), N_RATERS), "score": scores.ravel()})
    return bi.read_ratings(table, best="high")


def reml(ratings):
    return bi.estimate_irr(ratings, n_boot=0).summary().loc["irr_1", "estimate"]


def corrected(ratings, keep, share, seed):
    kept = bi.restrict(ratings, keep=keep, share=share)
    fit = bi.fit_irr(kept, selected=bi.Selected(keep, share=share), seed=seed)
    return {
        "reml": reml(kept),
        **fit.summary().loc["irr_1"],
        "converged": fit.diagnostics.converged,
    }


def simulated():
    rows = []
    for process, share in ((normal, 0.18), (bounded, 0.18), (growing, 0.18), (growing, 0.5)):
        rng = np.random.default_rng(1)
        truth = reml(draw(process, 1_000_000, rng))
        fits = pd.DataFrame(
            corrected(draw(process, N_ITEMS, rng), "top", share, i) for i in range(N_ROUNDS)
        )
        held = (fits["lower"] < truth) & (truth < fits["upper"])
        rows.append(
            {
                "scores": process.__name__,
                "top": share,
                "truth": truth,
                "coverage": held.mean(),
                **fits.mean(),
            }
        )
    show(f"Means over {N_ROUNDS} simulated rounds of {N_ITEMS} items", rows)


def real():
    sets = {name: bi.datasets.load(name) for name in ("nih", "aibs", "snsf")}
    sets |= {name: other_data(name, best="high") for name in ("iclr2021", "essays", "conference")}
    rows = []
    for name, ratings in sets.items():
        for keep in ("top", "bottom") if ratings else ():
            for share in (0.18, 0.3, 0.5, 0.78):
                found = {"data": name, "full": reml(ratings), "keep": keep, "share": share}
                try:
                    found |= corrected(ratings, keep, share, 1)
                    found["held"] = found["lower"] < found["full"] < found["upper"]
                except bi.RatingsError as error:
                    found["held"] = str(error)[:30]
                rows.append(found)
    show("Slices of real data", rows)


if __name__ == "__main__":
    run_chosen(simulated, real)
