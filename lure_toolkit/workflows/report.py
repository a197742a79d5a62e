"""One HTML page by which a result can be judged without a clean image."""

import math
import os
from typing import Any

import numpy as np

from lure_toolkit import plots
from lure_toolkit.files import atomic_path
from lure_toolkit.runtime.backends import Array
from lure_toolkit.tuning import TuningResult
from lure_toolkit.workflows.display import Display
from lure_toolkit.workflows.pages import embed, render
from lure_toolkit.workflows.resolving import open_for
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
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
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
    channel_axis, axes, stack, nodata
        As they were given to `tune`.
    overwrite : bool
    """
    opened = open_for(
        result.denoiser, noisy, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata
    )
    noise, images = result.noise, (opened.images[0], opened.unpack(result.image)[0])
    display = Display(images[0], is_logarithmic=noise.multiplicative)
    plane = int(np.ravel_multi_index(display.position, images[0].shape[:3]))
    noise = noise.bands[plane % len(noise.bands)] or noise.parts[0][1]
    (before, after), shown = map(display.linear, images), [*map(display, images)]
    limits, stride = display.limits(shown[1]), -(-max(before.shape) // _OVERVIEW)
    detail, part = display.centre(_DETAIL), display.centre(_RESIDUAL)

    estimate = np.where(display.carries_noise & ~np.isnan(shown[1]), after, np.nan)[part]
    remove = np.divide if noise.multiplicative else np.subtract
    simulated = noise.corrupt(estimate, rng=0)
    residuals = {
        name: remove(noisy + noise.floor, estimate + noise.floor)
        for name, noisy in (("this result", before[part]), ("the noise model", simulated))
    }
    removed = "ratio" if noise.multiplicative else "difference"
    samples = {name: values[~np.isnan(values)] for name, values in residuals.items()}

    def pair(window: tuple[slice, ...]) -> str:
        return embed(
            plots.side_by_side({"Before": shown[0][window], "After": shown[1][window]}, limits)
        )

    page = render(
        "report.html",
        title=title,
        command=command,
        summary=describe_result(result),
        notes=result.notes,
        planes=math.prod(images[0].shape[:3]),
        plane=plane + 1,
        whole=images[0].whole_shape,
        is_logarithmic=display.is_logarithmic,
        removed=removed,
        overview=pair(np.s_[::stride, ::stride]),
        detail=pair(detail) if max(before.shape) > 2 * _DETAIL else None,
        residuals=embed(
            plots.side_by_side({f"The {removed} under {k}": v for k, v in residuals.items()})
        ),
        histogram=embed(plots.histograms(samples, removed)),
        statistics={name: _statistics(values) for name, values in residuals.items()},
        curve=embed(result.plot()),
    )
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8")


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
