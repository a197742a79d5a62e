"""The main job from file to file, in bounded memory however large the scene."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from numpy.typing import DTypeLike

from lure_toolkit import files
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import denoise_image, denoise_planes, is_thread_safe, margin_of
from lure_toolkit.files import Scene
from lure_toolkit.files.opening import with_sample
from lure_toolkit.images import Image, ImageSet, Scale
from lure_toolkit.images.mapping import map_tile
from lure_toolkit.images.tiles import tiles_of
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.atomic import PathLike
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.cluster import map_on, on_cluster
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.threads import free_threads, map_in_threads, on_one_thread
from lure_toolkit.workflows.denoise import tuned_for
from lure_toolkit.workflows.resolving import as_denoiser, open_for


def denoise_file(
    source: PathLike,
    target: PathLike,
    *,
    denoiser: Callable[..., Any] | str = "bm3d",
    noise: NoiseModel | None = None,
    scale: Scale | None = None,
    channel_axis: int | None = None,
    nodata: float | None = None,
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
    denoiser, noise, scale, channel_axis, nodata, progress, **options
        As in `denoise`.

    Returns
    -------
    Denoiser or None
        The one that was tuned and applied; None if the image has no noise.
    """
    untuned = as_denoiser(denoiser).replace(noise=noise, scale=scale)
    opener = partial(open_for, untuned, channel_axis=channel_axis, nodata=nodata)
    conversion = Conversion.checked(Path(source), Path(target), opener, dtype, overwrite)
    with on_cluster(scheduler) as client:
        tuned = tuned_for(untuned, conversion.opened, progress=progress, **options)
        conversion.apply(tuned, client=client, workers=workers, progress=progress)
    return tuned


@dataclass(frozen=True)
class Conversion:
    """An input file that has been opened, and an output that can hold its result."""

    scene: Scene
    opened: ImageSet
    target: Path
    dtype: DTypeLike | None
    overwrite: bool

    @classmethod
    def checked(
        cls,
        source: Path,
        target: Path,
        opener: Callable[[Scene], ImageSet],
        dtype: DTypeLike | None,
        overwrite: bool,
    ) -> Self:
        """Open the input, and raise now what writing would raise after the work."""
        scene = files.open_scene(source)
        conversion = cls(scene, opener(scene), target, dtype, overwrite)
        files.check_output(target, like=conversion._like, overwrite=overwrite)
        return conversion

    @property
    def image(self) -> Image:
        """The input's one image."""
        return self.opened.images[0]

    @property
    def _like(self) -> Scene:
        return with_sample(self.scene, self.opened.held().images[0].unchanged())

    def write(self, result: Array) -> None:
        """Write a result that is in memory."""
        files.write(
            self.target, result, like=self.scene, dtype=self.dtype, overwrite=self.overwrite
        )

    def apply(
        self, denoiser: Denoiser | None, *, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        """Write the result of a denoiser or, if there is none, the input as it is."""
        image = self.image
        if image.is_in_memory:
            self.write(image.unchanged() if denoiser is None else denoise_image(denoiser, image))
        elif files.is_tiff(self.target):
            self._apply_in_tiles(denoiser, client, workers, progress)
        else:
            scene = files.read(image.source.path)
            opened = self.opened.with_images([image.with_source(scene.pixels)])
            whole = replace(self, scene=scene, opened=opened)
            whole.apply(denoiser, client=client, workers=workers, progress=progress)

    def _apply_in_tiles(
        self, denoiser: Denoiser | None, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        from lure_toolkit.files.large import tile_writer

        raster, shape = self.image.source, self.image.shape[3:]
        tiles = tiles_of(shape, 0 if denoiser is None else margin_of(denoiser))
        is_safe = denoiser is None or is_thread_safe(denoiser)
        threads = workers or (free_threads() if is_safe else 1)
        work = partial(_denoise_tile, denoiser, self.image.with_source(None))
        options: dict[str, Any] = {"dtype": self.dtype, "overwrite": self.overwrite}
        with (
            raster.reader() as read,
            tile_writer(self.target, self._like, shape, **options, threads=threads) as write,
            progress_bar(f"Denoising {raster.path.name}", len(tiles), progress) as advance,
        ):
            jobs = ((read(tile.seen), tile.centre) for tile in tiles)
            results = (
                map_in_threads(partial(on_one_thread, work), jobs, threads, threads + 1)
                if client is None
                else map_on(client, work, jobs, is_thread_safe=is_safe)
            )
            with closing(results):
                for tile, result in zip(tiles, results, strict=True):
                    write(tile.kept, result)
                    advance()


def _denoise_tile(denoiser: Denoiser | None, like: Image, job: tuple[Scene, Any]) -> Scene:
    scene, centre = job
    tile = like.with_source(scene.pixels)
    if denoiser is None:
        pixels = tile.unchanged()[centre]
    else:
        pixels = map_tile(tile, partial(denoise_planes, denoiser), centre)
    return replace(scene, pixels=pixels, alpha=None if scene.alpha is None else scene.alpha[centre])
