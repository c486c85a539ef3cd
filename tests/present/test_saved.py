import pickle
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from support import read, uneven, with_stan

import bayesirr as bi


@pytest.fixture(scope="module")
def ratings():
    table = uneven(1, n_items=30).replace({"P0": "007", "P1": "Zoë/=1+1", "R0": "NA"})
    return read(table.assign(group=table["item"].str.len() > 2, secret="home address"), best="high")


@pytest.mark.parametrize(
    "options",
    [
        with_stan({}),
        {"engine": "exact", "prior": bi.BetaIRR(2, 3)},
        with_stan({"model": "crossed", "prior": {"sd_rater": bi.Uniform(4)}}),
        with_stan({"selected": bi.Selected("top", share=0.6)}),
        with_stan({"by": "group"}),
    ],
    ids=str,
)
def test_a_fit_comes_back_whole(ratings, options, tmp_path):
    fit = bi.fit_irr(ratings, seed=1, **options)
    fit.save(path := tmp_path / "fit.nc")
    for copy in (bi.load(path), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(
            copy.summary(n_raters=4, level=0.8), fit.summary(n_raters=4, level=0.8)
        )
        assert repr(copy) == repr(fit) and copy.diagnostics == fit.diagnostics
        assert set(copy.idata) == set(fit.idata)
        for group in fit.idata:
            xr.testing.assert_allclose(copy.idata[group].dataset, fit.idata[group].dataset)
    assert b"home address" not in path.read_bytes()


def test_a_panel_fit_comes_back_with_the_same_lottery(panel_fit, tmp_path):
    panel_fit.save(path := tmp_path / "panel.nc")
    loaded = bi.load(path)
    assert repr(loaded) == repr(panel_fit)
    pd.testing.assert_frame_equal(
        loaded.fund(n_awards=6, lottery=True), panel_fit.fund(n_awards=6, lottery=True)
    )
    pd.testing.assert_frame_equal(loaded.raters(), panel_fit.raters())
    pd.testing.assert_frame_equal(
        loaded.predictive_check().table, panel_fit.predictive_check().table
    )


@pytest.mark.parametrize("kind", ["irr", "groups", "panel", "exact", "crossed", "selected"])
def test_files_of_format_1_still_open(kind):
    """Fits to simulated ratings, kept as they were written. Never make them again."""
    folder = Path(__file__).with_name("format_1")
    fit = bi.load(folder / f"{kind}.nc")
    expected = pd.read_csv(folder / f"{kind}.csv")
    assert fit.summary()["estimate"].tolist() == pytest.approx(
        expected["estimate"].tolist(), rel=1e-5
    )


def test_a_format_1_panel_fit_gives_the_awards_that_it_gave():
    folder = Path(__file__).with_name("format_1")
    found = bi.load(folder / "panel.nc").fund(n_awards=3, lottery=True).reset_index()
    expected = pd.read_csv(folder / "panel_funding.csv")
    # Format 1's release gave equal raw means different ranks. They now share the best of them.
    expected["raw_rank"] = expected.groupby(["panel", "raw_mean"])["raw_rank"].transform("min")
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)


def test_a_format_1_fit_keeps_its_prior_and_can_be_saved_again(tmp_path):
    old = bi.load(Path(__file__).with_name("format_1") / "exact.nc")
    assert old.prior.parts["sd_item"] == bi.HalfT(2.5)
    old.save(tmp_path / "new.nc")
    assert repr(bi.load(tmp_path / "new.nc")) == repr(old)


def test_other_files_are_refused(ratings, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesirr.data.archive.FORMAT_VERSION", 99)
    bi.fit_irr(ratings, engine="exact").save(path := tmp_path / "fit.nc")
    monkeypatch.undo()
    with pytest.raises(bi.RatingsError, match="format 99"):
        bi.load(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(bi.RatingsError, match="damaged"):
        bi.load(path)


@pytest.mark.parametrize("name", ["fit.nc", "tables.xlsx", "tables.csv", "report.html"])
def test_a_full_disk_leaves_the_earlier_file(ratings, name, tmp_path, monkeypatch):
    def full(path, *_, **__):
        with path.open("wb") as file:
            file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / name).write_text("earlier")
    fit = bi.fit_irr(ratings, engine="exact")
    write = {".nc": type(fit).save, ".html": bi.write_report}.get(path.suffix, bi.write_tables)
    monkeypatch.setattr(Path, "write_bytes", full)
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match="No space"):
        write(fit, path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.stan
def test_a_panel_fit_with_raters_seen_once_opens_whole(tmp_path):
    table = bi.simulate_panel(n_panels=1, n_items=40, n_raters=70, share_discussed=0, seed=1)[
        0
    ].table
    ratings = bi.read_ratings(table, rater="rater", best="low", scale=range(1, 10))
    assert (ratings.rater.counts == 1).sum() > 10
    fit = bi.fit_panel(ratings, progress=False, seed=1)
    fit.save(tmp_path / "fit.nc")
    again = bi.load(tmp_path / "fit.nc")
    assert again.raters().equals(fit.raters()) and again.raters()["estimate"].notna().all()
    assert again.fund(n_awards=8).equals(fit.fund(n_awards=8))
