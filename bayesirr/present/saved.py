"""`load`: any saved fit, back as the result that saved it."""

from bayesirr.common.files import PathLike
from bayesirr.data.archive import read_tree
from bayesirr.panel.result import PanelFit
from bayesirr.reliability.groups import GroupedFit
from bayesirr.reliability.posterior import IrrFit

_KINDS: dict[str, type[IrrFit | GroupedFit | PanelFit]] = {
    "irr": IrrFit,
    "groups": GroupedFit,
    "panel": PanelFit,
}


def load(path: PathLike) -> IrrFit | GroupedFit | PanelFit:
    """Open a file written by a fit's `save`. This needs no Stan."""
    tree = read_tree(path)
    fit = _KINDS[tree.attrs["kind"]].from_tree(tree)
    fit._warn()
    return fit
