"""Polarimetric covariance and coherency matrices, whose elements are an image's bands."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lure_toolkit.images.bands import Band

_ELEMENT = re.compile(r"[CT]([1-4])([1-4])(?:[_ ]+(?:re|real|im|imag))?(?![a-z0-9])", re.IGNORECASE)


class Matrix(NamedTuple):
    """The numbers of the bands that hold a matrix, and of those on its diagonal."""

    elements: list[int]
    diagonal: list[int]


def place_in_matrix(name: str | None) -> tuple[int, int] | None:
    """Return the row and the column that a name such as C11 or T12_imag stands for."""
    return (int(found[1]), int(found[2])) if (found := _ELEMENT.match(name or "")) else None


def find_matrix(bands: Sequence[Band]) -> Matrix | None:
    """Return the matrix among these bands. Without a cross term they are plain intensities."""
    places = {i: place for i, band in enumerate(bands) if (place := place_in_matrix(band.name))}
    diagonal = [i for i, (row, column) in places.items() if row == column]
    sides = {places[i][0] for i in diagonal}
    is_whole = len(diagonal) < len(places) and all({*place} <= sides for place in places.values())
    return Matrix([*places], diagonal) if is_whole else None
