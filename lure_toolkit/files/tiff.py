"""TIFF and GeoTIFF, of one page or a stack."""

import math
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.windows import Window

from lure_toolkit.images.tiles import is_large

from . import gdal
from .encoding import Encoding, single_precision
from .errors import RefusalError, check_size
from .header import RasterHeader
from .local import open_local
from .scene import Scene, as_frames, check_markable

TILE = 512
BIGTIFF_BYTES = 2**31
DESCRIPTION = "TIFFTAG_IMAGEDESCRIPTION"


def read(path: Path) -> Scene:
    """Read every page; several become frames."""
    with open_local(path) as dataset:
        check_pages(path, dataset)
        numbers = sorted(int(name.split(":")[1]) for name in dataset.subdatasets)
        check_size(len(numbers), dataset.count, *dataset.shape)
        first = gdal.read_page(dataset)
        layout = dataset.shape, dataset.colorinterp, dataset.dtypes
    if not numbers:
        return first
    pages = [first]
    for number in numbers[1:]:
        with open_local(path, page=number) as dataset:
            if (dataset.shape, dataset.colorinterp, dataset.dtypes) != layout:
                raise RefusalError("its pages differ in size or type; save each as its own file")
            pages.append(gdal.read_page(dataset))
    alphas = [page.alpha for page in pages if page.alpha is not None]
    pixels = np.stack([page.pixels for page in pages])
    return replace(first, pixels=pixels, alpha=np.stack(alphas) if alphas else None)


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise; keep a raster's nodata, gain and offset."""
    is_stack = len(as_frames(scene)) > 1
    encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    source = scene.encoding if scene.raster else None
    nodata = source.nodata if source else None
    if source:
        encoding = replace(encoding, gain=source.gain, offset=source.offset)
    if nodata is not None and encoding.holds(nodata):
        return replace(encoding, nodata=nodata)
    if encoding.is_integer:
        if is_stack and scene.alpha is None:
            check_markable(scene, "an integer stack without a nodata value")
        return encoding
    has_mask = scene.raster is not None and scene.raster.has_mask and not is_stack
    needs_tag = nodata is not None or (not has_mask and np.isnan(scene.pixels).any())
    return replace(encoding, nodata=math.nan) if needs_tag else encoding


def to_bytes(scene: Scene, encoding: Encoding) -> bytes:
    """Write one compressed page for each frame."""
    frames = as_frames(scene)
    alphas = [None] * len(frames) if scene.alpha is None else scene.alpha.reshape(frames.shape[:-1])
    has_gaps = needs_mask(encoding) and np.isnan(frames).any()
    has_mask = len(frames) == 1 and (header_of(scene).has_mask or has_gaps)
    with gdal.memory_file() as file:
        for number, (frame, alpha) in enumerate(zip(frames, alphas, strict=True)):
            with new_page(file.name, scene, frame.shape[:2], encoding, number > 0) as page:
                write_pixels(page, frame, alpha, encoding, bool(has_mask))
        return file.read()


def header_of(scene: Scene) -> RasterHeader:
    """Return the scene's header, or a bare one."""
    return scene.raster or RasterHeader(gdal.plain_bands(as_frames(scene).shape[-1]), {}, {}, {})


def needs_mask(encoding: Encoding) -> bool:
    """Whether no stored number can mark a gap."""
    return encoding.is_integer and encoding.nodata is None


