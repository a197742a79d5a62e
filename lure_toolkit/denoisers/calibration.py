"""Scaling a filter's output so that flat speckle keeps its mean."""

from functools import lru_cache
from typing import Any

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.flat_field import flat_field
from lure_toolkit.images import Image
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array


class MeanCalibrated(Denoiser):
    """A first base for a filter that darkens or brightens speckle, such as the median."""

    def filter_stack(self, planes: Array, image: Image) -> AnyArray:
        """Filter, and scale the result."""
        return self.mean_gain * super().filter_stack(planes, image)

    @property
    def mean_gain(self) -> float:
        """The factor on the output of `filter` that keeps the mean of flat speckle."""
        if not self.noise.multiplicative:
            return 1.0
        settings = tuple((k, tuple(v) if np.ndim(v) else v) for k, v in self.given.items())
        return _flat_gain(type(self), settings, self.noise)  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _flat_gain(kind: type[MeanCalibrated], settings: tuple[Any, ...], noise: NoiseModel) -> float:
    (flat,) = flat_field(noise)
    denoised = kind(noise=noise, **dict(settings)).filter(flat)
    return float(flat.mean() / noise.mean / denoised.mean())
