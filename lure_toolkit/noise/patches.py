"""Small patches of an image that can tell something about its noise."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lure_toolkit.images import Image
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.runtime.backends import Array

_FEWEST_PIXELS = 36
_MANY_PIXELS, _MOST_PIXELS = 2**18, 2**19  # patches no longer overlap; they no longer touch
_SMALLEST_SIDE = 4
_ENOUGH_PATCHES = 20
_LEAST_VALID = 0.8
_MOST_CLIPPED, _LEAST_KEPT = 0.1, 0.1
_WIDE_WINDOW = 25
_COUNT_WINDOW = 5


def mean_of(values: Array, axes: tuple[int, ...]) -> Array:
    """Return `np.nanmean` with its axes kept, in far less time where nothing is missing."""
    means = values.mean(axis=axes, keepdims=True)
    return np.nanmean(values, axis=axes, keepdims=True) if np.isnan(means).any() else means


class Patches(NamedTuple):
    """Patches as (count, layers, rows, columns), NaN where missing, and the pixels they cover."""

    values: Array
    pixels: float
    clipped: Array  # the share of the pixels around each that are clipped
    around: Array  # the mean of a wider window

    @property
    def brightness(self) -> Array:
        """The mean of each."""
        return mean_of(self.values, (1, 2, 3)).ravel()

    def deviations(self, kept: Array) -> tuple[Array, float]:
        """Return the noise in some of them, and the factor that undoes its loss of skewness.

        Three or more layers show it free of texture. The difference of two has no skewness.
        """
        values, layers, factor = self.values[kept], self.values.shape[1], 1.0
        if layers > 2:
            values = (values - values.mean(axis=1, keepdims=True)) * np.sqrt(layers / (layers - 1))
            factor = np.sqrt(layers * (layers - 1)) / (layers - 2)
        return values - mean_of(values, (2, 3)), factor

    def where(self, kept: Array) -> Patches:
        """Return some of them."""
        pixels = self.pixels * kept.mean()
        return Patches(self.values[kept], pixels, self.clipped[kept], self.around[kept])

    def least_clipped(self, most: float = _MOST_CLIPPED) -> Patches:
        """Return those in which at most this share is clipped or, failing that, the least."""
        wanted = min(max(_LEAST_KEPT, _ENOUGH_PATCHES / len(self.values)), 1)
        fewest = np.quantile(self.clipped, wanted)
        kept = self.clipped <= (most if fewest <= most else 1.5 * fewest)
        return self if kept.all() else self.where(kept)


Sampler = Callable[[int], Patches]


def patch_sampler(
    images: list[Image], *, stack: bool, completed: list[Array] | None = None
) -> Sampler:
    """Return a function from a side to patches, half overlapping or spread over a large image.

    Constant regions are left out. Where too few patches of the side are valid, smaller ones are
    taken.

    Parameters
    ----------
    images : list of Image
        Each of one band, or of bands with the same noise.
    stack : bool
        The images are single planes that show one scene, and become each patch's layers.
    completed : list of ndarray, optional
        Planes to take in place of the images' own.
    """
    planes = completed or [image.planes for image in images]
    layers = [np.where(i.noisy, values, np.nan) for i, values in zip(images, planes, strict=True)]
    clipped = [_clipped_share(image) for image in images]
    means = [masked_mean(values, ~np.isnan(values), _WIDE_WINDOW) for values in layers]
    extent = np.min([planes.shape[1:] for planes in layers], axis=0)
    valid = sum(np.count_nonzero(image.noisy) for image in images if not image.is_noise_free)
    axes = 2 if extent.min() > 1 else 1
    spacing = float(np.clip((valid / _MANY_PIXELS) ** (1 / axes), 0.5, 1))
    spacing = max(spacing, (valid / _MOST_PIXELS) ** (1 / axes))

    def cut(arrays: list[Array], shape: Array, part: Any = np.s_[:, :]) -> Array:
        down, across = np.maximum(1, np.round(spacing * shape)).astype(int)
        windows = (sliding_window_view(planes, tuple(shape), axis=(1, 2)) for planes in arrays)
        patches = [window[:, ::down, ::across, *part] for window in windows]
        patches = [each.reshape(-1, *each.shape[3:]) for each in patches]
        return np.stack(patches, axis=1) if stack else np.concatenate(patches)[:, None]

    def centres(arrays: list[Array], shape: Array) -> Array:
        middle = [slice(length // 2, length // 2 + 1) for length in shape]
        return cut(arrays, shape, middle).mean(axis=(1, 2, 3))

    @cache
    def patches_of(side: int) -> Patches:
        shape = np.minimum(side if axes == 2 else 4 * side, extent)
        values = cut(layers, shape)
        usable = np.isfinite(values).all(axis=1).mean(axis=(1, 2)) >= _LEAST_VALID
        least, most = (f.reduce(values, axis=(1, 2, 3)) for f in (np.fmin, np.fmax))
        usable &= least < most
        kept, overlap = values[usable], min(spacing, 1) ** axes
        pixels = shape.prod() * (1 + (len(kept) - 1) * overlap)
        shares, around = (centres(arrays, shape)[usable] for arrays in (clipped, means))
        patches = Patches(kept, pixels, shares, around)
        if len(kept) < _ENOUGH_PATCHES and side > _SMALLEST_SIDE:
            smaller = patches_of(side // 2)
            return smaller if not len(kept) or smaller.pixels > 1.5 * patches.pixels else patches
        return patches

    def sample(side: int) -> Patches:
        if valid < _FEWEST_PIXELS or not len(patches_of(side).values):
            raise ValueError(
                f"The noise cannot be estimated: that needs at least {_FEWEST_PIXELS} valid "
                "pixels that lie together and are not constant. State the noise instead, "
                "with noise= (--sigma or --looks)."
            )
        return patches_of(side)

    return sample


def no_light(image: Image) -> float | None:
    """Return the lowest value if it is a count of no photons, and not a limit of clipping.

    The next value then lies a whole photon above it, and a photon is the variance over the mean.
    """
    values = image.planes[image.noisy]
    if not values.size or np.count_nonzero(values == (low := values.min())) <= _COUNT_WINDOW:
        return None
    light, places = image.planes - low, image.noisy & (image.planes == low)
    means, squares = (masked_mean(v, image.noisy, _COUNT_WINDOW)[places] for v in (light, light**2))
    if not (lit := means > 0).any():
        return None
    photon = np.quantile(squares[lit] / means[lit] - means[lit], 0.25)
    return float(low) if values[values > low].min() - low > photon / 2 else None


def _clipped_share(image: Image) -> Array:
    """Return how likely clipping is. To choose patches by their own pixels would bias them."""
    if not image.is_clipped:
        return np.broadcast_to(0.0, image.planes.shape)
    clipped = image.clipped("high") | (image.clipped("low") & (no_light(image) is None))
    return masked_mean(clipped, image.noisy, _WIDE_WINDOW)
