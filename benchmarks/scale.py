"""Time and memory on large simulated inputs: python benchmarks/scale.py [JOB ...]"""

import multiprocessing
import os
import resource
import tempfile
from pathlib import Path

from shared import run_chosen, show, timed

import bayesirr as bi


def apart(work, *args):
    """Run in a new process, so that its peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, args)


def peak_gb():
    """The peak memory of this process, and of its largest child (Linux)."""
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    child = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return {"peak_gb": own / 1e6, "largest_child_gb": child / 1e6}


def write(path, n):
    table = bi.simulate_ratings(n_items=n // 4, n_raters=4, seed=1).table
    table.assign(score=table["score"].round(1)).to_csv(path, index=False)


def read_and_fit(path):
    def job():
        ratings = bi.read_ratings(path, rater="rater")
        return bi.fit_irr(ratings, seed=1).summary(), bi.estimate_irr(ratings).summary()

    bi.fit_irr(bi.simulate_ratings(seed=1))
    return {"seconds": timed(job)[0]} | peak_gb()


def ratings():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for n in (1_000_000, 10_000_000):
            path = Path(scratch, "scores.csv")
            apart(write, path, n)
            runs = sorted(
                (apart(read_and_fit, path) for _ in range(3)), key=lambda run: run["seconds"]
            )
            rows.append({"ratings": n} | runs[1])
    show(f"Read, Stan and REML: ratio {rows[1]['seconds'] / rows[0]['seconds']:.1f}", rows)


def fit_round(n_panels):
    # Johnson's round had about 25 proposals and 19 distinct reviewers a panel.
    simulated, truth = bi.simulate_panel(
        n_panels=n_panels, n_items=26, n_points=41, share_shared=0.37, seed=1
    )
    seconds, fit = timed(lambda: bi.fit_panel(simulated, method="two_step", progress=False, seed=1))
    funding, table = timed(lambda: fit.fund(share=0.2, level=0.9))
    true = truth.merit[table.index]
    return {
        "panels": n_panels,
        "items": simulated.n_items,
        "raters": len(simulated.rater.names),
        "ratings": len(simulated),
        "fit_seconds": seconds,
        "cpu_seconds": sum(os.times()[:4]),
        "fund_seconds": funding,
        "converged": fit.diagnostics.converged,
        "coverage_90": true.between(table["lower"], table["upper"]).mean(),
    } | peak_gb()


def panels():
    rows = [apart(fit_round, n) for n in (74, 744)]
    show(f"Two-step fit: ratio {rows[1]['cpu_seconds'] / rows[0]['cpu_seconds']:.1f}", rows)


if __name__ == "__main__":
    run_chosen(ratings, panels)
