"""The refined Lee filter, whose window follows edges."""

from dataclasses import replace

import numpy as np

from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.denoisers.window.base import WindowFilter
from lure_toolkit.denoisers.window.selection import (
    kuan_estimate,
    neighbours,
    point_targets,
    store_moments,
    tally,
)
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # down and across


class RefinedLee(MeanCalibrated, WindowFilter):
    """Lee's refined filter (1981): `Kuan` on the half window on the centre's side of an edge.

    The window holds 3×3 overlapping blocks. The two opposite blocks whose means differ most lie
    across the edge, and the one nearer to the central block's mean gives the side. The half window
    includes the line through the centre.

    Unlike the published filter it takes any window, not only 7×7; it takes Cu from the noise
    model, not from the flattest blocks; and it keeps point targets as `LeeSigma` does, since
    Kuan's formula halves them at one look. Where no two opposite blocks both have data, it uses
    the whole window. The choice of side favours the darker half of skewed speckle, so the output
    is scaled by the constant that keeps the mean of a flat area.

    All elements of a polarimetric matrix get the weights of its span (Lee et al., 1999).

    Parameters
    ----------
    window : int
        The odd side of the window.
    strength : float
        The factor on the noise variance; 1 is the classical filter.
    """

    window = Parameter(7, Range(3, 21, step=2), WindowFilter.window.rule)
    strength = Parameter(1.5, Range(0.25, 8.0), POSITIVE)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Blend each centre with the mean of its half window."""
        moments = _half_window_moments(padded, centres, padded, centres)
        blended = kuan_estimate(self.noise, centres, moments, self.strength)
        return np.where(point_targets(self.noise, padded, centres), centres, blended)

    @property
    def traits(self) -> Traits:
        """It takes polarimetric matrices."""
        return replace(super().traits, matrix_filter=self._filter_matrix)

    def _filter_matrix(self, elements: Array, span: Array) -> Array:
        def framed(plane: Array) -> tuple[Array, Array]:
            return np.pad(plane, self.window // 2, constant_values=np.nan), plane

        guide = framed(span)
        moments = _half_window_moments(*guide, *guide)
        # The estimate is linear in the centre, so a step of that shows the centre's weight.
        step = np.abs(moments[0]) + np.abs(span)
        own = (
            kuan_estimate(self.noise, moments[0] + step, moments, self.strength) - moments[0]
        ) / step
        own[point_targets(self.noise, *guide)] = 1
        means = np.array([_half_window_moments(*framed(plane), *guide)[0] for plane in elements])
        return self.mean_gain / self.noise.mean * (means + own.clip(0, 1) * (elements - means))


@kernel
def _half_window_moments(
    padded: Array, centres: Array, guide: Array, guide_centres: Array
) -> tuple[Array, Array]:
    """Return the mean and the variance of the half windows that the guide's edges choose."""
    rows, columns = centres.shape
    reach = (len(padded) - rows) // 2
    means, variances = np.empty((rows, columns)), np.empty((rows, columns))
    blocks, sides, sums = np.empty((3, 3, columns)), np.empty((2, columns)), np.empty((3, columns))
    for i in range(rows):
        _average_blocks(guide, guide_centres, i, blocks)
        _choose_sides(blocks, sides)
        sums[:] = 0
        for down in range(-reach, reach + 1):
            for across in range(-reach, reach + 1):
                values = neighbours(padded, centres, i, down, across)
                for j in range(columns):
                    inside = down * sides[0, j] + across * sides[1, j] >= 0
                    tally(sums, j, values[j], inside & ~np.isnan(values[j]))
        store_moments(sums, means[i], variances[i])
    return means, variances


@kernel
def _average_blocks(padded: Array, centres: Array, row: int, blocks: Array) -> None:
    """Fill `blocks` with the nine means of each window in a row; NaN for an empty block."""
    reach = (len(padded) - len(centres)) // 2
    half = reach // 2
    stride = reach - half
    counts = np.empty(centres.shape[1])
    for block in range(9):
        y, x = block // 3 - 1, block % 3 - 1
        totals = blocks[1 + y, 1 + x]
        totals[:], counts[:] = 0, 0
        for down in range(y * stride - half, y * stride + half + 1):
            for across in range(x * stride - half, x * stride + half + 1):
                values = neighbours(padded, centres, row, down, across)
                for j in range(len(totals)):
                    valid = not np.isnan(values[j])
                    totals[j] += values[j] if valid else 0.0
                    counts[j] += 1.0 if valid else 0.0
        for j in range(len(totals)):
            totals[j] /= counts[j]


@kernel
def _choose_sides(blocks: Array, sides: Array) -> None:
    """Fill `sides` with the step, down and across, into each half window; zero for a whole one."""
    for j in range(sides.shape[1]):
        middle, steepest, down, across = blocks[1, 1, j], 0.0, 0.0, 0.0
        for y, x in _DIRECTIONS:
            ahead, behind = blocks[1 + y, 1 + x, j], blocks[1 - y, 1 - x, j]
            sign = 1.0 if abs(ahead - middle) <= abs(behind - middle) else -1.0
            if abs(ahead - behind) > steepest:
                steepest, down, across = abs(ahead - behind), sign * y, sign * x
        sides[0, j], sides[1, j] = down, across
