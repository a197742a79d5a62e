"""Lognormal speckle, the model of the LURE paper."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from lure_toolkit.noise.correlation import gaussian_field
from lure_toolkit.noise.speckle import Speckle
from lure_toolkit.runtime.backends import Array

_LARGEST_SIGMA = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Lognormal(Speckle):
    """Multiplicative noise, Y = X·N with ln N ~ Normal(μ, σ²).

    Parameters
    ----------
    sigma : float
        Standard deviation of ln N, at most 5.
    mean : float, optional
        E[N]. The default is exp(σ²/2), the paper's μ = 0.
    floor : float
        A subtracted thermal floor t, with Y = (X + t)·N − t.
    correlation : array_like, optional
        The correlation of ln N; see `NoiseModel`.
    stderr : float
        Standard error of `sigma`.

    Examples
    --------
    >>> Lognormal(0.3)
    Lognormal(sigma=0.3, mean=1.046)
    """

    sigma: float = 0.0

    def __post_init__(self) -> None:
        self._set_positive("sigma")
        if self.sigma > _LARGEST_SIGMA:
            raise ValueError(
                f"sigma={self.sigma:g} is too large for lognormal speckle: it is the standard "
                "deviation of the logarithm, often 0.1 to 1, and not in grey levels."
            )
        super().__post_init__()

    @property
    def looks(self) -> float:
        """The equivalent number of looks: E[N]² / Var[N]."""
        return 1 / self.relative_variance

    def of_mean(self, count: float) -> Self:
        """Return the model with `count` times the looks."""
        return replace(self, sigma=math.sqrt(math.log1p(self.relative_variance / count)))

    @property
    def _natural_mean(self) -> float:
        return math.exp(self.sigma**2 / 2)

    @property
    def relative_covariance(self) -> Array:
        """exp(Σ) − 1."""
        return np.expm1(self.additive_covariance)

    @property
    def _relative_log_mean(self) -> float:
        return -(self.sigma**2) / 2

    def _relative_quantile(self, probability: float) -> float:
        return math.exp(self._relative_log_mean + self.sigma * special.ndtri(probability))

    def _draw_relative(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.exp(self._relative_log_mean + self.sigma * gaussian_field(shape, self.lags, rng))
