"""NumPy arrays, of any shape and without metadata."""

from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from .encoding import Encoding, single_precision
from .errors import RefusalError, check_size
from .scene import Scene, check_markable


def read(path: Path) -> Scene:
    """Read an array of numbers; a pickle is refused unread."""
    with path.open("rb") as file:
        major, _ = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.kind not in "biufc" or not shape or 0 in shape:
        raise RefusalError(
            f"holds {dtype} of shape {shape}, not an image; save an array of numbers"
        )
    check_size(*shape)
    encoding = Encoding(dtype.newbyteorder("="))
    return Scene(encoding.decode(np.load(path, allow_pickle=False)), encoding=encoding)


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Choose single precision unless asked otherwise."""
    encoding = Encoding(single_precision(scene.pixels) if dtype is None else dtype)
    if encoding.is_integer:
        check_markable(scene, "an integer .npy file")
    return encoding


def to_bytes(scene: Scene, encoding: Encoding) -> bytes:
    """Write the pixels alone."""
    np.save(file := BytesIO(), encoding.encode(scene.pixels), allow_pickle=False)
    return file.getvalue()
