"""Fixed thresholds, in an orthogonal and in a translation-invariant transform."""

import dataclasses
from typing import Any

import numpy as np
import pywt

from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.parameters import (
    FLAG,
    NOT_NEGATIVE,
    Domain,
    Parameter,
    Range,
    Rule,
    one_of,
)
from lure_toolkit.denoisers.wavelets.base import DETAILS, WaveletShrinkage
from lure_toolkit.denoisers.wavelets.operators import BOUNDARY, Footprints, footprints
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel

_THRESHOLDS = Range(0.3, 8.0)
_MODES = ["soft", "hard"]
_ONE_OR_EACH = Rule(
    lambda value: np.size(value) > 0 and all(map(NOT_NEGATIVE.holds, np.ravel(value))),
    "zero or more, as one number or one for each level",
)


@kernel
def thresholded(value: Any, threshold: Any, hard: Any) -> Any:
    """Return zero within the threshold; beyond it, the value (hard) or its excess (soft)."""
    if hard:
        return value * (np.abs(value) > threshold)
    return value - np.minimum(np.maximum(value, -threshold), threshold)


class _FixedThresholds(WaveletShrinkage):
    threshold = Parameter(1.5, _THRESHOLDS, _ONE_OR_EACH)
    mode = Parameter("soft", _MODES, one_of(_MODES))
    per_level = Parameter(False, rule=FLAG)

    @property
    def space(self) -> dict[str, Domain]:
        space = super().space
        if self.per_level and "threshold" in space:
            space["threshold"] = dataclasses.replace(_THRESHOLDS, size=self.levels)
        return space

    def _threshold_at(self, level: int) -> float:
        return float(np.take(self.threshold, level, mode="clip"))

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        return thresholded(band, self._threshold_at(level) * deviation, self.mode == "hard")


class Wavelet(MeanCalibrated, _FixedThresholds):
    """Threshold the details of an orthogonal wavelet transform.

    Its exact risk is cheap, unless `shorten_tail` or `keep_mean` comes into play.

    Parameters
    ----------
    threshold : float or sequence of float
        In standard deviations of each coefficient's noise. A sequence gives one for each level,
        finest first; its last serves any further levels.
    mode : {"soft", "hard"}
        The kind of threshold.
    per_level : bool
        Whether tuning seeks one threshold for each level.
    wavelet, levels
        See `WaveletShrinkage`.
    keep_mean : bool
        See `Homomorphic`. It is off here, since it would make the exact risk dear. One constant
        keeps the mean of flat areas instead.
    """

    keep_mean = Parameter(False, rule=FLAG)

    @property
    def filter_reach(self) -> int:
        """The length of the coarsest wavelet."""
        return (pywt.Wavelet(self.wavelet).dec_len - 1) * (2**self.levels - 1)

    def filter_response(self, image: Array, replacement: Array) -> Array | None:
        """Update only the coefficients that each pixel touches."""
        if self._restores_mean or self._shortens_tail:
            return None
        additive = self.noise.to_additive(image)
        change = self.noise.to_additive(replacement) - additive
        responses = self.filter_additive(additive).copy()
        approximation, details = self._decompose(additive)
        deviations = self._deviations(image.shape)
        down, across = (footprints(length, self.wavelet, self.levels) for length in image.shape)

        def add(band: Array, thresholds: Array, level: int, y: int, x: int) -> None:
            rows, columns = down[level][y], across[level][x]
            _add_responses(band, thresholds, self.mode == "hard", rows, columns, change, responses)

        add(approximation, np.zeros(approximation.shape), -1, 0, 0)
        for level, bands in enumerate(details):
            for band, deviation, (y, x) in zip(bands, deviations[level], DETAILS, strict=True):
                add(band, self._threshold_at(level) * deviation, level, y, x)
        return self._with_targets(self.noise.from_additive(responses), image, replacement)


class InvariantWavelet(_FixedThresholds):
    """`Wavelet` averaged over all translations (Coifman and Donoho, 1995), with its parameters."""

    threshold = Parameter(3.0, _THRESHOLDS, _ONE_OR_EACH)
    mode = Parameter("hard", _MODES, one_of(_MODES))
    wavelet = Parameter("db2", rule=WaveletShrinkage.wavelet.rule)

    def filter_additive(self, image: Array) -> Array:
        """Shrink the undecimated transform, which is periodic, of a padded image."""
        period = 2**self.levels
        padding = [(period, period + -length % period) for length in image.shape]
        approximation, *details = pywt.swt2(
            np.pad(image, padding, BOUNDARY), self.wavelet, self.levels, trim_approx=True
        )
        interior = [
            [band[band.shape[0] // 2, band.shape[1] // 2] for band in level]
            for level in self._deviations(image.shape)
        ]
        shrunk = self._shrink_all(details[::-1], interior, image.size)
        restored = pywt.iswt2([approximation, *shrunk[::-1]], self.wavelet)
        return restored[period : period + image.shape[0], period : period + image.shape[1]]


@kernel
def _add_responses(
    band: Array,
    thresholds: Array,
    hard: bool,
    rows: Footprints,
    columns: Footprints,
    change: Array,
    responses: Array,
) -> None:
    """Add to each pixel what its own `change` does to it through this band."""
    for i in range(change.shape[0]):
        for row in range(rows.starts[i], rows.starts[i + 1]):
            values, limits = band[rows.coefficients[row]], thresholds[rows.coefficients[row]]
            for j in range(change.shape[1]):
                push, total = change[i, j] * rows.analysis[row], 0.0
                for column in range(columns.starts[j], columns.starts[j + 1]):
                    x = columns.coefficients[column]
                    before = thresholded(values[x], limits[x], hard)
                    after = thresholded(
                        values[x] + push * columns.analysis[column], limits[x], hard
                    )
                    total += columns.synthesis[column] * (after - before)
                responses[i, j] += rows.synthesis[row] * total
