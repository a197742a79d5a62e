import numpy as np
import pytest
from scipy import ndimage
from skimage import data
from skimage.restoration import estimate_sigma as skimage_sigma

import lure_toolkit as lt


def test_family_level_and_correlation_are_found(exact_noise, scene):
    found = lt.estimate_noise(exact_noise.corrupt(scene, 0))
    assert found.family == exact_noise.family
    assert found.sigma == pytest.approx(exact_noise.sigma, rel=0.025)
    assert found.lag_one == pytest.approx(exact_noise.lag_one, abs=0.05)
    assert (found.correlation is None) == (exact_noise.correlation is None)
    assert found.mean == 1
    assert found.stderr > 0
    assert not found.doubts


def test_the_default_has_a_third_of_scikit_images_error():
    images = [data.camera()[::2, ::2], data.coins(), data.chelsea()[..., 1], data.text()]
    ours, theirs = [], []
    for seed, image in enumerate(images):
        for sigma in (0.1, 0.25):
            noisy = lt.Lognormal(sigma).corrupt(np.maximum(image, 1), seed)
            ours.append(abs(lt.estimate_sigma(noisy) / sigma - 1))
            theirs.append(abs(skimage_sigma(np.log(noisy)) / sigma - 1))
    assert np.mean(ours) < np.mean(theirs) / 3


def test_the_median_estimator_is_equation_3_10_corrected(scene):
    noisy = lt.Lognormal(0.3).corrupt(scene, 0)
    logs = np.log(noisy)
    down, across, mixed = np.diff(logs, axis=0), np.diff(logs), np.diff(np.diff(logs, axis=0))
    medians = [np.median(np.abs(d)) / k for d, k in ((down, 2**0.5), (across, 2**0.5), (mixed, 2))]
    expected = np.mean(medians) / 0.6745
    assert lt.estimate_sigma(noisy, method="median") == pytest.approx(expected, rel=1e-4)
    flat = lt.Lognormal(0.3).corrupt(np.ones((256, 256)), 0)
    assert lt.estimate_sigma(flat, method="median") == pytest.approx(0.3, rel=0.015)


def test_anisotropic_coherent_speckle(scene):
    fields = np.random.default_rng(0).standard_normal((4, *scene.shape))
    speckle = np.mean(ndimage.gaussian_filter(fields, (0, 1, 0), mode="wrap") ** 2, axis=0)
    found = lt.estimate_noise(scene * speckle)
    assert found.looks == pytest.approx(2, rel=0.05)
    assert found.lag_one == pytest.approx((np.exp(-0.5), 0), abs=0.05)


@pytest.mark.parametrize("bad", [0.0, 1e-5, -0.5, np.nan])
def test_scattered_dropouts_leave_the_estimate_unmoved(scene, bad):
    noisy = lt.Lognormal(0.2).corrupt(scene, 0)
    spoilt = np.where(np.random.default_rng(1).random(scene.shape) < 0.03, bad, noisy)
    found = lt.estimate_noise(spoilt)
    assert found.family == "lognormal"
    assert found.sigma == pytest.approx(lt.estimate_sigma(noisy), rel=0.015)


@pytest.mark.parametrize("nodata", [0.0, np.nan, 77.0])
def test_only_noisy_pixels_count(scene, nodata):
    noisy = lt.Gamma(4).corrupt(scene, 0)
    noisy[:, :150] = nodata
    assert lt.estimate_noise(noisy).looks == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_scaling(noise, clean, factor):
    noisy = noise.corrupt(clean, 0)
    expected = lt.estimate_noise(noisy).sigma * (1 if noise.multiplicative else factor)
    assert lt.estimate_noise(noisy * factor).sigma == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("side", [7, 16, 24])
def test_a_small_image_is_not_understated(side):
    images = [lt.Lognormal(0.3).corrupt(np.ones((side, side)), seed) for seed in range(20)]
    assert np.mean([*map(lt.estimate_sigma, images)]) == pytest.approx(0.3, rel=0.08)


def test_a_flat_scene_is_told_by_its_skewness():
    flat = np.full((256, 256), 100.0)
    for noise in (lt.Gaussian(20), lt.Lognormal(0.2), lt.Gamma(1), lt.Nakagami(1)):
        assert lt.estimate_noise(noise.corrupt(flat, 0)).family == noise.family


