"""Functions that run a denoiser on an image: whole, in tiles or on Dask."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, Self

import numpy as np

from lure_toolkit.denoisers.smoothing import smooth_by, smoothed_reach, with_brightness_of
from lure_toolkit.denoisers.traits import Traits, is_builtin, still_holds
from lure_toolkit.images import Image, Scale
from lure_toolkit.images.covariance import Matrix
from lure_toolkit.images.mapping import Context, map_image
from lure_toolkit.images.tiles import TILE, round_up
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.clipping import complete
from lure_toolkit.runtime.backends import AnyArray, Array, to_host

GAP_FACTOR = 3
"""Filling a gap with its mirror image lengthens a filter's reach at most this many times."""

_UNKNOWN_MARGIN = 64
_WIDE_MARGIN = 128
_BLANK_MARGIN = 17  # a constant region takes this many pixels to recognise
_MARGIN_STEP = 32


class Runnable(Protocol):
    """The members of `Denoiser` that these functions use."""

    scale: Scale | None
    stated_noise: NoiseModel | None
    smoothing_amount: float

    @property
    def name(self) -> str: ...  # noqa: D102
    @property
    def noise(self) -> NoiseModel: ...  # noqa: D102
    @property
    def traits(self) -> Traits: ...  # noqa: D102
    @property
    def filter_reach(self) -> int | None: ...  # noqa: D102
    def replace(self, *, noise: NoiseModel | None) -> Self: ...  # noqa: D102
    def with_smoothing(self, amount: float) -> Self: ...  # noqa: D102
    def apply(self, planes: Array, image: Image) -> AnyArray: ...  # noqa: D102
    def __call__(self, image: Any) -> Any: ...  # noqa: D102


Run = Callable[[Any, Array, Image], AnyArray]


def reach_of(denoiser: Runnable) -> int | None:
    """Return how many pixels away an input can affect a filtered plane, or None if any can."""
    if not still_holds(type(denoiser), "filter_reach") or denoiser.filter_reach is None:
        return None
    reach = denoiser.filter_reach + denoiser.traits.added_reach
    return smoothed_reach(reach, denoiser.smoothing_amount)


def margin_of(denoiser: Runnable) -> int:
    """Return the context that a tile of a large image gets, in pixels."""
    margin, traits = _UNKNOWN_MARGIN, denoiser.traits
    if (reach := reach_of(denoiser)) is not None:
        context = max(min(GAP_FACTOR * reach, _WIDE_MARGIN), reach) + _BLANK_MARGIN
        margin = round_up(context, _MARGIN_STEP)
    return min(round_up(max(margin, traits.least_margin), traits.grid), TILE // 2)


def is_thread_safe(denoiser: Runnable) -> bool:
    """Whether several threads may call it at once. A user's own code is not taken to allow that."""
    return is_builtin(type(denoiser)) and denoiser.traits.is_thread_safe


def context_of(denoiser: Runnable) -> Context:
    """Return what it needs of a tile."""
    return Context(margin_of(denoiser), denoiser.traits.joins_planes, is_thread_safe(denoiser))


def for_scale[D: Runnable](denoiser: D, scale: Scale | None) -> D:
    """Return the denoiser with the noise model that keeps the mean intensity on this scale."""
    if scale == denoiser.scale or (stated := denoiser.stated_noise) is None:
        return denoiser
    adapted = stated.for_scale(scale)
    return denoiser if adapted is stated else denoiser.replace(noise=adapted)


def run_on_planes(denoiser: Runnable, planes: Array, image: Image) -> AnyArray:
    """Apply a denoiser with its amount of smoothing to planes whose clipped pixels are completed.

    One that is not prepared for, such as a user's function, gets them clipped as they were stored.
    """
    return _smoothed(denoiser, denoiser.apply, planes, image)


def _smoothed(
    denoiser: Runnable, once: Callable[[Array, Image], AnyArray], planes: Array, image: Image
) -> AnyArray:
    is_prepared = denoiser.traits.is_prepared
    denoised = once(planes if is_prepared else image.clip(planes), image)
    if denoiser.smoothing_amount == 1:
        return denoised

    def again(first: Array) -> Array:
        second = to_host(once(first, image))
        return with_brightness_of(first, second, image, denoiser.noise) if is_prepared else second

    return smooth_by(denoiser.smoothing_amount, image.clip(planes), to_host(denoised), again)


def evaluate(denoiser: Runnable, planes: Array, image: Image) -> AnyArray:
    """Return what a call would give for these planes, even if a subclass overrides the call."""
    if is_builtin(type(denoiser).__call__):
        return run_on_planes(denoiser, planes, image)

    def call(planes: Array, image: Image) -> Array:
        output = denoiser.with_smoothing(1)(image.restore(planes))
        return image.with_source(np.asanyarray(output)).planes

    return _smoothed(denoiser, call, planes, image)


def denoise_planes(denoiser: Runnable, image: Image, run: Run = evaluate) -> Array:
    """Return the result for the planes of one image or tile."""
    denoiser = for_scale(denoiser, image.scale)
    if image.matrix is not None:
        return _denoise_matrix(denoiser, image, image.matrix)
    is_completed = denoiser.traits.is_prepared and denoiser.stated_noise is not None
    planes = complete(image, denoiser.noise) if is_completed else image.planes
    return to_host(run(denoiser, planes, image))


def check_takes(denoiser: Runnable, image: Image) -> None:
    """Raise a ValueError if the image is a polarimetric matrix, which the denoiser would spoil."""
    if image.matrix and not (denoiser.traits.matrix_filter and is_builtin(type(denoiser))):
        raise ValueError(
            f"{denoiser.name} would destroy the phase and the coherence of a polarimetric matrix, "
            "whose elements all need the same weights. Use refined-lee or boxcar, or give only "
            "the bands on the matrix's diagonal."
        )


def _denoise_matrix(denoiser: Runnable, image: Image, matrix: Matrix) -> Array:
    check_takes(denoiser, image)
    function: Any = denoiser.traits.matrix_filter
    frames = image.pixels.reshape(-1, *image.shape[2:]).copy()
    diagonal = np.isin(matrix.elements, matrix.diagonal)
    for frame, valid in zip(frames, image.span().noisy, strict=True):

        def once(elements: Array, valid: Array = valid) -> Array:
            elements = np.where(valid, elements, np.nan)
            return function(elements, elements[diagonal].sum(axis=0))

        noisy = np.nan_to_num(frame[matrix.elements])  # a cross term of 0 may pass for no data
        denoised = smooth_by(denoiser.smoothing_amount, noisy, once(noisy), once)
        frame[matrix.elements] = np.where(valid, denoised, frame[matrix.elements])
    return frames.reshape(image.planes.shape)


def denoise_image(denoiser: Runnable, image: Image, survey: Any = None, run: Run = evaluate) -> Any:
    """Return the result for an image of any size, with the caller's axes and units."""
    work = partial(denoise_planes, denoiser, run=run)
    return map_image(image, work, context_of(denoiser), survey)
