"""MC-LURE as the paper has it: the shift is replaced by a derivative (section 3)."""

from collections.abc import Iterable, Iterator
from dataclasses import InitVar, dataclass

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import evaluate
from lure_toolkit.images import Image
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.correlation import INDEPENDENT, spread_over
from lure_toolkit.risk.estimator import Estimator
from lure_toolkit.runtime.backends import AnyArray, Array, to_device_of, to_host

PROBES = 1
STEPS = 12

# The paper gives no step sizes. These are in units of σ, or of a plain unit without a noise model.
_STEP_RANGE = (0.01, 0.3)
_PLAIN_UNIT = 0.1


@dataclass
class TaylorEstimator(Estimator):
    """Equation 3.8, with n probes and K steps: 2·n·K + 1 evaluations."""

    rng: InitVar[np.random.Generator]
    probes: int = PROBES
    steps: int = STEPS

    def __post_init__(self, rng: np.random.Generator) -> None:
        self._probes = rng.standard_normal((self.probes, *self.observation.planes.shape))

    def _square_and_cross(self, denoiser: Denoiser, output: Array) -> tuple[Array, Array, int]:
        planes, steps = self.observation.planes, step_sizes(self.steps)
        amplitude, lags = self.noise.first_order_shift(planes)
        images = probed_images(planes, amplitude, lags, self._probes, steps)
        outputs = self._evaluate_each(denoiser, images)
        trace = to_host(trace_terms(outputs, amplitude, self._probes, steps))
        return *taylor_terms(self.noise, planes, output, trace), 2 * self.probes * self.steps


def trace_of(denoiser: Denoiser, image: Image, n: int, K: int, rng: np.random.Generator) -> float:
    """Do the work of `weighted_trace`, whose options these are."""
    planes, steps = image.planes, step_sizes(K)
    probes, amplitude = rng.standard_normal((n, *planes.shape)), _PLAIN_UNIT * planes
    probed = probed_images(planes, amplitude, INDEPENDENT, probes, steps)
    outputs = (to_host(evaluate(denoiser, shifted, image)) for shifted in probed)
    return float(np.nansum(trace_terms(outputs, amplitude, probes, steps))) / _PLAIN_UNIT**2


def step_sizes(count: int) -> list[float]:
    """Return the steps of the central differences, in units of σ."""
    return np.geomspace(*_STEP_RANGE, count).tolist()


def probed_images(
    noisy: AnyArray, amplitude: AnyArray, lags: Array, probes: AnyArray, steps: list[float]
) -> Iterator[AnyArray]:
    """Yield the two sides of each central difference."""
    for probe in probes:
        direction = amplitude * spread_over(probe, lags)
        for step in steps:
            yield noisy + step * direction
            yield noisy - step * direction


def trace_terms(
    outputs: Iterable[AnyArray], amplitude: AnyArray, probes: AnyArray, steps: list[float]
) -> AnyArray:
    """Return each pixel's estimate of Σⱼ aᵢ ρᵢⱼ aⱼ ∂fᵢ/∂Yⱼ from the outputs for `probed_images`."""
    total, outputs = 0, iter(outputs)
    for probe in probes:
        weight = amplitude * probe
        for step in steps:
            change = next(outputs) - next(outputs)
            weight = to_device_of(weight, change)
            total = total + weight * change / (2 * step)
    return total / (len(probes) * len(steps))


def taylor_terms(
    noise: NoiseModel, noisy: AnyArray, output: AnyArray, trace: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """Return the estimates of f² and X·f."""
    return output**2, noise.unbiased(noisy) * output - trace
