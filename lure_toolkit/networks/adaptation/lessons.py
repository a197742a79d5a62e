"""What the shipped network can learn from a user's images: their planes, with noisy targets."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lure_toolkit.denoisers.stacks.layers import Layers, layers_of
from lure_toolkit.images import Image
from lure_toolkit.images.local_means import box_mean, masked_mean
from lure_toolkit.images.sampling import sample_windows, spread_windows
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.clipping import complete
from lure_toolkit.noise.relations import groups_of, whole_runs
from lure_toolkit.runtime.backends import Array

_SIDE, _MOST_VALUES = 384, 2**22
_NEIGHBOURS = 4
_BRIGHTNESS_WINDOW, _DETAIL_WINDOW = 31, 3

Denoise = Callable[[Array, NoiseModel], Array]
"""From a `to_additive` plane and its noise to the result of the network as it is."""


class Lesson(NamedTuple):
    """One plane on its group's canvas.

    Attributes
    ----------
    noise : NoiseModel
        Without a floor, which the planes have had put back.
    noisy : ndarray
    target : ndarray or None
        The mean of its neighbours as a `to_additive` plane, or None if it has none.
    weights : ndarray
        Zero where a pixel is not to be learnt from.
    scene : int
        Lessons with the same number show the same place.
    """

    noise: NoiseModel
    noisy: Array
    target: Array | None
    weights: Array
    scene: int


def windows_of(images: list[Image]) -> list[Image]:
    """Return windows from all over the images, as many as are worth holding."""
    crops = (crop for _, crop in sample_windows(images, spread_windows(images, _SIDE)))
    windows, values = [], 0
    for crop in crops:
        windows.append(crop)
        if (values := values + crop.planes.size) >= _MOST_VALUES:
            break
    if not windows:
        raise ValueError("There is nothing to train on: every pixel is missing or constant.")
    return windows


def find_lessons(windows: list[Image], noise: NoiseModel, denoise: Denoise) -> list[Lesson]:
    """Return the planes that have neighbours with independent noise or, if none has, all."""
    lessons: list[Lesson] = []
    for scene, image in enumerate(windows):
        planes = complete(image, noise)
        for group in groups_of(image, noise) or whole_runs(image, noise):
            lessons += _lessons_in(
                layers_of(group, noise, planes, image), image.is_stack, denoise, scene
            )
    return [lesson for lesson in lessons if lesson.target is not None] or lessons


def _lessons_in(layers: Layers, is_stack: bool, denoise: Denoise, scene: int) -> Iterator[Lesson]:
    group, models = layers.group, layers.models
    planes, valid = group.aligned(layers.planes), group.aligned(layers.valid, False)
    # Shared noise would reward keeping it, and another band shows something else.
    helps = is_stack & (group.sharing == 0) & np.equal.outer(group.bands, group.bands)
    if helps.any():
        pilots = [denoise(m.to_additive(plane), m) for m, plane in zip(models, planes, strict=True)]
    for own, model in enumerate(models):
        others = np.flatnonzero(helps[own])
        if not others.size:
            errors = masked_mean(model.input_error(planes[own]), valid[own], _BRIGHTNESS_WINDOW)
            weights = np.divide(valid[own], errors, out=np.zeros(errors.shape), where=errors > 0)
            yield Lesson(model, planes[own], None, weights, scene)
            continue
        nearest = others[np.argsort(np.abs(group.frames[others] - group.frames[own]))[:_NEIGHBOURS]]
        views = (
            _view(planes[k], pilots[own] - pilots[k], valid[own] & valid[k], model) for k in nearest
        )
        values, usable = map(np.array, zip(*views, strict=True))
        mean = np.sum(values, axis=0, where=usable) / (counts := usable.sum(axis=0)).clip(min=1)
        target = np.log(np.where(counts, mean, 1)) if model.multiplicative else mean
        yield Lesson(model, planes[own], target, counts / len(nearest), scene)


def _view(plane: Array, change: Array, valid: Array, noise: NoiseModel) -> tuple[Array, Array]:
    """Return a neighbour at the brightness of the plane that it is to teach, and where it may.

    Where their details differ, the scene has changed or moved, and to learn that would be to blur.
    """
    brightness = masked_mean(change, valid, _BRIGHTNESS_WINDOW)
    differs = np.abs(box_mean(change - brightness, _DETAIL_WINDOW)) > noise.additive_sigma
    usable = valid & ~ndimage.maximum_filter(differs, _DETAIL_WINDOW)
    if noise.multiplicative:
        return plane / noise.mean * np.exp(brightness), usable
    return noise.to_additive(plane) + brightness, usable
