"""Figures from plain arrays. They need no screen; a notebook shows them, and ``savefig`` stores."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lure_toolkit.arrays import Array

_PANEL_INCHES = 3.6


def side_by_side(images: Mapping[str, Array], limits: tuple[float, float] | None = None) -> Figure:
    """Show 2-D images on one grey scale, by default that of the last; missing pixels in blue."""
    last = [*images.values()][-1]
    low, high = limits or np.nanpercentile(last, [0.5, 99.5])
    height = 1.25 * _PANEL_INCHES * np.clip(last.shape[0] / last.shape[1], 0.4, 1.5) + 0.3
    figure = Figure((1.25 * _PANEL_INCHES * len(images), height), layout="constrained")
    for axes, (title, image) in zip(
        figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True
    ):
        axes.imshow(
            image, "gray", vmin=low, vmax=high, aspect="equal" if min(image.shape) > 1 else "auto"
        )
        axes.set(facecolor="#a9c4dd", xticks=[], yticks=[])
        axes.set_title(title, parse_math=False)
    return figure


def tuning_curves(
    trials: Sequence[tuple[Mapping[str, Any], float]], chosen: Mapping[str, Any]
) -> Figure:
    """Plot the risks of (parameters, risk) trials against each parameter, and mark the choice."""
    columns: dict[str, list[Any]] = {}
    for params in [*(params for params, _ in trials), chosen]:
        for name in trials[0][0]:
            value = params[name]
            parts = (
                enumerate(value, 1)
                if isinstance(value, tuple) and _numeric(value)
                else [("", value)]
            )
            for part, number in parts:
                columns.setdefault(f"{name} {part}".strip(), []).append(number)
    risks = np.array([risk for _, risk in trials])
    count = max(len(columns), 1)
    figure = Figure((max(_PANEL_INCHES * count, 5), 3.2), layout="constrained")
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for axes, (name, values) in zip(panels, columns.items(), strict=False):
        if not _numeric(values):
            values = [str(value) for value in values]
        elif 0 < 10 * min(values) <= max(values):
            axes.set_xscale("log")
        axes.scatter(values[:-1], risks, s=18, label="trials")
        axes.axvline(values[-1], color="C3", linewidth=1, label="chosen")
        axes.set_xlabel(name, parse_math=False)
    if 0 < 10 * risks.min() <= risks.max():
        panels[0].set_yscale("log")
    panels[0].set_ylabel("estimated risk")
    if columns:
        panels[0].legend()
    return figure


def histograms(samples: Mapping[str, Array], label: str) -> Figure:
    """Draw the densities of several samples over each other."""
    figure = Figure((1.25 * _PANEL_INCHES, 3.2), layout="constrained")
    axes = figure.subplots()
    low, high = np.percentile(np.concatenate([*samples.values()]), [0.05, 99.8])
    for name, values in samples.items():
        axes.hist(values, 60, range=(low, high), density=True, histtype="step", label=name)
    axes.set(xlabel=label, yticks=[])
    axes.legend()
    return figure


def _numeric(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
