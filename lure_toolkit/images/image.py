"""The one form in which every input reaches the rest of the toolkit."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lure_toolkit.images.axes import ORDER, Axes, Window
from lure_toolkit.images.bands import Band, magnitude
from lure_toolkit.images.covariance import Matrix, find_matrix
from lure_toolkit.images.fills import find_fills, without_fills
from lure_toolkit.images.gaps import find_blank, find_clipping_limits
from lure_toolkit.images.scales import Scale, common_scale, quantity_of
from lure_toolkit.images.stacks import FRAME_MARGIN, LONGEST_RUN, Group, frame_axis, frame_edges
from lure_toolkit.images.tiles import TILE, Tile, is_large, spans_of, tile_edges, tiles_from
from lure_toolkit.runtime.backends import Array

_PLANES_IN_A_TILE = 4  # a stack's tile holds about as many values as so many planes of a plain one
_SMALLEST_TILE = 256


class Limits(NamedTuple):
    """The linear values at which clipping has piled pixels up; NaN where it has not."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Image:
    """An input, understood: its pixels on a linear scale, and the way back to the caller's form.

    Pixels are read when they are first asked for, so an `Image` may be larger than memory. Then use
    its `sample`, or `crop` it.

    Attributes
    ----------
    source : array_like
        The stored numbers, with the caller's axes. Anything that can be sliced will do.
    axes : Axes
    bands : tuple of Band
    mosaic : Image or None
        For a large image, windows from all over it, laid side by side.
    whole_shape : tuple of int or None
        For a mosaic, the `shape` of the image that it stands for.
    window_shape : tuple of int or None
        For a mosaic, the rows and columns of each of its windows.
    is_surveyed : bool
        Whether the bands' fills were sought in all the pixels. If not, each crop seeks more.
    known_noisy : ndarray or None
        `noisy`, for an image that was made from planes.
    known_groups : tuple of Group or None
        For a window of a stack, which of its planes go together in the whole.
    """

    source: Any = field(repr=False)
    axes: Axes
    bands: tuple[Band, ...]
    mosaic: Image | None = field(default=None, repr=False)
    whole_shape: tuple[int, ...] | None = None
    window_shape: tuple[int, ...] | None = None
    is_surveyed: bool = True
    known_noisy: Array | None = field(default=None, repr=False)
    known_groups: tuple[Group, ...] | None = field(default=None, repr=False)

    @classmethod
    def from_pixels(cls, pixels: Array, noisy: Array) -> Image:
        """Return an image of linear values and their mask, both with five axes."""
        return cls(pixels, Axes(ORDER), (Band(),) * pixels.shape[2], known_noisy=noisy)

    @classmethod
    def from_planes(cls, planes: Array, noisy: Array) -> Image:
        """Return an image of one band from linear values and their mask, both with three axes."""
        return cls(planes, Axes("ZYX"), (Band(),), known_noisy=noisy)

    # What is known without reading it.

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The numbers of times, slices, bands, rows and columns."""
        return self.axes.shape_of(self.source.shape)

    @property
    def unnamed_planes(self) -> int | None:
        """The length of an axis that was taken for slices though it might hold bands, if any."""
        return self.shape[1] if self.axes.is_guess and self.shape[2] == 1 else None

    @property
    def scale(self) -> Scale | None:
        """The scale of the bands that have noise."""
        return common_scale(band.scale for band in self.bands if band.has_noise)

    @property
    def is_complex(self) -> bool:
        """Whether the source is complex, so that its magnitude is used."""
        return self.source.dtype.kind == "c"

    @property
    def result_type(self) -> type:
        """Single precision for such a source, and otherwise double."""
        return np.float32 if self.source.dtype in (np.float32, np.complex64) else np.float64

    @property
    def is_lazy(self) -> bool:
        """Whether the source is a Dask array."""
        return is_lazy(self.source)

    @property
    def is_in_memory(self) -> bool:
        """Whether the source is a NumPy array."""
        return isinstance(self.source, np.ndarray)

    @cached_property
    def is_large(self) -> bool:
        """Whether it is better measured on a sample, and denoised in tiles."""
        times, slices, _, rows, columns = self.shape
        is_large_stack = self.is_stack and math.prod(self.shape) > _PLANES_IN_A_TILE * TILE**2
        is_held = self.is_in_memory
        return is_large_stack or is_large((1 if is_held else times * slices, rows, columns))

    @cached_property
    def is_stack(self) -> bool:
        """Whether it has several planes with noise, which may help each other."""
        planes = math.prod(self.shape[:2]) * sum(band.has_noise for band in self.bands)
        return self.axes.stack is not False and planes > 1 and self.matrix is None

    @cached_property
    def matrix(self) -> Matrix | None:
        """The bands that form a polarimetric matrix, if any do."""
        return find_matrix(self.bands)

    @property
    def planes_in_a_run(self) -> int:
        """How many planes are filtered together at most: 1 unless it is a stack."""
        return min(max(self.shape[:2]), LONGEST_RUN) * self.shape[2] if self.is_stack else 1

    @property
    def sample(self) -> Image:
        """The image itself or, if it is large, the mosaic that stands for it."""
        return self.mosaic or self

    @property
    def share(self) -> float:
        """The share of the whole image's pixels that this one holds: 1 unless it is a mosaic."""
        return math.prod(self.shape) / math.prod(self.whole_shape or self.shape)

    # Its pixels.

    @cached_property
    def stored(self) -> Array:
        """The caller's numbers as floats with five axes, and NaN where masked or infinite."""
        return np.ascontiguousarray(self.axes.to_order(as_floats(self.source)))

    @cached_property
    def pixels(self) -> Array:
        """Linear float64 values in the image's `shape`, with NaN for no data. Never change them."""
        return self._decode(self.stored)

    @cached_property
    def planes(self) -> Array:
        """`pixels` as (planes, rows, columns), in which the band changes fastest."""
        return self.pixels.reshape(-1, *self.shape[3:])

    @cached_property
    def noisy(self) -> Array:
        """Marks the pixels of `planes` that carry noise.

        The others are gaps, constant regions, still parts of a loop, or bands without noise.
        """
        if self.known_noisy is not None:
            return self.known_noisy.reshape(self.planes.shape)
        planes, has_noise = self.planes, [band.has_noise for band in self.bands]
        if all(has_noise) and len(has_noise) in (1, len(planes)):
            return ~(np.isnan(planes) | find_blank(planes))
        # To find what stands still, the frames of each band must follow each other.
        by_band = np.arange(len(planes)).reshape(-1, len(has_noise)).T[has_noise].ravel()
        noisy, planes = np.zeros(planes.shape, bool), planes[by_band]
        if by_band.size:
            noisy[by_band] = ~(np.isnan(planes) | find_blank(planes))
        return noisy

    @property
    def noisy_planes(self) -> Array:
        """A copy of `planes` with NaN wherever there is no noise."""
        return np.where(self.noisy, self.planes, np.nan)

    @property
    def is_noise_free(self) -> bool:
        """Whether it holds data, but only constant regions or a mask of two values."""
        if not (values := self.planes[self.noisy]).size:
            return not np.isnan(self.planes).all()
        low, high = values.min(), values.max()
        return bool((low == high or values.size > 2) and np.all((values == low) | (values == high)))

    @cached_property
    def limits(self) -> tuple[Limits, ...]:
        """The clipping limits of each band."""
        planes, count = self.planes if self.noisy.all() else self.noisy_planes, len(self.bands)
        return tuple(Limits(*find_clipping_limits(planes[i::count])) for i in range(count))

    @cached_property
    def is_clipped(self) -> bool:
        """Whether any band has a clipping limit."""
        return not np.isnan(self.limits).all()

    def clip(self, planes: Array) -> Array:
        """Return `planes` within the limits, as the noisy pixels of this image were stored."""
        if not self.is_clipped:
            return planes
        low, high = np.transpose(self.limits)[:, :, None, None]
        clipped = np.fmin(np.fmax(planes.reshape(self.shape), low), high)
        return np.where(self.noisy, clipped.reshape(planes.shape), planes)

    @property
    def saturated_share(self) -> float:
        """The share of the pixels that lie in solid regions at the upper limit."""
        highs = np.array([limits.high for limits in self.limits])[:, None, None]
        is_solid = (self.pixels == highs).reshape(self.planes.shape) & ~self.noisy
        return float(is_solid.sum() / max(np.count_nonzero(~np.isnan(self.planes)), 1))

    def clipped(self, end: str) -> Array:
        """Mark the noisy pixels of `planes` that lie at the "low" or at the "high" limit."""
        limits = np.array([getattr(limits, end) for limits in self.limits])
        return (self.pixels == limits[:, None, None]).reshape(self.planes.shape) & self.noisy

    def values(self) -> Array:
        """Return the planes of the bands with noise in the caller's units, with NaN for no data."""
        bands = [b.unpack(self.stored[:, :, i]) for i, b in enumerate(self.bands) if b.has_noise]
        return _join_bands(bands).reshape(-1, *self.shape[3:])

    def _decode(self, stored: Array) -> Array:
        decoded, is_plain = [], True
        for index, band in enumerate(self.bands):
            values = view = stored[:, :, index]
            if not (self.is_surveyed or self.is_complex):
                values = without_fills(values, band.fills)
                values = without_fills(values, find_fills(values))
            decoded.append(band.decode(values))
            is_plain &= decoded[-1] is view
        return np.ascontiguousarray(stored if is_plain else _join_bands(decoded), float)

    # Its parts.

    def edges(self, side: int | None = None) -> list[list[int]]:
        """Return where each of the five axes is cut. A stack is cut into runs, and not frames.

        By default the side is that of a tile, which is smaller the more planes a run has.
        """
        halvings = max(math.ceil(math.log(self.planes_in_a_run / _PLANES_IN_A_TILE, 4)), 0)
        side = side or max(TILE >> halvings, _SMALLEST_TILE)
        frames = [[*range(length + 1)] for length in self.shape[:2]]
        if self.is_stack:
            axis = frame_axis(self.shape)
            frames[axis] = frame_edges(self.shape[axis])
        return [*frames, [0, self.shape[2]], *tile_edges(self.shape[3:], side)]

    def margins(self, margin: int, joins_planes: bool) -> list[int]:
        """Return a tile's context along each of the five axes, given that within a plane."""
        margins = [0, 0, 0, margin, margin]
        margins[frame_axis(self.shape)] = FRAME_MARGIN * (joins_planes and self.is_stack)
        return margins

    def tiles(self, margin: int, joins_planes: bool = False) -> list[Tile]:
        """Return tiles over the five axes, each with its context."""
        margins = self.margins(margin, joins_planes)
        return tiles_from([*map(spans_of, self.edges(), margins, strict=True)])

    def windows(self, side: int, bands: int | None = None) -> list[Window]:
        """Cut it into windows of about `side`² pixels, with so many bands or else all."""
        edges = self.edges(side)
        edges[2] = [*range(0, self.shape[2] + 1, bands or self.shape[2])]
        cuts = ([slice(*pair) for pair in itertools.pairwise(along)] for along in edges)
        return [*itertools.starmap(Window, itertools.product(*cuts))]

    def crop(self, window: Window) -> Image:
        """Return a window of the image. Only that part of the source is read."""
        source, noisy = self.source[self.axes.index(window)], self.known_noisy
        source = source.compute() if is_lazy(source) else source
        noisy = None if noisy is None else noisy.reshape(self.shape)[window]
        bands = self.bands[window.bands]
        return Image(source, self.axes, bands, is_surveyed=self.is_surveyed, known_noisy=noisy)

    def excerpt(self, window: Window, noisy: Array, groups: tuple[Group, ...]) -> Image:
        """Return a window of linear values, which keeps what only the whole image could show."""
        source = self.axes.from_order(self.pixels[window].copy())
        bands = tuple(Band(has_noise=band.has_noise) for band in self.bands[window.bands])
        excerpt = Image(source, self.axes, bands, known_noisy=noisy, known_groups=groups)
        vars(excerpt)["limits"] = self.limits[window.bands]
        return excerpt

    def band(self, index: int) -> Image:
        """Return one band of an image that is in memory, with its scale and its noisy pixels."""
        part, band = (
            np.s_[index :: len(self.bands)],
            Band(scale=quantity_of(self.bands[index].scale)),
        )
        shape, axes = (*self.shape[:2], 1, *self.shape[3:]), Axes(ORDER, stack=self.axes.stack)
        return Image(self.planes[part].reshape(shape), axes, (band,), known_noisy=self.noisy[part])

    def span(self) -> Image:
        """Return what the noise and the risk are measured on: itself, or its `matrix`'s trace."""
        if self.matrix is None:
            return self
        total = self.pixels[:, :, self.matrix.diagonal].sum(axis=2, keepdims=True)
        whole = self.whole_shape and (*self.whole_shape[:2], 1, *self.whole_shape[3:])
        bands = (Band(scale="intensity"),)
        return Image(total, Axes(ORDER), bands, whole_shape=whole, window_shape=self.window_shape)

    def apart(self) -> Image:
        """Return the image with planes that do not help each other."""
        if not self.is_stack:
            return self
        mosaic = self.mosaic and self.mosaic.apart()
        return replace(self, axes=replace(self.axes, stack=False), mosaic=mosaic)

    def with_bands(self, bands: tuple[Band, ...]) -> Image:
        """Return the image with other bands, without reading its source again."""
        if bands == self.bands:
            return self
        other = replace(self, bands=bands)
        if "stored" in vars(self):
            vars(other)["stored"] = self.stored
        return other

    def with_source(self, source: Any) -> Image:
        """Return the image that other stored numbers with these axes and bands make."""
        return replace(self, source=source, mosaic=None, known_noisy=None, known_groups=None)

    # Between its planes and the caller's arrays.

    def restore(self, planes: Array) -> Array:
        """Return a result for `planes` with the caller's axes, scale and precision.

        Gaps, bands without noise and other pixels that were left alone get their stored numbers.
        """
        pixels = planes.reshape(self.shape)
        is_plain, encoded = all(band.is_plain for band in self.bands), pixels
        if not is_plain:
            encoded = _join_bands([b.encode(pixels[:, :, i]) for i, b in enumerate(self.bands)])
        if not is_plain or np.isnan(self.pixels).any():
            has_noise = np.array([band.has_noise for band in self.bands])[:, None, None]
            is_kept = np.isnan(self.pixels) | (pixels == self.pixels) | ~has_noise
            encoded = np.where(is_kept, magnitude(self.stored), encoded)
        return self.axes.from_order(encoded.astype(self.result_type, copy=False))

    def unchanged(self) -> Any:
        """Return what `restore` gives where nothing is done, without reading a lazy source."""
        source = self.source if self.is_lazy else as_floats(self.source)
        return magnitude(source).astype(self.result_type)

    def to_planes(self, array: Any) -> Array:
        """Return an array with the caller's axes, such as weights, in the shape of `planes`."""
        ordered = self.axes.to_order(np.broadcast_to(array, self.source.shape))
        return ordered.reshape(-1, *self.shape[3:])

    def map_arrays(self, function: Callable[..., Array], *planes: Array) -> Array:
        """Apply a function to planes as the caller knows them: an array, or each variable."""
        arrays = [self.axes.from_order(values.reshape(self.shape)) for values in planes]
        if not self.axes.holds_variables:
            return self.to_planes(function(*arrays))
        each = zip(self.bands, *arrays, strict=True)
        return self.to_planes([function(*a) if band.has_noise else a[0] for band, *a in each])

    def map_planes(self, function: Callable[[Array], Array], planes: Array) -> Array:
        """Apply a function to each plane whose band has noise."""
        each = zip(planes, itertools.cycle(self.bands))
        results = [function(plane) if band.has_noise else plane for plane, band in each]
        return np.asarray(results[0])[None] if len(results) == 1 else np.stack(results)

    def map_noisy_bands(self, function: Callable[[Array, Image], Array], planes: Array) -> Array:
        """Apply a function of (planes, image) as if the bands without noise were not there."""
        has_noise = [band.has_noise for band in self.bands]
        if all(has_noise):
            return function(planes, self)
        result, chosen = planes.copy(), np.resize(has_noise, len(planes))
        source = self.axes.from_order(self.stored[:, :, has_noise])
        bands = tuple(itertools.compress(self.bands, has_noise))
        others = replace(self.with_source(source), bands=bands, known_noisy=self.noisy[chosen])
        result[chosen] = function(planes[chosen], others)
        return result

    def dither(self, planes: Array, rng: np.random.Generator) -> Array:
        """Spread `planes` evenly over the step to which the stored numbers were rounded."""
        levels = np.unique(magnitude(self.stored)[self.noisy.reshape(self.shape)])
        step = np.median(np.diff(levels)) if levels.size > 1 else 0
        pixels, shifts = planes.reshape(self.shape), step * rng.uniform(-0.5, 0.5, self.shape)
        dithered = [
            band.decode(band.encode(pixels[:, :, index]) + shifts[:, :, index])
            for index, band in enumerate(self.bands)
        ]
        return _join_bands(dithered).reshape(planes.shape)


def as_floats(array: Any) -> Array:
    """Return floats in the array's own units, with NaN where it is masked or infinite.

    Single precision and complex values stay as they are, and all else becomes float64. The result
    may share memory with `array`.
    """
    array = array.compute() if is_lazy(array) else array
    values = np.asarray(array)
    if values.dtype.kind != "c":
        values = values.astype(np.float32 if values.dtype == np.float32 else float, copy=False)
    missing = np.isinf(values)
    if np.ma.isMaskedArray(array):
        missing = missing | np.ma.getmaskarray(array)
    return np.where(missing, np.nan, values) if missing.any() else values


def is_lazy(array: Any) -> bool:
    """Whether this is a Dask array, or an xarray object that holds one."""
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def _join_bands(bands: list[Array]) -> Array:
    return bands[0][:, :, None] if len(bands) == 1 else np.stack(bands, axis=2)
