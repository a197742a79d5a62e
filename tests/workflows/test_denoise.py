"""The main job in Python, with no options given."""

import subprocess
import sys

import numpy as np
import pytest
import xarray

import lure_toolkit as lt

NOISE = lt.Lognormal(0.3, mean=1)


@pytest.fixture(scope="module")
def scene(clean):
    return clean[::2, ::2]


def test_it_is_near_the_denoiser_that_is_told_the_noise(noise, clean):
    noisy = noise.corrupt(clean / noise.mean, 0)
    told = lt.BM3D(noise=noise)(noisy) * noise.mean
    denoised = lt.denoise(noisy)
    assert lt.metrics.psnr(clean, denoised) > lt.metrics.psnr(clean, told) - 0.3
    assert denoised.mean() == pytest.approx(noisy.mean(), rel=0.01)


def test_it_equals_the_steps_and_scales(scene):
    noisy = NOISE.corrupt(scene, 0)
    denoised = lt.denoise(noisy)
    np.testing.assert_array_equal(denoised, lt.denoise(noisy, noise=lt.estimate_noise(noisy)))
    np.testing.assert_array_equal(denoised, lt.tune(lt.BM3D(), noisy).image)
    for factor in (1e-6, 1e6):
        np.testing.assert_allclose(lt.denoise(noisy * factor) / factor, denoised, rtol=1e-4)


def test_db_is_recognised_and_keeps_the_mean_intensity(scene):
    intensity = lt.Gamma(4).corrupt(scene / 4000, 0)
    with pytest.warns(UserWarning, match="taken for dB"):
        denoised = lt.denoise(10 * np.log10(intensity))
    assert np.mean(10 ** (denoised / 10)) == pytest.approx(intensity.mean(), rel=0.015)
    np.testing.assert_array_equal(lt.denoise(10 * np.log10(intensity), scale="db"), denoised)


def test_complex_and_declared_amplitude_keep_the_mean_intensity():
    real, imaginary = np.random.default_rng(0).standard_normal((2, 64, 64))
    field = (real + 1j * imaginary).astype(np.complex64)
    with pytest.warns(UserWarning, match="complex"):
        denoised = lt.denoise(field)
    assert denoised.dtype == np.float32
    for image in (denoised, lt.denoise(np.abs(field), scale="amplitude")):
        assert np.mean(image**2) == pytest.approx(np.mean(np.abs(field) ** 2), rel=0.03)


def test_a_result_tuned_on_recognised_db_also_takes_intensities(scene):
    intensity = lt.Gamma(4).corrupt(scene / 4000, 0)
    with pytest.warns(UserWarning, match="taken for dB"):
        result = lt.tune(lt.Lee(), 10 * np.log10(intensity))
    np.testing.assert_allclose(result.denoiser(intensity), 10 ** (result.image / 10))


@pytest.mark.parametrize(
    "shape", [(7, 7), (8, 8), (36, 36), (1, 500), (500,), (24, 24, 3), (5, 20, 20)]
)
def test_shapes(shape):
    noisy = NOISE.corrupt(np.full(shape, 100.0), 0)
    denoised = lt.denoise(noisy)
    assert denoised.shape == shape
    assert denoised.std() < noisy.std() / 2


@pytest.mark.filterwarnings("error")
def test_an_image_without_noise_is_unchanged():
    step = np.repeat(np.uint8([[0, 255]]), 16, axis=1).repeat(16, axis=0)
    holed = np.where(np.arange(81).reshape(9, 9) == 40, np.nan, 5.0)
    for image in (np.full((20, 20), 157, np.uint16), step, holed, np.ones((1, 1))):
        np.testing.assert_array_equal(lt.denoise(image), image)


def test_containers_come_back(scene):
    noisy = NOISE.corrupt(scene, 0)
    labelled = xarray.DataArray(
        noisy, {"y": np.arange(64) * 30, "x": np.arange(64)}, attrs={"scale": 2}
    )
    denoised = lt.denoise(labelled, denoiser="lee")
    assert denoised.coords.equals(labelled.coords)
    assert denoised.attrs == labelled.attrs
    np.testing.assert_array_equal(denoised, lt.denoise(noisy, denoiser="lee"))
    masked = np.ma.array(noisy, mask=noisy > 300)
    assert np.array_equal(lt.denoise(masked, denoiser="lee").mask, masked.mask)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((32, 32), np.nan), "holds no data"),
        (np.ones((2,) * 5), "no image"),
        (np.empty((0, 4)), "no image"),
        (np.array([[1.0, 2.0]]), "at least 36"),
        ("scene.tif", "array of numbers"),
        ([[1.0, 2.0]], "each an array"),
    ],
)
def test_bad_input_names_its_cause(image, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        lt.denoise(image)


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, lure_toolkit.cli; assert 'numba' not in sys.modules;"
        "lure_toolkit.denoise, lure_toolkit.read;"
        "assert not {'torch', 'bm3d', 'matplotlib', 'rasterio', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_mask_is_left_as_it_is_and_has_no_speckle_to_measure():
    mask = 1.0 * (np.random.default_rng(0).random((64, 64)) < 0.9)
    np.testing.assert_array_equal(lt.denoise(mask), mask)
    with pytest.raises(ValueError, match="cannot be estimated"):
        lt.estimate_noise(mask)
