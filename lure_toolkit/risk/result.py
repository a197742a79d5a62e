"""A risk with its error bar."""

import math
from dataclasses import dataclass

import numpy as np

from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.runtime.backends import Array

_Z95 = 1.96
_BLOCK = 4
_SHIFT_BIAS = 0.02


@dataclass(frozen=True)
class Risk:
    """An estimate of a denoiser's mean squared error.

    Attributes
    ----------
    mse : float
        The weighted squared error per scored pixel, in the image's units squared. With relative
        weights it is a share of the squared local brightness.
    stderr : float
        How far `mse` may lie from the true error of this very result. It includes the error of an
        estimated noise level.
    input_mse : float
        The same estimate for the noisy image itself.
    evaluations : int
        How often the denoiser ran on each image.
    method : {"shift", "exact", "taylor"}
    weights : {"plain", "relative", "given"}
    """

    mse: float
    stderr: float
    input_mse: float
    evaluations: int
    method: str
    weights: str

    @property
    def fits(self) -> bool:
        """False if the estimate is not positive, as it is when the noise is overstated."""
        return self.mse > 0

    def psnr(self, peak: float) -> float:
        """Return the estimated PSNR in dB. Raise a ValueError if the risk is not positive."""
        if not self.fits:
            raise ValueError(f"There is no PSNR: {self}.")
        return 10 * math.log10(peak**2 / self.mse)

    @property
    def gain(self) -> float | None:
        """The estimated gain over the noisy image in dB; None if the risk is not positive."""
        return self._gain(self.mse)

    @property
    def gain_interval(self) -> tuple[float | None, float | None]:
        """The 95% interval of the gain. A bound is None where the risk would not be positive."""
        return self._gain(self.mse + _Z95 * self.stderr), self._gain(self.mse - _Z95 * self.stderr)

    def _gain(self, mse: float) -> float | None:
        return 10 * math.log10(self.input_mse / mse) if mse > 0 and self.input_mse > 0 else None

    def __str__(self) -> str:
        kind = {"plain": "", "relative": "relative ", "given": "weighted "}[self.weights]
        estimate = f"{kind}MSE {self.mse:.4g} ± {self.stderr:.2g}"
        return estimate if self.fits else f"the noise model does not fit ({estimate})"


def mean_error(observations: list[Observation], scores: list[Score]) -> float:
    """Return the weighted error per scored pixel."""
    total = sum(np.sum(o.weights * s.errors) for o, s in zip(observations, scores, strict=True))
    return float(total / scored_pixels(observations))


def summarise(
    observations: list[Observation],
    scores: list[Score],
    noise: NoiseModel,
    method: str,
    weights: str,
) -> Risk:
    """Pool the pixels of all images into one `Risk`."""
    mse = mean_error(observations, scores)
    chance = _by_chance(observations, [score.errors for score in scores], noise)
    from_level = _from_level(observations, scores, noise)
    stderr = math.hypot(chance, from_level, _SHIFT_BIAS * mse if method == "shift" else 0)
    input_error = sum(np.nansum(o.weights * noise.input_error(o.planes)) for o in observations)
    input_mse = float(input_error / scored_pixels(observations))
    return Risk(mse, stderr, input_mse, max(s.evaluations for s in scores), method, weights)


def difference(
    observations: list[Observation], first: list[Score], second: list[Score], noise: NoiseModel
) -> tuple[float, float]:
    """Return how much one risk exceeds another by the same shifts, and the standard error."""
    gaps = [a.errors - b.errors for a, b in zip(first, second, strict=True)]
    levels = [_from_level(observations, scores, noise) for scores in (first, second)]
    gap = mean_error(observations, first) - mean_error(observations, second)
    return gap, math.hypot(_by_chance(observations, gaps, noise), levels[0] - levels[1])


def _by_chance(observations: list[Observation], errors: list[Array], noise: NoiseModel) -> float:
    """Return the standard error of the weighted mean of `errors`."""
    weighted = [o.weights * values for o, values in zip(observations, errors, strict=True)]
    pixels = scored_pixels(observations)
    mean = sum(values.sum() for values in weighted) / pixels
    variance = sum(
        _variance_of_sum(values - mean * (o.weights > 0), noise.lags)
        for o, values in zip(observations, weighted, strict=True)
    )
    return math.sqrt(variance) / pixels


def _from_level(observations: list[Observation], scores: list[Score], noise: NoiseModel) -> float:
    """Return how far a risk moves with one standard error of the noise's level.

    The estimate is the residual plus a correction that is proportional to the noise's variance.
    """
    residual = sum(
        np.nansum(o.weights * (score.output - o.planes / noise.mean) ** 2)
        for o, score in zip(observations, scores, strict=True)
    )
    correction = mean_error(observations, scores) - residual / scored_pixels(observations)
    return float(correction * noise.variance_error)


def _variance_of_sum(deviations: Array, lags: Array) -> float:
    """Sum over blocks that are large enough to be independent of each other."""
    for axis, side in enumerate(lags.shape, 1):
        length = deviations.shape[axis]
        block = max(min(max(_BLOCK, 2 * side), length // 4), 1)
        deviations = np.add.reduceat(deviations, np.arange(0, length, block), axis)
    return float(np.sum(deviations**2))
