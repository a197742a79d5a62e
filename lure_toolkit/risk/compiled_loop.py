"""The pixel loop of the exact risk, compiled around a user's own Numba function."""

import inspect
from typing import Any, TypeGuard

import numba
import numpy as np
from numba.extending import is_jitted

from lure_toolkit.arrays import Array, Layout
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import Function


def is_compiled(denoiser: Denoiser) -> TypeGuard[Function]:
    """Whether `denoiser` is a function under ``@numba.njit``."""
    return isinstance(denoiser, Function) and is_jitted(denoiser.function)


def compiled_response(
    denoiser: Function, planes: Array, layout: Layout, replacements: Array
) -> Array:
    """Return each pixel's output when it alone takes its replacement value."""
    image, replacement = (layout.join(a).copy() for a in (planes, replacements))
    call = inspect.signature(denoiser.function).bind(image, **denoiser.given)
    call.apply_defaults()
    return layout.split(_pixel_loop(denoiser.function, image, replacement, call.args[1:]))


@numba.njit  # not cached: it is compiled anew around each user's function
def _pixel_loop(function: Any, image: Array, replacement: Array, arguments: Any) -> Array:
    responses = np.empty(image.shape)
    shifted = np.empty_like(image)
    original, pixels = image.reshape(-1), shifted.reshape(-1)
    for pixel in range(image.size):
        for other in range(image.size):
            pixels[other] = original[other]
        pixels[pixel] = replacement.flat[pixel]
        responses.flat[pixel] = function(shifted, *arguments).flat[pixel]
    return responses
