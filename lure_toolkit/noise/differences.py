"""The noise of a stack from the differences between its planes, in which the scene cancels."""

from dataclasses import replace

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.bands import Band
from lure_toolkit.images.scales import quantity_of
from lure_toolkit.images.stacks import Group
from lure_toolkit.noise.fitting import Families, fit_band
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.relations import Comparison, compare_planes
from lure_toolkit.runtime.backends import Array

# The variance that differences show, as a share of that in single planes.
_COPIES, _MOSTLY_SHARED, _CLEARLY_LESS, _NO_MORE = 0.03, 0.6, 0.9, 1.1
_INDEPENDENT = 0.85  # of the typical distance; closer planes share some of their noise
_MOST_PLANES = 8


def from_differences(image: Image, single: NoiseModel, families: Families) -> NoiseModel:
    """Return a better model of a stack of one band than `single`, which its planes gave one by one.

    Texture adds to what single planes show, and change to what differences show, so the lesser is
    the better. But differences also lack the noise that the planes share.
    """
    compared = [each for each in compare_planes(image, single) if len(each.distances) > 1]
    if not compared:
        return single
    group, distances = max(compared, key=lambda each: len(each.distances))
    pairs = distances[np.triu_indices(len(distances), 1)]
    if not (pairs := pairs[pairs > _COPIES]).size:
        return single
    typical, is_sure = np.median(pairs), single.fits and not single.doubts
    if (may_be_change := typical > _NO_MORE) and is_sure:
        return single
    if typical < _MOSTLY_SHARED and is_sure and not image.axes.stack:
        doubt = (
            f"The planes share about {1 - typical:.0%} of their noise. If what they share is fine "
            "texture that should stay, give stack=True (--stack)."
        )
        return replace(single, doubts=(doubt,))
    views = _views(image, _independent(Comparison(group, distances), typical))
    try:
        found = fit_band(views, families, stack=True, all_flat=False, is_sure=not may_be_change)
    except ValueError:  # they have too few pixels in common
        return single
    if is_sure and typical > _CLEARLY_LESS:  # then they can only make the level more precise
        brightness = np.array(np.median(image.planes[image.noisy]))
        gap = abs(np.log(found.variance(brightness) / single.variance(brightness)))
        if not (found.variance_error < single.variance_error and gap < 2 * single.variance_error):
            return single
    return single if found.texture or not found.fits else found


def _independent(compared: Comparison, typical: float) -> Group:
    """Return some planes of a group, no two of which share noise."""
    group, distances = compared
    is_apart = distances >= _INDEPENDENT * typical
    chosen = [int(is_apart.sum(axis=1).argmax())]
    for plane in range(len(distances)):
        if is_apart[plane, chosen].all() and len(chosen) < _MOST_PLANES:
            chosen.append(plane)
    return group.where(np.sort(chosen))


def _views(image: Image, group: Group) -> list[Image]:
    planes: Array = group.aligned(image.planes[group.planes], np.nan)
    noisy = group.aligned(image.noisy[group.planes], False)
    views = map(Image.from_planes, planes[:, None], noisy[:, None], strict=True)
    return [replace(view, bands=(Band(scale=quantity_of(image.scale)),)) for view in views]
