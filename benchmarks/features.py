"""Each feature through Python and the command line: python benchmarks/features.py"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from shared import run_chosen, show, timed

import bayesirr as bi

FEATURES = {
    "irr": bi.fit_irr,
    "irr --model crossed": lambda r: bi.compare_irr(bi.fit_irr(r, model="crossed")),
    "irr --selected top --share 0.5": lambda r: bi.fit_irr(
        r, selected=bi.Selected("top", share=0.5)
    ),
    "restrict --engine exact": lambda r: bi.range_restriction(r, engine="exact", progress=False),
    "sensitivity": bi.prior_sensitivity,
    "plan": lambda r: bi.plan_review(bi.fit_irr(r)),
    "referees --threshold 6": lambda r: bi.referees.screen(r, threshold=6),
    "report --engine exact": lambda r: bi.write_report(
        r, "report.html", engine="exact", progress=False
    ),
}


def features():
    rows = {name: {"feature": name} for name in FEATURES}
    for n_items, pool in ((40, 12), (25_000, 300)):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "scores.csv")
            simulated = bi.simulate_ratings(
                n_items=n_items, n_raters=4, pool=pool, rater_share=0.2, seed=7
            )
            simulated.table.round(1).to_csv(path, index=False)
            for name, call in FEATURES.items():
                command, *flags = name.split()
                line = [
                    sys.executable,
                    "-m",
                    "bayesirr",
                    command,
                    path,
                    "--rater",
                    "rater",
                    "--best",
                    "high",
                    *flags,
                ]
                with chdir(scratch):
                    python = timed(
                        lambda c=call, p=path: repr(
                            c(bi.read_ratings(p, rater="rater", best="high"))
                        )
                    )
                    shell = timed(lambda x=line: subprocess.run(x, check=True, capture_output=True))
                rows[name] |= {
                    f"python_{len(simulated)}": python[0],
                    f"command_{len(simulated)}": shell[0],
                }
    show("Seconds, from the file to the printed result", list(rows.values()))


if __name__ == "__main__":
    run_chosen(features)
