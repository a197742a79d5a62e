"""Looking at the pixels of one input, or at a sample of them, to complete its bands."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from lure_toolkit.images.axes import ORDER, Axes
from lure_toolkit.images.bands import Band
from lure_toolkit.images.image import Image
from lure_toolkit.images.recognition import Declared, differ_in_noise, recognise
from lure_toolkit.images.sampling import MOSAIC_SIDE, make_mosaic, mosaic_places

_MOST_GUESSED_BANDS = 16  # a longer axis without a name holds slices
_QUICK_SIDE = 128  # a mosaic that only recognises bands needs fewer pixels than one for tuning
_LATER_SIDE, _LATER_WINDOWS = 512, 16


def survey(images: list[Image], declared: Declared, side: int = MOSAIC_SIDE) -> list[Image]:
    """Return the images of one input with their bands recognised, and mosaics of the large ones.

    An axis without a name holds bands if its planes differ in kind or in noise, and else slices.
    """
    if len(images) == 1 and (as_bands := _slices_as_bands(images[0])) is not images[0]:
        (surveyed,) = _survey([as_bands], declared, side)
        kinds = zip(surveyed.bands, _stored_bands(surveyed.sample), strict=True)
        varied = [(band, values) for band, values in kinds if _varies(values)]
        if len({(band.scale, band.has_noise) for band, _ in varied}) > 1 or differ_in_noise(varied):
            return [surveyed]
    return _survey(images, declared, side)


def _survey(images: list[Image], declared: Declared, side: int = MOSAIC_SIDE) -> list[Image]:
    images = [replace(i, is_surveyed=declared.is_clean or not i.is_large) for i in images]
    samples = [make_mosaic(image, side) if image.is_large else image for image in images]
    plain = [sample for sample in samples if sample.matrix is None]
    stored = [values for sample in plain for values in _stored_bands(sample)]
    found = iter(recognise([band for sample in plain for band in sample.bands], stored, declared))
    surveyed = []
    for image, sample in zip(images, samples, strict=True):
        if matrix := image.matrix:  # its cross terms look like nothing else, and all is linear
            bands = tuple(
                replace(b, has_noise=i in matrix.elements) for i, b in enumerate(image.bands)
            )
        else:
            bands = tuple(next(found) for _ in image.bands)
        image = image.with_bands(bands)
        if not image.is_large:
            surveyed.append(image)
            continue
        # A band without noise may have drawn the windows to where the others have no data.
        is_mixed = len({band.has_noise for band in bands}) > 1
        mosaic = make_mosaic(image, side) if is_mixed else sample.with_bands(bands)
        surveyed.append(replace(image, mosaic=mosaic))
    return surveyed


def survey_later(images: list[Image], declared: Declared) -> tuple[list[Image], list[Any]]:
    """Do as `survey` does, but put off the reading of Dask arrays.

    The second list holds None for an image that was surveyed. For a lazy one it holds a delayed
    function that completes the bands of any tile.
    """
    if not any(image.is_lazy for image in images):
        return survey(images, declared, _QUICK_SIDE), [None] * len(images)
    import dask

    images = [_slices_as_bands(image) for image in images]
    windows = [
        [image.source[image.axes.index(place.window)] for place in places[:_LATER_WINDOWS]]
        for image, places in (
            (image, mosaic_places(image.apart(), _LATER_SIDE)) for image in images
        )
    ]
    labels = [partial(Image, axes=image.axes, bands=image.bands) for image in images]
    surveys = dask.delayed(partial(_survey_windows, labels, declared))(windows)
    return images, [surveys[index] for index in range(len(images))]


def _survey_windows(
    labels: Sequence[Callable[[Any], Image]], declared: Declared, windows: list[list[Any]]
) -> list[Callable[[Image], Image]]:
    samples = []
    for label, sources in zip(labels, windows, strict=True):
        crops = [*map(label, sources)]
        frames = np.concatenate([crop.stored for crop in crops])
        samples.append(Image(frames, Axes(ORDER), crops[0].bands))
    if not any(_varies(values) for sample in samples for values in _stored_bands(sample)):
        return [lambda tile: survey([tile], declared)[0]] * len(samples)  # each tile decides
    found = _survey(samples, declared)
    return [partial(replace, bands=sample.bands, is_surveyed=False) for sample in found]


def _slices_as_bands(image: Image) -> Image:
    """Return the image with its few slices taken for bands, if nothing said that they are not."""
    if not (image.axes.is_guess and 1 < image.shape[1] <= _MOST_GUESSED_BANDS):
        return image
    axes = Axes(image.axes.labels.replace("Z", "C"), stack=image.axes.stack)
    return replace(image, axes=axes, bands=image.bands * image.shape[1])


def _stored_bands(image: Image) -> list[Any]:
    """Return each band's stored numbers as (frames, rows, columns)."""
    return [image.stored[:, :, i].reshape(-1, *image.shape[3:]) for i in range(len(image.bands))]


def _varies(values: Any) -> bool:
    return bool(np.fmin.reduce(values.real, axis=None) < np.fmax.reduce(values.real, axis=None))


def notes_on(before: list[Image], after: list[Image], *, is_scale_stated: bool) -> Iterator[str]:
    """Say what the survey made of one input."""
    bands = [band for image in after for band in image.bands]
    if any(image.is_complex for image in after):
        yield (
            "The values are complex. Their magnitude is denoised and keeps its mean "
            "intensity, and the phase is not in the result."
        )
    in_db = [band.scale == "db" for band in bands]
    if any(in_db) and not is_scale_stated:
        are_all = sum(in_db) == sum(band.has_noise for band in bands)
        which = "" if are_all else f" of {_listed(bands, in_db)}"
        yield (
            f"The values{which} are taken for dB. They are denoised as intensities, and the "
            "result is in dB again. If they are not dB, declare the scale."
        )
    if any(plain := [not band.has_noise for band in bands]):
        yield (
            f"Left unchanged, as its label or its values show no noise: {_listed(bands, plain)}. "
            "To denoise such a band all the same, give it by itself."
        )
    declared = {fill for image in before for band in image.bands for fill in band.fills}
    for fill in sorted(
        {fill for band in bands if band.has_noise for fill in band.fills} - declared
    ):
        yield (
            f"The value {fill:g} lies far outside the others, so it is taken for missing data and "
            "left as it is."
        )


def _listed(bands: list[Band], chosen: list[bool]) -> str:
    names = (repr(band.name) if band.name else str(number) for number, band in enumerate(bands, 1))
    return ", ".join(f"band {name}" for name in dict.fromkeys(compress(names, chosen)))
