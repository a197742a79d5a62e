"""DICOM pixels and the derived header."""

import importlib.util
import os
import subprocess
import sys

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space, get_decoder

from lure_toolkit.files import find_inputs, find_volumes, read, write

pytestmark = pytest.mark.filterwarnings("error")

LOOP = np.random.default_rng(0).integers(0, 256, (4, 10, 12, 3), np.uint8)
GREY = LOOP[0, ..., 0]


def ultrasound(stored=GREY, photometric="MONOCHROME2", bits=8, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundImageStorage, "US"
    dataset.SeriesInstanceUID, dataset.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.set_pixel_data(stored, photometric, bits)
    dataset.update(elements)
    return dataset


def rewrite(dataset, folder, name="a.dcm"):
    """Give the scene of a data set, and the data set that is written from that scene."""
    dataset.save_as(folder / name, enforce_file_format=True)
    scene = read(folder / name)
    write(folder / f"out{name}", scene.pixels, like=scene)
    assert_array_equal(read(folder / f"out{name}"), scene)
    return scene, pydicom.dcmread(folder / f"out{name}")


@pytest.mark.parametrize("is_rle", [False, True])
@pytest.mark.parametrize(
    ("stored", "photometric"),
    [(GREY, "MONOCHROME1"), (LOOP[..., 0], "MONOCHROME2"), (LOOP[0], "RGB"), (LOOP, "RGB")],
)
def test_frames_and_colours(tmp_path, stored, photometric, is_rle):
    dataset = ultrasound(stored, photometric)
    if is_rle:
        dataset.compress(uid.RLELossless, encoding_plugin="pydicom")
    scene, output = rewrite(dataset, tmp_path)
    assert_array_equal(scene, stored.astype(np.float32), strict=True)
    assert (scene.scale, scene.channel_axis) == ("display", -1 if photometric == "RGB" else None)
    assert_array_equal(output.pixel_array, stored, strict=True)
    assert output.PhotometricInterpretation == photometric


def test_planar_ybr_becomes_rgb(tmp_path):
    ybr = convert_color_space(LOOP[0], "RGB", "YBR_FULL")
    planes = ybr.transpose(2, 0, 1).tobytes()
    dataset = ultrasound(ybr, "YBR_FULL", PlanarConfiguration=1, PixelData=planes)
    scene, output = rewrite(dataset, tmp_path)
    assert_allclose(scene, LOOP[0], atol=1)
    assert output.PhotometricInterpretation == "RGB"


@pytest.mark.parametrize("is_grey", [False, True])
def test_a_palette_is_expanded(tmp_path, is_grey):
    table = np.random.default_rng(1).integers(0, 256, (256, 1 if is_grey else 3), np.uint16)
    dataset = ultrasound(photometric="PALETTE COLOR")
    for channel, column in enumerate(np.broadcast_to(table, (256, 3)).T):
        dataset.add_new(0x00281101 + channel, "US", [256, 0, 16])
        dataset.add_new(0x00281201 + channel, "OW", (257 * column).tobytes())
    scene, output = rewrite(dataset, tmp_path)
    assert_array_equal(scene, table[GREY].squeeze())
    assert "RedPaletteColorLookupTableData" not in output


def test_rescaling_padding_and_depth(tmp_path):
    stored = np.int16([[-2000, -5, 0, 900]])
    dataset = ultrasound(stored, bits=12, Modality="CT", RescaleSlope=0.5, RescaleIntercept=-10)
    dataset.add_new("PixelPaddingValue", "SS", -2000)
    scene, output = rewrite(dataset, tmp_path)
    assert_array_equal(scene, [[np.nan, -12.5, -10, 440]])
    assert scene.scale is None
    assert_array_equal(output.pixel_array, stored, strict=True)
    write(tmp_path / "b.dcm", [[-1010, -1500, 0.2, 1500]], like=scene)
    assert_array_equal(pydicom.dcmread(tmp_path / "b.dcm").pixel_array, [[-1999, -2048, 20, 2047]])
    write(tmp_path / "b.tif", scene)
    assert_array_equal(read(tmp_path / "b.tif"), scene)


@pytest.mark.parametrize("name", ["A.DCM", "IM0001", "1.2.840.77"])
def test_the_result_is_a_derived_image(tmp_path, name):
    region = pydicom.Dataset()
    region.PhysicalDeltaX = 0.03
    source = ultrasound(
        LOOP[..., 0],
        ImageType=["ORIGINAL", "PRIMARY", "CARDIAC"],
        SpecificCharacterSet="ISO_IR 100",
        PatientName="Zoé",
        FrameTime=33.3,
        SequenceOfUltrasoundRegions=[region],
    )
    source.add_new("LargestImagePixelValue", "US", 255)
    scene, output = rewrite(source, tmp_path, name)
    assert output.ImageType == ["DERIVED", "PRIMARY", "CARDIAC"]
    assert output.SeriesInstanceUID != source.SeriesInstanceUID
    assert source.SOPInstanceUID != output.SOPInstanceUID
    assert output.SOPInstanceUID == output.file_meta.MediaStorageSOPInstanceUID
    assert output.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    for kept in ("StudyInstanceUID", "PatientName", "FrameTime", "SequenceOfUltrasoundRegions"):
        assert output[kept].value == source[kept].value
    assert "LargestImagePixelValue" not in output
    assert scene.dicom.SOPInstanceUID == source.SOPInstanceUID


def test_refusals(tmp_path):
    scene, _ = rewrite(ultrasound(), tmp_path)
    with pytest.raises(ValueError, match="cannot mark"):
        write(tmp_path / "b.dcm", np.where(GREY < 50, np.nan, GREY), like=scene)
    os.truncate(tmp_path / "a.dcm", (tmp_path / "a.dcm").stat().st_size - 30)
    with pytest.raises(ValueError, match="cut short"):
        read(tmp_path / "a.dcm")
    with pytest.raises(ValueError, match=r"limit is 2\*\*30"):
        rewrite(ultrasound(Rows=50000, Columns=50000, NumberOfFrames=400), tmp_path)


def test_a_missing_decoder_names_the_extra(tmp_path):
    dataset = ultrasound(PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    code = (
        "import sys; sys.modules.update(gdcm=None, pylibjpeg=None);"
        "from lure_toolkit.files import read; read(sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "a.dcm"], capture_output=True)
    assert b"pip install 'lure_toolkit[dicom]'" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("syntax", "advice"),
    [
        (uid.HTJ2KLossless, r"High-Throughput.*lure_toolkit\[dicom\]"),
        (uid.JPEGExtended12Bit, r"12-bit JPEG.*pylibjpeg\[libjpeg\]"),
        (uid.MPEG4HP41, "MPEG-4.*no decoder"),
    ],
)
def test_each_missing_decoder_is_named(tmp_path, monkeypatch, syntax, advice):
    if syntax not in uid.MPEGTransferSyntaxes:
        decoder = get_decoder(syntax)
        others = {name: f for name, f in decoder._available.items() if name != "pylibjpeg"}
        monkeypatch.setattr(decoder, "_available", others)
    dataset = ultrasound(np.uint16(GREY), bits=12, PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    dataset.file_meta.TransferSyntaxUID = syntax
    with pytest.raises(ValueError, match=advice):
        rewrite(dataset, tmp_path)


@pytest.mark.parametrize(
    ("syntax", "plugin", "content", "flag"),
    [
        (uid.JPEGLSNearLossless, "gdcm", lambda: imagecodecs.jpegls_encode(GREY, level=2), "01"),
        (
            uid.HTJ2KLossless,
            "openjpeg",
            lambda: imagecodecs.htj2k_encode(GREY, reversible=True),
            None,
        ),
    ],
)
def test_a_lossy_past_is_recorded(tmp_path, syntax, plugin, content, flag):
    if importlib.util.find_spec(plugin) is None:
        pytest.skip("needs the extra dicom")
    dataset = ultrasound(PixelData=encapsulate([bytes(content())]))
    dataset.file_meta.TransferSyntaxUID = syntax
    scene, output = rewrite(dataset, tmp_path)
    assert_allclose(scene, GREY, atol=2 * bool(flag))
    assert output.get("LossyImageCompression") == flag
    assert output.get("LossyImageCompressionMethod") == (flag and "ISO_14495_1")


def test_a_range_of_padding(tmp_path):
    stored = np.uint16([[3, 7, 10, 11, 500]])
    dataset = ultrasound(stored, bits=12)
    dataset.add_new("PixelPaddingValue", "US", 10)
    dataset.add_new("PixelPaddingRangeLimit", "US", 3)
    scene, output = rewrite(dataset, tmp_path)
    assert_array_equal(scene, [[np.nan, np.nan, np.nan, 11, 500]])
    assert_array_equal(output.pixel_array, stored)
    write(tmp_path / "b.dcm", [[np.nan, np.nan, np.nan, 9, 4]], like=scene)
    assert_array_equal(pydicom.dcmread(tmp_path / "b.dcm").pixel_array, [[3, 7, 10, 11, 2]])


def item(**elements):
    (dataset := pydicom.Dataset()).update(elements)
    return dataset


def test_an_enhanced_object_is_derived_frame_by_frame(tmp_path):
    kinds = ["ORIGINAL", "PRIMARY", "AXIAL", "NONE"]
    source = ultrasound(
        LOOP[..., 0],
        SOPClassUID=uid.IntravascularOpticalCoherenceTomographyImageStorageForProcessing,
        Modality="IVOCT",
        ImageType=kinds,
        PixelPresentation="COLOR",
        PixelIntensityRelationship="LIN",
        SharedFunctionalGroupsSequence=[
            item(IntravascularOCTFrameTypeSequence=[item(FrameType=kinds)])
        ],
        PerFrameFunctionalGroupsSequence=[item(FrameContentSequence=[item()]) for _ in LOOP],
    )
    source.add_new("RedPaletteColorLookupTableData", "OW", bytes(range(256)))
    scene, output = rewrite(source, tmp_path)
    assert (scene.scale, scene.axes) == ("intensity", "ZYX")
    shared = output.SharedFunctionalGroupsSequence[0].IntravascularOCTFrameTypeSequence[0]
    assert shared.FrameType == output.ImageType == ["DERIVED", *kinds[1:]]
    assert output.RedPaletteColorLookupTableData == bytes(range(256))
    derivations = [g.DerivationImageSequence[0] for g in output.PerFrameFunctionalGroupsSequence]
    frames = [derivation.SourceImageSequence[0] for derivation in derivations]
    assert [frame.ReferencedFrameNumber for frame in frames] == [1, 2, 3, 4]
    assert {frame.ReferencedSOPInstanceUID for frame in frames} == {source.SOPInstanceUID}
    assert derivations[0].DerivationCodeSequence[0].CodeMeaning == "Smoothing"
    assert output.ReferencedSeriesSequence[0].SeriesInstanceUID == source.SeriesInstanceUID


def save_series(folder, positions, images=None, prefix="IM"):
    """Write one slice for each position, under names without a suffix, and return their paths."""
    series, paths = uid.generate_uid(), []
    for number, position in enumerate(positions):
        dataset = ultrasound(GREY if images is None else images[number], SeriesInstanceUID=series)
        dataset.ImageOrientationPatient = [0, 1, 0, 0, 0, 1]
        dataset.ImagePositionPatient = [position, 5, 5]
        paths.append(folder / f"{prefix}{number:04}")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def test_slices_at_distinct_positions_form_a_volume(tmp_path):
    a, b, c = save_series(tmp_path, [2, -1, 0.5])
    twice = save_series(tmp_path, [0, 0, 1], prefix="TWICE")
    write(tmp_path / "x.tif", GREY)
    assert find_volumes(find_inputs([str(tmp_path)])) == [
        [b, c, a], *([path] for path in twice), [tmp_path / "x.tif"]
    ]  # fmt: skip


def test_one_series_gives_one_new_series_in_each_folder(tmp_path):
    paths, found = save_series(tmp_path, [0, 1]) + save_series(tmp_path, [0], prefix="OTHER"), []
    for folder in (tmp_path / "lee", tmp_path / "bm3d"):
        folder.mkdir()
        for path in paths:
            write(folder / path.name, read(path))
            found.append(pydicom.dcmread(folder / path.name).SeriesInstanceUID)
    assert [found.index(series) for series in found] == [0, 0, 2, 3, 3, 5]
