"""Speckle reducing anisotropic diffusion."""

import math

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.parameters import COUNT, POSITIVE, Parameter, Range
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_TIME_STEP = 0.5  # the scheme is stable up to 1, and does not oscillate up to 0.5
_DECAY_TIME = 6.0


class SRAD(Denoiser):
    """The diffusion of Yu and Acton (2002), which slows where the image varies more than speckle.

    With d the differences from a pixel to its four neighbours and M their mean brightness,
    q² = (Σd²/2 − (Σd)²/16)/M² and c = min(1, 1/(1 + (q² − q₀²)/(q₀²·(1 + q₀²)))). Each step adds
    (Δt/4)·Σ c·d, with Δt = 0.5 and q₀ = Cu·exp(−t/6) for the noise's coefficient of variation Cu.
    Under additive noise c takes its limit min(1, σ²·exp(−t/3)/(q·M)²). Nothing flows across the
    border or into missing pixels, so the sum of the image is kept.

    The flow between two pixels uses the smaller of their coefficients. The published scheme uses
    that of the lower or right one, through which a point target drains away.

    Parameters
    ----------
    iterations : int
        The number of steps.
    strength : float
        The factor on the noise variance Cu²; 1 is the classical filter.
    """

    iterations = Parameter(20, Range(2, 100), COUNT)
    strength = Parameter(3.0, Range(0.3, 30.0), POSITIVE)

    @property
    def traits(self) -> Traits:
        """Nothing flows into missing pixels, so they need no filling."""
        return Traits(takes_gaps=True)

    @property
    def filter_reach(self) -> int:
        """Two pixels for each step, which uses the neighbours' coefficients."""
        return 2 * self.iterations

    def filter(self, image: Array) -> Array:
        """Run the steps."""
        current = np.ascontiguousarray(np.pad(image, 1, constant_values=np.nan))
        following, coefficients = current.copy(), np.ones(current.shape)
        # Where the variance is neither constant nor relative, it is read at the local brightness.
        relative, variances = self.noise.relative_variance, np.zeros(image.shape)
        if not self.noise.multiplicative:
            variances += self.noise.variance(masked_mean(image, ~np.isnan(image), 3))
        for step in range(self.iterations):
            level = self.strength * math.exp(-2 * step * _TIME_STEP / _DECAY_TIME)
            _find_coefficients(current, variances, level, level * relative, coefficients)
            _diffuse(current, coefficients, following)
            current, following = following, current
        return current[1:-1, 1:-1] / self.noise.mean


@kernel
def _differences(padded: Array, i: int, j: int) -> tuple[float, float, float, float]:
    """Return the rise from image pixel (i, j) to the north, south, west and east."""
    centre = padded[i + 1, j + 1]
    return (
        _or_zero(padded[i, j + 1] - centre),
        _or_zero(padded[i + 2, j + 1] - centre),
        _or_zero(padded[i + 1, j] - centre),
        _or_zero(padded[i + 1, j + 2] - centre),
    )


@kernel
def _or_zero(value: float) -> float:
    return 0.0 if np.isnan(value) else value


@kernel
def _find_coefficients(
    padded: Array, variances: Array, level: float, relative: float, out: Array
) -> None:
    """Fill `out` with c, for a noise variance of ``level·variances + relative·M²``."""
    for i in range(padded.shape[0] - 2):
        for j in range(padded.shape[1] - 2):
            north, south, west, east = _differences(padded, i, j)
            rise = (north + south + west + east) / 4
            spread = (north**2 + south**2 + west**2 + east**2) / 2 - rise**2
            expected = level * variances[i, j] + relative * (padded[i + 1, j + 1] + rise) ** 2
            slowed = (1 + relative) * expected / (spread + relative * expected)
            out[i + 1, j + 1] = slowed if spread > expected else 1.0


@kernel
def _diffuse(padded: Array, coefficients: Array, out: Array) -> None:
    for i in range(padded.shape[0] - 2):
        for j in range(padded.shape[1] - 2):
            north, south, west, east = _differences(padded, i, j)
            own = coefficients[i + 1, j + 1]
            flow = (
                north * min(own, coefficients[i, j + 1])
                + south * min(own, coefficients[i + 2, j + 1])
                + west * min(own, coefficients[i + 1, j])
                + east * min(own, coefficients[i + 1, j + 2])
            )
            out[i + 1, j + 1] = padded[i + 1, j + 1] + _TIME_STEP / 4 * flow
