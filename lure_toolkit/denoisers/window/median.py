"""The median filter."""

import numpy as np

from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.parameters import Parameter, Range
from lure_toolkit.denoisers.window.base import WindowFilter
from lure_toolkit.denoisers.window.selection import neighbours
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_LANES = 64  # windows sorted side by side; few enough to stay in the cache


class Median(MeanCalibrated, WindowFilter):
    """The median of each window; of an even count, the mean of the middle two.

    The median of speckle lies below its mean, so the output is scaled by the constant that keeps
    the mean of a flat area.

    Parameters
    ----------
    window : int
        The odd side of the window.
    """

    window = Parameter(7, Range(3, 15, step=2), WindowFilter.window.rule)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Sort each window and take its middle."""
        return _medians(padded, centres)


@kernel
def _medians(padded: Array, centres: Array) -> Array:
    rows, columns = centres.shape
    reach = (len(padded) - rows) // 2
    side = 2 * reach + 1
    medians = np.empty((rows, columns))
    ranked, counts = np.zeros((side * side, _LANES)), np.empty(_LANES, np.int64)
    for i in range(rows):
        for left in range(0, columns, _LANES):
            width = min(_LANES, columns - left)
            counts[:] = 0
            for k in range(side * side):
                values = neighbours(padded, centres, i, k // side - reach, k % side - reach)[left:]
                for j in range(width):
                    missing = np.isnan(values[j])
                    ranked[k, j] = np.inf if missing else values[j]
                    counts[j] += not missing
            _sort_columns(ranked)
            for j in range(width):
                middle = (ranked[(counts[j] - 1) // 2, j] + ranked[counts[j] // 2, j]) / 2
                medians[i, left + j] = middle if counts[j] else np.nan
    return medians


@kernel
def _sort_columns(values: Array) -> None:
    """Sort by Batcher's odd-even merges, whose fixed comparisons vectorise across columns."""
    count, run = len(values), 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for k in range(start, min(start + gap, count - gap)):
                    if k ^ (k + gap) < 2 * run:  # both lie in the same pair of runs
                        for j in range(_LANES):
                            a, b = values[k, j], values[k + gap, j]
                            values[k, j], values[k + gap, j] = min(a, b), max(a, b)
            gap //= 2
        run *= 2
