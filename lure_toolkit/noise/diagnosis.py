"""What a measurement says beyond its level: the family, and how far to believe it.

The constants were set on the development cases of ``benchmarks/robustness.py``.
"""

import numpy as np

from lure_toolkit.noise.flatness import Measurement
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import Patches

_PURE_BUSYNESS, _FAIRLY_PURE = 1.2, (1.5, 2.0)  # the second is a busyness and a level
_PURE_PEAK = 4  # standard deviations
_UNEVEN = 1.3  # a typical patch's variance over the flattest ones', where the level varies
_LEAST_PURE = 0.3  # fine texture, such as cloth, looks like noise in up to a quarter of a picture

# Each table gives the share of the measured variance that can be trusted to be noise.
_WHITE_BY_FLAT = (0.04, 0.08), (0.6, 1.0)
_WHITE_BY_TEXTURE = (0.22, 0.35, 0.5), (1.0, 0.25, 0.12)
_CORRELATED_BY_FLAT = (0.06, 0.15, 0.25, 0.37, 0.46), (0.01, 0.14, 0.27, 0.65, 1.0)
_BY_BRIGHT_TAIL = (0.1, 0.22), (1.0, 0.5)
_MOSTLY_FLAT = 0.55  # beyond it, a bright tail is that of point targets, and not of texture
_CURVE_POWER = 3
_EVERYWHERE, _MANY_PATCHES, _IF_EVERYWHERE = 1.35, 150, 0.5


def skewness(patches: Patches, found: Measurement) -> tuple[float, float]:
    """Return the skewness of the noise, and its standard error."""
    is_pure = (found.busyness < _FAIRLY_PURE[0]) & (found.levels < _FAIRLY_PURE[1])
    is_pure = is_pure if is_pure.sum() > (found.flat > 0).sum() / 2 else found.flat > 0
    centred, factor = patches.deviations(is_pure)
    kept = max(1 - np.sum(found.lags) / centred[0, 0].size, 0.5)  # after subtracting the mean
    # The texture that is left adds to the variance, but hardly to the third moment.
    total = np.nanmean(centred**2) / kept
    variance = np.clip(found.sigma**2 * found.levels[is_pure].mean(), total / 2, total)
    measured = np.nanmean(centred**2 * centred) / kept**3 / variance**1.5
    pixels = patches.pixels * is_pure.mean() * centred.shape[1]
    chance = np.sqrt(6 * np.sum(np.abs(found.lags) ** 3) / pixels)
    return float(factor * measured), float(factor * np.hypot(chance, 0.4 * found.texture))


def nearest_in_skewness(models: list[NoiseModel], measured: float, stderr: float) -> NoiseModel:
    """Keep the first model unless another is clearly nearer."""
    misfits = np.array([abs(model.additive_skewness - measured) for model in models])
    is_clear = misfits[0] ** 2 - misfits.min() ** 2 > (2 * stderr) ** 2
    return models[int(misfits.argmin()) if is_clear else 0]


def typical_level(patches: Patches, found: Measurement) -> tuple[float, float] | None:
    """Return σ and its error if the noise is uneven, and the flattest patches have too little."""
    # Bright points pass for stronger noise, and so do edges and texture if it is correlated.
    peaks = np.nanmax(patches.values, axis=(1, 2, 3)) - patches.brightness
    is_pure = peaks < _PURE_PEAK * found.sigma * np.sqrt(np.abs(found.levels))
    pure = found.levels[is_pure & (found.busyness < _PURE_BUSYNESS) & (found.lags.size == 1)]
    if len(pure) < max(50, _LEAST_PURE * len(found.levels)) or np.median(pure) <= _UNEVEN:
        return None
    sigma = float(found.sigma * np.sqrt(np.median(pure)))
    return sigma, (sigma - found.sigma) / 2


def texture_share(found: Measurement, bright_tail: float = 0, *, is_free: bool = False) -> float:
    """Return the share of the measured variance that is likely to be texture.

    Only flat patches prove a level, and correlated noise is the harder to tell from texture. No
    speckle has a logarithm that is skewed towards the bright side, which is the `bright_tail`.
    `is_free` means a curve that may have followed the texture from one brightness to the next.
    """
    if found.lags.size == 1:
        noise = np.interp(found.support, *_WHITE_BY_FLAT)
        noise *= np.interp(found.texture, *_WHITE_BY_TEXTURE)
    else:
        noise = np.interp(found.support, *_CORRELATED_BY_FLAT)
    if is_free:
        noise **= _CURVE_POWER
    # Texture comes and goes, so what has one strength all over a scene is at least partly noise.
    elif len(found.levels) >= _MANY_PATCHES and np.median(found.levels) < _EVERYWHERE:
        noise = np.maximum(noise, _IF_EVERYWHERE)
    if found.support < _MOSTLY_FLAT:
        noise = np.minimum(noise, np.interp(bright_tail, *_BY_BRIGHT_TAIL))
    return min(round(float(1 - noise), 2), 0.99)
