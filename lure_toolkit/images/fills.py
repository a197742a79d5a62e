"""Fill values: numbers such as −9999 that stand for missing data, though nothing declares them."""

from collections.abc import Iterable

import numpy as np

from lure_toolkit.runtime.backends import Array

_FEWEST_OTHERS = 8
_FEW_SAMPLES, _SAMPLES = 1000, 20_000
_BRIGHT_FACTOR = 3  # bright scatterers form a long tail, so a fill lies well beyond the last one
_LONE_FACTOR = 2  # a value that is not repeated must lie this much further out


def find_fills(values: Array) -> list[float]:
    """Return the extreme values that lie far outside the others.

    Noise does not repeat a value far out in its tail, so a repeated one was written in. Zero is
    never a fill here: in speckle, lone zeros are very dark data.
    """
    fills: list[float] = []
    while (fill := _outlying_value(values)) is not None:
        fills.append(fill)
        values = values[values != fill]
    return fills


def without_fills(values: Array, fills: Iterable[float]) -> Array:
    """Return the values with NaN in place of the fills. The input is not changed."""
    for fill in fills:
        with np.errstate(over="ignore"):  # a float64 fill may not fit the values' float32
            is_fill = values == fill
        values = np.where(is_fill, np.nan, values) if is_fill.any() else values
    return values


def _outlying_value(values: Array) -> float | None:
    # A few of the other values rule out nearly every maximum, without a pass over them all.
    few = values.flat[:: values.size // _FEW_SAMPLES | 1]
    high, low = np.fmax.reduce(values, axis=None), np.fmin.reduce(values, axis=None)
    limit = high / _BRIGHT_FACTOR
    if high > 0 and not ((few >= limit) & (few < high)).any():
        is_alone = np.count_nonzero(values >= limit) == np.count_nonzero(values == high) > 1
        if is_alone and limit > _magnitude(values[values < high], 50):
            return float(high)
    if low < 0:
        is_repeated = np.count_nonzero(values == low) > 1
        if is_repeated or low.is_integer():
            gap = float(np.min(values, where=values > low, initial=0)) - float(low)
            if gap > _magnitude(values[values > low], 99) * (1 if is_repeated else _LONE_FACTOR):
                return float(low)
    return None


def _magnitude(others: Array, percentile: float) -> float:
    """Return a percentile of the absolute values, or infinity if there are no data to judge by."""
    others = others[others != 0]
    if others.size < _FEWEST_OTHERS or others.min() == others.max():
        return np.inf
    return float(np.percentile(np.abs(others[:: others.size // _SAMPLES | 1]), percentile))
