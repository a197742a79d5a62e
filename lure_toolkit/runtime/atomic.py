"""Outputs that appear whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_target(path: Path, *, overwrite: bool) -> None:
    """Raise an OSError unless a file may be made at `path`."""
    if path.is_dir():
        raise IsADirectoryError(f"{path}: is a folder; name a file inside it")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path}: already exists; choose another name, or use --overwrite")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {path.parent} does not exist; create it")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"{path}: the folder is read-only; choose another")


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds, and is removed if not.

    Parameters
    ----------
    path : str or path
        The final name. The temporary file is hidden beside it and has the same suffix.
    overwrite : bool
        Replace an existing file instead of raising FileExistsError.
    """
    path = Path(path)
    check_target(path, overwrite=overwrite)
    temporary = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(4)}{path.suffix}")
    try:
        yield temporary
        check_target(path, overwrite=overwrite)  # it may have appeared in the meantime
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only now
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_partials(*paths: Path) -> None:
    """Remove what a process that was killed has left of its attempts at these paths."""
    starts = {path.with_name(_partial_prefix(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(".partial-*"):
            if partial.with_name(partial.name[: len(_partial_prefix(partial))]) in starts:
                partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    return f".partial-{hashlib.blake2s(os.fsencode(path.name), digest_size=8).hexdigest()}-"
