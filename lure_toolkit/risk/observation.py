"""A noisy image made ready for scoring: its planes, and the weight of each pixel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from lure_toolkit.images import Image, ImageSet
from lure_toolkit.images.axes import Window
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.images.sampling import spread_windows
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.noise.targets import TargetDetector, surroundings
from lure_toolkit.runtime.backends import Array

Weights = Literal["plain", "relative", "auto"] | Array | None

_WIDE_WINDOW = 31
_TARGET_ODDS, _TARGET_CONTRAST = 1e-7, 10
_SURROUNDINGS = 7
_SATURATED_SURROUNDINGS = 11
# The plain error belongs to a few pixels if it rests, in effect, on less than this share of them.
# Photographs lie above 0.2, and radar scenes with buildings below 0.1.
_FEW = 0.15

_RANKING_PIXELS = 2**17, 2**18  # the fewest and the most on which candidates are ranked
_RANKING_SIDE = 128


@dataclass(frozen=True)
class Observation:
    """An image, and how much each pixel of its planes counts; zero if it is not scored."""

    image: Image
    weights: Array

    @classmethod
    def of(cls, image: Image) -> Observation:
        """Score alike all pixels that carry noise and are not near saturation."""
        if not (noisy := _shifted_pixels(image)).any():
            raise ValueError("The image holds no data: every pixel is missing.")
        # Clipping breaks the risk identity wherever it is likely, not only where it happened.
        scored = _without(noisy, image.clipped("high"), _SATURATED_SURROUNDINGS)
        return cls(image, scored.astype(float))

    @property
    def planes(self) -> Array:
        """The image's planes."""
        return self.image.planes

    @cached_property
    def noisy(self) -> Array:
        """Marks the pixels that are shifted."""
        return _shifted_pixels(self.image)

    def weighted(self, weights: Array) -> Observation:
        """Return this with each pixel's weight multiplied by a user's."""
        try:
            factors = self.image.to_planes(np.asarray(weights, float))
        except ValueError:
            shape = self.image.source.shape
            raise ValueError(f"weights must be numbers in the shape {shape}.") from None
        factors = np.where(self.weights > 0, factors, 0)
        if not (np.all(factors >= 0) and 0 < factors.sum() < np.inf):
            raise ValueError("weights must be finite, not negative, and not zero on all the data.")
        return replace(self, weights=self.weights * factors)

    def relative(self, noise: NoiseModel) -> Observation:
        """Return this with errors relative to a wide local mean, and point targets left out."""
        positive = self.noisy & (self.planes > 0)
        background = surroundings(self.planes, noise, _WIDE_WINDOW, positive)
        detector = TargetDetector(noise, _TARGET_ODDS, _TARGET_CONTRAST)
        targets = positive & detector(self.planes, background)
        brightness = _local_mean(self.planes, positive & ~targets, _WIDE_WINDOW)
        scored = _without((self.weights > 0) & (brightness > 0), targets, _SURROUNDINGS)
        return replace(self, weights=scored / np.where(scored, brightness, 1) ** 2)

    def has_few_bright(self, noise: NoiseModel) -> bool:
        """Whether a few bright pixels would own the plain error."""
        energy = _local_mean(self.planes, self.noisy, 3)[self.weights > 0] ** 2
        # The speckle that is left in a 3×3 mean makes it look more uneven than the scene is.
        speckle = (1 + noise.relative_variance * min(noise.lags.sum(), 4) / 9) ** 4
        return bool(speckle * energy.mean() ** 2 < _FEW * np.mean(energy**2))

    def crop(self, window: Window) -> Observation:
        """Return a window of the image, in which the same pixels carry noise and are scored."""
        arrays = self.planes, self.noisy, self.weights
        pixels, noisy, weights = (a.reshape(self.image.shape)[window].copy() for a in arrays)
        return Observation(Image.from_pixels(pixels, noisy), weights.reshape(-1, *pixels.shape[3:]))


class Observed(NamedTuple):
    """All that a risk is estimated from.

    Attributes
    ----------
    opened : ImageSet
    observations : list of Observation
        One for each of its images, or for that image's mosaic.
    noise : NoiseModel
        As it was given or estimated, before its mean is adapted to the images' scale.
    weighting : {"plain", "relative", "given"}
    """

    opened: ImageSet
    observations: list[Observation]
    noise: NoiseModel
    weighting: str

    @property
    def notes(self) -> list[str]:
        """What was made of the input, and where it does not follow the noise model."""
        return [*self.opened.notes, *self.noise.doubts]


def observe(
    opened: ImageSet, noise: NoiseModel | None, weights: Weights, *, whole: bool = False
) -> Observed:
    """Choose the pixels to score and weigh them, and estimate the noise if it is not given.

    A large image is scored on its mosaic, unless `whole` is asked for or the weights are a map.
    """
    is_whole = whole or not isinstance(weights, str | None)
    observations = [Observation.of(image if is_whole else image.sample) for image in opened.images]
    noise = noise or fit_noise(opened.images)
    observations, weighting = apply_weights(observations, weights, noise.for_scale(opened.scale))
    return Observed(opened, observations, noise, weighting)


def ranking_windows(observations: list[Observation]) -> list[Observation]:
    """Return few pixels as they are, and of many, enough windows to tell candidates apart."""
    pixels = scored_pixels(observations)
    wanted = np.clip(pixels / 2, *_RANKING_PIXELS)
    if pixels <= 1.5 * wanted:
        return observations
    crops = []
    for number, window in spread_windows([o.image for o in observations], _RANKING_SIDE, bands=1):
        if count := scored_pixels([crop := observations[number].crop(window)]):
            crops.append(crop)
        if (wanted := wanted - count) <= 0:
            break
    return crops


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


def _shifted_pixels(image: Image) -> Array:
    """Return the pixels with noise or, since a tiny image can pass for constant, all with data."""
    return image.noisy if image.noisy.any() else ~np.isnan(image.planes)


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
