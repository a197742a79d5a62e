"""Applying a function to an image: whole, tile by tile, or lazily on Dask."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lure_toolkit.images.axes import ORDER, Window
from lure_toolkit.images.image import Image
from lure_toolkit.images.tiles import Tile
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.threads import in_threads, on_worker

ImageFunction = Callable[[Image], Array]
"""From an image to a result in the shape of its `planes`."""


class Context(NamedTuple):
    """What a function needs of a tile.

    Attributes
    ----------
    margin : int
        The context within a plane, in pixels.
    joins_planes : bool
        Whether it also needs the neighbouring frames of a stack.
    is_thread_safe : bool
        If not, it is never called by two threads at once.
    """

    margin: int = 0
    joins_planes: bool = False
    is_thread_safe: bool = True


def map_image(image: Image, function: ImageFunction, context: Context, survey: Any = None) -> Any:
    """Return the function's result with the caller's axes and units.

    Parameters
    ----------
    image : Image
        A Dask array gives a lazy result in the same chunks. Another large image is done in tiles
        on all cores if the function is thread-safe.
    function : callable
    context : Context
    survey : dask.delayed, optional
        From `survey_later`.
    """
    if image.is_lazy:
        return _map_lazily(image, function, context, survey)
    if survey is not None:
        image = survey.compute()(image)
    if not (image.is_large and (context.is_thread_safe or context.joins_planes)):
        return image.restore(function(image))
    result = np.empty(image.source.shape, image.result_type)

    def fill(tile: Tile) -> None:
        crop, kept = image.crop(Window(*tile.seen)), image.axes.index(Window(*tile.kept))
        result[kept] = map_tile(crop, function, Window(*tile.centre))

    tiles = image.tiles(context.margin, context.joins_planes)
    in_threads(fill, tiles, None if context.is_thread_safe else 1)
    return result


def map_tile(tile: Image, function: ImageFunction, centre: Window) -> Array:
    """Return the result for a tile's centre. The function is not called if that has no noise."""
    has_noise = tile.noisy.reshape(tile.shape)[centre].any()
    result = tile.restore(function(tile)) if has_noise else tile.unchanged()
    return result[tile.axes.index(centre)]


def _map_lazily(image: Image, function: ImageFunction, context: Context, survey: Any) -> Any:
    from dask.base import tokenize

    chunks = [tuple(np.diff(edges).tolist()) for edges in image.edges()]
    if not image.is_large:  # as it was scored
        chunks[:2] = [(length,) for length in image.shape[:2]]
    order = [ORDER.index(label) for label in image.axes.labels]
    margins = image.margins(context.margin, context.joins_planes)
    label = partial(Image, axes=image.axes, bands=image.bands, is_surveyed=image.is_surveyed)
    work = partial(_map_block, label, function, context.is_thread_safe)
    result = image.source.rechunk(tuple(chunks[i] for i in order)).map_overlap(
        work,
        depth={axis: margins[i] * (len(chunks[i]) > 1) for axis, i in enumerate(order)},
        boundary="none",
        meta=image.source._meta.real.astype(image.result_type),
        name=f"denoise-{tokenize(image.source, work, context, survey)}",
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
    work = partial(map_tile, function=function, centre=Window())
    result = on_worker(work, is_thread_safe, tile)
    return np.ma.masked_invalid(result) if np.ma.isMaskedArray(block) else result
