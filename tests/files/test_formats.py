"""What holds for every format: values, missing data, refusals and whole outputs."""

import importlib.util
import os
import re
import resource
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from lure_toolkit.files import IMAGE_SUFFIXES, Scene, atomic_path, check_output, read, write
from lure_toolkit.files.formats import FORMATS, by_suffix
from lure_toolkit.runtime.atomic import remove_partials

pytestmark = pytest.mark.filterwarnings("error")

GREY = np.random.default_rng(0).integers(1, 256, (24, 31)).astype(np.float32)
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def round_trip(path, image, **options):
    write(path, image, **options)
    return read(path)


def refusal(path, match, error=ValueError):
    """Expect one line that starts with the file's name and ends with a remedy."""
    return pytest.raises(error, match=rf"\A{re.escape(str(path))}: (?=.*{match}).*; .*\Z")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".npy"])
@pytest.mark.parametrize("image", [GREY, COLOUR, 200 * COLOUR, GREY[:1, :1], GREY[:1]])
def test_values_come_back(tmp_path, suffix, image):
    scene = round_trip(tmp_path / f"a{suffix}", image)
    assert_array_equal(scene, image, strict=True)
    assert scene.channel_axis == (-1 if image.ndim == 3 and suffix != ".npy" else None)
    assert scene.scale is None
    assert os.listdir(tmp_path) == [f"a{suffix}"]


@pytest.mark.parametrize("suffix", [".tif", ".png", ".npy"])
@pytest.mark.parametrize("mark", ["nan", "inf", "mask"])
def test_missing_pixels_stay_missing(tmp_path, suffix, mark):
    missing = GREY < 30
    image = np.ma.array(GREY, mask=missing) if mark == "mask" else GREY.copy()
    if mark != "mask":
        image[missing] = float(mark)
    before = np.array(image)
    assert_array_equal(round_trip(tmp_path / f"a{suffix}", image), np.where(missing, np.nan, GREY))
    assert_array_equal(np.array(image), before)


@pytest.mark.parametrize(
    "name", ["SCENE.TIF", "A.NPY", "é à <b>.png", "=1+1.tiff", "a!b#c?d%20.tif", "zip:a.tif"]
)
def test_odd_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert_array_equal(round_trip(name, GREY), GREY)
    assert os.listdir() == [name]


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
@pytest.mark.parametrize("factor", [1e-6, 1, 1e6])
def test_floats_are_single_precision_unless_asked(tmp_path, suffix, factor):
    image = GREY.astype(np.float64) / 2551 * factor
    assert_array_equal(round_trip(tmp_path / f"a{suffix}", image), np.float32(image), strict=True)
    assert_array_equal(round_trip(tmp_path / f"b{suffix}", image, dtype="f8"), image, strict=True)


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".png"])
def test_integers_are_rounded_and_clipped(tmp_path, suffix):
    scene = round_trip(tmp_path / f"a{suffix}", [[-5, 0.4, 99.6, 255.4, 300]], dtype="uint8")
    assert_array_equal(scene, [[0, 0, 100, 255, 255]])


@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_complex_values_and_their_magnitude(tmp_path, suffix):
    image = np.complex64(GREY + 1j * GREY[::-1])
    scene = round_trip(tmp_path / f"a{suffix}", image)
    assert_array_equal(scene, image, strict=True)
    check_output(tmp_path / "b.png", like=scene)
    magnitude = round_trip(tmp_path / f"b{suffix}", np.abs(image), like=scene)
    assert_array_equal(magnitude, np.abs(image), strict=True)


