"""Opening rasters so that GDAL reads only local files, and runs no code.

Many formats only describe data on a server, and GDAL gains more with each release. So the formats
that are known to hold their own pixels are listed here, and every other is refused.
"""

import math
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from .errors import CUT_SHORT, RefusalError

_LOCAL_DRIVERS = """
    AAIGrid ACE2 ADRG AIG AirSAR BAG BIGGIF BMP BSB BT BYN CALS CEOS COASP COSAR CPG CTG DIMAP DOQ1
    DOQ2 DTED EHdr EIR ENVI ERS ESAT FAST FITS GFF GIF GPKG GRASSASCIIGrid GRIB GS7BG GSAG GSBG GSC
    GTX GTiff GXF GenBin HDF4 HDF4Image HDF5 HDF5Image HF2 HFA ILWIS IRIS ISCE ISG ISIS2 ISIS3
    JAXAPALSAR JDEM JP2OpenJPEG JPEG JPEGXL KEA KRO L1B LAN LCP LOSLAS Leveller MBTiles MFF MFF2 MRF
    MSGN MiraMonRaster NDF NGSGEOID NITF NOAA_B NSIDCbin NTv2 NWT_GRC NWT_GRD PAux PCIDSK PCRaster
    PDS PDS4 PNG PNM RCM RIK RMF ROI_PAC RRASTER RS2 RST S102 S104 S111 SAFE SAGA SAR_CEOS SENTINEL2
    SIGDEM SNODAS SRP SRTMHGT TGA TSX Terragen USGSDEM VICAR VRT WEBP XYZ ZMap netCDF
"""
_SETTINGS = {
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that path does not notice a truncated file
    # GDAL opens the members of a product, such as a SAFE folder, by itself. Their requests fail.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "refused://",
    "GDAL_HTTPS_PROXY": "refused://",
}
_HEADER_BYTES = 1024  # as many as GDAL reads to tell the format
_DEEPEST = 16
_SUBDATASET = re.compile(
    r'(?:NETCDF|HDF5):"?(.+?)"?:/{0,2}[^:"]+|GTIFF_DIR:\d+:(.+)', re.IGNORECASE
)
_IN_ZIP = re.compile(r"/vsizip/\{?(.+?\.zip)\}?/(.+)", re.IGNORECASE)


@contextmanager
def open_local(path: Path, *, page: int | None = None, depth: int = 0) -> Iterator[DatasetReader]:
    """Open a raster or one page of a TIFF, after checking the files that it leads to."""
    if depth > _DEEPEST:
        raise RefusalError("refers to itself through other files; name the raster that it is for")
    with rasterio.Env(**_SETTINGS):
        if page is None:  # GDAL opens these with any driver, and some as soon as it opens `path`
            for other in (*_virtual_sources(path), *_sidecars(path)):
                check_local(other, depth)
        name = str(path) if page is None else f"GTIFF_DIR:{page}:{path}"
        with DatasetReader(name, driver=_LOCAL_DRIVERS.split()) as dataset:
            if overviews := dataset.tags(ns="OVERVIEWS").get("OVERVIEW_FILE"):
                check_local(overviews.replace(":::BASE:::", f"{path.parent}/"), depth)
            if dataset.driver == "ENVI":
                _check_whole(path, dataset)
            yield dataset


@contextmanager
def open_virtual(text: str) -> Iterator[DatasetReader]:
    """Open the text of a VRT whose sources have been checked."""
    with rasterio.Env(**_SETTINGS), DatasetReader(text, driver=["VRT"]) as dataset:
        yield dataset


def check_local(name: str, depth: int = 0) -> None:
    """Refuse a name that leads to anything but pixels on this machine."""
    try:
        if found := _IN_ZIP.fullmatch(name):
            _check_member(name, _existing(found[1]), found[2])
            return
        if found := _SUBDATASET.fullmatch(name):
            name = found[1] or found[2]
        with open_local(_existing(name), depth=depth + 1):
            pass
    except RasterioIOError, KeyError:
        raise RefusalError(
            f"refers to {name}, which is not a local file of pixels; convert that to GeoTIFF"
        ) from None


def _check_member(name: str, archive_path: Path, member: str) -> None:
    """Allow a raster in a zip archive, if it leads to no other file."""
    with zipfile.ZipFile(archive_path) as archive, archive.open(member) as file:
        others = {other.lower() for other in archive.namelist()}
        leads_on = any(f"{member}.{end}".lower() in others for end in ("msk", "ovr", "aux.xml"))
        if leads_on or b"<VRTDataset" in file.read(_HEADER_BYTES):
            raise RefusalError(f"refers to {name}, which is not one local file; unpack the archive")
    DatasetReader(name, driver=_LOCAL_DRIVERS.split()).close()


def _check_whole(path: Path, dataset: DatasetReader) -> None:
    """Refuse an ENVI file that is too short, which GDAL would complete with zeros."""
    header = dataset.tags(ns="ENVI")
    size = dataset.count * math.prod(dataset.shape) * np.dtype(dataset.dtypes[0]).itemsize
    is_compressed = header.get("file_compression", "0") != "0"
    if not is_compressed and path.stat().st_size < int(header.get("header_offset", 0)) + size:
        raise RefusalError(CUT_SHORT)


def _existing(name: str) -> Path:
    if "://" in name or not (path := Path(name)).exists():
        raise RefusalError(f"refers to {name}, which is not a local file; copy it here")
    return path


def _sidecars(path: Path) -> list[str]:
    """Return the files beside a raster that hold its mask or its overviews."""
    names = f"{path.name.lower()}.msk", f"{path.name.lower()}.ovr"
    return [str(path.parent / name) for name in os.listdir(path.parent) if name.lower() in names]


def _virtual_sources(path: Path) -> Iterator[str]:
    """Yield the rasters that a VRT names. Its raw files, which no driver opens, need only exist."""
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(_HEADER_BYTES):
            return
    for parent in ElementTree.parse(path).iter():
        is_raw = _attributes(parent).get("subclass") == "VRTRawRasterBand"
        for element in parent:
            attributes = _attributes(element)
            name = attributes.get("name", element.tag.rpartition("}")[2]).lower()
            if element.text and element.text.strip() and re.search("filename|dataset$", name):
                is_relative = attributes.get("relativetovrt", str(int(is_raw))) != "0"
                source = _resolved(element.text.strip(), path.parent if is_relative else None)
                if is_raw:
                    _existing(source)
                else:
                    yield source


def _resolved(name: str, folder: Path | None) -> str:
    """Return a source's name with its file joined to the folder to which it is relative."""
    if folder is None or "://" in name.partition('"')[0]:
        return name
    if found := _SUBDATASET.fullmatch(name):
        start, stop = found.span(1 if found[1] else 2)
        return name[:start] + _resolved(name[start:stop], folder) + name[stop:]
    return os.path.join(folder, name)


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.items()}  # GDAL ignores their case
