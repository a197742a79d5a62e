"""Outputs that appear whole or not at all, however many files they are made of."""

import hashlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

_PATIENCE = 2.0  # seconds; another run holds a folder only while it renames files


def check_target(path: Path, *, overwrite: bool, is_folder: bool = False) -> None:
    """Raise an OSError unless a file, or a folder if `is_folder`, may be made at `path`."""
    if path.is_dir() and not is_folder:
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
    with _partial(path, Path.touch) as temporary:
        yield temporary
        _flush(temporary)
        with locked(path.parent, waits=True):
            check_target(path, overwrite=overwrite)  # it may have appeared in the meantime
            temporary.replace(path)


@contextmanager
def atomic_files(path: Path, check: Callable[[], None], stale: Iterable[Path]) -> Iterator[Path]:
    """Yield an empty folder, whose content moves beside `path` if the block succeeds.

    Parameters
    ----------
    path : Path
        The main file or folder, which the block makes under the same name. It moves last.
    check : callable
        Raises if the output may not take its place. It is called just before the move.
    stale : iterable of Path
        Files that belong to an older output, and go when the new one comes.
    """
    with _partial(path, Path.mkdir) as folder:
        yield folder
        for parent, _, names in folder.walk():
            for name in names:
                _flush(parent / name)
        with locked(path.parent, waits=True), ExitStack() as undo:
            check()
            others = [new for new in folder.iterdir() if new.name != path.name]
            old = {*stale, *(path.with_name(new.name) for new in others)}
            old |= {path} if (folder / path.name).is_dir() else set()  # no rename replaces a folder
            moves = [(one, folder / f".old-{one.name}") for one in old if os.path.lexists(one)]
            for source, target in [*moves, *((new, path.with_name(new.name)) for new in others)]:
                source.rename(target)
                undo.callback(target.rename, source)
            (folder / path.name).replace(path)
            undo.pop_all()


def remove_partials(*paths: Path) -> None:
    """Remove what a killed process has left of its attempts at these paths, but no living one's."""
    starts = {path.with_name(_partial_prefix(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        with locked(folder, waits=True):
            for partial in folder.glob(".partial-*"):
                if partial.with_name(partial.name[: len(_partial_prefix(partial))]) in starts:
                    with locked(partial) as is_abandoned:
                        if is_abandoned:
                            _remove(partial)


@contextmanager
def _partial(path: Path, make: Callable[[Path], None]) -> Iterator[Path]:
    """Make a hidden file or folder beside `path`, locked for as long as this process needs it."""
    partial = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(4)}{path.suffix}")
    with ExitStack() as stack:
        stack.callback(_remove, partial)
        with locked(path.parent, waits=True):
            make(partial)
            stack.enter_context(locked(partial))
        yield partial


def _partial_prefix(path: Path) -> str:
    return f".partial-{hashlib.blake2s(os.fsencode(path.name), digest_size=8).hexdigest()}-"


@contextmanager
def locked(path: Path, *, waits: bool = False) -> Iterator[bool]:
    """Try to lock a file or a folder, and yield whether that worked. A kill ends the lock."""
    with ExitStack() as stack:
        is_locked, deadline = False, time.monotonic() + _PATIENCE * waits
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # it has gone, or the file system has no such locks
                stack.callback(os.close, handle := os.open(path, os.O_RDONLY))
                while not is_locked:
                    try:
                        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        is_locked = True
                    except BlockingIOError:
                        if time.monotonic() >= deadline:
                            break
                        time.sleep(0.005)
        yield is_locked


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())  # some file systems report a full disk only now


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
