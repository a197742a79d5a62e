"""A few small windows that stand for the images while candidates are ranked."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lure_toolkit.images.sampling import Place, off_the_grid, spread_windows
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.bands import across_bands
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.runtime.backends import Array

_MOST_CANDIDATES = 256
_FEWEST_WINDOWS = 3
_EVEN_SHARE = 0.3  # of the odds go by area alone, since dark parts have errors of other kinds too
_SIDES = {4: 64, 12: 48, np.inf: 32}  # by the most planes that a window holds


class Sampler:
    """Draws windows in proportion to their noise, and evenly from the flattest to the busiest.

    Each window is weighted by how many it stands for, so a sample's risk estimates the whole's.

    Parameters
    ----------
    observations : list of Observation
    noise : NoiseModel
    keeps_bands : bool
        Whether a window must hold all the bands.
    """

    def __init__(
        self, observations: list[Observation], noise: NoiseModel, keeps_bands: bool
    ) -> None:
        self._observations, self._noise = observations, noise
        self._keeps_bands = (
            keeps_bands or len(noise.parts) > 1 or any(o.groups for o in observations)
        )

    def draw(self, pixels: int) -> list[Observation]:
        """Return windows with about so many scored pixels, or all the images if they are small."""
        if scored_pixels(self._observations) <= 1.5 * pixels or not self._can_cut:
            return self._observations
        places, sizes, counts = self._survey
        if not places:
            return self._observations
        count = max(round(pixels / np.average(counts, weights=sizes)), _FEWEST_WINDOWS)
        if 1.5 * count >= len(places) and len(places) < _MOST_CANDIDATES:
            return self._observations
        sizes = sizes + _EVEN_SHARE * sizes.sum() * counts / counts.sum()
        marks = (np.arange(count) + 0.5) / count * sizes.sum()
        chosen, repeats = np.unique(np.searchsorted(sizes.cumsum(), marks), return_counts=True)
        factors = (
            repeats * sizes.sum() / (count * sizes[chosen]) * counts[chosen].sum() / counts.sum()
        )
        crops = (self._observations[places[i].image].crop(places[i].window) for i in chosen)
        return [replace(c, weights=c.weights * f) for c, f in zip(crops, factors, strict=True)]

    @property
    def _can_cut(self) -> bool:
        """Whether each window would hold all of the noise's bands, which may pass for slices."""
        noise, images = self._noise, (o.image for o in self._observations)
        return len(noise.parts) == 1 or all(len(i.bands) == len(noise.bands) for i in images)

    @property
    def side(self) -> int:
        """The side of a window. Displaced frames need room to overlap."""
        planes = max(o.image.planes_in_a_run for o in self._observations)
        shifts = (np.ptp(g.shifts, axis=0).max() for o in self._observations for g in o.groups)
        side = next(side for most, side in _SIDES.items() if planes <= most)
        return side + 2 * int(max(shifts, default=0))

    @cached_property
    def _survey(self) -> tuple[list[Place], Array, Array]:
        """The windows that hold scored pixels by rising busyness, with their noise and pixels."""
        images, noise, rows = [o.image for o in self._observations], across_bands(self._noise), []
        for number, window in spread_windows(images, self.side, None if self._keeps_bands else 1):
            observation = self._observations[number]
            place = Place(number, off_the_grid(window, observation.image))
            weights, planes = (
                values.reshape(observation.image.shape)[place.window].reshape(-1, *_sides(place))
                for values in (observation.weights, observation.planes)
            )
            if not (count := np.count_nonzero(weights)):
                continue
            weights, planes = weights[:, ::2, ::2], planes[:, ::2, ::2]
            errors = weights * noise.input_error(planes)
            steps = weights[..., 1:] * np.diff(noise.in_risk_units(planes)) ** 2
            size = errors.sum(where=errors > 0) or np.finfo(float).tiny
            rows.append((steps.sum(where=steps > 0) / size, size, count, place))
            if len(rows) == _MOST_CANDIDATES:
                break
        rows.sort(key=lambda row: row[0])
        sizes, counts = np.reshape([row[1:3] for row in rows], (-1, 2)).T
        return [row[3] for row in rows], sizes, counts


def _sides(place: Place) -> list[int]:
    return [span.stop - span.start for span in place.window[3:]]
