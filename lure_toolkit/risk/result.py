"""A risk with its error bar."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.bands import across_bands
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.exact import scalar_lure
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.runtime.backends import Array

_Z95 = 1.96
_BLOCK = 4
_BOUND = 1.5  # standard errors up to a level that is an upper bound, and was itself measured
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
        estimated noise level, and that of scoring only windows of a large image.
    input_mse : float
        The same estimate for the noisy image itself.
    evaluations : int
        How often the denoiser ran on each image.
    method : {"shift", "exact", "taylor"}
    weights : {"plain", "relative", "given"}
    is_modelled : bool
        False if the noise follows no model, or not the one that was stated.
    units : {"image", "evened"}
        "evened" means that errors were measured after evening out a `VarianceCurve`.
    gain_bounds : tuple or None
        For `gain_interval`, since an error of the noise's level moves `input_mse` too.
    """

    mse: float
    stderr: float
    input_mse: float
    evaluations: int
    method: str
    weights: str
    is_modelled: bool = True
    units: str = "image"
    gain_bounds: tuple[float | None, float | None] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "gain_bounds", self.gain_bounds and tuple(self.gain_bounds))

    @property
    def fits(self) -> bool:
        """Whether `mse` can be believed: the noise follows its model, and `mse` is positive."""
        return self.is_modelled and self.mse > 0

    def psnr(self, peak: float) -> float:
        """Return the estimated PSNR in dB. Raise a ValueError unless the risk `fits`."""
        if not self.fits:
            raise ValueError(f"There is no PSNR: {self}.")
        return 10 * math.log10(peak**2 / self.mse)

    @property
    def gain(self) -> float | None:
        """The estimated gain over the noisy image in dB; None unless the risk `fits`."""
        return _gain(self.mse, self.input_mse) if self.fits else None

    @property
    def gain_interval(self) -> tuple[float | None, float | None]:
        """The 95% interval of the gain. A bound is None where it is not known."""
        if not self.is_modelled:
            return None, None
        low, high = self.gain_bounds or (
            _gain(self.mse + z * self.stderr, self.input_mse) for z in (_Z95, -_Z95)
        )
        return low, high

    def __str__(self) -> str:
        kind = {"plain": "", "relative": "relative ", "given": "weighted "}[self.weights]
        units = " in evened-out units" * (self.units == "evened")
        if self.fits:
            return f"{kind}MSE {self.mse:.4g} ± {self.stderr:.2g}{units}"
        if self.is_modelled and (most := self.mse + _Z95 * self.stderr) > 0:
            return f"{kind}MSE below {most:.2g}{units}, which is too small to measure"
        return "the noise model does not fit"


def mean_error(observations: list[Observation], scores: list[Score]) -> float:
    """Return the weighted error per scored pixel, if all that was measured is noise."""
    return _mean(observations, [score.errors for score in scores])


class Terms(NamedTuple):
    """A risk as `change` plus a correction that goes as the noise's variance, for each band.

    `change` is the mean square of what a denoiser took from the noisy image.
    """

    change: float
    corrections: Array
    inputs: Array  # the noisy image's own risk
    shares: Array  # of the measured variance, which are expected to be noise
    errors: Array  # the relative standard errors of that variance

    @classmethod
    def of(cls, observations: list[Observation], scores: list[Score], noise: NoiseModel) -> Terms:
        """Split the scores."""
        joined, pairs = across_bands(noise), [*zip(observations, scores, strict=True)]
        changes = [
            (joined.in_risk_units(s.output) - joined.unbiased(o.planes)) ** 2 for o, s in pairs
        ]
        corrections = [s.errors - change for s, change in zip(scores, changes, strict=True)]
        inputs = [_input_errors(observation, noise) for observation in observations]
        bands = [
            (
                *(_mean(observations, v, part) for v in (corrections, inputs)),
                1 - m.texture,
                m.variance_error,
            )
            for part, m in noise.parts
        ]
        return cls(_mean(observations, changes), *np.transpose(bands))

    def risks(self, shares: Array | None = None) -> tuple[float, float]:
        """Return the result's risk and the input's, by default at the expected shares."""
        shares = self.shares if shares is None else shares
        return float(self.change + shares @ self.corrections), float(shares @ self.inputs)

    @property
    def from_level(self) -> float:
        """How far the risk moves with one standard error of the level."""
        return float(np.hypot(self.errors, (1 - self.shares) / _BOUND) @ self.corrections)

    def gain_bounds(self, stderr: float) -> tuple[float | None, float | None]:
        """Return the least and the greatest gain over the plausible levels, given other errors."""
        spread = np.exp(_Z95 * self.errors)
        risks = [self.risks(shares) for shares in (self.shares**2 / spread, spread)]
        low, high = ([_gain(m + z * stderr, noisy) for m, noisy in risks] for z in (_Z95, -_Z95))
        known = [gain for gain in low if gain is not None]
        return min(known, default=None), None if None in high else max(
            filter(None, high), default=0
        )


