"""Each kind of file through ``lure denoise``, read back by the library of its field."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import rasterio
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate
from test_dicom import item, ultrasound
from test_formats import needs_extra
from test_snap import GRID
from test_tiff import MANY_POINTS, POLE, create

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.files.sidecars import renumber_points

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:Consolidated metadata"
)

PLANES = np.uint16(np.random.default_rng(0).gamma(16, 100 / 16, (6, 32, 40)))
BOXCAR = "--denoiser", "boxcar", "--param", "window=3", "--sigma"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def denoise(source, target, *options, sigma=0.25):
    return run(["denoise", source, "-o", target, *BOXCAR, str(sigma), *options])


def assert_smoothed(after, before):
    """Every plane must keep its mean and lose most of its noise."""
    assert after.shape == before.shape
    assert_allclose(after.mean(axis=(-2, -1)), before.mean(axis=(-2, -1)), rtol=0.02)
    assert (after.std(axis=(-2, -1)) < 0.5 * before.std(axis=(-2, -1))).all()


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}}},
        {"imagej": True, "metadata": {"axes": "ZCYX", "unit": "um", "spacing": 2.5}},
        {"truncate": True, "metadata": {"axes": "ZCYX"}},
    ],
    ids=["ome", "imagej", "truncated"],
)
def test_a_hyperstack(options):
    stack = PLANES.reshape(3, 2, 32, 40)
    tifffile.imwrite("a.tif", stack, photometric="minisblack", resolution=(5, 4), **options)
    assert denoise("a.tif", "b.tif") == 0
    with tifffile.TiffFile("a.tif") as source, tifffile.TiffFile("b.tif") as output:
        assert_smoothed(output.asarray(), stack)
        assert (output.series[0].axes, output.series[0].kind) == ("ZCYX", source.series[0].kind)
        assert output.pages.first.resolution == (5, 4)
        assert output.imagej_metadata == source.imagej_metadata
    assert lt.read("b.tif").bands == lt.read("a.tif").bands


def test_a_grey_palette_of_16_bits():
    table = np.tile(np.arange(2**16, dtype=np.uint16), (3, 1))
    tifffile.imwrite("a.tif", PLANES[0], colormap=table, photometric="palette")
    assert denoise("a.tif", "b.tif") == 0
    assert_smoothed(tifffile.imread("b.tif"), PLANES[0])


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mhd"])
def test_a_volume(suffix):
    sitk = pytest.importorskip("SimpleITK")
    from test_volumes import PLACE, save

    assert denoise(save(f"a{suffix}", PLANES), f"b{suffix}") == 0
    output = sitk.ReadImage(f"b{suffix}")
    assert_smoothed(sitk.GetArrayFromImage(output), PLANES)
    place = *output.GetSpacing(), *output.GetOrigin(), *output.GetDirection()
    assert_allclose(place, np.concatenate(PLACE), atol=1e-6)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_a_cube_whose_rows_descend(suffix):
    needs_extra(suffix)
    from test_cubes import cube, load, store

    before = load(store(cube(np.float32(PLANES[:3] / 100)), Path(f"a{suffix}")))
    assert denoise(f"a{suffix}", f"b{suffix}") == 0
    after = load(Path(f"b{suffix}"))
    xr.testing.assert_identical(after.drop_vars(["VV", "VH"]), before.drop_vars(["VV", "VH"]))
    for name in ("VV", "VH"):
        assert_smoothed(*(one[name].transpose("time", ...).values for one in (after, before)))
    assert np.corrcoef(after.VV.values.ravel(), before.VV.values.ravel())[0, 1] > 0.25


def test_an_oct_object_with_a_range_of_padding():
    stored, kinds = PLANES[:2].copy(), ["ORIGINAL", "PRIMARY", "AXIAL", "NONE"]
    stored[..., :4] = 1, 2, 3, 4
    frame = item(IntravascularOCTFrameTypeSequence=[item(FrameType=kinds)])
    source = ultrasound(
        stored, bits=12, Modality="IVOCT", ImageType=kinds, PixelIntensityRelationship="LIN"
    )
    source.SharedFunctionalGroupsSequence = [frame]
    source.add_new("PixelPaddingValue", "US", 1)
    source.add_new("PixelPaddingRangeLimit", "US", 4)
    source.save_as("IM1", enforce_file_format=True)
    assert denoise("IM1", "IM2") == 0
    output = pydicom.dcmread("IM2")
    assert_smoothed(output.pixel_array[..., 4:], stored[..., 4:])
    assert_array_equal(output.pixel_array[..., :4], stored[..., :4])
    frame = output.SharedFunctionalGroupsSequence[0].IntravascularOCTFrameTypeSequence[0]
    assert frame.FrameType == output.ImageType == ["DERIVED", *kinds[1:]]
    assert output.PerFrameFunctionalGroupsSequence[1].DerivationImageSequence


def test_compressed_dicom(capsys):
    pytest.importorskip("gdcm")
    stored = np.uint8(PLANES[0])
    source = ultrasound(stored, PixelData=encapsulate([imagecodecs.jpegls_encode(stored, level=2)]))
    for name, syntax in {"a.dcm": uid.JPEGLSNearLossless, "video.dcm": uid.MPEG4HP41}.items():
        source.file_meta.TransferSyntaxUID = syntax
        source.save_as(name, enforce_file_format=True)
    assert denoise(".", "out", sigma=25) == 1
    assert "video.dcm: is compressed as MPEG-4" in capsys.readouterr().err
    assert pydicom.dcmread("out/a.dcm").LossyImageCompression == "01"
    assert_smoothed(pydicom.dcmread("out/a.dcm").pixel_array, stored)


@pytest.mark.parametrize(
    "place",
    [GRID | {"crs": "+proj=eqearth +lon_0=11"}, {"crs": "EPSG:4326", "gcps": MANY_POINTS}],
    ids=["equal earth", "many points"],
)
def test_new_sidecars_replace_the_old(place):
    create("a.tif", PLANES[:1], **place).close()
    renumber_points(Path("a.tif"))
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        create("b.tif", PLANES[:1], **GRID | {"crs": POLE}) as old,
    ):
        old.write_mask(False)
    assert denoise("a.tif", "b.tif", "--overwrite") == 0
    with rasterio.open("a.tif") as source, rasterio.open("b.tif") as output:
        assert output.files == ["b.tif", "b.tif.aux.xml"]
        assert (output.crs, output.transform) == (source.crs, source.transform)
        assert (len(output.gcps[0]), output.gcps[1]) == (len(source.gcps[0]), source.gcps[1])


def test_a_jpeg_with_a_world_file():
    lt.write("a.jpg", PLANES[0])
    Path("a.jgw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    assert denoise(".", "out") == 0
    with rasterio.open("out/a.jpg") as output:
        assert output.transform == GRID["transform"]


def test_a_virtual_raster_of_an_archive_with_a_nodata_value_for_each_band():
    create("a.tif", PLANES[:2]).close()
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.tif")
    bands = (
        f"""<VRTRasterBand dataType="{kind}"><NoDataValue>{99 + n}</NoDataValue><SimpleSource>
        <SourceFilename>/vsizip/a.zip/a.tif</SourceFilename><SourceBand>{n}</SourceBand>
        </SimpleSource></VRTRasterBand>"""
        for n, kind in [(1, "UInt16"), (2, "Float32")]
    )
    text = f"<VRTDataset rasterXSize='40' rasterYSize='32'>{''.join(bands)}</VRTDataset>"
    Path("a.vrt").write_text(text)
    assert denoise("a.vrt", "b.tif") == 0
    with rasterio.open("b.tif") as output:
        assert_array_equal(output.read(masked=True).mask, [PLANES[0] == 100, PLANES[1] == 101])


@pytest.mark.parametrize(
    "suffix", [".tif", ".ome.tif", ".img", ".nc", ".zarr", ".nii.gz", ".nrrd", ".mhd"]
)
def test_a_file_that_is_cut_short_gives_one_line_and_no_output(capfd, suffix):
    needs_extra(suffix)
    lt.write(f"a{suffix}", np.tile(PLANES[0], (2, 2)))
    data = max(filter(Path.is_file, Path().rglob("*")), key=os.path.getsize)
    os.truncate(data, data.stat().st_size // 2)
    before = sorted(os.listdir())
    assert denoise(f"a{suffix}", f"b{suffix}") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "cut short" in line
    assert sorted(os.listdir()) == before


def test_an_archive_and_a_missing_extra_are_named(capsys, monkeypatch):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("S1.SAFE/measurement/vv.tiff", "")
    assert denoise("a.zip", "b.tif") == 1
    assert "unpack it and give S1.SAFE/measurement/vv.tiff" in capsys.readouterr().err
    monkeypatch.delitem(sys.modules, "lure_toolkit.files.volumes", raising=False)
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    Path("a.nrrd").write_text("NRRD0004")
    assert denoise("a.nrrd", "b.tif") == 1
    assert "pip install 'lure_toolkit[volumes]'" in capsys.readouterr().err


def test_two_processes_fill_one_folder_with_warnings_as_errors_and_names_in_latin_1():
    names = {
        side: [os.fsdecode(b"%b\xe9%d.tif" % (side.encode(), n)) for n in range(6)] for side in "ab"
    }
    for side, own in names.items():
        Path(side).mkdir()
        for name, plane in zip(own, PLANES, strict=True):
            lt.write(Path(side, name), plane)
    command = sys.executable, "-W", "error", "-m", "lure_toolkit", "denoise", *BOXCAR, "0.25"
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    runs = [subprocess.Popen([*command, side, "-o", "out"], **pipes) for side in names]
    assert [(one.communicate()[1], one.returncode) for one in runs] == [(b"", 0)] * 2
    assert sorted(os.listdir("out")) == names["a"] + names["b"]
