from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import further
from scipy import integrate, special, stats
from support import covariance, from_rows, read, uneven

import bayesirr as bi


def marginal(table, var_item, var_rater):
    """The dense likelihood, with a flat mean and 1/SD on the total, which the variances share."""
    y = table["score"].to_numpy()
    precision = np.linalg.inv(covariance(table, var_item, var_rater, 1 - var_item - var_rater))
    total = precision.sum(axis=(-1, -2))
    squares = precision @ y @ y - (precision.sum(axis=-1) @ y) ** 2 / total
    return np.sqrt(np.linalg.det(precision) / total) * squares ** (-(len(y) - 1) / 2)


@pytest.mark.parametrize("shapes", [(1, 1), (0.5, 0.5), (2, 7)])
def test_the_factor_matches_a_dense_integral(shapes):
    table = uneven(3, sd_item=0.5)
    ratio = lambda p: marginal(table, stats.beta.ppf(p, *shapes), 0) / marginal(table, 0, 0)  # noqa: E731
    found = bi.evidence_for_zero(read(table), priors=bi.BetaIRR(*shapes))
    assert 1 / found.bayes_factor == pytest.approx(integrate.quad(ratio, 0, 0.99999)[0], rel=1e-4)


def test_the_crossed_factor_matches_a_dense_integral():
    table = uneven(4, sd_item=0.7, sd_rater=1)
    grid = (np.arange(80) + 0.5) / 80
    irr, share = np.meshgrid(grid, grid)
    expected = (
        marginal(table, 0 * grid, grid).mean() / marginal(table, irr, (1 - irr) * share).mean()
    )
    found = bi.evidence_for_zero(read(table), model="crossed").bayes_factor
    assert found == pytest.approx(expected, rel=0.02)


def test_the_binary_factor_matches_a_plain_integral():
    counts = {(0, 0): 40, (0, 1): 9, (1, 1): 3}
    ratings = from_rows([pair for pair, n in counts.items() for _ in range(n)])
    grid = (np.arange(400) + 0.5) / 400
    p, irr = np.meshgrid(stats.beta.ppf(grid, 0.5, 0.5), np.r_[0, grid])
    apart = p * (1 - p) * (1 - irr)
    likelihood = ((1 - p - apart) ** 40 * apart**9 * (p - apart) ** 3).mean(axis=1)
    found = bi.evidence_for_zero(ratings)
    assert found.kind == "ordinal"
    assert found.bayes_factor == pytest.approx(likelihood[0] / likelihood[1:].mean(), rel=0.1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("aibs", 8.845e-6),
        further("conference", 7.528e-5),
        further("dyestuff", 0.08395),
        further("dyestuff2", 5.995),
    ],
)
def test_known_factors(data_set, name, expected):
    assert bi.evidence_for_zero(data_set(name)).bayes_factor == pytest.approx(expected, rel=2e-4)


def test_a_slice_is_never_evidence_that_review_is_arbitrary(public):
    top = bi.restrict(public("aibs"), share=0.2)
    found = bi.evidence_for_zero(top)
    assert found.bayes_factor == pytest.approx(8.115, rel=2e-4)
    undeclared = bi.read_ratings(bi.restrict(public("nih"), share=0.2).table)
    for result in (found, bi.prior_sensitivity(top), bi.evidence_for_zero(undeclared)):
        assert "evidence for zero" not in str(result) and "no guide" in str(result)
    sweep = bi.range_restriction(public("aibs"), shares=[0.2, 1], keep="top", engine="exact")
    np.testing.assert_allclose(sweep.evidence["bayes_factor"], [8.115, 8.845e-6], rtol=2e-4)
    assert sweep.evidence["local"].tolist() == [True, False]


def test_severity_is_not_taken_for_evidence_of_zero():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(40, 1)) + rng.normal(0, 0.5, (40, 3)) + [-2, 0, 2]
    found = bi.evidence_for_zero(from_rows(scores))
    assert found.bayes_factor > 3 and "evidence for zero" not in str(found)
    assert "extreme evidence against zero" in found.reading


@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1e6]))
def test_the_factor_has_no_unit(seed, unit):
    table = uneven(seed)
    first, second = (read(table.assign(score=table["score"] * x)) for x in (1, unit))
    factors = [bi.evidence_for_zero(x).log_bayes_factor for x in (first, second)]
    assert factors[0] == pytest.approx(factors[1], abs=1e-6)


