"""Measures of image quality. All of them pass over missing pixels."""

from typing import Any

import numpy as np
from scipy import ndimage

from lure_toolkit.arrays import Layout, as_image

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
    clean: Any, estimate: Any, *, peak: float | None = None, channel_axis: int | None = None
) -> float:
    """Return the mean structural similarity (Wang et al., 2004) of all whole 7×7 windows.

    The parameters are those of `psnr`.
    """
    from skimage.metrics import structural_similarity

    reference, values, peak = _pair(clean, estimate, peak)
    layout, scores = Layout.of(clean, channel_axis), []
    for pair in zip(layout.split(reference), layout.split(values), strict=True):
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


def _within(image: Any, region: Any) -> Any:
    values = as_image(image)[... if region is None else region].astype(float)
    if np.isnan(values).all():
        raise ValueError("The region holds no data.")
    return values


def _pair(clean: Any, estimate: Any, peak: float | None) -> tuple[Any, Any, float]:
    reference, values = as_image(clean).astype(float), as_image(estimate).astype(float)
    if reference.shape != values.shape:
        raise ValueError(f"The shapes differ: {reference.shape} and {values.shape}.")
    if peak is None:
        stored = getattr(getattr(clean, "encoding", None), "dtype", np.asarray(clean).dtype)
        peak = 255 if stored == np.uint8 else float(np.nanmax(reference))
    return reference, values, peak
