"""Laws of variance against brightness, and the choice of the simplest that fits.

Each law makes the noise of a patch additive, so that its level can be measured, and then gives the
models that have that level.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lure_toolkit.noise.curve import VarianceCurve
from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.growth import Growth
from lure_toolkit.noise.level import LONG_CORRELATION
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import Patches, mean_of
from lure_toolkit.noise.photons import PoissonGaussian
from lure_toolkit.noise.speckle import Speckle
from lure_toolkit.runtime.backends import Array

_DROPOUT = 1e-4  # a value below this share of its patch's mean has no usable logarithm
_MOST_DROPOUTS = 0.3  # of a patch that is used
_ORIGINS = np.geomspace(0.005, 10, 36)  # how far below the darkest values, in typical brightnesses

# What a law must gain in chi-square to be chosen. ``benchmarks/robustness.py`` checks these.
_SPECKLE, _CONSTANT, _PHOTONS, _ORIGIN, _CURVE = 0.0, 1.0, 3.0, 6.0, 10.0
_PER_TEXTURE, _PER_DIP = 4, 10
_IF_ENLARGED = (0.7, 1.2), (0.5, 0.0)
_PER_DARK_SHARE = 300  # for values whose logarithm a law of speckle cannot take
_MOST_FROM_SKEWNESS = 12
_UNSEEN_TAIL = 0.3  # a patch is too small to show all of a strong skewness
_LEAST_BEND = 1.45  # from the least deviation of a curve to its greatest
_NEAR, _FEW_LOOKS = 1.03, 0.35  # the second is a relative variance
_STRAY = 2  # standard errors, beyond which a point counts less and less
_BRIGHTNESS_ERROR = 0.1  # of a point, in deviations of its noise
_FEW_PHOTONS, _MOST_DARK = 0.5, 0.9


class Law(ABC):
    """A shape of the variance, without its level."""

    @property
    def is_fitted(self) -> bool:
        """Whether its shape has numbers that were measured."""
        return True

    @property
    def skewness_range(self) -> tuple[float, float]:
        """The skewness over the slope of the deviation: 0.5 for amplitudes, 2 for gamma noise."""
        return 0.4, 3.3

    @abstractmethod
    def shape(self, brightness: Array) -> Array:
        """Return the variance, up to a factor."""

    def additive(self, patches: Patches) -> Patches:
        """Return patches in which the noise has one strength."""
        deviations = np.sqrt(self.shape(patches.brightness))
        return patches._replace(values=patches.values / deviations[:, None, None, None])

    @abstractmethod
    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return the models whose `additive` noise has this level, the likeliest first."""


class Constant(Law):
    """Additive noise."""

    is_fitted = False

    def shape(self, brightness: Array) -> Array:
        """Return ones."""
        return np.ones(brightness.shape)

    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return `Gaussian`."""
        return [Gaussian.from_additive_noise(sigma, stderr, lags)]


@dataclass
class Square(Law):
    """Speckle of one of these families, perhaps over a floor."""

    families: tuple[type[Speckle], ...]
    floor: float = 0.0

    @property
    def is_fitted(self) -> bool:
        """Whether it has a floor."""
        return self.floor > 0

    @property
    def skewness_range(self) -> tuple[float, float]:
        """A floor is subtracted from intensities, and not from amplitudes."""
        return (2.0, 3.3) if self.floor else super().skewness_range

    def shape(self, brightness: Array) -> Array:
        """Return the square."""
        return np.maximum(brightness + self.floor, 0) ** 2

    def additive(self, patches: Patches) -> Patches:
        """Return the logarithms of the patches that have them."""
        values = patches.values + self.floor
        level = mean_of(np.clip(values, 0, None), (2, 3))
        logs = np.log(np.where(values > _DROPOUT * level, values, np.nan))
        kept = np.isnan(logs).any(axis=1).mean(axis=(1, 2)) <= _MOST_DROPOUTS
        kept &= np.fmin.reduce(logs, axis=(1, 2, 3)) < np.fmax.reduce(logs, axis=(1, 2, 3))
        if not kept.any():
            raise ValueError(
                "Too many values are zero or negative for multiplicative noise. Declare the scale, "
                "or state the value that marks missing pixels as nodata."
            )
        return patches._replace(values=logs).where(kept)

    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return one model of each family."""
        found = (family.from_additive_noise(sigma, stderr, lags) for family in self.families)
        return [replace(model, floor=self.floor) for model in found]


