"""Any raster that GDAL reads, and what TIFF and PNG share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader, MemoryFile
from rasterio.windows import Window

from lure_toolkit.images.scales import scale_of_unit

from .encoding import Encoding
from .errors import RefusalError, check_size
from .header import BandHeader, RasterHeader
from .local import open_local
from .scene import Scene

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
# Tags that describe the old pixels, and two names that rasterio keeps for itself.
STALE_PREFIXES = "STATISTICS_", "TIFFTAG_MINSAMPLE", "TIFFTAG_MAXSAMPLE", "NODATA_VALUES"
RESERVED_TAGS = "ns", "bidx"


def read(path: Path) -> Scene:
    """Read a raster of one page."""
    with open_local(path) as dataset:
        if not dataset.count:
            raise RefusalError("holds several data sets; extract one with gdal_translate")
        return read_page(dataset)


def read_page(dataset: DatasetReader, window: Window | None = None) -> Scene:
    """Read an open raster, or a window of it."""
    check_size(dataset.count, *(dataset.shape if window is None else (window.height, window.width)))
    indexes, alpha = list(dataset.indexes), None
    if ColorInterp.alpha in dataset.colorinterp[1:]:
        index = indexes.pop(dataset.colorinterp.index(ColorInterp.alpha, 1))
        alpha = dataset.read(index, window=window)
    header = _read_header(dataset, indexes)
    stored = np.moveaxis(dataset.read(indexes, window=window), 0, -1)
    flags = set(dataset.mask_flag_enums[0])
    is_colour_key = flags == {MaskFlags.per_dataset, MaskFlags.nodata}  # all bands must match
    encoding = Encoding(
        stored.dtype,
        bits=int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None,
        nodata=None if is_colour_key else dataset.nodata,
        gain=tuple(dataset.scales[index - 1] for index in indexes),
        offset=tuple(dataset.offsets[index - 1] for index in indexes),
    )
    if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") and stored.dtype.kind == "u":
        stored, encoding = encoding.limits[1] - stored, replace(encoding, nodata=None)
        header = replace(header, bands=(BandHeader(ColorInterp.gray),) * len(indexes))
    elif dataset.colorinterp[0] == ColorInterp.palette and len(indexes) == 1:
        stored, opacity = _expand_palette(stored[..., 0], dataset.colormap(1))
        alpha = opacity if alpha is None else alpha
        encoding = Encoding(stored.dtype)
        header = replace(header, bands=plain_bands(stored.shape[-1]))

    pixels = encoding.decode(stored)
    # GDAL would compare only the real part of a complex number with the nodata value.
    if MaskFlags.all_valid not in flags and (header.has_mask or stored.dtype.kind != "c"):
        masks = dataset.read_masks(indexes, window=window)
        np.copyto(pixels, np.nan, where=np.moveaxis(masks, 0, -1) == 0)
    if alpha is not None:
        pixels[alpha == 0] = np.nan
    scales = {scale_of_unit(band.unit) for band in header.bands}
    has_channels = pixels.shape[-1] > 1
    return Scene(
        pixels if has_channels else pixels[..., 0],
        channel_axis=-1 if has_channels else None,
        scale=scales.pop() if len(scales) == 1 else None,
        encoding=encoding,
        alpha=alpha,
        raster=header,
    )


def plain_bands(count: int) -> tuple[BandHeader, ...]:
    """Label the channels of an image that came without labels."""
    colours = RGB if count == 3 else (ColorInterp.gray, *[ColorInterp.undefined] * (count - 1))
    return tuple(BandHeader(colour) for colour in colours)


def append_alpha(
    stored: np.ndarray, alpha: np.ndarray, missing: np.ndarray, encoding: Encoding
) -> np.ndarray:
    """Add opacity as a last channel: zero where `missing`, and stretched to an integer's range."""
    if encoding.is_integer:
        if alpha.dtype.kind == "u":
            opaque = np.iinfo(alpha.dtype).max
        else:
            opaque = next((top for top in (1, 255) if alpha.max() <= top), 65535)
        alpha = np.ceil(alpha.astype(np.float64) * encoding.limits[1] / opaque)  # faint stays valid
    return np.dstack([stored, np.where(missing, 0, alpha).astype(stored.dtype)])


def without_sidecars() -> rasterio.Env:
    """Return the context in which GDAL writes one file, with any mask inside it."""
    return rasterio.Env(GDAL_PAM_ENABLED="NO", GDAL_TIFF_INTERNAL_MASK="YES")


@contextmanager
def memory_file() -> Iterator[MemoryFile]:
    """Yield a file for GDAL to write."""
    with without_sidecars(), MemoryFile() as file:
        yield file


def _read_header(dataset: DatasetReader, indexes: list[int]) -> RasterHeader:
    points, points_crs = dataset.gcps
    tags = _lasting(dataset.tags())
    if not dataset.transform.is_identity:
        georeference = {"crs": dataset.crs, "transform": dataset.transform}
    elif points:
        georeference = {"crs": points_crs or rasterio.CRS(), "gcps": points}
        tags.pop("AREA_OR_POINT", None)  # under "Point", GDAL moves GCPs a pixel at each copy
    else:
        georeference = {"crs": dataset.crs}
    labels = list(zip(dataset.colorinterp, dataset.descriptions, dataset.units, strict=True))
    return RasterHeader(
        bands=tuple(BandHeader(*labels[i - 1], tags=_lasting(dataset.tags(i))) for i in indexes),
        georeference=georeference,
        rpcs=dataset.tags(ns="RPC"),
        tags=tags,
        has_mask=MaskFlags.per_dataset in dataset.mask_flag_enums[0],
    )


def _lasting(tags: dict[str, str]) -> dict[str, str]:
    return {
        name: text
        for name, text in tags.items()
        if not name.startswith(STALE_PREFIXES) and name not in RESERVED_TAGS
    }


def _expand_palette(
    indices: np.ndarray, palette: dict[int, tuple[int, ...]]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the colours, as one channel if all are grey, and the opacity if there is any."""
    table = np.array([palette[index] for index in range(len(palette))], np.uint8)
    colours, opacity = table[:, :3], table[:, 3]
    if (colours == colours[:, :1]).all():
        colours = colours[:, :1]
    return colours[indices], opacity[indices] if (opacity < 255).any() else None
