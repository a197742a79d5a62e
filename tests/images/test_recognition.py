"""Each band has its own scale, and a band without noise passes through."""

import json
import re

import numpy as np
import pytest
import rasterio
import xarray
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.images import open_images

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]

RNG = np.random.default_rng(0)
RELIEF = ndimage.gaussian_filter(RNG.standard_normal((96, 96)), 1.5)
OTHERS = {
    "angle": np.linspace(30, 45, 96) * np.ones((96, 1)),
    "terrain": 38 + 8 * RELIEF / RELIEF.std(),
    "rounded terrain": np.round(38 + 8 * RELIEF / RELIEF.std()),
    "latitude": np.linspace(-33, -34, 96)[:, None] * np.ones(96),
    "classes": np.kron(RNG.integers(40, size=(16, 16)), np.ones((6, 6))),
    "scattered classes": RNG.integers(4, size=(96, 96)),
    "constant": np.full((96, 96), 39.0),
}
LEE = lt.Lee(noise=lt.Gamma(4.4))


def decibels(values):
    return 10 * np.log10(values)


def bands_of(array, **options):
    return [(b.scale, b.has_noise) for b in open_images(array, **options).images[0].bands]


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("to_scale", [decibels, np.asarray, lambda v: 900 * v**0.5])
def test_a_band_without_noise_is_unchanged_and_named(fields, to_scale, other):
    radar = np.dstack([to_scale(fields(seed)[1]) for seed in range(2)]).astype("f4")
    image = np.dstack([radar, OTHERS[other].astype("f4")])
    with_it, alone = (lt.tune(lt.Boxcar(), bands, budget=3) for bands in (image, radar))
    np.testing.assert_array_equal(with_it.image[..., 2], image[..., 2])
    np.testing.assert_array_equal(with_it.image[..., :2], alone.image)
    assert with_it.noise == alone.noise
    assert abs(with_it.risk.mse - alone.risk.mse) < 2 * alone.risk.stderr
    assert any(re.match(r"Left unchanged.*: band 3\.", note) for note in with_it.notes)


def test_every_denoiser_leaves_it(kind, fields):
    image = np.dstack([decibels(fields()[1]), OTHERS["terrain"]])[:32, :32]
    denoiser = kind(noise=lt.Gamma(4.4))
    np.testing.assert_array_equal(denoiser(image)[..., 1], image[..., 1])
    np.testing.assert_allclose(denoiser(image)[..., 0], denoiser(image[..., 0]), rtol=1e-4)


@pytest.mark.parametrize("count", [3, 6])
def test_a_first_axis_without_a_name_may_hold_bands(fields, count):
    image = np.stack([decibels(fields(seed)[1]) for seed in range(count - 1)] + [OTHERS["angle"]])
    np.testing.assert_array_equal(LEE(image), [*LEE(image[:-1]), image[-1]])
    assert open_images(image[:-1]).images[0].axes.labels == "ZYX"


def test_each_band_has_its_own_scale(fields):
    first, second = fields(0)[1], fields(1)[1]
    denoised = LEE(np.dstack([decibels(first), second]))
    np.testing.assert_allclose(denoised, np.dstack([decibels(LEE(first)), LEE(second)]))
    bright = np.dstack([decibels(first), decibels(second) + 16])  # no dB by itself
    assert bands_of(bright) == [("db", True)] * 2


@pytest.mark.parametrize("levels", [(4, 4, 400), (1, 16, 100)])
def test_bands_with_little_noise_still_have_some(scene, levels):
    image = np.dstack([lt.Gamma(looks).corrupt(scene, looks + n) for n, looks in enumerate(levels)])
    assert bands_of(image) == [(None, True)] * 3


def test_signed_colours_under_additive_noise_are_not_db(clean):
    lab = lt.Gaussian(3).corrupt(np.dstack([clean / 2.5, clean / 20 - 15, clean / 20]), 0)
    assert bands_of(lab) == [(None, True)] * 3


def test_a_correlated_band_beside_an_independent_one(scene):
    noises = lt.Gamma(4), lt.Gamma(4, correlation=[1, 0.7, 0.24, 0.04])
    assert bands_of(np.dstack([noise.corrupt(scene, 0) for noise in noises])) == [(None, True)] * 2


