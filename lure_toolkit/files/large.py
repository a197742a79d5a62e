"""Rasters that are read a window at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from lure_toolkit.images.tiles import is_large

from . import gdal, tiff
from .errors import MAX_SCENE_VALUES as MAX_SCENE_VALUES
from .errors import check_size, reading
from .formats import FORMATS, input_format
from .names import plain_input
from .scene import Place, Scene

_CACHE_BYTES = 384 * 2**20  # GDAL's; it holds a row of tiles of a file that is stored in strips


def open_large(path: Path) -> Scene | None:
    """Return a raster of one page that is too large to hold, and None for any other file."""
    with reading(path), _open_page(path) as page:
        if page is None or page.dataset.subdatasets or not is_large(page.dataset.shape):
            return None
        dataset = page.dataset
        check_size(dataset.count, *dataset.shape, in_tiles=True)
        check_size(dataset.count, *dataset.block_shapes[0])
        corner = gdal.read_page(page, Window(0, 0, 1, 1))
    pixels: Any = LargeRaster(path, (*dataset.shape, *corner.shape[2:]), corner.pixels.dtype)
    return replace(corner, pixels=pixels, path=path)


@dataclass(frozen=True)
class LargeRaster:
    """The pixels of a large file, as an array whose windows are read when it is sliced."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: Place) -> np.ndarray:
        with self.reader() as read:  # thousands of files cannot all stay open
            return read(index).pixels[:, :, *index[2:]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    @contextmanager
    def reader(self) -> Iterator[Callable[[Place], Scene]]:
        """Keep the file open, and yield a function from rows and columns to their `Scene`."""
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as stack:
            with reading(self.path):
                page = stack.enter_context(_open_page(self.path))
                assert page is not None

            def read(place: Place) -> Scene:
                spans = (place[axis].indices(self.shape[axis])[:2] for axis in (0, 1))
                with reading(self.path):
                    return replace(gdal.read_page(page, Window.from_slices(*spans)), path=self.path)

            yield read


@contextmanager
def _open_page(path: Path) -> Iterator[gdal.Page | None]:
    opener = tiff.open_page if input_format(path) is FORMATS["tif"] else gdal.open_page
    with plain_input(path) as name, opener(name) as page:
        yield page
