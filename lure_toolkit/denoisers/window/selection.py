"""What the filters that pick among a window's pixels share."""

import numpy as np

from lure_toolkit.denoisers.window.base import window_moments
from lure_toolkit.denoisers.window.lee import blend
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.targets import TargetDetector
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_FALSE_TARGETS = 1e-6  # the probability that noise alone is as bright as a point target


@kernel
def neighbours(padded: Array, centres: Array, row: int, down: int, across: int) -> Array:
    """Return, for a row of windows, the pixels at one offset from their centres."""
    if down == 0 and across == 0:
        return centres[row]
    reach = (len(padded) - len(centres)) // 2
    return padded[row + reach + down, reach + across :]


@kernel
def tally(sums: Array, column: int, value: float, chosen: bool) -> None:
    """Add a value, if it is chosen, to a column's count, sum and sum of squares."""
    value = value if chosen else 0.0
    sums[0, column] += 1.0 if chosen else 0.0
    sums[1, column] += value
    sums[2, column] += value * value


@kernel
def store_moments(sums: Array, means: Array, variances: Array) -> None:
    """Turn a row's tallies into means (NaN for an empty one) and variances (divisor n − 1)."""
    for j in range(len(means)):
        means[j] = sums[1, j] / sums[0, j]
        variances[j] = max(sums[2, j] - sums[1, j] * means[j], 0.0) / max(sums[0, j] - 1, 1.0)


def kuan_estimate(
    noise: NoiseModel,
    centres: Array,
    moments: tuple[Array, Array],
    strength: float,
    share: float = 1.0,
) -> Array:
    """Apply Kuan's formula to the moments of pixels that hold `share` of the noise's variance."""
    means, variances = moments
    expected = strength * share * np.broadcast_to(noise.variance(means), means.shape)
    return blend(centres, means, variances, expected, 1 / (1 + share * noise.relative_variance))


def point_targets(noise: NoiseModel, padded: Array, centres: Array) -> Array:
    """Mark the centres that are too bright to be noise on the mean of their window's others."""
    limits = TargetDetector(noise, _FALSE_TARGETS).highest_background(centres) * noise.mean
    # The others average less than the limit just when they do so together with it.
    return window_moments(padded, limits)[0] < limits
