"""Fit the mean DCT spectrum of flat patches as noise plus what texture is left in them.

The spectrum of noise levels off at low frequencies, and that of texture keeps rising.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize

from lure_toolkit.noise.correlation import INDEPENDENT
from lure_toolkit.runtime.backends import Array

FLOOR = 0.1
"""Energy below this share of the variance is not fitted: rounding and aliasing rule there."""

# ``benchmarks/noise.py`` checks these constants, and those of the `FitOptions` below.
_TEXTURE_EXPONENT = 2.8  # the power of the frequency with which texture's energy falls
_NEGLIGIBLE_LAG = 0.01
_FREE_LAGS = 3  # so many of the nearest lags may leave the formula
_USUALLY_SEEN = 0.4  # the share of the busier patches' texture that the flattest ones also have
_STEP = 1e-6  # of a finite difference


class FitOptions(NamedTuple):
    """What correlation a fit may find, and how much it distrusts frequencies that hold texture."""

    falloff: float | None  # the least p in exp(−distance ** p); None for independent pixels
    free_near_lags: bool
    texture_doubt: float
    seen_penalty: float = 0.0  # on finding more of the busier patches' texture than is usual


WHITE = FitOptions(None, False, 2.0)
# A correlation that falls off slowly would pass for fine texture, so a test may not find one.
CAUTIOUS = FitOptions(1.8, False, 2.0)
# Edges can have the spectrum of correlated noise, and would take a part of it without a penalty.
CORRELATED = FitOptions(1.3, True, 0.3, 6.0)


class SpectrumFit(NamedTuple):
    """The noise in a spectrum, and the share of the spectrum that was put down to texture."""

    variance: float
    lags: Array
    texture: float
    unknowns: Array  # from which the fit of a similar spectrum can start


def frequencies(shape: tuple[int, ...]) -> Array:
    """Return each DCT coefficient's radial frequency; 1 is Nyquist's."""
    return np.hypot(*np.ix_(*(np.arange(side) / side for side in shape)))


def dct_variances(lags: Array, shape: tuple[int, ...]) -> Array:
    """Return the variance of each DCT coefficient of a patch, for a covariance by lag."""
    down, across = (_lag_gains(*sides) for sides in zip(shape, lags.shape, strict=True))
    return down @ lags @ across.T


def fit_spectrum(
    flat: Array, busier: Array, samples: float, options: FitOptions, start: Array | None = None
) -> SpectrumFit:
    """Split a spectrum into noise and texture.

    Parameters
    ----------
    flat, busier : ndarray
        The mean spectra of the flattest patches, and of more patches. Their difference shows what
        this scene's texture looks like; a power law stands for the rest.
    samples : float
        How many independent patches `flat` is the mean of.
    options : FitOptions
    start : ndarray, optional
    """
    shape = flat.shape
    used = frequencies(shape) > 0
    unit = (
        flat[used].mean()
        if options.falloff
        else max(np.median(flat[used]), 1e-3 * flat[used].mean())
    )
    measured, busier = (np.maximum(spectrum / unit, 0) + FLOOR for spectrum in (flat, busier))
    growth = np.log(busier / measured)
    growth.flat[0] = growth.max()
    growth = np.exp(ndimage.gaussian_filter(growth, max(shape) / 10))
    seen = measured * np.maximum(growth - max(growth.min(), 1), 0)
    textures = np.stack([frequencies(shape)[used] ** -_TEXTURE_EXPONENT, seen[used]], axis=1)
    measured = measured[used]

    @cache
    def noise_shape(*correlation: float) -> tuple[Array, Array]:
        lags = _correlation(shape, *correlation) if correlation else INDEPENDENT
        return lags, np.maximum(dct_variances(lags, shape)[used], 0)

    def parts(values: Array) -> tuple[Array, Array, Array]:
        lags, spectrum = noise_shape(*values[3:])
        return lags, values[0] * spectrum + FLOOR, textures @ values[1:3]

    def residuals(values: Array, errors: Array) -> Array:
        _, noise, texture = parts(values)
        misfits = _deviance(np.log(measured / (noise + texture)), samples) / errors
        return np.append(misfits, options.seen_penalty * max(values[2] - _USUALLY_SEEN, 0))

    def jacobian(values: Array, errors: Array) -> Array:
        # The model is linear in the first three unknowns, so only the others need differences.
        model, spectrum = sum(parts(values)[1:]), noise_shape(*values[3:])[1]
        moved = values[3:] + _STEP * np.eye(len(values) - 3)
        changes = (values[0] * (noise_shape(*other)[1] - spectrum) / _STEP for other in moved)
        logs = np.log(measured / model)
        slopes = (_deviance(logs + _STEP, samples) - _deviance(logs, samples)) / _STEP
        rows = np.column_stack([spectrum, textures, *changes]) * (-slopes / model / errors)[:, None]
        penalty = options.seen_penalty * (values[2] > _USUALLY_SEEN) * np.eye(len(values))[2]
        return np.vstack([rows, penalty])

    # Start, bounds and scale of: variance, power law, seen texture; lag 1 down and across, falloff.
    unknowns = [(1, 1e-3, 10, 1), (1e-3, 0, 10, 0.01), (0.1, 0, 1.5, 1)]
    if options.falloff:
        unknowns += [(0.3, 0, 0.98, 1), (0.3, 0, 0.98, 1), (2, options.falloff, 3, 3)]
    values, low, high, scale = np.array(unknowns).T

    def solve(values: Array, errors: Array) -> Array:
        return optimize.least_squares(
            residuals, values, jacobian, (low, high), x_scale=scale, ftol=1e-4, args=(errors,)
        ).x

    def weigh(values: Array) -> tuple[Array, Array]:
        share = (each := parts(values))[2] / (each[1] + each[2])
        return share, np.hypot(np.sqrt(2 / samples), options.texture_doubt * share)

    values = solve(values, np.ones(measured.size)) if start is None else start
    values = solve(values, weigh(values)[1])
    (lags, noise, texture), (share, errors) = parts(values), weigh(values)
    covariance = values[0] * lags
    if options.free_near_lags and max(_trimmed(lags).shape) <= 4 * _FREE_LAGS + 1:
        weights = 1 / (errors * (noise + texture))
        covariance = _free_near_lags(covariance, measured - noise - texture, weights, shape)
    variance = covariance.max()
    chance = 2 * np.sqrt(np.sum(lags**2) / (samples * flat.size))
    lags = _trimmed(covariance / variance, chance)
    return SpectrumFit(variance * unit, lags, float(share.mean()), values)


def _deviance(log_ratios: Array, samples: float) -> Array:
    """Return chi-square deviances within the reach of chance, and plain log ratios beyond it.

    A fit of log ratios alone would understate the mean of a few patches.
    """
    reach = np.log1p(3 * np.sqrt(2 / samples))
    near = np.clip(log_ratios, -2 * reach, reach)
    return np.sign(near) * np.sqrt(2 * np.abs(np.expm1(near) - near)) + log_ratios - near


def _correlation(shape: tuple[int, ...], down: float, across: float, falloff: float) -> Array:
    """Return exp(−distance ** falloff) on elliptical contours, with the given lag-1 values."""
    rates = (-np.log(np.maximum([down, across], 1e-12))) ** (1 / falloff)
    steps = (rate * np.arange(1 - side, side) for rate, side in zip(rates, shape, strict=True))
    return np.exp(-(np.hypot(*np.ix_(*steps)) ** falloff))


def _trimmed(lags: Array, chance: float = 0) -> Array:
    kept = lags >= np.clip(chance, _NEGLIGIBLE_LAG, 3 * _NEGLIGIBLE_LAG)
    reaches = np.abs(np.argwhere(kept) - np.array(lags.shape) // 2).max(axis=0)
    return lags[
        *(slice(n // 2 - r, n // 2 + r + 1) for n, r in zip(lags.shape, reaches, strict=True))
    ]


def _free_near_lags(
    covariance: Array, misfit: Array, weights: Array, shape: tuple[int, ...]
) -> Array:
    """Let the nearest lags leave the formula, as those of a box blur do, to explain the misfit."""
    down, across = (np.abs(np.arange(side) - side // 2) for side in covariance.shape)
    near = [np.outer(down == y, across == x) for y, x in np.ndindex(_FREE_LAGS + 1, _FREE_LAGS + 1)]
    design = np.stack([dct_variances(lag, shape).ravel()[1:] for lag in near], axis=1)
    changes = np.linalg.lstsq(design * weights[:, None], misfit * weights)[0]
    freed = covariance + np.tensordot(changes, near, 1)
    return freed if freed.flat[freed.size // 2] == np.abs(freed).max() > 0 else covariance


@lru_cache
def _lag_gains(side: int, lags: int) -> Array:
    basis = fft.dct(np.eye(side), norm="ortho", axis=0)
    gains = np.array([np.correlate(row, row, "full") for row in basis])
    return np.pad(gains, ((0, 0), (lags // 2,) * 2))[:, side - 1 : side - 1 + lags]
