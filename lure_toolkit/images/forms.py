"""The containers that inputs come in: taking them apart, and giving results back in them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Protocol

import numpy as np

from lure_toolkit.images.axes import ORDER, Axes, Layout, find_axes
from lure_toolkit.images.bands import Band
from lure_toolkit.images.covariance import find_matrix
from lure_toolkit.images.image import Image, is_lazy
from lure_toolkit.images.pairs import Pairs
from lure_toolkit.images.scales import Scale

_FILL_ATTRIBUTES = "_FillValue", "missing_value", "nodata", "nodatavals"
_FLAG_ATTRIBUTES = {"flag_values", "flag_masks", "flag_meanings"}
_SHORTEST_SIDE = 5  # of a variable on a grid of its own; bounds of cells have sides up to four


class Form(Protocol):
    """One input as the caller gave it.

    Attributes
    ----------
    images : list of Image
        Its arrays, with what their labels say. No pixel has been looked at.
    scale : str or None
        The scale that its file declares.
    """

    images: list[Image]
    scale: Scale | None

    def pack(self, images: list[Image], results: list[Any]) -> Any:
        """Return one result for each image in the caller's container."""

    def unpack(self, other: Any) -> list[Any]:
        """Undo `pack`, for a result or a clean image in the same container."""


def form_of(given: Any, layout: Layout) -> Form:
    """Return the form of an array, a masked array, an xarray object or a `Scene`."""
    if hasattr(given, "data_vars"):
        return _DatasetForm(_with_complex_variables(given), layout)
    if hasattr(given, "coords"):
        return _DataArrayForm(_with_complex_bands(given, layout), layout)
    return _ArrayForm(given, layout)


class _ArrayForm:
    """An array, or a `Scene`, which gives an array back."""

    def __init__(self, given: Any, layout: Layout) -> None:
        is_scene = hasattr(given, "pixels")
        source = given.pixels if is_scene else given if is_lazy(given) else np.asanyarray(given)
        source = np.asarray(source) if isinstance(source, np.matrix) else source
        if is_scene and layout.channel_axis is None and layout.axes is None:
            declared = getattr(given, "axes", None)
            layout = Layout(None if declared else given.channel_axis, declared, layout.stack)
        axes = find_axes(_checked(source).shape, layout)
        count, labelled = axes.shape_of(source.shape)[2], given.bands if is_scene else ()
        self.images = [
            Image(source, axes, labelled if len(labelled) == count else (Band(),) * count)
        ]
        self.scale: Scale | None = given.scale if is_scene else None
        self._given = given

    def pack(self, images: list[Image], results: list[Any]) -> Any:
        if not np.ma.isMaskedArray(self._given):
            return results[0]
        masked = np.ma.masked_invalid(results[0])
        masked.fill_value = np.real(self._given.fill_value)
        return masked

    def unpack(self, other: Any) -> list[Any]:
        return [_ArrayForm(other, Layout()).images[0].source]


class _DataArrayForm:
    scale: Scale | None = None

    def __init__(self, given: Any, layout: Layout) -> None:
        self._given, self.images = given, [labelled_image(given, layout)]

    def pack(self, images: list[Image], results: list[Any]) -> Any:
        return self._given.copy(data=results[0])

    def unpack(self, other: Any) -> list[Any]:
        return [_data_like(other, self._given)]


class _DatasetForm:
    """Variables with the same axes and number type become the bands of one image."""

    scale: Scale | None = None

    def __init__(self, given: Any, layout: Layout) -> None:
        if not isinstance(layout.channel_axis, str | None) or layout.axes is not None:
            raise ValueError("The axes of a Dataset have no order, so give channel_axis as a name.")
        plain = layout._replace(channel_axis=None)
        numeric = {n: v for n, v in given.data_vars.items() if v.dtype.kind in "buifc" and v.ndim}
        images = {
            name: labelled_image(
                variable, layout if layout.channel_axis in variable.dims else plain
            )
            for name, variable in numeric.items()
            if variable.size and variable.ndim <= len(ORDER)
        }
        if not images:
            raise ValueError("The Dataset holds no image: none of its variables is an array.")
        if find_matrix([image.bands[0] for image in images.values()]) and (
            name := next((name for name, image in images.items() if image.is_complex), None)
        ):
            raise ValueError(f"Split the matrix element {name} into {name}_real and {name}_imag.")
        grid = max((image.shape[3:] for image in images.values()), key=np.prod)
        groups = defaultdict(list)
        for name, image in images.items():
            if image.shape[3:] == grid or min(image.shape[3:]) >= _SHORTEST_SIDE:
                own = name if "C" in image.axes.labels else None
                groups[own, numeric[name].dims, image.source.dtype, image.is_lazy].append(name)
        self._given, self._groups = given, [*groups.values()]
        self.images = [_joined([images[name] for name in names]) for names in self._groups]

    def pack(self, images: list[Image], results: list[Any]) -> Any:
        packed = self._given.copy()
        for names, image, result in zip(self._groups, images, results, strict=True):
            for index, name in enumerate(names):
                bands = (
                    image.bands[index : index + 1] if image.axes.holds_variables else image.bands
                )
                if any(band.has_noise for band in bands):
                    data = result[index] if image.axes.holds_variables else result
                    packed[name] = self._given[name].copy(data=data)
        return packed

    def unpack(self, other: Any) -> list[Any]:
        arrays = []
        for names, image in zip(self._groups, self.images, strict=True):
            own = [self._given[name] for name in names]
            each = [_data_like(other.get(variable.name, variable), variable) for variable in own]
            arrays.append(np.stack(each) if image.axes.holds_variables else each[0])
        return arrays


