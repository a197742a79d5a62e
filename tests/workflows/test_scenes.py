"""Large files, batches that are interrupted, and clusters."""

import json
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.cli.file_job import FileJob
from lure_toolkit.files import large, tiff

pytestmark = [
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
    pytest.mark.usefixtures("threaded"),
]

GRID = {"crs": rasterio.CRS.from_epsg(32611), "transform": rasterio.Affine(10, 0, 4e5, 0, -10, 0)}
POINTS = [GroundControlPoint(row, column, column / 1e4, row / 1e4) for row, column in np.eye(3, 2)]
LEE = "--denoiser lee --param window=5 --param strength=1"
OWN = """
import os, pathlib, signal, time
from scipy import ndimage

def blur(image):
    return ndimage.uniform_filter(image, 3)

def slow(image):
    if image.shape[0] % 256:  # a tile, and not the mosaic
        time.sleep(1)
    return blur(image)

def fatal(image, folder):
    if os.getpid() != int(pathlib.Path(folder, "client").read_text()):
        try:
            pathlib.Path(folder, "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return blur(image)
"""


def lure(line):
    return run(line.split())


def save(name, bands, mask=None, **profile):
    count, height, width = bands.shape
    with rasterio.open(name, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile) as f:
        f.write(bands)
        f.set_band_description(1, "VV")
        if mask is not None:
            f.write_mask(mask)


@pytest.fixture(scope="module")
def amplitude(scene):
    """A scene of three tiles by two, whose first tile is all border."""
    values = lt.Nakagami(4).corrupt(np.tile(scene, (7, 11))[:1600, :2700], 0).round().clip(1)
    values[:1200, :1200] = 0
    return values.astype(np.uint16)[None]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, amplitude, clean):
    monkeypatch.chdir(tmp_path)
    save("in.tif", amplitude, nodata=0, **GRID)
    Path("own.py").write_text(OWN)
    Path("many").mkdir()
    for seed, name in enumerate("abcd"):
        np.save(f"many/{name}.npy", lt.Gamma(4).corrupt(clean, seed))
    return tmp_path


def variants(values):
    floats = np.where(values, values, np.nan).astype(np.float32)
    opaque = np.where(values, 65535, 0).astype(np.uint16)
    return {
        "nodata": (values, {"nodata": 0, **GRID}),
        "zeros and points": (values, {"gcps": POINTS, "crs": rasterio.CRS.from_epsg(4326)}),
        "two bands in dB": (20 * np.log10(np.concatenate([floats / 500, floats / 900])), GRID),
        "complex": (values * np.complex64(0.6 + 0.8j), GRID),
        "mask": (values, {"mask": values[0] > 0, **GRID}),
        "alpha": (np.concatenate([values, opaque]), {"alpha": "YES"}),
    }


