"""NetCDF and Zarr: variables, coordinates and attributes."""

import json
import os
import pickle

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from test_formats import refusal
from test_tiff import BANDS, GRID, create

from lure_toolkit.files import read, write

h5py = pytest.importorskip("h5py")
zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

VALUES = np.random.default_rng(0).gamma(4, 0.05, (3, 12, 15)).astype(np.float32)
UTM = rasterio.CRS.from_epsg(32633)
KINDS = {
    "a.nc": {"engine": "h5netcdf"},
    "classic.nc": {"engine": "scipy"},
    "a.zarr": {"zarr_format": 3},
    "old.zarr": {"zarr_format": 2},
}


def cube(values=VALUES):
    dates, rows, columns = values.shape
    labels = {"units": "intensity", "grid_mapping": "spatial_ref"}
    dataset = xr.Dataset(
        {
            "VV": (("time", "y", "x"), np.where(values < 0.05, np.nan, values), labels),
            "VH": (("y", "x", "time"), values.transpose(1, 2, 0) / 4, labels),
            "angle": (
                ("y", "x"),
                np.ones((rows, 1)) * np.linspace(30, 45, columns),
                {"units": "deg"},
            ),
            "orbit": ("time", np.arange(dates, dtype="i4") + 2**30),
        },
        coords={
            "time": np.datetime64("2024-01-01", "ns") + np.arange(dates) * np.timedelta64(12, "D"),
            "y": ("y", 4e6 - 10.0 * np.arange(rows), {"units": "m"}),
            "x": ("x", 5e5 + 10.0 * np.arange(columns), {"units": "m"}),
            "spatial_ref": ((), np.int32(0), {"crs_wkt": UTM.to_wkt()}),
            "platform": ("time", ["S1A", "S1B"] * (dates // 2) + ["S1C"] * (dates % 2)),
        },
        attrs={"title": "Zoé's cube"},
    )
    dataset.VH.encoding = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -9999}
    return dataset


def store(dataset, path):
    (dataset.to_zarr if path.suffix == ".zarr" else dataset.to_netcdf)(
        path, **KINDS.get(path.name, {})
    )
    return path


def load(path):
    return xr.load_dataset(path, engine="zarr" if path.suffix == ".zarr" else None)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_only_the_pixels_change(tmp_path, name, suffix):
    before = load(store(cube(), tmp_path / name))
    scene = read(tmp_path / name)
    names = [band.name for band in scene.bands]
    assert (scene.axes, sorted(names), scene.scale) == ("TYXC", ["VH", "VV"], "intensity")
    assert_array_equal(scene.pixels[..., names.index("VV")], before.VV)
    write(tmp_path / f"out{suffix}", 2 * scene.pixels, like=scene)
    after = load(tmp_path / f"out{suffix}")
    assert_allclose(after.VH, 2 * before.VH, rtol=1e-6)
    xr.testing.assert_identical(
        after,
        before.assign(VV=before.VV.copy(data=2 * before.VV), VH=before.VH.copy(data=after.VH)),
    )
    assert (after.VH.encoding["dtype"], after.VH.encoding["scale_factor"]) == ("int16", 1e-4)
    assert sorted(os.listdir(tmp_path)) == [name, f"out{suffix}"]
    if suffix == ".zarr":
        assert (tmp_path / "out.zarr" / ".zgroup").exists() == (name == "old.zarr")


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_groups_bands_and_other_grids(tmp_path, suffix):
    bands = xr.DataArray(VALUES, dims=("band", "y", "x"), coords={"band": ["HH", "HV", "VV"]})
    coarse = (("row", "column"), VALUES[0, :6, :6])
    groups = {
        "/": xr.Dataset(attrs={"a": 1}),
        "/science": xr.Dataset({"fine": bands, "coarse": coarse}),
    }
    store(tree := xr.DataTree.from_dict(groups), tmp_path / f"b{suffix}")
    scene = read(tmp_path / f"b{suffix}")
    assert (scene.axes, [band.name for band in scene.bands]) == ("YXC", ["HH", "HV", "VV"])
    assert "coarse" in scene.notes[0]
    write(tmp_path / f"out{suffix}", scene)
    with xr.open_datatree(tmp_path / f"out{suffix}") as after:
        xr.testing.assert_identical(after, tree)


def test_another_type_and_wide_integers(tmp_path):
    flags = (("time", "y", "x"), np.full(VALUES.shape, 2**30 + 1, "i4"), {"flag_masks": [1, 2]})
    before = load(store(cube().assign(quality=flags), tmp_path / "a.nc"))
    write(tmp_path / "b.nc", read(tmp_path / "a.nc"), dtype="float32")
    after = load(tmp_path / "b.nc")
    assert (after.VH.encoding["dtype"], "scale_factor" in after.VH.encoding) == ("float32", False)
    assert_allclose(after.VH, before.VH, rtol=1e-6)
    assert_array_equal(after.quality, before.quality, strict=True)


@pytest.mark.parametrize("step", [1, -1])
def test_a_cube_becomes_a_geotiff_with_a_band_for_each_date(tmp_path, step):
    before = cube()[["VV"]].isel(y=slice(None, None, step)).drop_vars("platform")
    write(tmp_path / "a.tif", read(store(before, tmp_path / "a.nc")))
    with rasterio.open(tmp_path / "a.tif") as output:
        assert (output.crs, output.descriptions[1]) == (UTM, "VV 2024-01-13T00:00:00")
        assert output.xy(2, 3) == (before.x[3], before.y[2])
        assert_array_equal(output.read(), before.VV)
    with pytest.warns(UserWarning, match="cannot hold the input's coordinates and other variables"):
        write(tmp_path / "b.tif", read(store(cube(), tmp_path / "b.nc")))


def test_a_geotiff_becomes_a_cube_that_gdal_places(tmp_path):
    grid = GRID | {"transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with create(tmp_path / "a.tif", **grid) as source:
        source.descriptions, source.units = ("VV", "V/H"), ("dB", "dB")
    write(tmp_path / "a.nc", read(tmp_path / "a.tif"))
    with rasterio.open(f"NETCDF:{tmp_path / 'a.nc'}:V_H") as output:
        assert (output.crs, output.transform, output.units) == (*grid.values(), ("dB",))
        assert_array_equal(output.read(1), BANDS[1])


def test_i_and_q_give_one_variable_of_amplitude(tmp_path):
    parts = {
        f"{part}_VV": (("y", "x"), np.int16(v) - 100) for part, v in zip("iq", BANDS, strict=True)
    }
    scene = read(store(before := xr.Dataset(parts), tmp_path / "a.nc"))
    assert_array_equal(scene, before.i_VV + 1j * before.q_VV)
    write(tmp_path / "b.nc", np.abs(scene), like=scene)
    after = load(tmp_path / "b.nc")
    assert ([*after], after.Amplitude_VV.units) == (["Amplitude_VV"], "amplitude")
    assert_array_equal(after.Amplitude_VV, np.abs(scene))


@pytest.mark.parametrize("name", KINDS)
def test_a_truncated_cube_is_refused(tmp_path, name):
    path = store(cube(), tmp_path / name)
    part = max(path.glob("VV/**/*0"), key=lambda p: p.is_file()) if path.is_dir() else path
    os.truncate(part, part.stat().st_size * 3 // 4)
    with refusal(path, "cut short"):
        read(path)


def test_a_huge_or_bare_or_empty_store_is_refused(tmp_path):
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("a", shape=(10**6, 10**6), dtype="f4", dimension_names=["y", "x"])
    with refusal(tmp_path / "a.zarr", r"limit is 2\*\*30"):
        read(tmp_path / "a.zarr")
    zarr.save(tmp_path / "b.zarr", VALUES)
    with refusal(tmp_path / "b.zarr", "bare Zarr array"):
        read(tmp_path / "b.zarr")
    with refusal(store(cube()[["orbit"]], tmp_path / "c.nc"), "holds no image"):
        read(tmp_path / "c.nc")


@pytest.mark.parametrize("place", ["compressor", "filters"])
def test_a_pickle_in_a_store_is_not_run(tmp_path, place):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = store(cube(), tmp_path / "old.zarr")
    codec = {"compressor": {"id": "pickle"}, "filters": [{"id": "pickle"}]}[place]
    layout = json.loads((path / "x/.zarray").read_text()) | {"compressor": None, place: codec}
    (path / "x/.zarray").write_text(json.dumps(layout))
    (path / "x/0").write_bytes(pickle.dumps(Trap()))
    with refusal(path, "pickle"):
        read(path)
    assert not (tmp_path / "ran").exists()


def test_only_a_store_is_replaced_by_a_store(tmp_path):
    scene = read(path := store(cube(), tmp_path / "a.zarr"))
    with refusal(path, "exists", FileExistsError):
        write(path, scene)
    write(path, VALUES[0], overwrite=True)
    assert [*load(path)] == ["image"]
    (tmp_path / "mine.zarr").mkdir()
    with refusal(tmp_path / "mine.zarr", "is a folder", IsADirectoryError):
        write(tmp_path / "mine.zarr", scene, overwrite=True)


@pytest.mark.parametrize("is_bottom_up", [True, False])
def test_a_file_of_gdal_keeps_its_place(tmp_path, is_bottom_up):
    grid = GRID | {"transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    create(tmp_path / "a.tif", BANDS[:1], **grid).close()
    order = {"driver": "netCDF", "format": "NC4", "write_bottomup": is_bottom_up}
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.nc", **order)
    write(tmp_path / "b.nc", read(tmp_path / "a.nc"))
    xr.testing.assert_identical(load(tmp_path / "b.nc"), load(tmp_path / "a.nc"))
    with rasterio.open(tmp_path / "b.nc") as output:
        assert (output.crs, output.transform) == (*grid.values(),)
        assert_array_equal(output.read(1), BANDS[0])


def test_the_bands_of_a_store_are_in_the_order_of_their_names(tmp_path):
    names = [f"band_{letter}" for letter in "hbgcfdea"]
    xr.Dataset(dict.fromkeys(names, (("y", "x"), VALUES[0]))).to_zarr(tmp_path / "a.zarr")
    assert [band.name for band in read(tmp_path / "a.zarr").bands] == sorted(names)


@pytest.mark.parametrize("name", ["b.nc", "b.tif"])
def test_characters_beyond_ascii_as_the_netcdf_library_stores_them(tmp_path, name):
    xr.Dataset({"VV": (("y", "x"), VALUES[0])}).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with h5py.File(tmp_path / "a.nc", "r+") as file:
        file.attrs["title"] = np.bytes_("Zürich".encode())
        file["VV"].attrs["units"] = np.bytes_("m²".encode())
    write(tmp_path / name, read(tmp_path / "a.nc"))
    output = read(tmp_path / name)
    assert (output.raster.tags["title"], output.bands[0].unit) == ("Zürich", "m²")


def test_a_variable_gains_no_coordinates(tmp_path):
    plane = ("y", "x"), VALUES[0]
    dataset = xr.Dataset({"VV": plane, "VH": plane}, {"lat": plane})
    dataset.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with h5py.File(tmp_path / "a.nc", "r+") as file:
        del file["VH"].attrs["coordinates"]
    write(tmp_path / "b.nc", read(tmp_path / "a.nc"))
    with h5py.File(tmp_path / "b.nc") as file:
        assert [file[name].attrs.get("coordinates") for name in ("VV", "VH")] == ["lat", None]
