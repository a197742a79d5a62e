"""Georeferencing in the files that GDAL looks for beside a picture: .aux.xml and the world file."""

import itertools
import os
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

from .header import RasterHeader


def is_georeferenced(path: Path) -> bool:
    """Whether a sidecar places this file, so that GDAL must read it."""
    stem, end = os.path.splitext(path)
    worlds = f"{end[:2]}{end[-1:]}w", f"{end}w", ".wld"
    if any(
        os.path.exists(stem + case) for world in worlds for case in (world.lower(), world.upper())
    ):
        return True
    sidecar = Path(f"{path}.aux.xml")
    return sidecar.is_file() and bool(re.search(b'<GeoTransform|<GCP|"RPC"', sidecar.read_bytes()))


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


def renumber_points(path: Path) -> None:
    """Give numbers to the points of a new sidecar, which rasterio names from freed memory."""
    if (sidecar := Path(f"{path}.aux.xml")).exists():
        numbers, text = itertools.count(1), sidecar.read_bytes()
        start = rb'<GCP Id="[^"]*"( Info="[^"]*")?'
        sidecar.write_bytes(re.sub(start, lambda _: b'<GCP Id="%d"' % next(numbers), text))


def add_points(root: Element, points: list[Any], crs: Any) -> None:
    """Add ground control points to a .aux.xml file or a VRT."""
    listed = SubElement(root, "GCPList", Projection=_wkt(crs))
    for point in points:
        numbers = {"Pixel": point.col, "Line": point.row, "X": point.x, "Y": point.y, "Z": point.z}
        texts = {key: repr(float(number or 0)) for key, number in numbers.items()}
        SubElement(listed, "GCP", texts, Id=str(point.id))


def _wkt(crs: Any) -> str:
    return crs.to_wkt() if crs else ""
