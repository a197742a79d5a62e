"""Tune any denoiser without a clean image."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from lure_toolkit.arrays import as_images, is_lazy
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError, Function, as_denoiser
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.files import stand_in
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale, scale_remarks
from lure_toolkit.progress import progress_bar
from lure_toolkit.risk.estimate import Method, check_repeats, make_estimators, prepare, score_all
from lure_toolkit.risk.exact import MAX_SECONDS, TooSlowError
from lure_toolkit.risk.observation import Weights, scored_pixels
from lure_toolkit.risk.result import mean_error, summarise
from lure_toolkit.risk.taylor import check_counts
from lure_toolkit.seeds import Seed, stream
from lure_toolkit.tuning.result import Trainable, Trial, TuningResult
from lure_toolkit.tuning.sampling import sample_windows
from lure_toolkit.tuning.search import default_budget, search
from lure_toolkit.tuning.space import Space


def tune(
    denoiser: Callable[..., Any] | str,
    noisy: Any,
    space: Mapping[str, Any] | None = None,
    *,
    noise: NoiseModel | None = None,
    method: Method = "shift",
    weights: Weights = "auto",
    budget: int | None = None,
    reach: int | None = None,
    scale: Scale | None = None,
    channel_axis: int | None = None,
    workers: int = 1,
    progress: bool | None = None,
    rng: Seed = 0,
) -> TuningResult:
    """Find the parameters with the least estimated risk.

    Parameters
    ----------
    denoiser : callable, Denoiser or str
        A function ``f(image, **params)``, a `Denoiser`, or the name of a built-in one. A candidate
        on which it raises, returns NaN or another shape, or is random, is recorded as failed.
        A `networks.Network` is trained.
    noisy : array_like or list
        One image, or several that are to share one set of parameters.
    space : dict, optional
        For each parameter a (low, high) tuple, a `Range`, or a list of choices. Integer bounds
        give integers. By default a `Denoiser`'s own, without the parameters that it was given.
    noise : NoiseModel, optional
        By default the denoiser's own, or else estimated.
    budget : int, optional
        The most candidates to try. By default enough for the search to end by itself. For a
        network, the most steps.
    progress : bool, optional
        Whether to show a progress bar. By default only on a terminal.
    method, weights, reach, scale, channel_axis, workers, rng
        As in `estimate_risk`.

    Warns
    -----
    UserWarning
        If a best value lies on a bound of its range, some candidates failed, the values are taken
        for dB or are complex, or the noise fits no model.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> clean = 100 + 50 * np.sin(np.arange(128) / 3) * np.ones((128, 1))
    >>> noisy = Lognormal(0.3, mean=1).corrupt(clean, rng=0)
    >>> result = tune(ndimage.gaussian_filter, noisy, space={"sigma": (0.1, 10.0)})
    >>> 1 < result.params["sigma"] < 2
    True
    """
    tuner = Tuner(
        as_denoiser(denoiser, reach=reach), noisy, noise=noise, method=method, weights=weights,
        scale=scale, channel_axis=channel_axis, workers=workers, rng=rng,
    )  # fmt: skip
    tuner.search(space, budget, progress)
    result = tuner.result()
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    return result


class Tuner:
    """One search, in its two steps: `search` finds `best`, and `result` scores it in full.

    The arguments are those of `tune`. `pixels` counts those that are scored, `remarks` says what
    was made of the input, and `notes` how the search went.
    """

    def __init__(
        self,
        denoiser: Denoiser,
        noisy: Any,
        *,
        noise: NoiseModel | None = None,
        method: Method = "shift",
        weights: Weights = "auto",
        scale: Scale | None = None,
        channel_axis: int | None = None,
        workers: int = 1,
        rng: Seed = 0,
    ) -> None:
        check_counts(workers=workers)
        keeps_whole = denoiser.sees_whole_image or not isinstance(weights, str | None)
        self._scored = [
            image if keeps_whole and not is_lazy(image) else stand_in(image, channel_axis)
            for image in as_images(noisy)
        ]
        self._base, self._observations, self._weighting = prepare(
            denoiser, self._scored, noise, weights, scale, channel_axis
        )
        self._noisy, self._method, self._weights = noisy, method, weights
        self._channel_axis, self._workers = channel_axis, workers
        self._fitted: TuningResult | None = None
        self._rng = stream(rng, "tuning")
        self._trials: list[Trial] = []
        self.notes: list[str] = []
        self._evaluations, self._least = 0, math.inf
        # The tuned denoiser keeps a declared scale, and recognises any other anew in each image.
        self.best = denoiser.replace(noise=self._base.noise, scale=scale)
        self.pixels = scored_pixels(self._observations)
        self.remarks = scale_remarks(self._scored[0], self.best.scale, self.best.noise)
        self.remarks += self.best.noise.doubts

    def search(
        self, domains: Mapping[str, Any] | None, budget: int | None, progress: bool | None
    ) -> None:
        """Rank candidates, all by the same shifts, and keep the best."""
        base = self._base
        if domains is None and isinstance(self.best, Trainable) and self.best.is_trainable:
            self._fitted = self.best.fit(
                self._noisy, method=self._method, weights=self._weights, budget=budget,
                channel_axis=self._channel_axis, progress=progress, rng=self._rng,
            )  # fmt: skip
            self.best = self._fitted.denoiser
            return
        if domains is None and isinstance(base, Function):
            raise ValueError(
                f'Tuning {base.name} needs a space, such as {{"weight": (0.01, 2.0)}}.'
            )
        space = Space(base.space if domains is None else domains)
        budget = default_budget(space) if budget is None else budget
        check_counts(budget=budget)
        options: dict[str, Any] = {"ranking": True} if self._method == "shift" else {}
        options |= {"max_seconds": 3 * MAX_SECONDS / budget} if self._method == "exact" else {}
        self._sample = (
            self._observations if base.sees_whole_image else sample_windows(self._observations)
        )
        self._estimators = make_estimators(
            self._sample, base.noise, self._method, self._rng, self._workers, **options
        )
        with progress_bar(f"Tuning {base.name}", budget, progress, may_end_early=True) as advance:

            def objective(params: dict[str, Any]) -> float:
                self._trials.append(trial := self._try(params))
                advance()
                return math.inf if trial.mse is None else trial.mse

            is_near = domains is None and builtin_name(base) is not None
            found = search(objective, space, base.params, budget, self._rng, start_is_near=is_near)
        failures = [trial.error for trial in self._trials if trial.error]
        if len(failures) == len(self._trials):
            raise DenoiserError(f"Every candidate failed. The first: {failures[0]}")
        self.best = self.best.replace(**found)
        self.notes = space.bounds_reached(found)
        if failures:
            share = f"{len(failures)} of {len(self._trials)}"
            self.notes.append(f"{share} candidates failed. The first: {failures[0]}")

    def _try(self, params: dict[str, Any]) -> Trial:
        try:
            candidate = self._base.replace(**params)
            if self._sample is not self._observations:
                candidate = candidate.for_ranking()
            scores = score_all(candidate, self._estimators)
            self._evaluations += scores[0].evaluations
            mse = mean_error(self._sample, scores)
            if mse < self._least:
                self._evaluations += check_repeats(candidate, self._estimators[0], scores[0].output)
                self._least = mse
        except (TooSlowError, ImportError, MemoryError):
            raise
        except Exception as error:
            return Trial(params, None, str(error))
        return Trial(params, mse)

    def result(self) -> TuningResult:
        """Apply the best candidate, and estimate its risk with fresh shifts."""
        best, observations = self.best.replace(scale=self._base.scale), self._observations
        if self._fitted is not None:
            images = [best(y, channel_axis=self._channel_axis) for y in as_images(self._noisy)]
            return dataclasses.replace(self._fitted, image=self._one_or_all(images))
        estimators = make_estimators(
            observations, best.noise, self._method, self._rng, self._workers
        )
        scores = score_all(best, estimators)
        risk = summarise(observations, scores, best.noise, self._method, self._weighting)
        images = [
            best.as_output(score.output, image, observation.layout)
            if image is scored
            else best.settled_on(scored)(image, channel_axis=self._channel_axis)
            for image, scored, observation, score in zip(
                as_images(self._noisy), self._scored, observations, scores, strict=True
            )
        ]
        image, evaluations = self._one_or_all(images), self._evaluations + risk.evaluations
        notes = (*self.remarks, *self.notes)
        return TuningResult(self.best, image, risk, tuple(self._trials), evaluations, notes)

    def _one_or_all(self, images: list[Any]) -> Any:
        return images if isinstance(self._noisy, list | tuple) else images[0]
