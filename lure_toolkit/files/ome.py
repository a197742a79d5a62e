"""OME-TIFF as the format of an output, whatever its input was."""

from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from . import hyperstack, tiff
from .encoding import Encoding, single_precision
from .header import PIXEL_SIZE
from .scene import Scene, as_standard, check_markable
from .watching import Watch

KEEPS = (PIXEL_SIZE,)
_UNITS = {"micron": "µm", "microns": "µm", "um": "µm", "\\u00B5m": "µm", "inch": "in"}

read = tiff.read


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise."""
    as_standard(scene)  # refuses what is no image
    encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    if encoding.is_integer:
        check_markable(scene, "an integer OME-TIFF")
    return encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Keep the document of an OME-TIFF, or make one from the axes, the names and ImageJ's sizes."""
    if getattr(scene.header, "ome", None):
        hyperstack.save(path, scene, encoding)
        return
    pixels, letters = as_standard(scene)
    metadata: dict[str, Any] = {"axes": f"{letters}CYX"} | _sizes(scene.header)
    if any(names := [band.name or "" for band in scene.bands]):
        metadata["Channel"] = {"Name": names}
    stored = np.moveaxis(encoding.encode(pixels), -1, -3)
    with Watch() as watch, watch.open(path, "w+b") as file:
        tifffile.imwrite(file, stored, ome=True, photometric="minisblack", metadata=metadata)


def _sizes(header: Any) -> dict[str, Any]:
    imagej = getattr(header, "imagej", None) or {}
    if "unit" not in imagej or "resolution" not in header.tags:
        return {}
    across, down = (length / count for count, length in header.tags["resolution"])
    sizes = {"X": across, "Y": down} | ({"Z": imagej["spacing"]} if "spacing" in imagej else {})
    unit = _UNITS.get(imagej["unit"], imagej["unit"])
    found = {f"PhysicalSize{axis}": size for axis, size in sizes.items()}
    found |= {f"PhysicalSize{axis}Unit": unit for axis in sizes}
    return found | ({"TimeIncrement": imagej["finterval"]} if "finterval" in imagej else {})
