"""Less smoothing than a denoiser gives, by mixing in its input, or more, by running it again."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import Array

MOST = 10
_WINDOW = 15


def check_smoothing(amount: Any) -> float:
    """Return the amount, or raise a ValueError."""
    if not (isinstance(amount, Real) and 0 <= float(amount) <= MOST):
        raise ValueError(
            f"smoothing must be from 0 (the input) to {MOST}, where 1 is the tuned result, "
            f"not {amount!r}."
        )
    return float(amount)


def scaled_amount(tuned: float, smoothing: float) -> float:
    """Return the amount that a user's `smoothing` asks for, where 1 means the tuned one."""
    return tuned * smoothing if smoothing <= 1 else min(tuned + smoothing - 1, MOST)


def smoothed_reach(reach: int, amount: float) -> int:
    """Return the reach of all the passes that this amount takes."""
    return reach + max(math.ceil(amount) - 1, 0) * (reach + _WINDOW // 2)


def smooth_by(
    amount: float, noisy: Array, denoised: Array, again: Callable[[Array], Array]
) -> Array:
    """Return the input at 0, the result at 1, the result denoised again at 2, and mixes between."""
    before, after, repeats = noisy, denoised, max(math.ceil(amount) - 1, 0)
    for _ in range(repeats):
        before, after = after, again(after)
    return before + (amount - repeats) * (after - before)


def with_brightness_of(first: Array, second: Array, image: Image, noise: NoiseModel) -> Array:
    """Give a second pass the local mean of the first.

    A despeckler corrects the bias that noise gives it, and a second pass meets no noise.
    """
    result = second.copy()
    for part, model in noise.parts:
        noisy, old, new = image.noisy[part], first[part], second[part]
        if model.multiplicative:
            usable = noisy & (old > -model.floor) & (new > -model.floor)
            ratios = np.divide(old + model.floor, new + model.floor, where=usable, out=0 * old)
            change = (new + model.floor) * (masked_mean(ratios, usable, _WINDOW) - 1)
        else:
            usable, change = noisy, masked_mean(old - new, noisy, _WINDOW)
        result[part] += np.where(usable, change, 0)
    return result
