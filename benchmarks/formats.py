"""Every sample file through ``lure denoise`` in one process, and the speed of each format."""

import contextlib
import csv
import io
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import header, main, row
from file_speed import speed

import lure_toolkit as lt
from lure_toolkit.cli import run


def denoise(source, options):
    """Return the table of one batch. Each output must open, with the shape of its input."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        line = ["denoise", str(source), "-o", folder, "--table", str(table), "--quiet", *options]
        with contextlib.redirect_stderr(io.StringIO()):  # the table holds the errors too
            run(line)
        with table.open(encoding="utf-8") as file:
            records = [*csv.DictReader(file)]
        for record in records:
            if record["status"] == "done":
                assert lt.read(record["output"]).shape == lt.read(record["input"]).shape
    return records


def survey(data, sources, *options):
    """Print the counts for each folder or pattern, and the cause for each file that is not done."""
    header("input", "done", "failed", "skipped", "seconds")
    others = []
    for source in sources:
        start = time.perf_counter()
        records = denoise(source, options)
        counts = Counter(record["status"] for record in records)
        elapsed = f"{time.perf_counter() - start:.1f}"
        row(source.relative_to(data), counts["done"], counts["failed"], counts["skipped"], elapsed)
        others += [record for record in records if record["status"] != "done"]
    for record in others:
        print(f"- {Path(record['input']).name} {record['status']}: {record['notes']}")


def every(data):
    """Run every folder of formats/ and real/ with a quick filter."""
    folders = sorted([*data.glob("formats/*"), *data.glob("real/*")])
    folders.append(data / "formats/snap/slc.data")
    survey(data, filter(Path.is_dir, folders), "--denoiser", "lee", "--budget", "2")


def default(data):
    """Run the SNAP product, the volumes and the DICOM files with no options."""
    names = "formats/snap", "formats/volumes", "formats/dicom", "real/ultrasound/*.dcm"
    survey(data, [data / name for name in names])


if __name__ == "__main__":
    main(every=every, default=default, speed=speed)
