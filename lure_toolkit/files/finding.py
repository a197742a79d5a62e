"""From names, folders and patterns to image files."""

import glob
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from .formats import IMAGE_SUFFIXES, by_suffix, has_envi_header, is_dicom, is_store, start_of

_SIDECARS = ".aux.xml", ".ovr", ".msk"
_COMPANIONS = ".hdr", ".data", ".wld", ".prj", ".aux"
_NO_IMAGE = "Its suffix is not one that is taken from a folder; if it is an image, name it."


class Found(NamedTuple):
    """The images, and the other files and folders that lie among them, each with the reason."""

    images: list[Path]
    skipped: dict[Path, str]


def find_inputs(patterns: list[str]) -> list[Path]:
    """Return the files that are named, that lie in the named folders, or that match."""
    return find_files(patterns).images


def find_files(patterns: list[str]) -> Found:
    """Do as `find_inputs` does, and say what was passed over. A sidecar belongs to its image."""
    images: list[Path] = []
    skipped: dict[Path, str] = {}
    for pattern in patterns:
        if (path := Path(pattern)).is_dir() and not is_store(path):
            entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
            reasons = {entry: _why_skipped(entry) for entry in entries}
        elif path.exists() or not glob.has_magic(pattern):
            reasons = {path: None}
        else:
            matches = filterfalse(_lies_in_store, map(Path, glob.glob(pattern, recursive=True)))
            reasons = {m: _why_skipped(m) if m.is_dir() else None for m in matches}
        parts = {part for path, reason in reasons.items() if not reason for part in _parts(path)}
        own = sorted(p for p in reasons if str(p).lower() not in parts)
        if not (found := [path for path in own if not reasons[path]]):
            raise FileNotFoundError(
                f"{pattern} holds or matches no image files. Name the files themselves, or the "
                "folder in which they lie."
            )
        images += found
        skipped |= {path: reason for path in own if (reason := reasons[path])}
    return Found(list(dict.fromkeys(images)), {p: r for p, r in skipped.items() if p not in images})


def _lies_in_store(path: Path) -> bool:
    return any(map(is_store, path.parents))


def _why_skipped(path: Path) -> str | None:
    if path.is_dir():
        return None if is_store(path) else "It is a folder; name it, or use a pattern with **."
    if not path.is_file():
        return _NO_IMAGE
    with suppress(OSError):  # reading it will say why
        if is_dicom(start_of(path)):
            from .series import holds_pixels

            return None if holds_pixels(path) else "It is a DICOM file without an image."
        is_raw = path.suffix.lower() in ("", ".dat", ".bin", ".raw") and has_envi_header(path)
        return None if is_raw or path.name.lower().endswith(IMAGE_SUFFIXES) else _NO_IMAGE
    return None


def _parts(image: Path) -> set[str]:
    """Return the names, in lower case, of the files that would belong to an image."""
    own = found.companions if (found := by_suffix(image)) else ()
    names = {f"{image}{end}" for end in (*_SIDECARS, ".hdr")}
    names |= {str(image.parent / (image.stem + end)) for end in (*_COMPANIONS, *own)}
    return {name.lower() for name in names - {str(image)}}
