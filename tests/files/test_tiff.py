"""GeoTIFF metadata, stacks and the other rasters that GDAL reads."""

import os

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC

from lure_toolkit.files import read, write
from lure_toolkit.files.sidecars import renumber_points

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

BANDS = np.random.default_rng(0).integers(1, 250, (2, 12, 15)).astype(np.uint16)
VALID = BANDS[0] > 50
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 1, 5e5, 2, -10, 4e6)}


def create(path, bands=BANDS, driver="GTiff", **profile):
    count, height, width = bands.shape
    profile.setdefault("dtype", bands.dtype)
    dataset = rasterio.open(path, "w", driver, width, height, count, **profile)
    dataset.write(bands)
    return dataset


def rewrite(path, **options):
    scene = read(path)
    write(path.with_name("out.tif"), scene.pixels, like=scene, **options)
    return rasterio.open(path.with_name("out.tif"))


@pytest.mark.parametrize("anchor", ["Area", "Point"])
def test_grid_labels_and_tags_are_carried(tmp_path, anchor):
    with create(tmp_path / "a.tif", nodata=0, **GRID) as source:
        source.descriptions, source.units = ("VV", "VH"), ("dB", "dB")
        source.update_tags(MISSION="S1", AREA_OR_POINT=anchor)
        source.update_tags(2, SWATH="IW", STATISTICS_MEAN="3")
    assert read(tmp_path / "a.tif").scale == "db"
    with rewrite(tmp_path / "a.tif") as output:
        assert (output.crs, output.transform) == (GRID["crs"], GRID["transform"])
        assert (output.descriptions, output.units) == (("VV", "VH"), ("dB", "dB"))
        assert output.tags() == {"MISSION": "S1", "AREA_OR_POINT": anchor}
        assert output.tags(2) == {"SWATH": "IW"}
        assert (output.nodata, output.dtypes[0]) == (0, "float32")
        assert output.compression.name == "deflate"
        assert_array_equal(output.read(), BANDS)
    assert sorted(os.listdir(tmp_path)) == ["a.tif", "out.tif"]


@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize("crs", [rasterio.CRS.from_epsg(4326), rasterio.CRS()])
def test_gcps_and_rpcs_are_carried(tmp_path, crs, anchor):
    points = [GroundControlPoint(r, c, 9 + c, 50 - r, 7) for r, c in [(0, 0), (9, 1), (2, 8)]]
    terms = [1.0, *np.linspace(0, 0.1, 19).tolist()]
    rpcs = RPC(1, 2, 3, 4, terms, terms, 5, 6, 7, 8, terms, terms, 9, 10)
    with create(tmp_path / "a.tif", gcps=points, crs=crs, rpcs=rpcs) as source:
        source.update_tags(AREA_OR_POINT=anchor)
    with rasterio.open(tmp_path / "a.tif") as source, rewrite(tmp_path / "a.tif") as output:
        assert [p.asdict() for p in output.gcps[0]] == [p.asdict() for p in source.gcps[0]]
        assert len(output.gcps[0]) == 3
        assert output.gcps[1] == source.gcps[1]
        assert output.rpcs.to_dict() == source.rpcs.to_dict()


@pytest.mark.parametrize("dtype", [None, "uint16"])
def test_scale_and_offset_are_applied_and_carried(tmp_path, dtype):
    with create(tmp_path / "a.tif", BANDS * VALID, nodata=0) as source:
        source.scales, source.offsets = (0.01, 0.002), (-30, 0)
    expected = np.where(VALID, [BANDS[0] * 0.01 - 30, BANDS[1] * 0.002], np.nan).transpose(1, 2, 0)
    with rewrite(tmp_path / "a.tif", dtype=dtype) as output:
        assert (output.scales, output.offsets) == ((0.01, 0.002), (-30, 0))
    for name in ("a.tif", "out.tif"):
        assert_allclose(read(tmp_path / name), expected, rtol=2e-7)


@pytest.mark.parametrize("dtype", [None, "uint8"])
@pytest.mark.parametrize("mark", ["nodata", "mask", "sidecar", "alpha"])
def test_every_mark_of_missing_data_is_read_and_kept(tmp_path, mark, dtype):
    path = tmp_path / "a.tif"
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=mark == "mask"):
        if mark == "nodata":
            create(path, np.where(VALID, BANDS[:1].astype("i2"), -99), nodata=-99).close()
        elif mark == "alpha":
            create(path, np.uint8([BANDS[0], 255 * VALID]), alpha="YES").close()
        else:
            with create(path, BANDS[:1]) as source:
                source.write_mask(VALID)
    with rewrite(path, dtype=dtype) as output:
        assert_array_equal(output.read_masks(1) > 0, VALID)
        assert (output.colorinterp[-1] == ColorInterp.alpha) == (mark == "alpha")
    for name in ("a.tif", "out.tif"):
        assert_array_equal(read(tmp_path / name), np.where(VALID, BANDS[0], np.nan))
    assert not list(tmp_path.glob("out.tif.*"))


