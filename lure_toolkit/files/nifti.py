"""What ITK gets wrong in a NIfTI file: it gives zeros for missing bytes, and for NaN."""

import gzip
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from .errors import CUT_SHORT, RefusalError

_HEADER_BYTES, _SECOND_VERSION = 348, 540
_FLOATS = {"16": "f4", "64": "f8"}  # by NIfTI's codes


def check_version(path: Path) -> None:
    """Refuse NIfTI-2, which ITK would call no image."""
    with _open(path) as file:
        start = file.read(4)
    if _SECOND_VERSION in (int.from_bytes(start, "little"), int.from_bytes(start, "big")):
        raise RefusalError("is NIfTI-2, which SimpleITK does not read; save it as NIfTI-1")


def check_whole(path: Path, fields: dict[str, str]) -> None:
    """Refuse a file that holds less than its header says."""
    voxels = math.prod(int(fields[f"dim[{n}]"]) for n in range(1, int(fields["dim[0]"]) + 1))
    size = int(float(fields["vox_offset"])) + voxels * int(fields["bitpix"]) // 8
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if _is_compressed(path) and int.from_bytes(file.read(), "little") == size % 2**32:
            return  # gzip ends with the length of its content
    with _open(path) as file:
        if file.seek(0, os.SEEK_END) < size:
            raise RefusalError(CUT_SHORT)


def read_floats(path: Path, fields: dict[str, str], size: tuple[int, ...]) -> np.ndarray | None:
    """Return the voxels of a scalar image of floats with their NaN, and None for any other."""
    if fields["datatype"] not in _FLOATS or int(fields["dim[0]"]) > 4:
        return None
    with _open(path) as file:
        order = "<" if int.from_bytes(file.read(4), "little") == _HEADER_BYTES else ">"
        file.seek(112)
        slope, intercept = np.frombuffer(file.read(8), f"{order}f4")
        file.seek(int(float(fields["vox_offset"])))
        stored = np.empty(size[::-1], order + _FLOATS[fields["datatype"]])
        file.readinto(stored.reshape(-1).view(np.uint8))
    is_scaled = np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0)
    return stored * slope + intercept if is_scaled else stored


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return gzip.open(path) if _is_compressed(path) else path.open("rb")
