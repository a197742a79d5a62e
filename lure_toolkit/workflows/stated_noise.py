"""A noise model from the little that a user states, with the rest measured."""

import dataclasses

from lure_toolkit.images import Image, Scale
from lure_toolkit.images.scales import common_scale
from lure_toolkit.noise import Gamma, Gaussian, Lognormal, Nakagami, NoiseModel
from lure_toolkit.noise.estimate import fit_noise


def noise_of_level(sigma: float | None, looks: float | None, scale: Scale | None) -> NoiseModel:
    """Return the model of mean 1, with independent pixels, that σ or the looks mean on a scale."""
    if sigma is not None and looks is None:
        return Gaussian(sigma) if scale == "display" else Lognormal(sigma, mean=1)
    if looks is None or sigma is not None:
        raise ValueError("State the noise by either sigma or looks, but not by both.")
    if scale == "display":
        raise ValueError("Display values have additive noise: state sigma, in grey levels.")
    return Nakagami(looks, mean=1) if scale == "amplitude" else Gamma(looks)


def complete_noise(images: list[Image], sigma: float | None, looks: float | None) -> NoiseModel:
    """Return the model of the stated level, with the correlation that the images show.

    On an unknown scale, the looks are those of an amplitude if that is nearer the measured noise.
    """
    scale = common_scale(image.scale for image in images)
    stated = noise_of_level(sigma, looks, scale)
    candidates = [stated, Nakagami(looks, mean=1)] if looks and scale is None else [stated]
    try:
        models = [fit_noise(images, family=model.family, shared=True) for model in candidates]
    except ValueError:  # too small to measure, which may be why the level was stated
        return stated
    stated, measured = min(
        zip(candidates, models, strict=True),
        key=lambda pair: max(pair[0].sigma / pair[1].sigma, pair[1].sigma / pair[0].sigma),
    )
    return dataclasses.replace(stated, correlation=measured.correlation)
