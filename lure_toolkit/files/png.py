"""PNG, through GDAL, since Pillow cuts 16-bit colour to 8 bits."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from PIL.PngImagePlugin import PngImageFile

from . import gdal, sidecars
from .encoding import Encoding
from .errors import RefusalError
from .exif import upright
from .header import GRID, POINTS
from .scene import Scene, as_picture, picture_encoding

KEEPS = GRID, POINTS


def read(path: Path) -> Scene:
    """Read a picture the way it is displayed."""
    with PngImageFile(path) as picture:
        return upright(gdal.read(path), picture.info.get("exif", b""))


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Keep the scene's depth unless asked otherwise."""
    is_plain_grey = as_picture(scene, "PNG").shape[-1] == 1 and scene.alpha is None
    if dtype is not None and dtype not in (np.uint8, np.uint16):
        raise RefusalError(f"PNG holds uint8 or uint16, not {dtype}; write a .tif file")
    encoding = picture_encoding(scene) if dtype is None else Encoding(dtype)
    source = scene.encoding
    if not (is_plain_grey and source and source.dtype == encoding.dtype and not source.is_scaled):
        return encoding
    # Only plain grey can have a transparent value, or fewer than 8 bits.
    if source.nodata is not None and encoding.holds(source.nodata):
        encoding = replace(encoding, nodata=source.nodata)
    is_marked = encoding.nodata is not None or not np.isnan(scene.pixels).any()
    keeps_bits = is_marked and dtype is None and source.bits in (1, 2, 4)
    return replace(encoding, bits=source.bits) if keeps_bits else encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write a picture that is transparent where it has no data."""
    picture = as_picture(scene, "PNG")
    stored, missing = encoding.encode(picture), np.isnan(picture).any(axis=-1)
    if scene.alpha is not None or (encoding.nodata is None and missing.any()):
        alpha = np.ones(missing.shape) if scene.alpha is None else scene.alpha
        stored = gdal.append_alpha(stored, alpha, missing, encoding)
    height, width, count = stored.shape
    options = {"nodata": encoding.nodata} | ({"nbits": encoding.bits} if encoding.bits else {})
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as file:
        with file.open("PNG", width, height, count, dtype=stored.dtype, **options) as dataset:
            dataset.write(np.moveaxis(stored, -1, 0))
        path.write_bytes(file.getbuffer())
    sidecars.write_georeference(path, scene.raster, ".pgw")
