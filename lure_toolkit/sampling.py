"""Orders in which the first few items stand for all."""

import numpy as np

from lure_toolkit.arrays import Array


def golden_shares(count: int) -> Array:
    """Return numbers from 0 to 1. They spread well in a plane, where even steps hit one column."""
    return np.arange(0.5, count) * (np.sqrt(5) - 1) / 2 % 1


def spread_order(count: int) -> Array:
    """Return the numbers below `count`, so that any first few lie far apart."""
    return golden_shares(count).argsort().argsort()
