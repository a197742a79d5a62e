"""What the three estimators have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.running import evaluate
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.observation import Observation
from lure_toolkit.risk.sharing import shifted_together
from lure_toolkit.runtime.backends import AnyArray, Array, to_host
from lure_toolkit.runtime.threads import map_in_threads


class Score(NamedTuple):
    """A denoiser's output, each pixel's estimated squared error, and the calls that it took."""

    output: Array
    errors: Array
    evaluations: int


@dataclass
class Estimator(ABC):
    """A way to score denoisers on one observation.

    Its random draws are made once, so that a search does not follow the noise of the estimate.
    """

    observation: Observation
    noise: NoiseModel
    workers: int = field(default=1, kw_only=True)

    @abstractmethod
    def _square_and_cross(self, denoiser: Denoiser, output: Array) -> tuple[Array, Array, int]:
        """Return each pixel's estimates of f² and of X·f, and the number of further calls."""

    def evaluate(self, denoiser: Denoiser, planes: Array) -> Array:
        """Denoise a shifted image, in which the pixels without noise are put back."""
        return to_host(self._evaluate_on_device(denoiser, planes))

    def _in_risk_units(self, denoiser: Denoiser, planes: Array) -> AnyArray:
        output = self._evaluate_on_device(denoiser, planes)
        keeps_units = all(model.keeps_units for _, model in self.noise.parts)
        return output if keeps_units else self.noise.in_risk_units(to_host(output))

    def _evaluate_each(self, denoiser: Denoiser, images: Iterable[Array]) -> Iterator[AnyArray]:
        return map_in_threads(partial(self._in_risk_units, denoiser), images, self.workers)

    def _evaluate_on_device(self, denoiser: Denoiser, planes: Array) -> AnyArray:
        observation = self.observation
        if planes is not observation.planes and not _takes_planes_alone(denoiser):
            planes = shifted_together(observation, self.noise, planes)
        shifted = np.where(observation.noisy, planes, observation.planes)
        return evaluate(denoiser, shifted, observation.image)

    def score(self, denoiser: Denoiser) -> Score:
        """Estimate X² + f² − 2·X·f for every pixel."""
        planes = self.observation.planes
        output = self.evaluate(denoiser, planes)
        square, cross, calls = self._square_and_cross(denoiser, self.noise.in_risk_units(output))
        errors = self.noise.squared_error(planes, square, cross)
        errors = np.where(self.observation.weights > 0, errors, 0)
        if not np.isfinite(errors).all():
            raise DenoiserError(f"{denoiser.name} gave values that are not finite, or too large.")
        return Score(output, errors, calls + 1)


def _takes_planes_alone(denoiser: Denoiser) -> bool:
    return builtin_name(denoiser) is not None and not denoiser.traits.joins_planes
