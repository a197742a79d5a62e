"""From noisy images to a noise model for each band: its family, level and correlation."""

import contextlib
import itertools
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lure_toolkit.images import Image, Scale, open_images
from lure_toolkit.images.regions import crop_to_region
from lure_toolkit.images.scales import Quantity, common_scale, quantity_of
from lure_toolkit.noise.curve import VarianceCurve
from lure_toolkit.noise.differences import from_differences
from lure_toolkit.noise.families import FAMILIES, find_family
from lure_toolkit.noise.fitting import Families, fit_band
from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.lognormal import Lognormal
from lure_toolkit.noise.median import median_sigma
from lure_toolkit.noise.model import NoiseModel

_FAMILIES: dict[Quantity | None, Families] = {
    None: tuple(FAMILIES.values()),
    "intensity": (Lognormal, Gamma),
    "amplitude": (Lognormal, Nakagami),
    "display": (Gaussian, VarianceCurve),
}
_RADAR_TEXTURE = 0.5  # unlike a photograph, a radar image is never nearly free of noise
_ALIKE, _ALIKE_CORRELATION = 0.1, 0.15  # between bands: in the log of the variance, and at lag 1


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
    return fit_noise(opened.images, family="lognormal", shared=True).without_floor.sigma


def estimate_noise(
    noisy: Any,
    *,
    scale: Scale | None = None,
    family: str | None = None,
    region: Any = None,
    stack: bool | None = None,
    axes: str | None = None,
    channel_axis: int | str | None = None,
    nodata: float | None = None,
) -> NoiseModel:
    """Find each band's noise model: the simplest that fits how the noise grows with brightness.

    Parameters
    ----------
    noisy : array_like or list
        One image, or several with the same noise. NaN or a mask means no data. Of a large one, or
        a Dask array, only windows are read.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. For dB the model is that of the intensity, and for complex
        values that of the magnitude. "display" is log-compressed, so its noise is additive.
    family : str, optional
        The family, if it is known: "lognormal", "gamma", "nakagami", "gaussian", "poissongaussian"
        or "variancecurve".
    region : tuple of slices or boolean array, optional
        Rows and columns where the scene is flat. Only they are read.
    stack : bool, optional
        Whether the planes show one scene, as in `denoise`. The noise is then also read from their
        differences, which no texture can mislead.
    axes : str, optional
        As in `denoise`.
    channel_axis : int or str, optional
        The number or the name of the axis of colours or bands.
    nodata : float, optional
        A value that marks missing pixels.

    Returns
    -------
    NoiseModel
        With mean 1, and the standard error of its level. Its ``doubts`` say where the data do not
        follow it. Its ``bands`` hold each band's model, and all else describes the first.
    """
    opened = open_images(
        noisy, scale=scale, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata
    )
    return fit_noise(opened.images, family=family, region=region)


def fit_noise(
    images: list[Image],
    *,
    family: str | None = None,
    region: Any = None,
    shared: bool = False,
) -> NoiseModel:
    """Do the work of `estimate_noise`, whose options these are. `shared` makes bands share it."""
    images = [(i.sample if region is None else crop_to_region(i, region)).span() for i in images]
    is_radar = all(image.scale == "db" or image.is_complex for image in images)

    def fit(images: list[Image]) -> NoiseModel:
        quantity = quantity_of(common_scale(image.scale for image in images))
        families = _FAMILIES[quantity] if family is None else (find_family(family),)
        model = fit_band(images, families, stack=False, all_flat=region is not None)
        if images[0].is_stack and region is None:
            model = from_differences(images[0], model, families)
        return replace(model, texture=min(model.texture, _RADAR_TEXTURE)) if is_radar else model

    kinds = {tuple(band.has_noise for band in image.bands) for image in images}
    has_noise = kinds.pop()
    if shared or kinds or len(has_noise) == 1:
        return fit(images)
    bands = {
        index: [image.band(index) for image in images]
        for index in itertools.compress(itertools.count(), has_noise)
    }
    models: dict[int, NoiseModel] = {}
    for index, each in bands.items():
        with contextlib.suppress(ValueError):  # then the others' noise stands in for its own
            models[index] = fit(each)
    if not models or (len(models) > 1 and _are_alike(models, bands)):
        models = dict.fromkeys(bands, fit(images))
    first = next(iter(models.values()))
    return NoiseModel.of_bands(
        [models.get(index, first) if noisy else None for index, noisy in enumerate(has_noise)]
    )


def _are_alike(models: dict[int, NoiseModel], bands: dict[int, list[Image]]) -> bool:
    """Whether one model for all the bands would serve each, and so be the better measured."""
    for (index, own), other in itertools.product(models.items(), models.values()):
        image = bands[index][0]
        typical = np.array(np.median(image.planes[image.noisy]) if image.noisy.any() else 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = np.abs(np.log(other.variance(typical) / np.asarray(own.variance(typical))))
        error = np.hypot(own.variance_error, other.variance_error)
        apart = np.abs(np.subtract(own.lag_one, other.lag_one)).max()
        if not gap < _ALIKE + min(2 * error, 4 * _ALIKE) or apart > _ALIKE_CORRELATION:
            return False
    return True
