"""Telling from its values what a band is: its fill values, its scale and whether it has noise.

``benchmarks/inputs.py`` measures how often these rules are right.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lure_toolkit.images.bands import Band
from lure_toolkit.images.fills import find_fills, without_fills
from lure_toolkit.images.scales import LARGEST_DB, Scale
from lure_toolkit.runtime.backends import Array

_SAMPLES = 20_000
_LINE_SAMPLES = 2048

# The median of calibrated backscatter, and the range that nearly all of it keeps to, in dB.
_DB_MEDIAN = (-60.0, -2.0)
_DB_RANGE = (-100.0, 50.0)
_DB_STEPS = (0.6, 20.0)  # the steps that speckle of 150 looks down to one look makes, in dB
_DB_PER_NEPER = 10 / np.log(10)
_ALIKE = 3  # steps within this factor of each other can come from the same noise

_OTHER_NOISE = 1.5  # steps beyond this factor of each other are worth measuring apart

_FEW_VALUES, _MANY_VALUES = 16, 64
_MOSTLY = 0.5
_FEW_REPEATS = 0.25
_RELATED, _SAME_SCENE = 0.3, 0.7  # correlations between two bands
# Beside a speckled band, a band is smooth if its relative steps are below one of these shares of
# that band's. The more it looks like noise, the fainter it must be.
_SMOOTH_SHARE, _TERRAIN_SHARE, _ROUNDING_SHARE = 0.5, 0.25, 0.01
_SMOOTH_ROUGHNESS = 0.6  # of the speckled band's roughness
_TERRAIN_ROUGHNESS = 0.8  # Brownian terrain has 0.71
_QUIET_ROUGHNESS = 0.83


class Declared(NamedTuple):
    """What the caller has said about the values.

    Attributes
    ----------
    scale : str or None
    multiplicative : bool or None
        The kind of noise, if a model was given.
    is_clean : bool
        The image has no noise yet, so smooth bands and repeated values are ordinary data.
    """

    scale: Scale | None = None
    multiplicative: bool | None = None
    is_clean: bool = False


def recognise(bands: list[Band], stored: list[Array], declared: Declared) -> list[Band]:
    """Complete the bands of one input from their stored values, each (frames, rows, columns)."""
    samples = [_Sample.of(band, v, declared) for band, v in zip(bands, stored, strict=True)]
    noisy = _noisy_samples(samples, declared.is_clean)
    in_db = [] if declared.scale or declared.multiplicative is False else _samples_in_db(noisy)

    def scale_of(sample: _Sample) -> Scale | None:
        if sample.is_complex:
            return "amplitude"
        if declared.scale or sample in in_db:
            return declared.scale or "db"
        return None if (labelled := sample.band.labelled_scale) == "db" else labelled

    if declared.scale == "db" and any(sample.percentiles[99] > LARGEST_DB for sample in noisy):
        raise ValueError(
            "Values above 300 are not dB. Declare the scale as intensity or amplitude."
        )
    linear = [sample for sample in noisy if sample not in in_db]
    if declared.multiplicative and not declared.scale and _is_mostly_negative(linear):
        raise ValueError(
            "Most values are negative, which multiplicative noise cannot give. Declare the scale "
            "as db, state the nodata value, or use Gaussian noise."
        )
    return [
        replace(s.band, scale=scale_of(s)) if s in noisy else replace(s.band, has_noise=False)
        for s in samples
    ]


def differ_in_noise(bands: list[tuple[Band, Array]]) -> bool:
    """Whether the bands' steps differ both as they stand and as shares of their brightness."""
    samples = [_Sample(band, band.unpack(stored), False) for band, stored in bands]
    steps = np.array([(s.step, s.relative_step) for s in samples if s.step > 0]).reshape(-1, 2)
    return bool(steps.size and np.all(steps.max(axis=0) > _OTHER_NOISE * steps.min(axis=0)))


