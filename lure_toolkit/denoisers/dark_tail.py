"""Shorten the long dark tail that the logarithm gives to speckle of few looks.

Below the local mean the logarithm gives way to a power law, about the square root of the intensity.
At one look that takes a quarter off the variance, and leaves no dark specks to be kept as detail.
"""

from functools import lru_cache

import numpy as np

from lure_toolkit.denoisers.flat_field import flat_field
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.runtime.backends import Array, namespace

REACH = 3

_LONG_TAIL = -0.3  # the skewness at about 11 looks


def has_dark_tail(noise: NoiseModel) -> bool:
    """Whether the tail is long enough to matter."""
    return noise.additive_skewness < _LONG_TAIL


def shorten_tail(logs: Array, noise: NoiseModel) -> Array:
    """Return `to_additive` planes with a shorter tail, and noise whose mean is still zero."""
    return _compress(logs, noise) - shortened_noise(noise)[0]


@lru_cache(maxsize=16)
def shortened_noise(noise: NoiseModel) -> tuple[float, Gaussian]:
    """Return the mean that the compression adds, and the noise that is left."""
    logs = noise.to_additive(flat_field(noise))
    compressed = _compress(logs, noise)[0]
    power = np.abs(np.fft.fft2(compressed - compressed.mean())) ** 2
    down, across = (np.arange(side) - side // 2 for side in noise.lags.shape)
    covariance = np.fft.ifft2(power).real[np.ix_(down, across)] / power.size
    left = Gaussian(np.sqrt(covariance.max()), correlation=covariance / covariance.max())
    return float(np.mean(compressed - logs)), left


def _compress(logs: Array, noise: NoiseModel) -> Array:
    exponent = -0.56 * noise.additive_skewness / noise.sigma
    darkness = (logs - box_mean(logs, 2 * REACH + 1)).clip(max=0)
    return logs - darkness + namespace(logs).expm1(exponent * darkness) / exponent
