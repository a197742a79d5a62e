"""Denoisers for additive noise, put to work on the logarithm of speckle."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lure_toolkit.denoisers import dark_tail, targets
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.parameters import FLAG, Parameter
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.noise.targets import TargetDetector
from lure_toolkit.runtime.backends import AnyArray, Array, namespace

_BRIGHTNESS_WINDOW = 15
_MEAN_WINDOW = 65


class Homomorphic(Denoiser):
    """A base for methods that assume additive noise. A subclass writes `filter_additive`.

    Speckle is denoised as exp(filter(ln Y − E[ln N])); additive noise goes straight through, and
    other noise through its model's `to_additive` and `from_additive`.

    Parameters
    ----------
    keep_targets : bool
        Leave alone the pixels that are too bright to be speckle, on the result or on their
        surroundings.
    keep_mean : bool
        Restore the mean of the input over 65×65 windows. A mean of logs is the log of a geometric
        mean, so smoothed texture would come out too dark, and leftover noise too bright.
    shorten_tail : bool
        Under speckle of fewer than about 11 looks, compress the darkest logarithms first.
    """

    shorten_tail = Parameter(True, rule=FLAG)
    keep_targets = Parameter(True, rule=FLAG)
    keep_mean = Parameter(True, rule=FLAG)

    target_odds: Any = targets.ODDS
    """A pixel begins to count as a target where speckle is this unlikely to be so bright."""

    def filter_additive(self, image: Array) -> Array:
        """Denoise a 2-D plane that carries `additive_noise`."""
        raise NotImplementedError(f"{self.name} must define filter_additive(self, image).")

    @property
    def additive_noise(self) -> NoiseModel:
        """The model whose ``sigma`` and ``additive_covariance`` `filter_additive` meets."""
        if self._shortens_tail:
            return dark_tail.shortened_noise(self.noise)[1]
        if (noise := self.noise).sigma == noise.additive_sigma:
            return noise
        return Gaussian(noise.additive_sigma, correlation=noise.correlation)

    @property
    def traits(self) -> Traits:
        """The steps before and after `filter_additive` add to its reach."""
        if self.stated_noise is None:
            return super().traits
        models = [model for _, model in self.noise.parts]
        is_speckle = any(model.multiplicative for model in models)
        shortens = self.shorten_tail and any(map(dark_tail.has_dark_tail, models))
        before = max(dark_tail.REACH * shortens, targets.REACH * self.keep_targets * is_speckle)
        after = (_BRIGHTNESS_WINDOW // 2 + _MEAN_WINDOW // 2) * self.keep_mean * is_speckle
        return replace(super().traits, added_reach=before + after)

    @property
    def _shortens_tail(self) -> bool:
        return self.shorten_tail and dark_tail.has_dark_tail(self.noise)

    @property
    def _keeps_targets(self) -> bool:
        return self.keep_targets and self.noise.multiplicative

    @property
    def _restores_mean(self) -> bool:
        return self.keep_mean and self.noise.multiplicative

    def filter(self, image: Array) -> Array:
        """Take the logarithm, call `filter_additive`, and go back."""
        return self._through_additive(self.filter_additive, image)

    def _through_additive(self, function: Callable[[Any], Any], noisy: AnyArray) -> AnyArray:
        additive = self.noise.to_additive(noisy)
        if self._shortens_tail:
            additive = dark_tail.shorten_tail(additive, self.noise)
        denoised = namespace(noisy).asarray(function(additive), dtype=noisy.dtype)
        return self._finished(self.noise.from_additive(denoised), noisy)

    def _with_targets(self, denoised: Array, noisy: Array, centres: Array | None = None) -> Array:
        if not self._keeps_targets:
            return denoised
        restore = targets.target_restorer(denoised, noisy, self.noise, centres, self.target_odds)
        return restore(denoised)

    def _finished(self, denoised: Array, noisy: Array, is_alone: bool = True) -> Array:
        if not self._keeps_targets:
            return self._with_local_mean(denoised, noisy)
        # Targets count in the local mean, but its gain is not for them.
        restore = targets.target_restorer(
            denoised, noisy, self.noise, None, self.target_odds, is_alone
        )
        if not self._restores_mean:
            return restore(denoised)
        return restore(self._with_local_mean(restore(denoised), noisy))

    def _with_local_mean(self, denoised: Array, noisy: Array) -> Array:
        if not self._restores_mean:
            return denoised
        maximum = namespace(noisy).maximum
        # Weights of 1 / brightness stop a target from setting the gain of its surroundings.
        detector = TargetDetector(self.noise, targets.SURE * targets.ODDS)
        least = detector.highest_background(maximum(noisy, denoised)) / 4
        brightness = maximum(box_mean(denoised, _BRIGHTNESS_WINDOW), least)
        wanted = box_mean(noisy / brightness, _MEAN_WINDOW) / self.noise.mean
        return denoised * wanted / box_mean(denoised / brightness, _MEAN_WINDOW)
