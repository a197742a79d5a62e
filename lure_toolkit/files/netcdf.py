"""NetCDF, through xarray and h5netcdf."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5netcdf
import h5py  # noqa: F401 - h5netcdf would miss it only later
import xarray as xr
from xarray.backends import H5NetCDFStore

from . import cube_writing, cubes
from .encoding import Encoding
from .errors import RefusalError
from .formats import start_of
from .header import COORDINATES, GRID
from .scene import Place, Scene
from .watching import Watch

KEEPS = GRID, COORDINATES
_STORAGE = (
    "chunksizes", "zlib", "complevel", "shuffle", "fletcher32", "_FillValue", "coordinates",
    "char_dim_name", "dtype",
)  # fmt: skip

choose_encoding = cube_writing.choose_encoding


@contextmanager
def open_groups(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the Dataset of each group. No values are read."""
    if (start := start_of(path)).startswith(b"CDF\5"):
        raise RefusalError("is NetCDF with 64-bit data (CDF-5); convert it with nccopy -k nc4")
    if start.startswith(b"CDF"):
        groups = {"/": xr.open_dataset(path, engine="scipy", **cubes.UNREAD)}
    else:
        groups = xr.open_groups(path, engine="h5netcdf", phony_dims="sort", **cubes.UNREAD)
    with ExitStack() as stack:
        for dataset in groups.values():
            stack.enter_context(dataset)
            for attributes in (dataset.attrs, *(v.attrs for v in dataset.variables.values())):
                attributes.update({key: _decoded(value) for key, value in attributes.items()})
        yield groups


def read(path: Path) -> Scene:
    """Read the variables that share the main grid as bands."""
    return cubes.read(path, open_groups)


def save(path: Path, scene: Scene, encoding: Encoding | None) -> None:
    """Write NetCDF-4, with all else that a cube came with."""
    with tile_writer(path, scene, scene.shape, encoding, 1) as write:
        write((), scene)


@contextmanager
def tile_writer(
    path: Path, sample: Scene, shape: tuple[int, ...], encoding: Encoding | None, threads: int
) -> Iterator[Callable[[Place, Scene], None]]:
    """Yield a function that writes one window."""
    with Watch() as watch, watch.open(path, "w+b") as file, h5netcdf.File(file, "w") as root:

        def open_store(group: str, dataset: Any) -> H5NetCDFStore:
            for own in dataset.variables.values():
                if (chunks := own.encoding.get("chunks")) and "chunksizes" not in own.encoding:
                    own.encoding |= {
                        "chunksizes": tuple(map(min, chunks, own.shape, strict=True)),
                        "zlib": True,
                    }
                own.encoding = {key: own.encoding[key] for key in _STORAGE if key in own.encoding}
                own.attrs = _plain(own.attrs)
            dataset.attrs = _plain(dataset.attrs)
            store = H5NetCDFStore(root, group=group, mode="w")
            # GDAL holds a CRS in one character, to which xarray would add a dimension.
            for name, own in [*dataset.data_vars.items()]:
                if own.dtype == "S1" and not own.ndim:
                    labels = dict(own.attrs)
                    fill = labels.pop("_FillValue", None)
                    added = store.ds.create_variable(name, (), "S1", own.values, fillvalue=fill)
                    added.attrs.update(labels)
                    del dataset[name]
            return store

        with cube_writing.tile_writer(open_store, sample, shape, encoding) as write:

            def write_checked(place: Place, tile: Scene) -> None:
                write(place, tile)
                watch.check()

            yield write_checked


def _decoded(value: Any) -> Any:
    """Read the characters of an attribute as UTF-8, as netCDF does. h5netcdf takes only ASCII."""
    if not isinstance(value, str):
        return value
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _plain(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return attributes that NetCDF can hold. Those of Zarr may be any JSON."""
    return {
        key: json.dumps(value) if _is_nested(value) else value for key, value in attributes.items()
    }


def _is_nested(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, list) or _is_nested(item) for item in value)
    return isinstance(value, dict | bool | None)
