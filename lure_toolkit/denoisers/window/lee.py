"""The local linear filters of Lee and of Kuan."""

import numpy as np

from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel


class Lee(WindowFilter):
    """Lee's filter (1980): m + w·(y − m), with w = max(0, 1 − strength·Cu²/Ci²).

    m is the window's mean, Ci its coefficient of variation, and Cu that of the noise.

    Parameters
    ----------
    window : int
        The odd side of the window.
    strength : float
        The factor on the noise variance; 1 is the classical filter.
    """

    strength = Parameter(1.0, Range(0.25, 8.0), POSITIVE)

    @property
    def _largest_weight(self) -> float:
        return 1.0

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Blend each centre with its window's mean."""
        means, variances = window_moments(padded, centres)
        expected = np.broadcast_to(self.noise.variance(means), means.shape)
        return blend(centres, means, variances, self.strength * expected, self._largest_weight)


class Kuan(Lee):
    """The filter of Kuan et al. (1985): `Lee`, with the weight divided by 1 + Cu².

    Under additive noise the two are the same.
    """

    @property
    def _largest_weight(self) -> float:
        return 1 / (1 + self.noise.relative_variance)


@kernel
def blend(centres: Array, means: Array, variances: Array, noise: Array, largest: float) -> Array:
    """Return Lee's estimate from each window's moments and the variance of its noise."""
    blended = np.empty(centres.shape)
    for i in range(centres.shape[0]):
        for j in range(centres.shape[1]):
            excess = variances[i, j] - noise[i, j]
            weight = largest * excess / variances[i, j] if excess > 0 else 0.0
            blended[i, j] = means[i, j] + weight * (centres[i, j] - means[i, j])
    return blended
