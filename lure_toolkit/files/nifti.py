"""What ITK gets wrong in a NIfTI file.

It reads zeros for missing bytes and for NaN, and writes a header without the codes of the spaces,
the timing and the extensions of the input.
"""

import gzip
import math
import os
import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np
from imagecodecs import gzip_encode

from .errors import CUT_SHORT, RefusalError

_HEADER_BYTES, _SECOND_VERSION = 348, 540
CODES = {
    "uint8": 2, "int16": 4, "int32": 8, "float32": 16, "float64": 64, "int8": 256, "uint16": 512,
    "uint32": 768, "int64": 1024, "uint64": 1280,
}  # fmt: skip
_FLOATS = {"16": "f4", "64": "f8"}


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
        order = _byte_order(file.read(4))
        file.seek(112)
        slope, intercept = np.frombuffer(file.read(8), f"{order}f4")
        file.seek(int(float(fields["vox_offset"])))
        stored = np.empty(size[::-1], order + _FLOATS[fields["datatype"]])
        file.readinto(stored.reshape(-1).view(np.uint8))
    is_scaled = np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0)
    return stored * slope + intercept if is_scaled else stored


def read_header(path: Path, fields: dict[str, str]) -> bytes:
    """Return all that comes before the voxels."""
    with _open(path) as file:
        return file.read(int(float(fields["vox_offset"])))


def save_under(path: Path, header: bytes, stored: np.ndarray) -> None:
    """Write scalar voxels under the header of an input, with only their type changed in it."""
    order, changed = _byte_order(header), bytearray(header)
    struct.pack_into(f"{order}hh", changed, 70, CODES[stored.dtype.name], 8 * stored.itemsize)
    struct.pack_into(f"{order}ff", changed, 112, 1, 0)  # the slope and the intercept
    parts = changed, np.ascontiguousarray(stored, stored.dtype.newbyteorder(order)).data
    with path.open("wb") as file:  # imagecodecs compresses faster than gzip
        file.writelines([gzip_encode(b"".join(parts))] if _is_compressed(path) else parts)


def _byte_order(header: bytes) -> Literal["<", ">"]:
    return "<" if int.from_bytes(header[:4], "little") == _HEADER_BYTES else ">"


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return gzip.open(path) if _is_compressed(path) else path.open("rb")
