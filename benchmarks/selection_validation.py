"""Checks of `fit_irr(selected=...)`: python benchmarks/selection_validation.py [JOB ...]"""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scales import SCALES, SHARES, as_ratings
from scipy.special import logit
from shared import other_data, run_chosen, show

import bayesirr as bi
from bayesirr.models.selected.cut import EXTRAPOLATION_SD

RULES = ("payline", "restrict", "random")
ENDS = ("top", "bottom")
CANDIDATES = [n / 20 for n in range(15)]
# Whole scores that break the ordinal model's assumptions, as "scale, noise".
MISFITS = ("9 even, growing", "5 even, t(5)")


def reml(ratings):
    return bi.estimate_irr(ratings, n_boot=0).summary().loc["irr_1", "estimate"]


@cache
def process_and_truth(name, irr):
    if name not in MISFITS:
        return SCALES[name](irr), irr
    scale, noise = name.split(", ")
    process = replace(SCALES[scale](irr), noise=noise)
    return process, np.corrcoef(process.draw(2_000_000, 2, np.random.default_rng(0)).T)[0, 1]


def select(process, n_items, n_raters, keep, share, rule, rng):
    """One round's kept ratings. A payline is fixed beforehand, and keeps about `share` or more."""
    scores = process.draw(n_items, n_raters, rng)
    if rule == "restrict":
        return bi.restrict(as_ratings(scores), keep=keep, share=share)
    sign = 1 if keep == "top" else -1
    sums = sign * scores.sum(axis=1)
    if rule == "random":
        return as_ratings(scores[np.argsort(-sums, kind="stable")[: round(share * n_items)]])
    others = sign * process.draw(20_000, n_raters, rng).sum(axis=1)
    return as_ratings(scores[sums >= np.quantile(others, 1 - share, method="lower")])


def judge(kept, n_items, keep, truth, seed, **options):
    """One fit, and whether it would hold the truth with each size of extrapolation error."""
    selected = bi.Selected(keep, share=kept.n_items / n_items)
    fit = bi.fit_irr(kept, selected=selected, seed=seed, **options)
    estimate, lower, upper = fit.summary().loc["irr_1"]
    found = {"estimate": estimate, "lower": lower, "upper": upper, "bias": estimate - truth}
    found |= {"held": lower < truth < upper, "converged": fit.diagnostics.converged}
    # Rescaling each draw's error stands in for refitting, which it nearly equals.
    error = fit.run.draws["extrapolation"]
    for size in CANDIDATES:
        moved = logit(fit.quantities()["irr_1"]) + (size / EXTRAPOLATION_SD - 1) * error
        found[size] = 0.025 < np.mean(moved < logit(truth)) < 0.975
    return found


def rounds(name, seed, **options):
    """A simulated round for each IRR, end and rule. The rest of its design is drawn at random."""
    rng = np.random.default_rng(seed)
    rows = []
    for at, (irr, keep, rule) in enumerate(product((0.15, 0.5), ENDS, RULES)):
        process, truth = process_and_truth(name, irr)
        n_items = rng.choice([200, 1000])
        n_raters = rng.choice([2, 3, 4])
        share = rng.choice([0.18, 0.3, 0.5])
        declared = rng.random() < 0.5
        row = {"scale": name, "kind": name if name in MISFITS else name.split()[0], "rule": rule}
        try:
            kept = select(process, n_items, n_raters, keep, share, rule, rng)
            if kept.n_items == n_items:
                # The payline fell at the scale's last point, so nothing was selected.
                continue
            if declared and process.cuts:
                kept = replace(kept, scale=tuple(np.arange(1.0, len(process.cuts) + 2)))
            row |= judge(kept, n_items, keep, truth, at, **options)
        except bi.RatingsError:
            row["held"] = np.nan
        rows.append(row)
    return rows


def tally(fits, by):
    def one(part):
        fitted = part.dropna(subset="held")
        return pd.Series(
            {
                "refused": len(part) - len(fitted),
                "fitted": len(fitted),
                "held": fitted["held"].astype(int).sum(),
                "converged": fitted["converged"].astype(int).sum(),
                "bias": fitted["bias"].median(),
                "width": (fitted["upper"] - fitted["lower"]).median(),
            }
        )

    return fits.groupby(by, sort=False).apply(one, include_groups=False).reset_index()


def real_fits():
    sets = {name: bi.datasets.load(name) for name in ("nih", "aibs", "snsf")}
    sets |= {name: other_data(name, best="high") for name in ("iclr2021", "essays", "conference")}
    rows = []
    for (name, ratings), keep, share in product(sets.items(), ENDS, (0.18, 0.3, 0.5, 0.78)):
        if ratings is not None:
            kept = bi.restrict(ratings, keep=keep, share=share)
            row = {"kind": name, "full": reml(ratings), "keep": keep, "share": share}
            rows.append(row | judge(kept, ratings.n_items, keep, row["full"], 1))
    return pd.DataFrame(rows)


def left_out(fits):
    """The error's size is the smallest at which each of the other data sets has 90% coverage."""
    coverage = fits.groupby("kind", sort=False)[CANDIDATES].mean()
    for name, own in coverage.iterrows():
        worst = coverage.drop(name).min()
        size = next((x for x in CANDIDATES if worst[x] >= 0.9), CANDIDATES[-1])
        yield {"left out": name, "size": size, "coverage": own[size], "with no error": own[0.0]}


def real():
    fits = real_fits()
    show("Slices of real data", fits.drop(columns=CANDIDATES))
    show("Each data set left out of the tuning in turn", left_out(fits))


def simulated():
    names = [*SCALES, *MISFITS]
    fits = pd.DataFrame(row for at, name in enumerate(names) for row in rounds(name, at))
    for by in ("scale", "kind", "rule"):
        show("Simulated rounds", tally(fits, by))


def payline():
    process = SCALES["5 even"](0.34)
    rng = np.random.default_rng(1)
    slices = (select(process, 1000, 3, "top", 0.2, "payline", rng) for _ in range(20))
    fits = pd.DataFrame(judge(kept, 1000, "top", 0.34, at) for at, kept in enumerate(slices))
    show("Past a payline", tally(fits.assign(scale="5 even"), "scale"))
    nih = bi.datasets.load("nih")
    kept = nih.subset((nih.items.mean <= 3)[nih.item.codes])
    found = pd.DataFrame([judge(kept, nih.n_items, "top", reml(nih), 1)])
    show(f"NIH's {kept.n_items} proposals with a mean up to 3", found.drop(columns=CANDIDATES))


def normal_family():
    fits = [row for at, name in enumerate(SHARES) for row in rounds(name, at, family="normal")]
    show('Simulated whole scores with family="normal"', tally(pd.DataFrame(fits), "kind"))


if __name__ == "__main__":
    run_chosen(real, payline, simulated, normal_family)
