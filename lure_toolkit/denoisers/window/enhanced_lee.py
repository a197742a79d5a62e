"""The enhanced Lee filter."""

import math

import numpy as np

from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel


class EnhancedLee(WindowFilter):
    """The filter of Lopes et al. (1990): W·m + (1 − W)·y, with W = exp(−K·(Ci − Cu)/(Cmax − Ci)).

    m is the window's mean, Ci its coefficient of variation, Cu that of the noise, and
    Cmax² = 1 + 2·Cu². The result is m where Ci ≤ Cu, and y where Ci ≥ Cmax. Under additive noise
    W takes its limit exp(−damping·(s/σ − 1)), with s the window's standard deviation.

    Parameters
    ----------
    window : int
        The odd side of the window.
    strength : float
        The factor on the noise variance Cu²; 1 is the classical filter.
    damping : float
        K·Cu/(Cmax − Cu), so that one value suits every noise level. The classical K = 1 is 1.37
        at one look and 0.31 at sixteen.
    """

    strength = Parameter(1.3, Range(0.25, 8.0), POSITIVE)
    damping = Parameter(0.7, Range(0.05, 10.0), POSITIVE)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Blend each centre with its window's mean."""
        means, variances = window_moments(padded, centres)
        expected = self.strength * np.broadcast_to(self.noise.variance(means), means.shape)
        cu = math.sqrt(self.strength * self.noise.relative_variance)
        steepness = cu / (math.sqrt(1 + 2 * cu**2) - cu)
        exponents = _exponents(variances, expected, steepness)
        return centres + np.exp(-self.damping * exponents) * (means - centres)


@kernel
def _exponents(variances: Array, expected: Array, steepness: float) -> Array:
    """Return e/(1 − steepness·e) for e = Ci/Cu − 1: zero up to Cu, and infinite from Cmax on."""
    exponents = np.empty(variances.shape)
    for i in range(variances.shape[0]):
        for j in range(variances.shape[1]):
            ratio = variances[i, j] / expected[i, j]
            excess = math.sqrt(ratio) - 1 if ratio > 1 else 0.0
            room = 1 - steepness * excess
            exponents[i, j] = excess / room if room > 0 else np.inf
    return exponents
