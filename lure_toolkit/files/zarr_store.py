"""Zarr, through xarray."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xarray as xr
import zarr
from xarray.backends import ZarrStore
from zarr.storage import LocalStore

from . import cube_writing, cubes
from .encoding import Encoding
from .errors import RefusalError
from .header import COORDINATES, GRID
from .scene import Place, Scene

KEEPS = GRID, COORDINATES
_VERSION = "zarr_format"

choose_encoding = cube_writing.choose_encoding


@contextmanager
def open_groups(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the Dataset of each group. No values are read."""
    store = LocalStore(path, read_only=True)
    if not _is_group(path):
        raise RefusalError("is a bare Zarr array; save it with xarray, or as a .npy file")
    root = zarr.open_group(store, mode="r", use_consolidated=False)
    for name, member in root.members(max_depth=None):
        if isinstance(member, zarr.Array):
            _check_array(name, member)
    groups = xr.open_groups(store, engine="zarr", consolidated=False, **cubes.UNREAD)
    # Zarr lists its arrays in another order each time, and bands need the same one.
    groups = {
        name: groups[name][sorted(groups[name].variables, key=str)] for name in sorted(groups)
    }
    groups["/"].encoding[_VERSION] = root.metadata.zarr_format
    yield groups


def read(path: Path) -> Scene:
    """Read the variables that share the main grid as bands."""
    return cubes.read(path, open_groups)


def save(path: Path, scene: Scene, encoding: Encoding | None) -> None:
    """Write a store of the input's version, with all else that a cube came with."""
    with tile_writer(path, scene, scene.shape, encoding, 1) as write:
        write((), scene)


@contextmanager
def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding | None, threads: int
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window."""
    groups = getattr(sample.header, "groups", None)
    version, store = groups["/"].encoding.get(_VERSION) if groups else None, LocalStore(path)

    def open_store(group: str, dataset: Any) -> ZarrStore:
        dataset.encoding.pop("unlimited_dims", None)
        for own in dataset.variables.values():
            if chunks := own.encoding.get("chunksizes"):
                own.encoding.setdefault("chunks", chunks)
        return ZarrStore.open_group(store, "a", group=group, zarr_format=version)

    with cube_writing.tile_writer(open_store, sample, shape, encoding) as write:
        yield write
    zarr.consolidate_metadata(store)


def _is_group(path: Path) -> bool:
    if (path / "zarr.json").exists():
        return json.loads((path / "zarr.json").read_bytes()).get("node_type") == "group"
    return not (path / ".zarray").exists()


def _check_array(name: str, array: Any) -> None:
    """Refuse, before any value is read, what would run code or what xarray cannot name."""
    if "pickle" in repr((array.filters, array.compressors, array.serializer)).lower():
        raise RefusalError(f"its array {name} holds a pickle; save it as numbers or text")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    if array.ndim and not names:
        raise RefusalError(f"its array {name} has no names for its axes; save it with xarray")
