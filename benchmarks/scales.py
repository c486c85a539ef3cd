"""Simulated scores on the kinds of scale that reviewers use, with a known score-scale IRR.

`SCALES[name](irr)` is a process whose `draw(n_items, n_raters, rng)` gives a table of scores.
Nothing here uses the package's own formulas.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import optimize, stats

import bayesirr as bi

SHARES = {
    "binary 10%": [0.9, 0.1],
    "binary 50%": [0.5, 0.5],
    "3 even": [0.3, 0.4, 0.3],
    "3 skewed": [0.12, 0.33, 0.55],
    "3 ceiling": [0.06, 0.19, 0.75],
    "5 even": [0.1, 0.24, 0.32, 0.24, 0.1],
    "5 skewed": [0.03, 0.09, 0.2, 0.38, 0.3],
    "5 ceiling": [0.02, 0.05, 0.11, 0.22, 0.6],
    "9 even": [0.03, 0.07, 0.12, 0.17, 0.22, 0.17, 0.12, 0.07, 0.03],
    "9 skewed": [0.01, 0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.23, 0.1],
    "9 ceiling": [0.01, 0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.18, 0.5],
}


@dataclass(frozen=True)
class Process:
    """Latent score = √rho merit + √(1 − rho) noise, cut into points if there are `cuts`."""

    rho: float
    cuts: tuple = ()
    noise: str = "normal"

    def draw(self, n_items, n_raters, rng, shift=0.0, times=1.0):
        """Scores shaped (item, rater). `shift` moves the latent mean, and `times` the noise."""
        merit = rng.standard_normal((n_items, 1))
        noise = rng.standard_normal((n_items, n_raters))
        if self.noise == "t(5)":
            noise = rng.standard_t(5, noise.shape) * np.sqrt(3 / 5)
        elif self.noise == "growing":
            noise *= np.exp(0.25 * merit - 0.25**2)
        latent = shift + np.sqrt(self.rho) * merit + times * np.sqrt(1 - self.rho) * noise
        return 1.0 + np.searchsorted(self.cuts, latent) if self.cuts else latent


def score_irr(rho, cuts):
    """The variance of an item's expected score over that of one score, on a fine grid."""
    merit = np.linspace(-8, 8, 4001)
    weights = stats.norm.pdf(merit) / stats.norm.pdf(merit).sum()
    true = stats.norm.cdf((np.sqrt(rho) * merit[:, None] - cuts) / np.sqrt(1 - rho)).sum(axis=1)
    shares = np.diff(np.r_[0, stats.norm.cdf(cuts), 1])
    return np.cov(true, aweights=weights, ddof=0) / np.cov(
        np.arange(len(shares)), aweights=shares, ddof=0
    )


@cache
def stepped(name, irr):
    cuts = stats.norm.ppf(np.cumsum(SHARES[name])[:-1])
    return Process(optimize.brentq(lambda rho: score_irr(rho, cuts) - irr, 0, 0.999), tuple(cuts))


SCALES = {name: partial(stepped, name) for name in SHARES}
SCALES |= {f"continuous {x}": partial(Process, noise=x) for x in ("normal", "t(5)", "growing")}


def as_ratings(scores, **columns):
    """Ratings from scores shaped (item, rater), with further columns that describe the items."""
    n_items, n_raters = scores.shape
    table = pd.DataFrame({"item": np.arange(n_items), **columns})
    return bi.read_ratings(
        table.loc[table.index.repeat(n_raters)].assign(score=scores.ravel()), best="high"
    )
