"""Complex data that are stored as two real bands, i and q, as SNAP stores single-look data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lure_toolkit.images.bands import Band
from lure_toolkit.runtime.backends import Array

_PART = re.compile(r"([iq])(?:$|[_ ](.*))|(.*?)[_ ]*(?<![a-z])(re|real|im|imag|imaginary)", re.I)
_MATRIX_ELEMENT = re.compile(r"[CT][1-4][1-4]", re.I)


@dataclass(frozen=True)
class Pairs:
    """Which bands are the real and the imaginary part of one.

    Attributes
    ----------
    bands : tuple of Band
        As they are stored.
    partners : dict
        From the number of each real part to that of its imaginary part.
    """

    bands: tuple[Band, ...]
    partners: dict[int, int]

    @classmethod
    def among(cls, bands: Sequence[Band]) -> Pairs:
        """Find them by their names, such as i_VV and q_VV. The elements of a matrix are no pair."""
        parts = {part: number for number, band in enumerate(bands) if (part := _part(band))}
        partners = {
            number: parts[False, rest]
            for (is_real, rest), number in parts.items()
            if is_real and (False, rest) in parts and not _MATRIX_ELEMENT.match(rest)
        }
        return cls(tuple(bands), partners)

    def __bool__(self) -> bool:
        return bool(self.partners)

    @property
    def kept(self) -> list[int]:
        """The numbers of the bands that remain: all but the imaginary parts."""
        return [n for n in range(len(self.bands)) if n not in self.partners.values()]

    def name_of(self, number: int) -> str:
        """Return the name that SNAP gives to the amplitude of a pair."""
        _, rest = _part(self.bands[number]) or (True, "")
        name = f"Amplitude_{rest}".rstrip("_")
        return f"{name}_iq" if any(band.name == name for band in self.bands) else name

    def join(self, pixels: Array, fills: Sequence[float | None]) -> Array:
        """Join each pair along the last axis: as complex values or, beside others, as amplitude.

        One part alone often equals its fill value of zero, so a pixel is missing only if both do.
        """
        joined = pixels[..., self.kept]
        if is_complex := len(self.kept) == len(self.partners):
            joined = joined.astype(np.result_type(joined, np.complex64))
        for real, imaginary in self.partners.items():
            gaps = np.isnan(pixels[..., [real, imaginary]])
            i, q = (
                np.nan_to_num(pixels[..., n]) if fills[n] == 0 else pixels[..., n]
                for n in (real, imaginary)
            )
            values = i + 1j * q if is_complex else np.hypot(i, q)
            joined[..., self.kept.index(real)] = np.where(gaps.all(axis=-1), np.nan, values)
        return joined


def _part(band: Band) -> tuple[bool, str] | None:
    """Return whether a band is a real part, and the rest of its name; None if it is no part."""
    if not (found := _PART.fullmatch(band.name or "")):
        return None
    return (found[1] or found[4]).lower() in ("i", "re", "real"), found[2] or found[3] or ""
