"""What an image's values stand for, and the way to and from the values that speckle multiplies."""

import dataclasses
from typing import Any, Literal, get_args

import numpy as np

from lure_toolkit.arrays import Array, as_image
from lure_toolkit.files import Scene
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.speckle import Speckle

Scale = Literal["intensity", "amplitude", "db", "display"]

# The median of calibrated backscatter, and the range that nearly all of it keeps to, in dB.
_DB_MEDIAN = (-60.0, -2.0)
_DB_RANGE = (-100.0, 50.0)
_SAMPLES = 20_000


def check_scale(scale: Any) -> None:
    """Raise a ValueError unless `scale` is a `Scale` or None."""
    if scale is not None and scale not in get_args(Scale):
        raise ValueError(f"scale must be one of {', '.join(get_args(Scale))}, not {scale!r}.")


def scale_of(
    image: Any, scale: Scale | None = None, noise: NoiseModel | None = None
) -> Scale | None:
    """Return the scale that the user or the file declares, or that the values give away."""
    check_scale(scale)
    values = as_image(image)
    if np.iscomplexobj(values):
        return "amplitude"
    if scale is None and isinstance(image, Scene):
        scale = image.scale
    if scale is not None or (noise is not None and not noise.multiplicative):
        return scale
    sample = values.ravel()[:: values.size // _SAMPLES | 1]
    sample = sample[np.abs(sample) > 0]  # neither missing nor a border of zeros
    if np.count_nonzero(sample < 0) <= sample.size / 2:
        return None
    low, median, high = np.percentile(sample, [25, 50, 99])
    if _DB_MEDIAN[0] < median < _DB_MEDIAN[1] and _DB_RANGE[0] < low and high < _DB_RANGE[1]:
        return "db"
    if noise is not None:
        raise ValueError(
            "Most values are negative, which multiplicative noise cannot give. Declare the scale "
            "as db, mark the nodata value as missing, or use Gaussian noise."
        )
    return None


def shared_scale(
    images: list[Any], scale: Scale | None = None, noise: NoiseModel | None = None
) -> Scale | None:
    """Return the one `scale_of` all the images."""
    first, *others = {scale_of(image, scale, noise) for image in images}
    if others:
        raise ValueError(
            "The images are on different scales, such as dB and linear; take them apart."
        )
    return first


def scale_remarks(image: Any, scale: Scale | None, noise: NoiseModel) -> list[str]:
    """Say what was made of values whose scale the user did not declare."""
    if np.iscomplexobj(np.asarray(image)):
        return ["The values are complex: their magnitude is used, and the mean intensity kept."]
    if scale is None and scale_of(image, None, noise) == "db":
        return [
            "The values are taken for dB: their intensity is used, and a result is in dB again."
        ]
    return []


def to_linear(image: Array, scale: Scale | None) -> Array:
    """Return the magnitude of complex data, the intensity of dB, and anything else as it is."""
    if np.iscomplexobj(image):
        return np.abs(image)
    if scale != "db":
        return image
    if np.fmax.reduce(image, axis=None) > 300:
        raise ValueError(
            "Values above 300 are not dB. Declare the scale as intensity or amplitude."
        )
    return 10 ** (image / 10)


def from_linear(image: Array, scale: Scale | None) -> Array:
    """Undo `to_linear`, but for the phase."""
    if scale != "db":
        return image
    return 10 * np.log10(np.maximum(image, np.finfo(image.dtype).tiny))


def keeping_intensity(noise: NoiseModel, scale: Scale | None) -> NoiseModel:
    """Return `noise` with the mean at which denoising keeps the mean intensity on this scale."""
    if not isinstance(noise, Speckle):
        if scale == "db":
            raise ValueError(
                "dB are despeckled as intensities, under a multiplicative noise model. For "
                "Gaussian noise on the dB values themselves, declare the scale as display."
            )
        return noise
    means = {"db": 1.0, "amplitude": (1 + noise.relative_variance) ** -0.5}
    return dataclasses.replace(noise, mean=means[scale]) if scale in means else noise