def test_a_huge_round_has_a_finite_factor_that_laplaces_method_confirms():
    ratings = bi.simulate_ratings(n_items=100_000, n_raters=2, irr=0.3, seed=1)
    items = ratings.items
    n = ratings.n_items
    ratio = 2 * items.mean.var(ddof=1) / (items.within.sum() / n)
    irr = (ratio - 1) / (ratio + 1)
    gain = -n / 2 * np.log(1 - irr**2) + 0.5 * np.log(2 * np.pi * (1 - irr**2) ** 2 / n)
    assert bi.evidence_for_zero(ratings).log_bayes_factor == pytest.approx(-gain, abs=0.5)


def plain_agreement(rows, n_categories):
    """Every coefficient from its definition, pair by pair."""
    paired = [row for row in rows if len(row) > 1]
    pool = [x for row in paired for x in row]
    rank = dict(zip(pool, stats.rankdata(pool), strict=True))

    def alpha(distance):
        seen = sum(distance(a, b) / (len(r) - 1) for r in paired for a, b in permutations(r, 2))
        return 1 - (len(pool) - 1) * seen / sum(distance(a, b) for a, b in permutations(pool, 2))

    exact, near = (
        np.mean([np.mean([abs(a - b) <= gap for a, b in permutations(r, 2)]) for r in paired])
        for gap in (0, 1)
    )
    shares = np.mean([np.bincount(row, minlength=9) / len(row) for row in rows], axis=0)
    chances = shares @ shares, shares @ (1 - shares) / (n_categories - 1)
    alphas = [lambda a, b: a != b, lambda a, b: (rank[a] - rank[b]) ** 2, lambda a, b: (a - b) ** 2]
    return [exact, near, *map(alpha, alphas), *((exact - x) / (1 - x) for x in chances)]


@given(st.lists(st.lists(st.sampled_from([1, 2, 3, 5]), min_size=1, max_size=5), max_size=12))
def test_agreement_follows_its_definitions(rows):
    rows = [[1, 2], [3, 3, 5], *rows]
    found = bi.agreement(from_rows(rows, scale=range(1, 6)), n_boot=0).summary()["estimate"]
    np.testing.assert_allclose(found, plain_agreement(rows, 5), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        further("essays", [0.234823, 0.582645, 0.583220]),
        further("conference", [0.160937, 0.501842, 0.551216]),
    ],
)
def test_alphas_match_the_krippendorff_package(data_set, name, expected):
    found = bi.agreement(data_set(name), n_boot=0).summary().filter(like="alpha", axis=0)
    np.testing.assert_allclose(found["estimate"], expected, atol=1e-6)


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.1, 0.2, 0.3, 0.4]])
def test_agreement_intervals_cover(shares):
    rng = np.random.default_rng(1)

    def summary(n_items, n_boot):
        latent = (rng.normal(size=(n_items, 1)) + rng.normal(size=(n_items, 3))) / 2**0.5
        score = np.searchsorted(special.ndtri(np.cumsum(shares)[:-1]), latent).ravel()
        table = pd.DataFrame({"item": np.arange(3 * n_items) // 3, "score": score})
        ratings = bi.read_ratings(table, scale=range(len(shares)))
        return bi.agreement(ratings, n_boot=n_boot, seed=1).summary().drop("within_one")

    truth = summary(200_000, 0)["estimate"]
    rounds = [summary(50, 400) for _ in range(150)]
    held = np.mean([truth.between(x["lower"], x["upper"]) for x in rounds], axis=0)
    assert (held > 0.89).all()


def test_perfect_agreement_on_few_items_is_not_certain():
    found = bi.agreement(from_rows([[1, 1], [2, 2], [1, 1], [2, 2]]), seed=1).summary()
    assert (found["estimate"] == 1).all() and found.loc["kappa", "lower"] < 0.5


def test_one_step_is_that_of_the_raters_own_scale():
    assert bi.agreement(from_rows([[3, 7], [5, 6], [8, 9]])).summary().loc[
        "within_one", "estimate"
    ] == pytest.approx(2 / 3)
    table = pd.DataFrame({"item": list("aabb"), "x": [1, 2, 1, 3], "y": [1, 2, 2, 3]})
    found = bi.agreement(bi.read_ratings(table, score=["x", "y"]))
    assert found.step == 1 and found.summary().loc["within_one", "estimate"] == 0.5
