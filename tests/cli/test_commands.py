import html
import json
import re
import shlex

import numpy as np
import pytest
import rasterio
from PIL import Image
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.cli import run

GRID = {
    "crs": rasterio.CRS.from_epsg(32611),
    "transform": rasterio.Affine(30, 0, 4e5, 0, -30, 38e5),
}


@pytest.fixture
def lure(tmp_path, monkeypatch, capsys, clean):
    """Run a command line in a folder that holds clean.npy and the speckled in.tif."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    np.save("clean.npy", clean)
    noisy = lt.Gamma(4).corrupt(clean / 2000, 0).astype(np.float32)
    noisy[:10] = np.nan
    with rasterio.open(
        "in.tif", "w", "GTiff", 128, 128, 1, dtype="float32", nodata=np.nan, **GRID
    ) as file:
        file.write(noisy, 1)

    def call(line, status=0):
        code = run(shlex.split(line))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.out if status == 0 else printed.err

    return call


def test_the_main_job(lure, clean):
    printed = lure("denoise in.tif -o out.tif")
    assert re.search(r"noise: +gamma.*\ndenoiser: +BM3D\(threshold=.*\ngain: +\d+\.\d dB", printed)
    with rasterio.open("out.tif") as file:
        assert (file.crs, file.transform, file.dtypes[0]) == (*GRID.values(), "float32")
    noisy, denoised = lt.read("in.tif"), lt.read("out.tif")
    np.testing.assert_array_equal(denoised, lt.denoise(noisy))
    assert lt.metrics.psnr(clean / 2000, denoised) > lt.metrics.psnr(clean / 2000, noisy) + 10


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg", "npy"])
@pytest.mark.parametrize("channels", [1, 3])
def test_formats_grey_and_colour(lure, clean, suffix, channels):
    picture = np.dstack([clean[:64, :64] / 2] * channels).squeeze().astype(np.uint8)
    Image.fromarray(picture).save("picture.png")
    lure(f"simulate picture.png -o noisy.{suffix} --sigma 0.2 --seed 1")
    lure(f"denoise noisy.{suffix} -o out.{suffix} --denoiser lee")
    before, after = (lt.metrics.psnr(picture, lt.read(f"{n}.{suffix}")) for n in ("noisy", "out"))
    assert after > before + 3


def test_simulate_and_noise(lure, clean):
    lure("simulate clean.npy -o noisy.npy --looks 3 --correlation 0.5 --seed 0")
    found = json.loads(lure("noise noisy.npy --json"))
    assert found["family"] == "gamma"
    assert found["looks"] == pytest.approx(3, rel=0.1)
    assert found["lag_one"] == pytest.approx([0.5, 0.5], abs=0.06)
    assert np.load("noisy.npy").mean() == pytest.approx(clean.mean(), rel=0.03)
    assert "gamma" in lure("noise noisy.npy --region 0:20,0:128 --family gamma")


@pytest.mark.parametrize(("scale", "family"), [("intensity", "gamma"), ("amplitude", "nakagami")])
def test_stated_looks_keep_the_measured_correlation(lure, scale, family):
    lure(f"simulate clean.npy -o noisy.npy --looks 2 --correlation 0.5 --scale {scale} --seed 0")
    noise = json.loads(lure("tune noisy.npy --denoiser boxcar --looks 2 --json"))["noise"]
    assert (noise["family"], noise["looks"], noise["mean"]) == (family, 2, 1)
    assert noise["lag_one"] == pytest.approx([0.5, 0.5], abs=0.08)


def test_tune_then_apply(lure):
    tuned = json.loads(lure("tune in.tif --denoiser lee --param window=5 -o t.json --json"))
    assert tuned["params"]["window"] == 5
    assert lure("denoise in.tif -o out.tif --params t.json --quiet") == ""
    np.testing.assert_array_equal(lt.read("out.tif"), lt.load("t.json").denoiser(lt.read("in.tif")))


@pytest.mark.parametrize("name", ["own_filters:blur", "own_filters.py:blur"])
def test_a_users_function(lure, tmp_path, clean, name):
    (tmp_path / "own_filters.py").write_text(
        "from scipy import ndimage\n"
        "def blur(image, width, mode, truncate): \n"
        "    return ndimage.gaussian_filter(image, width, mode=mode, truncate=truncate)\n"
    )
    space = "--param width=0.1:9 --param mode=constant,mirror --param truncate=3"
    params = json.loads(lure(f"tune in.tif --denoiser {name} {space} -o t.json --json"))["params"]
    assert (params["mode"], params["truncate"]) == ("mirror", 3)
    assert "--denoiser" in lure("denoise in.tif -o out.tif --params t.json", 1)
    lure(f"denoise in.tif -o out.tif --params t.json --denoiser {name}")
    noisy, truth = lt.read("in.tif").pixels[10:], clean[10:] / 2000
    best = max(lt.metrics.psnr(truth, ndimage.gaussian_filter(noisy, w / 10)) for w in range(5, 40))
    assert lt.metrics.psnr(truth, lt.read("out.tif").pixels[10:]) > best - 0.2


def test_an_overstated_sigma_gives_no_gain(lure):
    assert "the noise model does not fit" in lure("tune in.tif --denoiser boxcar --sigma 1.2")


def test_a_batch_goes_on_past_a_bad_file(lure, tmp_path):
    (tmp_path / "scenes").mkdir()
    for name in ("a b.TIF", "é.tif"):
        (tmp_path / "scenes" / name).write_bytes((tmp_path / "in.tif").read_bytes())
    (tmp_path / "scenes" / "broken.tif").write_text("no image")
    errors = lure("denoise scenes -o done --denoiser boxcar", 1)
    assert "broken.tif" in errors
    assert errors.count("\n") == 1
    assert sorted(path.name for path in (tmp_path / "done").iterdir()) == ["a b.TIF", "é.tif"]
    records = json.loads(lure("denoise 'scenes/a*' in.tif -o more --denoiser boxcar --json"))
    assert [record["output"] for record in records] == ["more/a b.TIF", "more/in.tif"]


def test_the_report_is_self_contained_and_keeps_text_as_text(lure, tmp_path):
    (tmp_path / "in.tif").rename(tmp_path / "<b>.tif")
    line = "denoise '<b>.tif' -o out.tif --denoiser lee --report r.html"
    printed = lure(line)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert f"lure {line}" in html.unescape(page)
    assert re.search(r"gain: +(.*)", printed)[1] in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    ratio_mean = float(re.search(r"<th>mean</th>\s*<td>(.*?)<", page)[1])
    assert ratio_mean == pytest.approx(
        np.nanmean(lt.read("<b>.tif").pixels / lt.read("out.tif")), abs=1e-3
    )


def test_the_demo(lure):
    record = json.loads(lure("demo --json"))
    assert record["true_gain_db"] > 12
    assert record["gain_interval_db"][0] < record["true_gain_db"]
    assert Image.open("lure-demo.png").width > 800


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("denoise nowhere.tif -o out.tif", "nowhere.tif"),
        ("denoise text.png -o out.tif", "cannot be read"),
        ("denoise five.npy -o out.npy", "no image"),
        ("denoise in.tif -o in.tif", "--overwrite"),
        ("denoise in.tif -o out.xyz", "suffix"),
        ("denoise in.tif -o out.tif --report out.tif", "name of its own"),
        ("denoise in.tif -o out.tif --report missing/r.html", "does not exist"),
        ("denoise in.tif clean.npy -o out.tif", "folder"),
        ("denoise in.tif -o out.tif --sigma 0", "sigma must be a positive"),
        ("denoise in.tif -o out.tif --sigma 30", "grey levels"),
        ("denoise in.tif -o out.tif --sigma 1 --looks 1", "either"),
        ("denoise in.tif -o out.tif --denoiser best", "choose one of"),
        ("denoise in.tif -o out.tif --param size=3", "no parameter"),
        ("denoise in.tif -o out.tif --param size=3:9", "no parameter"),
        ("denoise in.tif -o out.tif --params text.png", "tuning result"),
        ("denoise in.tif -o out.tif --method exact", "hours|would take"),
        ("tune in.tif --denoiser math:sqrt --param x=0:1 -o t.json", "TypeError"),
        ("tune in.tif --denoiser absent:f", "cannot be imported"),
        ("tune in.tif -o in.tif --overwrite", "JSON"),
        ("noise in.tif --region 500:600,0:9", "region"),
        ("simulate clean.npy -o out.npy", "sigma or looks"),
        ("simulate clean.npy -o out.npy --sigma -1", "positive"),
        ("denoise in.tif", "--output"),
        ("noise in.tif --scale log", "not one of"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(lure, tmp_path, capsys, line, cause):
    (tmp_path / "text.png").write_text("no image")
    np.save("five.npy", np.ones((2,) * 5))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(shlex.split(line)) != 0
    error = capsys.readouterr().err
    assert re.fullmatch(f"error: .*({cause}).*\n", error)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_interruption_leaves_no_file(lure, tmp_path):
    (tmp_path / "stop.py").write_text("def now(image):\n    raise KeyboardInterrupt\n")
    lure("denoise in.tif -o out.tif --denoiser stop.py:now", 130)
    assert not list(tmp_path.glob("*out*"))


def test_a_real_sentinel_1_scene(lure, shared_data):
    first, *others = sorted((shared_data / "real" / "s1_rtc_stack").glob("*.tif"))
    lure(f"denoise {first} -o out.tif")
    with rasterio.open(first) as source, rasterio.open("out.tif") as result:
        assert (result.crs, result.transform) == (source.crs, source.transform)
    reference = np.log(np.mean([lt.read(path).pixels for path in others], axis=0))
    before, after = (np.std(np.log(lt.read(path)) - reference) for path in (first, "out.tif"))
    assert after < 0.9 * before


@pytest.mark.parametrize("command", ["denoise", "tune", "compare", "train", "noise", "simulate"])
def test_the_help_names_no_python_type(lure, command):
    printed = lure(f"{command} --help")
    assert re.match(rf"Usage: lure {command} \[OPTIONS\] (IN\.\.\.|CLEAN)\n", printed)
    assert not re.search(r"<[a-z]+[>| \[]|[{}]", printed)
    assert "--scale intensity|amplitude|db|display" in printed


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--scale foo", "'--scale': 'foo' is not one of 'intensity',"),
        ("--sigma x", "'--sigma': it must be a valid number\n"),
        ("--seed -1", "'--seed': it must be greater than or equal to 0\n"),
    ],
)
def test_a_wrong_value_gets_a_plain_message(lure, option, message):
    assert f"error: Invalid value for {message}" in lure(f"denoise in.tif -o o.tif {option}", 2)


def test_smoothing_by_eye(lure):
    lure("denoise in.tif -o none.tif --denoiser lee --smoothing 0")
    np.testing.assert_array_equal(lt.read("none.tif"), lt.read("in.tif"))
    lure("tune in.tif -o lee.json --denoiser lee")
    lure("denoise in.tif -o all.tif --params lee.json")
    lure("denoise in.tif -o half.tif --params lee.json --smoothing 0.5")
    both = [lt.read(f"{name}.tif").pixels for name in ("in", "all")]
    np.testing.assert_allclose(lt.read("half.tif"), np.mean(both, axis=0), rtol=1e-5)
    assert "smoothing must be" in lure("denoise in.tif -o bad.tif --smoothing -1", 1)


@pytest.mark.parametrize(
    "other", [lt.Gamma(200), lt.Gamma(4, correlation=[1, 0.7, 0.24, 0.04])], ids=str
)
def test_saved_noise_that_misfits_is_refused(lure, scene, other):
    lure("tune in.tif -o lee.json --denoiser lee")
    np.save("other.npy", noisy := other.corrupt(scene, 0))
    line = "denoise other.npy --params lee.json"
    assert "--saved-noise measure" in lure(f"{line} -o refused.npy", 1)
    assert "as saved" in lure(f"{line} -o kept.npy --saved-noise keep")
    np.testing.assert_allclose(np.load("kept.npy"), lt.load("lee.json").denoiser(noisy), rtol=1e-5)
    record = json.loads(lure(f"{line} -o measured.npy --saved-noise measure --json"))
    assert record["noise"]["sigma"] == pytest.approx(other.sigma, rel=0.15)
