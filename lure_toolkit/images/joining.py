"""Separate images of one scene, joined into a stack and split again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lure_toolkit.images.axes import Layout
from lure_toolkit.images.forms import Form, form_of
from lure_toolkit.images.image import Image, is_lazy
from lure_toolkit.images.scales import Scale


class JoinedForm:
    """A list of co-registered inputs, as the frames of one. Each result has its input's form."""

    def __init__(self, given: Sequence[Any], layout: Layout) -> None:
        self._forms: list[Form] = [form_of(one, layout) for one in given]
        first = self._forms[0]
        for number, (one, form) in enumerate(zip(given, self._forms, strict=True)):
            if difference := _difference(first, form) or _other_place(given[0], one):
                raise ValueError(
                    f"{_name(one, number)} cannot join the stack: its {difference} that of "
                    f"{_name(given[0], 0)}. Resample all to one grid, or denoise them apart."
                )
        self.images = [*map(_joined, zip(*(form.images for form in self._forms), strict=True))]
        self.scale: Scale | None = next(filter(None, (f.scale for f in self._forms)), None)

    def pack(self, images: list[Image], results: list[Any]) -> list[Any]:
        """Return a result for each input."""
        packed = []
        for number, form in enumerate(self._forms[: images[0].source.shape[0]]):  # a mosaic has few
            own = [replace(o, bands=i.bands) for o, i in zip(form.images, images, strict=True)]
            parts = [
                result if result is None else result[number].astype(image.result_type, copy=False)
                for result, image in zip(results, own, strict=True)
            ]
            packed.append(form.pack(own, parts))
        return packed

    def unpack(self, other: Any) -> list[Any]:
        """Undo `pack`."""
        if len(other) != len(self._forms):
            raise ValueError("The other images must match the noisy ones in number and in shape.")
        each = (form.unpack(one) for form, one in zip(self._forms, other, strict=True))
        return [*map(_stacked, zip(*each, strict=True))]


def _name(given: Any, number: int) -> str:
    return str(getattr(given, "path", None) or f"image {number + 1}")


def _difference(first: Form, other: Form) -> str | None:
    shapes = ([image.source.shape for image in form.images] for form in (first, other))
    if next(shapes) != (own := next(shapes)):
        return f"shape {own[0]} differs from"
    if len({first.scale, other.scale} - {None}) > 1:
        return f"scale, {other.scale}, differs from"
    for one, two in zip(first.images, other.images, strict=True):
        if one.axes != two.axes:
            return "order of axes differs from"
        ours, theirs = ([band.name for band in image.bands] for image in (one, two))
        if ours != theirs and {*ours} == {*theirs}:
            return "order of bands differs from"
        if [(b.gain, b.offset) for b in one.bands] != [(b.gain, b.offset) for b in two.bands]:
            return "scale_factor or add_offset differs from"
    return None


def _other_place(first: Any, other: Any) -> str | None:
    """Compare where on the ground two files, or two xarray objects, lie."""
    if hasattr(first, "lies_on") and hasattr(other, "lies_on"):
        return None if other.lies_on(first) else "georeferencing differs from"
    ours, theirs = (getattr(one, "indexes", {}) for one in (first, other))
    for name in ours.keys() & theirs.keys():
        if ours[name].dtype.kind == "f" and len(ours[name]) > 1:
            step = np.abs(np.diff(ours[name])).min()
            if not np.allclose(ours[name], theirs[name], rtol=0, atol=step / 10):
                return f"coordinate {name} differs from"
    return None


def _joined(images: Sequence[Image]) -> Image:
    first = images[0]
    if (label := next((c for c in "TZ" if c not in first.axes.labels), None)) is None:
        raise ValueError("These images have both times and slices, so they cannot be stacked.")
    bands = (
        replace(each[0], fills=tuple(dict.fromkeys(fill for band in each for fill in band.fills)))
        for each in zip(*(image.bands for image in images), strict=True)
    )
    axes = replace(first.axes, labels=label + first.axes.labels, holds_variables=False)
    return Image(_stacked([image.source for image in images]), axes, tuple(bands))


def _stacked(sources: Sequence[Any]) -> Any:
    if all(isinstance(source, np.ndarray) or is_lazy(source) for source in sources):
        return (np.ma if any(map(np.ma.isMaskedArray, sources)) else np).stack(sources)
    dtype = np.result_type(*(source.dtype for source in sources))
    return _Stacked(sources, (len(sources), *sources[0].shape), dtype)


@dataclass(frozen=True)
class _Stacked:
    """Arrays that stay in their files until a window of them is asked for."""

    sources: Sequence[Any]
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.stack([source[index[1:]] for source in self.sources[index[0]]])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array([*map(np.asarray, self.sources)], dtype)
