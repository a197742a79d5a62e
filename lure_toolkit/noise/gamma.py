"""Fully developed speckle of L looks: gamma in intensity, Nakagami in amplitude."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from lure_toolkit.noise.correlation import gaussian_field, root_lags
from lure_toolkit.noise.model import Tilt
from lure_toolkit.noise.speckle import Speckle
from lure_toolkit.runtime.backends import Array

_QUADRATURE_NODES = 5
_MOST_FIELDS = 32
_SERIES = np.arange(1, 100)


@dataclass(frozen=True, eq=False, repr=False)
class _MultiLook(Speckle):
    """N = G ** power, where G is the mean intensity of L circular Gaussian looks."""

    looks: float

    level_name = "looks"
    has_random_shift = True
    power: ClassVar[float]

    @classmethod
    def from_additive_noise(
        cls, sigma: float, stderr: float = 0.0, lags: Array | None = None
    ) -> Self:
        """Return the model of mean 1 whose logarithm has this level and correlation."""
        looks = cls._looks_for(sigma)
        if lags is not None:
            grid = np.linspace(0, 1, 33)[1:]
            samples = cls(looks, correlation=[np.concatenate([grid, grid[-2::-1]])])
            logs = samples.additive_covariance[0, : grid.size] / samples.sigma**2
            lags = np.interp(lags, [0, *logs], [0, *grid])
        stderr = looks - cls._looks_for(sigma + stderr)
        return cls(looks, mean=1.0, stderr=stderr, correlation=lags)

    @classmethod
    def _looks_for(cls, sigma: float) -> float:
        """Return the number of looks at which ln N has the standard deviation `sigma`."""
        variance = (sigma / cls.power) ** 2
        looks = 0.5 + 1 / variance
        for _ in range(8):  # Newton's method on 1/trigamma, which is nearly linear
            trigamma = special.polygamma(1, looks)
            looks += trigamma * (1 - trigamma / variance) / special.polygamma(2, looks)
        return float(looks)

    @cached_property
    def sigma(self) -> float:
        """The standard deviation of ln N."""
        return self.power * math.sqrt(special.polygamma(1, self.looks))

    @property
    def variance_error(self) -> float:
        """The variance goes as 1 / looks."""
        return self.stderr / self.looks

    @cached_property
    def _natural_mean(self) -> float:
        return float(special.poch(self.looks, self.power) / self.looks**self.power)

    @cached_property
    def relative_covariance(self) -> Array:
        """The correlation times the relative variance."""
        second_moment = special.poch(self.looks, 2 * self.power) / self.looks ** (2 * self.power)
        return (second_moment / self._natural_mean**2 - 1) * self.lags

    @cached_property
    def _intensity_lags(self) -> Array:
        """The correlation of G, from the moments of Kibble's bivariate gamma law."""
        grid, k = np.linspace(0, 1, 65), _SERIES
        covariance = grid[:, None] ** k @ np.cumprod(
            (k - 1 - self.power) ** 2 / (k * (k - 1 + self.looks))
        )
        return np.interp(self.lags, covariance / covariance[-1], grid)

    @cached_property
    def _field_lags(self) -> Array:
        """The correlation of the Gaussian fields whose squares make up G."""
        return root_lags(self._intensity_lags)

    @cached_property
    def additive_covariance(self) -> Array:
        """The covariance of ln N: Σₖ ρᵏ·B(k, L)/k for an intensity correlation ρ."""
        k = _SERIES
        series = self._intensity_lags[..., None] ** k @ (special.beta(k, self.looks) / k)
        return np.where(self.lags < 1, self.power**2 * series, self.sigma**2)

    @cached_property
    def _relative_log_mean(self) -> float:
        log_mean = self.power * (special.digamma(self.looks) - math.log(self.looks))
        return float(log_mean - math.log(self._natural_mean))

    @cached_property
    def additive_skewness(self) -> float:
        """Negative: the dark tail is the long one."""
        return float(special.polygamma(2, self.looks) / special.polygamma(1, self.looks) ** 1.5)

    @cached_property
    def additive_tilt(self) -> Tilt:
        """Intensities are to be averaged, and not their logarithms."""
        offset = self.power * float(special.digamma(self.looks) - math.log(self.looks))
        return Tilt(1 / self.power, offset, self.power / math.sqrt(self.looks))

    def of_mean(self, count: float) -> Self:
        """Return the model with `count` times the looks."""
        return replace(self, looks=count * self.looks)

    def _to_relative(self, gamma: Array) -> Array:
        return (gamma / self.looks) ** self.power / self._natural_mean

    def _relative_quantile(self, probability: float) -> float:
        return float(self._to_relative(special.gammaincinv(self.looks, probability)))

    def _draw_relative(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self.correlation is None:
            return self._to_relative(rng.standard_gamma(self.looks, shape))
        # Each look is two squared Gaussian fields. Other L are reached by matching quantiles.
        fields = min(math.ceil(2 * self.looks), _MOST_FIELDS)
        gamma = np.zeros(shape)
        for _ in range(fields):
            gamma += gaussian_field(shape, self._field_lags, rng) ** 2 / 2
        if fields != 2 * self.looks:
            gamma = special.gammaincinv(self.looks, special.gammainc(fields / 2, gamma))
        return self._to_relative(gamma)

    def _draw_factors(self, down: Array, rng: np.random.Generator) -> Array:
        draws = rng.beta(self.looks, self.power, int(down.sum()))
        return draws**self.power * (1 + self.relative_variance)

    def _factor_nodes(self) -> list[tuple[float, float]]:
        # S = B ** power with B ~ Beta(L, power); t = −L·ln B nearly has a Laguerre weight.
        t, weights = special.roots_genlaguerre(_QUADRATURE_NODES, self.power - 1)
        weights *= (-np.expm1(-t / self.looks) / t) ** (self.power - 1)
        weights /= weights.sum()
        factors = np.exp(-self.power * t / self.looks)
        return list(zip(factors / (weights @ factors), weights, strict=True))


class Gamma(_MultiLook):
    """Speckle in an intensity image: N ~ Gamma(L, 1/L).

    Parameters
    ----------
    looks : float
        The equivalent number of looks, L.
    mean : float, optional
        E[N]; 1 by default.
    floor : float
        A subtracted thermal floor t, with Y = (X + t)·N − t.
    correlation : array_like, optional
        The correlation of N; see `NoiseModel`.
    stderr : float
        Standard error of `looks`.
    """

    power = 1.0


class Nakagami(_MultiLook):
    """Speckle in an amplitude image: N² ~ Gamma(L, 1/L). One look is Rayleigh.

    Parameters
    ----------
    looks : float
        The equivalent number of looks, L, of the intensity.
    mean : float, optional
        E[N]. By default E[N²] = 1, so the clean image is the root of the mean intensity.
    correlation : array_like, optional
        The correlation of N; see `NoiseModel`.
    stderr : float
        Standard error of `looks`.
    """

    power = 0.5
