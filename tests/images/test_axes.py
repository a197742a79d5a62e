"""Axes are found by their names and coordinates, and otherwise by their position."""

import itertools

import numpy as np
import pytest
import xarray

import lure_toolkit as lt
from lure_toolkit.images import open_images

DATES = np.arange("2026-01-01", "2026-03-14", 12, dtype="datetime64[D]")
LEE = lt.Lee(noise=lt.Gamma(4.4, correlation=[[0.2, 1, 0.2]]))


@pytest.fixture(scope="module")
def cube(fields):
    """Six dates, of which the third is flooded at −20 dB."""
    clean = np.stack([fields()[0]] * 6)
    clean[2] = 0.01
    return xarray.DataArray(lt.Gamma(4.4).corrupt(clean, 0), {"time": DATES}, ("time", "y", "x"))


@pytest.mark.parametrize("order", [*itertools.permutations(("time", "y", "x"))], ids="-".join)
def test_the_order_of_named_axes_changes_nothing(cube, order):
    turned = cube.transpose(*order)
    denoised = lt.denoise(turned, "boxcar")
    assert denoised.dims == order
    xarray.testing.assert_identical(denoised.transpose(*cube.dims), lt.denoise(cube, "boxcar"))
    assert 10 * np.log10(denoised.isel(time=2).mean()) == pytest.approx(-20, abs=0.1)
    xarray.testing.assert_identical(LEE(turned).transpose(*cube.dims), LEE(cube))
    xarray.testing.assert_identical(LEE(turned.chunk()).compute(), LEE(turned))


def labels(dims, shape, coords=None, **options):
    array = xarray.DataArray(np.ones(shape), coords, dims)
    return open_images(array, **options).images[0].axes.labels


@pytest.mark.parametrize(
    ("dims", "shape", "expected"),
    [
        (("lat", "lon", "time"), (9, 9, 3), "YXT"),
        (("band", "y", "x"), (30, 9, 3), "CYX"),
        (("Y", "X", "polarization", "time"), (9, 9, 2, 7), "YXCT"),
        (("time", "z", "channel", "y", "x"), (2, 3, 2, 9, 9), "TZCYX"),
        (("azimuth", "range", "unknown"), (9, 9, 40), "YXZ"),
        (("time", "depth", "x"), (3, 9, 9), "TYX"),
        (("depth", "time"), (9, 40), "YX"),
        (("a", "b", "c3"), (9, 9, 3), "YXC"),
        (("time", "channel"), (40, 9), "YX"),
        (("time",), (40,), "X"),
    ],
)
def test_names(dims, shape, expected):
    assert labels(dims, shape) == expected


def test_coordinates_tell_what_names_do_not():
    assert labels(("a", "b", "when"), (9, 9, 6), {"when": DATES}) == "YXT"
    assert labels(("a", "b", "what"), (9, 9, 5), {"what": [*"vwxyz"]}) == "YXC"
    coords = {name: (name, np.arange(9), {"axis": axis}) for name, axis in ("aY", "bX")}
    assert labels(("a", "b", "e"), (9, 9, 30), coords) == "YXZ"


def test_channel_axis_takes_a_name():
    assert labels(("a", "run", "b"), (9, 7, 9), channel_axis="run") == "YCX"
    with pytest.raises(ValueError, match="no axis named 'pol'; its axes are y, x"):
        labels(("y", "x"), (9, 9), channel_axis="pol")
    with pytest.raises(ValueError, match="give its number"):
        lt.denoise(np.ones((9, 9, 3)), channel_axis="band")


@pytest.mark.parametrize("region", [np.s_[:24, 24:48], np.s_[:24], np.eye(96, k=24) == 0])
def test_a_region_indexes_the_callers_own_plane(cube, region):
    turned = cube[0].transpose("x", "y")
    mask = np.zeros((96, 96), bool)
    mask[region] = True
    assert lt.estimate_noise(turned, region=region) == lt.estimate_noise(cube[0], region=mask.T)
