"""Small patches of an image that can tell something about its noise."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lure_toolkit.images import Image
from lure_toolkit.runtime.backends import Array

_FEWEST_PIXELS = 36
_MOST_PIXELS = 2**20
_SMALLEST_SIDE = 4
_ENOUGH_PATCHES = 20
_LEAST_VALID = 0.8
_MOST_SATURATED = 0.01


class Patches(NamedTuple):
    """Patches as (count, layers, rows, columns), NaN where missing, and the pixels they cover."""

    values: Array
    pixels: float


def patch_sampler(images: list[Image], *, stack: bool) -> Callable[[int], Patches]:
    """Return a function from a side to patches, half overlapping or spread over a large image.

    Constant regions and saturated patches hide the noise, and are left out. Where too few patches
    of the side are valid, smaller ones are taken.

    Parameters
    ----------
    images : list of Image
    stack : bool
        The images, or the frames of one image, show one scene, and become each patch's layers.
    """
    layers = [image.noisy_planes for image in images]
    saturated = [image.clipped("high") for image in images]
    if stack:
        layers, saturated = _as_layers(images, layers), _as_layers(images, saturated)
    extent = np.min([planes.shape[1:] for planes in layers], axis=0)
    valid = sum(np.count_nonzero(image.noisy) for image in images)
    axes = 2 if extent.min() > 1 else 1
    spacing = max(0.5, (valid / _MOST_PIXELS) ** (1 / axes))

    def cut(arrays: list[Array], shape: Array) -> Array:
        down, across = np.maximum(1, np.round(spacing * shape)).astype(int)
        windows = (sliding_window_view(planes, tuple(shape), axis=(1, 2)) for planes in arrays)
        patches = [window[:, ::down, ::across].reshape(-1, *shape) for window in windows]
        return np.stack(patches, axis=1) if stack else np.concatenate(patches)[:, None]

    @cache
    def patches_of(side: int) -> Patches:
        shape = np.minimum(side if axes == 2 else 4 * side, extent)
        values = cut(layers, shape)
        usable = np.isfinite(values).all(axis=1).mean(axis=(1, 2)) >= _LEAST_VALID
        least, most = (f.reduce(values, axis=(1, 2, 3)) for f in (np.fmin, np.fmax))
        usable &= least < most
        unclipped = usable & (cut(saturated, shape).mean(axis=(1, 2, 3)) <= _MOST_SATURATED)
        kept = values[unclipped if unclipped.sum() >= 0.05 * usable.sum() else usable]
        overlap = min(spacing, 1) ** axes
        patches = Patches(kept.astype(float), shape.prod() * (1 + (len(kept) - 1) * overlap))
        if len(kept) < _ENOUGH_PATCHES and side > _SMALLEST_SIDE:
            smaller = patches_of(side // 2)
            return smaller if not len(kept) or smaller.pixels > 1.5 * patches.pixels else patches
        return patches

    def sample(side: int) -> Patches:
        if valid < _FEWEST_PIXELS or not len(patches_of(side).values):
            raise ValueError(
                f"The noise cannot be estimated: that needs at least {_FEWEST_PIXELS} valid "
                "pixels that lie together and are not constant. State the noise instead."
            )
        return patches_of(side)

    return sample


def _as_layers(images: list[Image], arrays: list[Array]) -> list[Array]:
    """Return one array for each view of the scene: each image, or else each frame or band."""
    if len(images) == 1:
        has_noise = [band.has_noise for band in images[0].bands]
        frames = arrays[0].reshape(-1, *images[0].shape[2:])[:, has_noise]
        arrays = list(frames if len(frames) > 1 else frames[0][:, None])
    if len(arrays) < 2 or len({layer.shape for layer in arrays}) > 1:
        raise ValueError("A stack needs at least two images, all of one shape.")
    return arrays
