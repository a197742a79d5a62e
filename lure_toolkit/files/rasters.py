"""Writing rasters through GDAL, whole or a window at a time."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from . import gdal, sidecars
from .encoding import Encoding, has_gaps, single_precision
from .header import RasterHeader
from .scene import Place, Scene, as_bands, as_frames, check_markable, header_of
from .watching import Watch

DESCRIPTION = "TIFFTAG_IMAGEDESCRIPTION"
# A mask lies inside its file, and what the format cannot hold, such as an unusual CRS, beside it.
_SETTINGS = {"GDAL_PAM_ENABLED": "YES", "GDAL_TIFF_INTERNAL_MASK": "YES"}

Profile = Callable[[Scene, tuple[int, ...], Encoding], dict[str, Any]]
"""From a scene, its rows and columns and its encoding to a driver with its options."""


def choose_encoding(scene: Scene, dtype: np.dtype | None, *, may_mask: bool) -> Encoding:
    """Choose single precision unless asked otherwise; keep a raster's nodata, gain and offset."""
    as_frames(scene)  # refuses what is no image
    encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    source = scene.encoding if scene.raster else None
    nodata = source.nodata if source else None
    if source:
        encoding = replace(encoding, gain=source.gain, offset=source.offset)
    if nodata is not None and encoding.holds(nodata):
        return replace(encoding, nodata=nodata)
    if encoding.is_integer:
        if not may_mask and scene.alpha is None:
            check_markable(scene, "an integer file without a nodata value")
        return encoding
    has_mask = may_mask and scene.raster is not None and scene.raster.has_mask
    needs_tag = nodata is not None or (not has_mask and has_gaps(scene.pixels))
    return replace(encoding, nodata=math.nan) if needs_tag else encoding


def save_pages(path: Path, scene: Scene, encoding: Encoding, profile: Profile) -> None:
    """Write one page for each frame."""
    frames, header = as_frames(scene), header_of(scene)
    alphas = [None] * len(frames) if scene.alpha is None else scene.alpha.reshape(frames.shape[:-1])
    has_mask = len(frames) == 1 and (
        header.has_mask or (_needs_mask(encoding) and has_gaps(frames))
    )
    options = profile(scene, frames.shape[1:3], encoding)
    with Watch() as watch, rasterio.Env(**_SETTINGS):
        for number, (frame, alpha) in enumerate(zip(frames, alphas, strict=True)):
            more = {"opener": watch.open} | ({"append_subdataset": True} if number else {})
            with _new_page(path, scene, frame.shape[:2], encoding, options | more) as page:
                _write_pixels(page, frame, alpha, encoding, has_mask)


@contextmanager
def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding, profile: Profile
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window of a raster, whose bands hold any frames."""
    leading = sample.axes.index("Y") if sample.axes else 0
    frames, plane = shape[:leading], shape[leading : leading + 2]
    like, source = as_bands(sample, math.prod(frames)), sample.encoding
    header = header_of(like)
    numbers = np.arange(1, len(header.bands) + 1).reshape(*frames, -1)
    # Gaps may lie anywhere that the sample has not seen.
    may_have_gaps = not (source and _needs_mask(source)) or like.alpha is not None
    has_mask = header.has_mask or (_needs_mask(encoding) and may_have_gaps)
    options = profile(like, plane, encoding)
    # GDAL fills the tiles of a TIFF that were not written with its nodata value.
    may_skip = options["driver"] == "GTiff" and not has_mask and like.alpha is None
    with (
        Watch() as watch,
        rasterio.Env(**_SETTINGS),
        _new_page(path, like, plane, encoding, options | {"opener": watch.open}) as page,
    ):

        def write(place: Place, tile: Scene) -> None:
            gaps = np.isnan(tile.pixels)
            if not has_mask and page.nodata is None and gaps.any():
                page.nodata = math.nan
            if not (may_skip and encoding.nodata is not None and gaps.all()):
                window = Window.from_slices(*place[leading : leading + 2])
                indexes = numbers[place[:leading]].ravel().tolist() if leading else None
                pixels = as_bands(tile).pixels
                with watch:  # a failed write is the cause of whatever GDAL raises after it
                    _write_pixels(page, pixels, tile.alpha, encoding, has_mask, window, indexes)

        yield write


def _needs_mask(encoding: Encoding) -> bool:
    """Whether no stored number can mark a gap."""
    return encoding.is_integer and encoding.nodata is None


@contextmanager
def _new_page(
    path: Path, like: Scene, shape: tuple[int, ...], encoding: Encoding, options: dict[str, Any]
) -> Iterator[DatasetWriter]:
    """Open a page of these rows and columns, with the labels and georeferencing of `like`."""
    header, (height, width) = header_of(like), shape
    colours = [band.colour for band in header.bands]
    colours += [] if like.alpha is None else [ColorInterp.alpha]
    layout = {"height": height, "width": width, "count": len(colours), "dtype": encoding.dtype.name}
    with rasterio.open(
        path, "w", **header.georeference, **layout, nodata=encoding.nodata, **options
    ) as page:
        if options["driver"] == "GTiff":
            page.colorinterp = colours
        _write_labels(page, header, encoding, is_first="append_subdataset" not in options)
        yield page
    if "gcps" in header.georeference:
        sidecars.renumber_points(path)


def _write_pixels(
    page: DatasetWriter,
    pixels: np.ndarray,
    alpha: np.ndarray | None,
    encoding: Encoding,
    has_mask: bool,
    window: Window | None = None,
    indexes: list[int] | None = None,
) -> None:
    """Write (rows, columns, channels) to the page, or to a window of some of its bands."""
    stored = encoding.encode(pixels)
    if has_mask or alpha is not None:
        # One mask serves all bands: where it is the only mark, it must cover each band's gaps.
        missing = (np.any if _needs_mask(encoding) else np.all)(np.isnan(pixels), axis=-1)
    if alpha is not None:
        stored = gdal.append_alpha(stored, alpha, missing, encoding)
    page.write(np.moveaxis(stored, -1, 0), indexes, window=window)
    if has_mask:
        page.write_mask(~missing, window=window)


def _write_labels(
    dataset: DatasetWriter, header: RasterHeader, encoding: Encoding, *, is_first: bool
) -> None:
    if is_first:
        tags = dict(header.tags)
        if re.match(r'\{"shape"|ImageJ=|<\?xml.*<OME', tags.get(DESCRIPTION, ""), re.DOTALL):
            del tags[DESCRIPTION]  # it gives the layout and type of the old pixels
        dataset.update_tags(**tags)
        for domain, found in header.domains.items():
            if domain != "ENVI" or dataset.driver == "ENVI":
                dataset.update_tags(ns=domain, **found)
    if header.rpcs:
        dataset.update_tags(ns="RPC", **header.rpcs)
    if encoding.is_scaled:
        alphas = dataset.count - len(header.bands)
        dataset.scales = encoding.gain + (1.0,) * alphas
        dataset.offsets = encoding.offset + (0.0,) * alphas
    for index, band in enumerate(header.bands, 1):
        if band.name:
            dataset.set_band_description(index, band.name)
        if band.unit:
            dataset.set_band_unit(index, band.unit)
        if band.tags:
            dataset.update_tags(index, **band.tags)
