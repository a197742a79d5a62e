"""Reading the variables of NetCDF and Zarr as one scene, whole or a window at a time."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.images.axes import Layout
from lure_toolkit.images.bands import Band
from lure_toolkit.images.forms import labelled_image
from lure_toolkit.images.pairs import Pairs
from lure_toolkit.images.scales import scale_of_unit
from lure_toolkit.images.tiles import is_large

from . import coordinates
from .encoding import Encoding
from .errors import RefusalError, check_size, reading
from .header import COORDINATES, RasterHeader, named_bands
from .names import plain_input
from .scene import Place, Scene, pair_notes

AS_STORED = {"mask_and_scale": False, "decode_times": False, "decode_timedelta": False}
"""Options of xarray under which what is read is written back unchanged."""

UNREAD: dict[str, Any] = AS_STORED | {"cache": False, "create_default_indexes": False}
"""The options with which xarray opens a cube without reading or keeping its values."""

Opener = Callable[[Path], AbstractContextManager[dict[str, Any]]]
"""From a path to its Datasets, under the names of their groups."""

_ORDER = "TZYXC"
_STRIP_VALUES = 2**25
_SHORTEST_SIDE = 5  # the bounds of cells have sides up to four


@dataclass(frozen=True)
class Variable:
    """One variable of the image: its own letter for each axis, its bands and its encoding."""

    name: str
    letters: str
    bands: tuple[Band, ...]
    encoding: Encoding

    def index(self, axes: str, place: Place) -> Place:
        """Return the index of a window of the scene, with all of this variable's bands."""
        spans = dict(zip(axes, place, strict=False)) | {"C": slice(None)}
        return tuple(spans.get(letter, slice(None)) for letter in self.letters)

    @property
    def turn(self) -> list[int]:
        """The order in which the scene has its axes."""
        return [self.letters.index(letter) for letter in _ORDER if letter in self.letters]


@dataclass(frozen=True)
class CubeHeader:
    """The content of a file, and which of its variables are the bands of the image.

    Attributes
    ----------
    groups : dict
        Each group's Dataset.
    group : str
        The one that holds the image.
    """

    groups: dict[str, Any]
    group: str
    variables: tuple[Variable, ...]

    @cached_property
    def pairs(self) -> Pairs:
        """The bands that are complex data."""
        is_plain = all("C" not in variable.letters for variable in self.variables)
        bands = [band for variable in self.variables for band in variable.bands]
        return (
            Pairs.among(bands) if is_plain or len(self.variables) == 1 else Pairs(tuple(bands), {})
        )

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The length of each axis of the scene, under its letter."""
        first = self.variables[0]
        own = dict(zip(first.letters, self.groups[self.group][first.name].shape, strict=True))
        own["C"] = len(self.pairs.kept)
        return {c: own[c] for c in _ORDER if c in own and (c != "C" or own[c] > 1)}

    def dimension(self, letter: str) -> str:
        """Return the file's name for an axis."""
        first = self.variables[0]
        return self.groups[self.group][first.name].dims[first.letters.index(letter)]

    @property
    def frame_names(self) -> list[str]:
        """A name for each frame, such as its date."""
        names = [self.dimension(letter) for letter in "TZ" if letter in self.sizes]
        labels = [coordinates.labels_of(self.groups[self.group], name) for name in names]
        return [" ".join(each) for each in itertools.product(*labels)]

    @property
    def geometry(self) -> tuple[str, ...]:
        """What a raster would lose: all but a regular grid, and the labels of the frames."""
        dataset, own = self.groups[self.group], {variable.name for variable in self.variables}
        others = (
            variable
            for name, group in self.groups.items()
            for key, variable in group.variables.items()
            if variable.ndim and not (name == self.group and key in own | {*dataset.dims})
        )
        plane = self.dimension("Y"), self.dimension("X")
        is_irregular = plane[0] in dataset and not coordinates.transform_of(dataset, *plane)
        return (COORDINATES,) * (is_irregular or next(others, None) is not None)

    def detached(self) -> CubeHeader:
        """Return a copy that needs no file: with blanks for the image, and all else in memory."""
        dataset = self.groups[self.group].copy()
        for variable in self.variables:
            dataset[variable.name] = _blanked(dataset.variables[variable.name])
        groups = self.groups | {self.group: dataset}
        held = sum(v.size for group in groups.values() for v in group.variables.values())
        check_size(held - sum(dataset[variable.name].size for variable in self.variables))
        return replace(self, groups={name: group.compute() for name, group in groups.items()})

    def read(self, place: Place = ()) -> np.ndarray:
        """Return the pixels of a window, with all their bands."""
        axes, parts = "".join(self.sizes), []
        for variable in self.variables:
            array = self.groups[self.group].variables[variable.name]
            stored = np.asarray(array[variable.index(axes, place)].values).transpose(variable.turn)
            if stored.dtype.kind == "i" and variable.encoding.dtype.kind == "u":
                stored = stored.astype(variable.encoding.dtype)
            is_wide = stored.dtype.kind in "iu" and stored.dtype.itemsize > 2
            values = variable.encoding.decode(stored.astype(float) if is_wide else stored)
            for fill in variable.bands[0].fills[1:]:
                values[stored == fill] = np.nan
            parts.append(values if "C" in variable.letters else values[..., None])
        pixels = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        if self.pairs:
            pixels = self.pairs.join(
                pixels, [v.encoding.nodata for v in self.variables for _ in v.bands]
            )
        return pixels if "C" in axes else pixels[..., 0]


