"""Reading a file of any format."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lure_toolkit.runtime.atomic import PathLike

from .errors import NO_DATA, RefusalError, reading
from .formats import input_format, is_store
from .names import plain_input
from .scene import Scene


def read(path: PathLike) -> Scene:
    """Read an image with its metadata.

    Parameters
    ----------
    path : str or path
        A local file in one of the formats that the manual lists, or a Zarr store.

    Returns
    -------
    Scene
        Float pixels in the file's physical units, with NaN where there is no data.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ImportError
        If its format needs an extra that is not installed.
    ValueError
        If it is damaged, is no image, holds no valid pixel or has more than 2**30 values.
    """
    check_exists(path := Path(path))
    with reading(path), plain_input(path) as name:
        scene = input_format(path).module.read(name)
        if np.isnan(scene.pixels.flat[0]) and np.isnan(scene.pixels).all():
            raise RefusalError(NO_DATA)
    return replace(scene, path=path)


def check_exists(path: Path) -> None:
    """Raise an OSError unless this is a file or a Zarr store."""
    if path.is_file() or is_store(path):
        return
    if path.is_dir():
        raise IsADirectoryError(f"{path}: is a folder; name an image file inside it")
    raise FileNotFoundError(f"{path}: no such file; check the name (only local files are read)")
