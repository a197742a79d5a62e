"""The risk identity of an image whose bands have different noise."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from lure_toolkit.noise.correlation import INDEPENDENT
from lure_toolkit.noise.model import ExactShift, NoiseModel
from lure_toolkit.runtime.backends import Array


def across_bands(noise: NoiseModel) -> NoiseModel:
    """Return what answers a risk estimator for all of an image's planes at once."""
    return noise if len(noise.parts) == 1 else cast(NoiseModel, _AcrossBands(noise))


class _AcrossBands:
    """Has each band's model work on that band's planes. Bands without noise get zeros."""

    def __init__(self, noise: NoiseModel) -> None:
        self.parts, self.of_planes = noise.parts, noise.of_planes
        self.lags = max((model.lags for _, model in self.parts), key=np.size)
        self.correlation = None if self.lags.size == 1 else self.lags

    def __getattr__(self, name: str) -> Callable[..., Array]:
        """Return a method of `NoiseModel` that maps planes, and perhaps a generator, to planes."""
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._join, name)

    def _join(self, name: str, *arguments: Any) -> Array:
        joined = np.zeros(arguments[0].shape)
        for planes, model in self.parts:
            own = (a[planes] if isinstance(a, np.ndarray) else a for a in arguments)
            joined[planes] = getattr(model, name)(*own)
        return joined

    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        def widened(planes: slice, shift: ExactShift) -> ExactShift:
            def move(mask: Array) -> Array:
                moved = noisy.copy()
                moved[planes] = shift.move(mask[planes])
                return moved

            weight = np.zeros(noisy.shape)
            weight[planes] = shift.weight
            return ExactShift(move, weight)

        return [widened(p, s) for p, model in self.parts for s in model.exact_shifts(noisy[p])]

    def first_order_shift(self, noisy: Array) -> tuple[Array, list[Array]]:
        amplitude, lags = np.zeros(noisy.shape), [INDEPENDENT] * len(noisy)
        for planes, model in self.parts:
            amplitude[planes], own = model.first_order_shift(noisy[planes])
            lags[planes] = [own] * len(lags[planes])
        return amplitude, lags
