"""Figures from plain arrays. They need no screen: ``savefig`` stores one, and ``show`` opens it."""

import io
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import figure as figures
from matplotlib.patches import Rectangle

from lure_toolkit.runtime.backends import Array

_PANEL_INCHES = 3.6
_MOST_ACROSS = 5
_COLOURS = "gold", "deepskyblue", "red", "limegreen"


class Figure(figures.Figure):
    """A figure that pyplot hears of only when it is shown. A notebook draws it."""

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        canvas = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas
        canvas.figure = self
        self.set_canvas(canvas)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=120)
        return picture.getvalue()


def side_by_side(images: Mapping[str, Array], limits: tuple[float, float] | None = None) -> Figure:
    """Show 2-D images on one grey scale, by default that of the last; missing pixels in blue."""
    last = [*images.values()][-1]
    low, high = limits or np.nanpercentile(last, [0.5, 99.5])
    height = 1.25 * _PANEL_INCHES * np.clip(last.shape[0] / last.shape[1], 0.4, 1.5) + 0.3
    figure = Figure((1.25 * _PANEL_INCHES * len(images), height), layout="constrained")
    for axes, (title, image) in zip(
        figure.subplots(1, len(images), squeeze=False)[0], images.items(), strict=True
    ):
        _show(axes, image, (low, high), title)
    return figure


def with_zooms(
    panels: Sequence[tuple[str, Array]],
    zoom: tuple[slice, ...],
    limits: tuple[float, float],
    marks: Mapping[str, Any] | None = None,
) -> Figure:
    """Show titled images, each over a crop. The first has the crop and `marks` outlined."""
    lines = math.ceil(len(panels) / _MOST_ACROSS)
    across, first = math.ceil(len(panels) / lines), panels[0][1]
    heights = [np.clip(a.shape[0] / a.shape[1], 0.3, 1.5) for a in (first, first[zoom])]
    figure = Figure((2.9 * across, lines * (2.9 * sum(heights) + 0.3)), layout="constrained")
    grid = figure.add_gridspec(2 * lines, across, height_ratios=heights * lines)
    for index, (title, image) in enumerate(panels):
        line, column = divmod(index, across)
        _show(figure.add_subplot(grid[2 * line, column]), image, limits, title)
        _show(figure.add_subplot(grid[2 * line + 1, column]), image[zoom], limits, "")
    for colour, (label, box) in zip(
        _COLOURS, {"crop": zoom, **(marks or {})}.items(), strict=False
    ):
        if isinstance(box, tuple):
            (top, bottom, _), (left, right, _) = map(
                slice.indices, box, first.shape[:2], strict=False
            )
            corner, sides = (left - 0.5, top - 0.5), (right - left, bottom - top)
            figure.axes[0].add_patch(
                Rectangle(corner, *sides, fill=False, color=colour, label=label)
            )
    figure.legend(loc="outside lower left", ncols=len(_COLOURS), frameon=False)
    return figure


def _show(axes: Any, image: Array, limits: tuple[float, float], title: str) -> None:
    aspect = "equal" if min(image.shape[:2]) > 1 else "auto"
    axes.imshow(image, "gray", vmin=limits[0], vmax=limits[1], aspect=aspect)
    axes.set(facecolor="#a9c4dd", xticks=[], yticks=[])
    axes.set_title(title, parse_math=False)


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
            axes.tick_params("x", which="minor", labelbottom=False)  # they would overlap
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
