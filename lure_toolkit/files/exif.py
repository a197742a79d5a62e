"""The orientation that a camera records for PNG and JPEG pictures."""

from dataclasses import replace

import numpy as np
from PIL import ExifTags, Image

from .scene import Scene


def upright(scene: Scene, exif_block: bytes) -> Scene:
    """Turn and mirror a picture to the way it is displayed, unless a map places its pixels."""
    if not exif_block or scene.geometry:
        return scene
    exif = Image.Exif()
    exif.load(exif_block)
    orientation = exif.get(ExifTags.Base.Orientation)

    def turn(array: np.ndarray) -> np.ndarray:
        if orientation in (5, 6, 7, 8):
            array = array.swapaxes(0, 1)
        if orientation in (2, 3, 6, 7):
            array = array[:, ::-1]
        if orientation in (3, 4, 7, 8):
            array = array[::-1]
        return np.ascontiguousarray(array)

    alpha = None if scene.alpha is None else turn(scene.alpha)
    return replace(scene, pixels=turn(scene.pixels), alpha=alpha)
