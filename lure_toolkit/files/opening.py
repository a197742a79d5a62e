"""Scenes whose pixels stay in their file until a window of them is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.runtime.atomic import PathLike

from .errors import NO_DATA, reading
from .formats import FORMATS, by_suffix, input_format
from .reading import check_exists, read
from .scene import Scene

_SMALL_FILE = 2**22  # bytes; a smaller .npy file is read whole, with all the checks of `read`


def open_scene(path: PathLike) -> Scene:
    """Do as `read` does, except that the pixels of a large raster or cube stay in its file."""
    return _open_large(Path(path)) or read(path)


def open_on_demand(path: Path) -> Scene:
    """Return a scene that keeps no pixels in memory, for one of very many files."""
    if (scene := _open_large(path)) is not None:
        return scene
    is_npy = path.is_file() and by_suffix(path) is FORMATS["npy"]
    if is_npy and path.stat().st_size > _SMALL_FILE:
        with reading(path):
            return Scene(_OnDemand.of(partial(np.load, path, "r", allow_pickle=False)), path=path)
    pixels = _OnDemand.of(lambda: _read_recent(path).pixels)
    return replace(_read_recent(path), pixels=pixels, alpha=None, dicom=None)


def with_sample(scene: Scene, pixels: np.ndarray) -> Scene:
    """Return a scene with some of its pixels, by which an output's number type can be judged."""
    if np.isnan(pixels).all():
        raise ValueError(f"{scene.path}: {NO_DATA}")
    return scene.with_pixels(pixels)


def _open_large(path: Path) -> Scene | None:
    check_exists(path)
    with reading(path):
        found = input_format(path)
        is_cube = hasattr(found.module, "open_groups")
    if is_cube:
        from .cubes import open_large_cube

        return open_large_cube(path, found.module.open_groups)
    if found.module_name not in ("tiff", "envi", "gdal"):
        return None
    from .large import open_large

    return open_large(path)


@dataclass(frozen=True)
class _OnDemand:
    """An array that is loaded again for each window, since thousands cannot all stay open."""

    load: Callable[[], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, load: Callable[[], np.ndarray]) -> Any:
        return cls(load, (pixels := load()).shape, pixels.dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.array(self.load()[index])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.load(), dtype)


def _read_recent(path: Path) -> Scene:
    status = path.stat() if path.exists() else None
    return _read_version(path, status and (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=2)
def _read_version(path: Path, version: Any) -> Scene:
    return read(path)
