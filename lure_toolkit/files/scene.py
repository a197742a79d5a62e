"""An image with the metadata that a result should inherit."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lure_toolkit.images import Scale
from lure_toolkit.images.bands import Band
from lure_toolkit.images.image import as_floats

from .encoding import USE_FLOATS, Encoding, float_type
from .errors import RefusalError
from .header import RasterHeader

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True, eq=False)
class Scene:
    """An image as `read` gives it. NumPy functions accept it as an array.

    Attributes
    ----------
    pixels : ndarray
        Floats in the file's physical units, NaN where there is no data. The shape is (H, W),
        (H, W, C), (frames, H, W) or (frames, H, W, C); a .npy file keeps its own.
    channel_axis : int or None
        -1 if the last axis holds colours or bands.
    path : Path or None
        The file that was read.
    scale : {"db", "display", "amplitude", "intensity"} or None
        What the file declares its values to be.
    encoding : Encoding or None
        The file's number type, nodata value, gain and offset.
    alpha : ndarray or None
        Opacity as stored, without a channel axis.
    raster, dicom : object or None
        The header of a file read by GDAL, or of a DICOM file.
    """

    pixels: np.ndarray = field(repr=False)
    channel_axis: int | None = None
    path: Path | None = None
    scale: Scale | None = None
    encoding: Encoding | None = field(default=None, repr=False)
    alpha: np.ndarray | None = field(default=None, repr=False)
    raster: RasterHeader | None = field(default=None, repr=False)
    dicom: Dataset | None = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `pixels`."""
        return self.pixels.shape

    @property
    def bands(self) -> tuple[Band, ...]:
        """The name and the unit of each band, if the file has such labels."""
        return (
            tuple(Band(band.name, band.unit) for band in self.raster.bands) if self.raster else ()
        )

    def lies_on(self, other: Scene) -> bool:
        """Whether the two have the same grid on the ground, as far as both say where they lie."""
        ours, theirs = (
            scene.raster.georeference if scene.raster else {} for scene in (self, other)
        )
        if "transform" not in ours or "transform" not in theirs:
            return True
        rows, columns = self.shape[:2]
        corners = [(0, 0), (columns, 0), (0, rows)]
        moved = [~theirs["transform"] * (ours["transform"] * corner) for corner in corners]
        return ours["crs"] == theirs["crs"] and np.allclose(moved, corners, rtol=0, atol=0.1)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    def with_pixels(self, pixels: ArrayLike) -> Scene:
        """Give a copy with other pixels, as floats. Masked and infinite values become NaN."""
        values = np.asarray(pixels)
        if values.dtype.kind not in "biufc":
            raise RefusalError(f"the pixels are {values.dtype}, not numbers; pass a numeric array")
        values = np.asanyarray(pixels).astype(float_type(values.dtype), copy=False)
        return replace(self, pixels=as_floats(values))


def as_frames(scene: Scene) -> np.ndarray:
    """View the pixels as (frames, H, W, C)."""
    pixels, axis = scene.pixels, scene.channel_axis
    is_bare = scene.raster is None and scene.dicom is None
    if axis is None and is_bare and pixels.ndim > 2 and (pixels.ndim == 4 or pixels.shape[-1] <= 4):
        axis = -1
    pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
    if pixels.ndim not in (3, 4):
        raise RefusalError(f"an array of shape {scene.shape} is no image; write a .npy file")
    return pixels if pixels.ndim == 4 else pixels[None]


def as_picture(scene: Scene, name: str) -> np.ndarray:
    """View the pixels as (H, W, C), for a format that holds one grey or RGB picture."""
    frames = as_frames(scene)
    if len(frames) > 1 or frames.shape[-1] not in (1, 3):
        raise RefusalError(
            f"{name} holds one grey or RGB picture, not shape {scene.shape}; write a .tif file"
        )
    colours = [band.colour.name for band in scene.raster.bands] if scene.raster else []
    return frames[0, ..., ::-1] if colours == ["blue", "green", "red"] else frames[0]


def check_markable(scene: Scene, name: str) -> None:
    """Refuse missing pixels, for an output that has no way to mark them."""
    if np.isnan(scene.pixels).any():
        raise RefusalError(f"{name} cannot mark the pixels that have no data; {USE_FLOATS}")


def check_fit(scene: Scene, encoding: Encoding) -> None:
    """Refuse an encoding that would destroy the scene's values."""
    source = scene.encoding
    were_integers = bool(source and source.is_integer and source.is_scaled == encoding.is_scaled)
    if scene.scale == "db" and encoding.is_integer and not were_integers:
        raise RefusalError(f"rounding would destroy values in dB; {USE_FLOATS}")
    encoding.check(scene.pixels, were_integers=were_integers)


def picture_encoding(scene: Scene) -> Encoding:
    """Give the scene's own depth if it is 8 or 16 bits, or else the least that holds it."""
    source = scene.encoding
    if source and source.dtype in (np.uint8, np.uint16) and not source.is_scaled:
        return Encoding(source.dtype)
    return Encoding(np.dtype(np.uint16 if (scene.pixels.real >= 255.5).any() else np.uint8))
