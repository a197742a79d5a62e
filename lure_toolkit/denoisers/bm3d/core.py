"""Two-stage BM3D for additive Gaussian noise, white or correlated."""

import itertools
from typing import NamedTuple

import numpy as np

from lure_toolkit.denoisers.bm3d.blocks import AREA, SIDE
from lure_toolkit.denoisers.bm3d.filtering import filter_groups
from lure_toolkit.denoisers.bm3d.matching import MAX_SEARCH, match, window_side
from lure_toolkit.denoisers.bm3d.transforms import BIOR, DCT, prepare
from lure_toolkit.runtime.threads import free_threads, map_in_threads

# The second stage matches on the pilot with this share of the noise put back. On the pilot alone,
# smooth regions match only their nearest neighbours, which hold the same noise.
_NOISE_SHARE = 0.2
# Correlated noise makes near blocks look alike. Matching pays that back this many times over.
_CORRELATION_PENALTY = 5.0
# References are matched in patches of this side, whose distances stay in cache.
_PATCH = 8
_MAX_BANDS = 32


class Profile(NamedTuple):
    """The noise's correlation by lag, and the options of `bm3d` that both stages share."""

    correlation: np.ndarray
    step: int
    search: int
    group: int


def bm3d(
    image: np.ndarray,
    covariance: np.ndarray,
    *,
    threshold: float = 2.9,
    wiener: float = 0.6,
    step: int = 4,
    search: int = 19,
    group: int = 16,
) -> np.ndarray:
    """Remove additive Gaussian noise by block matching and 3-D filtering.

    Each stage stacks the 8×8 blocks that most resemble a reference block, shrinks the stack's
    3-D spectrum, and averages the blocks back. The first stage thresholds. Its result, the pilot,
    sets the Wiener gains of the second.

    Parameters
    ----------
    image
        A finite 2-D array of any size.
    covariance
        The noise's autocovariance by lag: 2-D, with odd sides and the variance in the centre.
        For white noise, ``[[variance]]``.
    threshold
        The first stage zeroes coefficients below this many of their own noise sigmas.
    wiener
        The factor on the noise variance in the Wiener gain ``p² / (p² + wiener * variance)``.
    step
        The spacing of reference blocks, from 1 to 8 pixels.
    search
        The largest displacement of a match along each axis, up to 31 pixels. The time rises in
        steps, so 7, 11, 15, ... give the most for it.
    group
        The number of blocks in a stack, rounded down to a power of two.

    Returns
    -------
    ndarray
        The estimate in float64, computed in float32. It is the same for any number of threads.

    Notes
    -----
    The method is that of Dabov, Foi, Katkovnik and Egiazarian (2007). As in Mäkinen, Azzari and
    Foi (2020), each 3-D coefficient has its exact noise variance, which counts the noise that
    blocks share. There is no limit on the distance of a match, and a stack's mean is never
    shrunk, so the result follows any change of the image's scale and offset.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(0.0, 0.5, (64, 64))
    >>> bool(bm3d(noise, np.array([[0.25]])).std() < 0.1)
    True
    """
    image, covariance = np.asarray(image, np.float64), np.asarray(covariance, np.float64)
    _check(image, covariance, threshold, wiener, step, search, group)
    variance = covariance.flat[covariance.size // 2]
    sigma = np.sqrt(variance)
    if sigma <= 1e-12 * np.ptp(image):  # Far below rounding, and squares would overflow.
        return image.copy()

    offset = np.median(image[::SIDE, ::SIDE])
    noisy = ((image[None] - offset) / sigma).astype(np.float32)
    profile = Profile(covariance / variance, int(step), int(search), int(group))
    pilot = stage(noisy, None, threshold**2, profile)
    return stage(noisy, pilot, wiener, profile)[0].astype(np.float64) * sigma + offset


def _check(
    image: np.ndarray,
    covariance: np.ndarray,
    threshold: float,
    wiener: float,
    step: int,
    search: int,
    group: int,
) -> None:
    """Refuse what the kernels, which check no bounds, cannot take."""
    if image.ndim != 2 or image.size == 0 or not np.isfinite(image).all():
        raise ValueError("image must be a non-empty 2-D array of finite values")
    if covariance.ndim != 2 or covariance.size % 2 == 0:
        raise ValueError(f"covariance must be 2-D with odd sides, not of shape {covariance.shape}")
    # No true covariance exceeds its variance; the factor leaves room for an estimated one.
    if not np.abs(covariance).max() <= 2 * covariance.flat[covariance.size // 2] < np.inf:
        raise ValueError("covariance must be finite, and peak at the variance in its centre")
    for name, value, low, high in (
        ("threshold", threshold, 0, 1e6),
        ("wiener", wiener, 0, 1e12),
        ("step", step, 1, SIDE),
        ("search", search, 0, MAX_SEARCH),
        ("group", group, 1, 256),
    ):
        if not low <= value <= high:
            raise ValueError(f"{name} must be between {low} and {high:g}, not {value}")


def stage(
    noisy: np.ndarray, pilot: np.ndarray | None, strength: float, profile: Profile
) -> np.ndarray:
    """Threshold if there is no pilot, else apply Wiener gains.

    The arrays are (channels, rows, columns), finite, and in units of the noise's deviation. All
    channels use the matches of the first. `strength` is the factor on the noise's variance.
    """
    correlation, step, search, group = profile
    (_, height, width), margin = noisy.shape, window_side(search) - 1 - search
    hard, noisy = pilot is None, _framed(noisy, margin)
    if pilot is None:
        basis, noise_share, phase = BIOR, 1.0, 0
        pilot, guide = noisy, noisy[0]
    else:
        # References between those of the first stage make for more varied groups.
        basis, noise_share, phase, pilot = DCT, _NOISE_SHARE, step // 2, _framed(pilot, margin)
        guide = (1 - noise_share) * pilot[0] + noise_share * noisy[0]
    transform = prepare(basis, correlation)
    penalty = _penalty(noise_share**2 * correlation, search)
    strength = max(float(strength), 1e-12)  # Keeps the gain of a zero coefficient defined.
    row_runs, column_runs = (_references(size, margin, step, phase) for size in guide.shape)

    def filter_band(band: list[np.ndarray]) -> tuple[slice, np.ndarray]:
        top, bottom = band[0][0] - search, band[-1][-1] + search + SIDE
        totals = np.zeros((len(noisy), 2, bottom - top, guide.shape[1]), np.float32)
        for rows, columns in itertools.product(band, column_runs):
            corners, counts = match(guide, rows, columns, penalty, search, group)
            filter_groups(noisy, pilot, corners, counts, transform, strength, hard, top, totals)
        return slice(top, bottom), totals

    runs = -(-len(row_runs) // _MAX_BANDS)
    bands = [row_runs[first : first + runs] for first in range(0, len(row_runs), runs)]
    totals = np.zeros((len(noisy), 2, *guide.shape), np.float32)
    for rows, band_totals in map_in_threads(filter_band, bands, min(free_threads(), len(bands))):
        totals[:, :, rows] += band_totals
    inside = totals[:, :, margin : margin + height, margin : margin + width]
    return inside[:, 0] / inside[:, 1]


def _framed(channels: np.ndarray, margin: int) -> np.ndarray:
    """Add a margin. Blocks that reach into it are infinitely distant, so they never match."""
    if min(channels.shape[1:]) < SIDE:
        lacking = [(0, max(SIDE - size, 0)) for size in channels.shape[1:]]
        channels = np.pad(channels, [(0, 0), *lacking], "symmetric")
    count, height, width = channels.shape
    framed = np.full((count, height + 2 * margin, width + 2 * margin), np.inf, np.float32)
    framed[:, margin : margin + height, margin : margin + width] = channels
    return framed


def _references(size: int, margin: int, step: int, phase: int) -> list[np.ndarray]:
    """Return where reference blocks start along an axis, in runs. They touch both borders."""
    last = size - 2 * margin - SIDE
    starts = margin + np.unique([0, *range(phase, last, step), last])
    return np.array_split(starts, -(-len(starts) // _PATCH))


def _penalty(covariance: np.ndarray, search: int) -> np.ndarray:
    """Return what matching adds to a distance, by displacement, for a guide with this noise."""
    side, reach = window_side(search), 2 * search + 1
    down, right = (size // 2 for size in covariance.shape)
    by_lag = np.pad(covariance, search)[down : down + reach, right : right + reach]
    penalty = np.full((side, side), np.inf, np.float32)
    penalty[:reach, :reach] = _CORRELATION_PENALTY * 2 * AREA * by_lag
    penalty[search, search] = np.inf
    return penalty
