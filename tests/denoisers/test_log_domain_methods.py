"""Wavelet methods and `LogDomain`, against plain statements of their rules."""

import sys

import numpy as np
import pytest
import pywt
from scipy import ndimage

import lure_toolkit as lt

SIGMA = 15.0
HAAR = {"noise": lt.Gaussian(SIGMA), "wavelet": "haar", "levels": 3}


@pytest.fixture
def noisy(clean):
    return lt.Gaussian(SIGMA).corrupt(clean[32:64, 32:64], 0)


def shrunk(image, rule):
    approximation, *levels = pywt.wavedec2(image, "haar", level=3)
    details = [tuple(rule(band, 2 - depth) for band in bands) for depth, bands in enumerate(levels)]
    return pywt.waverec2([approximation, *details], "haar")


@pytest.mark.parametrize("mode", ["soft", "hard"])
def test_thresholds_by_level(noisy, mode):
    expected = shrunk(
        noisy, lambda band, level: pywt.threshold(band, (3, 2, 2)[level] * SIGMA, mode)
    )
    np.testing.assert_allclose(lt.Wavelet(threshold=(3, 2), mode=mode, **HAAR)(noisy), expected)


def test_bayes_shrink(noisy):
    def rule(band, level):
        signal = np.sqrt(max(np.mean(band**2) - SIGMA**2, 1e-20))
        return pywt.threshold(band, SIGMA**2 / signal)

    np.testing.assert_allclose(lt.BayesShrink(**HAAR)(noisy), shrunk(noisy, rule))


def test_a_target_in_texture_is_not_brightened():
    noise = lt.Lognormal(0.5, mean=1)
    noisy = lt.Lognormal(0.8).corrupt(np.ones((96, 96)), 0)
    noisy[48, 48] = 500
    assert lt.BM3D(noise=noise)(noisy)[48, 48] == pytest.approx(500)


def test_neigh_shrink(noisy):
    def rule(band, level):
        energy = ndimage.generic_filter(band**2, np.sum, 3)
        return band * np.maximum(0, 1 - SIGMA**2 * 2 * np.log(noisy.size) / energy)

    np.testing.assert_allclose(lt.NeighShrink(**HAAR)(noisy), shrunk(noisy, rule))


def test_the_robust_estimate_is_a_fixed_point_that_resists_outliers(noisy):
    noisy[10, 10] += 500
    estimate = lt.RobustWavelet(threshold=2.0, cutpoint=1.5, iterations=300, **HAAR)(noisy)
    without_outliers = noisy - pywt.threshold(noisy - estimate, 1.5 * SIGMA)
    again = shrunk(without_outliers, lambda band, level: pywt.threshold(band, 2 * SIGMA))
    np.testing.assert_allclose(estimate, again, atol=1e-3)
    assert estimate[10, 10] < lt.Wavelet(threshold=2.0, **HAAR)(noisy)[10, 10] - 300


def test_the_invariant_form_is_the_mean_over_all_translations(noisy):
    def rule(band, level):
        return pywt.threshold(band, 3 * SIGMA, "hard")

    spins = [
        np.roll(shrunk(np.roll(noisy, s, (0, 1)), rule), np.negative(s), (0, 1))
        for s in np.ndindex(8, 8)
    ]
    inside = np.s_[8:-8, 8:-8]
    np.testing.assert_allclose(
        lt.InvariantWavelet(**HAAR)(noisy)[inside], np.mean(spins, axis=0)[inside]
    )


def test_each_coefficient_gets_its_own_noise_variance():
    noise = lt.Gaussian(2, correlation=np.outer([0.13, 0.6, 1, 0.6, 0.13], [0.2, 1, 0.2]))
    denoiser = lt.Wavelet(noise=noise, wavelet="db2", levels=2)
    fields = noise.corrupt(np.zeros((4000, 11, 14)), 0)
    for deviations in denoiser._deviations((11, 14)):
        fields, bands = pywt.dwt2(fields, "db2", "symmetric")
        for band, deviation in zip(bands, deviations, strict=True):
            np.testing.assert_allclose(band.std(axis=0), deviation, rtol=4.5 / np.sqrt(2 * 4000))


def test_log_domain_hands_over_the_centred_log_and_sigma(clean):
    noise, seen = lt.Lognormal(0.4, mean=1), {}
    noisy = noise.corrupt(np.dstack([clean] * 3), 0)

    def blur(image, sigma, width=1):
        seen.update(image=image, sigma=sigma)
        return ndimage.gaussian_filter(image, (width, width, 0))

    plain = lt.LogDomain(
        blur, noise=noise, strength=2.0, width=5, keep_mean=False, keep_targets=False
    )
    denoised = plain(noisy)
    np.testing.assert_allclose(seen["image"], np.log(noisy) + 0.4**2 / 2)
    assert seen["sigma"] == 0.8
    np.testing.assert_allclose(denoised, np.exp(blur(seen["image"], 0, 5)))
    # Smoothed texture comes out dark, unless the mean is kept.
    assert denoised.mean() < 0.97 * noisy.mean()
    assert plain.replace(keep_mean=True)(noisy).mean() == pytest.approx(noisy.mean(), rel=0.01)


@pytest.mark.parametrize("kind", [lt.BM3D, lt.Wavelet, lt.InvariantWavelet])
def test_shortening_the_dark_tail_helps_at_one_look(clean, kind):
    noise = lt.Gamma(1)
    noisy = noise.corrupt(clean, 0)
    with_it, without = (
        lt.metrics.psnr(clean, kind(noise=noise, shorten_tail=s)(noisy)) for s in (True, False)
    )
    assert with_it > without + 0.1


def test_our_bm3d_is_level_with_the_package(clean):
    pytest.importorskip("bm3d")
    noise = lt.Lognormal(0.3)
    noisy = noise.corrupt(clean, 0)
    ours, package = (
        lt.metrics.psnr(clean, k(noise=noise)(noisy)) for k in (lt.BM3D, lt.BM3DPackage)
    )
    assert ours == pytest.approx(package, abs=0.15)


@pytest.mark.parametrize(
    "params", [{"threshold": 6.0}, {"wiener": 5.0}, {"step": 7}, {"window": 5}, {"group": 2}]
)
def test_the_packages_profile_takes_effect(noisy, params):
    pytest.importorskip("bm3d")
    package = lt.BM3DPackage(noise=lt.Gaussian(SIGMA))
    assert np.abs(package.replace(**params)(noisy) - package(noisy)).max() > 0.5


def test_a_missing_package_names_the_extra(noisy, monkeypatch):
    monkeypatch.setitem(sys.modules, "bm3d", None)
    with pytest.raises(ImportError, match=r"lure_toolkit\[bm3d\]"):
        lt.tune(lt.BM3DPackage(), noisy, noise=lt.Gaussian(SIGMA))
