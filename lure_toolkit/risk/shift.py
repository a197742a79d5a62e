"""The default estimator: the true, finite shift, made on many pixels at once."""

import math
from dataclasses import InitVar, dataclass

import numpy as np

from lure_toolkit.arrays import Array
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimator import Estimator

# With K groups the shifts add 2·shift_power/K to the noise. These are values of K / shift_power.
_UNBIASED = 180
_RANKING = 45
_LEAST = 30

_MOST_PASSES = 10
_MOST_RANKING_PASSES = 16


def plan_passes(noise: NoiseModel, pixels: int, *, ranking: bool = False) -> tuple[int, int]:
    """Return the numbers of groups and of passes for this many scored pixels.

    More groups mean less bias, and more shifted pixels less spread. A large image has enough of
    them in a few passes, and ranking candidates bears more bias than reporting a risk.
    """
    power = noise.shift_power
    if ranking:
        groups = max(4, math.ceil(_RANKING * power))
        return groups, min(max(2, math.ceil(groups * 1e5 / pixels)), groups, _MOST_RANKING_PASSES)
    passes = min(math.ceil(3e6 / pixels), _MOST_PASSES)
    affordable = pixels * passes / 6000
    wanted = max(min(_UNBIASED * power, affordable), _LEAST * power, _MOST_PASSES)
    return math.ceil(wanted), passes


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
        self._shifted = [self.noise.shift(planes, *self._masks(k), rng) for k in range(self.passes)]

    def _masks(self, index: int) -> tuple[Array, Array]:
        return self._labels == index, self._labels == (index + 1) % self.groups

    def _square_and_cross(self, denoiser: Denoiser, output: Array) -> tuple[Array, Array, int]:
        # Sums over the passes of what the shifts changed, by the pixel's part in each pass.
        down, up, neither, neither_square = np.zeros((4, *output.shape))
        for index, shifted in enumerate(self._shifted):
            change = self.evaluate(denoiser, shifted) - output
            is_down, is_up = self._masks(index)
            down += change * is_down
            up += change * is_up
            change *= ~(is_down | is_up)
            neither += change
            neither_square += change**2
        share = self.passes / self.groups
        rest = self.passes - 2 * share
        square = output**2 + (2 * output * neither + neither_square) / rest
        outputs = output + neither / rest, output + down / share, output + up / share
        return square, self.noise.cross_term(self.observation.planes, *outputs), self.passes
