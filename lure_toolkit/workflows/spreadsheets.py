"""Tables as CSV or as aligned text. Users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any


def csv_text(records: Sequence[Mapping[str, Any]]) -> str:
    """Return one line for each record. Text that a spreadsheet would run gets a leading quote."""
    writer = csv.writer(file := io.StringIO())
    writer.writerow(records[0])
    for record in records:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell
            for cell in record.values()
        )
    return file.getvalue()


def aligned_lines(grid: Sequence[Sequence[str]]) -> list[str]:
    """Return the rows with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return ["  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in grid]