@pytest.mark.parametrize(
    ("dtype", "nodata", "values", "expected"),
    [
        ("uint8", 0, [-3, 0, 0.4, 90], [1, 1, 1, 90]),
        ("uint8", 255, [255, 300, 9], [254, 254, 9]),
        ("int16", -99, [-99.2, -98.8, 9], [-100, -98, 9]),
        ("float32", -99, [-99, -99.00001, 9], [-99, -99, 9]),
        ("float32", 0, [0, 9], [0, 9]),
    ],
)
def test_a_valid_pixel_never_becomes_nodata(tmp_path, dtype, nodata, values, expected):
    create(tmp_path / "a.tif", np.ones((1, 1, len(values) + 1), dtype), nodata=nodata).close()
    write(tmp_path / "b.tif", [[*values, np.nan]], like=read(tmp_path / "a.tif"), dtype=dtype)
    assert_allclose(read(tmp_path / "b.tif"), [[*expected, np.nan]], rtol=2e-6, atol=1e-37)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_extreme_nodata_value(tmp_path, dtype):
    nodata = np.finfo(dtype).min
    create(tmp_path / "a.tif", np.array([[[nodata, 2]]], dtype), nodata=nodata).close()
    rewrite(tmp_path / "a.tif").close()
    assert_array_equal(read(tmp_path / "out.tif"), [[np.nan, 2]])


def test_complex_integers(tmp_path):
    stored = np.complex64([[[0, 4j, 3 - 4j]]])
    create(tmp_path / "a.tif", stored, dtype="complex_int16", nodata=0, **GRID).close()
    scene = read(tmp_path / "a.tif")
    assert_array_equal(scene, np.complex64([[np.nan, 4j, 3 - 4j]]), strict=True)
    write(tmp_path / "b.tif", np.abs(scene), like=scene)
    assert_array_equal(read(tmp_path / "b.tif"), [[np.nan, 4, 5]])


def test_a_fourth_band_is_not_taken_for_alpha(tmp_path):
    image = np.dstack([*BANDS, *BANDS])
    write(tmp_path / "a.tif", image, dtype="uint8")
    assert_array_equal(read(tmp_path / "a.tif"), image)


def test_white_is_zero_keeps_its_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", BANDS[0], photometric="miniswhite")
    assert_array_equal(read(tmp_path / "a.tif"), 65535 - BANDS[0])


def test_a_large_image_is_tiled(tmp_path):
    write(tmp_path / "a.tif", np.ones((600, 700)))
    with rasterio.open(tmp_path / "a.tif") as output:
        assert output.block_shapes == [(512, 512)]


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"bigtiff": True}])
@pytest.mark.parametrize("shape", [(12, 8, 9), (12, 8, 9, 3)])
def test_a_stack_keeps_its_pages_in_order(tmp_path, shape, options):
    stack = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    scene = read(tmp_path / "a.tif")
    assert_array_equal(scene, stack)
    assert scene.channel_axis == (-1 if len(shape) == 4 else None)
    image = np.where(stack < 9, np.nan, stack)
    write(tmp_path / "b.tif", image, like=scene)
    assert_array_equal(read(tmp_path / "b.tif"), image)
    assert_array_equal(tifffile.imread(tmp_path / "b.tif"), image)


def test_pages_are_never_lost_in_silence(tmp_path):
    path, stack = tmp_path / "a.tif", np.ones((6, 20, 20), np.uint8)
    tifffile.imwrite(path, stack)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(ValueError, match="pages are missing"):
        read(path)
    tifffile.imwrite(path, stack, imagej=True, truncate=True)
    assert_array_equal(read(path), stack)
    tifffile.imwrite(path, stack[0])
    tifffile.imwrite(path, stack[0, :9], append=True)
    with pytest.raises(ValueError, match="pages differ"):
        read(path)


def test_overviews_are_not_pages(tmp_path):
    with create(tmp_path / "a.tif", BANDS[:1]) as source:
        source.build_overviews([2])
    assert_array_equal(read(tmp_path / "a.tif"), BANDS[0])


def test_another_gdal_format_becomes_a_geotiff(tmp_path):
    create(tmp_path / "a.img", driver="HFA", **GRID).close()
    with rewrite(tmp_path / "a.img") as output:
        assert output.transform.almost_equals(GRID["transform"])
        assert_array_equal(output.read(), BANDS)


POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39 +lon_0=18 +datum=WGS84"
MANY_POINTS = [GroundControlPoint(n % 12, n / 800, n / 1e3, n / 1e4, 0) for n in range(11_000)]


