"""The risk of any denoiser, by any of the three estimators."""

from typing import Any, Literal

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.running import check_takes, for_scale, is_thread_safe
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.bands import across_bands
from lure_toolkit.risk.estimator import Estimator, Score
from lure_toolkit.risk.exact import ExactEstimator
from lure_toolkit.risk.observation import (
    Observation,
    Observed,
    scored_pixels,
)
from lure_toolkit.risk.result import Risk, summarise
from lure_toolkit.risk.sharing import sharing_power
from lure_toolkit.risk.shift import ShiftEstimator, plan_passes
from lure_toolkit.risk.taylor import TaylorEstimator
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.threads import in_threads

Method = Literal["shift", "exact", "taylor"]

_REPEAT_TOLERANCE = 1e-4


def bind(denoiser: Denoiser, observed: Observed) -> Denoiser:
    """Return the denoiser with the observed noise model, adapted to the images' scale."""
    for image in observed.opened.images:
        check_takes(denoiser, image)
    return for_scale(denoiser.replace(noise=observed.noise), observed.opened.scale)


def risk_of(
    denoiser: Denoiser, observed: Observed, method: Method, rng: np.random.Generator, **options: Any
) -> Risk:
    """Score a denoiser that has its noise model; `options` are those of `make_estimators`."""
    estimators = make_estimators(observed.observations, denoiser.noise, method, rng, **options)
    scores = score_all(denoiser, estimators)
    if method == "shift":
        scores = [
            score._replace(
                evaluations=score.evaluations + check_repeats(denoiser, estimator, score.output)
            )
            for estimator, score in zip(estimators, scores, strict=True)
        ]
    return summarise(observed.observations, scores, denoiser.noise, method, observed.weighting)


def make_estimators(
    observations: list[Observation],
    noise: NoiseModel,
    method: Method,
    rng: np.random.Generator,
    workers: int = 1,
    **options: Any,
) -> list[Estimator]:
    """Return one estimator for each observation; `options` are those of the method."""
    power = max(
        model.shift_power_on(o.planes[part][o.noisy[part]])
        for o in observations
        for part, model in noise.parts
        if o.noisy[part].any()
    )
    power *= max(map(sharing_power, observations))
    noise = across_bands(noise)
    if method == "exact":
        return [ExactEstimator(o, noise, workers=workers, **options) for o in observations]
    if method == "taylor":
        return [TaylorEstimator(o, noise, rng, workers=workers, **options) for o in observations]
    if method != "shift":
        raise ValueError(f"method must be shift, exact or taylor, not {method!r}.")
    plan = plan_passes(power, scored_pixels(observations), **options)
    return [ShiftEstimator(o, noise, rng, *plan, workers=workers) for o in observations]


def score_all(denoiser: Denoiser, estimators: list[Estimator]) -> list[Score]:
    """Score a denoiser on each observation; a built-in one on several at once."""
    threads = None if is_thread_safe(denoiser) else 1
    return in_threads(lambda estimator: estimator.score(denoiser), estimators, threads)


def check_repeats(denoiser: Denoiser, estimator: Estimator, output: Array) -> int:
    """Raise if a user's denoiser answers differently a second time; return the calls made."""
    if builtin_name(denoiser) is not None:
        return 0
    change = estimator.evaluate(denoiser, estimator.observation.planes) - output
    if np.nansum(change**2) > _REPEAT_TOLERANCE**2 * np.nansum(output**2):
        raise DenoiserError(
            f"{denoiser.name} is random: it gave two answers for one image. Fix its seed."
        )
    return 1
