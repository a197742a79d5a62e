"""The main job from file to file, in bounded memory however large the scene."""

import warnings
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
from lure_toolkit.files import Output, Scene
from lure_toolkit.files.opening import with_sample
from lure_toolkit.files.scene import Place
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
    format: str | None = None,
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
        A large raster or cube goes tile by tile to GeoTIFF, ENVI, NetCDF or Zarr.
    dtype, format, overwrite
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
    output = Output(Path(target), dtype, format, overwrite)
    conversion = Conversion.checked([Path(source)], [output], opener)
    for note in conversion.notes:
        warnings.warn(note, stacklevel=2)
    untuned = usual_for(conversion.opened, untuned) if denoiser is None else untuned
    with on_cluster(scheduler) as client:
        tuner = tuner_for(untuned, conversion.opened, progress=progress, **options)
        tuned = None if tuner is None else tuner.best
        conversion.apply(tuned, client=client, workers=workers, progress=progress)
    return tuned


@dataclass(frozen=True)
class Conversion:
    """Input files that have been opened as one image, and an output for each.

    Several files are the frames of a stack. `watch` is shown each window of the input and of the
    result, before that is written.
    """

    scenes: list[Scene]
    opened: ImageSet
    outputs: list[Output]
    watch: Callable[[Window, Image, Image], None] | None = None

    @classmethod
    def checked(
        cls, sources: list[Path], outputs: list[Output], opener: Callable[[Any], ImageSet]
    ) -> Self:
        """Open the inputs, and raise now what writing would raise after the work."""
        scenes = [*map(files.open_scene, sources)]
        for scene in scenes:
            if [band.unit for band in scene.bands] in (["real"], ["imaginary"]):
                raise ValueError(
                    f"{scene.path} is only one part of complex data, and would lose its meaning "
                    "if it were filtered alone. Give the .dim file, or a file with both parts."
                )
        conversion = cls(scenes, opener(scenes if len(scenes) > 1 else scenes[0]), outputs)
        for output, like in zip(outputs, conversion._likes, strict=True):
            output.check(like)
        return conversion

    @property
    def notes(self) -> list[str]:
        """How the files were read, and what the outputs cannot hold of them."""
        each = zip(self.scenes, self.outputs, strict=True)
        return [*dict.fromkeys(n for s, output in each for n in (*s.notes, *output.losses(s)))]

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
        if self.watch is not None:
            self.watch(Window(), self.image, self.opened.unpack(result)[0])
        results = result if self._is_joined else [result]
        for output, pixels, scene in zip(self.outputs, results, self.scenes, strict=True):
            output.write(pixels, scene, is_checked=True)  # restored highlights are clipped again

    def apply(
        self, denoiser: Denoiser | None, *, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        """Write the result of a denoiser or, if there is none, the input as it is."""
        image = self.image
        if image.is_in_memory:
            self.write(image.unchanged() if denoiser is None else denoise_image(denoiser, image))
        elif self._goes_in_tiles:
            self._apply_in_tiles(denoiser, client, workers, progress)
        else:
            scenes = [s if _is_held(s) else files.read(s.path) for s in self.scenes]  # type: ignore[arg-type]
            opened = self.opened.with_images([image.with_source(self._joined(scenes))])
            whole = replace(self, scenes=scenes, opened=opened)
            whole.apply(denoiser, client=client, workers=workers, progress=progress)

    @property
    def _goes_in_tiles(self) -> bool:
        """Whether each file can be read and written in windows, with the axes that it declares."""
        labels = self.image.axes.labels[self._is_joined :]
        return all(
            not _is_held(s)
            and output.writes_tiles(s)
            and labels == (s.axes or "YXC"[: len(s.shape)])
            for s, output in zip(self.scenes, self.outputs, strict=True)
        )

    def _joined(self, scenes: list[Scene]) -> Array:
        return np.stack([scene.pixels for scene in scenes]) if self._is_joined else scenes[0].pixels

    def _apply_in_tiles(
        self, denoiser: Denoiser | None, client: Any, workers: int | None, progress: bool | None
    ) -> None:
        image, rasters = self.image, [cast(Any, scene.pixels) for scene in self.scenes]
        margin, joins_planes, is_safe = Context() if denoiser is None else context_of(denoiser)
        tiles = image.tiles(margin, joins_planes)
        threads = workers or (free_threads() if is_safe else 1)
        work = partial(_denoise_tile, denoiser, image.with_source(None), self._is_joined)
        split = partial(_split, image, self._is_joined)
        title = f"Denoising {rasters[0].path.name}" + " and the others" * self._is_joined
        with ExitStack() as stack, progress_bar(title, len(tiles), progress) as advance:
            readers = [stack.enter_context(raster.reader()) for raster in rasters]
            writers = [
                stack.enter_context(output.tiles(like, raster.shape, threads))
                for output, like, raster in zip(self.outputs, self._likes, rasters, strict=True)
            ]

            def read(window: Place) -> list[Scene]:
                chosen, place = split(window)
                return [read_one(place) for read_one in readers[chosen]]

            jobs = ((read(tile.seen), tile.centre) for tile in tiles)
            results = (
                map_in_threads(partial(on_one_thread, work), jobs, threads, threads + 1)
                if client is None
                else map_on(client, work, jobs, is_thread_safe=is_safe)
            )
            with closing(results):
                for tile, scenes in zip(tiles, results, strict=True):
                    if self.watch is not None:
                        kept = Window(*tile.kept)
                        self.watch(kept, image.crop(kept), image.with_source(self._joined(scenes)))
                    chosen, place = split(tile.kept)
                    for write, scene in zip(writers[chosen], scenes, strict=True):
                        write(place, scene)
                    advance()


def _is_held(scene: Scene) -> bool:
    return isinstance(scene.pixels, np.ndarray)


def _split(image: Image, is_joined: bool, window: Place) -> tuple[slice, Place]:
    """Return which files a window of the image spans, and its place in each."""
    index = image.axes.index(Window(*window))
    return (index[0], index[1:]) if is_joined else (slice(None), index)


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
        for s, own in zip(
            scenes[_split(like, is_joined, centre)[0]],
            pixels if is_joined else [pixels],
            strict=True,
        )
    ]
