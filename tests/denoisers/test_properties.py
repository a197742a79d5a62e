"""What must hold for every built-in denoiser."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lure_toolkit as lt
from lure_toolkit.denoisers.names import DENOISERS
from lure_toolkit.denoisers.registry import find_denoiser
from lure_toolkit.denoisers.responses import reach_on
from lure_toolkit.images import open_images

NOISE = lt.Lognormal(0.3, mean=1)


def flat(shape, noise=NOISE, seed=0):
    return noise.corrupt(np.full(shape, 100.0), seed)


def test_every_denoiser_is_public(kind):
    assert getattr(lt, kind.__name__) is kind
    assert kind().space


def test_it_halves_the_error_under_every_noise(kind, noise):
    clean = np.outer(np.linspace(80, 120, 40), np.ones(40))
    noisy = noise.corrupt(clean, 0)
    noisy.flags.writeable = False
    assert np.mean((kind(noise=noise)(noisy) - clean) ** 2) < 0.6 * np.mean((noisy - clean) ** 2)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize("family", [lt.Gamma, lt.Gaussian])
def test_scaling(kind, clean, family, factor):
    noise, scaled = family(4), family(4 if family.multiplicative else 4 * factor)
    noisy = noise.corrupt(clean[30:62, 30:62], 0)
    np.testing.assert_allclose(
        kind(noise=scaled)(noisy * factor) / factor, kind(noise=noise)(noisy), rtol=1e-3
    )


@pytest.mark.parametrize(
    "noise",
    [
        lt.Lognormal(0.6),
        lt.Gamma(1),
        lt.Nakagami(1),
        lt.Gamma(16),
        lt.Gamma(1, correlation=[1, 0.4, 0.03]),
    ],
    ids=str,
)
def test_a_flat_area_keeps_its_mean(kind, noise):
    noisy = flat((64, 64) if kind is lt.BM3DPackage else (160, 160), noise)
    assert kind(noise=noise)(noisy).mean() == pytest.approx(noisy.mean() / noise.mean, rel=0.01)


@pytest.mark.parametrize("nodata", [np.nan, 0.0])
def test_nodata_stays_and_leaves_no_rim(kind, nodata):
    noisy = flat((96, 40))
    noisy[:, :20] = nodata
    denoised = kind(noise=NOISE)(noisy)
    np.testing.assert_array_equal(denoised[:, :20], noisy[:, :20])
    assert denoised[:, 20:22].mean() == pytest.approx(100, rel=0.05)


def test_one_missing_pixel_stays_one(kind):
    for image in (np.full((9, 9), 5.0), flat((51, 51))):
        image[4, 4] = np.nan
        denoised = kind(noise=NOISE)(image)
        assert np.array_equal(np.isnan(denoised), np.isnan(image))
        assert np.nanmean(denoised[2:7, 2:7]) == pytest.approx(np.nanmean(image), rel=0.15)


def test_masked_values_affect_nothing(kind):
    noisy, mask = flat((24, 24)), np.eye(24, dtype=bool)
    first, second = (
        kind(noise=NOISE)(np.ma.array(np.where(mask, v, noisy), mask=mask)) for v in (1, 1e9)
    )
    assert np.array_equal(first.mask, mask)
    np.testing.assert_allclose(first.compressed(), second.compressed(), rtol=1e-5)


@pytest.mark.parametrize("dropout", [0.0, 1e-5, -0.3])
def test_dropouts_leave_no_holes(kind, dropout):
    noisy = flat((40, 40))
    noisy[3::7, 2::9] = dropout
    assert kind(noise=NOISE)(noisy)[3::7, 2::9].min() > 50


def test_constant_regions_are_unchanged(kind, noise):
    noisy = flat((32, 32), noise)
    noisy[8:20, 8:20] = 70
    assert np.all(kind(noise=noise)(noisy)[8:20, 8:20] == 70)
    assert np.all(kind(noise=noise)(np.full((20, 20), 157, np.uint16)) == 157)


def test_point_targets_survive(kind):
    if kind in (lt.Boxcar, lt.Median, lt.Kuan):
        pytest.skip("its published formula does not keep them")
    noisy = flat((48, 48), lt.Gamma(1))
    noisy[24, 24] = 1e4
    denoised = kind(noise=lt.Gamma(1))(noisy)
    assert denoised[24, 24] == pytest.approx(1e4, rel=0.1)
    assert np.median(denoised[19:30, 19:30]) == pytest.approx(100, rel=0.5)


@pytest.mark.parametrize("noise", [lt.Gamma(4), lt.Lognormal(0.3, mean=1)], ids=str)
@pytest.mark.parametrize("contrast", [40, 1000])
def test_many_like_targets_survive_the_logarithm(kind, noise, contrast):
    if not issubclass(kind, lt.Homomorphic):
        pytest.skip("it does not take the logarithm")
    noisy = flat((48, 48), noise)
    for spread in (0, 1e-3):  # targets of exactly one value are also kept, as fill values
        noisy[8::16, 8::16] = 100 * contrast * (1 + spread * np.arange(9).reshape(3, 3))
        denoised = kind(noise=noise)(noisy)
        np.testing.assert_allclose(denoised[8::16, 8::16], 100 * contrast, rtol=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (8, 8), (33, 47), (1, 300), (60,)])
def test_shapes(kind, shape):
    denoised = kind(noise=NOISE)(flat(shape).astype(np.float32))
    assert (denoised.shape, denoised.dtype) == (shape, np.float32)
    assert np.all((denoised > 30) & (denoised < 300))


def test_channels_and_slices_are_done_one_by_one(kind):
    denoiser, stack = kind(noise=NOISE), flat((2, 16, 18))
    expected = np.stack([denoiser(plane) for plane in stack])
    np.testing.assert_allclose(denoiser(stack), expected, rtol=1e-5)
    np.testing.assert_allclose(denoiser(np.moveaxis(stack, 0, -1))[..., 1], expected[1], rtol=1e-5)
    np.testing.assert_allclose(
        denoiser(stack.swapaxes(0, 1), channel_axis=1)[:, 0], expected[0], rtol=1e-5
    )


def test_db_and_complex_values_keep_the_mean_intensity(kind):
    intensity = flat((64, 64), lt.Gamma(1)) / 3000
    in_db = kind(noise=lt.Gamma(1))(10 * np.log10(intensity))
    magnitude = kind(noise=lt.Nakagami(1, mean=1))(np.sqrt(intensity) * np.exp(2j))
    assert np.mean(10 ** (in_db / 10)) == pytest.approx(intensity.mean(), rel=0.03)
    assert np.mean(magnitude**2) == pytest.approx(intensity.mean(), rel=0.08)


def test_the_declared_reach_holds(kind):
    denoiser = kind(noise=lt.Gamma(2))
    if denoiser.filter_reach is None:
        pytest.skip("it declares none")
    noisy = flat((12, 300), denoiser.noise)
    changed = noisy.copy()
    changed[6, 20] *= 3
    affected = np.flatnonzero(np.abs(denoiser(changed) - denoiser(noisy)).max(axis=0) > 1e-7)
    assert affected.max() - 20 <= reach_on(denoiser, *open_images(noisy).images)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_any_parameters_shape_and_mask_give_a_finite_result(data):
    kind = find_denoiser(data.draw(st.sampled_from([n for n in DENOISERS if n != "bm3d-package"])))
    params = {
        name: data.draw(st.sampled_from(d) if isinstance(d, list) else st.floats(0, 1).map(d.at))
        for name, d in kind().space.items()
    }
    noise = data.draw(st.sampled_from([NOISE, lt.Gamma(1), lt.Gaussian(150)]))
    noisy = flat(data.draw(st.tuples(st.integers(1, 20), st.integers(1, 20))), noise)
    draws = np.random.default_rng(0).random(noisy.shape)
    noisy[draws < data.draw(st.floats(0, 1))] = data.draw(st.sampled_from([np.nan, 0, -1]))
    assume(np.sum(noisy < 0) <= np.sum(noisy > 0))  # else it is refused, as a test below shows
    assert np.array_equal(np.isfinite(kind(noise=noise, **params)(noisy)), np.isfinite(noisy))


def test_mostly_negative_values_are_no_speckle(kind):
    with pytest.raises(ValueError, match="Most values are negative"):
        kind(noise=NOISE)(-flat((8, 8)))


def test_what_stands_still_in_a_cine_loop_is_unchanged(kind):
    frames = flat((5, 20, 20))
    frames[:, :6] = frames[0, :6]
    denoised = kind(noise=NOISE)(frames)
    np.testing.assert_array_equal(denoised[:, :6], frames[:, :6])
    assert denoised[:, 6:].std() < 0.8 * frames[:, 6:].std()
    assert kind(noise=NOISE)(frames[[0] * 5]).std() < 0.8 * frames[0].std()


def test_parameters_are_checked_and_fixed():
    with pytest.raises(ValueError, match="window must be a positive odd integer"):
        lt.Lee(window=4)
    with pytest.raises(TypeError, match="no parameter 'size'"):
        lt.Lee(size=3)
    with pytest.raises(ValueError, match="has no noise model"):
        lt.Lee()(flat((8, 8)))
    with pytest.raises(AttributeError, match="replace"):
        lt.Lee().window = 3
    assert list(lt.Lee(window=5).space) == ["strength"]
