"""Frost's filter."""

import numpy as np

from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel


class Frost(WindowFilter):
    """The filter of Frost et al. (1982): a window average with weights exp(−K·Ci²·d).

    Ci is the window's coefficient of variation, and d the Euclidean distance from its centre.

    Parameters
    ----------
    window : int
        The odd side of the window.
    damping : float
        K·Cu², with Cu² the relative variance of the noise (1 / looks). So one value suits every
        noise level, and at one look it is the classical K.
    """

    window = Parameter(7, Range(3, 15, step=2), WindowFilter.window.rule)
    damping = Parameter(0.3, Range(0.01, 5.0), POSITIVE)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Average each window ring by ring, since a ring shares one weight."""
        means, variances = window_moments(padded, centres)
        decay = -self.damping * variances / self.noise.variance(means)
        distances = np.hypot(*(np.indices((self.window, self.window)) - self.window // 2))
        totals, weights = centres.copy(), np.ones(centres.shape)
        for distance in np.unique(distances.round(9))[1:]:
            ring = np.argwhere(np.abs(distances - distance) < 1e-8)
            _add_ring(padded, ring, np.exp(decay * distance), totals, weights)
        return totals / weights


@kernel
def _add_ring(padded: Array, ring: Array, weight: Array, totals: Array, weights: Array) -> None:
    for i in range(totals.shape[0]):
        for member in range(len(ring)):
            values = padded[i + ring[member, 0], ring[member, 1] :]
            for j in range(totals.shape[1]):
                valid = not np.isnan(values[j])
                totals[i, j] += weight[i, j] * values[j] if valid else 0.0
                weights[i, j] += weight[i, j] if valid else 0.0