def new_page(
    name: str | Path,
    like: Scene,
    shape: tuple[int, ...],
    encoding: Encoding,
    appends: bool = False,
    **options: Any,
) -> DatasetWriter:
    """Open a page of these rows and columns, with the labels and georeferencing of `like`."""
    header, (height, width) = header_of(like), shape
    colours = [band.colour for band in header.bands]
    colours += [] if like.alpha is None else [ColorInterp.alpha]
    size = len(as_frames(like)) * height * width * len(colours) * encoding.dtype.itemsize
    profile = header.georeference | {
        "driver": "GTiff",
        "height": height,
        "width": width,
        "count": len(colours),
        "dtype": encoding.dtype.name,
        "nodata": encoding.nodata,
        "photometric": "RGB" if tuple(colours[:3]) == gdal.RGB else "MINISBLACK",
        "compress": "deflate",
        "bigtiff": "YES" if size > BIGTIFF_BYTES else "NO",
        "append_subdataset": appends,
    }
    if min(height, width) > TILE or is_large(shape):
        profile |= {"tiled": True, "blockxsize": TILE, "blockysize": TILE}
    page = rasterio.open(name, "w", **profile, **options)
    page.colorinterp = colours
    _write_labels(page, header, encoding, is_first=not appends)
    return page


def write_pixels(
    page: DatasetWriter,
    pixels: np.ndarray,
    alpha: np.ndarray | None,
    encoding: Encoding,
    has_mask: bool,
    window: Window | None = None,
) -> None:
    """Write (rows, columns, channels) to the page, or to a window of it."""
    stored = encoding.encode(pixels)
    # One mask serves all bands: where it is the only mark, it must cover each band's gaps.
    missing = (np.any if needs_mask(encoding) else np.all)(np.isnan(pixels), axis=-1)
    if alpha is not None:
        stored = gdal.append_alpha(stored, alpha, missing, encoding)
    page.write(np.moveaxis(stored, -1, 0), window=window)
    if has_mask:
        page.write_mask(~missing, window=window)


def _write_labels(
    dataset: DatasetWriter, header: RasterHeader, encoding: Encoding, *, is_first: bool
) -> None:
    if is_first:
        tags = dict(header.tags)
        if re.match(r'\{"shape"|<\?xml.*<OME', tags.get(DESCRIPTION, ""), re.DOTALL):
            del tags[DESCRIPTION]  # it gives the layout and type of the old pixels
        dataset.update_tags(**tags)
    if header.rpcs:
        dataset.update_tags(ns="RPC", **header.rpcs)
    if encoding.is_scaled:
        alphas = dataset.count - len(header.bands)
        dataset.scales = encoding.gain + (1.0,) * alphas
        dataset.offsets = encoding.offset + (0.0,) * alphas
    for index, band in enumerate(header.bands, 1):
        dataset.set_band_description(index, band.name or "")
        dataset.set_band_unit(index, band.unit or "")
        dataset.update_tags(index, **band.tags or {})


def check_pages(path: Path, dataset: DatasetReader) -> None:
    """Refuse what is no TIFF, and a stack of which GDAL would quietly give only the first pages."""
    if dataset.driver != "GTiff":
        raise RefusalError(f"is a {dataset.driver} file, not a TIFF; correct its suffix")
    description, pages = dataset.tags().get(DESCRIPTION, ""), max(len(dataset.subdatasets), 1)
    with path.open("rb") as file:
        start = file.read(4)
        order = "<" if start[:2] == b"II" else ">"
        is_big = b"+" in start
        pointer, counter, entry = ("Q", "Q", 20) if is_big else ("I", "H", 12)

        def take(code: str) -> int:
            return struct.unpack(order + code, file.read(struct.calcsize(order + code)))[0]

        file.seek(8 if is_big else 4)
        seen = {0}
        try:
            while (directory := take(pointer)) not in seen:
                seen.add(directory)
                file.seek(directory)
                file.seek(take(counter) * entry, 1)
        except struct.error:
            raise RefusalError("is cut short, and pages are missing; copy it again") from None
    # ImageJ lists only the first page of a very large stack, and counts the rest here.
    stated = re.match(r"ImageJ=.*?\bimages=(\d+)", description, re.DOTALL)
    if stated and int(stated[1]) > pages:
        raise RefusalError(f"lists {pages} of its {stated[1]} pages; export it as a BigTIFF")
