"""Default calls on the scales that reviewers use: python benchmarks/scale_calibration.py

Its arguments are the rounds in each cell, and then the starts of the scales' names, if not all.

A round has two groups of items, drawn from the same process. One default `fit_irr(by=...)` gives
each group's interval, and any findings of a difference between them, all of which are false.
"""

import sys
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scales import SCALES, as_ratings
from shared import show

import bayesirr as bi

CELLS = list(product((30, 150, 1000), (2, 4), (0.15, 0.5)))


def one_round(name, n_items, n_raters, irr, seed):
    scores = SCALES[name](irr).draw(2 * n_items, n_raters, np.random.default_rng(seed))
    fit = bi.fit_irr(as_ratings(scores, group=np.arange(2 * n_items) % 2), by="group", seed=seed)
    limits = fit.summary().xs("irr_1", level="quantity")
    gaps = fit.differences()
    return {
        "scale": name,
        "n_items": n_items,
        "fits": len(limits),
        "covered": np.sum((limits["lower"] <= irr) & (irr <= limits["upper"])),
        "ordinal": "latent_irr_1" in fit.summary().index.unique("quantity"),
        "unconverged": sum(not part.diagnostics.converged for part in fit.fits.values()),
        "false_finding": gaps["clear"].any(),
        "compared": len(gaps),
        "excluded_zero": np.sum((gaps["lower"] > 0) | (gaps["upper"] < 0)),
    }


def summary(rounds, by):
    totals = rounds.groupby(by, sort=False)
    sums = totals.sum(numeric_only=True)
    return pd.DataFrame(
        {
            "rounds": totals.size(),
            "ordinal": totals["ordinal"].mean(),
            "coverage": sums["covered"] / sums["fits"],
            "false_findings": totals["false_finding"].mean(),
            "single_intervals": sums["excluded_zero"] / sums["compared"],
            "unconverged": sums["unconverged"],
        }
    ).reset_index()


def main(n_rounds, starts):
    warnings.simplefilter("ignore", bi.ConvergenceWarning)
    rows = []
    for repeat in range(n_rounds):
        for at, (name, cell) in enumerate(product(SCALES, CELLS)):
            if name.startswith(starts):
                rows.append(one_round(name, *cell, seed=1000 * repeat + at))
        show(f"Simulated rounds, {repeat + 1} in each cell", summary(pd.DataFrame(rows), "scale"))
    show("By the number of items", summary(pd.DataFrame(rows), "n_items"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 12, tuple(sys.argv[2:]) or "")
