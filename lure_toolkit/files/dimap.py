"""SNAP's BEAM-DIMAP products, for which GDAL has no driver. Each band is an ENVI file."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, parse, tostring

import numpy as np
from rasterio import CRS
from rasterio.control import GroundControlPoint
from rasterio.dtypes import dtype_rev, typename_fwd

from .errors import RefusalError
from .local import open_local
from .sidecars import add_points

_TAGS = "Dataset_Id/DATASET_NAME", "Production/*"


class Product(NamedTuple):
    """The text of a VRT that joins the bands, and what it leaves out."""

    virtual: str
    notes: tuple[str, ...]


def describe(path: Path) -> Product | None:
    """Return a product as one raster, or None if the file is another kind of DIMAP."""
    document = parse(path).getroot()
    if not document.findtext("Metadata_Id/METADATA_PROFILE", "").startswith("BEAM"):
        return None
    width, height = (document.findtext(f"Raster_Dimensions/{k}", "") for k in ("NCOLS", "NROWS"))
    root = Element("VRTDataset", rasterXSize=width, rasterYSize=height)
    _add_place(root, document, path.parent)
    metadata = SubElement(root, "Metadata")
    for tag in (found for pattern in _TAGS for found in document.findall(pattern) if found.text):
        SubElement(metadata, "MDI", key=tag.tag).text = tag.text
    files = _files(document, "Data_File", "BAND_INDEX", path.parent)
    virtual = []
    for band in document.iter("Spectral_Band_Info"):
        if source := files.get(band.findtext("BAND_INDEX")):
            _add_band(root, band, source, (int(height), int(width)))
        else:
            virtual.append(band.findtext("BAND_NAME", ""))
    note = f"SNAP computes these bands on demand, so they are left out: {', '.join(virtual)}."
    return Product(tostring(root, encoding="unicode"), (note,) * bool(virtual))


def band_labels(text: str | bytes) -> list[tuple[str | None, str | None]]:
    """Return the name and the unit of each band, from the document that SNAP puts in a GeoTIFF."""
    bands = fromstring(text).iter("Spectral_Band_Info")
    return [(band.findtext("BAND_NAME"), band.findtext("PHYSICAL_UNIT")) for band in bands]


def unit_in(description: str) -> str | None:
    """Return the unit that SNAP notes in the ENVI header of a band."""
    return found[1] if (found := re.search(r" - Unit: (\w+)", description)) else None


def _files(document: Element, tag: str, key: str, folder: Path) -> dict[str | None, Path]:
    return {
        entry.findtext(key): (folder / link.attrib["href"].replace("\\", "/")).with_suffix(".img")
        for entry in document.iter(tag)
        for link in entry
        if "href" in link.attrib
    }


def _read_member(path: Path, *, with_pixels: bool = False) -> np.ndarray:
    """Return the pixels of one ENVI file, or an empty stand-in of their shape and type."""
    if not path.is_file():
        raise RefusalError(f"lacks its file {path}; copy the .data folder with it")
    try:
        with open_local(path) as dataset:
            blank = np.broadcast_to(np.zeros((), dataset.dtypes[0]), dataset.shape)
            return dataset.read(1) if with_pixels else blank
    except RefusalError as refusal:
        raise RefusalError(f"its file {path.name} {refusal}") from None


def _add_band(root: Element, band: Element, source: Path, shape: tuple[int, int]) -> None:
    name, member = band.findtext("BAND_NAME"), _read_member(source)
    if member.shape != shape:
        raise RefusalError(f"its band {name} has another size; give the .img files one by one")
    if band.findtext("LOG10_SCALED") == "true":
        raise RefusalError(f"its band {name} is stored as a logarithm; export it as GeoTIFF")
    added = SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[member.dtype.name]])
    fields = {"Description": "BAND_NAME", "UnitType": "PHYSICAL_UNIT"}
    fields |= {"Scale": "SCALING_FACTOR", "Offset": "SCALING_OFFSET"}
    if band.findtext("NO_DATA_VALUE_USED") == "true":
        fields["NoDataValue"] = "NO_DATA_VALUE"
    for ours, theirs in fields.items():
        if text := band.findtext(theirs):
            SubElement(added, ours).text = text
    SubElement(SubElement(added, "SimpleSource"), "SourceFilename").text = str(source)


def _add_place(root: Element, document: Element, folder: Path) -> None:
    """Add the map grid or, for a product in radar geometry, its tie points."""
    wkt = document.findtext("Coordinate_Reference_System/WKT")
    if wkt and (matrix := document.findtext("Geoposition/IMAGE_TO_MODEL_TRANSFORM")):
        a, d, b, e, c, f = matrix.split(",")
        SubElement(root, "SRS").text = CRS.from_wkt(wkt.strip()).to_wkt()
        SubElement(root, "GeoTransform").text = ",".join((c, a, b, f, d, e))
        return
    files = _files(document, "Tie_Point_Grid_File", "TIE_POINT_GRID_INDEX", folder)
    grids = {g.findtext("TIE_POINT_GRID_NAME"): g for g in document.iter("Tie_Point_Grid_Info")}
    if {"latitude", "longitude"} <= grids.keys():
        y, x = (
            _read_member(files[grids[name].findtext("TIE_POINT_GRID_INDEX")], with_pixels=True)
            for name in ("latitude", "longitude")
        )
        keys = "OFFSET_Y", "STEP_Y", "OFFSET_X", "STEP_X"
        top, down, left, across = (float(grids["latitude"].findtext(key, "")) for key in keys)
        points = [
            GroundControlPoint(top + i * down, left + j * across, x[i, j], y[i, j], id=str(number))
            for number, (i, j) in enumerate(np.ndindex(y.shape), 1)
        ]
        add_points(root, points, CRS.from_epsg(4326))
