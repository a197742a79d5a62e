"""ENVI: raw numbers, with a header beside them. ERDAS Imagine files share the suffix .img."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio import Affine

from . import gdal, rasters
from .encoding import Encoding
from .errors import RefusalError
from .header import GRID, POINTS
from .scene import Place, Scene, as_bands, header_of

KEEPS = GRID, POINTS

read = gdal.read


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise. Only a nodata value can mark a gap."""
    header = header_of(scene)
    grid = header.georeference.get("transform")
    if grid is not None and header.driver != "HFA" and not _holds(grid):
        raise RefusalError("ENVI cannot hold a sheared or mirrored grid; write a .tif file")
    return rasters.choose_encoding(_unmasked(as_bands(scene)), dtype, may_mask=False)


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write one raster, whose bands hold any frames."""
    rasters.save_pages(path, _unmasked(as_bands(scene)), encoding, _profile)
    _restore_description(path, scene)


@contextmanager
def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding, threads: int
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window."""
    with rasters.tile_writer(path, _unmasked(sample), shape, encoding, _profile) as write:
        yield lambda place, tile: write(place, _unmasked(tile))
    _restore_description(path, sample)


def _holds(grid: Affine) -> bool:
    """Whether the header's two pixel sizes and one angle can give this grid."""
    if not (grid.b or grid.d):
        return grid.a > 0
    return abs(grid.a * grid.d + grid.b * grid.e) < -1e-6 * grid.determinant


def _unmasked(scene: Scene) -> Scene:
    return replace(scene, raster=replace(header_of(scene), has_mask=False), alpha=None)


def _profile(like: Scene, plane: tuple[int, ...], encoding: Encoding) -> dict[str, Any]:
    header = header_of(like)
    if header.driver == "HFA":
        return {"driver": "HFA"}
    return {"driver": "ENVI", "interleave": header.domains.get("ENVI", {}).get("interleave", "bsq")}


def _restore_description(path: Path, like: Scene) -> None:
    """Put the input's description where GDAL has written the temporary name of the file."""
    if (header := path.with_suffix(".hdr")).exists():
        text = header_of(like).domains.get("ENVI", {}).get("description", "{}")
        line = f"description = {text}\n".encode()
        header.write_bytes(
            re.sub(rb"(?s)description = \{.*?\}\n", lambda _: line, header.read_bytes(), count=1)
        )
