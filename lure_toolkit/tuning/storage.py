"""The JSON file that holds a tuning result."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lure_toolkit.runtime.atomic import PathLike, atomic_path

FORMAT = "lure_toolkit tuning result"
VERSION = 2

_LARGEST_FILE = 2**26


def write(record: dict[str, Any], path: PathLike, *, overwrite: bool) -> None:
    """Write what `TuningResult.to_dict` gives, with the format and its version."""
    text = json.dumps({"format": FORMAT, "version": VERSION} | record, indent=1, default=_plain)
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise ValueError(f"{value!r} cannot be saved: parameters must be numbers, text or lists.")


@contextmanager
def reading(path: PathLike) -> Iterator[dict[str, Any]]:
    """Yield the record in a file. An error in the block is reported as a fault of the file."""
    if Path(path).stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{path} is too large to be a tuning result.")
    try:
        record = json.loads(Path(path).read_bytes())
        if record["format"] != FORMAT:
            raise ValueError(f"its format is {record['format']!r}")
        if record["version"] not in range(1, VERSION + 1):
            raise ValueError(f"it has version {record['version']}; upgrade lure_toolkit")
        yield {"smoothing": 1.0} | record  # which version 1 lacks
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{path} cannot be read as a tuning result: {cause}.") from error
