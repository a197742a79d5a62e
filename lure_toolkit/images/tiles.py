"""The tiles of a plane, in which a local filter needs no more memory however large the plane."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lure_toolkit.runtime.backends import AnyArray, namespace

TILE = 1024


class Span(NamedTuple):
    """A part of an axis, with context around it.

    `seen` is the part with its context, and `kept` is the part alone. `centre` is where the part
    lies within `seen`.
    """

    seen: slice
    centre: slice
    kept: slice


class Tile(NamedTuple):
    """A `Span` along each of several axes."""

    seen: tuple[slice, ...]
    centre: tuple[slice, ...]
    kept: tuple[slice, ...]


def is_large(shape: Sequence[int]) -> bool:
    """Whether so many pixels are better done in tiles."""
    return math.prod(shape) > 2 * TILE**2


def tile_sides(shape: Sequence[int], side: int) -> list[int]:
    """Return a tile's height and width. In a narrow plane it is longer, to hold as many pixels."""
    return [side * max(side // across, 1) for across in shape[::-1]]


def tile_edges(shape: Sequence[int], side: int = TILE) -> list[list[int]]:
    """Return where rows and columns are cut: at multiples of the sides, leaving no sliver."""
    steps = tile_sides(shape, side)
    return [
        [*range(0, max(length - step // 2, 1), step), length]
        for length, step in zip(shape, steps, strict=True)
    ]


def spans_of(edges: Sequence[int], margin: int) -> list[Span]:
    """Return the parts of an axis that is cut at these edges, each with `margin` of context."""
    return [
        Span(
            slice(max(start - margin, 0), min(stop + margin, edges[-1])),
            slice(min(margin, start), min(margin, start) + stop - start),
            slice(start, stop),
        )
        for start, stop in itertools.pairwise(edges)
    ]


def tiles_of(shape: Sequence[int], margin: int, side: int = TILE) -> list[Tile]:
    """Return the tiles of a plane, row by row, each with `margin` pixels of context."""
    return tiles_from([spans_of(edges, margin) for edges in tile_edges(shape, side)])


def tiles_from(spans: Sequence[Sequence[Span]]) -> list[Tile]:
    """Return a tile for each way to choose one span along each axis."""
    return [Tile(*zip(*chosen, strict=True)) for chosen in itertools.product(*spans)]


def apply_tiled(
    function: Callable[[AnyArray], AnyArray],
    image: AnyArray,
    *,
    margin: int,
    side: int = TILE,
) -> AnyArray:
    """Apply `function` to overlapping tiles of the last two axes, and join their centres.

    Parameters
    ----------
    function : callable
        From an array or a tensor to one of the same shape.
    image : ndarray or tensor
    margin : int
        The context around a tile. If no input further away affects an output, the result is that
        of ``function(image)``.
    side : int
        The side of the part of a tile that is kept.

    Examples
    --------
    >>> import numpy as np
    >>> apply_tiled(np.negative, np.eye(5), margin=0, side=2).trace().item()
    -5.0
    """
    output = namespace(image).empty_like(image)
    for tile in tiles_of(image.shape[-2:], margin, side):
        output[..., *tile.kept] = function(image[..., *tile.seen])[..., *tile.centre]
    return output


def round_up(length: int, step: int) -> int:
    """Return the next multiple of `step`."""
    return -(-length // step) * step
