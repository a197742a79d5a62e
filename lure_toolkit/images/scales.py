"""What an image's values stand for, and the way to and from the linear values that are denoised."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from lure_toolkit.runtime.backends import Array

Scale = Literal["intensity", "amplitude", "db", "display"]
Quantity = Literal["intensity", "amplitude", "display"]

LARGEST_DB = 300.0
"""No measurement spans more than this, and single precision overflows a little above it."""

_SCALE_OF_UNIT: dict[str, Scale] = {
    "db": "db",
    "decibel": "db",
    "decibels": "db",
    "intensity_db": "db",
    "amplitude": "amplitude",
    "intensity": "intensity",
}


def scale_of_unit(unit: str | None) -> Scale | None:
    """Return the scale that a band's unit declares, if it declares one."""
    return _SCALE_OF_UNIT.get((unit or "").strip().lower())


def check_scale(scale: Scale | None, *, multiplicative: bool | None = None) -> None:
    """Raise a ValueError unless this is a scale, or None, and noise of this kind can lie on it."""
    if scale is not None and scale not in get_args(Scale):
        raise ValueError(f"scale must be one of {', '.join(get_args(Scale))}, not {scale!r}.")
    if scale == "db" and multiplicative is False:
        raise ValueError(
            "dB are despeckled as intensities, under a multiplicative noise model. For "
            "Gaussian noise on the dB values themselves, declare the scale as display."
        )


def common_scale(scales: Iterable[Scale | None]) -> Scale | None:
    """Return the scale that describes several bands once they are linear, or None if none does."""
    known = set(scales) - {None}
    if known == {"db", "intensity"}:
        return "db"
    return known.pop() if len(known) == 1 else None


def quantity_of(scale: Scale | None) -> Quantity | None:
    """Return what the linear values of this scale are."""
    return "intensity" if scale == "db" else scale


def is_logarithmic(scale: Scale | None) -> bool:
    """Whether the caller holds the logarithm of the linear values."""
    return scale == "db"


def kept_power(scale: Scale | None) -> int | None:
    """Return the power of the linear values whose mean a result must keep, if the scale says.

    That power is the intensity. On other scales the noise model's own mean holds.
    """
    return {"db": 1, "amplitude": 2}.get(scale or "")


def to_linear(values: Array, scale: Scale | None) -> Array:
    """Return the intensity of dB, with NaN for what cannot be dB, and anything else as it is."""
    if scale != "db":
        return values
    return 10 ** (np.where(values <= LARGEST_DB, values, np.nan) / 10)


def from_linear(values: Array, scale: Scale | None) -> Array:
    """Undo `to_linear`."""
    if scale != "db":
        return values
    return 10 * np.log10(np.maximum(values, np.finfo(values.dtype).tiny))
