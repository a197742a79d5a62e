"""The main job: estimate the noise, tune a denoiser, and apply it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from lure_toolkit.arrays import Layout, as_image, as_images, is_lazy, like, output_type
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import Function, as_denoiser
from lure_toolkit.files import stand_in
from lure_toolkit.missing import find_blank
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale
from lure_toolkit.risk.estimate import Method
from lure_toolkit.risk.observation import Weights
from lure_toolkit.seeds import Seed
from lure_toolkit.tuning.tune import Tuner

_FEWEST_PIXELS_TO_TUNE = 256


def denoise(
    noisy: Any,
    *,
    denoiser: Callable[..., Any] | str = "bm3d",
    noise: NoiseModel | None = None,
    method: Method = "shift",
    weights: Weights = "auto",
    scale: Scale | None = None,
    channel_axis: int | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
) -> Any:
    """Remove the speckle from an image, with no clean image and no settings.

    Parameters
    ----------
    noisy : array_like, Scene or list
        A signal, an image or a stack of slices; a list is several images with the same noise.
    denoiser : Denoiser or str
        What to tune. An image of fewer than 256 pixels is denoised with its defaults.
    noise : NoiseModel, optional
        Estimated if it is not given.
    method, weights, scale, channel_axis, progress, rng
        As in `tune`, which also returns the parameters and the risk.

    Returns
    -------
    ndarray or list
        In the shape and units of `noisy`. A masked array or an xarray DataArray stays one. A
        Dask array is tuned for at once, on windows, and gives a lazy result.

    Warns
    -----
    UserWarning
        If the values are taken for dB or are complex, or the noise fits no model.

    Examples
    --------
    >>> from lure_toolkit import Lognormal
    >>> clean = np.outer(np.linspace(50, 200, 64), np.ones(64))
    >>> noisy = Lognormal(0.3, mean=1).corrupt(clean, rng=0)
    >>> bool(np.std(denoise(noisy) - clean) < np.std(noisy - clean) / 5)
    True
    """
    images = as_images(noisy)
    has_map = not isinstance(weights, str | None)
    samples = images if has_map else [stand_in(image, channel_axis) for image in images]
    tuned = tuned_for(
        samples, denoiser=denoiser, noise=noise, method=method, weights=weights, scale=scale,
        channel_axis=channel_axis, progress=progress, rng=rng,
    )  # fmt: skip
    outputs = [
        _unchanged(image)
        if tuned is None
        else tuned.settled_on(sample)(image, channel_axis=channel_axis)
        for image, sample in zip(images, samples, strict=True)
    ]
    return outputs if isinstance(noisy, list | tuple) else outputs[0]


def tuned_for(
    images: list[Any],
    *,
    denoiser: Callable[..., Any] | str = "bm3d",
    progress: bool | None = None,
    **options: Any,
) -> Denoiser | None:
    """Return the denoiser that `denoise` applies, or None if the images have no noise."""
    if all(is_noise_free(image, options.get("channel_axis")) for image in images):
        return None
    tuner = Tuner(as_denoiser(denoiser), images, **options)
    for remark in tuner.remarks:
        warnings.warn(remark, stacklevel=3)
    if tuner.pixels >= _FEWEST_PIXELS_TO_TUNE:
        tuner.search({} if isinstance(tuner.best, Function) else None, None, progress)
    return tuner.best


def _unchanged(image: Any) -> Any:
    if is_lazy(image):
        return (abs(image) if image.dtype.kind == "c" else image).astype(output_type(image.dtype))
    return like(image, magnitude(image))


def is_noise_free(image: Any, channel_axis: int | None = None) -> bool:
    """Whether the image holds data, and it is a mask of two values or lies in constant regions."""
    planes = Layout.of(image, channel_axis).split(magnitude(image))
    values = planes[~np.isnan(planes)]
    if not values.size:
        return False
    low, high = values.min(), values.max()
    is_mask = (low == high or values.size > 2) and np.all((values == low) | (values == high))
    return bool(is_mask or find_blank(planes).sum() == values.size)


def magnitude(image: Any) -> Any:
    """Return a copy of the image as floats, or its magnitude if it is complex."""
    values = as_image(image)
    return np.abs(values) if np.iscomplexobj(values) else values.copy()
