"""What ITK leaves out of the header of a NRRD file."""

import itertools
import re
from pathlib import Path

_UNITS = re.compile(rb"^(?:space )?units:(.*)", re.MULTILINE)


def read_units(path: Path) -> list[bytes]:
    """Return the unit of each axis that has one, in its quotes."""
    with path.open("rb") as file:
        lines = [*itertools.takewhile(lambda line: line.strip(), file)]
    found = _UNITS.search(b"".join(lines))
    return [unit for unit in re.findall(rb'"[^"]*"', found[1]) if unit != b'""'] if found else []


def add_units(path: Path, units: list[bytes]) -> None:
    """State the units of the spacing and the origin."""
    start, key, rest = path.read_bytes().partition(b"\nspace directions:")
    with path.open("wb") as file:
        file.writelines([start, b"\nspace units: ", b" ".join(units), key, rest])


def mark_as_list(path: Path) -> None:
    """Call the first axis a list, as 3D Slicer needs. ITK calls it a vector."""
    with path.open("rb+") as file:
        start = file.read(1024)
        file.seek(0)
        file.write(start.replace(b"kinds: vector ", b"kinds: list   ", 1))
