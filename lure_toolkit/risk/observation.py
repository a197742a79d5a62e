"""A noisy image made ready for scoring: its planes, and the weight of each pixel."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from lure_toolkit.arrays import Array, Layout, as_image
from lure_toolkit.local_means import box_mean
from lure_toolkit.missing import find_blank, find_saturated
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale, to_linear

Weights = Literal["plain", "relative", "auto"] | Array | None

_WIDE_WINDOW = 31
_TARGET_CONTRAST = 10
_SURROUNDINGS = 7
_SATURATED_SURROUNDINGS = 11
# The plain error belongs to a few pixels if it rests, in effect, on less than this share of them.
# Photographs lie above 0.2, and radar scenes with buildings below 0.1.
_FEW = 0.15


@dataclass(frozen=True)
class Observation:
    """One image on a linear scale, as float64 planes.

    Attributes
    ----------
    planes : ndarray
        NaN where there is no data.
    layout : Layout
        How a user's function gets to see them.
    noisy : ndarray of bool
        The pixels that carry noise, and so are shifted.
    weights : ndarray
        Zero for the pixels that are not scored.
    """

    planes: Array
    layout: Layout
    noisy: Array
    weights: Array

    @classmethod
    def of(cls, image: Any, scale: Scale | None, channel_axis: int | None) -> "Observation":
        """Score alike all pixels that are not missing, constant or near saturation."""
        layout = Layout.of(image, channel_axis)
        planes = layout.split(to_linear(as_image(image), scale)).astype(float)
        valid = ~np.isnan(planes)
        if not valid.any():
            raise ValueError("The image holds no data: every pixel is missing.")
        noisy = valid & ~find_blank(planes)
        noisy = noisy if noisy.any() else valid
        # Clipping breaks the risk identity wherever it is likely, not only where it happened.
        saturated = find_saturated(np.where(noisy, planes, np.nan))
        scored = _without(noisy, saturated, _SATURATED_SURROUNDINGS)
        return cls(planes, layout, noisy, scored.astype(float))

    def weighted(self, weights: Array) -> "Observation":
        """Return this with each pixel's weight multiplied by a user's."""
        try:
            factors = self.layout.split(
                np.broadcast_to(np.asarray(weights, float), self.layout.shape)
            )
        except ValueError:
            raise ValueError(f"weights must be numbers in the shape {self.layout.shape}.") from None
        factors = np.where(self.weights > 0, factors, 0)
        if not (np.all(factors >= 0) and 0 < factors.sum() < np.inf):
            raise ValueError("weights must be finite, not negative, and not zero on all the data.")
        return replace(self, weights=self.weights * factors)

    def relative(self, noise: NoiseModel) -> "Observation":
        """Return this with errors relative to a wide local mean, and point targets left out."""
        positive = self.noisy & (self.planes > 0)
        logs = noise.to_additive(np.where(positive, self.planes, 1))
        background = noise.from_additive(_local_mean(logs, positive, _WIDE_WINDOW))
        targets = self.planes > max(_TARGET_CONTRAST, noise.quantile(1 - 1e-7)) * background
        brightness = _local_mean(self.planes, positive & ~targets, _WIDE_WINDOW)
        scored = _without((self.weights > 0) & (brightness > 0), targets, _SURROUNDINGS)
        return replace(self, weights=scored / np.where(scored, brightness, 1) ** 2)

    def has_few_bright(self, noise: NoiseModel) -> bool:
        """Whether a few bright pixels would own the plain error."""
        energy = _local_mean(self.planes, self.noisy, 3)[self.weights > 0] ** 2
        # The speckle that is left in a 3×3 mean makes it look more uneven than the scene is.
        speckle = (1 + noise.relative_variance * min(noise.lags.sum(), 4) / 9) ** 4
        return bool(speckle * energy.mean() ** 2 < _FEW * np.mean(energy**2))

    def crop(self, window: tuple[slice, ...]) -> "Observation":
        """Return a window of the planes, as a stack of slices."""
        planes, noisy, weights = (a[window].copy() for a in (self.planes, self.noisy, self.weights))
        return Observation(planes, Layout(planes.shape), noisy, weights)


def scored_pixels(observations: list[Observation]) -> int:
    """Return how many pixels are scored."""
    return sum(int(np.count_nonzero(observation.weights)) for observation in observations)


def apply_weights(
    observations: list[Observation], weights: Weights, noise: NoiseModel
) -> tuple[list[Observation], str]:
    """Return the observations weighted, and the name of the weighting."""
    if weights is not None and not isinstance(weights, str):
        each = weights if isinstance(weights, list) else [weights] * len(observations)
        return [o.weighted(w) for o, w in zip(observations, each, strict=True)], "given"
    if weights not in (None, "plain", "relative", "auto"):
        raise ValueError(f"weights must be plain, relative, auto or an array, not {weights!r}.")
    if weights == "relative" and not noise.multiplicative:
        raise ValueError("Relative weights are for multiplicative noise; use plain ones.")
    may_choose = weights == "auto" and noise.multiplicative
    if weights == "relative" or (may_choose and any(o.has_few_bright(noise) for o in observations)):
        return [observation.relative(noise) for observation in observations], "relative"
    return observations, "plain"


def _local_mean(values: Array, valid: Array, window: int) -> Array:
    if valid.all():
        return box_mean(values, window)
    totals, shares = box_mean(np.where(valid, values, 0), window), box_mean(valid, window)
    return np.divide(totals, shares, out=np.zeros(values.shape), where=shares > 0.5 / window**2)


def _without(scored: Array, unfit: Array, window: int) -> Array:
    """Leave out the unfit pixels and their surroundings, as far as enough others remain."""
    if unfit.any():
        for dropped in (ndimage.maximum_filter(unfit, window, axes=(1, 2)), unfit):
            if np.count_nonzero(scored & ~dropped) >= 0.1 * np.count_nonzero(scored):
                return scored & ~dropped
    return scored
