"""Fill values are missing data, and come back as they were."""

import numpy as np
import pytest
import xarray

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.images.fills import find_fills

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COLUMNS = np.arange(96) * np.ones((96, 1))
GAPS = {
    "10%": COLUMNS < 10,
    "30%": COLUMNS < 29,
    "60%": COLUMNS < 58,
    "scattered": np.random.default_rng(0).random((96, 96)) < 0.01,
    "one": np.arange(96**2).reshape(96, 96) == 4000,
}
SCALES = {"linear": np.asarray, "dB": lambda values: 10 * np.log10(values)}
LEE = lt.Lee(noise=lt.Gamma(4.4))


def assert_as_for_nan(job, values, gaps, fill):
    expected = np.where(gaps, fill, job(np.where(gaps, np.nan, values)))
    np.testing.assert_array_equal(job(np.where(gaps, fill, values)), expected)


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("scale", SCALES)
def test_an_undeclared_fill_is_treated_as_nan(fields, scale, gaps):
    values = SCALES[scale](fields()[1]).astype("f4")
    assert_as_for_nan(lambda y: lt.denoise(y, "boxcar"), values, GAPS[gaps], -9999)


@pytest.mark.parametrize("fill", [-99, -32768, np.finfo("f4").min, 9999, 65535, 9.96921e36])
@pytest.mark.parametrize("gaps", ["60%", "scattered"])
@pytest.mark.parametrize("scale", SCALES)
def test_any_value_far_outside(fields, scale, gaps, fill):
    assert_as_for_nan(LEE, SCALES[scale](fields()[1]).astype("f4"), GAPS[gaps], np.float32(fill))


def test_every_denoiser(kind, fields):
    values, gaps = SCALES["dB"](fields()[1])[:32, :32], GAPS["10%"][:32, :32]
    denoiser = kind(noise=lt.Gamma(4.4))
    expected = np.where(gaps, -9999, denoiser(np.where(gaps, np.nan, values)))
    np.testing.assert_allclose(denoiser(np.where(gaps, -9999, values)), expected, rtol=1e-4)


def test_two_fills_and_a_note(fields):
    values = np.where(GAPS["10%"], -9999, np.where(GAPS["scattered"], -32768, fields()[1]))
    result = lt.tune(lt.Boxcar(), values)
    np.testing.assert_array_equal(result.image[values < 0], values[values < 0])
    assert sum("taken for missing data" in note for note in result.notes) == 2


@pytest.mark.parametrize("attribute", ["_FillValue", "missing_value", "nodata"])
@pytest.mark.parametrize("fill", [-9999.0, -12.5])
def test_a_declared_fill(fields, attribute, fill):
    def job(values):
        return LEE(xarray.DataArray(values, dims=("y", "x"), attrs={attribute: fill})).values

    assert_as_for_nan(job, SCALES["dB"](fields()[1]), GAPS["scattered"], fill)


def test_nodata_states_one_to_every_function(fields):
    noisy, gaps = fields()[1], GAPS["scattered"]
    zeros, holed = np.where(gaps, 0, noisy), np.where(gaps, np.nan, noisy)
    for job in (
        lambda y, **o: lt.estimate_noise(y, **o),
        lambda y, **o: lt.estimate_sigma(y, **o),
        lambda y, **o: lt.estimate_risk(LEE, y, **o),
        lambda y, **o: lt.tune("boxcar", y, **o).risk,
        lambda y, **o: lt.compare(["boxcar"], y, **o).rows[0].risk,
    ):
        assert job(zeros, nodata=0) == job(holed)
    assert_as_for_nan(lambda y: lt.denoise(y, "boxcar", nodata=0), noisy, gaps, 0)
    assert_as_for_nan(lambda y: LEE(y, nodata=0), noisy, gaps, 0)
    assert_as_for_nan(lambda y: lt.Gaussian(1).corrupt(y, 0, nodata=0), noisy, gaps, 0)
    with pytest.raises(ValueError, match="nodata must be a number"):
        LEE(zeros, nodata="0")


@pytest.mark.parametrize(("fill", "option"), [(-9999, ""), (0, "--nodata 0"), (-1, "--nodata -1")])
def test_through_the_command_line(fields, tmp_path, fill, option):
    def job(values):
        lt.write(tmp_path / "in.tif", values, overwrite=True)
        line = f"denoise {tmp_path}/in.tif -o {tmp_path}/out.tif --overwrite --denoiser boxcar"
        assert run(f"{line} {option}".split()) == 0
        return lt.read(tmp_path / "out.tif").pixels

    assert_as_for_nan(job, 1000 * fields()[1].astype("f4"), GAPS["scattered"], fill)


@pytest.mark.parametrize("scale", SCALES)
def test_a_fill_that_the_sample_of_a_large_image_misses(fields, scale):
    values = SCALES[scale](np.tile(fields()[1], (32, 32))).astype("f4")
    gaps = np.zeros(values.shape, bool)
    gaps[[5, 9, 3000], [7, 1500, 3060]] = True
    assert_as_for_nan(LEE, values, gaps, -9999)


def test_noise_targets_and_dark_pixels_are_no_fills(noise, clean):
    for seed in range(10):
        noisy = noise.corrupt(clean, seed)
        assert not find_fills(noisy)
        assert not find_fills(noisy.round().clip(0, 255))
        assert not find_fills(10 * np.log10(noisy.clip(0.5) / 3000).round(1))
        noisy[9, 9], noisy[3::7, ::9], noisy[::5, 4::9] = 1e6, 0, -0.3
        assert not find_fills(noisy)
