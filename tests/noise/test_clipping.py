"""Clipped pixels are censored data."""

import numpy as np
import pytest
from scipy import ndimage, stats

import lure_toolkit as lt
from lure_toolkit.images import open_images
from lure_toolkit.noise.clipping import complete


def eight_bit(values):
    return values.round().clip(0, 255).astype(np.uint8)


def mse(estimate, clean):
    return np.mean((estimate - clean) ** 2)


def test_completed_pixels_follow_the_tail_of_the_noise():
    noise = lt.Gaussian(20)
    noisy = noise.corrupt(np.full((200, 200), 240.0), 0).clip(max=255)
    completed = complete(open_images(noisy).images[0], noise)[0]
    np.testing.assert_array_equal(completed[noisy < 255], noisy[noisy < 255])
    tail = stats.truncnorm(0.75, np.inf, 240, 20)
    assert completed[noisy == 255].mean() == pytest.approx(tail.mean(), abs=1)
    assert completed.std() == pytest.approx(20, rel=0.03)


def test_a_saturated_photograph_is_as_good_as_unclipped_and_scored_whole(scene):
    unclipped = lt.Gamma(8).corrupt(scene, 0)
    assert np.mean(unclipped > 255) > 0.08
    result = lt.tune(lt.BM3D(), eight_bit(unclipped), {})
    error = mse(result.image, scene)
    assert error < 10**0.05 * mse(lt.BM3D(noise=lt.Gamma(8))(unclipped), scene)
    assert abs(result.risk.mse - error) < 2 * result.risk.stderr
    assert result.risk.input_mse == pytest.approx(mse(eight_bit(unclipped), scene), rel=0.1)
    np.testing.assert_array_equal(result.image, result.denoiser(eight_bit(unclipped)))


def test_the_risk_of_a_function_counts_the_clipping_that_it_suffers(scene):
    noise = lt.Gamma(4)
    noisy = eight_bit(noise.corrupt(scene, 0))
    risk = lt.estimate_risk(lambda y: ndimage.uniform_filter(y, 5), noisy, noise)
    assert risk.mse == pytest.approx(mse(ndimage.uniform_filter(1.0 * noisy, 5), scene), rel=0.15)


@pytest.mark.parametrize("bright", [150, 255])
def test_noise_clipped_on_black_is_additive(bright):
    clean = np.zeros((128, 128))
    clean[32:96, 32 : 96 if bright == 150 else 128] = bright
    noisy = eight_bit(lt.Gaussian(15).corrupt(clean, 0))
    result = lt.tune(lt.BM3D(), noisy, {})
    assert (result.noise.family, result.noise.sigma) == ("gaussian", pytest.approx(15, rel=0.1))
    assert mse(noisy, clean) > 10**0.4 * mse(result.image, clean)


def test_solid_saturation_is_left_and_its_share_is_said(scene):
    noisy = eight_bit(lt.Gamma(8).corrupt(scene, 0))
    noisy[192:, :128] = 255
    with pytest.warns(UserWarning, match=r"12\.\d+% of the image is solidly saturated"):
        denoised = lt.denoise(noisy, lt.Lee(window=5, strength=1))
    assert np.all(denoised[192:, :128] == 255)
