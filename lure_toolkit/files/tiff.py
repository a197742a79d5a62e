"""TIFF of every kind. GDAL reads and writes single and georeferenced pages, and tifffile stacks."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile

from lure_toolkit.images.tiles import is_large

from . import dimap, errors, gdal, hyperstack, rasters
from .encoding import Encoding
from .errors import RefusalError, check_size
from .header import GRID, PIXEL_SIZE, POINTS
from .local import open_local
from .scene import Place, Scene, as_bands, as_frames, header_of

KEEPS = GRID, POINTS, PIXEL_SIZE
TILE = 512
BIGTIFF_BYTES = 2**31
_SNAP_TAG = 65000


def read(path: Path) -> Scene:
    """Read every page; several become frames."""
    with hyperstack.open_whole(path) as file:
        if hyperstack.is_hyperstack(file):
            return hyperstack.read(file)
        with _first_page(path, file) as page:
            dataset = page.dataset
            numbers = sorted(int(name.split(":")[1]) for name in dataset.subdatasets)
            check_size(len(numbers), dataset.count, *dataset.shape)
            pages = [gdal.read_page(page)]
            layout = dataset.shape, dataset.colorinterp, dataset.dtypes
    if not numbers:
        return pages[0]
    for number in numbers[1:]:
        with open_local(path, page=number) as dataset:
            if (dataset.shape, dataset.colorinterp, dataset.dtypes) != layout:
                raise RefusalError(hyperstack.PAGES_DIFFER)
            pages.append(gdal.read_page(replace(page, dataset=dataset)))
    alphas = [page.alpha for page in pages if page.alpha is not None]
    pixels = np.stack([page.pixels for page in pages])
    return replace(pages[0], pixels=pixels, alpha=np.stack(alphas) if alphas else None)


@contextmanager
def open_page(path: Path) -> Iterator[gdal.Page | None]:
    """Open a file that can be read a window at a time, or yield None for a stack."""
    with hyperstack.open_whole(path) as file:
        is_too_large = file.pages.first.size > errors.MAX_VALUES and len(file.pages) == 1
        if hyperstack.is_hyperstack(file) and not is_too_large:
            yield None
        else:
            with _first_page(path, file) as page:
                yield page


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise; keep a raster's nodata, gain and offset."""
    if isinstance(scene.header, hyperstack.StackHeader):
        return hyperstack.choose_encoding(scene, dtype)
    scene = _as_written(scene)
    return rasters.choose_encoding(scene, dtype, may_mask=len(as_frames(scene)) == 1)


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write a stack as it came, and anything else with one compressed page for each frame."""
    is_plain_stack = len(as_frames(scene)) > 1 and scene.raster is None and scene.alpha is None
    if isinstance(scene.header, hyperstack.StackHeader) or is_plain_stack:
        hyperstack.save(path, scene, encoding)
    else:
        rasters.save_pages(path, _as_written(scene), encoding, profile)


def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding, threads: int
) -> AbstractContextManager[Callable[[Place, Scene], None]]:
    """Return the context in which a large file is written a window at a time."""
    options: dict[str, Any] = {"zlevel": 1, "num_threads": threads}
    if sample.axes and sample.axes[0] != "Y":  # its frames come a few at a time
        options |= {"interleave": "band"}
    return rasters.tile_writer(path, sample, shape, encoding, partial(profile, **options))


def profile(like: Scene, plane: tuple[int, ...], encoding: Encoding, **more: Any) -> dict[str, Any]:
    """Return GDAL's options for a GeoTIFF."""
    colours = tuple(band.colour for band in header_of(like).bands)
    planes = len(as_frames(like)) * (len(colours) + (like.alpha is not None))
    size = planes * math.prod(plane) * encoding.dtype.itemsize
    options = {
        "driver": "GTiff",
        "photometric": "RGB" if colours[:3] == gdal.RGB else "MINISBLACK",
        "compress": "deflate",
        "bigtiff": "YES" if size > BIGTIFF_BYTES else "NO",
    }
    is_tiled = min(plane) > TILE or is_large(plane)
    return (
        options
        | ({"tiled": True, "blockxsize": TILE, "blockysize": TILE} if is_tiled else {})
        | more
    )


def _as_written(scene: Scene) -> Scene:
    """Return a cube with its dates as bands, which is how programs for maps expect them."""
    return as_bands(scene) if hasattr(scene.header, "frame_names") else scene


@contextmanager
def _first_page(path: Path, file: TiffFile) -> Iterator[gdal.Page]:
    """Open it with what GDAL leaves out: SNAP's names of the bands, and a palette's full depth."""
    with gdal.open_page(path) as page:
        first, bands = file.pages.first, page.header.bands
        document = first.tags.valueof(_SNAP_TAG)
        if isinstance(document, str) and "<Dimap_Document" in document[:200]:
            labels = dimap.band_labels(document)
            if len(labels) == len(bands):
                named = (
                    replace(b, name=n, unit=u) for b, (n, u) in zip(bands, labels, strict=True)
                )
                page = replace(page, header=replace(page.header, bands=tuple(named)))
        if page.palette is not None and first.colormap is not None:
            table = hyperstack.palette_of(first)
            page = page if table.dtype == np.uint8 else replace(page, palette=table)
        yield page
