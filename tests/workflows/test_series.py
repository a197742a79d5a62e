import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from skimage import data

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.images import image as image_module

NOISE = lt.Gamma(4)


@pytest.fixture(scope="module")
def truth(scene):
    return scene[32:128, 64:160]


@pytest.fixture(scope="module")
def dates(truth):
    return NOISE.corrupt(np.array([truth] * 5), 0)


def psnr(estimate, clean):
    return -10 * np.log10(np.nanmean((np.asarray(estimate) - clean) ** 2))


def test_an_array_is_a_stack_and_a_list_is_one_on_request(dates, truth):
    result, apart = lt.tune("bm3d", dates), lt.denoise(dates, stack=False)
    assert result.params["sharing"] > 0
    assert psnr(result.image, truth) > psnr(apart, truth) + 2
    assert abs(result.risk.mse - np.mean((result.image - truth) ** 2)) < 2.5 * result.risk.stderr
    assert psnr(lt.denoise([*dates]), truth) == pytest.approx(psnr(apart, truth), abs=0.3)
    joined = lt.denoise([*dates], stack=True)
    assert isinstance(joined, list)
    assert psnr(joined, truth) == pytest.approx(psnr(result.image, truth), abs=0.1)


def test_a_tuned_result_is_saved_and_takes_other_stacks_and_single_planes(dates, truth, tmp_path):
    (result := lt.tune("bm3d", dates)).save(tmp_path / "tuned.json")
    denoiser = lt.load(tmp_path / "tuned.json").denoiser
    np.testing.assert_array_equal(denoiser(dates), result.image)
    assert psnr(denoiser(dates[:3]), truth) > psnr(denoiser(dates[0]), truth) + 1


def test_named_axes(dates):
    denoiser = lt.BM3D(noise=NOISE, sharing=0.5)
    turned = denoiser(dates.transpose(1, 2, 0), axes="YXT")
    np.testing.assert_allclose(turned.transpose(2, 0, 1), denoiser(dates))
    for axes in ("YX", "TTX", "QYX"):
        with pytest.raises(ValueError, match="one letter for each axis"):
            lt.denoise(dates, axes=axes)


def test_each_joined_image_keeps_its_form(dates):
    xr = pytest.importorskip("xarray")
    labelled = xr.DataArray(dates[0], {"x": np.arange(96.0)}, ("y", "x"), attrs={"day": 1})
    masked = np.ma.masked_greater(dates[1].astype(np.float32), 400)
    first, second, _ = lt.denoise([labelled, masked, dates[2]], stack=True, noise=NOISE)
    assert first.attrs == {"day": 1}
    assert second.dtype == np.float32
    np.testing.assert_array_equal(second.mask, masked.mask)
    with pytest.raises(ValueError, match=r"image 2 cannot join.*coordinate x"):
        lt.denoise([labelled, labelled.assign_coords(x=labelled.x + 1)], stack=True)
    with pytest.raises(ValueError, match=r"image 3 cannot join.*shape"):
        lt.denoise([*dates[:2], dates[2, 1:]], stack=True)


def test_unrelated_and_identical_planes_lose_nothing(scene):
    clean = np.array([scene[:160, :160], data.coins()[:160, :160], data.moon()[:160, :160]]) + 9.0
    noisy = NOISE.corrupt(clean, 0)
    alone = [*map(lt.denoise, noisy)]
    assert psnr(lt.denoise(noisy), clean) > psnr(alone, clean) - 0.15
    as_colours = lt.denoise(np.stack([noisy[0]] * 3, axis=-1))
    assert psnr(as_colours, clean[0, ..., None]) > psnr(alone[0], clean[0]) - 0.15


def test_displaced_frames_help_each_other_and_stay_in_place(scene):
    clean = np.array([scene[9 * k : 9 * k + 128, 64:192] for k in range(4)])
    noisy = NOISE.corrupt(clean, 0)
    assert psnr(lt.denoise(noisy), clean) > psnr(lt.denoise(noisy, stack=False), clean) + 1.2


