"""Checks of covariates, criteria and model checking: python benchmarks/workbench.py [JOB ...]"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy import special, stats
from shared import run_chosen, show, timed

import bayesirr as bi

PRIOR = {
    "sd_item": bi.HalfNormal(1),
    "sd_residual": bi.LogNormal(1, 0.4),
    "mean": bi.StudentT(0, 1),
}


def latent_round(rng, n_items, n_raters=3, irr=0.4):
    item = np.repeat(np.arange(n_items), n_raters)
    score = rng.normal(irr**0.5 * rng.standard_normal(n_items)[item], (1 - irr) ** 0.5)
    return pd.DataFrame({"item": item, "score": score})


def ceiling_round(seed, n_items=100, shares=(0.03, 0.07, 0.15, 0.25, 0.5), irr=0.4):
    """Three raters, on a scale whose points have these shares."""
    table = latent_round(np.random.default_rng(seed), n_items, irr=irr)
    score = 1 + np.searchsorted(special.ndtri(np.cumsum(shares)[:-1]), table["score"])
    return bi.read_ratings(table.assign(score=score), scale=range(1, len(shares) + 1), best="high")


def criteria_round(seed, n_items=60, n_criteria=5, merit=0.8, halo=0.4):
    """Three raters. Every criterion's IRR is 1/3, and all pairs correlate alike."""
    rng = np.random.default_rng(seed)

    def correlated(r, n):
        return rng.multivariate_normal(np.zeros(n_criteria), r + (1 - r) * np.eye(n_criteria), n)

    item = np.repeat(np.arange(n_items), 3)
    values = 0.5**0.5 * correlated(merit, n_items)[item] + correlated(halo, len(item))
    table = pd.DataFrame(values, columns=[f"c{at}" for at in range(n_criteria)])
    return table.assign(item=[f"P{x}" for x in item], rater=[f"R{x % 7}" for x in range(len(item))])


def show_ranks(title, rows):
    table = pd.DataFrame(rows)
    converged = table.pop("converged").mean()
    found = [
        {
            "quantity": name,
            "ks_p": stats.kstest(x, "uniform").pvalue,
            "held_95": x.between(0.025, 0.975).mean(),
        }
        for name, x in table.items()
    ]
    show(f"{title}: {len(table)} rounds, {converged:.1%} converged", found)


def sbc_covariates(n_rounds=400):
    """25 items, with a factor of items and a number for each rating on both mean and noise."""
    rows = []
    prior = PRIOR | {"mean_effects": bi.HalfNormal(1), "noise_effects": bi.HalfNormal(0.4)}
    for seed in range(n_rounds):
        rng = np.random.default_rng(seed)
        item = np.repeat(np.arange(25), rng.integers(2, 5, 25))
        x = np.column_stack([item % 2, stats.zscore(rng.standard_normal(len(item)))])
        true = {"sd_item": abs(rng.normal()), "typical_noise": rng.lognormal(0, 0.4)}
        true |= {"mean": rng.standard_t(3), "mean_effect": rng.normal(size=2)}
        true |= {"noise_effect": rng.normal(0, 0.4, 2)}
        centred = x - x.mean(axis=0)
        centre = (
            true["mean"] + centred @ true["mean_effect"] + rng.normal(0, true["sd_item"], 25)[item]
        )
        score = rng.normal(centre, true["typical_noise"] * np.exp(centred @ true["noise_effect"]))
        table = pd.DataFrame({"item": item, "score": score, "a": x[:, 0], "b": x[:, 1]})
        columns = ["factor(a)", "b"]
        fit = bi.fit_irr(
            bi.read_ratings(table),
            mean=columns,
            noise=columns,
            prior=prior,
            n_draws=2000,
            seed=seed,
        )
        ranks = {
            name: np.atleast_1d(np.mean(fit.run.flat(name) < x, axis=0)) for name, x in true.items()
        }
        row = {f"{name}[{at}]": x for name, each in ranks.items() for at, x in enumerate(each)}
        rows.append(row | {"converged": fit.diagnostics.converged})
    show_ranks("Covariates", rows)


