"""Clipped pixels as censored data: all that is known of each is that it lay beyond the limit.

Each is drawn from the noise's tail about the local mean, which is then taken again. The
completed image follows the noise model, so that denoisers and the risk identity hold on it.
"""

from dataclasses import replace

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream

_ROUNDS = 5
_WINDOW = 7  # a sharper pilot, such as BM3D's, follows its own draws and does worse
_TRIES = 24  # a pixel that so many draws do not take beyond the limit stays at it


def complete(image: Image, noise: NoiseModel) -> Array:
    """Return the image's planes, with a value beyond the limit for each clipped pixel."""
    if not image.is_clipped:
        return image.planes
    noise.check_bands(image)
    planes, sides = image.planes.copy(), 1 * image.clipped("high") - 1 * image.clipped("low")
    for part, model in noise.parts:
        for plane, side, noisy in zip(planes[part], sides[part], image.noisy[part], strict=True):
            _complete_plane(plane, side, noisy, model)
    return planes


def _complete_plane(plane: Array, sides: Array, noisy: Array, noise: NoiseModel) -> None:
    """Fill the pixels whose side is +1 or −1, in place."""
    places = (sides != 0) & ((plane > -noise.floor) | (not noise.multiplicative))
    if not places.any():
        return
    limits, sides = plane[places], sides[places]
    independent, rng = replace(noise, correlation=None), stream(0, "clipped")
    for _ in range(_ROUNDS):
        pilot = masked_mean(plane, noisy, _WINDOW)[places] / noise.mean
        plane[places] = _draw_beyond(limits, sides, pilot, independent, rng)


def _draw_beyond(
    limits: Array, sides: Array, clean: Array, noise: NoiseModel, rng: np.random.Generator
) -> Array:
    values, waiting = limits.copy(), np.arange(limits.size)
    for _ in range(_TRIES):
        draws = noise.corrupt_planes(clean[None, waiting], rng)[0]
        is_beyond = sides[waiting] * (draws - limits[waiting]) >= 0
        values[waiting[is_beyond]] = draws[is_beyond]
        if not (waiting := waiting[~is_beyond]).size:
            break
    return values