def test_a_function_takes_the_whole_stack_and_compare_ranks_the_baselines(dates, truth):
    def towards_the_mean(stack, share):
        return stack + share * (stack.mean(axis=0) - stack)

    assert lt.tune(towards_the_mean, dates, {"share": (0.0, 2.0)}).params["share"] == pytest.approx(
        1, abs=0.1
    )
    methods = ["lee", "quegan", lt.Rabasar(denoiser="lee"), "bm3d"]
    rows = lt.compare(methods, [*dates], clean=[truth] * 5, stack=True, budget=8).rows
    assert rows[0].name == "BM3D"
    assert rows[0].psnr == max(row.psnr for row in rows)


def test_a_long_series_is_the_same_whole_in_tiles_and_on_dask(truth, monkeypatch):
    da = pytest.importorskip("dask.array")
    noisy, denoiser = (
        NOISE.corrupt(np.array([truth[:40, :40]] * 40), 0),
        lt.BM3D(noise=NOISE, sharing=0.5),
    )
    whole = denoiser(noisy)
    errors = np.mean((whole - truth[:40, :40]) ** 2, axis=(1, 2))
    assert errors.max() < np.mean((denoiser.replace(sharing=0)(noisy) - truth[:40, :40]) ** 2)
    monkeypatch.setattr(image_module, "TILE", 64)
    np.testing.assert_allclose(denoiser(noisy), whole)
    np.testing.assert_allclose(denoiser(da.from_array(noisy, (1, 40, 40))).compute(), whole)
    assert psnr(lt.denoise(noisy), truth[:40, :40]) > psnr(whole, truth[:40, :40]) - 0.5


def write_dates(dates, moved=None):
    Path("dates").mkdir()
    for number, date in enumerate(dates):
        place = rasterio.Affine(10, 0, 500_000 + 10 * (number == moved), 0, -10, 0)
        profile = {"crs": "EPSG:32631", "transform": place, "count": 1, "dtype": "float32"}
        with rasterio.open(
            f"dates/{number}.tif", "w", "GTiff", *date.shape[::-1], **profile
        ) as file:
            file.write(date, 1)
            file.update_tags(day=number)


def test_files_are_joined_and_each_keeps_its_metadata(dates, truth, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dates(dates)
    assert run(["denoise", "dates", "-o", "out", "--stack", "--json", "--report", "pages"]) == 0
    records = json.loads(capsys.readouterr().out)
    assert [record["output"] for record in records] == [f"out/{k}.tif" for k in range(5)]
    results = [lt.read(record["output"]) for record in records]
    assert [scene.raster.tags["day"] for scene in results] == [*"01234"]
    assert psnr(results, truth) > psnr(lt.denoise(dates[0]), truth) + 2
    assert run(["compare", "dates", "--stack", "--budget", "1"]) == 0
    assert "quegan" in capsys.readouterr().out


def test_large_files_are_joined_tile_by_tile(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noisy = NOISE.corrupt(np.array([np.tile(scene, (6, 6))] * 5, np.float32), 0)
    noisy[1, :700] = np.nan
    write_dates(noisy)
    line = "denoise dates -o out --stack --denoiser quegan --param window=7 --looks 4 --quiet"
    assert run(line.split()) == 0
    results = np.array([lt.read(f"out/{k}.tif") for k in range(5)])
    np.testing.assert_allclose(results, lt.Quegan(noise=NOISE)(noisy), rtol=1e-5)


def test_the_first_file_on_another_grid_is_named(dates, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dates(dates, moved=3)
    assert run(["denoise", "dates", "-o", "out", "--stack"]) == 1
    assert "dates/3.tif cannot join the stack: its georeferencing" in capsys.readouterr().err
    assert not any(Path("out").iterdir())