@pytest.mark.parametrize(
    ("name", "kind"), [("b.tif", None), ("b.tif", "cog"), ("b.png", None), ("b.jpg", None)]
)
@pytest.mark.parametrize(
    "place",
    [
        GRID,
        GRID | {"crs": "+proj=eqearth +lon_0=11"},
        GRID | {"crs": POLE},
        {"crs": "EPSG:4326", "gcps": MANY_POINTS},
    ],
    ids=["utm", "equal earth", "rotated pole", "many points"],
)
def test_a_sidecar_keeps_what_the_format_cannot_hold(tmp_path, place, name, kind):
    create(tmp_path / "a.tif", np.uint8(BANDS[:1]), **place).close()
    renumber_points(tmp_path / "a.tif")
    write(tmp_path / name, read(tmp_path / "a.tif"), format=kind)
    with rasterio.open(tmp_path / "a.tif") as source, rasterio.open(tmp_path / name) as output:
        assert source.crs or len(source.gcps[0]) == len(MANY_POINTS)
        assert (output.crs, output.transform) == (source.crs, source.transform)
        assert output.gcps[1] == source.gcps[1]
        before, after = ([(p.row, p.col, p.x, p.y) for p in f.gcps[0]] for f in (source, output))
        assert_allclose(after, before, atol=1e-4)
        assert [point.id for point in output.gcps[0]] == [str(n + 1) for n in range(len(after))]
    assert not [*tmp_path.glob("draft*"), *tmp_path.glob(".*")]


def test_the_world_file_of_a_jpeg(tmp_path):
    write(tmp_path / "a.jpg", BANDS[0])
    (tmp_path / "a.jgw").write_text("10\n2\n1\n-10\n500005.5\n3999996\n")
    with rewrite(tmp_path / "a.jpg") as output:
        assert output.transform == GRID["transform"]
    write(tmp_path / "b.jpg", read(tmp_path / "a.jpg"))
    assert_array_equal(*(np.loadtxt(tmp_path / f"{name}.jgw") for name in "ab"))
    with pytest.warns(UserWarning, match="b.npy cannot hold the input's georeferencing"):
        write(tmp_path / "b.npy", read(tmp_path / "a.jpg"))


def test_points_beside_a_transform(tmp_path):
    (tmp_path / "a.vrt").write_text(
        """<VRTDataset rasterXSize="15" rasterYSize="12"><SRS>EPSG:32633</SRS>
        <GeoTransform>5e5, 10, 1, 4e6, 2, -10</GeoTransform><VRTRasterBand dataType="Byte"/>
        <GCPList Projection="EPSG:4326"><GCP Pixel="1" Line="2" X="3" Y="4"/></GCPList>
        </VRTDataset>"""
    )
    with pytest.warns(UserWarning, match="cannot hold the input's ground control points beside"):
        output = rewrite(tmp_path / "a.vrt")
    with output:
        assert (output.crs, output.transform) == (GRID["crs"], GRID["transform"])


def test_old_sidecars_go_with_the_old_file(tmp_path):
    path = tmp_path / "a.tif"
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True):
        with create(path, BANDS[:1], crs=POLE, transform=GRID["transform"], tfw=True) as source:
            source.write_mask(VALID)
        with rasterio.open(path, "r+") as source:
            source.build_overviews([2])
    assert {"a.tif.msk", "a.tif.ovr", "a.tif.aux.xml", "a.tfw"} <= {*os.listdir(tmp_path)}
    write(path, BANDS[1], overwrite=True)
    assert os.listdir(tmp_path) == ["a.tif"]
    assert_array_equal(read(path), BANDS[1])


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_world_file_goes_unless_another_image_needs_it(tmp_path, is_shared):
    for name in ["a.png", "a.jpg"][: 1 + is_shared]:
        write(tmp_path / name, BANDS[0])
    (tmp_path / "a.wld").write_text("10\n2\n1\n-10\n500005.5\n3999996\n")
    write(tmp_path / "a.png", BANDS[1], overwrite=True)
    assert (tmp_path / "a.wld").exists() == is_shared


def test_a_cloud_optimized_geotiff(tmp_path):
    create(tmp_path / "a.tif", np.tile(BANDS * VALID, (50, 50)), nodata=0, **GRID).close()
    with rewrite(tmp_path / "a.tif", format="cog") as output:
        assert output.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (output.overviews(1), output.nodata, output.transform) == ([2], 0, GRID["transform"])
        assert_array_equal(output.read(), np.tile(BANDS * VALID, (50, 50)))
    with pytest.raises(ValueError, match="the suffix is not that of cog"):
        write(tmp_path / "b.png", BANDS[0], format="cog")
