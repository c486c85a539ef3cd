import numpy as np
import pytest
from scipy.signal import lfilter
from support import read, uneven

import bayesirr as bi
from bayesirr.stan.diagnostics import Diagnostics, mixing
from bayesirr.stan.sampling import Effort


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_chains_and_draws_reach_arviz_on_the_right_axes(memory):
    chains = lfilter([1], [1, -memory], np.random.default_rng(1).standard_normal((4, 5000)))
    rhat, bulk, _ = mixing(np.array([chains, chains + 2 * np.eye(4, 1)]))
    assert rhat[0] < 1.01 < rhat[1]
    assert bulk[0] == pytest.approx(20_000 * (1 - memory) / (1 + memory), rel=0.15)


@pytest.mark.parametrize(
    "fault",
    [
        {"divergences": 1},
        {"rhat": 1.011},
        {"rhat": np.nan},
        {"ess_bulk": 399},
        {"ess_tail": np.nan},
        {"rhat_effects": 1.06},
    ],
)
def test_each_check_can_fail_a_fit(fault):
    good = {"rhat": 1.0, "ess_bulk": 1000, "ess_tail": 1000}
    assert Diagnostics(**good).converged
    assert "NOT CONVERGED" in Diagnostics(**good | fault).alert


@pytest.mark.stan
def test_a_short_run_tries_harder_by_itself():
    checks = bi.fit_irr(read(uneven(1)), n_draws=200, seed=1).diagnostics
    assert checks.converged and checks.attempts > 1 and checks.ess_bulk >= 400


def test_divergences_lead_to_smaller_steps():
    assert Effort(1000, 100).harder(diverged=True).adapt_delta > 0.9


def test_a_failure_shows_wherever_the_fit_does(impossible_checks, tmp_path):
    with pytest.warns(bi.ConvergenceWarning):
        fit = bi.fit_irr(read(uneven(1)), n_draws=100, seed=1)
    fit.save(tmp_path / "fit.nc")
    with pytest.warns(bi.ConvergenceWarning):
        loaded = bi.load(tmp_path / "fit.nc")
    plan = bi.plan_review(fit)
    page = bi.write_report([fit], tmp_path / "report.html").read_text(encoding="utf-8")
    drawn = " ".join(text.get_text() for text in bi.plot(fit).texts)
    for text in (repr(fit), fit._repr_html_(), repr(loaded), repr(plan), page, drawn):
        assert "NOT CONVERGED" in text
    for table in (fit.summary(), fit.draws(), plan.table):
        assert set(table["status"]) == {"not converged"}
