"""Post-scores and non-readers' scores, against importance sampling from the prior.

The reference is written from docs/panel.md, with its normal approximation to weighted averages.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import assert_quantiles

import bayesirr as bi
from bayesirr.models.panel import engine, two_step

pytestmark = pytest.mark.stan

# A made-up round. For each item: readers' pre-scores and post-scores, and non-readers' scores.
# Item a has a reader with no post-score, and b one with no pre-score. Item c has no post-scores,
# d has one reader and no non-readers, and e was not discussed. Rater D is seen once.
ROUND = {
    "a": ({"A": 3, "B": 1, "C": 3}, {"A": 3, "B": 1}, [2, 2]),
    "b": ({"D": 2}, {"D": 1, "B": 1}, [1, 1, 1]),
    "c": ({"B": 3, "C": 3}, {}, [3, 3, 3]),
    "d": ({"A": 3}, {"A": 3}, []),
    "e": ({"B": 2}, {}, []),
}
# Medians and log SDs. All differ, so that a prior on the wrong parameter shows.
LOG_NORMAL = {
    "sd_rater": (0.6, 0.3),
    "sd_residual": (1.2, 0.3),
    "sd_post": (0.7, 0.8),
    "sd_nonreader": (1.0, 0.7),
    "post_own": (0.8, 1.0),
    "post_discussion": (1.5, 0.9),
    "post_other": (0.5, 1.1),
    "nonreader_discussion": (2.0, 1.2),
    "nonreader_reader": (1.1, 0.8),
}
CONCENTRATION = 8
N_MERITS = 8
PROBABILITIES = (0.2, 0.5, 0.8)
LATER = [
    *list(LOG_NORMAL)[2:],
    "rater_mean",
    "weight_own",
    "weight_discussion",
    "weight_others",
    "nonreader_weight_discussion",
    "nonreader_weight_readers",
]


def average(values, alpha, sd):
    """The mean and SD of a Dirichlet-weighted average plus noise, and its expected weights."""
    total = np.sum(alpha, axis=0)
    weights = np.array(alpha) / total
    mean = np.sum(weights[:, None] * values, axis=0)
    variance = np.sum(weights[:, None] * (values - mean) ** 2, axis=0) / (total + 1)
    return mean, np.sqrt(variance + sd**2), weights


def from_the_prior(rng, n):
    """Draws from the prior, and the likelihood of each. Biases are centred on `rater_mean`.

    Given these, items are independent, so each item's likelihood is averaged on its own.
    """
    draws = {name: rng.lognormal(np.log(m), s, n) for name, (m, s) in LOG_NORMAL.items()}
    draws["rater_mean"] = rng.normal(0, 0.8, n)
    bias = {rater: rng.normal(draws["rater_mean"], draws["sd_rater"]) for rater in "ABCD"}
    below = rng.dirichlet([CONCENTRATION] * 3, n).cumsum(axis=1).T[:2]
    sd_total = np.sqrt(1 + draws["sd_rater"] ** 2 + draws["sd_residual"] ** 2)
    edges = [-np.inf, *(draws["rater_mean"] + sd_total * special.ndtri(below)), np.inf]
    likelihood = np.ones(n)
    chances = []

    def observe(score, mean, sd):
        """Note the chance of a score, and draw a latent score that would give it."""
        if score is None:
            return rng.normal(mean, sd)
        low, high = (special.ndtr((edge - mean) / sd) for edge in edges[score - 1 : score + 1])
        chances.append(high - low)
        return mean + sd * special.ndtri(rng.uniform(low, high).clip(1e-300, 1 - 1e-16))

    post_weights = []
    nonreader_weights = []
    for pre_scores, post_scores, nonreader_scores in ROUND.values():
        merit = rng.standard_normal((N_MERITS, n))
        pre = {
            rater: observe(pre_scores.get(rater), merit + bias[rater], draws["sd_residual"])
            for rater in pre_scores | post_scores
        }
        post = []
        for rater, score in post_scores.items():
            others = [x for other, x in pre.items() if other != rater]
            alpha = [draws["post_own"], draws["post_discussion"]]
            alpha += [draws["post_other"] for _ in others]
            mean, sd, weights = average([pre[rater], merit, *others], alpha, draws["sd_post"])
            post.append(observe(score, mean, sd))
            post_weights.append([weights[0], weights[1], weights[2:].sum(axis=0)])
        heard = post or list(pre.values())
        alpha = [draws["nonreader_discussion"], *(draws["nonreader_reader"] for _ in heard)]
        mean, sd, weights = average([merit, *heard], alpha, draws["sd_nonreader"])
        for score in nonreader_scores:
            observe(score, mean, sd)
            nonreader_weights.append([weights[0], weights[1:].sum(axis=0)])
        likelihood *= np.prod(chances, axis=0).mean(axis=0)
        chances.clear()

    names = ["weight_own", "weight_discussion", "weight_others"]
    draws.update(zip(names, np.mean(post_weights, axis=0), strict=True))
    names = ["nonreader_weight_discussion", "nonreader_weight_readers"]
    draws.update(zip(names, np.mean(nonreader_weights, axis=0), strict=True))
    return pd.DataFrame(draws), likelihood


@pytest.fixture(scope="module")
def reference():
    rng = np.random.default_rng(1)
    batches = [from_the_prior(rng, 10_000) for _ in range(40)]
    return pd.concat(draws.assign(weight=likelihood) for draws, likelihood in batches)


@pytest.fixture(scope="module")
def posterior():
    """Stan's draws, and the fewest effective draws of any quantity in the summary."""
    rows = []
    for item, (pre, post, others) in ROUND.items():
        rows += [(item, rater, "pre", score) for rater, score in pre.items()]
        rows += [(item, rater, "post", score) for rater, score in post.items()]
        rows += [(item, f"N{at}", "nonreader", score) for at, score in enumerate(others)]
    table = pd.DataFrame(rows, columns=["item", "rater", "stage", "score"])
    ratings = bi.read_ratings(table, rater="rater", stage="stage", best="high", scale=[1, 2, 3])
    prior = {name: bi.LogNormal(*values) for name, values in LOG_NORMAL.items()}
    prior |= {"rater_mean": bi.HalfNormal(0.8), "thresholds": CONCENTRATION}
    fit = bi.fit_panel(ratings, prior=prior, n_draws=8000, progress=False, seed=1)
    return fit.idata["posterior"], fit.diagnostics.ess_bulk


