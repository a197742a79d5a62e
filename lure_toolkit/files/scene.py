"""An image with the metadata that a result should inherit."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lure_toolkit.images import Scale
from lure_toolkit.images.bands import Band
from lure_toolkit.images.pairs import Pairs

from .encoding import USE_FLOATS, Encoding, float_type, has_gaps, without_infinities
from .errors import RefusalError
from .header import PATIENT, RasterHeader, named_bands, plain_bands

if TYPE_CHECKING:
    from pydicom import Dataset

Place = tuple[slice, ...]
"""A window of a scene, as an index into its pixels."""


@dataclass(frozen=True, eq=False)
class Scene:
    """An image as `read` gives it. NumPy functions accept it as an array.

    Attributes
    ----------
    pixels : ndarray
        Floats in the file's physical units, NaN where there is no data. The shape is (H, W),
        (H, W, C), (frames, H, W) or (frames, H, W, C), unless `axes` says more; a .npy file keeps
        its own.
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
        The bands and the georeferencing, and the header of a DICOM file.
    axes : str or None
        The axes of `pixels`, if the file declares them: T for times, Z for slices, C for channels,
        Y for rows and X for columns.
    notes : tuple of str
        What a user should know about the way in which the file was read.
    header : object or None
        What else the file's own format needs, to write a result.
    run : str
        Set by `write`: the DICOM outputs of one run from one series form one new series.
    """

    pixels: np.ndarray = field(repr=False)
    channel_axis: int | None = None
    path: Path | None = None
    scale: Scale | None = None
    encoding: Encoding | None = field(default=None, repr=False)
    alpha: np.ndarray | None = field(default=None, repr=False)
    raster: RasterHeader | None = field(default=None, repr=False)
    dicom: Dataset | None = field(default=None, repr=False)
    axes: str | None = None
    notes: tuple[str, ...] = field(default=(), repr=False)
    header: Any = field(default=None, repr=False)
    run: str = field(default="", repr=False)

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
        rows, columns = self.shape[(self.axes or "Y").index("Y") :][:2]
        corners = [(0, 0), (columns, 0), (0, rows)]
        moved = [~theirs["transform"] @ (ours["transform"] @ corner) for corner in corners]
        return ours["crs"] == theirs["crs"] and np.allclose(moved, corners, rtol=0, atol=0.1)

    @property
    def geometry(self) -> tuple[str, ...]:
        """The kinds of georeferencing and geometry that the file has, in words."""
        is_placed = self.dicom is not None and "PixelSpacing" in self.dicom
        own = getattr(self.header, "geometry", ())
        return (*(self.raster.geometry if self.raster else ()), *own, *[PATIENT] * is_placed)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    def with_pixels(self, pixels: ArrayLike) -> Scene:
        """Give a copy with other pixels, as floats. Masked and infinite values become NaN."""
        values = np.asarray(pixels)
        if values.dtype.kind not in "biufc":
            raise RefusalError(f"the pixels are {values.dtype}, not numbers; pass a numeric array")
        values = values.astype(float_type(values.dtype), copy=False)
        if np.ma.is_masked(pixels):
            values = np.where(np.ma.getmaskarray(pixels), np.nan, values)
        return replace(self, pixels=without_infinities(values))


def as_frames(scene: Scene) -> np.ndarray:
    """View the pixels as (frames, H, W, C)."""
    pixels, axis = scene.pixels, scene.channel_axis
    is_bare = scene.raster is None and scene.dicom is None and scene.header is None
    if scene.axes is not None:
        axis, is_bare = scene.axes.index("C") if "C" in scene.axes else None, False
    if axis is None and is_bare and pixels.ndim > 2 and (pixels.ndim == 4 or pixels.shape[-1] <= 4):
        axis = -1
    pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
    if pixels.ndim < 3 or (is_bare and pixels.ndim > 4):
        raise RefusalError(f"an array of shape {scene.shape} is no image; write a .npy file")
    return pixels.reshape(-1, *pixels.shape[-3:])


def frame_axes(scene: Scene) -> str:
    """Return the letters of the axes before the rows, other than the channels."""
    return scene.axes.replace("C", "")[:-2] if scene.axes else "Z" * (len(as_frames(scene)) > 1)


def as_standard(scene: Scene) -> tuple[np.ndarray, str]:
    """View the pixels as (frames..., H, W, C), and give the letters of the axes of frames."""
    frames, letters = as_frames(scene), frame_axes(scene)
    lengths = [scene.shape[scene.axes.index(c)] if scene.axes else len(frames) for c in letters]
    return frames.reshape(*lengths, *frames.shape[1:]), letters


def header_of(scene: Scene) -> RasterHeader:
    """Return the scene's raster header, or a bare one."""
    return scene.raster or RasterHeader(plain_bands(as_frames(scene).shape[-1]))


def as_bands(scene: Scene, count: int | None = None) -> Scene:
    """Return one page whose bands are those of each frame in turn. A sample gives their `count`."""
    frames, header = as_frames(scene), header_of(scene)
    pixels = np.moveaxis(frames, 0, 2).reshape(*frames.shape[1:3], -1)
    if (count := count or len(frames)) == 1:
        return replace(scene, pixels=pixels, raster=header, channel_axis=-1, axes=None)
    if scene.alpha is not None:
        raise RefusalError("its bands cannot hold the alpha of each frame; write a .tif file")
    names = getattr(scene.header, "frame_names", None) or range(1, count + 1)
    labels = [
        (f"{band.name or ''} {name}".strip(), band.unit) for name in names for band in header.bands
    ]
    raster = replace(header, bands=named_bands(*map(list, zip(*labels, strict=True))))
    if (encoding := scene.encoding) is not None and len(encoding.gain) > 1:
        encoding = replace(encoding, gain=encoding.gain * count, offset=encoding.offset * count)
    return replace(
        scene, pixels=pixels, raster=raster, encoding=encoding, channel_axis=-1, axes=None
    )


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
    if has_gaps(scene.pixels):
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


def pair_notes(pairs: Pairs) -> list[str]:
    """Say which bands were taken for complex data."""
    return [
        f"The bands {pairs.bands[real].name} and {pairs.bands[imaginary].name} are complex data, "
        f"and give the band {pairs.name_of(real)}."
        for real, imaginary in pairs.partners.items()
    ]
