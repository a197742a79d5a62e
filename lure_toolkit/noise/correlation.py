"""Spatial correlation as a 2-D array of lags, with lag zero at its centre."""

from typing import Any

import numpy as np
from scipy import fft, ndimage

from lure_toolkit.runtime.backends import AnyArray, Array, namespace, to_device_of

INDEPENDENT = np.ones((1, 1))


def as_lags(correlation: Any) -> Array | None:
    """Return a checked, read-only array of lags, or None for independent pixels."""
    if correlation is None:
        return None
    lags = np.array(correlation, dtype=float)
    if lags.ndim == 1 and lags.size:
        both_sides = np.concatenate([lags[:0:-1], lags]) if lags[0] == 1 else lags
        lags = np.outer(both_sides, both_sides)
    if not (
        lags.ndim == 2
        and all(side % 2 for side in lags.shape)
        and np.isclose(lags.flat[lags.size // 2], 1)
        and np.allclose(lags, lags[::-1, ::-1], atol=1e-6)
        and np.all(np.abs(lags) <= 1 + 1e-6)
    ):
        raise ValueError(
            "correlation must be a symmetric 2-D array with odd sides and 1 at its centre, or "
            "the lags of both axes from zero up, such as [1, 0.5, 0.06]."
        )
    lags.flags.writeable = False
    return lags if np.count_nonzero(lags) > 1 else None


def bell_lags(lag_one: float) -> Array:
    """Return the lags from zero up of a Gaussian bell, as a Gaussian blur leaves them."""
    lags = lag_one ** np.arange(16.0) ** 2
    return lags[lags > 0.001]


def lag_one(lags: Array) -> tuple[float, float]:
    """Return the correlation with the next pixel down, and with the next pixel across."""
    padded = np.pad(lags, 1)
    row, column = (side // 2 for side in padded.shape)
    return float(padded[row + 1, column]), float(padded[row, column + 1])


def spread_over(field: AnyArray, lags: Array | list[Array]) -> AnyArray:
    """Convolve the last two axes of `field` with `lags`; beyond the border lie zeros.

    A list holds the lags of each plane.
    """
    if isinstance(lags, list):
        return np.stack([*map(spread_over, field, lags, strict=True)])
    if lags.size == 1:
        return field * lags.item()
    if (xp := namespace(field)) is np:
        return ndimage.convolve(field.astype(float), lags, mode="constant", axes=(-2, -1))
    field, (rows, columns), (top, left) = 1.0 * field, field.shape[-2:], np.array(lags.shape) // 2
    grid = {"s": [fft.next_fast_len(n) for n in (rows + top, columns + left)], "axes": (-2, -1)}
    spectrum = xp.fft.rfftn(field, **grid) * xp.fft.rfftn(to_device_of(lags, field), **grid)
    return xp.fft.irfftn(spectrum, **grid)[..., top : top + rows, left : left + columns]


def root_lags(lags: Array) -> Array:
    """Return the correlation of a Gaussian field whose square has the correlation `lags`.

    The plain root of lags that end abruptly is no correlation, so it is given the faint tail that
    makes it one, by projecting in turn on both demands.
    """
    wanted = np.pad(np.sqrt(np.maximum(lags, 0)), [(side, side) for side in lags.shape])
    root = wanted
    for _ in range(200):
        spectrum = fft.fft2(fft.ifftshift(np.where(wanted > 0, wanted, 0.99 * root))).real
        root = fft.fftshift(fft.ifft2(np.maximum(spectrum, 0)).real)
    return root / root.max()


def gaussian_field(shape: tuple[int, ...], lags: Array, rng: np.random.Generator) -> Array:
    """Draw standard normal values whose last two axes have the correlation `lags`."""
    if lags.size == 1:
        return rng.standard_normal(shape)
    grid = [fft.next_fast_len(n + side) for n, side in zip(shape[-2:], lags.shape, strict=True)]
    wrapped = np.zeros(grid)
    wrapped[: lags.shape[0], : lags.shape[1]] = lags
    wrapped = np.roll(wrapped, [-(side // 2) for side in lags.shape], axis=(0, 1))
    amplitude = np.sqrt(np.maximum(fft.rfft2(wrapped).real, 0))
    amplitude /= np.sqrt(fft.irfft2(amplitude**2, grid)[0, 0])
    white = rng.standard_normal((*shape[:-2], *grid))
    return fft.irfft2(fft.rfft2(white) * amplitude, grid)[..., : shape[-2], : shape[-1]]
