"""Between the numbers that a file stores and the values that they stand for."""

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
        """Give the values as floats, with NaN for no data."""
        values = stored.astype(float_type(stored.dtype), order="C")
        if self.is_scaled:
            values *= self.gain
            values += self.offset
        values[~np.isfinite(values)] = np.nan
        if self.nodata is not None:
            values[stored == self.nodata] = np.nan
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Give the numbers to store. No data becomes `nodata`, or else NaN or 0."""
        exact = self._unscale(values)
        missing = np.isnan(exact)
        if self.is_integer:
            stored = np.rint(exact, dtype=np.float64).clip(*self.limits)
            stored[missing] = 0
        else:
            stored = exact.astype(self.dtype)
        if self.nodata is not None:
            self._step_off_nodata(stored, exact, self.nodata)
            stored[missing] = self.nodata
        return stored.astype(self.dtype, copy=False)

    def check(self, values: np.ndarray, *, were_integers: bool) -> None:
        """Refuse values of which little would be left in this type."""
        if values.dtype.kind == "c":
            if self.dtype.kind != "c":
                raise RefusalError(f"{self.dtype} cannot hold complex values; write the magnitude")
            return
        low, high = self.limits
        if not self.is_integer:
            if float(np.fmax.reduce(np.abs(self._unscale(values)), axis=None)) > high:
                raise RefusalError(f"the values overflow {self.dtype}; ask for float64")
            return
        exact = self._unscale(values)
        exact = exact[~np.isnan(exact)]
        mean = exact.mean(dtype=np.float64) if exact.size else 0
        if not low - 1 < mean < high + 1:
            raise RefusalError(f"values near {mean:.3g} do not fit {low} to {high}; {USE_FLOATS}")
        if np.any(exact % 1):
            bright = np.percentile(np.abs(exact[exact != 0]), 99)
            # What came from integers was as coarse before, and need only not vanish.
            if (np.abs(exact).max() <= 0.5) if were_integers else (bright < 8):
                raise RefusalError(
                    f"rounding would destroy values below {bright:.2g}; {USE_FLOATS}"
                )

    def _unscale(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.gain if self.is_scaled else values

    def _step_off_nodata(self, stored: np.ndarray, exact: np.ndarray, nodata: float) -> None:
        """Move the valid numbers that would be read as `nodata` to the nearest that would not."""
        # GDAL takes a float within 5e-7 of the nodata value for that value.
        step = 1 if self.is_integer else max(1e-6 * abs(nodata), float(np.finfo(self.dtype).tiny))
        with np.errstate(over="ignore"):  # nodata is often the most negative float
            clash = np.abs(stored - nodata) < step
        low, high = self.limits
        upwards = (exact[clash].real >= nodata) & (nodata + step <= high) | (nodata - step < low)
        stored[clash] = np.where(upwards, nodata + step, nodata - step)


def float_type(dtype: DTypeLike) -> np.dtype:
    """Give the type in which values are held: single precision unless they are double."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        return np.dtype(np.complex128 if dtype.itemsize > 8 else np.complex64)
    return np.dtype(np.float64 if dtype.kind == "f" and dtype.itemsize > 4 else np.float32)


def single_precision(values: np.ndarray) -> np.dtype:
    """Give the type of a TIFF or .npy output when none is asked for."""
    return np.dtype(np.complex64 if values.dtype.kind == "c" else np.float32)
