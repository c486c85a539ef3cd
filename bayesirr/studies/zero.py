"""`zero_by_chance`: how often REML reports exactly zero when the truth is not zero."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError, counted
from bayesirr.common.result import Printout, Result
from bayesirr.data.ratings import Ratings, require_ratings
from bayesirr.data.scale import why_coarse
from bayesirr.models.estimate import MOST_BOOT
from bayesirr.models.one_way import reml
from bayesirr.models.one_way.likelihood import Groups, OneWayData
from bayesirr.studies.rounds import average_round, simulate_rounds
from bayesirr.studies.subsets import round_of

USUAL_ROUNDS = 20_000
_USUAL_SCORES = 10_000_000


def zero_by_chance(
    ratings: Ratings | None = None,
    *,
    irr: float,
    n_items: int | None = None,
    n_raters: int | None = None,
    n_boot: int | None = None,
    seed: int | None = None,
) -> "ZeroByChance":
    """P(REML gives 0) for a true single-rater `irr`, in the design of `ratings` or a balanced one.

    With J items rated n times it is F(1 / (1 + n irr / (1 − irr)); J − 1, J(n − 1)). In an
    unbalanced design it is the share of `n_boot` simulated rounds at zero: 20,000, or fewer where
    a large round is simulated score by score.

    For a slice from `restrict`, `irr` is that of the whole round, and each simulated round is cut
    in the same way. Coarse scores are simulated as coarse, in the shares that the round had.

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
    if n_boot is not None:
        n_boot = checks.whole("n_boot", n_boot, most=MOST_BOOT)
    notes = []
    if ratings is None:
        sizes = np.full((1, 1), float(checks.whole("n_raters", n_raters, least=2)))
        counts = np.full((1, 1), float(checks.whole("n_items", n_items, least=2)))
    else:
        ratings = require_ratings(ratings).pre_scores()
        seen = OneWayData.of(ratings.items).groups
        if ratings.slice and not ratings.slice.repeatable:
            notes.append(
                f"These items are {ratings.slice}, a choice that cannot be simulated. So this "
                "takes the true reliability to be the local one, and makes no allowance for "
                "selection, which can make a zero far more likely."
            )
        elif not ratings.slice and ratings.selection_note:
            notes.append(f"This makes no allowance for selection. {ratings.selection_note}")
        if (ratings.slice and ratings.slice.repeatable) or why_coarse(ratings):
            return _from_scores(ratings, irr, n_boot, seed, notes)
        sizes, counts = seen.sizes, seen.counts
    total = counts.sum()
    spare = ((sizes - 1) * counts).sum()
    squares = (irr + (1 - irr) / sizes) * counts * (total - 1) / total
    expected = Groups(sizes, counts, 0 * sizes, squares, np.array([(1 - irr) * spare]))
    design = f"{counted(int(spare + total), 'rating')} of {counted(int(total), 'item')}"
    if len(sizes) == 1:
        chance = scipy.special.fdtr(total - 1, spare, 1 / (1 + sizes.item() * irr / (1 - irr)))
        method = "exact, from the F distribution"
        return ZeroByChance(float(chance), irr, method, expected, design, notes)
    n_boot = n_boot or USUAL_ROUNDS
    rounds = expected.simulate(irr, 1 - irr, n_boot, np.random.default_rng(seed))
    chance = np.mean(reml.fit_groups(rounds, "reml")[1] == 0)
    method = f"{n_boot:,} simulated rounds, seed {seed}"
    return ZeroByChance(float(chance), irr, method, expected, design, notes)


def _from_scores(
    ratings: Ratings, irr: float, n_boot: int | None, seed: int, notes: list[str]
) -> "ZeroByChance":
    """Simulate every score of each round, and repeat the cuts that made these ratings."""
    cut = ratings.slice if ratings.slice and ratings.slice.repeatable else None
    whole = cut.whole if cut else round_of(ratings)
    n_scores = np.arange(len(whole.n_items)) @ whole.n_items
    n_boot = n_boot or int(np.clip(_USUAL_SCORES // n_scores, 100, USUAL_ROUNDS))
    sign = ratings.direction("Repeating a cut") if cut else 1
    steps = cut.steps if cut else []
    rounds = simulate_rounds(whole, steps, sign, irr, n_boot, np.random.default_rng(seed))
    noisy = rounds.within > 0
    spread = rounds.least_squares(np.zeros(n_boot))[3] > 1e-12
    # Where the raters agree exactly and the items differ, REML is 1.
    n_defined = int(np.sum(noisy | (spread & (rounds.n_ratings > rounds.n_items))))
    if not noisy.any():
        raise RatingsError(
            f"At irr={irr:g} no simulated round had raters who disagree on these items, as the "
            "real ones do. Try a lower `irr`, or a larger `n_boot`."
        )
    parts = (x[..., noisy] for x in (rounds.counts, rounds.means, rounds.squares, rounds.within))
    fitted = Groups(rounds.sizes, *parts)
    n_zero = np.sum(reml.fit_groups(fitted, "reml")[1] < 1e-12)
    if n_defined < n_boot:
        notes = [
            *notes,
            f"That leaves out {counted(n_boot - n_defined, 'round')} with no estimate, because "
            "all scores were equal or no item had two.",
        ]
    method = f"{n_boot:,} simulated rounds of {counted(sum(whole.n_items), 'item')}"
    if whole.values:
        method += f", scored on {len(whole.values)} points"
    if cut:
        method += ", each cut in the same way"
    return ZeroByChance(
        float(n_zero / n_defined),
        irr,
        f"{method}, seed {seed}",
        average_round(fitted),
        ratings.headline(),
        notes,
        str(cut or ""),
    )


@dataclass(frozen=True, repr=False, eq=False)
class ZeroByChance(Result):
    """The `probability` of a REML estimate of exactly zero."""

    probability: float
    irr: float
    method: str
    _expected: Groups
    _design: str
    _notes: list[str]
    _kept: str = ""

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
        whole = " over the whole round" if self._kept else ""
        kept = f" in {self._kept}" if self._kept else ""
        return Printout(
            "A zero by chance",
            {"Design": self._design, "Method": self.method},
            reading=f"If one rater's true reliability{whole} is {self.irr:.3g}, REML reports "
            f"exactly zero{kept} with probability {self.probability:.4f}.",
            notes=self._notes,
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "zero_by_chance": pd.DataFrame([{"irr": self.irr, "probability": self.probability}])
        }
