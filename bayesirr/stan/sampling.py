"""Running NUTS through cmdstanpy, and trying harder when the checks fail."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesirr.common.checks import child_seed, whole
from bayesirr.common.errors import StanError
from bayesirr.stan.compiler import executable
from bayesirr.stan.diagnostics import Diagnostics, mixing, split_rhat
from bayesirr.stan.jobs import n_cores, scratch_folder
from bayesirr.stan.loading import contained, load_program
from bayesirr.stan.toolchain import say

Draws = dict[str, np.ndarray]

N_CHAINS = 4
MOST_DRAWS = 1_000_000
_STATISTICS = {
    "lp__": "lp",
    "divergent__": "diverging",
    "energy__": "energy",
    "n_leapfrog__": "n_steps",
    "treedepth__": "tree_depth",
    "stepsize__": "step_size",
    "accept_stat__": "acceptance_rate",
}


@dataclass(frozen=True)
class Effort:
    """How hard the sampler works. `n_draws` is the total over chains."""

    n_draws: int
    n_warmup: int
    adapt_delta: float = 0.8
    attempts: int = 4
    parallel: bool = True
    progress: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def each(self) -> int:
        """Draws in each chain."""
        return -(-self.n_draws // N_CHAINS)

    def with_draws(self, n_draws: int | None) -> "Effort":
        """The same with the user's number of draws, if they gave one."""
        if n_draws is None:
            return self
        return replace(self, n_draws=whole("n_draws", n_draws, least=40, most=MOST_DRAWS))

    def harder(self, diverged: bool) -> "Effort":
        """Smaller steps after divergences, and longer chains after poor mixing."""
        # A metric that was fixed beforehand may be the cause, so from here on it is learned.
        effort = replace(self, options={n: x for n, x in self.options.items() if n != "metric"})
        if diverged:
            delta = 1 - (1 - self.adapt_delta) / 4
            return replace(effort, adapt_delta=delta, n_warmup=self.n_warmup * 3 // 2)
        return replace(effort, n_draws=self.n_draws * 5 // 2, n_warmup=self.n_warmup * 2)


@dataclass(frozen=True)
class Run:
    """Draws shaped (chain, draw, ...), the sampler's own statistics, and the checks."""

    draws: Draws
    statistics: Draws
    diagnostics: Diagnostics

    def flat(self, name: str) -> np.ndarray:
        """One variable with its chains joined."""
        values = self.draws[name]
        return values.reshape(-1, *values.shape[2:])

    @property
    def n_draws(self) -> int:
        """The number of draws over all chains."""
        return len(self.flat(next(iter(self.draws))))

    def spaced(self, n: int) -> Draws:
        """`n` evenly spaced draws of every variable, with the chains joined."""
        at = np.linspace(0, self.n_draws - 1, n).round().astype(int)
        return {name: self.flat(name)[at] for name in self.draws}

    def thinned(self, each: int) -> "Run":
        """At most `each` evenly spaced draws of every chain."""
        length = next(iter(self.draws.values())).shape[1]
        at = np.linspace(0, length - 1, min(each, length)).astype(int)
        draws, statistics = (
            {name: x[:, at] for name, x in group.items()} for group in (self.draws, self.statistics)
        )
        return Run(draws, statistics, self.diagnostics)


def each_draw(draws: Draws) -> Iterator[dict[str, Any]]:
    """Draws whose chains are joined, one at a time."""
    for at in range(len(next(iter(draws.values())))):
        yield {name: values[at] for name, values in draws.items()}


def sample(
    program: str,
    data: Mapping[str, Any],
    *,
    keep: Sequence[str],
    monitor: Callable[[Draws], Sequence[np.ndarray]],
    effort: Effort,
    seed: int,
    effects: str | None = None,
    derive: Callable[[Draws], Draws] | None = None,
) -> Run:
    """Sample a program until it passes the checks or the attempts run out.

    `keep` names the variables to return, and `derive` adds others from them. `monitor` gives the
    quantities that must meet the strict limits, and `effects` names a vector whose elements must
    meet the wider one.
    """
    model = load_program(executable(program))
    if effort.progress and not sys.stderr.isatty():
        say(f"Sampling the {program} model. A large round takes a minute or more.")
    for attempt in range(1, effort.attempts + 1):
        draws, statistics = _chains(model, data, keep, effort, child_seed(seed, attempt))
        if derive:
            draws |= derive(draws)
        diagnostics = Diagnostics(
            divergences=int(statistics["diverging"].sum()),
            n_draws=statistics["lp"].size,
            attempts=attempt,
        )
        if watched := monitor(draws):
            rhat, bulk, tail = mixing(np.array(watched))
            worst = {"rhat": rhat.max(), "ess_bulk": bulk.min(), "ess_tail": tail.min()}
            diagnostics = replace(diagnostics, **{name: x.item() for name, x in worst.items()})
        if effects:
            rhat = split_rhat(np.moveaxis(draws[effects], -1, 0))
            diagnostics = replace(diagnostics, rhat_effects=float(rhat.max()))
        if diagnostics.converged:
            break
        if effort.progress and attempt < effort.attempts:
            say(f"Trying harder: {'; '.join(diagnostics.problems)}.")
        effort = effort.harder(diagnostics.divergences > 0)
    return Run(draws, statistics, diagnostics)


def _chains(
    model: Any, data: Mapping[str, Any], keep: Sequence[str], effort: Effort, seed: int
) -> tuple[Draws, Draws]:
    from cmdstanpy import write_stan_json

    bars = effort.progress and sys.stderr.isatty()
    with (
        contained(Path(model.exe_file)),
        scratch_folder() as folder,
        redirect_stdout(sys.stderr) if bars else nullcontext(),
    ):
        try:
            # Left to cmdstanpy, the scores would go to a folder that a closed terminal leaves.
            write_stan_json(str(folder / "data.json"), data)
            fit = model.sample(
                folder / "data.json",
                chains=N_CHAINS,
                parallel_chains=min(N_CHAINS, n_cores()) if effort.parallel else 1,
                seed=seed,
                iter_warmup=effort.n_warmup,
                iter_sampling=effort.each,
                adapt_delta=effort.adapt_delta,
                output_dir=folder,
                show_progress=bars,
                refresh=None if bars else MOST_DRAWS,
                **{"inits": 1.0, **effort.options},
            )
            return _read(fit, keep)
        except (RuntimeError, ValueError, OSError) as error:
            reason = str(error).split("Command and output files")[0].strip()[:600]
            raise StanError(
                f"Stan stopped before it finished. Check that there is free memory, and free disk "
                f"in {folder.parent}. {reason}"
            ) from error


def _read(fit: Any, keep: Sequence[str]) -> tuple[Draws, Draws]:
    """The variables in `keep`, and the sampler's statistics. The rest is never parsed."""
    from cmdstanpy.utils import stancsv

    variables = fit.metadata.stan_vars
    columns = [fit.column_names.index(name) for name in _STATISTICS]
    columns += [at for name in keep for at in variables[name].columns()]
    table = np.array(
        [
            np.loadtxt(
                stancsv.parse_comments_header_and_draws(file)[2], delimiter=",", usecols=columns
            )
            for file in fit.csv_files
        ]
    )
    statistics = {name: table[..., at].copy() for at, name in enumerate(_STATISTICS.values())}
    statistics["diverging"] = statistics["diverging"] > 0
    draws = {}
    start = len(_STATISTICS)
    for name in keep:
        end = start + len(variables[name].columns())
        # Stan writes each variable with its first index varying fastest.
        shape = (*table.shape[:2], *variables[name].dimensions)
        draws[name] = table[..., start:end].reshape(shape, order="F").copy()
        start = end
    return draws, statistics
