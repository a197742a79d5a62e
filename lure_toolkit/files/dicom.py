"""DICOM images and cine loops."""

from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, generate_uid

from .encoding import Encoding
from .errors import RefusalError, check_size
from .scene import Scene, as_frames, check_markable

DISPLAY_MODALITIES = {"US", "IVUS", "OCT", "OPT", "IVOCT"}
# Elements that describe the old pixels, as half-open ranges of tags.
PIXEL_DATA = slice(0x7FE00000, 0x7FE10000)
STALE = (
    slice(0x00280106, 0x0028010A),  # least and greatest values
    slice(0x00281101, 0x00281225),  # palette
    slice(0x00880200, 0x00880201),  # icon
    slice(0xFFFAFFFA, 0xFFFCFFFD),  # signatures and padding
)


def read(path: Path) -> Scene:
    """Read every frame, as grey values or RGB."""
    dataset = pydicom.dcmread(path, force=True)  # old files have no preamble
    if "PixelData" not in dataset:
        raise RefusalError("holds no DICOM pixels: it is cut short or no image; export it again")
    frames = int(dataset.get("NumberOfFrames") or 1)
    is_palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
    check_size(frames, dataset.Rows, dataset.Columns, 3 if is_palette else dataset.SamplesPerPixel)
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
    if not get_decoder(syntax).is_available:
        raise RefusalError(f"needs a decoder for {syntax.name}; pip install 'lure_toolkit[dicom]'")

    stored, has_channels = pixel_array(dataset), dataset.SamplesPerPixel > 1
    if is_palette:
        colours = apply_color_lut(stored, dataset)[..., :3]
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        has_channels = bool((colours != colours[..., :1]).any())
        stored = colours if has_channels else colours[..., 0]
        encoding = Encoding(stored.dtype)
    else:
        encoding = Encoding(
            stored.dtype.newbyteorder("="),
            bits=dataset.BitsStored,
            nodata=dataset.get("PixelPaddingValue"),
            gain=(float(dataset.get("RescaleSlope") or 1),),
            offset=(float(dataset.get("RescaleIntercept") or 0),),
        )
    del dataset[PIXEL_DATA]
    return Scene(
        encoding.decode(stored),
        channel_axis=-1 if has_channels else None,
        scale="display" if dataset.get("Modality") in DISPLAY_MODALITIES else None,
        encoding=encoding,
        dicom=dataset,
    )


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Keep the depth and the rescaling of the source."""
    encoding = scene.encoding
    if scene.dicom is None or encoding is None:
        raise RefusalError(
            "DICOM takes its patient and study from a DICOM input; write a .tif file"
        )
    if dtype is not None and dtype != encoding.dtype:
        encoding = replace(encoding, dtype=dtype, bits=None, nodata=None)
    if not encoding.is_integer or encoding.dtype.itemsize > 2:
        raise RefusalError(f"DICOM is written in 8 or 16 bits, not {encoding.dtype}; write a .tif")
    if encoding.nodata is None:
        check_markable(scene, "DICOM without a padding value")
    return encoding


def to_bytes(scene: Scene, encoding: Encoding) -> bytes:
    """Write an uncompressed image, derived from the scene's own, in a new series."""
    assert scene.dicom is not None
    dataset = _derive(scene.dicom)
    stored = encoding.encode(as_frames(scene))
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
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


def _derive(source: Dataset) -> Dataset:
    """Copy a header, marked as derived and with a reference to its source."""
    dataset = Dataset()
    for element in source:
        dataset.add(deepcopy(element))
    for tags in STALE:
        del dataset[tags]
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    kinds = source.ImageType[1:] if "ImageType" in source and source["ImageType"].VM > 1 else []
    dataset.ImageType = ["DERIVED", *(kinds or ["SECONDARY"])]
    dataset.DerivationDescription = "Processed with lure_toolkit"
    dataset.SeriesInstanceUID = generate_uid()
    now = datetime.now()
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    reference = Dataset()
    reference.ReferencedSOPClassUID = source.get("SOPClassUID")
    reference.ReferencedSOPInstanceUID = source.get("SOPInstanceUID")
    dataset.SourceImageSequence = [reference]
    return dataset
