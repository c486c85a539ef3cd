"""bayesirr beside its peers: python benchmarks/speed.py [JOB ...]

Every figure is in CPU time, of whole public calls with default settings, so a second core is no
advantage. Each job is measured for all of its peers in one run, and the ratio is to the fastest.
"""

import io
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from peers import Sampled
from shared import cpu_timed, run_chosen, show

import bayesirr as bi

RATE = "ESS/s"


def row(job, ours, theirs, target=None, unit="s"):
    """`theirs` has each peer's seconds, or its effective draws a second."""
    ratios = {name: x / ours if unit == "s" else ours / x for name, x in theirs.items()}
    listed = "; ".join(f"{name} {x:.3g}" for name, x in theirs.items())
    ratio = min(ratios.values())
    return {
        "job": job,
        "unit": unit,
        "ours": ours,
        "peers": listed,
        "ratio": ratio,
        "target": target,
    }


def fresh(call, ratings, **options):
    """A call on a copy of the ratings, so that nothing cached on them is reused."""
    result = call(replace(ratings), **options)
    result.summary() if hasattr(result, "summary") else result.tables()
    return result


def seconds(call, ratings, repeats, **options):
    return cpu_timed(partial(fresh, call, ratings, **options), repeats)[0]


def sampled(call, ratings, repeats, named=lambda fit: fit.quantities() | fit.run.draws, **options):
    """Several of our fits, retries included, with their chains side by side."""
    seeds = count(1)
    time, fits = cpu_timed(
        lambda: [fresh(call, ratings, seed=next(seeds), **options) for _ in range(repeats)]
    )
    return [Sampled(time, named(fit)) for fit in fits]


def rates(job, ours, theirs, names, target=None):
    rate = sum(fit.rate(*names) for fit in ours)
    job += f" ({ours[0].seconds / len(ours):.2g} s a fit)"
    return row(job, rate, {peer: x.rate(*names) for peer, x in theirs.items()}, target, RATE)


def samplers(name, model):
    return {"MCMCglmm": peers.mcmcglmm(name, model), "brms": peers.brms(name, model)}


def estimators(ratings, model):
    jobs = {"lmer": "lmer", "glmmTMB": "glmmtmb"}
    return {name: peers.seconds(job, ratings, model) for name, job in jobs.items()}


def one_way():
    rows = []
    for name in ("nih", "aibs"):
        ratings = bi.datasets.load(name)
        ours = sampled(bi.fit_irr, ratings, 15)
        rows.append(rates(f"{name}: Stan", ours, samplers(name, "one_way"), ["irr_1"], 2))
        ours = seconds(bi.estimate_irr, ratings, 51)
        theirs = {"bootMer": peers.seconds("bootmer", ratings)}
        rows.append(row(f"{name}: REML and 1,000 refits", ours, theirs, 1000))
    show("One-way model", rows)


def studies():
    nih = bi.datasets.load("nih")
    brms = {"one brms fit": peers.brms("nih", "one_way").seconds}
    mcmcglmm = {"MCMCglmm, 400 ESS": 400 / peers.mcmcglmm("nih", "one_way").rate("irr_1")}
    sweep = partial(seconds, bi.range_restriction, nih, progress=False, seed=1)
    rows = [
        row("200 subsets, Stan", sweep(1), brms, 10),
        row("200 subsets, exact", sweep(3, engine="exact"), brms),
        row("prior sensitivity", seconds(bi.prior_sensitivity, nih, 3), brms | mcmcglmm),
    ]
    show("Studies on NIH, against a single fit by a peer", rows)


def crossed():
    nih = bi.datasets.load("nih")
    theirs = samplers("nih", "crossed")
    ours = sampled(bi.fit_irr, nih, 5, model="crossed")
    exact, _ = cpu_timed(
        lambda: fresh(bi.fit_irr, nih, model="crossed", engine="exact").draws(), repeats=5
    )
    rows = [
        rates("nih: Stan, IRR", ours, theirs, ["irr_1"], 2),
        rates("nih: Stan, the worst SD", ours, theirs, ["sd_"]),
        row(
            "nih: exact, 4,000 draws",
            exact,
            {n: 4000 / x.rate("irr_1") for n, x in theirs.items()},
            20,
        ),
    ]
    insteval = bi.read_ratings(pd.read_csv(io.StringIO(peers.run_r("insteval"))), rater="rater")
    for name, ratings in (("nih", nih), ("insteval", insteval)):
        time = seconds(bi.estimate_irr, ratings, 5, model="crossed", n_boot=0)
        rows.append(row(f"{name}: REML", time, estimators(ratings, "crossed"), 2))
    show("Crossed model", rows)


def ordinal():
    nih = bi.datasets.load("nih")
    ours = sampled(bi.fit_irr, nih, 5, family="ordinal")
    ours = [replace(x, draws={"irr_1": x.draws["latent_irr_1"]}) for x in ours]
    estimate = {"one clmm estimate": peers.seconds("clmm", nih)}
    rows = [
        rates("latent IRR", ours, samplers("nih", "ordinal"), ["irr_1"], 200),
        row("the whole posterior", ours[0].seconds / len(ours), estimate),
    ]
    show("Ordinal one-way model on NIH", rows)


