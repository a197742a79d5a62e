"""A comparison as text, Markdown, HTML, CSV and JSON. Users' text stays text in each."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lure_toolkit.workflows.comparison.rows import Ranking, Row
from lure_toolkit.workflows.spreadsheets import aligned_lines, csv_text
from lure_toolkit.workflows.summary import describe_noise

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure

_PICTURES = ".png", ".svg", ".pdf"
_NUMBERS = "behind behind_stderr seconds tuning_seconds enl contrast_ratio psnr ssim"


def _record(row: Row) -> dict[str, Any]:
    of_risk = {"mse": "mse", "stderr": "stderr", "gain_db": "gain"}
    numbers = {key: getattr(row.risk, name, None) for key, name in of_risk.items()}
    numbers |= {name: getattr(row, name) for name in _NUMBERS.split()}
    finite = {k: v if v is not None and math.isfinite(v) else None for k, v in numbers.items()}
    return {"name": row.name, "params": row.params, **finite, "error": row.error}


def _settings(row: Row) -> str:
    return ", ".join(f"{name}={value}" for name, value in row.params.items())


def _cells(row: Row) -> dict[str, str]:
    def number(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    risk = row.risk
    return {
        "method": row.name,
        "MSE" if risk is None or risk.weights == "plain" else "weighted MSE": (
            f"{risk.mse:.4g} ± {risk.stderr:.2g}" if risk and risk.is_modelled else ""
        ),
        "behind": f"{row.behind:.3g} ± {row.behind_stderr:.2g}" if row.behind_stderr else "",
        "gain, dB": number(risk.gain if risk else None, ".2f"),
        "PSNR": number(row.psnr, ".2f"),
        "SSIM": number(row.ssim, ".3f"),
        "ENL": number(row.enl, ".4g"),
        "contrast": number(row.contrast_ratio, ".3g"),
        "call, s": number(row.seconds, ".2g"),
        "tuning, s": number(row.tuning_seconds, ".1f"),
        "parameters": _settings(row) if row.error is None else f"failed: {row.error}",
    }


def _grid(comparison: Ranking) -> list[list[str]]:
    """Return the heading and the rows, the input last, without the columns that are empty."""
    rows = [_cells(row) for row in (*comparison.rows, comparison.noisy)]
    lines = [[*rows[0]], *([" ".join(cell.split()) for cell in row.values()] for row in rows)]
    kept = [column for column in zip(*lines, strict=True) if any(column[1:])]
    return [list(line) for line in zip(*kept, strict=True)]


def _notes(comparison: Ranking) -> list[str]:
    return [f"noise: {describe_noise(comparison.noise)}", *(f"note: {n}" for n in comparison.notes)]


def caption(row: Row) -> str:
    """Return the name, with the true PSNR or else the estimated gain."""
    if row.psnr is not None:
        return f"{row.name}, {row.psnr:.2f} dB"
    return f"{row.name}, gain {row.risk.gain:.1f} dB" if row.risk and row.risk.gain else row.name


def as_text(comparison: Ranking) -> str:
    """Return aligned columns."""
    grid = _grid(comparison)
    return "\n".join([*aligned_lines(grid), *_notes(comparison)])


def as_markdown(comparison: Ranking) -> str:
    """Return a table, with every character escaped that Markdown might read."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|~$])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")

    heading, *rows = ([*map(escaped, line)] for line in _grid(comparison))
    lines = (f"| {' | '.join(line)} |" for line in (heading, ["---"] * len(heading), *rows))
    return "\n\n".join(["\n".join(lines), *map(escaped, _notes(comparison))]) + "\n"


def as_html(comparison: Ranking, plot: Figure, *, is_page: bool = True) -> str:
    """Return the table and the plot, as a self-contained page or for a notebook."""
    from lure_toolkit.workflows.pages import embed, render

    content = {"grid": _grid(comparison), "notes": _notes(comparison)}
    template = "comparison.html" if is_page else "table.html"
    return render(template, title="Comparison", plot=embed(plot), **content)


def as_csv(comparison: Ranking) -> str:
    """Return one line for each method."""
    return csv_text([_record(row) | {"params": _settings(row)} for row in comparison.rows])


def as_dict(comparison: Ranking) -> dict[str, Any]:
    """Return every number, the noise model and the notes."""
    content = {
        "rows": [*map(_record, comparison.rows)],
        "noisy": _record(comparison.noisy),
        "noise": comparison.noise.to_dict(),
        "weights": comparison.rows[0].risk and comparison.rows[0].risk.weights,
        "notes": comparison.notes,
    }
    return json.loads(json.dumps(content, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


WRITERS: dict[str, Callable[[Ranking], str]] = {
    ".csv": as_csv,
    ".json": lambda comparison: json.dumps(as_dict(comparison), indent=1) + "\n",
    ".md": as_markdown,
}


def check_suffix(path: Path) -> str:
    """Return the suffix, or raise a ValueError if a comparison cannot be saved so."""
    if (suffix := path.suffix.lower()) not in (known := (*WRITERS, ".html", *_PICTURES)):
        raise ValueError(f"{path} names no format for a comparison; use {', '.join(known)}.")
    return suffix
