"""Risk estimates against their definitions and against the true error."""

import numpy as np
import pytest
from scipy import ndimage, stats

import lure_toolkit as lt
from lure_toolkit.risk.shift import plan_passes


def blur(image):
    return ndimage.uniform_filter(image, 3)


def median(image):
    return ndimage.median_filter(image, 3)


NOISE = lt.Lognormal(0.3)


@pytest.fixture(scope="module")
def noisy(clean):
    return NOISE.corrupt(clean, 0)


def test_scalar_lure_is_equation_2_1():
    y, variance = np.array([0.5, 2.0, 7.0]), 0.3**2
    cross = y * np.exp(-variance / 2) * np.sqrt(np.exp(-variance) * y)
    expected = np.exp(-2 * variance) * y**2 + y - 2 * cross
    np.testing.assert_allclose(lt.scalar_lure(np.sqrt, y, NOISE), expected)
    assert lt.estimate_risk(np.sqrt, 2.0, NOISE, method="exact").mse == pytest.approx(expected[1])


@pytest.mark.parametrize("function", [lambda y: 0.8 * y, lambda y: 90 * np.tanh(y / 90)])
def test_scalar_lure_is_unbiased(noise, function):
    y = noise.corrupt(np.full((512, 512), 60.0), 0)[::4, ::4]
    errors = noise.in_risk_units(function(y)) - noise.in_risk_units(np.array(60.0))
    excess = lt.scalar_lure(function, y, noise) - errors**2
    assert abs(excess.mean()) < 4 * stats.sem(excess, axis=None)


@pytest.mark.parametrize("function", [blur, median])
def test_exact_is_unbiased(noise, clean, function):
    check = lt.check_unbiased(
        function, clean[40:72, 40:72], noise, method="exact", reach=1, draws=24
    )
    assert abs(check.bias) < 4 * check.bias_stderr < 0.35


@pytest.mark.parametrize(("sigma", "limit"), [(0.1, 0.03), (0.3, 0.03), (0.6, 0.06)])
@pytest.mark.parametrize(
    "denoiser", [blur, median, lt.Lee(), lt.Wavelet(mode="hard", threshold=3.0)]
)
def test_shift_has_little_bias_and_honest_error_bars(clean, denoiser, sigma, limit):
    check = lt.check_unbiased(denoiser, clean, lt.Lognormal(sigma), draws=100)
    assert abs(check.bias) < limit + 2 * check.bias_stderr
    assert check.bias_stderr < limit
    assert stats.binomtest(round(100 * check.coverage), 100, 0.93, "less").pvalue > 0.02
    assert np.median(check.stderrs) < 4 * np.std(check.estimates - check.true_errors)


def test_shift_serves_every_noise_model(noise, clean):
    check = lt.check_unbiased(median, clean, noise, draws=16)
    assert check.is_unbiased(0.03 if noise.correlation is None else 0.08)
    assert check.bias_stderr < 0.03


def test_the_check_exposes_the_bias_of_taylor(clean):
    check = lt.check_unbiased(lt.Lee(), clean, lt.Lognormal(0.6), method="taylor", draws=6)
    assert check.bias > 0.5
    assert not check.is_unbiased()


def test_ignoring_correlation_gives_a_wrong_risk(clean):
    noise = lt.Lognormal(0.3, correlation=[1, 0.6, 0.13])
    noisy = noise.corrupt(clean, 0)
    true = np.mean((blur(noisy) - clean) ** 2)
    assert lt.estimate_risk(blur, noisy, noise).mse == pytest.approx(true, rel=0.2)
    assert lt.estimate_risk(blur, noisy, NOISE).mse < true / 2


def test_the_error_bar_holds_with_an_estimated_noise(clean):
    held = []
    for seed in range(20):
        noisy = lt.Lognormal(0.3, mean=1).corrupt(clean, seed)
        risk = lt.estimate_risk(blur, noisy, lt.estimate_noise(noisy))
        held.append(abs(risk.mse - np.mean((blur(noisy) - clean) ** 2)) < 1.96 * risk.stderr)
    assert np.mean(held) >= 0.9


def test_an_uncertain_level_widens_the_bar_by_what_it_would_change(noisy):
    low, high = (lt.estimate_risk(blur, noisy, lt.Lognormal(s, mean=1)).mse for s in (0.29, 0.31))
    sure, unsure = (
        lt.estimate_risk(blur, noisy, lt.Lognormal(0.3, mean=1, stderr=e)) for e in (0, 0.01)
    )
    assert np.sqrt(unsure.stderr**2 - sure.stderr**2) == pytest.approx((low - high) / 2, rel=0.1)


def test_taylor_is_equation_3_8(noisy):
    y, variance = noisy[:48, :48], 0.3**2

    def wrapped_blur(image):
        return ndimage.uniform_filter(image, 3, mode="wrap")

    output, trace = wrapped_blur(y), np.sum(y**2) / 9
    cross = np.exp(-variance / 2) * (np.sum(y * output) - variance * trace)
    expected = (np.exp(-2 * variance) * np.sum(y**2) + np.sum(output**2) - 2 * cross) / y.size
    risks = [
        lt.estimate_risk(wrapped_blur, y, NOISE, method="taylor", n=5, K=2, rng=s)
        for s in range(30)
    ]
    estimates = [risk.mse for risk in risks]
    assert abs(np.mean(estimates) - expected) < 4 * stats.sem(estimates)
    assert risks[0].evaluations == 21


