"""Writing a scene as the variables of NetCDF or Zarr, whole or a window at a time."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from lure_toolkit.images.bands import Band

from .coordinates import as_coordinates
from .cubes import CubeHeader, Variable
from .encoding import USE_FLOATS, Encoding, has_gaps
from .errors import RefusalError
from .scene import Place, Scene, as_standard, check_fit, frame_axes

_DIMENSIONS = {"T": "time", "Z": "z", "Y": "y", "X": "x"}
_PACKING = "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"
_RANGES = "valid_range", "valid_min", "valid_max"
_CHUNK = 256  # the side of the smallest tile


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding | None:
    """Return None, for each variable to keep its own type, unless another is asked for."""
    pixels, _ = as_standard(scene)
    encoding = None if dtype is None else Encoding(dtype)
    for variable, values in _split(_layout(scene, scene.shape, encoding), pixels):
        if variable.encoding.is_integer or values.dtype.kind == "c":
            source = variable.encoding if dtype is None else scene.encoding
            check_fit(Scene(values, encoding=source), variable.encoding)
    return encoding


@contextmanager
def tile_writer(
    open_store: Callable[[str, dict[str, Any]], Any],
    like: Scene,
    shape: tuple[int, ...],
    encoding: Encoding | None,
) -> Iterator[Callable[[Place, Scene], None]]:
    """Write all but the image, and yield a function that writes one window of that.

    `open_store` takes the name of a group and its variables, and gives a store of xarray.
    """
    header, axes = _layout(like, shape, encoding), frame_axes(like) + "YX"
    with ExitStack() as stack:
        for name, dataset in header.groups.items():
            dataset = dataset.copy()
            for own in dataset.variables.values():
                if "_FillValue" not in own.attrs:  # xarray would add one
                    own.encoding.setdefault("_FillValue", None)
                if isinstance(like.header, CubeHeader):  # and would name all coordinates
                    own.encoding.setdefault("coordinates", None)
            store = stack.enter_context(closing(open_store(name, dataset)))
            unlimited = dataset.encoding.get("unlimited_dims")
            blanks = [dataset[v.name].data for v in header.variables if name == header.group]
            dataset.dump_to_store(store, writer=_AllBut(blanks), unlimited_dims=unlimited)
            if name == header.group:
                targets = store.ds

        def write(place: Place, tile: Scene) -> None:
            for variable, values in _split(header, as_standard(tile)[0]):
                target = targets[variable.name]
                stored = variable.encoding.encode(values).transpose(
                    np.argsort(_turn(variable, axes))
                )
                target[variable.index(axes, place)] = stored.astype(target.dtype, copy=False)

        yield write


class _AllBut:
    """Writes the arrays that xarray hands it, except the blanks that stand for the image."""

    def __init__(self, blanks: list[np.ndarray]) -> None:
        self._blanks = blanks

    def add(self, source: Any, target: Any, region: Any = None) -> None:
        if not any(np.may_share_memory(source, blank) for blank in self._blanks):
            target[region or ...] = source


def _turn(variable: Variable, axes: str) -> list[int]:
    return [variable.letters.index(letter) for letter in axes + "C" if letter in variable.letters]


def _split(header: CubeHeader, pixels: np.ndarray) -> Iterator[tuple[Variable, np.ndarray]]:
    """Yield each variable with its own bands of the pixels."""
    start = 0
    for variable in header.variables:
        values = pixels[..., start : (start := start + len(variable.bands))]
        encoding = variable.encoding
        if encoding.is_integer and encoding.nodata is None and has_gaps(values):
            raise RefusalError(f"{variable.name} has no fill value for its gaps; {USE_FLOATS}")
        yield variable, values if "C" in variable.letters else values[..., 0]


def _layout(like: Scene, shape: tuple[int, ...], encoding: Encoding | None) -> CubeHeader:
    """Return the content of the output, with blanks for the variables of the image."""
    header = like.header if isinstance(like.header, CubeHeader) else _new_header(like, shape)
    dataset, variables = header.groups[header.group].copy(), header.variables
    if header.pairs:
        dataset, variables = _with_amplitudes(dataset, header)
    written = []
    for variable in variables:
        own = dataset.variables[variable.name].copy(deep=False)
        own.attrs.pop("actual_range", None)
        is_image = any(band.labelled_as_image is not False for band in variable.bands)
        is_asked = encoding is not None and is_image and encoding.dtype != own.dtype
        if is_asked or variable.encoding.dtype.kind == "c":
            variable, own = _retyped(variable, own, encoding.dtype if encoding else np.dtype("f4"))
        if shape != like.shape:
            own.encoding = _with_small_chunks(own, variable.letters)
        dataset[variable.name] = own
        written.append(variable)
    return CubeHeader(header.groups | {header.group: dataset}, header.group, tuple(written))


def _with_amplitudes(dataset: Any, header: CubeHeader) -> tuple[Any, tuple[Variable, ...]]:
    """Return the content with one band, marked as complex, in place of each pair."""
    pairs, first = header.pairs, header.variables[0]
    names = [pairs.name_of(n) if n in pairs.partners else pairs.bands[n].name for n in pairs.kept]
    joined = Encoding(np.dtype(np.complex64))
    if "C" in first.letters:
        axis = header.dimension("C")
        dataset = dataset.isel({axis: pairs.kept}).assign_coords({axis: names})
        dataset[first.name].attrs.pop("long_name", None)
        return dataset, (replace(first, bands=tuple(map(Band, names)), encoding=joined),)
    variables = list(header.variables)
    for real, imaginary in pairs.partners.items():
        i, name = variables[real], pairs.name_of(real)
        dataset = dataset.drop_vars(variables[imaginary].name).rename({i.name: name})
        labels = {key: value for key, value in dataset[name].attrs.items() if key != "long_name"}
        dataset[name].attrs = labels | {"units": "amplitude"}
        variables[real] = replace(i, name=name, encoding=joined)
    return dataset, tuple(variables[number] for number in pairs.kept)


def _with_small_chunks(own: Any, letters: str) -> dict[str, Any]:
    """Return a variable's storage with chunks that no tile has to write twice."""
    chunks = tuple(
        min(n, _CHUNK) if c in "YX" else 1 for c, n in zip(letters, own.shape, strict=True)
    )
    keys = [key for key in ("chunks", "chunksizes") if own.encoding.get(key)]
    return {key: value for key, value in own.encoding.items() if key != "shards"} | dict.fromkeys(
        keys, chunks
    )


