"""The excerpts of a result as the lossless pictures of the page's viewer."""

import io
from typing import Any

import numpy as np
import PIL.Image

from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.backends import Array
from lure_toolkit.workflows.pages import png_source
from lure_toolkit.workflows.report.excerpts import LAYERS, Excerpts, View
from lure_toolkit.workflows.report.inspection import AXIS_NAMES, Inspection

RANGE = 3  # standard deviations of the noise, from mid-grey to black and to white

_LIMITS = 0.5, 99.8  # the percentiles of the result that are black and white
_GREYS, _REMOVED_GREYS = 255, 32  # noise needs few levels, and then compresses better
_NO_DATA = 169, 196, 221
_MARKED = (110, 40, 0), (255, 190, 90)  # black and white, where detail was lost


def viewer_content(inspection: Inspection, excerpts: Excerpts) -> dict[str, Any]:
    """Return what the template of the viewer shows."""
    positions = [*np.ndindex(*map(len, excerpts.chosen))]
    models = [
        inspection.noise_of(
            tuple(numbers[n] for numbers, n in zip(excerpts.chosen, at, strict=True))
        )
        for at in positions
    ]
    # The dates of a band share a grey scale, so that a change between them shows.
    alike: dict[tuple[int, NoiseModel], list[Array]] = {}
    for at, model in zip(positions, models, strict=True):
        before, after, deviations, _ = excerpts.views[0].plane(at)
        values = np.where(np.isfinite(after), after, before)[~np.isnan(deviations)]
        alike.setdefault((at[2], model), []).append(_shown(values, model))
    limits = {key: _limits(np.concatenate(values)) for key, values in alike.items()}

    def pictures(view: View, at: tuple[int, ...], model: NoiseModel) -> dict[str, str]:
        before, after, deviations, is_detail = view.plane(at)
        return {
            "before": _grey_picture(before, model, limits[at[2], model]),
            "after": _grey_picture(after, model, limits[at[2], model]),
            "removed": removed_picture(deviations, is_detail == 1),
        }

    start = _first_shown(excerpts)
    axes = [
        {
            "name": AXIS_NAMES[axis],
            "count": inspection.shape[axis],
            "labels": [inspection.label(axis, number) for number in numbers],
            "start": start[axis],
        }
        for axis, numbers in enumerate(excerpts.chosen)
    ]
    views = [
        {
            "rows": view.rows,
            "columns": view.columns,
            "planes": [pictures(view, *plane) for plane in zip(positions, models, strict=True)],
        }
        for view in excerpts.views
    ]
    return {
        "axes": axes,
        "views": views,
        "sides": inspection.noisy.shape[3:],
        "is_matrix": inspection.noisy.matrix is not None,
        "is_logarithmic": all(model.multiplicative for model in models),
    }


def _first_shown(excerpts: Excerpts) -> tuple[int, ...]:
    """Return the plane that lost the most detail or, if none lost any, the middle one."""
    marks = np.nansum(excerpts.views[0].pixels[LAYERS.index("is_detail")], axis=(-2, -1))
    if marks.any():
        return tuple(map(int, np.unravel_index(marks.argmax(), marks.shape)))
    return tuple((count - 1) // 2 for count in marks.shape)


def removed_picture(deviations: Array, is_detail: Array | bool = False) -> str:
    """Return what was removed in grey, and in orange where that held detail."""
    levels = _levels(deviations, (-RANGE, RANGE), _REMOVED_GREYS) + _REMOVED_GREYS * is_detail
    palette = np.concatenate([_greys(_REMOVED_GREYS), np.linspace(*_MARKED, _REMOVED_GREYS)])
    return _picture(levels, palette)


def _grey_picture(values: Array, noise: NoiseModel, limits: tuple[float, float]) -> str:
    return _picture(_levels(_shown(values, noise), limits, _GREYS), _greys(_GREYS))


def _shown(values: Array, noise: NoiseModel) -> Array:
    """Return the logarithm under speckle, in which what is not positive is −∞ and so black."""
    if not noise.multiplicative:
        return values
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(values + noise.floor, 0))


def _limits(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite.astype(float), _LIMITS) if finite.size else (0, 0)
    return (low, high) if high > low else (low - 1, high + 1)


def _levels(values: Array, limits: tuple[float, float], count: int) -> Array:
    low, high = limits
    return np.round((count - 1) * (np.clip(values, low, high) - low) / (high - low))


def _greys(count: int) -> Array:
    return np.linspace((0, 0, 0), (255, 255, 255), count)


def _picture(levels: Array, palette: Array) -> str:
    picture = PIL.Image.fromarray(np.nan_to_num(levels, nan=len(palette)).astype(np.uint8))
    picture.putpalette(np.vstack([palette, _NO_DATA]).round().astype(np.uint8).tobytes())
    picture.save(content := io.BytesIO(), "PNG")
    return png_source(content.getvalue())
