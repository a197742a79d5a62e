"""Large arrays, in memory and in Dask."""

import numpy as np
import pytest

import lure_toolkit as lt
from lure_toolkit.denoisers.running import denoise_planes, margin_of, reach_of
from lure_toolkit.images import open_images
from lure_toolkit.images.image import is_lazy
from lure_toolkit.images.tiles import apply_tiled
from lure_toolkit.metrics import psnr

pytestmark = pytest.mark.usefixtures("threaded")

NOISE = lt.Lognormal(0.3, mean=1)


@pytest.fixture(scope="module")
def large(scene):
    clean = np.tile(scene, (7, 7))[:1600, :1700]
    return clean, NOISE.corrupt(clean, 0).astype(np.float32)


@pytest.fixture
def da():
    return pytest.importorskip("dask.array")


def whole(denoiser, image):
    return denoise_planes(denoiser, *open_images(image).images)[0]


def test_tiles_leave_no_seams(kind, scene):
    if kind is lt.BM3DPackage:
        pytest.skip("its grid of blocks does not line up with tiles, so each run differs a little")
    side = 512 if kind is lt.NeighShrink else 128  # its rule counts pixels, up to 512²
    clean = np.tile(scene[64:128], (1 if side == 128 else 8, 4)) * np.linspace(0.5, 2, 1024)
    noisy, denoiser = NOISE.corrupt(clean, 0), kind(noise=NOISE)
    noisy[20:30, 240:262] = np.nan
    expected = whole(denoiser, noisy)
    tiled = apply_tiled(denoiser, noisy, margin=margin_of(denoiser), side=side)
    if reach_of(denoiser) is not None and reach_of(denoiser) < margin_of(denoiser):
        np.testing.assert_allclose(tiled, expected, rtol=1e-6)
    assert psnr(clean, tiled) == pytest.approx(psnr(clean, expected), abs=0.02)
    steps = [np.nanmean(np.abs(np.diff(x))[:, 255::256]) for x in (tiled, expected)]
    assert steps[0] < 1.1 * steps[1]


def test_a_large_array_equals_the_whole(large):
    lee = lt.Lee(noise=NOISE)
    np.testing.assert_allclose(lee(large[1]), whole(lee, large[1]), rtol=1e-6)


def test_a_dask_array_gives_a_lazy_result(da, large):
    clean, noisy = large
    reads = []
    source = da.from_array(noisy, 300).map_blocks(
        lambda block: reads.append(1) or block, meta=noisy[:0, :0]
    )
    denoised = lt.denoise(source, denoiser="lee")
    assert is_lazy(denoised)
    assert (denoised.chunks, denoised.dtype) == (source.chunks, np.float32)
    np.testing.assert_allclose(denoised, lt.denoise(noisy, denoiser="lee"), rtol=1e-6)
    assert psnr(clean, denoised) > psnr(clean, noisy) + 6
    result = lt.tune(lt.Lee(), source, budget=3)
    reads.clear()
    assert is_lazy(result.image)
    assert is_lazy(result.denoiser(source))
    assert not reads


def test_a_lazy_data_array_in_db_keeps_its_coordinates(da, large):
    xarray = pytest.importorskip("xarray")
    values = 10 * np.log10(np.stack([large[1], large[1][::-1]]) / 3000)
    values[:, :1100, :1100] += 25  # a whole tile that would not pass for dB
    values[1, 1200:, :1100] -= 10
    values = np.concatenate([values, values[:, :, 1100:], values[:, :, 1100:] - 1], axis=2)
    image = xarray.DataArray(values, {"band": ["VV", "VH"]}, ("band", "y", "x"), attrs={"a": 1})
    lee = lt.Lee(noise=NOISE)
    denoised = lee(image.chunk({"x": 700}))
    assert is_lazy(denoised)
    xarray.testing.assert_identical(denoised.band, image.band)
    np.testing.assert_allclose(denoised, lee.replace(scale="db")(values), atol=1e-4)


@pytest.mark.parametrize("shape", [(90, 70), (90, 70, 3), (2, 90, 70), (5000,)])
def test_small_dask_arrays(da, shape):
    noisy = NOISE.corrupt(np.full(shape, 50.0), 0)
    denoised = lt.denoise(da.from_array(noisy, 32), denoiser="lee")
    assert is_lazy(denoised)
    np.testing.assert_allclose(denoised, lt.denoise(noisy, denoiser="lee"))
    assert is_lazy(lt.denoise(da.ones(shape)))
