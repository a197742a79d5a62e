"""From noisy images to a noise model: its kind, family, level and correlation."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np

from lure_toolkit.images import Image, Scale, open_images
from lure_toolkit.images.regions import crop_to_region
from lure_toolkit.images.scales import Quantity, common_scale, quantity_of
from lure_toolkit.noise.correlation import lag_one
from lure_toolkit.noise.diagnosis import (
    LONG_CORRELATION,
    is_multiplicative,
    nearest_in_skewness,
    skewness,
    typical_level,
)
from lure_toolkit.noise.families import find_family
from lure_toolkit.noise.flatness import Measurement, measure_noise, patch_energies
from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.lognormal import Lognormal
from lure_toolkit.noise.median import median_sigma
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import Patches, patch_sampler
from lure_toolkit.noise.spectrum import CAUTIOUS, CORRELATED, WHITE, FitOptions
from lure_toolkit.runtime.backends import Array

_DROPOUT = 1e-4  # a value below this share of its patch's mean has no usable logarithm
_MOST_DROPOUTS = 0.3  # of a patch that is used
_MOST_NEGATIVE = 0.2  # of the values, if the noise is to be multiplicative

# When a correlation is the noise's and not the texture's. ``benchmarks/noise.py`` checks these.
_MOST_WHITE_TEXTURE = 0.6  # beyond this share of the spectrum, no white noise lies under it
_MOSTLY_FLAT = 0.65  # of the patches
_TEXTURE_CORRELATION = {True: 0.02, False: 0.06}  # what texture adds, by whether it is mostly flat
_WEAK_CORRELATION = 0.1
_MUCH_EXPLAINED = 0.4  # of the patches
_FAMILIES: dict[Quantity | None, tuple[type[NoiseModel], ...]] = {
    None: (Lognormal, Gamma, Nakagami),
    "intensity": (Lognormal, Gamma),
    "amplitude": (Lognormal, Nakagami),
    "display": (Gaussian,),
}


def estimate_sigma(
    noisy: Any,
    *,
    method: Literal["patches", "median"] = "patches",
    channel_axis: int | str | None = None,
    nodata: float | None = None,
) -> float:
    """Estimate σ, the standard deviation of the logarithm of multiplicative noise.

    Parameters
    ----------
    noisy : array_like or list
        One image, or several with the same noise.
    method : {"patches", "median"}
        "patches" reads the spectra of flat patches, as `estimate_noise` does. "median" is the
        paper's equation 3.10, corrected; it takes texture for noise, and needs independent pixels.
    channel_axis : int or str, optional
        The number or the name of the axis of colours or bands.
    nodata : float, optional
        A value that marks missing pixels.

    Examples
    --------
    >>> noisy = Lognormal(0.3).corrupt(np.ones((128, 128)), rng=0)
    >>> round(estimate_sigma(noisy), 2)
    0.3
    """
    if method not in ("patches", "median"):
        raise ValueError(f"method must be patches or median, not {method!r}.")
    opened = open_images(noisy, channel_axis=channel_axis, nodata=nodata)
    if method == "median":
        return median_sigma([image.sample for image in opened.images])
    return fit_noise(opened.images, family="lognormal").sigma


def estimate_noise(
    noisy: Any,
    *,
    scale: Scale | None = None,
    family: str | None = None,
    region: Any = None,
    stack: bool = False,
    channel_axis: int | str | None = None,
    nodata: float | None = None,
) -> NoiseModel:
    """Find the noise model of an image: additive or not, its family, level and correlation.

    Parameters
    ----------
    noisy : array_like or list
        One image, or several with the same noise. NaN or a mask means no data. Of a large one, or
        a Dask array, only windows are read.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. For dB the model is that of the intensity, and for complex
        values that of the magnitude. "display" is log-compressed, so its noise is additive.
    family : {"lognormal", "gamma", "nakagami", "gaussian"}, optional
        The family, if it is known.
    region : tuple of slices or boolean array, optional
        Rows and columns where the scene is flat. Only they are read.
    stack : bool
        The images of the list, or the slices of the array, show one scene with fresh noise. The
        noise is then read from their differences, which no texture can mislead.
    channel_axis : int or str, optional
        The number or the name of the axis of colours or bands.
    nodata : float, optional
        A value that marks missing pixels.

    Returns
    -------
    NoiseModel
        With mean 1, and the standard error of its level. Its ``doubts`` say where the data do not
        follow it.
    """
    opened = open_images(noisy, scale=scale, channel_axis=channel_axis, nodata=nodata)
    return fit_noise(opened.images, family=family, region=region, stack=stack)


def fit_noise(
    images: list[Image], *, family: str | None = None, region: Any = None, stack: bool = False
) -> NoiseModel:
    """Do the work of `estimate_noise`, whose options these are."""
    if region is not None:
        images = [crop_to_region(image, region) for image in images]
    elif not stack:  # the layers of a stack must show the same pixels, which mosaics need not
        images = [image.sample for image in images]
    sample = patch_sampler(images, stack=stack)
    quantity = quantity_of(common_scale(image.scale for image in images))
    families = _FAMILIES[quantity] if family is None else (find_family(family),)
    undecided = family is None and quantity is None
    if undecided and np.mean(sample(8).values < 0) > _MOST_NEGATIVE:
        families = (Gaussian,)
    doubts: list[str] = []
    as_additive = cache(lambda: _measure(sample, region is not None))
    if families[0].multiplicative:
        found, patches = _measure(cache(lambda side: _logs(sample(side))), region is not None)
        if undecided and not is_multiplicative(patches, found, lambda: as_additive()[0], doubts):
            families = (Gaussian,)
    if not families[0].multiplicative:
        found, patches = as_additive()
    sigma, stderr = typical_level(sample(8).values, found, doubts)
    models = [kind.from_additive_noise(sigma, stderr, found.lags) for kind in families]
    model, notes = nearest_in_skewness(models, *skewness(patches.values, patches, found))
    return dataclasses.replace(model, doubts=(*doubts, *notes))


def _logs(patches: Patches) -> Patches:
    values = patches.values
    level = np.nanmean(np.clip(values, 0, None), axis=(2, 3), keepdims=True)
    logs = np.log(np.where(values > _DROPOUT * level, values, np.nan))
    kept = np.isnan(logs).any(axis=1).mean(axis=(1, 2)) <= _MOST_DROPOUTS
    kept &= np.fmin.reduce(logs, axis=(1, 2, 3)) < np.fmax.reduce(logs, axis=(1, 2, 3))
    if not kept.any():
        raise ValueError(
            "Too many values are zero or negative for multiplicative noise. Declare the scale, or "
            "state the value that marks missing pixels as nodata."
        )
    return Patches(logs[kept], patches.pixels * kept.mean())


def _measure(sample: Callable[[int], Patches], all_flat: bool) -> tuple[Measurement, Patches]:
    """Measure on the side of patch that suits the noise.

    Small patches find flat spots in a busy scene, so they decide whether the noise is correlated.
    Larger ones see the whole correlation, and are less swayed by a long tail.
    """

    @cache
    def energies(side: int) -> Array:
        values = sample(side).values
        if (layers := values.shape[1]) > 1:
            values = (values - values.mean(axis=1, keepdims=True)) * np.sqrt(layers / (layers - 1))
        return patch_energies(values).mean(axis=1)

    def measure(side: int, options: FitOptions) -> tuple[Measurement, Patches]:
        patches = sample(side)
        pixels = patches.pixels * max(patches.values.shape[1] - 1, 1)
        return measure_noise(energies(side), pixels, options, all_flat=all_flat), patches

    trial, patches = measure(8, CAUTIOUS)
    chance = 3 / np.sqrt(patches.pixels * trial.flat.mean())
    correlation = max(lag_one(trial.lags))
    if correlation > LONG_CORRELATION:
        return measure(32, CORRELATED)
    white = measure(8, WHITE)
    has_white_floor = white[0].texture < _MOST_WHITE_TEXTURE
    is_mostly_flat = bool(trial.flat.mean() > _MOSTLY_FLAT)
    from_texture = (trial.texture + _TEXTURE_CORRELATION[is_mostly_flat]) * has_white_floor
    if correlation > max(chance, from_texture):
        return measure(16, CORRELATED)
    if correlation > max(chance, _WEAK_CORRELATION):
        # Texture is uneven, so a correlation that explains much of the image is the noise's.
        correlated = measure(16, CORRELATED)
        if correlated[0].flat.mean() > _MUCH_EXPLAINED:
            return correlated
    return measure(16, WHITE) if is_mostly_flat else white