def read(path: Path, opener: Opener) -> Scene:
    """Read the whole file, so that a result can be written after it has gone."""
    with opener(path) as groups:
        check_size(sum(v.size for group in groups.values() for v in group.variables.values()))
        scene = describe(groups)
        return replace(scene, pixels=scene.header.read(), header=scene.header.detached())


def open_large_cube(path: Path, opener: Opener) -> Scene | None:
    """Return a cube that is too large to hold, and None for a smaller one."""
    with reading(path), plain_input(path) as name, opener(name) as groups:
        for variable in (v for group in groups.values() for v in group.variables.values()):
            check_size(variable.size, in_tiles=variable.ndim > 1)
        scene = describe(groups)
        check_size(*scene.shape, in_tiles=True)
        if not is_large([length for c, length in scene.header.sizes.items() if c != "C"]):
            return None
        dtype = scene.header.read((slice(1),) * len(scene.shape)).dtype
        scene = replace(scene, header=scene.header.detached(), path=path)
    pixels: Any = LargeCube(path, scene.shape, dtype, opener, scene)
    return replace(scene, pixels=pixels)


def describe(groups: dict[str, Any]) -> Scene:
    """Return a scene without its pixels. The image is the largest set of variables on one grid."""
    grids: dict[Any, list[Variable]] = defaultdict(list)
    for group, dataset in groups.items():
        for name, array in dataset.data_vars.items():
            if variable := _variable(name, array):
                dims = {
                    c: dim for c, dim in zip(variable.letters, array.dims, strict=True) if c != "C"
                }
                grids[group, *sorted(dims.items())].append(variable)
    if not grids:
        raise RefusalError("holds no image: no variable has rows and columns; check the file")

    def rank(key: Any) -> tuple[int, ...]:
        labels = [b.labelled_as_image for variable in grids[key] for b in variable.bands]
        sizes = [groups[key[0]].sizes[dim] for _, dim in key[1:]]
        is_image = any(label is not False for label in labels)
        return is_image, _is_wide(key, groups), any(labels), math.prod(sizes)

    main, *others = sorted(grids, key=rank, reverse=True)
    header = CubeHeader(groups, main[0], tuple(grids[main]))
    left = [variable.name for key in others if all(rank(key)[:2]) for variable in grids[key]]
    note = f"Left unchanged, as they have other axes than the main image: {', '.join(left)}."
    pairs, dataset = header.pairs, groups[header.group]
    bands = [
        Band(pairs.name_of(n), "amplitude") if n in pairs.partners else pairs.bands[n]
        for n in pairs.kept
    ]
    raster = RasterHeader(
        named_bands([band.name for band in bands], [band.unit for band in bands]),
        coordinates.georeference_of(
            dataset, header.variables[0].name, header.dimension("Y"), header.dimension("X")
        ),
        tags={
            str(key): str(value)
            for key, value in dataset.attrs.items()
            if key not in ("ns", "bidx")
        },
    )
    scales = {scale_of_unit(band.unit) for band in bands}
    return Scene(
        np.broadcast_to(np.float32(0), [*header.sizes.values()]),
        channel_axis=-1 if "C" in header.sizes else None,
        scale=scales.pop() if len(scales) == 1 else None,
        raster=raster,
        axes="".join(header.sizes),
        notes=(*pair_notes(pairs), *[note] * bool(left)),
        header=header,
    )


