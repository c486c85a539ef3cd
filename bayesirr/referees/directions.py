"""Screening on scores given the co-referees', by direction (our method).

Reviews are sorted into bands by what the co-referees gave. Each band has its usual distribution of
scores, and a referee shifts it on the probit scale: by one amount on the items that co-referees
think good, and by another on the rest. For an ordinary referee the two shifts are nearly the same
severity. A small share of referees are unusual, and may have any pair that is harsh on good items
or lenient on poor ones.

This is done for the scores, with the better half of the items as good, and for the verdicts, with
those that co-referees would accept. A referee's odds are the average of the two.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesirr.data.cells import distinct_rows

_SHIFTS = np.linspace(-5, 5, 101)
# Each of these values is equally likely beforehand: the SD of ordinary severity, the SD of each
# shift about that severity, and the share who are unusual.
_SEVERITY_SD = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.25])
_OWN_SD = np.array([0.07, 0.1, 0.15, 0.22, 0.33])
# The SD of an unusual referee's shifts.
_UNUSUAL_SD = 2
UNUSUAL_SHARE = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
_MOST_LEVELS = 6
_LEAST_IN_BAND = 30
_N_PASSES = 4


@dataclass(frozen=True)
class Reviews:
    """Each review's item, referee and score. Higher is better, and 0 or more accepts."""

    item: np.ndarray
    rater: np.ndarray
    score: np.ndarray

    def others(self, trusted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each review, the number of `trusted` co-referees, and their mean score."""
        kept = trusted[self.rater]
        n = np.bincount(self.item, kept)[self.item] - kept
        total = np.bincount(self.item, self.score * kept)[self.item] - self.score * kept
        return n, np.round(total / np.maximum(n, 1) / np.ptp(self.score), 9)


def unusual(reviews: Reviews) -> tuple[np.ndarray, np.ndarray]:
    """Each referee's probability of being unusual, and their shifts on good and poor items.

    What is usual is learned again without those found, who would otherwise hide one another.
    """
    probability = np.zeros(reviews.rater.max() + 1)
    for _ in range(_N_PASSES):
        trusted = probability < 0.5
        looks = [_posterior(reviews, trusted, verdicts) for verdicts in (False, True)]
        odds = np.array([chance / np.maximum(1 - chance, 1e-12) for chance, _ in looks])
        probability = 1 - 1 / (1 + odds.mean(axis=0))
        shifts = np.where((odds[0] > odds[1])[:, None], looks[0][1], looks[1][1])
        if np.array_equal(probability < 0.5, trusted) or np.mean(probability < 0.5) < 0.5:
            break
    return probability, shifts


def _levels(values: np.ndarray, most: int) -> np.ndarray:
    """Values in about `most` ordered groups of equal size, with one edge at the threshold."""
    distinct = np.unique(values)
    edges = distinct if len(distinct) <= most else np.quantile(values, np.arange(1, most) / most)
    level = np.searchsorted(np.union1d(edges, [0]), values, "right")
    return np.unique(level, return_inverse=True)[1]


def _posterior(
    reviews: Reviews, trusted: np.ndarray, verdicts: bool
) -> tuple[np.ndarray, np.ndarray]:
    n_others, view = reviews.others(trusted)
    compared = n_others > 0
    rater = reviews.rater[compared]
    view = view[compared]
    score = reviews.score[compared]
    level = (score >= 0).astype(int) if verdicts else _levels(score, _MOST_LEVELS)
    n_levels = max(level.max() + 1, 2)
    better = view >= 0 if verdicts else view > view.mean()
    most_bands = int(np.clip(len(view) // _LEAST_IN_BAND, 1, _MOST_LEVELS))
    # One co-referee says less than several, so such reviews have bands of their own.
    first, band = distinct_rows(_levels(view, most_bands), n_others[compared] > 1, better)
    cell = band * n_levels + level
    shape = (len(trusted), len(first) * n_levels)
    counts = scipy.sparse.csr_array((np.ones(len(cell)), (rater, cell)), shape)
    usual = (trusted @ counts).reshape(-1, n_levels) + 0.5
    cuts = scipy.special.ndtri(np.cumsum(usual, axis=1) / usual.sum(axis=1, keepdims=True))[:, :-1]
    is_good = np.repeat(better[first], n_levels)

    good, poor = np.meshgrid(_SHIFTS, _SHIFTS, indexing="ij")
    anywhere = np.exp(-(good**2 + poor**2) / (2 * _UNUSUAL_SD**2)) * (good <= poor + 0.5)
    log_mass, chances, shifts = [], [], []
    for severity_sd in _SEVERITY_SD:
        # A band's distribution is over all referees, so one referee's is narrower.
        log_chance = _log_chances(cuts * np.hypot(1, severity_sd))
        sides = [counts[:, side] @ log_chance[side] for side in (is_good, ~is_good)]
        peak = sum(side.max(axis=1) for side in sides)
        on_good, on_poor = (np.exp(side - side.max(axis=1, keepdims=True)) for side in sides)
        odd = np.sum(on_good @ (anywhere / anywhere.sum()) * on_poor, axis=1)
        likeliest = np.column_stack([x @ _SHIFTS / x.sum(axis=1) for x in (on_good, on_poor)])
        for own_sd in _OWN_SD:
            density = np.exp(
                -((good + poor) ** 2) / (8 * severity_sd**2 + 4 * own_sd**2)
                - (good - poor) ** 2 / (4 * own_sd**2)
            )
            ordinary = np.sum(on_good @ (density / density.sum()) * on_poor, axis=1)
            for share in UNUSUAL_SHARE:
                either = share * odd + (1 - share) * ordinary + 1e-300
                log_mass.append(np.sum(np.log(either) + peak))
                chances.append(share * odd / either)
                shifts.append(likeliest)
    mass = scipy.special.softmax(log_mass)
    return np.minimum(mass @ np.array(chances), 1), shifts[int(np.argmax(mass))]


def _log_chances(cuts: np.ndarray) -> np.ndarray:
    """The log probability of each band's levels, shaped (band and level, shift)."""
    edges = np.pad(cuts, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    chance = np.diff(scipy.special.ndtr(edges[..., None] - _SHIFTS), axis=1)
    # Anyone may give a stray score.
    return np.log(chance + 1e-3 / chance.shape[1]).reshape(-1, len(_SHIFTS))
