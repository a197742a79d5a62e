"""The BM3D kernels against a plain NumPy twin, and the properties that callers rely on."""

import itertools

import numba
import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.signal import convolve, correlate
from skimage.data import camera

from lure_toolkit.denoisers.bm3d import core
from lure_toolkit.denoisers.bm3d.core import bm3d
from lure_toolkit.denoisers.bm3d.transforms import BIOR, DCT

SIGMA = 0.1
WHITE = np.ones((1, 1))
# Anisotropic and skewed, so that a swapped or flipped axis shows.
SKEWED = np.array([[1.0, 2.0, 0.5, 0.0], [0.0, 1.0, 2.0, 1.5]])


def observe(shape, blur=WHITE):
    """Return a clean crop, the crop plus blurred noise, and that noise's covariance."""
    clean = camera()[100 : 100 + shape[0], 200 : 200 + shape[1]] / 255
    blur = SIGMA * blur / np.linalg.norm(blur)
    white = np.random.default_rng(0).standard_normal(np.add(shape, blur.shape) - 1)
    return clean, clean + convolve(white, blur, "valid"), correlate(blur, blur)


def rms(error):
    return np.sqrt(np.mean(error**2))


def haar(size):
    if size == 1:
        return np.ones((1, 1))
    differences = block_diag(*[[1, -1]] * (size // 2))
    return np.vstack([np.kron(haar(size // 2), [1, 1]), differences]) / np.sqrt(2)


def twin_stage(noisy, pilot, covariance, strength, step, search, group):
    """One stage in float64, with the 3-D transform and the noise as dense matrices."""
    hard = pilot is None
    basis, share, phase = (BIOR, 1, 0) if hard else (DCT, core._NOISE_SHARE, step // 2)
    guide = noisy if hard else pilot + share * (noisy - pilot)
    height, width = noisy.shape
    reach = max(noisy.shape)
    by_lag = np.pad(covariance, reach)
    centre = np.array(by_lag.shape) // 2
    window = np.outer(np.kaiser(8, 2), np.kaiser(8, 2)).ravel()
    inside = np.indices((8, 8)).reshape(2, -1)
    sums, weights = np.zeros((2, height, width))

    grid = [{0, *range(phase, size - 8, step), size - 8} for size in noisy.shape]
    for row, column in itertools.product(*grid):
        reference, distances = guide[row : row + 8, column : column + 8], {}
        for y in range(max(row - search, 0), min(row + search, height - 8) + 1):
            for x in range(max(column - search, 0), min(column + search, width - 8) + 1):
                shared = 128 * share**2 * by_lag[centre[0] + y - row, centre[1] + x - column]
                squares = np.sum((guide[y : y + 8, x : x + 8] - reference) ** 2)
                distances[y, x] = squares + core._CORRELATION_PENALTY * shared
        distances[row, column] = -np.inf
        size = 2 ** int(np.log2(min(group, len(distances))))
        corners = sorted(distances, key=distances.get)[:size]
        ys, xs = np.hstack([inside + np.array(corner)[:, None] for corner in corners])

        transform = np.kron(haar(size), np.kron(basis, basis))
        noise = by_lag[centre[0] + ys[:, None] - ys, centre[1] + xs[:, None] - xs]
        variance = np.sum(transform @ noise * transform, axis=1)
        spectrum = transform @ noisy[ys, xs]
        power = spectrum**2 if hard else (transform @ pilot[ys, xs]) ** 2
        gain = (
            1.0 * (power > strength * variance) if hard else power / (power + strength * variance)
        )
        gain[0] = 1
        weight = np.tile(window, size) / np.sum(gain**2 * variance)
        np.add.at(sums, (ys, xs), weight * np.linalg.solve(transform, gain * spectrum))
        np.add.at(weights, (ys, xs), weight)
    return sums / weights


@pytest.mark.parametrize(
    ("shape", "blur", "step", "search", "group"),
    [
        pytest.param((21, 43), WHITE, 4, 5, 4, id="white, two runs of references"),
        pytest.param((38, 14), SKEWED, 3, 9, 4, id="correlated, two bands"),
        pytest.param((12, 13), SKEWED, 4, 19, 16, id="default profile"),
        pytest.param((25, 24), WHITE, 8, 31, 6, id="widest step and search"),
        pytest.param((9, 11), WHITE, 1, 1, 8, id="too few candidates"),
    ],
)
def test_matches_its_numpy_twin(shape, blur, step, search, group):
    _, noisy, covariance = observe(shape, blur)
    pilot = twin_stage(noisy, None, covariance, 2.5**2, step, search, group)
    expected = twin_stage(noisy, pilot, covariance, 0.7, step, search, group)
    profile = {"step": step, "search": search, "group": group}
    estimate = bm3d(noisy, covariance, threshold=2.5, wiener=0.7, **profile)
    np.testing.assert_allclose(estimate, expected, atol=1e-4 * SIGMA, rtol=0)


@pytest.mark.parametrize("basis", [BIOR, DCT], ids=["bior", "dct"])
def test_only_the_first_basis_vector_sees_an_offset(basis):
    np.testing.assert_allclose(basis.sum(axis=1), np.sqrt(8) * np.eye(8)[0], atol=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (-3, 7), (1e-20, 0), (1e20, -1e21)])
def test_follows_scale_and_offset(scale, offset):
    _, noisy, covariance = observe((48, 56), SKEWED)
    moved = bm3d(scale * noisy + offset, scale**2 * covariance)
    np.testing.assert_allclose((moved - offset) / scale, bm3d(noisy, covariance), atol=1e-5)


def test_distant_pixels_have_no_effect():
    _, noisy, covariance = observe((24, 200))
    changed = noisy.copy()
    changed[:, -5:] = 1e4
    near, far = bm3d(noisy, covariance), bm3d(changed, covariance)
    np.testing.assert_allclose(far[:, :80], near[:, :80], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (3, 5), (8, 8), (9, 7), (37, 70)])
def test_any_shape_works_and_a_constant_stays(shape):
    _, noisy, covariance = observe(shape)
    noisy.flags.writeable = False
    estimate = bm3d(noisy, covariance)
    assert estimate.shape == shape
    assert np.isfinite(estimate).all()
    np.testing.assert_array_equal(bm3d(np.full(shape, -3.7), covariance), -3.7)


def test_memory_layout_has_no_effect():
    _, noisy, covariance = observe((20, 30), SKEWED)
    by_columns = bm3d(np.asfortranarray(noisy), np.asfortranarray(covariance))
    np.testing.assert_array_equal(by_columns, bm3d(noisy, covariance))


def test_thread_count_has_no_effect(monkeypatch):
    _, noisy, covariance = observe((130, 50))
    estimates = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        estimates.append(bm3d(noisy, covariance))
    np.testing.assert_array_equal(*estimates)


def test_no_noise_or_no_shrinkage_returns_the_image():
    _, noisy, covariance = observe((30, 30))
    np.testing.assert_array_equal(bm3d(noisy, 0 * covariance), noisy)
    np.testing.assert_allclose(bm3d(noisy, covariance, threshold=0, wiener=0), noisy, atol=1e-5)


def test_is_as_good_as_the_bm3d_package():
    clean, noisy, covariance = observe((128, 128))
    package_error = 0.03589  # bm3d 4.0.3 on this image: rms(bm3d.bm3d(noisy, SIGMA) - clean)
    assert 20 * np.log10(rms(bm3d(noisy, covariance) - clean) / package_error) < 0.1


def test_correlated_noise_does_better_with_its_covariance():
    clean, noisy, covariance = observe((96, 96), SKEWED)
    error = rms(bm3d(noisy, covariance) - clean)
    for inflation in (1, 1.5, 2, 3, 4, 8):  # No white variance makes up for the correlation.
        assert error < rms(bm3d(noisy, inflation * SIGMA**2 * WHITE) - clean)


def test_survives_a_covariance_that_implies_negative_variances():
    clean, noisy, _ = observe((40, 40), SKEWED)
    truncated = SIGMA**2 * np.outer([0.9, 1, 0.9], [0.9, 1, 0.9])
    assert rms(bm3d(noisy, truncated) - clean) < rms(noisy - clean)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("image", np.full((9, 9), np.nan)),
        ("image", np.zeros((0, 9))),
        ("image", np.zeros(9)),
        ("covariance", np.ones((2, 3))),
        ("covariance", -WHITE),
        ("covariance", np.array([[0.0, 1.0, 1e30]])),
        ("threshold", np.nan),
        ("wiener", -1),
        ("step", 9),
        ("search", 32),
        ("group", 0),
    ],
)
def test_refuses_bad_arguments(name, value):
    with pytest.raises(ValueError, match=name):
        bm3d(**{"image": np.zeros((9, 9)), "covariance": WHITE, name: value})
