"""MC-LURE as the paper has it: the shift is replaced by a derivative (section 3)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import InitVar, dataclass
from functools import partial
from typing import Any

import numpy as np

from lure_toolkit.arrays import Array, Layout, as_image
from lure_toolkit.backends import AnyArray, beside, to_host
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import as_denoiser
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.correlation import INDEPENDENT, spread_over
from lure_toolkit.risk.estimator import Estimator
from lure_toolkit.seeds import Seed, stream

PROBES = 1
STEPS = 12

# The paper gives no step sizes. These are in units of σ, or of 0.1 where there is no noise model.
_STEP_RANGE = (0.01, 0.3)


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


def weighted_trace(
    denoiser: Callable[..., Any], image: Any, *, n: int = PROBES, K: int = STEPS, rng: Seed = 0
) -> float:
    """Estimate Σᵢ Yᵢ²·∂fᵢ/∂Yᵢ from random probes (Theorem 3.1 and equation 3.7 of the paper).

    Parameters
    ----------
    denoiser : callable
        The function f, from image to image.
    image : array_like
        The point Y. Missing pixels are left out of the sum.
    n : int
        The number of Gaussian probes. The spread of the estimate falls as 1/√n.
    K : int
        The number of step sizes, spaced geometrically from 0.001 to 0.03.
    rng : int or Generator, optional
        The seed of the probes.

    Examples
    --------
    >>> image = np.random.default_rng(0).uniform(1, 2, (200, 200))
    >>> round(weighted_trace(lambda y: y / 2, image) / float(np.sum(image**2)), 1)
    0.5
    """
    check_counts(n=n, K=K)
    layout = Layout.of(image)
    planes = layout.split(as_image(image)).astype(float)
    probes = stream(rng, "probes").standard_normal((n, *planes.shape))
    evaluate = partial(as_denoiser(denoiser).apply, layout=layout)
    images = probed_images(planes, 0.1 * planes, INDEPENDENT, probes, step_sizes(K))
    terms = trace_terms(map(evaluate, images), 0.1 * planes, probes, step_sizes(K))
    return float(np.nansum(terms)) / 0.1**2


def check_counts(**counts: Any) -> None:
    """Raise a ValueError unless each is a positive integer."""
    for name, count in counts.items():
        if not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive integer, not {count!r}.")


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
            weight = beside(weight, change)
            total = total + weight * change / (2 * step)
    return total / (len(probes) * len(steps))


def taylor_terms(
    noise: NoiseModel, noisy: AnyArray, output: AnyArray, trace: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """Return the estimates of f² and X·f."""
    return output**2, (noisy * output - trace) / noise.mean
