"""What an `Image` knows."""

import dataclasses

import numpy as np
import pytest

import lure_toolkit as lt
from lure_toolkit.images import open_images


def image_of(array, **options):
    return open_images(array, **options).images[0]


@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [
        ((50,), None, (1, 1, 1, 1, 50)),
        ((7, 9, 3), None, (1, 1, 3, 7, 9)),
        ((20, 7, 9), None, (1, 20, 1, 7, 9)),
        ((4, 2, 7, 9), 1, (1, 4, 2, 7, 9)),
        ((4, 20, 7, 9), None, (4, 20, 1, 7, 9)),
    ],
)
def test_there_and_back(shape, axis, expected):
    array = lt.Gamma(4).corrupt(np.ones(shape, np.float32), 0)
    image = image_of(array, channel_axis=axis)
    assert (image.pixels.shape, image.pixels.dtype) == (expected, np.float64)
    np.testing.assert_array_equal(image.restore(image.planes), array, strict=True)
    np.testing.assert_array_equal(image.to_planes(array), image.planes)


def test_it_is_frozen(clean):
    with pytest.raises(dataclasses.FrozenInstanceError):
        image_of(clean).bands = ()


def test_each_band_has_its_own_clipping_limits(clean):
    noisy = lt.Gaussian(20).corrupt(np.dstack([clean] * 3), 0).clip([-99, 30, -99], [230, 999, 999])
    image = image_of(noisy)
    np.testing.assert_array_equal(image.limits, [[np.nan, 230], [30, np.nan], [np.nan, np.nan]])
    np.testing.assert_array_equal(image.clipped("high")[0], (noisy[..., 0] == 230) & image.noisy[0])


@pytest.mark.parametrize("shape", [(3, 300, 700, 2), (20, 5000), (70_000,)])
@pytest.mark.parametrize("bands", [None, 1])
def test_windows_cover_each_pixel_once(shape, bands):
    image = image_of(np.ones(shape))
    counts = np.zeros(image.shape)
    for window in image.windows(128, bands):
        counts[window] += 1
        assert counts[window][0, 0, 0].size < (1.5 * 128) ** 2
    assert np.all(counts == 1)


def test_a_mosaic_knows_its_share(clean):
    image = image_of(lt.Gamma(4).corrupt(np.ones((2048, 4096), np.float32), 0))
    assert (image.share, image.sample.share, image_of(clean).sample.share) == (1, 1 / 8, 1)
    assert "pixels" not in vars(image), "the whole is not converted"
