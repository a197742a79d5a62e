"""Each noise model's formulae, against draws of the noise."""

import dataclasses
import json

import numpy as np
import pytest
from scipy import stats

import lure_toolkit as lt
from lure_toolkit.noise import noise_from_dict

X = 100.0


def assert_mean(samples, expected):
    """Rows of blocks are independent, also under correlation, and give the standard error."""
    means = samples.reshape(32, -1).mean(axis=1)
    assert abs(means.mean() - expected) < 4 * stats.sem(means)


@pytest.fixture
def draws(exact_noise):
    return exact_noise.corrupt(np.full((512, 512), X), rng=0)


def test_moments(exact_noise, draws):
    assert_mean(draws, X * exact_noise.mean)
    assert_mean((draws - X * exact_noise.mean) ** 2, exact_noise.variance(X * exact_noise.mean))
    assert_mean(exact_noise.clean_square(draws), X**2)
    if exact_noise.multiplicative:
        assert_mean((draws - X) ** 2 - exact_noise.input_error(draws), 0)


@pytest.mark.parametrize("probability", [0.02, 0.5, 0.99])
def test_quantiles(exact_noise, draws, probability):
    assert_mean(draws < exact_noise.quantile(probability, X), probability)


def test_additive_form(exact_noise, draws):
    additive = exact_noise.to_additive(draws) - exact_noise.to_additive(
        np.array(X * exact_noise.mean)
    )
    centred = additive - additive.mean()
    covariance = np.pad(exact_noise.additive_covariance, 1)
    row, column = np.array(covariance.shape) // 2
    assert exact_noise.from_additive(exact_noise.to_additive(draws).mean()) == pytest.approx(
        X, rel=0.01
    )
    assert_mean(centred**2, exact_noise.sigma**2)
    assert_mean(centred * np.roll(centred, 1, 0), covariance[row + 1, column])
    assert_mean(centred**3, exact_noise.additive_skewness * exact_noise.sigma**3)


@pytest.mark.parametrize("family", [lt.Gamma, lt.Nakagami, lt.Gaussian])
def test_simulated_correlation_follows_each_axis(family):
    lags = np.outer([0.13, 0.6, 1, 0.6, 0.13], [0.2, 1, 0.2])
    field = family(2, correlation=lags).corrupt(np.ones((600, 600)), rng=1)
    measured = [np.corrcoef(field.ravel(), np.roll(field, 1, a).ravel())[0, 1] for a in (0, 1)]
    assert measured == pytest.approx([0.6, 0.2], abs=0.015)


def test_the_bare_lognormal_is_the_papers():
    assert lt.Lognormal(0.5).quantile(0.5) == pytest.approx(1)
    assert lt.Lognormal(0.5).second_moment == pytest.approx(np.exp(2 * 0.5**2))
    assert lt.Nakagami(3).second_moment == pytest.approx(1)


def test_models_are_immutable_values(noise):
    copy = noise_from_dict(json.loads(json.dumps(noise.to_dict())))
    assert copy == noise
    assert hash(copy) == hash(noise)
    assert noise != dataclasses.replace(noise, stderr=0.01)
    assert repr(noise).startswith(type(noise).__name__)
    with pytest.raises(dataclasses.FrozenInstanceError):
        noise.stderr = 1


def test_simulation_is_seeded_only_when_asked(noise, clean):
    assert np.array_equal(noise.corrupt(clean, 3), noise.corrupt(clean, 3))
    assert not np.array_equal(noise.corrupt(clean), noise.corrupt(clean))


def test_channels_get_independent_noise(noise):
    field = noise.corrupt(np.ones((200, 200, 3)), 0)
    assert abs(np.corrcoef(field[..., 0].ravel(), field[..., 1].ravel())[0, 1]) < 0.03


@pytest.mark.parametrize("family", [lt.Lognormal, lt.Gamma, lt.Nakagami, lt.Gaussian])
@pytest.mark.parametrize("level", [0, -1, np.nan, np.inf, "0.3"])
def test_a_level_must_be_positive(family, level):
    with pytest.raises(ValueError, match="must be a positive number"):
        family(level)


@pytest.mark.parametrize("lags", [0.5, [], [[1, 0.5]], [[0.2, 1, 0.3]], [[2, 1, 2]]])
def test_bad_correlation_is_refused(lags):
    with pytest.raises(ValueError, match="correlation must be"):
        lt.Gamma(1, correlation=lags)
