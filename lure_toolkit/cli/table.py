"""The table with which a batch ends: a row for each file, whatever became of it."""

import sys
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from lure_toolkit import files
from lure_toolkit.cli.output import Outcome
from lure_toolkit.workflows.spreadsheets import aligned_lines, csv_text


@dataclass(frozen=True)
class Row:
    """One file. The gain is estimated, and its bounds hold at 95%."""

    input: str
    status: Literal["done", "failed", "skipped"]
    output: str = ""
    noise: str = ""
    denoiser: str = ""
    gain_db: float | None = None
    gain_low_db: float | None = None
    gain_high_db: float | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        """Return the row of a file that was done."""
        lines, record = outcome.lines, outcome.record
        noise, denoiser = lines.get("noise", ""), lines.get("denoiser", "").partition(", from ")[0]
        low, high = record.get("gain_interval_db", (None, None))
        gain = record.get("gain_db"), low, high
        return cls(
            record["input"], "done", record["output"], noise, denoiser, *gain, [*outcome.notes]
        )


def check_table(path: Path, others: list[Path], *, overwrite: bool) -> None:
    """Raise now what `save_table` would raise after the work."""
    if path.suffix.lower() != ".csv":
        raise ValueError(f"{path} would hold a table; end its name with .csv.")
    if path.resolve() in (other.resolve() for other in others):
        raise ValueError("The table needs a name of its own.")
    files.check_target(path, overwrite=overwrite)


def save_table(path: Path, rows: list[Row], *, overwrite: bool) -> None:
    """Write the rows as CSV."""
    text = csv_text([asdict(row) | {"notes": " ".join(row.notes)} for row in rows])
    with files.atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def show_table(rows: list[Row]) -> None:
    """Print the table, its notes once each, and the counts."""
    notes = {note: n for n, note in enumerate(dict.fromkeys(n for r in rows for n in r.notes), 1)}
    grid = [["file", "status", "noise", "denoiser", "gain, dB", "notes"]]
    for row in rows:
        gain = "" if row.gain_db is None else f"{row.gain_db:.1f}"
        noise = row.noise.removesuffix(", independent pixels").partition(", correlation")[0]
        marks = " ".join(f"[{notes[note]}]" for note in row.notes)
        name, denoiser = Path(row.input).name, row.denoiser.partition("(")[0]
        grid.append([" ".join(name.split()), row.status, noise, denoiser, gain, marks])
    counts = Counter(row.status for row in rows)
    total = ", ".join(f"{counts[status]} {status}" for status in ("done", "failed", "skipped"))
    print(
        "", *aligned_lines(grid), *(f"[{n}] {note}" for note, n in notes.items()), total, sep="\n"
    )


def show_skipped(rows: list[Row]) -> None:
    """Name what was skipped on standard error, since standard output holds JSON."""
    for row in rows:
        if row.status == "skipped":
            print(f"skipped: {row.input}: {row.notes[0]}", file=sys.stderr)
