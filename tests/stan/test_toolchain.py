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
from bayesirr.decisions.funding import Funding
from bayesirr.stan import compiler, places, toolchain
from bayesirr.stan.loading import load_program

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


@pytest.fixture
def offline(no_cmdstan, monkeypatch, tmp_path):
    """No Stan, and an install that fails. It lists the attempts."""
    monkeypatch.setattr(toolchain, "CHANNEL", (tmp_path / "no-channel").as_uri())
    monkeypatch.setattr(toolchain, "require_command_line_tools", lambda: None)
    attempts = []
    install = toolchain._install
    monkeypatch.setattr(toolchain, "_install", lambda *x: (attempts.append(x), install(*x)))
    return attempts


def test_a_failed_install_names_the_ways_out_and_only_setup_repeats_it(offline, tmp_path):
    for _ in range(2):
        with pytest.raises(bi.StanError, match=r'engine="exact".*CMDSTAN.*bayesirr setup'):
            bi.fit_irr(read(uneven(1)), engine="stan")
    assert len(offline) == 1 and not list(tmp_path.rglob("complete"))
    with pytest.raises(bi.StanError):
        bi.setup()
    assert len(offline) == 2
    os.utime(tmp_path / "failed-install.txt", (0, time.time() - toolchain.QUIET_SECONDS - 1))
    bi.fit_irr(read(uneven(1)))
    assert len(offline) == 3


@pytest.mark.parametrize("model", ["one_way", "crossed"])
def test_without_stan_a_normal_fit_is_exact_and_says_so(offline, model, tmp_path):
    ratings = read(uneven(1))
    fit = bi.fit_irr(ratings, model=model)
    assert fit.summary().equals(bi.fit_irr(ratings, model=model, engine="exact").summary())
    fit.save(tmp_path / "fit.nc")
    for found in (fit, bi.load(tmp_path / "fit.nc")):
        assert found.method().startswith("exact engine, since Stan could not be had")


def test_without_stan_groups_and_the_sweep_are_exact_too(offline):
    table = uneven(1, n_items=40).assign(site=lambda t: t["item"].str.len())
    ratings = read(table, best="low")
    for result in (bi.fit_irr(ratings, by="site"), bi.range_restriction(ratings, shares=[0.5, 1])):
        assert "Stan could not be had" in " ".join(result.text().split())
    assert len(offline) == 1


def test_without_stan_other_models_say_what_is_missing(offline, small_round):
    coarse = read(uneven(1, n_items=40).assign(score=lambda t: t["score"].round().clip(4, 6)))
    with pytest.raises(bi.StanError, match=r"ordinal.* needs Stan\. Could not install"):
        bi.fit_irr(coarse)
    with pytest.raises(bi.StanError, match=r"needs Stan\. Could not install"):
        bi.fit_panel(small_round.ratings, progress=False)