@dataclass(frozen=True)
class LargeCube:
    """The pixels of a large cube, as an array whose windows are read when it is sliced."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    opener: Opener
    like: Scene

    def __getitem__(self, index: Place) -> np.ndarray:
        with self._opened() as header, reading(self.path):
            pixels = header.read(index)
        has_bands = self.like.channel_axis is not None and len(index) == len(self.shape)
        return pixels[..., index[-1]] if has_bands else pixels

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        with reading(self.path):
            check_size(*self.shape)
        return np.asarray(self[()], dtype)

    @contextmanager
    def reader(self) -> Iterator[Callable[[Place], Scene]]:
        """Keep the file open, and yield a function from a window to its `Scene`."""
        with self._opened() as header:
            across = (self.like.axes or "").index("X")

            @lru_cache(maxsize=1)
            def read_strip(place: Place) -> np.ndarray:
                with reading(self.path):
                    return header.read(place)

            def read(place: Place) -> Scene:
                # A chunk may be as wide as the cube, so the tiles of one row share a read.
                frames = (
                    len(range(n)[span]) for n, span in zip(self.shape, place[:across], strict=False)
                )
                if math.prod((*frames, *self.shape[across:])) > _STRIP_VALUES:
                    pixels = read_strip(place)
                else:
                    pixels = read_strip(place[:across])[(slice(None),) * across + (place[across],)]
                return replace(self.like, pixels=np.array(pixels), header=None)

            yield read

    @contextmanager
    def _opened(self) -> Iterator[CubeHeader]:
        with plain_input(self.path) as name, ExitStack() as stack:
            with reading(self.path):
                groups = stack.enter_context(self.opener(name))
            yield replace(self.like.header, groups=groups)


def _blanked(array: Any) -> Any:
    """Return an xarray object with zeros that take no memory in place of its values."""
    return array.copy(data=np.broadcast_to(np.zeros((), array.dtype), array.shape), deep=False)


def _is_wide(key: Any, groups: dict[str, Any]) -> bool:
    return all(groups[key[0]].sizes[dim] >= _SHORTEST_SIDE for c, dim in key[1:] if c in "YX")


def _variable(name: str, array: Any) -> Variable | None:
    """Return a variable that has numbers in rows and columns, without reading them."""
    if array.dtype.kind not in "buifc" or not array.size or not 2 <= array.ndim <= len(_ORDER):
        return None
    image = labelled_image(_blanked(array), Layout())
    if "Y" not in image.axes.labels:
        return None
    band, dtype = image.bands[0], np.dtype(np.uint8) if array.dtype == bool else array.dtype
    dtype = dtype.newbyteorder("=")
    if str(array.attrs.get("_Unsigned")).lower() == "true" and dtype.kind == "i":
        dtype = np.dtype(f"u{dtype.itemsize}")
        band = replace(band, fills=tuple(fill % 2 ** (8 * dtype.itemsize) for fill in band.fills))
    nodata = band.fills[0] if band.fills else None
    encoding = Encoding(dtype, nodata=nodata, gain=(band.gain,), offset=(band.offset,))
    return Variable(name, image.axes.labels, image.bands, encoding)
