"""The OME-XML document of an OME-TIFF. All of it is kept but the account of the stored planes."""

import math
import uuid
from xml.etree import ElementTree

import numpy as np

_TYPES = {
    "float32": "float",
    "float64": "double",
    "complex64": "complex",
    "complex128": "double-complex",
}


def channel_names(document: str) -> list[str | None]:
    """Return the names of the channels of the first image."""
    pixels = ElementTree.fromstring(document).find("{*}Image/{*}Pixels")
    return [] if pixels is None else [each.get("Name") for each in pixels.findall("{*}Channel")]


def count_values(document: str) -> int:
    """Return the number of values in all the images."""
    images = ElementTree.fromstring(document).findall("{*}Image/{*}Pixels")
    return sum(math.prod(int(one.get(f"Size{axis}", 1)) for axis in "XYZCT") for one in images)


def rewritten(document: str, dtype: np.dtype, planes: int) -> str:
    """Return the document for one file that holds so many planes of each image, in their order."""
    root = ElementTree.fromstring(document)
    namespace = root.tag[1:].partition("}")[0]
    root.set("UUID", uuid.uuid4().urn)
    for number, pixels in enumerate(root.findall("{*}Image/{*}Pixels")):
        if pixels.get("Type") != (name := _TYPES.get(dtype.name, dtype.name)):
            pixels.attrib.pop("SignificantBits", None)
        pixels.set("Type", name)
        pixels.attrib.pop("BigEndian", None)
        for old in pixels.findall("{*}TiffData"):
            pixels.remove(old)
        place = {"IFD": str(number * planes), "PlaneCount": str(planes)}
        pixels.insert(len(pixels.findall("{*}Channel")), ElementTree.Element("TiffData", place))
    for element in root.iter():  # readers expect OME's own elements without a prefix
        element.tag = element.tag.removeprefix(f"{{{namespace}}}")
    root.set("xmlns", namespace)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>{text}'
