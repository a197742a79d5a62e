"""From names, folders and patterns to image files."""

import glob
from pathlib import Path

from .formats import IMAGE_SUFFIXES


def find_inputs(patterns: list[str]) -> list[Path]:
    """Return the files that are named, that lie in the named folders, or that match."""
    paths: list[Path] = []
    for pattern in patterns:
        if (path := Path(pattern)).is_dir():
            visible = (p for p in path.iterdir() if p.is_file() and not p.name.startswith("."))
            found = [p for p in visible if p.suffix.lower() in IMAGE_SUFFIXES]
        elif path.exists() or not glob.has_magic(pattern):
            found = [path]
        else:
            found = [Path(match) for match in glob.glob(pattern, recursive=True)]
        if not found:
            raise FileNotFoundError(f"{pattern} holds or matches no image files.")
        paths += sorted(found)
    return list(dict.fromkeys(paths))