def panel():
    theirs = samplers("nih", "panel")
    ours = sampled(bi.fit_panel, bi.datasets.load("nih"), 1, progress=False)
    # Our merits have SD 1 where the peers' noise has, and our panels shift the thresholds.
    same = {"irr_1": "irr_1", "sd_item": "sd_residual", "sd_rater": "sd_rater"}
    same |= {"sd_panel": "sd_shift"}
    ours = [replace(x, draws={name: x.draws[own] for name, own in same.items()}) for x in ours]
    rows = [
        rates("IRR", ours, theirs, ["irr_1"], "100 times brms"),
        rates("the worst of the item, rater and panel SDs", ours, theirs, ["sd_"]),
    ]
    show("Panel model on NIH", rows)


def covariates():
    nih = bi.datasets.load("nih")
    columns = ["PIRace", "PIGender", "PICareerStage"]

    def named(fit):
        draws = fit.run.draws
        effects = [x for n in draws if n.endswith("_effect") for x in np.moveaxis(draws[n], 2, 0)]
        return {"sd_item": draws["sd_item"]} | {f"effect_{n}": x for n, x in enumerate(effects)}

    worst = ["sd_item", "effect"]
    fits = partial(sampled, bi.fit_irr, nih, 10, named, mean=columns)
    rows = [
        rates("on the mean", fits(), samplers("nih", "mean"), worst, 2),
        rates("on the noise too", fits(noise=columns), {"brms": peers.brms("nih", "noise")}, worst),
    ]
    show("Covariates on NIH: the worst of the effects and sd_item", rows)


def criteria():
    def named(fit):
        draws = fit.total.run.draws
        ratios = np.moveaxis(draws["criterion_sd_item"] / draws["criterion_sd_residual"], 2, 0)
        return {f"ratio_{at}": x for at, x in enumerate(ratios)}

    ours = sampled(bi.fit_criteria, bi.datasets.load("nih", criteria=True), 3, named)
    theirs = {"MCMCglmm": peers.mcmcglmm("nih", "criteria")}
    show("Five criteria on NIH", [rates("the worst IRR", ours, theirs, ["ratio"], 2)])


def classical():
    import pingouin

    table = bi.simulate_ratings(n_items=60_000, n_raters=2, pool=2, rater_share=0.2, seed=1).table
    read = partial(bi.read_ratings, table, rater="rater")
    both, _ = cpu_timed(lambda: bi.classical_icc(read()).summary(), 15)
    peer, _ = cpu_timed(lambda: pingouin.intraclass_corr(table, "item", "rater", "score"), 15)
    rows = [
        row("from ratings", seconds(bi.classical_icc, read(), 15), {"pingouin": peer}),
        row("with reading and checking the DataFrame", both, {"pingouin": peer}, 20),
    ]
    show("Classical ICCs, 60,000 items by 2 raters", rows)


def reading():
    from pyarrow import csv

    def by_pyarrow(path):
        table = csv.read_csv(path)
        return [table[name].dictionary_encode() for name in ("item", "rater")]

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scores.csv")
        for n, repeats in ((1_000_000, 3), (10_000_000, 1)):
            table = bi.simulate_ratings(n_items=n // 4, n_raters=4, seed=1).table
            table.assign(score=table["score"].round(1)).to_csv(path, index=False)
            del table
            ours = cpu_timed(partial(bi.read_ratings, path, rater="rater"), repeats)[0]
            peer = cpu_timed(partial(by_pyarrow, path), repeats)[0]
            rows.append(row(f"{n:,} ratings", ours, {"pyarrow, with no checks": peer}, 0.5))
    show("Reading a CSV file", rows)


def start_up():
    def process(*words):
        command = [sys.executable, *words]
        return cpu_timed(partial(subprocess.run, command, check=True, capture_output=True), 5)[0]

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scores.csv")
        bi.simulate_ratings(n_items=70, seed=1).table.to_csv(path, index=False)
        ours = process("-m", "bayesirr", "irr", path, "--engine", "exact")
    imports = {"importing pandas and scipy.stats": process("-c", "import pandas, scipy.stats")}
    pandas = {"importing pandas": process("-c", "import pandas") - process("-c", "")}
    editor = partial(
        bi.referees.simulate_editor, selfish_share=0.3, strategy="blacklist", standard=114, seed=1
    )
    rows = [
        row("bayesirr irr --engine exact", ours, imports),
        row("500 editorial cycles", cpu_timed(editor, 7)[0], pandas),
    ]
    show("Small jobs", rows)


if __name__ == "__main__":
    # The first fit imports libraries, as starting R does for the peers.
    bi.fit_irr(bi.simulate_ratings(seed=1), model="crossed").summary()
    run_chosen(
        one_way,
        studies,
        crossed,
        ordinal,
        panel,
        covariates,
        criteria,
        classical,
        reading,
        start_up,
    )
