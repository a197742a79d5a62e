import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage, special

import lure_toolkit as lt
from lure_toolkit.images import tiles

NOISE = lt.Gamma(16)


def concerns(verdict):
    assert all(bool(check.advice) == (check.status != "passed") for check in verdict.checks)
    return {check.name: check.status for check in verdict.concerns}


def test_the_clean_image_passes_and_a_blurred_one_fails_under_every_noise(patches, noise):
    noisy = noise.corrupt(patches, 1)
    assert concerns(lt.check_result(noisy, patches, noise=noise)) == {}
    blurred = lt.check_result(noisy, ndimage.gaussian_filter(patches, 8), noise=noise)
    assert blurred["detail"].status == blurred.status == "failed"


def test_a_tuned_result_passes_all_five_checks(speckled):
    verdict = lt.check_result(speckled, lt.tune("lee", speckled))
    assert [c.name for c in verdict.checks] == ["noise", "detail", "brightness", "removal", "gain"]
    assert (verdict.status, concerns(verdict)) == ("passed", {})
    assert str(verdict).startswith("This result can be trusted")
    assert json.loads(json.dumps(verdict.to_dict()))["checks"][1]["value"] < 0.02


def test_lost_detail_is_doubtful_in_one_place_and_fails_in_many(patches):
    few, many = patches.copy(), patches.copy()
    few[34:38, 34:38] *= 2.5
    many[10::24] *= 2.5
    assert concerns(lt.check_result(NOISE.corrupt(few, 0), patches, noise=NOISE)) == {
        "detail": "doubtful"
    }
    assert (
        lt.check_result(NOISE.corrupt(many, 0), patches, noise=NOISE)["detail"].status == "failed"
    )


def test_the_bias_of_the_logarithm_fails_the_brightness(patches):
    noise = lt.Gamma(2)
    noisy = noise.corrupt(patches, 0)
    geometric = np.exp(np.log(noisy).reshape(4, 24, 4, 24).mean(axis=(1, 3)))
    result = np.kron(geometric, np.ones((24, 24)))
    check = lt.check_result(noisy, result, noise=noise)["brightness"]
    assert check.status == "failed"
    percent = float(check.evidence.split("darker than the input by ")[1].split("%")[0])
    assert percent == pytest.approx(100 * (1 - np.exp(special.digamma(2)) / 2), abs=2)


@pytest.mark.parametrize(("shift", "status"), [(0.5, "passed"), (2.7, "doubtful"), (6, "failed")])
def test_an_additive_shift_is_measured_in_deviations(patches, shift, status):
    noise = lt.Gaussian(15)
    check = lt.check_result(noise.corrupt(patches, 0), patches + shift, noise=noise)["brightness"]
    assert check.status == status
    assert check.value == pytest.approx(shift / 15, abs=3 / 96)


def test_a_result_that_is_nearly_its_input_is_doubtful(patches, speckled):
    verdict = lt.check_result(speckled, 0.7 * speckled + 0.3 * patches, noise=NOISE)
    assert concerns(verdict) == {"removal": "doubtful"}
    assert verdict["removal"].value == pytest.approx(0.3**2, abs=0.02)


@pytest.mark.parametrize("looks", [4, 64])
def test_a_wrong_noise_level_fails_and_leaves_the_gain_unknown(speckled, looks):
    verdict = lt.check_result(speckled, lt.Lee(noise=lt.Gamma(looks)))
    assert verdict["noise"].status == "failed"
    assert verdict["gain"].finding == "The gain is unknown."


def test_noise_that_fits_no_model_fails_with_its_cause(patches):
    peppered, rng = lt.Gaussian(5).corrupt(patches, 1).clip(1, 254), np.random.default_rng(0)
    peppered[rng.random(peppered.shape) < 0.02] = 0
    peppered[rng.random(peppered.shape) < 0.02] = 255
    check = lt.check_result(peppered, ndimage.median_filter(peppered, 3))["noise"]
    assert check.status == "failed"
    assert "salt-and-pepper" in check.evidence


def test_noise_that_may_be_texture_is_doubtful(patches, speckled):
    verdict = lt.check_result(speckled, patches, noise=replace(NOISE, texture=0.4))
    assert concerns(verdict) == {"noise": "doubtful"}


def test_a_tiny_image_is_doubtful(patches, speckled):
    verdict = lt.check_result(speckled[:20, :20], patches[:20, :20], noise=NOISE)
    assert [check.finding for check in verdict.concerns] == ["The image is too small to check."]