def test_the_weighted_trace_is_theorem_3_1(noisy):
    y = noisy[:12, :12]

    def function(image):
        return np.exp(blur(np.log(image)))

    bumps = 1e-5 * np.eye(y.size).reshape(-1, *y.shape)
    diagonal = [(function(y + b) - function(y - b)).flat[i] / 2e-5 for i, b in enumerate(bumps)]
    estimates = [lt.weighted_trace(function, y, n=20, K=2, rng=seed) for seed in range(30)]
    assert abs(np.mean(estimates) - y.ravel() ** 2 @ diagonal) < 4 * stats.sem(estimates)


@pytest.mark.parametrize(("method", "most"), [("shift", 12), ("taylor", 25)])
def test_evaluations_are_counted_truly(noise, clean, method, most):
    calls = []
    risk = lt.estimate_risk(
        lambda y: calls.append(y.dtype) or blur(y), noise.corrupt(clean, 0), noise, method=method
    )
    assert risk.evaluations == len(calls) == most
    assert set(calls) == {np.dtype(float)}


def test_a_large_image_takes_few_passes(clean):
    assert plan_passes(NOISE.shift_power, 4096**2)[1] == 1
    large = np.tile(clean, (14, 14))
    noisy = NOISE.corrupt(large, 0)
    risk = lt.estimate_risk(blur, noisy, NOISE)
    assert risk.evaluations == 3
    assert abs(risk.mse - np.mean((blur(noisy) - large) ** 2)) < 3 * risk.stderr < risk.mse / 10


@pytest.mark.parametrize("method", ["shift", "taylor"])
def test_seeds(noisy, method):
    first, again, other = (
        lt.estimate_risk(blur, noisy, NOISE, method=method, rng=s) for s in (0, 0, 1)
    )
    assert first == again != other
    # The noise was drawn with seed 0 too, and must not leak into the probes.
    assert abs(first.mse - other.mse) < 4 * first.stderr


@pytest.mark.parametrize("method", ["shift", "taylor", "exact"])
def test_missing_pixels_are_filled_unscored_and_their_values_ignored(noisy, method):
    mask = np.zeros(noisy.shape, bool)
    mask[:, :64] = mask[5, 100] = True

    def strict(image):
        assert np.isfinite(image).all()
        return blur(image)

    images = np.where(mask, np.nan, noisy), np.ma.array(np.where(mask, 1e9, noisy), mask=mask)
    first, second = (lt.estimate_risk(strict, y, NOISE, method=method, reach=1) for y in images)
    alone = lt.estimate_risk(blur, noisy[:, 64:], NOISE, method=method, reach=1)
    assert first == second
    assert abs(first.mse - alone.mse) < 2 * alone.stderr


def test_weights(noisy):
    def risk(weights):
        return lt.estimate_risk(blur, noisy, NOISE, method="exact", reach=1, weights=weights).mse

    top = np.arange(128)[:, None] < 32
    assert risk(np.full(noisy.shape, 3.0)) == pytest.approx(3 * risk(None))
    assert risk(top) / 4 + 3 * risk(~top) / 4 == pytest.approx(risk(None))
    with pytest.raises(ValueError, match="shape"):
        risk(np.ones((3, 3)))
    with pytest.raises(ValueError, match="not negative"):
        risk(-np.ones(noisy.shape))


def test_automatic_weights_turn_relative_where_targets_would_own_the_error(clean, noisy):
    targets = np.full(clean.shape, 1.0)
    targets[20::40, 20::40] = 300
    risk = lt.estimate_risk(blur, NOISE.corrupt(targets, 0), NOISE, weights="auto")
    assert risk.weights == "relative"
    assert risk.mse == pytest.approx((1 - 1 / NOISE.mean) ** 2 + np.expm1(0.09) / 9, rel=0.25)
    assert lt.estimate_risk(blur, noisy, NOISE, weights="auto").weights == "plain"


def test_saturated_pixels_are_counted():
    scene = np.where(np.arange(256) < 128, 60.0, 230.0) * np.ones((256, 1))
    noise = lt.Lognormal(0.3, mean=1)
    noisy = np.minimum(noise.corrupt(scene, 0), 255)
    risk = lt.estimate_risk(blur, noisy, noise)
    assert risk.mse == pytest.approx(np.mean((blur(noisy) - scene) ** 2), rel=0.2)


def test_an_overstated_sigma_is_reported_as_a_misfit(noisy):
    risk = lt.estimate_risk(blur, noisy, lt.Lognormal(0.8, mean=1))
    assert not risk.fits
    assert risk.gain is None
    assert "the noise model does not fit" in str(risk)
    with pytest.raises(ValueError, match="the noise model does not fit"):
        risk.psnr(255)


def test_psnr_and_gain(clean):
    excess, held = [], []
    for seed in range(40):
        noisy = NOISE.corrupt(clean, seed)
        risk = lt.estimate_risk(blur, noisy, NOISE, rng=seed)
        before, after = (lt.metrics.psnr(clean, image, peak=255) for image in (noisy, blur(noisy)))
        excess.append(risk.psnr(255) - after)
        held.append(risk.gain_interval[0] < after - before < risk.gain_interval[1])
    assert abs(np.mean(excess)) < 4 * stats.sem(excess)
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda y: y * np.nan, "NaN"),
        (lambda y: y[1:], "shape"),
        (lambda y: {}["key"], "KeyError"),
        (lambda y: y + np.random.default_rng().normal(size=y.shape), "random"),
    ],
)
def test_a_bad_function_is_named_with_its_fault(noisy, function, cause):
    with pytest.raises(ValueError, match=cause):
        lt.estimate_risk(function, noisy, NOISE)


def test_a_function_that_works_in_place_harms_nothing(noisy):
    def in_place(image):
        image[:] = blur(image)
        return image

    before = noisy.copy()
    assert lt.estimate_risk(in_place, noisy, NOISE) == lt.estimate_risk(blur, noisy, NOISE)
    assert np.array_equal(noisy, before)
