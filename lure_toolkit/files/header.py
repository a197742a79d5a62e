"""What a raster holds besides its pixels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rasterio.enums import ColorInterp


@dataclass(frozen=True)
class BandHeader:
    """The labels of one channel."""

    colour: ColorInterp
    name: str | None = None
    unit: str | None = None
    tags: dict[str, str] | None = None


@dataclass(frozen=True)
class RasterHeader:
    """The labels, the georeferencing and the tags of a raster."""

    bands: tuple[BandHeader, ...]
    georeference: dict[str, Any]  # keywords of rasterio.open
    rpcs: dict[str, str]
    tags: dict[str, str]
    has_mask: bool = False
