"""Thresholds that adapt to a band, or to a coefficient's neighbours."""

import numpy as np
from scipy import ndimage

from lure_toolkit.arrays import Array
from lure_toolkit.denoisers.parameters import ODD, POSITIVE, Parameter, Range
from lure_toolkit.denoisers.wavelets.base import WaveletShrinkage
from lure_toolkit.denoisers.wavelets.threshold import thresholded


class BayesShrink(WaveletShrinkage):
    """Soft thresholds of σ²/σₓ, with σₓ the signal's deviation in each band (Chang et al., 2000).

    Parameters
    ----------
    strength : float
        The factor on every threshold; 1 is the published rule.
    wavelet, levels
        See `WaveletShrinkage`.
    """

    strength = Parameter(1.0, Range(0.2, 10.0), POSITIVE)

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        """Threshold the band, or clear it if it holds no more than noise."""
        signal = np.mean((band / deviation) ** 2) - 1
        if signal <= 0:
            return np.zeros_like(band)
        return thresholded(band, self.strength * deviation / np.sqrt(signal), False)


class NeighShrink(WaveletShrinkage):
    """Scale each coefficient by max(0, 1 − λ²/S²) (Chen, Bui and Krzyzak, 2005).

    S² is the sum of squares in a window around it, and λ = strength·σ·√(2 ln n) for n pixels.

    Parameters
    ----------
    strength : float
        The factor on λ; 1 is the published rule.
    window : int
        The odd side of the window.
    wavelet, levels
        See `WaveletShrinkage`.
    """

    strength = Parameter(1.0, Range(0.2, 4.0), POSITIVE)
    window = Parameter(3, Range(3, 7, step=2), ODD)

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        """Scale the band."""
        energy = ndimage.uniform_filter((band / deviation) ** 2, self.window) * self.window**2
        limit = self.strength**2 * 2 * np.log(max(pixels, 2))
        return band * (1 - limit / np.maximum(energy, limit))
