"""Each feature through Python and the command line: python benchmarks/features.py

The rounds are simulated, at a usual size and at ten times that. Each command runs with its memory
and time capped, so a feature that outgrows either fails here.
"""

import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
from rounds import Round
from shared import run_chosen, show, timed

import bayesirr as bi

MOST_BYTES = 4_000_000_000
MOST_SECONDS = 300
READING = "scores.csv --rater rater --best high --scale 1:9"


def read(**options):
    return bi.read_ratings("scores.csv", rater="rater", best="high", scale=range(1, 10), **options)


def irr(**options):
    return lambda: bi.compare_irr(bi.fit_irr(read(), **options))


FEATURES = {
    "check": read,
    "irr": irr(),
    "irr --family ordinal": irr(family="ordinal"),
    "irr --model crossed": irr(model="crossed"),
    "irr --model crossed --engine exact": irr(model="crossed", engine="exact"),
    "irr --selected top --share 0.5": irr(selected=bi.Selected("top", share=0.5)),
    "irr --by site": lambda: bi.fit_irr(read(), by="site"),
    "irr --mean site --noise site": irr(mean="site", noise="site"),
    "criteria --score score second": lambda: bi.fit_criteria(read(score=["score", "second"])),
    "evidence": lambda: bi.evidence_for_zero(read()),
    "diagnose": lambda: bi.fit_irr(read()).predictive_check(),
    "compare": lambda: bi.compare_models(
        {x: bi.fit_irr(read(), family=x) for x in ("normal", "ordinal")}
    ),
    "agreement": lambda: bi.agreement(read()),
    "restrict --engine exact": lambda: bi.range_restriction(read(), engine="exact", progress=False),
    "sensitivity": lambda: bi.prior_sensitivity(read(), progress=False),
    "plan": lambda: bi.plan_review(bi.fit_irr(read())),
    "fund --model crossed --share 0.2": lambda: bi.fit_irr(read(), model="crossed").decide(
        share=0.2
    ),
    "panel --share 0.2": lambda: bi.fit_panel(read(), progress=False).decide(share=0.2),
    "referees --threshold 6": lambda: bi.referees.screen(read(), threshold=6),
    "report --engine exact --share 0.2": lambda: bi.write_report(
        read(), "report.html", engine="exact", share=0.2, progress=False
    ),
}


def write_round(n_items):
    table = Round(27, n_items=n_items, pool=n_items // 7).table
    nudge = np.random.default_rng(27).integers(-2, 3, len(table))
    site = np.where(table["item"].str[-1].astype(int) < 4, "north", "south")
    table = table.assign(second=(table["score"] + nudge).clip(1, 9), site=site)
    table.to_csv("scores.csv", index=False)


def capped(feature):
    command, *flags = feature.split()
    subprocess.run(
        [sys.executable, "-m", "bayesirr", command, *READING.split(), *flags],
        check=True,
        capture_output=True,
        timeout=MOST_SECONDS,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES)),
    )


def features():
    rows = {name: {"feature": name} for name in FEATURES}
    bi.fit_irr(bi.simulate_ratings(seed=1))
    for n_items in (140, 1400):
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            write_round(n_items)
            for name, call in FEATURES.items():
                rows[name][f"python_{n_items}"] = timed(lambda call=call: repr(call()))[0]
                rows[name][f"command_{n_items}"] = timed(partial(capped, name))[0]
    show("Seconds, from the file to the printed result", list(rows.values()))


if __name__ == "__main__":
    run_chosen(features)
