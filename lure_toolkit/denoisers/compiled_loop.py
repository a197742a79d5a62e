"""The pixel loop of the exact risk, compiled around a user's own Numba function."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.signatures import signature_of


def compiled_responses(
    function: Any, keywords: Mapping[str, Any], planes: Array, replacements: Array, image: Image
) -> Array:
    """Return each pixel's output when it alone takes its replacement value."""
    call = signature_of(function).bind(planes, **keywords)
    call.apply_defaults()

    def loop(values: Array, replacement: Array) -> Array:
        return _pixel_loop(function, values.copy(), replacement.copy(), call.args[1:])

    try:
        return image.map_arrays(loop, planes, replacements)
    except numba.TypingError, ValueError:  # it takes only one plane, as in `call_safely`
        return np.stack([*map(loop, planes, replacements, strict=True)])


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