def _with_complex_variables(dataset: Any) -> Any:
    """Return a Dataset with one complex variable in place of each pair such as i_VV and q_VV."""
    names = [*dataset.data_vars]
    pairs = Pairs.among([Band(str(name)) for name in names])
    for real, imaginary in pairs.partners.items():
        i, q = dataset[names[real]], dataset[names[imaginary]]
        dataset = dataset.drop_vars([i.name, q.name]).assign({pairs.name_of(real): _complex(i, q)})
    return dataset


def _with_complex_bands(array: Any, layout: Layout) -> Any:
    """Return a DataArray whose bands are all such pairs as a complex one with half as many."""
    if array.ndim < 3 or array.dtype.kind not in "if":
        return array
    image = labelled_image(array, layout)
    if len((pairs := Pairs.among(image.bands)).kept) != len(pairs.partners):
        return array
    axis = array.dims[image.axes.labels.index("C")]
    i, q = (array.isel({axis: [*part]}) for part in (pairs.partners, pairs.partners.values()))
    return _complex(i, q).assign_coords({axis: [*map(pairs.name_of, pairs.partners)]})


def _complex(real: Any, imaginary: Any) -> Any:
    """Join two parts. Where xarray has masked a fill value of 0 in only one of them, it is 0."""
    i, q = real.variable, imaginary.variable
    values = (i.fillna(0) + np.complex64(1j) * q.fillna(0)).where(i.notnull() | q.notnull())
    joined = real.copy(data=values.data).drop_encoding().assign_attrs(units="amplitude")
    joined.attrs.pop("long_name", None)
    return joined


def _joined(variables: list[Image]) -> Image:
    if "C" in (first := variables[0]).axes.labels:
        return first
    source = np.stack([variable.source for variable in variables])
    axes = Axes("C" + first.axes.labels, holds_variables=True, stack=first.axes.stack)
    return Image(source, axes, tuple(variable.bands[0] for variable in variables))


def _data_like(other: Any, labelled: Any) -> Any:
    """Return the values of an array, with its axes in the order of `labelled` if it names them."""
    if not hasattr(other, "coords"):
        return np.asanyarray(other)
    return (other.transpose(*labelled.dims) if {*other.dims} == {*labelled.dims} else other).data


def labelled_image(array: Any, layout: Layout) -> Image:
    """Return the image of a DataArray, with the names, units and fills of its bands."""
    axes, attributes = find_axes(_checked(array).shape, layout, array), array.attrs
    count = axes.shape_of(array.shape)[2]
    names = _for_each_band(attributes.get("long_name"), count, shared=False)
    dimension = array.dims[axes.labels.index("C")] if "C" in axes.labels else None
    if dimension in array.coords and array[dimension].dtype.kind in "USTO":
        names = [str(name) for name in array[dimension].values]
    elif array.name is not None and (count == 1 or not any(names)):
        names = [str(array.name)] * count
    is_flags = _FLAG_ATTRIBUTES & {*attributes} or array.dtype == bool
    units = _for_each_band("flag" if is_flags else attributes.get("units"), count, shared=True)
    fills = (fill for key in _FILL_ATTRIBUTES for fill in np.ravel(attributes.get(key, [])))
    band = Band(
        fills=tuple(float(f) for f in fills if isinstance(f, Real) and np.isfinite(float(f))),
        gain=_number(attributes, "scale_factor") or 1.0,
        offset=_number(attributes, "add_offset"),
    )
    bands = (replace(band, name=n, unit=unit) for n, unit in zip(names, units, strict=True))
    return Image(array.data if is_lazy(array) else array.values, axes, tuple(bands))


def _for_each_band(texts: Any, count: int, *, shared: bool) -> list[str | None]:
    """Read an attribute that rioxarray gives as one text, or as one for each band."""
    if isinstance(texts, tuple | list) and len(texts) == count:
        return [text and str(text) for text in texts]
    return [texts if isinstance(texts, str) and (shared or count == 1) else None] * count


def _number(attributes: Mapping[str, Any], key: str) -> float:
    return float(value) if isinstance(value := attributes.get(key), Real) else 0.0


def _checked(array: Any) -> Any:
    if array.dtype.kind not in "buifc":
        advice = " To read a file, use lure_toolkit.read." if not array.ndim else ""
        raise TypeError(f"An image must be an array of numbers, not {array.dtype} values.{advice}")
    return array
