"""The formulae that all multiplicative noise shares.

With Y = X·N, the cross term is E[X·f(Y)] = E[Y·f(S·Y)] / E[N], where the factor S turns the
size-biased noise back into the noise (Theorem 2.2 of the LURE paper, for lognormal N).
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from lure_toolkit.images import Scale
from lure_toolkit.images.scales import kept_power
from lure_toolkit.noise.correlation import spread_over
from lure_toolkit.noise.model import ExactShift, LossDesign, NoiseModel
from lure_toolkit.runtime.backends import Array, namespace, to_device_of

# A training loss takes this many groups for each unit of `shift_power`, by the kind of S.
_CONSTANT_GROUPS, _RANDOM_GROUPS, _SPREAD_GROUPS = 8, 13, 20
_LEAST_FACTOR = 1e-3  # where the shifts of several neighbours add up


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Speckle(NoiseModel):
    """Multiplicative noise, Y = X·N.

    Parameters
    ----------
    mean : float, optional
        E[N]. With 1, a denoised image keeps the mean of the noisy one.
    floor : float
        A level t that carried speckle too and was then subtracted, as a radar's thermal noise is:
        Y = (X + t)·N − t. The mean is then 1.
    correlation, stderr
        See `NoiseModel`.
    """

    mean: float = None  # type: ignore[assignment]
    floor: float = 0.0

    kind = "multiplicative"
    multiplicative = True

    has_random_shift: ClassVar[bool] = False
    """Whether S is random. With correlation, the shift is then only an approximation."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_not_negative("floor")
        if self.mean is None:
            object.__setattr__(self, "mean", 1.0 if self.floor else self._natural_mean)
        self._set_positive("mean")
        if self.floor and self.mean != 1:
            raise ValueError(f"Speckle over a floor has the mean 1, not {self.mean}.")

    @property
    def levels(self) -> dict[str, float]:
        """The level, the mean, and the floor if there is one."""
        return super().levels | ({"floor": self.floor} if self.floor else {"mean": self.mean})

    @cached_property
    def without_floor(self) -> Self:
        """The model of Y + `floor`."""
        return replace(self, floor=0.0, per_band=()) if self.floor else self

    def _lifted(self, values: Array) -> Array:
        return values + self.floor if self.floor else values

    def _dropped(self, values: Array) -> Array:
        return values - self.floor if self.floor else values

    # A family describes N / E[N].

    @property
    @abstractmethod
    def _natural_mean(self) -> float: ...

    @property
    @abstractmethod
    def relative_covariance(self) -> Array:
        """The covariance by lag of N / E[N]."""

    @property
    @abstractmethod
    def _relative_log_mean(self) -> float: ...

    @abstractmethod
    def _relative_quantile(self, probability: float) -> float: ...

    @abstractmethod
    def _draw_relative(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array: ...

    def _draw_factors(self, down: Array, rng: np.random.Generator) -> Array:
        """Return a random S / E[S] for each marked pixel."""
        raise NotImplementedError(f"{type(self).__name__} must define its random shift.")

    def _factor_nodes(self) -> list[tuple[float, float]]:
        """Return quadrature nodes for S / E[S], each with its probability."""
        return [(1.0, 1.0)]

    # The rest follows.

    @property
    def relative_variance(self) -> float:
        """Var[N] / E[N]², the squared coefficient of variation."""
        return float(self.relative_covariance.max())

    @property
    def second_moment(self) -> float:
        """E[N²]."""
        return self.mean**2 * (1 + self.relative_variance)

    def _for_scale(self, scale: Scale | None) -> Self:
        """Return the model in which the power of N that is an intensity has the mean 1."""
        if (power := kept_power(scale)) is None or self.floor:
            return self
        mean = 1.0 if power == 1 else (1 + self.relative_variance) ** -0.5
        return self if mean == self.mean else replace(self, mean=mean)

    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Return X·N."""
        factors = self.mean * self._draw_relative(planes.shape, rng)
        return self._dropped(self._lifted(planes) * factors)

    def clean_square(self, noisy: Array) -> Array:
        """Return Y² / E[N²]."""
        square = self._lifted(noisy) ** 2 / self.second_moment
        return square - self.floor * (2 * noisy + self.floor) if self.floor else square

    def input_error(self, noisy: Array) -> Array:
        """Return X²·E[(N − 1)²]."""
        square = self._lifted(noisy) ** 2 / self.second_moment
        return square * (self.second_moment - 2 * self.mean + 1)

    @property
    def _mean_factors(self) -> Array:
        """E[S] for a shifted pixel, and the factors for its neighbours."""
        return 1 / (1 + self.relative_covariance)

    def _own_factors(self, noisy: Array, down: Array, rng: np.random.Generator) -> Array | float:
        return to_device_of(self._draw_factors(down, rng), noisy) if self.has_random_shift else 1.0

    def _lower(self, lifted: Array, own: Array | float, down: Array) -> Array:
        lowered = _scaled(lifted, down, self._mean_factors)
        if self.has_random_shift and self.correlation is None:
            lowered[down] *= own
        elif self.has_random_shift:
            # A neighbour follows the draw by the share of its noise that it has in common.
            changes = namespace(lifted).zeros_like(lifted)
            changes[down] = own - 1
            lowered *= (1 + spread_over(changes, self.lags)).clip(min=_LEAST_FACTOR)
        return self._dropped(lowered)

    def shift(self, noisy: Array, down: Array, up: Array, rng: np.random.Generator) -> Array:
        """Multiply `down` by S and `up` by 2 − E[S], so that local means stay."""
        raised = _scaled(self._lifted(noisy), up, 2 - self._mean_factors)
        return self._lower(raised, self._own_factors(noisy, down, rng), down)

    @property
    def has_exact_shift(self) -> bool:
        """Whether S is a constant."""
        return not self.has_random_shift

    @property
    def loss_design(self) -> LossDesign:
        """No group is shifted up, which makes the gradient far less noisy."""
        when_random = _RANDOM_GROUPS if self.correlation is None else _SPREAD_GROUPS
        per_power = when_random if self.has_random_shift else _CONSTANT_GROUPS
        return LossDesign(2, max(2, math.ceil(per_power * self.shift_power)), shifts_up=False)

    def shift_for_loss(
        self, noisy: Array, down: Array, up: Array, share: float, rng: np.random.Generator
    ) -> Array:
        """Multiply `down` by S, and raise all pixels so that the mean stays."""
        everywhere = namespace(noisy).ones_like(down)
        factors = 1 / (1 - share * (1 - self._mean_factors))
        raised = _scaled(self._lifted(noisy), everywhere, factors)
        return self._lower(raised, self._own_factors(noisy, down, rng), down)

    def cross_term(self, noisy: Array, neither: Array, down: Array, up: Array) -> Array:
        """Return Y·f(S·Y) / E[N]."""
        cross = self._lifted(noisy) * down / self.mean
        return cross - self.floor * neither if self.floor else cross

    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        """Return one node for a constant S, or a quadrature for a random one."""
        lifted = self._lifted(noisy)
        return [
            ExactShift(partial(self._lower, lifted, factor), probability * lifted / self.mean)
            for factor, probability in self._factor_nodes()
        ]

    @property
    def shift_power(self) -> float:
        """It grows with the level of the noise and with its correlation area."""
        moved = np.abs(1 - self._mean_factors).sum()
        return float(moved**2 / np.abs(self.relative_covariance).sum())

    def first_order_shift(self, noisy: Array) -> tuple[Array, Array]:
        """Return σ·Y and the correlation of the logs, as in equation 3.1 of the paper."""
        covariance = np.log1p(self.relative_covariance)
        sigma = math.sqrt(covariance.max() / self.mean)
        return sigma * self._lifted(noisy), covariance / covariance.max()

    def variance(self, brightness: Array) -> Array:
        """Return the squared brightness times the relative variance."""
        return self.relative_variance * self._lifted(brightness) ** 2

    def to_additive(self, noisy: Array) -> Array:
        """Return ln Y − E[ln N]."""
        bias = math.log(self.mean) + self._relative_log_mean
        return namespace(noisy).log(self._lifted(noisy)) - bias

    def from_additive(self, values: Array) -> Array:
        """Return the exponential."""
        return self._dropped(namespace(values).exp(values))

    def nudged(self, noisy: Array, change: Array) -> Array:
        """Return Y with its logarithm changed by so many deviations."""
        return self._dropped(self._lifted(noisy) * np.exp(self.sigma * change))

    @abstractmethod
    def of_mean(self, count: float) -> Self:
        """Return the model of the mean of so many independent images."""

    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return X times a quantile of N."""
        factor = self.mean * self._relative_quantile(probability)
        return self._dropped(self._lifted(clean) * factor)


def _scaled(noisy: Array, marked: Array, factors: Array) -> Array:
    """Multiply each marked pixel, and its neighbours, by the factors for their lags."""
    if factors.size == 1:
        return namespace(noisy).where(marked, noisy * factors.item(), noisy)
    return noisy * namespace(noisy).exp(spread_over(marked, np.log(factors)))
