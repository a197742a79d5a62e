"""One HTML page by which a result can be judged without a clean image."""

import base64
import io
import os
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from lure_toolkit import plots
from lure_toolkit.arrays import Array, Layout, as_image
from lure_toolkit.files import atomic_path
from lure_toolkit.missing import find_blank
from lure_toolkit.noise.scale import scale_of, to_linear
from lure_toolkit.tuning import TuningResult
from lure_toolkit.workflows.summary import describe_result

_DETAIL = 160
_OVERVIEW = 1000
_RESIDUAL = 1500


def write_report(
    path: str | os.PathLike[str],
    noisy: Any,
    result: TuningResult,
    *,
    title: str = "Despeckling report",
    command: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a self-contained page: before and after, what was removed, the tuning and the gain.

    Parameters
    ----------
    path : path-like
    noisy : array_like or Scene
        The one image that `result` was tuned on. Of several planes, the middle one is shown.
    result : TuningResult
    title, command : str
        The heading, and the command that repeats the run.
    overwrite : bool
    """
    layout, noise = Layout.of(noisy), result.noise
    scale = scale_of(noisy, result.denoiser.scale, noise)
    stacks = [layout.split(as_image(image)) for image in (noisy, result.image)]
    before, after = (to_linear(s[len(s) // 2], scale).astype(float) for s in stacks)
    carries_noise = ~np.isnan(before) & ~find_blank(before[None])[0]
    shown = [before, after]
    if in_db := noise.multiplicative:
        floor = np.nanmax(after) * 1e-6
        shown = [np.where(v > 0, 10 * np.log10(np.maximum(v, floor)), np.nan) for v in shown]
        carries_noise &= after > 0
    limits = tuple(np.percentile(shown[1][carries_noise], [0.5, 99.8]))
    stride = -(-max(before.shape) // _OVERVIEW)
    detail, part = _window(carries_noise, _DETAIL), _window(carries_noise, _RESIDUAL)

    estimate = np.where(carries_noise, after, np.nan)[part]
    remove = np.divide if noise.multiplicative else np.subtract
    residuals = {
        "this result": remove(before[part], estimate),
        "the noise model": remove(noise.corrupt(estimate, rng=0), estimate),
    }
    removed = "ratio" if noise.multiplicative else "difference"
    samples = {name: values[~np.isnan(values)] for name, values in residuals.items()}

    def pair(window: tuple[slice, ...]) -> str:
        return _embed(
            plots.side_by_side({"Before": shown[0][window], "After": shown[1][window]}, limits)
        )

    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = environment.get_template("report.html").render(
        title=title,
        command=command,
        summary=describe_result(result),
        notes=result.notes,
        planes=len(stacks[0]),
        whole=getattr(noisy, "whole", None),
        in_db=in_db,
        removed=removed,
        overview=pair(np.s_[::stride, ::stride]),
        detail=pair(detail) if max(before.shape) > 2 * _DETAIL else None,
        residuals=_embed(
            plots.side_by_side({f"The {removed} under {k}": v for k, v in residuals.items()})
        ),
        histogram=_embed(plots.histograms(samples, removed)),
        statistics={name: _statistics(values) for name, values in residuals.items()},
        curve=_embed(result.plot()),
    )
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _window(valid: Array, side: int) -> tuple[slice, ...]:
    """Return a square around the centre of the valid pixels."""
    centre = ndimage.center_of_mass(valid)
    starts = (
        int(np.clip(c - side / 2, 0, max(n - side, 0)))
        for c, n in zip(centre, valid.shape, strict=True)
    )
    window = tuple(slice(start, start + side) for start in starts)
    return window if valid[window].any() else np.s_[:, :]


def _statistics(residual: Array) -> dict[str, float]:
    centred = residual - np.nanmean(residual)
    variance = np.nanmean(centred**2)

    def correlation(products: Array) -> float:
        return np.nansum(products) / max(np.isfinite(products).sum(), 1) / (variance or 1)

    return {
        "mean": np.nanmean(residual),
        "standard deviation": np.sqrt(variance),
        "correlation down": correlation(centred[1:] * centred[:-1]),
        "correlation across": correlation(centred[:, 1:] * centred[:, :-1]),
    }


def _embed(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
