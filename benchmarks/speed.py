"""bayesirr beside lme4, brms, MCMCglmm and pingouin: python benchmarks/speed.py [JOB ...]

Each ratio is measured in one run, on whole public calls. Keep the machine otherwise idle.
"""

import io
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from scales import Process, as_ratings
from shared import cpu_timed, ess, run_chosen, show, timed

import bayesirr as bi


def row(job, ours, peer, target, unit="s"):
    ratio = peer / ours if unit == "s" else ours / peer
    return {"job": job, "ours": ours, "peer": peer, "unit": unit, "ratio": ratio, "target": target}


def fresh(call, ratings, **options):
    """A call on a copy of the ratings, so that nothing cached on them is reused."""
    return call(replace(ratings), **options)


def summarised(call, ratings, **options):
    result = fresh(call, ratings, **options)
    result.summary()
    return result


def one_way():
    rows = []
    for name, target in (("nih", 1000), ("aibs", 10)):
        ratings = bi.datasets.load(name)
        seconds, draws, _ = peers.brms(name, "one_way")
        ours, fit = timed(partial(summarised, bi.fit_irr, ratings, seed=1), 15)
        rates = ess(fit.quantities()["irr_1"]) / ours, ess(draws["irr_1"]) / seconds
        rows.append(row(f"{name}: Stan posterior of IRR, against brms", *rates, target, "ESS/s"))
        rows.append(row(f"{name}: the same fits", ours, seconds, None))
        ours, _ = timed(partial(summarised, bi.estimate_irr, ratings), 51)
        rows.append(
            row(
                f"{name}: REML and 1,000 refits, against bootMer",
                ours,
                peers.bootmer_seconds(name),
                1000,
            )
        )
    show("One-way model", rows)


def ordinal_one_way():
    nih = bi.datasets.load("nih")
    fit = partial(summarised, bi.fit_irr, family="ordinal", seed=1)
    ours, found = timed(partial(fit, nih), 5)
    peer = json.loads(peers.run_r("clmm", nih))
    # New items, and not copies, so that there are more patterns too.
    rng = np.random.default_rng(1)
    draws = found.run.spaced(1)
    process = Process(draws["latent_irr_1"].item(), tuple(draws["thresholds"][0]))
    times = []
    for copies in (1, 10):
        sizes = np.tile(nih.item.counts, copies)
        whole = as_ratings(process.draw(len(sizes), sizes.max(), rng))
        ratings = whole.subset((np.arange(sizes.max()) < sizes[:, None]).ravel())
        times.append(timed(partial(fit, ratings), 5)[0])
    rows = [
        row("nih: ordinal posterior, against a clmm point estimate", ours, peer["seconds"], 30),
        row("simulated like nih: ten times the items, over once", *times, "below 2"),
    ]
    show("Ordinal one-way model", rows)


def studies():
    nih = bi.datasets.load("nih")
    brms, bootmer = peers.brms("nih", "one_way")[0], peers.bootmer_seconds("nih")
    sweep = partial(fresh, bi.range_restriction, nih, progress=False, seed=1)
    sensitivity = partial(fresh, bi.prior_sensitivity, nih, seed=1)
    rows = [
        row("200 subsets with Stan, against one brms fit", timed(sweep, 3)[0], brms, 4),
        row(
            "200 subsets, exact, against one bootMer",
            timed(partial(sweep, engine="exact"), 5)[0],
            bootmer,
            10,
        ),
        row(
            "prior sensitivity, against one brms fit",
            timed(lambda: sensitivity().tables(), 3)[0],
            brms,
            20,
        ),
    ]
    show("Studies on NIH", rows)


def crossed():
    nih = bi.datasets.load("nih")
    seconds, draws, _ = peers.brms("nih", "crossed")
    ours, fit = timed(partial(summarised, bi.fit_irr, nih, model="crossed", seed=1))
    sds = ("sd_item", "sd_rater", "sd_residual")
    worst = [min(ess(found[sd]) for sd in sds) for found in (fit.quantities(), draws)]
    rows = [
        row("nih: worst-mixing SD, against brms", worst[0] / ours, worst[1] / seconds, 20, "ESS/s"),
        row("nih: the same fits", ours, seconds, None),
    ]
    print(
        "irr_1:",
        fit.summary().loc["irr_1"].values,
        "brms:",
        np.quantile(draws["irr_1"], [0.5, 0.025, 0.975]),
    )
    insteval = bi.read_ratings(pd.read_csv(io.StringIO(peers.run_r("insteval"))), rater="rater")
    for name, ratings, target in (("nih", nih, 1), ("insteval", insteval, 2)):
        peer = peers.lmer(ratings, "crossed")["seconds"]
        estimate = partial(summarised, bi.estimate_irr, ratings, model="crossed")
        rows.append(
            row(
                f"{name}: REML, against lmer",
                timed(partial(estimate, n_boot=0), 5)[0],
                peer,
                target,
            )
        )
        rows.append(
            row(f"{name}: with 1,000 refits, against one lmer", timed(estimate)[0], peer, None)
        )
    show("Crossed model", rows)


