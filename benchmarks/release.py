"""This code beside the last release: python benchmarks/release.py [JOB ...]

Each job runs in a new process for each version, after a small fit that compiles its program.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from shared import cpu_timed, ess, show

import bayesirr as bi

RELEASE = "01109ba"
PROJECT = Path(__file__).resolve().parents[1]


def fit_panel(ratings, **options):
    bi.fit_panel(bi.datasets.load("aibs"), progress=False)
    return cpu_timed(lambda: bi.fit_panel(ratings, progress=False, seed=1, **options))


def nih_panel():
    seconds, fit = fit_panel(bi.datasets.load("nih"))
    with tempfile.TemporaryDirectory() as scratch:
        fit.save(path := Path(scratch, "fit.nc"))
        size = path.stat().st_size / 1e6
        same = bi.load(path).fund(share=0.2).equals(fit.fund(share=0.2))
    rate = ess(fit.idata["posterior"]["irr_1"]) / seconds
    return {"cpu_seconds": seconds, "irr_ess_per_s": rate, "saved_mb": size, "same_awards": same}


def crossed():
    bi.fit_irr(bi.simulate_ratings(pool=8), model="crossed")
    ratings = bi.simulate_ratings(n_items=25_000, n_raters=4, pool=300, rater_share=0.2, seed=7)
    engines = ["stan", "exact"] if Path(bi.__file__).is_relative_to(PROJECT) else ["stan"]
    return {
        f"cpu_seconds_{x}": cpu_timed(
            lambda x=x: bi.fit_irr(ratings, model="crossed", engine=x, seed=1).summary()
        )[0]
        for x in engines
    }


def two_step():
    """A tenth of Johnson's size, with all three stages."""
    ratings, _ = bi.simulate_panel(n_panels=74, n_items=26, n_points=41, share_shared=0.37, seed=1)
    seconds, fit = fit_panel(ratings, method="two_step")
    return {"cpu_seconds": seconds, "converged": fit.diagnostics.converged}


JOBS = {job.__name__: job for job in (nih_panel, crossed, two_step)}


def compare(names):
    with tempfile.TemporaryDirectory() as old:
        files = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
        subprocess.run(["tar", "-x", "-C", old], input=files, check=True)
        for name in names:
            rows = []
            for version, folder in ((RELEASE, old), ("now", str(PROJECT))):
                command = [sys.executable, __file__, "--one", name]
                found = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": folder})
                rows.append({"version": version} | json.loads(found))
            show(name, rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(JOBS[sys.argv[2]]()))
    else:
        compare(sys.argv[1:] or JOBS)