@pytest.mark.parametrize(
    ("name", "attrs", "has_noise"),
    [
        ("b2", {}, True),
        ("b2", {"units": "degrees"}, False),
        ("localIncidenceAngle", {}, False),
        ("layover_shadow_mask", {}, False),
        ("b2", {"flag_meanings": "land water"}, False),
        ("Sigma0_VH_masked", {}, True),
    ],
)
def test_labels_decide_before_values(fields, name, attrs, has_noise):
    data = xarray.Dataset(
        {"VV": (("y", "x"), fields(0)[1]), name: (("y", "x"), fields(1)[1], attrs)}
    )
    assert LEE(data)[name].equals(data[name]) != has_noise
    assert not LEE(data[name]).equals(data[name]), "given alone, it is meant to be denoised"


def test_a_unit_that_arithmetic_has_outdated_is_not_believed(fields):
    linear = xarray.DataArray(fields()[1], name="vv_db", attrs={"units": "dB"})
    np.testing.assert_array_equal(LEE(linear), LEE(linear.values))
    uncalibrated = linear.copy(data=decibels(linear) + 60)
    np.testing.assert_allclose(LEE(uncalibrated), decibels(LEE(linear)) + 60)


@pytest.mark.parametrize("tiles", [1, 16], ids=["small", "large"])
def test_through_the_command_line(fields, tmp_path, capsys, tiles):
    planes = [decibels(fields(0)[1]), decibels(fields(1)[1]), OTHERS["angle"], fields(2)[1] + 30]
    bands = np.tile(planes, (1, tiles, tiles)).astype("f4")
    source, target = tmp_path / "in.tif", tmp_path / "out.tif"
    with rasterio.open(source, "w", "GTiff", *bands.shape[1:], 4, dtype="float32") as file:
        file.write(bands)
        file.descriptions = "VV", "VH", None, "local incidence angle"
    line = f"denoise {source} -o {target} --denoiser lee --budget 2 --json --report {source}.html"
    assert run(line.split()) == 0
    notes = " ".join(json.loads(capsys.readouterr().out)["notes"])
    assert re.search("taken for dB.*band 3, band 'local incidence angle'", notes)
    with rasterio.open(target) as file:
        np.testing.assert_array_equal(file.read((3, 4)), bands[2:])
        assert np.std(file.read(1)[:96, :96] - decibels(fields(0)[0])) < 1.4


def test_real_colour_and_dual_polarisation_files_have_noise_in_every_band(shared_files):
    patterns = "clean/afhq/*", "clean/kodak/*", "real/s1_dual*/*", "real/ultrasound/*ybr*"
    for path in (path for pattern in patterns for path in shared_files(pattern)):
        assert all(has_noise for _, has_noise in bands_of(lt.read(path))), path.name


def test_the_dim_planes_of_an_integer_stack_still_have_noise(fields):
    stack = lt.Gamma(4.4).corrupt(np.multiply.outer([400, 100, 50, 25, 12], fields()[0]), 0).round()
    assert bands_of(stack, channel_axis=0) == [(None, True)] * 5
    water = stack[0] < 20
    assert bands_of(np.dstack([stack[0], water])) == [(None, True), (None, False)]


class MeanOfPlanes(lt.Denoiser):
    def filter_stack(self, planes, image):
        assert len(planes) == len(image.planes) == len(image.noisy)
        return np.broadcast_to(planes.mean(axis=0), planes.shape)


def test_a_band_without_noise_does_not_leak_into_the_others(fields):
    image = np.stack([OTHERS["angle"], fields(0)[1], fields(1)[1]])
    blur = lt.tune(ndimage.gaussian_filter, image, {"sigma": 1.0}, noise=LEE.noise).denoiser
    in_logs = lt.LogDomain(ndimage.gaussian_filter, noise=LEE.noise, strength=2.0)
    for denoiser in blur, in_logs, MeanOfPlanes(noise=LEE.noise):
        np.testing.assert_allclose(denoiser(image), [image[0], *denoiser(image[1:])])


def test_a_colour_method_still_gets_an_empty_channel(fields):
    def grey(image):
        return np.dstack([image @ np.full(3, 1 / 3)] * 3)

    image = np.dstack([fields(0)[1], fields(1)[1], np.zeros((96, 96))])
    denoised = lt.denoise(image, grey, noise=LEE.noise, smoothing=2)  # the input beats it
    np.testing.assert_allclose(denoised, grey(image) * [1, 1, 0])
