"""NIfTI, NRRD and MetaImage, through SimpleITK."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from . import nifti, nrrd
from .encoding import Encoding, has_gaps, single_precision
from .errors import RefusalError, check_size
from .formats import start_of
from .header import VOLUME
from .scene import Scene, as_standard, check_markable

KEEPS = (VOLUME,)
_NIFTI, _META, _NRRD = "NiftiImageIO", "MetaImageIO", "NrrdImageIO"
_READERS = {".nii": _NIFTI, ".gz": _NIFTI, ".mha": _META, ".mhd": _META}
_COMPRESSED = re.compile(rb"CompressedData *= *True|encoding: *(gz|bz)")
# Fields that ITK makes up, and one that it cannot write.
_NOT_KEPT = "ITK_original", "ITK_InputFilterName", "NRRD_units"
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class VolumeHeader:
    """Where the voxels lie, and the other fields of the file.

    Attributes
    ----------
    reader : str
        ITK's name for the format.
    is_sequence : bool
        Whether the frames were stored as the components of each voxel, as 3D Slicer stores them.
    nifti : bytes or None
        The whole header of a NIfTI file of scalars.
    units : list of bytes
        Those of the axes of a NRRD file.
    """

    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]
    fields: dict[str, str]
    reader: str
    is_compressed: bool
    is_sequence: bool
    nifti: bytes | None
    units: list[bytes]
    geometry = (VOLUME,)


def read(path: Path) -> Scene:
    """Read a plane, a volume, or a series of either."""
    start, reader = start_of(path), sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(kind := _NRRD if start.startswith(b"NRRD") else _reader_of(path))
    with _quiet():
        if kind == _NIFTI:
            nifti.check_version(path)
        reader.ReadImageInformation()
        check_size(*reader.GetSize(), components := reader.GetNumberOfComponents())
        keys = (key for key in reader.GetMetaDataKeys() if not key.startswith(_NOT_KEPT))
        fields = {key: reader.GetMetaData(key) for key in keys}
        if kind == _NIFTI:
            nifti.check_whole(path, fields)
        stored = nifti.read_floats(path, fields, reader.GetSize()) if kind == _NIFTI else None
        if stored is None:
            stored = sitk.GetArrayFromImage(reader.Execute())
    encoding = Encoding(stored.dtype.newbyteorder("="))
    is_sequence = components > 1 and fields.get("NRRD_kinds[pixel]") in ("list", "time")
    is_sequence &= reader.GetDimension() < 4
    letters = "TZYX"[-reader.GetDimension() :] + "C" * (components > 1)
    if reader.GetDimension() > 4 or reader.GetDimension() < 2:
        raise RefusalError(f"has {reader.GetDimension()} axes, and 2 to 4 are read; split it")
    if is_sequence:
        stored, letters = np.moveaxis(stored, -1, 0), "T" + letters[:-1]
    place = reader.GetSpacing(), reader.GetOrigin(), reader.GetDirection()
    whole = nifti.read_header(path, fields) if kind == _NIFTI and components == 1 else None
    units = nrrd.read_units(path) if kind == _NRRD else []
    is_compressed = bool(_COMPRESSED.search(start))
    header = VolumeHeader(*place, fields, kind, is_compressed, is_sequence, whole, units)
    pixels = encoding.decode(stored)
    channel_axis = -1 if "C" in letters else None
    return Scene(pixels, channel_axis, encoding=encoding, axes=letters, header=header)


def choose_encoding(scene: Scene, dtype: np.dtype | None) -> Encoding:
    """Keep the type of a volume unless asked otherwise, or unless it cannot mark the gaps."""
    as_standard(scene)  # refuses what is no image
    source = scene.encoding if isinstance(scene.header, VolumeHeader) else None
    if dtype is None:
        is_kept = (
            source
            and source.dtype.kind != "c"
            and not (source.is_integer and has_gaps(scene.pixels))
        )
        dtype = source.dtype if source and is_kept else single_precision(scene.pixels)
    if (encoding := Encoding(dtype)).is_integer:
        check_markable(scene, "an integer volume")
    return encoding


def save(path: Path, scene: Scene, encoding: Encoding) -> None:
    """Write the voxels where those of the scene lay."""
    header = scene.header if isinstance(scene.header, VolumeHeader) else None
    stored, kind = encoding.encode(as_standard(scene)[0]), _reader_of(path)
    if header and header.nifti and kind == _NIFTI and stored.dtype.name in nifti.CODES:
        nifti.save_under(path, header.nifti, stored)
        return
    if is_sequence := header is not None and header.is_sequence:
        stored = np.moveaxis(stored[..., 0], 0, -1)
    is_vector = stored.shape[-1] > 1
    image = sitk.GetImageFromArray(stored if is_vector else stored[..., 0], isVector=is_vector)
    if header is not None:
        image.SetSpacing(header.spacing)
        image.SetOrigin(header.origin)
        image.SetDirection(header.direction)
        for key, text in header.fields.items():
            if (header.reader == kind or header.reader != _NIFTI) and "[UNKNOWN_" not in text:
                image.SetMetaData(key, text)
    is_compressed = header is not None and header.is_compressed
    # ITK takes only suffixes in lower case.
    suffix = ".nii.gz" if path.suffix.lower() == ".gz" else path.suffix.lower()
    written = path.with_name(path.name[: -len(suffix)] + suffix)
    with _quiet():
        sitk.WriteImage(image, str(written), is_compressed and kind != _NIFTI, imageIO=kind)
    if is_sequence and kind == _NRRD:
        nrrd.mark_as_list(written)
    if header and kind == _NRRD and len(header.units) == image.GetDimension():
        nrrd.add_units(written, header.units)
    _check_room(written)
    written.rename(path)


def _reader_of(path: Path) -> str:
    return _READERS.get(path.suffix.lower(), _NRRD)


def _check_room(path: Path) -> None:
    """Raise if the disk is full, which ITK does not always notice."""
    largest = max(path.parent.iterdir(), key=lambda made: made.stat().st_size)
    with largest.open("ab") as file:  # a disk that refused part of the data refuses more of it
        end = file.tell()
        file.write(bytes(2**13))
        file.flush()
        file.truncate(end)


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep what ITK prints off the terminal, and give it as the cause of a failure."""
    sys.stderr.flush()
    with _ONE_AT_A_TIME, tempfile.TemporaryFile() as printed:
        terminal = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            if "orthonormal" in str(error):
                raise RefusalError(
                    "its axes are sheared, which ITK cannot hold; resample it"
                ) from None
            printed.seek(0)
            lines = printed.read().decode(errors="replace").splitlines()[:1]
            cause = (lines or str(error).strip().splitlines())[-1]
            if re.search("Read: Cannot open data file|couldn't open .* for reading", cause):
                raise RefusalError(
                    "is a header whose data file cannot be opened; copy that file with it"
                ) from None
            raise RuntimeError(cause) from None
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
