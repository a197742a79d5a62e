"""Pixels that carry no noise or no data: finding them, and filling the gaps that they leave."""

import numpy as np
from scipy import ndimage

from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_BLOCK = 5
_ZERO_RUN = 16
_SOLID = 11
_RAGGED = 0.15  # the share of a region's outline that runs round lone pixels
_CLEAR, _POROUS = 1, 2
_FEWEST_FRAMES = 5
_STILL = 0.9  # the share of frames in which a still pixel repeats the one before
_FEWEST_CLIPPED, _CLIPPED_SHARE = 8, 1e-4


def find_blank(planes: Array) -> Array:
    """Mark the regions of one constant value, such as an untagged border of zeros.

    One counts if it holds a 5×5 block (25 samples of a signal) or a straight run of 16 zeros.
    Clipped noise and sparse photons leave such regions too, but riddled with other values, so of a
    ragged region only the solid 11×11 blocks count. In a stack of five frames or more, the pixels
    that stand still while others change count too, as the text of a cine loop does.
    """
    regions = np.array([_blank_regions(plane) for plane in planes])
    blank = regions == _CLEAR
    if regions.max(initial=0) == _POROUS:
        cores = ndimage.minimum_filter(regions == _POROUS, _SOLID, axes=(1, 2))
        blank |= ndimage.maximum_filter(cores, _SOLID, axes=(1, 2))
    if len(planes) >= _FEWEST_FRAMES:
        still = np.mean(planes[1:] == planes[:-1], axis=0) >= _STILL
        if not np.all(still | np.isnan(planes)):  # copies of one image are as noisy as it is
            blank |= still & ~np.isnan(planes)
    return blank


def find_clipping_limits(values: Array) -> tuple[float, float]:
    """Return the least and the greatest value, each if clipping has piled pixels up there, or NaN.

    A pile holds more pixels than the next value does, which the tail of rounded noise does not.
    """
    limits = []
    for extreme in (np.fmin, np.fmax):
        limit = extreme.reduce(values, axis=None)
        count = np.count_nonzero(is_at := values == limit)
        is_piled = count > max(_FEWEST_CLIPPED, _CLIPPED_SHARE * values.size)
        if is_piled and (others := values[~is_at]).size:
            is_piled = count > np.count_nonzero(others == extreme.reduce(others))
        limits.append(float(limit) if is_piled and others.size else np.nan)
    return limits[0], limits[1]


def fill_missing(planes: Array) -> Array:
    """Replace each NaN by its mirror image in the nearest valid pixel.

    A mirror keeps the texture and the noise of the data, so filters see no edge. It lengthens a
    filter's reach at most threefold.
    """
    if not np.isnan(planes).any():
        return planes
    filled = np.stack([_mirror_into_gaps(plane) for plane in planes])
    return np.nan_to_num(filled, nan=1.0, copy=False)  # planes that hold no data at all


def mirror_sources(gaps: Array) -> Array:
    """Return for each pixel the flat index of the pixel that `fill_missing` copies into it."""
    numbers = np.arange(gaps.size, dtype=float).reshape(gaps.shape)
    return fill_missing(np.where(gaps, np.nan, numbers)).astype(int) % gaps.size


@kernel
def _blank_regions(plane: Array) -> Array:
    rows, columns = plane.shape
    height = min(_BLOCK, rows)
    width = min(-(-(_BLOCK**2) // height), columns)
    blank = np.zeros(plane.shape, np.uint8)
    wide_rows = np.zeros(columns, np.int64)
    zeros_above = np.zeros(columns, np.int64)
    for i in range(rows):
        if width > 2 and not _has_zero_or_run(plane[i]):  # as in nearly every noisy row
            wide_rows[:], zeros_above[:] = 0, 0
            continue
        run = 0
        for j in range(columns):
            value = plane[i, j]
            run = run + 1 if j > 0 and value == plane[i, j - 1] else 1
            continues = i > 0 and value == plane[i - 1, j]
            wide_rows[j] = (wide_rows[j] * continues + 1) * (run >= width)
            zeros_above[j] = (zeros_above[j] + 1) * (value == 0)
            is_block = wide_rows[j] >= height and height * width >= min(_BLOCK**2, plane.size)
            is_zero_run = value == 0 and max(run, zeros_above[j]) >= _ZERO_RUN
            if (is_block or is_zero_run) and not blank[i, j]:
                _flood(plane, blank, i, j)
    return blank


@kernel
def _has_zero_or_run(row: Array) -> bool:
    first, second, third = row[:-2], row[1:-1], row[2:]
    count = (row[-2] == 0) + (row[-1] == 0)
    for j in range(len(first)):
        count += (first[j] == 0) | ((first[j] == second[j]) & (first[j] == third[j]))
    return count > 0


@kernel
def _flood(plane: Array, marked: Array, row: int, column: int) -> None:
    """Mark a region as clear or as porous."""
    value, outline, ragged = plane[row, column], 0, 0
    marked[row, column] = _CLEAR
    members, turn = [(row, column)], 0
    while turn < len(members):
        i, j = members[turn]
        turn += 1
        for y, x in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
            if not (0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]) or np.isnan(plane[y, x]):
                continue
            if plane[y, x] != value:
                outline += 1
                ragged += _equal_neighbours(plane, y, x, value) > 2
            elif not marked[y, x]:
                marked[y, x] = _CLEAR
                members.append((y, x))
    if ragged > _RAGGED * outline:
        for i, j in members:
            marked[i, j] = _POROUS


@kernel
def _equal_neighbours(plane: Array, i: int, j: int, value: float) -> int:
    count = 0
    for y, x in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
        if 0 <= y < plane.shape[0] and 0 <= x < plane.shape[1]:
            count += plane[y, x] == value
    return count


@kernel
def _mirror_into_gaps(plane: Array) -> Array:
    """Grow the valid area ring by ring; each new pixel inherits its nearest valid pixel."""
    rows, columns = plane.shape
    values = plane.ravel()
    queue = np.empty(plane.size, np.int64)
    nearest = np.full(plane.size, -1)
    end = 0
    for pixel in range(plane.size):
        if not np.isnan(values[pixel]):
            nearest[pixel] = queue[end] = pixel
            end += 1
    filled = plane.copy()
    for turn in range(plane.size if end else 0):
        i, j = divmod(queue[turn], columns)
        for y, x in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
            if 0 <= y < rows and 0 <= x < columns and nearest[y * columns + x] < 0:
                source = nearest[y * columns + x] = nearest[queue[turn]]
                queue[end] = y * columns + x
                end += 1
                far_y, far_x = 2 * (source // columns) - y, 2 * (source % columns) - x
                inside = 0 <= far_y < rows and 0 <= far_x < columns
                usable = inside and not np.isnan(plane[far_y, far_x])
                filled[y, x] = plane[far_y, far_x] if usable else values[source]
    return filled
