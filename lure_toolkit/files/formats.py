"""Reading and writing, by the suffix of a file's name.

A format is a module with ``read(path)``, ``choose_encoding(scene, dtype)``, which refuses what
the format cannot hold, and ``to_bytes(scene, encoding)``. It is imported when first used.
"""

import importlib
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lure_toolkit.runtime.atomic import PathLike, atomic_path, check_target

from .encoding import Encoding
from .errors import NO_DATA, RefusalError, explained
from .scene import Scene, check_fit

FORMATS = {
    ".tif": "tiff",
    ".tiff": "tiff",
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".npy": "npy",
    ".dcm": "dicom",
    ".dicom": "dicom",
}
IMAGE_SUFFIXES = tuple(FORMATS)
"""The suffixes, in lower case, of the files to pick up from a folder."""

UNREADABLE = "cannot be read", "it is cut short, damaged or no image, so copy or export it again"
UNWRITABLE = "cannot be written", "try a float .tif or .npy file"


def read(path: PathLike) -> Scene:
    """Read an image with its metadata.

    Parameters
    ----------
    path : str or path
        A local TIFF, PNG, JPEG, .npy or DICOM file, or another raster that GDAL reads.

    Returns
    -------
    Scene
        Float pixels in the file's physical units, with NaN where there is no data.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is damaged, is no image, holds no valid pixel or has more than 2**30 values.
    """
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path}: is a folder; name an image file inside it")
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file; check the name (only local files are read)")
    with explained(path, *UNREADABLE):
        with path.open("rb") as file:
            start = file.read(132)
        if not start:
            raise RefusalError("the file is empty; copy or export it again")
        name = "dicom" if start[128:] == b"DICM" else FORMATS.get(path.suffix.lower(), "gdal")
        scene = _load(name).read(path.absolute())
        if np.isnan(scene.pixels).all():
            raise RefusalError(NO_DATA)
    return replace(scene, path=path)


def write(
    path: PathLike,
    image: ArrayLike,
    *,
    like: Scene | None = None,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write an image whole, or not at all.

    Parameters
    ----------
    path : str or path
        The output. Its suffix chooses the format.
    image : array_like or Scene
        Values in physical units. NaN, or a masked array's mask, means no data.
    like : Scene, optional
        A scene of the same shape, whose metadata is carried over. By default `image` itself.
    dtype : dtype, optional
        By default TIFF and .npy are float32, and PNG and DICOM keep the depth of `like`.
    overwrite : bool
        Replace an existing file instead of raising FileExistsError.

    Raises
    ------
    ValueError
        If the format or `dtype` cannot hold the image.
    """
    path = Path(path)
    if like is None:
        like = image if isinstance(image, Scene) else Scene(np.asarray(image))
    check_target(path, overwrite=overwrite)
    with explained(path, *UNWRITABLE):
        scene = like.with_pixels(image.pixels if isinstance(image, Scene) else image)
        if scene.shape != like.shape:
            raise RefusalError(
                f"the image is {scene.shape} and `like` is {like.shape}; leave `like` out"
            )
        module = _output_format(path, scene)
        # The libraries write to memory, since not all of them notice a full disk.
        content = module.to_bytes(scene, choose_encoding(module, scene, dtype))
    with atomic_path(path, overwrite=overwrite) as temporary, explained(path, *UNWRITABLE):
        temporary.write_bytes(content)


def check_output(path: PathLike, *, like: Scene | None = None, overwrite: bool = False) -> None:
    """Raise now what `write` would raise for an image that resembles `like`.

    Parameters
    ----------
    path : str or path
        The output to come.
    like : Scene, optional
        The input. If it is complex, the output is taken to be its magnitude.
    overwrite : bool
        Allow an existing file.
    """
    path = Path(path)
    check_target(path, overwrite=overwrite)
    with explained(path, *UNWRITABLE):
        module = _output_format(path, like)
        if like is not None:
            real = like.with_pixels(np.abs(like.pixels)) if np.iscomplexobj(like.pixels) else like
            choose_encoding(module, real, None)


def is_tiff(path: Path) -> bool:
    """Whether this names a TIFF."""
    return FORMATS.get(path.suffix.lower()) == "tiff"


def _load(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


def _output_format(path: Path, like: Scene | None) -> ModuleType:
    suffix = path.suffix.lower()
    if like is not None and like.dicom is not None and not suffix.strip(".0123456789"):
        return _load("dicom")  # scanners name their files IM0001, or by a dotted UID
    if suffix not in FORMATS:
        raise RefusalError(f"the suffix names no format to write; use {', '.join(FORMATS)}")
    return _load(FORMATS[suffix])


def choose_encoding(module: ModuleType, scene: Scene, dtype: DTypeLike | None) -> Encoding:
    """Return how a format is to store the scene, or refuse."""
    if not scene.pixels.size or not scene.shape:
        raise RefusalError(f"an array of shape {scene.shape} is no image; pass one with pixels")
    if dtype is not None and np.dtype(dtype).kind not in "iufc":
        raise RefusalError(f"{np.dtype(dtype)} is no type for pixels; ask for float32 or uint16")
    encoding = module.choose_encoding(scene, None if dtype is None else np.dtype(dtype))
    check_fit(scene, encoding)
    return encoding
