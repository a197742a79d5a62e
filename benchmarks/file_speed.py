"""Reading and writing each format, beside the library that does the work: ``formats.py speed``.

The library's figure includes what any caller needs for the same result: pixels as floats after
reading, and the stored type and a flush to the disk when writing. The times are those of the
processor, so waiting for the disk, which both would share, does not hide a difference.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import rasterio
import SimpleITK as sitk
import tifffile
import xarray as xr
from common import header, row
from PIL import Image

import lure_toolkit as lt

GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
TILES = {"compress": "deflate", "tiled": True, "blockxsize": 512, "blockysize": 512}


def write_raster(path, planes):
    count, height, width = planes.shape
    driver, options = ("ENVI", {}) if path.suffix == ".img" else ("GTiff", TILES)
    options = options if width > 512 or not options else {"compress": "deflate"}
    with rasterio.open(
        path, "w", driver, width, height, count, **GRID, dtype="float32", **options
    ) as file:
        file.write(planes)


def write_cog(path, planes):
    layout = {"width": planes.shape[2], "height": planes.shape[1], "count": 1, "dtype": "float32"}
    options = {"compress": "deflate", "resampling": "average"}
    with rasterio.open(path, "w", "COG", **layout, **GRID, **options) as file:
        file.write(planes)


def read_raster(path):
    with rasterio.open(path) as file:
        return file.read()


def write_dicom(path, planes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.UltrasoundMultiFrameImageStorage
    dataset.set_pixel_data(np.rint(planes).clip(0, 65535).astype("u2"), "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)


def write_cube(path, planes):
    cube = xr.Dataset({"VV": (("time", "y", "x"), planes)})
    cube.to_netcdf(path, engine="h5netcdf") if path.suffix == ".nc" else cube.to_zarr(path)


def read_cube(path):
    return xr.load_dataset(path, engine="h5netcdf" if path.suffix == ".nc" else "zarr").VV.values


def write_ome(path, planes):
    tifffile.imwrite(path, planes, photometric="minisblack", metadata={"axes": "ZYX"})


def write_imagej(path, planes):
    tifffile.imwrite(path, planes, imagej=True, metadata={"axes": "ZYX"})


def write_picture(path, planes):
    options = {"quality": 95} if path.suffix == ".jpg" else {}
    Image.fromarray(np.rint(planes[0]).clip(0, 255).astype("u1")).save(path, **options)


def read_picture(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


def write_volume(path, planes):
    sitk.WriteImage(sitk.GetImageFromArray(planes), path)


def read_volume(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


FORMATS = {
    "GeoTIFF": (".tif", 1, read_raster, write_raster),
    "COG": (".tif", 1, read_raster, write_cog),
    "ENVI": (".img", 1, read_raster, write_raster),
    "OME-TIFF": (".ome.tif", 16, tifffile.imread, write_ome),
    "ImageJ": (".tif", 16, tifffile.imread, write_imagej),
    "NetCDF": (".nc", 16, read_cube, write_cube),
    "Zarr": (".zarr", 16, read_cube, write_cube),
    "NIfTI": (".nii", 16, read_volume, write_volume),
    "NIfTI with gzip": (".nii.gz", 16, read_volume, write_volume),
    "NRRD": (".nrrd", 16, read_volume, write_volume),
    "MetaImage": (".mha", 16, read_volume, write_volume),
    "DICOM": (".dcm", 16, lambda path: pydicom.dcmread(path).pixel_array, write_dicom),
    "PNG": (".png", 1, read_picture, write_picture),
    "JPEG": (".jpg", 1, read_picture, write_picture),
    "NumPy": (".npy", 16, np.load, np.save),
}


def flush(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def race(ours, theirs, scratch, repeats):
    """Return the best time of each in milliseconds, from runs that take turns."""
    best = [np.inf, np.inf]
    for _ in range(repeats):
        for number, work in enumerate((ours, theirs)):
            scratch.mkdir()
            start = time.process_time()
            work()
            best[number] = min(best[number], 1000 * (time.process_time() - start))
            shutil.rmtree(scratch)
    return f"{best[0]:.1f} ({best[0] / best[1]:.2f})"


def measure(folder, name, values, repeats):
    suffix, count, read, write = FORMATS[name]
    side = round((values / count) ** 0.5)
    planes = np.random.default_rng(0).gamma(4, 20, (count, side, side)).astype(np.float32)
    source, scratch = folder / f"{values}{suffix}", folder / "scratch"
    write(source, planes)
    scene, target = lt.read(source), scratch / f"a{suffix}"
    return (
        race(lambda: lt.read(source), lambda: np.asarray(read(source), "f4"), scratch, repeats),
        race(
            lambda: lt.write(target, scene, format="cog" if name == "COG" else None),
            lambda: (write(target, planes), flush(scratch)),
            scratch,
            repeats,
        ),
    )


def speed(_):
    """Print our milliseconds, and their ratio to the library's. It needs no data."""
    header("format", "read 256²", "write 256²", "read 4096²", "write 4096²")
    for name in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            small = measure(Path(folder), name, 256**2, 20)
            row(name, *small, *measure(Path(folder), name, 4096**2, 3))
