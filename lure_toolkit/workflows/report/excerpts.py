"""The parts of an image that fit on a page: some of its planes, whole or in windows."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.axes import Window
from lure_toolkit.images.sampling import mosaic_places, sample_windows
from lure_toolkit.runtime.backends import Array

LAYERS = "before", "after", "deviations", "is_detail"

_PIXELS = 2**22  # in all the pictures of the input; a page takes about 3 bytes for each
_MOST_PLANES = 48
_MOST_WHOLE = 1200**2  # pixels of a plane that is shown whole
_WINDOWS, _CANDIDATES = 4, 12
_WINDOW_SIDES, _OVERVIEW_SIDES = (128, 384), (256, 900)


@dataclass(frozen=True)
class View:
    """Some rows and columns of the chosen planes. An overview takes them in steps.

    `pixels` has the axes (`LAYERS`, times, slices, bands, rows, columns), and NaN for no data.
    """

    rows: range
    columns: range
    pixels: Array

    def plane(self, at: tuple[int, ...]) -> Array:
        """Return the `LAYERS` of one plane, by its place among the chosen ones on each axis."""
        time, depth, band = at
        return self.pixels[:, time, depth, band]


class Excerpts:
    """Chooses what to show of an image, and gathers that from its tiles.

    Attributes
    ----------
    chosen : list of ndarray
        The numbers of the times, of the slices and of the noisy bands that are shown.
    views : list of View
        The whole plane at full size, or else an overview and then windows.
    """

    def __init__(self, noisy: Image, pixels: int = _PIXELS) -> None:
        bands = [n for n, band in enumerate(noisy.sample.span().bands) if band.has_noise]
        self.chosen = _spread([range(noisy.shape[0]), range(noisy.shape[1]), bands])
        counts = [len(numbers) for numbers in self.chosen]
        self.views = [
            View(
                rows,
                columns,
                np.full((len(LAYERS), *counts, len(rows), len(columns)), np.nan, "f4"),
            )
            for rows, columns in _places(noisy, pixels // math.prod(counts))
        ]

    def add(self, window: Window, layers: list[Array]) -> None:
        """Keep what is shown of a tile. The `LAYERS` have five axes, and hold every band."""
        starts = [
            window.times.start,
            window.slices.start,
            0,
            window.rows.start,
            window.columns.start,
        ]
        for view in self.views:
            wanted = [*self.chosen, np.array(view.rows), np.array(view.columns)]
            local = [numbers - (start or 0) for numbers, start in zip(wanted, starts, strict=True)]
            inside = [
                (n >= 0) & (n < length) for n, length in zip(local, layers[0].shape, strict=True)
            ]
            source = np.ix_(*(n[is_in] for n, is_in in zip(local, inside, strict=True)))
            for kept, layer in zip(view.pixels, layers, strict=True):
                kept[np.ix_(*inside)] = layer[source]


def _spread(axes: list[range | list[int]]) -> list[Array]:
    """Choose evenly among each axis's numbers, taking fewer of the longest until they fit."""
    counts = [min(len(numbers), _MOST_PLANES) for numbers in axes]
    while math.prod(counts) > _MOST_PLANES:
        counts[int(np.argmax(counts))] -= 1
    return [
        np.array(numbers)[np.linspace(0, len(numbers) - 1, count).round().astype(int)]
        for numbers, count in zip(axes, counts, strict=True)
    ]


def _places(noisy: Image, pixels: int) -> list[tuple[range, range]]:
    """Return the rows and columns of each view, for about so many pixels in all."""
    rows, columns = noisy.shape[3:]
    side = int(np.clip(math.sqrt(pixels / 2 / _WINDOWS), *_WINDOW_SIDES))
    overview = float(np.clip(math.sqrt(pixels / 2), *_OVERVIEW_SIDES))
    if rows * columns <= max(min(pixels, _MOST_WHOLE), overview**2 + _WINDOWS * side**2):
        return [(range(rows), range(columns))]
    step = math.ceil(math.sqrt(rows * columns) / overview)
    return [(range(0, rows, step), range(0, columns, step)), *_windows(noisy, side)]


def _windows(noisy: Image, side: int) -> list[tuple[range, range]]:
    """Return windows that lie far apart, with as few gaps as may be."""
    filled = {}
    for (_, window), crop in itertools.islice(
        sample_windows([noisy], mosaic_places(noisy, side)), _CANDIDATES
    ):
        rows, columns = (range(span.start, span.stop) for span in window[3:])
        filled[rows, columns] = round(crop.noisy.any(axis=0).mean(), 1)
    kept: list[tuple[range, range]] = []
    for place in sorted(filled, key=lambda place: -filled[place]):
        if not any(all(map(_overlap, place, other, strict=True)) for other in kept):
            kept.append(place)
    return sorted(kept[:_WINDOWS], key=lambda place: (place[0].start, place[1].start))


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop
