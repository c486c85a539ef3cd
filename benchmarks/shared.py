"""Timing, printing and data for the benchmarks."""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesirr as bi
from bayesirr.stan.diagnostics import mixing


def timed(call, repeats=1):
    """The median time of a call, and its last result. Repeated calls get one warm-up."""
    if repeats > 1:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def cpu_now():
    """The CPU seconds used so far by this process, and by those that it has waited for."""
    return time.process_time() + sum(os.times()[2:4])


def cpu_timed(call, repeats=1):
    """The mean CPU time of a call, and its last result. Repeated calls get one warm-up."""
    if repeats > 1:
        call()
    start = cpu_now()
    for _ in range(repeats):
        result = call()
    return (cpu_now() - start) / repeats, result


def ess(draws):
    """Bulk effective sample size of draws shaped (chain, draw)."""
    return float(mixing(np.asarray(draws)[None])[1][0])


def show(title, rows):
    table = pd.DataFrame(rows)
    print(f"\n## {title}\n{table.to_string(index=False, float_format='{:.4g}'.format)}", flush=True)


def other_data(name, **options):
    """A data set that `datasets.load` lacks, from BAYESIRR_REFERENCE/data, or None."""
    path = Path(os.environ.get("BAYESIRR_REFERENCE", ".")) / "data" / f"{name}.csv"
    if not path.is_file():
        print(f"Skipping {name}: there is no {path}.", file=sys.stderr)
        return None
    return bi.read_ratings(path, **options)


def run_chosen(*jobs):
    """Run the jobs named on the command line, or all of them."""
    by_name = {job.__name__: job for job in jobs}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No job is called {', '.join(unknown)}. The jobs are {', '.join(by_name)}.")
    bi.setup()
    for name in sys.argv[1:] or by_name:
        by_name[name]()
