"""The table of formats, and which of them a file has or is to have.

A format's module has ``read(path)``, ``choose_encoding(scene, dtype)``, which refuses what the
format cannot hold, and ``save(path, scene, encoding)``. It is imported when first used.
"""

import importlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from .errors import RefusalError
from .scene import Scene


@dataclass(frozen=True)
class Format:
    """One way to store an image.

    Attributes
    ----------
    module_name : str
    suffixes : tuple of str
        The first is given to an output that changes its format.
    signatures : tuple of bytes
        How its files begin, where that alone tells the format.
    companions : tuple of str
        The suffixes of the files that it writes or reads beside its own, under the same stem.
    """

    module_name: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    companions: tuple[str, ...] = ()

    @property
    def module(self) -> ModuleType:
        """The code that reads and writes it."""
        return importlib.import_module(f"{__package__}.{self.module_name}")


_TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_TIFF_COMPANIONS = ".tfw", ".tifw", ".tiffw", ".rpb", "_rpc.txt"
FORMATS = {
    "ome.tif": Format("ome", (".ome.tif", ".ome.tiff")),
    "tif": Format("tiff", (".tif", ".tiff"), _TIFF_SIGNATURES, _TIFF_COMPANIONS),
    "cog": Format("cog", (".tif", ".tiff"), companions=_TIFF_COMPANIONS),
    "png": Format("png", (".png",), (b"\x89PNG",), (".pgw", ".pngw")),
    "jpg": Format("jpeg", (".jpg", ".jpeg"), (b"\xff\xd8\xff",), (".jgw", ".jpgw", ".jpegw")),
    "npy": Format("npy", (".npy",), (b"\x93NUMPY",)),
    "dcm": Format("dicom", (".dcm", ".dicom")),
    "envi": Format("envi", (".img", ".bsq", ".bil", ".bip"), companions=(".hdr",)),
    "nc": Format("netcdf", (".nc", ".nc4", ".netcdf"), (b"CDF\1", b"CDF\2")),
    "zarr": Format("zarr_store", (".zarr",)),
    "nii": Format("volumes", (".nii",)),
    "nii.gz": Format("volumes", (".nii.gz",)),
    "nrrd": Format("volumes", (".nrrd",), (b"NRRD000",)),
    "nhdr": Format("volumes", (".nhdr",), companions=(".raw", ".raw.gz")),
    "mha": Format("volumes", (".mha",)),
    "mhd": Format("volumes", (".mhd",), companions=(".raw", ".zraw")),
}  # fmt: skip
"""The formats that are read and written, under the names that ``--format`` takes."""

OTHER = Format("gdal", (".dim", ".jp2", ".ntf"))
"""The rasters that are only read. Those with these suffixes are picked up from a folder."""

IMAGE_SUFFIXES = tuple(dict.fromkeys(s for f in (*FORMATS.values(), OTHER) for s in f.suffixes))
"""The suffixes, in lower case, of the files to pick up from a folder."""

_ALIASES = {"geotiff": "tif", "ome": "ome.tif", "netcdf": "nc", "nifti": "nii.gz"}
_ANALYZE_SIGNATURES = (348).to_bytes(4, "little"), (348).to_bytes(4, "big")  # its header's length
_DICOM_GROUPS = b"\2\0", b"\x08\0"  # with one of which a file without a preamble begins


def format_named(name: str) -> Format:
    """Return the format that ``--format`` names, by its own name or by a suffix."""
    key = name.lower().lstrip(".")
    if found := FORMATS.get(_ALIASES.get(key, key)) or by_suffix(Path(f"a.{key}")):
        return found
    raise RefusalError(f"{name!r} is no format that can be written; use {', '.join(FORMATS)}")


def by_suffix(path: Path) -> Format | None:
    """Return the format that a name stands for."""
    name = path.name.lower()
    return next((found for found in FORMATS.values() if name.endswith(found.suffixes)), None)


