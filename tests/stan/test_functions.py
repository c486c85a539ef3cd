"""Each function in stan_models/functions/ against a plain one. `test_NAME` checks `NAME`."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scales import score_irr
from scipy import linalg, special, stats

from bayesirr.models.ordinal.likelihood import merit_grid
from bayesirr.stan.compiler import executable, source_folder
from bayesirr.stan.loading import load_program

pytestmark = pytest.mark.stan

DEFINITION = re.compile(r"^\w[\w\[\], ]* (\w+)\(([^)]*)\)\s*\{", re.MULTILINE)
TEXTS = [file.read_text("utf-8") for file in sorted((source_folder() / "functions").glob("*.stan"))]
SOURCE = "\n".join(text for text in TEXTS if DEFINITION.search(text))
# Each function's arguments, as their types and names.
FUNCTIONS = {
    name: [argument.strip().removeprefix("data ").rsplit(" ", 1) for argument in listed.split(",")]
    for name, listed in DEFINITION.findall(SOURCE)
}
DECLARATIONS = {
    "int": "int {0};",
    "real": "real {0};",
    "vector": "int size_{0}; vector[size_{0}] {0};",
    "array[] int": "int size_{0}; array[size_{0}] int {0};",
    "array[] real": "int size_{0}; array[size_{0}] real {0};",
}
ROOM = 64
# At probe = 0 the log density is what the function added, and its gradient is the result.
HARNESS = """
functions {{
  {source}
  vector padded(vector x) {{
    return append_row(rows(x), append_row(x, zeros_vector({room} - 1 - rows(x))));
  }}
  vector padded(matrix x) {{ return padded(to_vector(x)); }}
  vector padded(real x) {{ return padded([x]'); }}
}}
data {{ int which; {declarations} }}
parameters {{ vector[{room}] probe; }}
transformed parameters {{ vector[{room}] result; {calls} }}
model {{ target += dot_product(probe, result); }}
"""


class Answer(NamedTuple):
    value: np.ndarray
    added: float


def harness():
    declarations = []
    calls = []
    for which, (name, arguments) in enumerate(FUNCTIONS.items()):
        declarations += [DECLARATIONS[kind].format(f"{label}_{which}") for kind, label in arguments]
        listed = ", ".join(f"{label}_{which}" for _, label in arguments)
        if name.endswith("_lpdf"):
            listed = listed.replace(",", " |", 1)
        calls.append(f"if (which == {which}) result = padded({name}({listed}));")
    return HARNESS.format(
        source=SOURCE, room=ROOM, declarations="\n".join(declarations), calls="\n".join(calls)
    )


@pytest.fixture(scope="module")
def call():
    """Calls a Stan function by name."""
    program = load_program(executable("harness", harness(), optimised=False))
    blank = {}
    for which, arguments in enumerate(FUNCTIONS.values()):
        for kind, label in arguments:
            blank[f"{label}_{which}"] = 0 if kind in ("int", "real") else []
            blank[f"size_{label}_{which}"] = 0

    def run(name, *values):
        which = list(FUNCTIONS).index(name)
        data = blank | {"which": which}
        for (_, label), value in zip(FUNCTIONS[name], values, strict=True):
            data[f"{label}_{which}"] = np.asarray(value).tolist()
            data[f"size_{label}_{which}"] = np.size(value)
        found = program.log_prob({"probe": np.zeros(ROOM)}, data, sig_figs=17)
        added, size, *result = found.iloc[0]
        return Answer(np.array(result[: int(size)]), added)

    return run


def log_jacobian(function, x, step=1e-5):
    """The log of the absolute determinant, by central differences."""
    x = np.atleast_1d(x)
    slopes = [(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))]
    return np.linalg.slogdet(slopes)[1]


def assert_same_but_for_a_constant(found, expected):
    gaps = np.ravel(found) - np.ravel(expected)
    assert_allclose(gaps, gaps[0], rtol=0, atol=1e-6, equal_nan=False)


def assert_transform(stan, plain, points):
    """A function of one number has the plain one's values, and adds its log slope."""
    answers = [stan(x) for x in points]
    assert_allclose([answer.value[0] for answer in answers], plain(np.array(points)))
    assert_same_but_for_a_constant(
        [answer.added for answer in answers], [log_jacobian(plain, x) for x in points]
    )


def test_every_function_has_a_check():
    # A definition ends at a brace in the first column, so none can slip past the pattern.
    assert len(re.findall(r"^\}", "\n".join(TEXTS), re.MULTILINE)) == len(FUNCTIONS)
    assert [name for name in FUNCTIONS if f"test_{name}" not in globals()] == []


# priors.stan

FAMILIES = {
    (1, 2.0, 4.0): stats.t(4, scale=2).logpdf,
    (2, 2.0, 1.0): stats.halfnorm(scale=2).logpdf,
    (3, 2.0, 1.0): stats.expon(scale=2).logpdf,
    (4, 2.0, 1.0): stats.uniform(scale=2).logpdf,
    (5, 3.0, 2.0): lambda sd: stats.invgamma.logpdf(sd**2, 3, scale=2) + np.log(2 * sd),
    (6, 2.0, 0.5): stats.lognorm(0.5, scale=2).logpdf,
}
SDS = np.array([[0.4, 1.1, 0.7], [0.9, 0.2, 1.3], [1.7, 0.6, 0.1]])


@pytest.mark.parametrize("prior", FAMILIES)
def test_sd_log_prior(call, prior):
    found = [call("sd_log_prior", sd, *prior).value for sd in SDS[:, 0]]
    assert_same_but_for_a_constant(found, FAMILIES[prior](SDS[:, 0]))


@pytest.mark.parametrize("prior", FAMILIES)
def test_chosen_lpdf(call, prior):
    found = [call("chosen_lpdf", sd, prior).value for sd in SDS[:, 0]]
    assert_same_but_for_a_constant(found, FAMILIES[prior](SDS[:, 0]))


def irr_and_angle(sd_item, noise):
    """What has a Beta prior and, if there are two noise SDs, what has a uniform one."""
    irr = sd_item**2 / (sd_item**2 + noise @ noise)
    return np.r_[irr, np.arctan2(noise[1:], noise[0])]


@pytest.mark.parametrize("n", [1, 2])
def test_beta_irr_lpdf(call, n):
    def plain(ratios):
        density = stats.beta.logpdf(irr_and_angle(1, ratios)[0], 2.5, 4)
        return density + log_jacobian(lambda x: irr_and_angle(1, x), ratios)

    found = [call("beta_irr_lpdf", ratios, [2.5, 4]).value for ratios in SDS[:, :n]]
    assert_same_but_for_a_constant(found, [plain(ratios) for ratios in SDS[:, :n]])


@pytest.mark.parametrize("n", [2, 3])
def test_sds_log_prior(call, n):
    priors = list(FAMILIES)[:n]
    found = [call("sds_log_prior", sds, *zip(*priors, strict=True), []).value for sds in SDS[:, :n]]
    expected = sum(FAMILIES[prior](SDS[:, at]) for at, prior in enumerate(priors))
    assert_same_but_for_a_constant(found, expected)

    def stated(sds):
        return np.r_[np.linalg.norm(sds), irr_and_angle(sds[0], sds[1:])]

    def plain(sds):
        total, irr, *_ = stated(sds)
        density = stats.expon.logpdf(total, scale=2) + stats.beta.logpdf(irr, 2.5, 4)
        return density + log_jacobian(stated, sds)

    found = [call("sds_log_prior", sds, [3], [2], [1], [2.5, 4]).value for sds in SDS[:, :n]]
    assert_same_but_for_a_constant(found, [plain(sds) for sds in SDS[:, :n]])


# coordinates.stan


def softplus(x):
    return np.log(1 + np.exp(x))


def bent(sd, most, width):
    """A smooth minimum of `sd` and `most`."""
    return (sd ** (-1 / width) + most ** (-1 / width)) ** -width


def test_below_jacobian(call):
    assert_transform(
        lambda x: call("below_jacobian", x, 0.7, 0.3),
        lambda x: np.log(bent(np.exp(x), np.exp(0.7), 0.3)),
        [-3, 0.5, 1.5],
    )


def test_ratio_jacobian(call):
    assert_transform(
        lambda z: call("ratio_jacobian", z, 0.5, 0.3, 4),
        lambda z: np.sqrt((np.exp(0.3 * softplus(0.5 + z)) - 1) / 4),
        [-6, -1, 0.2, 5],
    )


@pytest.mark.parametrize(
    ("limits", "most"),
    [
        ([0, 0, 0], lambda ratios: np.inf),
        ([1.5, 0, 2], lambda ratios: min(1.5 / ratios[0], 2)),
        ([2], lambda ratios: 2 / np.linalg.norm(ratios)),
    ],
)
def test_capped_jacobian(call, limits, most):
    def sds(x):
        ratios = np.r_[x[1:], 1]
        return ratios * bent(np.exp(x[0]), most(ratios), 0.3)

    points = np.array([[-2, 0.4, 1.1], [0.3, 1.6, 0.2], [1.5, 0.5, 2.0]])
    answers = [call("capped_jacobian", x[0], np.r_[x[1:], 1], limits, 0.3) for x in points]
    for answer, x in zip(answers, points, strict=True):
        assert_allclose(answer.value, sds(x)[-1])
        assert_allclose(answer.added, log_jacobian(sds, x), atol=1e-6)


@pytest.mark.parametrize("limit", [0, 2])
def test_positive_jacobian(call, limit):
    assert_transform(
        lambda x: call("positive_jacobian", x, limit),
        lambda x: bent(np.exp(x), limit or np.inf, 0.2),
        [-3, 0.5, 1.5],
    )


@pytest.mark.parametrize("limit", [0, 0.3])
def test_small_sd_jacobian(call, limit):
    assert_transform(
        lambda x: call("small_sd_jacobian", x, limit),
        lambda x: bent(0.05 * softplus(x), limit or np.inf, 0.2),
        [-4, 1, 9],
    )


Z = np.array([-1.2, 0.3, 2.0])
GUESS = np.array([0.5, -1.0, 2.0])
PRECISION = np.array([0.0, 0.8, 30.0])


def conjugate_posterior(sd):
    """Of N(0, sd²) effects, each measured as GUESS with PRECISION."""
    shrinkage = sd**2 * PRECISION / (1 + sd**2 * PRECISION)
    return stats.norm(shrinkage * GUESS, sd * np.sqrt(1 - shrinkage))


def test_effect_spread(call):
    assert_allclose(call("effect_spread", 0.7, PRECISION).value, conjugate_posterior(0.7).std())


def test_placed(call):
    posterior = conjugate_posterior(0.7)
    found = call("placed", Z, posterior.std(), GUESS, PRECISION).value
    assert_allclose(found, posterior.ppf(stats.norm.cdf(Z)))


def test_effects_jacobian(call):
    def plain(z):
        return conjugate_posterior(0.7).ppf(stats.norm.cdf(z))

    answer = call("effects_jacobian", Z, 0.7, GUESS, PRECISION)
    assert_allclose(answer.value, plain(Z))
    assert_allclose(answer.added, log_jacobian(plain, Z), atol=1e-6)


# parts.stan


def test_part_means_jacobian(call):
    """With exact evidence, z is standard normal just when the means have their posterior."""
    sizes = np.array([3.0, 5, 9, 4, 6])
    guess = np.array([0.4, -0.8, 0.1, 1.2, -0.3])
    precision = np.array([2.0, 7, 4, 1, 3])
    rng = np.random.default_rng(1)
    totals = np.array([sizes * (np.arange(5) < 3), sizes * (np.arange(5) >= 3)])
    basis = linalg.null_space(totals)
    found = []
    expected = []
    for sd in (0.3, 0.3, 1.5, 1.5):
        z = rng.standard_normal(5)
        means, added = call("part_means_jacobian", z, sd, guess, precision, sizes, [1, 4, 6])
        assert_allclose(totals @ means, 0, atol=1e-12)
        covariance = np.linalg.inv(basis.T * (precision + sd**-2) @ basis)
        posterior = stats.multivariate_normal(
            covariance @ basis.T @ (precision * guess), covariance
        )
        found.append(posterior.logpdf(basis.T @ means) + added)
        expected.append(stats.norm.logpdf(z).sum())
    assert_same_but_for_a_constant(found, expected)


def test_part_means_lpdf(call):
    basis = linalg.null_space([[3.0, 5, 9]])
    points = [(0.5, [0.3, -1.0]), (2.0, [0.3, -1.0]), (1.1, [0.9, 0.2])]
    assert_same_but_for_a_constant(
        [call("part_means_lpdf", basis @ x, sd, 1).value for sd, x in points],
        [stats.norm.logpdf(x, 0, sd).sum() for sd, x in points],
    )


# ordinal.stan

LOW = np.array([-1e3, -0.4, 0.6])
HIGH = np.array([-0.4, 0.6, 1e3])


def log_inside(low, high, centre, sd):
    normal = stats.norm(centre, sd)
    upper_tail = normal.sf(low) - normal.sf(high)
    return np.log(np.where(low > centre, upper_tail, normal.cdf(high) - normal.cdf(low)))


def latent_scores(z, low, high, centre, sd):
    """Scores at the quantiles that `z` names, and their log density as a density of `z`."""

    def scores(z):
        ends = (low - centre) / sd, (high - centre) / sd
        return stats.truncnorm.ppf(stats.norm.cdf(z), *ends, centre, sd)

    density = stats.norm.logpdf(scores(z), centre, sd).sum() + log_jacobian(scores, z)
    # Stan leaves out the normal's constant.
    return scores(z), density + len(z) * np.log(2 * np.pi) / 2


def test_interval_log_probability(call):
    low = np.array([-1e3, -1, 0.4, 30, -50])
    high = np.array([0, 1, 0.41, 1e3, -49])
    found = call("interval_log_probability", low, high, np.full(5, 0.5), np.full(5, 2)).value
    assert_allclose(found, log_inside(low, high, 0.5, 2))
    assert np.isfinite(call("interval_log_probability", [90], [91], [0], [1]).value).all()


@pytest.mark.parametrize("centre", [[0.3, 0.1, -0.5], [6, -7, -9], [-4, 0.5, 5]])
def test_latent_lp(call, centre):
    sd = np.array([0.5, 1.0, 1.5])
    scores, density = latent_scores(Z, LOW, HIGH, np.array(centre), sd)
    answer = call("latent_lp", Z, LOW, HIGH, centre, sd)
    assert_allclose(answer.value + centre, scores)
    assert_allclose(answer.added, density, atol=1e-6)


def stick_shares(x):
    shares = []
    for part in special.expit(x):
        shares.append(part * (1 - sum(shares)))
    return np.array([*shares, 1 - sum(shares)])


def test_log_shares_jacobian(call):
    answer = call("log_shares_jacobian", Z)
    assert_allclose(np.exp(answer.value), stick_shares(Z))
    assert_allclose(answer.added, log_jacobian(lambda x: stick_shares(x)[:-1], Z), atol=1e-6)


def test_normal_cuts(call):
    assert_allclose(stats.norm.cdf(call("normal_cuts", Z).value), stick_shares(Z).cumsum()[:-1])
    assert np.isfinite(call("normal_cuts", [-60, 0]).value).all()


@pytest.mark.parametrize(("n_cuts", "anchor"), [(1, 1), (4, 1), (4, 3), (4, 4)])
def test_panel_cuts(call, n_cuts, anchor):
    rng = np.random.default_rng(1)
    cuts = np.sort(rng.normal(size=n_cuts))
    shift, stretch = rng.normal(size=(2, 3))
    gap = rng.normal(size=(n_cuts - 1, 3))
    gaps = np.indices((3, n_cuts - 1)).reshape(2, -1) + 1
    cut, panel = np.indices((n_cuts, 3)).reshape(2, -1)
    places = *gaps, panel + 1, panel * (n_cuts - 1) + cut + 1
    found = call("panel_cuts", cuts, anchor, shift, stretch, gap.T.ravel(), *places).value
    found = found.reshape(n_cuts, 3)
    assert_allclose(found[anchor - 1], cuts[anchor - 1] + shift)
    assert_allclose(np.diff(found, axis=0), np.diff(cuts)[:, None] * np.exp(stretch + gap))


# stages.stan

# Three items, with three latent scores, one and two.
START = [1, 4, 5, 7]
GROUPS = [[0, 1, 2], [3], [4, 5]]
LATENT = np.array([0.9, -0.6, 0.2, 1.4, -1.1, 0.5])
DISCUSSION = np.array([0.4, -0.3, 0.8])
FROM_DISCUSSION = LATENT - np.repeat(DISCUSSION, np.diff(START))


def dirichlet_average(values, alpha, sd):
    """The mean and SD of a Dirichlet-weighted average plus noise."""
    weights = stats.dirichlet(alpha)
    return weights.mean() @ values, np.sqrt(values @ weights.cov() @ values + sd**2)


def test_times(call):
    assert_allclose(call("times", 3, [1, -2]).value, [3, -6])


@pytest.mark.parametrize("n", [0, 1, 3])
def test_joined(call, n):
    assert_allclose(call("joined", Z[:n], Z[n:]).value, Z)


def test_group_sums(call):
    assert_allclose(call("group_sums", [1, 2, 4, 8], [1, 4, 4, 5, 5]).value, [7, 0, 8, 0])


def test_average_sd(call):
    alpha = np.array([0.3, 1.2, 2.0])
    first = np.average(Z, weights=alpha)
    second = np.average(Z**2, weights=alpha)
    found = call("average_sd", [first], [second], [alpha.sum()], 0.4).value
    assert_allclose(found, dirichlet_average(Z, alpha, 0.4)[1])


@pytest.mark.parametrize("n_plain", [0, 1, 2])
def test_pre_scores_lp(call, n_plain):
    merit = np.array([0.2, -0.7, 1.1])
    bias = np.array([-0.5, 0.3, 0.1])
    sd = np.array([0.8, 1.2, 0.6])
    each = np.array([LOW, HIGH, merit + bias, sd])
    scores, density = latent_scores(Z[n_plain:], *each[:, n_plain:])
    count = np.array([1, 3])[:n_plain]
    answer = call("pre_scores_lp", Z[n_plain:], LOW, HIGH, merit, bias, sd, count)
    assert_allclose(answer.value + merit[n_plain:], scores)
    assert_allclose(answer.added, density + count @ log_inside(*each[:, :n_plain]), atol=1e-6)


def test_post_scores_lp(call):
    own, discussion, other = 1.3, 0.7, 0.4
    readers = np.array([1, 3, 4])
    moments = []
    for reader, group, pull in zip(readers, GROUPS, DISCUSSION, strict=True):
        alpha = [own if at == reader else other for at in group]
        moments.append(dirichlet_average(np.r_[LATENT[group], pull], [*alpha, discussion], 0.3))
    scores, density = latent_scores(Z, LOW, HIGH, *np.transpose(moments))

    design = [1, 2, 3], readers + 1, [2, 0, 1], DISCUSSION, FROM_DISCUSSION, START
    answer = call("post_scores_lp", Z, LOW, HIGH, *design, own, discussion, other, 0.3)
    assert_allclose(answer.value + DISCUSSION, scores)
    assert_allclose(answer.added, density, atol=1e-6)


def test_nonreader_log_probability(call):
    discussion, reader = 0.7, 0.4
    items = np.array([2, 0, 0])
    moments = []
    for item in items:
        values = np.r_[DISCUSSION[item], LATENT[GROUPS[item]]]
        alpha = np.r_[discussion, np.full(len(GROUPS[item]), reader)]
        moments.append(dirichlet_average(values, alpha, 0.3))

    design = items + 1, DISCUSSION, FROM_DISCUSSION, START, np.diff(START)
    found = call("nonreader_log_probability", LOW, HIGH, *design, discussion, reader, 0.3).value
    assert_allclose(found, log_inside(LOW, HIGH, *np.transpose(moments)))


# patterns.stan

CUTS = np.array([-0.4, 0.9])


def test_merit_step(call):
    assert_allclose(call("merit_step", 0.8, 3).value, 1.2 / np.sqrt(1 + 3 * 0.64))


def test_next_node(call):
    found = [call("next_node", j, 0.1, CUTS, 0.25).value[0] for j in (-30, -7, -2, -1, 11)]
    assert found == [-7, -6, -1, 6, 12]


@pytest.mark.parametrize("ratio", [0.01, 1.5, 40, 3000])
def test_merit_nodes(call, ratio):
    step = 1.2 / np.sqrt(1 + 2 * ratio**2)
    assert_allclose(call("merit_nodes", step, ratio, CUTS).value, merit_grid(ratio, CUTS, 2)[0])


@pytest.mark.parametrize("ratio", [0.01, 1.5, 40, 3000])
def test_merit_weights(call, ratio):
    """Averaged over merit, a score is below a threshold as often as a standard normal is."""
    nodes = merit_grid(ratio, CUTS, 2)[0]
    weights = call("merit_weights", nodes, 1.2 / np.sqrt(1 + 2 * ratio**2)).value
    below = stats.norm.cdf(CUTS * np.hypot(1, ratio) - ratio * nodes[:, None])
    assert_allclose(weights @ below, stats.norm.cdf(CUTS), rtol=5e-5)


def test_point_probabilities(call):
    centre = np.array([-20, 0.1, 2, 20])
    low, high = (np.r_[-np.inf, CUTS] - centre[:, None], np.r_[CUTS, np.inf] - centre[:, None])
    expected = np.where(
        low > 0,
        stats.norm.sf(low) - stats.norm.sf(high),
        stats.norm.cdf(high) - stats.norm.cdf(low),
    )
    assert_allclose(call("point_probabilities", CUTS, centre).value, expected.ravel())


def test_covariance_slope(call):
    steps = np.array([1.0, 2.5])
    pair = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]])
    expected = steps @ [[pair.pdf([a, b]) for a in CUTS] for b in CUTS] @ steps
    assert_allclose(call("covariance_slope", 0.6, CUTS, steps).value, expected)


def test_at_nodes(call):
    nodes = np.array([-1, 0.3])
    below = stats.norm.cdf(np.r_[-np.inf, CUTS, np.inf] * np.hypot(1, 0.7), 0.7 * nodes[:, None])
    assert_allclose(call("at_nodes", nodes, 0.7, CUTS).value, np.diff(below).ravel())


def test_beta_on_scores(call):
    def irr(ratio):
        return score_irr(np.squeeze(ratio**2 / (1 + ratio**2)), CUTS)[None]

    ratios = [0.3, 1.0, 2.5]
    found = [call("beta_on_scores", x, CUTS, [0, 1, 2], [2, 4]).value[0] for x in ratios]
    expected = [stats.beta.logpdf(irr(x)[0], 2, 4) + log_jacobian(irr, x) for x in ratios]
    assert np.ptp(np.subtract(found, expected)) < 1e-4
