"""Lone pixels at or near zero, which would leave holes and wreck logarithms."""

import numpy as np
from scipy import ndimage

from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_DROPOUT = 1e-3  # of the neighbours' median
_VERY_DARK = 0.05  # the quantile of the noise that stands in for a dropout


def lift_dropouts(planes: Array, noise: NoiseModel) -> Array:
    """Raise dropouts to very dark speckle. One with no positive neighbour becomes NaN.

    The result may share memory with `planes`.
    """
    if not noise.multiplicative:
        return planes
    if noise.floor:
        return lift_dropouts(planes + noise.floor, noise.without_floor) - noise.floor
    darkness = noise.quantile(_VERY_DARK) / noise.quantile(0.5)
    lifted = [_lift(plane, darkness) for plane in planes]
    return lifted[0][None] if len(lifted) == 1 else np.stack(lifted)


def near_dropouts(planes: Array, replacements: Array, noise: NoiseModel) -> Array:
    """Mark the pixels whose replacement might change what `lift_dropouts` does to any pixel."""
    near = np.zeros(planes.shape, bool)
    if noise.multiplicative:
        for marks, plane, replacement in zip(near, planes, replacements, strict=True):
            suspects = _suspects(np.minimum(plane, replacement), np.maximum(plane, replacement))
            if suspects.any():
                marks[:] = ndimage.maximum_filter(suspects, 3)
    return near


@kernel
def _suspects(values: Array, neighbours: Array) -> Array:
    """Mark the values that are dropouts beside the brightest of their 3×3 `neighbours`."""
    rows, columns = values.shape
    suspects = np.empty(values.shape, np.bool_)
    limits = np.zeros(columns + 2)
    left, middle, right = limits[:-2], limits[1:-1], limits[2:]  # plain indices vectorise
    for i in range(rows):
        above, level, below = (
            neighbours[max(i - 1, 0)],
            neighbours[i],
            neighbours[min(i + 1, rows - 1)],
        )
        for j in range(columns):
            brightest = above[j] if above[j] > 0 else 0.0
            brightest = level[j] if level[j] > brightest else brightest
            middle[j] = _DROPOUT * (below[j] if below[j] > brightest else brightest)
        row, marks = values[i], suspects[i]
        for j in range(columns):
            marks[j] = (row[j] <= left[j]) | (row[j] <= middle[j]) | (row[j] <= right[j])
    return suspects


@kernel
def _lift(plane: Array, darkness: float) -> Array:
    rows, columns = plane.shape
    suspects = _suspects(plane, plane)
    if not suspects.any():
        return plane
    lifted = plane.copy()
    ranked = np.empty(9)
    for i in range(rows):
        for j in range(columns):
            if not suspects[i, j]:
                continue
            count = 0
            for y in range(max(i - 1, 0), min(i + 2, rows)):
                for x in range(max(j - 1, 0), min(j + 2, columns)):
                    if plane[y, x] > 0 and (y != i or x != j):
                        place = count
                        while place and ranked[place - 1] > plane[y, x]:
                            ranked[place] = ranked[place - 1]
                            place -= 1
                        ranked[place] = plane[y, x]
                        count += 1
            if count == 0:
                lifted[i, j] = np.nan
            elif plane[i, j] <= _DROPOUT * ranked[count // 2]:
                lifted[i, j] = darkness * ranked[count // 2]
    return lifted