@pytest.mark.parametrize("name", variants(np.ones((1, 1, 1))))
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_tile_by_tile_equals_in_memory(amplitude, name, dtype, monkeypatch):
    if dtype == "uint16" and "dB" in name:
        pytest.skip("refused")
    bands, profile = variants(amplitude)[name]
    save("in.tif", bands, **profile)
    with monkeypatch.context() as patch:
        patch.setattr("lure_toolkit.files.opening.read", None)
        assert lure(f"denoise in.tif -o out.tif {LEE} --dtype {dtype}") == 0
    scene, lee = lt.read("in.tif"), lt.Lee(window=5, strength=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        lt.write("whole.tif", lt.denoise(scene, denoiser=lee), like=scene, dtype=dtype)
    with rasterio.open("out.tif") as out, rasterio.open("whole.tif") as whole:
        assert repr(out.profile) == repr(whole.profile)
        assert (out.profile["tiled"], out.profile["compress"]) == (True, "deflate")
        assert (out.descriptions, len(out.gcps[0])) == (whole.descriptions, len(whole.gcps[0]))
        np.testing.assert_allclose(out.read(), whole.read(), rtol=1e-6)
        np.testing.assert_array_equal(out.read_masks(), whole.read_masks())


def test_the_other_commands_and_the_report_work_from_samples(capsys, monkeypatch):
    monkeypatch.setattr("lure_toolkit.files.errors.MAX_VALUES", 2 * 10**6)  # less than the scene
    assert lure("noise in.tif --json") == 0
    assert json.loads(capsys.readouterr().out)["looks"] == pytest.approx(4, rel=0.1)
    assert lure("noise in.tif --json --region 1284:1310,2060:2130") == 0
    assert json.loads(capsys.readouterr().out)["sigma"] == pytest.approx(0.266, rel=0.1)
    assert lure("tune in.tif --denoiser boxcar -o tuned.json") == 0
    assert lure("denoise in.tif -o a.tif --params tuned.json") == 0
    assert lure("denoise in.tif -o b.tif --denoiser boxcar --report b.html") == 0
    assert lt.denoise_file("in.tif", "c.tif", denoiser="boxcar", progress=True).name == "Boxcar"
    assert "left" in capsys.readouterr().err
    assert Path("a.tif").read_bytes() == Path("b.tif").read_bytes() == Path("c.tif").read_bytes()
    assert "1600 × 2700" in Path("b.html").read_text()


def test_an_empty_tile_is_not_denoised_and_a_large_output_is_a_bigtiff(monkeypatch):
    monkeypatch.setattr(tiff, "BIGTIFF_BYTES", 10**6)
    calls = []
    lt.denoise_file("in.tif", "out.tif", denoiser=lambda y: calls.append(y.shape) or y)
    assert len([shape for shape in calls if min(shape) > 128 and shape[0] % 256]) == 5
    assert Path("out.tif").read_bytes()[:3] == b"II+"
    np.testing.assert_array_equal(lt.read("out.tif"), lt.read("in.tif"))


def test_what_is_too_large_cut_short_or_empty_is_refused(capsys):
    sparse = {"tiled": True, "sparse_ok": True, "blockxsize": 4096, "blockysize": 4096}
    for name, side in ("huge.tif", 140_000), ("empty.tif", 3000):
        rasterio.open(name, "w", "GTiff", side, side, 1, dtype="uint16", nodata=0, **sparse).close()
    assert large.MAX_SCENE_VALUES < 140_000**2
    Path("cut.tif").write_bytes(Path("in.tif").read_bytes()[:-20_000])
    for name, cause in ("huge", "2**34"), ("empty", "every pixel is nodata"), ("cut", "cut short"):
        assert lure(f"denoise {name}.tif -o out.tif {LEE}") == 1
        assert cause in capsys.readouterr().err
    assert not [*Path().glob("out.tif"), *Path().glob(".partial*")]


@pytest.mark.parametrize("room", [100, 10**6, -100])
def test_a_full_disk_leaves_nothing(room, capfd):
    resource = pytest.importorskip("resource")
    assert lure(f"denoise in.tif -o out.tif {LEE}") == 0
    before, limits = Path("out.tif").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    capfd.readouterr()
    with capfd.disabled():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room % len(before), limits[1]))
        try:
            with pytest.raises(OSError, match=r"out.tif: cannot be written.*free space"):
                lt.denoise_file(
                    "in.tif", "out.tif", denoiser=lt.Lee(window=5, strength=1), overwrite=True
                )
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("out.tif").read_bytes() == before
    assert not [*Path().glob(".partial*")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_partial_output_and_the_input_whole(number):
    before = Path("in.tif").read_bytes()
    line = "denoise in.tif -o in.tif --overwrite --looks 4 --denoiser"
    process = subprocess.Popen(
        [sys.executable, "-m", "lure_toolkit", *line.split(), "own.py:slow"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not [*Path().glob(".partial*")]:
        time.sleep(0.05)
    time.sleep(0.5)
    process.send_signal(number)
    assert process.wait() == (130 if number == signal.SIGINT else -number)
    assert Path("in.tif").read_bytes() == before
    assert len([*Path().glob(".partial*")]) == (number == signal.SIGKILL)
    assert lure(f"{line} own.py:blur") == 0
    assert not [*Path().glob(".partial*")]


@pytest.fixture
def interrupted(monkeypatch):
    """Run a batch that stops just after it has written its second file."""

    def start(line):
        def run_and_stop(self, paths, run=FileJob.run, **options):
            outcome = run(self, paths, **options)
            if paths[0].source.name == "b.npy":
                raise KeyboardInterrupt
            return outcome

        with monkeypatch.context() as patch:
            patch.setattr(FileJob, "run", run_and_stop)
            assert lure(f"{line} --quiet") == 130

    return start


def skipped(capsys):
    return [record.get("skipped", False) for record in json.loads(capsys.readouterr().out)]


@pytest.mark.parametrize("output", ["out", "many --overwrite"])
def test_an_interrupted_batch_goes_on(interrupted, capsys, output):
    assert lure(f"denoise many -o unbroken {LEE} --quiet") == 0
    interrupted(line := f"denoise many -o {output} {LEE}")
    assert lure(f"{line} --json") == 0
    assert skipped(capsys) == [True, True, False, False]
    folders = Path("unbroken"), Path(output.split()[0])
    first, second = ({p.name: p.read_bytes() for p in folder.iterdir()} for folder in folders)
    assert first == second


def test_only_what_the_same_batch_made_is_skipped(interrupted, capsys):
    interrupted(f"denoise many -o out {LEE}")
    assert lure("denoise many -o out --denoiser boxcar --overwrite --json") == 0
    assert not any(skipped(capsys))
    interrupted(line := f"denoise many -o out {LEE} --overwrite")
    os.utime("many/a.npy", (0, 0))
    assert lure(f"{line} --json") == 0
    assert skipped(capsys) == [False, True, False, False]


@pytest.mark.parametrize(("source", "target"), [("in.tif", "{}.tif"), ("many", "{}")])
def test_a_cluster_outlives_a_killed_worker(folder, source, target):
    distributed = pytest.importorskip("distributed")
    Path("client").write_text(str(os.getpid()))
    line = f"denoise {source} --denoiser own.py:fatal --param folder={folder} -o {target}"
    assert lure(line.replace("{}", "here")) == 0
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert lure(f"{line.replace('{}', 'there')} --scheduler {cluster.scheduler_address}") == 0
    assert Path("killed").exists()
    here, there = (
        [path.read_bytes() for path in sorted([*Path().glob(f"{n}.tif"), *Path().glob(f"{n}/*")])]
        for n in ("here", "there")
    )
    assert here
    assert here == there
