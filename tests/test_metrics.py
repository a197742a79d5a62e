import numpy as np
import pytest
import xarray

import lure_toolkit as lt


def test_metrics(clean):
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    noisy = lt.Gamma(4).corrupt(clean, 0)
    expected = structural_similarity(clean, noisy, data_range=255)
    assert lt.metrics.ssim(clean, noisy, peak=255) == pytest.approx(expected)
    expected = peak_signal_noise_ratio(clean[:, 9:], noisy[:, 9:], data_range=255)
    noisy[:, :9] = np.nan
    assert lt.metrics.psnr(clean, noisy, peak=255) == pytest.approx(expected)
    assert lt.metrics.enl(noisy / clean) == pytest.approx(4, rel=0.05)
    assert lt.metrics.contrast_ratio(np.array([[6.0, 2.0]]), np.s_[:, :1], np.s_[:, 1:]) == 3


@pytest.mark.parametrize("metric", [lt.metrics.psnr, lt.metrics.ssim])
def test_named_axes_and_fills(fields, metric):
    clean, noisy = (xarray.DataArray(values, dims=("y", "x")) for values in fields())
    assert metric(clean, noisy.T) == metric(clean, noisy)
    is_data = noisy.x >= 10
    assert metric(clean, noisy.where(is_data, -9999)) == metric(clean, noisy.where(is_data))
