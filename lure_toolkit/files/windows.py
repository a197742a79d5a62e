"""Windows of images that may be larger than memory."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from lure_toolkit.arrays import Layout, as_image

from . import gdal
from .errors import explained
from .formats import FORMATS, UNREADABLE, read
from .scene import Scene

_SMALL_FILE = 2**22  # values; such a file is read whole, with all the checks of `read`


class Windowed(NamedTuple):
    """An image whose windows are read when they are asked for.

    ``read(frame, rows, columns)`` gives a `Scene` of (rows, columns, channels).
    """

    shape: tuple[int, ...]  # frames, rows, columns, channels
    read: Callable[[int, slice, slice], Scene]


def open_windows(image: Any, channel_axis: int | None = None) -> Windowed:
    """Open an array, a `Scene` or a file.

    Large .npy files and single-page TIFFs are read in part. Other files are decoded whole, and
    the last few are kept.
    """
    if not isinstance(image, Path):
        return _of_array(lambda: image, channel_axis)
    kind = FORMATS.get(image.suffix.lower()) if image.is_file() else None
    with explained(image, *UNREADABLE):
        if kind == "npy" and image.stat().st_size > _SMALL_FILE:
            return _of_array(partial(np.load, image, "r", allow_pickle=False), channel_axis)
        if kind == "tiff" and image.stat().st_size:
            with gdal.open_local(image.absolute()) as dataset:
                is_one_page = dataset.driver == "GTiff" and not dataset.subdatasets
                shape = dataset.shape
            if is_one_page and shape[0] * shape[1] > _SMALL_FILE:
                corner = _read_tiff(image, 0, slice(0, 1), slice(0, 1))
                return Windowed((1, *shape, corner.shape[-1]), partial(_read_tiff, image))
    return _of_array(lambda: _read_whole(image, _version(image)), channel_axis)


def _of_array(load: Callable[[], Any], channel_axis: int | None) -> Windowed:
    def frames(image: Any) -> np.ndarray:
        axis = Layout.of(image, channel_axis).channel_axis
        pixels = np.asanyarray(image)
        pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
        return pixels.reshape(-1, *(1, 1, *pixels.shape)[-3:])

    def read_window(frame: int, rows: slice, columns: slice) -> Scene:
        image = load()
        scale = image.scale if isinstance(image, Scene) else None
        return Scene(as_image(frames(image)[frame, rows, columns]), channel_axis=-1, scale=scale)

    return Windowed(frames(load()).shape, read_window)


def _read_tiff(path: Path, frame: int, rows: slice, columns: slice) -> Scene:
    with explained(path, *UNREADABLE), gdal.open_local(path.absolute()) as dataset:
        scene = gdal.read_page(dataset, Window.from_slices(rows, columns))
    return Scene(np.atleast_3d(scene.pixels), channel_axis=-1, scale=scene.scale)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat() if path.exists() else None
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()


@lru_cache(maxsize=2)
def _read_whole(path: Path, version: tuple[int, ...]) -> Scene:
    return read(path)