def sbc_criteria(n_rounds=300):
    """30 items and three criteria."""
    rows = []
    for seed in range(n_rounds):
        rng = np.random.default_rng(seed)
        item = np.repeat(np.arange(30), rng.integers(2, 5, 30))
        sds = np.abs(rng.normal(size=3)), rng.lognormal(0, 0.4, 3)
        both = []
        for _ in sds:
            scatter = stats.wishart.rvs(4, np.eye(3), random_state=rng)
            general = rng.random() * rng.integers(2)
            both.append(
                general + (1 - general) * scatter / np.sqrt(np.outer(*[scatter.diagonal()] * 2))
            )
        merit, noise = (np.outer(sd, sd) * x for sd, x in zip(sds, both, strict=True))
        mean = rng.standard_t(3, 3)
        values = rng.multivariate_normal(mean, merit, 30)[item]
        values += rng.multivariate_normal(np.zeros(3), noise, len(item))
        table = pd.DataFrame(values, columns=list("abc")).assign(item=item)
        fit = bi.fit_criteria(
            bi.read_ratings(table, score=list("abc")), prior=PRIOR, n_draws=2000, seed=seed
        )
        draws = fit.total.run.flat
        below = {
            "mean": draws("criterion_mean")[:, 0] < mean[0],
            "sd_item": draws("criterion_sd_item")[:, 2] < sds[0][2],
            "sd_residual": draws("criterion_sd_residual")[:, 1] < sds[1][1],
            "merit_01": draws("merit_correlation")[:, 0, 1] < both[0][0, 1],
            "merit_12": draws("merit_correlation")[:, 1, 2] < both[0][1, 2],
            "noise_12": draws("noise_correlation")[:, 1, 2] < both[1][1, 2],
            "total": (draws("sd_item") / draws("sd_residual")) ** 2 < merit.sum() / noise.sum(),
        }
        rows.append(
            {name: x.mean() for name, x in below.items()} | {"converged": fit.diagnostics.converged}
        )
    show_ranks("Criteria", rows)


def total(n_rounds=25):
    """The joint fit's IRR of the total, with 60 items and five criteria."""
    rows = []
    for merit, seed in product((0, 0.5, 0.9), range(n_rounds)):
        ratings = bi.read_ratings(
            criteria_round(seed, merit=merit), score=[f"c{n}" for n in range(5)]
        )
        fit = bi.fit_criteria(ratings, n_draws=2000, seed=seed)
        row = fit.summary().loc["total"]
        signal = 0.5 * (1 + 4 * merit)
        true = signal / (signal + 1 + 4 * 0.4)
        alone = bi.fit_irr(ratings, engine="exact").summary().loc["irr_1", "estimate"]
        rows.append(
            {"merit_correlation": merit, "true": true, "joint": row["estimate"], "alone": alone}
            | {"held": row["lower"] < true < row["upper"], "converged": fit.diagnostics.converged}
        )
    show(
        f"Means over {n_rounds} rounds",
        pd.DataFrame(rows).groupby("merit_correlation").mean().reset_index(),
    )


def checks(n_rounds=100):
    """How often the predictive check finds fault."""
    nine = (0.02, 0.02, 0.03, 0.05, 0.08, 0.1, 0.15, 0.2, 0.35)
    rows = []
    for n_items, seed in product((40, 150), range(n_rounds)):
        five = ceiling_round(seed, n_items)
        normal = bi.read_ratings(latent_round(np.random.default_rng(seed), n_items))
        options = {"engine": "exact", "n_draws": 400, "seed": seed}
        fits = {
            "normal fit, half at the top of 5": bi.fit_irr(five, **options),
            "normal fit, 35% at the top of 9": bi.fit_irr(
                ceiling_round(seed, n_items, nine), **options
            ),
            "ordinal fit, half at the top of 5": bi.fit_irr(five, seed=seed),
            "normal fit, normal scores": bi.fit_irr(normal, **options),
        }
        rows.append(
            {"n_items": n_items} | {name: x.predictive_check().flagged for name, x in fits.items()}
        )
    show(
        f"Shares of {n_rounds} rounds", pd.DataFrame(rows).groupby("n_items").mean().T.reset_index()
    )


def growth():
    """Seconds with 20,000 ratings and with ten times as many."""

    def jobs(n_items):
        table = criteria_round(1, n_items).drop(columns="rater")
        table = table.assign(
            group=table.index // 3 % 4, level=table.index % 3, whole=table["c0"].round().clip(-2, 2)
        )
        one = bi.read_ratings(table, score="c0")
        whole = bi.read_ratings(table, score="whole")
        five = bi.read_ratings(table, score=[f"c{n}" for n in range(5)], best="high")
        fit = bi.fit_irr(one, engine="exact", seed=1)
        both = {x: bi.fit_irr(whole, family=x, seed=1) for x in ("normal", "ordinal")}
        return {
            "exact fit": lambda: bi.fit_irr(one, engine="exact"),
            "evidence_for_zero": lambda: bi.evidence_for_zero(one),
            "mean": lambda: bi.fit_irr(one, mean=["c1", "factor(group)"], seed=1).effects(),
            "mean and noise": lambda: bi.fit_irr(
                one, mean="c1", noise="factor(level)", seed=1
            ).effects(),
            "fit_criteria": lambda: bi.fit_criteria(five, seed=1),
            "agreement": lambda: bi.agreement(whole),
            "predictive_check": fit.predictive_check,
            "prior_predictive": lambda: bi.prior_predictive(one),
            "compare_models": lambda: bi.compare_models(both),
        }

    bi.fit_irr(ceiling_round(1))
    times = pd.DataFrame(
        {n: {name: timed(x)[0] for name, x in jobs(n).items()} for n in (6667, 66_667)}
    )
    show("Seconds", times.assign(ratio=times[66_667] / times[6667]).reset_index())


if __name__ == "__main__":
    warnings.simplefilter("ignore", bi.ConvergenceWarning)
    run_chosen(sbc_covariates, sbc_criteria, total, checks, growth)
