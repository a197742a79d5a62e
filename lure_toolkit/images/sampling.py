"""The one sampler of windows, for measuring noise, tuning, whole scenes and training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lure_toolkit.images.axes import Window
from lure_toolkit.images.image import Image
from lure_toolkit.images.registration import find_shifts
from lure_toolkit.images.tiles import tile_sides
from lure_toolkit.runtime.backends import Array

MOSAIC_SIDE = 256
_MOSAIC_WINDOWS = 16
_FEWEST_WINDOWS, _MOST_WINDOWS = 6, 25
_STACK_SIDE, _STACK_VALUES = 128, 2**21
_GOLDEN = (math.sqrt(5) - 1) / 2
_GRID = 8  # moves keep the blocks of JPEG in place
_STRIP = 16  # after an empty window, this many in its row are read at once


class Place(NamedTuple):
    """A window, and the number of its image in a list."""

    image: int
    window: Window


def spread_windows(images: Sequence[Image], side: int, bands: int | None = None) -> list[Place]:
    """Return every window of the images, in an order in which the first few lie far apart.

    The order steps by the golden ratio, since even steps could all fall in one column.
    """
    places = [Place(n, w) for n, image in enumerate(images) for w in image.windows(side, bands)]
    positions = np.arange(0.5, len(places)) * _GOLDEN % 1
    return [places[rank] for rank in positions.argsort().argsort()]


def sample_windows(
    images: Sequence[Image], places: Sequence[Place]
) -> Iterator[tuple[Place, Image]]:
    """Read the windows in turn, and yield those that hold noise. Stop asking once you have enough.

    Gaps tend to be wide, so an empty window's neighbours are tested in one read.
    """
    empty_columns: dict[tuple[int, Window], Array] = {}
    for place in places:
        image, columns = images[place.image], place.window.columns
        reach = _STRIP * (columns.stop - columns.start)
        left = columns.start // reach * reach
        strip = place.window._replace(columns=slice(left, max(left + reach, columns.stop)))
        known = empty_columns.get((place.image, strip))
        if known is not None and known[columns.start - left : columns.stop - left].all():
            continue
        if (crop := image.crop(place.window)).noisy.any():
            yield place, crop
        elif known is None:
            empty_columns[place.image, strip] = ~image.crop(strip).noisy.any(axis=(0, 1))


def mosaic_places(image: Image, side: int) -> list[Place]:
    """Return `spread_windows` of exactly one size. Those at the far edges are moved inwards."""
    rows, columns = image.shape[3:]
    height, width = map(min, tile_sides((rows, columns), side), (rows, columns), strict=True)
    depths = [min(np.diff(edges)) for edges in image.edges(side)[:2]]

    def sized(span: slice, length: int, limit: int) -> list[slice]:
        starts = (min(start, limit - length) for start in range(span.start, span.stop, length))
        return [slice(start, start + length) for start in starts]

    def shortened(window: Window) -> Window:
        frames = zip(window, depths, strict=False)
        return Window(*(slice(s.start, s.start + int(n)) for s, n in frames))

    return [
        Place(0, shortened(window)._replace(bands=window.bands, rows=down, columns=across))
        for _, window in spread_windows([image], side)
        for down in sized(window.rows, height, rows)
        for across in sized(window.columns, width, columns)
    ]


def make_mosaic(image: Image, side: int) -> Image:
    """Lay windows from all over the noisy part of an image side by side, as one frame or run."""
    wanted = _MOSAIC_WINDOWS
    if (planes := image.planes_in_a_run) > 2:
        side = min(side, _STACK_SIDE)
        wanted = int(np.clip(_STACK_VALUES / planes / side**2, _FEWEST_WINDOWS, _MOST_WINDOWS))
    places = mosaic_places(image, side)
    moved = [Place(0, off_the_grid(place.window, image)) for place in places]
    crops = _fill(image, moved, wanted) or _fill(image, places, wanted)
    crops = crops or [_crop_with_data(image, places)]
    rows, columns = crops[0].shape[3:]
    across = math.isqrt(len(crops))
    across = len(crops) if rows < side else 1 if columns < side else across
    starts = range(0, len(crops) - across + 1, across)
    is_cut = crops[0].shape[:2] != image.shape[:2]
    windows = [_aligned(crop) if is_cut else crop.stored for crop in crops]
    stored = np.block([windows[i : i + across] for i in starts])
    mosaic = image.with_source(image.axes.from_order(stored))
    return replace(mosaic, whole_shape=image.shape, window_shape=(rows, columns))


def _aligned(crop: Image) -> Array:
    """Align a run's frames. Those of other runs, which will lie beside it, move in other ways."""
    frames = crop.stored.reshape(-1, *crop.shape[2:])
    first = [band.has_noise for band in crop.bands].index(True)
    shifts = find_shifts(crop.planes[first :: len(crop.bands)])
    moved = [np.roll(frame, shift, (1, 2)) for frame, shift in zip(frames, shifts, strict=True)]
    return np.reshape(moved, crop.shape)


def _fill(image: Image, places: Sequence[Place], wanted: int) -> list[Image]:
    """Read windows until they hold as much noise as so many full ones."""
    crops, filled = [], 0.0
    for _, crop in sample_windows([image], places):
        crops.append(crop)
        filled += crop.noisy.mean() / np.mean([band.has_noise for band in crop.bands])
        if filled > wanted - 1 or len(crops) == _MOST_WINDOWS:
            break
    return crops


def off_the_grid(window: Window, image: Image) -> Window:
    """Move a window a little, so that no regular pattern of the scene hides between windows."""

    def moved(span: slice, limit: int) -> slice:
        length = span.stop - span.start
        move = length / 2 * (span.start // length * _GOLDEN % 1)
        start = min(span.start + int(move // _GRID) * _GRID, limit - length)
        return slice(start, start + length)

    rows, columns = map(moved, window[3:], image.shape[3:], strict=True)
    return window._replace(rows=rows, columns=columns)


def _crop_with_data(image: Image, places: Sequence[Place]) -> Image:
    """Return a window of an image without noise, if possible one that is not all missing."""
    for place in places[: _MOSAIC_WINDOWS**2]:
        if not np.isnan((crop := image.crop(place.window)).planes).all():
            break
    return crop
