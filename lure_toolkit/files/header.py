"""What a raster holds besides its pixels."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rasterio.enums import ColorInterp

# The kinds of geometry that a file may have. A format's module lists those that it `KEEPS`.
GRID = "georeferencing"
POINTS = "ground control points or sensor model"
SPARE_POINTS = "ground control points beside its map grid"
COORDINATES = "coordinates and other variables"
PIXEL_SIZE = "pixel size and channel names"
VOLUME = "spacing, origin and direction"
PATIENT = "pixel spacing and position in the patient"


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
    georeference: dict[str, Any] = field(default_factory=dict)  # keywords of rasterio.open
    rpcs: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    has_mask: bool = False
    driver: str | None = None
    domains: dict[str, dict[str, str]] = field(default_factory=dict)  # more of GDAL's tags
    has_spare_points: bool = False

    @property
    def geometry(self) -> tuple[str, ...]:
        """The kinds of georeferencing that it has."""
        kinds = {
            GRID: "transform" in self.georeference,
            POINTS: self.rpcs or "gcps" in self.georeference or "GEOLOCATION" in self.domains,
            SPARE_POINTS: self.has_spare_points,
        }
        return tuple(kind for kind, is_present in kinds.items() if is_present)


def plain_bands(count: int) -> tuple[BandHeader, ...]:
    """Label the channels of an image that came without labels."""
    from rasterio.enums import ColorInterp

    if count == 3:
        return tuple(map(BandHeader, (ColorInterp.red, ColorInterp.green, ColorInterp.blue)))
    return named_bands([None] * count)


def named_bands(names: list[Any], units: list[Any] | None = None) -> tuple[BandHeader, ...]:
    """Label channels that are no colours."""
    from rasterio.enums import ColorInterp

    colours = ColorInterp.gray, *[ColorInterp.undefined] * (len(names) - 1)
    return tuple(map(BandHeader, colours, names, units or [None] * len(names), strict=True))
