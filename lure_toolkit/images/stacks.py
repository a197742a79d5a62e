"""The planes of a stack that are filtered together: runs of frames, and groups within them."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from lure_toolkit.images.tiles import Span, spans_of
from lure_toolkit.runtime.backends import Array

LONGEST_RUN = 24
FRAME_MARGIN = 3
"""A run of a long stack also sees so many frames on either side, whose results it does not keep."""


def frame_edges(length: int) -> list[int]:
    """Return where a series is cut. With their margins, the runs are at most `LONGEST_RUN` long."""
    count = 1 if length <= LONGEST_RUN else math.ceil(length / (LONGEST_RUN - 2 * FRAME_MARGIN))
    return [length * part // count for part in range(count + 1)]


def runs_of(shape: tuple[int, ...]) -> list[tuple[Array, Array]]:
    """Return the sliding windows of a stack with these numbers of times, slices and bands.

    Each is the numbers of its planes as (frames, bands), and a mark on the frames that it keeps.
    Runs follow the longer of times and slices. Very many bands, as in a spectrum, are a series too.
    """
    numbers = np.arange(math.prod(shape[:3])).reshape(shape[:3])
    if shape[2] > LONGEST_RUN:
        series = numbers.reshape(-1, shape[2], 1)
    else:
        series = numbers if frame_axis(shape) else numbers.swapaxes(0, 1)

    def run(planes: Array, span: Span) -> tuple[Array, Array]:
        kept = np.zeros(len(planes), bool)
        kept[span.kept] = True
        return planes[span.seen], kept[span.seen]

    spans = spans_of(frame_edges(series.shape[1]), FRAME_MARGIN)
    return [*itertools.starmap(run, itertools.product(series, spans))]


def frame_axis(shape: tuple[int, ...]) -> int:
    """Return 0 if runs follow the times, and 1 if they follow the slices."""
    return int(shape[1] >= shape[0])


@dataclass(frozen=True, eq=False)
class Group:
    """Planes of a run that show the same things. Each attribute has a row for each plane.

    Attributes
    ----------
    planes : ndarray
        Their numbers in `Image.planes`.
    frames, bands : ndarray
        Their places in the run.
    kept : ndarray
        Marks those whose result is this group's to give.
    shifts : ndarray
        By how many rows and columns each must move to lie on the others.
    sharing : ndarray
        The correlation between the noise of each pair, once they are aligned.
    """

    planes: Array
    frames: Array
    bands: Array
    kept: Array
    shifts: Array
    sharing: Array

    def where(self, chosen: Array) -> Group:
        """Return the group of some of its planes."""
        rows = {name: values[chosen] for name, values in vars(self).items()}
        return Group(**rows | {"sharing": rows["sharing"][:, chosen]})

    def within(self, planes: Array) -> Group:
        """Return the group as it is in a window that holds the planes with these sorted numbers."""
        inside = self.where(self.kept & np.isin(self.planes, planes))
        return replace(inside, planes=np.searchsorted(planes, inside.planes))

    @property
    def shares_noise(self) -> bool:
        """Whether the noise of any two planes is correlated."""
        return bool(np.count_nonzero(self.sharing) > len(self.planes))

    def aligned(self, planes: Array, outside: float | None = None) -> Array:
        """Lay its planes on a canvas that holds them all, mirrored or with a value `outside`."""
        if not np.ptp(self.shifts, axis=0).any():
            return planes
        before, after = self.shifts - self.shifts.min(axis=0), self.shifts.max(axis=0) - self.shifts
        return np.array(
            [
                np.pad(plane, widths, "symmetric")
                if outside is None
                else np.pad(plane, widths, constant_values=outside)
                for plane, widths in zip(planes, np.stack([before, after], axis=2), strict=True)
            ]
        )

    def unaligned(self, canvas: Array) -> Array:
        """Undo `aligned`."""
        if not (extra := np.ptp(self.shifts, axis=0)).any():
            return canvas
        rows, columns = canvas.shape[1:] - extra
        corners = zip(canvas, self.shifts - self.shifts.min(axis=0), strict=True)
        return np.array([plane[y : y + rows, x : x + columns] for plane, (y, x) in corners])
