"""`load`: any saved fit, back as the result that saved it."""

from bayesirr.common.files import PathLike
from bayesirr.data.archive import read_tree
from bayesirr.models.fit import IrrFit
from bayesirr.models.groups import GroupedFit
from bayesirr.models.panel.result import PanelFit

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
