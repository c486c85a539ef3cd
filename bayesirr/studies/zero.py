"""`zero_by_chance`: how often REML reports exactly zero when the truth is not zero."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.models.estimate import MOST_BOOT
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import Groups, OneWayData


def zero_by_chance(
    ratings: Ratings | None = None,
    *,
    irr: float,
    n_items: int | None = None,
    n_raters: int | None = None,
    n_boot: int = 20_000,
    seed: int | None = None,
) -> "ZeroByChance":
    """P(REML gives 0) for a true single-rater `irr`, in the design of `ratings` or a balanced one.

    With J items rated n times it is F(1 / (1 + n irr / (1 − irr)); J − 1, J(n − 1)). In an
    unbalanced design it is the share of `n_boot` simulated rounds at zero.

    Returns
    -------
    ZeroByChance
        With `probability` and `likelihoods()`.

    Examples
    --------
    >>> bi.zero_by_chance(irr=0.04, n_items=55, n_raters=3).probability

    References
    ----------
    Erosheva, Martinková and Lee (2021), J. R. Stat. Soc. A 184, 904–919.
    """
    irr = checks.share("irr", irr, zero=True)
    seed = checks.seed(seed)
    if (ratings is None) == (n_items is None and n_raters is None):
        raise RatingsError("Give the design as `ratings`, or as `n_items` and `n_raters`.")
    if ratings is None:
        sizes = np.full((1, 1), float(checks.whole("n_raters", n_raters, least=2)))
        counts = np.full((1, 1), float(checks.whole("n_items", n_items, least=2)))
    else:
        seen = OneWayData.of(require_ratings(ratings).pre_scores().items).groups
        sizes, counts = seen.sizes, seen.counts
    total = counts.sum()
    spare = ((sizes - 1) * counts).sum()
    squares = (irr + (1 - irr) / sizes) * counts * (total - 1) / total
    expected = Groups(sizes, counts, 0 * sizes, squares, np.array([(1 - irr) * spare]))
    if len(sizes) == 1:
        chance = scipy.special.fdtr(total - 1, spare, 1 / (1 + sizes.item() * irr / (1 - irr)))
        return ZeroByChance(float(chance), irr, "exact, from the F distribution", expected)
    n_boot = checks.whole("n_boot", n_boot, most=MOST_BOOT)
    rounds = expected.simulate(irr, 1 - irr, n_boot, np.random.default_rng(seed))
    chance = np.mean(reml.fit_groups(rounds, "reml")[1] == 0)
    return ZeroByChance(float(chance), irr, f"{n_boot:,} simulated rounds, seed {seed}", expected)


@dataclass(frozen=True, repr=False, eq=False)
class ZeroByChance(Result):
    """The `probability` of a REML estimate of exactly zero."""

    probability: float
    irr: float
    method: str
    _expected: Groups

    def __float__(self) -> float:
        return self.probability

    def likelihoods(self) -> pd.DataFrame:
        """The REML likelihood of IRR, over its peak, as in Figure 4 of Erosheva et al. (2021).

        In `expected` the spread between items is at its expected value, and in `unlucky` it is
        one standard deviation lower.
        """
        groups = self._expected
        shortfall = max(1 - np.sqrt(2 / (groups.n_items.item() - 1)), 0)
        unlucky = Groups(
            groups.sizes, groups.counts, groups.means, groups.squares * shortfall, groups.within
        )
        irr = np.linspace(0, 0.999, 4000)
        curves = {"expected": groups, "unlucky": unlucky}
        deviances = {name: reml.deviance(x, irr / (1 - irr), 1) for name, x in curves.items()}
        return pd.DataFrame(
            {"irr_1": irr} | {name: np.exp((x.min() - x) / 2) for name, x in deviances.items()}
        )

    def printout(self) -> Printout:
        groups = self._expected
        design = (
            f"{counted(int(groups.n_ratings.item()), 'rating')} of "
            f"{counted(int(groups.n_items.item()), 'item')}"
        )
        return Printout(
            "A zero by chance",
            {"Design": design, "Method": self.method},
            reading=f"If one rater's true reliability is {self.irr:.3g}, REML reports exactly zero "
            f"with probability {self.probability:.4f}.",
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "zero_by_chance": pd.DataFrame([{"irr": self.irr, "probability": self.probability}])
        }
