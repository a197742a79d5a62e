"""Noise behind an unknown grey map, whose strength at each brightness has been measured.

The integral of 1 / deviation undoes the map. There the noise is taken for Gaussian, and SURE gives
the risk.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.model import ExactShift, NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array, namespace, to_device_of

_GRID = 129
_BEYOND = 8  # deviations past the outer points, from where on all maps are straight


@dataclass(frozen=True, eq=False, repr=False)
class VarianceCurve(NoiseModel):
    """Noise of any strength at each brightness, as in B-mode ultrasound or a radar quicklook.

    Risks are in evened-out units, in which the noise has the deviation `sigma` everywhere.

    Parameters
    ----------
    brightness : array_like
        Two or more rising values.
    deviations : array_like
        The standard deviation of weak noise at each. It is interpolated between them, and stays
        level beyond them.
    correlation : array_like, optional
        See `NoiseModel`.
    stderr : float
        Standard error of `sigma`.

    Examples
    --------
    >>> VarianceCurve([0, 100, 255], [2, 10, 6]).variance(np.array([50.0]))
    array([36.])
    """

    brightness: Any
    deviations: Any

    kind = "measured at each brightness"
    multiplicative = False
    keeps_units = False
    mean = 1.0
    floor = 0.0
    relative_variance = 0.0

    def _check_level(self) -> None:
        x, y = (np.array(values, float) for values in (self.brightness, self.deviations))
        is_curve = x.ndim == 1 and x.size > 1 and x.shape == y.shape and np.isfinite([x, y]).all()
        if not (is_curve and np.all(np.diff(x) > 0) and np.all(y > 0)):
            raise ValueError(
                "A variance curve needs two or more rising values of brightness, and a positive "
                "deviation for each."
            )
        object.__setattr__(self, "brightness", tuple(x.tolist()))
        object.__setattr__(self, "deviations", tuple(y.tolist()))

    @property
    def sigma(self) -> float:
        """The mean of the deviations, which the evened-out noise has."""
        return float(np.mean(self.deviations))

    @cached_property
    def _evened(self) -> Gaussian:
        return Gaussian(self.sigma, correlation=self.correlation)

    @cached_property
    def _grid(self) -> tuple[Array, Array, Array]:
        """Values of Y, their evened-out values, and the mean of Y where those are its centre."""
        (low, *_, high), (dark, *_, bright) = self.brightness, self.deviations
        outer = np.linspace(0, _BEYOND, 2 * _BEYOND + 1)[1:]
        inner = np.linspace(low, high, _GRID)
        values = np.concatenate([low - dark * outer[::-1], inner, high + bright * outer])
        slopes = self.sigma / np.sqrt(self.variance(values))
        evened = values[0] + np.append(
            0, np.cumsum(np.diff(values) * (slopes[1:] + slopes[:-1]) / 2)
        )
        scores, weights = special.roots_hermitenorm(15)
        means = _follow(evened[:, None] + self.sigma * scores, evened, values) @ weights
        return values, evened, means / weights.sum()

    def to_additive(self, noisy: Array) -> Array:
        """Return the integral of `sigma` / deviation."""
        values, evened, _ = self._grid
        return _follow(noisy, values, evened)

    def _from_evened(self, noisy: Array) -> Array:
        values, evened, _ = self._grid
        return _follow(noisy, evened, values)

    def from_additive(self, values: Array) -> Array:
        """Return the mean of Y, so that a result keeps the brightness of its input."""
        _, evened, means = self._grid
        return _follow(values, evened, means)

    def in_risk_units(self, estimate: Array) -> Array:
        """Undo `from_additive`."""
        _, evened, means = self._grid
        return _follow(estimate, means, evened)

    def unbiased(self, noisy: Array) -> Array:
        """Return the evened-out values."""
        return self.to_additive(noisy)

    def corrupt_planes(self, planes: Array, rng: np.random.Generator) -> Array:
        """Add Gaussian noise to the evened-out values."""
        return self._from_evened(self._evened.corrupt_planes(self.in_risk_units(planes), rng))

    def clean_square(self, noisy: Array) -> Array:
        """As for `Gaussian`, on the evened-out values."""
        return self._evened.clean_square(self.to_additive(noisy))

    def input_error(self, noisy: Array) -> Array:
        """Return σ²."""
        return self._evened.input_error(noisy)

    def shift(self, noisy: Array, down: Array, up: Array, rng: np.random.Generator) -> Array:
        """Shift the evened-out values."""
        return self._from_evened(self._evened.shift(self.to_additive(noisy), down, up, rng))

    def cross_term(self, noisy: Array, neither: Array, down: Array, up: Array) -> Array:
        """As for `Gaussian`; the outputs are in evened-out units already."""
        return self._evened.cross_term(self.to_additive(noisy), neither, down, up)

    def exact_shifts(self, noisy: Array) -> list[ExactShift]:
        """Return the two sides of a central difference of the evened-out values."""
        return [
            ExactShift(lambda mask, move=move: self._from_evened(move(mask)), weight)  # type: ignore[misc]
            for move, weight in self._evened.exact_shifts(self.to_additive(noisy))
        ]

    @property
    def shift_power(self) -> float:
        """That of `Gaussian`."""
        return self._evened.shift_power

    def first_order_shift(self, noisy: Array) -> tuple[Array, Array]:
        """Return the geometric mean of `sigma` and each pixel's deviation, and the correlation."""
        values = self._grid[0]
        deviations = _follow(noisy, values, np.sqrt(self.variance(values)))
        return (self.sigma * deviations) ** 0.5, self.lags

    def variance(self, brightness: Array) -> Array:
        """Return the square of the interpolated deviation."""
        return np.interp(brightness, self.brightness, self.deviations) ** 2

    def quantile(self, probability: float, clean: Any = 1.0) -> Any:
        """Return a quantile of the evened-out noise, mapped back."""
        centre = self.in_risk_units(np.asarray(clean, float))
        return self._from_evened(np.asarray(self._evened.quantile(probability, centre)))


def _follow(values: AnyArray, xs: Array, ys: Array) -> AnyArray:
    """Map arrays or tensors along straight lines through the points, and on beyond the ends."""
    slopes, xp = np.diff(ys) / np.diff(xs), namespace(values)
    starts, heights, slopes = (to_device_of(a, values) for a in (xs[:-1], ys[:-1], slopes))
    piece = xp.searchsorted(starts[1:], xp.reshape(values, (-1,))).reshape(values.shape)
    return heights[piece] + slopes[piece] * (values - starts[piece])
