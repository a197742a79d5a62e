"""Windows and mosaics of large images."""

import numpy as np
import pytest

import lure_toolkit as lt
from lure_toolkit.images import open_images

NOISE = lt.Lognormal(0.3, mean=1)


def mosaic_of(array, **options):
    return open_images(array, **options).images[0].sample


@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [
        ((3000, 1500), None, (1024, 1024)),
        ((2, 1500, 1500), 0, (2, 1024, 1024)),
        ((2, 1500, 1500, 3), None, (2, 640, 512, 3)),
        ((3_000_000,), None, (2**20,)),
        ((40_000, 64), None, (16384, 64)),
    ],
)
def test_a_mosaic_has_the_axes_of_its_image(shape, axis, expected):
    image = np.random.default_rng(0).random(shape, np.float32)
    assert mosaic_of(image, channel_axis=axis).source.shape == expected


def test_a_mosaic_is_spread_over_the_valid_part():
    image = np.arange(1, 1 + 4000**2, dtype=float).reshape(4000, 4000)
    image[:, :1024], image[:, 3072:] = np.nan, 0
    rows, columns = np.divmod((pixels := mosaic_of(image).pixels)[pixels > 0], 4000)
    assert 1025 <= columns.min() < 1025 + 128  # a window moves by less than half of its side
    assert 3072 - 256 < columns.max() <= 3072
    assert np.ptp(rows) > 3200


def test_a_small_island_of_data_is_found():
    image = np.zeros((3000, 9000), np.float32)
    image[2900:2990, 4090:4190] = NOISE.corrupt(np.ones((90, 100)), 0)
    assert lt.estimate_noise(image).sigma == pytest.approx(0.3, rel=0.05)
