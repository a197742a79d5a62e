"""One search over a denoiser's parameters, from ranking the candidates to scoring the winner."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.running import denoise_image
from lure_toolkit.denoisers.smoothing import check_smoothing, scaled_amount
from lure_toolkit.images import ImageSet
from lure_toolkit.risk.estimate import Method, bind, make_estimators
from lure_toolkit.risk.estimator import Estimator, Score
from lure_toolkit.risk.exact import MAX_SECONDS
from lure_toolkit.risk.observation import Observation, Observed, Weights, observe
from lure_toolkit.risk.result import Terms
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.tuning import locality
from lure_toolkit.tuning.deferred import DeferredRisk
from lure_toolkit.tuning.ranking import SCANNING, THOROUGH, USUAL, Ranking
from lure_toolkit.tuning.restraint import GENTLE, amount_unscored, is_sure_gain, safe_amount
from lure_toolkit.tuning.result import Trainable, Trial, TuningResult
from lure_toolkit.tuning.sample import Sampler
from lure_toolkit.tuning.search import default_budget, search
from lure_toolkit.tuning.space import Space

_PIXELS = {SCANNING: 12_000, USUAL: 2**15, THOROUGH: 2**17}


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
    observed = observe(opened, denoiser.stated_noise, weights)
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
        sample: bool = True,
        workers: int = 1,
        rng: Seed = 0,
    ) -> None:
        check_counts(workers=workers)
        self.best, self._observed, self._workers = bind(denoiser, observed), observed, workers
        self.notes: list[str] = []
        self._stated_method, self._rng, self._may_sample = method, stream(rng, "tuning"), sample
        self._method: Method = method or "shift"
        self._fitted: TuningResult | None = None
        self._trials: list[Trial] = []
        self._sample: list[Observation] = []
        self._leading: list[Score] = []
        self._first_image: tuple[Denoiser, Any] | None = None
        self._evaluations = 0

    def search(
        self, domains: Mapping[str, Any] | None, budget: int | None, progress: bool | None
    ) -> None:
        """Rank candidates, and keep the best. A network is trained.

        A function that is promised the whole image is ranked on that after all, if it fails on a
        window or gives other values there.
        """
        base = self.best
        if domains is None and isinstance(base, Trainable) and base.is_trainable:
            self._fitted = base.fit(
                self._observed.opened, method=self._stated_method, budget=budget,
                weights=self._observed.weighting, progress=progress, rng=self._rng,
            )  # fmt: skip
            self.best = self._fitted.denoiser
            return
        observations, needs_whole = self._observed.observations, base.traits.needs_whole
        run = partial(self._search, base, domains, budget, progress)
        if self._may_sample:
            sampler = Sampler(observations, base.noise, keeps_bands=needs_whole)
            is_cut = sampler.draw(_PIXELS[USUAL]) is not observations
            if not needs_whole:
                return run(sampler.draw if is_cut else lambda _: observations)
            if is_cut and self._holds_on_windows(partial(run, sampler.draw), sampler.side):
                return None
        self._observed = self._observed.whole()
        return run(lambda _: self._observed.observations)

    def _holds_on_windows(self, run: Callable[[], None], side: int) -> bool:
        try:
            run()
            if not (image := self._observed.opened.images[0]).is_in_memory:
                return True  # it will meet only tiles in any case
            self._first_image = self.best, denoise_image(self.best, image)
        except DenoiserError:
            return False
        self._evaluations += 1 + locality.WINDOWS
        risk, of_input = Terms.of(self._sample, self._leading, self.best.noise).risks()
        has_failed = any(trial.error for trial in self._trials)
        return not has_failed and locality.is_local(
            self.best, image, self._first_image[1], side, risk / of_input
        )

    def _search(
        self,
        base: Denoiser,
        domains: Mapping[str, Any] | None,
        budget: int | None,
        progress: bool | None,
        draw: Callable[[int], list[Observation]],
    ) -> None:
        observations, traits = self._observed.observations, base.traits
        is_near = domains is None and builtin_name(base) is not None
        space = self._space(base, domains)
        self.best = base = base.replace(space.fixed)
        # A result that is mostly held back gains nothing from a search that trusts the noise model.
        is_moot = is_near and traits.start and amount_unscored(base.noise) < GENTLE
        budget = (1 if is_moot else default_budget(space)) if budget is None else budget
        check_counts(budget=budget)
        is_cut = draw(_PIXELS[USUAL]) is not observations
        stages = range(SCANNING if is_cut else USUAL if traits.start else THOROUGH, THOROUGH + 1)

        def estimators(stage: int) -> list[Estimator]:
            options: dict[str, Any] = {
                "shift": {"ranking": True, "thorough": stage == THOROUGH},
                "exact": {"max_seconds": 3 * MAX_SECONDS / budget},
            }.get(self._method, {})  # type: ignore[assignment]
            sample = draw(_PIXELS[stage])
            return make_estimators(
                sample, base.noise, self._method, self._rng, self._workers, **options
            )

        ranked = base.replace({**traits.for_ranking, **base.given}) if is_cut else base
        with progress_bar(f"Tuning {base.name}", budget, progress, may_end_early=True) as advance:
            ranking = Ranking(ranked, estimators, stages, advance)
            start = {
                **base.params,
                **{k: v[0] for k, v in traits.for_stacks.items()},
                **traits.start,
            }
            try:
                found = search(
                    ranking,
                    space,
                    start,
                    budget,
                    self._rng,
                    start_is_near=is_near,
                )
            finally:
                self._evaluations += ranking.evaluations
        self._trials, spent = ranking.trials, ranking.evaluations
        failures = [trial.error for trial in self._trials if trial.error]
        if len(failures) == len(self._trials):
            raise DenoiserError(f"Every candidate failed. The first: {failures[0]}")
        self._leading, self._sample = ranking.scores_of(found), ranking.sample
        # A gain that a slightly different noise level would undo is no reason to leave the start.
        if is_near and (first := self._trials[0]).error is None and first.params != found:
            at_start = ranking.scores_of(first.params)
            if not is_sure_gain(self._sample, at_start, self._leading, base.noise):
                found, self._leading = first.params, at_start
        self._evaluations += ranking.evaluations - spent
        self.best, self.notes = base.replace(found), space.bounds_reached(found)
        if failures:
            share = f"{len(failures)} of {len(self._trials)}"
            self.notes.append(f"{share} candidates failed. The first: {failures[0]}")

    def _space(self, base: Denoiser, domains: Mapping[str, Any] | None) -> Space:
        reals = [name for name, parameter in base.parameters.items() if parameter.is_real]
        is_stack = any(o.has_joint_planes for o in self._observed.observations)
        further = {
            k: v for k, v in base.traits.for_stacks.items() if is_stack and k not in base.given
        }
        return Space({**further, **(base.space if domains is None else domains)}, reals)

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
        if amount != self.best.smoothing_amount:
            self.best = self.best.with_smoothing(amount)

    def images(self) -> list[Any]:
        """Return the best candidate's result for each image."""
        done = self._first_image
        known = [done[1]] if done is not None and done[0] is self.best else []
        others = self._observed.opened.images[len(known) :]
        self._evaluations += len(others)
        return [*known, *(denoise_image(self.best, image) for image in others)]

    def result(self) -> TuningResult:
        """Apply the best candidate. Its risk is estimated with fresh shifts when it is read."""
        images = self._observed.opened.pack(self.images())
        if self._fitted is not None:
            return dataclasses.replace(self._fitted, image=images)
        seed = int(self._rng.integers(2**62))
        witness = self._sample[0], self._leading[0].output
        risk = DeferredRisk.of(
            self.best, self._observed, self._method, seed, self._workers, witness
        )
        notes = (*self._observed.notes, *self.notes)
        return TuningResult(self.best, images, risk, tuple(self._trials), self._evaluations, notes)
