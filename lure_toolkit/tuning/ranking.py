"""Scoring candidates on a sample, which grows only while the leaders cannot be told apart."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.risk.estimate import check_repeats, score_all
from lure_toolkit.risk.estimator import Estimator, Score
from lure_toolkit.risk.exact import TooSlowError
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.risk.result import block_sums, mean_error
from lure_toolkit.runtime.backends import Array
from lure_toolkit.tuning.result import Trial

Params = dict[str, Any]
Draw = Callable[[int], list[Estimator]]
"""From a stage to the estimators of its sample."""

SCANNING, USUAL, THOROUGH = range(3)

_TOLERABLE_LOSS = 0.007  # of the risk, which is 0.03 dB
_RIVALS = 0.3  # candidates that lie further behind, as a share of the risk, say little
_LEAST_RISK = 0.02  # of the input's: an estimate below this is mostly chance


class Ranking:
    """The objective of a search. All candidates of a stage are scored by the same shifts.

    Attributes
    ----------
    evaluations : int
        How often the denoiser ran, on a window or on an image.
    stage : int
    """

    def __init__(
        self, base: Denoiser, draw: Draw, stages: range, on_trial: Callable[[], None]
    ) -> None:
        self._base, self._draw, self._stages, self._on_trial = base, draw, stages, on_trial
        self._trials: dict[str, Trial] = {}
        self._sums: dict[str, Array] = {}
        self._scores: dict[str, list[Score]] = {}
        self._estimators: list[Estimator] = []
        self.evaluations, self.stage = 0, max(USUAL, stages[0])

    @property
    def trials(self) -> list[Trial]:
        """The candidates in the order tried."""
        return [*self._trials.values()]

    @property
    def sample(self) -> list[Observation]:
        """The windows of the present stage."""
        return [estimator.observation for estimator in self._estimators]

    @property
    def can_grow(self) -> bool:
        """Whether there is a larger sample than the present one."""
        return self.stage < self._stages[-1]

    def enter(self, stage: int) -> bool:
        """Go on with another stage's sample, and tell whether there is one."""
        if stage == self.stage or stage not in self._stages:
            return False
        self.stage, self._estimators, self._sums, self._scores = stage, [], {}, {}
        return True

    def __call__(self, params: Params) -> float:
        """Return a candidate's estimated risk, or infinity if it fails."""
        key, is_first = repr(params), not self._sums
        try:
            scores = self.scores_of(params)
            mse = mean_error(self.sample, scores)
            if all(mse < sums.sum() for sums in self._sums.values()):
                self._check_repeats(params, scores)
                self._scores = dict([*self._scores.items()][:1]) | {key: scores}
        except TooSlowError, ImportError, MemoryError:
            raise
        except Exception as error:
            self._record(key, Trial(params, None, str(error)))
            return math.inf
        if is_first and (before := self._trials.get(key)) is not None and before.mse is not None:
            self._shift_trials(mse - before.mse)
        self._sums[key] = block_sums(self.sample, scores, self._base.noise) / scored_pixels(
            self.sample
        )
        self._record(key, Trial(params, mse))
        return mse

    def scores_of(self, params: Params) -> list[Score]:
        """Return a candidate's scores on the present sample. The first and the best are kept."""
        if (scores := self._scores.get(repr(params))) is None:
            if not self._estimators:
                self._prepare()
            scores = score_all(self._base.replace(params), self._estimators)
            self.evaluations += sum(score.evaluations for score in scores)
        return scores

    def lead(self, params: Params, other: Params) -> tuple[float, float]:
        """Return by how much a candidate's risk is below another's, and the standard error."""
        if (theirs := self._sums.get(repr(other))) is None:
            return math.inf, 0.0
        gaps = theirs - self._sums[repr(params)]
        return float(gaps.sum()), float(gaps.std() * math.sqrt(gaps.size))

    def is_in_doubt(self, best: Params) -> bool:
        """Whether chance may have made this candidate the best, at a loss that matters.

        Near a minimum, a lead d with the error s means an expected loss of s² / 4d.
        """
        risk = self.size_of(best)
        leads = (self.lead(best, trial.params) for trial in self.trials)
        losses = (
            min(error**2 / (4 * lead), 0.4 * error)
            for lead, error in leads
            if 0 < lead < _RIVALS * risk
        )
        return max(losses, default=0) > _TOLERABLE_LOSS * risk

    def size_of(self, params: Params) -> float:
        """Return a positive figure for a candidate's risk, against which differences are judged."""
        return max(self._sums[repr(params)].sum(), self._least_risk)

    def _prepare(self) -> None:
        self._estimators = self._draw(self.stage)
        noise, sample = self._estimators[0].noise, self.sample
        inputs = sum(np.nansum(o.weights * noise.input_error(o.planes)) for o in sample)
        self._least_risk = _LEAST_RISK * inputs / scored_pixels(sample)

    def _check_repeats(self, params: Params, scores: list[Score]) -> None:
        candidate = self._base.replace(params)
        self.evaluations += check_repeats(candidate, self._estimators[0], scores[0].output)

    def _record(self, key: str, trial: Trial) -> None:
        if key not in self._trials:
            self._on_trial()
        self._trials[key] = trial

    def _shift_trials(self, offset: float) -> None:
        """Bring the estimates from an earlier sample into line with those from this one."""
        for key, trial in self._trials.items():
            if trial.mse is not None:
                self._trials[key] = Trial(trial.params, trial.mse + offset)
