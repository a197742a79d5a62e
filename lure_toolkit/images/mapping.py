"""Applying a function to an image: whole, tile by tile, or lazily on Dask."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lure_toolkit.images.axes import Window
from lure_toolkit.images.image import Image
from lure_toolkit.images.tiles import Tile, tile_edges, tiles_of
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.threads import in_threads, on_worker

ImageFunction = Callable[[Image], Array]
"""From an image to a result in the shape of its `planes`."""


def map_image(
    image: Image, function: ImageFunction, margin: int, is_thread_safe: bool, survey: Any = None
) -> Any:
    """Return the function's result with the caller's axes and units.

    Parameters
    ----------
    image : Image
        A Dask array gives a lazy result in the same chunks. Another large image is done in tiles
        on all cores if the function is thread-safe.
    function : callable
    margin : int
        The context that a tile gets, in pixels.
    is_thread_safe : bool
        If not, the function is never called by two threads at once.
    survey : dask.delayed, optional
        From `survey_later`.
    """
    if image.is_lazy:
        return _map_lazily(image, function, margin, is_thread_safe, survey)
    if survey is not None:
        image = survey.compute()(image)
    if not (image.is_large and is_thread_safe):
        return image.restore(function(image))
    result = np.empty(image.source.shape, image.result_type)

    def fill(tile: Tile) -> None:
        crop = image.crop(plane_window(tile.seen))
        result[image.axes.index(plane_window(tile.kept))] = map_tile(crop, function, tile.centre)

    in_threads(fill, tiles_of(image.shape[3:], margin))
    return result


def map_tile(tile: Image, function: ImageFunction, centre: tuple[slice, slice]) -> Array:
    """Return the result for a tile's centre. The function is not called if that has no noise."""
    result = tile.restore(function(tile)) if tile.noisy[:, *centre].any() else tile.unchanged()
    return result[tile.axes.index(plane_window(centre))]


def plane_window(place: tuple[slice, slice]) -> Window:
    """Return the window of these rows and columns, in every frame and band."""
    return Window(rows=place[0], columns=place[1])


def _map_lazily(
    image: Image, function: ImageFunction, margin: int, is_thread_safe: bool, survey: Any
) -> Any:
    from dask.base import tokenize

    rows, columns = (tuple(np.diff(edges).tolist()) for edges in tile_edges(image.shape[3:]))
    frames = 1 if image.is_large else -1  # as they were scored: a mosaic has one frame
    chunks = {"T": frames, "Z": frames, "C": -1, "Y": rows, "X": columns}
    tiled = image.source.rechunk(tuple(chunks[label] for label in image.axes.labels))
    depths = {
        axis: margin * (label in "YX" and tiled.numblocks[axis] > 1)
        for axis, label in enumerate(image.axes.labels)
    }
    label = partial(Image, axes=image.axes, bands=image.bands, is_surveyed=image.is_surveyed)
    work = partial(_map_block, label, function, is_thread_safe)
    result = tiled.map_overlap(
        work,
        depth=depths,
        boundary="none",
        meta=image.source._meta.real.astype(image.result_type),
        name=f"denoise-{tokenize(image.source, work, margin, survey)}",
        survey=survey,
    )
    return result.rechunk(image.source.chunks)


def _map_block(
    label: Callable[[Any], Image],
    function: ImageFunction,
    is_thread_safe: bool,
    block: Array,
    survey: Callable[[Image], Image] | None,
) -> Array:
    tile = label(block) if survey is None else survey(label(block))
    work = partial(map_tile, function=function, centre=np.s_[:, :])
    result = on_worker(work, is_thread_safe, tile)
    return np.ma.masked_invalid(result) if np.ma.isMaskedArray(block) else result
