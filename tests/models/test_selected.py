import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import from_rows, irr_of, with_stan

import bayesirr as bi
from bayesirr.models.fitting import choose_model
from bayesirr.models.one_way.likelihood import OneWayData
from bayesirr.models.selected.cut import Cut
from bayesirr.models.selected.normal import selected_data

FIVE = (-1.3, -0.4, 0.4, 1.3)


def whole_scores(seed, n_items=400, cuts=FIVE, rho=0.4, n_raters=3):
    rng = np.random.default_rng(seed)
    latent = rng.normal(0, np.sqrt(rho), (n_items, 1))
    latent = latent + rng.normal(0, np.sqrt(1 - rho), (n_items, n_raters))
    return 1.0 + np.searchsorted(cuts, latent)


def true_irr(**options):
    return np.corrcoef(whole_scores(0, 500_000, n_raters=2, **options).T)[0, 1]


def past_payline(rows, line, **options):
    """The ratings of items whose mean reaches the line, and the selection that says so."""
    kept = [row for row in rows if np.mean(row) >= line]
    return from_rows(kept, best="high", **options), bi.Selected("top", share=len(kept) / len(rows))


def model_of(kept, selected, **options):
    return choose_model(kept, "one_way", selected=selected, **options)


def uneven_slice(**options):
    rows = [row[: 1 + at % 4] for at, row in enumerate(whole_scores(1, 120, n_raters=4))]
    return past_payline(rows, 3.5, **options)


def plain_log_likelihood(kept, share, values, latent_irr, cuts):
    """By listing every way to score an item, on a fine grid of merit."""
    merit = np.linspace(-7, 7, 561)
    edges = np.r_[-np.inf, cuts, np.inf][:, None]
    below = stats.norm.cdf(edges, np.sqrt(latent_irr) * merit, np.sqrt(1 - latent_irr))
    chances = dict(zip(values, np.diff(below, axis=0), strict=True))

    def chance(row):
        return np.average(np.prod([chances[x] for x in row], axis=0), weights=stats.norm.pdf(merit))

    rows = [kept.score[kept.item.codes == at] for at in range(kept.n_items)]
    line = min(row.mean() for row in rows)
    used = [row for row in rows if row.mean() > line]
    above = {
        n: sum(chance(row) for row in itertools.product(values, repeat=n) if np.mean(row) > line)
        for n in {len(row) for row in used}
    }
    overall = stats.hmean([above[len(row)] for row in used])
    n_unseen = len(rows) / share - len(used)
    within = sum(np.log(chance(row) / above[len(row)]) for row in used)
    return within + len(used) * np.log(overall) + n_unseen * np.log1p(-overall)


@pytest.mark.stan
def test_the_program_has_the_plain_likelihood():
    kept, selected = uneven_slice(scale=(1, 2, 3, 4, 5))
    fit = bi.fit_irr(kept, selected=selected, seed=1)
    draws = fit.run.spaced(5)
    ratio = draws["latent_sd_item"] * np.exp(-draws["extrapolation"] / 2)
    expected = [
        plain_log_likelihood(kept, selected.share, range(1, 6), r**2 / (1 + r**2), cuts)
        for r, cuts in zip(ratio, draws["thresholds"], strict=True)
    ]
    np.testing.assert_allclose(draws["log_likelihood"], expected, atol=0.005)


def test_the_approximation_has_the_plain_likelihood_and_its_slope():
    kept, selected = uneven_slice(scale=(1, 2, 3, 4, 5))
    found = model_of(kept, selected).likelihood
    expected = plain_log_likelihood(kept, selected.share, range(1, 6), 0.5, FIVE)
    assert found.log_likelihood(1.0, np.array(FIVE))[0] == pytest.approx(expected, abs=0.005)
    at = np.r_[1.0, found.spacing.centre]
    steps = 1e-4 * np.eye(len(at))
    slope = [(found._objective(at + h)[0] - found._objective(at - h)[0]) / 2e-4 for h in steps]
    np.testing.assert_allclose(found._objective(at)[1], slope, atol=0.01)


