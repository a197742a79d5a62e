"""Which planes of a stack show the same things, where they lie, and how much noise they share."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.sparse import csgraph

from lure_toolkit.images import Image
from lure_toolkit.images.registration import find_shifts
from lure_toolkit.images.stacks import Group, runs_of
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.runtime.backends import Array

_SIDE, _CELL = 16, 4  # of a patch, and of the cells whose means show its structure
_MOST_PATCHES = 256
_RELATED = 0.25  # the correlation between the structure of two planes
_FLAT = 0.2  # of the noise in the cells: less structure than this tells nothing
_LEAST_SHARED = 0.15  # a smaller correlation of the noise may be an error of its level
_FLATTEST = 0.25  # of the patches

_known: WeakKeyDictionary[Image, tuple[Group, ...]] = WeakKeyDictionary()


class Comparison(NamedTuple):
    """A group, and half the variance of each pair's difference over that of the model's noise."""

    group: Group
    distances: Array


def groups_of(image: Image, noise: NoiseModel) -> tuple[Group, ...]:
    """Return the groups of a stack's planes with noise. They are measured once for each image."""
    if image.known_groups is not None or not image.is_stack:
        return image.known_groups or ()
    if image not in _known:
        _known[image] = tuple(group for group, _ in compare_planes(image, noise))
    return _known[image]


def whole_runs(image: Image, noise: NoiseModel) -> Iterator[Group]:
    """Yield each run's planes with noise as one group, with no regard to what they show."""
    has_model = [model is not None for model in noise.of_planes(len(image.planes))]
    is_usable = image.noisy.any(axis=(1, 2)) & has_model
    for numbers, kept in runs_of(image.shape):
        frames, bands = np.nonzero(usable := is_usable[numbers])
        if count := len(frames):
            unmoved = np.zeros((count, 2), int)
            yield Group(numbers[usable], frames, bands, kept[frames], unmoved, np.eye(count))


def compare_planes(image: Image, noise: NoiseModel) -> Iterator[Comparison]:
    """Align each run of a stack, and split it where planes have nothing in common."""
    models = noise.of_planes(len(image.planes))
    for run in whole_runs(image, noise):
        leading = run.where(run.bands == np.bincount(run.bands).argmax())
        frames = np.where(image.noisy[leading.planes], image.planes[leading.planes], np.nan)
        shifts = find_shifts(frames)[np.searchsorted(leading.frames, run.frames, "right") - 1]
        yield from _split(replace(run, shifts=shifts), image, [models[i] for i in run.planes])


def _split(run: Group, image: Image, models: list[NoiseModel]) -> Iterator[Comparison]:
    planes = np.where(image.noisy[run.planes], image.planes[run.planes], np.nan)
    patches = _patches(run.aligned(planes, np.nan))
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        for own, model in zip(patches, models, strict=True):
            own[:] = model.to_additive(own) / model.additive_sigma
        patches[np.isinf(patches)] = np.nan
        correlation = models[0].additive_covariance / models[0].additive_sigma ** 2
        distances, levels = _distances(patches, correlation)
        sharing = 1 - distances / np.sqrt(np.outer(levels, levels))
        sharing = np.where(sharing > _LEAST_SHARED, sharing, 0)
        np.fill_diagonal(sharing, 1)
        is_related = _are_related(patches, correlation) | (sharing > 0)
    count, labels = csgraph.connected_components(is_related)
    run = replace(run, sharing=sharing)
    for chosen in labels == np.arange(count)[:, None]:
        if run.kept[chosen].any():
            yield Comparison(run.where(chosen), distances[chosen][:, chosen])


def _patches(planes: Array) -> Array:
    """Return (planes, patches, rows, columns), spread over the part that has most planes' data."""
    shape = [min(_SIDE, length // _CELL * _CELL) or length for length in planes.shape[1:]]
    windows = sliding_window_view(planes, shape, (1, 2))[:, :: shape[0], :: shape[1]]
    has_data = np.isfinite(windows[..., shape[0] // 2, shape[1] // 2]).sum(axis=0)
    rows, columns = np.nonzero(has_data >= min(2, has_data.max()))
    chosen = np.unique(np.linspace(0, len(rows) - 1, _MOST_PATCHES, dtype=int))
    return windows[:, rows[chosen], columns[chosen]]


def _distances(patches: Array, correlation: Array) -> tuple[Array, Array]:
    """Return the pairs' distances, and the level of the noise that each plane has at most.

    Both are read from the steps between neighbouring pixels, which a change of brightness hardly
    affects.
    """
    axis = int(patches.shape[3] > 1)
    steps = np.diff(patches, axis=2 + axis).reshape(*patches.shape[:2], -1).swapaxes(0, 1)
    expected = _variance_after(np.expand_dims([1, -1], 1 - axis), correlation)
    squares, products, counts = _pair_sums(steps)
    powers = np.where(counts > steps.shape[2] / 2, squares / counts / expected, np.nan)
    distances = np.nanmedian((powers + powers.mT) / 2 - products / counts / expected, axis=0)
    levels = np.nanquantile(powers.diagonal(axis1=1, axis2=2), _FLATTEST, axis=0)
    return distances.clip(min=0), np.fmin(levels, 1)


def _are_related(patches: Array, correlation: Array) -> Array:
    """Mark the pairs whose structure is correlated, or which both have none."""
    cell = [min(_CELL, side) for side in patches.shape[2:]]
    cells = patches.reshape(*patches.shape[:2], -1, cell[0], patches.shape[3] // cell[1], cell[1])
    cells = np.nanmean(cells, axis=(3, 5)).reshape(*patches.shape[:2], -1)
    noise = _variance_after(np.ones(cell) / np.prod(cell), correlation)
    structure = (cells - np.nanmean(cells, axis=2, keepdims=True)) / np.sqrt(noise)
    # A few strong edges, such as a flood's, must not outweigh all the rest.
    busiest = np.nan_to_num(np.nanmean(structure**2, axis=(0, 2)), nan=1)
    weights = 1 / np.sqrt(busiest.clip(min=1))[:, None]
    squares, products, counts = _pair_sums((weights * structure).reshape(len(patches), -1))
    from_noise = counts * np.mean(weights**2) * (1 - 1 / cells.shape[2])
    excess = squares / from_noise - 1
    is_flat = ~(np.maximum(excess, excess.T) > _FLAT)
    return is_flat | (products / from_noise > _RELATED * np.sqrt(np.abs(excess * excess.T)))


def _pair_sums(values: Array) -> tuple[Array, Array, Array]:
    """Sum the first's squares, the products and ones, where both rows of a pair have data."""
    valid, known = np.isfinite(values).astype(float), np.nan_to_num(values)
    return known**2 @ valid.mT, known @ known.mT, valid @ valid.mT


def _variance_after(weights: Array, correlation: Array) -> float:
    """Return the variance of a weighted sum of noise with variance 1."""
    return float(np.sum(weights * ndimage.convolve(1.0 * weights, correlation, mode="constant")))
