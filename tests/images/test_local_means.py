import numpy as np
import pytest

from lure_toolkit.images.local_means import box_mean


@pytest.mark.parametrize("shape", [(1, 1), (2, 9, 4), (1, 30), (20, 17)])
@pytest.mark.parametrize("window", [1, 5, 65])
def test_box_means_against_a_loop(shape, window):
    planes, reach = np.random.default_rng(0).uniform(size=shape), window // 2
    expected = np.empty(shape)
    for *plane, i, j in np.ndindex(shape):
        box = np.s_[max(i - reach, 0) : i + reach + 1, max(j - reach, 0) : j + reach + 1]
        expected[*plane, i, j] = planes[*plane, *box].mean()
    np.testing.assert_allclose(box_mean(planes, window), expected)
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(box_mean(torch.from_numpy(planes), window), expected)
