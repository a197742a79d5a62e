"""What every noise model answers, for risk estimators and for denoisers."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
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
    """

    correlation: Any = None
    stderr: float = 0.0
    doubts: tuple[str, ...] = ()

    level_name: ClassVar[str] = "sigma"
    multiplicative: ClassVar[bool]

    if TYPE_CHECKING:  # fields of some models, properties of others

        @property
        def sigma(self) -> float:
            """Standard deviation of the noise where it is additive: of ln N, for speckle."""

        @property
        def mean(self) -> float:
            """E[Y] / X."""

    def __post_init__(self) -> None:
        self._set_positive(self.level_name)
        if not 0 <= self.stderr < math.inf:
            raise ValueError(f"stderr must be zero or positive, not {self.stderr}.")
        object.__setattr__(self, "correlation", as_lags(self.correlation))
        object.__setattr__(self, "doubts", tuple(self.doubts))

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
        return image.restore(self.corrupt_planes(image.planes, rng))

    def for_scale(self, scale: Scale | None) -> Self:
        """Return the model with the mean under which a result keeps the intensity on this scale."""
        return self

    @abstractmethod
    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Put the noise on linear values whose last two axes are rows and columns."""

    # For risk estimators and losses, on NumPy arrays and on tensors.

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
        """Return the nodes that make ``Y·f / mean + Σ weight·Δf`` an unbiased X·f."""

    @property
    @abstractmethod
    def shift_power(self) -> float:
        """The low-frequency power that shifting every pixel would add, as a share of the noise."""

    @abstractmethod
    def first_order_shift(self, noisy: Array) -> tuple[Array | float, Array]:
        """Return a and lags ρ with X·f ≈ (Y·f − Σⱼ aᵢ ρᵢⱼ aⱼ ∂fᵢ/∂Yⱼ) / mean."""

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
        """The part of Var[Y] that grows with the brightness, over the squared brightness."""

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
    def additive_covariance(self) -> Array:
        """The covariance by lag of the noise in a `to_additive` image."""
        return self.sigma**2 * self.lags

    @property
    def additive_skewness(self) -> float:
        """The skewness of the noise in a `to_additive` image, which tells the families apart."""
        return 0.0

    @abstractmethod
    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return the value that Y stays below with this probability, given X."""

    # As a value.

    def to_dict(self) -> dict[str, Any]:
        """Return the family and the constructor's arguments, in JSON's types."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        lags = None if self.correlation is None else self.correlation.tolist()
        family = {"family": self.family, self.level_name: None}
        return family | values | {"correlation": lags, "doubts": list(self.doubts)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoiseModel) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((type(self), self.sigma, self.mean))

    def __repr__(self) -> str:
        parts = [f"{self.level_name}={getattr(self, self.level_name):.4g}"]
        if self.multiplicative:
            parts.append(f"mean={self.mean:.4g}")
        if self.stderr:
            parts.append(f"stderr={self.stderr:.2g}")
        if self.correlation is not None:
            parts.append("correlation=<lag 1: {:.2f} down, {:.2f} across>".format(*self.lag_one))
        return f"{type(self).__name__}({', '.join(parts)})"
