"""A local filter applied tile by tile, so that its memory does not grow with the image."""

import itertools
from collections.abc import Callable

from lure_toolkit.backends import AnyArray, namespace


def apply_tiled(
    function: Callable[[AnyArray], AnyArray],
    image: AnyArray,
    *,
    tile: int,
    margin: int,
    stride: int = 1,
) -> AnyArray:
    """Apply `function` to overlapping tiles of the last two axes, and join their centres.

    Parameters
    ----------
    function : callable
        From an array or a tensor to one of the same shape.
    image : ndarray or tensor
    tile : int
        The side of the part of each tile that is kept.
    margin : int
        The context around it. If no input further away affects an output, the result is that of
        ``function(image)``.
    stride : int
        Tiles start on multiples of this, for a function that down-samples.

    Examples
    --------
    >>> import numpy as np
    >>> apply_tiled(np.negative, np.eye(3), tile=2, margin=0).trace().item()
    -3.0
    """
    tile, margin = (-(-length // stride) * stride for length in (tile, margin))
    output = namespace(image).empty_like(image)
    spans = (_spans(length, tile, margin) for length in image.shape[-2:])
    for rows, columns in itertools.product(*spans):
        seen, centre, kept = ((..., *pair) for pair in zip(rows, columns, strict=True))
        output[kept] = function(image[seen])[centre]
    return output


def _spans(length: int, tile: int, margin: int) -> list[tuple[slice, slice, slice]]:
    """Return for each tile what it sees, its centre within that, and its centre in the image."""
    tile = length if length <= tile + 2 * margin else tile
    spans = []
    for start in range(0, length, tile):
        before, stop = min(margin, start), min(start + tile, length)
        centre = slice(before, before + stop - start)
        spans.append((slice(start - before, stop + margin), centre, slice(start, stop)))
    return spans