@dataclass(eq=False)
class _Sample:
    """A band with some of its values, in its own unit. Each statistic is found when it is asked."""

    band: Band
    values: Array
    is_complex: bool

    @classmethod
    def of(cls, band: Band, stored: Array, declared: Declared) -> _Sample:
        is_complex = stored.dtype.kind == "c"
        if not (is_complex or declared.is_clean):
            found = find_fills(without_fills(stored, band.fills))
            band = replace(band, fills=(*band.fills, *found)) if found else band
        if band.is_packed:
            # Only dB must be unpacked to be denoised. The values have to agree, since xarray keeps
            # the attributes of values that were unpacked by hand.
            unpacked = cls(band, band.unpack(stored), is_complex)
            is_db = unpacked.looks_like_db if declared.scale is None else declared.scale == "db"
            if is_db and unpacked.has_db_steps and declared.multiplicative is not False:
                return unpacked
            band = replace(band, gain=1.0, offset=0.0)
        return cls(band, band.unpack(stored), is_complex)

    @cached_property
    def picked(self) -> Array:
        """Values from all over the band, without gaps and without a border of zeros."""
        values = self.values.reshape(-1)[:: self.values.size // _SAMPLES | 1]
        return values[np.abs(values) > 0]

    @cached_property
    def percentiles(self) -> dict[int, float]:
        ranked = np.sort(self.picked) if self.picked.size else [np.nan]
        return {rank: float(ranked[len(ranked) * rank // 100]) for rank in (25, 50, 99)}

    @cached_property
    def negatives(self) -> int:
        return int(np.count_nonzero(self.picked < 0))

    @cached_property
    def distinct(self) -> int:
        if not self.picked.size:
            return int(not np.any(self.values))  # 1 for a band of zeros, and 0 if none was seen
        return np.unique(self.picked[:: self.picked.size // _LINE_SAMPLES | 1]).size

    @cached_property
    def _runs(self) -> Array:
        """Runs of five pixels along some rows and columns, as the columns of one array."""
        runs = []
        for planes in (self.values, self.values.mT):
            frames, count, length = planes.shape
            chosen = np.arange(0, frames * count, frames * count * length // _LINE_SAMPLES | 1)
            lines, starts = planes[chosen // count, chosen % count], max(length - 4, 0)
            runs.append([lines[:, first : first + starts].ravel() for first in range(5)])
        return np.concatenate(runs, axis=1, dtype=float)

    @cached_property
    def repeats(self) -> float:
        """The share of neighbours that are equal, outside constant regions."""
        changes = np.abs(self._runs[1:] - self._runs[:-1])
        is_varied = changes.sum(axis=0) > 0
        return np.count_nonzero((changes == 0) & is_varied) / (4 * is_varied.sum() or 1)

    @cached_property
    def _steps(self) -> tuple[float, float]:
        """The typical second differences over one and over two pixels; NaN if there are none."""
        differences = self._runs[[1, 0]] + self._runs[[3, 4]] - 2 * self._runs[2]
        # The mean of roots is robust to edges and, unlike a median, to rounding.
        roots = np.sqrt(np.abs(differences))
        totals = roots.sum(axis=0)  # zero in constant regions, which say nothing about the rest
        if not (count := np.count_nonzero(totals > 0)):
            return (0.0, 0.0) if (totals == 0).any() and self.distinct > 1 else (np.nan, np.nan)
        one, two = (roots.sum(axis=1, where=totals > 0) / count) ** 2
        return float(one), float(two)

    @property
    def step(self) -> float:
        """How much a pixel differs from those around it."""
        return self._steps[1]

    @property
    def roughness(self) -> float:
        """1 for independent noise, 0.6 for a radar's correlated speckle, 0.25 for a smooth band."""
        return min(self._steps[0] / self.step, 1.0) if self.step else 0.0

    @cached_property
    def relative_step(self) -> float:
        """The step as a share of the brightness, which compares bands in any units."""
        if self.looks_like_db or not self.picked.size:
            return self.step / _DB_PER_NEPER
        return self.step / float(np.sqrt(np.abs(self.picked)).mean()) ** 2

    @property
    def fits_db(self) -> bool:
        return _DB_RANGE[0] < self.percentiles[25] and self.percentiles[99] < _DB_RANGE[1]

    @cached_property
    def looks_like_db(self) -> bool:
        """Whether it is calibrated dB, or is labelled as dB and its values agree.

        A label alone is not enough, since xarray keeps names and units through arithmetic.
        """
        if _is_mostly_negative([self]):
            is_calibrated = _DB_MEDIAN[0] < self.percentiles[50] < _DB_MEDIAN[1] and self.fits_db
            return is_calibrated or self.band.labelled_scale == "db"
        is_labelled = self.band.labelled_scale == "db"
        return is_labelled and self.has_db_steps and self.percentiles[99] < LARGEST_DB

    @property
    def has_db_steps(self) -> bool:
        return _DB_STEPS[0] < self.step < _DB_STEPS[1]

    def is_faint_view_of(self, other: _Sample) -> bool:
        """Whether it shows the other band's scene under noise of its own, as a dim channel does."""
        if self._runs.shape != other._runs.shape:
            return False
        runs = np.stack([self._runs, other._runs])
        runs = runs[..., np.isfinite(runs).all(axis=(0, 1))]
        scene, noise = runs.mean(axis=1), runs[:, 1] + runs[:, 3] - 2 * runs[:, 2]
        related = _SAME_SCENE if self.roughness < _TERRAIN_ROUGHNESS else _RELATED
        return _correlation(*noise) < related < _correlation(*scene)

    @property
    def has_quiet_noise(self) -> bool:
        """Whether its quietest places are as rough as noise, though edges rule elsewhere."""
        runs = self._runs[:, np.isfinite(self._runs).all(axis=0)]
        if runs.shape[1] < _MANY_VALUES or self.repeats > _FEW_REPEATS:
            return False
        one, two = np.quantile(np.abs(runs[[1, 0]] + runs[[3, 4]] - 2 * runs[2]), 0.3, axis=1)
        return bool(one > _QUIET_ROUGHNESS * two > 0)


def _correlation(first: Array, second: Array) -> float:
    if not (first.size and np.ptp(first) and np.ptp(second)):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def _is_mostly_negative(samples: list[_Sample]) -> bool:
    negative = sum(sample.negatives for sample in samples)
    return bool(negative > sum(sample.picked.size for sample in samples) / 2)


def _noisy_samples(samples: list[_Sample], is_clean: bool) -> list[_Sample]:
    """Return the bands that are images. Labels decide first, and at least one band is."""
    if len(samples) == 1:
        return samples
    candidates = [s for s in samples if s.band.labelled_as_image is not False] or samples
    measured = [s for s in candidates if s.step > 0 and s.distinct > _FEW_VALUES]
    if is_clean or not measured:
        return candidates
    speckled = max(measured, key=lambda s: (s.repeats < _MOSTLY, s.relative_step * s.roughness**2))
    return [s for s in candidates if s.band.labelled_as_image or not _is_plain(s, speckled)]


def _is_plain(sample: _Sample, speckled: _Sample) -> bool:
    """Whether a band is smooth or has only a few values, beside one that is speckled."""
    has_few = 0 < sample.distinct <= _FEW_VALUES and speckled.distinct > _MANY_VALUES
    has_regions = sample.repeats > _MOSTLY > 2 * speckled.repeats  # as a map of many classes has
    if (has_few or has_regions) and not sample.is_faint_view_of(speckled):
        return True
    share = sample.relative_step / speckled.relative_step
    if share > _ROUNDING_SHARE and (sample.has_quiet_noise or sample.is_faint_view_of(speckled)):
        return False
    if sample.roughness < _SMOOTH_ROUGHNESS * speckled.roughness:
        return share < _SMOOTH_SHARE
    # Additive noise is as strong in a bright band as in a dark one, though it is a smaller share.
    shares_noise = _have_like_steps(sample, speckled) and not speckled.looks_like_db
    if sample.roughness < _TERRAIN_ROUGHNESS and not shares_noise:
        return share < _TERRAIN_SHARE
    return share < _ROUNDING_SHARE and not shares_noise


def _samples_in_db(samples: list[_Sample]) -> list[_Sample]:
    """Return the bands in dB, with the bright ones that would not pass for dB by themselves.

    In dB, speckle makes steps of one size at every brightness. So bands with like steps are on one
    scale, and it is dB only if all of them fit that.
    """
    found = []
    for sample in (sample for sample in samples if sample.looks_like_db):
        alike = [s for s in samples if not s.looks_like_db and _have_like_steps(s, sample)]
        if sample.band.labelled_scale == "db" or all(other.fits_db for other in alike):
            found += [sample, *(other for other in alike if other.fits_db)]
    # A band of which the sample saw nothing is on the scale of the others.
    return found + [sample for sample in samples if found and not sample.picked.size]


def _have_like_steps(first: _Sample, second: _Sample) -> bool:
    return first.step / _ALIKE < second.step < first.step * _ALIKE
