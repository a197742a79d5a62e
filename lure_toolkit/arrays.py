"""Users' arrays as stacks of 2-D planes, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_MOST_CHANNELS = 4


def as_image(image: Any) -> Array:
    """Return floats in the image's own units, with NaN wherever there is no data.

    Single precision and complex values stay as they are; all else becomes float64. The result may
    share memory with `image`.
    """
    values = np.asarray(image)
    if values.dtype.kind not in "buifc":
        raise TypeError(f"An image must be an array of numbers, not {values.dtype} values.")
    if values.size == 0 or values.ndim > 4:
        raise ValueError(
            f"An array of shape {values.shape} is no image: give a signal, a 2-D image or a "
            "stack of them, with or without channels."
        )
    if values.dtype.kind != "c":
        values = values.astype(np.float32 if values.dtype == np.float32 else float, copy=False)
    missing = np.isinf(values)
    if np.ma.isMaskedArray(image):
        missing |= np.ma.getmaskarray(image)
    return np.where(missing, np.nan, values) if missing.any() else values


def as_images(images: Any) -> list[Any]:
    """Return a list of images: an array is one image, and a list or a tuple is several."""
    if not isinstance(images, list | tuple):
        return [images]
    if not images or not all(hasattr(image, "shape") and image.shape for image in images):
        raise ValueError("A list must hold one or more images, each an array.")
    return list(images)


def stacked(planes: list[Array]) -> Array:
    """Do as ``np.stack`` does, but spare a single plane the copy."""
    return planes[0][None] if len(planes) == 1 else np.stack(planes)


def like(image: Any, values: Array) -> Any:
    """Return `values` in the kind of container that `image` came in."""
    if np.ma.isMaskedArray(image):
        return np.ma.masked_invalid(values)
    if hasattr(image, "coords"):  # xarray
        return image.copy(data=values)
    return values


def is_lazy(image: Any) -> bool:
    """Whether this is a Dask array, or an xarray object that holds one."""
    return getattr(image, "__dask_graph__", lambda: None)() is not None


def output_type(dtype: DTypeLike) -> type:
    """Return the type of a result: single precision only for such an input."""
    return np.float32 if dtype in (np.float32, np.complex64) else np.float64


@dataclass(frozen=True)
class Layout:
    """Where the rows, columns and channels of an array lie."""

    shape: tuple[int, ...]
    channel_axis: int | None = None

    @classmethod
    def of(cls, image: Any, channel_axis: int | None = None) -> "Layout":
        """Return the layout of `image`. A last axis of at most four is taken for channels."""
        shape = np.shape(image)
        if channel_axis is None:
            channel_axis = getattr(image, "channel_axis", None)
        if channel_axis is None and len(shape) > 2 and shape[-1] <= _MOST_CHANNELS:
            channel_axis = -1
        if channel_axis is not None and not -len(shape) <= channel_axis < len(shape):
            raise ValueError(f"channel_axis={channel_axis} is no axis of the shape {shape}.")
        return cls(shape, channel_axis)

    @property
    def plane_axes(self) -> list[int]:
        """The axes of the rows and the columns; a signal has only one."""
        axes = list(range(len(self.shape)))
        if self.channel_axis is not None:
            del axes[self.channel_axis]
        return axes[-2:]

    @property
    def plane_shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return (1, 1, *(self.shape[axis] for axis in self.plane_axes))[-2:]

    def split(self, image: Array) -> Array:
        """Return one contiguous (planes, rows, columns) array. A signal is a single row."""
        if self.channel_axis is not None:
            image = np.moveaxis(image, self.channel_axis, 0)
        return np.ascontiguousarray(image).reshape(-1, *self.plane_shape)

    def join(self, planes: Array) -> Array:
        """Undo `split`."""
        if self.channel_axis is None:
            return planes.reshape(self.shape)
        others = list(self.shape)
        channels = others.pop(self.channel_axis)
        return np.moveaxis(planes.reshape(channels, *others), 0, self.channel_axis)
