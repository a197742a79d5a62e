"""Measures of image quality. All of them pass over missing pixels."""

from typing import Any

import numpy as np
from scipy import ndimage

from lure_toolkit.images.inputs import plain_image
from lure_toolkit.runtime.backends import Array

SSIM_WINDOW = 7


def psnr(clean: Any, estimate: Any, *, peak: float | None = None) -> float:
    """Return the peak signal-to-noise ratio in dB.

    Parameters
    ----------
    clean, estimate : array_like
        Of one shape.
    peak : float, optional
        By default 255 for a clean image of 8-bit integers, and else its largest value.
    """
    reference, values, peak = _pair(clean, estimate, peak)
    mse = np.nanmean((values - reference) ** 2)
    return float(10 * np.log10(peak**2 / mse)) if mse else float("inf")


def ssim(
    clean: Any, estimate: Any, *, peak: float | None = None, channel_axis: int | str | None = None
) -> float:
    """Return the mean structural similarity (Wang et al., 2004) of all whole 7×7 windows.

    The parameters are those of `psnr`.
    """
    reference, values, peak = _pair(clean, estimate, peak)
    image = plain_image(clean, channel_axis)
    return ssim_of_planes(image.to_planes(reference), image.to_planes(values), peak)


def ssim_of_planes(reference: Array, values: Array, peak: float | None) -> float:
    """Return `ssim` for arrays of (planes, rows, columns), with NaN for no data."""
    from skimage.metrics import structural_similarity

    scores, peak = [], peak or float(np.nanmax(reference))
    for pair in zip(reference.astype(float), values.astype(float), strict=True):
        similarity = structural_similarity(*np.nan_to_num(pair), data_range=peak, full=True)[1]
        valid = ~np.isnan(pair).any(axis=0)
        scores.append(similarity[ndimage.minimum_filter(valid, SSIM_WINDOW, mode="constant")])
    return float(np.concatenate(scores).mean())


def enl(image: Any, region: Any = None) -> float:
    """Return the equivalent number of looks, mean² / variance, of a flat region of intensity.

    `region` is a tuple of slices or a boolean mask; by default the whole image.
    """
    values = _within(image, region)
    variance = np.nanvar(values)
    return float(np.nanmean(values) ** 2 / variance) if variance else float("inf")


def contrast_ratio(image: Any, bright: Any, dark: Any) -> float:
    """Return the mean of a bright region over that of a dark one, as the LURE paper does.

    Each region is a tuple of slices or a boolean mask.
    """
    return float(np.nanmean(_within(image, bright)) / np.nanmean(_within(image, dark)))


def _values(given: Any, like: Any = None) -> Array:
    image = plain_image(given, like=like)
    return image.axes.from_order(image.pixels)


def _within(image: Any, region: Any) -> Any:
    values = _values(image)[... if region is None else region]
    if np.isnan(values).all():
        raise ValueError("The region holds no data.")
    return values


def _pair(clean: Any, estimate: Any, peak: float | None) -> tuple[Any, Any, float]:
    reference, values = _values(clean), _values(estimate, like=clean)
    if reference.shape != values.shape:
        raise ValueError(f"The shapes differ: {reference.shape} and {values.shape}.")
    return reference, values, peak or known_peak(clean) or float(np.nanmax(reference))


def known_peak(clean: Any) -> float | None:
    """Return 255 for an image, or a list of them, that was stored in 8 bits, and else None."""
    images = clean if isinstance(clean, list | tuple) else [clean]
    stored = (getattr(i, "encoding", None) for i in images)  # a Scene's pixels are floats
    types = (
        getattr(s, "dtype", getattr(i, "dtype", None)) for s, i in zip(stored, images, strict=True)
    )
    return 255.0 if all(dtype == np.uint8 for dtype in types) else None
