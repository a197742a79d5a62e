"""Means over square windows, which hold only the pixels that lie within the image."""

import numpy as np

from lure_toolkit.runtime.backends import AnyArray, Array, namespace, to_device_of
from lure_toolkit.runtime.compiled import kernel


def box_mean(planes: AnyArray, window: int) -> AnyArray:
    """Average the last two axes of an array or a tensor over an odd window."""
    if (xp := namespace(planes)) is np:
        stack = np.ascontiguousarray(planes, float).reshape(-1, *planes.shape[-2:])
        return _box_means(stack, window // 2).reshape(planes.shape)
    total = planes
    for _ in range(2):  # a running sum would lose dark pixels beside bright ones in float32
        length = total.shape[-1]
        zeros = [xp.zeros_like(total[..., :1])] * (window // 2)
        padded = xp.concat([*zeros, total, *zeros], axis=-1)
        total = sum(padded[..., k : k + length].mT for k in range(window))
    return total / to_device_of(window_counts(planes.shape, window), planes)


def masked_mean(planes: Array, valid: Array, window: int) -> Array:
    """Average the valid pixels of each window. Where it has none, the mean is zero."""
    if valid.all():
        return box_mean(planes, window)
    totals, shares = box_mean(np.where(valid, planes, 0), window), box_mean(valid, window)
    return np.divide(totals, shares, out=np.zeros(planes.shape), where=shares > 0.5 / window**2)


def window_counts(shape: tuple[int, ...], window: int) -> Array:
    """Return the number of pixels in each window."""
    return np.outer(*(_counts(length, window // 2) for length in shape[-2:]))


@kernel
def _counts(length: int, reach: int) -> Array:
    counts = np.empty(length)
    for i in range(length):
        counts[i] = min(i, reach) + min(length - 1 - i, reach) + 1
    return counts


@kernel
def _box_means(planes: Array, reach: int) -> Array:
    _, rows, columns = planes.shape
    means = np.empty(planes.shape)
    down, across = _counts(rows, reach), 1 / _counts(columns, reach)
    for plane in range(len(planes)):
        padded = np.zeros(columns + 2 * reach + 1)
        sums, entering = padded[reach + 1 :], padded[2 * reach + 1 :]
        for i in range(-reach, rows):
            for y, sign in ((i + reach, 1.0), (i - reach - 1, -1.0)):
                for j in range(columns if 0 <= y < rows else 0):
                    sums[j] += sign * planes[plane, y, j]
            total = padded[: 2 * reach + 1].sum()
            for j in range(columns if i >= 0 else 0):
                total += entering[j] - padded[j]
                means[plane, i, j] = total * (across[j] / down[i])
    return means
