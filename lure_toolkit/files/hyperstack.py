"""The stacks of microscopy, through tifffile: OME-TIFF, ImageJ hyperstacks and plain pages."""

import logging
import math
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from . import omexml, sidecars
from .encoding import Encoding, has_gaps, single_precision
from .errors import RefusalError, check_size
from .header import PIXEL_SIZE, RasterHeader, named_bands
from .scene import Scene, as_standard, check_markable
from .watching import Watch

PAGES_DIFFER = "its pages differ in size or type; save each as its own file"
_PAGES_MISSING = (
    "is cut short or damaged, and pages are missing; copy it again, with any other parts"
)
_DESCRIPTION, _GDAL_NODATA = 270, 42113
_GDAL_TAGS = 33922, 34264, 34735, 50844, 42112  # tie points, matrix, CRS, RPCs and its own metadata
_TEXT_TAGS = 269, 271, 272, 306, 315, 316, 33432  # name, make, model, date, artist, host, copyright
_IMAGEJ_LAYOUT = "ImageJ", "images", "channels", "slices", "frames", "hyperstack", "order"
_IMAGEJ_TYPES = np.uint8, np.uint16, np.int16, np.float32
_SMOOTH = 2**13  # a table for display has no larger step between neighbouring colours


@dataclass(frozen=True)
class StackHeader:
    """How tifffile is to write a stack like the one that was read.

    Attributes
    ----------
    shape, axes
        Of each series, with tifffile's letters.
    tags : dict
        Keywords of ``TiffWriter.write``.
    ome : str or None
        The OME-XML document.
    imagej, shaped : dict or None
        The metadata of ImageJ, or of tifffile's own format.
    """

    shape: tuple[int, ...]
    axes: str
    tags: dict[str, Any]
    ome: str | None = None
    imagej: dict[str, Any] | None = None
    shaped: dict[str, Any] | None = None

    @property
    def geometry(self) -> tuple[str, ...]:
        """What another format would lose."""
        is_measured = "PhysicalSize" in (self.ome or "") or "unit" in (self.imagej or {})
        return (PIXEL_SIZE,) * is_measured


@contextmanager
def open_whole(path: Path) -> Iterator[TiffFile]:
    """Open a TIFF. Where tifffile would only log that pages are missing, refuse it."""
    thread = threading.get_ident()

    def is_foreign(entry: logging.LogRecord) -> bool:
        return entry.thread != thread

    (logger := logging.getLogger("tifffile")).addFilter(is_foreign)
    try:
        with TiffFile(path) as file:
            if not (len(file.pages) and _has_all_pages(file) and _has_all_planes(file)):
                raise RefusalError(_PAGES_MISSING)
            yield file
    finally:
        logger.removeFilter(is_foreign)


def is_hyperstack(file: TiffFile) -> bool:
    """Whether tifffile is to read it. GDAL reads what has georeferencing, masks or alpha."""
    first = file.pages.first
    if any(code in first.tags for code in _GDAL_TAGS):
        return False
    return _is_stack(file) and not sidecars.is_georeferenced(Path(file.filehandle.path))


def _is_stack(file: TiffFile) -> bool:
    first = file.pages.first
    if file.is_ome or file.is_imagej or file.is_stk or '"truncated": true' in first.description:
        return True
    has_alpha = any(first.extrasamples) and not file.is_shaped
    if len(file.pages) == 1 or has_alpha or first.photometric == PHOTOMETRIC.MINISWHITE:
        return False
    second = file.pages.get(1).aspage()
    return not (second.is_mask or second.is_reduced) or file.is_lsm


