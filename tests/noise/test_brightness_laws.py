"""Photon noise, a thermal floor and a measured curve: their formulae, and finding them."""

import numpy as np
import pytest
from scipy import ndimage, stats

import lure_toolkit as lt
from lure_toolkit.noise.correlation import bell_lags

CURVE = lt.VarianceCurve([20, 130, 250], [4, 20, 6])
MODELS = [lt.PoissonGaussian(20), lt.PoissonGaussian(3, 8, -10), lt.Gamma(12, floor=60), CURVE]


def decibels(first, second, clean):
    return 10 * np.log10(np.mean((first - clean) ** 2) / np.mean((second - clean) ** 2))


@pytest.mark.parametrize("noise", MODELS, ids=str)
@pytest.mark.parametrize("brightness", [40.0, 200.0])
def test_the_transform_evens_out_the_variance_and_its_inverse_has_no_bias(noise, brightness):
    noisy = noise.corrupt(np.full((300, 300), brightness), 0)
    evened = noise.to_additive(noisy)
    assert noisy.mean() == pytest.approx(brightness, rel=0.01)
    assert noisy.var() == pytest.approx(noise.variance(np.array(brightness)), rel=0.1)
    assert evened.std() == pytest.approx(noise.additive_sigma, rel=0.05)
    assert noise.from_additive(np.array(evened.mean())) == pytest.approx(brightness, rel=0.01)


@pytest.mark.parametrize("rate", [0.2, 1, 5])
def test_the_inverse_of_anscombe_equals_its_twin_at_low_counts(rate):
    counts, noise = np.arange(60.0), lt.PoissonGaussian(1)
    mean = stats.poisson.pmf(counts, rate) @ noise.to_additive(counts)
    assert noise.from_additive(np.array(mean)) == pytest.approx(rate, rel=0.02)


def test_pure_is_exact_for_counts():
    counts, rate = np.arange(40.0), 1.5
    odds = stats.poisson.pmf(counts, rate)
    estimate = odds @ lt.scalar_lure(np.tanh, counts, lt.PoissonGaussian(1))
    assert estimate == pytest.approx(odds @ (np.tanh(counts) - rate) ** 2)


@pytest.mark.parametrize("noise", MODELS, ids=str)
@pytest.mark.parametrize("method", ["shift", "exact"])
def test_the_risk_is_unbiased(clean, noise, method):
    check = lt.check_unbiased(lt.Lee(window=5), clean, noise, method=method, draws=6)
    assert check.is_unbiased()
    assert check.bias_stderr < 0.04


def test_the_risk_of_a_curve_names_its_units(clean):
    risk = lt.estimate_risk(lt.Lee(), CURVE.corrupt(clean, 0), CURVE)
    assert "evened-out units" in str(risk)


@pytest.mark.parametrize(
    "noise",
    [lt.PoissonGaussian(25), lt.PoissonGaussian(2.5), lt.PoissonGaussian(8, 6, offset=15)],
    ids=["peak 10", "peak 100", "gain, offset and read noise"],
)
def test_photons_are_found(scene, noise):
    noisy = noise.corrupt(scene, 0)
    found = lt.estimate_noise(noisy)
    assert isinstance(found, lt.PoissonGaussian)
    assert decibels(lt.BM3D(noise=found)(noisy), lt.BM3D(noise=noise)(noisy), scene) < 0.3


def test_sparse_photons_are_no_border_of_zeros():
    clean = np.kron([[0.2, 3], [1, 0.4]], np.ones((64, 64)))
    noisy = lt.PoissonGaussian(1).corrupt(clean, 0)
    denoised = lt.denoise(noisy, "lee")
    assert denoised[:60, :60].mean() == pytest.approx(noisy[:60, :60].mean(), rel=0.05)
    assert decibels(noisy, denoised, clean) > 10


def test_a_thermal_floor_is_found():
    rng, noise = np.random.default_rng(0), lt.Gamma(4.4, floor=10**-2.4)
    clean = np.kron(10 ** (rng.uniform(-32, -14, (8, 8)) / 10), np.ones((32, 32)))
    noisy = noise.corrupt(clean, rng)
    found = lt.estimate_noise(noisy)
    assert found.floor == pytest.approx(noise.floor, rel=0.25)
    lifted = lt.BM3D(noise=lt.Gamma(4.4))(noisy + noise.floor)
    ours = lt.BM3D(noise=found)(noisy) + noise.floor
    assert decibels(np.log(ours), np.log(lifted), np.log(clean + noise.floor)) < 0.3
    assert ours.min() > noise.floor


def test_a_grey_map_is_measured(scene):
    found = lt.estimate_noise(CURVE.corrupt(scene, 0))
    assert isinstance(found, lt.VarianceCurve)
    greys = np.array([45.0, 150.0, 200.0])
    np.testing.assert_allclose(found.variance(greys), CURVE.variance(greys), rtol=0.35)


@pytest.mark.parametrize("noise", MODELS, ids=str)
def test_the_model_scales_with_the_image(clean, noise):
    noisy = noise.corrupt(clean, 0)
    first, second = (lt.estimate_noise(noisy * factor) for factor in (1, 1e-6))
    assert first.family == second.family
    assert second.variance(np.array(1e-4)) == pytest.approx(
        1e-12 * first.variance(np.array(100.0)), rel=0.01
    )


def test_growth_outranks_eight_bits_and_long_grains(scene):
    noise = lt.Gamma(30, correlation=bell_lags(0.87))
    noisy = noise.corrupt(ndimage.gaussian_filter(scene, 6) / 2, 0).round().clip(0, 255)
    eight_bit, doubled = lt.estimate_noise(noisy.astype(np.uint8)), lt.estimate_noise(2 * noisy)
    assert eight_bit.multiplicative
    assert (eight_bit.family, eight_bit.sigma) == (doubled.family, pytest.approx(doubled.sigma))


def test_small_fields_show_their_family(fields):
    assert [lt.estimate_noise(fields(seed)[1]).family for seed in range(6)] == ["gamma"] * 6


def test_real_single_look_is_nakagami_and_says_which_mean_is_kept(shared_files):
    noisy = np.load(shared_files("real/s1_single_look/lely*")[0])
    with pytest.warns(UserWarning, match=r"1\.1 dB darker.*declare the scale as amplitude"):
        noise = lt.tune(lt.Boxcar(window=3), noisy).noise
    assert (noise.family, noise.looks) == ("nakagami", pytest.approx(1, abs=0.1))


def test_a_furry_photograph_has_multiplicative_noise(shared_files):
    clean = lt.read(shared_files("clean/afhq/flickr_cat_000495.jpg")[0]).pixels[128:384, 128:384]
    for image in (clean, clean.mean(axis=2)):
        noise = lt.estimate_noise(lt.Lognormal(0.3).corrupt(image + 1.0, 0))
        assert all(band.multiplicative for band in noise.bands)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lt.PoissonGaussian(0), "gain"),
        (lambda: lt.PoissonGaussian(1, -1), "sigma"),
        (lambda: lt.PoissonGaussian(1, offset=np.nan), "offset"),
        (lambda: lt.Gamma(4, floor=-1), "floor"),
        (lambda: lt.Gamma(4, floor=1, mean=2), "mean 1"),
        (lambda: lt.VarianceCurve([1, 0], [1, 1]), "rising"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