@pytest.mark.slow
def test_without_stan_the_report_still_allows_for_harsh_raters(offline, tmp_path):
    table = uneven(1, n_items=40, sd_rater=2).assign(score=lambda t: t["score"].round().clip(1, 9))
    ratings = read(table, best="high", scale=range(1, 10))
    results = bi.overview(ratings, n_awards=5, progress=False, seed=1)
    decision = next(x for x in results if isinstance(x, Funding))
    crossed = bi.fit_irr(ratings, model="crossed", engine="exact", seed=1)
    assert decision.table["funded"].equals(crossed.fund(n_awards=5)["funded"])
    bi.write_report(results, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "harsher than others" in page and "The crossed model takes its place" in page
    assert page.count("crossed random effects") == page.count("in a one-way random-effects") == 1


def test_a_cache_that_cannot_be_written_names_the_setting(offline, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BAYESIRR_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.delenv("BAYESIRR_DATA", raising=False)
    with pytest.raises(bi.StanError, match=r"Cannot write to the cache.*Set BAYESIRR_CACHE"):
        bi.setup()
    with pytest.raises(bi.RatingsError, match=r"Cannot write to the cache.*Set BAYESIRR_CACHE"):
        bi.datasets.load("aibs")
    assert not offline


@pytest.mark.posix
@pytest.mark.parametrize("answer", ["exit 2", "echo /no/such/folder", "echo /"])
def test_a_mac_needs_its_tools_before_the_download(no_cmdstan, monkeypatch, tmp_path, answer):
    (tmp_path / "xcode-select").write_text(f"#!/bin/sh\n{answer}\n")
    (tmp_path / "xcode-select").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    installs = []
    monkeypatch.setattr(toolchain, "_install", lambda *x: installs.append(x))
    if answer == "echo /":
        toolchain.find_toolchain()
    else:
        with pytest.raises(bi.StanError, match="`xcode-select --install`"):
            toolchain.find_toolchain()
    assert len(installs) == (answer == "echo /")


@pytest.mark.posix
def test_an_awkward_cache_gets_a_private_plain_name(monkeypatch, tmp_path):
    monkeypatch.setattr(places, "system_temp", lambda: tmp_path)
    (folder := tmp_path / "Zoë Last, PhD").mkdir()
    name = places.plain_name(folder)
    assert name.resolve() == folder and places.is_plain(name) and places.plain_name(folder) == name
    assert name.parent.stat().st_mode & 0o777 == 0o700
    name.parent.chmod(0o777)
    with pytest.raises(bi.StanError, match="BAYESIRR_CACHE"):
        places.plain_name(folder)


@pytest.mark.stan
@pytest.mark.parametrize("name", ["my temp, too", "Zoë's temp"])
def test_sampling_takes_any_temp_folder(monkeypatch, tmp_path, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / name))
    assert bi.fit_irr(read(uneven(1)), engine="stan", seed=1).diagnostics.converged


@pytest.mark.stan
def test_cmdstanpy_finds_tbb_when_it_sees_windows(monkeypatch):
    import cmdstanpy

    expected = bi.fit_irr(read(uneven(1)), seed=1).summary()
    wanted = str(toolchain.find_toolchain().libraries[0])
    paths = []
    run = cmdstanpy.CmdStanModel._run_cmdstan

    def watched(*arguments, **options):
        paths.append(os.environ["PATH"])
        return run(*arguments, **options)

    monkeypatch.setattr(cmdstanpy.CmdStanModel, "_run_cmdstan", watched)
    monkeypatch.setattr("platform.system", lambda: "Windows")
    load_program.cache_clear()
    before = dict(os.environ)
    assert bi.fit_irr(read(uneven(1)), engine="stan", seed=1).summary().equals(expected)
    assert len(paths) == 4 and all(path.startswith(wanted) for path in paths)
    assert dict(os.environ) == before


@pytest.mark.stan
@pytest.mark.parametrize("damage", [b"", b"x" * 1000, None])
def test_a_damaged_program_is_rebuilt(monkeypatch, tmp_path, damage):
    found = toolchain.find_toolchain()
    good = compiler.executable("one_way")
    monkeypatch.setenv("BAYESIRR_CACHE", str(tmp_path))
    monkeypatch.setattr(compiler, "find_toolchain", lambda: found)
    monkeypatch.setattr(compiler, "_build", lambda *x: compiler._publish(good, x[-1]))
    program = compiler.executable("one_way")
    if damage is None:
        program.chmod(0o644)
    else:
        program.write_bytes(damage)
    assert bi.fit_irr(read(uneven(1)), engine="stan", seed=1).diagnostics.converged
    assert program.read_bytes() == good.read_bytes()


def test_a_program_that_may_not_start_counts_as_no_stan(monkeypatch, tmp_path):
    (tmp_path / f"one_way{compiler._SUFFIX}").write_text("not a program")
    monkeypatch.setattr(compiler, "BUNDLED", tmp_path.resolve())
    assert "Stan could not be had" in bi.fit_irr(read(uneven(1))).method()
    with pytest.raises(bi.StanError, match="will not start"):
        bi.fit_irr(read(uneven(1)), engine="stan")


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


def started(arguments, tmp_path, temp="scratch"):
    (scratch := tmp_path / temp).mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"TMPDIR": str(scratch)},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def interrupt(process, once_running, how, send=os.kill):
    """Signal the process when a child of that name appears. Returns its standard error."""
    parent, seen = psutil.Process(process.pid), []
    while process.poll() is None and not seen:
        time.sleep(0.005)
        try:
            children = parent.children(recursive=True)
            seen = children * any(once_running in child.name() for child in children)
        except psutil.Error:
            continue
    send(process.pid, how)
    errors = process.communicate(timeout=60)[1]
    alive = psutil.wait_procs(seen, timeout=3)[1]
    assert seen and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    return errors


@pytest.mark.stan
@pytest.mark.posix
@pytest.mark.parametrize("how", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_a_script_stopped_from_its_terminal_leaves_no_scores_and_no_chain_errors(tmp_path, how):
    compiler.executable("one_way")
    script = (
        "import bayesirr as bi; r = bi.simulate_ratings(n_items=50, seed=1)\n"
        "bi.fit_irr(r); print('ready', file=__import__('sys').stderr, flush=True)\n"
        "try: bi.fit_irr(r, n_draws=1_000_000)\n"
        "except KeyboardInterrupt: pass"
    )
    process = started(["-c", script], tmp_path)
    assert process.stderr.readline() == "ready\n"
    assert interrupt(process, "one_way", getattr(signal, how), os.killpg) == ""
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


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
        f"c.executable('functions', {source!r}, optimised=False)"
    )
    interrupt(started(["-c", build], tmp_path), "make", signal.SIGINT)
    assert not list(tmp_path.rglob("functions*"))

    racers = [started(["-c", build], tmp_path, "my temp, too") for _ in range(2)]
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
    program = load_program(compiler.executable("functions", source, optimised=False))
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
