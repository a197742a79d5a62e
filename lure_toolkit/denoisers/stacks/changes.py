"""Smoothing what changes from plane to plane, among pixels whose changes are alike in all."""

from itertools import pairwise

import numpy as np

from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel
from lure_toolkit.runtime.threads import free_threads, in_threads

RADIUS = 10


def guided_mean(values: Array, guide: Array) -> Array:
    """Average each plane of `values` over a window, with weights that all planes share.

    A neighbour's weight is (1 + d²)⁻⁴, where d is its distance in the planes of `guide`. A field's
    edge is in the same place on every date, so all dates together find it far better than one.
    """
    values, guide = (np.ascontiguousarray(array, np.float32) for array in (values, guide))
    means = np.zeros_like(values)
    bands = pairwise(np.linspace(0, values.shape[1], free_threads() + 1, dtype=int))
    in_threads(lambda rows: _average_rows(values, guide, *rows, means), bands)
    return means


@kernel
def _average_rows(values: Array, guide: Array, top: int, bottom: int, means: Array) -> None:
    count, rows, columns = values.shape
    weights, totals, one = (
        np.empty(columns, np.float32),
        np.empty(columns, np.float32),
        np.float32(1),
    )
    for i in range(top, bottom):
        totals[:] = 0
        for y in range(max(i - RADIUS, 0), min(i + RADIUS + 1, rows)):
            for across in range(-RADIUS, RADIUS + 1):
                left = max(0, -across)
                length = min(columns, columns - across) - left
                for j in range(length):
                    weights[j] = one
                for k in range(len(guide)):
                    own, other = guide[k, i, left:], guide[k, y, left + across :]
                    for j in range(length):
                        weights[j] += (own[j] - other[j]) * (own[j] - other[j])
                total = totals[left:]
                for j in range(length):
                    square = one / (weights[j] * weights[j])
                    weights[j] = square * square
                    total[j] += weights[j]
                for k in range(count):
                    total, other = means[k, i, left:], values[k, y, left + across :]
                    for j in range(length):
                        total[j] += weights[j] * other[j]
        for k in range(count):
            for j in range(columns):
                means[k, i, j] /= totals[j]
