"""NumPy arrays, of any shape and without metadata."""

import math
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from .encoding import Encoding, single_precision
from .errors import CUT_SHORT, RefusalError, check_size
from .scene import Scene, check_markable


def read(path: Path) -> Scene:
    """Read an array of numbers; a pickle is refused unread."""
    with path.open("rb") as file:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if dtype.kind not in "biufc" or not shape or 0 in shape:
            raise RefusalError(
                f"holds {dtype} of shape {shape}, not an image; save an array of numbers"
            )
        check_size(*shape)
        stored = np.fromfile(file, dtype, math.prod(shape))
    if stored.size < math.prod(shape):
        raise RefusalError(CUT_SHORT)
    encoding = Encoding(dtype.newbyteorder("="))
    stored = stored.reshape(shape, order="F" if is_fortran else "C")
    return Scene(encoding.decode(stored), encoding=encoding)


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise."""
    encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    if encoding.is_integer:
        check_markable(scene, "an integer .npy file")
    return encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write the pixels alone."""
    stored = np.ascontiguousarray(encoding.encode(scene.pixels))
    with path.open("wb") as file:  # `np.save` does not always notice a full disk
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(stored))
        file.write(stored.data)
