"""ENVI, BEAM-DIMAP and complex data as two bands."""

import os
import zipfile

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from test_formats import refusal
from test_tiff import BANDS, create

from lure_toolkit.files import read, write

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

GRID = {"crs": rasterio.CRS.from_epsg(32633), "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
PARTS = BANDS.astype(np.int16) // 20 - 6  # many are zero, and a few in both parts
PARTS[:, 0, 0] = 0
COMPLEX = np.where(PARTS.any(axis=0), PARTS[0] + 1j * PARTS[1], np.nan)
MAP = f"""<Coordinate_Reference_System><WKT>{GRID["crs"].to_wkt()}</WKT>
    </Coordinate_Reference_System>
    <Geoposition><IMAGE_TO_MODEL_TRANSFORM>10,0,0,-10,5e5,4e6</IMAGE_TO_MODEL_TRANSFORM>
    </Geoposition>"""


def document(names, more=""):
    bands = (
        f"""<Spectral_Band_Info><BAND_INDEX>{index}</BAND_INDEX><BAND_NAME>{name}</BAND_NAME>
        <NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED><NO_DATA_VALUE>0.0</NO_DATA_VALUE>
        </Spectral_Band_Info>"""
        for index, name in enumerate(names)
    )
    return f"""<?xml version="1.0"?><Dimap_Document name="a.dim">
        <Metadata_Id><METADATA_PROFILE>BEAM-DATAMODEL-V1</METADATA_PROFILE></Metadata_Id>
        <Raster_Dimensions><NCOLS>15</NCOLS><NROWS>12</NROWS></Raster_Dimensions>
        {"".join(bands)}{more}</Dimap_Document>"""


def product(folder, bands, place=MAP):
    """Write a BEAM-DIMAP product. A band without values is one that SNAP computes on demand."""
    (folder / "a.data").mkdir(exist_ok=True)
    for index, (name, values) in enumerate(bands.items()):
        if values is not None:
            create(folder / f"a.data/{name}.img", values[None], "ENVI").close()
            place += f"""<Data_File><DATA_FILE_PATH href="a.data/{name}.hdr"/>
                <BAND_INDEX>{index}</BAND_INDEX></Data_File>"""
    (folder / "a.dim").write_text(document(bands, place))
    return folder / "a.dim"


@pytest.mark.parametrize("suffix", [".img", ".dat", ""])
def test_envi_keeps_its_header(tmp_path, suffix):
    with create(
        tmp_path / f"a{suffix}", driver="ENVI", nodata=9, interleave="bil", **GRID
    ) as source:
        source.descriptions = "VV", "VH"
        source.update_tags(ns="ENVI", sensor_type="Sentinel-1")
    scene = read(tmp_path / f"a{suffix}")
    write(tmp_path / f"b{suffix}", scene.pixels + 0.5, like=scene)
    with rasterio.open(tmp_path / f"b{suffix}") as output:
        assert (output.driver, output.crs, output.transform) == ("ENVI", *GRID.values())
        assert (output.descriptions, output.nodata) == (("VV", "VH"), 9)
        assert_array_equal(output.read(), np.where(BANDS == 9, 9, BANDS + 0.5))
    header = (tmp_path / "b.hdr").read_text()
    assert "sensor type = Sentinel-1" in header
    assert "interleave = bil" in header
    assert not [path for path in tmp_path.iterdir() if b".partial" in path.read_bytes()]


@pytest.mark.parametrize(
    ("steps", "is_held"),
    [
        ((10, 0, 0, 10), True),
        ((8, 6, 12, -16), True),
        ((0, 10, 10, 0), True),
        ((10, 1, 3, -10), False),
        ((8, -6, 6, 8), False),
        ((-10, 0, 0, 10), False),
    ],
)
def test_envi_never_moves_a_grid(tmp_path, steps, is_held):
    grid = rasterio.Affine(*steps[:2], 5e5, *steps[2:], 4e6)
    create(tmp_path / "a.tif", **GRID | {"transform": grid}).close()
    if is_held:
        write(tmp_path / "b.img", read(tmp_path / "a.tif"))
        assert read(tmp_path / "b.img").raster.georeference["transform"].almost_equals(grid)
    else:
        with refusal(tmp_path / "b.img", "sheared or mirrored"):
            write(tmp_path / "b.img", read(tmp_path / "a.tif"))


def test_the_header_of_the_input_is_safe(tmp_path):
    create(tmp_path / "a.img", driver="ENVI").close()
    with refusal(tmp_path / "a.hdr", "belongs to the input", FileExistsError):
        write(tmp_path / "a.bsq", read(tmp_path / "a.img"), overwrite=True)
    with refusal(tmp_path / "a.hdr", "name the data file"):
        read(tmp_path / "a.hdr")


def test_a_file_without_its_header_is_not_called_damaged(tmp_path):
    create(tmp_path / "a.img", driver="ENVI").close()
    (tmp_path / "a.hdr").unlink()
    with pytest.raises(ValueError, match=r"no image of a known format.* copy its \.hdr"):
        read(tmp_path / "a.img")


def test_an_erdas_file_stays_one(tmp_path):
    create(tmp_path / "a.img", driver="HFA", **GRID).close()
    write(tmp_path / "b.img", read(tmp_path / "a.img"))
    with rasterio.open(tmp_path / "b.img") as output:
        assert (output.driver, output.transform) == ("HFA", GRID["transform"])
        assert_array_equal(output.read(), BANDS)


def test_a_product_is_one_raster(tmp_path):
    names = "C11", "C12_real", "C12_imag", "C22"
    scene = read(product(tmp_path, dict(zip(names, [*BANDS, *BANDS], strict=True))))
    write(tmp_path / "a.tif", scene)
    with rasterio.open(tmp_path / "a.tif") as output:
        assert (output.crs, output.transform, output.descriptions) == (*GRID.values(), names)
        assert_array_equal(output.read(), [*BANDS, *BANDS])


def test_a_band_that_is_cut_short_or_missing_is_an_error(tmp_path):
    path, band = product(tmp_path, {"VV": BANDS[0]}), tmp_path / "a.data/VV.img"
    os.truncate(band, 300)
    for each in (band, path):
        with refusal(each, "is cut short"):
            read(each)
    band.unlink()
    with refusal(path, "lacks its file .*VV.img"):
        read(path)


def test_single_look_data_with_tie_points(tmp_path):
    place = ""
    for index, name in enumerate(["latitude", "longitude"]):
        create(tmp_path / f"{name}.img", np.float32([[[1, 2], [3, 4]]]) + index, "ENVI").close()
        place += f"""<Tie_Point_Grid_File><TIE_POINT_GRID_FILE_PATH href="{name}.hdr"/>
            <TIE_POINT_GRID_INDEX>{index}</TIE_POINT_GRID_INDEX></Tie_Point_Grid_File>
            <Tie_Point_Grid_Info><TIE_POINT_GRID_INDEX>{index}</TIE_POINT_GRID_INDEX>
            <TIE_POINT_GRID_NAME>{name}</TIE_POINT_GRID_NAME><OFFSET_X>0.5</OFFSET_X>
            <OFFSET_Y>0.5</OFFSET_Y><STEP_X>14</STEP_X><STEP_Y>11</STEP_Y></Tie_Point_Grid_Info>"""
    scene = read(product(tmp_path, {"i_VV": PARTS[0], "q_VV": PARTS[1], "Intensity": None}, place))
    assert_array_equal(scene, COMPLEX)
    assert "left out: Intensity" in scene.notes[0]
    write(tmp_path / "a.tif", np.abs(scene), like=scene)
    with rasterio.open(tmp_path / "a.tif") as output:
        assert (output.descriptions, output.units) == (("Amplitude_VV",), ("amplitude",))
        points = [(p.row, p.col, p.y, p.x) for p in output.gcps[0]]
        assert points == [
            (0.5, 0.5, 1, 2),
            (0.5, 14.5, 2, 3),
            (11.5, 0.5, 3, 4),
            (11.5, 14.5, 4, 5),
        ]


@pytest.mark.parametrize("names", [("i", "q"), ("I_IW1_VV", "Q_IW1_VV"), ("VV_real", "VV_imag")])
def test_a_pair_beside_another_band_is_an_amplitude(tmp_path, names):
    with create(tmp_path / "a.tif", np.int16([PARTS[0], -BANDS[0], PARTS[1]]), nodata=0) as source:
        source.descriptions = names[0], "height", names[1]
    expected = np.dstack([np.abs(COMPLEX), -1.0 * BANDS[0]])
    assert_allclose(read(tmp_path / "a.tif"), expected, rtol=1e-6)


def test_the_names_that_snap_hides_in_a_geotiff(tmp_path):
    tag = 65000, "s", 0, document(["i_VV", "q_VV"]), True
    layout = {"planarconfig": "separate", "photometric": "minisblack", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", PARTS, extratags=[tag], **layout)
    assert_array_equal(read(tmp_path / "a.tif"), PARTS[0] + 1j * PARTS[1])


def test_an_archive_names_the_files_to_give(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("S1.SAFE/preview.png", "S1.SAFE/manifest.safe", "S1.SAFE/vv.tiff"):
            archive.writestr(name, "")
    with pytest.raises(ValueError, match=r"a zip archive; unpack it and give S1\.SAFE/vv\.tiff"):
        read(tmp_path / "a.zip")
