"""Rasters that are read and written a window at a time."""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import DTypeLike
from rasterio.windows import Window

from lure_toolkit.images.tiles import is_large
from lure_toolkit.runtime.atomic import atomic_path, remove_partials

from . import gdal, tiff
from .errors import RefusalError, check_size, explained
from .formats import UNREADABLE, UNWRITABLE, choose_encoding, is_tiff
from .local import open_local
from .scene import Scene

MAX_SCENE_VALUES = 2**34

_CACHE_BYTES = 384 * 2**20  # GDAL's; it holds a row of tiles of a file that is stored in strips

Place = tuple[slice, ...]


def open_large(path: Path) -> Scene | None:
    """Return a raster of one page that is too large to hold, and None for any other file."""
    with explained(path, *UNREADABLE):
        try:
            with open_local(path.absolute()) as dataset:
                if dataset.subdatasets or not (dataset.count and is_large(dataset.shape)):
                    return None
                if (values := dataset.count * math.prod(dataset.shape)) > MAX_SCENE_VALUES:
                    raise RefusalError(
                        f"claims {values:,} values, and the limit is 2**34; cut it into parts"
                    )
                check_size(dataset.count, *dataset.block_shapes[0])
                if is_tiff(path):
                    tiff.check_pages(path, dataset)
                corner = gdal.read_page(dataset, Window(0, 0, 1, 1))
                shape = (*dataset.shape, *corner.shape[2:])
        except rasterio.RasterioIOError:
            return None  # `read` will say why
    pixels: Any = LargeRaster(path, shape, corner.pixels.dtype)
    return replace(corner, pixels=pixels, path=path)


@dataclass(frozen=True)
class LargeRaster:
    """The pixels of a large file, as an array whose windows are read when it is sliced."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        rows, columns = (slice(*index[axis].indices(self.shape[axis])[:2]) for axis in (0, 1))
        with self.reader() as read:  # thousands of files cannot all stay open
            return read((rows, columns)).pixels[:, :, *index[2:]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:, :], dtype)

    @contextmanager
    def reader(self) -> Iterator[Callable[[Place], Scene]]:
        """Keep the file open, and yield a function from rows and columns to their `Scene`."""
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as stack:
            with explained(self.path, *UNREADABLE):
                dataset = stack.enter_context(open_local(self.path.absolute()))

            def read(place: Place) -> Scene:
                with explained(self.path, *UNREADABLE):
                    return replace(
                        gdal.read_page(dataset, Window.from_slices(*place)), path=self.path
                    )

            yield read


@contextmanager
def tile_writer(
    path: Path,
    like: Scene,
    shape: tuple[int, ...],
    *,
    dtype: DTypeLike | None,
    overwrite: bool,
    threads: int,
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window of a TIFF, which appears when the block ends.

    It has the rows and columns `shape`, and the metadata of `like`, which is a real-valued sample.
    """
    source = like.encoding
    with explained(path, *UNWRITABLE):
        encoding = choose_encoding(tiff, like, dtype)
    # Gaps may lie anywhere that the sample has not seen.
    may_have_gaps = not (source and tiff.needs_mask(source)) or like.alpha is not None
    has_mask = tiff.header_of(like).has_mask or (tiff.needs_mask(encoding) and may_have_gaps)
    is_plain = not has_mask and like.alpha is None
    remove_partials(path)
    with atomic_path(path, overwrite=overwrite) as temporary:
        failures: list[OSError] = []

        def opener(name: str, mode: str = "rb") -> io.FileIO:
            return _WatchedFile(name, mode, failures)

        @contextmanager
        def checked() -> Iterator[None]:
            with explained(path, *UNWRITABLE):
                try:
                    yield
                finally:
                    if failures:
                        raise failures[0]

        options: dict[str, Any] = {"opener": opener, "zlevel": 1, "num_threads": threads}
        with gdal.without_sidecars():
            with checked():
                page = tiff.new_page(temporary.absolute(), like, shape, encoding, **options)

            def write(place: Place, tile: Scene) -> None:
                gaps = np.isnan(tile.pixels)
                if not has_mask and page.nodata is None and gaps.any():
                    page.nodata = math.nan
                if not (is_plain and encoding.nodata is not None and gaps.all()):
                    pixels, window = np.atleast_3d(tile.pixels), Window.from_slices(*place)
                    with checked():
                        tiff.write_pixels(page, pixels, tile.alpha, encoding, has_mask, window)

            try:
                yield write
            finally:
                with checked():
                    page.close()


class _WatchedFile(io.FileIO):
    """Records a failure to write, which GDAL would not always pass on."""

    def __init__(self, name: str, mode: str, failures: list[OSError]) -> None:
        super().__init__(name, mode)
        self._failures = failures

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        try:
            while rest and not self._failures:
                rest = rest[super().write(rest) :]
        except OSError as failure:
            self._failures.append(failure)
        return len(content)
