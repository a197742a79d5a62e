"""One pass over a result, tile by tile, that gathers all that a verdict and a page need."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.images.axes import ORDER, Window
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.misfit import find_misfit
from lure_toolkit.risk import Risk
from lure_toolkit.workflows.report import checks
from lure_toolkit.workflows.report.excerpts import Excerpts
from lure_toolkit.workflows.report.removed import Gauge
from lure_toolkit.workflows.report.verdict import Verdict

AXIS_NAMES = "date", "slice", "band"

_FEW_PIXELS = 0.05  # of the fullest plane's; a plane with fewer is a sliver that proves nothing


class Inspection:
    """Is shown every part of a result once, and then gives the verdict.

    Parameters
    ----------
    noisy : Image
        The whole input, which may be larger than memory.
    noise : NoiseModel
    excerpts : Excerpts, optional
        To be filled for a page.
    files : sequence of str
        The names of the files that were joined into a stack, if any were.
    """

    def __init__(
        self,
        noisy: Image,
        noise: NoiseModel,
        excerpts: Excerpts | None = None,
        files: Sequence[str] = (),
    ) -> None:
        self.noisy, self.noise, self.excerpts = noisy, noise.for_scale(noisy.scale), excerpts
        self._files, self._bands = files, noisy.sample.span().bands
        self._gauge = Gauge(noisy, self.noise)
        self.shape = *noisy.shape[:2], len(self._bands)
        self._sums = np.zeros((4, *self.shape))

    def add(self, window: Window, before: Image, after: Image) -> None:
        """Take in a window of the input and of the result, with all their bands."""
        if before.is_large and window == Window():
            for tile in before.tiles(0):
                part = Window(*tile.kept)
                self._add(part, before.crop(part).span(), after.crop(part).span())
        else:
            self._add(window, before.span(), after.span())

    def _add(self, window: Window, before: Image, after: Image) -> None:
        removed = self._gauge(before, after)
        measures = removed.valid, removed.darkening, removed.share, removed.is_detail
        for sums, values in zip(self._sums, measures, strict=True):
            sums[window[:2]] += values.sum(axis=(1, 2), dtype=float).reshape(before.shape[:3])
        if self.excerpts is not None:
            deviations = np.where(removed.valid, removed.deviations, np.nan)
            layers = before.planes, after.planes, deviations, removed.is_detail
            self.excerpts.add(window, [layer.reshape(before.shape) for layer in layers])

    def verdict(self, risk: Risk | None) -> Verdict:
        """Run the checks. Without a risk, that of the gain is left out."""
        counts, means = self._sums[0], self._sums[1:] / np.maximum(self._sums[0], 1)
        planes = [
            checks.Plane(self.where(at), self.noise_of(at), counts[at], *means[:, *at].tolist())
            for at in np.ndindex(self.shape)
            if counts[at] > _FEW_PIXELS * counts.max()
        ]
        if not planes:
            raise ValueError("No pixel of the image carries noise, so there is nothing to check.")
        misfit = find_misfit(self.noise, [self.noisy])
        if misfit is not None and risk is not None:
            risk = replace(risk, is_modelled=False)
        found = [
            checks.check_noise(self.noise, misfit, risk, int(counts.sum())),
            checks.check_detail(planes),
            checks.check_brightness(planes),
            checks.check_removal(planes),
        ]
        return Verdict((*found, *([] if risk is None else [checks.check_gain(risk)])))

    def noise_of(self, position: tuple[int, ...]) -> NoiseModel:
        """Return the model of the plane with this time, slice and band."""
        own = self.noise.bands[np.ravel_multi_index(position, self.shape) % len(self.noise.bands)]
        return own or self.noise.parts[0][1]

    def label(self, axis: int, number: int) -> str:
        """Return words such as "2 of 3 (VH)" for a time, a slice or a band."""
        name = self._bands[number].name if AXIS_NAMES[axis] == "band" else None
        if self._files and ORDER[axis] == self.noisy.axes.labels[0]:
            name = self._files[number]
        return f"{number + 1} of {self.shape[axis]}" + (f" ({name})" if name else "")

    def where(self, position: tuple[int, ...]) -> str:
        """Return words such as " in date 3, band 1", or none if there is only one plane."""
        each = zip(AXIS_NAMES, position, self.shape, strict=True)
        parts = [f"{name} {number + 1}" for name, number, count in each if count > 1]
        return f" in {', '.join(parts)}" if parts else ""
