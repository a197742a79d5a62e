"""The main job from file to file, in bounded memory however large the scene."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from lure_toolkit import files
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import context_of, denoise_image, denoise_planes
from lure_toolkit.files import Scene
from lure_toolkit.files.opening import with_sample
from lure_toolkit.images import Image, ImageSet, Scale
from lure_toolkit.images.axes import Window
from lure_toolkit.images.mapping import Context, map_tile
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.atomic import PathLike
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.cluster import map_on, on_cluster
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.threads import free_threads, map_in_threads, on_one_thread
from lure_toolkit.workflows.denoise import tuner_for
from lure_toolkit.workflows.resolving import as_denoiser, open_for, usual_for


def denoise_file(
    source: PathLike,
    target: PathLike,
    *,
    denoiser: Callable[..., Any] | str | None = None,
    noise: NoiseModel | None = None,
    scale: Scale | None = None,
    channel_axis: int | None = None,
    axes: str | None = None,
    stack: bool | None = None,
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
    denoiser, noise, scale, channel_axis, axes, stack, nodata, progress, **options
        As in `denoise`.

    Returns
    -------
    Denoiser or None
        The one that was tuned and applied; None if the image has no noise.
    """
    untuned = as_denoiser("bm3d" if denoiser is None else denoiser).replace(
        noise=noise, scale=scale
    )
    opener = partial(
        open_for, untuned, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata
    )
    conversion = Conversion.checked([Path(source)], [Path(target)], opener, dtype, overwrite)
    untuned = usual_for(conversion.opened, untuned) if denoiser is None else untuned
    with on_cluster(scheduler) as client:
        tuner = tuner_for(untuned, conversion.opened, progress=progress, **options)
        tuned = None if tuner is None else tuner.best
        conversion.apply(tuned, client=client, workers=workers, progress=progress)
    return tuned


@dataclass(frozen=True)
class Conversion:
    """Input files that have been opened as one image, and an output for each.

    Several files are the frames of a stack.
    """

    scenes: list[Scene]
    opened: ImageSet
    targets: list[Path]
    dtype: DTypeLike | None
    overwrite: bool

    @classmethod
    def checked(
        cls,
        sources: list[Path],
        targets: list[Path],
        opener: Callable[[Any], ImageSet],
        dtype: DTypeLike | None,
        overwrite: bool,
    ) -> Self:
        """Open the inputs, and raise now what writing would raise after the work."""
        scenes = [*map(files.open_scene, sources)]
        opened = opener(scenes if len(scenes) > 1 else scenes[0])
        conversion = cls(scenes, opened, targets, dtype, overwrite)
        for target, like in zip(targets, conversion._likes, strict=True):
            files.check_output(target, like=like, overwrite=overwrite)
        return conversion

    @property
    def image(self) -> Image:
        """The one image that the inputs make."""
        return self.opened.images[0]

    @property
    def _is_joined(self) -> bool:
        return len(self.scenes) > 1

    @cached_property
    def _likes(self) -> list[Scene]:
        sample = self.image if self.image.is_in_memory else self.image.sample
        pixels = sample.unchanged()
        if self._is_joined:  # a date may have no data where the sample lies
            pixels = np.fmax.reduce(pixels)
        return [with_sample(scene, pixels) for scene in self.scenes]

    def write(self, result: Any) -> None:
        """Write a result that is in memory: an array, or one for each file."""
        results = result if self._is_joined else [result]
        for target, pixels, scene in zip(self.targets, results, self.scenes, strict=True):
            files.write(target, pixels, like=scene, dtype=self.dtype, overwrite=self.overwrite)

    def apply(
        self, denoiser: Denoiser | None, *, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        """Write the result of a denoiser or, if there is none, the input as it is."""
        image = self.image
        if image.is_in_memory:
            self.write(image.unchanged() if denoiser is None else denoise_image(denoiser, image))
        elif all(map(files.is_tiff, self.targets)) and not any(map(_is_held, self.scenes)):
            self._apply_in_tiles(denoiser, client, workers, progress)
        else:
            scenes = [s if _is_held(s) else files.read(s.path) for s in self.scenes]  # type: ignore[arg-type]
            opened = self.opened.with_images([image.with_source(self._joined(scenes))])
            whole = replace(self, scenes=scenes, opened=opened)
            whole.apply(denoiser, client=client, workers=workers, progress=progress)

    def _joined(self, scenes: list[Scene]) -> Array:
        return np.stack([scene.pixels for scene in scenes]) if self._is_joined else scenes[0].pixels

    def _apply_in_tiles(
        self, denoiser: Denoiser | None, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        from lure_toolkit.files.large import tile_writer

        image, rasters = self.image, [cast(Any, scene.pixels) for scene in self.scenes]
        margin, joins_planes, is_safe = Context() if denoiser is None else context_of(denoiser)
        tiles = image.tiles(margin, joins_planes)
        threads = workers or (free_threads() if is_safe else 1)
        work = partial(_denoise_tile, denoiser, image.with_source(None), self._is_joined)
        options: dict[str, Any] = {
            "dtype": self.dtype,
            "overwrite": self.overwrite,
            "threads": threads,
        }
        title = f"Denoising {rasters[0].path.name}" + " and the others" * self._is_joined
        with ExitStack() as stack, progress_bar(title, len(tiles), progress) as advance:
            readers = [stack.enter_context(raster.reader()) for raster in rasters]
            writers = [
                stack.enter_context(tile_writer(target, like, image.shape[3:], **options))
                for target, like in zip(self.targets, self._likes, strict=True)
            ]
            jobs = (([read(t.seen[3:]) for read in readers[t.seen[0]]], t.centre) for t in tiles)
            results = (
                map_in_threads(partial(on_one_thread, work), jobs, threads, threads + 1)
                if client is None
                else map_on(client, work, jobs, is_thread_safe=is_safe)
            )
            with closing(results):
                for tile, scenes in zip(tiles, results, strict=True):
                    for write, scene in zip(writers[tile.kept[0]], scenes, strict=True):
                        write(tile.kept[3:], scene)
                    advance()


def _is_held(scene: Scene) -> bool:
    return isinstance(scene.pixels, np.ndarray)


def _denoise_tile(
    denoiser: Denoiser | None, like: Image, is_joined: bool, job: tuple[list[Scene], Any]
) -> list[Scene]:
    scenes, centre = job[0], Window(*job[1])
    tile = like.with_source(np.stack([s.pixels for s in scenes]) if is_joined else scenes[0].pixels)
    if denoiser is None:
        pixels = tile.unchanged()[tile.axes.index(centre)]
    else:
        pixels = map_tile(tile, partial(denoise_planes, denoiser), centre)
    return [
        replace(s, pixels=own, alpha=None if s.alpha is None else s.alpha[centre[3:]])
        for s, own in zip(scenes[centre.times], pixels if is_joined else [pixels], strict=True)
    ]
