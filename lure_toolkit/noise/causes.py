"""Things that were done to an image, after which its noise follows no model."""

import numpy as np
from scipy import fft, ndimage

from lure_toolkit.images import Image
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.runtime.backends import Array

_SIDE = 512  # of the corner that is looked at
_REPEATS = 0.3, 0.9  # the share of rows that repeat, when enlarged 1.4 to 10 times
_FEWEST_LINES = 12
_BLOCK, _FEWEST_BLOCKS = 8, 36
_SMALL, _MANY_SMALL = 0.2, 0.45  # the share of small coefficients off JPEG's grid, and on it
_FEW_IMPULSES, _IMPULSE = 0.001, 6
_HUNDREDTHS_OF_DB = -6000, -200
_LEAST_SPECKLE = 50, 0.15  # in those hundredths, and the skewness of its dark tail


def find_cause(image: Image, model: NoiseModel, skewness: float) -> str | None:
    """Say what has spoilt the noise of an image of one band, and what to do about it."""
    return (
        enlargement(image)
        or _compression(image)
        or _impulses(image)
        or _packed_decibels(image, model, skewness)
    )


def enlargement(image: Image) -> str | None:
    """Say so if the rows and the columns of a noisy image have been repeated."""
    plane = np.nan_to_num(image.planes[0, :_SIDE, :_SIDE])
    shares: list[float] = []
    for _ in range(2):
        plane = plane[np.ptp(plane, axis=1) > 0]
        if len(plane) < _FEWEST_LINES:
            return None
        is_new = np.append(True, np.any(plane[1:] != plane[:-1], axis=1))
        plane, shares = plane[is_new].T, [*shares, 1 - is_new.mean()]
    is_noisy = min(plane.shape) >= _FEWEST_LINES and np.mean(plane[1:] != plane[:-1]) > 0.5
    if not (is_noisy and all(_REPEATS[0] < share < _REPEATS[1] for share in shares)):
        return None
    factor = round(1 / (1 - shares[0]))
    return (
        f"The image seems to have been enlarged about {factor} times by repeating its pixels, "
        f"which hides the noise. Denoise it at its first size: image[::{factor}, ::{factor}]."
    )


def _compression(image: Image) -> str | None:
    """JPEG sets coefficients to zero, but only in the blocks of its own grid."""

    def fine_detail(start: int) -> Array:
        plane = planes[start:, start:]
        rows, columns = (length // _BLOCK for length in plane.shape)
        grid = plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
        blocks = grid.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK)
        blocks = blocks[np.isfinite(blocks).all(axis=(1, 2))]
        return np.abs(fft.dctn(blocks, axes=(1, 2), norm="ortho")[:, 2:, 2:])

    planes = np.where(image.noisy[0, :_SIDE, :_SIDE], image.planes[0, :_SIDE, :_SIDE], np.nan)
    if np.isfinite(planes).sum() < 2 * _FEWEST_BLOCKS * _BLOCK**2 or min(planes.shape) < 2 * _BLOCK:
        return None
    on_grid, off_grid = fine_detail(0), fine_detail(_BLOCK // 2)
    if min(len(on_grid), len(off_grid)) < _FEWEST_BLOCKS:
        return None
    if np.mean(on_grid < np.quantile(off_grid, _SMALL)) < _MANY_SMALL:
        return None
    return (
        "The image has the 8×8 blocks of JPEG compression, which has changed its noise. If there "
        "is a copy that was never compressed, denoise that."
    )


def _impulses(image: Image) -> str | None:
    """Salt and pepper lie at both limits, however bright their surroundings are."""
    if np.isnan(image.limits[0]).any():
        return None
    corner = np.s_[0, :_SIDE, :_SIDE]
    plane, ends = image.planes[corner], [image.clipped(end)[corner] for end in ("low", "high")]
    others = image.noisy[corner] & ~ends[0] & ~ends[1]
    if min(end.mean() for end in ends) < _FEW_IMPULSES or not others.any():
        return None
    distances = np.abs(plane - ndimage.median_filter(np.nan_to_num(plane), 3))
    usual = np.quantile(distances[others], 0.68)
    if not all(np.median(distances[end]) > _IMPULSE * usual for end in ends):
        return None
    return (
        "The image has salt-and-pepper noise: lone pixels at its least and greatest values. Remove "
        "those first with a median filter, or mark them as missing with NaN."
    )


def _packed_decibels(image: Image, model: NoiseModel, skewness: float) -> str | None:
    values = image.planes[image.noisy][:: image.noisy.size // _SIDE**2 | 1]
    is_packed = _HUNDREDTHS_OF_DB[0] < np.median(values) < _HUNDREDTHS_OF_DB[1]
    if not (is_packed and np.all(values == values.round())):
        return None
    deviation = np.sqrt(model.variance(np.median(values)))
    if deviation < _LEAST_SPECKLE[0] or skewness > -_LEAST_SPECKLE[1]:
        return None
    return (
        "The values look like dB times 100, and smoothing those darkens the scene. Divide them by "
        "100, or give the file the scale factor 0.01. To keep them, declare the scale as display."
    )
