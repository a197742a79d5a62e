"""What was removed from one plane, beside what the noise model would have added."""

from typing import Any

import numpy as np

from lure_toolkit import plots
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream
from lure_toolkit.workflows.pages import embed
from lure_toolkit.workflows.report.excerpts import LAYERS, Excerpts
from lure_toolkit.workflows.report.inspection import Inspection
from lure_toolkit.workflows.report.pictures import removed_picture
from lure_toolkit.workflows.report.removed import in_deviations

_SIDE = 192  # of the picture of simulated noise


def simulation_content(inspection: Inspection, excerpts: Excerpts) -> dict[str, Any] | None:
    """Compare the two on the full-size picture with the most noisy pixels, if any has some."""
    full_size = excerpts.views[1:] or excerpts.views
    view, at = max(
        ((view, at) for view in full_size for at in np.ndindex(view.pixels.shape[1:4])),
        key=lambda pair: np.isfinite(pair[0].plane(pair[1])[LAYERS.index("deviations")]).sum(),
    )
    position = tuple(numbers[n] for numbers, n in zip(excerpts.chosen, at, strict=True))
    noise = inspection.noise_of(position)
    before, after, deviations, _ = view.plane(at).astype(float)
    is_possible = after + noise.floor > 0 if noise.multiplicative else np.isfinite(after)
    if not (valid := is_possible & ~np.isnan(deviations)).any():
        return None
    flat = np.full((_SIDE, _SIDE), np.median(after[valid]))
    after = np.where(valid, after, flat[0, 0])
    rng = stream(0, "report")
    remove, name = (np.divide, "ratio") if noise.multiplicative else (np.subtract, "difference")
    inputs = {"this result": before, "simulated noise": noise.corrupt_planes(after, rng)}
    residuals = {
        label: np.where(valid, remove(values + noise.floor, after + noise.floor), np.nan)
        for label, values in inputs.items()
    }
    return {
        "name": name,
        "where": inspection.where(position),
        "window": None
        if len(excerpts.views) == 1
        else [v is view for v in full_size].index(True) + 1,
        "picture": removed_picture(in_deviations(noise.corrupt_planes(flat, rng), flat, noise)),
        "histogram": embed(plots.histograms({k: v[valid] for k, v in residuals.items()}, name)),
        "statistics": {label: _statistics(values) for label, values in residuals.items()},
    }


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
