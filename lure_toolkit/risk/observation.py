"""A noisy image made ready for scoring: its planes, and the weight of each pixel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import ndimage

from lure_toolkit.images import Image, ImageSet
from lure_toolkit.images.axes import Window
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.images.stacks import Group
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.clipping import complete
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.noise.misfit import find_misfit
from lure_toolkit.noise.relations import groups_of
from lure_toolkit.noise.targets import TargetDetector, surroundings
from lure_toolkit.runtime.backends import Array

Weights = Literal["plain", "relative", "auto"] | Array | None

_WIDE_WINDOW = 31
_TARGET_ODDS, _TARGET_CONTRAST = 1e-7, 10
_SURROUNDINGS = 7
_SEAM = 13
_VISIBLE_DB = 0.5
_SATURATED_SURROUNDINGS = 11
# The plain error belongs to a few pixels if it rests, in effect, on less than this share of them.
# Photographs lie above 0.2, and radar scenes with buildings below 0.1.
_FEW = 0.15


@dataclass(frozen=True)
class Observation:
    """An image, and how much each pixel of its planes counts; zero if it is not scored.

    `groups` says which planes of a stack go together.
    """

    image: Image
    weights: Array
    completed: Array | None = None
    groups: tuple[Group, ...] = ()

    @classmethod
    def of(cls, image: Image) -> Observation:
        """Score alike all pixels that carry noise, except along the seams of a mosaic."""
        if not (noisy := _shifted_pixels(image)).any():
            raise ValueError("The image holds no data: every pixel is missing.")
        seams = np.zeros(noisy.shape, bool)
        if image.window_shape is not None:
            rows, columns = image.window_shape
            seams[:, rows::rows] = seams[:, :, columns::columns] = True
        return cls(image, _without(noisy, seams, _SEAM).astype(float))

    def under(self, noise: NoiseModel) -> Observation:
        """Return this with its clipped pixels completed, and without the bands that lack noise."""
        noise.check_bands(self.image)
        weights = np.zeros(self.weights.shape)
        for part, _ in noise.parts:
            weights[part] = self.weights[part]
        image = self.image
        return Observation(image, weights, complete(image, noise), groups_of(image, noise))

    def away_from_saturation(self) -> Observation:
        """Return this without the places where clipping is likely, in place of completing them."""
        scored = _without(self.weights > 0, self.image.clipped("high"), _SATURATED_SURROUNDINGS)
        return replace(self, weights=self.weights * scored)

    @property
    def planes(self) -> Array:
        """The image's planes, with values beyond the limit if clipped pixels were completed."""
        return self.image.planes if self.completed is None else self.completed

    @property
    def has_joint_planes(self) -> bool:
        """Whether any of its planes can be filtered together."""
        return any(len(group.planes) > 1 for group in self.groups)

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
        targets, brightness = np.zeros(self.noisy.shape, bool), np.zeros(self.noisy.shape)
        for part, model in noise.parts:
            lifted, plain = self.planes[part] + model.floor, model.without_floor
            positive = self.noisy[part] & (lifted > 0)
            background = surroundings(lifted, plain, _WIDE_WINDOW, positive)
            detector = TargetDetector(plain, _TARGET_ODDS, _TARGET_CONTRAST)
            targets[part] = positive & detector(lifted, background)
            brightness[part] = masked_mean(lifted, positive & ~targets[part], _WIDE_WINDOW)
        scored = _without((self.weights > 0) & (brightness > 0), targets, _SURROUNDINGS)
        return replace(self, weights=scored / np.where(scored, brightness, 1) ** 2)

    def has_few_bright(self, noise: NoiseModel) -> bool:
        """Whether a few bright pixels would own the plain error."""
        energy = masked_mean(self.planes + noise.floor, self.noisy, 3)[self.weights > 0] ** 2
        # The speckle that is left in a 3×3 mean makes it look more uneven than the scene is.
        speckle = (1 + noise.relative_variance * min(noise.lags.sum(), 4) / 9) ** 4
        return bool(speckle * energy.mean() ** 2 < _FEW * np.mean(energy**2))

    def detached(self) -> Observation:
        """Return this with pixels of its own, if it shares them with the caller's array."""
        image = self.image
        is_own = image.whole_shape is not None or not image.is_in_memory
        if is_own or not np.may_share_memory(image.planes, image.source):
            return self
        copy = replace(
            image, source=image.source.copy(), known_noisy=image.noisy, known_groups=self.groups
        )
        vars(copy)["limits"] = image.limits
        completed = None if self.planes is image.planes else self.completed
        return replace(self, image=copy, completed=completed)

    def crop(self, window: Window) -> Observation:
        """Return a window of the image, in which the same pixels carry noise and are scored."""
        numbers = np.arange(len(self.planes)).reshape(self.image.shape[:3])[window[:3]].ravel()
        groups = tuple(g for group in self.groups if len((g := group.within(numbers)).planes))
        noisy, weights, completed = (
            each[numbers, window.rows, window.columns]
            for each in (self.noisy, self.weights, self.planes)
        )
        return Observation(self.image.excerpt(window, noisy, groups), weights, completed, groups)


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
    misfit : str or None
        How a stated model disagrees with the images, if that was checked and it does.
    """

    opened: ImageSet
    observations: list[Observation]
    noise: NoiseModel
    weighting: str
    misfit: str | None = None

    @property
    def notes(self) -> list[str]:
        """What was made of the input, and where it does not follow the noise model."""
        share = np.mean([o.image.saturated_share for o in self.observations])
        saturation = (
            f"{share:.2%} of the image is solidly saturated. Nothing can be restored there, so "
            "it is left as it is."
        )
        misfit = f"The stated noise does not fit: {self.misfit}. Leave it out to have it estimated."
        notes = [self.misfit and misfit, saturation if share else None, self._kept_mean]
        return [*self.opened.notes, *self.noise.all_doubts, *filter(None, notes)]

    @property
    def _kept_mean(self) -> str | None:
        """Say which mean a result keeps, if the values turned out to be amplitudes."""
        noise = self.noise
        darkening = 10 * np.log10(1 + noise.relative_variance)
        is_found = noise.family == "nakagami" and noise.stderr and self.opened.scale is None
        if not is_found or darkening < _VISIBLE_DB:
            return None
        return (
            "The values look like amplitudes. The result keeps their mean, so its intensity is "
            f"{darkening:.1f} dB darker. To keep the intensity, declare the scale as amplitude."
        )

    def whole(self) -> Observed:
        """Return this with the whole of each image that is in memory, and not its mosaic."""
        images = self.opened.images
        is_sampled = any(o.image.whole_shape for o in self.observations)
        if not (is_sampled and all(image.is_in_memory for image in images)):
            return self
        weights: Any = self.weighting
        return observe(self.opened, self.noise, weights, whole=True)._replace(misfit=self.misfit)

    def checked(self) -> Observed:
        """Return this with its `misfit`, for a model that was stated and not estimated."""
        if self.noise.stderr:
            return self
        return self._replace(misfit=find_misfit(self.noise, self.opened.images))


def observe(
    opened: ImageSet, noise: NoiseModel | None, weights: Weights, *, whole: bool = False
) -> Observed:
    """Choose the pixels to score and weigh them, and estimate the noise if it is not given.

    A large image is scored on its mosaic, unless `whole` is asked for or the weights are a map.
    """
    is_whole = whole or not isinstance(weights, str | None)
    observations = [Observation.of((i if is_whole else i.sample).span()) for i in opened.images]
    noise = noise or fit_noise(opened.images)
    adapted = noise.for_scale(opened.scale)
    observations = [observation.under(adapted) for observation in observations]
    observations, weighting = apply_weights(observations, weights, adapted)
    return Observed(opened, observations, noise, weighting)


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
    is_speckle = all(model.multiplicative for _, model in noise.parts)
    if weights == "relative" and not is_speckle:
        raise ValueError(
            "Relative weights are for multiplicative noise, which is speckle, and this noise "
            "is of another kind. Use plain weights."
        )
    may_choose = weights == "auto" and is_speckle
    if weights == "relative" or (may_choose and any(o.has_few_bright(noise) for o in observations)):
        return [observation.relative(noise) for observation in observations], "relative"
    return observations, "plain"


def _shifted_pixels(image: Image) -> Array:
    """Return the pixels with noise or, since a tiny image can pass for constant, all with data."""
    return image.noisy if image.noisy.any() else ~np.isnan(image.planes)


def _without(scored: Array, unfit: Array, window: int) -> Array:
    """Leave out the unfit pixels and their surroundings, as far as enough others remain."""
    if unfit.any():
        for dropped in (ndimage.maximum_filter(unfit, window, axes=(1, 2)), unfit):
            if np.count_nonzero(scored & ~dropped) >= 0.1 * np.count_nonzero(scored):
                return scored & ~dropped
    return scored
