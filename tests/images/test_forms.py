"""A result comes back in the container that its input came in."""

import numpy as np
import pytest
import xarray
from scipy import ndimage

import lure_toolkit as lt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def dataset(fields):
    plane, rng = ("y", "x"), np.random.default_rng(0)
    variables = {
        "VV": (plane, fields(0)[1].astype("f4"), {"long_name": "backscatter"}),
        "VH": (plane, 10 * np.log10(fields(1)[1]).astype("f4"), {"units": "dB"}),
        "geometry": (plane, np.linspace(30, 45, 96, dtype="f4") * np.ones((96, 1), "f4")),
        "cover": (plane, rng.integers(5, size=(96, 96), dtype="u1")),
        "y_bounds": (("y", "ends"), rng.random((96, 2))),
        "orbit": ((), "ascending"),
        "spatial_ref": ((), 0, {"crs_wkt": "text"}),
    }
    return xarray.Dataset(variables, {"y": np.arange(96) * 10.0}, {"title": "fields"})


def assert_only_the_radar_changed(denoised, dataset, fields):
    xarray.testing.assert_identical(
        denoised.drop_vars(["VV", "VH"]), dataset.drop_vars(["VV", "VH"])
    )
    assert [*denoised.data_vars] == [*dataset.data_vars]
    assert denoised.cover.dtype == np.uint8
    for seed, name, decibels in (0, "VV", lambda v: 10 * np.log10(v)), (1, "VH", np.asarray):
        assert (denoised[name].attrs, denoised[name].dtype) == (dataset[name].attrs, np.float32)
        truth = 10 * np.log10(fields(seed)[0])
        before, after = (np.std(np.asarray(decibels(d[name])) - truth) for d in (dataset, denoised))
        assert after < 0.7 * before


def blur(image, width=1.0):
    assert image.shape == (96, 96), "a function gets one variable at a time"
    return ndimage.gaussian_filter(image, width)


@pytest.mark.parametrize(
    "job",
    [
        lambda data: lt.denoise(data, "lee"),
        lambda data: lt.denoise([data, data], "lee")[1],
        lambda data: lt.tune(blur, data, {"width": [0.7, 1.0]}).image,
        lambda data: lt.compare(["lee"], data, budget=4).rows[0].image,
        lt.Lee(noise=lt.Gamma(4.4)),
    ],
)
def test_a_dataset_gives_a_dataset(dataset, fields, job):
    before = dataset.copy(deep=True)
    assert_only_the_radar_changed(job(dataset), dataset, fields)
    xarray.testing.assert_identical(dataset, before)


def test_a_lazy_dataset_stays_lazy(dataset, fields):
    pytest.importorskip("dask.array")
    lazy, lee = dataset.chunk({"y": 40}), lt.Lee(noise=lt.Gamma(4.4))
    denoised, called = lt.denoise(lazy, "lee"), lee(lazy)
    assert denoised.VV.chunks == called.VH.chunks == lazy.VV.chunks
    assert_only_the_radar_changed(denoised.compute(), dataset, fields)
    xarray.testing.assert_allclose(called.compute(), lee(dataset))


def test_the_variables_without_noise_are_named(dataset):
    with pytest.warns(UserWarning, match="Left unchanged.*band 'geometry', band 'cover'"):
        lt.denoise(dataset, "boxcar")


def test_a_dataset_has_a_noise_a_risk_a_report_and_a_comparison(dataset, fields, tmp_path):
    assert lt.estimate_noise(dataset).sigma == pytest.approx(lt.Gamma(4.4).sigma, rel=0.05)
    assert lt.estimate_risk(lt.Lee(), dataset, lt.Gamma(4.4)).gain > 5
    lt.write_report(tmp_path / "r.html", dataset, lt.tune("boxcar", dataset))
    clean = dataset.assign(
        VV=(("y", "x"), fields(0)[0]), VH=(("y", "x"), 10 * np.log10(fields(1)[0]))
    )
    comparison = lt.compare(["lee"], dataset, clean=clean, budget=4)
    assert comparison.rows[0].psnr > comparison.noisy.psnr + 3
    assert len(comparison.plot().axes) == 6


def test_variables_with_other_axes_are_done_too(fields):
    dates = np.stack([fields(seed)[1] for seed in range(3)], axis=-1)
    data = xarray.Dataset(
        {"series": (("y", "x", "time"), dates), "first": (("y", "x"), dates[..., 0])}
    )
    denoised = lt.Lee(noise=lt.Gamma(4.4))(data)
    np.testing.assert_array_equal(denoised.series[..., 0], denoised["first"])
    assert denoised["first"].std() < data["first"].std()


def test_a_dataset_without_an_image_is_refused():
    with pytest.raises(ValueError, match="holds no image"):
        lt.denoise(xarray.Dataset({"spatial_ref": ((), 0)}))


def test_packed_values_are_unpacked_and_packed_again(fields):
    decibels, lee = 10 * np.log10(fields()[1]), lt.Lee(noise=lt.Gamma(4.4))
    attrs = {"scale_factor": 0.01, "add_offset": -20.0, "units": "dB"}
    packed = xarray.DataArray(np.round((decibels + 20) * 100).astype("i2"), attrs=attrs)
    np.testing.assert_allclose(lee(packed) * 0.01 - 20, lee(decibels), atol=0.02)


def test_a_masked_dask_array_stays_masked(fields):
    da = pytest.importorskip("dask.array")
    masked, lee = np.ma.masked_greater(fields()[1], 0.3), lt.Lee(noise=lt.Gamma(4.4))
    denoised = lee(da.from_array(masked, 40)).compute()
    np.testing.assert_array_equal(denoised.mask, masked.mask)
    np.testing.assert_array_equal(denoised.compressed(), lee(masked).compressed())


@pytest.mark.parametrize("to_scale", [np.asarray, lambda values: 10 * np.log10(values)])
@pytest.mark.parametrize("noise", [None, lt.Gaussian(0.05)])
def test_packing_that_arithmetic_has_outdated_changes_nothing(fields, to_scale, noise):
    values = to_scale(fields()[1])
    stale = xarray.DataArray(values, attrs={"scale_factor": 0.01, "add_offset": -50.0})
    labelled, bare = (lt.tune("boxcar", y, noise=noise) for y in (stale, values))
    assert labelled.risk == bare.risk
    np.testing.assert_array_equal(labelled.image, bare.image)


def test_a_function_across_frames_gives_on_dask_what_was_scored(fields):
    da = pytest.importorskip("dask.array")
    frames, space = lt.Gamma(4.4).corrupt(np.stack([fields()[0]] * 6), 0), {"sigma": [(2, 0, 0)]}
    lazy, eager = (lt.tune(ndimage.gaussian_filter, y, space) for y in (da.asarray(frames), frames))
    np.testing.assert_allclose(lazy.image, eager.image)