def test_a_photon_or_two_in_each_pixel_raise_no_alarm(patches):
    noise = lt.PoissonGaussian(60.0)
    assert concerns(lt.check_result(noise.corrupt(patches, 0), patches, noise=noise)) == {}


def test_a_risk_far_below_zero_fails_the_noise(speckled):
    result = lt.tune("lee", speckled, budget=1)
    impossible = replace(result.risk, mse=-result.risk.input_mse, gain_bounds=(None, None))
    assert lt.check_result(speckled, replace(result, _risk=impossible))["noise"].status == "failed"


def test_a_result_worse_than_its_input_fails_the_gain(patches, speckled):
    boxcar = lt.Boxcar(window=41, noise=NOISE)
    check = lt.check_result(speckled, boxcar)["gain"]
    true = 10 * np.log10(
        np.sum((speckled - patches) ** 2) / np.sum((boxcar(speckled) - patches) ** 2)
    )
    assert check.status == "failed"
    assert check.value == pytest.approx(true, abs=0.5)
    assert lt.check_result(speckled, boxcar.with_smoothing(0))["gain"].status == "doubtful"


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, -50])
def test_holes_and_impossible_values_fail(patches, speckled, value):
    result = patches.copy()
    result[:20] = value
    assert lt.check_result(speckled, result, noise=NOISE).status == "failed"


def test_one_bad_band_of_one_date_is_found_and_named(patches):
    clean = np.broadcast_to(patches, (4, 2, 96, 96))
    noise = lt.NoiseModel.of_bands([NOISE, lt.Gamma(100)])
    noisy, result = noise.corrupt(clean, 0, channel_axis=1), clean.copy()
    assert lt.check_result(noisy, result, noise=noise, axes="TCYX").status == "passed"
    result[2, 1] *= 1.03  # too little to count in the other band
    verdict = lt.check_result(noisy, result, noise=noise, axes="TCYX")
    assert verdict["brightness"].status == "failed"
    assert "date 3, band 2" in verdict["brightness"].evidence


def test_gaps_clipping_decibels_and_units_raise_no_alarm(patches, speckled):
    gappy = np.where(np.random.default_rng(0).random(patches.shape) < 0.3, np.nan, speckled)
    gappy[:30] = np.nan
    pairs = [(gappy, patches), (np.minimum(speckled, 240), patches)]
    pairs += [(speckled * factor, patches * factor) for factor in (1e-9, 1e9)]
    pairs += [(NOISE.corrupt(signal := np.repeat(patches[0], 20), 0), signal)]
    assert [concerns(lt.check_result(*pair, noise=NOISE)) for pair in pairs] == [{}] * 5
    decibels = 10 * np.log10([speckled, patches])
    assert concerns(lt.check_result(*decibels, scale="db")) == {}
    assert (
        lt.check_result(decibels[0], decibels[1] - 0.5, scale="db")["brightness"].status == "failed"
    )


def test_tiles_measure_what_the_whole_image_does(patches, monkeypatch):
    clean = np.tile(patches, (3, 3))
    noisy, result = NOISE.corrupt(clean, 0), 1.02 * ndimage.gaussian_filter(clean, 1)
    whole = lt.check_result(noisy, result, noise=NOISE)
    monkeypatch.setattr(tiles, "TILE", 100)
    monkeypatch.setattr("lure_toolkit.images.image.TILE", 100)
    monkeypatch.setattr("lure_toolkit.images.image._SMALLEST_TILE", 100)
    tiled = lt.check_result(noisy, result, noise=NOISE)
    values = [[check.value for check in verdict.checks[1:]] for verdict in (tiled, whole)]
    assert values[0] != values[1]
    assert values[0] == pytest.approx(values[1], abs=0.02)


def test_what_cannot_be_checked_is_said(patches, speckled):
    with pytest.warns(UserWarning, match="Only the first of the 2 images"):
        lt.check_result([speckled, speckled], [patches, patches], noise=NOISE)
    with pytest.raises(ValueError, match="must match"):
        lt.check_result(speckled, patches[1:])
    with pytest.raises(ValueError, match="its own noise model"):
        lt.check_result(speckled, lt.tune("boxcar", speckled, budget=1), noise=NOISE)
    with pytest.raises(ValueError, match="nothing to check"):
        lt.check_result(np.ones((64, 64)), np.ones((64, 64)), noise=NOISE)
