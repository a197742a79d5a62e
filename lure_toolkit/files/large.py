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

from lure_toolkit.tiling import is_large

from . import gdal, tiff
from .atomic import atomic_path, remove_partials
from .errors import RefusalError, check_size, explained
from .formats import FORMATS, UNREADABLE, UNWRITABLE, choose_encoding
from .scene import Scene

MAX_SCENE_VALUES = 2**34

_CACHE_BYTES = 384 * 2**20  # GDAL's; it holds a row of tiles of a file that is stored in strips

Place = tuple[slice, slice]


@dataclass(frozen=True)
class LargeRaster:
    """A file of one page that is too large to hold, with its rows and columns."""

    path: Path
    shape: tuple[int, int]

    @classmethod
    def of(cls, path: Path) -> "LargeRaster | None":
        """Return None for any other file, which `read` is to take or to refuse."""
        kind = FORMATS.get(path.suffix.lower(), "gdal")
        if kind not in ("tiff", "gdal") or not path.is_file():
            return None
        with explained(path, *UNREADABLE):
            try:
                with gdal.open_local(path.absolute()) as dataset:
                    if dataset.subdatasets or not (dataset.count and is_large(dataset.shape)):
                        return None
                    if (values := dataset.count * math.prod(dataset.shape)) > MAX_SCENE_VALUES:
                        raise RefusalError(
                            f"claims {values:,} values, and the limit is 2**34; cut it into parts"
                        )
                    check_size(dataset.count, *dataset.block_shapes[0])
                    gdal.check_sources(dataset)
                    if kind == "tiff":
                        tiff.check_pages(path, dataset)
                    return cls(path, dataset.shape)
            except rasterio.RasterioIOError:
                return None

    @contextmanager
    def reader(self) -> Iterator[Callable[[Place], Scene]]:
        """Keep the file open, and yield a function from rows and columns to their `Scene`."""
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as stack:
            with explained(self.path, *UNREADABLE):
                dataset = stack.enter_context(gdal.open_local(self.path.absolute()))

            def read(place: Place) -> Scene:
                with explained(self.path, *UNREADABLE):
                    return replace(
                        gdal.read_page(dataset, Window.from_slices(*place)), path=self.path
                    )

            yield read


@contextmanager
def tile_writer(
    path: Path, like: Scene, *, dtype: DTypeLike | None, overwrite: bool, threads: int
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window of a TIFF, which appears when the block ends.

    `like` is a real-valued sample of the large raster whose size and metadata it gets.
    """
    assert like.whole is not None
    shape, source = like.whole.shape, like.encoding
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
