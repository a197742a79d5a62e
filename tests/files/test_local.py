"""Reading a file runs no code, and makes no request."""

import json
import select
import socket
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_array_equal
from rasterio.vrt import WarpedVRT
from test_tiff import BANDS, GRID, create

from lure_toolkit.cli import run
from lure_toolkit.files import read, write
from lure_toolkit.files.local import open_local

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_a_virtual_raster_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    (tmp_path / "a.vrt").write_text(
        f"""<VRTDataset rasterXSize="2" rasterYSize="2">
        <VRTRasterBand dataType="Byte" band="1" subClass="VRTDerivedRasterBand">
        <PixelFunctionType>f</PixelFunctionType>
        <PixelFunctionLanguage>Python</PixelFunctionLanguage>
        <PixelFunctionCode>def f(*a, **k): open({str(tmp_path / "ran")!r}, "w")</PixelFunctionCode>
        </VRTRasterBand></VRTDataset>"""
    )
    with pytest.raises(ValueError, match="cannot be read"):
        read(tmp_path / "a.vrt")
    assert not (tmp_path / "ran").exists()


def virtual(path, source):
    path.write_text(
        f"""<VRTDataset rasterXSize="15" rasterYSize="12"><VRTRasterBand dataType="UInt16" band="1">
        <SimpleSource><SourceFilename>{source}</SourceFilename></SimpleSource>
        </VRTRasterBand></VRTDataset>"""
    )
    return path


def test_a_virtual_raster_of_local_files(tmp_path):
    create(tmp_path / "a.tif").close()
    assert_array_equal(read(virtual(tmp_path / "a.vrt", tmp_path / "a.tif")), BANDS[0])


@pytest.mark.parametrize("prefix", ["", "/vsicurl/"])
def test_nothing_is_fetched(tmp_path, address, prefix):
    inner = virtual(tmp_path / "a.vrt", prefix + address)
    for name in (prefix + address, inner, virtual(tmp_path / "b.vrt", inner)):
        with pytest.raises((OSError, ValueError), match="local file"):
            read(name)


def pipeline(address):
    line = f"gdal raster pipeline ! read {address} ! write --of stream streamed_dataset"
    return json.dumps({"type": "gdal_streamed_alg", "command_line": line})


def warped(address):
    return f"""<VRTDataset rasterXSize="15" rasterYSize="12" subClass="VRTWarpedDataset">
        <VRTRasterBand dataType="UInt16" band="1" subClass="VRTWarpedRasterBand"/>
        <GDALWarpOptions><SourceDataset>{address}</SourceDataset></GDALWarpOptions></VRTDataset>"""


@pytest.fixture
def address(monkeypatch):
    """The URL of a server on this machine, which no test may reach."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        assert not select.select([server], [], [], 0)[0], "a request was made"


@pytest.mark.parametrize("content", [pipeline, warped])
@pytest.mark.parametrize("name", ["a.gdalg.json", "a.tif", "a.png", "b.tif.msk", "b.tif.OVR"])
def test_a_file_that_describes_remote_data_makes_no_request(tmp_path, address, name, content):
    create(tmp_path / "b.tif").close()
    (tmp_path / name).write_text(content(address))
    path = tmp_path / ("b.tif" if name.startswith("b") else name)
    for source in (path, virtual(tmp_path / "c.vrt", path)):
        with pytest.raises(ValueError, match=r"local file|cannot be read"):
            read(source)
        assert run(["noise", str(source)]) == 1


def test_overviews_that_lie_on_a_server_are_not_fetched(tmp_path, address):
    create(tmp_path / "a.tif").close()
    (tmp_path / "a.tif.aux.xml").write_text(
        f"""<PAMDataset><Metadata domain="OVERVIEWS">
        <MDI key="OVERVIEW_FILE">{address}</MDI></Metadata></PAMDataset>"""
    )
    with pytest.raises(ValueError, match="local file"):
        read(tmp_path / "a.tif")


def test_a_request_that_gdal_makes_by_itself_fails(tmp_path, address, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    create(tmp_path / "a.tif").close()
    (tmp_path / "member.tif").write_text(pipeline(address))
    with open_local(tmp_path / "a.tif"), pytest.raises(rasterio.RasterioIOError):
        rasterio.open(tmp_path / "member.tif")


def test_virtual_rasters_that_are_raw_relative_or_warped(tmp_path):
    BANDS[0].astype("<u2").tofile(tmp_path / "a.raw")
    (tmp_path / "a.vrt").write_text(
        """<VRTDataset rasterXSize="15" rasterYSize="12">
        <VRTRasterBand dataType="UInt16" band="1" subClass="VRTRawRasterBand">
        <SourceFilename relativetoVRT="1">a.raw</SourceFilename><ByteOrder>LSB</ByteOrder>
        </VRTRasterBand></VRTDataset>"""
    )
    assert_array_equal(read(tmp_path / "a.vrt"), BANDS[0])
    create(tmp_path / "b.tif", **GRID).close()
    with rasterio.open(tmp_path / "b.tif") as source, WarpedVRT(source) as view:
        rasterio.shutil.copy(view, tmp_path / "b.vrt", driver="VRT")
        assert_array_equal(read(tmp_path / "b.vrt").pixels[..., 0], view.read(1))
    with pytest.raises(ValueError, match="refers to itself"):
        read(virtual(tmp_path / "c.vrt", tmp_path / "c.vrt"))


def test_each_band_of_a_virtual_raster_has_its_own_type_and_nodata(tmp_path):
    create(tmp_path / "a.tif").close()
    bands = (
        f"""<VRTRasterBand dataType="{kind}">{nodata}<SimpleSource><SourceBand>1</SourceBand>
        <SourceFilename relativeToVRT="1">a.tif</SourceFilename></SimpleSource></VRTRasterBand>"""
        for kind, nodata in [
            ("Byte", f"<NoDataValue>{BANDS[0, 0, 0]}</NoDataValue>"),
            ("Float32", f"<NoDataValue>{BANDS[0, 0, 1]}</NoDataValue>"),
            ("Int16", ""),
        ]
    )
    text = f"<VRTDataset rasterXSize='15' rasterYSize='12'>{''.join(bands)}</VRTDataset>"
    (tmp_path / "a.vrt").write_text(text)
    expected = [np.where(BANDS[0] == fill, np.nan, BANDS[0]) for fill in (*BANDS[0, 0, :2], -1)]
    write(tmp_path / "b.tif", read(tmp_path / "a.vrt"))
    assert_array_equal(read(tmp_path / "b.tif"), np.dstack(expected))


def test_sources_in_netcdf_and_in_an_archive(tmp_path):
    create(tmp_path / "a.tif", BANDS[:1], **GRID).close()
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.nc", driver="netCDF")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.tif", "in/a.tif")
    for source in (f'NETCDF:"{tmp_path}/a.nc":Band1', f"/vsizip/{tmp_path}/a.zip/in/a.tif"):
        with rasterio.open(virtual(tmp_path / "a.vrt", source)) as expected:
            assert_array_equal(read(tmp_path / "a.vrt"), expected.read(1))


@pytest.mark.parametrize("content", [pipeline, warped])
def test_such_sources_make_no_request(tmp_path, address, content):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.tif", content(address))
    inside = f"/vsizip/{tmp_path}/a.zip/a.tif"
    for source in (f'NETCDF:"{address}":v', f"/vsizip//vsicurl/{address}.zip/a.tif", inside):
        with pytest.raises(ValueError, match="local file"):
            read(virtual(tmp_path / "a.vrt", source))