def summarise(
    observations: list[Observation],
    scores: list[Score],
    noise: NoiseModel,
    method: str,
    weights: str,
) -> Risk:
    """Pool the pixels of all images into one `Risk`."""
    terms, models = Terms.of(observations, scores, noise), [model for _, model in noise.parts]
    mse, input_mse = terms.risks()
    chance = _by_chance(observations, [score.errors for score in scores], noise)
    unseen = _mean(observations, [_beyond_reach(o, noise) for o in observations])
    chance = math.hypot(chance, unseen, _SHIFT_BIAS * mse if method == "shift" else 0)
    return Risk(
        mse, math.hypot(chance, terms.from_level), input_mse, max(s.evaluations for s in scores),
        method, weights, is_modelled=all(model.fits for model in models),
        units="image" if all(model.keeps_units for model in models) else "evened",
        gain_bounds=terms.gain_bounds(chance),
    )  # fmt: skip


def difference(
    observations: list[Observation], first: list[Score], second: list[Score], noise: NoiseModel
) -> tuple[float, float]:
    """Return how much one risk exceeds another by the same shifts, and the standard error."""
    gaps = [a.errors - b.errors for a, b in zip(first, second, strict=True)]
    one, other = (Terms.of(observations, scores, noise) for scores in (first, second))
    stderr = math.hypot(_by_chance(observations, gaps, noise), one.from_level - other.from_level)
    return one.risks()[0] - other.risks()[0], stderr


def _gain(mse: float, input_mse: float) -> float | None:
    return 10 * math.log10(input_mse / mse) if mse > 0 and input_mse > 0 else None


def _mean(observations: list[Observation], values: list[Array], part: slice = slice(None)) -> float:
    pairs = zip(observations, values, strict=True)
    total = sum(np.nansum(o.weights[part] * each[part]) for o, each in pairs)
    return float(total / scored_pixels(observations))


def _input_errors(observation: Observation, noise: NoiseModel) -> Array:
    """Estimate each pixel's error as it was stored. Clipping is a denoiser like any other."""
    planes, image = observation.planes, observation.image
    errors = across_bands(noise).input_error(planes)
    for part, model in noise.parts if image.is_clipped else ():

        def clip(values: Array, part: slice = part) -> Array:
            whole = planes.copy()
            whole[part] = values
            return image.clip(whole)[part]

        errors[part] = scalar_lure(clip, planes[part], model)
    return errors


def _beyond_reach(observation: Observation, noise: NoiseModel) -> Array:
    """Return the error of clipped pixels that noise does not explain, such as point targets.

    Their true values are unknown, and are taken to lie about one deviation of the noise away.
    """
    image, planes = observation.image, observation.planes
    if not image.is_clipped:
        return np.zeros(planes.shape)
    is_left = image.clipped("high") & (planes == image.planes)
    return np.where(is_left, across_bands(noise).input_error(planes), 0)


def _by_chance(observations: list[Observation], errors: list[Array], noise: NoiseModel) -> float:
    """Return the standard error of the weighted mean of `errors`."""
    weighted = [o.weights * values for o, values in zip(observations, errors, strict=True)]
    pixels = scored_pixels(observations)
    mean = sum(values.sum() for values in weighted) / pixels
    variance, lags = 0.0, across_bands(noise).lags
    for observation, values in zip(observations, weighted, strict=True):
        deviations = values - mean * (observation.weights > 0)
        # The planes of a stack err together, where they share noise or help each other.
        together = [deviations.sum(axis=0, keepdims=True)] if observation.groups else []
        sums = (float(np.sum(_in_blocks(each, lags) ** 2)) for each in (deviations, *together))
        variance += max(*sums, _from_windows(deviations, observation))
    return math.sqrt(variance) / pixels


def _from_windows(deviations: Array, observation: Observation) -> float:
    """Return the variance of a mosaic's sum that comes of choosing these windows and not others."""
    if (shape := observation.image.window_shape) is None:
        return 0.0
    sums = deviations.sum(axis=0)
    for axis, side in enumerate(shape):
        sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], side), axis)
    if sums.size < 2:
        return 0.0
    widening = (special.stdtrit(sums.size - 1, 0.975) / _Z95) ** 2  # few windows show little
    return float(sums.size * sums.var(ddof=1) * widening * max(1 - observation.image.share, 0))


def block_sums(observations: list[Observation], scores: list[Score], noise: NoiseModel) -> Array:
    """Return the weighted errors, summed over blocks that are independent of each other."""
    lags = across_bands(noise).lags
    pairs = zip(observations, scores, strict=True)
    return np.concatenate([_in_blocks(o.weights * s.errors, lags, 8).ravel() for o, s in pairs])


def _in_blocks(values: Array, lags: Array, least: int = _BLOCK) -> Array:
    for axis, side in enumerate(lags.shape, 1):
        length = values.shape[axis]
        block = max(min(max(least, 2 * side), length // 4), 1)
        values = np.add.reduceat(values, np.arange(0, length, block), axis)
    return values