def test_db_and_complex_values_give_the_model_of_what_speckle_multiplies(scene):
    in_db = 10 * np.log10(lt.Gamma(5).corrupt(scene / 4000, 0))
    assert lt.estimate_noise(in_db).looks == pytest.approx(5, rel=0.05)
    real, imaginary = np.random.default_rng(0).standard_normal((2, *scene.shape))
    found = lt.estimate_noise(scene * (real + 1j * imaginary))
    assert (found.family, found.looks) == ("nakagami", pytest.approx(1, rel=0.05))


def test_a_region_or_a_stack_sees_through_white_texture():
    rng = np.random.default_rng(0)
    scene = 100 * np.exp(0.3 * rng.standard_normal((160, 160)))
    scene[:64, :64] = 100
    dates = [lt.Lognormal(0.2).corrupt(scene, rng) for _ in range(3)]
    mask = np.zeros(scene.shape, bool)
    mask[:64, :64] = True
    for region in (np.s_[:64, :64], mask):
        assert lt.estimate_noise(dates[0], region=region).sigma == pytest.approx(0.2, rel=0.04)
    textured = [date[64:] for date in dates]
    assert lt.estimate_noise(textured).sigma > 0.3
    for stack in (textured, np.array(textured)):
        assert lt.estimate_noise(stack, stack=True).sigma == pytest.approx(0.2, rel=0.02)


def test_a_quiet_strip_does_not_set_the_level_nor_does_fine_texture(scene):
    noisy = lt.Lognormal(0.4).corrupt(scene, 0)
    noisy[:40] = lt.Lognormal(0.2).corrupt(scene, 0)[:40]
    found = lt.estimate_noise(noisy)
    assert found.sigma == pytest.approx(0.4, rel=0.05)
    assert "varies across the image" in found.doubts[-1]
    cloth = scene * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01, scene.shape), 0))
    cloth[:, :50] *= 1 + 0.3 * np.sin(2.5 * np.arange(50))
    assert lt.estimate_sigma(lt.Lognormal(0.1).corrupt(cloth, 0)) == pytest.approx(0.1, rel=0.05)


def test_counts_that_are_not_whole_are_still_photons(scene):
    counts = np.random.default_rng(0).poisson(scene / 2) + np.random.default_rng(1).random(
        scene.shape
    )
    assert lt.estimate_noise(counts).gain == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(
    "shape", [(7, 7), (8, 8), (36, 36), (129, 255), (1, 500), (500,), (3, 40, 40)]
)
def test_shapes_stay_within_their_error_bar(shape):
    found = lt.estimate_noise(lt.Lognormal(0.3).corrupt(np.ones(shape), 0), family="lognormal")
    assert abs(found.sigma - 0.3) < 3 * found.stderr < 0.15


@pytest.mark.parametrize("image", [np.ones((1, 1)), np.ones((64, 64)), np.full((64, 64), np.nan)])
def test_too_little_data_is_refused_with_the_minimum(image):
    with pytest.raises(ValueError, match="at least 36 valid"):
        lt.estimate_noise(image)


@pytest.mark.parametrize(
    ("pattern", "family", "sigma"),
    [
        ("s1_single_look/*_1.npy", "nakagami", 0.641),
        ("s1_complex/*", "nakagami", 0.641),
        ("s1_grd_flat/*", "nakagami", 0.24),
        ("oct/0[26]_test.tif", "gaussian", 32),
    ],
)
def test_real_files(shared_files, pattern, family, sigma):
    for path in shared_files(f"real/{pattern}"):
        found = lt.estimate_noise(lt.read(path))
        assert (found.family, found.sigma) == (family, pytest.approx(sigma, rel=0.05))
        assert found.correlation is not None


def test_any_part_of_an_oct_frame_is_additive(shared_files):
    for path in shared_files("real/oct/*_test.tif"):
        for part in (np.s_[:, :450], np.s_[100:356, 300:556]):
            assert lt.estimate_noise(lt.read(path).pixels[part]).family == "gaussian"


def test_b_mode_gets_a_measured_curve(shared_files):
    for path in shared_files("real/ultrasound/*.png"):
        assert lt.estimate_noise(lt.read(path)).family == "variancecurve"
