"""How often referees disagree in the model of D'Andrea and O'Dwyer (2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from bayesirr.common import checks
from bayesirr.common.errors import RatingsError


@dataclass(frozen=True, kw_only=True)
class Population:
    """Skill is normal, and a paper's quality is normal about its author's skill.

    A selfish referee accepts quality from `selfish_floor` up to their own skill.
    """

    skill_mean: float = 100
    skill_sd: float = 10
    paper_sd: float = 5
    selfish_floor: float = 90

    def __post_init__(self) -> None:
        checks.number("skill_mean", self.skill_mean)
        checks.positive("skill_sd", self.skill_sd)
        checks.at_least("paper_sd", self.paper_sd, 0)
        checks.number("selfish_floor", self.selfish_floor)

    def less_skilled(self, quality: float) -> float:
        """The share of scientists whose skill is below a quality."""
        return scipy.special.ndtr((quality - self.skill_mean) / self.skill_sd)

    def over_papers(
        self, chance: Callable[[float], float], low: float, high: float = np.inf
    ) -> float:
        """The integral of `chance(F(quality))` over the papers between two qualities."""
        sd = np.hypot(self.skill_sd, self.paper_sd)

        def integrand(z: float) -> float:
            return np.exp(-z * z / 2) * chance(self.less_skilled(self.skill_mean + sd * z))

        ends = np.clip((np.array([low, max(low, high)]) - self.skill_mean) / sd, -10, 10)
        return float(scipy.integrate.quad(integrand, *ends)[0] / np.sqrt(2 * np.pi))


PAPERS_POPULATION = Population()


class Rates(NamedTuple):
    """The chance that a selfish referee disagrees with a selfish one, and with an impartial one."""

    q_ss: float
    q_sd: float


def disagreement_rates(*, standard: float, population: Population = PAPERS_POPULATION) -> Rates:
    """The rates that follow from the paper's rules, when impartial referees accept ≥ `standard`.

    With F the distribution of skill, g the density of quality and L the selfish floor,
    q_ss = 2 ∫_L^∞ g F (1 − F) and q_sd = ∫_L^Q g (1 − F) + ∫_Q^∞ g F. These replace the paper's
    equations 6 and 7.

    Returns
    -------
    Rates

    Examples
    --------
    >>> bi.referees.disagreement_rates(standard=114)

    References
    ----------
    D'Andrea and O'Dwyer (2017), PLoS ONE 12, e0186111.
    """
    standard = checks.number("standard", standard)
    floor = population.selfish_floor
    over = population.over_papers
    q_sd = over(lambda f: 1 - f, floor, standard) + over(lambda f: f, max(standard, floor))
    # Under a standard below the floor, impartial referees also accept what all selfish ones reject.
    return Rates(over(lambda f: 2 * f * (1 - f), floor), q_sd + over(lambda f: 1, standard, floor))


def printed_rates(*, standard: float, population: Population = PAPERS_POPULATION) -> Rates:
    """The paper's equations 6 and 7 as printed. They are wrong, but its simulations used them.

    Returns
    -------
    Rates

    Examples
    --------
    >>> bi.referees.printed_rates(standard=114)
    """
    standard = checks.number("standard", standard)
    floor = population.selfish_floor
    over = population.over_papers
    q_ss = over(lambda f: (f - population.less_skilled(floor)) * (1 - f), floor)
    return Rates(q_ss, over(lambda f: 1, floor) - over(lambda f: 1 - f, standard))


def checked_rates(rates: Any) -> Rates:
    """The caller's own (q_ss, q_sd)."""
    values = checks.several("rates", rates)
    if len(values) != 2:
        raise RatingsError("`rates` must be the pair (q_ss, q_sd).")
    return Rates(*(checks.share("rates", x, zero=True, one=True) for x in values))


def log_odds_selfish(
    k: np.ndarray, n: np.ndarray, selfish_share: float, rates: Rates
) -> np.ndarray:
    """The log odds of being selfish after `k` disagreements in `n` reviews, by Bayes's rule."""
    if selfish_share in (0, 1):
        return np.full(np.broadcast(k, n).shape, scipy.special.logit(selfish_share))
    selfish = selfish_share * rates.q_ss + (1 - selfish_share) * rates.q_sd
    log_likelihood = [
        scipy.special.xlogy(k, q) + scipy.special.xlog1py(n - k, -q)
        for q in (selfish, selfish_share * rates.q_sd)
    ]
    with np.errstate(invalid="ignore"):
        return scipy.special.logit(selfish_share) + log_likelihood[0] - log_likelihood[1]
