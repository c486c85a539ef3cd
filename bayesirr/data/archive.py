"""The saved-fit file: netCDF groups, a JSON description and a format version."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesirr.common.errors import RatingsError
from bayesirr.common.files import PathLike, replacing
from bayesirr.common.version import __version__
from bayesirr.data.account import Account
from bayesirr.data.cells import Labels
from bayesirr.data.criteria import Criteria
from bayesirr.data.ratings import Ratings
from bayesirr.data.slices import Slice

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2


def write_tree(tree: "xr.DataTree", kind: str, path: PathLike) -> None:
    """Write a fit's groups, leaving any earlier file whole if that fails."""
    tree.attrs |= {"bayesirr_format": FORMAT_VERSION, "bayesirr_version": __version__, "kind": kind}
    for node in tree.subtree:
        for values in node.data_vars.values():
            if values.dtype == np.float32 and values.ndim > 2:
                # A chunk is all the draws of one item, rater or panel.
                chunk = (*values.shape[:2], 1, *values.shape[3:])
                values.encoding |= {"zlib": True, "shuffle": True, "chunksizes": chunk}
    # HDF5 can crash the process when the disk fills, so it writes to memory and Python to disk.
    content = tree.to_netcdf(None, engine="h5netcdf")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_tree(path: PathLike) -> "xr.DataTree":
    """Read a saved fit's groups into memory."""
    import xarray as xr

    file = Path(path).expanduser()
    if not file.is_file():
        raise RatingsError(f"There is no file '{path}'. Check the name and the folder.")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as lazy:
            tree = lazy.load()
    except (OSError, ValueError, KeyError) as error:
        raise RatingsError(f"'{path}' is damaged, or is not a saved bayesirr fit.") from error
    version = tree.attrs.get("bayesirr_format")
    if version is None:
        raise RatingsError(f"'{path}' is a netCDF file, but not a saved bayesirr fit.")
    if version > FORMAT_VERSION:
        raise RatingsError(
            f"'{path}' has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade bayesirr."
        )
    return tree


def describe(node: "xr.DataTree | xr.Dataset", **settings: Any) -> None:
    """Attach settings to a group."""
    node.attrs["settings"] = json.dumps(settings)


def settings_of(node: "xr.DataTree") -> dict[str, Any]:
    """The settings that `describe` attached."""
    return json.loads(node.attrs["settings"])


def ratings_group(ratings: Ratings, columns: pd.DataFrame) -> "xr.Dataset":
    """The ratings, and the `columns` that a model used. The others may be personal."""
    import xarray as xr

    group = xr.Dataset({"score": ("rating", ratings.score)})
    for role, labels in ratings.labels().items():
        group[f"{role}_code"] = ("rating", labels.codes)
        group[f"{role}_label"] = (f"{role}_number", labels.names)
    for at, name in enumerate(columns):
        group[f"column_{at}"] = ("rating", columns[name].to_numpy())
    if criteria := ratings.criteria:
        group["criteria"] = (("rating", "criterion"), criteria.values)
    describe(
        group,
        columns=list(columns),
        criteria=criteria and [criteria.names, criteria.weights.tolist(), criteria.scale],
        best=ratings.best,
        scale=ratings.scale,
        n_blank=ratings.n_blank,
        source=ratings.source,
        account=ratings.account.record(),
        slice=ratings.slice and asdict(ratings.slice),
    )
    return group


def ratings_from(tree: "xr.DataTree") -> Ratings:
    """The ratings that `ratings_group` stored under the name "ratings"."""
    node: Any = tree["ratings"]
    labels: dict[str, Any] = {
        role: Labels(node[f"{role}_code"].values, np.array(node[f"{role}_label"].values, object))
        for role in ("item", "rater", "panel", "stage")
        if f"{role}_code" in node
    }
    settings = settings_of(node)
    settings["account"] = Account.from_record(settings.get("account", {}))
    settings["slice"] = Slice.from_record(settings.get("slice"))
    names = settings.get("columns", [])
    settings["columns"] = pd.DataFrame(
        {x: node[f"column_{at}"].values for at, x in enumerate(names)}
    )
    if settings.get("criteria"):
        names, weights, scale = settings["criteria"]
        values = node["criteria"].values
        settings["criteria"] = Criteria(names, np.array(weights), values, scale and tuple(scale))
    ratings = Ratings(node["score"].values, **labels, **settings)
    return replace(ratings, scale=ratings.scale and tuple(ratings.scale))  # type: ignore[arg-type]
