"""Photon noise with read noise, whose risk estimate is PURE (Luisier, Blu and Unser, 2011).

With the offset removed, E[X·f(Y)] = E[Y·f(Y − g) − σ²·∂f/∂Y(Y − g)], where g is the gain. Both
terms are read from a parabola through the outputs at Y − h, Y and Y + h. Where photons are few,
h = g and the first term is exact.
"""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from lure_toolkit.noise.correlation import gaussian_field, spread_over
from lure_toolkit.noise.gaussian import EXACT_STEP, SHIFT_STEP
from lure_toolkit.noise.model import ExactShift, LossDesign, NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array, namespace

_ANSCOMBE = 3 / 8
_FEWEST_PHOTONS = 0.05  # filters that divide by the variance take no pixel to be darker than this
_MANY_PHOTONS = 1000  # beyond it, correlated counts are drawn from a normal law


@dataclass(frozen=True, eq=False, repr=False)
class PoissonGaussian(NoiseModel):
    """Counted photons and read noise: Y = gain·Poisson((X − offset) / gain) + offset + N(0, σ²).

    It is the noise of fluorescence microscopes and of raw camera images.

    Parameters
    ----------
    gain : float
        The value of one photon, in the image's units.
    sigma : float
        Standard deviation of the read noise, in the image's units.
    offset : float
        The value of no light. One image shows only σ² − gain·offset, so an estimated model has
        either no offset or no read noise.
    correlation : array_like, optional
        See `NoiseModel`. With it the risk identity is an approximation.
    stderr : float
        Standard error of `gain`.

    Examples
    --------
    >>> PoissonGaussian(2.0, sigma=3.0).variance(np.array([0.0, 8.0]))
    array([ 9., 25.])
    """

    gain: float
    sigma: float = 0.0
    offset: float = 0.0

    level_name = "gain"
    kind = "photon counts"
    multiplicative = False
    mean = 1.0
    floor = 0.0
    relative_variance = 0.0
    additive_sigma = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_not_negative("sigma")
        if not (isinstance(self.offset, Real) and math.isfinite(self.offset)):
            raise ValueError(f"offset must be a number, not {self.offset}.")
        object.__setattr__(self, "offset", float(self.offset))

    @property
    def levels(self) -> dict[str, float]:
        """The gain, the read noise and the offset."""
        return {"gain": self.gain, "sigma": self.sigma, "offset": self.offset}

    @property
    def variance_error(self) -> float:
        """The variance goes as the gain."""
        return self.stderr / self.gain

    @property
    def origin(self) -> float:
        """The brightness at which the variance would be zero."""
        return self.offset - self.sigma**2 / self.gain

    def _photons(self, values: AnyArray) -> AnyArray:
        """Return the number of photons that would have the variance of this brightness."""
        return (values - self.origin) / self.gain

    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Count the photons, and add the read noise. Values below the offset are no light."""
        rates = np.nan_to_num((planes - self.offset) / self.gain).clip(min=0)
        if self.correlation is None:
            counts = rng.poisson(rates).astype(float)
        else:
            scores, few = gaussian_field(planes.shape, self.lags, rng), rates < _MANY_PHOTONS
            counts = (rates + np.sqrt(rates) * scores).round()
            from scipy import stats  # slow to load

            counts[few] = stats.poisson.ppf(special.ndtr(scores[few]), rates[few])
        noisy = self.gain * counts + self.offset
        if self.sigma:
            noisy += self.sigma * gaussian_field(planes.shape, self.lags, rng)
        return np.where(np.isnan(planes), np.nan, noisy)

    def clean_square(self, noisy: Array) -> Array:
        """Return Y² less the variance."""
        return noisy**2 - self.input_error(noisy)

    def input_error(self, noisy: Array) -> Array:
        """Return σ² + gain·(Y − offset)."""
        return self.gain**2 * self._photons(noisy)

    def _step(self, noisy: Array, size: float) -> Array:
        """Return h: `size` deviations of the noise, but at least one photon."""
        area = float(np.abs(self.lags).sum())
        return self.gain * (size**2 / area * self._photons(noisy)).clip(min=1) ** 0.5

    def _add(self, noisy: Array, step: Array, amounts: Array) -> Array:
        return noisy + step * spread_over(1.0 * amounts, self.lags)

    def _weights(self, noisy: Array, step: Array) -> tuple[Array, Array]:
        """Return the factors on f(Y − h) − f(Y) and on f(Y + h) − f(Y) in the cross term."""
        slope = self.input_error(noisy) / (2 * step)
        curvature = self.gain * (self.gain * (noisy - self.offset) / 2 + self.sigma**2) / step**2
        return curvature + slope, curvature - slope

    def shift(self, noisy: Array, down: Array, up: Array, rng: np.random.Generator) -> Array:
        """Return Y + h·(up − down), spread by the correlation."""
        return self._add(noisy, self._step(noisy, SHIFT_STEP), 1.0 * up - 1.0 * down)

    def cross_term(self, noisy: Array, neither: Array, down: Array, up: Array) -> Array:
        """Return Y·f(Y − g) − σ²·∂f/∂Y(Y − g)."""
        below, above = self._weights(noisy, self._step(noisy, SHIFT_STEP))
        return noisy * neither + below * (down - neither) + above * (up - neither)

    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        """Return the two outer points of the parabola."""
        step = self._step(noisy, EXACT_STEP)
        sides = zip((-step, step), self._weights(noisy, step), strict=True)
        return [ExactShift(partial(self._add, noisy, h), weight) for h, weight in sides]

    @property
    def has_exact_shift(self) -> bool:
        """Correlated counts have no such identity."""
        return False

    @property
    def loss_design(self) -> LossDesign:
        """A whole photon is a large shift in a dark image, so it takes more groups."""
        return LossDesign(fewest_groups=3, usual_groups=12, shifts_up=True)

    @property
    def shift_power(self) -> float:
        """That of a bright image; see `shift_power_on`."""
        return SHIFT_STEP**2

    def shift_power_on(self, noisy: Array) -> float:
        """Return more where photons are few, since no shift is less than one of them."""
        photons = self._photons(noisy).clip(min=0)
        added = np.maximum(SHIFT_STEP**2 * photons, np.abs(self.lags).sum()).mean()
        return float(added / max(photons.mean(), _FEWEST_PHOTONS))

    def first_order_shift(self, noisy: Array) -> tuple[Array, Array]:
        """Return the deviation at each pixel's value, and the correlation."""
        return self.input_error(noisy).clip(min=0) ** 0.5, self.lags

    def variance(self, brightness: Array) -> Array:
        """Return σ² + gain·(brightness − offset)."""
        return self.gain**2 * np.maximum(self._photons(brightness), _FEWEST_PHOTONS)

    def to_additive(self, noisy: Array) -> Array:
        """Return the generalised Anscombe transform, in which the noise has the variance 1."""
        return 2 * (self._photons(noisy) + _ANSCOMBE).clip(min=1e-12) ** 0.5

    def from_additive(self, values: Array) -> Array:
        """Undo it without bias, by the closed form of Mäkitalo and Foi (2013)."""
        dark = 2 * math.sqrt(_ANSCOMBE)
        x = dark / values.clip(min=dark)
        photons = _ANSCOMBE / x**2 - 1 / 8 + x / 4 - 11 / 12 * x**2 + 5 / 12 * x**3
        return self.origin + self.gain * namespace(values).abs(photons)

    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return a quantile of the normal law that the Anscombe transform approaches."""
        root = np.sqrt(np.maximum(self._photons(clean), 0) + 1 / 8) + special.ndtri(probability) / 2
        return self.origin + self.gain * (np.maximum(root, 0) ** 2 - _ANSCOMBE)
