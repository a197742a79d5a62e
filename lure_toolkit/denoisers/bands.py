"""Giving a filter one plain noise model: that of a single band, with no floor."""

from collections.abc import Callable

import numpy as np

from lure_toolkit.denoisers.dropouts import lift_dropouts
from lure_toolkit.images import Image
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array, to_host

Apply = Callable[[NoiseModel, Array, Image], AnyArray]
"""`Denoiser.apply` under another noise model."""

_FAINTEST = 0.02  # of the floor: a result stays positive, since it may have to become dB


def band_by_band(apply: Apply, noise: NoiseModel, planes: Array, image: Image) -> Array:
    """Denoise each band by itself, under its own model."""
    result = planes.copy()
    for part, model in noise.parts:
        band = Image.from_planes(image.planes[part], image.noisy[part])
        result[part] = to_host(apply(model, planes[part], band))
    return result


def evened_out(apply: Apply, noise: NoiseModel, planes: Array, image: Image) -> Array:
    """Denoise all bands together, after giving each additive noise of one strength."""
    evened, result = planes.copy(), planes.copy()
    for part, model in noise.parts:
        lifted = lift_dropouts(np.where(image.noisy[part], planes[part], np.nan), model)
        evened[part] = model.to_additive(lifted) / model.additive_sigma
    unit = Gaussian(1.0, correlation=noise.additive_covariance / noise.additive_sigma**2)
    denoised = to_host(apply(unit, evened, image))
    for part, model in noise.parts:
        restored = model.from_additive(denoised[part] * model.additive_sigma)
        result[part] = np.where(np.isnan(restored), planes[part], restored)
    return result


def over_floor(apply: Apply, noise: NoiseModel, planes: Array, image: Image) -> Array:
    """Put the subtracted floor back, despeckle, and subtract it again."""
    denoised = to_host(apply(noise.without_floor, planes + noise.floor, image))
    return np.where(image.noisy, without_floor(denoised, noise), planes)


def without_floor(denoised: Array, noise: NoiseModel) -> Array:
    """Subtract the floor, if there is one, from a result that was made with it."""
    return np.maximum(denoised - noise.floor, _FAINTEST * noise.floor) if noise.floor else denoised
