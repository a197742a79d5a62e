"""A noise model from the little that a user states, with the rest measured."""

import dataclasses
from typing import Any

import numpy as np

from lure_toolkit import files
from lure_toolkit.files import Scene
from lure_toolkit.noise import Gamma, Gaussian, Lognormal, Nakagami, NoiseModel, estimate_noise
from lure_toolkit.noise.scale import Scale, shared_scale


def noise_of_level(sigma: float | None, looks: float | None, scale: Scale | None) -> NoiseModel:
    """Return the model of mean 1, with independent pixels, that σ or the looks mean on a scale."""
    if sigma is not None and looks is None:
        return Gaussian(sigma) if scale == "display" else Lognormal(sigma, mean=1)
    if looks is None or sigma is not None:
        raise ValueError("State the noise by either sigma or looks.")
    if scale == "display":
        raise ValueError("Display values have additive noise: state sigma, in grey levels.")
    return Nakagami(looks, mean=1) if scale == "amplitude" else Gamma(looks)


def measure_noise(
    scenes: list[Scene], region: tuple[slice, slice] | None, *, scale: Scale | None, **options: Any
) -> NoiseModel:
    """Call `estimate_noise`. Where a scene is a sample, the region is read from its file."""
    if region is None or all(scene.whole is None for scene in scenes):
        return estimate_noise(scenes, scale=scale, region=region, **options)
    parts = [files.read_region(scene, region) for scene in scenes]
    return estimate_noise(parts, scale=shared_scale(scenes, scale), region=np.s_[:, :], **options)


def complete_noise(
    images: list[Any], sigma: float | None, looks: float | None, scale: Scale | None
) -> NoiseModel:
    """Return the model of the stated level, with the correlation that the images show.

    On an unknown scale, the looks are those of an amplitude if that is nearer the measured noise.
    """
    scale = shared_scale(images, scale)
    stated = noise_of_level(sigma, looks, scale)
    candidates = [stated, Nakagami(looks, mean=1)] if looks and scale is None else [stated]
    try:
        models = [estimate_noise(images, scale=scale, family=model.family) for model in candidates]
    except ValueError:  # too small to measure, which may be why the level was stated
        return stated
    stated, measured = min(
        zip(candidates, models, strict=True),
        key=lambda pair: max(pair[0].sigma / pair[1].sigma, pair[1].sigma / pair[0].sigma),
    )
    return dataclasses.replace(stated, correlation=measured.correlation)
