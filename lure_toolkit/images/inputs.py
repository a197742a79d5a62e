"""From what a caller gives to `Image` objects, and from results back to the caller's form."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from lure_toolkit.images.axes import Layout
from lure_toolkit.images.bands import Band
from lure_toolkit.images.fills import find_fills
from lure_toolkit.images.forms import Form, form_of
from lure_toolkit.images.image import Image
from lure_toolkit.images.joining import JoinedForm
from lure_toolkit.images.recognition import Declared
from lure_toolkit.images.scales import Scale, check_scale, common_scale
from lure_toolkit.images.survey import notes_on, survey, survey_later


@dataclass(frozen=True, eq=False)
class ImageSet:
    """The images in one argument: an array, a Dataset, a `Scene`, or a list of these.

    Attributes
    ----------
    inputs : tuple
        For each input, its container and its images.
    is_list : bool
        Whether the inputs are those of a list, and were not joined into one.
    notes : tuple of str
        What was made of the values without the caller saying so.
    """

    inputs: tuple[tuple[Form, list[Image]], ...]
    is_list: bool
    notes: tuple[str, ...]

    @property
    def images(self) -> list[Image]:
        """The images that have a band with noise."""
        return [image for _, images in self.inputs for image in images if _has_noise(image)]

    @property
    def scale(self) -> Scale | None:
        """The scale that they share."""
        return common_scale(image.scale for image in self.images)

    @property
    def is_noise_free(self) -> bool:
        """Whether there is nothing to denoise in any image."""
        return all(image.sample.is_noise_free for image in self.images)

    def with_images(self, images: Iterable[Image]) -> ImageSet:
        """Return the set with each of its `images` replaced."""
        new = iter(images)
        inputs = (
            (form, [next(new) if _has_noise(image) else image for image in old])
            for form, old in self.inputs
        )
        return replace(self, inputs=tuple(inputs))

    def computed(self) -> ImageSet:
        """Return the set with its Dask arrays in memory."""
        return self.with_images(
            replace(i, source=i.source.compute()) if i.is_lazy else i for i in self.images
        )

    def held(self) -> ImageSet:
        """Return the set with mosaics in place of the files that are too large to hold."""
        return self.with_images(i if i.is_in_memory else i.sample for i in self.images)

    def pack(self, results: Iterable[Any]) -> Any:
        """Give an array for each of `images` back in the caller's containers."""
        results = iter(results)
        packed = [
            form.pack(images, [next(results) if _has_noise(image) else None for image in images])
            for form, images in self.inputs
        ]
        return packed if self.is_list else packed[0]

    def unpack(self, other: Any) -> list[Image]:
        """Return a result or a clean copy of the input as images with the same axes and bands."""
        others = [other] if isinstance(self.inputs[0][0], JoinedForm) else _as_list(other)
        found: list[tuple[Image, Any]] = []
        for (form, images), given in zip(self.inputs, others, strict=False):
            found += zip(images, form.unpack(given), strict=True)
        if len(others) != len(self.inputs) or any(a.source.shape != b.shape for a, b in found):
            raise ValueError("The other images must match the noisy ones in number and in shape.")
        return [image.with_source(source) for image, source in found if _has_noise(image)]


