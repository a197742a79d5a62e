"""Measurements of what a denoiser removed, held against what noise alone would be.

The best estimate removes no more than the noise, in any place and at any scale. Whatever exceeds
that must have come from the scene. The constants were set on the development cases of
``benchmarks/verdict.py``.
"""

import math
from typing import NamedTuple

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.local_means import box_mean, masked_mean
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.clipping import complete
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream

_SCALES = 1, 3, 7  # the sides of the details that are sought, in pixels
_PLACE = 15  # the side of the square over which their energy is averaged
_WIDE = 31  # the side over which the brightness is averaged
_RARELY = 0.999  # noise alone stays below this quantile of the energy
_MARGIN = 1.5  # on that energy, since the noise's level is itself uncertain
_SIMULATED_SIDE = 320
_DARK = 0.1  # the quantile of the brightness at which noise is simulated, besides the mean
_HUGE = 1000  # deviations; a value that is missing or impossible counts as this far off


class Removed(NamedTuple):
    """What was removed from each pixel. Each array has the shape of the image's planes.

    Attributes
    ----------
    valid : ndarray
        Marks the pixels that carry noise. All else is zero at the others.
    deviations : ndarray
        The input less the result, in standard deviations of the noise.
    darkening : ndarray
        The same, in the deviations of a wide surrounding. Its mean is zero if brightness was kept.
    share : ndarray
        The share of the noise's variance that was removed nearby, at most 1.
    is_detail : ndarray
        Marks the places where more was removed than noise explains.
    """

    valid: Array
    deviations: Array
    darkening: Array
    share: Array
    is_detail: Array


class Gauge:
    """Measures what was removed from an image, or from any tile of it, under its noise model."""

    def __init__(self, noisy: Image, noise: NoiseModel) -> None:
        self._noise = noise
        sample = noisy.sample.span()
        noise.check_bands(sample)
        self._limits = []
        for part, model in noise.parts:
            levels = _telling_brightness(model, sample.planes[part], sample.noisy[part])
            each = [_energy_limits(model, level, noisy.shape[3:]) for level in levels]
            self._limits.append(np.max(each, axis=0))

    def __call__(self, before: Image, after: Image) -> Removed:
        """Measure one tile."""
        planes = complete(before, self._noise)
        kinds = bool, np.float32, np.float32, np.float32, bool
        removed = Removed(*(np.zeros(planes.shape, kind) for kind in kinds))
        for (part, model), limits in zip(self._noise.parts, self._limits, strict=True):
            for n in range(len(planes))[part]:
                if (valid := before.noisy[n]).any():
                    found = _measure(planes[n], after.planes[n], valid, model, limits)
                    for whole, values in zip(removed, found, strict=True):
                        whole[n] = np.where(valid, values, 0)
        return removed


def _measure(
    noisy: Array, result: Array, valid: Array, noise: NoiseModel, limits: Array
) -> Removed:
    expected = np.nan_to_num(result * noise.mean)
    difference, spread = np.where(valid, noisy - expected, 0), _deviation(noise, expected)
    deviations = _divided(difference, spread)
    darkening = _divided(difference, masked_mean(spread, valid, _WIDE))
    energies = _energies(deviations, valid)
    is_detail = np.any(energies > _MARGIN * limits[:, None, None], axis=0)
    return Removed(valid, deviations, darkening, np.minimum(energies[0], 1), is_detail)


def in_deviations(noisy: Array, result: Array, noise: NoiseModel) -> Array:
    """Return the input less the result, in standard deviations of the noise."""
    expected = result * noise.mean
    return _divided(noisy - expected, _deviation(noise, expected))


def _deviation(noise: NoiseModel, brightness: Array) -> Array:
    return np.sqrt(np.broadcast_to(noise.variance(brightness), brightness.shape))


def _divided(difference: Array, spread: Array) -> Array:
    least = np.maximum(np.abs(difference) / _HUGE, np.finfo(float).tiny)
    return difference / np.maximum(spread, least)


def _energies(deviations: Array, valid: Array) -> Array:
    """Return the local energy at each scale. Gaps count as zeros, so they never add to it."""
    coarse = (box_mean(deviations, scale) if scale > 1 else deviations for scale in _SCALES)
    return np.array([masked_mean(values**2, valid, _PLACE) for values in coarse])


def _telling_brightness(noise: NoiseModel, planes: Array, valid: Array) -> list[float]:
    """Return where to simulate. Few photons vary the most, but black has no noise at all."""
    if noise.multiplicative or not valid.any():
        return [1.0]
    means = masked_mean(planes, valid, _PLACE)[valid]
    return [np.quantile(means, _DARK), means.mean()]


def _energy_limits(noise: NoiseModel, brightness: float, shape: tuple[int, ...]) -> Array:
    """Return the energy at each scale that simulated noise rarely exceeds."""
    sides = [min(length, _SIMULATED_SIDE) for length in shape]
    clean = np.full((_SIMULATED_SIDE**2 // math.prod(sides), *sides), brightness)
    simulated = noise.corrupt_planes(clean, stream(0, "report"))
    energies = _energies(in_deviations(simulated, clean, noise), np.ones(clean.shape, bool))
    return np.quantile(energies.reshape(len(_SCALES), -1), _RARELY, axis=1)
