"""The planes of one scene made ready to be filtered together, each under its own noise model."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from lure_toolkit.denoisers.bands import without_floor
from lure_toolkit.denoisers.dropouts import lift_dropouts
from lure_toolkit.images import Image
from lure_toolkit.images.gaps import fill_missing
from lure_toolkit.images.stacks import Group
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import Array


class Layers(NamedTuple):
    """A group's planes with their floors put back, their dropouts lifted and their gaps filled."""

    planes: Array
    valid: Array
    models: list[NoiseModel]
    group: Group


def apply_to_groups(
    function: Callable[[Layers], Array],
    groups: Iterable[Group],
    noise: NoiseModel,
    planes: Array,
    image: Image,
) -> Array:
    """Return the planes with each group's result, wherever they have noise."""
    noise.check_bands(image)
    result, models = planes.copy(), noise.of_planes(len(planes))
    for group in groups:
        denoised = function(layers_of(group, noise, planes, image))
        for number, plane in zip(group.planes[group.kept], denoised[group.kept], strict=True):
            np.copyto(
                result[number], without_floor(plane, models[number]), where=image.noisy[number]
            )
    return result


def layers_of(group: Group, noise: NoiseModel, planes: Array, image: Image) -> Layers:
    """Prepare a group's planes."""
    models = noise.of_planes(len(planes))
    own = [models[number] for number in group.planes]
    lifted = np.where(image.noisy[group.planes], planes[group.planes], np.nan)
    for plane, model in zip(lifted[:, None], own, strict=True):
        plane[:] = lift_dropouts(plane, model) + model.floor
    return Layers(fill_missing(lifted), ~np.isnan(lifted), [m.without_floor for m in own], group)


def series_in(group: Group) -> list[Array]:
    """Return the places of each band's frames or, if there is only one frame, of all its bands."""
    series = [np.flatnonzero(group.bands == band) for band in np.unique(group.bands)]
    return series if len(series) < len(group.bands) else [np.arange(len(series))]
