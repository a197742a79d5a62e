"""The flat, bright and dark regions in which the looks and the contrast are read."""

from typing import Any, NamedTuple

import numpy as np

from lure_toolkit.images.local_means import box_mean
from lure_toolkit.runtime.backends import Array

_SIDES = 4, 32


class Regions(NamedTuple):
    """Rows and columns of one plane; None where there is no such region."""

    flat: Any = None
    bright: Any = None
    dark: Any = None


def find_regions(plane: Array, usable: Array) -> Regions:
    """Return the most even square, and the brightest and the darkest of the evener half.

    They are chosen on the noisy image, so that they favour no method.
    """
    side = int(np.clip(min(plane.shape) // 8, *_SIDES))
    smooth = box_mean(np.where(usable, plane, 0), 5)
    squares = [
        np.s_[top : top + side, left : left + side]
        for top in range(0, plane.shape[0] - side + 1, side)
        for left in range(0, plane.shape[1] - side + 1, side)
    ]
    squares = [square for square in squares if usable[square].all() and smooth[square].mean() > 0]
    if not squares:
        return Regions()
    squares.sort(key=lambda square: smooth[square].std() / smooth[square].mean())
    by_mean = sorted(squares[: len(squares) // 2 + 1], key=lambda square: plane[square].mean())
    return Regions(squares[0], by_mean[-1], by_mean[0])
