"""Collaborative filtering: shrinkage of each group of matched blocks in a 3-D transform.

A group is a stack of ``2**levels`` blocks. The Haar transform along it works in place: at each
level, a pair's sum takes the place of its first member and the difference that of its second.
"""

import numpy as np

from lure_toolkit.denoisers.bm3d.blocks import AREA, SIDE, filled, load, product, store, total
from lure_toolkit.denoisers.bm3d.transforms import WINDOW, Transform
from lure_toolkit.runtime.compiled import kernel

_ROOT_HALF = np.sqrt(0.5)
_DC = np.eye(1, AREA, dtype=np.float32)
# An estimated or truncated covariance can imply variances of zero or less.
_VARIANCE_FLOOR = 1e-6


@kernel
def _haar_level(stack: np.ndarray, levels: int, level: int) -> None:
    """Apply one level of the Haar transform, which is its own inverse."""
    span = AREA << level
    for pair in range(1 << (levels - level - 1)):
        start = 2 * span * pair
        first, second = load(stack, start, SIDE) * _ROOT_HALF, load(stack, start + span, SIDE)
        store(first + second * _ROOT_HALF, stack, start, SIDE)
        store(first - second * _ROOT_HALF, stack, start + span, SIDE)


@kernel
def _analyse(
    image: np.ndarray, corners: np.ndarray, levels: int, forward: np.ndarray, stack: np.ndarray
) -> None:
    """Fill ``stack`` with the 3-D spectrum of the blocks at ``corners``."""
    width = image.shape[1]
    for member in range(1 << levels):
        start = corners[member, 0] * width + corners[member, 1]
        across = product(image, start, width, load(forward, AREA, SIDE))
        store(product(forward, 0, SIDE, across), stack, member * AREA, SIDE)
    for level in range(levels):
        _haar_level(stack, levels, level)


@kernel
def _propagate_noise(
    noise: np.ndarray, corners: np.ndarray, levels: int, stack: np.ndarray
) -> None:
    """Fill ``stack`` with the noise variance of each 3-D coefficient.

    Blocks that overlap or lie close share noise, which moves variance between a pair's
    difference and its sum.
    """
    height, width = noise.shape[:2]
    centre = height * width // 2 * AREA
    lags = np.empty(1 << 2 * levels, np.int64)
    for member in range(1 << levels):
        store(load(noise, centre, SIDE), stack, member * AREA, SIDE)
    for level in range(levels):
        span = 1 << level
        for pair in range(1 << (levels - level - 1)):
            first, second = 2 * pair * span, (2 * pair + 1) * span
            # Listing the close pairs first avoids a branch that cannot be predicted.
            close = np.uintp(0)
            for a in range(first, second):
                y, x = corners[np.uintp(a), 0], corners[np.uintp(a), 1]
                for b in range(second, second + span):
                    down, right = y - corners[np.uintp(b), 0], x - corners[np.uintp(b), 1]
                    lags[close] = down * width + right
                    close += np.uintp((abs(down) <= height // 2) & (abs(right) <= width // 2))
            shared = filled(0)
            for index in range(close):
                shared = shared + load(noise, centre + lags[index] * AREA, SIDE)
            own = (load(stack, first * AREA, SIDE) + load(stack, second * AREA, SIDE)) * 0.5
            store(own + shared * (1 / span), stack, first * AREA, SIDE)
            store(own - shared * (1 / span), stack, second * AREA, SIDE)


@kernel
def _shrink(
    spectrum: np.ndarray,
    pilot: np.ndarray,
    variances: np.ndarray,
    levels: int,
    strength: float,
    hard: bool,
) -> float:
    """Shrink all of ``spectrum`` but its DC, and return the noise energy that remains."""
    remaining = filled(0)
    for member in range(1 << levels):
        start = member * AREA
        signal, variance = load(pilot, start, SIDE), load(variances, start, SIDE)
        variance = variance * (variance > 0) + _VARIANCE_FLOOR
        power, noise_power = signal * signal, variance * strength
        gain = power > noise_power if hard else power / (power + noise_power)
        if member == 0:
            gain = gain + (1 - gain) * load(_DC, 0, SIDE)
        store(load(spectrum, start, SIDE) * gain, spectrum, start, SIDE)
        remaining = remaining + gain * gain * variance
    return total(remaining)


@kernel
def filter_groups(
    noisy: np.ndarray,
    pilot: np.ndarray,
    corners: np.ndarray,
    counts: np.ndarray,
    transform: Transform,
    strength: float,
    hard: bool,
    top: int,
    totals: np.ndarray,
) -> None:
    """Filter groups of blocks, and add the weighted estimates to ``totals``.

    Parameters
    ----------
    noisy, pilot
        The channels to filter, and the estimates of them that set the Wiener gains.
    corners, counts
        The groups, as `match` returns them. Each is cut to a power of two.
    transform
        The 2-D transform and its noise.
    strength
        The factor on each coefficient's noise variance.
    hard
        Whether to threshold, ignoring ``pilot``, instead of applying Wiener gains.
    top
        The image row at which ``totals`` begins.
    totals
        Shape (channels, 2, rows, image width): the sums of weighted estimates and of weights.
    """
    width, (forward, inverse, noise) = noisy.shape[2], transform
    spectrum = np.empty((corners.shape[1], AREA), np.float32)
    pilot_spectrum = spectrum if hard else np.empty_like(spectrum)
    variances = np.empty_like(spectrum)
    for reference in range(len(counts)):
        members, levels = corners[reference], 0
        while 2 << levels <= counts[reference]:
            levels += 1
        _propagate_noise(noise, members, levels, variances)
        for channel in range(len(noisy)):
            _analyse(noisy[channel], members, levels, forward, spectrum)
            if not hard:
                _analyse(pilot[channel], members, levels, forward, pilot_spectrum)
            weight = 1 / _shrink(spectrum, pilot_spectrum, variances, levels, strength, hard)
            for level in range(levels - 1, -1, -1):
                _haar_level(spectrum, levels, level)
            sums = totals[channel]
            for member in range(1 << levels):
                across = product(spectrum, member * AREA, SIDE, load(inverse, AREA, SIDE))
                estimate = product(inverse, 0, SIDE, across)
                start = (members[member, 0] - top) * width + members[member, 1]
                store(load(sums, start, width) + estimate * weight, sums, start, width)
                start += sums.size // 2
                store(load(sums, start, width) + load(WINDOW, 0, SIDE) * weight, sums, start, width)
