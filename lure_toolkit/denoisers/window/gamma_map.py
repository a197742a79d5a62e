"""The Gamma-MAP filter."""

import math

import numpy as np

from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel


class GammaMAP(MeanCalibrated, WindowFilter):
    """The filter of Lopes et al. (1990): the most probable X, for a gamma scene and gamma speckle.

    With m the window's mean, Ci its coefficient of variation and Cu that of the noise, the result
    is m where Ci ≤ Cu, and y where Ci ≥ √2·Cu. Between them it is the positive root of
    a·x² − (a − L − 1)·m·x − L·m·y, with a = (1 + Cu²)/(Ci² − Cu²) and L = 1/Cu².

    Other speckle is treated as gamma of the same variance. Under additive noise the root takes its
    limit, which is Lee's formula. A mode lies below a mean, so under speckle the output is scaled
    by the constant that keeps the mean of a flat area.

    Parameters
    ----------
    window : int
        The odd side of the window.
    strength : float
        The factor on the noise variance Cu²; 1 is the classical filter.
    """

    strength = Parameter(2.0, Range(0.5, 12.0), POSITIVE)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Take the mean, the mode or the centre, by how much each window varies."""
        means, variances = window_moments(padded, centres)
        expected = self.strength * np.broadcast_to(self.noise.variance(means), means.shape)
        relative = self.strength * self.noise.relative_variance
        return _modes(centres, means, variances, expected, relative)


@kernel
def _modes(
    centres: Array, means: Array, variances: Array, expected: Array, relative: float
) -> Array:
    modes = np.empty(centres.shape)
    for i in range(centres.shape[0]):
        for j in range(centres.shape[1]):
            y, m = centres[i, j], means[i, j]
            excess = variances[i, j] / expected[i, j] - 1  # Ci²/Cu² − 1
            if relative > 0:
                half = (1 - excess) * m / 2
                mode = half + math.sqrt(half * half + excess / (1 + relative) * m * y)
            else:
                mode = m + excess / (1 + excess) * (y - m)
            modes[i, j] = y if excess >= 1 else mode if excess > 0 else m
    return modes