def _retyped(variable: Variable, own: Any, dtype: np.dtype) -> tuple[Variable, Any]:
    """Return a variable that holds its values themselves, in another type."""
    encoding, nodata = Encoding(dtype), variable.encoding.nodata
    stale = _PACKING + _RANGES * variable.encoding.is_scaled
    labels = {key: value for key, value in own.attrs.items() if key not in stale}
    if not encoding.is_integer:
        labels["_FillValue"] = dtype.type(math.nan)
    elif nodata is not None and encoding.holds(nodata):
        encoding, labels["_FillValue"] = replace(encoding, nodata=nodata), dtype.type(nodata)
    typed = "dtype", "fill_value", "_FillValue", "serializer", "filters"
    storage = {key: value for key, value in own.encoding.items() if key not in typed}
    retyped = xr.Variable(own.dims, _blank(own.shape, dtype), labels, storage)
    return replace(variable, encoding=encoding), retyped


def _new_header(like: Scene, shape: tuple[int, ...]) -> CubeHeader:
    """Return a variable of floats for each band of a scene that came from another format."""
    pixels, frames = as_standard(like)
    sizes = pixels.shape[:-1] if shape == like.shape else shape[: pixels.ndim - 1]
    letters, count = frames + "YX", pixels.shape[-1]
    places = as_coordinates(like.raster, *sizes[-2:]) if like.raster else {}
    dataset = xr.Dataset(coords=places, attrs=like.raster.tags if like.raster else {})
    chunks = (*[1] * len(frames), *(min(length, _CHUNK) for length in sizes[-2:]))
    storage = {"chunks": chunks, "chunksizes": chunks, "zlib": True, "complevel": 1}
    variables = []
    for number, band in enumerate(like.bands or (Band(),) * count, 1):
        name = re.sub(r"[^\w.+-]+", "_", band.name or "").strip("_.+-")
        if not name or name in dataset.variables or name in _DIMENSIONS.values():
            name = f"band_{number}" if count > 1 else "image"
        labels = {"_FillValue": np.float32(math.nan), "long_name": band.name, "units": band.unit}
        labels["grid_mapping"] = "spatial_ref" if places else None
        labels = {key: value for key, value in labels.items() if value is not None}
        dims = [_DIMENSIONS[letter] for letter in letters]
        dataset[name] = xr.Variable(dims, _blank(sizes, np.dtype("f4")), labels, storage)
        variables.append(Variable(name, letters, (Band(),), Encoding(np.dtype("f4"))))
    return CubeHeader({"/": dataset}, "/", tuple(variables))


def _blank(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return np.broadcast_to(np.zeros((), dtype), shape)
