"""The variance of the noise at each brightness, read in the flattest patches of that brightness."""

from typing import NamedTuple

import numpy as np
from scipy import special

from lure_toolkit.noise.correlation import lag_one
from lure_toolkit.noise.flatness import band_levels, flat_spectra
from lure_toolkit.noise.level import LONG_CORRELATION, energies_of
from lure_toolkit.noise.patches import Patches, Sampler, mean_of
from lure_toolkit.noise.spectrum import CAUTIOUS, FLOOR, dct_variances, fit_spectrum
from lure_toolkit.runtime.backends import Array

_MOST_BINS, _BIN_PATCHES, _FEWEST_IN_BIN = 16, 40, 16
_POINT = 0.5  # of a patch's variance, in one pixel
_FLATTEST = 0.15  # the least share of the patches that is read
_MOST_CLIPPED = 0.6
_LEAST_ERROR = 0.09  # of a log variance: a law that is this near serves a denoiser as well
_PURE = 1.5  # the busyness of patches that hold little but noise
_EVEN = 1.1  # how far the typical patch of pure noise may read above the flattest ones
# By the noise's correlation: how much of an excess at low frequencies may also be in the high ones.
_TEXTURE_PER_BUSYNESS = (0.1, 0.5), (0.15, 0.6)


class Growth(NamedTuple):
    """Points of variance against brightness, and the skewness that goes with them."""

    brightness: Array
    variances: Array
    errors: Array  # of the logarithm of each variance
    texture: Array  # how much too high texture may have made that logarithm
    skewness: float  # of the values in the flat patches
    skewness_error: float
    correlation: float  # with the nearest pixels


def measure_growth(sample: Sampler) -> Growth:
    """Measure it on linear values, with no model in mind."""
    for side in (8, 16):
        patches = _without_points(sample(side).least_clipped(_MOST_CLIPPED))
        energies, pixels = energies_of(patches)
        kept = _variance_kept(patches.clipped)
        variances = energies.mean(axis=(1, 2)) / kept
        evened = energies / (kept * _rough_trend(variances, patches.brightness))[:, None, None]
        if max(lag_one(lags := _rough_lags(evened, pixels))) <= LONG_CORRELATION:
            break
    brightness = _steady_brightness(patches, variances * lags.sum() / energies[0].size)
    trend = _rough_trend(variances, brightness)
    evened = energies / (kept * trend)[:, None, None]
    shape = np.maximum(dct_variances(lags, energies.shape[1:]), 0)
    # The more the noise is correlated, the more texture can look just like it.
    unseen = correlation = max(*lag_one(lags), 0)
    per_busyness = np.interp(correlation, *_TEXTURE_PER_BUSYNESS)
    points, flat = [], np.zeros(len(brightness))
    for members in _bins(brightness):
        level, busyness, flat[members] = _flat_level(evened[members], shape)
        typical, usually_busy = np.median(band_levels(evened[members], shape, FLOOR), axis=1)
        spread = np.log(max(typical / level / _EVEN, 1))
        # Edges in the other patches say nothing against those that are as white as the noise.
        suspicion = np.clip((busyness - 1) / (_PURE - 1) + 2 * correlation, 0, 1)
        texture = per_busyness * max(busyness - 1, unseen) + suspicion * spread
        uneven = spread * (usually_busy < _PURE and not correlation)  # the point may be too low
        chance = np.sqrt(6 * np.sum(lags**2) / (pixels * flat[members].sum() / len(flat)))
        at, usual, lost = (
            np.average(values[members], weights=flat[members])
            for values in (brightness, trend, 1 - kept)
        )
        points.append(
            (at, level * usual, np.linalg.norm([_LEAST_ERROR, chance, lost, uneven]), texture)
        )
    at, variances, errors, texture = np.transpose(points)
    skewness, chance = _skewness(patches, flat, lags)
    doubt = np.median(texture) - per_busyness * unseen + 3 * patches.clipped[flat > 0].mean()
    is_pair = patches.values.shape[1] == 2  # whose skewness may be that of any texture
    error = np.inf if is_pair else float(np.hypot(chance, doubt))
    return Growth(at, variances, errors, texture, skewness, error, correlation)


