"""What every noise model answers, for risk estimators and for denoisers."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from lure_toolkit.images import Image, Scale, open_images
from lure_toolkit.noise.correlation import INDEPENDENT, as_lags, lag_one
from lure_toolkit.runtime.backends import AnyArray, Array
from lure_toolkit.runtime.seeds import Seed


class ExactShift(NamedTuple):
    """One node of the exact cross term.

    ``move(mask)`` is the image with the masked pixels shifted. The change of output i, when only
    pixel i is masked, enters the cross term times ``weight[i]``.
    """

    move: Callable[[Array], Array]
    weight: Array | float


class LossDesign(NamedTuple):
    """How many groups of pixels a training loss takes, and whether a pass also shifts one up."""

    fewest_groups: int
    usual_groups: int
    shifts_up: bool


class Tilt(NamedTuple):
    """How `to_additive` values are best averaged: as exp(`rate`·(value + `offset`)).

    That is the intensity for fully developed speckle, and the plain value at the rate 0. The mean
    of n values then has an error of about `sigma` / √n.
    """

    rate: float
    offset: float
    sigma: float


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NoiseModel(ABC):
    """A law that turns a clean image X into a noisy image Y.

    Parameters
    ----------
    correlation : array_like, optional
        Correlation by lag: a 2-D array with 1 at its centre, or the lags that both axes share,
        from zero up. Pixels are independent by default; channels always are.
    stderr : float
        Standard error of an estimated level (σ or looks). It widens the error bars of risks.
    doubts : tuple of str
        Where the data that the model was estimated from do not follow it.
    texture : float
        The share of the variance, from 0 to below 1, that is likely to be texture and not noise.
        Above zero the level is only an upper bound: tuning holds back, and error bars widen.
    fits : bool
        False if those data follow no model, so that no risk under it can be believed.
    per_band : sequence of NoiseModel or None
        What `bands` gives, for an image of several bands. See `of_bands`.
    """

    correlation: Any = None
    stderr: float = 0.0
    doubts: tuple[str, ...] = ()
    texture: float = 0.0
    fits: bool = True
    per_band: tuple[NoiseModel | None, ...] = ()

    level_name: ClassVar[str] = "sigma"
    kind: ClassVar[str] = "additive"
    """How the noise depends on the brightness, in words."""

    multiplicative: ClassVar[bool]
    """Whether Y + `floor` is X + `floor` times a factor. If not, see `variance`."""

    keeps_units: ClassVar[bool] = True
    """Whether risks are in the image's units. If not, see `in_risk_units`."""

    if TYPE_CHECKING:  # fields of some models, properties of others

        @property
        def sigma(self) -> float:
            """A standard deviation: of ln N for speckle, and otherwise in the image's units."""

        @property
        def mean(self) -> float:
            """E[Y] / X."""

        @property
        def floor(self) -> float:
            """A level that carried speckle too, and was then subtracted."""

    def __post_init__(self) -> None:
        self._check_level()
        self._set_not_negative("stderr")
        if not 0 <= self.texture < 1:
            raise ValueError(f"texture must be from 0 to below 1, not {self.texture}.")
        object.__setattr__(self, "per_band", tuple(self.per_band))
        object.__setattr__(self, "correlation", as_lags(self.correlation))
        object.__setattr__(self, "doubts", tuple(self.doubts))

    def _check_level(self) -> None:
        self._set_positive(self.level_name)

    def _set_not_negative(self, name: str) -> None:
        value = getattr(self, name)
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise ValueError(f"{name} must be zero or positive, not {value}.")
        object.__setattr__(self, name, float(value))

    def _set_positive(self, name: str) -> None:
        value = getattr(self, name)
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise ValueError(f"{name} must be a positive number, not {value}.")
        object.__setattr__(self, name, float(value))

    @classmethod
    def from_additive_noise(
        cls, sigma: float, stderr: float = 0.0, lags: Array | None = None
    ) -> Self:
        """Return the model of mean 1 whose `to_additive` noise has this level and correlation."""
        unit_mean = {"mean": 1.0} if cls.multiplicative else {}
        arguments: dict[str, Any] = {"sigma": sigma, **unit_mean}
        return cls(stderr=stderr, correlation=lags, **arguments)

    @property
    def family(self) -> str:
        """The family's name, in lower case."""
        return type(self).__name__.lower()

    @property
    def lags(self) -> Array:
        """The correlation as a 2-D array, also for independent pixels."""
        return INDEPENDENT if self.correlation is None else self.correlation

    @property
    def lag_one(self) -> tuple[float, float]:
        """The correlation with the next pixel down, and with the next pixel across."""
        return lag_one(self.lags)

    # Its bands.

    @staticmethod
    def of_bands(models: Sequence[NoiseModel | None]) -> NoiseModel:
        """Return one object for an image whose bands have these models, or None for no noise.

        Examples
        --------
        >>> from lure_toolkit import Gamma
        >>> noise = NoiseModel.of_bands([Gamma(4), Gamma(400)])
        >>> noise.looks, [band.looks for band in noise.bands]
        (4.0, [4.0, 400.0])
        """
        if (first := next((model for model in models if model is not None), None)) is None:
            raise ValueError("At least one band must have a noise model.")
        return first if len(models) == 1 else dataclasses.replace(first, per_band=tuple(models))

    @property
    def bands(self) -> tuple[NoiseModel | None, ...]:
        """Each band's model, or None if it has no noise. All else describes the first noisy one."""
        return self.per_band or (self,)

    @cached_property
    def parts(self) -> list[tuple[slice, NoiseModel]]:
        """Each distinct band's model, with the slice of an image's planes that it describes."""
        models = {index: model for index, model in enumerate(self.bands) if model is not None}
        if len({*models.values()}) == 1:
            return [(slice(None), next(iter(models.values())))]
        return [(slice(index, None, len(self.bands)), model) for index, model in models.items()]

    def of_planes(self, count: int) -> list[Any]:
        """Return the model of each of an image's planes, or None where its band has no noise."""
        models: list[Any] = [None] * count
        for part, model in self.parts:
            models[part] = [model] * len(models[part])
        return models

    @property
    def all_doubts(self) -> list[str]:
        """The `doubts` of every band, each with the band's number if the bands differ."""
        if len(self.parts) == 1:
            return [*self.doubts]
        return [f"Band {p.start + 1}: {doubt}" for p, model in self.parts for doubt in model.doubts]

    def check_bands(self, image: Image) -> None:
        """Raise a ValueError if its bands differ, and are not as many as the image's."""
        if len(self.parts) > 1 and len(self.bands) not in (image.shape[2], image.unnamed_planes):
            raise ValueError(
                f"The noise model describes {len(self.bands)} different bands, and the image has "
                f"{image.shape[2]}. Choose one of its .bands, or estimate the noise again."
            )

    # Simulation.

    def corrupt(
        self,
        clean: Any,
        rng: Seed = None,
        *,
        channel_axis: int | str | None = None,
        nodata: float | None = None,
    ) -> Any:
        """Return `clean` under a fresh draw of this noise. Nothing is clipped or rounded.

        The noise falls on the values as they stand, whatever their scale.
        """
        clean = np.asarray(clean) if isinstance(clean, list | tuple) else clean
        opened = open_images(
            clean, scale="display", channel_axis=channel_axis, nodata=nodata, is_clean=True
        )
        generator = np.random.default_rng(rng)
        return opened.pack(self.corrupt_image(image, generator) for image in opened.images)

    def corrupt_image(self, image: Image, rng: np.random.Generator) -> Array:
        """Put the noise on an image's linear values, and return it in the caller's units."""
        self.check_bands(image)
        noisy = image.planes.copy()
        for planes, model in self.parts:
            noisy[planes] = model.corrupt_planes(noisy[planes], rng)
        return image.restore(noisy)

    def for_scale(self, scale: Scale | None) -> NoiseModel:
        """Return the model with the mean under which a result keeps the intensity on this scale."""
        if not self.per_band:
            return self._for_scale(scale)
        adapted = [model and model.for_scale(scale) for model in self.per_band]
        return self if adapted == [*self.per_band] else self.of_bands(adapted)

    def _for_scale(self, scale: Scale | None) -> NoiseModel:
        return self

    @abstractmethod
    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Put the noise on linear values whose last two axes are rows and columns."""

    # For risk estimators and losses, on NumPy arrays and on tensors.

    def in_risk_units(self, estimate: AnyArray) -> AnyArray:
        """Return an estimate of X in the units in which the risk is measured."""
        return estimate

    def unbiased(self, noisy: AnyArray) -> AnyArray:
        """Return an unbiased estimate of X in those units, pixel by pixel."""
        return noisy / self.mean

    def squared_error(self, noisy: AnyArray, square: AnyArray, cross: AnyArray) -> AnyArray:
        """Return X² + f² − 2·X·f from estimates of the last two, pixel by pixel."""
        return self.clean_square(noisy) + square - 2 * cross

    @abstractmethod
    def clean_square(self, noisy: Array) -> Array:
        """Return an unbiased estimate of X², pixel by pixel."""

    @abstractmethod
    def input_error(self, noisy: Array) -> Array:
        """Return an unbiased estimate of (Y − X)², pixel by pixel."""

    @abstractmethod
    def shift(self, noisy: Array, down: Array, up: Array, rng: np.random.Generator) -> Array:
        """Shift the pixels marked `down` as the risk identity asks, and those marked `up` back."""

    @abstractmethod
    def cross_term(self, noisy: Array, neither: Array, down: Array, up: Array) -> Array:
        """Estimate X·f from each pixel's output when it was shifted down, up or neither."""

    @abstractmethod
    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        """Return the nodes that make ``unbiased(Y)·f + Σ weight·Δf`` an unbiased X·f."""

    @property
    @abstractmethod
    def shift_power(self) -> float:
        """The low-frequency power that shifting every pixel would add, as a share of the noise."""

    def shift_power_on(self, noisy: Array) -> float:
        """Return `shift_power` for these pixels, if it depends on their brightness."""
        return self.shift_power

    @abstractmethod
    def first_order_shift(self, noisy: Array) -> tuple[Array | float, Any]:
        """Return a and lags ρ with X·f ≈ unbiased(Y)·f − Σⱼ aᵢ ρᵢⱼ aⱼ ∂fᵢ/∂Yⱼ."""

    @property
    def has_exact_shift(self) -> bool:
        """Whether the risk identity holds exactly when pixels are correlated."""
        return True

    @property
    def loss_design(self) -> LossDesign:
        """How a training loss is to shift pixels."""
        return LossDesign(fewest_groups=3, usual_groups=4, shifts_up=True)

    def shift_for_loss(
        self, noisy: Array, down: Array, up: Array, share: float, rng: np.random.Generator
    ) -> Array:
        """Shift as `loss_design` says. `down` is this share of the pixels."""
        return self.shift(noisy, down, up, rng)

    @property
    def variance_error(self) -> float:
        """The relative standard error of the noise variance."""
        return 2 * self.stderr / self.sigma

    # For denoisers.

    @property
    @abstractmethod
    def relative_variance(self) -> float:
        """The part of Var[Y] that grows as the squared brightness, over that square."""

    @abstractmethod
    def variance(self, brightness: Array) -> Array | float:
        """Return the variance of Y where its mean is `brightness`."""

    @abstractmethod
    def to_additive(self, noisy: AnyArray) -> AnyArray:
        """Map Y to where its noise is additive with mean zero."""

    @abstractmethod
    def from_additive(self, values: AnyArray) -> AnyArray:
        """Map a denoised `to_additive` image to an estimate of X."""

    @property
    def without_floor(self) -> NoiseModel:
        """The model of Y + `floor`."""
        return self

    @property
    def additive_sigma(self) -> float:
        """The standard deviation of the noise in a `to_additive` image."""
        return self.sigma

    @property
    def additive_covariance(self) -> Array:
        """The covariance by lag of the noise in a `to_additive` image."""
        return self.additive_sigma**2 * self.lags

    @property
    def additive_skewness(self) -> float:
        """The skewness of the noise in a `to_additive` image, which tells the families apart."""
        return 0.0

    @property
    def additive_tilt(self) -> Tilt:
        """How the values of a `to_additive` image are best averaged."""
        return Tilt(0.0, 0.0, self.additive_sigma)

    def nudged(self, noisy: Array, change: Array) -> Array:
        """Return Y with a small change, given in deviations of the noise."""
        return noisy + change * np.sqrt(self.variance(noisy))

    @abstractmethod
    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return the value that Y stays below with this probability, given X."""

    # As a value.

    @property
    def levels(self) -> dict[str, float]:
        """The numbers that describe it, by name."""
        return {self.level_name: getattr(self, self.level_name)}

    def to_dict(self) -> dict[str, Any]:
        """Return the family and the constructor's arguments, in JSON's types."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        lags = None if self.correlation is None else self.correlation.tolist()
        own = {k: values.pop(k) for k in [*values] if k not in NoiseModel.__dataclass_fields__}
        bands = [model and model.to_dict() for model in self.per_band]
        lists = {"correlation": lags, "doubts": list(self.doubts), "per_band": bands}
        return {"family": self.family} | own | values | lists

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoiseModel) and self._compared == other._compared

    @cached_property
    def _compared(self) -> dict[str, Any]:
        """A model that all bands share is the same model, however many they are."""
        is_shared = len({model for model in self.per_band if model is not None}) <= 1
        return self.to_dict() | ({"per_band": []} if is_shared else {})

    def __hash__(self) -> int:
        return hash((type(self), self.sigma, self.mean))

    def __repr__(self) -> str:
        if len(self.parts) > 1:
            return f"NoiseModel.of_bands({[*self.per_band]})"
        parts = [f"{name}={value:.4g}" for name, value in self.levels.items()]
        if self.stderr:
            parts.append(f"stderr={self.stderr:.2g}")
        if self.texture:
            parts.append(f"texture={self.texture:.2g}")
        if self.correlation is not None:
            parts.append("correlation=<lag 1: {:.2f} down, {:.2f} across>".format(*self.lag_one))
        return f"{type(self).__name__}({', '.join(parts)})"