@pytest.mark.parametrize("stored", [GREY[0].astype(">u2"), np.asfortranarray(GREY > 99)])
def test_npy_is_read_as_stored(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    assert_array_equal(read(tmp_path / "a.npy"), stored.astype(np.float32), strict=True)


@pytest.mark.parametrize(("peak", "depth"), [(255, 8), (255.4, 8), (256, 16)])
def test_png_takes_the_least_depth(tmp_path, peak, depth):
    write(tmp_path / "a.png", [[20, peak]])
    assert (tmp_path / "a.png").read_bytes()[24] == depth


def test_png_keeps_its_depth_however_dark(tmp_path):
    scene = round_trip(tmp_path / "a.png", GREY % 3, dtype="uint16")
    assert_array_equal(round_trip(tmp_path / "b.png", GREY % 3 + 0.2, like=scene), GREY % 3)
    assert (tmp_path / "b.png").read_bytes()[24] == 16


@pytest.mark.parametrize("between", [".png", ".tif"])
def test_alpha_is_carried_but_is_no_channel(tmp_path, between):
    stored = np.dstack([COLOUR, GREY - 1]).astype(np.uint8)
    Image.fromarray(stored).save(tmp_path / "a.png")
    scene = read(tmp_path / "a.png")
    assert_array_equal(scene, np.where(stored[..., 3:] == 0, np.nan, COLOUR))
    write(tmp_path / "c.png", round_trip(tmp_path / f"b{between}", scene))
    with Image.open(tmp_path / "c.png") as picture:
        assert_array_equal(picture, np.where(stored[..., 3:] == 0, 0, stored))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("is_grey", [True, False])
def test_palettes_are_expanded(tmp_path, suffix, is_grey):
    table = np.random.default_rng(1).integers(0, 256, (256, 1 if is_grey else 3), np.uint8)
    picture = Image.fromarray(GREY.astype(np.uint8))
    picture.putpalette(np.broadcast_to(table, (256, 3)).tobytes())
    picture.save(tmp_path / f"a{suffix}")
    scene = read(tmp_path / f"a{suffix}")
    assert_array_equal(scene, table[GREY.astype(int)].squeeze())
    assert_array_equal(round_trip(tmp_path / f"b{suffix}", scene), scene)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_read_as_displayed(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR.astype(np.uint8)).save(tmp_path / f"a{suffix}", exif=exif)
    scene = read(tmp_path / f"a{suffix}")
    write(tmp_path / "b.png", scene)
    for name in (f"a{suffix}", "b.png"):
        with Image.open(tmp_path / name) as picture:
            assert_array_equal(scene, ImageOps.exif_transpose(picture))


def test_jpeg_loses_little(tmp_path):
    ramp = np.add.outer(np.arange(64.0), np.arange(80.0))
    assert_allclose(round_trip(tmp_path / "a.jpg", ramp), ramp, atol=1)


def test_a_scene_acts_as_an_array():
    scene = Scene(GREY, scale="db")
    other = scene.with_pixels(np.ones((24, 31), np.uint8))
    assert np.asarray(scene) is GREY
    assert not np.shares_memory(np.array(scene), GREY)
    assert (other.scale, other.shape, other.pixels.dtype) == ("db", (24, 31), np.float32)


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("a.png", GREY / 2550, "rounding"),
        ("a.png", -GREY / 10, "do not fit"),
        ("a.png", GREY * 1e6, "do not fit"),
        ("a.png", COLOUR[..., :2], "grey or RGB"),
        ("a.png", np.stack([GREY, GREY]), "grey or RGB"),
        ("a.jpg", GREY * 200, "8 bits"),
        ("a.jpg", np.where(GREY < 9, np.nan, GREY), "no data"),
        ("a.tif", GREY[0], "no image"),
        ("a.tif", GREY[:0], "no image"),
        ("a.tif", GREY.astype(float) * 1e300, "overflow"),
        ("a.dcm", GREY, "DICOM input"),
        ("a.xyz", GREY, "suffix"),
        ("a", GREY, "suffix"),
    ],
)
def test_what_would_be_destroyed_is_refused_beforehand(tmp_path, name, image, cause):
    with refusal(tmp_path / name, cause):
        check_output(tmp_path / name, like=Scene(image))
    with refusal(tmp_path / name, cause):
        write(tmp_path / name, image)
    assert not os.listdir(tmp_path)


def test_other_refusals_to_write(tmp_path):
    with refusal(tmp_path / "a.png", "dB"):
        write(tmp_path / "a.png", Scene(GREY / 5, scale="db"))
    with refusal(tmp_path / "a.npy", "no data"):
        write(tmp_path / "a.npy", [[np.nan, 50]], dtype="uint8")
    with refusal(tmp_path / "a.tif", "complex"):
        write(tmp_path / "a.tif", GREY * 1j, dtype="float32")
    with refusal(tmp_path / "a.tif", "like"):
        write(tmp_path / "a.tif", GREY.T, like=Scene(GREY))
    with refusal(tmp_path / "no/a.tif", "does not exist", FileNotFoundError):
        check_output(tmp_path / "no/a.tif")


