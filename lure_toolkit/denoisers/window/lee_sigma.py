"""The improved Lee sigma filter."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range, Rule
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.denoisers.window.selection import (
    kuan_estimate,
    neighbours,
    point_targets,
    store_moments,
    tally,
)
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_COVERAGE = Rule(lambda v: POSITIVE.holds(v) and 0.5 <= v <= 0.99, "between 0.5 and 0.99")
_UNIT = Gaussian(1.0)
_QUADRATURE_NODES = 48
_FARTHEST_SCORE = 8.0  # beyond it a normal probability rounds to 1


class LeeSigma(MeanCalibrated, WindowFilter):
    """The improved sigma filter of Lee et al. (2009): `Kuan` on the pixels that fit the centre.

    Kuan's formula on 3×3 pixels gives a first estimate x₀. It is applied again to the window's
    pixels within [I₁·x₀, I₂·x₀], with the variance of the noise in that interval; if there are
    none, the centre stays. The interval has probability `coverage`, and the noise within it keeps
    its mean. Under other noise than speckle it is x₀ ± z·σ, with the σ of that brightness.

    Unlike the published filter it derives the interval from the noise law, not from a table, and
    its test for point targets is local, not the image's 98th percentile: a pixel is kept if noise
    on the mean of the window's others would be as bright less than once in a million. The interval
    follows a noisy x₀, which darkens speckle, so the output is scaled by the constant that keeps
    the mean of a flat area.

    Parameters
    ----------
    window : int
        The odd side of the window.
    coverage : float
        The probability of the interval, from 0.5 to 0.99; 0.9 is the classical filter.
    strength : float
        The factor on the noise variance in both of Kuan's formulae; 1 is the classical filter.
    """

    window = Parameter(7, Range(3, 21, step=2), WindowFilter.window.rule)
    coverage = Parameter(0.95, Range(0.5, 0.99), _COVERAGE)
    strength = Parameter(1.5, Range(0.25, 8.0), POSITIVE)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Blend each centre with the mean of the pixels in its interval."""
        noise, trim = self.noise, max(self.window // 2 - 1, 0)
        inner = padded[trim : padded.shape[0] - trim, trim : padded.shape[1] - trim].copy()
        first = kuan_estimate(noise, centres, window_moments(inner, centres), self.strength)
        low, high, share = sigma_interval(noise if noise.multiplicative else _UNIT, self.coverage)
        origin, unit = (0, first) if noise.multiplicative else (first, noise.variance(first) ** 0.5)
        moments = _moments_between(padded, centres, origin + unit * low, origin + unit * high)
        blended = kuan_estimate(noise, centres, moments, self.strength, share)
        return np.where(np.isnan(blended) | point_targets(noise, padded, centres), centres, blended)


class SigmaInterval(NamedTuple):
    """Bounds on Y, as factors on its mean or, under additive noise, as offsets from it."""

    low: float
    high: float
    share: float
    """The variance of the noise between the bounds, over that of all the noise."""


@lru_cache(maxsize=256)
def sigma_interval(noise: NoiseModel, coverage: float) -> SigmaInterval:
    """Return the interval of probability `coverage` within which the noise keeps its mean."""
    brightness = 1.0 if noise.multiplicative else 0.0
    nodes, node_weights = special.roots_sh_legendre(_QUADRATURE_NODES)

    # Quantiles are taken by normal score, in which even a long tail is smooth.
    def quantile(score: float) -> float:
        return float(noise.quantile(special.ndtr(score), brightness / noise.mean))

    def bottom(top: float) -> float:
        return special.ndtri(max(special.ndtr(top) - coverage, special.ndtr(-_FARTHEST_SCORE)))

    def moment(top: float, order: int) -> float:
        scores = bottom(top) + nodes * (top - bottom(top))
        deviations = np.array([quantile(score) for score in scores]) - brightness
        return float(np.average(deviations**order, weights=node_weights * np.exp(-(scores**2) / 2)))

    top = optimize.brentq(moment, special.ndtri(coverage), _FARTHEST_SCORE, args=(1,))
    share = moment(top, 2) / float(noise.variance(np.array(brightness)))
    return SigmaInterval(quantile(bottom(top)), quantile(top), share)


@kernel
def _moments_between(padded: Array, centres: Array, low: Array, high: Array) -> tuple[Array, Array]:
    rows, columns = centres.shape
    reach = (len(padded) - rows) // 2
    means, variances = np.empty((rows, columns)), np.empty((rows, columns))
    sums = np.empty((3, columns))
    for i in range(rows):
        sums[:] = 0
        for down in range(-reach, reach + 1):
            for across in range(-reach, reach + 1):
                values = neighbours(padded, centres, i, down, across)
                for j in range(columns):
                    tally(sums, j, values[j], (low[i, j] <= values[j]) & (values[j] <= high[i, j]))
        store_moments(sums, means[i], variances[i])
    return means, variances
