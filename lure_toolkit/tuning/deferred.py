"""The risk of a search's winner, which is worked out only if it is read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.running import evaluate
from lure_toolkit.risk.estimate import Method, make_estimators, score_all
from lure_toolkit.risk.observation import Observation, Observed
from lure_toolkit.risk.result import Risk, summarise
from lure_toolkit.runtime.backends import Array, to_host


@dataclass(frozen=True)
class DeferredRisk:
    """All that decides the risk, so that its value does not depend on when it is read."""

    denoiser: Denoiser
    observations: list[Observation]
    weighting: str
    is_stated_right: bool
    method: Method
    seed: int
    workers: int
    witness: tuple[Observation, Array]

    @classmethod
    def of(
        cls,
        denoiser: Denoiser,
        observed: Observed,
        method: Method,
        seed: int,
        workers: int,
        witness: tuple[Observation, Array],
    ) -> Self:
        """Copy the pixels, which the caller may change. `witness` is a window and its result."""
        observations = [observation.detached() for observation in observed.observations]
        facts = observed.weighting, observed.misfit is None, method, seed, workers
        return cls(denoiser, observations, *facts, (witness[0].detached(), witness[1]))

    def __call__(self) -> Risk:
        """Estimate it."""
        denoiser, noise, rng = self.denoiser, self.denoiser.noise, np.random.default_rng(self.seed)
        checks = self._check_unchanged()
        estimators = make_estimators(self.observations, noise, self.method, rng, self.workers)
        scores = score_all(denoiser, estimators)
        risk = summarise(self.observations, scores, noise, self.method, self.weighting)
        risk = replace(
            risk, is_modelled=risk.is_modelled and self.is_stated_right,
            evaluations=risk.evaluations + checks,
        )  # fmt: skip
        if denoiser.smoothing_amount == 0:
            return replace(risk, mse=risk.input_mse, gain_bounds=(0.0, 0.0))
        return risk

    def _check_unchanged(self) -> int:
        """Raise if a user's function no longer does what it did; return the calls made."""
        if builtin_name(self.denoiser) is not None or self.denoiser.traits.for_ranking:
            return 0
        window, before = self.witness
        now = to_host(evaluate(self.denoiser.with_smoothing(1), window.planes, window.image))
        if np.nansum((now - before) ** 2) > 1e-8 * np.nansum(before**2):
            raise DenoiserError(
                f"{self.denoiser.name} has changed since it was tuned, so the risk of that result "
                "can no longer be estimated. Read the risk right after tuning."
            )
        return 1
