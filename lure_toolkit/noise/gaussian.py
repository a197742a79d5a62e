"""Additive Gaussian noise, whose risk estimate is Stein's (SURE)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from lure_toolkit.noise.correlation import gaussian_field, spread_over
from lure_toolkit.noise.model import ExactShift, NoiseModel
from lure_toolkit.runtime.backends import Array, namespace

# Central differences, in σ. A finite step also sees jumps, such as those of a hard threshold.
SHIFT_STEP = 0.25
EXACT_STEP = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian(NoiseModel):
    """Additive noise, Y = X + N with N ~ Normal(0, σ²), as in log-compressed OCT and B-mode.

    Parameters
    ----------
    sigma : float
        Standard deviation, in the image's units.
    correlation, stderr
        See `NoiseModel`.
    """

    sigma: float = 0.0

    multiplicative = False
    mean = 1.0
    floor = 0.0
    relative_variance = 0.0

    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Return X + N."""
        return planes + self.sigma * gaussian_field(planes.shape, self.lags, rng)

    def clean_square(self, noisy: Array) -> Array:
        """Return Y² − σ²."""
        return noisy**2 - self.sigma**2

    def input_error(self, noisy: Array) -> Array:
        """Return σ²."""
        return namespace(noisy).full_like(noisy, self.sigma**2)

    def _step(self, size: float) -> float:
        return float(size * self.sigma / np.sqrt(np.abs(self.lags).sum()))

    def _add(self, noisy: Array, step: float, amounts: Array) -> Array:
        return noisy + spread_over(amounts, step * self.lags)

    def shift(self, noisy: Array, down: Array, up: Array, rng: np.random.Generator) -> Array:
        """Return Y + h·(up − down), spread by the correlation."""
        return self._add(noisy, self._step(SHIFT_STEP), 1.0 * up - 1.0 * down)

    def cross_term(self, noisy: Array, neither: Array, down: Array, up: Array) -> Array:
        """Return Y·f − σ²·∂f/∂Y."""
        return noisy * neither - self.sigma**2 * (up - down) / (2 * self._step(SHIFT_STEP))

    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        """Return the two sides of a central difference."""
        steps = self._step(EXACT_STEP) * np.array([-1, 1])
        return [ExactShift(partial(self._add, noisy, h), -(self.sigma**2) / (2 * h)) for h in steps]

    @property
    def shift_power(self) -> float:
        """The step is scaled so that correlation does not change this."""
        return SHIFT_STEP**2

    def first_order_shift(self, noisy: Array) -> tuple[float, Array]:
        """Return σ and the correlation."""
        return self.sigma, self.lags

    def variance(self, brightness: Array) -> float:
        """Return σ²."""
        return self.sigma**2

    def to_additive(self, noisy: Array) -> Array:
        """Return Y."""
        return noisy

    def from_additive(self, values: Array) -> Array:
        """Return `values`."""
        return values

    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return X plus a quantile of N."""
        return clean + self.sigma * float(special.ndtri(probability))
