"""The risk of any denoiser, by any of the three estimators."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from lure_toolkit.arrays import Array, as_images
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError, as_denoiser
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.noise import NoiseModel, estimate_noise
from lure_toolkit.noise.scale import Scale, shared_scale
from lure_toolkit.risk.estimator import Estimator, Score
from lure_toolkit.risk.exact import MAX_SECONDS, ExactEstimator
from lure_toolkit.risk.observation import Observation, Weights, apply_weights, scored_pixels
from lure_toolkit.risk.result import Risk, summarise
from lure_toolkit.risk.shift import ShiftEstimator, plan_passes
from lure_toolkit.risk.taylor import PROBES, STEPS, TaylorEstimator, check_counts
from lure_toolkit.seeds import Seed, stream
from lure_toolkit.threads import in_threads

Method = Literal["shift", "exact", "taylor"]

_REPEAT_TOLERANCE = 1e-4


def estimate_risk(
    denoiser: Callable[..., Any],
    noisy: Any,
    noise: NoiseModel | None = None,
    *,
    method: Method = "shift",
    weights: Weights = None,
    reach: int | None = None,
    n: int = PROBES,
    K: int = STEPS,
    max_seconds: float = MAX_SECONDS,
    scale: Scale | None = None,
    channel_axis: int | None = None,
    workers: int = 1,
    rng: Seed = 0,
) -> Risk:
    """Estimate a denoiser's mean squared error without the clean image.

    Parameters
    ----------
    denoiser : callable or Denoiser
        Any function from image to image. It gets float64 and no NaN, and must not be random.
    noisy : array_like or list
        One image, or several to pool.
    noise : NoiseModel, optional
        By default the denoiser's own, or else estimated.
    method : {"shift", "exact", "taylor"}
        "shift" takes at most 12 evaluations and needs no derivative. "exact" is Theorem 2.2 of the
        paper, and takes one for each pixel unless a shortcut applies. "taylor" is its MC-LURE.
    weights : array_like or {"plain", "relative", "auto"}, optional
        A factor on each pixel's squared error, which must not depend on that pixel's noise.
        "relative" divides by the squared local brightness and leaves out point targets; "auto"
        does so if a few pixels would own the plain error.
    reach : int, optional
        For "exact": each output of the function depends only on inputs within this many rows and
        columns, and on no global statistic. Then (reach + 1)² evaluations suffice.
    n, K : int
        For "taylor": the numbers of probes and of step sizes.
    max_seconds : float
        For "exact": a job that would take longer is refused at once.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. dB are denoised and scored as intensities.
    channel_axis : int, optional
        The axis of colours or bands.
    workers : int
        How many threads call the denoiser at once. Give more than one only if it is thread-safe.
    rng : int or Generator, optional
        The seed of the shifts or probes.

    Examples
    --------
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> noise = Lognormal(0.3, mean=1)
    >>> noisy = noise.corrupt(np.full((256, 256), 100.0), rng=0)
    >>> risk = estimate_risk(lambda y: ndimage.uniform_filter(y, 3), noisy, noise)
    >>> bool(abs(risk.mse - 100**2 * np.expm1(0.3**2) / 9) < 2 * risk.stderr)
    True
    """
    bound, observations, weighting = prepare(
        as_denoiser(denoiser, reach=reach), noisy, noise, weights, scale, channel_axis
    )
    check_counts(n=n, K=K, workers=workers)
    options: dict[str, Any] = {"workers": workers}
    options |= {"probes": n, "steps": K} if method == "taylor" else {}
    options |= {"max_seconds": max_seconds} if method == "exact" else {}
    estimators = make_estimators(observations, bound.noise, method, stream(rng, "risk"), **options)
    scores = score_all(bound, estimators)
    if method == "shift":
        scores = [
            score._replace(
                evaluations=score.evaluations + check_repeats(bound, estimator, score.output)
            )
            for estimator, score in zip(estimators, scores, strict=True)
        ]
    return summarise(observations, scores, bound.noise, method, weighting)


def prepare(
    denoiser: Denoiser,
    noisy: Any,
    noise: NoiseModel | None,
    weights: Weights,
    scale: Scale | None,
    channel_axis: int | None,
) -> tuple[Denoiser, list[Observation], str]:
    """Return the denoiser with its noise and scale, the images to score, and their weighting."""
    images = as_images(noisy)
    if noise is None and denoiser.has_noise:
        noise = denoiser.noise
    denoiser = denoiser.replace(noise=noise, scale=scale)
    scale = shared_scale(images, denoiser.scale, noise)
    observations = [Observation.of(image, scale, channel_axis) for image in images]
    noise = noise or estimate_noise(images, scale=scale, channel_axis=channel_axis)
    denoiser = denoiser.replace(noise=noise, scale=scale)
    return denoiser, *apply_weights(observations, weights, denoiser.noise)


def make_estimators(
    observations: list[Observation],
    noise: NoiseModel,
    method: Method,
    rng: np.random.Generator,
    workers: int = 1,
    **options: Any,
) -> list[Estimator]:
    """Return one estimator for each observation; `options` are those of the method."""
    if method == "exact":
        return [ExactEstimator(o, noise, workers=workers, **options) for o in observations]
    if method == "taylor":
        return [TaylorEstimator(o, noise, rng, workers=workers, **options) for o in observations]
    if method != "shift":
        raise ValueError(f"method must be shift, exact or taylor, not {method!r}.")
    plan = plan_passes(noise, scored_pixels(observations), **options)
    return [ShiftEstimator(o, noise, rng, *plan, workers=workers) for o in observations]


def score_all(denoiser: Denoiser, estimators: list[Estimator]) -> list[Score]:
    """Score a denoiser on each observation; a built-in one on several at once."""
    threads = None if denoiser.is_thread_safe else 1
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
