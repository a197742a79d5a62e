"""The default estimator: the true, finite shift, made on many pixels at once."""

import math
from collections.abc import Iterable
from dataclasses import InitVar, dataclass

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimator import Estimator
from lure_toolkit.runtime.backends import AnyArray, Array, to_device_of, to_host

# With K groups the shifts add 2·shift_power/K to the noise. These are values of K / shift_power.
_UNBIASED = 180
_RANKING = 45
_LEAST = 30

# ``benchmarks/risk.py`` measures the bias and the error bars that these limits give.
_MOST_PASSES = 10
_PASS_PIXELS = 3e6  # a large image takes only enough passes to cover this many pixels
_FEWEST_SHIFTS = 6000  # more groups than would shift this many pixels down add too much spread
_MOST_RANKING_PASSES = 16
_RANKING_SHIFTS = 2**11, 2**15  # so many pixels shifted down tell candidates apart; and close ones
_MOST_THOROUGH_PASSES = 60
_THOROUGH_SHIFTS = 2**17


def plan_passes(
    power: float, pixels: int, *, ranking: bool = False, thorough: bool = False
) -> tuple[int, int]:
    """Return the numbers of groups and of passes for a `shift_power` and the scored pixels.

    More groups mean less bias, and more shifted pixels less spread. A large image has enough of
    them in a few passes, and ranking candidates bears more bias than reporting a risk. Telling
    close methods apart takes `thorough` passes.
    """
    if ranking:
        groups = max(4, math.ceil(_RANKING * power))
        passes = math.ceil(groups * _RANKING_SHIFTS[thorough] / pixels)
        return groups, min(max(2, passes), groups, _MOST_RANKING_PASSES)
    passes = min(math.ceil(_PASS_PIXELS / pixels), _MOST_PASSES)
    affordable = pixels * passes / _FEWEST_SHIFTS
    wanted = max(min(_UNBIASED * power, affordable), _LEAST * power, _MOST_PASSES)
    groups = math.ceil(wanted)
    more = min(math.ceil(groups * _THOROUGH_SHIFTS / pixels), groups, _MOST_THOROUGH_PASSES)
    return groups, max(passes, more * thorough)


@dataclass
class ShiftEstimator(Estimator):
    """Each pixel gets a random label out of K; pass k shifts group k down and group k + 1 up.

    The estimate is unbiased for the risk of the denoiser when the other pixels carry a little
    extra noise, and it needs no derivative. With more groups than passes, the pixels that are
    shifted stand for the rest.
    """

    rng: InitVar[np.random.Generator]
    groups: int
    passes: int

    def __post_init__(self, rng: np.random.Generator) -> None:
        planes = self.observation.planes
        self._labels = rng.integers(self.groups, size=planes.shape, dtype=np.int32)
        self._shifted = [
            self.noise.shift(planes, *group_masks(self._labels, self.groups, index), rng)
            for index in range(self.passes)
        ]

    def _square_and_cross(self, denoiser: Denoiser, output: Array) -> tuple[Array, Array, int]:
        outputs = self._evaluate_each(denoiser, self._shifted)
        sums = map(to_host, sum_changes(output, outputs, self._labels, self.groups))
        planes = self.observation.planes
        return *shift_terms(self.noise, planes, output, sums, self.passes, self.groups), self.passes


def group_masks(
    labels: AnyArray, groups: int, index: int, shifts_up: bool = True
) -> tuple[AnyArray, AnyArray]:
    """Mark the pixels that this pass shifts down, and those that it shifts up if any are."""
    return labels == index, labels == ((index + 1) % groups if shifts_up else -1)


def sum_changes(
    output: AnyArray,
    outputs: Iterable[AnyArray],
    labels: AnyArray,
    groups: int,
    shifts_up: bool = True,
) -> list[AnyArray]:
    """Sum what the passes changed in `output`, on the device of their `outputs`.

    The sums are over the passes where a pixel was in neither group, down, and up; the fourth is
    that of the squares in the first.
    """
    neither = down = up = neither_square = 0
    for index, shifted_output in enumerate(outputs):
        output, labels = to_device_of(output, shifted_output), to_device_of(labels, shifted_output)
        change = shifted_output - output
        is_down, is_up = group_masks(labels, groups, index, shifts_up)
        down += change * is_down
        up += change * is_up
        change *= ~(is_down | is_up)
        neither += change
        neither_square += change**2
    return [neither, down, up, neither_square]


def shift_terms(
    noise: NoiseModel,
    noisy: AnyArray,
    output: AnyArray,
    sums: Iterable[AnyArray],
    passes: int,
    groups: int,
    shifts_up: bool = True,
) -> tuple[AnyArray, AnyArray]:
    """Return the estimates of f² and X·f.

    With a pass for each group, `output` cancels, and any image may stand in for it.
    """
    neither, down, up, neither_square = sums
    share = passes / groups
    rest = passes - (1 + shifts_up) * share
    square = output**2 + (2 * output * neither + neither_square) / rest
    outputs = output + neither / rest, output + down / share, output + up / share
    return square, noise.cross_term(noisy, *outputs)
