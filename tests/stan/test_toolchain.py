import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from scipy import stats
from support import read, uneven

import bayesirr as bi
from bayesirr.stan import compiler, toolchain
from bayesirr.stan.sampling import load_program

FUNCTIONS = """
functions {
  #include functions/priors.stan
  #include functions/ordinal.stan
}
data { int n; vector[n] low; vector[n] high; array[6] real first; array[6] real second; }
generated quantities {
  vector[n] interval = interval_log_probability(low, high, rep_vector(0.5, n), rep_vector(2, n));
  vector[6] prior;
  for (f in 1:6) {
    prior[f] = sd_log_prior(1.7, f, first[f], second[f])
               - sd_log_prior(0.4, f, first[f], second[f]);
  }
}
"""


@pytest.fixture
def no_cmdstan(monkeypatch, tmp_path):
    # With no CmdStan to find, the search may run in a test that has no `stan` mark.
    monkeypatch.setattr(compiler, "find_toolchain", toolchain.find_toolchain)
    monkeypatch.delenv("CMDSTAN", raising=False)
    for name in ("HOME", "USERPROFILE", "BAYESIRR_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))


def fake_cmdstan(folder, version):
    folder.mkdir(parents=True)
    (folder / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return folder


def test_the_users_own_cmdstan_comes_first(no_cmdstan, monkeypatch, tmp_path):
    for version in ("2.30.0", "2.38.0", "2.100.0"):
        newest = fake_cmdstan(tmp_path / f".cmdstan/cmdstan-{version}", version)
    assert toolchain.find_toolchain().cmdstan == newest
    monkeypatch.setenv("CMDSTAN", str(named := fake_cmdstan(tmp_path / "mine", "2.37.0")))
    assert toolchain.find_toolchain().cmdstan == named
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(bi.StanError, match="not a CmdStan"):
        toolchain.find_toolchain()


def test_a_failed_install_names_the_ways_out_and_exact_still_works(
    no_cmdstan, monkeypatch, tmp_path
):
    monkeypatch.setattr(toolchain, "CHANNEL", (tmp_path / "no-channel").as_uri())
    with pytest.raises(bi.StanError, match=r'engine="exact".*CMDSTAN.*bayesirr setup'):
        bi.fit_irr(read(uneven(1)))
    assert not list(tmp_path.rglob("complete"))
    assert 0 < bi.fit_irr(read(uneven(1)), engine="exact").summary().loc["irr_1", "estimate"] < 1


@pytest.mark.stan
def test_a_fit_leaves_the_environment_and_the_folder_alone(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    bi.fit_irr(read(uneven(1)))
    assert dict(os.environ) == before
    assert not list(tmp_path.iterdir()) and not capsys.readouterr().out


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def started(arguments, tmp_path):
    (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
    variables = os.environ | {"TMPDIR": str(scratch)}
    return subprocess.Popen(
        [sys.executable, *arguments], env=variables, cwd=tmp_path, stderr=subprocess.PIPE, text=True
    )


def interrupt(process, once_running, how):
    """Signal the process alone when a child of that name appears. Returns its standard error."""
    parent, seen = psutil.Process(process.pid), []
    while process.poll() is None and not seen:
        time.sleep(0.005)
        try:
            children = parent.children(recursive=True)
            seen = children * any(once_running in child.name() for child in children)
        except psutil.Error:
            continue
    process.send_signal(how)
    errors = process.communicate(timeout=60)[1]
    alive = psutil.wait_procs(seen, timeout=3)[1]
    assert seen and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    return errors


@pytest.mark.stan
@pytest.mark.posix
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_sweep_leaves_nothing_behind(tmp_path, how):
    compiler.executable("one_way")
    uneven(1, n_items=200).to_csv(tmp_path / "a.csv")
    process = started(
        ["-m", "bayesirr", "restrict", "a.csv", "--best", "low", "--plot", "a.png"], tmp_path
    )
    errors = interrupt(process, "one_way", how)
    assert process.returncode == 130 and "Traceback" not in errors
    assert {path.name for path in tmp_path.rglob("*")} == {"a.csv", "scratch"}


@pytest.mark.stan
@pytest.mark.posix
def test_a_compile_survives_an_interrupt_and_a_race_and_its_functions_are_right(
    tmp_path, monkeypatch
):
    found = toolchain.find_toolchain()
    monkeypatch.setenv("BAYESIRR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(compiler, "find_toolchain", lambda: found)
    source = compiler.with_includes(FUNCTIONS)
    build = (
        "from pathlib import PosixPath; from bayesirr.stan import compiler as c; "
        f"from bayesirr.stan.toolchain import Toolchain; c.find_toolchain = lambda: {found!r}; "
        f"c.executable('functions', {source!r})"
    )
    interrupt(started(["-c", build], tmp_path), "make", signal.SIGINT)
    assert not list(tmp_path.rglob("functions*"))

    racers = [started(["-c", build], tmp_path) for _ in range(2)]
    said = "".join(racer.communicate()[1] for racer in racers)
    assert [racer.returncode for racer in racers] == [0, 0] and said.count("Compiling") == 1

    low, high = np.array([-1e3, -1, 0.4, 30, -50]), np.array([0, 1, 0.41, 1e3, -49])
    data = {
        "n": 5,
        "low": low,
        "high": high,
        "first": [2, 2, 2, 2, 3, 2],
        "second": [4, 1, 1, 1, 2, 0.5],
    }
    program = load_program(compiler.executable("functions", source))
    run = program.sample(
        data, chains=1, iter_sampling=1, fixed_param=True, show_progress=False, output_dir=tmp_path
    )
    normal = stats.norm(0.5, 2)
    expected = np.where(
        low > 1, normal.sf(low) - normal.sf(high), normal.cdf(high) - normal.cdf(low)
    )
    np.testing.assert_allclose(run.stan_variable("interval")[0], np.log(expected), rtol=1e-6)
    sd = np.array([1.7, 0.4])
    densities = [
        stats.t.pdf(sd, 4, scale=2),
        stats.norm.pdf(sd, scale=2),
        stats.expon.pdf(sd, scale=2),
        stats.uniform.pdf(sd, scale=2),
        stats.invgamma.pdf(sd**2, 3, scale=2) * sd,
        stats.lognorm.pdf(sd, 0.5, scale=2),
    ]
    np.testing.assert_allclose(
        run.stan_variable("prior")[0], np.log(densities) @ [1, -1], atol=1e-6
    )
