"""Never worse than the input, no figure without a model, and smoothing by eye."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import lure_toolkit as lt

NOISE = lt.Lognormal(0.3, mean=1)


def mse(estimate, clean):
    return np.mean((estimate - clean) ** 2)


@pytest.fixture(scope="module")
def noisy(clean):
    return NOISE.corrupt(clean, 0)


def test_the_input_is_always_a_candidate(clean):
    noise = lt.Lognormal(0.02, mean=1)
    noisy = noise.corrupt(clean, 0)
    with pytest.warns(UserWarning, match="better than the input"):
        result = lt.tune(ndimage.gaussian_filter, noisy, {"sigma": [3.0, 5.0]}, noise=noise)
    np.testing.assert_array_equal(result.image, noisy)
    np.testing.assert_array_equal(result.denoiser(noisy), noisy)
    assert (result.smoothing, result.risk.gain) == (0, 0)


def test_fine_texture_is_changed_little_and_the_doubt_is_said():
    clean = data.gravel()[:128, :128] + 10.0
    noisy = lt.Lognormal(0.02, mean=1).corrupt(clean, 0)
    with pytest.warns(UserWarning, match="only an upper bound"):
        result = lt.tune(lt.BM3D(), noisy, {})
    error = mse(result.image, clean)
    assert error < 1.1 * mse(noisy, clean)
    assert abs(result.risk.mse - error) < 2 * result.risk.stderr


def test_one_urban_date_gains_and_its_interval_holds_the_doubt(shared_files):
    dates = np.array([lt.read(path).pixels for path in shared_files("real/s1_rtc_stack/*.tif")])
    with pytest.warns(UserWarning, match="only an upper bound"):
        result = lt.tune(lt.BM3D(), dates[0], {})
    reference = np.log(dates[1:]).mean(axis=0)
    assert np.var(np.log(result.image) - reference) < 0.8 * np.var(np.log(dates[0]) - reference)
    known = lt.estimate_noise([*dates[:6]], stack=True)
    truer = lt.estimate_risk(result.denoiser, dates[0], known, weights=result.risk.weights)
    assert result.risk.gain_interval[0] < truer.gain < result.risk.gain_interval[1]


@pytest.mark.parametrize("smoothing", [0, 0.5, 1, 2.5])
def test_the_risk_is_that_of_the_image_returned(clean, noisy, smoothing):
    result = lt.tune(lt.Lee(window=5), noisy, noise=NOISE, smoothing=smoothing)
    assert abs(result.risk.mse - mse(result.image, clean)) < 2.5 * result.risk.stderr
    np.testing.assert_array_equal(result.image, result.denoiser(noisy))


@pytest.mark.parametrize("name", ["bm3d", "median"])
def test_more_smoothing_is_smoother_and_keeps_the_mean(clean, name):
    noisy = lt.Gamma(1).corrupt(clean, 0)
    denoiser = lt.workflows.resolving.as_denoiser(name).replace(noise=lt.Gamma(1))
    results = [denoiser.with_smoothing(amount)(noisy) for amount in (0, 0.5, 1, 2, 3)]
    np.testing.assert_array_equal(results[0], noisy)
    assert np.all(np.diff([np.abs(np.diff(result)).mean() for result in results]) < 0)
    np.testing.assert_allclose(np.mean(results[3:], axis=(1, 2)), results[2].mean(), rtol=0.01)


@pytest.mark.parametrize("smoothing", [-1, 11, np.nan, "more"])
def test_bad_smoothing_is_refused(noisy, smoothing):
    with pytest.raises(ValueError, match="smoothing must be from 0"):
        lt.denoise(noisy, smoothing=smoothing)


def test_an_overstated_level_is_said_with_the_measured_one(scene):
    with pytest.warns(UserWarning, match=r"σ = 0\.(29|3|30|31)\d?, and the model says 0\.4"):
        result = lt.tune(lt.Lee(window=5), NOISE.corrupt(scene, 0), noise=lt.Lognormal(0.4, mean=1))
    assert (result.risk.fits, result.risk.gain) == (False, None)
    assert not any(letter.isdigit() for letter in str(result.risk))


def compressed(noisy):
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=30
    )
    return np.asarray(Image.open(file))


def salted(clean):
    draws = np.random.default_rng(0).uniform(size=clean.shape)
    return np.select([draws < 0.03, draws > 0.97], [0, 255], clean.round())


SPOILT = {
    "JPEG": lambda clean: compressed(NOISE.corrupt(clean, 0)),
    "salt-and-pepper": salted,
    "dB times 100": lambda clean: (1000 * np.log10(lt.Gamma(4).corrupt(clean / 2e3, 0))).astype(
        "i2"
    ),
    "enlarged about 2 times": lambda clean: np.kron(
        NOISE.corrupt(clean, 0)[:64, :64], np.ones((2, 2))
    ),
}


@pytest.mark.parametrize("cause", SPOILT)
def test_spoilt_noise_is_named_and_gets_a_gentle_result_with_no_figure(clean, cause):
    with pytest.warns(UserWarning, match=cause):
        result = lt.tune(lt.Lee(window=5, strength=1), SPOILT[cause](clean))
    assert (result.risk.fits, result.risk.gain_interval) == (False, (None, None))
    assert result.smoothing <= 0.5


def test_an_enlargement_that_hides_all_noise_is_named(noisy):
    with pytest.warns(UserWarning, match=r"enlarged about 5 times.*image\[::5, ::5\]"):
        lt.denoise(np.kron(noisy[:40, :40], np.ones((5, 5))))


def test_a_cine_loop_is_smoothed_gently(shared_files):
    loop = lt.read(shared_files("real/ultrasound/examples_ybr_color.dcm")[0]).pixels[:2]
    with pytest.warns(UserWarning, match="gently"):
        result = lt.tune(lt.Lee(window=7, strength=1), loop)
    assert not result.risk.fits
    assert result.smoothing <= 0.5


def test_the_interval_of_a_large_image_includes_its_sampling():
    rng = np.random.default_rng(1)
    clean = np.kron(rng.uniform(20, 200, (8, 8)), np.ones((256, 256)))
    result = lt.tune(lt.Boxcar(window=9), NOISE.corrupt(clean, rng), noise=NOISE)
    assert abs(result.risk.mse - mse(result.image, clean)) < 1.96 * result.risk.stderr
    assert 0.03 < result.risk.stderr / result.risk.mse < 0.3


def test_radar_in_decibels_is_never_taken_for_nearly_clean():
    noisy = lt.Lognormal(0.02, mean=1).corrupt((data.gravel()[:128, :128] + 10.0) / 2000, 0)
    assert lt.estimate_noise(noisy).texture > 0.5
    assert lt.estimate_noise(10 * np.log10(noisy)).texture == 0.5
