"""Every shortcut of the exact risk, against the plain loop over pixels."""

import numba
import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.denoisers import function
from lure_toolkit.denoisers.window.base import WindowFilter

NOISE = lt.Lognormal(0.3)


def theorem_2_2(denoise, noisy, sigma=0.3):
    output, shifted_outputs = denoise(noisy), np.empty(noisy.shape)
    for pixel in np.ndindex(noisy.shape):
        shifted = noisy.copy()
        shifted[pixel] *= np.exp(-(sigma**2))
        shifted_outputs[pixel] = denoise(shifted)[pixel]
    cross = np.exp(-(sigma**2) / 2) * noisy * shifted_outputs
    return np.nanmean(np.exp(-2 * sigma**2) * noisy**2 + output**2 - 2 * cross)


def exact(denoise, noisy, noise=NOISE, **options):
    return lt.estimate_risk(denoise, noisy, noise, method="exact", **options)


@pytest.fixture
def noisy(clean):
    return NOISE.corrupt(clean[40:51, 40:54], 0)


def median(image):
    return ndimage.median_filter(image, 5)


def test_any_callable(noisy):
    def to_the_mean(image):
        return (image + np.median(image)) / 2

    risk = exact(to_the_mean, noisy)
    assert risk.mse == pytest.approx(theorem_2_2(to_the_mean, noisy), rel=1e-10)
    assert risk.evaluations == noisy.size + 1


def test_a_declared_reach_gives_a_lattice(noise, clean):
    noisy = noise.corrupt(clean[40:52, 40:53], 0)
    noisy[4, 4] = noisy[8, :3] = np.nan
    for image in (noisy, np.nan_to_num(noisy, nan=50)):
        lattice, loop = exact(median, image, noise, reach=2), exact(median, image, noise)
        assert lattice.mse == pytest.approx(loop.mse, rel=1e-10)
        assert lattice.evaluations < loop.evaluations


def test_reach_as_an_attribute_and_across_channels(clean):
    def mixing(image):
        return median(image)

    noisy = NOISE.corrupt(np.dstack([clean[:7, :8]] * 3), 0)
    mixing.reach = 2
    risk = exact(mixing, noisy)
    assert risk.mse == pytest.approx(theorem_2_2(median, noisy), rel=1e-10)
    assert risk.evaluations == 3 * 3**2 + 1


@pytest.mark.parametrize("spoilt", [False, True])
def test_built_in_denoisers(kind, noisy, spoilt):
    denoiser = kind(noise=NOISE)
    if denoiser.filter_reach is None:
        pytest.skip("it declares no reach, so the plain loop is all there is")
    if spoilt:
        noisy[2, 3], noisy[8, 10], noisy[6:8, :2] = 0, 1e4, np.nan
    risk = exact(denoiser, noisy)
    assert risk.mse == pytest.approx(theorem_2_2(denoiser, noisy), rel=1e-9)
    if not spoilt and issubclass(kind, WindowFilter | lt.Wavelet):
        assert risk.evaluations == 2


@pytest.mark.parametrize(
    "params",
    [{"mode": "hard"}, {"wavelet": "haar", "levels": 2}, {"wavelet": "db3", "threshold": (3, 1)}],
)
@pytest.mark.parametrize("shape", [(17, 12), (1, 40)])
def test_wavelet_kernel(clean, params, shape):
    noisy = NOISE.corrupt(clean[50:, 40:][: shape[0], : shape[1]], 0)
    denoiser = lt.Wavelet(noise=NOISE, **params)
    assert exact(denoiser, noisy).mse == pytest.approx(theorem_2_2(denoiser, noisy), rel=1e-9)


@pytest.mark.parametrize("denoiser", [lt.Lee(window=3), lt.Wavelet(levels=2, shorten_tail=False)])
def test_kernels_under_every_noise_model(noise, clean, denoiser):
    noisy, bound = noise.corrupt(clean[40:48, 40:49], 0), denoiser.replace(noise=noise)
    loop = exact(lambda image: bound(image), noisy, noise)
    assert exact(bound, noisy, noise).mse == pytest.approx(loop.mse, rel=1e-9)


def test_a_users_numba_function_gets_a_compiled_loop(noisy, monkeypatch):
    @numba.njit
    def shrink(image, weight=0.4):
        image -= weight * (image - image.mean())
        return image

    python_calls = []
    call = function.call_safely
    monkeypatch.setattr(function, "call_safely", lambda *a: python_calls.append(1) or call(*a))
    expected = theorem_2_2(lambda image: shrink(image.copy()), noisy)
    assert exact(shrink, noisy).mse == pytest.approx(expected, rel=1e-10)
    assert len(python_calls) == 2


def test_a_job_of_hours_is_refused_after_two_calls():
    calls = []
    noisy = NOISE.corrupt(np.ones((2048, 2048)), 0)
    with pytest.raises(ValueError, match=r'hours \(4,194,304 evaluations\).*"shift"'):
        exact(lambda image: calls.append(1) or ndimage.uniform_filter(image), noisy)
    assert len(calls) == 2
