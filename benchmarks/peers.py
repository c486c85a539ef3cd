"""Installing lme4, ordinal, MCMCglmm and brms from conda-forge, and running them.

brms writes the Stan program and its data, and our CmdStan samples them with brms's default of
four chains of 1,000 + 1,000, on all cores. Compiling and starting R are left out of the times.
"""

import asyncio
import json
import logging
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import rattler
from shared import cpu_timed, timed

import bayesirr as bi
from bayesirr.common.files import cache_folder
from bayesirr.stan.compiler import executable
from bayesirr.stan.jobs import n_cores
from bayesirr.stan.loading import load_program

NIH_COLUMNS = ["PIRace", "PIGender", "PICareerStage", *bi.datasets.CRITERIA["nih"]]


@cache
def r_folder():
    folder = cache_folder() / "r-peers-3"

    async def install():
        virtual = rattler.VirtualPackage.detect()
        wanted = ["r-lme4", "r-brms", "r-ordinal", "r-mcmcglmm", "r-jsonlite"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=virtual)
        await rattler.install(records, folder)

    if not (folder / "complete").exists():
        asyncio.run(install())
        (folder / "complete").touch()
    return folder


def run_r(job, ratings=None, model="one_way"):
    """The text that a job of peers.R writes."""
    with tempfile.TemporaryDirectory() as scratch:
        table, output = Path(scratch, "ratings.csv"), Path(scratch, "output")
        if ratings is not None:
            others = ratings.columns.reset_index(drop=True).filter(NIH_COLUMNS)
            ratings.table.join(others).to_csv(table, index=False)
        script = Path(__file__).with_name("peers.R")
        path = f"{r_folder() / 'bin'}{os.pathsep}{os.environ['PATH']}"
        command = [r_folder() / "bin" / "Rscript", script, job, table, output, model]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})
        return output.read_text()


@cache
def bootmer_seconds(name):
    return json.loads(run_r("bootmer", bi.datasets.load(name)))["seconds"]


def lmer(ratings, model):
    return json.loads(run_r("lmer", ratings, model))


def brms_draws(name, model, **options):
    """Its times, and every parameter's draws shaped (chain, draw), by brms's own names."""
    made = json.loads(run_r("brms", bi.datasets.load(name), model))
    program = load_program(executable(f"brms_{model}", made["code"]))
    logging.getLogger("cmdstanpy").disabled = True
    with tempfile.TemporaryDirectory() as scratch:
        cpu, (seconds, fit) = cpu_timed(
            lambda: timed(
                lambda: program.sample(
                    made["data"],
                    seed=1,
                    parallel_chains=min(4, n_cores()),
                    show_progress=False,
                    output_dir=scratch,
                    **options,
                )
            )
        )
        draws = dict(zip(fit.column_names, fit.draws().T, strict=True))
    return {"seconds": seconds, "cpu_seconds": cpu}, draws


@cache
def brms(name, model):
    """Seconds, each SD's draws shaped (chain, draw), and divergences."""
    times, found = brms_draws(name, model)
    # brms numbers the grouping factors in alphabetical order.
    factors = {
        "one_way": ["item"],
        "crossed": ["item", "rater"],
        "ordinal": ["item", "panel", "rater"],
    }
    columns = {f"sd_{factor}": f"sd_{at}[1]" for at, factor in enumerate(factors[model], 1)}
    columns |= {} if model == "ordinal" else {"sd_residual": "sigma"}
    draws = {name: found[column] for name, column in columns.items()}
    noise = draws.get("sd_residual", 1) ** 2 + draws.get("sd_rater", 0) ** 2
    draws["irr_1"] = draws["sd_item"] ** 2 / (draws["sd_item"] ** 2 + noise)
    return times["seconds"], draws, int(found["divergent__"].sum())
