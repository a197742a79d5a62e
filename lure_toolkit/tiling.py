"""A local filter applied tile by tile, so that its memory does not grow with the image."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from lure_toolkit.backends import AnyArray, namespace
from lure_toolkit.threads import in_threads

TILE = 1024


class Tile(NamedTuple):
    """Rows and columns: those that it sees, its centre among them, and its centre in the image."""

    seen: tuple[slice, slice]
    centre: tuple[slice, slice]
    kept: tuple[slice, slice]


def is_large(shape: tuple[int, ...]) -> bool:
    """Whether planes of these rows and columns are better done in tiles."""
    return math.prod(shape) > 2 * TILE**2


def tile_edges(shape: tuple[int, ...], side: int = TILE) -> list[list[int]]:
    """Return where rows and columns are cut: at multiples of `side`, leaving no sliver.

    The tiles of a narrow image are longer, so that they hold as many pixels.
    """
    steps = (side * max(side // across, 1) for across in shape[::-1])
    return [
        [*range(0, max(length - step // 2, 1), step), length]
        for length, step in zip(shape, steps, strict=True)
    ]


def tiles_of(shape: tuple[int, ...], margin: int, side: int = TILE) -> list[Tile]:
    """Return the tiles of a plane, row by row, each with `margin` pixels of context."""

    def spans(edges: list[int]) -> list[tuple[slice, slice, slice]]:
        return [
            (
                slice(max(start - margin, 0), min(stop + margin, edges[-1])),
                slice(min(margin, start), min(margin, start) + stop - start),
                slice(start, stop),
            )
            for start, stop in itertools.pairwise(edges)
        ]

    pairs = itertools.product(*map(spans, tile_edges(shape, side)))
    return [Tile(*zip(rows, columns, strict=True)) for rows, columns in pairs]


def apply_tiled(
    function: Callable[[AnyArray], AnyArray],
    image: AnyArray,
    *,
    margin: int,
    side: int = TILE,
    threads: int | None = 1,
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
    threads : int or None
        How many tiles are done at once; None for one on each core.

    Examples
    --------
    >>> import numpy as np
    >>> apply_tiled(np.negative, np.eye(5), margin=0, side=2).trace().item()
    -5.0
    """
    output = namespace(image).empty_like(image)

    def fill(tile: Tile) -> None:
        output[..., *tile.kept] = function(image[..., *tile.seen])[..., *tile.centre]

    in_threads(fill, tiles_of(image.shape[-2:], margin, side), threads)
    return output


def round_up(length: int, step: int) -> int:
    """Return the next multiple of `step`."""
    return -(-length // step) * step
