"""Which DICOM files are the slices of one volume."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.runtime.atomic import PathLike

from .errors import reading
from .formats import is_dicom, start_of

_SHARED = "SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"
_SAME_PLACE = 1e-4  # millimetres


def find_volumes(paths: Iterable[PathLike]) -> list[list[Path]]:
    """Group the files that are the slices of one volume. Every other file is a group of one.

    Parameters
    ----------
    paths : iterable of str or path
        Files of any format.

    Returns
    -------
    list of list of Path
        DICOM instances of one series, size and orientation form a volume if each has a position
        of its own. They are in the order of these positions.
    """
    groups: dict[Any, list[tuple[float, Path]]] = defaultdict(list)
    for path in map(Path, paths):
        key, position = _place_of(path) or (path, 0.0)
        groups[key].append((position, path))
    volumes: list[list[Path]] = []
    for group in groups.values():
        positions, ordered = zip(*sorted(group), strict=True)
        are_distinct = (np.diff(positions) > _SAME_PLACE).all()
        volumes += [[*ordered]] if are_distinct else [[path] for _, path in group]
    return volumes


def holds_pixels(path: Path) -> bool:
    """Whether a DICOM file is meant to be an image, unlike a report or a DICOMDIR."""
    if (header := _read_header(path)) is None or "Rows" in header:
        return True
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return not kind or "Image Storage" in kind.name  # then it is cut short, which is an error


def _place_of(path: Path) -> tuple[Any, float] | None:
    """Return what the slices of a volume share, and this one's position along their normal."""
    header = _read_header(path)
    with suppress(AttributeError, TypeError, ValueError):  # it is no slice, or does not say where
        if int(header.get("NumberOfFrames") or 1) == 1:
            across, down = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
            grid = *np.round([*across, *down], 3), *np.round(header.get("PixelSpacing") or [], 4)
            position = np.cross(across, down) @ np.array(header.ImagePositionPatient, float)
            return (*(getattr(header, name) for name in _SHARED), *grid), float(position)
    return None


def _read_header(path: Path) -> Any:
    with suppress(OSError, ValueError), reading(path):  # `read` will say what is wrong
        if is_dicom(start_of(path)):
            from pydicom import dcmread

            return dcmread(path, stop_before_pixels=True, force=True)
    return None
