"""Writing a file of any format, whole or not at all."""

import os
import secrets
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lure_toolkit.runtime.atomic import PathLike, atomic_files, check_target, remove_partials

from .encoding import Encoding
from .errors import RefusalError, writing
from .formats import FORMATS, Format, is_store, output_format
from .names import is_plain, plain_output
from .scene import Place, Scene, check_fit

# GDAL applies these to any file of the name that they extend.
_SIDECARS = ".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".msk.aux.xml"
_PICTURES = ".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".gif"
_PROCESS = secrets.token_hex(16)


def write(
    path: PathLike,
    image: ArrayLike,
    *,
    like: Scene | None = None,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write an image whole, or not at all.

    Parameters
    ----------
    path : str or path
        The output. Its suffix chooses the format.
    image : array_like or Scene
        Values in physical units. NaN, or a masked array's mask, means no data.
    like : Scene, optional
        A scene of the same shape, whose metadata is carried over. By default `image` itself.
    dtype : dtype, optional
        By default TIFF, ENVI and .npy are float32, and the others keep the type of `like`.
    format : str, optional
        A format that the suffix does not tell, such as "cog" for a Cloud Optimized GeoTIFF.
    overwrite : bool
        Replace an existing file instead of raising FileExistsError.

    Raises
    ------
    ValueError
        If the format or `dtype` cannot hold the image.

    Warns
    -----
    UserWarning
        If the format cannot hold the georeferencing or the geometry of `like`.
    """
    output = Output(Path(path), dtype, format, overwrite)
    if like is None:
        like = image if isinstance(image, Scene) else Scene(np.asarray(image))
    for note in output.losses(like):
        warnings.warn(note, stacklevel=2)
    output.write(image.pixels if isinstance(image, Scene) else image, like)


def check_output(path: PathLike, *, like: Scene | None = None, overwrite: bool = False) -> None:
    """Raise now what `write` would raise for an image that resembles `like`.

    Parameters
    ----------
    path : str or path
        The output to come.
    like : Scene, optional
        The input. If it is complex, the output is taken to be its magnitude.
    overwrite : bool
        Allow an existing file.
    """
    Output(Path(path), overwrite=overwrite).check(like)


@dataclass(frozen=True)
class Output:
    """A file that is to be written, with the options of `write`.

    Attributes
    ----------
    run : str
        What one run writes into one folder from one DICOM series forms one new series.
    """

    path: Path
    dtype: DTypeLike | None = None
    format: str | None = None
    overwrite: bool = False
    run: str = _PROCESS

    def check(self, like: Scene | None) -> None:
        """Raise now what `write` would raise for an image that resembles `like`."""
        self._check_place(found := self._format(like), like)
        with writing(self.path):
            module = found.module
            if like is not None:
                is_complex = np.iscomplexobj(like.pixels)
                self._encoding(
                    module, like.with_pixels(np.abs(like.pixels)) if is_complex else like
                )

    def losses(self, like: Scene) -> list[str]:
        """Say what of the input's geometry the format cannot hold."""
        with writing(self.path):
            kept = getattr(output_format(self.path, like, self.format).module, "KEEPS", ())
        lost = " and ".join(part for part in like.geometry if part not in kept)
        return [f"{self.path.name} cannot hold the input's {lost}."] if lost else []

    def writes_tiles(self, like: Scene) -> bool:
        """Whether the format can be written a window at a time."""
        return hasattr(self._format(like).module, "tile_writer")

    def write(self, pixels: ArrayLike, like: Scene, *, is_checked: bool = False) -> None:
        """Write pixels that are in memory. If `like` has passed `check`, any values are taken."""
        self._check_place(found := self._format(like), like)
        with writing(self.path):
            scene = like.with_pixels(pixels)
            if scene.shape != like.shape:
                raise RefusalError(
                    f"the image is {scene.shape} and `like` is {like.shape}; leave `like` out"
                )
            encoding = self._encoding(found.module, scene, is_checked)
            scene = replace(scene, run=f"{self.run} {self.path.parent.resolve()!a}")
        with self._staged(found, like) as temporary, writing(self.path):
            found.module.save(temporary, scene, encoding)

    @contextmanager
    def tiles(
        self, sample: Scene, shape: tuple[int, ...], threads: int
    ) -> Iterator[Callable[[Place, Scene], None]]:
        """Yield a function that writes one window. The file appears when the block ends.

        It has this shape, and the metadata of `sample`, which holds some real-valued pixels.
        """
        self._check_place(found := self._format(sample), sample)
        remove_partials(self.path)
        with self._staged(found, sample) as temporary, ExitStack() as stack:
            with writing(self.path):
                encoding = self._encoding(found.module, sample)
                writer = found.module.tile_writer(temporary, sample, shape, encoding, threads)
                write_tile = stack.enter_context(writer)

            def write(place: Place, tile: Scene) -> None:
                with writing(self.path):
                    write_tile(place, tile)

            yield write
            with writing(self.path):
                stack.close()

    def _format(self, like: Scene | None) -> Format:
        if self.format is None and self.path.suffix != ".zarr" and self.path.is_dir():
            check_target(self.path, overwrite=self.overwrite)
        with writing(self.path):
            return output_format(self.path, like, self.format)

    def _encoding(self, module: Any, scene: Scene, is_checked: bool = False) -> Encoding | None:
        """Return how a format is to store the scene, or refuse."""
        dtype = None if self.dtype is None else _number_type(self.dtype)
        if not scene.pixels.size or not scene.shape:
            raise RefusalError(f"an array of shape {scene.shape} is no image; pass one with pixels")
        if (encoding := module.choose_encoding(scene, dtype)) is not None and not is_checked:
            check_fit(scene, encoding)
        return encoding

    def _companions(self, found: Format) -> list[Path]:
        return _existing(os.path.splitext(self.path)[0], found.companions)

    def _world_files(self) -> list[Path]:
        """Return the .wld file of an old output, unless it places another image as well."""
        stem = os.path.splitext(self.path)[0]
        if not (found := _existing(stem, (".wld",))) or not self.path.exists():
            return []
        is_shared = any(not self.path.samefile(other) for other in _existing(stem, _PICTURES))
        return [] if is_shared else found

    def _check_place(self, found: Format, like: Scene | None) -> None:
        is_folder = found is FORMATS["zarr"] and is_store(self.path)
        check_target(self.path, overwrite=self.overwrite, is_folder=is_folder)
        if found.module_name == "volumes" and found.companions and not is_plain(self.path.name):
            raise ValueError(f"{self.path}: its header cannot hold that name; use one in UTF-8")
        source = like and like.path
        for companion in self._companions(found):
            check_target(companion, overwrite=self.overwrite)
            if source and not self.path.exists() and _stem(source) == _stem(self.path):
                raise FileExistsError(f"{companion}: belongs to the input; choose another name")

    @contextmanager
    def _staged(self, found: Format, like: Scene) -> Iterator[Path]:
        ends = _SIDECARS + (".hdr",) * (found is FORMATS["envi"])
        stale = [*_existing(str(self.path), ends), *self._companions(found), *self._world_files()]
        with (
            atomic_files(self.path, lambda: self._check_place(found, like), stale) as folder,
            plain_output(folder / self.path.name) as temporary,
        ):
            yield temporary


def _existing(start: str, ends: tuple[str, ...]) -> list[Path]:
    names = (start + case for end in ends for case in (end, end.upper()))
    return [*map(Path, filter(os.path.lexists, names))]


def _stem(path: Path) -> Path:
    return path.parent.resolve() / path.stem


def _number_type(dtype: DTypeLike) -> np.dtype:
    try:
        if (found := np.dtype(dtype)).kind in "iufc":
            return found
    except TypeError:
        pass
    raise RefusalError(f"{dtype} is no type for pixels; ask for float32 or uint16")