def classical():
    import pingouin

    table = bi.simulate_ratings(n_items=60_000, n_raters=2, pool=2, rater_share=0.2, seed=1).table
    both, _ = timed(lambda: bi.classical_icc(bi.read_ratings(table, rater="rater")).summary(), 15)
    ours, _ = timed(
        partial(summarised, bi.classical_icc, bi.read_ratings(table, rater="rater")), 15
    )
    peer, _ = timed(lambda: pingouin.intraclass_corr(table, "item", "rater", "score"), 15)
    rows = [
        row("60,000 items by 2 raters, against pingouin", ours, peer, 10),
        row("the same, with reading and checking the DataFrame", both, peer, 10),
    ]
    show("Classical ICCs", rows)


def ordinal():
    seconds, draws, divergences = peers.brms("nih", "ordinal")
    ours, fit = timed(
        partial(summarised, bi.fit_panel, bi.datasets.load("nih"), progress=False, seed=1)
    )
    mine = {
        name: ess(fit.idata.posterior[name])
        for name in ("irr_1", "sd_rater", "sd_residual", "sd_shift")
    }
    theirs = {name: ess(x) for name, x in draws.items()}
    extra = {name: ess(fit.idata.posterior[name]) for name in ("sd_stretch", "sd_gap")}
    print("ours:", mine | extra, fit.diagnostics, "\nbrms:", theirs, divergences, "divergences")
    worst = min(theirs.values()) / seconds
    rows = [
        row("IRR, against brms", mine["irr_1"] / ours, theirs["irr_1"] / seconds, 3, "ESS/s"),
        row(
            "worst of the item, rater and panel SDs", min(mine.values()) / ours, worst, 10, "ESS/s"
        ),
        row(
            "the same, with SDs that brms's model lacks",
            min((mine | extra).values()) / ours,
            worst,
            10,
            "ESS/s",
        ),
        row("the same fits", ours, seconds, None),
    ]
    show("Ordinal model on NIH", rows)


def process(*command):
    return timed(partial(subprocess.run, command, check=True, capture_output=True), 7)[0]


def slowest_rate(draws, seconds):
    """Effective draws a second of the worst of some quantities, each shaped (chain, draw)."""
    return min(map(ess, draws)) / seconds


def covariates():
    nih = bi.datasets.load("nih")
    columns = ["PIRace", "PIGender", "PICareerStage"]
    rows = []
    for model, noise, target in (("mean", None, 300), ("noise", columns, 30)):
        times, found = peers.brms_draws("nih", model)
        theirs = [x for name, x in found.items() if name.startswith(("b[", "b_sigma[", "sd_1"))]
        call = partial(summarised, bi.fit_irr, nih, mean=columns, noise=noise, seed=1)
        call()
        seconds, (fit, *_) = cpu_timed(lambda call=call: [call() for _ in range(10)])
        draws = fit.run.draws
        effects = [
            x for name in draws if name.endswith("_effect") for x in np.moveaxis(draws[name], 2, 0)
        ]
        ours = slowest_rate([draws["sd_item"], *effects], seconds / 10)
        rates = ours, slowest_rate(theirs, times["cpu_seconds"])
        rows.append(row(f"covariates in `{model}`, against brms", *rates, target, "ESS/CPU s"))
        rows.append(row("the same fits", seconds / 10, times["cpu_seconds"], None))
    exact = timed(partial(fresh, bi.fit_irr, nih, engine="exact"), 51)[0]
    factor = timed(partial(fresh, bi.evidence_for_zero, nih), 51)[0]
    rows.append(row("Bayes factors, against one exact fit", factor, exact, 1 / 3))
    show("NIH: the worst of the effects and sd_item", rows)


def criteria():
    peer = json.loads(peers.run_r("mcmcglmm", bi.datasets.load("nih")))
    call = partial(summarised, bi.fit_criteria, bi.datasets.load("nih", criteria=True), seed=1)
    call()
    seconds, (fit, *_) = cpu_timed(lambda: [call() for _ in range(3)])
    draws = fit.total.run.draws
    ratios = np.moveaxis(draws["criterion_sd_item"] / draws["criterion_sd_residual"], 2, 0)
    ours = slowest_rate(ratios, seconds / 3)
    theirs = slowest_rate(np.array(peer["irr"])[:, None], peer["cpu_seconds"])
    rows = [row("five criteria, against MCMCglmm", ours, theirs, 100, "ESS/CPU s")]
    show(
        "NIH: the worst IRR", [*rows, row("the same fits", seconds / 3, peer["cpu_seconds"], None)]
    )


def start_up():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scores.csv")
        bi.simulate_ratings(n_items=70, seed=1).table.to_csv(path, index=False)
        ours = process(sys.executable, "-m", "bayesirr", "irr", path, "--engine", "exact")
    imports = process(sys.executable, "-c", "import pandas, scipy.stats")
    pandas = process(sys.executable, "-c", "import pandas") - process(sys.executable, "-c", "")
    editor = partial(
        bi.referees.simulate_editor, selfish_share=0.3, strategy="blacklist", standard=114, seed=1
    )
    rows = [
        row(
            "bayesirr irr --engine exact, against importing pandas and scipy.stats",
            ours,
            imports,
            0.5,
        ),
        row("500 editorial cycles, against importing pandas", timed(editor, 7)[0], pandas, 1),
    ]
    show("Small jobs", rows)


if __name__ == "__main__":
    run_chosen(
        one_way,
        studies,
        crossed,
        classical,
        start_up,
        ordinal_one_way,
        ordinal,
        covariates,
        criteria,
    )
