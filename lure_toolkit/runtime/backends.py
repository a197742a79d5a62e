"""The few array operations that must serve NumPy arrays and, on their own device, tensors."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray

Array = NDArray[Any]

AnyArray = Any
"""A NumPy array or a torch tensor."""


def namespace(array: AnyArray) -> Any:
    """Return the module of functions for this kind of array."""
    return np if isinstance(array, np.ndarray | np.generic | float) else array_namespace(array)


def to_device_of(values: AnyArray, other: AnyArray) -> AnyArray:
    """Return `values` where `other` lies. Floats that move to a device take its precision."""
    if (xp := namespace(other)) is namespace(values):
        return values
    dtype = other.dtype if values.dtype.kind == "f" else None
    return xp.asarray(values.copy(), dtype=dtype, device=device(other))


def to_host(array: AnyArray) -> Array:
    """Return a NumPy array as it is, and a tensor as float64."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy().astype(float)
