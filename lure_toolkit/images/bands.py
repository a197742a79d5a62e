"""One band of an image: what it is called, and how its stored numbers become linear values."""

import re
from dataclasses import dataclass

import numpy as np

from lure_toolkit.images.fills import without_fills
from lure_toolkit.images.scales import Scale, from_linear, scale_of_unit, to_linear
from lure_toolkit.runtime.backends import Array

_IMAGE_WORDS = "vv vh hh hv sigma gamma beta backscatter intensity amplitude"
_AUXILIARY_WORDS = """
    angle incidence inc theta lia elevation dem height slope aspect latitude longitude lat lon
    mask layover shadow class classes classification label labels landcover flag flags quality qa
"""
_AUXILIARY_UNITS = """
    ° deg degree degrees degrees_north degrees_east rad radian radians m meter meters metre metres
    class flag
"""


@dataclass(frozen=True)
class Band:
    """A colour, a polarisation or a variable.

    Attributes
    ----------
    name, unit : str or None
        As the file or the DataArray gives them.
    scale : {"intensity", "amplitude", "db", "display"} or None
        None means that the values are used as they stand.
    has_noise : bool
        False for a band such as an incidence angle, which passes through unchanged.
    fills : tuple of float
        The stored numbers that mean no data.
    gain, offset : float
        ``value = stored * gain + offset``.
    """

    name: str | None = None
    unit: str | None = None
    scale: Scale | None = None
    has_noise: bool = True
    fills: tuple[float, ...] = ()
    gain: float = 1.0
    offset: float = 0.0

    @property
    def _words(self) -> set[str]:
        return {word.lower() for word in re.findall(r"dB|[A-Z]?[a-z]+|[A-Z]+", self.name or "")}

    @property
    def labelled_scale(self) -> Scale | None:
        """The scale that the unit or the name claims."""
        if self.name is None:
            return scale_of_unit(self.unit)
        return scale_of_unit(self.unit) or ("db" if "db" in self._words else None)

    @property
    def labelled_as_image(self) -> bool | None:
        """Whether the unit or the name says that this is an image; None if neither tells."""
        if (self.unit or "").strip().lower() in _AUXILIARY_UNITS.split():
            return False
        is_image = bool(self.labelled_scale or self._words & {*_IMAGE_WORDS.split()})
        is_auxiliary = bool(self._words & {*_AUXILIARY_WORDS.split()})
        return None if is_image == is_auxiliary else is_image

    @property
    def is_packed(self) -> bool:
        """Whether its stored numbers have a gain or an offset."""
        return (self.gain, self.offset) != (1, 0)

    @property
    def is_plain(self) -> bool:
        """Whether it has noise, and its stored numbers are its linear values."""
        return self.has_noise and self.scale != "db" and not self.is_packed

    def unpack(self, stored: Array) -> Array:
        """Return real values in the band's unit, with NaN for its fills."""
        values = magnitude(without_fills(stored, self.fills))
        return values * self.gain + self.offset if self.is_packed else values

    def decode(self, stored: Array) -> Array:
        """Return the linear values of stored numbers."""
        return to_linear(self.unpack(stored), self.scale)

    def encode(self, linear: Array) -> Array:
        """Undo `decode`, except for the fills and the phase."""
        values = from_linear(linear, self.scale)
        return (values - self.offset) / self.gain if self.is_packed else values


def magnitude(values: Array) -> Array:
    """Return the absolute value of complex numbers, and real ones as they are."""
    return np.abs(values) if values.dtype.kind == "c" else values
