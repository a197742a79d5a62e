"""NIfTI, NRRD and MetaImage."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_formats import refusal

from lure_toolkit.files import read, write

sitk = pytest.importorskip("SimpleITK")

VOXELS = np.random.default_rng(0).integers(0, 900, (3, 20, 30)).astype(np.int16)
SUFFIXES = ".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"
PLACE = (0.5, 0.25, 2), (-74.5, 165.5, 29), (0.6, -0.8, 0, 0.8, 0.6, 0, 0, 0, 1)


def save(path, voxels=VOXELS, compress=False):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(PLACE[0]), image.SetOrigin(PLACE[1]), image.SetDirection(PLACE[2])
    image.SetMetaData("ITK_FileNotes", "a sweep")
    sitk.WriteImage(image, path, compress)
    return path


@pytest.mark.parametrize("source", SUFFIXES)
@pytest.mark.parametrize("target", SUFFIXES)
def test_only_the_voxels_change(tmp_path, capfd, source, target):
    scene = read(save(tmp_path / f"a{source}"))
    assert scene.axes == "ZYX"
    write(tmp_path / f"b{target}", scene.pixels + 1.2, like=scene)
    assert capfd.readouterr().err == ""
    image = sitk.ReadImage(tmp_path / f"b{target}")
    assert_array_equal(sitk.GetArrayFromImage(image), VOXELS + 1, strict=True)
    found = image.GetSpacing(), image.GetOrigin(), image.GetDirection()
    assert_allclose(np.concatenate(found), np.concatenate(PLACE), atol=1e-6)
    if source == target:
        assert image.GetMetaData("ITK_FileNotes") == "a sweep"


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".NII.GZ", ".MHA"])
def test_gaps_stay_gaps(tmp_path, suffix):
    scene = read(save(tmp_path / "a.nrrd"))
    write(tmp_path / f"b{suffix}", values := np.where(VOXELS < 99, np.nan, VOXELS), like=scene)
    assert_array_equal(read(tmp_path / f"b{suffix}"), values)


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize(("axes", "is_vector"), [("TZYX", False), ("ZYXC", True)])
def test_times_and_channels(tmp_path, suffix, axes, is_vector):
    voxels = np.stack([VOXELS, VOXELS + 1], axis=-is_vector)
    sitk.WriteImage(sitk.GetImageFromArray(voxels, is_vector), tmp_path / f"a{suffix}")
    write(tmp_path / f"b{suffix}", scene := read(tmp_path / f"a{suffix}"))
    assert scene.axes == axes
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"b{suffix}")), voxels)


def test_a_sequence_of_3d_slicer(tmp_path):
    path = save(tmp_path / "a.seq.nrrd", np.stack([VOXELS, VOXELS + 1], axis=-1))
    path.write_bytes(path.read_bytes().replace(b"kinds: vector", b"kinds: list"))
    write(tmp_path / "b.seq.nrrd", scene := read(path))
    for each in (scene, read(tmp_path / "b.seq.nrrd")):
        assert each.axes == "TZYX"
        assert_array_equal(each, [VOXELS, VOXELS + 1])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_truncated_volume_is_refused(tmp_path, capfd, suffix, compress, dtype):
    path = save(tmp_path / f"a{suffix}", VOXELS.astype(dtype), compress)
    data = max(tmp_path.iterdir(), key=os.path.getsize)
    os.truncate(data, data.stat().st_size - 100)
    capfd.readouterr()
    with refusal(path, "cut short"):
        read(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint32", "int64", "uint64"])
def test_nifti_keeps_its_whole_header(tmp_path, dtype):
    content = bytearray(save(tmp_path / "a.nii", VOXELS.astype(dtype)).read_bytes())
    content[254], content[122] = 4, 1  # the space of MNI, and the order of the slices
    (tmp_path / "a.nii").write_bytes(content)
    write(tmp_path / "b.nii", read(tmp_path / "a.nii"))
    assert (tmp_path / "b.nii").read_bytes() == content


def test_a_huge_header_is_refused(tmp_path):
    path = save(tmp_path / "a.nrrd")
    path.write_bytes(path.read_bytes().replace(b"30 20 3", b"10000 10000 10000"))
    with refusal(path, r"limit is 2\*\*30"):
        read(path)


def test_a_format_without_geometry_says_so(tmp_path):
    with pytest.warns(UserWarning, match="b.tif cannot hold the input's spacing, origin"):
        write(tmp_path / "b.tif", read(save(tmp_path / "a.mha")))
    assert read(tmp_path / "b.tif").axes == "ZYX"


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr"])
@pytest.mark.parametrize(
    "place",
    [
        "spacings: 1 2 3\nunits:",
        "space: LPS\nspace directions: (1,0,0) (0,2,0) (0,0,3)\nspace units:",
    ],
)
def test_nrrd_keeps_its_units(tmp_path, place, suffix):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 30 20 3\nendian: little\nencoding: raw\n"
    header += f'{place} "um" "um" "um"\n\n'
    (tmp_path / "a.nrrd").write_bytes(header.encode() + VOXELS.astype("<i2").tobytes())
    write(target := tmp_path / f"b{suffix}", read(tmp_path / "a.nrrd"))
    assert b'\nspace units: "um" "um" "um"\n' in target.read_bytes()
    assert sitk.ReadImage(target).GetSpacing() == (1, 2, 3)
    assert_array_equal(read(target), VOXELS)


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_header_without_its_data_is_not_called_damaged(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}")
    (tmp_path / "a.raw").unlink()
    with refusal(path, "data file cannot be opened"):
        read(path)


@pytest.mark.parametrize("name", ["a.img", "a.hdr"])
def test_a_nifti_pair_is_not_called_damaged(tmp_path, name):
    save(tmp_path / "a.img")
    with refusal(tmp_path / name, "NIfTI or Analyze pair"):
        read(tmp_path / name)
