import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import lure_toolkit as lt
from lure_toolkit.images import open_images
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.tuning.sample import Sampler

NOISE, SPACE = lt.Lognormal(0.3, mean=1), {"width": (0.1, 10.0)}
CLEAN = data.camera() * 0.9 + 20
NOISY = NOISE.corrupt(CLEAN, 0)


def tuned(function, noisy=NOISY, **options):
    """Return the result, and the sizes of the images that the function was given."""
    sizes = []

    def counted(image, width):
        sizes.append(image.size)
        return function(image, width)

    return lt.tune(counted, noisy, SPACE, noise=NOISE, **options), sizes


def loss(result, other):
    return lt.metrics.psnr(CLEAN, other.image) - lt.metrics.psnr(CLEAN, result.image)


def test_a_sample_stands_for_the_whole():
    whole = Observation.of(*open_images(NOISY).images)
    windows = Sampler([whole], NOISE, False).draw(2**15)
    mean = sum(np.sum(w.weights * w.planes**2) for w in windows) / scored_pixels(windows)
    assert scored_pixels(windows) < 1.2 * 2**15
    assert mean == pytest.approx(np.mean(NOISY**2), rel=0.15)


def test_a_local_function_runs_once_on_the_whole_image():
    result, sizes = tuned(ndimage.gaussian_filter)
    thorough, all_sizes = tuned(ndimage.gaussian_filter, sample=False)
    assert sizes.count(NOISY.size) == 1
    assert {*all_sizes} == {NOISY.size}
    assert loss(result, thorough) < 0.05


@pytest.mark.parametrize(
    "function",
    [
        lambda image, width: ndimage.gaussian_filter(image + 0 * CLEAN, width),
        lambda image, width: ndimage.gaussian_filter(image, width * len(image) / 512),
    ],
    ids=["holds a guide", "depends on the size"],
)
def test_another_function_gets_the_whole_image(function):
    assert loss(tuned(function)[0], tuned(ndimage.gaussian_filter, sample=False)[0]) < 0.05


def test_edges_on_a_grid_do_not_hide_between_the_windows():
    blocks = np.kron(np.random.default_rng(0).uniform(30, 200, (6, 6)), np.ones((64, 64)))
    results = [
        tuned(ndimage.gaussian_filter, NOISE.corrupt(blocks, 0), sample=s)[0] for s in (True, False)
    ]
    assert np.subtract(*(lt.metrics.psnr(blocks, r.image) for r in results)) > -0.3


def test_the_risk_does_not_depend_on_when_it_is_read():
    noisy = NOISY[:128, :128].copy()
    (early, _), (late, sizes) = (tuned(ndimage.gaussian_filter, noisy) for _ in range(2))
    expected, before = early.risk, len(sizes)
    noisy[:], late.image[:] = 1, 1
    assert late.risk == expected
    assert len(sizes) - before == expected.evaluations


def test_a_function_that_has_changed_gets_no_risk():
    factor = [1.0]
    result, _ = tuned(lambda y, width: ndimage.gaussian_filter(y, factor[0] * width))
    factor[0] = 2.0
    with pytest.raises(ValueError, match="has changed since it was tuned"):
        _ = result.risk
