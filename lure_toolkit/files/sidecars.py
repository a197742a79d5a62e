"""Georeferencing in the files that GDAL looks for beside a picture: .aux.xml and the world file."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

from .header import RasterHeader

_WORLD_FILES = ".jgw", ".jpgw", ".jpegw", ".wld"


def may_be_georeferenced(jpeg: Path) -> bool:
    """Whether a JPEG has a sidecar, so that GDAL is worth loading."""
    names = (jpeg.stem + case for end in _WORLD_FILES for case in (end, end.upper()))
    return any(jpeg.with_name(name).exists() for name in (f"{jpeg.name}.aux.xml", *names))


def write_georeference(path: Path, header: RasterHeader | None, world_suffix: str) -> None:
    """Place a picture whose format holds no georeferencing."""
    if header is None or not header.geometry:
        return
    root, place = Element("PAMDataset"), header.georeference
    if transform := place.get("transform"):
        a, b, c, d, e, f = transform[:6]
        centre = c + (a + b) / 2, f + (d + e) / 2
        lines = (f"{number!r}\n" for number in (a, d, b, e, *centre))
        path.with_suffix(world_suffix).write_text("".join(lines))
        SubElement(root, "SRS").text = _wkt(place.get("crs"))
        SubElement(root, "GeoTransform").text = ", ".join(map(repr, transform.to_gdal()))
    if "gcps" in place:
        add_points(root, place["gcps"], place["crs"])
    for domain, tags in {
        "RPC": header.rpcs,
        "GEOLOCATION": header.domains.get("GEOLOCATION"),
    }.items():
        if tags:
            metadata = SubElement(root, "Metadata", domain=domain)
            for key, text in tags.items():
                SubElement(metadata, "MDI", key=key).text = text
    ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")


def add_points(root: Element, points: list[Any], crs: Any) -> None:
    """Add ground control points to a .aux.xml file or a VRT."""
    listed = SubElement(root, "GCPList", Projection=_wkt(crs))
    for point in points:
        numbers = {"Pixel": point.col, "Line": point.row, "X": point.x, "Y": point.y, "Z": point.z}
        texts = {key: repr(float(number or 0)) for key, number in numbers.items()}
        SubElement(listed, "GCP", texts, Id=str(point.id))


def _wkt(crs: Any) -> str:
    return crs.to_wkt() if crs else ""