@dataclass
class Linear(Law):
    """Photon noise, whose variance would be zero at `origin`. The `gain` is a first estimate."""

    origin: float
    gain: float

    def shape(self, brightness: Array) -> Array:
        """Return the light."""
        return np.maximum(brightness - self.origin, 0)

    def additive(self, patches: Patches) -> Patches:
        """Leave out the patches with so few photons that the flattest are those with none."""
        light = self.shape(patches.brightness)
        least = min(_FEW_PHOTONS * self.gain, np.quantile(light, _MOST_DARK))
        return super().additive(patches.where((light >= least) & (light > 0)))

    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return `PoissonGaussian`, with read noise or with an offset."""
        gain, error = sigma**2, 2 * sigma * stderr
        read, offset = np.sqrt(gain * max(0, -self.origin)), max(self.origin, 0)
        return [PoissonGaussian(gain, read, offset, stderr=error, correlation=lags)]


@dataclass
class Evened(Law):
    """The law of any model, by its own transform."""

    unit: NoiseModel

    def shape(self, brightness: Array) -> Array:
        """Return its variance."""
        return self.unit.variance(brightness) + np.zeros(brightness.shape)

    def additive(self, patches: Patches) -> Patches:
        """Return the evened-out values."""
        return patches._replace(values=self.unit.to_additive(patches.values))

    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return the model as it is."""
        return [self.unit]


@dataclass
class Curve(Evened):
    """The measured points themselves."""

    unit: VarianceCurve

    @classmethod
    def through(cls, growth: Growth, share: float = 1.0) -> Curve:
        """Smooth the points, each by as much as it is in doubt, less this share of its texture."""
        order = np.arange(len(growth.brightness))
        errors = np.hypot(growth.errors, growth.texture)
        weights = np.exp(-np.abs(order[:, None] - order) * 2) / errors**2
        logs = np.log(growth.variances) - share * np.minimum(growth.texture, 1)
        at, logs = (weights @ each / weights.sum(axis=1) for each in (growth.brightness, logs))
        at, distinct = np.unique(at, return_index=True)
        deviations = np.exp(logs[distinct] / 2)
        if len(at) < 2:
            at, deviations = np.append(at, at + deviations), np.repeat(deviations, 2)
        return cls(VarianceCurve(at, deviations))

    def models(self, sigma: float, stderr: float, lags: Array) -> list[NoiseModel]:
        """Return the `VarianceCurve`."""
        deviations = sigma / self.unit.sigma * np.array(self.unit.deviations)
        return [VarianceCurve(self.unit.brightness, deviations, stderr=stderr, correlation=lags)]


def law_of(model: NoiseModel) -> tuple[Law, float]:
    """Return the law that a model follows, and the level that it should have under that law."""
    match model:
        case Speckle():
            return Square((type(model),), model.floor), model.sigma
        case PoissonGaussian():
            return Linear(model.origin, model.gain), model.gain**0.5
        case _:
            return Evened(model), model.additive_sigma


def choose_law(
    growth: Growth, values: Array, families: tuple[type[NoiseModel], ...], dark: float | None
) -> Law:
    """Return the law of these families with the least misfit, counting its complexity against it.

    `values` are some of the pixels, and `dark` is the value of no photons if that can be seen.
    """
    scored = _candidates(growth, np.sort(values[np.isfinite(values)]), families, dark)
    return min(scored, key=lambda pair: pair[1] + misfit(pair[0], growth))[0]


def misfit(law: Law, growth: Growth) -> float:
    """Return a chi-square that forgives a stray point, and one that texture may have raised."""
    return _fit(law, growth)[1]


