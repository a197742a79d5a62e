"""A mosaic of windows that stands for a large image while its noise is measured and tuned for."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.arrays import Array, Layout, is_lazy
from lure_toolkit.missing import find_blank
from lure_toolkit.sampling import spread_order
from lure_toolkit.tiling import is_large

from .atomic import PathLike
from .errors import NO_DATA
from .formats import read
from .scene import Scene
from .windows import Windowed, open_windows, windows_of

_SIDE = 256
_WINDOWS = 16
_MOST_WINDOWS = 25  # where they are not full of data
_SURVEYED = 16  # windows in a row that are read at once, after an empty one


def stand_in(image: Any, channel_axis: int | None = None) -> Any:
    """Return an image as it is or, if it is large, a mosaic with the same axes."""
    layout = Layout.of(image, channel_axis)
    channels = 1 if layout.channel_axis is None else layout.shape[layout.channel_axis]
    if not is_large(
        (math.prod(layout.shape) // channels,) if is_lazy(image) else layout.plane_shape
    ):
        return image.compute() if is_lazy(image) else image
    planes = np.moveaxis(_mosaic(open_windows(image, channel_axis)), -1, 0)
    shape = [1] * len(layout.shape)
    for axis, length in zip(layout.plane_axes[::-1], planes.shape[::-1], strict=False):
        shape[axis] = length
    if layout.channel_axis is not None:
        shape[layout.channel_axis] = channels
    pixels = Layout(tuple(shape), layout.channel_axis).join(planes)
    return Scene(
        pixels, layout.channel_axis, scale=image.scale if isinstance(image, Scene) else None
    )


def read_sample(path: PathLike) -> Scene:
    """Read a file or, of a large raster, a mosaic whose ``whole`` leads to the rest."""
    from .large import LargeRaster  # it loads GDAL

    if (raster := LargeRaster.of(Path(path))) is None:
        return read(path)
    with raster.reader() as read_window:
        corner = read_window((slice(0, 1), slice(0, 1)))
        pixels = _mosaic(windows_of(raster.shape, read_window))
    if np.isnan(pixels).all():
        raise ValueError(f"{path}: {NO_DATA}")
    return replace(corner, pixels=pixels if corner.channel_axis else pixels[..., 0], whole=raster)


def read_region(scene: Scene, region: tuple[slice, slice]) -> Scene:
    """Return rows and columns of the file of which `scene` is the whole or a sample."""
    image = open_windows(scene if scene.whole is None else scene.whole.path)
    inside = [slice(*part.indices(n)) for part, n in zip(region, image.shape[1:3], strict=True)]
    if any(part.start >= part.stop for part in inside):
        raise ValueError(f"The region must lie within {image.shape[1:3]}.")
    return image.read(0, *inside)


def _mosaic(image: Windowed) -> Array:
    """Lay windows from all over the noisy part side by side, as (rows, columns, channels)."""
    windows: list[Array] = []
    share, plain = 0.0, np.full(1, np.nan)
    for window, noisy_share in _windows(image):
        if noisy_share:
            windows.append(window)
        elif np.isnan(plain).all():
            plain = window
        if (share := share + noisy_share) > _WINDOWS - 1 or len(windows) == _MOST_WINDOWS:
            break
    windows = windows or [plain]
    rows, columns, _ = windows[0].shape
    across = len(windows) if rows < _SIDE else 1 if columns < _SIDE else math.isqrt(len(windows))
    starts = range(0, len(windows) - across + 1, across)
    return np.vstack([np.hstack(windows[start : start + across]) for start in starts])


def _windows(image: Windowed) -> Iterator[tuple[Array, float]]:
    """Yield windows far apart, each with its share of noisy pixels, and few that have none."""
    frames, rows, columns, _ = image.shape
    height = min(max(_SIDE, _SIDE**2 // columns), rows)
    width = min(_SIDE**2 // height, columns)
    tops, lefts = (
        np.minimum(np.arange(0, length, side), length - side).tolist()
        for length, side in ((rows, height), (columns, width))
    )
    is_empty = np.zeros((frames, len(tops), len(lefts)), bool)
    for index in spread_order(is_empty.size).tolist():
        frame, row, column = map(int, np.unravel_index(index, is_empty.shape))
        if is_empty[frame, row, column]:
            continue
        band, left = slice(tops[row], tops[row] + height), lefts[column]
        window = image.read(frame, band, slice(left, left + width)).pixels
        yield window, (share := float(_noisy(window).mean()))
        if not share:
            first = column - column % _SURVEYED
            near = lefts[first : first + _SURVEYED]
            strip = image.read(frame, band, slice(near[0], near[-1] + width)).pixels
            noisy = _noisy(strip)
            is_empty[frame, row, first : first + _SURVEYED] = [
                not noisy[:, start - near[0] :][:, :width].any() for start in near
            ]


def _noisy(window: Array) -> Array:
    """Mark the pixels that carry noise in any channel."""
    if not np.fmax.reduce(values := np.abs(window), axis=None) > np.fmin.reduce(values, axis=None):
        return np.zeros(window.shape[:2], bool)
    planes = np.ascontiguousarray(np.moveaxis(values, -1, 0), float)
    return np.logical_or.reduce(~np.isnan(planes) & ~find_blank(planes))
