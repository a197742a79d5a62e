"""OME-TIFF, ImageJ hyperstacks and plain stacks."""

import os

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from test_formats import refusal

from lure_toolkit.files import read, write

pytestmark = pytest.mark.filterwarnings("error")

STACK = np.random.default_rng(0).integers(0, 4096, (2, 3, 2, 10, 12)).astype(np.uint16)
SIZES = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 2.0}


def rewrite(path, name="b.tif", **options):
    scene = read(path)
    write(path.with_name(name), scene.pixels + 1, like=scene, **options)
    return scene, tifffile.TiffFile(path.with_name(name))


@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX", "ZCYX", "YX"])
@pytest.mark.parametrize(("dtype", "name"), [(None, "float"), ("uint16", "uint16")])
def test_ome_keeps_its_whole_document(tmp_path, axes, dtype, name):
    stack = STACK[(0,) * (5 - len(axes))]
    channels = ["DAPI", "GFP µ"] if "C" in axes else ["DAPI"]
    metadata = {"axes": axes, "Channel": {"Name": channels}, "MapAnnotation": {"dye": "x"}} | SIZES
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata=metadata, compression="lzw")
    scene, output = rewrite(tmp_path / "a.ome.tif", dtype=dtype)
    assert scene.axes == axes
    assert [band.name for band in scene.bands] == channels * ("C" in axes)
    with output, tifffile.TiffFile(tmp_path / "a.ome.tif") as source:
        assert output.series[0].axes == axes
        assert_array_equal(output.asarray(), stack + 1)
        before, after = (tifffile.xml2dict(file.ome_metadata)["OME"] for file in (source, output))
    assert after.pop("UUID") != before.pop("UUID")
    before["Image"]["Pixels"]["Type"] = name
    assert after == before


def test_an_ome_file_of_several_positions(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for number, position in enumerate(STACK):
            writer.write(position, metadata={"axes": "ZCYX", "Name": f"well {number}"})
    _, output = rewrite(tmp_path / "a.ome.tif", "b.ome.tif")
    with output:
        assert [(s.name, s.axes) for s in output.series] == [("well 0", "ZCYX"), ("well 1", "ZCYX")]
        assert_array_equal([s.asarray() for s in output.series], STACK + 1)


def test_imagej_keeps_its_axes_sizes_and_labels(tmp_path):
    tint = np.uint8(np.outer([0, 1, 0], range(256)))
    metadata = {"spacing": 2.0, "unit": "um", "finterval": 0.1, "Labels": [*"abcdefghijkl"]}
    tifffile.imwrite(
        tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 4),
        metadata=metadata | {"axes": "TZCYX", "LUTs": [tint, tint]},
    )  # fmt: skip
    scene, output = rewrite(tmp_path / "a.tif")
    with output, tifffile.TiffFile(tmp_path / "a.tif") as source:
        assert (scene.axes, output.series[0].axes) == ("TZCYX", "TZCYX")
        assert output.pages[0].resolution == (4, 4)
        np.testing.assert_equal(output.imagej_metadata, source.imagej_metadata)
        assert_array_equal(output.asarray(), np.float32(STACK + 1), strict=True)
    with rewrite(tmp_path / "a.tif", "b.ome.tif")[1] as output:
        pixels = tifffile.xml2dict(output.ome_metadata)["OME"]["Image"]["Pixels"]
        assert pixels.items() >= SIZES.items()
        assert_array_equal(output.asarray(), STACK + 1)


def test_signed_values_of_imagej(tmp_path):
    line = {"axes": "ZYX", "cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, :, 0] + 30000, imagej=True, metadata=line)
    rewrite(tmp_path / "a.tif")[1].close()
    assert_array_equal(read(tmp_path / "b.tif"), STACK[0, :, 0] - 2767.0)


@pytest.mark.parametrize("options", [{}, {"imagej": True}])
def test_a_stack_that_lists_only_its_first_page_is_read_whole(tmp_path, options):
    stack = STACK.reshape(12, 10, 12)
    tifffile.imwrite(tmp_path / "a.tif", stack, truncate=True, **options)
    scene, output = rewrite(tmp_path / "a.tif")
    with output:
        assert_array_equal(scene, stack)
        assert_array_equal(output.asarray(), stack + 1)


@pytest.mark.parametrize("stack", [STACK[0, 0, 0], STACK[:, 0, 0]], ids=["page", "pages"])
def test_a_grey_palette_of_16_bits_keeps_its_levels(tmp_path, stack):
    table = np.tile(np.arange(2**16, dtype=np.uint16)[::-1], (3, 1))
    tifffile.imwrite(tmp_path / "a.tif", stack, colormap=table, photometric="palette")
    scene, output = rewrite(tmp_path / "a.tif")
    with output:
        assert_array_equal(scene, 65535 - stack)
        assert_array_equal(output.asarray(), 65536.0 - stack)


def test_the_tint_of_a_channel_is_no_colour(tmp_path):
    stack, green = np.uint8(STACK[0, :, 0] // 17), np.uint16(np.outer([0, 256, 0], range(256)))
    tifffile.imwrite(
        tmp_path / "a.tif", stack, imagej=True, colormap=green, metadata={"axes": "ZYX"}
    )
    scene, output = rewrite(tmp_path / "a.tif")
    with output:
        assert_array_equal(scene, stack)
        assert_array_equal(output.imagej_metadata["LUTs"], [green >> 8])


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_colour_pages_keep_their_layout(tmp_path, layout):
    stack = np.moveaxis(STACK[:, :, 0], 1, -1 if layout == "contig" else 1)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", planarconfig=layout)
    scene, output = rewrite(tmp_path / "a.tif")
    with output:
        assert (scene.shape, scene.channel_axis) == ((2, 10, 12, 3), -1)
        assert_array_equal(output.asarray(), stack + 1)


@pytest.mark.parametrize(
    "options",
    [{"ome": True}, {"imagej": True}, {"metadata": None}, {"imagej": True, "truncate": True}],
)
@pytest.mark.parametrize("kept", [0.3, 0.6, 0.97])
def test_a_truncated_stack_is_refused(tmp_path, caplog, options, kept):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK, photometric="minisblack", **options)
    os.truncate(path, int(kept * path.stat().st_size))
    with refusal(path, "cut short"):
        read(path)
    assert not [entry for entry in caplog.records if entry.name == "tifffile"]


def test_planes_that_the_document_claims_are_not_made_up(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", STACK)
    document = tifffile.tiffcomment(path)
    for times, cause in (3, "pages are missing"), (10**9, r"limit is 2\*\*30"):
        tifffile.tiffcomment(path, document.replace('SizeT="2"', f'SizeT="{times}"'))
        with refusal(path, cause):
            read(path)


def test_a_world_file_places_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[:, 0, 0], photometric="minisblack")
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n5\n-5\n")
    rewrite(tmp_path / "a.tif")[1].close()
    assert read(tmp_path / "b.tif").raster.georeference["transform"][:6] == (10, 0, 0, 0, -10, 0)
