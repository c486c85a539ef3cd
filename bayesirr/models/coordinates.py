"""Where to centre the changes of variable in `functions/coordinates.stan`."""

import numpy as np


def ratio_coordinates(fisher: float, error: float) -> tuple[float, float]:
    """The centre and width of `ratio_jacobian`, from an estimate that may be negative."""
    z = fisher / error
    width = error / (1 + max(-z, 0))
    typical = max(z, 0.7)
    return typical + float(np.log(-np.expm1(-typical))), width
