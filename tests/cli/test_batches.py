"""Folders of every kind of file, through ``lure denoise``."""

import csv
import os
import shlex
import sys
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
import rasterio
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.cli.file_job import FileJob
from lure_toolkit.files import npy

sys.path.append(str(Path(__file__).parents[1] / "files"))
from test_dicom import save_series
from test_snap import GRID, product
from test_tiff import create

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

LEE = "--denoiser lee --param window=5 --param strength=1"


@pytest.fixture
def lure(tmp_path, monkeypatch, capsys):
    """Run ``lure denoise`` beside an empty folder named in, and return what it prints."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()

    def call(line, status=0):
        code = run(["denoise", *shlex.split(line)])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.out + printed.err

    return call


@pytest.fixture
def dates(clean):
    return lt.Gamma(4).corrupt(np.stack([clean[:64, :64]] * 3), 0).astype(np.float32)


def test_the_table_accounts_for_every_file(lure, dates):
    lt.write("in/=1+1.tif", dates[0])
    create("in/b.img", dates[:1], "ENVI", **GRID).close()
    Path("in/cut.tif").write_bytes(Path("in/=1+1.tif").read_bytes()[:999])
    Path("in/notes.txt").write_text("no image")
    Path("in/more").mkdir()
    os.chdir("in")
    printed = lure(f". -o ../out {LEE} --table ../out/t.csv", 1)
    assert "2 done, 1 failed, 2 skipped" in printed
    assert all(f"\n{name} " in printed for name in ("b.img", "cut.tif", "notes.txt", "more"))
    with open("../out/t.csv", encoding="utf-8") as file:
        rows = {row["input"]: row for row in csv.DictReader(file)}
    assert [*rows] == ["'=1+1.tif", "b.img", "cut.tif", "more", "notes.txt"]
    assert "cut short" in rows["cut.tif"]["notes"]
    done = rows["b.img"]
    assert (done["noise"][:5], done["denoiser"][:4]) == ("gamma", "Lee(")
    assert 3 < float(done["gain_low_db"]) < float(done["gain_db"])
    with rasterio.open(done["output"]) as output:
        assert (output.driver, output.transform) == ("ENVI", GRID["transform"])
    assert "t.csv: already exists" in lure(". -o ../other --table ../out/t.csv", 1)
    assert "skipped: notes.txt" in lure(f". -o ../other {LEE} --json", 1)


def test_formats_in_a_batch(lure, dates):
    lt.write("in/a.tif", dates[0])
    np.save("in/b.npy", dates)
    product(Path("in"), {"VV": dates[0, :12, :15]})
    assert "3 done, 0 failed, 0 skipped" in lure(f"in -o same {LEE}")
    assert sorted(os.listdir("same")) == ["a.dim.tif", "a.tif", "b.npy"]
    lure(f"in -o cog {LEE} --format cog")
    with rasterio.open("cog/b.tif") as output:
        assert output.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert_array_equal(output.read(), np.load("same/b.npy"))
    assert "cannot hold the input's georeferencing" in lure(f"in/a.dim -o a.npy {LEE}")
    assert "no format that can be written" in lure("in -o none --format gif", 1)
    assert not Path("none").exists()


def test_a_series_is_one_volume_and_gives_one_new_series(lure, clean, dates):
    rng, truth = np.random.default_rng(0), clean[:64, :64] / 2 + 60
    slices = np.uint8(truth + rng.normal(0, 15, (5, 64, 64)).clip(-60, 60))
    paths = save_series(Path("in"), [3, 1, 2, 0, 4], slices)
    os.truncate(paths[-1], paths[-1].stat().st_size - 99)
    lt.write("in/a.tif", dates[0])
    printed = lure("in -o joined --budget 1", 1)
    assert "4 slices of one volume" in printed
    assert "5 done, 1 failed" in printed
    lure("in -o apart --budget 1 --no-stack", 1)
    errors, series = {}, {pydicom.dcmread(paths[0]).SeriesInstanceUID}
    for folder in ("joined", "apart"):
        outputs = [pydicom.dcmread(Path(folder, path.name)) for path in paths[:-1]]
        assert [output.ImagePositionPatient[0] for output in outputs] == [3, 1, 2, 0]
        assert len({output.SOPInstanceUID for output in outputs}) == 4
        series |= {output.SeriesInstanceUID for output in outputs}
        errors[folder] = np.mean([(output.pixel_array - truth) ** 2 for output in outputs])
    assert len(series) == 3
    assert errors["joined"] < 0.8 * errors["apart"]


def test_a_stack_of_slices_is_in_the_order_of_their_positions(lure, dates):
    save_series(Path("in"), [2, 0, 1], np.uint8(dates.clip(0, 255)))
    lure(f"in -o out --stack {LEE} --table t.csv")
    with open("t.csv", encoding="utf-8") as file:
        assert [row["input"][-1] for row in csv.DictReader(file)] == ["1", "2", "0"]


def test_a_stack_whose_bands_are_in_another_order_is_refused(lure, dates):
    for name, bands in {"a": ("VV", "VH"), "b": ("VH", "VV")}.items():
        with create(f"in/{name}.tif", dates[:2]) as source:
            source.descriptions = bands
    assert "order of bands differs" in lure(f"in -o out --stack {LEE}", 1)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_pattern_does_not_take_a_store_apart(lure, dates):
    pytest.importorskip("zarr")
    lt.write("in/a.zarr", dates)
    assert "1 done, 0 failed" in lure(f"in/** -o out {LEE}")
    assert os.listdir("out") == ["a.zarr"]


def test_the_axes_of_a_file_reach_the_denoiser(lure, dates):
    stack = np.stack([dates, dates[::-1] / 9], axis=1)
    tifffile.imwrite("a.ome.tif", stack, photometric="minisblack", metadata={"axes": "TCYX"})
    lure("a.ome.tif -o b.ome.tif --denoiser quegan")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert_array_equal(tifffile.imread("b.ome.tif"), lt.denoise(stack, "quegan", axes="TCYX"))


def test_i_and_q_keep_their_intensity(lure, clean):
    parts = np.float32(np.random.default_rng(0).normal(size=(2, 128, 128)) * clean)
    with create("a.tif", parts) as source:
        source.descriptions = "i_VV", "q_VV"
    assert "i_VV and q_VV are complex data" in lure(f"a.tif -o b.tif {LEE}")
    array = xr.DataArray(parts, {"band": ["i_VV", "q_VV"]}, ("band", "y", "x"))
    lee = lt.Lee(window=5, strength=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        others = lt.denoise(array, lee)[0], lt.denoise(array.to_dataset("band"), lee).Amplitude_VV
    amplitude = lt.read("b.tif").pixels
    assert np.mean(amplitude**2) == pytest.approx(np.mean(2 * clean**2), rel=0.1)
    assert_allclose(others, [amplitude] * 2, rtol=1e-5)


def test_two_runs_into_one_folder(lure, dates, monkeypatch):
    for name, image in zip("ab", dates, strict=False):
        np.save(f"in/{name}.npy", image)
    lt.write("other.tif", dates[2])

    def save_during_another_run(path, *arguments, save=npy.save):
        save(path, *arguments)
        if path.name == "b.npy" and not Path("out/other.tif").exists():
            monkeypatch.setattr(FileJob, "run", fail_on_npy)
            lure("in other.tif -o out --denoiser boxcar", 1)
            assert path.exists()
            assert len([*Path("out").glob(".lure-batch*")]) == 1

    def fail_on_npy(self, each, run=FileJob.run, **options):
        if each[0].source.suffix == ".npy":
            raise ValueError("not this one")
        return run(self, each, **options)

    monkeypatch.setattr(npy, "save", save_during_another_run)
    assert "2 done, 0 failed" in lure(f"in -o out {LEE}")
    assert sorted(os.listdir("out")) == ["a.npy", "b.npy", "other.tif"]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    ("source", "target"), [("a.nc", "b.nc"), ("a.zarr", "b.zarr"), ("a.nc", "b.tif")]
)
def test_a_large_cube_goes_through_in_chunks(lure, scene, monkeypatch, source, target):
    pytest.importorskip("zarr"), pytest.importorskip("h5py")
    values = np.float32(lt.Gamma(4).corrupt(np.tile(scene, (30, 1, 3))[:, :128, :600], 0))
    values[3, :20] = np.nan
    places = {"y": -10.0 * np.arange(128), "x": 10.0 * np.arange(600), "time": np.arange(30)}
    cube = xr.Dataset({"VV": (("y", "x", "time"), values.transpose(1, 2, 0))}, places, {"a": "b"})
    cube.to_netcdf(source) if source == "a.nc" else cube.to_zarr(source)
    monkeypatch.setattr("lure_toolkit.files.errors.MAX_VALUES", values.size // 2)
    lt.write(target, values[0])
    lure(f"{source} -o {target} {LEE} --looks 4 --overwrite")
    expected = lt.Lee(noise=lt.Gamma(4), window=5, strength=1)(values)
    if target == "b.tif":
        with rasterio.open(target) as output:
            assert_allclose(output.read(), expected, rtol=1e-5)
    else:
        after = xr.load_dataset(target)
        assert_allclose(after.VV.transpose("time", ...), expected, rtol=1e-5)
        xr.testing.assert_identical(after.drop_vars("VV"), cube.drop_vars("VV"))


@pytest.mark.parametrize("target", ["b.img", "b.nc", "b.tif --format cog"])
def test_a_large_raster_goes_in_tiles_to_other_formats(lure, scene, monkeypatch, target):
    pytest.importorskip("h5py")
    values = np.float32(lt.Gamma(4).corrupt(np.tile(scene, (1, 6, 7)), 0))
    create("a.img", values, "ENVI", **GRID).close()
    with monkeypatch.context() as patch:
        patch.setattr("lure_toolkit.files.errors.MAX_VALUES", values.size - 1)
        lure(f"a.img -o {target} {LEE} --looks 4")
    result = lt.read(target.split()[0])
    assert result.raster.georeference == GRID
    assert_allclose(result, lt.Lee(noise=lt.Gamma(4), window=5, strength=1)(values[0]), rtol=1e-5)


@pytest.mark.parametrize(("name", "target"), [("slc.dim", "b.tif"), ("slc.nc", "b.nc")])
def test_the_covariance_matrix_of_a_snap_product(lure, shared_data, name, target):
    pytest.importorskip("h5py")
    lure(f"{shared_data / 'formats/snap' / name} -o {target} --budget 2")
    before, after = lt.read(shared_data / "formats/snap" / name), lt.read(target)
    assert after.bands == before.bands
    ours, theirs = after.raster.georeference, before.raster.georeference
    assert (ours["transform"], ours["crs"].to_epsg()) == (theirs["transform"], 4326)
    assert np.nanmax(coherence(after.pixels)) < 1 + 1e-5
    assert "one part of complex" in lure(
        f"{shared_data}/formats/snap/slc.data/C12_real.img -o c.tif", 1
    )


def coherence(pixels):
    c11, real, imaginary, c22 = np.moveaxis(pixels, -1, 0)
    return np.sqrt((real**2 + imaginary**2) / (c11 * c22))


def test_a_speckled_matrix_gets_one_set_of_weights(lure):
    a, b = np.random.default_rng(0).normal(size=(2, 64, 64, 2)) @ [1, 1j]
    b = 0.8 * a + 0.6 * b
    cross, names = a * b.conj(), ("C11", "C12_real", "C12_imag", "C22")
    with create(
        "a.img", np.float32([abs(a) ** 2, cross.real, cross.imag, abs(b) ** 2]), "ENVI"
    ) as f:
        f.descriptions = names
    assert "RefinedLee" in lure("a.img -o b.img --budget 3")
    after = coherence(lt.read("b.img").pixels)
    assert after.max() < 1 + 1e-5
    assert np.median(after) == pytest.approx(0.8, abs=0.05)


def test_a_picture_that_is_mostly_saturated_keeps_its_depth(lure, shared_data):
    lure(f"{shared_data}/formats/pngsuite/cm0n0g04.png -o b.png --budget 1")
    assert lt.read("b.png").encoding.bits == 4
