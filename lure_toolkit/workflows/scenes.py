"""The main job from file to file, in bounded memory however large the scene."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lure_toolkit import files
from lure_toolkit.arrays import Array
from lure_toolkit.cluster import map_on, on_cluster
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.files import Scene
from lure_toolkit.files.atomic import PathLike
from lure_toolkit.progress import progress_bar
from lure_toolkit.threads import free_threads, map_in_threads, on_one_thread
from lure_toolkit.tiling import tiles_of
from lure_toolkit.workflows.denoise import magnitude, tuned_for


def denoise_file(
    source: PathLike,
    target: PathLike,
    *,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Denoiser | None:
    """Despeckle a file of any size, as ``lure denoise`` does.

    Parameters
    ----------
    source, target : path-like
        A large raster goes to a TIFF tile by tile.
    dtype, overwrite
        As in `write`.
    scheduler : str, optional
        The address of a dask.distributed cluster for the tiles.
    workers : int, optional
        How many tiles are done at once without one. By default one on each core for a built-in
        denoiser, and one in all for any other.
    progress, **options
        As in `denoise`.

    Returns
    -------
    Denoiser or None
        The one that was tuned and applied; None if the image has no noise.
    """
    scene = files.read_sample(source)
    files.check_output(target, like=scene, overwrite=overwrite)
    with on_cluster(scheduler) as client:
        denoiser = tuned_for([scene], progress=progress, **options)
        write_denoised(
            Path(target), scene, denoiser, dtype=dtype, overwrite=overwrite, client=client,
            workers=workers, progress=progress,
        )  # fmt: skip
    return denoiser


def write_denoised(
    target: Path,
    scene: Scene,
    denoiser: Denoiser | None,
    *,
    dtype: DTypeLike | None,
    overwrite: bool,
    client: Any,
    workers: int | None,
    progress: bool | None,
) -> None:
    """Apply a denoiser, or none, to the file of which `scene` is the whole or a sample."""
    apply = magnitude if denoiser is None else denoiser.settled_on(scene)
    if scene.whole is None or not files.is_tiff(target):
        scene = scene if scene.whole is None else files.read(scene.whole.path)
        files.write(target, apply(scene), like=scene, dtype=dtype, overwrite=overwrite)
        return
    from lure_toolkit.files.large import tile_writer

    tiles = tiles_of(scene.whole.shape, 0 if denoiser is None else denoiser.margin)
    threads = workers or (free_threads() if denoiser is None or denoiser.is_thread_safe else 1)
    like, work = scene.with_pixels(magnitude(scene)), partial(_denoise_tile, apply)
    with (
        scene.whole.reader() as read,
        tile_writer(target, like, dtype=dtype, overwrite=overwrite, threads=threads) as write,
        progress_bar(f"Denoising {scene.whole.path.name}", len(tiles), progress) as advance,
    ):
        jobs = ((read(tile.seen), tile.centre) for tile in tiles)
        results = (
            map_in_threads(partial(on_one_thread, work), jobs, threads, threads + 1)
            if client is None
            else map_on(client, work, jobs)
        )
        with closing(results):
            for tile, result in zip(tiles, results, strict=True):
                write(tile.kept, result)
                advance()


def _denoise_tile(apply: Callable[[Scene], Array], job: tuple[Scene, Any]) -> Scene:
    tile, centre = job
    kept = tile.pixels[centre]
    is_idle = np.isnan(kept).all() or not tile.pixels.any()
    pixels = magnitude(kept) if is_idle else apply(tile)[centre]
    return replace(tile, pixels=pixels, alpha=None if tile.alpha is None else tile.alpha[centre])
