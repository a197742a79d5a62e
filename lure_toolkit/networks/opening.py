"""Training images: arrays, scenes, files, folders or patterns. Files are read when needed."""

import os
from typing import Any

from lure_toolkit.files import find_inputs, open_on_demand
from lure_toolkit.images import ImageSet, open_images


def open_for_training(given: Any, stack: bool | None = False, **options: Any) -> ImageSet:
    """Call `open_images`, with each name replaced by its files and no pixels kept."""
    if isinstance(given, ImageSet):
        return given
    return open_images(listed(given), keeps_pixels=False, stack=stack, **options)


def listed(given: Any) -> list[Any]:
    """Return a list in which each name of a file, a folder or a pattern has become scenes."""
    images: list[Any] = []
    for one in given if isinstance(given, list | tuple) else [given]:
        is_name = isinstance(one, str | os.PathLike)
        images += map(open_on_demand, find_inputs([os.fspath(one)])) if is_name else [one]
    return images
