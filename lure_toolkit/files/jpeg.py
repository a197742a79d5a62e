"""JPEG pictures."""

import warnings
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from . import sidecars
from .encoding import Encoding
from .errors import RefusalError
from .exif import upright
from .header import GRID, POINTS
from .scene import Scene, as_picture, check_markable, header_of, picture_encoding

KEEPS = GRID, POINTS
BYTES = Encoding(np.dtype(np.uint8))


def read(path: Path) -> Scene:
    """Read a picture the way it is displayed."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(path, formats=["JPEG"])
    except Image.DecompressionBombError:
        limit = f"{2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels"
        raise RefusalError(f"is too large: the limit is {limit}; convert it to TIFF") from None
    with picture:
        is_grey = picture.mode == "L"
        stored = np.asarray(picture if is_grey else picture.convert("RGB"))
        scene = Scene(BYTES.decode(stored), channel_axis=None if is_grey else -1, encoding=BYTES)
    if sidecars.is_georeferenced(path):
        from .gdal import open_page

        with open_page(path) as page:
            scene = replace(scene, raster=replace(page.header, bands=header_of(scene).bands))
    return upright(scene, picture.info.get("exif", b""))


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Refuse what 8 bits without transparency cannot hold."""
    as_picture(scene, "JPEG")
    check_markable(scene, "JPEG")
    if (picture_encoding(scene).dtype if dtype is None else dtype) != BYTES.dtype:
        raise RefusalError("JPEG holds only 8 bits; write a .png or .tif file")
    return BYTES


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write an upright picture, with little loss."""
    stored = encoding.encode(as_picture(scene, "JPEG"))
    picture = Image.fromarray(stored[..., 0] if stored.shape[-1] == 1 else stored)
    picture.save(file := BytesIO(), "JPEG", quality=95, subsampling=0)
    path.write_bytes(file.getbuffer())  # Pillow does not notice a full disk
    sidecars.write_georeference(path, scene.raster, ".jgw")
