"""Between the numbers that a file stores and the values that they stand for."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .errors import RefusalError

USE_FLOATS = "write a float .tif or .npy file instead"


@dataclass(frozen=True)
class Encoding:
    """How a file stores its values: ``value = stored * gain + offset``, channel by channel."""

    dtype: np.dtype
    bits: int | None = None  # of an integer that does not fill its type
    nodata: float | None = None
    gain: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)
    nodata_limit: float | None = None  # all numbers from `nodata` to this one mean no data

    @property
    def is_integer(self) -> bool:
        """Whether values are rounded when stored."""
        return self.dtype.kind in "iu"

    @property
    def is_scaled(self) -> bool:
        """Whether the stored numbers differ from the values."""
        return set(self.gain) != {1} or set(self.offset) != {0}

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest number that can be stored."""
        if not self.is_integer:
            return float(np.finfo(self.dtype).min), float(np.finfo(self.dtype).max)
        levels = 2 ** (self.bits or 8 * self.dtype.itemsize)
        return (0, levels - 1) if self.dtype.kind == "u" else (-levels // 2, levels // 2 - 1)

    def holds(self, number: float) -> bool:
        """Tell whether `number` can be stored, as a nodata value must be."""
        low, high = self.limits
        return low <= number <= high and (not self.is_integer or number == int(number))

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Give the values as floats, with NaN for no data. They may share memory with `stored`."""
        values = stored.astype(float_type(stored.dtype), order="C", copy=self.is_scaled)
        if self.is_scaled:
            values *= self.gain
            values += self.offset
        if stored.dtype.kind in "fc":
            values = without_infinities(values)
        if self.nodata is not None and not math.isnan(self.nodata):
            np.copyto(values, np.nan, where=self._is_nodata(stored))
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Give the numbers to store. No data becomes `nodata`, or else NaN or 0."""
        exact = self._unscale(values)
        is_marked = self.nodata is not None and not math.isnan(self.nodata)
        if not (self.is_integer or is_marked):
            return exact.astype(self.dtype, copy=False)
        if self.is_integer:
            stored = np.rint(exact, dtype=np.result_type(exact, self.dtype))
            stored.clip(*self.limits, out=stored)
        else:
            stored = exact.astype(self.dtype)
        if is_marked:
            self._step_off_nodata(stored, exact)
        if has_gaps(exact):
            stored[np.isnan(exact)] = self.nodata if is_marked else 0
        return stored.astype(self.dtype, copy=False)

    def check(self, values: np.ndarray, *, were_integers: bool) -> None:
        """Refuse values of which little would be left in this type."""
        if values.dtype.kind == "c":
            if self.dtype.kind != "c":
                raise RefusalError(f"{self.dtype} cannot hold complex values; write the magnitude")
            return
        low, high = self.limits
        if not self.is_integer:
            may_overflow = self.is_scaled or values.dtype.itemsize > self.dtype.itemsize
            if may_overflow and float(np.fmax.reduce(np.abs(self._unscale(values)), None)) > high:
                raise RefusalError(f"the values overflow {self.dtype}; ask for float64")
            return
        exact = self._unscale(values)
        exact = exact[~np.isnan(exact)] if has_gaps(exact) else exact
        mean = exact.mean() if exact.size else 0
        if not low - 1 < mean < high + 1:
            raise RefusalError(f"values near {mean:.3g} do not fit {low} to {high}; {USE_FLOATS}")
        # What came from integers was as coarse before, and need only not vanish.
        if were_integers and (abs(mean) > 0.5 or np.abs(exact).max(initial=0) > 0.5):
            return
        if np.any(exact % 1):
            bright = np.percentile(np.abs(exact[exact != 0]), 99)
            if were_integers or bright < 8:
                raise RefusalError(
                    f"rounding would destroy values below {bright:.2g}; {USE_FLOATS}"
                )

    def _unscale(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.gain if self.is_scaled else values

    @property
    def _nodata_range(self) -> list[float]:
        return sorted(n for n in (self.nodata, self.nodata_limit) if n is not None)

    def _is_nodata(self, stored: np.ndarray) -> np.ndarray:
        if self.nodata_limit is None:
            return stored == self.nodata
        return (stored >= self._nodata_range[0]) & (stored <= self._nodata_range[1])

    def _step_off_nodata(self, stored: np.ndarray, exact: np.ndarray) -> None:
        """Move the valid numbers that would be read as no data to the nearest that would not."""
        first, last = self._nodata_range[0], self._nodata_range[-1]
        # GDAL takes a float within 5e-7 of the nodata value for that value.
        step = 1 if self.is_integer else max(1e-6 * abs(first), float(np.finfo(self.dtype).tiny))
        with np.errstate(over="ignore"):  # nodata is often the most negative float
            clash = self._is_nodata(stored) if self.is_integer else np.abs(stored - first) < step
        low, high = self.limits
        is_above = exact[clash].real >= first / 2 + last / 2
        upwards = is_above & (last + step <= high) | (first - step < low)
        stored[clash] = np.where(upwards, last + step, first - step)


def has_gaps(values: np.ndarray) -> bool:
    """Whether any value is NaN."""
    return bool(values.size and np.isnan(values.max()))


def without_infinities(values: np.ndarray) -> np.ndarray:
    """Give the values themselves, or a copy with NaN for each infinite one."""
    if values.flags.forc:  # the quickest pass over an array that has nothing to replace
        with np.errstate(all="ignore"):
            if np.isfinite(np.vdot(flat := values.ravel("K"), flat)):
                return values
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def float_type(dtype: DTypeLike) -> np.dtype:
    """Give the type in which values are held: single precision unless they are double."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return np.dtype(np.complex128 if dtype.itemsize > 8 else np.complex64)
    return np.dtype(np.float64 if dtype.kind == "f" and dtype.itemsize > 4 else np.float32)


def single_precision(values: np.ndarray) -> np.dtype:
    """Give the type of a TIFF or .npy output when none is asked for."""
    return np.dtype(np.complex64 if values.dtype.kind == "c" else np.float32)
