"""The record by which an interrupted batch goes on where it stopped."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

NAME = ".lure-batch"


class Journal:
    """A hidden file in the output folder, with a line as each file starts and as it ends.

    An output counts as done only for the same settings, while it and its input are unchanged.
    """

    def __init__(self, folder: Path, settings: str) -> None:
        self._path, self._settings = folder / NAME, settings
        self._entries: dict[str, dict[str, Any]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # a kill may have cut it short
                entry = json.loads(line)
                self._entries[entry["name"]] = entry

    def made(self, source: Path, outputs: list[Path]) -> list[bool]:
        """Tell for each output whether an earlier run of this batch wrote it."""
        entry = self._entries.get(source.name, {})
        if (entry.get("settings"), entry.get("source")) != (
            self._settings,
            _origin(source, outputs),
        ):
            return [False] * len(outputs)
        # A file that was started, but not recorded as ended, is ours if it has changed since.
        return [
            now is not None and (now == then) == entry["ended"]
            for now, then in zip(map(_stamp, outputs), entry["outputs"], strict=True)
        ]

    def record(self, source: Path, outputs: list[Path], *, ended: bool) -> None:
        """Note the state of the outputs, before the work or after it."""
        entry = {"name": source.name, "settings": self._settings, "ended": ended}
        entry |= {"source": _origin(source, outputs), "outputs": [*map(_stamp, outputs)]}
        with suppress(OSError), self._path.open("a") as file:  # the outputs report a full disk
            file.write(f"\n{json.dumps(entry)}")

    def remove(self) -> None:
        """End the batch."""
        self._path.unlink(missing_ok=True)


def _origin(source: Path, outputs: list[Path]) -> list[Any]:
    is_replaced = source.resolve() == outputs[0].resolve()
    return [str(source.resolve()), None if is_replaced else _stamp(source)]


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None