@pytest.mark.parametrize("family", ["ordinal", "normal"])
def test_how_ties_were_broken_does_not_reach_the_likelihood(family):
    scores = whole_scores(2)
    declared = {"best": "high", "scale": (1, 2, 3, 4, 5)}
    sums = scores.sum(axis=1)
    n_kept = np.sum(sums > 11) + np.sum(sums == 11) // 2
    slices = [
        from_rows(scores[sums >= 11], **declared),
        bi.restrict(from_rows(scores, **declared), share=n_kept / 400),
        from_rows(scores[np.argsort(-sums, kind="stable")[:n_kept]], **declared),
    ]
    found = []
    for kept in slices:
        model = model_of(kept, bi.Selected("top", share=kept.n_items / 400))
        if family == "ordinal":
            found.append([model.likelihood.log_likelihood(0.8, np.array(FIVE))[0]])
        else:
            scale = OneWayData.of(kept.items)
            data = selected_data(kept, scale, Cut.of(kept, "top", model.share))
            assert data["cuts"] * scale.unit + scale.centre == pytest.approx([11.5 / 3])
            found.append([data["n_unseen"], data["cell_count"].sum()])
    np.testing.assert_allclose(found[1:], [found[0]] * 2)


@pytest.mark.parametrize("scale", [None, (1, 2, 3, 4, 5)])
@pytest.mark.parametrize(
    ("unit", "keep", "best"),
    [(0.01, "top", "high"), (1000, "bottom", "low"), (-1, "top", "low"), (-1, "bottom", "high")],
)
def test_the_unit_and_the_direction_do_not_reach_stan(scale, unit, keep, best):
    kept, selected = uneven_slice(scale=scale)
    moved = replace(
        kept,
        score=unit * kept.score,
        best=best,
        scale=scale and tuple(sorted(unit * float(x) for x in scale)),
    )
    expected = model_of(kept, selected)._stan_data()
    found = model_of(moved, bi.Selected(keep, share=selected.share))._stan_data()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, err_msg=name)


@pytest.mark.stan
def test_the_unit_does_not_change_a_fit_to_continuous_scores():
    kept = bi.restrict(bi.simulate_ratings(n_items=200, irr=0.34, seed=1), share=0.3)
    selected = bi.Selected("top", share=0.3)
    small, large = (
        irr_of(bi.fit_irr(replace(kept, score=unit * kept.score), selected=selected, seed=1))
        for unit in (0.01, 1000)
    )
    np.testing.assert_allclose(small, large, atol=0.04)


def test_the_family_follows_the_scores_and_the_prior():
    kept, selected = uneven_slice()
    assert model_of(kept, selected).name == "selected_ordinal"
    assert model_of(kept, selected, prior=bi.BetaIRR(2, 2)).name == "selected_ordinal"
    assert model_of(kept, selected, prior=bi.HalfNormal(1)).name == "selected"
    assert model_of(kept, selected, family="normal").name == "selected"
    continuous = bi.simulate_ratings(n_items=50, irr=0.3, seed=1)
    assert model_of(continuous, selected).name == "selected"


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[5, 5], [5, 5]], {}, "All scores are equal"),
        ([[5, 4], [4, 5]], {}, "same mean score"),
        ([[5, 5], [5, 4]], {"family": "normal"}, "sees no noise"),
        ([[5, 4], [4, 4]], {"prior": {"thresholds": 1}}, "smooth prior"),
        ([[5, np.pi], [np.e, 4]], {"family": "ordinal"}, "whole steps"),
    ],
)
def test_a_slice_that_cannot_be_fitted_is_refused(rows, options, message):
    with pytest.raises(bi.RatingsError, match=message):
        bi.fit_irr(from_rows(rows, best="high"), selected=bi.Selected("top", share=0.3), **options)


@pytest.mark.stan
def test_a_slice_that_says_nothing_gives_a_wide_interval():
    kept, selected = past_payline(whole_scores(3, n_raters=2), 4.5)
    _, lower, upper = irr_of(bi.fit_irr(kept, selected=selected, seed=1))
    assert lower < 0.1 and upper > 0.7