@pytest.mark.parametrize("suffix", [*IMAGE_SUFFIXES, ""])
@pytest.mark.parametrize("content", [b"", b"This is a letter, not an image.\n" * 9])
def test_what_is_no_image_is_refused(tmp_path, capfd, suffix, content):
    needs_extra(suffix)
    path = tmp_path / f"a{suffix}"
    path.write_bytes(content)
    with refusal(path, "no image" if content else "empty"):
        read(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".npy"])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9])
def test_a_truncated_file_is_refused(tmp_path, capfd, suffix, kept):
    path = tmp_path / f"a{suffix}"
    write(path, COLOUR)
    os.truncate(path, int(kept * path.stat().st_size))
    with refusal(path, "cut short"):
        read(path)
    assert capfd.readouterr().err == ""


def test_other_refusals_to_read(tmp_path):
    write(tmp_path / "a.tif", np.full((4, 4), np.nan))
    with refusal(tmp_path / "a.tif", "every pixel is nodata"):
        read(tmp_path / "a.tif")
    with refusal(tmp_path, "folder", IsADirectoryError):
        read(tmp_path)
    with refusal(tmp_path / "b.tif", "no such file", FileNotFoundError):
        read(tmp_path / "b.tif")


@pytest.mark.parametrize("suffix", [".npy", ".png", ".jpg", ".tif"])
def test_a_huge_header_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write(path, GREY)
    content = bytearray(path.read_bytes())
    if suffix == ".npy":
        content = content.replace(b"(24, 31), }" + 10 * b" ", b"(1000000, 1000000), }")
    elif suffix == ".png":
        content[16:24] = struct.pack(">II", 10**6, 10**6)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif suffix == ".jpg":
        content = content.replace(struct.pack(">HH", 24, 31), struct.pack(">HH", 60000, 60000), 1)
    else:
        for tag, size in [(256, 31), (257, 24), (278, 24)]:  # width, height, rows in a strip
            entry = struct.pack("<HHII", tag, 3, 1, size)
            content = content.replace(entry, struct.pack("<HHII", tag, 4, 1, 10**6))
    path.write_bytes(content)
    with refusal(path, "limit is 178,956,970" if suffix == ".jpg" else r"limit is 2\*\*30"):
        read(path)


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    with refusal(tmp_path / "a.npy", "object"):
        read(tmp_path / "a.npy")
    assert not (tmp_path / "ran").exists()


