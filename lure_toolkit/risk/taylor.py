"""MC-LURE as the paper has it: the shift is replaced by a derivative (section 3)."""

from collections.abc import Callable
from dataclasses import InitVar, dataclass
from functools import partial
from typing import Any

import numpy as np

from lure_toolkit.arrays import Array, Layout, as_image
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import as_denoiser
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
        planes, evaluate = self.observation.planes, partial(self.evaluate, denoiser)
        amplitude, lags = self.noise.first_order_shift(planes)
        trace = _trace_terms(evaluate, planes, amplitude, lags, self._probes, self.steps)
        return output**2, (planes * output - trace) / self.noise.mean, 2 * self.probes * self.steps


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
    terms = _trace_terms(evaluate, planes, 0.1 * planes, INDEPENDENT, probes, K)
    return float(np.nansum(terms)) / 0.1**2


def check_counts(**counts: Any) -> None:
    """Raise a ValueError unless each is a positive integer."""
    for name, count in counts.items():
        if not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive integer, not {count!r}.")


def _trace_terms(
    evaluate: Callable[[Array], Array],
    planes: Array,
    amplitude: Array | float,
    lags: Array,
    probes: Array,
    steps: int,
) -> Array:
    """Return each pixel's estimate of Σⱼ aᵢ ρᵢⱼ aⱼ ∂fᵢ/∂Yⱼ, from central differences."""
    total = np.zeros(planes.shape)
    for probe in probes:
        direction = amplitude * spread_over(probe, lags)
        for step in np.geomspace(*_STEP_RANGE, steps):
            change = evaluate(planes + step * direction) - evaluate(planes - step * direction)
            total += amplitude * probe * change / (2 * step)
    return total / (len(probes) * steps)