@pytest.mark.stan
def test_exact_agreement_in_the_slice_is_fitted():
    kept = from_rows([[x] * 3 for x in (5, 5, 5, 4, 4, 4, 4, 3, 3)], best="high")
    fit = bi.fit_irr(kept, selected=bi.Selected("top", share=0.5), seed=1)
    assert fit.diagnostics.converged and irr_of(fit)[0] > 0.8


@pytest.mark.stan
def test_the_full_range_is_recovered_from_the_top_of_nih(public):
    nih = public("nih")
    funded = nih.subset((nih.items.mean <= 3)[nih.item.codes])
    for kept in (funded, bi.restrict(nih, share=0.5)):
        fit = bi.fit_irr(kept, selected=bi.Selected("top", share=kept.n_items / 2076), seed=1)
        _, lower, upper = irr_of(fit)
        assert fit.diagnostics.converged and lower < 0.34 < upper
    assert upper - lower < 0.3


@pytest.mark.parametrize(
    ("cuts", "line", "family"),
    [with_stan(FIVE, 3.6, None), with_stan(FIVE, 3.6, "normal"), with_stan((1.28,), 1.3, None)],
)
def test_intervals_cover_a_simulated_truth_past_a_payline(cuts, line, family):
    truth = true_irr(cuts=cuts)
    found = []
    for seed in range(4):
        kept, selected = past_payline(whole_scores(seed, 1500, cuts), line)
        found.append(irr_of(bi.fit_irr(kept, selected=selected, family=family, seed=seed)))
    estimate, lower, upper = np.transpose(found)
    assert np.all((lower < truth) & (truth < upper))
    assert estimate.mean() == pytest.approx(truth, abs=0.08)


@pytest.mark.stan
@pytest.mark.long
def test_selected_intervals_cover_a_simulated_truth():
    found = []
    for seed in range(12):
        keep = ("top", "bottom")[seed % 2]
        ratings = bi.simulate_ratings(n_items=600, irr=0.34, seed=seed)
        kept = bi.restrict(ratings, keep=keep, share=0.18)
        selected = bi.Selected(keep, share=0.18)
        found.append(irr_of(bi.fit_irr(kept, selected=selected, n_draws=1600, seed=seed)))
    estimate, lower, upper = np.transpose(found)
    assert np.sum((lower < 0.34) & (upper > 0.34)) >= 10
    assert estimate.mean() == pytest.approx(0.34, abs=0.06)


@pytest.mark.stan
def test_a_prior_on_irr_holds_over_the_full_range():
    kept, selected = uneven_slice(scale=(1, 2, 3, 4, 5))
    fit = bi.fit_irr(kept, selected=selected, prior=bi.BetaIRR(600, 1400), seed=1)
    expected = stats.beta(600, 1400).ppf([0.5, 0.025, 0.975])
    np.testing.assert_allclose(irr_of(fit), expected, atol=0.005)


@pytest.mark.stan
def test_an_ordinal_slice_does_what_other_fits_do(tmp_path):
    scores = whole_scores(4, 200, cuts=(-0.5, 0.3, 1, 1.7))
    kept = bi.restrict(from_rows(scores, best="low", scale=(1, 2, 3, 4, 5)), share=0.6)
    fit = bi.fit_irr(kept, selected=bi.Selected("top", share=0.6), seed=1)
    draws = fit.draws()
    signal = draws["sd_item"] ** 2
    np.testing.assert_allclose(draws["irr_1"], signal / (signal + draws["sd_residual"] ** 2))
    assert draws["mean"].median() == pytest.approx(scores.mean(), abs=0.2)
    merits = fit.merits()
    assert merits["raw_mean"].iloc[0] == 1 and merits["adjusted_score"].iloc[0] < 1.8
    assert len(fit.fund(n_awards=5)) == kept.n_items
    assert "raters" in repr(bi.plan_review(fit))
    other = {"half-normal": bi.HalfNormal(2)}
    assert "half-normal" in repr(bi.prior_sensitivity(fit, priors=other))
    fit.save(tmp_path / "fit.nc")
    assert repr(bi.load(tmp_path / "fit.nc")) == repr(fit)
