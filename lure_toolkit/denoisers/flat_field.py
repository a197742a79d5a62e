"""Simulated noise on a flat scene, on which constants are calibrated."""

from functools import lru_cache

import numpy as np

from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream


@lru_cache(maxsize=4)
def flat_field(noise: NoiseModel) -> Array:
    """Return one plane of this noise on a scene of ones; always the same."""
    return noise.corrupt_planes(np.ones((1, 192, 192)), stream(0, "flat field"))
