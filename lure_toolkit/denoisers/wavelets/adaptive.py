"""Thresholds that adapt to a band, or to a coefficient's neighbours."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from lure_toolkit.denoisers.parameters import ODD, POSITIVE, Parameter, Range
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.denoisers.wavelets.base import WaveletShrinkage
from lure_toolkit.denoisers.wavelets.threshold import thresholded
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.runtime.backends import Array

# Both rules were published for pictures. Beyond this side, a scene's size changes nothing.
_PICTURE = 512


class BayesShrink(WaveletShrinkage):
    """Soft thresholds of σ²/σₓ, with σₓ the signal's deviation in each band (Chang et al., 2000).

    σₓ is measured within 256 pixels of each coefficient, so a large scene has local thresholds.

    Parameters
    ----------
    strength : float
        The factor on every threshold; 1 is the published rule.
    wavelet, levels
        See `WaveletShrinkage`.
    """

    strength = Parameter(1.0, Range(0.2, 10.0), POSITIVE)

    @property
    def traits(self) -> Traits:
        """A tile gets all the context in which σₓ is measured."""
        traits = super().traits
        return replace(traits, least_margin=max(traits.least_margin, _PICTURE // 2))

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        """Threshold the band, or clear it where it holds no more than noise."""
        signal = box_mean((band / deviation) ** 2, _PICTURE >> (level + 1) | 1) - 1
        return thresholded(band, self.strength * deviation / np.sqrt(signal.clip(1e-30)), False)


class NeighShrink(WaveletShrinkage):
    """Scale each coefficient by max(0, 1 − λ²/S²) (Chen, Bui and Krzyzak, 2005).

    S² is the sum of squares in a window around it, and λ = strength·σ·√(2 ln n) for n pixels, of
    which at most 512² count.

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
        limit = self.strength**2 * 2 * np.log(np.clip(pixels, 2, _PICTURE**2))
        return band * (1 - limit / np.maximum(energy, limit))
