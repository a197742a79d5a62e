"""Reading and writing each format, beside the library that does the work. It needs no data.

The library's figure includes what any caller needs for the same result: pixels as floats after
reading, and the stored type and a flush to the disk when writing.
"""

import os
import shutil
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pydicom
import rasterio
import SimpleITK as sitk
import tifffile
import xarray as xr
from common import header, row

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


def write_volume(path, planes):
    sitk.WriteImage(sitk.GetImageFromArray(planes), path)


def read_volume(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


FORMATS = {
    ".tif": (1, read_raster, write_raster),
    ".img": (1, read_raster, write_raster),
    ".ome.tif": (16, tifffile.imread, write_ome),
    ".npy": (16, np.load, np.save),
    ".dcm": (16, lambda path: pydicom.dcmread(path).pixel_array, write_dicom),
    ".nc": (16, read_cube, write_cube),
    ".zarr": (16, read_cube, write_cube),
    ".nii.gz": (16, read_volume, write_volume),
    ".nrrd": (16, read_volume, write_volume),
    ".mha": (16, read_volume, write_volume),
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
            start = time.perf_counter()
            work()
            best[number] = min(best[number], 1000 * (time.perf_counter() - start))
            shutil.rmtree(scratch)
    return f"{best[0]:.1f} ({best[0] / best[1]:.2f})"


def measure(folder, suffix, values, repeats):
    count, read, write = FORMATS[suffix]
    side = round((values / count) ** 0.5)
    planes = np.random.default_rng(0).gamma(4, 50, (count, side, side)).astype(np.float32)
    source, scratch = folder / f"{values}{suffix}", folder / "scratch"
    write(source, planes)
    scene, target = lt.read(source), scratch / f"a{suffix}"
    return (
        race(lambda: lt.read(source), lambda: np.asarray(read(source), "f4"), scratch, repeats),
        race(
            lambda: lt.write(target, scene),
            lambda: (write(target, planes), flush(scratch)),
            scratch,
            repeats,
        ),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("format", "read 256²", "write 256²", "read 4096²", "write 4096²")
    for suffix in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            small = measure(Path(folder), suffix, 256**2, 30)
            row(suffix, *small, *measure(Path(folder), suffix, 4096**2, 4))