def test_an_output_is_replaced_only_when_asked(tmp_path):
    path = tmp_path / "a.tif"
    write(path, GREY)
    with refusal(path, "exists", FileExistsError):
        write(path, 2 * GREY)
    assert_array_equal(read(path), GREY)
    assert_array_equal(round_trip(path, 2 * GREY, overwrite=True), 2 * GREY)
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_an_interruption_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.json"
    path.write_text("old")

    def interrupted():
        with atomic_path(path, overwrite=True) as temporary:
            assert (temporary.parent, temporary.suffix) == (tmp_path, ".json")
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert os.listdir(tmp_path) == ["a.json"]
    assert path.read_text() == "old"


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".npy"])
def test_a_full_disk_leaves_nothing(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    check_output(path)  # imports the format before the limit applies
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with refusal(path, "free space", OSError):
            write(path, GREY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir(tmp_path)


def test_libraries_load_only_when_needed(tmp_path):
    code = (
        "import sys; from lure_toolkit.files import read, write;"
        "write(sys.argv[1], [1.0]); read(sys.argv[1]);"
        "assert not {'rasterio', 'PIL', 'pydicom'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.npy"], check=True)


@pytest.mark.parametrize("folder", ["formats", "real"])
def test_public_files_come_back_unchanged(tmp_path, capfd, shared_data, folder):
    paths = [path for path in (shared_data / folder).glob("*/*") if path.suffix in IMAGE_SUFFIXES]
    assert len(paths) > 50
    refused = {"all-nodata.tif": "every pixel is nodata"}
    if importlib.util.find_spec("gdcm") is None:  # it has no build for Python 3.15
        refused["JPGLosslessP14SV1_1s_1f_8b.dcm"] = "needs a decoder"
    for path in paths:
        if path.name in refused:
            with refusal(path, refused[path.name]):
                read(path)
            continue
        needs_extra(path.suffix)
        scene = read(path)
        output = tmp_path / path.name.replace(".jpg", ".png").replace(".dim", ".tif")
        again = round_trip(output, scene.pixels, like=scene)
        assert_array_equal(again, scene.pixels.astype(again.pixels.dtype), err_msg=path.name)
        if scene.alpha is not None:  # a transparent colour comes back as alpha
            assert_array_equal(again.alpha, scene.alpha, err_msg=path.name)
        assert (again.channel_axis, again.scale) == (scene.channel_axis, scene.scale), path.name
        if path.suffix.startswith(".tif"):
            assert again.raster.bands == scene.raster.bands, path.name
            assert again.raster.tags == scene.raster.tags, path.name
            for key in ("crs", "transform"):
                assert again.raster.georeference.get(key) == scene.raster.georeference.get(key)
    assert len(os.listdir(tmp_path)) == sum(path.name not in refused for path in paths)
    assert capfd.readouterr().err == ""


def needs_extra(suffix):
    module = {"volumes": "SimpleITK", "netcdf": "h5py", "zarr_store": "zarr"}
    found = by_suffix(Path(f"a.{suffix.lstrip('.')}"))
    pytest.importorskip(module.get(found and found.module_name, "numpy"))


WRITTEN = [name for name in FORMATS if name != "dcm"]


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize("share", [0.05, 0.6, 0.99])
def test_a_disk_that_fills_up_leaves_the_old_output_whole(tmp_path, capfd, name, share):
    needs_extra(name)
    path = tmp_path / f"a{FORMATS[name].suffixes[0]}"
    image = np.random.default_rng(0).integers(9, 250, (150, 150))
    write(path, image, format=name)
    before = {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()}
    limits, room = resource.getrlimit(resource.RLIMIT_FSIZE), share * max(map(len, before.values()))
    with capfd.disabled():
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), limits[1]))
        try:
            with refusal(path, "free space", OSError):
                write(path, image, format=name, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {each: each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()} == before
    assert not [*tmp_path.glob(".*")]


def test_a_failure_between_two_renames_is_undone(tmp_path, monkeypatch):
    write(tmp_path / "a.img", GREY)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "a.img", GREY.T, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_only_the_partial_files_of_a_dead_run_are_removed(tmp_path):
    with atomic_path(tmp_path / "a.json") as living:
        (dead := living.with_name(living.name + "2")).mkdir()
        remove_partials(tmp_path / "a.json")
        assert (living.exists(), dead.exists()) == (True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only UTF-8")
@pytest.mark.parametrize("name", [name for name in WRITTEN if name not in ("nhdr", "mhd", "jpg")])
def test_a_name_that_is_not_utf8(tmp_path, name):
    needs_extra(name)
    (folder := tmp_path / os.fsdecode(b"ann\xe9e")).mkdir()
    path = folder / (os.fsdecode(b"\xe9t\xe9") + FORMATS[name].suffixes[0])
    assert_array_equal(round_trip(path, GREY, format=name), GREY)
    assert {each.name[:3] for each in folder.iterdir()} == {path.name[:3]}


@pytest.mark.parametrize(("true", "given"), [(".png", ".jpg"), (".tif", ".png"), (".npy", ".tif")])
def test_the_content_outranks_the_suffix(tmp_path, true, given):
    write(tmp_path / f"a{true}", GREY)
    assert_array_equal(read((tmp_path / f"a{true}").rename(tmp_path / f"a{given}")), GREY)


def test_a_warning_of_a_library_is_no_damage(tmp_path, monkeypatch):
    def warn_and_read(*arguments, fromfile=np.fromfile):
        warnings.warn("this will change", FutureWarning, stacklevel=1)
        return fromfile(*arguments)

    write(tmp_path / "a.npy", GREY)
    monkeypatch.setattr(np, "fromfile", warn_and_read)
    assert_array_equal(read(tmp_path / "a.npy"), GREY)


@pytest.mark.parametrize(
    ("suffix", "extra"), [("nc", "xarray"), ("zarr", "xarray"), ("nii", "volumes")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, suffix, extra):
    monkeypatch.delitem(sys.modules, f"lure_toolkit.files.{FORMATS[suffix].module_name}", False)
    for module in ("SimpleITK", "h5py", "zarr"):
        monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / f"a.{suffix}").write_text("x")
    for attempt in (read, lambda path: write(path, GREY, overwrite=True)):
        with pytest.raises(ImportError, match=rf"; pip install 'lure_toolkit\[{extra}\]'$"):
            attempt(tmp_path / f"a.{suffix}")
