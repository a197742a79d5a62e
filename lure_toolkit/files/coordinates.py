"""Between the coordinates of the CF conventions and the georeferencing of a raster."""

from contextlib import suppress
from typing import Any

import numpy as np
import rasterio
import xarray as xr
from rasterio.errors import CRSError

from .header import RasterHeader

_TOLERANCE = 0.01  # of a pixel


def transform_of(dataset: Any, rows: str, columns: str) -> rasterio.Affine | None:
    """Return the grid of two coordinates, if both are evenly spaced."""
    lines = []
    for name in (columns, rows):
        if name not in dataset.variables or dataset[name].dtype.kind not in "iuf":
            return None
        own = dataset.variables[name]
        values = own.values * float(own.attrs.get("scale_factor", 1)) + own.attrs.get(
            "add_offset", 0
        )
        step = (float(values[-1]) - float(values[0])) / max(len(values) - 1, 1)
        error = np.abs(values - np.linspace(float(values[0]), float(values[-1]), len(values))).max()
        if not step or not error <= max(_TOLERANCE * abs(step), np.spacing(np.abs(values).max())):
            return None
        lines.append((step, float(values[0]) - step / 2))
    (across, left), (down, top) = lines
    return rasterio.Affine(across, 0, left, 0, down, top)


def georeference_of(dataset: Any, name: str, rows: str, columns: str) -> dict[str, Any]:
    """Return the keywords of ``rasterio.open`` that place a variable on the ground."""
    mappings = dataset[name].attrs.get("grid_mapping"), "spatial_ref", "crs"
    mapping: Any = next((dataset[key].attrs for key in mappings if key in dataset.variables), {})
    transform = transform_of(dataset, rows, columns)
    if transform is None and "GeoTransform" in mapping and rows not in dataset.variables:
        transform = rasterio.Affine.from_gdal(*map(float, mapping["GeoTransform"].split()))
    if transform is None:
        return {}
    crs = None
    if text := next((mapping[k] for k in ("crs_wkt", "spatial_ref", "wkt") if k in mapping), None):
        with suppress(CRSError), rasterio.Env():
            crs = rasterio.CRS.from_wkt(text)
    elif str(dataset[rows].attrs.get("units", "")).startswith(("degrees_n", "degree_n")):
        crs = rasterio.CRS.from_epsg(4326)
    return {"crs": crs, "transform": transform}


def as_coordinates(header: RasterHeader, rows: int, columns: int) -> dict[str, Any]:
    """Return the coordinates y, x and spatial_ref, as GDAL and rioxarray read them."""
    if (transform := header.georeference.get("transform")) is None:
        return {}
    crs, mapping = header.georeference.get("crs"), {}
    mapping["GeoTransform"] = " ".join(map(repr, transform.to_gdal()))
    mapping |= {"crs_wkt": crs.to_wkt(), "spatial_ref": crs.to_wkt()} if crs else {}
    found = {"spatial_ref": xr.Variable((), 0, mapping)}
    if transform.b or transform.d:  # a rotated grid has no coordinates of one axis
        return found
    lines = {"y": (rows, transform.f, transform.e), "x": (columns, transform.c, transform.a)}
    for name, (length, start, step) in lines.items():
        labels = {"axis": name.upper(), "standard_name": f"projection_{name}_coordinate"}
        if crs and crs.is_geographic:
            labels["standard_name"] = "latitude" if name == "y" else "longitude"
            labels["units"] = "degrees_north" if name == "y" else "degrees_east"
        found[name] = xr.Variable(name, start + step * (np.arange(length) + 0.5), labels)
    return found


def labels_of(dataset: Any, name: str) -> list[str]:
    """Return a text for each place along an axis: its date, its coordinate or its number."""
    if name not in dataset.variables:
        return [str(number + 1) for number in range(dataset.sizes[name])]
    values = dataset[name].values
    with suppress(ValueError, ImportError, OverflowError):  # a calendar that needs cftime
        values = xr.decode_cf(xr.Dataset({name: dataset.variables[name]}))[name].values
    if values.dtype.kind == "M":
        return [*np.datetime_as_string(values, unit="s")]
    return [f"{name}={value}" for value in values]
