"""DICOM images, cine loops and volumes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from .derived import derive, note_lossy_compression
from .encoding import Encoding
from .errors import RefusalError, check_size
from .header import PATIENT
from .scene import Scene, as_frames, check_markable

KEEPS = (PATIENT,)
DISPLAY_MODALITIES = {"US", "IVUS", "OCT", "OPT", "IVOCT"}
PIXEL_DATA = slice(0x7FE00000, 0x7FE10000)


def read(path: Path) -> Scene:
    """Read every frame, as grey values or RGB."""
    dataset = pydicom.dcmread(path, force=True)  # old files have no preamble
    if "FloatPixelData" in dataset or "DoubleFloatPixelData" in dataset:
        raise RefusalError("is a DICOM map of floats, which is not read; export it as NIfTI")
    if "PixelData" not in dataset:
        raise RefusalError("holds no DICOM pixels: it is cut short or no image; export it again")
    frames = int(dataset.get("NumberOfFrames") or 1)
    is_palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
    check_size(frames, dataset.Rows, dataset.Columns, 3 if is_palette else dataset.SamplesPerPixel)
    _check_decoder(dataset)

    stored, has_channels = pixel_array(dataset), dataset.SamplesPerPixel > 1
    if is_palette:
        colours = apply_color_lut(stored, dataset)[..., :3]
        has_channels = bool((colours != colours[..., :1]).any())
        if has_channels or dataset.BitsStored <= 8:
            colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        stored = colours if has_channels else colours[..., 0]
        encoding = Encoding(stored.dtype)
    else:
        encoding = Encoding(
            stored.dtype.newbyteorder("="),
            bits=dataset.BitsStored,
            nodata=_padding(dataset, "PixelPaddingValue"),
            nodata_limit=_padding(dataset, "PixelPaddingRangeLimit"),
            gain=(float(dataset.get("RescaleSlope") or 1),),
            offset=(float(dataset.get("RescaleIntercept") or 0),),
        )
    note_lossy_compression(dataset, stored.nbytes)
    del dataset[PIXEL_DATA]
    scale = None
    if dataset.get("Modality") in DISPLAY_MODALITIES:
        scale = "intensity" if dataset.get("PixelIntensityRelationship") == "LIN" else "display"
    return Scene(
        encoding.decode(stored),
        channel_axis=-1 if has_channels else None,
        scale=scale,  # type: ignore[arg-type]
        encoding=encoding,
        dicom=dataset,
        axes=_frame_axis(dataset) * (frames > 1) + "YX" + "C" * has_channels,
        header=None if encoding.nodata_limit is None else stored,  # to give the padding back
    )


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Keep the depth and the rescaling of the source."""
    encoding = scene.encoding
    if scene.dicom is None or encoding is None:
        raise RefusalError(
            "DICOM takes its patient and study from a DICOM input; write a .tif file"
        )
    if dtype is not None and dtype != encoding.dtype:
        encoding = replace(encoding, dtype=dtype, bits=None, nodata=None, nodata_limit=None)
    if not encoding.is_integer or encoding.dtype.itemsize > 2:
        raise RefusalError(f"DICOM is written in 8 or 16 bits, not {encoding.dtype}; write a .tif")
    if encoding.nodata is None:
        check_markable(scene, "DICOM without a padding value")
    return encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write an uncompressed image, derived from the scene's own, in a new series."""
    assert scene.dicom is not None
    dataset = derive(scene.dicom, scene.run)
    stored = encoding.encode(scene.pixels)
    if encoding.nodata_limit is not None:
        is_padding = np.isnan(scene.pixels) & np.isnan(encoding.decode(scene.header))
        stored = np.where(is_padding, scene.header, stored)
    stored = as_frames(replace(scene, pixels=stored))
    if stored.shape[-1] > 1:
        photometric = "RGB"
    else:
        stored = stored[..., 0]
        is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
        photometric = "MONOCHROME1" if is_inverted else "MONOCHROME2"
    bits = encoding.bits or 8 * encoding.dtype.itemsize
    dataset.set_pixel_data(stored if len(stored) > 1 else stored[0], photometric, bits)
    if "NumberOfFrames" in scene.dicom:  # a loop of one frame is still a loop
        dataset.NumberOfFrames = len(stored)
    if encoding.nodata is None:
        dataset.pop("PixelPaddingValue", None)
        dataset.pop("PixelPaddingRangeLimit", None)
    dataset.save_as(path, enforce_file_format=True)


def _check_decoder(dataset: Dataset) -> None:
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise RefusalError(
            f"is compressed as {syntax.name}, for which pydicom has no decoder; export it "
            "without compression"
        ) from None
    is_deep_jpeg = syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8
    if is_deep_jpeg and "pylibjpeg" not in decoder.available_plugins:
        raise RefusalError("needs a decoder for 12-bit JPEG; pip install 'pylibjpeg[libjpeg]'")
    if not decoder.is_available:
        raise RefusalError(f"needs a decoder for {syntax.name}; pip install 'lure_toolkit[dicom]'")


def _padding(dataset: Dataset, keyword: str) -> int | None:
    """Return a padding value with the sign of the pixels, which some scanners leave out."""
    if dataset.get("PixelPaddingValue") is None or (value := dataset.get(keyword)) is None:
        return None
    return value - 2**16 if dataset.PixelRepresentation and value >= 2**15 else value


def _frame_axis(dataset: Dataset) -> str:
    """Return T for the frames of a loop, and Z for those of a volume or a pullback."""
    return "T" if "FrameTime" in dataset or "FrameTimeVector" in dataset else "Z"
