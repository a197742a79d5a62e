"""Any raster that GDAL reads, and what the formats that it writes share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from lure_toolkit.images.bands import Band
from lure_toolkit.images.pairs import Pairs
from lure_toolkit.images.scales import scale_of_unit

from . import dimap
from .encoding import Encoding
from .errors import RefusalError, check_size
from .header import BandHeader, RasterHeader, plain_bands
from .local import open_local, open_virtual
from .scene import Scene, pair_notes

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
# Tags that describe the old pixels, and two names that rasterio keeps for itself.
STALE_PREFIXES = "STATISTICS_", "TIFFTAG_MINSAMPLE", "TIFFTAG_MAXSAMPLE", "NODATA_VALUES"
RESERVED_TAGS = "ns", "bidx"
_DOMAINS = "GEOLOCATION", "ENVI", "IMD", "IMAGERY"


@dataclass(frozen=True)
class Page:
    """An open raster, with its header read once.

    Attributes
    ----------
    indexes : list of int
        GDAL's numbers of the bands other than alpha.
    palette : ndarray or None
        A row of red, green, blue and opacity for each stored number.
    """

    dataset: DatasetReader
    header: RasterHeader
    indexes: list[int]
    palette: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, dataset: DatasetReader) -> Page:
        """Read the header of an open raster."""
        if not dataset.count:
            raise RefusalError("holds several data sets; extract one with gdal_translate")
        indexes, colours, palette = list(dataset.indexes), dataset.colorinterp, None
        if ColorInterp.alpha in colours[1:]:
            del indexes[colours.index(ColorInterp.alpha, 1)]
        if colours[0] == ColorInterp.palette and len(indexes) == 1:
            palette = np.array([*dataset.colormap(1).values()], np.uint8)
        return cls(dataset, _read_header(dataset, indexes), indexes, palette)


def read(path: Path) -> Scene:
    """Read a raster of one page."""
    with open_page(path) as page:
        return read_page(page)


@contextmanager
def open_page(path: Path) -> Iterator[Page]:
    """Open a raster, or the bands of a BEAM-DIMAP product as one."""
    if path.suffix.lower() == ".dim" and (product := dimap.describe(path)):
        with open_virtual(product.virtual) as dataset:
            yield replace(Page.of(dataset), notes=product.notes)
    else:
        with open_local(path) as dataset:
            yield Page.of(dataset)


def read_page(page: Page, window: Window | None = None) -> Scene:
    """Read an open raster, or a window of it."""
    dataset, header, indexes = page.dataset, page.header, page.indexes
    check_size(dataset.count, *(dataset.shape if window is None else (window.height, window.width)))
    alpha = next(
        (dataset.read(i, window=window) for i in dataset.indexes if i not in indexes), None
    )
    stored = _read_bands(dataset, indexes, window)
    flags = [set(each) for each in dataset.mask_flag_enums]
    is_colour_key = flags[0] == {MaskFlags.per_dataset, MaskFlags.nodata}  # all bands must match
    fills = [dataset.nodatavals[index - 1] for index in indexes]
    is_shared = len({*map(repr, fills)}) == len({*dataset.dtypes}) == 1
    encoding = Encoding(
        stored.dtype,
        bits=int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 0)) or None,
        nodata=fills[0] if is_shared and not is_colour_key else None,
        gain=tuple(dataset.scales[index - 1] for index in indexes),
        offset=tuple(dataset.offsets[index - 1] for index in indexes),
    )

    if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") and stored.dtype.kind == "u":
        stored, encoding = encoding.limits[1] - stored, replace(encoding, nodata=None)
        header = replace(header, bands=(BandHeader(ColorInterp.gray),) * len(indexes))
    elif page.palette is not None:
        stored, opacity = expand_palette(stored[..., 0], page.palette)
        alpha = opacity if alpha is None else alpha
        encoding = Encoding(stored.dtype)
        header = replace(header, bands=plain_bands(stored.shape[-1]))

    pixels = encoding.decode(stored)
    # GDAL's masks read the pixels again, and compare only the real part of a complex number.
    is_exact = stored.dtype.kind in "iu" or repr(encoding.nodata) in ("0.0", "nan")
    is_decoded = encoding.nodata is not None and is_exact
    has_marks = any(MaskFlags.all_valid not in each for each in flags)
    if header.has_mask or (has_marks and not is_decoded and stored.dtype.kind != "c"):
        masks = dataset.read_masks(indexes, window=window)
        np.copyto(pixels, np.nan, where=np.moveaxis(masks, 0, -1) == 0)
    if alpha is not None:
        pixels[alpha == 0] = np.nan
    if pairs := Pairs.among([Band(band.name) for band in header.bands]):
        pixels, header = pairs.join(pixels, fills), _with_pairs_joined(header, pairs)
        encoding = Encoding(pixels.dtype, nodata=encoding.nodata)
    scales = {scale_of_unit(band.unit) for band in header.bands}
    has_channels = pixels.shape[-1] > 1
    return Scene(
        pixels if has_channels else pixels[..., 0],
        channel_axis=-1 if has_channels else None,
        scale=scales.pop() if len(scales) == 1 else None,
        encoding=encoding,
        alpha=alpha,
        raster=header,
        notes=(*page.notes, *pair_notes(pairs)),
    )


def expand_palette(indices: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Give the colours, as one channel if all are grey, and the opacity if there is any."""
    colours, opacity = table[:, :3], table[:, 3:].astype(np.uint8)
    if (colours == colours[:, :1]).all():
        colours = colours[:, :1]
    return colours[indices], opacity[indices, 0] if (opacity < 255).any() else None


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


def _read_bands(dataset: DatasetReader, indexes: list[int], window: Window | None) -> np.ndarray:
    if len({*dataset.dtypes}) > 1:
        return np.stack([dataset.read(index, window=window) for index in indexes], axis=-1)
    return np.moveaxis(dataset.read(indexes, window=window), 0, -1)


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
    domains = {name: found for name in _DOMAINS if (found := dataset.tags(ns=name))}
    if dataset.driver == "ENVI" and dataset.count == 1:
        unit = dimap.unit_in(domains["ENVI"].get("description", ""))
        labels[0] = (*labels[0][:2], labels[0][2] or unit)
    return RasterHeader(
        bands=tuple(BandHeader(*labels[i - 1], tags=_lasting(dataset.tags(i))) for i in indexes),
        georeference=georeference,
        rpcs=dataset.tags(ns="RPC"),
        tags=tags,
        has_mask=MaskFlags.per_dataset in dataset.mask_flag_enums[0],
        driver=dataset.driver,
        domains=domains,
        has_spare_points=bool(points) and "gcps" not in georeference,
    )


def _with_pairs_joined(header: RasterHeader, pairs: Pairs) -> RasterHeader:
    bands = (
        replace(header.bands[n], name=pairs.name_of(n), unit="amplitude")
        if n in pairs.partners
        else header.bands[n]
        for n in pairs.kept
    )
    tags = {name: text for name, text in header.tags.items() if not name.startswith("Band_")}
    return replace(header, bands=tuple(bands), tags=tags)


def _lasting(tags: dict[str, str]) -> dict[str, str]:
    return {
        name: text
        for name, text in tags.items()
        if not name.startswith(STALE_PREFIXES) and name not in RESERVED_TAGS
    }
