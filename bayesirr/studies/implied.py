"""`implied_prior`: what a prior on the SDs says about IRR before any data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result, interval_table, percent
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.coefficients import BAND_EDGES, BANDS
from bayesirr.models.joint_prior import JointPrior, Location, PriorChoice, in_print
from bayesirr.models.registry import NORMAL_MODELS


def implied_prior(
    prior: PriorChoice = None,
    *,
    ratings: Ratings | None = None,
    model: str = "one_way",
    seed: int | None = None,
) -> "ImpliedPrior":
    """Draw single-rater IRR from a prior. `ratings` sets the scale of any default part.

    Returns
    -------
    ImpliedPrior
        With `summary()` and the `draws`.

    Examples
    --------
    >>> bi.implied_prior(bi.HalfNormal(1)).summary()
    """
    location = (
        Location(0, 2.5)
        if ratings is None
        else Location.of(require_ratings(ratings).pre_scores().score)
    )
    joint = JointPrior.of(
        prior, NORMAL_MODELS[checks.choice("model", model, list(NORMAL_MODELS))].sds, location
    )
    return ImpliedPrior(joint, joint.draw_irr(np.random.default_rng(checks.seed(seed)), 200_000))


@dataclass(frozen=True, repr=False, eq=False)
class ImpliedPrior(Result):
    """Prior draws of single-rater IRR."""

    prior: JointPrior
    draws: np.ndarray

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """The prior median and interval."""
        return interval_table({"irr_1": np.quantile(self.draws, checks.probabilities(level))})

    def printout(self) -> Printout:
        shares = np.bincount(np.searchsorted(BAND_EDGES, self.draws), minlength=4) / len(self.draws)
        chances = ", ".join(
            f"{percent(share, 0)} on {name}" for name, share in zip(BANDS, shares, strict=True)
        )
        return Printout(
            "The prior that this choice implies for IRR",
            {"Priors": in_print(self.prior.parts)},
            {"Prior median, with 95% interval": self.summary()},
            f"Before any data, this prior puts {chances} reliability.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"implied_prior": self.summary()}