def _fit(law: Law, growth: Growth) -> tuple[float, float]:
    """Return the best factor on the law's shape, and the misfit with it."""
    if not np.all((shape := law.shape(growth.brightness)) > 0):
        return 0.0, np.inf
    step = _BRIGHTNESS_ERROR * np.sqrt(growth.variances)
    rise = np.sqrt(law.shape(growth.brightness + step) / shape) - 1
    errors = np.hypot(growth.errors, 2 * np.log1p(rise))
    ratios = np.log(growth.variances / shape)
    levels = np.linspace(ratios.min(), ratios.max(), 128)
    excess = ratios - levels[:, None]
    scores = excess / np.where(excess > 0, np.hypot(errors, growth.texture), errors)
    losses = np.sum(_STRAY**2 * np.log1p((scores / _STRAY) ** 2), axis=1)
    level = float(np.exp(levels[losses.argmin()]))
    # Noise that grows with the brightness is skewed towards the bright side.
    slope = max(np.median(np.sqrt(level * shape) * rise / step), 0)
    skewness = max(growth.skewness, 0)  # a long dark tail is left by any logarithm
    nearest = np.clip(skewness, *slope / (1 + _UNSEEN_TAIL * slope) * np.array(law.skewness_range))
    skewed = ((skewness - nearest) / growth.skewness_error) ** 2 / _MOST_FROM_SKEWNESS
    return level, float(losses.min() + _MOST_FROM_SKEWNESS * np.tanh(skewed))


def _candidates(
    growth: Growth, ranked: Array, families: tuple[type[NoiseModel], ...], dark: float | None
) -> Iterator[tuple[Law, float]]:
    """Yield each law with its cost."""
    darkest, deviation = growth.brightness.min(), np.sqrt(np.median(growth.variances))
    span = max(np.median(growth.brightness) - min(darkest, 0), deviation)
    # Long grains mean speckle that was enlarged for a screen, with neither photons nor a floor.
    is_enlarged = growth.correlation > LONG_CORRELATION and len(families) > 1
    if speckle := tuple(family for family in families if issubclass(family, Speckle)):
        intensities = tuple(f for f in speckle if f is not Nakagami)
        least = max(-ranked[ranked.size // 2000], 0)  # no value lies below the floor
        floors = (
            [1.001 * least, *(least + span * _ORIGINS)]
            if Gamma in families and not is_enlarged
            else []
        )
        for floor in (0.0, *floors):
            lost = np.searchsorted(ranked, -floor, "right") / ranked.size
            law = Square(intensities if floor else speckle, float(floor))
            # Speckle of one or two looks comes close to zero, so its least values show the floor.
            is_shown = least < floor < _NEAR * least and _fit(law, growth)[0] > _FEW_LOOKS
            yield law, _SPECKLE + _ORIGIN * (floor > 0 and not is_shown) + _PER_DARK_SHARE * lost
    if Gaussian in families:
        yield Constant(), _CONSTANT
    if PoissonGaussian in families and not is_enlarged:
        nearest = _BRIGHTNESS_ERROR * np.sqrt(growth.variances[growth.brightness.argmin()])
        farthest = _ORIGINS[-1] * (np.median(growth.brightness) - darkest + deviation)
        plain = (dark or 0.0, _PHOTONS * (dark is None))
        others = darkest - np.geomspace(nearest, max(farthest, nearest), len(_ORIGINS))
        for origin, cost in (plain, *((origin, _PHOTONS + _ORIGIN) for origin in others)):
            yield Linear(float(origin), _fit(Linear(origin, 0), growth)[0]), cost
    if VarianceCurve in families:
        curve = Curve.through(growth)
        # The bend must not depend on how much of each point is put down to texture.
        each = curve.unit.deviations, Curve.through(growth, 0.5).unit.deviations
        is_bent = all(max(deviations) > _LEAST_BEND * min(deviations) for deviations in each)
        if is_bent or Gaussian not in families:
            # A curve can follow texture too, so it must gain more where there is much of that.
            doubt = 1 + _PER_TEXTURE * np.quantile(growth.texture, 0.25)
            if (
                is_enlarged
            ):  # then a grey map is likely, unless the growth clearly shows another law
                doubt = np.interp(np.median(growth.texture), *_IF_ENLARGED)
            # A grey map has one peak. A dip is a place with less noise, and not a brightness.
            logs = np.log(curve.unit.deviations)
            dips = np.abs(np.diff(logs)).sum() - (2 * logs.max() - logs[0] - logs[-1])
            yield curve, (_CURVE + len(growth.errors) / 2 + _PER_DIP * dips) * doubt
