"""Minimise a costly function of mixed parameters: explore widely, then close in."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from lure_toolkit.runtime.backends import Array
from lure_toolkit.tuning.jitter import smoothed_minimum
from lure_toolkit.tuning.ranking import SCANNING, THOROUGH, USUAL, Ranking
from lure_toolkit.tuning.space import Space

_MOST_COMBINATIONS = 8
_RADIUS, _FINAL_RADIUS = 0.12, 0.015
_SURE = 1.5  # standard errors
_NEGLIGIBLE, _MUCH = 0.005, 0.035  # of the risk: 0.02 and 0.15 dB
_STRIDES = 0.125, 0.06, 0.03, 0.015, 0.005, 0
_SMOOTHING_RADIUS = 0.2
_MOST_LUCK = 0.01
_RESOLUTION = 2e-4  # 0.001 dB


class _Candidate(NamedTuple):
    value: float
    chosen: dict[str, Any]
    point: Array


class _BudgetSpentError(Exception):
    pass


class _SettledError(Exception):
    pass


def default_budget(space: Space) -> int:
    """Return more candidates than a search of this space usually needs."""
    combinations = math.prod(map(len, space.choices.values()))
    return min(combinations, _MOST_COMBINATIONS) * (8 + 8 * len(space.axes)) + 30 * len(space.axes)


def search(
    objective: Callable[[dict[str, Any]], float],
    space: Space,
    start: Mapping[str, Any],
    budget: int,
    rng: np.random.Generator,
    *,
    start_is_near: bool = False,
) -> dict[str, Any]:
    """Return the best of at most `budget` candidates. `objective` gives infinity for a failure.

    Few combinations of choices are each scanned, axis by axis from `start`; many, or a tight
    budget, are explored by Optuna's Parzen estimator. The best are refined by a trust region on
    the continuous axes and by steps on the others. With `start_is_near`, the search first looks
    around the start, and stays there unless it finds a sure gain. A `Ranking` is asked to scan on a
    small sample, and to settle a close call on a large one.
    """
    state = _Search(objective, space, budget)
    try:
        best = state.run(start, rng, start_is_near)
    except _BudgetSpentError:
        best = state.best
    return space.params(best.chosen, best.point)


class _Search:
    def __init__(
        self, objective: Callable[[dict[str, Any]], float], space: Space, budget: int
    ) -> None:
        self.objective, self.space, self.budget = objective, space, budget
        self.tried: dict[str, _Candidate] = {}
        self.seen: set[str] = set()
        self.ranking = objective if isinstance(objective, Ranking) else None
        self.unit = 0.0
        self.continuous = [index for index, axis in enumerate(space.axes) if axis.step is None]

    def run(self, start: Mapping[str, Any], rng: np.random.Generator, is_near: bool) -> _Candidate:
        choices, point = self.space.choices, self.space.point_near(start)
        # A word may name another method, with other good values; a number only changes a size.
        is_near &= all(isinstance(options[0], Real) for options in choices.values())
        scanned = [name for name, domain in self.space.ranges.items() if domain.step or not is_near]
        if is_near and not scanned:
            chosen = {
                k: start[k] if start.get(k) in each else each[0] for k, each in choices.items()
            }
            first = self.choose(self.at(chosen, point))
            better, goes_on = self.look_around(first)
            if not goes_on:
                return better
            explored = [better]
        else:
            explored = self.explore(point, scanned, rng)
        for candidate in sorted(explored, key=_value)[: 1 if is_near else 2]:
            if math.isfinite(candidate.value):
                self.step_around(self.refine(candidate, _RADIUS))
        if self.is_in_doubt:
            leaders = {repr(c.chosen): c for c in sorted(self.tried.values(), key=_value)[::-1]}
            again = self.enter(THOROUGH, sorted(leaders.values(), key=_value)[:3])
            self.step_around(self.refine(min(again, key=_value), _RADIUS / 2), strides=[0])
        return self.smoothed(self.best)

    def explore(
        self, point: Array, scanned: list[str], rng: np.random.Generator
    ) -> list[_Candidate]:
        """Return the best candidate of each combination of choices."""
        choices = self.space.choices
        count = math.prod(map(len, choices.values()))
        points = min(13, (self.budget // count - 1) * 2 // (3 * max(len(scanned), 1)))
        is_enumerable = (
            points >= 3 and count <= _MOST_COMBINATIONS if scanned else count <= self.budget
        )
        if choices and not is_enumerable:
            return [self.explore_by_model(rng)]
        is_wide = bool(scanned) and points >= 3
        self.enter(SCANNING if is_wide else USUAL, [])
        combinations = (
            dict(zip(choices, c, strict=True)) for c in itertools.product(*choices.values())
        )
        explored = [self.scan(self.at(chosen, point), scanned, points) for chosen in combinations]
        return self.enter(USUAL, sorted(explored, key=_value)) if is_wide else explored

    def choose(self, best: _Candidate) -> _Candidate:
        """Try the other options of each choice in turn, and take one if it is surely better."""
        for name, options in self.space.choices.items():
            others = [self.at(best.chosen | {name: option}, best.point) for option in options]
            best = self.surely_best(best, others)
        return best

    def look_around(self, start: _Candidate) -> tuple[_Candidate, bool]:
        """Try a step each way along each axis. Return the best, and whether to search further."""
        pairs = [
            [
                self.moved(start, i, np.clip(start.point[i] + step, 0, 1))
                for step in (-_RADIUS, _RADIUS)
            ]
            for i in self.continuous
        ]
        if not (steps := [*itertools.chain(*pairs)]):
            return start, False
        if (better := self.surely_best(start, steps)) is not start:
            return better, True
        # Parameters make up for each other, so the sum of the ways to each vertex would overshoot.
        offsets = [self.to_vertex(start, *pair) / len(pairs) for pair in pairs]
        step = min(steps, key=_value)
        if self.ranking and self.ranking.can_grow and self.may_beat(step, start):
            start, step = self.enter(THOROUGH, [start, step])  # it is worth a second look
            if self.surely_beats(step, start):
                return step, True
        vertex = self.moved(start, self.continuous, start.point[self.continuous] + offsets)
        return min(start, vertex, key=_value), False

    def to_vertex(self, middle: _Candidate, low: _Candidate, high: _Candidate) -> float:
        """Return the way to a parabola's minimum, shortened if chance may explain its slope."""
        bend, slope = low.value + high.value - 2 * middle.value, high.value - low.value
        if self.ranking is None or not 0 < bend < math.inf or not slope:
            return 0.0
        lead, error = self.ranking.lead(self.params(low), self.params(high))
        return _RADIUS * float(np.clip(-slope / (2 * bend), -1, 1)) * lead**2 / (lead**2 + error**2)

    def may_beat(self, candidate: _Candidate, other: _Candidate) -> bool:
        if self.ranking is None or not math.isfinite(candidate.value):
            return False
        lead, _ = self.ranking.lead(self.params(candidate), self.params(other))
        return lead > _MUCH * self.ranking.size_of(self.params(candidate))

    def surely_best(self, best: _Candidate, others: list[_Candidate]) -> _Candidate:
        return min([best, *(c for c in others if self.surely_beats(c, best))], key=_value)

    def surely_beats(self, candidate: _Candidate, other: _Candidate) -> bool:
        if self.ranking is None or not math.isfinite(candidate.value):
            return candidate.value < other.value
        lead, error = self.ranking.lead(*(self.params(c) for c in (candidate, other)))
        return lead > max(_SURE * error, _NEGLIGIBLE * self.ranking.size_of(self.params(candidate)))

    @property
    def is_in_doubt(self) -> bool:
        if self.ranking is None or not math.isfinite(self.best.value):
            return False
        return self.ranking.can_grow and self.ranking.is_in_doubt(self.params(self.best))

    def enter(self, stage: int, candidates: list[_Candidate]) -> list[_Candidate]:
        """Go on with another sample, and return the candidates as they do on it."""
        if self.ranking is not None and self.ranking.enter(stage):
            self.tried = {}
        return [self.at(candidate.chosen, candidate.point) for candidate in candidates]

    def params(self, candidate: _Candidate) -> dict[str, Any]:
        return self.space.params(candidate.chosen, candidate.point)

    def at(self, chosen: dict[str, Any], point: Array) -> _Candidate:
        params = self.space.params(chosen, point)
        key = repr(params)
        if key not in self.tried:
            if key not in self.seen and len(self.seen) >= self.budget:
                raise _BudgetSpentError
            self.seen.add(key)
            self.tried[key] = _Candidate(self.rounded(self.objective(params)), chosen, point.copy())
        return self.tried[key]

    def rounded(self, value: float) -> float:
        """Drop the units and the last digits, so that rounding errors do not steer the search."""
        if value == 0 or not math.isfinite(value):
            return value
        self.unit = self.unit or abs(value)
        steps = round(math.log(abs(value) / self.unit) / _RESOLUTION)
        return math.copysign(math.exp(steps * _RESOLUTION), value)

    @property
    def best(self) -> _Candidate:
        return min(self.tried.values(), key=_value)

    def smoothed(self, best: _Candidate) -> _Candidate:
        """Prefer the minimum of a fit to the lowest trial, which may be luck."""
        if not self.continuous:
            return best
        near = [
            other
            for other in self.tried.values()
            if math.isfinite(other.value)
            and np.abs(other.point - best.point).max() < _SMOOTHING_RADIUS
            and self.discrete_part(other) == self.discrete_part(best)
        ]
        points = np.reshape(
            [other.point[self.continuous] for other in near], (-1, len(self.continuous))
        )
        if not near or (fit := smoothed_minimum(points, np.array([*map(_value, near)]))) is None:
            return best
        minimum = self.moved(best, self.continuous, fit[0])
        luck = min(3 * fit[1], _MOST_LUCK * abs(best.value))
        return minimum if minimum.value < best.value + luck else best

    def discrete_part(self, candidate: _Candidate) -> str:
        point = candidate.point.copy()
        point[self.continuous] = 0
        return repr(self.space.params(candidate.chosen, point))

    def moved(self, origin: _Candidate, axes: Any, position: Any) -> _Candidate:
        point = origin.point.copy()
        point[axes] = position
        return self.at(origin.chosen, point)

    def scan(self, best: _Candidate, names: list[str], most_points: int) -> _Candidate:
        """Try each range from end to end, at two points a decade or more."""
        for name in names:
            domain = self.space.ranges[name]
            decades = math.log10(domain.high / domain.low) if domain.log else 0
            count = min(max(5 if domain.step else 7, round(2 * decades) + 1), most_points)
            line = np.linspace(0, 1, count) if count > 4 else (0.25, 0.75)
            tried = [self.moved(best, self.space.axes_of(name), position) for position in line]
            # Of a plateau, where the parameter has no effect, the edge is nearest to better values.
            axis = self.space.axes_of(name)[0]
            best = min([best, *tried], key=lambda c: (c.value, abs(c.point[axis] - 0.5)))
        return best

    def explore_by_model(self, rng: np.random.Generator) -> _Candidate:
        import optuna

        trials = self.budget if not self.space.axes else max(2 * self.budget // 3, 1)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        tried = []

        def value_of(trial: optuna.Trial) -> float:
            chosen = {
                name: options[trial.suggest_categorical(name, range(len(options)))]
                for name, options in self.space.choices.items()
            }
            point = [trial.suggest_float(f"axis {i}", 0, 1) for i in range(len(self.space.axes))]
            tried.append(self.at(chosen, np.array(point)))
            return tried[-1].value

        try:
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=trials // 3, seed=int(rng.integers(2**31))
            )
            optuna.create_study(sampler=sampler).optimize(value_of, trials)
        finally:
            optuna.logging.set_verbosity(verbosity)
        return min(tried, key=_value)

    def refine(self, origin: _Candidate, radius: float) -> _Candidate:
        """Descend along the continuous axes with quadratic models (COBYQA)."""
        if not self.continuous:
            return origin
        tried = [origin]

        def value_of(positions: Array) -> float:
            if self.has_settled(tried):
                raise _SettledError
            tried.append(self.moved(origin, self.continuous, positions))
            worst = max(filter(math.isfinite, map(_value, self.tried.values())))
            return min(tried[-1].value, worst) / (abs(origin.value) or 1)

        # Wide log ranges are resolved as finely as one of two decades.
        spans = [math.log(a.high / a.low) / math.log(100) for a in self.space.axes if a.log]
        narrowing = max(1, *spans, 1)
        radii = {
            "initial_tr_radius": radius / narrowing,
            "final_tr_radius": _FINAL_RADIUS / narrowing,
        }
        bounds = [(0, 1)] * len(self.continuous)
        with suppress(_SettledError):
            optimize.minimize(
                value_of,
                origin.point[self.continuous],
                method="COBYQA",
                bounds=bounds,
                options=radii,
            )
        return min(tried, key=_value)

    def has_settled(self, tried: list[_Candidate]) -> bool:
        """Whether the steps after the first model's points find nothing more to gain."""
        axes, best = len(self.continuous), min(tried, key=_value)
        if self.ranking is None or len(tried) <= 2 * axes + 2 or not math.isfinite(best.value):
            return False
        least = _NEGLIGIBLE * self.ranking.size_of(self.params(best))
        leads = (self.ranking.lead(self.params(best), self.params(c))[0] for c in _distinct(tried))
        return sum(lead < least for lead in leads) > axes

    def step_around(self, best: _Candidate, strides: Sequence[float] = _STRIDES) -> None:
        """Step along the stepped axes while that helps, letting the continuous ones follow."""
        for stride in strides:
            while neighbours := self.neighbours(best, stride):
                nearest = min(neighbours, key=_value)
                if math.isfinite(nearest.value) and (stride == 0 or nearest.value < best.value):
                    nearest = self.refine(nearest, 0.04)
                if nearest.value >= best.value:
                    break
                best = nearest

    def neighbours(self, origin: _Candidate, stride: float) -> list[_Candidate]:
        """Return the candidates `stride` away along each stepped axis, or at least one step."""
        found = []
        for index, axis in enumerate(self.space.axes):
            here = axis.at(origin.point[index])
            for sign in (-1, 1) if axis.step else ():
                by_step = axis.position(here + sign * (axis.step or 0))
                by_stride = np.clip(axis.position(here) + sign * stride, 0, 1)
                position = sign * max(sign * by_step, sign * by_stride)
                if axis.at(position) != here:
                    found.append(self.moved(origin, index, position))
        return found


def _distinct(candidates: list[_Candidate]) -> list[_Candidate]:
    return [*{id(candidate): candidate for candidate in candidates}.values()]


def _value(candidate: _Candidate) -> float:
    return candidate.value
