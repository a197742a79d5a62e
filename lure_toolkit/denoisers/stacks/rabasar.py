"""The ratio method for time series."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range, Rule
from lure_toolkit.denoisers.registry import find_denoiser
from lure_toolkit.denoisers.running import is_thread_safe, margin_of
from lure_toolkit.denoisers.stacks.base import StackFilter
from lure_toolkit.denoisers.stacks.layers import Layers, series_in
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images import Image
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.noise.speckle import Speckle
from lure_toolkit.runtime.backends import Array, to_host

_A_DENOISER = Rule(lambda value: isinstance(value, str | Denoiser), "a Denoiser or the name of one")


class Rabasar(StackFilter):
    """A simplified RABASAR (Zhao et al., 2019): S · f(Yₜ / S), where S = f(the mean of the dates).

    The published method also leaves the dates that changed out of the mean. Under noise that is
    not speckle, the ratio is a difference of evened-out values.

    Parameters
    ----------
    denoiser : str or Denoiser
        The single-plane denoiser f. Only a name can be saved.
    mean_strength, ratio_strength : float
        The factors on the noise's variance that f is told for the mean, and for the ratios.
    """

    denoiser = Parameter("bm3d", rule=_A_DENOISER)
    mean_strength = Parameter(1.0, Range(0.25, 4.0), POSITIVE)
    ratio_strength = Parameter(1.0, Range(0.25, 4.0), POSITIVE)

    @property
    def traits(self) -> Traits:
        """It is run as its inner denoiser must be."""
        inner = self._inner
        return replace(
            super().traits, is_thread_safe=is_thread_safe(inner), least_margin=margin_of(inner),
            grid=inner.traits.grid,
        )  # fmt: skip

    @property
    def _inner(self) -> Denoiser:
        return find_denoiser(self.denoiser)() if isinstance(self.denoiser, str) else self.denoiser

    def filter_layers(self, layers: Layers) -> Array:
        """Denoise each band's series."""
        result = layers.planes.copy()
        for series in series_in(layers.group):
            models = [layers.models[index] for index in series]
            result[series] = self._filter_series(result[series], layers.valid[series], models)
        return result

    def _filter_series(self, planes: Array, valid: Array, models: list[NoiseModel]) -> Array:
        is_speckle = all(isinstance(model, Speckle) for model in models)
        if not is_speckle:
            planes = np.array([m.to_additive(p) for m, p in zip(models, planes, strict=True)])
        counts = valid.sum(axis=0)
        mean = np.sum(planes, axis=0, where=valid) / counts.clip(min=1)
        count = np.median(counts[counts > 0]) / self.mean_strength
        common = self._denoised(mean, counts > 0, _of_mean(models[0], count, is_speckle))
        common[counts == 0] = 1
        apart: Callable[..., Array] = np.divide if is_speckle else np.subtract
        results = []
        for plane, known, model in zip(planes, valid, models, strict=True):
            noise = _of_mean(model, 1 / self.ratio_strength, is_speckle)
            change = self._denoised(apart(plane, common), known, noise)
            results.append(common * change if is_speckle else model.from_additive(common + change))
        return np.array(results)

    def _denoised(self, plane: Array, valid: Array, noise: NoiseModel) -> Array:
        image = Image.from_planes(plane[None], valid[None])
        return to_host(self._inner.replace(noise=noise).apply(plane[None], image))[0]


def _of_mean(model: NoiseModel, count: float, is_speckle: bool) -> NoiseModel:
    if is_speckle and isinstance(model, Speckle):
        return model.of_mean(count)
    lags = model.additive_covariance / model.additive_sigma**2
    return Gaussian(model.additive_sigma / count**0.5, correlation=lags)
