"""A region of rows and columns that a caller has picked."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from lure_toolkit.images.axes import Window
from lure_toolkit.images.image import Image


def crop_to_region(image: Image, region: Any) -> Image:
    """Return the part of an image that two slices or a boolean mask pick. Only it is read."""
    region, shape = as_rows_and_columns(image, region), image.shape[3:]
    inside = None
    try:
        if isinstance(region, tuple) and [*map(_is_span, region)] == [True, True]:
            box = [slice(*span.indices(n)[:2]) for span, n in zip(region, shape, strict=True)]
        else:
            inside = np.zeros(shape, np.int8)
            inside[region] = 1
            box = ndimage.find_objects(inside)[0]
    except IndexError:
        box = [slice(0, 0)]
    if any(span.start >= span.stop for span in box):
        raise ValueError(f"region must be two slices, or a boolean mask, that lie within {shape}.")
    crop = image.crop(Window(rows=box[0], columns=box[1]))
    if inside is None:
        return crop
    stored = np.where(inside[*box], crop.stored, np.nan)
    return replace(crop, source=crop.axes.from_order(stored))


def as_rows_and_columns(image: Image, region: Any) -> Any:
    """Return a region that indexes the caller's plane as one of (rows, columns)."""
    region = (region, slice(None)) if isinstance(region, slice) else region
    if "X" in image.axes.labels.partition("Y")[2] or "Y" not in image.axes.labels:
        return region
    return (*region, slice(None))[1::-1] if isinstance(region, tuple) else np.transpose(region)


def _is_span(index: Any) -> bool:
    return isinstance(index, slice) and index.step in (None, 1)
