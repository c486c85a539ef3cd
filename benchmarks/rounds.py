"""Simulated rounds and journals with known truth. They share no code with the package."""

import numpy as np
import pandas as pd

import bayesirr as bi

# The share of seats that go to a rater from another site.
DESIGNS = {"connected": 0.75, "loosely linked": 0.2, "weakly linked": 0.05, "disconnected": 0.0}
# Noise and the SD of severity, in SDs of quality; the log SD of referees' own noise and use of the
# scale; and whether only verdicts are recorded.
WORLDS = {
    "the paper's": (0.0, 0.0, 0.0, True),
    "noisy verdicts": (0.8, 0.3, 0.0, True),
    "noisy scores": (1.25, 0.5, 0.0, False),
    "varied referees": (1.25, 0.5, 0.2, False),
}
ODD_REFEREES = ("selfish", "rejects good papers", "rejects everything", "contrarian")


def nine_points(latent):
    return np.clip(np.round(5 + 1.2 * latent), 1, 9)


def read(table, **options):
    return bi.read_ratings(table, rater="rater", best="high", scale=range(1, 10), **options)


def sites(seed, crossing=0.0, sd_rater=0.0, n_items=30, noise=1.0):
    """Four sites with merits from −1 to 1, each with three raters. Returns a table and merits."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(4), n_items)
    merit = np.linspace(-1, 1, 4)[site] + rng.standard_normal(len(site))
    bias = rng.normal(0, sd_rater, 12)
    rows = []
    for item, home in enumerate(site):
        own = rng.permutation(3) + 3 * home
        others = rng.permutation(np.setdiff1d(np.arange(12), own))[:3]
        for rater in np.where(rng.random(3) < crossing, others, own):
            latent = rng.normal(merit[item] + bias[rater], noise)
            rows.append((f"P{item}", f"R{rater}", f"S{home}", nine_points(latent)))
    table = pd.DataFrame(rows, columns=["item", "rater", "site", "score"])
    return table, pd.Series(merit, [f"P{i}" for i in range(len(site))])


class Round:
    """Items read by a few raters from one pool, to which further reviews can be added."""

    def __init__(self, seed, n_items=100, n_readers=3, pool=15, noise=1.2, sd_rater=0.5):
        self.rng = rng = np.random.default_rng(seed)
        self.noise = noise
        self.merit = pd.Series(rng.standard_normal(n_items), [f"P{i}" for i in range(n_items)])
        self.bias = pd.Series(rng.normal(0, sd_rater, pool), [f"R{i}" for i in range(pool)])
        self.table = self.reviews(
            (item, rater)
            for item in self.merit.index
            for rater in rng.choice(self.bias.index, n_readers, replace=False)
        )

    def reviews(self, pairs):
        table = pd.DataFrame(list(pairs), columns=["item", "rater"])
        centre = self.merit[table["item"]].to_numpy() + self.bias[table["rater"]].to_numpy()
        return table.assign(score=nine_points(self.rng.normal(centre, self.noise)))

    def at_random(self, n):
        """`n` items, each with a rater who has not read it."""
        seen = self.table.groupby("item")["rater"].agg(set)
        items = self.rng.choice(self.merit.index, n, replace=False)
        return [(x, self.rng.choice(self.bias.index.difference(seen[x]))) for x in items]


def truly_top(table, merit, column="funded"):
    """How many of a list are among as many truly best items."""
    return int(table[column][merit.nlargest(table["funded"].sum()).index].sum())


def journal(world, kind, n_reviews, n_raters, seed, n_referees=200):
    """Ratings in which 0 or more accepts, and the labels of the odd tenth of the referees.

    Skill, quality, the standard of 114 and the selfish rule are D'Andrea and O'Dwyer's.
    """
    rng = np.random.default_rng(seed)
    noise, sd_severity, variety, verdicts = WORLDS[world]
    n_items = n_referees * n_reviews // n_raters
    rater = np.argsort(rng.random((n_items, n_referees)))[:, :n_raters]
    quality = rng.normal(100, 125**0.5, (n_items, 1))
    skill = rng.normal(100, 10, n_referees)[rater]
    severity = rng.normal(0, sd_severity, n_referees)[rater]
    own_noise, own_scale = rng.lognormal(0, variety, (2, n_referees))[:, rater]
    seen = 100 + own_scale * (quality - 100 + 125**0.5 * rng.normal(-severity, noise * own_noise))
    score = seen - 114
    odd = {
        "selfish": np.where((seen >= 90) & (seen <= skill), np.abs(score), -np.abs(score)),
        "rejects good papers": np.where(seen >= 114, -np.abs(score), score),
        "rejects everything": -np.abs(score),
        "contrarian": 200 - seen - 114,
    }[kind]
    score = np.where(rater % 10 == 0, odd, score)
    score = (score >= 0) - 1.0 if verdicts else np.clip(np.floor(score / 10), -4, 2)
    table = pd.DataFrame(
        {"item": np.repeat(np.arange(n_items), n_raters), "rater": rater.ravel()}
    ).assign(score=score.ravel())
    odd_labels = [str(n) for n in range(0, n_referees, 10)]
    return bi.read_ratings(table, rater="rater", best="high"), odd_labels
