"""`load`: any saved fit, back as the result that saved it."""

from typing import TYPE_CHECKING, Any

from bayesirr.common.files import PathLike
from bayesirr.data import archive
from bayesirr.models.criteria.fit import CriteriaFit
from bayesirr.models.fit import Fit
from bayesirr.models.groups import GroupedFit

if TYPE_CHECKING:
    import xarray as xr


def load(path: PathLike) -> Fit | GroupedFit | CriteriaFit:
    """Open a file written by a fit's `save`, in this release or an earlier one, without Stan.

    Returns
    -------
    Fit, GroupedFit or CriteriaFit

    Examples
    --------
    >>> bi.fit_irr(ratings, engine="exact").save("fit.nc")
    >>> bi.load("fit.nc").summary()
    """
    tree = archive.read_tree(path)
    grouped = tree.attrs["kind"] == "groups"
    if tree.attrs["bayesirr_format"] == 1:
        for node in tree.children.values() if grouped else [tree]:
            _from_format_1(node)
    fit: Any = GroupedFit.from_tree(tree) if grouped else Fit.from_tree(tree)
    fit._warn()
    return CriteriaFit(fit) if tree.attrs["kind"] == "criteria" else fit


def _from_format_1(node: "xr.DataTree") -> None:
    """Format 1 described panel fits in one way and reliability fits in another."""
    saved: dict[str, Any] = {"options": {}, "no_stan": False} | archive.settings_of(node)
    if "method" in saved:
        saved |= {"model": "panel", "engine": "stan", "n_draws": None}
        saved["options"] = {"method": saved["method"], "format_1": True}
    elif saved["selected"]:
        saved |= {"model": "selected", "options": saved["selected"]}
    elif saved["model"] == "crossed":
        saved["options"] = {"format_1": True}
    archive.describe(node, **saved)
