"""Opening rasters so that GDAL reads only local files, and runs no code.

Many formats only describe data on a server, and GDAL gains more with each release. So the formats
that are known to hold their own pixels are listed here, and every other is refused.
"""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import rasterio
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from .errors import RefusalError

_LOCAL_DRIVERS = """
    AAIGrid ACE2 ADRG AIG AirSAR BAG BIGGIF BMP BSB BT BYN CALS CEOS COASP COSAR CPG CTG DIMAP DOQ1
    DOQ2 DTED EHdr EIR ENVI ERS ESAT FAST FITS GFF GIF GPKG GRASSASCIIGrid GRIB GS7BG GSAG GSBG GSC
    GTX GTiff GXF GenBin HDF4 HDF4Image HDF5 HDF5Image HF2 HFA ILWIS IRIS ISCE ISG ISIS2 ISIS3
    JAXAPALSAR JDEM JP2OpenJPEG JPEG JPEGXL KEA KRO L1B LAN LCP LOSLAS Leveller MBTiles MFF MFF2 MRF
    MSGN MiraMonRaster NDF NGSGEOID NITF NOAA_B NSIDCbin NTv2 NWT_GRC NWT_GRD PAux PCIDSK PCRaster
    PDS PDS4 PNG PNM RCM RIK RMF ROI_PAC RRASTER RS2 RST S102 S104 S111 SAFE SAGA SAR_CEOS SENTINEL2
    SIGDEM SNAP_TIFF SNODAS SRP SRTMHGT TGA TSX Terragen USGSDEM VICAR VRT WEBP XYZ ZMap netCDF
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


@contextmanager
def open_local(path: Path, *, page: int | None = None, depth: int = 0) -> Iterator[DatasetReader]:
    """Open a raster or one page of a TIFF, after checking the files that it leads to."""
    if depth > _DEEPEST:
        raise RefusalError("refers to itself through other files; name the raster that it is for")
    with rasterio.Env(**_SETTINGS):
        if page is None:  # GDAL opens these with any driver, and some as soon as it opens `path`
            for other in (*_virtual_sources(path), *_sidecars(path)):
                _check_local(other, depth)
        name = str(path) if page is None else f"GTIFF_DIR:{page}:{path}"
        with DatasetReader(name, driver=_LOCAL_DRIVERS.split()) as dataset:
            if overviews := dataset.tags(ns="OVERVIEWS").get("OVERVIEW_FILE"):
                _check_local(Path(overviews.replace(":::BASE:::", f"{path.parent}/")), depth)
            yield dataset


def _check_local(path: Path, depth: int) -> None:
    try:
        with open_local(_existing(path), depth=depth + 1):
            pass
    except RasterioIOError:
        raise RefusalError(
            f"refers to {path}, which is not a local file of pixels; convert that to GeoTIFF"
        ) from None


def _existing(path: Path) -> Path:
    if not path.exists():
        raise RefusalError(f"refers to {path}, which is not a local file; copy it here")
    return path


def _sidecars(path: Path) -> list[Path]:
    """Return the files beside a raster that hold its mask or its overviews."""
    found = path.parent.glob(f"{glob.escape(path.name)}.???", case_sensitive=False)
    return [other for other in found if other.suffix.lower() in (".msk", ".ovr")]


def _virtual_sources(path: Path) -> Iterator[Path]:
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
                source = Path(path.parent if is_relative else "", element.text.strip())
                if is_raw:
                    _existing(source)
                else:
                    yield source


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.lower(): value for name, value in element.items()}  # GDAL ignores their case
