"""Installing lme4, glmmTMB, ordinal, MCMCglmm and brms from conda-forge, and running them.

brms writes the Stan program and its data, and our CmdStan samples them. Times are in CPU seconds,
without compiling or starting R.
"""

import asyncio
import json
import logging
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import rattler
from shared import cpu_timed, ess

import bayesirr as bi
from bayesirr.common.files import cache_folder
from bayesirr.stan.compiler import executable
from bayesirr.stan.loading import load_program

ORDINAL = ("ordinal", "panel")
NIH_COLUMNS = ["PIRace", "PIGender", "PICareerStage", *bi.datasets.CRITERIA["nih"]]


@cache
def r_folder():
    folder = cache_folder() / "r-peers-4"

    async def install():
        virtual = rattler.VirtualPackage.detect()
        wanted = ["r-lme4", "r-brms", "r-ordinal", "r-mcmcglmm", "r-glmmtmb", "r-jsonlite"]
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


def seconds(job, ratings, model="one_way"):
    """The time of lmer, glmmtmb, bootmer or clmm."""
    return json.loads(run_r(job, ratings, model))["seconds"]


@dataclass(frozen=True)
class Sampled:
    """A sampler's time, and its draws under our names, shaped (chain, draw)."""

    seconds: float
    draws: dict

    def rate(self, *names):
        """Effective draws for each CPU second, of the worst quantity whose name starts so."""
        chosen = [x for name, x in self.draws.items() if name.startswith(names)]
        return min(map(ess, chosen)) / self.seconds


def with_irr(seconds, draws):
    # An ordinal model's residual SD is 1.
    noise = draws.get("sd_residual", 1) ** 2 + draws.get("sd_rater", 0) ** 2
    signal = draws["sd_item"] ** 2
    return Sampled(seconds, draws | {"irr_1": signal / (signal + noise)})


@cache
def mcmcglmm(name, model):
    found = json.loads(run_r("mcmcglmm", bi.datasets.load(name), model))
    sds = {factor: np.sqrt([x]) for factor, x in found["variances"].items()}
    if model == "criteria":
        item, residual = np.reshape(list(sds.values()), (2, 25, 1, -1))[:, ::6]
        ratios = {f"ratio_{at}": x for at, x in enumerate(item / residual)}
        return Sampled(found["seconds"], ratios)
    draws = {f"sd_{factor.replace('units', 'residual')}": x for factor, x in sds.items()}
    if model in ORDINAL:
        del draws["sd_residual"]
    effects = list(found["effects"].values())[1:]
    draws |= {f"effect_{at}": np.array([x]) for at, x in enumerate(effects)}
    return with_irr(found["seconds"], draws)


@cache
def brms(name, model):
    """The one-way model has its default of four chains of 1,000 + 1,000.

    The others have two shorter ones, whose smaller share of warm-up counts in its favour.
    """
    made = json.loads(run_r("brms", bi.datasets.load(name), model))
    program = load_program(executable(f"brms_{model}", made["code"]))
    logging.getLogger("cmdstanpy").disabled = True
    options = {"show_progress": False}
    if model != "one_way":
        options |= {"chains": 2, "iter_warmup": 300, "iter_sampling": 700}
    with tempfile.TemporaryDirectory() as scratch:
        seconds, fit = cpu_timed(
            lambda: program.sample(made["data"], seed=1, output_dir=scratch, **options)
        )
        found = dict(zip(fit.column_names, fit.draws().T, strict=True))
    # brms numbers the grouping factors in alphabetical order.
    factors = {"crossed": ["item", "rater"], "panel": ["item", "panel", "rater"]}
    names = {f"sd_{at}[1]": f"sd_{x}" for at, x in enumerate(factors.get(model, ["item"]), 1)}
    names |= {"sigma": "sd_residual"}
    names |= {x: f"effect_{x}" for x in found if x.startswith(("b[", "b_sigma["))}
    return with_irr(seconds, {ours: found[x] for x, ours in names.items() if x in found})
