"""TIFF and GeoTIFF, of one page or a stack."""

import math
import re
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetWriter

from . import gdal
from .encoding import Encoding, single_precision
from .errors import RefusalError, check_size
from .scene import Scene, as_frames, check_markable

TILE = 512
DESCRIPTION = "TIFFTAG_IMAGEDESCRIPTION"


def read(path: Path) -> Scene:
    """Read every page; several become frames."""
    with gdal.open_local(path) as dataset:
        if dataset.driver != "GTiff":
            raise RefusalError(f"is a {dataset.driver} file, not a TIFF; correct its suffix")
        # rasterio sorts the names as text, with GTIFF_DIR:10 before GTIFF_DIR:2.
        names = sorted(dataset.subdatasets, key=lambda name: int(name.split(":")[1]))
        check_size(len(names), dataset.count, *dataset.shape)
        _check_complete(path, dataset.tags().get(DESCRIPTION, ""), max(len(names), 1))
        first = gdal.read_page(dataset)
        layout = dataset.shape, dataset.colorinterp, dataset.dtypes
    if not names:
        return first
    pages = [first]
    for name in names[1:]:
        with gdal.open_local(name) as dataset:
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
    _, height, width, channels = frames.shape
    header = scene.raster or gdal.RasterHeader(gdal.plain_bands(channels), {}, {}, {})
    colours = [band.colour for band in header.bands]
    colours += [] if scene.alpha is None else [ColorInterp.alpha]
    profile = header.georeference | {
        "driver": "GTiff",
        "height": height,
        "width": width,
        "count": len(colours),
        "dtype": encoding.dtype.name,
        "nodata": encoding.nodata,
        "photometric": "RGB" if tuple(colours[:3]) == gdal.RGB else "MINISBLACK",
        "compress": "deflate",
        "bigtiff": "YES" if frames.size * encoding.dtype.itemsize > 2**31 else "IF_SAFER",
    }
    if min(height, width) > TILE:
        profile |= {"tiled": True, "blockxsize": TILE, "blockysize": TILE}
    needs_mask = encoding.is_integer and encoding.nodata is None

    with gdal.memory_file() as file:
        for number, frame in enumerate(frames):
            stored = encoding.encode(frame)
            # One mask serves all bands: where it is the only mark, it must cover each band's gaps.
            missing = (np.any if needs_mask else np.all)(np.isnan(frame), axis=-1)
            if scene.alpha is not None:
                alpha = scene.alpha.reshape(frames.shape[:-1])[number]
                stored = gdal.append_alpha(stored, alpha, missing, encoding)
            with rasterio.open(file.name, "w", **profile, APPEND_SUBDATASET=number > 0) as dataset:
                dataset.colorinterp = colours
                _write_labels(dataset, header, encoding, is_first=number == 0)
                dataset.write(np.moveaxis(stored, -1, 0))
                if len(frames) == 1 and (header.has_mask or (needs_mask and missing.any())):
                    dataset.write_mask(~missing)
        return file.read()


def _write_labels(
    dataset: DatasetWriter, header: gdal.RasterHeader, encoding: Encoding, *, is_first: bool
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


def _check_complete(path: Path, description: str, pages: int) -> None:
    """Refuse a stack of which GDAL would quietly give only the first pages."""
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
