"""The record by which an interrupted batch goes on where it stopped."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from lure_toolkit.cli.output import Outcome

_DONE = "It was done before the interruption."
NAME = ".lure-batch"


class Journal:
    """A hidden file in the output folder, with a line as each file starts and as it ends.

    Each set of inputs and settings has its own, so that two runs leave each other alone. An output
    counts as done only while it and its input are unchanged.
    """

    def __init__(self, folder: Path, settings: str) -> None:
        digest = hashlib.blake2s(ascii(settings).encode(), digest_size=8).hexdigest()
        self._path = folder / f"{NAME}-{digest}"
        self._entries: dict[str, dict[str, Any]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # a kill may have cut it short
                entry = json.loads(line)
                self._entries[entry["name"]] = entry

    def made(self, source: Path, outputs: list[Path]) -> list[bool]:
        """Tell for each output whether an earlier run of this batch wrote it."""
        entry = self._entries.get(source.name, {})
        if entry.get("source") != _origin(source, outputs):
            return [False] * len(outputs)
        # A file that was started, but not recorded as ended, is ours if it has changed since.
        return [
            now is not None and (now == then) == ("outcome" in entry)
            for now, then in zip(map(_stamp, outputs), entry["outputs"], strict=True)
        ]

    def outcome(self, source: Path) -> Outcome:
        """Return what an earlier run found for a file that it has done."""
        lines, record, notes = self._entries[source.name].get("outcome", ({}, {}, []))
        return Outcome(lines, record | {"skipped": True}, [*dict.fromkeys([*notes, _DONE])])

    def record(self, source: Path, outputs: list[Path], outcome: Outcome | None) -> None:
        """Note the state of the outputs: before the work, or after it with its outcome."""
        entry: dict[str, Any] = {"name": source.name}
        if outcome is not None:
            entry["outcome"] = outcome.lines, outcome.record, [*outcome.notes]
        entry |= {"source": _origin(source, outputs), "outputs": [*map(_stamp, outputs)]}
        with suppress(OSError), self._path.open("a") as file:  # the outputs report a full disk
            file.write(f"\n{json.dumps(entry, default=str)}")

    def remove(self) -> None:
        """End the batch."""
        self._path.unlink(missing_ok=True)


def _origin(source: Path, outputs: list[Path]) -> list[Any]:
    is_replaced = source.resolve() == outputs[0].resolve()
    return [str(source.resolve()), None if is_replaced else _stamp(source)]


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None
