"""Windows of images that may be larger than memory."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lure_toolkit.arrays import Layout, as_image, is_lazy

from .errors import explained
from .formats import FORMATS, UNREADABLE, read
from .scene import Scene

_SMALL_FILE = 2**22  # bytes; such a .npy file is read whole, with all the checks of `read`


class Windowed(NamedTuple):
    """An image whose windows are read when they are asked for.

    ``read(frame, rows, columns)`` gives a `Scene` of (rows, columns, channels).
    """

    shape: tuple[int, ...]  # frames, rows, columns, channels
    read: Callable[[int, slice, slice], Scene]


def open_windows(image: Any, channel_axis: int | None = None) -> Windowed:
    """Open an array, a `Scene` or a file.

    Large .npy files and rasters are read in part. Other files are decoded whole, and the last few
    are kept.
    """
    if not isinstance(image, Path):
        return _of_array(lambda: image, channel_axis)
    from .large import LargeRaster  # it loads GDAL

    if (raster := LargeRaster.of(image)) is not None:

        def read_window(place: tuple[slice, slice]) -> Scene:
            with raster.reader() as read_place:  # thousands of files cannot all stay open
                return read_place(place)

        return windows_of(raster.shape, read_window)
    is_npy = image.is_file() and FORMATS.get(image.suffix.lower()) == "npy"
    if is_npy and image.stat().st_size > _SMALL_FILE:
        with explained(image, *UNREADABLE):
            return _of_array(partial(np.load, image, "r", allow_pickle=False), channel_axis)
    return _of_array(lambda: _read_whole(image, _version(image)), channel_axis)


def windows_of(shape: tuple[int, int], read_place: Callable[[Any], Scene]) -> Windowed:
    """Open a raster of these rows and columns, given the function that reads a window."""

    def read_window(frame: int, rows: slice, columns: slice) -> Scene:
        scene = read_place((rows, columns))
        return Scene(np.atleast_3d(scene.pixels), channel_axis=-1, scale=scene.scale)

    return Windowed((1, *shape, read_window(0, slice(0, 1), slice(0, 1)).shape[-1]), read_window)


def _of_array(load: Callable[[], Any], channel_axis: int | None) -> Windowed:
    def frames(image: Any) -> Any:
        axis = Layout.of(image, channel_axis).channel_axis
        pixels = image.data if hasattr(image, "coords") else image
        pixels = pixels if is_lazy(pixels) else np.asanyarray(pixels)
        pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
        return pixels[(None,) * (4 - pixels.ndim)]

    def read_window(frame: int, rows: slice, columns: slice) -> Scene:
        pixels = frames(image := load())
        window = pixels[*np.unravel_index(frame, pixels.shape[:-3]), rows, columns]
        window = as_image(window.compute() if is_lazy(window) else window)
        return Scene(
            window, channel_axis=-1, scale=image.scale if isinstance(image, Scene) else None
        )

    shape = frames(load()).shape
    return Windowed((math.prod(shape[:-3]), *shape[-3:]), read_window)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat() if path.exists() else None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()


@lru_cache(maxsize=2)
def _read_whole(path: Path, version: tuple[int, ...]) -> Scene:
    return read(path)
