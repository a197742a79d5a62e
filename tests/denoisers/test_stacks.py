import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.denoisers.stacks.changes import RADIUS, guided_mean

GAMMA = lt.Gamma(4)
METHODS = {
    "bm3d": lambda **options: lt.BM3D(sharing=0.5, **options),
    "quegan": lt.Quegan,
    "rabasar": lt.Rabasar,
}


@pytest.fixture(params=METHODS.values(), ids=METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def dates(scene):
    return np.repeat(scene[None, 48:112, 80:144], 6, axis=0)


def error(estimate, clean):
    return np.nanmean((estimate - clean) ** 2)


def decibels(ratio):
    return abs(10 * np.log10(ratio))


def test_the_guided_mean_equals_its_twin():
    values, guide = np.random.default_rng(0).random((2, 3, 7, 25))
    expected = np.empty(values.shape)
    for i, j in np.ndindex(7, 25):
        near = np.s_[:, :, max(j - RADIUS, 0) : j + RADIUS + 1]
        weights = (1 + np.sum((guide[near] - guide[:, i, j, None, None]) ** 2, axis=0)) ** -4
        expected[:, i, j] = np.sum(weights * values[near], axis=(1, 2)) / weights.sum()
    np.testing.assert_allclose(guided_mean(values, guide), expected, rtol=1e-4)


def test_quegan_equals_its_formula(dates):
    noisy = GAMMA.corrupt(dates, 0)
    means = ndimage.uniform_filter(noisy, 5, axes=(1, 2))
    expected, inside = means * np.mean(noisy / means, axis=0), np.s_[:, 2:-2, 2:-2]
    np.testing.assert_allclose(lt.Quegan(noise=GAMMA, window=5)(noisy)[inside], expected[inside])


@pytest.mark.parametrize("inner", ["lee", lt.Lee()])
def test_the_ratio_method_equals_its_formula_with_any_denoiser(dates, inner):
    noisy = GAMMA.corrupt(dates, 0)
    common = lt.Lee(noise=lt.Gamma(24))(noisy.mean(axis=0))
    expected = common * lt.Lee(noise=GAMMA)(noisy / common)
    np.testing.assert_allclose(lt.Rabasar(noise=GAMMA, denoiser=inner)(noisy), expected)


def test_planes_help_each_other_under_every_noise(method, noise, dates):
    noisy = noise.corrupt(dates, 0)
    rival = noisy / noise.mean if method is lt.Quegan else lt.BM3D(noise=noise)(noisy)
    denoised = method(noise=noise)(noisy)
    assert error(denoised, dates) < 0.8 * error(rival, dates)
    assert denoised.mean() == pytest.approx(dates.mean(), rel=0.03)


def test_scaling_gaps_and_an_empty_date(method, dates):
    noisy = GAMMA.corrupt(dates, 0)
    noisy[0, :30], noisy[1, :, 40:], noisy[2], noisy[:, -5:] = np.nan, np.nan, np.nan, np.nan
    denoised = method(noise=GAMMA)(noisy)
    np.testing.assert_array_equal(np.isnan(denoised), np.isnan(noisy))
    assert error(denoised, dates) < error(noisy, dates) / 3
    scaled = method(noise=GAMMA)(1e-6 * noisy) * 1e6
    assert error(scaled, denoised) < 1e-3 * error(denoised, dates)


@pytest.mark.parametrize("shape", [(2, 5, 6), (3, 1, 40), (30, 12, 12), (2, 3, 2, 9, 9)])
def test_small_shapes(method, shape):
    noisy = GAMMA.corrupt(np.full(np.prod(shape), 9.0), 0).reshape(shape)
    denoised = method(noise=GAMMA)(noisy, axes="TZCYX" if len(shape) == 5 else "TYX")
    assert denoised.std() < noisy.std()


def test_bands_keep_their_own_noise(method, dates):
    models = [lt.Gamma(2), lt.Gamma(30)]
    clean = np.stack([dates, dates / 5], axis=1)
    noisy = np.stack([m.corrupt(clean[:, k], k) for k, m in enumerate(models)], axis=1)
    denoised = method(noise=lt.NoiseModel.of_bands(models))(noisy, axes="TCYX")
    assert error(denoised[:, 0], dates) < error(noisy[:, 0], dates) / 3
    if method is not lt.Quegan:  # which gives every plane the same detail
        assert error(denoised[:, 1], clean[:, 1]) < error(noisy[:, 1], clean[:, 1]) / 3


@pytest.mark.parametrize("kind", [lt.Quegan, lt.Rabasar])
def test_a_baseline_refuses_one_plane_by_name(kind, clean):
    with pytest.raises(ValueError, match=f"{kind.__name__} needs a stack"):
        kind(noise=GAMMA)(clean)


def test_called_directly_bm3d_takes_planes_one_by_one(dates):
    noisy, denoiser = GAMMA.corrupt(dates, 0), lt.BM3D(noise=GAMMA)
    np.testing.assert_array_equal(denoiser(noisy), [*map(denoiser, noisy)])


@pytest.mark.parametrize("looks", [1, 4])
def test_a_flood_and_a_ship_stay_on_their_date(scene, looks):
    clean = np.repeat(scene[None, 64:192, 64:192], 10, axis=0)
    flood, ship = np.s_[70:110, 20:70], np.s_[20:22, 100:103]
    clean[4, *flood] /= 10
    clean[7, *ship] *= 100
    denoised = lt.denoise(noisy := lt.Gamma(looks).corrupt(clean, looks))
    for date in (4, 5):
        assert decibels(denoised[date, *flood].mean() / clean[date, *flood].mean()) < 0.7
    assert decibels(denoised[7, *ship].mean() / noisy[7, *ship].mean()) < 1.5
    for date in {*range(10)} - {7}:
        assert decibels(denoised[date, *ship].mean() / clean[date, *ship].mean()) < 3


def matrices(size, looks=4):
    """A Wishart image with an edge, as SNAP's bands."""
    xr = pytest.importorskip("xarray")
    real, imaginary = np.random.default_rng(0).standard_normal((2, size, looks, 48, 48))
    vectors = (real + 1j * imaginary) * np.where(np.arange(48) < 24, 1, 3)
    vectors[1] = 0.4 * vectors[1] + 0.8j * vectors[0]
    matrix, bands = np.einsum("ilyx,jlyx->ijyx", vectors, vectors.conj()) / looks, {}
    for i, j in zip(*np.triu_indices(size), strict=True):
        parts = {"": np.real} if i == j else {"_real": np.real, "_imag": np.imag}
        bands |= {f"C{i + 1}{j + 1}{k}": (("y", "x"), f(matrix[i, j])) for k, f in parts.items()}
    return xr.Dataset(bands)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("denoiser", [None, "boxcar"])
def test_a_covariance_matrix_keeps_its_phase_and_coherence(size, denoiser):
    denoised = lt.denoise(noisy := matrices(size), denoiser)
    cross = (denoised.C12_real + 1j * denoised.C12_imag).values
    coherence = np.abs(cross) / np.sqrt(denoised.C11 * denoised.C22).values
    assert coherence.max() <= 1
    assert np.median(coherence) == pytest.approx(0.8 / np.hypot(0.4, 0.8), abs=0.02)
    assert np.median(np.angle(cross)) == pytest.approx(-np.pi / 2, abs=0.03)
    assert denoised.C11[:, :18].std() < noisy.C11[:, :18].std() / 2


def test_the_span_of_a_filtered_matrix_is_the_filtered_span():
    denoiser = lt.RefinedLee(noise=GAMMA)
    denoised = denoiser(noisy := matrices(2))
    np.testing.assert_allclose(denoised.C11 + denoised.C22, denoiser(noisy.C11 + noisy.C22))


@pytest.mark.parametrize("denoiser", [lt.BM3D(noise=GAMMA), lt.Lee(noise=GAMMA)])
def test_other_denoisers_refuse_a_matrix_by_name(denoiser):
    for call in (denoiser, lambda noisy: lt.denoise(noisy, denoiser)):
        with pytest.raises(ValueError, match=f"{denoiser.name} would destroy the phase"):
            call(matrices(2))
    assert denoiser(matrices(2)[["C11", "C22"]]).C11.std() < matrices(2).C11.std()
