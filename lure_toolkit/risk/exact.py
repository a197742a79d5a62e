"""LURE as Theorems 2.1 and 2.2 state it: each pixel is shifted alone."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.responses import reach_on, responses_of
from lure_toolkit.images.image import as_floats
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.noise.model import ExactShift
from lure_toolkit.risk.estimator import Estimator
from lure_toolkit.runtime.backends import Array, to_host
from lure_toolkit.runtime.threads import map_in_threads

MAX_SECONDS = 600.0


class TooSlowError(ValueError):
    """The exact estimate would take longer than is allowed."""


@dataclass
class ExactEstimator(Estimator):
    """One evaluation for each pixel, less what a shortcut gives without loss.

    The shortcuts are the denoiser's own `filter_response`, and shifting a whole lattice of pixels
    that lie beyond each other's reach.
    """

    max_seconds: float = MAX_SECONDS

    def _square_and_cross(self, denoiser: Denoiser, output: Array) -> tuple[Array, Array, int]:
        planes = self.observation.planes
        shifts = self.noise.exact_shifts(planes)
        responses = [self._responses(denoiser, shift, len(shifts)) for shift in shifts]
        cross = _cross_term(planes, self.noise, output, shifts, [r for r, _ in responses])
        return output**2, cross, sum(calls for _, calls in responses)

    def _responses(self, denoiser: Denoiser, shift: ExactShift, nodes: int) -> tuple[Array, int]:
        """Return each pixel's output when it alone is shifted, and the number of calls."""
        planes, image = self.observation.planes, self.observation.image
        replacements, responses = None, np.full(planes.shape, np.nan)
        if self.noise.correlation is None:
            replacements = np.where(
                self.observation.noisy, shift.move(self.observation.noisy), planes
            )
            responses = self.noise.in_risk_units(
                responses_of(denoiser, image, planes, replacements)
            )
        unknown = np.isnan(responses) & (self.observation.weights > 0)
        calls = int(not np.isnan(responses).all())
        if not unknown.any():
            return responses, calls

        def respond(pixels: Array) -> None:
            mask = np.zeros(planes.shape, bool)
            mask.flat[pixels] = True
            shifted = (
                shift.move(mask) if replacements is None else np.where(mask, replacements, planes)
            )
            responses.flat[pixels] = to_host(self._in_risk_units(denoiser, shifted)).flat[pixels]

        reach = reach_on(denoiser, image)
        batches = self._batches(unknown, reach)
        start = time.perf_counter()
        respond(batches[0])
        self._refuse_if_slow(nodes * len(batches), (time.perf_counter() - start) / self.workers)
        is_plain_loop = reach is None and not np.isnan(planes).any()
        is_plain_loop &= all(band.has_noise for band in image.bands) and not image.is_clipped
        is_plain_loop &= denoiser.smoothing_amount == 1
        if is_plain_loop and replacements is not None and (loop := denoiser.traits.pixel_loop):
            return self.noise.in_risk_units(loop(planes, replacements, image)), planes.size + 1
        for _ in map_in_threads(respond, batches[1:], self.workers):
            pass
        return responses, calls + len(batches)

    def _batches(self, unknown: Array, reach: int | None) -> Array | list[Array]:
        """Split the flat indices of the unknown pixels into sets that can be shifted together."""
        pixels = np.flatnonzero(unknown)
        if reach is None:
            return pixels[:, None]
        # A function may mix channels or slices, so each plane has lattices of its own.
        plane, row, column = np.unravel_index(pixels, unknown.shape)
        down, across = (reach + 1 + side // 2 for side in self.noise.lags.shape)
        lattice = (plane * down + row % down) * across + column % across
        order = np.argsort(lattice, kind="stable")
        return np.split(pixels[order], np.flatnonzero(np.diff(lattice[order])) + 1)

    def _refuse_if_slow(self, calls: int, seconds_each: float) -> None:
        if (seconds := calls * seconds_each) > self.max_seconds:
            cost = f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{seconds:,.0f} s"
            raise TooSlowError(
                f"The exact risk would take about {cost} ({calls:,} evaluations). Use the method "
                '"shift", which takes at most 12, declare the reach, or raise max_seconds.'
            )


def _cross_term(
    noisy: Array, noise: NoiseModel, output: Array, shifts: list[ExactShift], responses: list[Array]
) -> Array:
    changes = (
        s.weight * (response - output) for s, response in zip(shifts, responses, strict=True)
    )
    return noise.unbiased(noisy) * output + sum(changes)


def scalar_lure(function: Callable[[Array], Any], noisy: Any, noise: NoiseModel) -> Array:
    """Return the unbiased estimate of (X − f(Y))² for each value Y (Theorem 2.1).

    Parameters
    ----------
    function : callable
        f, which acts on each element of an array by itself.
    noisy : array_like
        One value or many.
    noise : NoiseModel
        With `Gaussian` the estimate is SURE.

    Examples
    --------
    >>> from lure_toolkit import Lognormal
    >>> noisy = Lognormal(0.3).corrupt(np.full(100_000, 10.0), rng=0)
    >>> round(float(scalar_lure(lambda y: 0.9 * y, noisy, Lognormal(0.3)).mean()))
    9
    """
    values = as_floats(noisy).astype(float)
    row = values.reshape(1, 1, -1)
    independent = replace(check_noise(noise), correlation=None, per_band=())

    def apply(planes: Array) -> Array:
        output = np.reshape(function(planes.reshape(values.shape).copy()), row.shape)
        return noise.in_risk_units(output)

    output, shifts = apply(row), independent.exact_shifts(row)
    responses = [apply(shift.move(np.ones(row.shape, bool))) for shift in shifts]
    cross = _cross_term(row, noise, output, shifts, responses)
    return (noise.clean_square(row) + output**2 - 2 * cross).reshape(values.shape)
