"""The record by which an interrupted batch goes on where it stopped."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lure_toolkit.cli.file_job import Paths
from lure_toolkit.cli.output import Outcome
from lure_toolkit.runtime.atomic import locked

NAME = ".lure-batch"
_DONE = "It was done before the interruption."


class Journal:
    """A hidden file in the output folder, with a line as each file starts and as it ends.

    All runs into the folder share it, and the last line on an output says whose that is. An output
    counts as done only for the same settings, while it and its input are unchanged.
    """

    def __init__(self, folder: Path, settings: str) -> None:
        self._path, self._settings = folder / NAME, settings
        self._entries = self._read()

    def made(self, paths: Paths) -> list[bool]:
        """Tell for each output whether an earlier run of this batch wrote it."""
        entry = self._entries.get(paths.target.name, {})
        if (entry.get("settings"), entry.get("source")) != (self._settings, _origin(paths)):
            return [False] * len(paths.outputs)
        # A file that was started, but not recorded as ended, is ours if it has changed since.
        return [
            now is not None and (now == then) == ("outcome" in entry)
            for now, then in zip(map(_stamp, paths.outputs), entry["outputs"], strict=True)
        ]

    def outcome(self, paths: Paths) -> Outcome:
        """Return what an earlier run found for a file that it has done."""
        lines, record, notes = self._entries[paths.target.name].get("outcome", ({}, {}, []))
        return Outcome(lines, record | {"skipped": True}, [*dict.fromkeys([*notes, _DONE])])

    def record(self, paths: Paths, outcome: Outcome | None) -> None:
        """Note the state of the outputs: before the work, or after it with its outcome."""
        entry: dict[str, Any] = {"name": paths.target.name, "settings": self._settings}
        entry |= {"source": _origin(paths), "outputs": [*map(_stamp, paths.outputs)]}
        if outcome is not None:
            entry["outcome"] = outcome.lines, outcome.record, [*outcome.notes]
        # The outputs report a full disk.
        with suppress(OSError), locked(self._path.parent, waits=True), self._path.open("a") as file:
            file.write(_line(entry))

    def end(self, each: list[Paths]) -> None:
        """Take out the lines of this batch, and remove the file unless another run needs it."""
        ours = {(paths.target.name, self._settings) for paths in each}
        with suppress(OSError), locked(self._path.parent, waits=True):
            others = [e for e in self._read().values() if (e["name"], e["settings"]) not in ours]
            if others:
                self._path.write_text("".join(map(_line, others)))
            else:
                self._path.unlink()

    def _read(self) -> dict[str, dict[str, Any]]:
        entries = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # a kill may have cut it short
                    entry = json.loads(line)
                    entries[entry["name"]] = entry
        return entries


def _line(entry: dict[str, Any]) -> str:
    return f"\n{json.dumps(entry, default=str)}"


def _origin(paths: Paths) -> list[Any]:
    is_replaced = paths.source.resolve() == paths.target.resolve()
    return [str(paths.source.resolve()), None if is_replaced else _stamp(paths.source)]


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None
