"""Which axis of an array holds its times, slices, bands, rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

ORDER = "TZCYX"
"""Times, slices, bands (channels), rows and columns: the order of the axes inside the toolkit."""

_MOST_CHANNELS = 4  # a last axis no longer than this is taken for colours
_NAMES = {
    "T": "t time times date dates datetime frame frames",
    "Z": "z slice slices depth level",
    "C": "c band bands channel channels colour color rgb variable pol polarisation polarization",
    "Y": "y row rows line lines height lat latitude northing azimuth projection_y_coordinate",
    "X": "x col cols column columns sample samples pixel pixels width lon longitude easting range "
    "ground_range slant_range projection_x_coordinate",
}
_LABEL_OF_NAME = {name: label for label, names in _NAMES.items() for name in names.split()}
_ALL = slice(None)


class Window(NamedTuple):
    """A box within an image. By default it spans the whole of each axis."""

    times: slice = _ALL
    slices: slice = _ALL
    bands: slice = _ALL
    rows: slice = _ALL
    columns: slice = _ALL


class Layout(NamedTuple):
    """What the caller has said about the axes. These are the options of `denoise`."""

    channel_axis: int | str | None = None
    axes: str | None = None
    stack: bool | None = None


@dataclass(frozen=True)
class Axes:
    """The meaning of each axis of the caller's array.

    Attributes
    ----------
    labels : str
        One letter of `ORDER` for each axis, such as "YXC" for a colour picture.
    is_guess : bool
        Whether nothing said what the axes before the rows are, so that slices may be bands.
    holds_variables : bool
        Whether the first axis joins the variables of a Dataset, which the caller knows one by one.
    stack : bool or None
        Whether the planes show one scene. None means that they may, and the data decide.
    """

    labels: str
    is_guess: bool = False
    holds_variables: bool = False
    stack: bool | None = False

    def shape_of(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the five lengths in `ORDER`, with 1 for an axis that the array lacks."""
        lengths = dict(zip(self.labels, shape, strict=True))
        return tuple(lengths.get(label, 1) for label in ORDER)

    def index(self, window: Window) -> tuple[slice, ...]:
        """Return the index that cuts a window out of the caller's array."""
        return tuple(window[ORDER.index(label)] for label in self.labels)

    def to_order(self, array: Any) -> Any:
        """Return a view of the caller's array with five axes, in `ORDER`."""
        turn, _, added, _ = self._moves
        return array.transpose(turn)[added]

    def from_order(self, array: Any) -> Any:
        """Undo `to_order`."""
        _, turn_back, _, dropped = self._moves
        return array[dropped].transpose(turn_back)

    @cached_property
    def _moves(self) -> tuple[Any, ...]:
        present = [label for label in ORDER if label in self.labels]
        return (
            [self.labels.index(label) for label in present],
            [present.index(label) for label in self.labels],
            tuple(_ALL if label in present else None for label in ORDER),
            (*(_ALL if label in present else 0 for label in ORDER), ...),
        )


def find_axes(shape: Sequence[int], layout: Layout, labelled: Any = None) -> Axes:
    """Label the axes as stated, or else by their names and coordinates, or by their position.

    Parameters
    ----------
    shape : tuple of int
    layout : Layout
    labelled : xarray.DataArray, optional
        The array, if it has names and coordinates.
    """
    if layout.axes is not None:
        return Axes(_stated_labels(layout, shape), stack=layout.stack)
    names = () if labelled is None else labelled.dims
    hints = tuple(_label_of(name, labelled.coords) for name in names)
    return replace(_find_axes(tuple(shape), layout.channel_axis, names, hints), stack=layout.stack)


def _stated_labels(layout: Layout, shape: Sequence[int]) -> str:
    labels = str(layout.axes).upper()
    if layout.channel_axis is not None:
        raise ValueError("Give axes or channel_axis, but not both. In axes, C marks the channels.")
    if (
        not len(labels) == len({*labels} & {*ORDER}) == len(shape)
        or "X" not in labels
        or 0 in shape
    ):
        raise ValueError(
            f"axes must have one letter for each axis of the shape {tuple(shape)}, and not "
            f"{layout.axes!r}: T for times, Z for slices, C for channels, Y for rows and X for "
            "columns, each at most once."
        )
    return labels


@lru_cache
def _find_axes(
    shape: tuple[int, ...],
    channel_axis: int | str | None,
    names: tuple[Any, ...],
    hints: tuple[str | None, ...],
) -> Axes:
    found: dict[str, int] = {}
    if channel_axis is not None:
        found["C"] = _axis_number(channel_axis, names, shape)
    for axis, label in enumerate(hints):
        if label and axis not in found.values():
            found.setdefault(label, axis)

    def unlabelled() -> list[int]:
        return [axis for axis in range(len(shape)) if axis not in found.values()]

    lacking = [label for label in "YX" if label not in found]
    is_last_free = len(unlabelled()) > len(lacking) and len(shape) - 1 in unlabelled()
    if "C" not in found and len(shape) > 2 and is_last_free and shape[-1] <= _MOST_CHANNELS:
        found["C"] = len(shape) - 1
    # A plane comes first: its rows may be a B-scan's depth, an M-mode's time or a probe's channels.
    for label in "ZTC" if channel_axis is None else "ZT":
        if len(unlabelled()) < len(lacking):
            found.pop(label, None)
    found |= dict(zip(lacking[::-1], unlabelled()[::-1], strict=False))
    if "X" not in found and "Y" in found:  # a signal is one row
        found["X"] = found.pop("Y")
    is_guess = bool(unlabelled()) and not {"Z", "C"} & {*found}
    spare = [label for label in ("ZTC" if names else "ZT") if label not in found]
    found |= dict(zip(spare, unlabelled()[::-1], strict=False))
    if unlabelled() or 0 in shape or (len(shape) > 4 and not names):
        raise ValueError(
            f"An array of shape {tuple(shape)} is no image: give a signal, a 2-D image or a "
            "stack of them, with or without channels."
        )
    return Axes("".join(sorted(found, key=found.__getitem__)), is_guess)


def _label_of(name: Any, coordinates: Any) -> str | None:
    """Read an axis's meaning from its CF attributes, its name or the type of its coordinate."""
    coordinate = coordinates.variables.get(name)
    attributes = {} if coordinate is None else coordinate.attrs
    for word in (attributes.get("axis"), attributes.get("standard_name"), name):
        if label := _LABEL_OF_NAME.get(str(word).lower()):
            return label
    kind = "" if coordinate is None else coordinate.dtype.kind
    return {"M": "T", "U": "C", "S": "C", "T": "C", "O": "C"}.get(kind)


def _axis_number(axis: int | str, names: Sequence[Any], shape: Sequence[int]) -> int:
    if isinstance(axis, str):
        if axis not in names:
            known = f"its axes are {', '.join(map(str, names))}" if names else "give its number"
            raise ValueError(f"The image has no axis named {axis!r}; {known}.")
        return names.index(axis)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"channel_axis={axis} is no axis of the shape {tuple(shape)}.")
    return axis % len(shape)
