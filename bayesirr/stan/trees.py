"""A run as the groups of the DataTree that ArviZ reads."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirr.stan.diagnostics import Diagnostics
from bayesirr.stan.sampling import Draws, Run

if TYPE_CHECKING:
    import xarray as xr


def draws_group(
    draws: Draws,
    dims: Mapping[str, list[str]] | None = None,
    labels: Mapping[str, Any] | None = None,
) -> "xr.Dataset":
    """Draws shaped (chain, draw, ...), with `dims` naming each variable's further axes."""
    import xarray as xr

    named = {name: (["chain", "draw", *(dims or {}).get(name, [])], x) for name, x in draws.items()}
    chains, each = next(iter(draws.values())).shape[:2]
    return xr.Dataset(
        named, {"chain": np.arange(chains), "draw": np.arange(each), **(labels or {})}
    )


def run_groups(
    run: Run, dims: Mapping[str, list[str]] | None = None, labels: Mapping[str, Any] | None = None
) -> "xr.DataTree":
    """The `posterior` and `sample_stats` groups, with the diagnostics attached."""
    import xarray as xr

    groups = {"posterior": draws_group(run.draws, dims, labels)}
    groups["posterior"].attrs["diagnostics"] = json.dumps(asdict(run.diagnostics))
    if run.statistics:
        groups["sample_stats"] = draws_group(run.statistics)
    return xr.DataTree.from_dict(groups)


def run_from(tree: "xr.DataTree") -> Run:
    """The run that `run_groups` stored."""

    def arrays(group: str) -> Draws:
        return (
            {str(name): x.values for name, x in tree[group].data_vars.items()}
            if group in tree
            else {}
        )

    diagnostics = Diagnostics(**json.loads(tree["posterior"].attrs["diagnostics"]))
    return Run(arrays("posterior"), arrays("sample_stats"), diagnostics)
