"""Measure additive noise in the patches where the scene is flat."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from lure_toolkit.noise.spectrum import FLOOR, FitOptions, dct_variances, fit_spectrum, frequencies
from lure_toolkit.runtime.backends import Array

_FEWEST_FLAT = 0.04
_BUSIER = 0.3
_GROSS = 10  # standard deviations
_SWAY = 0.1  # the share by which one patch must raise the mean of all to be worth leaving out
# The error that texture leaves in σ, as a share of the texture that was taken out. Correlated noise
# is harder to tell from it.
_TEXTURE_ERRORS = {"white": 0.27, "correlated": 0.45}


class Measurement(NamedTuple):
    """Additive noise as it was found in a set of patches."""

    sigma: float
    stderr: float
    lags: Array
    flat: Array  # for each patch, from 0 to 1
    texture: float  # its share of the flat patches' spectrum
    levels: Array  # each patch's variance at high frequencies, over the noise's
    busyness: Array  # each patch's other frequencies over those; near 1 for pure noise
    support: float = 1.0  # the share of the small patches that are as flat as pure noise


def patch_energies(patches: Array) -> Array:
    """Return the squared DCT coefficients of each patch, put right for its missing pixels."""
    if not np.isnan(means := patches.mean(axis=(-2, -1), keepdims=True)).any():
        return _dct(patches - means) ** 2
    centred = patches - np.nanmean(patches, axis=(-2, -1), keepdims=True)
    missing = np.isnan(centred).mean(axis=(-2, -1), keepdims=True)
    energies = _dct(np.nan_to_num(centred)) ** 2
    # Gaps weaken every lag by (1 − missing)², but lag zero by only 1 − missing.
    return (energies - missing * energies.mean(axis=(-2, -1), keepdims=True)) / (1 - missing) ** 2


def _dct(patches: Array) -> Array:
    """For sides this short, products with the transform's matrix are faster than an FFT."""
    down, across = (fft.dct(np.eye(side), norm="ortho", axis=0) for side in patches.shape[-2:])
    return down @ patches @ np.ascontiguousarray(across.T)


def measure_noise(
    energies: Array, pixels: float, options: FitOptions, *, all_flat: bool = False
) -> Measurement:
    """Choose flat patches and fit their spectrum, in turns.

    Parameters
    ----------
    energies : ndarray
        From `patch_energies`.
    pixels : float
        How many distinct pixels the patches cover.
    options : FitOptions
    all_flat : bool
        The patches are known to be flat.
    """
    shape = energies.shape[1:]
    expected = np.median(energies, axis=0) if options.falloff else np.ones(shape)
    floor = FLOOR * max(expected.mean(), 1e-6 * energies.mean()) if options.falloff else 0
    start = None
    for deviations in [np.inf] if all_flat else [-np.inf, 1.2, 1.2]:
        ratios = (energies + floor) / (np.maximum(expected, 0) + floor)
        spectrum, busier, flat = flat_spectra(energies, ratios, deviations)
        fit = fit_spectrum(spectrum, busier, pixels * flat.mean() / spectrum.size, options, start)
        start = fit.unknowns
        expected, floor = fit.variance * dct_variances(fit.lags, shape), FLOOR * fit.variance
    levels, busyness = band_levels(energies, np.maximum(expected, 0), floor)
    chance = np.sqrt(np.sum(fit.lags**2) / (2 * pixels * flat.mean()))
    sigma = np.sqrt(fit.variance)
    from_texture = fit.texture * _TEXTURE_ERRORS["correlated" if options.falloff else "white"]
    stderr = sigma * np.hypot(1.3 * chance, from_texture)
    return Measurement(sigma, stderr, fit.lags, flat, fit.texture, levels, busyness)


def flat_spectra(
    energies: Array, ratios: Array, deviations: float, least_share: float = _FEWEST_FLAT
) -> tuple[Array, Array, Array]:
    """Return the mean spectra of the flat patches and of some more, and which are flat.

    A patch is flat if its lower frequencies are within `deviations` of what noise gives. One that
    is chosen for its weak coefficients would understate them. So each half of a chequerboard of
    coefficients chooses the patches in which the other, independent half is read.
    """
    count, shape = len(energies), energies.shape[1:]
    radius, odd = frequencies(shape), np.indices(shape).sum(axis=0) % 2 == 1
    fewest = min(count, max(12, round(least_share * count)))
    spectrum, busier, flat = np.empty(shape), np.empty(shape), np.zeros(count)
    weights = (radius > 0) / (1 + (radius / (0.3 + 3.2 / max(shape))) ** 4) * np.array([odd, ~odd])
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    scores = np.tensordot(weights, ratios, ((1, 2), (1, 2)))
    for own, half in enumerate((odd, ~odd)):
        spread = np.sqrt(2 * np.sum(weights[own] ** 2))
        chosen = max(fewest, int(np.sum(scores[own] <= 1 + deviations * spread)))
        order, other = np.argsort(scores[own]), scores[1 - own]
        more = order[: chosen + int(_BUSIER * (count - chosen))]
        # A slope, or an edge through the middle, lies wholly in one half, far above any noise.
        usual = np.partition(other[order[:chosen]], rank := (chosen - 1) // 4)[rank]
        limit = abs(usual) * (1 + max(_GROSS * spread, _SWAY * chosen))
        kept = order[:chosen][other[order[:chosen]] <= limit]
        spectrum[~half] = energies[kept].mean(axis=0)[~half]
        busier[~half] = energies[more].mean(axis=0)[~half]
        flat[kept] += 0.5
    return spectrum, busier, flat


def band_levels(energies: Array, expected: Array, floor: float) -> tuple[Array, Array]:
    """Compare the lower and the upper half of the frequencies at which the noise is strong."""
    weights = expected / (expected + floor) ** 2
    radius = frequencies(expected.shape)
    strong = (radius > 0) & (expected >= 2 * floor)
    upper = strong & (radius >= np.median(radius[strong]))
    lower = strong & (radius <= np.percentile(radius[strong], 25))
    low, high = (
        energies[:, band] @ weights[band] / (expected[band] @ weights[band])
        for band in (lower, upper)
    )
    # Edges can mimic the fall of a correlated spectrum, but not as far as where the noise is weak.
    weak = (radius > 0) & ~strong
    beyond = energies[:, weak].sum(axis=1) / (np.sum(expected[weak] + floor) or 1)
    return high, np.maximum(low, beyond) / np.maximum(high, 1e-12)
