"""One search over a denoiser's parameters, from ranking the candidates to scoring the winner."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.running import denoise_image
from lure_toolkit.denoisers.smoothing import check_smoothing, scaled_amount
from lure_toolkit.images import ImageSet
from lure_toolkit.risk.estimate import Method, bind, check_repeats, make_estimators, score_all
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.exact import MAX_SECONDS, TooSlowError
from lure_toolkit.risk.observation import Observed, Weights, observe, ranking_windows
from lure_toolkit.risk.result import mean_error, summarise
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.tuning.restraint import is_sure_gain, safe_amount
from lure_toolkit.tuning.result import Trainable, Trial, TuningResult
from lure_toolkit.tuning.search import default_budget, search
from lure_toolkit.tuning.space import Space


def tune_images(
    denoiser: Denoiser,
    opened: ImageSet,
    space: Mapping[str, Any] | None = None,
    *,
    weights: Weights = "auto",
    budget: int | None = None,
    smoothing: float = 1.0,
    progress: bool | None = None,
    **options: Any,
) -> TuningResult:
    """Do the work of `tune`, whose options these are."""
    is_whole = denoiser.traits.needs_whole and all(image.is_in_memory for image in opened.images)
    observed = observe(opened, denoiser.stated_noise, weights, whole=is_whole)
    check_smoothing(smoothing)
    tuner = Tuner(denoiser, observed.checked(), **options)
    tuner.search(space, budget, progress)
    tuner.set_smoothing(smoothing)
    return tuner.result()


class Tuner:
    """One search, in steps: `search` finds `best`, and `result` scores it in full.

    Attributes
    ----------
    best : Denoiser
        It keeps a declared scale, and recognises any other anew in each image.
    notes : list of str
        How the search went.
    """

    def __init__(
        self,
        denoiser: Denoiser,
        observed: Observed,
        *,
        method: Method | None = None,
        workers: int = 1,
        rng: Seed = 0,
    ) -> None:
        check_counts(workers=workers)
        self.best, self._observed, self._workers = bind(denoiser, observed), observed, workers
        self.notes: list[str] = []
        self._stated_method, self._rng = method, stream(rng, "tuning")
        self._method: Method = method or "shift"
        self._fitted: TuningResult | None = None
        self._trials: list[Trial] = []
        self._first: list[Score] = []
        self._leading: list[Score] = []
        self._evaluations, self._least = 0, math.inf

    def search(
        self, domains: Mapping[str, Any] | None, budget: int | None, progress: bool | None
    ) -> None:
        """Rank candidates, all by the same shifts, and keep the best. A network is trained."""
        base, observations = self.best, self._observed.observations
        if domains is None and isinstance(base, Trainable) and base.is_trainable:
            self._fitted = base.fit(
                self._observed.opened, method=self._stated_method, budget=budget,
                weights=self._observed.weighting, progress=progress, rng=self._rng,
            )  # fmt: skip
            self.best = self._fitted.denoiser
            return
        reals = [name for name, parameter in base.parameters.items() if parameter.is_real]
        is_stack = any(len(group.planes) > 1 for o in observations for group in o.groups)
        further = {k: v for k, v in base.traits.for_stacks.items() if is_stack and k not in base.given}
        space = Space({**further, **(base.space if domains is None else domains)}, reals)
        self.best = base = base.replace(space.fixed)
        budget = default_budget(space) if budget is None else budget
        check_counts(budget=budget)
        options: dict[str, Any] = {"ranking": True} if self._method == "shift" else {}
        options |= {"max_seconds": 3 * MAX_SECONDS / budget} if self._method == "exact" else {}
        is_whole = base.traits.needs_whole
        self._sample = observations if is_whole else ranking_windows(observations, base.noise)
        if self._sample is not observations:
            base = base.replace({**base.traits.for_ranking, **base.given})
        self._estimators = make_estimators(
            self._sample, base.noise, self._method, self._rng, self._workers, **options
        )
        with progress_bar(f"Tuning {base.name}", budget, progress, may_end_early=True) as advance:

            def objective(params: dict[str, Any]) -> float:
                self._trials.append(trial := self._try(base, params))
                advance()
                return math.inf if trial.mse is None else trial.mse

            start, is_near = self.best.params, domains is None and builtin_name(base) is not None
            others = base.traits.other_starts if is_near else ()
            found = search(
                objective, space, start, budget, self._rng, start_is_near=is_near,
                other_starts=others,
            )  # fmt: skip
        failures = [trial.error for trial in self._trials if trial.error]
        if len(failures) == len(self._trials):
            raise DenoiserError(f"Every candidate failed. The first: {failures[0]}")
        # A gain that a slightly different noise level would undo is no reason to leave the start.
        if (
            is_near
            and self._first
            and not is_sure_gain(self._sample, self._first, self._leading, base.noise)
        ):
            found, self._leading = self._trials[0].params, self._first
        self.best = self.best.replace(found)
        self.notes = space.bounds_reached(found)
        if failures:
            share = f"{len(failures)} of {len(self._trials)}"
            self.notes.append(f"{share} candidates failed. The first: {failures[0]}")

    def _try(self, base: Denoiser, params: dict[str, Any]) -> Trial:
        try:
            candidate = base.replace(params)
            scores = score_all(candidate, self._estimators)
            self._evaluations += scores[0].evaluations
            mse = mean_error(self._sample, scores)
            self._first = self._first if self._trials else scores
            if mse < self._least:
                self._evaluations += check_repeats(candidate, self._estimators[0], scores[0].output)
                self._least, self._leading = mse, scores
        except TooSlowError, ImportError, MemoryError:
            raise
        except Exception as error:
            return Trial(params, None, str(error))
        return Trial(params, mse)

    def set_smoothing(self, smoothing: float) -> None:
        """Hold the best candidate back if it may do harm, and then go by the user's `smoothing`."""
        if self._fitted is not None:
            if smoothing != 1:
                raise ValueError("Train the network first, and then tune it with smoothing.")
            return
        amount = 1.0
        if self._leading:
            amount, note = safe_amount(self._sample, self._leading, self.best.noise, self._method)
            self.notes += [note] if note else []
        amount = scaled_amount(amount * self.best.smoothing_amount, smoothing)
        self.best = self.best.with_smoothing(amount)

    def result(self) -> TuningResult:
        """Apply the best candidate, and estimate its risk with fresh shifts."""
        best, (opened, observations, _, weighting, misfit) = self.best, self._observed
        if self._fitted is not None:
            images = opened.pack(denoise_image(best, image) for image in opened.images)
            return dataclasses.replace(self._fitted, image=images)
        estimators = make_estimators(
            observations, best.noise, self._method, self._rng, self._workers
        )
        scores = score_all(best, estimators)
        risk = summarise(observations, scores, best.noise, self._method, weighting)
        risk = dataclasses.replace(risk, is_modelled=risk.is_modelled and misfit is None)
        if best.smoothing_amount == 0:
            risk = dataclasses.replace(risk, mse=risk.input_mse, gain_bounds=(0.0, 0.0))
        images = opened.pack(
            image.restore(score.output)
            if observation.image is image and not image.is_lazy
            else denoise_image(best, image)
            for image, observation, score in zip(opened.images, observations, scores, strict=True)
        )
        evaluations = self._evaluations + risk.evaluations
        notes = (*self._observed.notes, *self.notes)
        return TuningResult(best, images, risk, tuple(self._trials), evaluations, notes)
