"""Which kind of noise a measurement points to."""

from collections.abc import Callable

import numpy as np

from lure_toolkit.noise.correlation import lag_one
from lure_toolkit.noise.flatness import Measurement
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import Patches
from lure_toolkit.runtime.backends import Array

LONG_CORRELATION = 0.8

# These constants were set on simulated noise of both kinds. ``benchmarks/noise.py`` checks them.
_BINS = 16  # of brightness
_FEWEST_PATCHES = 40  # that show how the noise grows
_LEAST_CONTRAST = 1.3  # between bright and dark patches, likewise
_EVEN_POWER, _POWER_SPREAD = 0.55, 0.3  # the growth that favours neither kind, and its own error
_SPECKLE_PRIOR = 0.2  # log odds; ties go to speckle
_ODDS_PER_FLATNESS = 1.2  # the log odds that e times as many flat patches are worth
_LEAST_SKEWNESS = 0.3  # times σ; speckle has more than half of σ
_SKEWNESS_TOLERANCE = 0.7
_UNEVEN = 1.3  # a typical patch's variance over the flattest ones', where the level varies
_PURE_BUSYNESS = 1.2
_LEAST_PURE = 0.3  # fine texture, such as cloth, looks like noise in up to a quarter of a picture
_HARDLY_FLAT, _SOME_TEXTURE = 0.05, 0.1


def is_multiplicative(
    logs: Patches, found: Measurement, as_additive: Callable[[], Measurement], doubts: list[str]
) -> bool:
    """Weigh how the noise grows with the brightness, and which kind explains more of the image.

    In a scene of one brightness, the skewness stands in for the growth.
    """
    if (growth := _noise_growth(logs, found)) is None:
        relative = np.exp(logs.values - np.nanmean(logs.values, axis=(2, 3), keepdims=True))
        measured, stderr = skewness(relative, logs, found)
        is_skewed = measured + 3 * stderr > _LEAST_SKEWNESS * found.sigma
        odds = _ODDS_PER_FLATNESS if is_skewed else -np.inf
    else:
        power, stderr = growth
        odds = _SPECKLE_PRIOR + (np.clip(power, 0, 1) - _EVEN_POWER) / (
            stderr**2 + _POWER_SPREAD**2
        )
    # The share of the patches that may look like additive noise before that kind wins.
    allowed = found.flat.mean() * np.exp(odds / _ODDS_PER_FLATNESS)
    multiplicative = not _is_b_mode(np.exp(logs.values), found) and bool(
        allowed >= 1 or as_additive().flat.mean() < allowed
    )
    if growth is not None and abs(power - multiplicative) > _POWER_SPREAD + 2 * stderr:
        kind = "multiplicative" if multiplicative else "additive"
        doubts.append(
            f"The noise goes as the brightness to the power {power:.1f}, which is neither additive "
            f"nor multiplicative; it is treated as {kind}."
        )
    return multiplicative


def typical_level(values: Array, found: Measurement, doubts: list[str]) -> tuple[float, float]:
    """Return σ and its error. Where the noise is uneven, the flattest patches have too little."""
    # Edges and texture pass for stronger noise if it is correlated; a B-mode scan has few of them.
    if _is_b_mode(values, found):
        pure = found.levels[found.busyness <= np.median(found.busyness)]
    else:
        pure = found.levels[(found.busyness < _PURE_BUSYNESS) & (found.lags.size == 1)]
    if len(pure) >= max(50, _LEAST_PURE * len(found.levels)) and np.median(pure) > _UNEVEN:
        doubts.append("The level of the noise varies across the image; a typical level is used.")
        sigma = found.sigma * np.sqrt(np.median(pure))
        return sigma, (sigma - found.sigma) / 2
    if found.flat.mean() < _HARDLY_FLAT and found.texture > _SOME_TEXTURE:
        doubts.append("Hardly any of the scene is flat, so texture may have been taken for noise.")
    return found.sigma, found.stderr


def _is_b_mode(values: Array, found: Measurement) -> bool:
    """Whether this is 8-bit speckle enlarged for a screen, whose grey map can mimic any growth."""
    if max(lag_one(found.lags)) <= LONG_CORRELATION:
        return False
    values = values[np.isfinite(values)]
    return bool(values.max() < 255.5 and np.allclose(values, values.round()))


def _noise_growth(logs: Patches, found: Measurement) -> tuple[float, float] | None:
    """Return the power of the brightness that the noise goes as, and its standard error.

    It is 1 for multiplicative noise and 0 for additive. At each brightness the patches that look
    most like pure noise are read. A scene of one brightness gives None.
    """
    brightness = np.log(np.nanmean(np.exp(logs.values), axis=(1, 2, 3)))
    local_noise = found.sigma * np.sqrt(np.abs(found.lags).sum() / logs.values[0, 0].size)
    contrast = np.ptp(np.percentile(brightness, [3, 97]))
    if len(brightness) < _FEWEST_PATCHES or contrast < np.log(_LEAST_CONTRAST) + 3 * local_noise:
        return None
    points = []
    for members in np.array_split(np.argsort(brightness), min(len(brightness) // 10, _BINS)):
        quiet = members[np.argsort(found.busyness[members])[: max(len(members) // 4, 5)]]
        level = np.log(max(np.median(found.levels[quiet]), 1e-12)) / 2
        error = 0.05 + max(np.log(max(np.median(found.busyness[quiet]), 1e-12)), 0)
        points.append((np.median(brightness[quiet]), level, error))
    x, y, errors = np.transpose(points)
    (slope, _), covariance = np.polyfit(x, y, 1, w=1 / errors, cov="unscaled")
    return 1 + slope, float(np.sqrt(covariance[0, 0]))


def skewness(values: Array, patches: Patches, found: Measurement) -> tuple[float, float]:
    """Return the skewness of `values` within the flat patches, and its standard error."""
    flat = values[found.flat > 0]
    centred = flat - np.nanmean(flat, axis=(2, 3), keepdims=True)
    kept = max(1 - np.sum(found.lags) / flat[0, 0].size, 0.5)  # after subtracting the mean
    measured = np.nanmean(centred**2 * centred) / (kept * np.nanmean(centred**2)) ** 1.5
    pixels = patches.pixels * np.mean(found.flat > 0) * flat.shape[1]
    chance = np.sqrt(6 * np.sum(np.abs(found.lags) ** 3) / pixels)
    return float(measured), float(np.hypot(chance, 0.4 * found.texture))


def nearest_in_skewness(
    models: list[NoiseModel], measured: float, stderr: float
) -> tuple[NoiseModel, list[str]]:
    """Keep the first model unless another is clearly nearer, and doubt one that is far off."""
    misfits = np.array([abs(model.additive_skewness - measured) for model in models])
    best = int(misfits.argmin()) if misfits[0] ** 2 - misfits.min() ** 2 > (2 * stderr) ** 2 else 0
    model = models[best]
    if misfits[best] < _SKEWNESS_TOLERANCE + 3 * stderr:
        return model, []
    return model, [
        f"The noise does not look like {type(model).__name__} noise (its skewness is {measured:.1f}"
        f", not {model.additive_skewness:.1f}), so the estimated gain is unreliable. Check the "
        "result by eye."
    ]
