"""A denoiser applied to a Dask array, or to an xarray object that holds one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lure_toolkit.arrays import Layout, as_image, like, output_type
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale, scale_of
from lure_toolkit.sampling import spread_order
from lure_toolkit.threads import on_one_thread
from lure_toolkit.tiling import tile_edges

_SURVEYED_TILES = 8


def denoise_lazily(denoiser: Any, image: Any, layout: Layout) -> Any:
    """Return the result unevaluated, in the chunks of `image`. No pixel is read until then."""
    import dask

    array = image.data if hasattr(image, "coords") else image
    edges = tile_edges(layout.plane_shape)[-len(layout.plane_axes) :]
    chunks: list[Any] = [1] * array.ndim  # slices are done one by one, and channels together
    for axis, along in zip(layout.plane_axes, edges, strict=True):
        chunks[axis] = tuple(np.diff(along).tolist())
    if layout.channel_axis is not None:
        chunks[layout.channel_axis] = -1
    tiled = array.rechunk(tuple(chunks))

    scale = denoiser.scale
    if scale is None:
        blocks = tiled.to_delayed().ravel()
        surveyed = blocks[spread_order(len(blocks))[:_SURVEYED_TILES]]
        scale = dask.delayed(_scale_of_tiles)([*surveyed], denoiser._noise)
    dtype = output_type(array.dtype)
    denoised = tiled.map_overlap(
        _on_scale(denoiser, layout.channel_axis),
        depth={axis: denoiser.margin * (tiled.numblocks[axis] > 1) for axis in layout.plane_axes},
        boundary="none",
        meta=array._meta.real.astype(dtype),
        name=f"denoise-{dask.base.tokenize(array, denoiser, layout.channel_axis)}",
        scale=scale,
    )
    return like(image, denoised.rechunk(array.chunks))


def _scale_of_tiles(tiles: list[Any], noise: NoiseModel | None) -> Scale | None:
    """Recognise dB once for all tiles: a bright one by itself might pass for linear."""
    values = np.concatenate([as_image(tile).ravel()[::7] for tile in tiles])
    has_data = (np.abs(values) > 0).any()
    return scale_of(values, None, noise) or ("intensity" if has_data else None)


def _on_scale(denoiser: Any, channel_axis: int | None) -> Callable[..., Any]:
    def denoise(tile: Any, scale: Scale | None) -> Any:
        return on_one_thread(
            partial(denoiser.replace(scale=scale), channel_axis=channel_axis), tile
        )

    return denoise