def read(file: TiffFile) -> Scene:
    """Read every image of the file, with the axes that it declares."""
    series = [each for each in file.series if not each.keyframe.is_reduced] or file.series
    first, page = series[0], series[0].keyframe
    if any((each.shape, each.dtype) != (first.shape, first.dtype) for each in series):
        raise RefusalError(PAGES_DIFFER)
    check_size(len(series), *first.shape)
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise NotImplementedError(f"its compression is {page.compression!r}")
    stored = first.asarray() if len(series) == 1 else np.stack([s.asarray() for s in series])
    header = _read_header(file, first)
    has_nodata = _GDAL_NODATA in page.tags
    encoding = Encoding(stored.dtype, nodata=float(page.nodata) if has_nodata else None)
    if page.photometric == PHOTOMETRIC.PALETTE and not _is_for_display(file, page):
        table = palette_of(page)
        is_grey = (table == table[:, :1]).all()
        stored, encoding = (table[:, 0] if is_grey else table)[stored], Encoding(table.dtype)
        extent = {} if is_grey else {"shape": (*first.shape, 3), "axes": first.axes + "S"}
        tags = header.tags | {"photometric": "minisblack" if is_grey else "rgb"}
        header = replace(header, tags=tags, ome=None, **extent)  # type: ignore[arg-type]
    elif (header.imagej or {}).get("cf") == 0:  # ImageJ's straight line, as for signed values
        calibration = header.imagej or {}
        encoding = replace(encoding, gain=(calibration["c1"],), offset=(calibration["c0"],))

    letters = "Q" * (len(series) > 1) + header.axes
    axes, shape = _name_axes(letters, stored.shape)
    stored = np.moveaxis(stored, letters.index("S"), -1) if "S" in letters else stored
    names = omexml.channel_names(header.ome) if header.ome and axes and "C" in axes else []
    is_named = axes is not None and any(names) and len(names) == shape[axes.index("C")]
    return Scene(
        encoding.decode(stored.reshape(shape)),
        channel_axis=-1 if "S" in letters or letters.endswith("C") else None,
        encoding=encoding,
        raster=RasterHeader(named_bands(names)) if is_named else None,
        axes=axes,
        header=header,
    )


def palette_of(page: TiffPage) -> np.ndarray:
    """Return a row of red, green and blue for each index, in 8 bits if that loses nothing."""
    assert page.colormap is not None
    table = page.colormap.T
    if table.max() < 256:
        return table.astype(np.uint8)
    is_coarse = len(table) <= 256 and not ((table % 257).any() and (table % 256).any())
    return (table >> 8).astype(np.uint8) if is_coarse else table


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise. ImageJ has colour only in 8 bits."""
    header, source = scene.header, scene.encoding
    if getattr(header, "imagej", None) is not None:
        types = (np.uint8,) if "S" in header.axes else _IMAGEJ_TYPES
        if dtype is not None and dtype not in types:
            raise RefusalError(f"ImageJ cannot hold this as {dtype}; write a .ome.tif file")
        if "S" in header.axes and not has_gaps(scene.pixels):
            dtype = np.dtype(np.uint8)
    if source is not None and dtype == source.dtype and isinstance(header, StackHeader):
        encoding = source
    else:
        encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    if encoding.is_integer and encoding.nodata is None:
        check_markable(scene, "an integer stack without a nodata value")
    return encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write a stack of the kind that was read, or plain pages for any other scene."""
    header, stored = scene.header, encoding.encode(scene.pixels)
    if not isinstance(header, StackHeader):
        stored, letters = as_standard(replace(scene, pixels=stored))
        letters = (letters if scene.axes else "Q") + "YX" + "S" * (stored.shape[-1] > 1)
        colour = "rgb" if stored.shape[-1] == 3 else "minisblack"
        tags = {"photometric": colour, "planarconfig": "contig" if "S" in letters else None}
        header = StackHeader(stored.shape[: len(letters)], letters, tags | {"compression": "zlib"})
    options, imagej = dict(header.tags), header.imagej
    if "S" in header.axes:
        place = header.axes.index("S")
        stored = stored.reshape(-1, *np.delete(header.shape, place), header.shape[place])
        stored = np.moveaxis(stored, -1, place + 1)
    series = stored.reshape(-1, *header.shape)
    page_shape = header.shape[-2 - ("S" in header.axes) :]
    is_plain = header.ome is None and imagej is None
    if encoding.nodata is not None or (is_plain and has_gaps(scene.pixels)):
        nodata = math.nan if encoding.nodata is None else encoding.nodata
        marker = _GDAL_NODATA, "s", 0, f"{nodata:.17g}", False
        options["extratags"] = [*options.get("extratags", ()), marker]
    if imagej is not None and not encoding.is_scaled and imagej.get("cf") == 0:
        imagej = {key: value for key, value in imagej.items() if key not in ("cf", "c0", "c1")}
    is_imagej = imagej is not None and ("S" not in header.axes or encoding.dtype == np.uint8)
    if header.ome is not None:
        planes = series[0].size // math.prod(page_shape)
        options |= {"description": omexml.rewritten(header.ome, encoding.dtype, planes).encode()}
        options["metadata"] = None
    elif is_imagej:
        axes = header.axes.replace("I", "Z")
        options |= {"metadata": {**(imagej or {}), "axes": axes}, "compression": None}
    else:
        options["metadata"] = {**(header.shaped or {}), "axes": header.axes.replace("I", "Q")}
    is_big = stored.nbytes > 2**31 and not is_imagej
    with (
        Watch() as watch,
        watch.open(path, "w+b") as file,
        tifffile.TiffWriter(file, bigtiff=is_big, imagej=is_imagej, ome=False) as writer,
    ):
        for one in series:
            pages = one.reshape(-1, *page_shape)  # one at a time, since each is copied
            data = one if options["compression"] else iter(pages)
            writer.write(data, shape=one.shape, dtype=one.dtype, **options)
            options["description"] = None