def open_images(
    given: Any,
    *,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    multiplicative: bool | None = None,
    is_clean: bool = False,
    keeps_pixels: bool = True,
) -> ImageSet:
    """Understand an argument. Of a large image or a Dask array, only windows are read.

    Parameters
    ----------
    given : array_like, Scene, xarray object, list of these, or ImageSet
    scale : {"intensity", "amplitude", "db", "display"}, optional
        By default what the file declares, or else what each band's label and values show.
    channel_axis : int or str, optional
        The number or the name of the axis of bands.
    axes, stack
        As in `denoise`.
    nodata : float, optional
        A value that marks missing pixels.
    multiplicative : bool, optional
        The kind of noise, if it is known. Under additive noise, values are never taken for dB.
    is_clean : bool
        The image has no noise yet.
    keeps_pixels : bool
        Whether the images keep what was read of them, mosaics included. Very many should not.
    """
    if isinstance(given, ImageSet):
        return given
    layout = Layout(channel_axis, axes, stack)
    opened = [*_open_each(given, scale, layout, nodata, multiplicative, is_clean)]
    inputs = tuple(
        (form, [i if keeps_pixels else replace(i, mosaic=None) for i in survey(images, declared)])
        for form, images, declared in opened
    )
    if len({common_scale(i.scale for i in images) or "intensity" for _, images in inputs}) > 1:
        raise ValueError(
            "The images are on different scales, such as dB and linear. Convert them to one "
            "scale, or denoise them one by one."
        )
    notes = (
        note
        for (_, before, _), (_, after) in zip(opened, inputs, strict=True)
        for note in notes_on(before, after, is_scale_stated=scale is not None)
    )
    is_list = isinstance(given, list | tuple) and not stack
    return ImageSet(inputs, is_list, tuple(dict.fromkeys(notes)))


def plain_image(given: Any, channel_axis: int | str | None = None, like: Any = None) -> Image:
    """Return one array with its values as they stand, and its axes in the order of `like`.

    Its gaps are those that it declares, and negative fills. Clean images repeat bright values.
    """
    if hasattr(given, "data_vars"):
        raise TypeError("Give one array here, such as one variable of the Dataset.")
    if hasattr(given, "dims") and {*given.dims} == {*getattr(like, "dims", ())}:
        given = given.transpose(*like.dims)
    (image,) = form_of(given, Layout(channel_axis)).images
    found = [] if image.is_complex else [fill for fill in find_fills(image.stored) if fill < 0]
    return image.with_bands(tuple(Band(fills=(*band.fills, *found)) for band in image.bands))


def transform(
    given: Any,
    function: Callable[[Image, Any], Any],
    *,
    scale: Scale | None,
    layout: Layout,
    nodata: float | None,
    multiplicative: bool | None,
) -> Any:
    """Return ``function(image, survey)`` for each image of one input, in the caller's form.

    Unlike `open_images`, it reads nothing of a Dask array. See `survey_later`.
    """
    given = np.asarray(given) if isinstance(given, list | tuple) and not layout.stack else given
    ((form, images, declared),) = _open_each(given, scale, layout, nodata, multiplicative)
    images, surveys = survey_later(images, declared)
    each = zip(images, surveys, strict=True)
    return form.pack(images, [function(*pair) if _has_noise(pair[0]) else None for pair in each])


def _open_each(
    given: Any,
    scale: Scale | None,
    layout: Layout,
    nodata: float | None,
    multiplicative: bool | None,
    is_clean: bool = False,
) -> Iterator[tuple[Form, list[Image], Declared]]:
    """Yield each input's container, its images as they are labelled, and what was declared."""
    if not isinstance(nodata, Real | None):
        raise ValueError(f"nodata must be a number, such as -9999, not {nodata!r}.")
    if layout.stack not in (None, True, False):
        raise ValueError(f"stack must be True, False or None, not {layout.stack!r}.")
    forms: Iterable[Form] = (form_of(one, layout) for one in _as_list(given))
    if layout.stack and isinstance(given, list | tuple):
        forms = [JoinedForm(_as_list(given), layout)]
    for form in forms:
        check_scale(scale or form.scale, multiplicative=multiplicative)
        images = form.images
        if nodata is not None:
            images = [_with_fill(image, float(nodata)) for image in images]
        yield form, images, Declared(scale or form.scale, multiplicative, is_clean)


def _with_fill(image: Image, fill: float) -> Image:
    return replace(image, bands=tuple(replace(b, fills=(*b.fills, fill)) for b in image.bands))


def _as_list(given: Any) -> list[Any]:
    """Return the inputs: an array is one, and a list or a tuple is several."""
    if not isinstance(given, list | tuple):
        return [given]
    if not given or not all(getattr(one, "shape", hasattr(one, "data_vars")) for one in given):
        raise ValueError("A list must hold one or more images, each an array.")
    return list(given)


def _has_noise(image: Image) -> bool:
    return any(band.has_noise for band in image.bands)
