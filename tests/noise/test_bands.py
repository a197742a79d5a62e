"""Each band has its own noise model."""

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt

SPECKLE = lt.NoiseModel.of_bands([lt.Gamma(4), lt.Gamma(4), lt.Gamma(400)])
ADDITIVE = lt.NoiseModel.of_bands([lt.Gaussian(80), lt.Gaussian(2)])
MIXED = lt.NoiseModel.of_bands([lt.Gamma(8, floor=20), lt.PoissonGaussian(3)])


def bands_of(scene, noise):
    clean = np.dstack([scene[64:192, 64:192]] * len(noise.bands))
    return clean, noise.corrupt(clean, 0)


@pytest.mark.parametrize("noise", [SPECKLE, ADDITIVE], ids=["speckle", "additive"])
@pytest.mark.parametrize("axis", [0, 2])
def test_each_band_is_as_good_as_alone(scene, noise, axis):
    clean, noisy = bands_of(scene, noise)
    result = lt.tune(lt.BM3D(), np.moveaxis(noisy, 2, axis), {})
    assert result.noise.sigma == result.noise.bands[0].sigma
    together = np.moveaxis(result.image, axis, 2)
    assert abs(result.risk.mse - np.mean((together - clean) ** 2)) < 3 * result.risk.stderr
    for band in range(clean.shape[2]):
        alone = lt.tune(lt.BM3D(), noisy[..., band], {}).image
        errors = [np.mean((each - clean[..., band]) ** 2) for each in (together[..., band], alone)]
        assert errors[0] < 1.05 * errors[1]


def test_bands_with_the_same_noise_share_one_model(scene):
    noisy = lt.Gamma(4).corrupt(np.dstack([scene[:128, :128] * k for k in (1, 0.5, 0.2)]), 0)
    noise = lt.estimate_noise(noisy)
    assert len(noise.bands) == 3
    assert len(set(noise.bands)) == 1
    assert lt.Lee(noise=noise)(noisy[..., 0]).shape == (128, 128)


def test_a_filter_meets_its_own_planes_model(scene):
    seen = []

    class Spy(lt.Denoiser):
        def filter(self, image):
            seen.append(self.noise)
            return image

    Spy(noise=SPECKLE)(bands_of(scene, SPECKLE)[1])
    assert seen == [*SPECKLE.bands]


def test_every_denoiser_does_each_band_as_it_would_alone(kind, scene):
    noisy = bands_of(scene, MIXED)[1][:32, :32]
    alone = [kind(noise=model)(noisy[..., index]) for index, model in enumerate(MIXED.bands)]
    np.testing.assert_allclose(kind(noise=MIXED)(noisy), np.dstack(alone), rtol=1e-3)


def test_a_colour_function_gets_all_bands_evened_out(scene):
    clean, noisy = bands_of(scene, SPECKLE)

    def blur(image, sigma):
        assert image.shape == noisy.shape
        noise = image - np.dstack([m.to_additive(clean[..., 0]) / m.sigma for m in SPECKLE.bands])
        np.testing.assert_allclose(noise.std(axis=(0, 1)), sigma, rtol=0.05)
        return ndimage.gaussian_filter(image, (sigma, sigma, 0))

    errors = np.mean((lt.LogDomain(blur, noise=SPECKLE)(noisy) - clean) ** 2, axis=(0, 1))
    assert errors[0] < np.mean((noisy - clean)[..., 0] ** 2) / 4


@pytest.mark.parametrize("method", ["shift", "exact", "taylor"])
def test_the_risk_is_the_mean_of_the_bands(scene, method):
    noisy = bands_of(scene, MIXED)[1]
    risks = [
        lt.estimate_risk(lt.Boxcar(window=3), noisy[..., index], model, method=method).mse
        for index, model in enumerate(MIXED.bands)
    ]
    together = lt.estimate_risk(lt.Boxcar(window=3), noisy, MIXED, method=method)
    assert together.mse == pytest.approx(np.mean(risks), rel=0.1)


def test_other_bands_are_refused(scene):
    with pytest.raises(ValueError, match="3 different bands, and the image has 1"):
        lt.Lee(noise=SPECKLE)(scene)
