"""From noisy images to a noise model: its kind, family, level and correlation."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from lure_toolkit.arrays import Array, Layout, as_image, as_images
from lure_toolkit.files import stand_in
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
from lure_toolkit.noise.scale import Scale, shared_scale, to_linear
from lure_toolkit.noise.spectrum import CAUTIOUS, CORRELATED, WHITE, Freedom

_DROPOUT = 1e-4
_MOST_NEGATIVE = 0.2
_FAMILIES: dict[Scale | None, tuple[type[NoiseModel], ...]] = {
    None: (Lognormal, Gamma, Nakagami),
    "intensity": (Lognormal, Gamma),
    "db": (Lognormal, Gamma),
    "amplitude": (Lognormal, Nakagami),
    "display": (Gaussian,),
}


def estimate_sigma(
    noisy: Any, *, method: Literal["patches", "median"] = "patches", channel_axis: int | None = None
) -> float:
    """Estimate σ, the standard deviation of the logarithm of multiplicative noise.

    Parameters
    ----------
    noisy : array_like or list
        One image, or several with the same noise.
    method : {"patches", "median"}
        "patches" reads the spectra of flat patches, as `estimate_noise` does. "median" is the
        paper's equation 3.10, corrected; it takes texture for noise, and needs independent pixels.
    channel_axis : int, optional
        The axis of colours or bands.

    Examples
    --------
    >>> noisy = Lognormal(0.3).corrupt(np.ones((128, 128)), rng=0)
    >>> round(estimate_sigma(noisy), 2)
    0.3
    """
    if method == "median":
        return median_sigma(_linear_planes(noisy, None, channel_axis, None)[0])
    if method != "patches":
        raise ValueError(f"method must be patches or median, not {method!r}.")
    return estimate_noise(noisy, family="lognormal", channel_axis=channel_axis).sigma


def estimate_noise(
    noisy: Any,
    *,
    scale: Scale | None = None,
    family: str | None = None,
    region: Any = None,
    stack: bool = False,
    channel_axis: int | None = None,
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
    channel_axis : int, optional
        The axis of colours or bands.

    Returns
    -------
    NoiseModel
        With mean 1, and the standard error of its level. Its ``doubts`` say where the data do not
        follow it.
    """
    if region is None and not stack:
        noisy = [stand_in(image, channel_axis) for image in as_images(noisy)]
    images, scale = _linear_planes(noisy, scale, channel_axis, region)
    if stack:
        images = _as_layers(images)
    sample = patch_sampler(images, stack=stack)
    families = _FAMILIES[scale] if family is None else (find_family(family),)
    undecided = family is None and scale is None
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
    model, misfits = nearest_in_skewness(models, *skewness(patches.values, patches, found))
    return dataclasses.replace(model, doubts=(*doubts, *misfits))


def _linear_planes(
    noisy: Any, scale: Scale | None, channel_axis: int | None, region: Any
) -> tuple[list[Array], Scale | None]:
    images = as_images(noisy)
    scale = shared_scale(images, scale)
    stacks = [Layout.of(i, channel_axis).split(to_linear(as_image(i), scale)) for i in images]
    return [planes if region is None else _within(planes, region) for planes in stacks], scale


def _within(planes: Array, region: Any) -> Array:
    inside = np.zeros(planes.shape[1:], bool)
    try:
        inside[region] = True
        box = ndimage.find_objects(inside.astype(int))[0]
    except IndexError:
        raise ValueError(
            f"region must be two slices, or a boolean mask, that lie within {inside.shape}."
        ) from None
    return np.where(inside, planes, np.nan)[:, *box]


def _as_layers(images: list[Array]) -> list[Array]:
    layers = images if len(images) > 1 else list(images[0][:, None])
    if len(layers) < 2 or len({layer.shape for layer in layers}) > 1:
        raise ValueError("A stack needs at least two images, all of one shape.")
    return layers


def _logs(patches: Patches) -> Patches:
    values = patches.values
    level = np.nanmean(np.clip(values, 0, None), axis=(2, 3), keepdims=True)
    logs = np.log(np.where(values > _DROPOUT * level, values, np.nan))
    kept = np.isnan(logs).any(axis=1).mean(axis=(1, 2)) <= 0.3
    kept &= np.fmin.reduce(logs, axis=(1, 2, 3)) < np.fmax.reduce(logs, axis=(1, 2, 3))
    if not kept.any():
        raise ValueError(
            "Too many values are zero or negative for multiplicative noise. Declare the scale as "
            "db or display, or mark the nodata value as missing."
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

    def measure(side: int, freedom: Freedom) -> tuple[Measurement, Patches]:
        patches = sample(side)
        pixels = patches.pixels * max(patches.values.shape[1] - 1, 1)
        return measure_noise(energies(side), pixels, freedom, all_flat=all_flat), patches

    trial, patches = measure(8, CAUTIOUS)
    chance = 3 / np.sqrt(patches.pixels * trial.flat.mean())
    correlation = max(lag_one(trial.lags))
    if correlation > LONG_CORRELATION:
        return measure(32, CORRELATED)
    white = measure(8, WHITE)
    has_white_floor = white[0].texture < 0.6
    is_mostly_flat = trial.flat.mean() > 0.65
    from_texture = (trial.texture + (0.02 if is_mostly_flat else 0.06)) * has_white_floor
    if correlation > max(chance, from_texture):
        return measure(16, CORRELATED)
    if correlation > max(chance, 0.1):
        # Texture is uneven, so a correlation that explains much of the image is the noise's.
        correlated = measure(16, CORRELATED)
        if correlated[0].flat.mean() > 0.4:
            return correlated
    return measure(16, WHITE) if is_mostly_flat else white
