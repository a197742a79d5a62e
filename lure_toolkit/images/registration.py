"""How far the frames of a stack are displaced from each other, in whole pixels."""

import numpy as np

from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.runtime.backends import Array

_LARGEST_SIDE = 512
_SMALLEST_SIDE = 32
_FINE, _COARSE = 3, 21
_MEMORY = 0.7  # of the frames so far, in the picture that the next is registered to
_BY_CHANCE = 5  # standard errors, by which a displacement must improve the match


def find_shifts(frames: Array) -> Array:
    """Return the rows and columns by which each frame must move. NaN means no data.

    A frame stays where the one before it lies, unless it clearly matches better elsewhere.
    """
    shifts = np.zeros((len(frames), 2), int)
    if len(frames) < 2 or min(frames.shape[1:]) < _SMALLEST_SIDE:
        return shifts
    from skimage.registration import phase_cross_correlation

    middle = [
        slice(start := max(side - _LARGEST_SIDE, 0) // 2, start + _LARGEST_SIDE)
        for side in frames.shape[1:]
    ]
    details = (_detail(frame[*middle]) for frame in frames)
    reference = next(details)
    for index, detail in enumerate(details, 1):
        shifts[index] = shifts[index - 1]
        moved = np.roll(detail, shifts[index], (0, 1))
        if reference.any() and moved.any():
            step = phase_cross_correlation(reference, moved, normalization=None)[0].astype(int)
            if step.any() and _is_better(reference, moved, step):
                shifts[index] += step
                moved = np.roll(moved, step, (0, 1))
        reference = _MEMORY * reference + moved
    return shifts


def _detail(frame: Array) -> Array:
    """Return the structure of a frame, compressed so that no bright target decides."""
    if not (valid := np.isfinite(frame)).any():
        return np.zeros(frame.shape, np.float32)
    values = frame[valid]
    low, middle, high = np.quantile(values[:: values.size // 4096 + 1], [0.1, 0.5, 0.9])
    levels = np.arcsinh(((frame - middle) / ((high - low) / 2 or 1)).astype(np.float32))
    detail = masked_mean(levels, valid, _FINE) - masked_mean(levels, valid, _COARSE)
    return np.where(valid, detail, 0).astype(np.float32)


def _is_better(reference: Array, moved: Array, step: Array) -> bool:
    """Whether the step improves the match by more than it would between unrelated frames."""
    if np.any(np.abs(step) > np.divide(moved.shape, 3)):
        return False
    gains = reference * (np.roll(moved, step, (0, 1)) - moved)
    for axis, side in enumerate(gains.shape):
        gains = np.add.reduceat(gains, np.arange(0, side, _COARSE // 2), axis)
    return bool(gains.sum() > _BY_CHANCE * gains.std() * np.sqrt(gains.size))