def _has_all_pages(file: TiffFile) -> bool:
    """Whether the chain of pages ends as it should, and the first has its description."""
    handle, layout, first = file.filehandle, file.tiff, file.pages.first
    handle.seek(file.pages.next_page_offset or 0)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize) and not file.is_scanimage:
        return False
    handle.seek(first.offset)
    (count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
    codes = np.frombuffer(handle.read(count * layout.tagsize), f"{layout.byteorder}u2")
    return _DESCRIPTION in first.tags or _DESCRIPTION not in codes[:: layout.tagsize // 2]


def _has_all_planes(file: TiffFile) -> bool:
    """Whether the file holds all that the metadata of OME or ImageJ state."""
    if not ((file.is_ome or file.is_imagej) and is_hyperstack(file)):
        return True
    if file.is_ome:
        claimed = omexml.count_values(file.ome_metadata or "")
    else:
        plane = file.pages.first.imagelength * file.pages.first.imagewidth
        claimed = plane * int((file.imagej_metadata or {}).get("images", 1))
    check_size(claimed, in_tiles=len(file.pages) == 1)  # tifffile takes memory for each plane
    has_gaps = any(page is None for each in file.series if file.is_ome for page in each.pages)
    return sum(each.size for each in file.series) >= claimed and not has_gaps


def _is_for_display(file: TiffFile, page: TiffPage) -> bool:
    """Whether the palette only tints measured values, as a microscope's channels are tinted."""
    assert page.colormap is not None
    is_smooth = np.abs(np.diff(page.colormap.astype(int))).max() <= _SMOOTH
    return bool((file.is_ome or file.is_imagej) and is_smooth)


def _read_header(file: TiffFile, series: Any) -> StackHeader:
    page = series.keyframe
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    tags: dict[str, Any] = {"photometric": "rgb" if is_colour else "minisblack"}
    tags["compression"] = None if page.compression == tifffile.COMPRESSION.NONE else "zlib"
    if "S" in series.axes:
        tags["planarconfig"] = "contig" if series.axes.endswith("S") else "separate"
        tags["extrasamples"] = page.extrasamples or None
    if "XResolution" in page.tags:
        resolution = [page.tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution")]
        tags |= {"resolution": resolution, "resolutionunit": page.resolutionunit}
    texts = {code: text for code in _TEXT_TAGS if isinstance(text := page.tags.valueof(code), str)}
    tags["extratags"] = [(code, "s", 0, text.encode(), True) for code, text in texts.items()]
    header = StackHeader(series.shape, series.axes, tags)
    if series.kind == "ome":
        return replace(header, ome=file.ome_metadata)
    if file.is_imagej:
        imagej = {k: v for k, v in (file.imagej_metadata or {}).items() if k not in _IMAGEJ_LAYOUT}
        if (
            page.colormap is not None
            and page.colormap.shape[1] == 256
            and _is_for_display(file, page)
        ):
            imagej.setdefault("LUTs", [(page.colormap >> 8).astype(np.uint8)])
        return replace(header, imagej=imagej)
    if series.kind == "shaped":
        own = (file.shaped_metadata or [{}])[0]
        return replace(header, shaped={k: own[k] for k in own.keys() - {"shape", "truncated"}})
    return replace(header, tags=tags | {"description": page.description.encode() or None})


def _name_axes(letters: str, shape: tuple[int, ...]) -> tuple[str | None, tuple[int, ...]]:
    """Return the toolkit's letters for tifffile's, and the shape with any samples last.

    An axis of another kind takes a letter that is free. If none is, all frames share one axis.
    """
    samples = (shape[letters.index("S")],) if "S" in letters else ()
    shape = tuple(length for c, length in zip(letters, shape, strict=True) if c != "S")
    letters = letters.replace("S", "")
    known = "TZYX" if samples else "TZCYX"
    others = [i for i, c in enumerate(letters) if c not in known or c in letters[i + 1 :]]
    free = [c for c in "ZT" if c not in letters]
    if len(others) > len(free) or "YX" not in letters:
        return None, (math.prod(shape[:-2]), *shape[-2:], *samples)
    if others and len(others) == len(letters) - 2:  # nothing is declared, so the pixels decide
        return None, shape + samples
    named = dict(zip(others[::-1], free, strict=False))
    return "".join(named.get(i, c) for i, c in enumerate(letters)) + "C" * len(
        samples
    ), shape + samples