def is_store(path: Path) -> bool:
    """Whether this is a Zarr store: a folder that is one image, and not a folder of images."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_dicom(start: bytes) -> bool:
    """Whether a file that begins so is DICOM, with a preamble or without."""
    if start[128:132] == b"DICM":
        return True
    return start[:2] in _DICOM_GROUPS and start[3:4] == b"\0" and b"1.2.840.10008." in start


def start_of(path: Path) -> bytes:
    """Return enough of a file to tell its format."""
    with path.open("rb") as file:
        return file.read(512)


def has_envi_header(path: Path) -> bool:
    """Whether an ENVI header of this name lies beside the file."""
    names = (f"{stem}.{end}" for stem in (path.name, path.stem) for end in ("hdr", "HDR"))
    headers = (header for name in names if (header := path.with_name(name)).is_file())
    return any(header != path and start_of(header).startswith(b"ENVI") for header in headers)


def input_format(path: Path) -> Format:
    """Return the format of a file by its content or, where that does not tell, by its suffix."""
    if path.is_dir():
        return FORMATS["zarr"]
    if not (start := start_of(path)):
        raise RefusalError("the file is empty; copy or export it again")
    if is_dicom(start):
        return FORMATS["dcm"]
    if start.startswith(b"ENVI") and path.suffix.lower() == ".hdr":
        raise RefusalError("is only the header of an ENVI file; name the data file beside it")
    if start.startswith(b"PK\3\4") and zipfile.is_zipfile(path):
        raise RefusalError(_describe_archive(path))
    named = by_suffix(path)
    if named is FORMATS["envi"] and has_envi_header(path):  # raw numbers may begin in any way
        return named
    if path.suffix.lower() in (".img", ".hdr") and _has_analyze_header(path):
        raise RefusalError("is half of a NIfTI or Analyze pair; save the pair as one .nii file")
    return next((f for f in FORMATS.values() if start.startswith(f.signatures)), named or OTHER)


def output_format(path: Path, like: Scene | None, name: str | None = None) -> Format:
    """Return the format that is asked for by name, or else by the suffix."""
    found = by_suffix(path)
    if name is not None:
        asked = format_named(name)
        if found is not None and not path.name.lower().endswith(asked.suffixes):
            raise RefusalError(f"the suffix is not that of {name}; use {asked.suffixes[0]}")
        return asked
    if found is None and like is not None:
        # Scanners name their files IM0001, or by a dotted UID, and ENVI files have any suffix.
        has_own_suffix = like.path is not None and like.path.suffix == path.suffix
        if like.dicom is not None and (has_own_suffix or not path.suffix.strip(".0123456789")):
            return FORMATS["dcm"]
        if has_own_suffix and like.raster is not None and like.raster.driver == "ENVI":
            return FORMATS["envi"]
    if found is None:
        known = ", ".join(dict.fromkeys(each.suffixes[0] for each in FORMATS.values()))
        raise RefusalError(f"the suffix names no format to write; use {known}")
    return found


def output_name(source: Path, name: str | None) -> str:
    """Return the name of an input's result in a batch. What cannot be written becomes a TIFF."""
    own = by_suffix(source)
    is_file = source.is_file()
    is_unnamed = own is None and is_file and (is_dicom(start_of(source)) or has_envi_header(source))
    if name is None and (own is not None or is_unnamed):
        return source.name
    asked = FORMATS["zarr" if source.is_dir() else "tif"] if name is None else format_named(name)
    if source.name.lower().endswith(asked.suffixes):
        return source.name
    if own is not None:
        suffix = next(s for s in own.suffixes if source.name.lower().endswith(s))
        return source.name[: -len(suffix)] + asked.suffixes[0]
    return (source.name if source.suffix[1:].isdigit() else source.stem) + asked.suffixes[0]


def _has_analyze_header(path: Path) -> bool:
    headers = filter(Path.is_file, map(path.with_suffix, (".hdr", ".HDR")))
    return any(start_of(header).startswith(_ANALYZE_SIGNATURES) for header in headers)


def _describe_archive(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if not (images := [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]):
        return "is a zip archive, and no image; unpack it and name the image files in it"
    images.sort(key=lambda name: by_suffix(Path(name)) in (FORMATS["png"], FORMATS["jpg"]))
    more = f" and {len(images) - 6} more" * (len(images) > 6)
    return f"is a zip archive; unpack it and give {', '.join(images[:6])}{more}"