def _steady_brightness(patches: Patches, variances: Array) -> Array:
    """Return the mean around each patch, unless its own mean differs by more than noise explains.

    Sorted by their own means, the patches of one flat area would show a growth that is not there.
    """
    own = patches.brightness
    return np.where((own - patches.around) ** 2 < 3**2 * variances, patches.around, own)


def _without_points(patches: Patches) -> Patches:
    """Leave out bright points, whose spectrum is as flat as that of noise."""
    squares = (patches.values - mean_of(patches.values, (2, 3))) ** 2
    kept = np.fmax.reduce(squares, axis=(1, 2, 3)) < _POINT * np.nansum(squares, axis=(1, 2, 3))
    return patches.where(kept) if kept.mean() > 0.5 else patches


def _bins(brightness: Array) -> list[Array]:
    """Sort the patches into bins, which are narrow where they are many and also where they end."""
    order, total = np.argsort(brightness), len(brightness)
    count = np.clip(total // _BIN_PATCHES, min(total // _FEWEST_IN_BIN, 3), _MOST_BINS)
    roots = np.sqrt(brightness[order] - brightness.min())
    places = np.arange(total) / total + roots / (roots[-1] or 1)
    starts = [0]
    for start in np.searchsorted(places, np.linspace(0, places[-1], count + 1)[1:-1]):
        if min(start - starts[-1], total - start) >= _FEWEST_IN_BIN:
            starts.append(start)
    return np.split(order, starts[1:])


def _variance_kept(clipped: Array) -> Array:
    """Return the share of a normal law's variance that is left when this share is clipped."""
    share = clipped.clip(1e-9, 0.9)
    limit = special.ndtri(1 - share)
    density = np.exp(-(limit**2) / 2) / np.sqrt(2 * np.pi)
    return 1 - share - limit * density + share * limit**2 - (share * limit - density) ** 2


def _rough_trend(variances: Array, brightness: Array) -> Array:
    """Return a variance for each patch that follows the brightness, but not the patch's texture."""
    ranked = (members[np.argsort(variances[members])] for members in _bins(brightness))
    quiet = [members[: max(len(members) // 3, 1)] for members in ranked]
    at, levels = ([np.median(v[members]) for members in quiet] for v in (brightness, variances))
    return np.interp(brightness, at, np.sqrt(np.maximum(levels, 1e-12 * variances.mean()))) ** 2


def _rough_lags(energies: Array, pixels: float) -> Array:
    """Return the correlation in the flattest patches, which says what frequencies to read."""
    usual = np.median(energies, axis=0).clip(min=0)
    floor = FLOOR * max(usual.mean(), 1e-6 * energies.mean())
    ratios = (energies + floor) / (usual + floor)
    spectrum, busier, flat = flat_spectra(energies, ratios, -np.inf, _FLATTEST)
    return fit_spectrum(spectrum, busier, pixels * flat.mean() / spectrum.size, CAUTIOUS).lags


def _flat_level(energies: Array, shape: Array) -> tuple[float, float, Array]:
    """Return the noise's variance in the flattest patches, their busyness, and which they are."""
    level = 1.0
    for deviations in (-np.inf, 0.5):
        ratios = (energies + FLOOR * level) / (level * (shape + FLOOR))
        spectrum, _, flat = flat_spectra(energies, ratios, deviations, _FLATTEST)
        (level,), (busyness,) = band_levels(spectrum[None], shape, FLOOR)
        level = max(level, 1e-12)
    return level, busyness, flat


def _skewness(patches: Patches, flat: Array, lags: Array) -> tuple[float, float]:
    """Return the mean skewness of the flat patches, and its standard error."""
    centred, factor = patches.deviations(flat > 0)
    squares = np.nanmean(centred**2, axis=(1, 2, 3))
    each = np.nanmean(centred**2 * centred, axis=(1, 2, 3)) / squares**1.5
    pixels = patches.pixels * np.mean(flat > 0) * centred.shape[1]
    return float(factor * each.mean()), float(
        factor * np.sqrt(6 * np.sum(np.abs(lags) ** 3) / pixels)
    )
