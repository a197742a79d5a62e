"""Names that GDAL, HDF5 and ITK can take, for files whose own names are not UTF-8."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def printable(name: str | Path) -> str:
    """Return a name with %E9 and the like for each byte that is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace").replace("\\x", "%")


def is_plain(name: str | Path) -> bool:
    """Whether every library takes this name."""
    return not any("\udc80" <= letter <= "\udcff" for letter in str(name))


@contextmanager
def plain_input(path: Path) -> Iterator[Path]:
    """Yield the absolute path or, if that is not plain, a link that has the same neighbours."""
    if is_plain(path := path.absolute()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for other in path.parent.iterdir():
            Path(folder, printable(other.name)).symlink_to(other)
        yield Path(folder, printable(path.name))


@contextmanager
def plain_output(path: Path) -> Iterator[Path]:
    """Yield a plain name for a file in a folder of its own. What is written gets its true name."""
    if is_plain(path := path.absolute()):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "folder").symlink_to(path.parent)
        yield Path(folder, "folder", printable(path.name))
    for made in [*path.parent.iterdir()]:
        name = path.name if made.name == printable(path.name) else made.name
        made.rename(made.with_name(name.replace(printable(path.stem), path.stem, 1)))
