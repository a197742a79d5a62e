"""Cloud Optimized GeoTIFF, which GDAL makes by copying a finished GeoTIFF."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from . import hyperstack, rasters, tiff
from .encoding import Encoding
from .header import GRID, POINTS
from .scene import Place, Scene, as_bands

KEEPS = GRID, POINTS


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose as for a GeoTIFF of one page."""
    return rasters.choose_encoding(as_bands(scene), dtype, may_mask=True)


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write one page with overviews, whose bands hold any frames."""
    with _copied_to(path, scene, threads=1) as draft:
        rasters.save_pages(draft, as_bands(scene), encoding, _uncompressed)


@contextmanager
def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding, threads: int
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window."""
    with (
        _copied_to(path, sample, threads) as draft,
        tiff.tile_writer(draft, sample, shape, encoding, threads) as write,
    ):
        yield write


def _uncompressed(like: Scene, plane: tuple[int, ...], encoding: Encoding) -> dict[str, object]:
    return tiff.profile(like, plane, encoding, compress="none")


@contextmanager
def _copied_to(path: Path, like: Scene, threads: int) -> Iterator[Path]:
    yield (draft := path.with_name(f"draft-{path.name}"))
    options = {"compress": "deflate", "resampling": "average", "bigtiff": "if_safer"}
    with rasterio.Env(GDAL_PAM_ENABLED="YES"):
        rasterio.shutil.copy(draft, path, driver="COG", num_threads=threads, **options)
    for made in path.parent.glob("draft-*"):
        if not made.name.startswith(path.name):
            made.unlink()
    with hyperstack.open_whole(path) as file:  # GDAL does not always notice a full disk
        for page in file.pages:
            ends = np.add(page.dataoffsets, page.databytecounts)
            if not all(page.databytecounts) or ends.max() > file.filehandle.size:
                raise OSError("not all tiles were written")