def limits_and_size(reference, name, ess):
    """The reference's quantiles, and the effective draws of a comparison with them."""
    weight = reference["weight"]
    limits = np.quantile(reference[name], PROBABILITIES, weights=weight, method="inverted_cdf")
    return limits, 1 / (1 / ess + (weight**2).sum() / weight.sum() ** 2)


@pytest.mark.parametrize("name", [*LATER, "sd_rater", "sd_residual"])
def test_the_posterior_matches_importance_sampling(posterior, reference, name):
    draws, ess = posterior
    assert_quantiles(draws[name], *limits_and_size(reference, name, ess), PROBABILITIES)


def test_the_prior_alone_would_fail_that_check(posterior, reference):
    draws, _ = from_the_prior(np.random.default_rng(2), 20_000)
    for name in LATER:
        limits, size = limits_and_size(reference, name, posterior[1])
        with pytest.raises(AssertionError):
            assert_quantiles(draws[name], limits, size, PROBABILITIES)


def test_both_steps_of_a_two_step_fit_use_the_first_steps_anchor(monkeypatch):
    ratings, _ = bi.simulate_panel(
        n_panels=5, n_items=25, n_raters=6, share_discussed=0, sd_shift=1, seed=1
    )
    sent = []

    def sample(program, data, **options):
        sent.append((data["n_varying"], data["anchor"]))
        return real(program, data, **options)

    real = engine.sample
    monkeypatch.setattr(engine, "sample", sample)
    monkeypatch.setattr(two_step, "first_step_panels", lambda *_: np.arange(3))
    with ThreadPoolExecutor(1) as executor:
        bi.fit_panel(ratings, method="two_step", executor=executor, progress=False, seed=1)

    def anchor(scores):
        """Counted from the worst score, which is 9."""
        return 1 + np.argmin([abs(np.mean(scores >= point) - 0.5) for point in range(9, 1, -1)])

    scores = ratings.table.groupby("panel")["score"]
    assert scores.apply(anchor).nunique() > 1
    first = anchor(ratings.table.query("panel <= 'S3'")["score"])
    assert sent == [(3, first), (1, first), (1, first)]
