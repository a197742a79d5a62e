"""Training images as a list of small parts, each read when it is needed."""

import itertools
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lure_toolkit.arrays import Array, as_images
from lure_toolkit.files import Scene, find_inputs
from lure_toolkit.files.windows import Windowed, open_windows
from lure_toolkit.seeds import stream

PART_SIDE = 256
SURVEYED_PARTS = 48


class Part(NamedTuple):
    """A window of one frame of one image, with as many bands as the network has channels."""

    image: int
    frame: int
    bands: slice
    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        """Its numbers of rows and columns."""
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


class Sources:
    """Arrays, scenes, files, folders or patterns, cut into parts of at most `side`² pixels."""

    def __init__(
        self, images: Any, channels: int = 1, side: int = PART_SIDE, channel_axis: int | None = None
    ) -> None:
        self._images: list[Windowed] = []
        self.parts: list[Part] = []
        for index, image in enumerate(_listed(images)):
            self._images.append(windowed := open_windows(image, channel_axis))
            frames, rows, columns, bands = windowed.shape
            if channels not in (1, bands):
                name = image if isinstance(image, Path) else f"Image {index + 1}"
                raise ValueError(
                    f"{name} has {bands} channel(s), and the network has {channels}. A network of "
                    "one channel takes any image, band by band."
                )
            groups = [slice(band, band + channels) for band in range(0, bands, channels)]
            places = range(frames), groups, _cut(rows, side), _cut(columns, side)
            self.parts += [Part(index, *place) for place in itertools.product(*places)]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each image's numbers of frames, rows, columns and bands."""
        return [image.shape for image in self._images]

    def read(self, part: Part) -> Scene:
        """Return its pixels as (rows, columns, channels), with NaN for no data."""
        scene = self._images[part.image].read(part.frame, part.rows, part.columns)
        return scene.with_pixels(scene.pixels[..., part.bands])

    def order(self, seed: int) -> Array:
        """Return the numbers of the parts, shuffled."""
        return stream(seed, "order").permutation(len(self.parts))

    def survey(self, seed: int) -> dict[int, Scene]:
        """Return the first few parts that may hold noise, by their numbers."""
        read = ((index, self.read(self.parts[index])) for index in self.order(seed).tolist())
        scenes = dict(itertools.islice((pair for pair in read if varies(pair[1])), SURVEYED_PARTS))
        if not scenes:
            raise ValueError("There is nothing to train on: every pixel is missing or constant.")
        return scenes


def varies(scene: Scene) -> bool:
    """Whether it holds two different values."""
    values = scene.pixels[~np.isnan(scene.pixels)]
    return bool((values != values[:1]).any())


def _listed(images: Any) -> list[Any]:
    listed: list[Any] = []
    for image in images if isinstance(images, list | tuple) else [images]:
        is_name = isinstance(image, str | os.PathLike)
        listed += find_inputs([os.fspath(image)]) if is_name else as_images([image])
    return listed or as_images([])


def _cut(length: int, side: int) -> list[slice]:
    if not length:
        raise ValueError("An image without pixels cannot be trained on.")
    edges = np.linspace(0, length, -(-length // side) + 1).round().astype(int).tolist()
    return [slice(*pair) for pair in itertools.pairwise(edges)]
