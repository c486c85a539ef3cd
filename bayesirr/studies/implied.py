"""`implied_prior`: what a prior on the SDs says about IRR before any data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirr.common import checks
from bayesirr.common.result import Printout, Result, interval_table, percent
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.coefficients import BAND_EDGES, BANDS
from bayesirr.models.fitting import choose_model
from bayesirr.models.joint_prior import JointPrior, PriorChoice
from bayesirr.models.registry import NORMAL_MODELS


def implied_prior(
    prior: PriorChoice = None,
    *,
    ratings: Ratings | None = None,
    model: str = "one_way",
    family: str | None = None,
    seed: int | None = None,
) -> "ImpliedPrior":
    """Draw single-rater IRR from a prior.

    `ratings` decide the family and the defaults, as in `fit_irr`. Without them, the scores are
    taken to be normal with SD 1.

    Returns
    -------
    ImpliedPrior
        With `summary()` and the `draws`.

    Examples
    --------
    >>> bi.implied_prior(bi.HalfNormal(1)).summary()
    """
    rng = np.random.default_rng(checks.seed(seed))
    if ratings is None:
        sds = NORMAL_MODELS[checks.choice("model", model, list(NORMAL_MODELS))].sds
        joint = JointPrior.of(prior, sds, np.array([-1.0, 0.0, 1.0]))
        return ImpliedPrior(joint, joint.draw_irr(rng, 200_000))
    chosen = choose_model(require_ratings(ratings), model, family, prior=prior)
    whole = chosen.prior(prior)
    return ImpliedPrior(whole, chosen.implied_irr(whole, rng))


@dataclass(frozen=True, repr=False, eq=False)
class ImpliedPrior(Result):
    """Prior draws of single-rater IRR."""

    prior: Any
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
            {"Priors": str(self.prior)},
            {"Prior median, with 95% interval": self.summary()},
            f"Before any data, this prior puts {chances} reliability.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"implied_prior": self.summary()}
