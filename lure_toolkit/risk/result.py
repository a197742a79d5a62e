"""A risk with its error bar."""

import math
from dataclasses import dataclass

import numpy as np

from lure_toolkit.arrays import Array
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.observation import Observation, scored_pixels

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
    pixels = scored_pixels(observations)
    variance = residual = input_error = 0.0
    for observation, score in zip(observations, scores, strict=True):
        planes, weight = observation.planes, observation.weights
        variance += _variance_of_sum(weight * score.errors - mse * (weight > 0), noise.lags)
        residual += np.nansum(weight * (score.output - planes / noise.mean) ** 2)
        input_error += np.nansum(weight * noise.input_error(planes))
    # The estimate is the residual plus a correction that is proportional to the noise's variance.
    from_level = (mse - residual / pixels) * noise.variance_error
    from_bias = _SHIFT_BIAS * mse if method == "shift" else 0
    stderr = math.hypot(math.sqrt(variance) / pixels, from_level, from_bias)
    evaluations = max(score.evaluations for score in scores)
    return Risk(mse, stderr, float(input_error / pixels), evaluations, method, weights)


def _variance_of_sum(deviations: Array, lags: Array) -> float:
    """Sum over blocks that are large enough to be independent of each other."""
    for axis, side in enumerate(lags.shape, 1):
        length = deviations.shape[axis]
        block = max(min(max(_BLOCK, 2 * side), length // 4), 1)
        deviations = np.add.reduceat(deviations, np.arange(0, length, block), axis)
    return float(np.sum(deviations**2))
